//! The SQLite database that the CLI, the app, watchdogs and launchers share.
//!
//! Each write is one transaction that carries its own events, so the log never tells of a change
//! that did not happen.

/// A query for whole rows of a table. With `*`, a newer version's migration would break every
/// statement that a running process has prepared.
macro_rules! select {
    (cycles, $rest:literal) => {
        concat!(
            "SELECT id, pane, address, spec, prompt, binding, state, reason, gate, proceed, admitted, progress,
             sighting, evidence, launch, watchdog, ended_at FROM cycles ",
            $rest
        )
    };
    (sweeps, $rest:literal) => {
        concat!("SELECT id, kind, rule, members, aborted, armed_at, ended_at FROM sweeps ", $rest)
    };
    (events, $rest:literal) => {
        concat!("SELECT events.id, cycle, address, events.state, at, level, message, seen, excerpt FROM events ", $rest)
    };
}

mod chains;
mod cycles;
mod events;
pub mod file;
mod sweeps;

use std::path::PathBuf;

pub use chains::{Chain, Message, MessageState};
pub use cycles::{Abort, Advance, Cycle, LaunchRecord, NewCycle};
pub use events::{Event, Level, NewEvent, Span};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, Sqlite, SqlitePool, Transaction};
pub use sweeps::{Member, Sweep, SweepKind, failed_trial, free_places};

use crate::Result;

#[derive(Clone)]
pub struct Journal {
    pool: SqlitePool,
    path: PathBuf,
    inode: u64,
}

impl Journal {
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// Takes the write lock at once, so that what it reads still holds when it writes.
    async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        self.still_in_place()?;
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }
}

/// An enum from the word that the journal and the JSON output both use for it.
fn from_word<T: serde::de::DeserializeOwned>(word: String) -> Result<T, sqlx::Error> {
    serde_json::from_value(word.into()).map_err(|error| sqlx::Error::Decode(error.into()))
}

fn json<T: serde::de::DeserializeOwned>(row: &SqliteRow, column: &str) -> Result<T, sqlx::Error> {
    let text = row.try_get::<Option<&str>, _>(column)?.unwrap_or("null");
    serde_json::from_str(text).map_err(|error| sqlx::Error::Decode(error.into()))
}
