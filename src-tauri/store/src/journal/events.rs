//! Writing the log: what was decided, beside what was observed.

use std::sync::LazyLock;

use selfcycle_cycle::{AgentId, CycleId, CycleState, SweepId};
use selfcycle_system::clock;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use sqlx::{Sqlite, Transaction};
use ts_rs::TS;

use super::Journal;
use crate::Result;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    PartialOrd,
    Serialize,
    Deserialize,
    TS,
    sqlx::Type,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum Level {
    #[default]
    Info,
    Warn,
    Error,
}

/// An event to write. Text can enter an event only through a [`Redactor`].
pub struct NewEvent<'a> {
    redactor: &'a Redactor,
    level: Level,
    message: String,
    seen: Option<String>,
    excerpt: Option<String>,
    state: Option<CycleState>,
    is_notice: bool,
    agent: Option<AgentId>,
    sweep: Option<SweepId>,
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
            is_notice: false,
            agent: None,
            sweep: None,
        }
    }

    /// For a message with no unredacted text of an agent's in it. Masks only this process's own
    /// secrets.
    pub fn plain(level: Level, message: &str) -> NewEvent<'a> {
        static OWN_SECRETS: LazyLock<Redactor> = LazyLock::new(Redactor::default);
        NewEvent::new(&OWN_SECRETS, level, message)
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Makes the event a step in its cycle's timeline, which led to this state.
    pub fn step(self, state: CycleState) -> NewEvent<'a> {
        NewEvent {
            state: Some(state),
            ..self
        }
    }

    /// Makes the event worth a notification. The config switches notifications on and off by
    /// `state`.
    pub fn notice_of(self, state: CycleState) -> NewEvent<'a> {
        NewEvent {
            is_notice: true,
            ..self.step(state)
        }
    }

    /// Puts an event of no cycle into this agent's history.
    pub fn about_agent(self, agent: &AgentId) -> NewEvent<'a> {
        NewEvent {
            agent: Some(agent.clone()),
            ..self
        }
    }

    pub fn about_sweep(self, sweep: &SweepId) -> NewEvent<'a> {
        NewEvent {
            sweep: Some(sweep.clone()),
            ..self
        }
    }

    /// Adds what was observed when the decision was made.
    pub fn seen(self, seen: &str) -> NewEvent<'a> {
        NewEvent {
            seen: Some(self.redactor.redact(seen)),
            ..self
        }
    }

    /// Adds text from the pane, from a draft or from a check's output.
    pub fn excerpt(self, excerpt: &str) -> NewEvent<'a> {
        let excerpt = self.redactor.redact(excerpt);
        NewEvent {
            excerpt: (!excerpt.is_empty()).then_some(excerpt),
            ..self
        }
    }

    /// `name` is the name of the agent that the event is about.
    fn copy_to_text_log(&self, cycle: Option<&CycleId>, name: Option<String>) {
        let name = name.map(|name| name + " ").unwrap_or_default();
        let cycle = cycle.map_or("-", CycleId::as_str);
        let mut line = format!("{name}[{cycle}] {}", self.message);
        if let Some(seen) = &self.seen {
            line += &format!(" (seen: {seen})");
        }
        for row in self.excerpt.as_deref().unwrap_or_default().lines() {
            line += &format!("\n    | {row}");
        }
        match self.level {
            Level::Info => tracing::info!("{line}"),
            Level::Warn => tracing::warn!("{line}"),
            Level::Error => tracing::error!("{line}"),
        }
    }
}

/// Commits the transaction together with the events that report its changes.
pub(super) async fn commit_with_events(
    mut transaction: Transaction<'_, Sqlite>,
    cycle: Option<&CycleId>,
    events: &[NewEvent<'_>],
) -> Result<()> {
    let mut names = Vec::new();
    for event in events {
        let name = sqlx::query_scalar(
            "INSERT INTO events (cycle, at, level, message, seen, excerpt, state, notice, agent,
                 sweep)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             RETURNING (SELECT coalesce(name, folder || '~' || id) FROM agents
                        WHERE id = coalesce((SELECT agent FROM cycles WHERE id = ?1), ?9))",
        )
        .bind(cycle)
        .bind(clock::now())
        .bind(event.level)
        .bind(&event.message)
        .bind(&event.seen)
        .bind(&event.excerpt)
        .bind(event.state)
        .bind(event.is_notice)
        .bind(&event.agent)
        .bind(&event.sweep)
        .fetch_one(&mut *transaction)
        .await?;
        names.push(name);
    }
    transaction.commit().await?;
    // After the commit, because a new line in the text log tells other processes to read the
    // journal.
    for (event, name) in events.iter().zip(names) {
        event.copy_to_text_log(cycle, name);
    }
    Ok(())
}

impl Journal {
    pub async fn log(&self, cycle: Option<&CycleId>, event: NewEvent<'_>) -> Result<()> {
        commit_with_events(self.begin().await?, cycle, &[event]).await
    }
}
