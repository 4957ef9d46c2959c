//! Desktop notifications of cycles, each of which opens its cycle when clicked.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use selfcycle_engine::{Config, CycleState, CycleSummary, Engine, Event, Result, Span};
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::state::State;
use crate::window::{
    Destination, {self},
};

/// Cycles that were armed together end within this of one another, and are one burst.
const BURST_GAP: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(5);
/// The plugin returns before the desktop has the notification, which takes some milliseconds, and
/// reports nothing after. A relaunch in between would lose it.
const DELIVERY: Duration = Duration::from_millis(300);
const NAMED_IN_SUMMARY: usize = 6;

const CYCLE: &str = "cycle";
/// The extra of a notification that is about no one cycle.
const PAGE: &str = "page";

#[derive(Debug, PartialEq)]
struct Notice {
    title: String,
    body: String,
    /// What a click opens: [`CYCLE`] or [`PAGE`], and which one.
    opens: (&'static str, String),
}

pub async fn follow(app: AppHandle, engine: &Engine) {
    let (state, handle) = (State::of(&app), app.clone());
    let _ = app.notification().on_action(move |action| {
        let extra = |name| {
            action
                .notification()?
                .extra()
                .get(name)?
                .as_str()
                .map(String::from)
        };
        let destination = match extra(PAGE).as_deref() {
            Some("fleet") => Destination::Fleet,
            Some(_) => Destination::Panes,
            None => Destination::Cycles {
                cycle: extra(CYCLE),
            },
        };
        if action.action_id() == "tap" {
            window::open(&handle, Some(destination));
        }
    });
    loop {
        if let Err(error) = notify_burst(&app, engine).await {
            tracing::error!("the app could not read what to notify of: {error}");
            // That line rings the journal's bell, which would bring us straight back.
            tokio::time::sleep(LONGEST_BURST).await;
        }
        state.nudge_notifications.notified().await;
    }
}

/// For the app's end, after which nobody would tell of what is pending.
pub async fn flush(app: &AppHandle, engine: &Engine) {
    let _ = notify_news(app, engine).await;
}

fn news(after: i64) -> Span<'static> {
    Span {
        after,
        notices: true,
        ..Span::default()
    }
}

async fn notify_burst(app: &AppHandle, engine: &Engine) -> Result<()> {
    let span = news(*State::of(app).notified.lock().await);
    let count = || async { Ok(engine.events(&span, u32::MAX).await?.len()) };
    if wait_out_burst(count, BURST_GAP, LONGEST_BURST).await? > 0 {
        notify_news(app, engine).await?;
    }
    Ok(())
}

/// Waits until the count of events stays the same for a whole `gap`, and returns it.
async fn wait_out_burst<Count: Future<Output = Result<usize>>>(
    count_events: impl Fn() -> Count,
    gap: Duration,
    longest: Duration,
) -> Result<usize> {
    let (began, mut count) = (Instant::now(), 0);
    while std::mem::replace(&mut count, count_events().await?) != count && began.elapsed() < longest
    {
        tokio::time::sleep(gap).await;
    }
    Ok(count)
}

async fn notify_news(app: &AppHandle, engine: &Engine) -> Result<()> {
    let state = State::of(app);
    let mut notified = state.notified.lock().await;
    let events = engine.events(&news(*notified), u32::MAX).await?;
    *notified = events.last().map_or(*notified, |event| event.id);
    let general = general_notice(&events, &state.config);
    general.iter().for_each(|notice| show(app, notice));
    let mut cycles = Vec::new();
    for (id, noticed) in noticed_states(events, &state.config) {
        // A question that has been answered meanwhile is no news.
        cycles.extend(
            engine
                .cycle(&id)
                .await
                .ok()
                .filter(|cycle| cycle.state == noticed),
        );
    }
    let of_cycles = cycles_notice(cycles);
    of_cycles.iter().for_each(|notice| show(app, notice));
    if general.is_some() || of_cycles.is_some() {
        tokio::time::sleep(DELIVERY).await;
    }
    Ok(())
}

/// One notice for all events of no cycle, whose messages say all that there is to say.
fn general_notice(events: &[Event], config: &Config) -> Option<Notice> {
    let wanted =
        |event: &&Event| event.cycle.is_none() && event.state.is_some_and(|it| config.notifies(it));
    let lines: Vec<_> = events
        .iter()
        .filter(wanted)
        .map(|event| event.message.clone())
        .collect();
    let page = if lines.iter().any(|line| line.contains(" sweep ")) {
        "fleet"
    } else {
        "panes"
    };
    let opens = (PAGE, page.into());
    (!lines.is_empty()).then(|| Notice {
        title: "Selfcycle".into(),
        body: abridged(lines),
        opens,
    })
}

/// The last state of each cycle, by its id, unless that kind of news is switched off.
fn noticed_states(events: Vec<Event>, config: &Config) -> BTreeMap<String, CycleState> {
    let mut latest: BTreeMap<_, _> = events
        .into_iter()
        .filter_map(|event| event.cycle.zip(event.state))
        .collect();
    latest.retain(|_, state| config.notifies(*state));
    latest
}

fn cycles_notice(cycles: Vec<CycleSummary>) -> Option<Notice> {
    match &cycles[..] {
        [] => None,
        [cycle] => Some(Notice {
            title: headline(cycle),
            body: cycle.reason.clone(),
            opens: (CYCLE, cycle.id.clone()),
        }),
        _ => Some(summary(cycles)),
    }
}

fn verdict(state: CycleState) -> &'static str {
    match state {
        CycleState::Done => "done",
        CycleState::NeedsPerson => "needs you",
        CycleState::Holding => "still waiting",
        CycleState::Unanswered => "unanswered",
        _ => "failed",
    }
}

fn headline(cycle: &CycleSummary) -> String {
    format!(
        "{}: {} {}",
        cycle.binding.folder_name(),
        cycle.mode,
        verdict(cycle.state)
    )
}

fn summary(mut cycles: Vec<CycleSummary>) -> Notice {
    cycles.sort_by_key(|cycle| {
        (
            cycle.state == CycleState::Done,
            verdict(cycle.state),
            cycle.armed_at,
        )
    });
    let groups = cycles.chunk_by(|one, other| one.state == other.state);
    let counts: Vec<_> = groups
        .map(|group| format!("{} {}", group.len(), verdict(group[0].state)))
        .collect();
    Notice {
        title: format!("{} cycles: {}", cycles.len(), counts.join(", ")),
        body: abridged(cycles.iter().map(headline).collect()),
        // The first is the one most in need of a look.
        opens: (CYCLE, cycles[0].id.clone()),
    }
}

fn abridged(mut lines: Vec<String>) -> String {
    let more = lines.split_off(lines.len().min(NAMED_IN_SUMMARY)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.join("\n")
}

/// For what is about no one cycle, such as the answer to a click in the tray.
pub fn tell(app: &AppHandle, title: &str, body: &str) {
    show(
        app,
        &Notice {
            title: title.into(),
            body: body.into(),
            opens: (PAGE, "panes".into()),
        },
    );
}

/// Linux's notification servers read the body as markup.
fn escaped(body: &str) -> String {
    match cfg!(target_os = "linux") {
        true => body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;"),
        false => body.into(),
    }
}

fn show(
    app: &AppHandle,
    Notice {
        title,
        body,
        opens: (name, value),
    }: &Notice,
) {
    let notification = app
        .notification()
        .builder()
        .title(title)
        .body(escaped(body))
        .extra(*name, value);
    if let Err(error) = notification.show() {
        tracing::error!("a notification could not be shown: {error}");
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use CycleState::{Aborted, Done, Failed, Holding, NeedsPerson, Unanswered};
    use selfcycle_engine::Level;

    use super::*;
    use crate::samples::cycle;

    fn event(cycle: Option<&str>, state: CycleState, message: &str) -> Event {
        Event {
            id: 1,
            cycle: cycle.map(String::from),
            pane_key: None,
            state: Some(state),
            at: 0,
            level: Level::Info,
            message: message.into(),
            seen: None,
            excerpt: None,
        }
    }

    fn notice(title: &str, body: &str, (name, value): (&'static str, &str)) -> Option<Notice> {
        Some(Notice {
            title: title.into(),
            body: body.into(),
            opens: (name, value.into()),
        })
    }

    /// A config with these kinds of notification switched off.
    fn without(kinds: &[&str]) -> Config {
        let off: BTreeMap<_, _> = kinds.iter().map(|kind| (kind, false)).collect();
        serde_json::from_value(serde_json::json!({ "notifications": off })).unwrap()
    }

    /// The count at which the wait ends, if each look finds the next of `counts`.
    async fn burst(counts: &[usize], longest: Duration) -> usize {
        let counts = RefCell::new(counts.iter());
        let look = || async {
            Ok(*counts
                .borrow_mut()
                .next()
                .expect("it looked once too often"))
        };
        wait_out_burst(look, Duration::from_millis(1), longest)
            .await
            .unwrap()
    }

    #[tokio::test]
    async fn a_burst_lasts_until_a_gap_brings_nothing_new() {
        assert_eq!(burst(&[0], Duration::MAX).await, 0);
        assert_eq!(burst(&[1, 2, 3, 3, 4], Duration::MAX).await, 3);
    }

    #[tokio::test]
    async fn a_burst_that_never_pauses_is_cut_off() {
        assert_eq!(burst(&[1, 2, 3], Duration::ZERO).await, 1);
    }

    #[test]
    fn one_cycle_is_told_with_its_reason_and_opens_itself() {
        assert_eq!(cycles_notice(vec![]), None);
        assert_eq!(
            cycles_notice(vec![cycle("shop", NeedsPerson)]),
            notice(
                "shop: refresh needs you",
                "the reason",
                (CYCLE, "cycle-shop")
            )
        );
    }

    #[test]
    fn several_cycles_are_one_notice_that_opens_the_one_in_trouble() {
        assert_eq!(
            cycles_notice(vec![
                cycle("shop", Done),
                cycle("docs", Failed),
                cycle("infra", Done)
            ]),
            notice(
                "3 cycles: 1 failed, 2 done",
                "docs: refresh failed\nshop: refresh done\ninfra: refresh done",
                (CYCLE, "cycle-docs")
            )
        );
    }

    #[test]
    fn a_long_summary_counts_the_cycles_that_it_does_not_name() {
        let body = |count| {
            cycles_notice(vec![cycle("shop", Done); count])
                .unwrap()
                .body
        };
        let six = ["shop: refresh done"; 6].join("\n");
        assert_eq!(body(6), six);
        assert_eq!(body(8), format!("{six}\nand 2 more"));
    }

    #[test]
    fn each_kind_can_be_switched_off() {
        let states = [Done, Failed, Unanswered, NeedsPerson, Holding, Aborted];
        let told = |kinds| {
            let config = without(kinds);
            let events = states
                .iter()
                .enumerate()
                .map(|(id, state)| event(Some(&id.to_string()), *state, ""));
            noticed_states(events.collect(), &config)
                .into_values()
                .collect::<Vec<_>>()
        };
        assert_eq!(told(&[]), [Done, Failed, Unanswered, NeedsPerson, Holding]);
        assert_eq!(told(&["done"]), [Failed, Unanswered, NeedsPerson, Holding]);
        assert_eq!(told(&["failed"]), [Done, NeedsPerson, Holding]);
        assert_eq!(told(&["needs_you"]), [Done, Failed, Unanswered]);
    }

    #[test]
    fn only_the_last_state_of_a_cycle_counts() {
        let events = vec![
            event(Some("a"), NeedsPerson, ""),
            event(Some("a"), Done, ""),
        ];
        assert_eq!(
            noticed_states(events.clone(), &without(&[])),
            [("a".into(), Done)].into()
        );
        assert_eq!(noticed_states(events, &without(&["done"])), BTreeMap::new());
    }

    #[test]
    fn news_of_no_cycle_is_one_notice_that_opens_its_page() {
        let sweep = "refresh sweep s1: 3 of 3 done";
        let events = [
            event(None, Failed, "shop crashed"),
            event(Some("a"), Done, "done"),
            event(None, Done, sweep),
        ];
        let both = format!("shop crashed\n{sweep}");
        assert_eq!(
            general_notice(&events, &without(&[])),
            notice("Selfcycle", &both, (PAGE, "fleet"))
        );
        assert_eq!(
            general_notice(&events, &without(&["done"])),
            notice("Selfcycle", "shop crashed", (PAGE, "panes"))
        );
        assert_eq!(general_notice(&events, &without(&["done", "failed"])), None);
    }

    #[test]
    fn a_body_stays_text() {
        let body = "<i>R&amp;D</i>";
        let shown = if cfg!(target_os = "linux") {
            "&lt;i&gt;R&amp;amp;D&lt;/i&gt;"
        } else {
            body
        };
        assert_eq!(escaped(body), shown);
    }
}
