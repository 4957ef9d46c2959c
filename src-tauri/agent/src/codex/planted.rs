//! Never running, outside Codex's sandbox, a program that the agent wrote from inside it.
//!
//! A project's own folder is often on PATH, as with an active `.venv`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use selfcycle_system::process::Environment;

use super::paths;
use super::settings::Settings;
use crate::binding::Binding;

fn writable_folders(env: &Environment, thread: &str) -> Vec<PathBuf> {
    let settings = || Settings::latest(&paths::rollout(&paths::home(env)?, thread)?);
    settings()
        .map(|settings| settings.writable_folders(env))
        .unwrap_or_default()
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    let real = path.canonicalize().unwrap_or(path.into());
    folders.iter().any(|folder| real.starts_with(folder))
}

/// The PATH of `env`, without the folders that the thread can write.
pub fn path_outside_sandbox(env: &Environment, thread: &str) -> String {
    let writable = writable_folders(env, thread);
    let entries = env.get("PATH").map_or("", String::as_str).split(':');
    let outside =
        entries.filter(|entry| entry.starts_with('/') && !is_within(Path::new(entry), &writable));
    Vec::from_iter(outside).join(":")
}

/// Fails if the agent may have put `program`, or the Node that runs npm's script, in place since its start.
pub fn refuse(binding: &Binding, program: &Path) -> Result<(), String> {
    let writable = writable_folders(&binding.env, binding.session_id.as_str());
    let node = which::which_in("node", binding.env.get("PATH"), &binding.cwd).ok();
    let found = [Some(program.into()), node].into_iter().flatten();
    let mut files = found.flat_map(|file: PathBuf| [file.canonicalize().unwrap_or_default(), file]);
    let is_planted = |file: &PathBuf| {
        let is_new = file.symlink_metadata().is_ok_and(|file| {
            file.ctime() * 1000 + file.ctime_nsec() / 1_000_000 > binding.started_at.0
        });
        is_new
            && file
                .parent()
                .is_some_and(|folder| is_within(folder, &writable))
    };
    match files.find(is_planted) {
        Some(file) => Err(format!(
            "{} has changed where the agent can write, and a restart would run it outside the agent's \
             sandbox; look at that file, and restart the agent by hand",
            file.display()
        )),
        None => Ok(()),
    }
}
