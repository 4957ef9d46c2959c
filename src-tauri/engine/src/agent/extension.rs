//! What we add to an agent: a plugin, with a hook at the end of each turn.

use std::path::PathBuf;

/// A turn that is about to end.
pub struct Stop {
    pub session_id: String,
    pub transcript: PathBuf,
    /// A hook has kept the agent going since its last prompt.
    pub continued: bool,
    pub last_reply: String,
}

pub enum Verdict {
    /// The agent goes on, with this as its instruction.
    Continue { heading: String, text: String },
    /// The agent stops, and its screen shows this.
    TellPerson(String),
}

pub struct OwnFile {
    pub path: PathBuf,
    pub text: String,
}

/// The plugin for one user, with the calls of the agent's `program` that are still to be made.
pub struct Package {
    pub program: &'static str,
    pub files: Vec<OwnFile>,
    /// Where people's own scripts look for ours.
    pub scripts_folder: PathBuf,
    pub install: Vec<Vec<String>>,
    /// After its files have changed.
    pub update: Vec<Vec<String>>,
    pub remove: Vec<Vec<String>>,
}
