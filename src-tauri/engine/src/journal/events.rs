//! The log: what was decided, beside what was observed.

use std::fmt;

use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, Sqlite, Transaction};
use ts_rs::TS;

use super::{Journal, from_word};
use crate::redact::Redactor;
use crate::{Result, clock};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Level {
    Info,
    Warn,
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        })
    }
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export, rename = "LogEvent")]
pub struct Event {
    pub id: i64,
    pub cycle: Option<String>,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    pub level: Level,
    pub message: String,
    pub seen: Option<String>,
    pub excerpt: Option<String>,
}

/// An event to write. Text can enter one only through a [`Redactor`].
pub struct Entry<'a> {
    redactor: &'a Redactor,
    level: Level,
    message: String,
    seen: Option<String>,
    excerpt: Option<String>,
}

impl<'a> Entry<'a> {
    pub fn new(redactor: &'a Redactor, level: Level, message: &str) -> Entry<'a> {
        Entry { redactor, level, message: redactor.redact(message), seen: None, excerpt: None }
    }

    pub fn seen(self, seen: &str) -> Entry<'a> {
        Entry { seen: Some(self.redactor.redact(seen)), ..self }
    }

    pub fn excerpt(self, excerpt: &str) -> Entry<'a> {
        Entry { excerpt: Some(self.redactor.redact(excerpt)).filter(|text| !text.is_empty()), ..self }
    }

    fn copy_to_text_log(&self, cycle: Option<&str>) {
        let mut line = format!("[{}] {}", cycle.unwrap_or("-"), self.message);
        line.extend(self.seen.iter().map(|seen| format!(" (seen: {seen})")));
        line.extend(
            self.excerpt.iter().flat_map(|excerpt| excerpt.lines()).map(|row| format!("\n    | {row}")),
        );
        match self.level {
            Level::Info => tracing::info!("{line}"),
            Level::Warn => tracing::warn!("{line}"),
            Level::Error => tracing::error!("{line}"),
        }
    }
}

/// Commits `change` together with the events that tell of it.
pub(super) async fn commit(
    mut change: Transaction<'_, Sqlite>,
    cycle: Option<&str>,
    entries: &[Entry<'_>],
) -> Result<()> {
    for entry in entries {
        sqlx::query(
            "INSERT INTO events (cycle, at, level, message, seen, excerpt) VALUES (?, ?, ?, ?, ?, ?)",
        )
        .bind(cycle)
        .bind(clock::now().0)
        .bind(entry.level.to_string())
        .bind(&entry.message)
        .bind(&entry.seen)
        .bind(&entry.excerpt)
        .execute(&mut *change)
        .await?;
    }
    change.commit().await?;
    // Only now, because followers take a line there as the sign to read the journal.
    entries.iter().for_each(|entry| entry.copy_to_text_log(cycle));
    Ok(())
}

impl Journal {
    pub async fn log(&self, cycle: Option<&str>, entry: Entry<'_>) -> Result<()> {
        commit(self.begin().await?, cycle, &[entry]).await
    }

    /// The last `most` events after the one with id `after`, oldest first.
    pub async fn events(&self, cycle: Option<&str>, after: i64, most: u32) -> Result<Vec<Event>> {
        let query = match cycle {
            Some(_) => "SELECT * FROM events WHERE cycle = ?1 AND id > ?2 ORDER BY id DESC LIMIT ?3",
            None => "SELECT * FROM events WHERE id > ?2 ORDER BY id DESC LIMIT ?3",
        };
        let newest_first = sqlx::query(query).bind(cycle).bind(after).bind(most).try_map(event);
        Ok(newest_first.fetch_all(&self.pool).await?.into_iter().rev().collect())
    }
}

fn event(row: SqliteRow) -> Result<Event, sqlx::Error> {
    Ok(Event {
        id: row.try_get("id")?,
        cycle: row.try_get("cycle")?,
        at: row.try_get("at")?,
        level: from_word(row.try_get("level")?)?,
        message: row.try_get("message")?,
        seen: row.try_get("seen")?,
        excerpt: row.try_get("excerpt")?,
    })
}
