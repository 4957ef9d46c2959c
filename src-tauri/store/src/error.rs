use std::io;
use std::path::PathBuf;
use std::time::Duration;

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
    #[error(transparent)]
    System(#[from] selfcycle_system::Error),
}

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
pub fn explain(error: &sqlx::Error) -> String {
    let cause = error
        .as_database_error()
        .map_or_else(|| error.to_string(), |error| error.message().into());
    match Fault::of(error) {
        Fault::Newer => "a newer Selfcycle has written it; upgrade this one".into(),
        Fault::Damaged => format!("it is damaged ({cause}); `selfcycle doctor` sets it aside"),
        Fault::Full => {
            format!(
                "the disk is full or failing ({cause}); free some space, then run `selfcycle doctor`"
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
