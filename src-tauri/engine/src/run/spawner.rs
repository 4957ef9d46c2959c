//! Starting the detached processes that own cycles and sweeps.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use selfcycle_cycle::{AgentId, CycleId, SessionId, SweepId};
use selfcycle_store::Store;
use selfcycle_store::journal::{Level, NewEvent};
use selfcycle_system::guard::Guard;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{ProcessId, login};
use selfcycle_system::{Doing, detach};

use crate::Result;

/// The hidden subcommands. Each takes the state folder and an id.
pub const WATCHDOG_COMMAND: &str = "watchdog";
pub const SWEEPER_COMMAND: &str = "sweeper";
pub const DISPATCHER_COMMAND: &str = "dispatcher";
pub const LATE_DELIVERY_COMMAND: &str = "deliver-late";
pub const RECONNECT_COMMAND: &str = "reconnect";
/// Takes the state folder alone.
pub const RECOVER_COMMAND: &str = "recover";
pub use detach::HELPER_COMMAND as DETACH_COMMAND;
pub use login::HELPER_COMMAND as LOGIN_COMMAND;

pub fn detach_for_app(args: &[String]) -> Result<()> {
    Ok(detach::spawn_for_app(args).doing(|| "detach".into())?)
}

pub fn print_login_environment(folder: Option<&Path>) -> Result<()> {
    Ok(login::print_for_app(folder).doing(|| "print the environment".into())?)
}

#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// `is_replacement` if an earlier watchdog of the cycle has died.
    Watchdog {
        cycle: CycleId,
        is_replacement: bool,
    },
    Sweeper(SweepId),
    Dispatcher(AgentId),
    LateDelivery(SessionId),
    /// Tries a host that was out of reach, so that no command has to wait for that.
    Reconnect(String),
}

pub trait Spawner: Sync {
    /// Starts the job's process, and hands it the lock that makes it the job's owner. Returns its
    /// pid.
    fn spawn(&self, paths: &Paths, job: &Job, lock: File) -> Result<i32>;
}

/// The `selfcycle` program, which runs watchdogs, launchers and sweepers.
#[derive(Clone)]
pub struct Program(PathBuf);

impl Program {
    /// The file that this process was started from.
    pub fn own() -> Result<Program> {
        let path = std::env::current_exe().doing(|| "find our own program".into())?;
        // macOS gives the link that was run, where Linux gives the file.
        Ok(Program(path.canonicalize().unwrap_or(path)))
    }

    /// For the app, which is installed in the same folder as the command line.
    pub fn beside_own() -> Result<Program> {
        Ok(Program(Program::own()?.0.with_file_name("selfcycle")))
    }

    /// Has this program do what would need a `fork` in the calling process.
    pub fn make_every_fork(&self) {
        let program = self.clone();
        detach::never_fork(move || program.path());
    }

    /// Has recovery run if this process dies, so that its job needs neither the app nor a later
    /// command. `None` if no shell could be started, which leaves the job to those.
    pub(crate) fn guard(&self, paths: &Paths) -> Option<Guard> {
        // An upgrade may have removed this version's folder by then.
        let script = format!(
            r#"[ -x "$0" ] && exec "$0" {RECOVER_COMMAND} "$1"; exec selfcycle {RECOVER_COMMAND} "$1""#
        );
        Guard::start(&script, &[self.0.as_os_str(), paths.state.as_os_str()]).ok()
    }

    /// Where the program was when this process started.
    pub fn original_path(&self) -> &Path {
        &self.0
    }

    /// Where the program is now. An upgrade may remove this version's folder, and put the next
    /// version on the PATH.
    pub fn path(&self) -> PathBuf {
        which::which(&self.0)
            .or_else(|_| which::which("selfcycle"))
            .unwrap_or(self.0.clone())
    }
}

/// For a process that ends by itself. Any error that it ended on would stop its replacement too.
pub(crate) fn dismiss(guard: Option<Guard>) {
    if let Some(guard) = guard {
        guard.dismiss();
    }
}

impl Spawner for Program {
    fn spawn(&self, paths: &Paths, job: &Job, lock: File) -> Result<i32> {
        let mut command = Command::new(self.path());
        match job {
            Job::Watchdog {
                cycle,
                is_replacement,
            } => {
                command
                    .arg(WATCHDOG_COMMAND)
                    .arg(&paths.state)
                    .arg(cycle.as_str());
                if *is_replacement {
                    command.arg("--revived");
                }
            }
            Job::Sweeper(sweep) => {
                command
                    .arg(SWEEPER_COMMAND)
                    .arg(&paths.state)
                    .arg(sweep.as_str());
            }
            Job::Dispatcher(agent) => {
                command
                    .arg(DISPATCHER_COMMAND)
                    .arg(&paths.state)
                    .arg(agent.as_str());
            }
            Job::Reconnect(host) => {
                command.arg(RECONNECT_COMMAND).arg(&paths.state).arg(host);
            }
            Job::LateDelivery(session) => {
                command
                    .arg(LATE_DELIVERY_COMMAND)
                    .arg(&paths.state)
                    .arg(session.as_str());
            }
        }
        Ok(detach::spawn(command, lock).doing(|| format!("start {}", self.0.display()))?)
    }
}

/// Starts a watchdog, and records it as the cycle's owner. `deaths` counts the cycle's earlier
/// watchdogs.
///
/// Fails only if no watchdog was started.
pub(crate) async fn start_watchdog(
    store: &Store,
    spawner: &dyn Spawner,
    cycle: &CycleId,
    lock: File,
    deaths: u32,
) -> Result<()> {
    let is_replacement = deaths > 0;
    let pid = spawner.spawn(
        &store.paths,
        &Job::Watchdog {
            cycle: cycle.clone(),
            is_replacement,
        },
        lock,
    )?;
    let event = if is_replacement {
        NewEvent::plain(
            Level::Warn,
            &format!("the watchdog had died; pid {pid} takes over"),
        )
    } else {
        NewEvent::plain(Level::Info, &format!("the watchdog is pid {pid}"))
    };
    // The watchdog has the lock and may be acting already, so the cycle is armed whatever happens
    // here.
    if let Err(error) = store
        .journal
        .set_watchdog(cycle, ProcessId::of(pid), deaths, event)
        .await
    {
        tracing::error!("[{cycle}] watchdog {pid} could not be recorded: {error}");
    }
    Ok(())
}
