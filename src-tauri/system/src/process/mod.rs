//! Facts about processes.
//!
//! We read arguments ourselves because process libraries drop empty arguments, and losing the `""`
//! of `--tools ""` would widen an agent's permissions.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

mod endpoint;
mod limits;
pub mod login;
pub mod os_text;
mod privileges;
mod table;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use endpoint::Endpoint;
pub use limits::Limits;
pub use privileges::Privileges;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
pub use system::{
    age, boot, discards_output, folder, is_running, listening_on, memory_bytes, open_files,
    start_matches,
};

pub use table::ProcessTable;

/// Names and values are escaped by [`os_text`], so decode them to build a command.
pub type Environment = BTreeMap<String, String>;

/// A stop takes 20-250 ms, and more while an agent's own exit hooks run.
pub const STOP_LIMIT: Duration = Duration::from_secs(15);

const SHELLS: [&str; 12] = [
    "sh", "bash", "dash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "elvish", "xonsh",
];

/// A pid alone can be reused. A pid with a start time names one process for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// The start time, in the operating system's own unit.
    pub start: u64,
}

/// A process that has not exited.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// The foreground process group of the process's terminal.
    pub foreground: i32,
    /// The terminal's name under `/dev`.
    pub tty: Option<String>,
    pub stopped: bool,
}

/// Kills the process group with this id when it is dropped.
pub struct GroupKiller(pub i32);

impl Drop for GroupKiller {
    fn drop(&mut self) {
        if let Some(group) = rustix::process::Pid::from_raw(self.0) {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

/// What a process was started with.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// Escaped by [`os_text`], so decode them to build a command.
    pub args: Vec<String>,
    /// Empty where the system hides the environment, as macOS does for its own programs.
    pub env: Environment,
}

pub fn own_environment() -> Environment {
    std::env::vars_os()
        .map(|(name, value)| {
            (
                os_text::encode(name.as_bytes()),
                os_text::encode(value.as_bytes()),
            )
        })
        .collect()
}

impl ProcessId {
    pub fn of(pid: i32) -> Option<ProcessId> {
        system::process(pid).map(|process| process.id)
    }

    pub fn process(self) -> Option<Process> {
        system::process(self.pid).filter(|process| process.id == self)
    }

    pub fn is_alive(self) -> bool {
        self.process().is_some()
    }

    /// The program file that the process is running.
    pub fn program(self) -> Option<PathBuf> {
        let program = system::program(self.pid)?;
        // Checked after the read, in case another process has taken the pid.
        self.is_alive().then_some(program)
    }

    /// Asks the process to exit, and waits until it has gone. True if the process had to be killed.
    pub async fn stop(self) -> bool {
        const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
        const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        let started = Instant::now();
        let mut killed = false;
        while self.is_alive() {
            if started.elapsed() >= STOP_LIMIT {
                self.signal(Signal::KILL);
                killed = true;
            }
            tokio::time::sleep(
                (started.elapsed() / 20).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL),
            )
            .await;
        }
        killed
    }

    /// Does nothing if the process has gone.
    pub fn signal(self, signal: Signal) {
        if self.is_alive()
            && let Some(pid) = Pid::from_raw(self.pid)
        {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }
}

impl Process {
    /// `None` if the process has gone, or belongs to another user.
    pub fn invocation(&self) -> Option<Invocation> {
        let invocation = system::invocation(self.id.pid)?;
        #[cfg(feature = "pause-points")]
        if crate::pause_point::hides_environment_of(&self.name) {
            return Some(Invocation {
                env: Environment::new(),
                ..invocation
            });
        }
        Some(invocation)
    }

    /// Whether the process runs as the same user as we do.
    pub fn is_ours(&self) -> bool {
        system::user(self.id.pid) == Some(rustix::process::geteuid().as_raw())
    }

    pub(crate) fn terminal(&self) -> Option<PathBuf> {
        Some(Path::new("/dev").join(self.tty.as_ref()?))
    }

    /// How long the process's terminal has had no input, measured as the `w` command does.
    pub fn terminal_idle(&self) -> Option<Duration> {
        let last_input = self.terminal()?.metadata().ok()?.accessed().ok()?;
        // Input from the future means that the clock was set back since.
        last_input.elapsed().ok()
    }

    /// The columns and rows of the process's terminal.
    pub fn terminal_size(&self) -> Option<(usize, usize)> {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(self.terminal()?, flags, Mode::empty()).ok()?;
        let size = rustix::termios::tcgetwinsize(terminal).ok()?;
        Some((size.ws_col.into(), size.ws_row.into()))
    }

    /// Whether the pane's screen and keys reach the child. They do through a tool that only relays
    /// them to a terminal of its own, as `script` and autocompleters do. Such a terminal has the
    /// pane's size.
    fn shares_terminal_with(&self, child: &Process) -> bool {
        let is_relayed = || {
            self.tty.is_some()
                && child.tty.is_some()
                && self.in_foreground()
                && child
                    .terminal_size()
                    .is_some_and(|size| self.terminal_size() == Some(size))
        };
        child.session == self.session || is_relayed()
    }

    /// Whether the process is a shell that gives a person a prompt.
    pub fn is_interactive_shell(&self) -> bool {
        let has_only_options = |shell: Invocation| {
            let takes_value =
                |arg: &String| arg == "--rcfile" || arg == "--init-file" || arg == "-C";
            let is_option = |pair: &[String]| {
                (pair[1].starts_with('-') && pair[1] != "-c") || takes_value(&pair[0])
            };
            shell.args.windows(2).all(is_option)
        };
        self.is_shell() && self.invocation().is_some_and(has_only_options)
    }

    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&self.name.as_str())
    }

    /// Whether the process is a shell that runs one command (`-c`), rather than an interactive
    /// shell.
    pub fn is_script(&self) -> bool {
        self.is_shell()
            && self
                .invocation()
                .is_some_and(|shell| shell.args.iter().any(|arg| arg == "-c"))
    }

    pub fn in_foreground(&self) -> bool {
        !self.stopped && self.group == self.foreground
    }

    pub fn command_line(&self) -> String {
        self.invocation()
            .map_or_else(|| self.name.clone(), |invocation| invocation.args.join(" "))
    }
}

impl Invocation {
    fn new<'a>(
        args: impl Iterator<Item = &'a [u8]>,
        env: impl Iterator<Item = &'a [u8]>,
    ) -> Invocation {
        let variable = |entry: String| {
            let (name, value) = entry.split_once('=').filter(|(name, _)| !name.is_empty())?;
            Some((name.to_owned(), value.to_owned()))
        };
        Invocation {
            args: args.map(os_text::encode).collect(),
            env: env.map(os_text::encode).filter_map(variable).collect(),
        }
    }
}

impl Limits {
    pub fn of(pid: i32) -> Limits {
        Limits {
            nice: rustix::process::getpriority_process(Pid::from_raw(pid)).ok(),
            ..system::limits(pid)
        }
    }
}

impl Privileges {
    /// `None` if the process has gone.
    pub fn of(pid: i32) -> Option<Privileges> {
        system::privileges(pid)
    }

    pub fn own() -> Option<Privileges> {
        Privileges::of(std::process::id() as i32)
    }

    /// The privileges that a multiplexer's server passes on to whatever it starts in a pane.
    pub fn given_by(server: i32) -> Option<Privileges> {
        let mut privileges = Privileges::of(server)?;
        if privileges.namespaces.is_empty() {
            // The server's namespaces are hidden from us. The launcher checks its own namespaces
            // before it starts anything.
            privileges.namespaces = Privileges::own()?.namespaces;
        }
        Some(privileges)
    }

    /// The privileges that a respawn would give, in the pane whose first process is `root`.
    /// `root` may be the confined agent itself, so we read the privileges of its parent, the
    /// server.
    pub fn after_respawn(root: Option<i32>) -> Option<Privileges> {
        Privileges::given_by(system::process(root?)?.parent)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_is_read_exactly_and_is_dead_before_it_is_reaped() {
        let args = ["-c", "echo; read line", "", " padded ", ""];
        let mut command = Command::new("/bin/sh");
        command
            .args(args)
            .env_clear()
            .env("GREETING", "a=b c")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

        let table = ProcessTable::read();
        let process = table.get(child.id() as i32).unwrap();
        let invocation = process.invocation().unwrap();
        assert_eq!(invocation.args[1..], args);
        // macOS may hide the environment of its own programs.
        #[cfg(target_os = "linux")]
        assert_eq!(invocation.env["GREETING"], "a=b c");
        assert_eq!(
            table.lineage(process.id.pid).nth(1).unwrap().id.pid,
            std::process::id() as i32
        );
        assert!(
            !ProcessId {
                start: process.id.start + 1,
                ..process.id
            }
            .is_alive()
        );

        process.id.signal(Signal::KILL);
        while process.id.is_alive() {
            std::thread::yield_now();
        }
        assert!(!child.wait().unwrap().success());
    }
}
