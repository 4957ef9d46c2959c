//! Reading the log. SQLite does the filtering, so memory does not grow with the log.

use selfcycle_cycle::{AgentId, CycleId, CycleState, SweepId};
use selfcycle_mux::Address;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, QueryBuilder, Sqlite};
use ts_rs::TS;

use super::Journal;
use super::events::Level;
use crate::Result;

/// SQLite refuses a pattern of over 50,000 bytes, and our patterns take up to 14 for a character.
pub const LONGEST_SEARCH: usize = 3000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export, rename = "LogEvent")]
pub struct Event {
    /// Counts up on each machine by itself.
    pub id: i64,
    /// Null for this machine.
    pub host: Option<String>,
    pub cycle: Option<CycleId>,
    /// The agent of the cycle, or the agent that an event of no cycle is about.
    pub agent_id: Option<AgentId>,
    /// The name that this agent has now.
    pub name: Option<String>,
    /// The sweep that an event of no cycle is about.
    pub sweep: Option<SweepId>,
    /// The `key` of the cycle's pane.
    pub pane_key: Option<String>,
    /// On a step of a cycle: the state that the step led to.
    pub state: Option<CycleState>,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    pub level: Level,
    pub message: String,
    pub seen: Option<String>,
    pub excerpt: Option<String>,
}

/// Which events to read. The default is all of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(export)]
pub struct LogFilter {
    pub cycle: Option<CycleId>,
    pub agent: Option<AgentId>,
    /// Only events of this level or worse.
    pub level: Level,
    /// Only events that have this text, in any case: in themselves, their agent's name or their cycle's prompt.
    pub text: String,
    /// Only events that are worth a notification.
    pub notices_only: bool,
    /// The machine whose log to read, if neither `cycle` nor `agent` names a machine.
    pub host: Option<String>,
}

/// An event as stored. A state or an address from a newer version must not hide the event.
#[derive(FromRow)]
struct EventRow {
    id: i64,
    cycle: Option<CycleId>,
    agent: Option<AgentId>,
    name: Option<String>,
    sweep: Option<SweepId>,
    address: Option<String>,
    state: Option<String>,
    at: i64,
    level: Level,
    message: String,
    seen: Option<String>,
    excerpt: Option<String>,
}

const COLUMNS: &str =
    "events.id, cycle, coalesce(cycles.agent, events.agent) AS agent, sweep, address,
                       events.state, at, level, message, seen, excerpt,
                       (SELECT coalesce(name, folder || '~' || id) FROM agents
                        WHERE id = coalesce(cycles.agent, events.agent)) AS name";

impl Journal {
    /// The last `most` matching events before the event with the id `before`, oldest first.
    pub async fn last_events(
        &self,
        filter: &LogFilter,
        before: Option<i64>,
        most: u32,
    ) -> Result<Vec<Event>> {
        let mut query = QueryBuilder::new("");
        push_select(&mut query, COLUMNS, filter);
        query
            .push(" AND events.id < ")
            .push_bind(before.unwrap_or(i64::MAX));
        query
            .push(" ORDER BY events.id DESC LIMIT ")
            .push_bind(most);
        let rows: Vec<EventRow> = query.build_query_as().fetch_all(&self.pool).await?;
        Ok(rows.into_iter().rev().map(Event::from).collect())
    }

    /// The first `most` matching events after the event with the id `after`, oldest first.
    pub async fn events_after(
        &self,
        filter: &LogFilter,
        after: i64,
        most: u32,
    ) -> Result<Vec<Event>> {
        let mut query = QueryBuilder::new("");
        push_select(&mut query, COLUMNS, filter);
        query.push(" AND events.id > ").push_bind(after);
        query.push(" ORDER BY events.id LIMIT ").push_bind(most);
        let rows: Vec<EventRow> = query.build_query_as().fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(Event::from).collect())
    }

    /// The id of the oldest of the last `most` matching events.
    pub async fn first_of_last_events(&self, filter: &LogFilter, most: u32) -> Result<Option<i64>> {
        let mut query = QueryBuilder::new("SELECT min(id) FROM (");
        push_select(&mut query, "events.id", filter);
        query
            .push(" ORDER BY events.id DESC LIMIT ")
            .push_bind(most)
            .push(")");
        Ok(query.build_query_scalar().fetch_one(&self.pool).await?)
    }

    /// The id of the newest event, or 0 if the log is empty.
    pub async fn last_event_id(&self) -> Result<i64> {
        Ok(
            sqlx::query_scalar("SELECT coalesce(max(id), 0) FROM events")
                .fetch_one(&self.pool)
                .await?,
        )
    }

    /// The id of the last event that the person has been notified of.
    pub async fn last_notified(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT last_event FROM notified")
            .fetch_one(&self.pool)
            .await?)
    }

    pub async fn set_last_notified(&self, event: i64) -> Result<()> {
        sqlx::query("UPDATE notified SET last_event = ?")
            .bind(event)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

fn push_select(query: &mut QueryBuilder<Sqlite>, columns: &str, filter: &LogFilter) {
    query.push(format_args!(
        "SELECT {columns} FROM events LEFT JOIN cycles ON cycles.id = cycle WHERE true"
    ));
    if let Some(cycle) = &filter.cycle {
        query.push(" AND cycle = ").push_bind(cycle.clone());
    }
    if let Some(agent) = &filter.agent {
        query
            .push(" AND coalesce(cycles.agent, events.agent) = ")
            .push_bind(agent.clone());
    }
    if filter.notices_only {
        query.push(" AND notice");
    }
    query.push(match filter.level {
        Level::Info => "",
        Level::Warn => " AND level != 'info'",
        Level::Error => " AND level = 'error'",
    });
    if !filter.text.is_empty() {
        push_search(query, &filter.text);
    }
}

fn push_search(query: &mut QueryBuilder<Sqlite>, text: &str) {
    // LIKE is the faster of the two, but ignores the case of ASCII letters only.
    let (operator, pattern, suffix) = if text.is_ascii() {
        ("LIKE", like_pattern(text), r" ESCAPE '\'")
    } else {
        ("GLOB", glob_pattern(text), "")
    };
    query.push(" AND (false");
    let mut conditions = vec![
        ("message", ""),
        ("seen", ""),
        ("excerpt", ""),
        ("cycle", ""),
        ("level", ""),
        (
            "coalesce(cycles.agent, events.agent) IN (SELECT id FROM agents WHERE name",
            ")",
        ),
        ("cycle IN (SELECT id FROM cycles WHERE prompt", ")"),
    ];
    // Working out each line's local time is slow, so only a text that could be a time is compared with it.
    if text.contains(':')
        && text
            .chars()
            .all(|letter| letter == ':' || letter.is_ascii_digit())
    {
        conditions.push(("time(at / 1000, 'unixepoch', 'localtime')", ""));
    }
    for (start, end) in conditions {
        query
            .push(format_args!(" OR {start} {operator} "))
            .push_bind(pattern.clone())
            .push(suffix)
            .push(end);
    }
    query.push(")");
}

fn like_pattern(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('%', r"\%")
        .replace('_', r"\_");
    format!("%{escaped}%")
}

/// Each letter becomes a class of its cases, as in `*[éÉ]*`.
fn glob_pattern(text: &str) -> String {
    let mut pattern = String::from("*");
    for character in text.chars() {
        if character.is_alphabetic() || "*?[".contains(character) {
            let cases = [
                character.to_lowercase().to_string(),
                character.to_uppercase().to_string(),
            ];
            // The upper case of `ß` is two letters, which a class cannot hold.
            let single_letters: String = cases
                .into_iter()
                .filter(|case| case.chars().count() == 1)
                .collect();
            pattern += &format!("[{character}{single_letters}]");
        } else {
            pattern.push(character);
        }
    }
    pattern + "*"
}

impl From<EventRow> for Event {
    fn from(row: EventRow) -> Event {
        let address = row
            .address
            .and_then(|json| serde_json::from_str::<Address>(&json).ok());
        Event {
            id: row.id,
            host: None,
            cycle: row.cycle,
            agent_id: row.agent,
            name: row.name,
            sweep: row.sweep,
            pane_key: address.map(|address| address.handle().key()),
            state: row.state.and_then(|word| word.parse().ok()),
            at: row.at,
            level: row.level,
            message: row.message,
            seen: row.seen,
            excerpt: row.excerpt,
        }
    }
}
