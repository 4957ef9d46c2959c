//! What the tray says.

use selfcycle_engine::{
    AgentState, AgentSummary, CycleMode, CycleState, CycleSummary, Fleet, PaneSummary, SweepKind,
    SweepSummary,
};

use crate::state::{AppStatus, Shared};

const TITLE_CHARS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TrayStatus {
    NeedsYou,
    Working,
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// With the id of what a click does. `None` disables it.
    Item(String, Option<String>),
    Separator,
}

pub fn contents(shared: &Shared) -> (TrayStatus, Vec<Line>) {
    let cycles_of = |pane: &PaneSummary| -> Vec<_> {
        shared
            .open_cycles
            .iter()
            .filter(|cycle| cycle.pane_key == pane.key)
            .collect()
    };
    let panes = shared
        .fleet
        .iter()
        .flat_map(|fleet| &fleet.panes)
        .map(|pane| (pane, cycles_of(pane)));
    let mut agents: Vec<_> = panes
        .filter(|(pane, cycles)| {
            pane.agent.is_some() || pane.refusal.is_none() || !cycles.is_empty()
        })
        .collect();
    // Only those that need a person move, so that an item is not snatched from under the pointer.
    agents.sort_by_key(|(pane, cycles)| pane_mood(pane, cycles) != TrayStatus::NeedsYou);
    // cmux may let an agent in and not us, and the agent's cycles are still in the journal.
    let is_listed =
        |cycle: &&CycleSummary| agents.iter().any(|(pane, _)| pane.key == cycle.pane_key);
    let unlisted: Vec<_> = shared
        .open_cycles
        .iter()
        .filter(|cycle| !is_listed(cycle))
        .collect();
    let moods = agents.iter().map(|(pane, cycles)| pane_mood(pane, cycles));
    let moods: Vec<_> = moods
        .chain(unlisted.iter().map(|cycle| mood(None, &[cycle])))
        .collect();

    let item = |label: &str, id: &str| Line::Item(label.into(), Some(id.into()));
    let mut lines = vec![Line::Item(headline(&moods), None)];
    let AppStatus {
        config_problem,
        relaunch_problem,
        ..
    } = &shared.standing;
    lines.extend(
        config_problem
            .iter()
            .map(|_| item("The config has a mistake…", "settings")),
    );
    lines.extend(
        relaunch_problem
            .iter()
            .map(|_| item("The app could not relaunch…", "settings")),
    );
    let broken = config_problem.is_some() || relaunch_problem.is_some();
    let hidden = shared
        .fleet
        .as_ref()
        .is_some_and(|fleet| !fleet.problems.is_empty());
    lines.extend(hidden.then(|| item("Some panes are out of reach…", "panes")));
    lines.extend(
        shared
            .fleet
            .iter()
            .flat_map(|fleet| fleet_lines(fleet, &shared.open_sweeps)),
    );
    lines.extend((!moods.is_empty()).then_some(Line::Separator));
    lines.extend(
        agents
            .iter()
            .flat_map(|(pane, cycles)| agent_lines(pane, cycles)),
    );
    lines.extend(unlisted.into_iter().map(abort_line));
    lines.extend([
        Line::Separator,
        item("Open Selfcycle", "open"),
        item("Settings…", "settings"),
        item("Relaunch", "relaunch"),
        item("Quit", "quit"),
    ]);
    (
        moods
            .into_iter()
            .chain(broken.then_some(TrayStatus::NeedsYou))
            .min()
            .unwrap_or(TrayStatus::Idle),
        lines,
    )
}

/// What can be done to many agents, of which only that is offered which has someone to do it to.
fn fleet_lines(fleet: &Fleet, sweeps: &[SweepSummary]) -> Vec<Line> {
    let agents = |is: fn(&AgentSummary) -> bool| {
        fleet
            .panes
            .iter()
            .filter(|pane| pane.agent.as_ref().is_some_and(is))
            .count()
    };
    let offers = [
        (
            SweepKind::Refresh,
            "Refresh all outdated",
            fleet
                .panes
                .iter()
                .filter(|pane| !pane.outdated.is_empty())
                .count(),
        ),
        (SweepKind::Restore, "Restore lost agents", fleet.lost.len()),
        (
            SweepKind::Continue,
            "Continue all stopped by an error",
            agents(|agent| agent.stopped_on.is_some()),
        ),
        (
            SweepKind::Pause,
            "Pause all",
            agents(AgentSummary::can_pause),
        ),
        (
            SweepKind::Resume,
            "Resume all",
            agents(|agent| agent.paused),
        ),
    ];
    let offers = offers
        .into_iter()
        .filter(|(kind, _, count)| *count > 0 && sweeps.iter().all(|sweep| sweep.kind != *kind));
    let offers = offers.map(|(kind, label, count)| {
        Line::Item(format!("{label} ({count})"), Some(format!("sweep {kind}")))
    });
    let running = sweeps.iter().map(|sweep| {
        let label = format!(
            "Abort the {} sweep ({} of {})",
            sweep.kind,
            sweep.ended,
            sweep.panes.len()
        );
        Line::Item(label, Some(format!("abort {}", sweep.id)))
    });
    let lines: Vec<_> = running.chain(offers).collect();
    (!lines.is_empty())
        .then_some(Line::Separator)
        .into_iter()
        .chain(lines)
        .collect()
}

fn pane_mood(pane: &PaneSummary, cycles: &[&CycleSummary]) -> TrayStatus {
    if pane.lost.is_some() && cycles.is_empty() {
        TrayStatus::NeedsYou
    } else {
        mood(pane.agent.as_ref(), cycles)
    }
}

fn mood(agent: Option<&AgentSummary>, cycles: &[&CycleSummary]) -> TrayStatus {
    match agent.map(|agent| agent.state) {
        _ if cycles
            .iter()
            .any(|cycle| cycle.state == CycleState::NeedsPerson) =>
        {
            TrayStatus::NeedsYou
        }
        Some(AgentState::Waiting) => TrayStatus::NeedsYou,
        _ if !cycles.is_empty() => TrayStatus::Working,
        Some(AgentState::Busy | AgentState::Starting | AgentState::Background) => {
            TrayStatus::Working
        }
        Some(AgentState::Idle | AgentState::Suspended) | None => TrayStatus::Idle,
    }
}

fn headline(moods: &[TrayStatus]) -> String {
    let count = |mood| moods.iter().filter(|it| **it == mood).count();
    let needs = if count(TrayStatus::NeedsYou) == 1 {
        "needs you"
    } else {
        "need you"
    };
    let parts = [
        (TrayStatus::NeedsYou, needs),
        (TrayStatus::Working, "working"),
        (TrayStatus::Idle, "idle"),
    ]
    .into_iter();
    let parts: Vec<_> = parts
        .filter(|(it, _)| count(*it) > 0)
        .map(|(it, words)| format!("{} {words}", count(it)))
        .collect();
    if parts.is_empty() {
        "No agents".into()
    } else {
        parts.join(", ")
    }
}

fn agent_lines(pane: &PaneSummary, cycles: &[&CycleSummary]) -> Vec<Line> {
    let binding = pane
        .binding
        .as_ref()
        .or(cycles.first().map(|cycle| &cycle.binding));
    let folder = binding.map_or(pane.place.as_str(), |binding| binding.folder_name());
    let state = match pane.agent.as_ref().map(|agent| agent.state) {
        Some(AgentState::Waiting) => "needs you".into(),
        Some(AgentState::Busy) => "working".into(),
        Some(AgentState::Idle) if pane.agent.as_ref().is_some_and(|agent| agent.paused) => {
            "paused".into()
        }
        Some(state) => state.to_string(),
        None if pane.lost.is_some() => "lost".into(),
        None if cycles.is_empty() => "resumable".into(),
        None => "restarting".into(),
    };
    let named = format!("{} · {} · {state}", short(folder), short(&pane.title));
    let refreshing = cycles.iter().any(|cycle| cycle.mode == CycleMode::Refresh);
    let first = match &pane.refusal {
        _ if refreshing => Line::Item(named, None),
        // The window says why.
        Some(_) => Line::Item(
            format!("{named} · cannot be refreshed…"),
            Some("panes".into()),
        ),
        None => {
            let verb = if pane.lost.is_some() {
                "Revive"
            } else {
                "Refresh"
            };
            let outdated = if pane.outdated.is_empty() {
                ""
            } else {
                " · outdated"
            };
            Line::Item(
                format!("{verb} {named}{outdated}"),
                Some(format!("refresh {}", pane.id)),
            )
        }
    };
    std::iter::once(first)
        .chain(cycles.iter().copied().map(abort_line))
        .collect()
}

fn abort_line(cycle: &CycleSummary) -> Line {
    let label = format!(
        "    Abort the {} of {}",
        cycle.mode,
        short(cycle.binding.folder_name())
    );
    Line::Item(
        label,
        cycle.can_abort.then(|| format!("abort {}", cycle.id)),
    )
}

fn short(text: &str) -> String {
    // A working agent spins a symbol at the start of its title, which would redraw the menu.
    let words = text
        .trim_start_matches(|it: char| !it.is_ascii() && !it.is_alphanumeric())
        .split_whitespace();
    let line = words.collect::<Vec<_>>().join(" ");
    line.char_indices()
        .nth(TITLE_CHARS)
        .map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

#[cfg(test)]
mod tests {
    use AgentState::{Busy, Idle, Waiting};

    use super::*;
    use crate::samples::{cycle, pane};

    fn shared(panes: Vec<PaneSummary>, open_cycles: Vec<CycleSummary>) -> Shared {
        Shared {
            fleet: Some(Fleet {
                panes,
                lost: vec![],
                problems: vec![],
            }),
            open_cycles,
            ..Shared::default()
        }
    }

    /// Each item as `label -> what a click does`, without the four that end every menu.
    fn items(shared: &Shared) -> Vec<String> {
        let written = contents(shared)
            .1
            .into_iter()
            .filter_map(|line| match line {
                Line::Item(label, Some(id)) => Some(format!("{} -> {id}", label.trim())),
                Line::Item(label, None) => Some(label.trim().into()),
                Line::Separator => None,
            });
        let mut items: Vec<_> = written.collect();
        let last = [
            "Open Selfcycle -> open",
            "Settings… -> settings",
            "Relaunch -> relaunch",
            "Quit -> quit",
        ];
        assert_eq!(items.split_off(items.len() - last.len()), last);
        items
    }

    #[test]
    fn the_icon_shows_the_most_pressing_state() {
        let mood =
            |state, cycles| contents(&shared(vec![pane("a", Idle), pane("b", state)], cycles)).0;
        assert_eq!(mood(Idle, vec![]), TrayStatus::Idle);
        assert_eq!(mood(Busy, vec![]), TrayStatus::Working);
        assert_eq!(mood(Waiting, vec![]), TrayStatus::NeedsYou);
        assert_eq!(
            mood(Idle, vec![cycle("b", CycleState::Holding)]),
            TrayStatus::Working
        );
        assert_eq!(
            mood(Busy, vec![cycle("b", CycleState::NeedsPerson)]),
            TrayStatus::NeedsYou
        );
    }

    #[test]
    fn a_pane_with_no_agent_is_left_out() {
        let shell = PaneSummary {
            agent: None,
            refusal: Some("no agent".into()),
            ..pane("shell", Idle)
        };
        assert_eq!(items(&shared(vec![shell], vec![])), ["No agents"]);
    }

    #[test]
    fn only_agents_that_need_a_person_move_to_the_top() {
        let lost = PaneSummary {
            agent: None,
            lost: Some("crashed".into()),
            ..pane("d", Idle)
        };
        assert_eq!(
            items(&shared(
                vec![pane("a", Idle), pane("b", Busy), pane("c", Waiting), lost],
                vec![]
            )),
            [
                "2 need you, 1 working, 1 idle",
                "Pause all (2) -> sweep pause",
                "Refresh c · Task · needs you -> refresh tmux:c",
                "Revive d · Task · lost -> refresh tmux:d",
                "Refresh a · Task · idle -> refresh tmux:a",
                "Refresh b · Task · working -> refresh tmux:b",
            ]
        );
    }

    #[test]
    fn a_refresh_can_be_aborted_until_it_commits_even_in_an_unlisted_pane() {
        let committed = CycleSummary {
            can_abort: false,
            ..cycle("b", CycleState::Running)
        };
        let cycles = vec![
            cycle("a", CycleState::Holding),
            committed,
            cycle("hidden", CycleState::Holding),
        ];
        let restarting = PaneSummary {
            agent: None,
            binding: None,
            ..pane("b", Idle)
        };
        assert_eq!(
            items(&shared(vec![pane("a", Idle), restarting], cycles)),
            [
                "3 working",
                "a · Task · idle",
                "Abort the refresh of a -> abort cycle-a",
                "b · Task · restarting",
                "Abort the refresh of b",
                "Abort the refresh of hidden -> abort cycle-hidden",
            ]
        );
    }

    #[test]
    fn a_sweep_is_offered_if_it_has_agents_and_is_not_running() {
        let outdated = PaneSummary {
            outdated: vec!["2.0 is installed".into()],
            ..pane("a", Idle)
        };
        let mut paused = pane("b", Idle);
        paused.agent.as_mut().unwrap().paused = true;
        let mut shared = shared(vec![outdated, paused], vec![]);
        assert_eq!(
            items(&shared),
            [
                "2 idle",
                "Refresh all outdated (1) -> sweep refresh",
                "Resume all (1) -> sweep resume",
                "Refresh a · Task · idle · outdated -> refresh tmux:a",
                "Refresh b · Task · paused -> refresh tmux:b",
            ]
        );

        shared.open_sweeps.push(SweepSummary {
            id: "s1".into(),
            kind: SweepKind::Refresh,
            rule: None,
            state: CycleState::Running,
            reason: String::new(),
            stopped_by: None,
            ended: 0,
            done: 0,
            panes: vec![],
            armed_at: 0,
            ended_at: None,
        });
        assert_eq!(
            items(&shared)[1..3],
            [
                "Abort the refresh sweep (0 of 0) -> abort s1",
                "Resume all (1) -> sweep resume"
            ]
        );
    }

    #[test]
    fn a_problem_leads_to_the_page_that_explains_it() {
        let refused = PaneSummary {
            refusal: Some("it has no conversation".into()),
            ..pane("a", Idle)
        };
        let mut shared = shared(vec![refused], vec![]);
        shared
            .fleet
            .as_mut()
            .unwrap()
            .problems
            .push("cmux refuses us".into());
        shared.standing.config_problem = Some("line 2".into());
        shared.standing.relaunch_problem = Some("it does not start".into());
        assert_eq!(contents(&shared).0, TrayStatus::NeedsYou);
        assert_eq!(
            items(&shared),
            [
                "1 idle",
                "The config has a mistake… -> settings",
                "The app could not relaunch… -> settings",
                "Some panes are out of reach… -> panes",
                "a · Task · idle · cannot be refreshed… -> panes",
            ]
        );
    }

    #[test]
    fn a_title_is_one_short_line_without_its_spinner() {
        assert_eq!(short("✳ Fix\n the  checkout"), "Fix the checkout");
        assert_eq!(short(&"é".repeat(32)), "é".repeat(32));
        assert_eq!(short(&"é".repeat(33)), "é".repeat(32) + "…");
    }
}
