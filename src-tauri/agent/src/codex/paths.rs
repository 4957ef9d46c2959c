//! Where Codex keeps its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use selfcycle_system::process::Environment;

use crate::binding::Binding;

/// Has one file for each thread that some process has loaded.
pub const LOCKS: &str = "thread-writer-locks";

pub fn home(env: &Environment) -> Option<PathBuf> {
    match env.get("CODEX_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Some(Path::new(env.get("PWD").map_or("/", String::as_str)).join(home)),
        None => Some(Path::new(env.get("HOME")?).join(".codex")),
    }
}

pub fn rollout_of(binding: &Binding) -> Option<PathBuf> {
    rollout(&home(&binding.env)?, binding.session_id.as_str())
}

/// The thread's transcript, `sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`. It appears with the first
/// message.
pub fn rollout(home: &Path, thread: &str) -> Option<PathBuf> {
    static FOUND: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    let is_still_there = |file: &&PathBuf| file.starts_with(home) && file.exists();
    if let Some(file) = found.get(thread).filter(is_still_there) {
        return Some(file.clone());
    }
    let ending = format!("-{thread}.jsonl");
    let days = newest_first(home.join("sessions"))
        .flat_map(newest_first)
        .flat_map(newest_first);
    let file = days
        .flat_map(newest_first)
        .find(|file| file.to_string_lossy().ends_with(&ending))?;
    found.insert(thread.into(), file.clone());
    Some(file)
}

fn newest_first(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().rev()
}

/// The folders whose settings and instructions apply in `folder`, from the repository's root down.
pub fn project_folders(folder: &Path) -> Vec<&Path> {
    let mut above = folder.ancestors();
    let depth = above.position(|above| above.join(".git").exists());
    let mut folders: Vec<_> = folder.ancestors().take(depth.unwrap_or(0) + 1).collect();
    folders.reverse();
    folders
}
