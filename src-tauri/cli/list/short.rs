//! `list`: one row for each agent, which fits the terminal.

use selfcycle_engine::fleet::agents::ListedAgent;
use selfcycle_engine::fleet::{Fleet, StatusKind};
use selfcycle_engine::run::queue::QueueEntry;
use selfcycle_engine::{QueueState, Time, clock};

use super::problems::problem_line;
use crate::output::{self, fitted_table, or_dash, wrapped};

/// Leaves room for the other columns. `--long` has more of a name.
const LONGEST_NAME: usize = 32;

pub fn text(fleet: &Fleet, queue: &[QueueEntry], now: Time) -> String {
    let agents = fleet.agents();
    let mut lines = Vec::new();
    if !agents.is_empty() {
        let rows = agents.iter().map(|agent| row(agent, queue, now));
        lines.push(fitted_table(
            ["AGENT", "STATUS", "FOR", "CONTEXT", "NOTE"],
            rows,
        ));
    } else if fleet.problems.is_empty() {
        lines.push("No agents. Start cmux or tmux, and run `claude` or `codex` in it.".into());
    }
    if agents
        .iter()
        .any(|agent| agent.status.kind == StatusKind::Lost)
    {
        lines.push("`selfcycle restore` brings back the lost agents.".into());
    }
    // These make the command exit with 1, so they are never cut.
    for pane in &fleet.panes {
        if let (Some(name), Some(why)) = (&pane.name, &pane.unreadable) {
            lines.push(wrapped(&format!("{name} may be outdated, but {why}")));
        }
    }
    for problem in &fleet.problems {
        lines.push(wrapped(&problem_line(fleet, problem)));
    }
    lines.join("\n")
}

fn row(agent: &ListedAgent<'_>, queue: &[QueueEntry], now: Time) -> [String; 5] {
    let live = agent.pane.and_then(|pane| pane.agent.as_ref());
    let lasted = agent.since().map(|since| now.since(Time(since)));
    [
        shortened(agent.name),
        agent.status.text.clone(),
        or_dash(lasted.map(clock::span_in_words)),
        or_dash(
            live.and_then(|live| live.context_tokens)
                .map(output::tokens),
        ),
        notes(agent, queue).join("; "),
    ]
}

/// Keeps the end, which is what tells `api` from `api-2`.
fn shortened(name: &str) -> String {
    const END: usize = 4;
    if console::measure_text_width(name) <= LONGEST_NAME {
        return name.into();
    }
    let end: Vec<_> = name.chars().rev().take(END).collect();
    let end: String = end.into_iter().rev().collect();
    let room = LONGEST_NAME - console::measure_text_width(&end);
    format!("{}{end}", console::truncate_str(name, room, "…"))
}

/// The most urgent comes first, since the end may be cut.
fn notes(agent: &ListedAgent<'_>, queue: &[QueueEntry]) -> Vec<String> {
    if let Some(last) = agent.pane.and_then(|pane| pane.last_status.as_ref()) {
        return vec![format!("last seen {}", last.text)];
    }
    let mut notes = Vec::from_iter(agent.lost.map(String::from));
    let live = agent.pane.and_then(|pane| pane.agent.as_ref());
    notes.extend(agent.pane.and_then(|pane| pane.asks.clone()));
    notes.extend(live.and_then(|live| live.stopped_on.clone()));
    for server in live.iter().flat_map(|live| &live.failed_servers) {
        notes.push(format!("MCP server {} failed", server.name));
    }
    let queued = || {
        queue
            .iter()
            .filter(|entry| Some(&entry.agent_id) == agent.id)
    };
    let stuck = queued()
        .filter(|entry| entry.state == QueueState::Stuck)
        .count();
    match (queued().count(), stuck) {
        (0, _) => {}
        (count, 0) => notes.push(format!("{count} queued")),
        (count, stuck) => notes.push(format!("{count} queued, {stuck} stuck")),
    }
    let Some(pane) = agent.pane else {
        return notes;
    };
    if !pane.outdated.is_empty() {
        notes.push(format!("outdated: {}", pane.outdated.join("; ")));
    }
    let is_ready = live.is_some_and(|live| !live.teammate) && agent.id.is_some();
    if let Some(why) = pane.refusal.as_ref().filter(|_| is_ready) {
        notes.push(format!("cannot be refreshed: {why}"));
    }
    notes
}

#[cfg(test)]
mod tests {
    use selfcycle_engine::fleet::samples::pane_summary;
    use selfcycle_engine::fleet::{AgentState, PaneSummary};

    use super::*;

    #[test]
    fn every_line_fits_80_columns_whatever_the_agents_are_called_or_ask() {
        let asking = PaneSummary {
            since: Some(0),
            asks: Some(format!("Bash command: \u{1b}[2J{}", "界 ".repeat(90))),
            ..pane_summary(&format!("{}-2", "界".repeat(60)), AgentState::Waiting)
        };
        let fleet = Fleet {
            panes: vec![pane_summary("api", AgentState::Background), asking],
            problems: vec!["a server does not answer ".repeat(9)],
            ..Fleet::default()
        };
        let text = text(&fleet, &[], Time(3_900_000));
        for line in text.lines() {
            assert!(console::measure_text_width(line) <= 80, "{line}");
        }
        let words: Vec<_> = text.lines().nth(1).unwrap().split_whitespace().collect();
        assert!(words[0].ends_with("…界界-2") && !text.contains('\u{1b}'));
        assert_eq!(words[1..7], ["needs", "you", "1h", "5m", "-", "Bash"]);
    }
}
