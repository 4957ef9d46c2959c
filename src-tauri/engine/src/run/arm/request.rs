//! What a caller asks for when it arms a cycle, and what it gets back.

use selfcycle_agent::{BindingSummary, Change};
use selfcycle_cycle::{AgentId, ArmedBy, CycleId, CycleMode, Rule, SessionId, SweepId, When};
use selfcycle_mux::Address;
use selfcycle_store::journal::QueuedPrompt;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fleet::ResumeBindingSummary;

/// Nothing here can make us run a program, so the window may send this as it likes.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(export)]
pub struct ArmRequest {
    pub mode: CycleMode,
    /// `None` for the pane of the agent that is calling.
    pub pane: Option<String>,
    /// The agent that the caller saw in the pane. If another is there now, the request is refused.
    pub agent: Option<AgentId>,
    pub prompt: Option<String>,
    pub when: When,
    /// Use the pane's resume binding even if the agent's own hook did not write it.
    pub trust_binding: bool,
    /// For a compaction: what the summary should keep.
    pub focus: Option<String>,
    /// For a refresh: pause first, and resume after the restart. For a pause: ask even an agent that
    /// has no work under way.
    pub checkpoint: bool,
    /// For a resume: the id of the checkpoint to go on from, whatever that checkpoint's state.
    pub checkpoint_id: Option<String>,
    /// For a refresh: the names of the losses that the person accepts.
    pub accepted_losses: Vec<String>,
}

impl ArmRequest {
    pub fn new(mode: CycleMode, pane: Option<String>) -> ArmRequest {
        ArmRequest {
            mode,
            pane,
            agent: None,
            prompt: None,
            when: When::Safe,
            trust_binding: false,
            focus: None,
            checkpoint: false,
            checkpoint_id: None,
            accepted_losses: Vec::new(),
        }
    }

    pub(super) fn pauses(&self) -> bool {
        self.mode == CycleMode::Pause || (self.mode == CycleMode::Refresh && self.checkpoint)
    }

    /// Whether the cycle's first act is to stop the agent.
    pub(super) fn restarts_first(&self) -> bool {
        self.mode.stops_agent() && !self.checkpoint
    }
}

/// The rest of a request, which only the command line, a sweep, a queue or a rule can give.
#[derive(Default)]
pub(crate) struct Origin {
    /// A shell command that must pass before the agent is stopped.
    pub check: Option<String>,
    /// What a restart is to change.
    pub change: Change,
    /// The hand-off returns to the conversation that the agent's last hand-off left.
    pub goes_back: bool,
    /// The prompt is a slash command.
    pub is_command: bool,
    /// The caller will wait until the cycle has ended.
    pub will_wait: bool,
    pub sweep: Option<SweepId>,
    /// `None` for whoever runs this process: an agent, or else a person.
    pub armed_by: Option<ArmedBy>,
    /// The conversation of the lost agent that is to come back in the pane.
    pub restores: Option<SessionId>,
    /// The pane's exact address. A new tmux server gives old pane ids to other panes.
    pub address: Option<Address>,
    /// Secrets in the prompt that only the environment of the prompt's author shows to be secrets.
    pub secrets: Vec<String>,
    /// The queued prompt that the cycle sends.
    pub queued: Option<QueuedPrompt>,
}

impl Origin {
    pub(super) fn rule(&self) -> Option<Rule> {
        self.armed_by.as_ref()?.rule()
    }

    /// What the log adds about who asked. `armed_by` is `None` if that is not known yet.
    pub(super) fn log_suffix(&self, armed_by: Option<&ArmedBy>) -> String {
        let mut suffix = String::new();
        if let Some(sweep) = &self.sweep {
            suffix += &format!(", in sweep {sweep}");
        }
        if let Some(prompt) = &self.queued {
            suffix += &format!(", for queued prompt {}", prompt.id);
        }
        if let Some(armed_by) = armed_by {
            suffix += &format!(", by {armed_by}");
        }
        suffix
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Armed {
    pub cycle: CycleId,
    pub mode: CycleMode,
    pub pane: String,
    /// The agent's name.
    pub name: String,
    /// Words that can follow "waiting for".
    pub waiting_for: String,
    /// The caller is the agent itself, which now has to end its turn.
    pub own_pane: bool,
}

/// What a request would do. Every check has passed.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct DryRun {
    pub mode: CycleMode,
    pub pane: String,
    /// The agent's name.
    pub name: String,
    pub binding: BindingSummary,
    pub tracked: Option<ResumeBindingSummary>,
    /// What the agent's program says its version is now.
    pub installed: Option<String>,
    pub prompt_bytes: usize,
    /// What a restart would change. Has no variable's value.
    pub changes: Vec<String>,
    /// What a new process would ask a person as it starts.
    pub will_ask: Vec<String>,
    /// What it would ask that the person has answered before, and that we answer as they did.
    pub will_answer: Vec<String>,
    /// Everything that a stop would end at this moment.
    pub would_end: Vec<String>,
    /// The pause that a resume would cancel, or the resume that a pause would cancel.
    pub cancels: Vec<CycleId>,
    /// The id of the checkpoint that a resume would go on from.
    pub checkpoint: Option<String>,
    pub waiting_for: String,
}
