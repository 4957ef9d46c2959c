//! What can go wrong with the store, and what a person can do about it.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_cycle::{CycleId, SweepId};
use sqlx::migrate::MigrateError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the journal at {}: {}", path.display(), explain(source))]
    OpenJournal { path: PathBuf, source: sqlx::Error },
    #[error("the journal failed: {}", explain(.0))]
    Journal(#[from] sqlx::Error),
    #[error("the journal has been set aside or removed; run the command again")]
    JournalReplaced,
    /// Says where the damaged journal is now.
    #[error("{0}")]
    JournalRenewed(String),
    #[error("a newer Selfcycle has written cycle {0}; upgrade this one")]
    UnreadableCycle(CycleId),
    #[error("a newer Selfcycle has written sweep {0}; upgrade this one")]
    UnreadableSweep(SweepId),
    #[error(transparent)]
    System(#[from] selfcycle_system::Error),
}

impl Error {
    pub fn is_newer_journal(&self) -> bool {
        matches!(self, Error::OpenJournal { source, .. } if Fault::of(source) == Fault::Newer)
    }
}

/// How long to wait while another process has the journal locked.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(PartialEq)]
pub enum Fault {
    Damaged,
    Newer,
    Full,
    ReadOnly,
    Busy,
    Other,
}

impl Fault {
    pub fn of(error: &sqlx::Error) -> Fault {
        match error {
            // SQLite's primary result codes.
            sqlx::Error::Database(error) => {
                match error
                    .code()
                    .and_then(|code| code.parse::<u32>().ok())
                    .map(|code| code & 0xff)
                {
                    Some(11 | 26) => Fault::Damaged,
                    Some(10 | 13) => Fault::Full,
                    Some(8 | 14) => Fault::ReadOnly,
                    Some(5) => Fault::Busy,
                    _ => Fault::Other,
                }
            }
            sqlx::Error::Migrate(error) => match &**error {
                MigrateError::VersionMissing(_) => Fault::Newer,
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                    Fault::of(error)
                }
                _ => Fault::Other,
            },
            sqlx::Error::Io(error) => match error.kind() {
                io::ErrorKind::TimedOut => Fault::Busy,
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Fault::Full,
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    Fault::ReadOnly
                }
                _ => Fault::Other,
            },
            _ => Fault::Other,
        }
    }
}

/// The cause, and what to do about it.
fn explain(error: &sqlx::Error) -> String {
    let cause = error
        .as_database_error()
        .map_or_else(|| error.to_string(), |error| error.message().into());
    match Fault::of(error) {
        Fault::Newer => "a newer Selfcycle has written it; upgrade this one".into(),
        Fault::Damaged => format!("it is damaged ({cause}); `selfcycle doctor` sets it aside"),
        Fault::Full => {
            format!(
                "the disk is full or failing ({cause}); free some space, then run `selfcycle \
                 doctor`"
            )
        }
        Fault::ReadOnly => {
            format!("it cannot be written ({cause}); make it and its folder writable")
        }
        Fault::Busy => {
            format!(
                "another program has kept it locked for {} s; close that",
                BUSY_TIMEOUT.as_secs()
            )
        }
        Fault::Other => format!("{cause}; run `selfcycle doctor`"),
    }
}
