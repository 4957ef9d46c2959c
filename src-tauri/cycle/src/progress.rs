use std::fmt;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{CycleMode, CycleState, Spec, Time};

/// What a cycle has set out to do so far. Journalled before each act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    #[serde(rename = "leg")]
    pub phase: Phase,
    /// A compaction or a pause came before this leg.
    #[serde(rename = "second_leg")]
    pub is_second_phase: bool,
    pub compaction: Option<Compaction>,
    /// The prompt quotes a checkpoint.
    pub resumes: bool,
    pub step: Step,
    /// The prompt goes by the keyboard, so no launcher may carry it.
    pub by_typing: bool,
    #[serde(rename = "setback")]
    pub fallback: Option<FallbackReason>,
    pub notes: Notes,
    /// When the deadline's clock started.
    pub acted_at: Option<Time>,
    /// When that clock stopped for a person.
    pub paused_at: Option<Time>,
    pub respawns: u8,
    pub typings: u8,
    /// When the latest of them began.
    pub typed_at: Option<Time>,
    pub enters: u8,
    /// We answered a dialog that may have swallowed the launch prompt.
    pub prompt_at_risk: bool,
    /// Our mark may be in the input box.
    pub marked: bool,
    pub submitter: Option<Submitter>,
    /// How the new agent had more power than the old one, once we have set out to stop it.
    pub widened: Option<String>,
}

/// What the agent is being given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Compact,
    Pause,
    #[default]
    Prompt,
}

/// The size of the context, in tokens, where the agent reports it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Compaction {
    pub before: Option<u64>,
    pub after: Option<u64>,
}

impl fmt::Display for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the conversation was compacted")?;
        self.before
            .iter()
            .try_for_each(|tokens| write!(f, " from {tokens}"))?;
        self.after
            .iter()
            .try_for_each(|tokens| write!(f, " to {tokens}"))?;
        self.before
            .or(self.after)
            .map_or(Ok(()), |_| f.write_str(" tokens"))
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
    Proving,
    /// Taking our text out of the box, to end as given, or else to type it again.
    Erasing(Option<(CycleState, String)>),
}

/// Why a refresh stopped nothing, or a compaction failed. The agent is told, and the cycle ends `failed`.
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

    /// The cycle's last words, given what came of `telling` the agent.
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
    pub person_spoke: bool,
}

/// What made the agent take the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Submitter {
    Launch,
    Selfcycle,
    Person,
    /// Our Enter was slow to act or dropped, so a person's may have done it.
    Unknown,
}

impl Progress {
    pub fn new(spec: &Spec) -> Progress {
        let phase = match spec.mode {
            CycleMode::Compact => Phase::Compact,
            CycleMode::Pause => Phase::Pause,
            CycleMode::Refresh if spec.pauses_first => Phase::Pause,
            CycleMode::Refresh | CycleMode::Send | CycleMode::Resume => Phase::Prompt,
        };
        let by_typing = spec.mode != CycleMode::Refresh || spec.pauses_first;
        Progress {
            phase,
            by_typing,
            resumes: spec.mode == CycleMode::Resume,
            ..Progress::default()
        }
    }

    pub fn is_last_phase(&self, spec: &Spec) -> bool {
        match self.phase {
            Phase::Compact => !spec.has_prompt,
            Phase::Pause => !spec.pauses_first,
            Phase::Prompt => true,
        }
    }

    /// Whether a person's word to stop holding would change anything, and cut off no more than they know.
    pub fn can_be_hurried(&self, spec: &Spec) -> bool {
        self.step == Step::Holding && (self.phase != Phase::Pause || !spec.pauses_first)
    }

    /// Whether this leg has left the pane alone, so that an abort leaves nothing to put right.
    pub fn untouched(&self) -> bool {
        self.step == Step::Holding && self.respawns == 0 && !self.marked
    }

    /// Whether it has respawned the pane, and has not found since that nothing came of that.
    pub fn has_restarted(&self) -> bool {
        self.respawns > 0 && (self.step != Step::Holding || self.by_typing)
    }

    /// Whether there is anything to tell the agent.
    pub fn has_message(&self, spec: &Spec) -> bool {
        let own_words = self.phase != Phase::Prompt || self.resumes;
        own_words || spec.has_prompt || self.notes.interrupted || self.fallback.is_some()
    }

    pub fn past_deadline(&self, spec: &Spec, now: Time) -> bool {
        self.acted_at
            .is_some_and(|start| now.since(start) >= spec.limits.deadline)
    }
}
