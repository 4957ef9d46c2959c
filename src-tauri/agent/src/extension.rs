//! What we add to an agent: a plugin, with a hook at the end of each turn.

use std::path::{Path, PathBuf};

use selfcycle_system::shell::shell_words;

/// A turn that is about to end.
pub struct Stop {
    pub session_id: String,
    pub transcript: PathBuf,
    /// A hook has kept the agent going since its last prompt.
    pub continued: bool,
    pub last_reply: String,
}

pub enum HookAnswer {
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

/// Every file of ours says this, and no other is overwritten or removed.
pub const OWNERSHIP_NOTICE: &str =
    "Written by `selfcycle setup`, which replaces this file unless you delete this line.";

pub fn script(body: &str) -> String {
    format!("#!/bin/sh\n# {OWNERSHIP_NOTICE}\n{body}\n")
}

/// Sets `$s`. PATH comes first, as for the agent's own commands, so that all are one version after an upgrade.
pub fn find_program(program: &Path) -> String {
    format!(
        "s=selfcycle\ncommand -v $s >/dev/null || s={}",
        shell_words([program.to_string_lossy()])
    )
}

/// The hidden subcommand that the hook runs. Installed plugins name it, so it never changes.
pub const HOOK_COMMAND: &str = "stop-hook";
