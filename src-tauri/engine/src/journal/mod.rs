//! The SQLite database that the CLI, the app, watchdogs and launchers share.
//!
//! Each write is one transaction that carries its own events, so the log never tells of a change
//! that did not happen.

mod chains;
mod cycles;
mod events;
mod sweeps;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{Row, Sqlite, SqlitePool, Transaction};

pub use chains::{Chain, Message, MessageState};
pub use cycles::{Abort, Advance, Cycle, LaunchRecord, NewCycle};
pub use events::{Entry, Event, Level, Span};
pub use sweeps::{Member, Sweep, failed_trial};

use crate::{Error, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Journal {
    pool: SqlitePool,
}

impl Journal {
    pub async fn open(path: &Path) -> Result<Journal> {
        Journal::connect(path).await.map_err(|source| Error::OpenJournal { path: path.into(), source })
    }

    async fn connect(path: &Path) -> Result<Journal, sqlx::Error> {
        // Neither switching to WAL nor migrating waits for another process that is doing the same.
        let setup = File::create(path.with_extension("setup-lock"))?;
        setup.lock()?;
        if !path.exists() {
            // SQLite gives its side files the same permissions.
            File::options().append(true).create(true).mode(0o600).open(path)?;
        }
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            // An intent must survive a power cut, or recovery could act twice.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(BUSY_TIMEOUT);
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
        let pool = pool.acquire_timeout(2 * BUSY_TIMEOUT).connect_with(options).await?;
        sqlx::migrate!().run(&pool).await?;
        Ok(Journal { pool })
    }

    pub async fn close(self) {
        self.pool.close().await;
    }

    /// SQLite's own verdict on the file, which is `ok` when it is sound.
    pub async fn integrity(&self) -> Result<String> {
        Ok(sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.pool).await?)
    }

    /// Takes the write lock at once, so that what it reads still holds when it writes.
    async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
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
