//! The command that brings a thread back as it was.

use std::path::{Path, PathBuf};

use selfcycle_system::clock;
use selfcycle_system::process::{self, Environment, ProcessId};

use super::flags::{self, CommandLine, EFFORT, Flag};
use super::memo::Memo;
use super::settings::{self, AS_STARTED, Settings};
use super::{PROGRAM_NAME, cmux, paths, planted, threads};
use crate::binding::{Binding, Launch};
use crate::words::listed;
use crate::{cmux_wrapper, renewal};

/// What npm's script sets for the program, Codex for its commands, and a terminal for one start.
const SESSION_MARKERS: [&str; 8] = [
    "CODEX_CI",
    "CODEX_MANAGED_",
    "CODEX_SANDBOX",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_VERSION",
    "OSC7577_TOKEN",
    "PROGRAM_RESUME_TOKEN",
];
const NPM_PACKAGE: &str = "CODEX_MANAGED_PACKAGE_ROOT";

pub fn plan(binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
    if !binding.cwd.is_dir() {
        return Err(format!(
            "the agent's folder {} no longer exists; create it again",
            binding.cwd.display()
        ));
    }
    require_thread(binding)?;
    let renewed = renewal::renewed(binding, PROGRAM_NAME);
    let binding = renewed.as_ref().unwrap_or(binding);
    let (name, program) = program(binding)?;
    planted::refuse(binding, &program)?;
    let args = flags::resume_args(&name, flags_of(binding, mode)?, binding.session_id.as_str());

    let mut env = binding.env.clone();
    remove_session_variables(&mut env);
    // Set `_` and `PWD` as a shell would.
    env.insert("_".into(), program.to_string_lossy().into());
    let is_in_folder =
        |path: &String| Path::new(path).canonicalize().ok() == binding.cwd.canonicalize().ok();
    if !env.get("PWD").is_some_and(is_in_folder) {
        if let (Some(home), Some(variable)) = (paths::home(&binding.env), env.get_mut("CODEX_HOME"))
        {
            *variable = home.to_string_lossy().into();
        }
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

/// Fails unless a resume would find the thread, and would load it anew.
fn require_thread(binding: &Binding) -> Result<(), String> {
    let thread = binding.session_id.as_str();
    let home = paths::home(&binding.env).ok_or("the agent has no HOME; restart it by hand")?;
    // Codex names a thread at its first prompt. An empty thread has no file yet, and nothing to lose.
    if paths::rollout(&home, thread).is_none() && threads::saved_name(&home, thread).is_some() {
        return Err(
            "the conversation is not on disk any more, so a restart would lose it; restore \
                    its transcript"
                .into(),
        );
    }
    let mut viewers = Memo::viewers(&binding.env, thread).into_iter();
    let is_running = binding.process.is_some_and(|process| process.is_alive());
    match viewers.find(|viewer| is_running && Some(*viewer) != binding.process) {
        Some(other) => Err(format!(
            "the Codex with pid {} shows this thread too, and would keep it from being loaded anew; \
             close one of the two",
            other.pid
        )),
        None => Ok(()),
    }
}

/// The old flags, without those whose effect the thread has on record.
pub fn flags_of(binding: &Binding, mode: Option<&str>) -> Result<Vec<Flag>, String> {
    let line = CommandLine::of(&binding.args);
    if let Some(flag) = &line.doubtful_flag {
        return Err(format!(
            "we do not know whether the word after {flag} is its value or a prompt; start Codex \
             with {flag}=VALUE, or with `--` before the prompt"
        ));
    }
    let mut flags = line.lasting_flags();
    let recorded = paths::rollout_of(binding).and_then(|rollout| Settings::latest(&rollout));
    let recorded_mode = recorded.as_ref().map(Settings::mode);
    let mode = mode
        .filter(|mode| *mode != AS_STARTED)
        .or(recorded_mode.as_deref());

    if let Some(recorded) = &recorded {
        flags.retain(|flag| {
            !listed("--add-dir --model model", flag.subject()) && flag.subject() != EFFORT
        });
        // A plain resume keeps both, but not beside a profile or some other overrides.
        if !binding.uses_daemon {
            flags.extend(
                recorded
                    .model()
                    .map(|model| Flag::new("--model", Some(model))),
            );
            flags.extend(
                recorded
                    .effort()
                    .map(|effort| Flag::setting(EFFORT, effort)),
            );
        }
    }
    if let Some(mode) = mode {
        // No flag of ours can say any other policy.
        let keeps_policy = |flag: &Flag| {
            flag.subject() == "approval_policy" && !settings::has_flag_for_approval(mode)
        };
        flags.retain(|flag| !flag.sets_permissions() || keeps_policy(flag));
        flags.extend(settings::flags_for(
            mode,
            recorded.as_ref(),
            binding.uses_daemon,
        ));
    }
    // The flag that kept the agent from the daemon may be among those that have gone.
    flags.retain(|flag| flag.name != "--no-daemon");
    if !binding.uses_daemon {
        flags.insert(0, Flag::new("--no-daemon", None));
    }
    Ok(flags)
}

pub fn remove_session_variables(env: &mut Environment) {
    let markers = || SESSION_MARKERS.iter().chain(&cmux::MARKERS);
    env.retain(|name, _| !markers().any(|marker| name.starts_with(marker)));
}

/// The name to start the program by, and the file that the name resolves to now.
pub fn program(binding: &Binding) -> Result<(String, PathBuf), String> {
    let env = &binding.env;
    let resolve =
        |name: &str| which::which_in(name, cmux_wrapper::path_behind(env), &binding.cwd).ok();
    let on_path = resolve(PROGRAM_NAME);
    // Such a path names one version, which a link or npm's script has led to.
    let is_persons_choice = |path: &&String| {
        let file = Path::new(path);
        let is_of_one_version = ["/vendor/", "/releases/", "/programs/v"]
            .iter()
            .any(|part| path.contains(part));
        path.contains('/')
            && file.file_stem().is_some_and(|name| name == PROGRAM_NAME)
            && !is_of_one_version
            && !cmux_wrapper::is_in_wrapper_folder(file)
    };
    // A shell puts the path that it ran in `_`.
    let chosen = [env.get("_"), binding.args.first()].into_iter().flatten();
    let chosen = chosen
        .filter(is_persons_choice)
        .find_map(|path| resolve(path));
    let has_wrapper = on_path
        .as_deref()
        .is_some_and(|program| !is_own_program(program));
    let npm_script = || resolve(&format!("{}/bin/codex.js", env.get(NPM_PACKAGE)?));
    let program = chosen
        .filter(|chosen| !has_wrapper || !is_run_by(on_path.as_deref(), chosen))
        .or(on_path.clone())
        .or_else(npm_script)
        .or_else(|| resolve(binding.args.first()?))
        .ok_or("the program `codex` is not on the agent's PATH; install it again")?;
    let name = if Some(&program) == on_path.as_ref() {
        PROGRAM_NAME.into()
    } else {
        program.to_string_lossy().into()
    };
    Ok((name, program))
}

/// A wrapper that waits for Codex puts Codex's own path in `_`.
fn is_run_by(wrapper: Option<&Path>, program: &Path) -> bool {
    wrapper.is_some_and(|wrapper| {
        wrapper != program && crate::binding::script_mentions(wrapper, PROGRAM_NAME)
    })
}

/// npm's script runs the file of its own package, and an upgrade replaces both.
pub fn runs(agent: ProcessId, program: &Path) -> bool {
    let is_its_script = || {
        let env = agent.process()?.invocation()?.env;
        let script = Path::new(env.get(NPM_PACKAGE)?).join("bin/codex.js");
        let file = std::fs::read_link(format!("/proc/{}/exe", agent.pid)).ok()?;
        let is_unchanged = clock::now().since(clock::modified(&script)?) > process::age(agent)?;
        Some(
            program.canonicalize().ok()? == script
                && is_unchanged
                && process::is_running(agent, &file),
        )
    };
    process::is_running(agent, program) || is_its_script() == Some(true)
}

/// npm's script passes every argument on, and so counts as the program.
pub fn is_own_program(program: &Path) -> bool {
    const SMALLEST_AGENT: u64 = 50 * 1024 * 1024;
    let Ok(file) = program.canonicalize() else {
        return false;
    };
    let is_large = file
        .metadata()
        .is_ok_and(|file| file.len() >= SMALLEST_AGENT);
    let has_name = file
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(PROGRAM_NAME));
    file.ends_with("bin/codex.js") || (has_name && is_large)
}
