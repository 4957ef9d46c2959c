//! The command that brings a conversation back as it was.

use selfcycle_cycle::SessionId;
use selfcycle_system::process::{Process, ProcessId};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::flags::{self, Flag, set, value_of};
use super::paths::launch_folder;
use super::{PROGRAM_NAME, permissions, shim, transcript};
use super::{choices, flag_files, history, paths};
use crate::binding::{Binding, Launch};
use crate::cmux_wrapper;
use crate::renewal;
use crate::words::listed;
use selfcycle_system::process::Environment;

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

pub fn plan(binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
    if !binding.cwd.is_dir() {
        return Err(format!(
            "the agent's folder {} no longer exists; create it again",
            binding.cwd.display()
        ));
    }
    let renewed = renewal::renewed(binding, PROGRAM_NAME);
    let binding = renewed.as_ref().unwrap_or(binding);
    let (name, program) = program(binding)?;
    let mut flags = flag_files::located_flags(binding)?;
    // A launch that is only shown or stored keeps every file, so that its loss is still known later.
    if mode.is_some() {
        flag_files::drop_unreadable(&mut flags, binding);
    }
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
        choices::follow(&mut flags, transcript, binding);
        if value_of(&flags, "--name").is_some()
            && let Some(renamed) = choices::name(transcript)
        {
            set(&mut flags, "--name", Some(&renamed));
        }
    }
    let source = history::fork_source(binding).map(|id| Binding {
        session_id: id.into(),
        ..binding.clone()
    });
    if transcript.is_none()
        && let Some(source) = source.filter(|source| transcript::find(source).is_some())
    {
        flags.push(Flag::new("--resume", Some(source.session_id.as_str())));
        flags.push(Flag::new("--fork-session", None));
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
    remove_session_variables(&mut env);
    // Set `_` and `PWD` as a shell would.
    env.insert("_".into(), program.to_string_lossy().into());
    if paths::has_moved(binding) || !env.contains_key("PWD") {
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

/// `launch` reopens the binding's conversation, and is made to open `session` instead.
pub fn change_conversation(launch: &mut Launch, binding: &Binding, session: &SessionId) {
    let mut flags = flags::lasting(&launch.args);
    let other = Binding {
        session_id: session.clone(),
        ..binding.clone()
    };
    let is_on_disk = transcript::find(&other).is_some();
    // A resumed agent has the model of its last reply, and a new conversation would get the default.
    let is_resume = |flag: &Flag| listed("--resume --continue -r -c", &flag.name);
    let was_resumed = flags::all(&binding.args).iter().any(is_resume);
    let names_model =
        value_of(&flags, "--model").is_some() || launch.env.contains_key("ANTHROPIC_MODEL");
    if was_resumed
        && !names_model
        && let Some(model) = choices::model_in_use(binding)
    {
        set(&mut flags, "--model", Some(&model));
    }
    let opens = if is_on_disk {
        "--resume"
    } else {
        "--session-id"
    };
    flags.push(Flag::new(opens, Some(session.as_str())));
    launch
        .args
        .splice(1.., flags.into_iter().flat_map(Flag::words));
}

pub fn remove_session_variables(env: &mut Environment) {
    env.retain(|variable, _| {
        !listed(SESSION_MARKERS, variable)
            && !RESTART_MARKERS
                .iter()
                .any(|marker| variable.starts_with(marker))
    });
    shim::restore_env(env);
}

/// Whether `env` has a variable that the agent sets for its children. The agent may itself have
/// inherited such a variable from another agent.
pub fn has_marker_of(agent: &Binding, env: &Environment) -> bool {
    let markers = SESSION_MARKERS.split_whitespace().chain(["AI_AGENT"]);
    markers
        .into_iter()
        .any(|name| env.contains_key(name) && env.get(name) != agent.env.get(name))
}

/// The name to start the program by, and the file that the name resolves to now.
fn program(binding: &Binding) -> Result<(String, PathBuf), String> {
    let resolve = |name: &str| {
        which::which_in(
            name,
            cmux_wrapper::path_behind(&binding.env),
            launch_folder(binding),
        )
        .ok()
    };
    let old_name = match binding.args.first() {
        Some(name)
            if !shim::chose_program(binding)
                && !cmux_wrapper::is_in_wrapper_folder(Path::new(name)) =>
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
        shell_path.filter(|shell_path| !cmux_wrapper::is_in_wrapper_folder(Path::new(shell_path)));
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

/// A wrapper that waits for the agent has put the agent's own path in `_`. This puts the wrapper's
/// path back, so that a restart runs the wrapper.
pub fn note_waiting_wrapper(binding: &mut Binding, agent: &Process) {
    if binding.args.first().is_none_or(|name| !name.contains('/')) {
        return;
    }
    let parent = ProcessId::of(agent.parent).and_then(ProcessId::process);
    let parents_args = parent
        .and_then(|parent| parent.invocation())
        .unwrap_or_default()
        .args;
    // The first argument is the script's interpreter.
    if let Some(script) = parents_args.get(1).map(Path::new)
        && script.is_absolute()
        && script.ends_with(PROGRAM_NAME)
        && is_script(script)
    {
        binding
            .env
            .insert("_".into(), script.to_string_lossy().into());
    }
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
