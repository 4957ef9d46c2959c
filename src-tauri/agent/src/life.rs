//! What an agent's process starts with, and what it leaves behind.

use std::collections::BTreeMap;

use selfcycle_cycle::{SessionId, Time};
use serde::{Deserialize, Serialize};

/// The configuration that is read only at the start. Each key names an item for people.
pub type Startup = BTreeMap<String, Setting>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// A hash of the value. The value itself may hold secrets.
    pub digest: String,
    /// The agent applies a new or changed value at once, so only a removal needs a restart.
    pub only_removal_counts: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The agent had no chance to clean up. `session_id` is its last conversation.
    Killed { session_id: SessionId },
    /// A person told the agent to exit.
    Exited,
    /// The agent shut down in good order, on a key or a signal.
    Stopped {
        at: Option<Time>,
        mode: Option<String>,
        /// The agent is known to have got a signal, and no key.
        by_signal: bool,
    },
}

/// What a killed agent leaves on its screen.
pub struct CrashScreen {
    /// The row that had the agent's cursor. The shell's output continues from this row.
    pub row: usize,
    pub mode: Option<String>,
}
