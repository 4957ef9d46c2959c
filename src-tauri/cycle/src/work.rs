//! Everything in a pane that a stop would end.

use crate::wait::Wait;

/// Each name can follow "this ends". Commands are redacted.
#[derive(Clone, Debug, PartialEq, strum::Display)]
pub enum Work {
    #[strum(to_string = "the agent's turn")]
    Turn,
    #[strum(to_string = "the draft in the input box")]
    Draft,
    #[strum(to_string = "the stashed draft")]
    StashedDraft,
    /// A command that the agent runs.
    #[strum(to_string = "the task `{0}`")]
    Task(String),
    /// Any other process that would die with the pane.
    #[strum(to_string = "the job `{0}`")]
    Job(String),
    /// Has the time of day at which the agent has asked to be woken.
    #[strum(to_string = "the wake-up at {0}")]
    WakeUp(String),
    #[strum(to_string = "the work on the active goal")]
    Goal,
    #[strum(to_string = "the wait for the usage limit to reset")]
    UsageLimit,
    #[strum(to_string = "the teammate {0}")]
    Teammate(String),
    #[strum(to_string = "the subagent {0}")]
    Subagent(String),
    /// The agent keeps a rewind in memory until the next prompt.
    #[strum(to_string = "the rewind, so that the discarded turns come back")]
    Rewind,
}

impl Work {
    /// What a safe refresh waits for, if the work can go on between turns with an empty box.
    pub(crate) fn wait_between_turns(&self) -> Option<Wait> {
        match self {
            Work::Job(_) => Some(Wait::OtherJob),
            Work::WakeUp(_) => Some(Wait::WakeUp),
            Work::Goal => Some(Wait::Goal),
            Work::UsageLimit => Some(Wait::UsageLimit),
            Work::Teammate(_) => Some(Wait::Teammates),
            Work::Subagent(_) => Some(Wait::Subagents),
            Work::Task(_) => Some(Wait::BackgroundTask),
            Work::Turn | Work::Draft | Work::StashedDraft | Work::Rewind => None,
        }
    }

    /// The command, time or name that tells this work from other work of its kind.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Work::Task(detail)
            | Work::Job(detail)
            | Work::WakeUp(detail)
            | Work::Teammate(detail)
            | Work::Subagent(detail) => Some(detail),
            _ => None,
        }
    }
}
