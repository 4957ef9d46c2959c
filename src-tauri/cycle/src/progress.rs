use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Mode, Spec, State, Time};

/// What a cycle has set out to do so far. Journalled before each act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub step: Step,
    /// The prompt goes by the keyboard, so no launcher may carry it.
    pub by_typing: bool,
    pub setback: Option<Setback>,
    pub notes: Notes,
    /// When the deadline's clock started.
    pub acted_at: Option<Time>,
    /// When that clock stopped for a person.
    pub paused_at: Option<Time>,
    pub respawns: u8,
    pub typings: u8,
    pub enters: u8,
    /// We answered a dialog that may have swallowed the launch prompt.
    pub prompt_at_risk: bool,
    /// Our mark may be in the input box.
    pub marked: bool,
    pub submitter: Option<Submitter>,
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
    Erasing(Option<(State, String)>),
}

/// Why a refresh stopped nothing. The agent is told, and the cycle ends `failed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setback {
    CheckFailed { summary: String, output: String },
    CannotRestart(String),
}

impl Setback {
    pub fn summary(&self) -> &str {
        match self {
            Setback::CheckFailed { summary, .. } | Setback::CannotRestart(summary) => summary,
        }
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
        Progress { by_typing: spec.mode == Mode::Send, ..Progress::default() }
    }

    /// Whether the pane is as we found it, so that an abort leaves nothing to put right.
    pub fn untouched(&self) -> bool {
        self.step == Step::Holding && self.respawns == 0 && !self.marked
    }

    /// Whether there is anything to tell the agent.
    pub fn has_message(&self, spec: &Spec) -> bool {
        spec.has_prompt || self.notes.interrupted || self.setback.is_some()
    }

    pub fn past_deadline(&self, spec: &Spec, now: Time) -> bool {
        self.acted_at.is_some_and(|start| now.since(start) >= spec.limits.deadline)
    }
}
