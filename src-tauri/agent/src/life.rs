//! What an agent's process starts with, and what it leaves behind.

use std::collections::BTreeMap;

use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};

/// The configuration that is read only at the start, by each item's name for people.
pub type Startup = BTreeMap<String, Setting>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// Of its value, which may hold secrets.
    pub digest: String,
    /// A new or changed one applies at once.
    pub only_removal_counts: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// It had no chance to clean up. It was on this conversation.
    Killed { session_id: String },
    /// A person told it to exit.
    Exited,
    /// It ended in good order, on a key or a signal.
    Stopped {
        at: Option<Time>,
        mode: Option<String>,
    },
}

/// What a killed agent leaves on its screen.
pub struct CrashScreen {
    /// Where its cursor was, and the shell has gone on from.
    pub row: usize,
    pub mode: Option<String>,
}
