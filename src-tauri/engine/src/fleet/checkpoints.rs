//! The checkpoints that agents have written.

use std::fs::File;

use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::{Checkpoint, CheckpointState, Ledger};
use selfcycle_cycle::SessionId;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::target;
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
    let mut found = Vec::new();
    for (pane, binding) in target::conversations(pane).await? {
        let redactor = binding.redactor();
        for (checkpoint, state) in Ledger::read(&binding).entries.into_iter().rev() {
            found.push(CheckpointSummary {
                id: checkpoint.id,
                pane: pane.clone(),
                session_id: binding.session_id.clone(),
                at: checkpoint.at.map(|at| at.0),
                state,
                text: redactor.redact(&checkpoint.text),
            });
        }
    }
    found.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.at));
    Ok(found)
}

/// The active checkpoint, if the agent has called no tool since.
pub(crate) fn resting_point(binding: &Binding) -> Option<Checkpoint> {
    Ledger::resting_point(&*binding.transcript()?)
}

/// The checkpoint that a resume would take.
pub(crate) fn to_resume(binding: &Binding, pane: &str) -> Result<Checkpoint, Refusal> {
    let ledger = Ledger::read(binding);
    if let Some(checkpoint) = ledger.active() {
        return Ok(checkpoint.clone());
    }
    if let Some(transcript) = binding.transcript()
        && let Err(error) = File::open(transcript.file())
    {
        return Err(RefusalKind::Unsupported.because(format!(
            "the transcript of the agent in pane {pane} cannot be read ({error}); make it readable"
        )));
    }
    let why = if ledger.entries.is_empty() {
        "has no checkpoint"
    } else {
        "has no checkpoint that is not consumed already"
    };
    Err(RefusalKind::NothingToDo.because(format!(
        "the agent in pane {pane} {why}; pause it first, or use `selfcycle send` for an \
             ordinary prompt"
    )))
}
