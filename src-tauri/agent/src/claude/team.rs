//! Agent teams. A lead reports `busy` for as long as it has teammates, and its exit ends them.

use std::path::Path;

use selfcycle_cycle::Time;
use serde_json::Value;

use super::paths;
use super::transcript::Line;
use crate::binding::Binding;
use crate::lines;

/// The names of the teammates that the agent leads.
pub fn teammates(binding: &Binding) -> Vec<String> {
    let folder = paths::home(&binding.env).unwrap_or_default().join("teams");
    let teams = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|team| {
            serde_json::from_slice::<Value>(&std::fs::read(team.path().join("config.json")).ok()?)
                .ok()
        });
    // A team's file outlives a lead that crashed.
    let is_led_by_agent = |team: &Value| match team["leadProcess"]["pid"].as_i64() {
        Some(pid) => {
            binding
                .process
                .is_some_and(|process| i64::from(process.pid) == pid)
                && team["leadProcess"]["claimedAt"].as_i64() > Some(binding.started_at.0 - 60_000)
        }
        None => team["leadSessionId"] == binding.session_id.as_str(),
    };
    let mut names = Vec::new();
    for team in teams.filter(is_led_by_agent) {
        let members = team["members"].as_array().into_iter().flatten();
        let teammates = members.filter(|member| member["agentId"] != team["leadAgentId"]);
        names.extend(teammates.filter_map(|member| member["name"].as_str().map(String::from)));
    }
    names
}

/// When the last turn ended, if no turn has begun since.
pub fn turn_ended_at(transcript: &Path) -> Option<Time> {
    lines::backward(transcript, u64::MAX, |line| {
        let line =
            Line::parse(line).filter(|line| matches!(line.kind.as_str(), "user" | "assistant"))?;
        let text = line.text();
        // A slash command is recorded as the user's words, and starts no turn.
        if text.starts_with("<local-command-") || text.starts_with("<command-name>") {
            return None;
        }
        let has_ended = line.ends_turn()
            || line.is_api_error_message
            || text.starts_with("[Request interrupted");
        Some(line.at().filter(|_| has_ended))
    })?
}
