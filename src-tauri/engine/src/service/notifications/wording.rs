//! Which notifications a burst of events leads to. A pure function.

use selfcycle_cycle::{ArmedBy, CycleState};
use selfcycle_store::journal::Event;
use selfcycle_system::config::Config;

use crate::run::history::CycleSummary;
use crate::service::frontend::{Destination, Notification};

/// A longer list ends with a count of the rest.
const MOST_LINES: usize = 6;

/// At most one notification for the cycles, and one for all other news.
///
/// `events` are those that are worth a notification, oldest first. `cycles` are their cycles, as
/// they stand now.
pub fn notifications(
    events: &[Event],
    mut cycles: Vec<CycleSummary>,
    config: &Config,
) -> Vec<Notification> {
    cycles.retain(|cycle| {
        let last_event = events
            .iter()
            .rfind(|event| event.cycle.as_ref() == Some(&cycle.id));
        // A question that has been answered meanwhile is no news.
        let is_still_true = last_event.is_some_and(|event| event.state == Some(cycle.state));
        is_still_true && config.notifies(cycle.state)
    });
    let is_other_news = |event: &&Event| {
        event.cycle.is_none() && event.state.is_some_and(|state| config.notifies(state))
    };
    let other_news: Vec<_> = events.iter().filter(is_other_news).collect();
    of_other_news(&other_news)
        .into_iter()
        .chain(of_cycles(cycles))
        .collect()
}

fn of_other_news(events: &[&Event]) -> Option<Notification> {
    if events.is_empty() {
        return None;
    }
    if let [
        Event {
            agent_id: Some(agent),
            name: Some(name),
            message,
            ..
        },
    ] = events
    {
        return Some(Notification {
            title: name.clone(),
            body: message.clone(),
            opens: Destination::Agent {
                agent: agent.clone(),
                cycle: None,
            },
        });
    }
    let is_about_a_sweep = events.iter().any(|event| event.sweep.is_some());
    Some(Notification {
        title: "Selfcycle".into(),
        body: abridged(events.iter().map(|event| event.message.clone()).collect()),
        opens: if is_about_a_sweep {
            Destination::Report
        } else {
            Destination::Agents
        },
    })
}

fn of_cycles(mut cycles: Vec<CycleSummary>) -> Option<Notification> {
    // Those that are done come last, so that a click opens a cycle that needs a look.
    cycles.sort_by_key(|cycle| {
        (
            cycle.state == CycleState::Done,
            verdict(cycle.state),
            cycle.armed_at,
        )
    });
    let first = cycles.first()?;
    let opens = Destination::Agent {
        agent: first.agent_id.clone(),
        cycle: Some(first.id.clone()),
    };
    if let [cycle] = &cycles[..] {
        let unattended = cycle
            .armed_by
            .as_ref()
            .filter(|armed_by| **armed_by != ArmedBy::Person);
        return Some(Notification {
            title: headline(cycle),
            body: match unattended {
                Some(armed_by) => format!("{} (armed by {armed_by})", cycle.reason),
                None => cycle.reason.clone(),
            },
            opens,
        });
    }
    let groups = cycles.chunk_by(|one, other| one.state == other.state);
    let counts: Vec<_> = groups
        .map(|group| format!("{} {}", group.len(), verdict(group[0].state)))
        .collect();
    Some(Notification {
        title: format!("{} cycles: {}", cycles.len(), counts.join(", ")),
        body: abridged(cycles.iter().map(headline).collect()),
        opens,
    })
}

fn verdict(state: CycleState) -> &'static str {
    match state {
        CycleState::Done => "done",
        CycleState::NeedsPerson => "needs you",
        CycleState::Holding | CycleState::Running => "still waiting",
        CycleState::Unanswered => "unanswered",
        CycleState::Failed => "failed",
        CycleState::Aborted => "aborted",
    }
}

fn headline(cycle: &CycleSummary) -> String {
    format!("{}: {} {}", cycle.name, cycle.mode, verdict(cycle.state))
}

fn abridged(mut lines: Vec<String>) -> String {
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES);
        lines.push(format!("and {} more", rest.len()));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use CycleState::{Aborted, Done, Failed, Holding, NeedsPerson, Unanswered};
    use selfcycle_store::journal::Level;

    use super::*;

    fn event(agent: Option<&str>, state: CycleState, message: &str) -> Event {
        Event {
            name: None,
            id: 1,
            cycle: agent.map(|agent| format!("cycle-{agent}").into()),
            agent_id: None,
            sweep: None,
            pane_key: None,
            host: None,
            state: Some(state),
            at: 0,
            level: Level::Info,
            message: message.into(),
            seen: None,
            excerpt: None,
        }
    }

    /// A config with these kinds of notification switched off.
    fn without(kinds: &[&str]) -> Config {
        let off: BTreeMap<_, _> = kinds.iter().map(|kind| (kind, false)).collect();
        serde_json::from_value(serde_json::json!({ "notifications": off })).unwrap()
    }

    /// The notifications for one refresh of each agent, which has just reached its state.
    fn of(cycles: &[(&str, CycleState)], config: &Config) -> Vec<Notification> {
        let events: Vec<_> = cycles
            .iter()
            .map(|(agent, state)| event(Some(agent), *state, ""))
            .collect();
        notifications(
            &events,
            cycles
                .iter()
                .map(|(agent, state)| CycleSummary::sample(agent, *state))
                .collect(),
            config,
        )
    }

    fn notification(title: &str, body: &str, opens: Destination) -> Notification {
        Notification {
            title: title.into(),
            body: body.into(),
            opens,
        }
    }

    fn cycle_page(id: &str) -> Destination {
        Destination::Agent {
            agent: CycleSummary::sample(id.trim_start_matches("cycle-"), Done).agent_id,
            cycle: Some(id.into()),
        }
    }

    #[test]
    fn one_cycle_is_told_with_its_reason_and_opens_itself() {
        assert_eq!(of(&[], &without(&[])), []);
        assert_eq!(
            of(&[("shop", NeedsPerson)], &without(&[])),
            [notification(
                "shop: refresh needs you",
                "the reason",
                cycle_page("cycle-shop")
            )]
        );
    }

    #[test]
    fn several_cycles_are_one_notification_that_opens_the_one_in_trouble() {
        assert_eq!(
            of(
                &[("shop", Done), ("docs", Failed), ("infra", Done)],
                &without(&[])
            ),
            [notification(
                "3 cycles: 1 failed, 2 done",
                "docs: refresh failed\nshop: refresh done\ninfra: refresh done",
                cycle_page("cycle-docs")
            )]
        );
    }

    #[test]
    fn a_long_summary_counts_the_cycles_that_it_does_not_name() {
        let body = |count| {
            of(&vec![("shop", Done); count], &without(&[]))
                .remove(0)
                .body
        };
        let six = ["shop: refresh done"; 6].join("\n");
        assert_eq!(body(6), six);
        assert_eq!(body(8), format!("{six}\nand 2 more"));
    }

    #[test]
    fn each_kind_can_be_switched_off() {
        let told = |kinds| {
            let config = without(kinds);
            let states = [Done, Failed, Unanswered, NeedsPerson, Holding, Aborted].into_iter();
            states
                .filter(|state| !of(&[("shop", *state)], &config).is_empty())
                .collect::<Vec<_>>()
        };
        assert_eq!(told(&[]), [Done, Failed, Unanswered, NeedsPerson, Holding]);
        assert_eq!(told(&["done"]), [Failed, Unanswered, NeedsPerson, Holding]);
        assert_eq!(told(&["failed"]), [Done, NeedsPerson, Holding]);
        assert_eq!(told(&["needs_you"]), [Done, Failed, Unanswered]);
    }

    #[test]
    fn only_what_is_still_true_of_a_cycle_is_told() {
        let events = [
            event(Some("shop"), NeedsPerson, ""),
            event(Some("shop"), Done, ""),
        ];
        let told = |events, state, config| {
            notifications(events, vec![CycleSummary::sample("shop", state)], &config)
        };
        assert_eq!(
            told(&events, Done, without(&[]))[0].title,
            "shop: refresh done"
        );
        assert_eq!(told(&events, Done, without(&["done"])), []);
        assert_eq!(told(&events[..1], Holding, without(&[])), []);
    }

    #[test]
    fn other_news_is_one_notification_that_opens_its_page_whatever_its_words() {
        let events = [
            event(None, Failed, "the sweep agent crashed"),
            Event {
                sweep: Some("s1".into()),
                ..event(None, Done, "3 of 3 done")
            },
        ];
        let told = |kinds| notifications(&events, Vec::new(), &without(kinds));
        assert_eq!(
            told(&[]),
            [notification(
                "Selfcycle",
                "the sweep agent crashed\n3 of 3 done",
                Destination::Report
            )]
        );
        assert_eq!(
            told(&["done"]),
            [notification(
                "Selfcycle",
                "the sweep agent crashed",
                Destination::Agents
            )]
        );
        assert_eq!(told(&["done", "failed"]), []);
    }
}
