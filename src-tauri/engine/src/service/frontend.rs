//! What the background service needs from the program that runs it.

use selfcycle_cycle::{AgentId, CycleId};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// A part of the service's state that a front end can follow.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum Topic {
    Fleet,
    /// Any process has written to the journal.
    Journal,
    /// The service's own status.
    Status,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub title: String,
    pub body: String,
    /// What a click on the notification shows.
    pub opens: Destination,
}

/// A place in the window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "page", rename_all = "snake_case")]
#[ts(export)]
pub enum Destination {
    Agent {
        agent: AgentId,
        cycle: Option<CycleId>,
    },
    Agents,
    Report,
    Settings,
}

/// The defaults suit a front end with no display.
pub trait Frontend: Clone + Send + 'static {
    fn changed(&self, topic: Topic) -> impl Future<Output = ()>;

    /// Someone has started the program a second time.
    fn show_window(&self) {}

    /// While a window is open, the service looks at the fleet more often.
    fn has_open_window(&self) -> bool {
        false
    }

    /// Shows the notifications, and returns once the desktop has them. Only the app is asked to.
    fn notify(&self, _notifications: &[Notification]) -> impl Future<Output = ()> {
        async {}
    }

    /// Checks that the program that will replace this process can start.
    fn check_successor(&self) -> impl Future<Output = Result<(), String>> {
        async { Ok(()) }
    }

    /// Saves whatever the next process needs. This is the last step before a relaunch that may
    /// still fail.
    fn save_for_successor(&self) -> Result<(), String> {
        Ok(())
    }
}
