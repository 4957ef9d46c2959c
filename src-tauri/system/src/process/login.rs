//! The environment of the user's interactive login shell, for an agent whose own environment we
//! cannot read.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};
use rustix::process::{Pid, Signal};

use super::{Environment, Invocation};
use crate::detach;

/// The hidden subcommand that runs the login shell for the app. It takes a folder, if any.
pub const HELPER_COMMAND: &str = "login-environment";

/// Start-up files with version managers take 1-3 s.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The app runs for days, and people edit their start-up files meanwhile.
const CACHE_LIFETIME: Duration = Duration::from_mins(5);

/// Short, since a shell can fail merely because the machine is busy, as after an out-of-memory
/// kill.
const FAILURE_CACHE_LIFETIME: Duration = Duration::from_secs(5);
/// The variables that a new terminal would have. Any other variable would leak from whoever called
/// us.
const INHERITED: [&str; 8] = [
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "TMPDIR",
    "SSH_AUTH_SOCK",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
];
/// Variables that describe the shell that we ran, and would be wrong in a pane.
const SHELL_SPECIFIC: [&str; 5] = ["TERM", "PWD", "OLDPWD", "SHLVL", "_"];
/// Many start-up files enter a multiplexer unless one of these is set.
const IN_MULTIPLEXER: [&str; 3] = ["TMUX", "STY", "ZELLIJ"];
/// Separates the environment from whatever the start-up files print.
const START_MARKER: &str = "selfcycle-environment";

pub fn account() -> Option<User> {
    account_of(Uid::current())
}

pub(super) fn account_of(user: Uid) -> Option<User> {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    read_accounts_from_files_only();
    User::from_uid(user).ok().flatten()
}

/// A static program would otherwise load this machine's plugins for LDAP and the like, which are made for another glibc.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn read_accounts_from_files_only() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: both arguments are C strings that last for ever, and no lookup has begun.
    ONCE.call_once(|| unsafe {
        __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
    });
}

/// This machine's name, without its domain.
pub fn machine_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy()
        .split('.')
        .next()
        .unwrap_or_default()
        .into()
}

/// False under a scratch `HOME`, as in a sandbox or a test.
pub fn has_accounts_home() -> bool {
    account().is_some_and(|account| Some(account.dir) == std::env::home_dir())
}

static PINNED: OnceLock<Environment> = OnceLock::new();

/// When the shell was asked, and its answer.
type Answer = (Instant, Result<Environment, String>);

/// By the folder that the shell ran in.
static CACHE: Mutex<BTreeMap<Option<PathBuf>, Answer>> = Mutex::new(BTreeMap::new());

/// What the login shell gave in this folder, if this process has had to ask.
pub fn answer_given_in(folder: &Path) -> Option<Environment> {
    let cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    cache.get(&Some(folder.into()))?.1.clone().ok()
}

/// Makes [`environment`] return `env` from now on, so that a cycle sees one environment and never
/// waits for a shell.
pub fn pin(env: &Environment) {
    PINNED.get_or_init(|| env.clone());
}

/// Runs the login shell, unless an environment is pinned or a recent result is cached.
pub fn environment() -> Result<Environment, String> {
    environment_in(None)
}

/// As [`environment`]. With a `folder`, has what tools such as direnv and mise set at a prompt there.
pub fn environment_in(folder: Option<&Path>) -> Result<Environment, String> {
    if let Some(env) = PINNED.get() {
        return Ok(env.clone());
    }

    let key = folder.map(Path::to_owned);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((read_at, result)) = cache.get(&key) {
        let lifetime = if result.is_ok() {
            CACHE_LIFETIME
        } else {
            FAILURE_CACHE_LIFETIME
        };
        if read_at.elapsed() < lifetime {
            return result.clone();
        }
    }
    let shell = login_shell();
    let read = match detach::helper() {
        Some(helper) => read_through_helper(&helper, folder),
        None => read_from_shell(&shell, folder),
    };
    let result = read.map_err(|error| {
        format!(
            "the login shell {} did not give its environment ({error}); mend its start-up files",
            shell.display()
        )
    });
    cache.insert(key, (Instant::now(), result.clone()));
    result
}

/// The whole job of [`HELPER_COMMAND`].
pub fn print_for_app(folder: Option<&Path>) -> io::Result<()> {
    let answer = read_from_shell(&login_shell(), folder).map_err(|error| error.to_string());
    Ok(serde_json::to_writer(io::stdout(), &answer)?)
}

fn read_through_helper(helper: &Path, folder: Option<&Path>) -> io::Result<Environment> {
    let output = Command::new(helper)
        .arg(HELPER_COMMAND)
        .args(folder)
        .output()?;
    let answer: Result<Environment, String> = serde_json::from_slice(&output.stdout)?;
    answer.map_err(io::Error::other)
}

fn login_shell() -> PathBuf {
    match std::env::var_os("SHELL") {
        Some(shell) if !shell.is_empty() => shell.into(),
        _ => account().map_or_else(|| "/bin/sh".into(), |account| account.shell),
    }
}

/// Shell code that does what the shell does just before it shows a prompt.
fn before_prompt(shell: &Path) -> &'static str {
    match shell.file_name().and_then(|name| name.to_str()) {
        Some("bash") => r#"for hook in "${PROMPT_COMMAND[@]}"; do eval "$hook"; done;"#,
        Some("zsh") => "for hook in $precmd_functions; do $hook; done;",
        Some("fish") => "emit fish_prompt;",
        _ => "",
    }
}

fn read_from_shell(shell: &Path, folder: Option<&Path>) -> io::Result<Environment> {
    // Not a pipe: a start-up file may leave a daemon such as `ssh-agent` running, which would hold
    // a pipe open.
    let mut output = tempfile::tempfile()?;
    let hooks = folder.map_or("", |_| before_prompt(shell));
    let mut command = Command::new(shell);
    // These take `-l` only alone. A dash before the name means the same.
    match shell.file_name().and_then(|name| name.to_str()) {
        Some(name @ ("csh" | "tcsh")) => command.arg0(format!("-{name}")),
        _ => command.arg("-l"),
    };
    command.args([
        "-i",
        "-c",
        &format!(r"{hooks} /usr/bin/printf '\000{START_MARKER}\000'; /usr/bin/env -0"),
    ]);
    command.env_clear().envs(
        INHERITED
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command
        .env("SHELL", shell)
        .env("TERM", "dumb")
        .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
    command.envs(IN_MULTIPLEXER.map(|name| (name, START_MARKER)));
    let start = folder.map(Path::to_owned).or_else(std::env::home_dir);
    command.current_dir(start.unwrap_or_else(|| "/".into()));
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe. Without `setsid`, an interactive shell would take our
    // terminal.
    let mut child =
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }.spawn()?;
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() >= TIMEOUT {
            rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            return Err(io::Error::other(format!(
                "it was still starting after {} s",
                TIMEOUT.as_secs()
            )));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    let mut printed = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut printed)?;
    let variables = printed
        .split(|byte| *byte == 0)
        .skip_while(|entry| *entry != START_MARKER.as_bytes());
    let mut env = Invocation::new(std::iter::empty(), variables).env;
    env.retain(|name, _| {
        !SHELL_SPECIFIC.contains(&name.as_str()) && !IN_MULTIPLEXER.contains(&name.as_str())
    });
    if env.contains_key("PATH") {
        Ok(env)
    } else {
        Err(io::Error::other("it exited first"))
    }
}
