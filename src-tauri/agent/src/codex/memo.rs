//! What we have found out about one process of Codex, for our other processes to read.
//!
//! Codex writes no file about its process. A memo saves asking again, and says which thread the pane
//! last showed to a caller that cannot see the pane.

use std::path::{Path, PathBuf};

use selfcycle_cycle::Time;
use selfcycle_system::process::{Environment, ProcessId};
use selfcycle_system::{files, paths};
use serde::{Deserialize, Serialize};

pub const FOLDER: &str = "codex";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    pub process: ProcessId,
    /// Kept, because a start that is worked out from the process's age moves with the clock.
    pub started_at: Time,
    /// The job's first process. From npm that is Node, which is what our launcher waits for.
    pub group: i32,
    /// Of the program, which may differ from its daemon's.
    pub version: Option<String>,
    pub ports: Vec<u16>,
    pub thread: Option<ShownThread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownThread {
    pub id: String,
    pub folder: PathBuf,
    pub uses_daemon: bool,
    /// The threads that the process had loaded then.
    pub own_threads: Vec<String>,
}

pub fn folder(env: &Environment) -> Option<PathBuf> {
    Some(paths::shared_folder(Path::new(env.get("HOME")?), FOLDER))
}

/// Without a file here we only know less, so a failure is ignored.
pub fn write(env: &Environment, name: &str, content: &impl Serialize) {
    if let Some(folder) = folder(env)
        && paths::create_private(&folder).is_ok()
        && let Ok(json) = serde_json::to_vec(content)
    {
        let _ = files::replace_unsynced(&folder.join(name), &json);
    }
}

pub fn read<T: for<'a> Deserialize<'a>>(env: &Environment, name: &str) -> Option<T> {
    serde_json::from_slice(&std::fs::read(folder(env)?.join(name)).ok()?).ok()
}

impl Memo {
    pub fn of(env: &Environment, process: ProcessId) -> Option<Memo> {
        read(env, &process.pid.to_string()).filter(|memo: &Memo| memo.process == process)
    }

    pub fn save(&self, env: &Environment) {
        write(env, &self.process.pid.to_string(), self);
    }

    /// The memos of the processes, alive or not, that were last seen to show this thread.
    pub fn on_thread(env: &Environment, thread: &str) -> Vec<Memo> {
        let files = folder(env).and_then(|folder| folder.read_dir().ok());
        let files = files.into_iter().flatten().flatten();
        let memos = files.filter_map(|file| read::<Memo>(env, file.file_name().to_str()?));
        memos
            .filter(|memo| memo.thread.as_ref().is_some_and(|shown| shown.id == thread))
            .collect()
    }

    pub fn viewers(env: &Environment, thread: &str) -> Vec<ProcessId> {
        let processes = Memo::on_thread(env, thread)
            .into_iter()
            .map(|memo| memo.process);
        processes.filter(|process| process.is_alive()).collect()
    }
}
