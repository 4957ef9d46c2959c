//! What an agent's process starts with, and what it leaves behind.

use std::collections::BTreeMap;
use std::path::PathBuf;

use selfcycle_cycle::loaded::ServerState;
use selfcycle_cycle::{SessionId, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The configuration that is read only at the start. Each key names an item for people.
pub type Startup = BTreeMap<String, Setting>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// A hash of the value. The value itself may hold secrets.
    pub digest: String,
    /// The agent applies a new or changed value at once, so only a removal needs a restart.
    pub only_removal_counts: bool,
}

impl Setting {
    /// A setting whose every change needs a restart.
    pub(crate) fn of(value: impl AsRef<[u8]>) -> Setting {
        let start = &Sha256::digest(value)[..8];
        Setting {
            digest: start.iter().map(|byte| format!("{byte:02x}")).collect(),
            only_removal_counts: false,
        }
    }
}

/// An MCP server's key in [`Startup`].
pub(crate) fn server_item(name: &str) -> String {
    format!("MCP server {name}")
}

/// One of a running agent's MCP servers.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerStatus {
    pub name: String,
    /// The server's key in [`Startup`].
    pub item: String,
    pub state: ServerState,
    /// May hold secrets.
    pub error: Option<String>,
    /// The local files that the server's command names.
    pub code: Vec<PathBuf>,
    /// When one of those files was last written, if that was after the server started.
    pub code_changed_at: Option<Time>,
}

/// A question that a new process of the agent would ask before it does anything else.
#[derive(Clone, Debug, PartialEq)]
pub struct StartupQuestion {
    /// Words that can follow "it will ask".
    pub text: String,
    /// We would not answer the question ourselves.
    pub needs_person: bool,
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
