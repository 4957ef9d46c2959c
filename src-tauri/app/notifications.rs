//! Desktop notifications of cycles, each of which opens its cycle when clicked.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use selfcycle_engine::{CycleSummary, Engine, Event, Result, Span, State as CycleState};
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::state::State;
use crate::window::{self, Destination};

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

pub async fn follow(app: AppHandle, engine: &Engine) {
    let (state, handle) = (State::of(&app), app.clone());
    let _ = app.notification().on_action(move |action| {
        let extra = |name| action.notification()?.extra().get(name)?.as_str().map(String::from);
        let destination = match extra(PAGE).as_deref() {
            Some("fleet") => Destination::Fleet,
            Some(_) => Destination::Panes,
            None => Destination::Cycles { cycle: extra(CYCLE) },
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
    Span { after, notices: true, ..Span::default() }
}

async fn notify_burst(app: &AppHandle, engine: &Engine) -> Result<()> {
    let span = news(*State::of(app).notified.lock().await);
    let (began, mut count) = (Instant::now(), 0);
    while std::mem::replace(&mut count, engine.events(&span, u32::MAX).await?.len()) != count
        && began.elapsed() < LONGEST_BURST
    {
        tokio::time::sleep(BURST_GAP).await;
    }
    if count == 0 { Ok(()) } else { notify_news(app, engine).await }
}

async fn notify_news(app: &AppHandle, engine: &Engine) -> Result<()> {
    let state = State::of(app);
    let mut notified = state.notified.lock().await;
    let events = engine.events(&news(*notified), u32::MAX).await?;
    *notified = events.last().map_or(*notified, |event| event.id);
    // Those of no cycle say all that there is to say.
    let wanted =
        |event: &&Event| event.cycle.is_none() && event.state.is_some_and(|it| state.config.notifies(it));
    let told: Vec<_> = events.iter().filter(wanted).map(|event| event.message.clone()).collect();
    if !told.is_empty() {
        let page = if told.iter().any(|line| line.contains(" sweep ")) { "fleet" } else { "panes" };
        show(app, "Selfcycle", &abridged(told.clone()), (PAGE, page));
    }
    let latest: BTreeMap<_, _> =
        events.into_iter().filter_map(|event| event.cycle.zip(event.state)).collect();
    let mut cycles = Vec::new();
    for (id, noticed) in latest.into_iter().filter(|(_, noticed)| state.config.notifies(*noticed)) {
        // A question that has been answered meanwhile is no news.
        cycles.extend(engine.cycle(&id).await.ok().filter(|cycle| cycle.state == noticed));
    }
    match &cycles[..] {
        [] if told.is_empty() => return Ok(()),
        [] => {}
        [cycle] => show(app, &headline(cycle), &cycle.reason, (CYCLE, &cycle.id)),
        _ => summarise(app, cycles),
    }
    tokio::time::sleep(DELIVERY).await;
    Ok(())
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
    format!("{}: {} {}", cycle.binding.folder_name(), cycle.mode, verdict(cycle.state))
}

fn summarise(app: &AppHandle, mut cycles: Vec<CycleSummary>) {
    cycles.sort_by_key(|cycle| (cycle.state == CycleState::Done, verdict(cycle.state), cycle.armed_at));
    let groups = cycles.chunk_by(|one, other| one.state == other.state);
    let counts: Vec<_> = groups.map(|group| format!("{} {}", group.len(), verdict(group[0].state))).collect();
    let lines = abridged(cycles.iter().map(headline).collect());
    // The first is the one most in need of a look.
    show(app, &format!("{} cycles: {}", cycles.len(), counts.join(", ")), &lines, (CYCLE, &cycles[0].id));
}

fn abridged(mut lines: Vec<String>) -> String {
    let more = lines.split_off(lines.len().min(NAMED_IN_SUMMARY)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.join("\n")
}

/// For what is about no one cycle, such as the answer to a click in the tray.
pub fn tell(app: &AppHandle, title: &str, body: &str) {
    show(app, title, body, (PAGE, "panes"));
}

fn show(app: &AppHandle, title: &str, body: &str, (name, value): (&str, &str)) {
    // Linux's notification servers read the body as markup.
    let body = match cfg!(target_os = "linux") {
        true => body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        false => body.into(),
    };
    let notification = app.notification().builder().title(title).body(body).extra(name, value);
    if let Err(error) = notification.show() {
        tracing::error!("a notification could not be shown: {error}");
    }
}
