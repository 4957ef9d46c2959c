//! The checkpoints that agents have written.

use std::fs::File;

use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::{Checkpoint, CheckpointState, Ledger};
use selfcycle_cycle::{AgentId, SessionId};
use selfcycle_store::Store;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::target;
use super::whereabouts::Tracker;
use crate::Result;
use crate::refusal::{Refusal, RefusalKind};

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct CheckpointSummary {
    pub id: String,
    pub pane: String,
    pub session_id: SessionId,
    /// Milliseconds since the Unix epoch.
    pub at: Option<i64>,
    pub state: CheckpointState,
    /// Redacted.
    pub text: String,
}

/// Newest first. With no pane: those of the calling agent, or outside an agent those of every
/// agent.
pub async fn list(pane: Option<&str>) -> Result<Vec<CheckpointSummary>> {
    let conversations = target::conversations(pane).await?;
    let mut found: Vec<_> = conversations
        .iter()
        .flat_map(|(pane, binding)| summaries(pane, binding))
        .collect();
    found.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.at));
    Ok(found)
}

/// Newest first, also for an agent that is lost or parked.
pub async fn of_agent(store: &Store, agent: AgentId) -> Result<Vec<CheckpointSummary>> {
    let located = Tracker::new(agent).locate(store).await?;
    Ok(located
        .binding()
        .map(|binding| summaries("", binding))
        .unwrap_or_default())
}

fn summaries(pane: &str, binding: &Binding) -> Vec<CheckpointSummary> {
    let redactor = binding.redactor();
    let newest_first = Ledger::read(binding).entries.into_iter().rev();
    let summary = |(checkpoint, state): (Checkpoint, _)| CheckpointSummary {
        id: checkpoint.id,
        pane: pane.into(),
        session_id: binding.session_id.clone(),
        at: checkpoint.at.map(|at| at.0),
        state,
        text: redactor.redact(&checkpoint.text),
    };
    newest_first.map(summary).collect()
}

/// The checkpoint that has this id, whatever its state.
pub(crate) fn named(binding: &Binding, id: &str, pane: &str) -> Result<Checkpoint, Refusal> {
    let mut checkpoints = Ledger::read(binding)
        .entries
        .into_iter()
        .map(|(checkpoint, _)| checkpoint);
    checkpoints
        .find(|checkpoint| checkpoint.id == id)
        .ok_or_else(|| {
            RefusalKind::NothingToDo.because(format!(
            "the agent in pane {pane} has no checkpoint {id:?}; `selfcycle checkpoints` shows them"
        ))
        })
}

/// Why an agent that is not paused cannot be resumed.
pub(crate) fn nothing_to_resume(binding: &Binding, pane: &str) -> Refusal {
    if let Some(transcript) = binding.transcript()
        && let Err(error) = File::open(transcript.file())
    {
        return RefusalKind::Unsupported.because(format!(
            "the transcript of the agent in pane {pane} cannot be read ({error}); make it readable"
        ));
    }
    let advice = "pause it first, or use `selfcycle send` for an ordinary prompt";
    let why = match Ledger::read(binding).entries.pop() {
        None => format!("has no checkpoint; {advice}"),
        Some((checkpoint, CheckpointState::Overtaken)) => format!(
            "has worked since its last checkpoint; to go back to that all the same, add `--checkpoint {}`",
            checkpoint.id
        ),
        Some(_) => format!("its last checkpoint is consumed already; {advice}"),
    };
    RefusalKind::NothingToDo.because(format!("the agent in pane {pane} is not paused, and {why}"))
}
