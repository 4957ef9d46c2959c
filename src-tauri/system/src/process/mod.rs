//! Facts about processes.
//!
//! Read here rather than through a library because those drop empty arguments, and losing the `""`
//! of `--tools ""` would widen an agent's permissions.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

mod limits;
pub mod login;
mod privileges;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use limits::Limits;
pub use privileges::Privileges;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
pub use system::{discards_output, is_running, resident_bytes, start_matches};

pub type Environment = BTreeMap<String, String>;

/// A stop takes 20-250 ms, and more while an agent's own exit hooks run.
pub const STOP_LIMIT: Duration = Duration::from_secs(15);

const SHELLS: [&str; 12] = [
    "sh", "bash", "dash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "elvish", "xonsh",
];

/// A pid alone can be reused. With its start time it names one process for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// In the system's own unit.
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
    /// The foreground group of its terminal.
    pub foreground: i32,
    /// Its terminal's name under `/dev`.
    pub tty: Option<String>,
    pub stopped: bool,
}

/// What a process was started with.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub args: Vec<String>,
    /// Empty where the system hides it, as macOS does for its own programs.
    pub env: Environment,
}

pub fn own_environment() -> Environment {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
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

    /// The file that it is running.
    pub fn program(self) -> Option<PathBuf> {
        system::program(self.pid).filter(|_| self.is_alive())
    }

    /// Asks the process to exit, and returns once it has. True if it had to be killed.
    pub async fn stop(self) -> bool {
        const LOOK_SOON: Duration = Duration::from_millis(1);
        const LOOK_LATER: Duration = Duration::from_millis(20);
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        let began = Instant::now();
        let mut killed = false;
        while self.is_alive() {
            if began.elapsed() >= STOP_LIMIT {
                self.signal(Signal::KILL);
                killed = true;
            }
            tokio::time::sleep((began.elapsed() / 20).clamp(LOOK_SOON, LOOK_LATER)).await;
        }
        killed
    }

    /// Does nothing if the process has gone.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid).filter(|_| self.is_alive()) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }
}

impl Process {
    /// `None` if it has gone, or belongs to another user.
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

    /// Whether it runs as the same user as we do.
    pub fn is_ours(&self) -> bool {
        system::user(self.id.pid) == Some(rustix::process::geteuid().as_raw())
    }

    fn terminal(&self) -> Option<PathBuf> {
        Some(Path::new("/dev").join(self.tty.as_ref()?))
    }

    /// How long its terminal has had no input, as `w` tells it.
    pub fn terminal_idle(&self) -> Option<Duration> {
        Some(
            self.terminal()?
                .metadata()
                .ok()?
                .accessed()
                .ok()?
                .elapsed()
                .unwrap_or_default(),
        )
    }

    /// The columns and rows of its terminal.
    pub fn terminal_size(&self) -> Option<(usize, usize)> {
        let untouched = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let size = rustix::termios::tcgetwinsize(
            rustix::fs::open(self.terminal()?, untouched, Mode::empty()).ok()?,
        )
        .ok()?;
        Some((size.ws_col.into(), size.ws_row.into()))
    }

    fn is_shell(&self) -> bool {
        SHELLS.contains(&self.name.as_str())
    }

    /// A shell that runs one command, and takes no orders from a person.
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
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let variable = |entry: String| {
            let (name, value) = entry.split_once('=').filter(|(name, _)| !name.is_empty())?;
            Some((name.to_owned(), value.to_owned()))
        };
        Invocation {
            args: args.map(text).collect(),
            env: env.map(text).filter_map(variable).collect(),
        }
    }
}

/// All processes at about one instant.
pub struct ProcessTable {
    processes: BTreeMap<i32, Process>,
    children: HashMap<i32, Vec<i32>>,
    /// By session.
    in_foreground: HashMap<i32, Vec<i32>>,
}

impl ProcessTable {
    pub fn read() -> ProcessTable {
        let listed = system::pids().into_iter().filter_map(system::process);
        let processes: BTreeMap<_, _> = listed.map(|process| (process.id.pid, process)).collect();
        let [mut children, mut in_foreground] = <[HashMap<i32, Vec<i32>>; 2]>::default();
        for process in processes.values() {
            children
                .entry(process.parent)
                .or_default()
                .push(process.id.pid);
            if process.in_foreground() {
                in_foreground
                    .entry(process.session)
                    .or_default()
                    .push(process.id.pid);
            }
        }
        ProcessTable {
            processes,
            children,
            in_foreground,
        }
    }

    pub fn get(&self, pid: i32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    pub fn has(&self, id: ProcessId) -> bool {
        self.get(id.pid).is_some_and(|process| process.id == id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    pub fn children(&self, pid: i32) -> impl Iterator<Item = &Process> {
        self.children
            .get(&pid)
            .into_iter()
            .flatten()
            .filter_map(|child| self.get(*child))
    }

    /// The process itself, then its parent, and so on.
    pub fn lineage(&self, pid: i32) -> impl Iterator<Item = &Process> {
        // The bound is for a loop, which pids reused during the read could form.
        std::iter::successors(self.get(pid), |process| self.get(process.parent))
            .take(self.processes.len())
    }

    /// The process and its descendants on the same terminal, nearest first. Then any orphan that has the terminal.
    pub fn on_terminal_of(&self, pid: i32) -> Vec<&Process> {
        let mut found: Vec<_> = self.get(pid).into_iter().collect();
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            let same = |child: &&Process| child.session == parent.session && child.id.pid != pid;
            found.extend(self.children(parent.id.pid).filter(same));
            next += 1;
            if next == found.len() {
                let mut holders = self.in_foreground.get(&pid).into_iter().flatten();
                let orphan =
                    holders.find(|holder| found.iter().all(|known| known.id.pid != **holder));
                found.extend(orphan.and_then(|orphan| self.get(*orphan)));
            }
        }
        found
    }

    /// Whether the terminal that `root` leads has a shell at its prompt, and nothing but `ignored` jobs.
    pub fn at_bare_shell(&self, root: i32, ignored: impl Fn(&Process) -> bool) -> bool {
        // On macOS, `login` stays above the shell.
        let Some(shell) = self
            .on_terminal_of(root)
            .into_iter()
            .find(|process| process.name != "login")
        else {
            return false;
        };
        let mut jobs = self
            .children(shell.id.pid)
            .filter(|job| job.session == shell.session);
        shell.is_shell() && !shell.is_script() && jobs.all(ignored)
    }

    /// The other jobs of the shells that `pid` runs under, which die with the terminal.
    pub fn jobs_beside(&self, pid: i32) -> Vec<&Process> {
        let Some(own) = self.get(pid) else {
            return Vec::new();
        };
        let line: Vec<_> = self
            .lineage(pid)
            .take_while(|process| process.session == own.session)
            .collect();
        let siblings = line
            .iter()
            .skip(1)
            .flat_map(|shell| self.children(shell.id.pid));
        let apart = |job: &&Process| {
            job.session == own.session && line.iter().all(|kin| kin.group != job.group)
        };
        siblings.filter(apart).collect()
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
