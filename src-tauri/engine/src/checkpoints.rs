use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::{Checkpoint, CheckpointState, Ledger, SEARCH_BYTES};
use serde::Serialize;
use ts_rs::TS;

use crate::{Engine, Error, Result, fleet};

impl Engine {
    /// Newest first. With no pane: the calling agent's, or outside an agent every agent's.
    pub async fn checkpoints(&self, pane: Option<&str>) -> Result<Vec<CheckpointSummary>> {
        let mut found = Vec::new();
        for (pane, binding) in fleet::conversations(pane).await? {
            let redactor = binding.redactor();
            let Ledger { entries, .. } = Ledger::read(&binding, SEARCH_BYTES);
            found.extend(
                entries
                    .into_iter()
                    .rev()
                    .map(|(Checkpoint { id, at, text }, state)| CheckpointSummary {
                        id,
                        pane: pane.clone(),
                        session_id: binding.session_id.clone(),
                        at: at.map(|at| at.0),
                        state,
                        text: redactor.redact(&text),
                    }),
            );
        }
        found.sort_by_key(|checkpoint| std::cmp::Reverse(checkpoint.at));
        Ok(found)
    }
}

/// The checkpoint that a resume would take.
pub fn to_resume(binding: &Binding, pane: &str) -> Result<Checkpoint> {
    let ledger = Ledger::read(binding, SEARCH_BYTES);
    let why = if ledger.entries.is_empty() {
        "has no checkpoint"
    } else {
        "has no checkpoint that is not consumed already"
    };
    let advice = "pause it first, or use `selfcycle send` for an ordinary prompt";
    ledger
        .active()
        .cloned()
        .ok_or_else(|| Error::Refused(format!("the agent in pane {pane} {why}; {advice}")))
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct CheckpointSummary {
    pub id: String,
    pub pane: String,
    pub session_id: String,
    /// Milliseconds since the Unix epoch.
    pub at: Option<i64>,
    pub state: CheckpointState,
    pub text: String,
}
