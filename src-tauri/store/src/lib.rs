//! What Selfcycle keeps on disk: the SQLite journal, owner-only files for secrets, and locks.
//!
//! This crate stores decisions, and makes almost none. The exception is which id and name an agent
//! gets, because that has to be settled inside one transaction.

mod error;
mod identity;
mod import;
pub mod journal;
mod known_agent;
pub mod locks;
pub mod mailbox;
mod outdated;
mod plan;
pub mod programs;
mod queue_file;
mod restart_files;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod store;
mod sweep_plan;

pub use error::{Error, Result};
pub use identity::{Presence, Sighting};
pub use known_agent::{AgentFlag, KnownAgent, Parking, RememberedAgent};
pub use outdated::{OutdatedCause, SettingChange};
pub use plan::Plan;
pub use queue_file::QueueFile;
pub use restart_files::RestartFiles;
pub use store::Store;
pub use sweep_plan::SweepPlan;

/// A new id for an agent, a cycle, a sweep or a message.
pub fn new_id<Id: From<String>>() -> Id {
    format!("{:08x}", fastrand::u32(..)).into()
}
