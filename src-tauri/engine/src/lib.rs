//! Everything that the CLI and the app can do, with no user interface of its own.
//!
//! [`Engine`] is the way in for both. [`watchdog`] and [`launcher`] are the bodies of the two
//! processes that a cycle starts, and [`sweeper`] that of a sweep's. They share nothing with their caller but the journal.

mod arm;
mod chain;
mod checkpoints;
mod control;
mod doctor;
mod duties;
mod error;
mod fleet;
pub mod launcher;
mod lookout;
mod message;
mod outdated;
mod proof;
mod recovery;
mod revival;
mod roster;
mod rules;
mod seat;
mod setup;
mod status;
pub mod supervisor;
mod sweep;
pub mod watchdog;

use std::path::PathBuf;

use selfcycle_store::journal::Journal;
use selfcycle_system::{Doing, log};

pub use arm::{Armed, DryRun, Request};
pub use chain::{StoredMessage, hook};
pub use checkpoints::CheckpointSummary;
pub use control::{Outcome, Selection};
pub use doctor::{Check, Report};
pub use duties::{ConfigNews, Happening, Maintenance};
pub use error::{Error, Failure, Result};
pub use fleet::{AgentState, AgentSummary, Fleet, PaneSummary};
pub use lookout::FleetWatcher;
pub use revival::ResumeBindingSummary;
pub use seat::{InstanceLock, IpcRequest, Role};
pub use selfcycle_agent::BindingSummary;
pub use selfcycle_agent::checkpoint::CheckpointState;
pub use selfcycle_cycle::{CycleMode, CycleState, When};
pub use selfcycle_mux::{MuxKind, credentials};
pub use selfcycle_store::journal::{Chain, Event, Level, Message, MessageState, Span, SweepKind};
pub use selfcycle_system::config::{Config, ConfigEdit};
pub use selfcycle_system::paths::Paths;
pub use selfcycle_system::prompt;
pub use selfcycle_system::shell::shell_words;
pub use selfcycle_system::wake::Wake;
pub use setup::{SetupReport, SetupState};
pub use status::CycleSummary;
pub use sweep::{Choice, SweepRequest, SweepSummary, Verdict, sweeper};

pub struct Engine {
    paths: Paths,
    journal: Journal,
    renewal: Option<String>,
    /// The `selfcycle` program, which runs watchdogs and launchers.
    program: PathBuf,
}

impl Engine {
    pub async fn open(paths: Paths, program: PathBuf) -> Result<Engine> {
        paths.create()?;
        log::write_to(paths.log());
        let (journal, renewal) = Journal::open_or_renew(&paths.journal()).await?;
        Ok(Engine {
            paths,
            journal,
            renewal,
            program,
        })
    }

    /// Fails if opening us had to set a damaged journal aside.
    pub fn ensure_journal_intact(&self) -> Result<()> {
        self.renewal
            .clone()
            .map_or(Ok(()), |news| Err(Error::JournalRenewed(news)))
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// The `selfcycle` program.
    pub fn program(&self) -> PathBuf {
        // An upgrade may remove this version's folder, and leave the next one on the PATH.
        which::which(&self.program)
            .or_else(|_| which::which("selfcycle"))
            .unwrap_or(self.program.clone())
    }

    /// The config as it is saved now.
    pub fn config(&self) -> Result<Config> {
        Ok(Config::load(&self.paths.config)?)
    }

    /// Wakes whenever any process writes to the journal.
    pub fn changes(&self) -> Wake {
        Wake::new(&self.paths.log())
    }
}

/// One thread is all that a command, a watchdog or a launcher needs.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .doing(|| "start the runtime".into())?)
}

/// The file that this process was started from.
pub fn own_program() -> Result<PathBuf> {
    Ok(std::env::current_exe().doing(|| "find our own program".into())?)
}
