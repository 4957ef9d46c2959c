//! What we add to an agent: a plugin, with a hook at the end of each turn.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use selfcycle_cycle::SessionId;
use selfcycle_system::paths;
use selfcycle_system::process::Environment;
use selfcycle_system::shell::shell_words;
use serde::Deserialize;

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
    /// The agent's own folder, which exists once a person has used the agent.
    pub home: PathBuf,
    /// The folder in which people's own scripts look for our scripts.
    pub scripts_folder: Option<PathBuf>,
    pub install: Vec<Vec<String>>,
    /// The commands to run after the plugin's files have changed.
    pub update: Vec<Vec<String>>,
    pub remove: Vec<Vec<String>>,
    /// A running agent goes on using the plugin after its removal, and fails if this folder has gone.
    pub folder_in_use: Option<PathBuf>,
    /// What a person should know once the plugin is installed.
    pub advice: &'static str,
    /// Why one of the files that say whether the plugin is installed cannot be read.
    pub unreadable: Option<String>,
}

impl Package {
    /// The agent's own program. cmux puts a shim on the PATH even for an agent that is not installed.
    pub fn find_program(&self, env: &Environment) -> Option<PathBuf> {
        which::which_in(self.program, crate::cmux_wrapper::path_behind(env), "/").ok()
    }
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

/// Shell code that ends the hook at once if no conversation has a message, as at nearly every turn.
/// `cat` takes the event, so that the agent's write does not fail.
pub fn exit_unless_messages_wait() -> String {
    let chains = paths::shared_folder(Path::new("$HOME"), paths::CHAINS_FOLDER);
    format!(
        r#"[ -z "$HOME" ] || [ -d "{}" ] || ! command -v cat >/dev/null || exec cat >/dev/null"#,
        chains.display()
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

/// The hidden subcommand that serves an agent its own cycles as MCP tools. Never change it either.
pub const TOOLS_COMMAND: &str = "mcp-server";

/// What a skill includes by `{{name}}`.
const SHARED_TEXTS: [(&str, &str); 4] = [
    ("continuation", include_str!("../texts/continuation.md")),
    ("cycle-results", include_str!("../texts/cycle-results.md")),
    ("pause", include_str!("../texts/pause.md")),
    ("resume", include_str!("../texts/resume.md")),
];

/// A skill's file, with the texts that it includes and our ownership notice.
pub(crate) fn skill(template: &str) -> String {
    let whole = SHARED_TEXTS
        .iter()
        .fold(template.to_owned(), |skill, (name, text)| {
            skill.replace(&format!("{{{{{name}}}}}"), text.trim_end())
        });
    format!("{whole}\n<!-- {OWNERSHIP_NOTICE} -->\n")
}

/// Changes with the files, since an agent renews its copy of a plugin only for a new version.
pub(crate) fn version_of(files: &[OwnFile]) -> String {
    let mut hasher = DefaultHasher::new();
    for file in files {
        file.text.hash(&mut hasher);
    }
    format!(
        "{}-h{:08x}",
        env!("CARGO_PKG_VERSION"),
        hasher.finish() as u32
    )
}

#[derive(Deserialize)]
struct StopInput {
    session_id: String,
    transcript_path: Option<PathBuf>,
    stop_hook_active: Option<bool>,
    last_assistant_message: Option<String>,
    hook_event_name: Option<String>,
}

/// Reads a Stop hook's input, in the form that Claude Code and Codex share.
pub(crate) fn read_stop(
    input: &[u8],
    transcript_at: fn(PathBuf) -> Box<dyn Transcript>,
) -> io::Result<Stop> {
    let input: StopInput = serde_json::from_slice(input)?;
    if !crate::words::is_uuid(&input.session_id) {
        return Err(io::Error::other("it names no conversation"));
    }
    Ok(Stop {
        session_id: input.session_id.into(),
        transcript: transcript_at(input.transcript_path.unwrap_or_default()),
        // If a version drops the field, a chain of messages must still reach its limit.
        continued: input.stop_hook_active.unwrap_or(true),
        last_reply: input.last_assistant_message.unwrap_or_default(),
        ends_conversation: input.hook_event_name.as_deref() == Some("SessionEnd"),
    })
}
