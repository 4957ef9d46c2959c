//! Where Claude Code keeps its files, for a process with a given environment.

use std::path::{Path, PathBuf};

use selfcycle_system::process::Environment;

use crate::binding::Binding;

fn path_variable<'a>(env: &'a Environment, name: &str) -> Option<&'a Path> {
    env.get(name)
        .filter(|value| !value.is_empty())
        .map(Path::new)
}

/// The folder that holds `sessions/` and `projects/`.
pub fn home(env: &Environment) -> Option<PathBuf> {
    match path_variable(env, "CLAUDE_CONFIG_DIR") {
        Some(folder) => {
            let working_folder = path_variable(env, "PWD").unwrap_or(Path::new("/"));
            Some(working_folder.join(folder))
        }
        None => Some(path_variable(env, "HOME")?.join(".claude")),
    }
}

/// `.claude.json`, which all of a user's agents write.
pub fn state_file(env: &Environment) -> Option<PathBuf> {
    let folder = if path_variable(env, "CLAUDE_CONFIG_DIR").is_some() {
        home(env)?
    } else {
        env.get("HOME")?.into()
    };
    Some(folder.join(".claude.json"))
}

pub fn status_folder(env: &Environment) -> Option<PathBuf> {
    Some(home(env)?.join("sessions"))
}

pub fn status_file(env: &Environment, pid: i32) -> Option<PathBuf> {
    Some(status_folder(env)?.join(format!("{pid}.json")))
}

/// Where the agent was started. This differs from `binding.cwd` once the agent has entered a
/// worktree.
pub fn launch_folder(binding: &Binding) -> &Path {
    binding.env.get("PWD").map_or(&binding.cwd, Path::new)
}

pub fn has_moved(binding: &Binding) -> bool {
    launch_folder(binding).canonicalize().ok() != binding.cwd.canonicalize().ok()
}

/// Each file with its name in `--setting-sources`. Later files win.
pub fn settings_files(binding: &Binding) -> [(&'static str, PathBuf); 3] {
    [
        (
            "user",
            home(&binding.env).unwrap_or_default().join("settings.json"),
        ),
        ("project", binding.cwd.join(".claude/settings.json")),
        ("local", binding.cwd.join(".claude/settings.local.json")),
    ]
}

/// The files in which an organisation sets policy, which beats every other setting. Later files win.
pub fn managed_settings_files(env: &Environment) -> Vec<PathBuf> {
    let folder = Path::new(if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else {
        "/etc/claude-code"
    });
    let drop_ins = folder
        .join("managed-settings.d")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<_> = drop_ins
        .map(|file| file.path())
        .filter(|file| file.extension().is_some_and(|end| end == "json"))
        .collect();
    files.sort();
    files.insert(0, folder.join("managed-settings.json"));
    // The agent's copy of the settings that the organisation's server gives.
    files.extend(home(env).map(|home| home.join("remote-settings.json")));
    files
}
