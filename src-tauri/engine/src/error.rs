//! Everything that a call can fail with.

use std::io;

use selfcycle_agent::Loss;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::refusal::{Refusal, RefusalKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Usage(String),
    /// The launcher could not start the agent.
    #[error("{0}")]
    Launch(String),
    /// Another machine has failed, or we cannot tell what it has done.
    #[error("{0}")]
    Host(String),
    #[error("bad config: {0}")]
    Config(String),
    #[error(transparent)]
    Store(selfcycle_store::Error),
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
}

impl Error {
    /// For a command that arms: an error that came before anything was armed is a refusal.
    pub fn into_refusal(self) -> Error {
        match self {
            Error::Store(_) | Error::Io { .. } => {
                RefusalKind::StoreFailed.because(self.to_string()).into()
            }
            other => other,
        }
    }
}

/// An error as data, for a caller in another process.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Failure {
    /// Set if the request was refused. Nothing was then armed, and the pane is as it was.
    pub refusal: Option<RefusalKind>,
    /// What a person would have to accept for the request to go ahead.
    pub losses: Vec<Loss>,
    pub message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let (refusal, losses) = match &error {
            Error::Refused(refusal) => (Some(refusal.kind), refusal.losses.clone()),
            _ => (None, Vec::new()),
        };
        Failure {
            refusal,
            losses,
            message: error.to_string(),
        }
    }
}

impl From<selfcycle_system::Error> for Error {
    fn from(error: selfcycle_system::Error) -> Error {
        match error {
            selfcycle_system::Error::BadInput(why) => Error::Usage(why),
            selfcycle_system::Error::PromptTooLarge => {
                RefusalKind::BadRequest.because(error.to_string()).into()
            }
            selfcycle_system::Error::Config(why) => Error::Config(why),
            selfcycle_system::Error::Io { doing, source } => Error::Io { doing, source },
        }
    }
}

impl From<selfcycle_store::Error> for Error {
    fn from(error: selfcycle_store::Error) -> Error {
        match error {
            selfcycle_store::Error::System(error) => error.into(),
            other => Error::Store(other),
        }
    }
}
