//! How an agent's process ended, and which variables to keep for restoring the agent.

use memchr::memmem;
use selfcycle_system::clock;
use serde_json::Value;

use super::{choices, paths, permissions, status_file, transcript};
use crate::binding::Binding;
use crate::exit_note::{self, EndedBy};
use crate::life::Ending;
use crate::lines;
use crate::words::listed;

/// How many bytes of `history.jsonl` we read. The file has the prompts of every conversation.
const HISTORY_TAIL: u64 = 1024 * 1024;

const KEPT_PREFIXES: [&str; 5] = ["ANTHROPIC_", "CLAUDE_", "DISABLE_", "MCP_", "MAX_"];
const KEPT_NAMES: &str = "\
    AWS_PROFILE AWS_REGION CLOUD_ML_REGION CMUX_CUSTOM_CLAUDE_PATH HOME PATH PWD SELFCYCLE_HOME \
    SELF_MSG_MAX_DEPTH SHELL VIRTUAL_ENV _";

pub fn is_needed_for_restore(variable: &str) -> bool {
    listed(KEPT_NAMES, variable)
        || KEPT_PREFIXES
            .iter()
            .any(|prefix| variable.starts_with(prefix))
}

pub fn of(binding: &Binding) -> Ending {
    if let Some(session_id) = status_file::left_behind(binding) {
        return Ending::Killed {
            session_id: session_id.into(),
        };
    }
    let transcript = permissions::closed_transcript(binding);
    let ended_by = exit_note::read(binding, transcript.as_deref());
    if ended_by == Some(EndedBy::Person)
        || (typed_exit(binding) && !shared_its_conversation(binding))
    {
        return Ending::Exited;
    }
    Ending::Stopped {
        by_signal: ended_by == Some(EndedBy::Signal),
        at: transcript.as_deref().and_then(clock::modified),
        mode: transcript.as_deref().and_then(permissions::at_exit),
    }
}

/// Whether another process has had the conversation open too, and so may be the one that was told to
/// exit. Each process records its start and its duration as it ends.
fn shared_its_conversation(binding: &Binding) -> bool {
    let Some(transcript) = transcript::find(binding) else {
        return false;
    };
    let mut start_of_last_to_end = None;
    let verdict = lines::backward(&transcript, choices::TAIL, |line| {
        memmem::find(line, b"\"cost-state\"")?;
        let record: Value = serde_json::from_slice(line).ok()?;
        let start = record["startTime"].as_i64()?;
        if start.saturating_add(record["totalDuration"].as_i64()?) < binding.started_at.0 {
            return Some(false);
        }
        (*start_of_last_to_end.get_or_insert(start) != start).then_some(true)
    });
    verdict.unwrap_or_default()
}

/// The transcript has no record of `/exit`, but the history of what was typed has.
fn typed_exit(binding: &Binding) -> bool {
    let history = paths::home(&binding.env)
        .unwrap_or_default()
        .join("history.jsonl");
    let last = lines::backward(&history, HISTORY_TAIL, |line| {
        memmem::find(line, binding.session_id.as_str().as_bytes())?;
        serde_json::from_slice::<Value>(line)
            .ok()
            .filter(|entry| entry["sessionId"] == binding.session_id.as_str())
    });
    last.is_some_and(|entry| {
        let typed = entry["display"]
            .as_str()
            .unwrap_or_default()
            .trim()
            .trim_start_matches('/');
        listed("exit quit", typed) && entry["timestamp"].as_i64() > Some(binding.started_at.0)
    })
}
