use std::io;

use serde::Serialize;
use ts_rs::TS;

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
    #[error(transparent)]
    Store(#[from] selfcycle_store::Error),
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
        Failure {
            refused: matches!(error, Error::Refused(_)),
            message: error.to_string(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::from(&error)
    }
}

impl From<selfcycle_system::Error> for Error {
    fn from(error: selfcycle_system::Error) -> Error {
        match error {
            selfcycle_system::Error::BadInput(why) => Error::Usage(why),
            selfcycle_system::Error::PromptTooLarge => Error::Refused(error.to_string()),
            selfcycle_system::Error::Config(why) => Error::Config(why),
            selfcycle_system::Error::Io { doing, source } => Error::Io { doing, source },
        }
    }
}
