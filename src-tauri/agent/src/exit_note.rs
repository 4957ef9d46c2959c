//! Who ended an agent. An agent's own files look the same after Ctrl-C as after SIGTERM.
//!
//! Our launcher writes the note, and so does our plugin's hook. Each note is a file that is named for
//! the agent's pid.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::process::Environment;
use selfcycle_system::{clock, paths};

use crate::binding::Binding;

pub const FOLDER: &str = "exits";
/// An agent's last record and its note are written this close together. A note that is not is
/// about another process with the same pid.
const WRITTEN_TOGETHER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum EndedBy {
    Person,
    Signal,
    Crash,
}

fn folder(env: &Environment) -> Option<PathBuf> {
    Some(paths::shared_folder(Path::new(env.get("HOME")?), FOLDER))
}

/// Without a note we only know less, so a failure is ignored.
pub fn write(env: &Environment, pid: i32, ended_by: EndedBy) {
    if let Some(folder) = folder(env)
        && paths::create_private(&folder).is_ok()
    {
        let _ = std::fs::write(folder.join(pid.to_string()), ended_by.to_string());
    }
}

/// `transcript` is the file that the agent wrote last.
pub fn read(binding: &Binding, transcript: Option<&Path>) -> Option<EndedBy> {
    read_note(binding, binding.process?.pid, transcript)
}

/// The note about another process of the agent's, such as the wrapper that our launcher waited for.
pub fn read_for(binding: &Binding, pid: i32) -> Option<EndedBy> {
    read_note(binding, pid, None)
}

fn read_note(binding: &Binding, pid: i32, transcript: Option<&Path>) -> Option<EndedBy> {
    let note = folder(&binding.env)?.join(pid.to_string());
    let noted_at = clock::modified(&note).filter(|at| *at >= binding.started_at)?;
    if transcript
        .and_then(clock::modified)
        .is_some_and(|last_record| noted_at.since(last_record) > WRITTEN_TOGETHER)
    {
        return None;
    }
    std::fs::read_to_string(note).ok()?.trim().parse().ok()
}
