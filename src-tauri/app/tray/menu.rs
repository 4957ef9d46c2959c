//! What the tray shows. A pure function of the service's state.

use selfcycle_engine::fleet::roster::{AgentRow, Roster};
use selfcycle_engine::fleet::{Fleet, StatusKind, Urgency};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::run::sweep::SweepRequest;
use selfcycle_engine::run::sweep_report::SweepSummary;
use selfcycle_engine::service::{Destination, ServiceState};
use selfcycle_engine::{AgentId, SweepKind};
use serde::{Deserialize, Serialize};

const AGENTS_IN_A_MENU: usize = 15;
/// More submenus would not fit on a screen, and each change builds the whole menu anew.
const MOST_AGENTS: usize = 7 * AGENTS_IN_A_MENU;
const LONGEST_TITLE: usize = 32;

#[derive(Clone)]
pub struct Contents {
    pub urgency: Urgency,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// A label, and what a click on it does. With `None` the item is disabled.
    Item(String, Option<Click>),
    Separator,
    Submenu(String, Vec<Line>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Click {
    /// `agent` is the agent that the menu showed. If the pane has another by now, the engine refuses.
    Refresh {
        pane: String,
        agent: Option<AgentId>,
    },
    Sweep(SweepKind),
    /// Has the id of a cycle or of a sweep.
    Abort(String),
    Open(Option<Destination>),
    Relaunch,
    Quit,
}

fn item(label: impl Into<String>, click: Click) -> Line {
    Line::Item(label.into(), Some(click))
}

fn link(label: impl Into<String>, page: Destination) -> Line {
    item(label, Click::Open(Some(page)))
}

pub fn contents(state: &ServiceState) -> Contents {
    let no_fleet = Fleet::default();
    let fleet = state.fleet.as_ref().unwrap_or(&no_fleet);
    let Roster {
        agents,
        problems,
        hosts,
        ..
    } = fleet.roster();
    // A multiplexer may let an agent in and keep us out. That agent's cycles are still in the journal.
    let is_listed = |cycle: &CycleSummary| agents.iter().any(|agent| is_of(agent, cycle));
    let unlisted: Vec<_> = state
        .open_cycles
        .iter()
        .filter(|cycle| !is_listed(cycle))
        .collect();
    let in_reach = agents
        .iter()
        .filter(|agent| agent.status.kind != StatusKind::Unreachable);
    let mut urgencies: Vec<_> = in_reach.map(|agent| agent.status.urgency).collect();
    urgencies.extend(unlisted.iter().map(|cycle| Urgency::of_cycle(cycle.state)));

    let mut lines = vec![Line::Item(headline(&urgencies), None)];
    let status = &state.status;
    if status.config_problem.is_some() {
        lines.push(link("The config has a mistake…", Destination::Settings));
    }
    if status.relaunch_problem.is_some() {
        lines.push(link("The app could not relaunch…", Destination::Settings));
    }
    let unreachable: Vec<_> = hosts.iter().filter(|host| host.problem.is_some()).collect();
    match &unreachable[..] {
        [] => {}
        [host] => lines.push(link(
            format!("{} is unreachable…", host.name),
            Destination::Agents,
        )),
        _ => lines.push(link(
            format!("{} hosts are unreachable…", unreachable.len()),
            Destination::Agents,
        )),
    }
    if !problems.is_empty() {
        lines.push(link("Some panes are out of reach…", Destination::Agents));
    }
    let mut agent_lines = lines_of_agents(&agents, &state.open_cycles);
    agent_lines.extend(unlisted.into_iter().map(abort_line));
    let app_lines = vec![
        item("Open Selfcycle", Click::Open(None)),
        link("Settings…", Destination::Settings),
        item("Relaunch", Click::Relaunch),
        item("Quit", Click::Quit),
    ];
    for section in [
        sweep_lines(fleet, &state.open_sweeps),
        agent_lines,
        app_lines,
    ] {
        if !section.is_empty() {
            lines.push(Line::Separator);
            lines.extend(section);
        }
    }

    if status.config_problem.is_some() || status.relaunch_problem.is_some() {
        urgencies.push(Urgency::NeedsYou);
    }
    Contents {
        urgency: urgencies.into_iter().min().unwrap_or(Urgency::Idle),
        lines,
    }
}

fn headline(urgencies: &[Urgency]) -> String {
    let count = |wanted| {
        urgencies
            .iter()
            .filter(|urgency| **urgency == wanted)
            .count()
    };
    let need_you = if count(Urgency::NeedsYou) == 1 {
        "needs you"
    } else {
        "need you"
    };
    let mut parts = Vec::new();
    for (urgency, words) in [
        (Urgency::NeedsYou, need_you),
        (Urgency::Working, "working"),
        (Urgency::Idle, "idle"),
    ] {
        if count(urgency) > 0 {
            parts.push(format!("{} {words}", count(urgency)));
        }
    }
    if parts.is_empty() {
        "No agents".into()
    } else {
        parts.join(", ")
    }
}

/// The sweeps that are running, and those that have an agent to act on.
fn sweep_lines(fleet: &Fleet, open_sweeps: &[SweepSummary]) -> Vec<Line> {
    let mut lines = Vec::new();
    for sweep in open_sweeps {
        let label = format!(
            "Abort the {} sweep ({} of {})",
            sweep.kind,
            sweep.ended,
            sweep.panes.len()
        );
        lines.push(item(label, Click::Abort(sweep.id.to_string())));
    }
    for (kind, label) in [
        (SweepKind::Refresh, "Refresh all outdated"),
        (SweepKind::Restore, "Restore lost agents"),
        (SweepKind::Continue, "Continue all stopped by an error"),
        (SweepKind::Pause, "Pause all"),
        (SweepKind::Resume, "Resume all"),
    ] {
        let count = SweepRequest {
            outdated: true,
            ..SweepRequest::new(kind)
        }
        .count_in(fleet);
        let being_swept: usize = open_sweeps
            .iter()
            .filter(|sweep| sweep.kind == kind)
            .map(|sweep| sweep.panes.len().saturating_sub(sweep.ended))
            .sum();
        if count > being_swept {
            lines.push(item(
                format!("{label} ({})", count - being_swept),
                Click::Sweep(kind),
            ));
        }
    }
    lines
}

/// A screen has room for about 30 lines, so later agents go into submenus.
fn lines_of_agents(agents: &[AgentRow], open_cycles: &[CycleSummary]) -> Vec<Line> {
    let lines_of = |agents: &[AgentRow]| -> Vec<Line> {
        agents
            .iter()
            .flat_map(|agent| lines_of_agent(agent, open_cycles))
            .collect()
    };
    let (shown, rest) = agents.split_at(agents.len().min(MOST_AGENTS));
    let mut groups = shown.chunks(AGENTS_IN_A_MENU);
    let mut lines = groups.next().map(lines_of).unwrap_or_default();
    for group in groups {
        let label = match group {
            [first, .., last] => format!("{} to {}", first.name, last.name),
            _ => "1 more".into(),
        };
        lines.push(Line::Submenu(one_line(&label), lines_of(group)));
    }
    if !rest.is_empty() {
        lines.push(link(
            format!("{} more, in the window…", rest.len()),
            Destination::Agents,
        ));
    }
    lines
}

fn is_of(agent: &AgentRow, cycle: &CycleSummary) -> bool {
    agent
        .pane
        .as_ref()
        .is_some_and(|pane| pane.key == cycle.pane_key)
}

fn lines_of_agent(agent: &AgentRow, open_cycles: &[CycleSummary]) -> Vec<Line> {
    let page = agent
        .id
        .clone()
        .map_or(Destination::Agents, |agent| Destination::Agent {
            agent,
            cycle: None,
        });
    let name = one_line(&agent.name);
    let Some(pane) = &agent.pane else {
        return vec![link(format!("{name} · {}…", agent.status.text), page)];
    };
    let cycles: Vec<_> = open_cycles
        .iter()
        .filter(|cycle| is_of(agent, cycle))
        .collect();
    let about = shortened_title(
        agent
            .detail
            .as_ref()
            .filter(|_| pane.asks.is_some())
            .unwrap_or(&pane.title),
    );
    let label = format!("{name} · {about} · {}", agent.status.text);
    let agent_line = if cycles.iter().any(|cycle| cycle.mode.stops_agent()) {
        Line::Item(label, None)
    } else if matches!(
        agent.status.kind,
        StatusKind::NeedsYou | StatusKind::Unreachable
    ) {
        link(format!("{label}…"), page)
    } else if pane.refusal.is_some() {
        // The window says why.
        link(format!("{label} · cannot be refreshed…"), page)
    } else {
        let verb = if pane.lost.is_some() {
            "Restore"
        } else if pane.status.kind == StatusKind::Parked {
            "Wake"
        } else {
            "Refresh"
        };
        let outdated = if pane.outdated.is_empty() {
            ""
        } else {
            " · outdated"
        };
        item(
            format!("{verb} {label}{outdated}"),
            Click::Refresh {
                pane: pane.id.clone(),
                agent: pane.agent_id.clone(),
            },
        )
    };
    std::iter::once(agent_line)
        .chain(cycles.into_iter().map(abort_line))
        .collect()
}

fn abort_line(cycle: &CycleSummary) -> Line {
    let label = format!("    Abort the {} of {}", cycle.mode, one_line(&cycle.name));
    Line::Item(
        label,
        cycle.can_abort.then(|| Click::Abort(cycle.id.to_string())),
    )
}

/// A name is never cut short, since only its end may tell it from another agent's name.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shortened_title(title: &str) -> String {
    // A working agent spins a symbol at the start of its title, which would redraw the menu all the time.
    let line = one_line(
        title.trim_start_matches(|first: char| !first.is_ascii() && !first.is_alphanumeric()),
    );
    match line.char_indices().nth(LONGEST_TITLE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_engine::CycleState::{self, Holding, NeedsPerson, Running};
    use selfcycle_engine::fleet::AgentState::{Busy, Idle, Waiting};
    use selfcycle_engine::fleet::PaneSummary;
    use selfcycle_engine::fleet::samples::{pane_summary as pane, status};
    use selfcycle_engine::run::sweep_report::SweptPane;

    use super::*;

    fn state(panes: Vec<PaneSummary>, open_cycles: Vec<CycleSummary>) -> ServiceState {
        let mut state = ServiceState::default();
        state.fleet = Some(Fleet {
            panes,
            ..Fleet::default()
        });
        state.open_cycles = open_cycles;
        state
    }

    fn without_agent(name: &str, kind: StatusKind, cycles: &[CycleState]) -> PaneSummary {
        PaneSummary {
            agent: None,
            status: status(kind, cycles),
            ..pane(name, Idle)
        }
    }

    /// Each item as `label -> what a click does`, without the four that end every menu.
    fn items(state: &ServiceState) -> Vec<String> {
        let describe = |click| match click {
            Click::Refresh { pane, agent } => format!("refresh {} in {pane}", agent.unwrap()),
            Click::Sweep(kind) => format!("sweep {kind}"),
            Click::Abort(id) => format!("abort {id}"),
            Click::Open(Some(Destination::Agent { agent, .. })) => format!("show {agent}"),
            Click::Open(Some(page)) => format!("{page:?}"),
            other => format!("{other:?}"),
        };
        let written = contents(state)
            .lines
            .into_iter()
            .filter_map(|line| match line {
                Line::Item(label, Some(click)) => {
                    Some(format!("{} -> {}", label.trim(), describe(click)))
                }
                Line::Item(label, None) => Some(label.trim().into()),
                Line::Separator => None,
                Line::Submenu(label, lines) => Some(format!("{label} ({})", lines.len())),
            });
        let mut items: Vec<_> = written.collect();
        let last = [
            "Open Selfcycle -> Open(None)",
            "Settings… -> Settings",
            "Relaunch -> Relaunch",
            "Quit -> Quit",
        ];
        assert_eq!(items.split_off(items.len() - last.len()), last);
        items
    }

    #[test]
    fn the_icon_shows_the_most_pressing_state() {
        let urgency = |agent, cycles| {
            contents(&state(vec![pane("a", Idle), pane("b", agent)], cycles)).urgency
        };
        assert_eq!(urgency(Idle, vec![]), Urgency::Idle);
        assert_eq!(urgency(Busy, vec![]), Urgency::Working);
        assert_eq!(urgency(Waiting, vec![]), Urgency::NeedsYou);
        assert_eq!(
            urgency(Idle, vec![CycleSummary::sample("unlisted", Holding)]),
            Urgency::Working
        );
        assert_eq!(
            urgency(Busy, vec![CycleSummary::sample("unlisted", NeedsPerson)]),
            Urgency::NeedsYou
        );
    }

    #[test]
    fn a_pane_with_no_agent_is_left_out() {
        assert_eq!(
            items(&state(
                vec![PaneSummary {
                    name: None,
                    ..without_agent("shell", StatusKind::NoAgent, &[])
                }],
                vec![]
            )),
            ["No agents"]
        );
    }

    #[test]
    fn only_agents_that_need_a_person_move_to_the_top() {
        let lost = PaneSummary {
            lost: Some("crashed".into()),
            ..without_agent("d", StatusKind::Lost, &[])
        };
        assert_eq!(
            items(&state(
                vec![pane("a", Idle), pane("b", Busy), pane("c", Waiting), lost],
                vec![]
            )),
            [
                "2 need you, 1 working, 1 idle",
                "Pause all (3) -> sweep pause",
                "c · Task · needs you… -> show c",
                "Restore d · Task · lost -> refresh d in tmux:d",
                "Refresh a · Task · idle -> refresh a in tmux:a",
                "Refresh b · Task · working -> refresh b in tmux:b"
            ]
        );
    }

    #[test]
    fn a_refresh_can_be_aborted_until_it_commits_even_in_an_unlisted_pane() {
        let committed = CycleSummary {
            can_abort: false,
            ..CycleSummary::sample("b", Running)
        };
        let cycles = vec![
            CycleSummary::sample("a", Holding),
            committed,
            CycleSummary::sample("hidden", Holding),
        ];
        let holding = PaneSummary {
            status: status(StatusKind::Idle, &[Holding]),
            ..pane("a", Idle)
        };
        let restarting = without_agent("b", StatusKind::NoAgent, &[Running]);
        assert_eq!(
            items(&state(vec![holding, restarting], cycles)),
            [
                "3 working",
                "Pause all (1) -> sweep pause",
                "a · Task · idle",
                "Abort the refresh of a -> abort cycle-a",
                "b · Task · restarting",
                "Abort the refresh of b",
                "Abort the refresh of hidden -> abort cycle-hidden"
            ]
        );
    }

    #[test]
    fn a_sweep_is_offered_if_it_has_agents_and_is_not_running() {
        let outdated = PaneSummary {
            outdated: vec!["2.0 is installed".into()],
            ..pane("a", Idle)
        };
        let mut paused = PaneSummary {
            status: status(StatusKind::Paused, &[]),
            ..pane("b", Idle)
        };
        paused.agent.as_mut().unwrap().paused = true;
        let mut state = state(vec![outdated, paused], vec![]);
        assert_eq!(
            items(&state),
            [
                "2 idle",
                "Refresh all outdated (1) -> sweep refresh",
                "Pause all (1) -> sweep pause",
                "Resume all (1) -> sweep resume",
                "Refresh a · Task · idle · outdated -> refresh a in tmux:a",
                "Refresh b · Task · paused -> refresh b in tmux:b"
            ]
        );
        state.open_sweeps.push(SweepSummary {
            armed_by: None,
            skipped: Vec::new(),
            id: "s1".into(),
            kind: SweepKind::Refresh,
            rule: None,
            state: Running,
            reason: String::new(),
            stopped_by: None,
            ended: 0,
            done: 0,
            panes: vec![SweptPane {
                pane: None,
                key: "key-a".into(),
                name: "a".into(),
                why: String::new(),
                cycle: None,
                state: None,
                reason: String::new(),
            }],
            armed_at: 0,
            ended_at: None,
        });
        assert_eq!(
            items(&state)[1..3],
            [
                "Abort the refresh sweep (0 of 1) -> abort s1",
                "Pause all (1) -> sweep pause"
            ]
        );
    }

    #[test]
    fn a_problem_leads_to_the_page_that_explains_it() {
        let refused = PaneSummary {
            refusal: Some("it has no conversation".into()),
            ..pane("a", Idle)
        };
        let mut state = state(vec![refused], vec![]);
        state
            .fleet
            .as_mut()
            .unwrap()
            .problems
            .push("cmux refuses us".into());
        state.status.config_problem = Some("line 2".into());
        state.status.relaunch_problem = Some("it does not start".into());
        assert_eq!(contents(&state).urgency, Urgency::NeedsYou);
        assert_eq!(
            items(&state),
            [
                "1 idle",
                "The config has a mistake… -> Settings",
                "The app could not relaunch… -> Settings",
                "Some panes are out of reach… -> Agents",
                "Pause all (1) -> sweep pause",
                "a · Task · idle · cannot be refreshed… -> show a"
            ]
        );
    }

    #[test]
    fn fifty_agents_fit_a_screen() {
        let panes = (10..60)
            .map(|number| pane(&format!("a{number}"), Idle))
            .collect();
        let items = items(&state(panes, vec![]));
        assert_eq!(
            items[17..],
            ["a25 to a39 (15)", "a40 to a54 (15)", "a55 to a59 (5)"]
        );
    }

    #[test]
    fn a_title_is_one_short_line_without_its_spinner() {
        assert_eq!(shortened_title("✳ Fix\n  the checkout"), "Fix the checkout");
        assert_eq!(shortened_title(&"é".repeat(32)), "é".repeat(32));
        assert_eq!(shortened_title(&"é".repeat(33)), "é".repeat(32) + "…");
    }
}
