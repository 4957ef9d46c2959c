//! One row for each sweep.

use selfcycle_cycle::{AgentId, ArmedBy, CycleId, CycleMode, Rule, SessionId, SweepId, Time};
use selfcycle_mux::Address;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, SqliteExecutor};
use ts_rs::TS;

use super::cycles::Cycle;
use super::events::{NewEvent, commit_with_events};
use super::{Journal, rows};
use crate::outdated::OutdatedCause;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum SweepKind {
    Refresh,
    Pause,
    Resume,
    /// Prompts the agents that stopped on an API error.
    Continue,
    /// Brings back the lost agents.
    Restore,
    Park,
    /// Gives each agent the same prompt.
    Send,
}

impl SweepKind {
    /// The kind of cycle that each agent of the sweep gets.
    pub fn mode(self) -> CycleMode {
        match self {
            SweepKind::Refresh | SweepKind::Restore => CycleMode::Refresh,
            SweepKind::Park => CycleMode::Park,
            SweepKind::Pause => CycleMode::Pause,
            SweepKind::Resume => CycleMode::Resume,
            SweepKind::Continue | SweepKind::Send => CycleMode::Send,
        }
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Sweep {
    pub id: SweepId,
    pub kind: SweepKind,
    pub rule: Option<Rule>,
    /// `None` for a sweep from a release that did not record this.
    #[sqlx(json(nullable))]
    pub armed_by: Option<ArmedBy>,
    #[sqlx(json)]
    pub members: Vec<Member>,
    #[sqlx(json)]
    pub skipped: Vec<SkippedAgent>,
    pub aborted: bool,
    pub sweeper_deaths: u32,
    pub armed_at: Time,
    pub ended_at: Option<Time>,
}

/// An agent that was asked for, and that the sweep leaves alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct SkippedAgent {
    pub pane: Option<String>,
    pub name: String,
    pub why: String,
}

/// An agent that the sweep acts on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// `None` for an agent that had not said which conversation it is on.
    #[serde(default)]
    pub agent: Option<AgentId>,
    /// The pane's id and address. `None` until a restore has opened a pane.
    pub pane: Option<(String, Address)>,
    pub session_id: SessionId,
    pub name: String,
    /// Why the sweep is for this agent, as a sentence for people.
    pub why: String,
    /// Why the agent needed a restart when the sweep began.
    #[serde(default)]
    pub outdated: Vec<OutdatedCause>,
    /// This agent armed the sweep, so it goes last.
    #[serde(rename = "drives")]
    pub is_caller: bool,
    pub passed_over: Option<PassedOver>,
    /// A restore has opened `pane` for the agent.
    #[serde(default)]
    pub has_new_pane: bool,
}

/// Why a member gets no cycle. Stored as a pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, bool)", into = "(String, bool)")]
pub struct PassedOver {
    pub reason: String,
    /// The agent no longer needed the cycle, so this is no failure.
    pub is_ok: bool,
}

impl PassedOver {
    pub fn not_needed(reason: &str) -> PassedOver {
        PassedOver {
            reason: reason.into(),
            is_ok: true,
        }
    }

    pub fn failed(reason: &str) -> PassedOver {
        PassedOver {
            reason: reason.into(),
            is_ok: false,
        }
    }
}

impl From<(String, bool)> for PassedOver {
    fn from((reason, is_ok): (String, bool)) -> PassedOver {
        PassedOver { reason, is_ok }
    }
}

impl From<PassedOver> for (String, bool) {
    fn from(passed_over: PassedOver) -> (String, bool) {
        (passed_over.reason, passed_over.is_ok)
    }
}

impl Journal {
    pub async fn insert_sweep(&self, sweep: &Sweep, event: NewEvent<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query(
            "INSERT INTO sweeps (id, kind, rule, armed_by, members, skipped, armed_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(&sweep.id)
        .bind(sweep.kind)
        .bind(sweep.rule)
        .bind(sweep.armed_by.as_ref().map(Json))
        .bind(Json(&sweep.members))
        .bind(Json(&sweep.skipped))
        .bind(sweep.armed_at)
        .execute(&mut *transaction)
        .await?;
        commit_with_events(transaction, None, &[event.about_sweep(&sweep.id)]).await
    }

    /// The newest `most` sweeps and every open sweep, newest first.
    pub async fn recent_sweeps(&self, most: u32) -> Result<Vec<Sweep>> {
        let query = sqlx::query(select!(
            sweeps,
            "WHERE seq IN (SELECT seq FROM (SELECT seq FROM sweeps ORDER BY seq DESC LIMIT ?)
                           UNION SELECT seq FROM sweeps INDEXED BY open_sweeps WHERE ended_at IS NULL)
             ORDER BY seq DESC"
        ));
        Ok(rows::decode_known(
            "sweep",
            query.bind(most).fetch_all(&self.pool).await?,
        ))
    }

    pub async fn open_sweeps(&self) -> Result<Vec<Sweep>> {
        self.recent_sweeps(0).await
    }

    pub async fn sweep(&self, id: &SweepId) -> Result<Option<Sweep>> {
        find_sweep(&self.pool, id).await
    }

    /// In the order in which they were armed.
    pub async fn cycles_of_sweep(&self, id: &SweepId) -> Result<Vec<Cycle>> {
        find_cycles_of(&self.pool, id).await
    }

    /// Records the sweep's members, how often its sweeper has died, and its end if it has one.
    pub async fn update_sweep(&self, sweep: &Sweep, event: NewEvent<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query(
            "UPDATE sweeps
             SET members = ?, sweeper_deaths = ?, ended_at = ?
             WHERE id = ? AND ended_at IS NULL",
        )
        .bind(Json(&sweep.members))
        .bind(sweep.sweeper_deaths)
        .bind(sweep.ended_at)
        .bind(&sweep.id)
        .execute(&mut *transaction)
        .await?;
        commit_with_events(transaction, None, &[event.about_sweep(&sweep.id)]).await
    }

    pub async fn abort_sweep(&self, id: &SweepId, event: NewEvent<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query("UPDATE sweeps SET aborted = 1 WHERE id = ? AND ended_at IS NULL")
            .bind(id)
            .execute(&mut *transaction)
            .await?;
        commit_with_events(transaction, None, &[event.about_sweep(id)]).await
    }

    /// Gives the cycle one of the sweep's slots, if `has_free_slot` says so of the sweep's cycles.
    /// The question is asked under the write lock, so two cycles never get the same slot.
    pub async fn take_sweep_slot(
        &self,
        sweep: &SweepId,
        cycle: &CycleId,
        has_free_slot: impl FnOnce(&[Cycle]) -> bool,
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let is_running = find_sweep(&mut *transaction, sweep)
            .await?
            .is_some_and(|sweep| !sweep.aborted);
        if !is_running || !has_free_slot(&find_cycles_of(&mut *transaction, sweep).await?) {
            return Ok(false);
        }
        sqlx::query("UPDATE cycles SET admitted = 1 WHERE id = ?")
            .bind(cycle)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(true)
    }
}

async fn find_sweep(connection: impl SqliteExecutor<'_>, id: &SweepId) -> Result<Option<Sweep>> {
    let query = sqlx::query_as(select!(sweeps, "WHERE id = ?")).bind(id);
    match query.fetch_optional(connection).await {
        Err(sqlx::Error::ColumnDecode { .. }) => Err(Error::UnreadableSweep(id.clone())),
        found => Ok(found?),
    }
}

async fn find_cycles_of(
    connection: impl SqliteExecutor<'_>,
    sweep: &SweepId,
) -> Result<Vec<Cycle>> {
    let query = sqlx::query(select!(cycles, "WHERE spec ->> 'sweep' = ? ORDER BY seq"));
    Ok(rows::decode_known(
        "cycle",
        query.bind(sweep).fetch_all(connection).await?,
    ))
}
