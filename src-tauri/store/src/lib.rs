//! What Selfcycle keeps on disk: the journal, and the owner-only files that hold secrets.

mod error;
pub mod journal;
pub mod mailbox;
pub mod pane_locks;
pub mod plan;

pub use error::{Error, Result};
