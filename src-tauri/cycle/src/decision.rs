//! What the machine tells the watchdog to do next, and the state to report meanwhile.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::time::look;
use crate::wait::Wait;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(rename_all = "snake_case"))]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// Observe again on the next event, or after this long.
    Wait(Duration),
    /// Ask the sweep for a slot to restart in, and wait a while for the slot.
    Queue,
    /// Start the last checks before a stop, in place of any earlier run.
    Prepare,
    Respawn,
    /// Stop the new agent, which has more power than the old agent had, or does not come up.
    Stop,
    /// Move the selection one step toward the wanted label.
    Select,
    /// Confirm the wanted label, which is selected.
    Confirm,
    /// Enter this piece of the text, counted from 0.
    Type(usize),
    /// Move the commit state from `Open` to `Committed`, unless an abort came first.
    Commit,
    Submit,
    /// Hand the whole text to the agent's daemon.
    Request,
    /// Restart the daemon that runs the agent's turns, and those of other agents.
    RestartDaemon,
    /// Delete the rows that the box shows.
    Erase,
    End,
}

impl Action {
    /// `Stop` needs no lock: an agent that has gained power must be stopped at once.
    pub(crate) fn needs_pane_lock(self) -> bool {
        match self {
            Action::Respawn
            | Action::Select
            | Action::Confirm
            | Action::Type(_)
            | Action::Submit
            | Action::Request
            | Action::Erase => true,
            Action::Wait(_)
            | Action::Queue
            | Action::Prepare
            | Action::RestartDaemon
            | Action::Stop
            | Action::Commit
            | Action::End => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub state: CycleState,
    pub reason: String,
    /// What the cycle waits for. `None` while the cycle is busy with its own work.
    pub waiting_for: Option<Wait>,
    /// The watchdog should notify a person of this decision now.
    pub notify: bool,
}

impl Decision {
    pub(crate) fn new(action: Action, state: CycleState, reason: impl Into<String>) -> Decision {
        Decision {
            action,
            state,
            reason: reason.into(),
            waiting_for: None,
            notify: false,
        }
    }

    pub(crate) fn act(action: Action, reason: impl Into<String>) -> Decision {
        Decision::new(action, CycleState::Running, reason)
    }

    pub(crate) fn running(reason: impl Into<String>) -> Decision {
        Decision::act(Action::Wait(look::SOON), reason)
    }

    pub(crate) fn waiting(state: CycleState, wait: Wait) -> Decision {
        Decision {
            waiting_for: Some(wait),
            ..Decision::new(Action::Wait(look::LATER), state, wait.to_string())
        }
    }

    pub(crate) fn holding(wait: Wait) -> Decision {
        Decision::waiting(CycleState::Holding, wait)
    }

    /// Adds the details to the reason, after a colon.
    pub(crate) fn with_details(mut self, details: &str) -> Decision {
        if !details.is_empty() {
            self.reason = format!("{}: {details}", self.reason);
        }
        self
    }

    pub(crate) fn needs_person(reason: impl Into<String>) -> Decision {
        Decision::new(Action::Wait(look::LATER), CycleState::NeedsPerson, reason)
    }

    pub(crate) fn input_is_off() -> Decision {
        Decision::needs_person("the multiplexer has switched this pane's input off; switch it on")
    }

    pub(crate) fn at_dialog(dialog: &str) -> Decision {
        Decision::waiting(CycleState::NeedsPerson, Wait::Dialog).with_details(dialog)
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
