//! The command that brings a conversation back as it was.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::choices::{self, Choice};
use super::flags::{self, Flag, set, value_of};
use super::paths::launch_folder;
use super::{PROGRAM_NAME, permissions, shim, transcript};
use crate::binding::{Binding, Launch};

/// The variables that a session sets for its own children. An agent that inherits these variables
/// may save no transcript.
const SESSION_MARKERS: &str = "\
    CLAUDECODE CLAUDE_PID CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_SESSION_ID CLAUDE_CODE_EXECPATH \
    CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN";

/// The variables that the agent sets when it restarts itself in place. They apply to that start
/// only.
const RESTART_MARKERS: [&str; 4] = [
    "CLAUDE_CODE_OWN_RESTART",
    "CLAUDE_CODE_RELAUNCH_",
    "CLAUDE_CODE_TUI_JUST_SWITCHED",
    "CLAUDE_CODE_TUI_ASKED",
];

/// The agent will not start if any of these flags names a missing file.
pub const NEEDS_FILES: &str =
    "--append-system-prompt-file --mcp-config --settings --system-prompt-file";
const NAMES_FOLDERS: &str = "--add-dir --plugin-dir";

pub fn plan(binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
    if !binding.cwd.is_dir() {
        return Err(format!(
            "the agent's folder {} no longer exists; create it again",
            binding.cwd.display()
        ));
    }
    let (name, program) = program(binding)?;
    let mut flags = located_flags(binding)?;
    let transcript = transcript::find(binding);
    let mode = match mode {
        Some(mode) => Some(mode.to_owned()),
        // With no process, we cannot know that the agent exited cleanly and left a true record.
        None if binding.process.is_none() => Some(permissions::in_doubt(binding, None)),
        None => transcript.as_deref().and_then(permissions::last_recorded),
    };
    if let Some(mode) = &mode {
        permissions::set_mode(&mut flags, mode);
    }
    if transcript.is_none()
        && binding.args.windows(2).any(|pair| {
            matches!(&*pair[0], "--resume" | "-r") && pair[1] == binding.session_id.as_str()
        })
    {
        return Err(
            "the conversation is not on disk any more, so a restart would lose it; restore its \
             transcript"
                .into(),
        );
    }
    if let Some(transcript) = &transcript {
        follow_choices(
            &mut flags,
            choices::since(transcript, binding.started_at),
            binding,
        );
        if value_of(&flags, "--name").is_some()
            && let Some(renamed) = choices::name(transcript)
        {
            set(&mut flags, "--name", Some(&renamed));
        }
    }
    flags.push(Flag::new(
        if transcript.is_some() {
            "--resume"
        } else {
            "--session-id"
        },
        Some(binding.session_id.as_str()),
    ));

    let args = std::iter::once(name)
        .chain(flags.into_iter().flat_map(Flag::words))
        .collect();
    let mut env = binding.env.clone();
    env.retain(|variable, _| {
        !flags::listed(SESSION_MARKERS, variable)
            && !RESTART_MARKERS
                .iter()
                .any(|marker| variable.starts_with(marker))
    });
    shim::restore_env(&mut env);
    // Set `_` and `PWD` as a shell would.
    env.insert("_".into(), program.to_string_lossy().into());
    if has_moved(binding) || !env.contains_key("PWD") {
        env.insert("PWD".into(), binding.cwd.to_string_lossy().into());
    }
    Ok(Launch {
        program,
        args,
        env,
        cwd: binding.cwd.clone(),
        limits: binding.limits.clone(),
    })
}

fn has_moved(binding: &Binding) -> bool {
    launch_folder(binding).canonicalize().ok() != binding.cwd.canonicalize().ok()
}

/// The name to start the program by, and the file that the name resolves to now.
fn program(binding: &Binding) -> Result<(String, PathBuf), String> {
    let resolve = |name: &str| {
        which::which_in(
            name,
            shim::path_behind(&binding.env),
            launch_folder(binding),
        )
        .ok()
    };
    let old_name = match binding.args.first() {
        Some(name)
            if !shim::chose_program(binding) && !shim::is_in_wrapper_folder(Path::new(name)) =>
        {
            name
        }
        _ => binding
            .env
            .get(shim::CUSTOM_PROGRAM)
            .map_or(PROGRAM_NAME, String::as_str),
    };
    let on_path = resolve(PROGRAM_NAME).map(|program| (PROGRAM_NAME.to_owned(), program));
    if !old_name.contains('/') {
        let missing =
            || format!("the program `{old_name}` is not on the agent's PATH; install it again");
        return resolve(old_name)
            .map(|program| (old_name.to_owned(), program))
            .or(on_path)
            .ok_or_else(missing);
    }
    // A path is the person's own choice, unless a link or a wrapper led to the path. Such a path
    // names one version, and the next version may be elsewhere. A shell puts the path that it ran
    // in `_`.
    let by_path =
        |path: &str| resolve(path).map(|program| (program.to_string_lossy().into_owned(), program));
    let shell_path = binding.env.get("_").filter(|shell_path| {
        Path::new(shell_path).ends_with(PROGRAM_NAME) || *shell_path == old_name
    });
    let shell_path =
        shell_path.filter(|shell_path| !shim::is_in_wrapper_folder(Path::new(shell_path)));
    let versioned = Path::new(old_name)
        .parent()
        .is_some_and(|folder| folder.ends_with("versions"));
    let indirect = versioned
        || binding.process.is_none()
        || binding.env.contains_key(RESTART_MARKERS[0])
        || on_path
            .as_ref()
            .is_some_and(|(_, program)| is_script(program));
    let chosen = match shell_path {
        Some(shell_path) if shell_path == old_name => by_path(old_name).or(on_path),
        Some(shell_path)
            if indirect
                && on_path
                    .as_ref()
                    .is_none_or(|(_, program)| program != Path::new(shell_path)) =>
        {
            by_path(shell_path)
                .or(on_path)
                .or_else(|| by_path(old_name))
        }
        _ if indirect => on_path.or_else(|| by_path(old_name)),
        _ => by_path(old_name).or(on_path),
    };
    chosen.ok_or_else(|| {
        format!(
            "the program {old_name} is gone, and the agent's PATH has no other; install it again"
        )
    })
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == *b"#!"
}

/// Goes by size and name. The agent has its whole runtime built in. A version manager's shim is far
/// smaller, or links to a file with the manager's name. The agent's own installer names each file
/// for its version.
pub fn is_own_program(program: &Path) -> bool {
    const SMALLEST_AGENT: u64 = 50 * 1024 * 1024;
    let Ok(file) = program.canonicalize() else {
        return false;
    };
    let has_agents_name = file.file_stem().is_some_and(|name| name == PROGRAM_NAME)
        || file
            .parent()
            .is_some_and(|folder| folder.ends_with("versions"));
    has_agents_name
        && file
            .metadata()
            .is_ok_and(|file| file.len() >= SMALLEST_AGENT)
}

/// The flags to keep, with paths that still lead where they did.
fn located_flags(binding: &Binding) -> Result<Vec<Flag>, String> {
    let mut flags = flags::for_resume(&binding.args)?;
    shim::restore_flags(&mut flags, &binding.env)?;
    let origin = launch_folder(binding);
    let moved = has_moved(binding);
    for Flag { name, values, .. } in &mut flags {
        let needed = flags::listed(NEEDS_FILES, name);
        if !needed && !flags::listed(NAMES_FOLDERS, name) {
            continue;
        }
        let paths = values
            .iter_mut()
            .filter(|value| !value.trim_start().starts_with('{'));
        for path in paths {
            if moved && origin.join(&path).exists() {
                *path = origin.join(&path).to_string_lossy().into();
            }
            // `<(…)` gives a path under /dev/fd, which the old process alone could open.
            let private = path.starts_with("/dev/fd/") || path.starts_with("/proc/self/");
            if needed && (private || !binding.cwd.join(&path).exists()) {
                return Err(format!(
                    "{name} names {path}, which the agent could not read again; restore that file"
                ));
            }
        }
    }
    Ok(flags)
}

/// The folders that the agent was started with, besides its own.
pub fn added_folders(binding: &Binding) -> Vec<PathBuf> {
    let flags = located_flags(binding)
        .unwrap_or_default()
        .into_iter()
        .filter(|flag| flag.name == "--add-dir");
    flags
        .flat_map(|flag| flag.values)
        .map(|folder| binding.cwd.join(folder))
        .collect()
}

fn follow_choices(flags: &mut Vec<Flag>, choices: choices::Choices, binding: &Binding) {
    // With neither a flag nor the variable, a resume restores the last reply's model by itself.
    let asked = value_of(flags, "--model").or(binding.env.get("ANTHROPIC_MODEL"));
    match choices.model {
        Some(Choice::Pending(model)) => set(flags, "--model", Some(&model)),
        Some(Choice::InUse(model))
            if asked.is_some_and(|asked| choices::model_changed(asked, &model)) =>
        {
            set(flags, "--model", Some(&model));
        }
        _ => {}
    }
    let effort = match choices.effort {
        Some(Choice::Pending(effort)) => Some(effort),
        Some(Choice::InUse(effort)) if value_of(flags, "--effort").is_some() => Some(effort),
        _ => None,
    };
    if let Some(effort) = effort.filter(|effort| flags::listed("low medium high xhigh max", effort))
    {
        set(flags, "--effort", Some(&effort));
    }
}
