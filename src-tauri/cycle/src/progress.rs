//! The part of a cycle's state that is journalled, so that a new watchdog can carry on.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::comparison::Finding;
use crate::decision::CycleState;
use crate::loaded::Loaded;
use crate::spec::{CycleMode, Handoff, Spec};
use crate::time::Time;
use crate::wait::Wait;

/// What a cycle has set out to do so far. Journalled before each act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    #[serde(rename = "leg")]
    pub phase: Phase,
    /// A compaction or a pause came before this phase.
    #[serde(rename = "second_leg")]
    pub is_second_phase: bool,
    pub compaction: Option<Compaction>,
    /// How many notes of a hand-off the agent has overtaken, by taking another turn before its stop.
    pub stale_notes: u8,
    /// The prompt quotes a checkpoint.
    pub resumes: bool,
    /// The prompt tells an agent with no checkpoint that its pause is over.
    pub wakes: bool,
    /// The agent went before it had paused, so its work was cut off.
    pub lost_before_pause: bool,
    pub step: Step,
    #[serde(rename = "by_typing")]
    pub delivery: Delivery,
    pub waiting_for: Option<Wait>,
    #[serde(rename = "setback")]
    pub fallback: Option<FallbackReason>,
    pub notes: Notes,
    /// When the deadline's clock started.
    pub acted_at: Option<Time>,
    /// When the deadline's clock was stopped to wait for a person.
    pub paused_at: Option<Time>,
    pub respawns: u8,
    /// How many times we have begun to type the text.
    pub typings: u8,
    /// When we last began to type the text.
    pub typed_at: Option<Time>,
    pub enters: u8,
    /// Our slash command has opened a dialog.
    pub opened_dialog: bool,
    /// We answered a dialog that may have swallowed the launch prompt.
    pub prompt_at_risk: bool,
    /// How long the computer has slept during the cycle. No limit counts that time.
    pub slept: Duration,
    /// How long the cycle has stood in line, apart from the wait that began at `in_line_since`.
    pub time_in_line: Duration,
    pub in_line_since: Option<Time>,
    /// What a stop would end, as of the last look during a refresh's hold.
    pub would_end: Vec<String>,
    /// How the latest new agent compares with the old agent.
    pub comparison: Option<Vec<Finding>>,
    /// What the latest new agent has loaded.
    pub loaded: Option<Loaded>,
    pub submitter: Option<Submitter>,
    /// How the new agent had more power than the old agent. Set when we decide to stop the new
    /// agent.
    pub widened: Option<String>,
    /// The new process never came up, and we have decided to stop it so that the launcher rolls back.
    pub gave_up_on_program: bool,
    /// The agent's daemon could not be restarted, which stops the sweep.
    pub daemon_failed: bool,
    /// Why the new conversation cannot be given its note. We stop the agent, and the launcher takes it back.
    pub gave_up_on_handoff: Option<String>,
}

/// How a text reaches the agent. The journal stores this as the flag `by_typing`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Delivery {
    /// The launcher gives the text to the new process as that process starts.
    #[default]
    AtLaunch,
    /// The watchdog types the text into the input box, or hands it to the agent's daemon. No launcher
    /// may then carry the text.
    Keys,
}

impl From<bool> for Delivery {
    fn from(by_typing: bool) -> Delivery {
        if by_typing {
            Delivery::Keys
        } else {
            Delivery::AtLaunch
        }
    }
}

impl From<Delivery> for bool {
    fn from(delivery: Delivery) -> bool {
        delivery == Delivery::Keys
    }
}

/// The stage of the cycle: compacting, running a slash command, asking for a pause, or delivering the
/// prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Compact,
    Command,
    Pause,
    #[default]
    Prompt,
}

/// The size of the context in tokens, if the agent reports the size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Compaction {
    pub before: Option<u64>,
    pub after: Option<u64>,
}

impl fmt::Display for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the conversation was compacted")?;
        if let Some(tokens) = self.before {
            write!(f, " from {tokens}")?;
        }
        if let Some(tokens) = self.after {
            write!(f, " to {tokens}")?;
        }
        if self.before.is_some() || self.after.is_some() {
            f.write_str(" tokens")?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Holding,
    /// A respawn may have been sent, and no launcher has reported.
    Stopping,
    Starting,
    /// Our text may be in the box.
    Typing,
    /// Enter may have been pressed.
    Submitting,
    /// Handing our text to the agent's daemon, which may have it once `enters` is above zero.
    /// `typings` counts the requests.
    Requesting,
    Proving,
    /// Taking our text out of the box. The cycle then ends with this state and reason, or, with
    /// `None`, types the text again.
    Erasing(Option<(CycleState, String)>),
}

/// Why a refresh stopped nothing, or a compaction failed. The agent is told, and the cycle ends
/// `failed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FallbackReason {
    CheckFailed { summary: String, output: String },
    CannotRestart(String),
    NotCompacted(String),
}

impl FallbackReason {
    pub fn summary(&self) -> &str {
        match self {
            FallbackReason::CheckFailed { summary, .. }
            | FallbackReason::CannotRestart(summary)
            | FallbackReason::NotCompacted(summary) => summary,
        }
    }

    /// The cycle's final reason. `telling` says what came of telling the agent about the failure.
    pub(crate) fn verdict(&self, telling: &str) -> String {
        let spared = if matches!(self, FallbackReason::NotCompacted(_)) {
            ""
        } else {
            "nothing was stopped, and "
        };
        format!("{}; {spared}{telling}", self.summary())
    }
}

/// What the agent should know along with its prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub interrupted: bool,
    pub killed: Vec<String>,
    /// Work that would have gone on with no prompt, and now needs one.
    pub ended: Vec<String>,
    pub undid_rewind: bool,
    /// Where the agent's own commands ran, if that was not the agent's folder.
    pub shell_folder: Option<String>,
    pub person_spoke: bool,
    /// How the agent failed to start with the cycle's change.
    pub undone_change: Option<String>,
    pub rollback: Option<Rollback>,
}

/// The installed program did not start, so the agent is back on the program that it was running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The version that the agent is back on.
    pub version: String,
    /// How the installed program failed. Redacted.
    pub why: String,
}

/// What made the agent take the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Submitter {
    Launch,
    Selfcycle,
    /// We handed the prompt to the agent's daemon.
    Protocol,
    Person,
    /// Our Enter was slow or dropped while a person pressed keys, so either may have done it.
    Unknown,
}

impl Progress {
    pub fn new(spec: &Spec) -> Progress {
        let phase = match spec.mode {
            CycleMode::Compact => Phase::Compact,
            CycleMode::Pause => Phase::Pause,
            CycleMode::Refresh | CycleMode::Handoff if spec.pauses_first => Phase::Pause,
            CycleMode::Send if spec.is_command => Phase::Command,
            CycleMode::Refresh
            | CycleMode::Send
            | CycleMode::Resume
            | CycleMode::Park
            | CycleMode::Handoff => Phase::Prompt,
        };
        let starts_with_restart = spec.mode.stops_agent() && !spec.pauses_first;
        let delivery = if starts_with_restart {
            Delivery::AtLaunch
        } else {
            Delivery::Keys
        };
        Progress {
            phase,
            delivery,
            resumes: spec.mode == CycleMode::Resume,
            ..Progress::default()
        }
    }

    pub fn is_typed(&self) -> bool {
        self.delivery == Delivery::Keys
    }

    /// Whether the cycle has done nothing at all to its agent so far, in any phase.
    pub fn has_not_begun(&self) -> bool {
        self.untouched() && !self.is_second_phase && self.stale_notes == 0
    }

    pub fn is_last_phase(&self, spec: &Spec) -> bool {
        match self.phase {
            Phase::Compact => !spec.has_prompt,
            Phase::Pause => !spec.pauses_first,
            Phase::Command | Phase::Prompt => true,
        }
    }

    /// Whether `proceed` would have an effect, and would cut off only work that the person can see.
    pub fn can_be_hurried(&self, spec: &Spec) -> bool {
        let pauses_for_refresh =
            self.phase == Phase::Pause && spec.pauses_first && !spec.needs_note();
        self.step == Step::Holding && !pauses_for_refresh
    }

    /// The hand-off, once its restart has begun, unless the agent has stayed on its conversation.
    pub fn handoff_under_way<'a>(&self, spec: &'a Spec) -> Option<&'a Handoff> {
        let has_stayed = self.fallback.is_some() || self.notes.undone_change.is_some();
        spec.handoff
            .as_ref()
            .filter(|_| self.has_restarted() && !has_stayed)
    }

    /// Whether this phase has left the pane alone, so that an abort has nothing to undo.
    pub fn untouched(&self) -> bool {
        self.step == Step::Holding && self.respawns == 0
    }

    /// Whether the cycle has respawned the pane, not counting a respawn that proved to have no
    /// effect.
    pub fn has_restarted(&self) -> bool {
        self.respawns > 0 && (self.step != Step::Holding || self.is_typed())
    }

    /// Whether there is anything to tell the agent.
    pub fn has_message(&self, spec: &Spec) -> bool {
        let has_built_in_text = self.phase != Phase::Prompt || self.resumes || self.wakes;
        let cut_off_work = self.notes.interrupted || !self.notes.ended.is_empty();
        has_built_in_text || spec.has_prompt || cut_off_work || self.fallback.is_some()
    }

    /// How much of the hold's limit the cycle has used.
    pub fn held_for(&self, spec: &Spec, now: Time) -> Duration {
        let counted_until = self.in_line_since.unwrap_or(now);
        counted_until.since(spec.armed_at + self.slept + self.time_in_line)
    }

    /// Records what the cycle waits for from now on.
    pub(crate) fn wait_for(&mut self, wait: Option<Wait>, now: Time) {
        self.waiting_for = wait;
        if wait.is_some_and(Wait::is_in_line) {
            self.in_line_since.get_or_insert(now);
        } else if let Some(since) = self.in_line_since.take() {
            self.time_in_line += now.since(since);
        }
    }

    pub fn past_deadline(&self, spec: &Spec, now: Time) -> bool {
        self.acted_at
            .is_some_and(|start| now.since(start) >= spec.limits.deadline)
    }
}
