//! The environment of the user's interactive login shell, for an agent whose own we cannot read.

use std::io::{
    Read, Seek, {self},
};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};
use rustix::process::{Pid, Signal};

use super::{Environment, Invocation};

/// Start-up files with version managers take 1-3 s.
const TIMEOUT: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(5);
/// The app runs for days, and people edit their start-up files meanwhile.
const KEPT_FOR: Duration = Duration::from_mins(5);

/// What a new terminal would have. Anything more would leak from whoever called us.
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
/// True of the shell that we asked, and not of the pane.
const ITS_OWN: [&str; 5] = ["TERM", "PWD", "OLDPWD", "SHLVL", "_"];
/// Start-up files print things too.
const MARK: &str = "selfcycle-environment";

pub fn account() -> Option<User> {
    User::from_uid(Uid::current()).ok().flatten()
}

static PINNED: OnceLock<Environment> = OnceLock::new();

/// Makes this the answer from now on, so that a cycle sees one environment and never waits for a shell.
pub fn pin(env: &Environment) {
    PINNED.get_or_init(|| env.clone());
}

pub fn environment() -> Result<Environment, String> {
    if let Some(env) = PINNED.get() {
        return Ok(env.clone());
    }
    static LAST: Mutex<Option<(Instant, Result<Environment, String>)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(asked, _)| asked.elapsed() >= KEPT_FOR);
    let ask_now = || {
        let named = std::env::var_os("SHELL")
            .filter(|shell| !shell.is_empty())
            .map(PathBuf::from);
        let shell = named
            .or_else(|| Some(account()?.shell))
            .unwrap_or_else(|| "/bin/sh".into());
        let answer = ask(&shell).map_err(|error| {
            format!(
                "the login shell {} did not give its environment ({error}); mend its start-up files",
                shell.display()
            )
        });
        (Instant::now(), answer)
    };
    last.get_or_insert_with(ask_now).1.clone()
}

fn ask(shell: &Path) -> io::Result<Environment> {
    // A file and not a pipe, which an agent that a start-up file leaves running would hold open.
    let mut output = tempfile::tempfile()?;
    let mut command = Command::new(shell);
    command.args([
        "-i",
        "-l",
        "-c",
        &format!(r"/usr/bin/printf '\000{MARK}\000'; /usr/bin/env -0"),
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
    command.current_dir(std::env::home_dir().unwrap_or_else(|| "/".into()));
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe. Without it an interactive shell would take our terminal.
    let mut child =
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }.spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() >= TIMEOUT {
            rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            return Err(io::Error::other(format!(
                "it was still starting after {} s",
                TIMEOUT.as_secs()
            )));
        }
        std::thread::sleep(LOOK_AGAIN);
    }
    let mut printed = Vec::new();
    output
        .rewind()
        .and_then(|()| output.read_to_end(&mut printed))?;
    let variables = printed
        .split(|byte| *byte == 0)
        .skip_while(|entry| *entry != MARK.as_bytes());
    let mut env = Invocation::new(std::iter::empty(), variables).env;
    env.retain(|name, _| !ITS_OWN.contains(&name.as_str()));
    if env.contains_key("PATH") {
        Ok(env)
    } else {
        Err(io::Error::other("it exited first"))
    }
}
