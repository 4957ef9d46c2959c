use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::time::look;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum CycleState {
    Holding,
    Running,
    NeedsPerson,
    Done,
    Unanswered,
    Failed,
    Aborted,
}

impl CycleState {
    pub fn is_final(self) -> bool {
        !matches!(
            self,
            CycleState::Holding | CycleState::Running | CycleState::NeedsPerson
        )
    }
}

impl fmt::Display for CycleState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            CycleState::Holding => "holding",
            CycleState::Running => "running",
            CycleState::NeedsPerson => "needs_person",
            CycleState::Done => "done",
            CycleState::Unanswered => "unanswered",
            CycleState::Failed => "failed",
            CycleState::Aborted => "aborted",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Observe again on the next event, or after this long.
    Wait(Duration),
    /// Ask the sweep for a place to restart, and wait a while for one.
    Queue,
    /// Start the last checks before a stop, in place of any earlier run.
    Prepare,
    Respawn,
    /// Stop the new agent, which has more power than the old one had.
    Stop,
    /// Move the selection one step toward the wanted label.
    Select,
    /// Confirm the wanted label, which is selected.
    Confirm,
    /// Type [`crate::PROBE_MARK`] into the box.
    Mark,
    /// Delete the character before the cursor, which is that mark.
    Unmark,
    /// Enter this piece of the text, counted from 0.
    Type(usize),
    /// Move the gate from `Open` to `Committed`, unless an abort got there first.
    Commit,
    Submit,
    /// Delete the rows that the box shows.
    Erase,
    End,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub state: CycleState,
    pub reason: String,
    /// A person should hear of this now.
    pub notify: bool,
}

impl Decision {
    pub(crate) fn new(action: Action, state: CycleState, reason: impl Into<String>) -> Decision {
        Decision {
            action,
            state,
            reason: reason.into(),
            notify: false,
        }
    }

    pub(crate) fn act(action: Action, reason: impl Into<String>) -> Decision {
        Decision::new(action, CycleState::Running, reason)
    }

    pub(crate) fn running(reason: impl Into<String>) -> Decision {
        Decision::act(Action::Wait(look::SOON), reason)
    }

    pub(crate) fn holding(reason: impl Into<String>) -> Decision {
        Decision::new(Action::Wait(look::LATER), CycleState::Holding, reason)
    }

    pub(crate) fn needs_person(reason: impl Into<String>) -> Decision {
        Decision::new(Action::Wait(look::LATER), CycleState::NeedsPerson, reason)
    }

    pub(crate) fn at_dialog(dialog: &str) -> Decision {
        Decision::needs_person(format!(
            "waiting for a person to answer the dialog in the pane: {dialog}"
        ))
    }

    pub(crate) fn end(state: CycleState, reason: impl Into<String>) -> Decision {
        Decision::new(Action::End, state, reason)
    }

    pub(crate) fn failed(reason: impl Into<String>) -> Decision {
        Decision::end(CycleState::Failed, reason)
    }

    pub(crate) fn look_after(self, span: Duration) -> Decision {
        Decision {
            action: Action::Wait(span),
            ..self
        }
    }
}
