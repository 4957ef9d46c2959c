//! This crate's error type, and a way to add context to an I/O error.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A prompt file that cannot be used.
    #[error("{0}")]
    BadInput(String),
    #[error(
        "the prompt is too large: the limit is 100 KB (102,400 bytes); put the text in a file \
         and name that"
    )]
    PromptTooLarge,
    #[error("bad config: {0}")]
    Config(String),
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
}

pub trait Doing<T> {
    /// Names the activity that failed, to follow "cannot".
    fn doing(self, activity: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, activity: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|source| Error::Io {
            doing: activity(),
            source: source.into(),
        })
    }
}
