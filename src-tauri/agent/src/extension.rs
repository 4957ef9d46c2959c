//! What we add to an agent: a plugin, with a hook at the end of each turn.

use std::path::{Path, PathBuf};

use selfcycle_cycle::SessionId;
use selfcycle_system::shell::shell_words;

use crate::transcript::Transcript;

/// A turn that is about to end.
pub struct Stop {
    pub session_id: SessionId,
    pub transcript: Box<dyn Transcript>,
    /// A hook has kept the agent going since its last prompt.
    pub continued: bool,
    pub last_reply: String,
    /// It is not a turn that ends, but the conversation, as at `/clear`.
    pub ends_conversation: bool,
}

pub enum HookAnswer {
    /// The agent goes on, with `text` as its instruction.
    Continue { heading: String, text: String },
    /// The agent stops, and its screen shows this text.
    TellPerson(String),
}

/// What the agent's hook can hand over.
pub struct MessageLimits {
    /// The size of one message.
    pub bytes: usize,
    /// How many messages may wait at once.
    pub waiting: u32,
}

pub struct OwnFile {
    pub path: PathBuf,
    pub text: String,
}

/// The plugin for one user. `install`, `update` and `remove` list the argument lists to run the
/// agent's `program` with, leaving out the steps that are already done. `remove` works only on a
/// whole installation.
pub struct Package {
    pub program: &'static str,
    pub files: Vec<OwnFile>,
    /// The folder in which people's own scripts look for our scripts.
    pub scripts_folder: PathBuf,
    pub install: Vec<Vec<String>>,
    /// The commands to run after the plugin's files have changed.
    pub update: Vec<Vec<String>>,
    pub remove: Vec<Vec<String>>,
    /// A running agent goes on using the plugin after its removal, and fails if this folder has gone.
    pub folder_in_use: PathBuf,
    /// Why one of the files that say whether the plugin is installed cannot be read.
    pub unreadable: Option<String>,
}

/// Every file of ours has this notice. We never overwrite or remove a file without the notice.
pub const OWNERSHIP_NOTICE: &str =
    "Written by `selfcycle setup`, which replaces this file unless you delete this line.";

/// A shell script with this body and our ownership notice.
pub fn script(body: &str) -> String {
    format!("#!/bin/sh\n# {OWNERSHIP_NOTICE}\n{body}\n")
}

/// Shell code that sets `$s` to Selfcycle's program. PATH comes first, as for the agent's own
/// commands, so that the hook and the commands run the same version after an upgrade.
pub fn find_program(program: &Path) -> String {
    format!(
        "s=selfcycle\ncommand -v $s >/dev/null || s={}",
        shell_words([program.to_string_lossy()])
    )
}

/// `self-message.sh`. Its arguments are the message. With none, it reads standard input.
pub fn message_script(program: &Path) -> String {
    script(&format!(
        "{}\n[ $# != 0 ] || exec \"$s\" message --prompt-file -\nexec \"$s\" message -- \"$*\"",
        find_program(program)
    ))
}

/// The hidden subcommand that the hook runs. Installed plugins use this name, so never change it.
pub const HOOK_COMMAND: &str = "stop-hook";
