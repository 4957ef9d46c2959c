//! What the tray says.

use selfcycle_engine::{
    AgentState, AgentSummary, CycleSummary, Fleet, Mode, PaneSummary, State as CycleState, SweepKind,
    SweepSummary,
};

use crate::state::{Shared, Standing};

const TITLE_CHARS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mood {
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

pub fn contents(shared: &Shared) -> (Mood, Vec<Line>) {
    let cycles_of = |pane: &PaneSummary| -> Vec<_> {
        shared.open_cycles.iter().filter(|cycle| cycle.pane_key == pane.key).collect()
    };
    let panes = shared.fleet.iter().flat_map(|fleet| &fleet.panes).map(|pane| (pane, cycles_of(pane)));
    let mut agents: Vec<_> = panes
        .filter(|(pane, cycles)| pane.agent.is_some() || pane.refusal.is_none() || !cycles.is_empty())
        .collect();
    // Only those that need a person move, so that an item is not snatched from under the pointer.
    agents.sort_by_key(|(pane, cycles)| pane_mood(pane, cycles) != Mood::NeedsYou);
    // cmux may let an agent in and not us, and the agent's cycles are still in the journal.
    let is_listed = |cycle: &&CycleSummary| agents.iter().any(|(pane, _)| pane.key == cycle.pane_key);
    let unlisted: Vec<_> = shared.open_cycles.iter().filter(|cycle| !is_listed(cycle)).collect();
    let moods = agents.iter().map(|(pane, cycles)| pane_mood(pane, cycles));
    let moods: Vec<_> = moods.chain(unlisted.iter().map(|cycle| mood(None, &[cycle]))).collect();

    let item = |label: &str, id: &str| Line::Item(label.into(), Some(id.into()));
    let mut lines = vec![Line::Item(headline(&moods), None)];
    let Standing { config_problem, relaunch_problem, .. } = &shared.standing;
    lines.extend(config_problem.iter().map(|_| item("The config has a mistake…", "settings")));
    lines.extend(relaunch_problem.iter().map(|_| item("The app could not relaunch…", "settings")));
    let broken = config_problem.is_some() || relaunch_problem.is_some();
    let hidden = shared.fleet.as_ref().is_some_and(|fleet| !fleet.problems.is_empty());
    lines.extend(hidden.then(|| item("Some panes are out of reach…", "panes")));
    lines.extend(shared.fleet.iter().flat_map(|fleet| fleet_lines(fleet, &shared.open_sweeps)));
    lines.extend((!moods.is_empty()).then_some(Line::Separator));
    lines.extend(agents.iter().flat_map(|(pane, cycles)| agent_lines(pane, cycles)));
    lines.extend(unlisted.into_iter().map(abort_line));
    lines.extend([
        Line::Separator,
        item("Open Selfcycle", "open"),
        item("Settings…", "settings"),
        item("Relaunch", "relaunch"),
        item("Quit", "quit"),
    ]);
    (moods.into_iter().chain(broken.then_some(Mood::NeedsYou)).min().unwrap_or(Mood::Idle), lines)
}

/// What can be done to many agents, of which only that is offered which has someone to do it to.
fn fleet_lines(fleet: &Fleet, sweeps: &[SweepSummary]) -> Vec<Line> {
    let agents = |is: fn(&AgentSummary) -> bool| {
        fleet.panes.iter().filter(|pane| pane.agent.as_ref().is_some_and(is)).count()
    };
    let offers = [
        (
            SweepKind::Refresh,
            "Refresh all outdated",
            fleet.panes.iter().filter(|pane| !pane.outdated.is_empty()).count(),
        ),
        (SweepKind::Restore, "Restore lost agents", fleet.lost.len()),
        (SweepKind::Continue, "Continue all stopped by an error", agents(|agent| agent.stopped_on.is_some())),
        (SweepKind::Pause, "Pause all", agents(AgentSummary::can_pause)),
        (SweepKind::Resume, "Resume all", agents(|agent| agent.paused)),
    ];
    let offers = offers
        .into_iter()
        .filter(|(kind, _, count)| *count > 0 && sweeps.iter().all(|sweep| sweep.kind != *kind));
    let offers = offers
        .map(|(kind, label, count)| Line::Item(format!("{label} ({count})"), Some(format!("sweep {kind}"))));
    let running = sweeps.iter().map(|sweep| {
        let label = format!("Abort the {} sweep ({} of {})", sweep.kind, sweep.ended, sweep.panes.len());
        Line::Item(label, Some(format!("abort {}", sweep.id)))
    });
    let lines: Vec<_> = running.chain(offers).collect();
    (!lines.is_empty()).then_some(Line::Separator).into_iter().chain(lines).collect()
}

fn pane_mood(pane: &PaneSummary, cycles: &[&CycleSummary]) -> Mood {
    if pane.lost.is_some() && cycles.is_empty() { Mood::NeedsYou } else { mood(pane.agent.as_ref(), cycles) }
}

fn mood(agent: Option<&AgentSummary>, cycles: &[&CycleSummary]) -> Mood {
    match agent.map(|agent| agent.state) {
        _ if cycles.iter().any(|cycle| cycle.state == CycleState::NeedsPerson) => Mood::NeedsYou,
        Some(AgentState::Waiting) => Mood::NeedsYou,
        _ if !cycles.is_empty() => Mood::Working,
        Some(AgentState::Busy | AgentState::Starting | AgentState::Background) => Mood::Working,
        Some(AgentState::Idle | AgentState::Suspended) | None => Mood::Idle,
    }
}

fn headline(moods: &[Mood]) -> String {
    let count = |mood| moods.iter().filter(|it| **it == mood).count();
    let needs = if count(Mood::NeedsYou) == 1 { "needs you" } else { "need you" };
    let parts = [(Mood::NeedsYou, needs), (Mood::Working, "working"), (Mood::Idle, "idle")].into_iter();
    let parts: Vec<_> =
        parts.filter(|(it, _)| count(*it) > 0).map(|(it, words)| format!("{} {words}", count(it))).collect();
    if parts.is_empty() { "No agents".into() } else { parts.join(", ") }
}

fn agent_lines(pane: &PaneSummary, cycles: &[&CycleSummary]) -> Vec<Line> {
    let binding = pane.binding.as_ref().or(cycles.first().map(|cycle| &cycle.binding));
    let folder = binding.map_or(pane.place.as_str(), |binding| binding.folder_name());
    let state = match pane.agent.as_ref().map(|agent| agent.state) {
        Some(AgentState::Waiting) => "needs you".into(),
        Some(AgentState::Busy) => "working".into(),
        Some(AgentState::Idle) if pane.agent.as_ref().is_some_and(|agent| agent.paused) => "paused".into(),
        Some(state) => state.to_string(),
        None if pane.lost.is_some() => "lost".into(),
        None if cycles.is_empty() => "resumable".into(),
        None => "restarting".into(),
    };
    let named = format!("{} · {} · {state}", short(folder), short(&pane.title));
    let refreshing = cycles.iter().any(|cycle| cycle.mode == Mode::Refresh);
    let first = match &pane.refusal {
        _ if refreshing => Line::Item(named, None),
        // The window says why.
        Some(_) => Line::Item(format!("{named} · cannot be refreshed…"), Some("panes".into())),
        None => {
            let verb = if pane.lost.is_some() { "Revive" } else { "Refresh" };
            let outdated = if pane.outdated.is_empty() { "" } else { " · outdated" };
            Line::Item(format!("{verb} {named}{outdated}"), Some(format!("refresh {}", pane.id)))
        }
    };
    std::iter::once(first).chain(cycles.iter().copied().map(abort_line)).collect()
}

fn abort_line(cycle: &CycleSummary) -> Line {
    let label = format!("    Abort the {} of {}", cycle.mode, short(cycle.binding.folder_name()));
    Line::Item(label, cycle.can_abort.then(|| format!("abort {}", cycle.id)))
}

fn short(text: &str) -> String {
    // A working agent spins a symbol at the start of its title, which would redraw the menu.
    let words =
        text.trim_start_matches(|it: char| !it.is_ascii() && !it.is_alphanumeric()).split_whitespace();
    let line = words.collect::<Vec<_>>().join(" ");
    line.char_indices().nth(TITLE_CHARS).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
}
