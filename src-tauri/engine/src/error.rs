use std::io;
use std::path::PathBuf;

use serde::Serialize;
use ts_rs::TS;

use crate::journal::file::explain;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was armed, and the pane is as it was.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Usage(String),
    /// The launcher could not start the agent.
    #[error("{0}")]
    Launch(String),
    #[error("bad config: {0}")]
    Config(String),
    #[error("cannot open the journal at {}: {}", path.display(), explain(source))]
    OpenJournal { path: PathBuf, source: sqlx::Error },
    #[error("the journal failed: {}", explain(.0))]
    Journal(#[from] sqlx::Error),
    #[error("the journal has been set aside or removed; run the command again")]
    JournalReplaced,
    /// Says where the old one is.
    #[error("{0}")]
    JournalRenewed(String),
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
}

/// An error as the window gets it.
#[derive(Debug, Serialize, TS)]
#[ts(export)]
pub struct Failure {
    /// Nothing was armed, and the pane is as it was.
    refused: bool,
    message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Failure {
        Failure { refused: matches!(error, Error::Refused(_)), message: error.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::from(&error)
    }
}

pub(crate) trait Doing<T> {
    /// Names the activity that failed, to follow "cannot".
    fn doing(self, activity: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, activity: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Io { doing: activity(), source: source.into() })
    }
}
