//! The log: what was decided, beside what was observed.

use std::fmt;

use selfcycle_cycle::{CycleState, Time};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, Sqlite, Transaction};
use ts_rs::TS;

use super::{Journal, from_word, json};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, TS)]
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
    /// The `key` of the cycle's pane.
    pub pane_key: Option<String>,
    /// Set on a step of a cycle: the state that it led to.
    pub state: Option<CycleState>,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    pub level: Level,
    pub message: String,
    pub seen: Option<String>,
    pub excerpt: Option<String>,
}

/// Which events to read.
#[derive(Clone, Debug, Default)]
pub struct Span<'a> {
    pub cycle: Option<&'a str>,
    /// Both are ids, and neither is included.
    pub after: i64,
    pub before: Option<i64>,
    /// Only those that are worth a notification.
    pub notices: bool,
}

/// An event to write. Text can enter one only through a [`Redactor`].
pub struct NewEvent<'a> {
    redactor: &'a Redactor,
    level: Level,
    message: String,
    seen: Option<String>,
    excerpt: Option<String>,
    state: Option<CycleState>,
    notice: bool,
}

impl<'a> NewEvent<'a> {
    pub fn new(redactor: &'a Redactor, level: Level, message: &str) -> NewEvent<'a> {
        NewEvent {
            redactor,
            level,
            message: redactor.redact(message),
            seen: None,
            excerpt: None,
            state: None,
            notice: false,
        }
    }

    /// Makes it a step of its cycle's timeline. With no cycle, says which kind of notice it is.
    pub fn step(self, state: CycleState) -> NewEvent<'a> {
        NewEvent {
            state: Some(state),
            ..self
        }
    }

    pub fn notice(self, worth_one: bool) -> NewEvent<'a> {
        NewEvent {
            notice: worth_one,
            ..self
        }
    }

    pub fn seen(self, seen: &str) -> NewEvent<'a> {
        NewEvent {
            seen: Some(self.redactor.redact(seen)),
            ..self
        }
    }

    pub fn excerpt(self, excerpt: &str) -> NewEvent<'a> {
        NewEvent {
            excerpt: Some(self.redactor.redact(excerpt)).filter(|text| !text.is_empty()),
            ..self
        }
    }

    fn copy_to_text_log(&self, cycle: Option<&str>) {
        let mut line = format!("[{}] {}", cycle.unwrap_or("-"), self.message);
        line.extend(self.seen.iter().map(|seen| format!(" (seen: {seen})")));
        line.extend(
            self.excerpt
                .iter()
                .flat_map(|excerpt| excerpt.lines())
                .map(|row| format!("\n    | {row}")),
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
    entries: &[NewEvent<'_>],
) -> Result<()> {
    for entry in entries {
        sqlx::query(
            "INSERT INTO events (cycle, at, level, message, seen, excerpt, state, notice)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(cycle)
        .bind(clock::now().0)
        .bind(entry.level.to_string())
        .bind(&entry.message)
        .bind(&entry.seen)
        .bind(&entry.excerpt)
        .bind(entry.state.map(|state| state.to_string()))
        .bind(entry.notice)
        .execute(&mut *change)
        .await?;
    }
    change.commit().await?;
    // Only now, because followers take a line there as the sign to read the journal.
    entries
        .iter()
        .for_each(|entry| entry.copy_to_text_log(cycle));
    Ok(())
}

impl Journal {
    pub async fn log(&self, cycle: Option<&str>, entry: NewEvent<'_>) -> Result<()> {
        commit(self.begin().await?, cycle, &[entry]).await
    }

    /// The last `most` events of the span, oldest first.
    pub async fn events(&self, span: &Span<'_>, most: u32) -> Result<Vec<Event>> {
        let query = match span.cycle {
            Some(_) => {
                select!(
                    events,
                    "JOIN cycles ON cycles.id = cycle
                 WHERE cycle = ?1 AND events.id > ?2 AND events.id < ?3 AND notice >= ?4
                 ORDER BY events.id DESC LIMIT ?5"
                )
            }
            None => {
                select!(
                    events,
                    "LEFT JOIN cycles ON cycles.id = cycle
                 WHERE events.id > ?2 AND events.id < ?3 AND notice >= ?4 ORDER BY events.id DESC LIMIT ?5"
                )
            }
        };
        let query = sqlx::query(query)
            .bind(span.cycle)
            .bind(span.after)
            .bind(span.before.unwrap_or(i64::MAX));
        let newest_first = query.bind(span.notices).bind(most).try_map(event);
        Ok(newest_first
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .rev()
            .collect())
    }

    /// Removes the cycles that ended before `time` with their events, and older events of no cycle.
    pub async fn forget_before(&self, time: Time) -> Result<()> {
        let mut change = self.begin().await?;
        for removal in [
            "DELETE FROM cycles WHERE ended_at < ?",
            "DELETE FROM sweeps WHERE armed_at < ? AND ended_at IS NOT NULL",
            "DELETE FROM events WHERE cycle IS NULL AND at < ?",
        ] {
            sqlx::query(removal)
                .bind(time.0)
                .execute(&mut *change)
                .await?;
        }
        Ok(change.commit().await?)
    }
}

fn event(row: SqliteRow) -> Result<Event, sqlx::Error> {
    Ok(Event {
        id: row.try_get("id")?,
        cycle: row.try_get("cycle")?,
        pane_key: json::<Option<Address>>(&row, "address")?.map(|address| address.file_name()),
        state: row
            .try_get::<Option<String>, _>("state")?
            .map(from_word)
            .transpose()?,
        at: row.try_get("at")?,
        level: from_word(row.try_get("level")?)?,
        message: row.try_get("message")?,
        seen: row.try_get("seen")?,
        excerpt: row.try_get("excerpt")?,
    })
}
