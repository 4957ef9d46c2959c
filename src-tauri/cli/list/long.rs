//! `list --long`: every pane, and everything that we know of it.

use selfcycle_engine::fleet::{Fleet, PaneSummary};

use selfcycle_engine::shell_words;

use super::problems::problem_line;
use crate::output::{self, or_dash, table};

const LONGEST_CELL: usize = 60;

pub fn text(fleet: &Fleet) -> String {
    let mut lines = Vec::new();
    if !fleet.panes.is_empty() {
        let headings = [
            "PANE",
            "AGENT",
            "WHERE",
            "STATUS",
            "VERSION",
            "CONTEXT",
            "CONVERSATION",
            "FOLDER",
            "TITLE",
        ];
        lines.push(table(headings, fleet.panes.iter().map(row)));
    } else if fleet.problems.is_empty() {
        lines.push("No panes. Start cmux or tmux, and run `claude` or `codex` in it.".into());
    }
    for pane in &fleet.panes {
        lines.extend(remarks(fleet, pane));
    }
    for lost in &fleet.lost {
        let command = match &lost.pane {
            Some(_) => format!("refresh -p {}", shell_words([&lost.name])),
            None => "restore".into(),
        };
        lines.push(format!(
            "{} in {} {}; `selfcycle {command}` brings it back",
            lost.name, lost.binding.cwd, lost.why
        ));
    }
    for parked in fleet.parked.iter().filter(|parked| parked.pane.is_none()) {
        lines.push(format!(
            "{} in {} is parked; `selfcycle wake -p {}` brings it back in a new pane",
            parked.name,
            parked.binding.cwd,
            shell_words([&parked.name])
        ));
    }
    for problem in &fleet.problems {
        lines.push(problem_line(fleet, problem));
    }
    lines.join("\n")
}

fn row(pane: &PaneSummary) -> [String; 9] {
    let agent = pane.agent.as_ref();
    let binding = pane.binding.as_ref();
    let context_tokens = agent.and_then(|agent| agent.context_tokens);
    [
        pane.id.clone(),
        or_dash(pane.name.as_deref().map(one_line)),
        one_line(&pane.place),
        pane.status.text.clone(),
        or_dash(agent.and_then(|agent| agent.version.as_ref())),
        or_dash(context_tokens.map(output::tokens)),
        or_dash(binding.map(|binding| start_of(binding.session_id.as_str()))),
        or_dash(binding.map(|binding| &binding.cwd)),
        one_line(&pane.title),
    ]
}

/// Keeps a host's prefix.
fn start_of(id: &str) -> String {
    let length = id.find('/').map_or(0, |slash| slash + 1) + 8;
    format!("{id:.length$}")
}

fn one_line(text: &str) -> String {
    output::one_line(text).chars().take(LONGEST_CELL).collect()
}

/// The lines below the table that are about this pane.
fn remarks(fleet: &Fleet, pane: &PaneSummary) -> Vec<String> {
    let PaneSummary { agent, tracked, .. } = pane;
    let id = match &pane.name {
        Some(name) if *name != pane.id => format!("{name} ({})", pane.id),
        _ => pane.id.clone(),
    };
    let mut remarks = Vec::from_iter(
        pane.asks
            .as_ref()
            .map(|question| format!("{id} asks: {question}")),
    );
    match tracked {
        Some(record) if agent.is_none() => remarks.push(format!(
            "{id}: {}'s binding starts it with: {}",
            record.mux, record.command
        )),
        Some(record) if record.stale => remarks.push(format!(
            "{id}: {}'s binding is to conversation {}, which is stale; a refresh keeps the live \
             one",
            record.mux,
            record.session_id.as_deref().unwrap_or("none")
        )),
        _ => {}
    }
    if !pane.outdated.is_empty() {
        remarks.push(format!("{id} is outdated: {}", pane.outdated.join("; ")));
    }
    if let Some(why) = &pane.unreadable {
        remarks.push(format!("{id} may be outdated, but {why}"));
    }
    if let Some(error) = agent.as_ref().and_then(|agent| agent.stopped_on.as_ref()) {
        remarks.push(format!("{id} stopped on: {error}"));
    }
    for server in agent.iter().flat_map(|agent| &agent.failed_servers) {
        let error = server.error.as_deref().unwrap_or("it gave no reason");
        let remark = format!("{id}: MCP server {} failed: {error}", server.name);
        remarks.push(output::one_line(&remark));
    }
    if pane.exempt {
        remarks.push(format!("{id} is exempt from the rules"));
    }
    // A problem of the whole multiplexer is printed once, at the end.
    if let Some(why) = &pane.refusal
        && (agent.as_ref().is_some_and(|agent| !agent.teammate) || tracked.is_some())
        && !fleet.problems.contains(why)
    {
        remarks.push(format!("{id} cannot be refreshed: {why}"));
    }
    remarks
}
