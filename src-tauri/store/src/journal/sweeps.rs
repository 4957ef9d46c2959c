//! One row for each sweep, and the gate that lets its restarts go a few at a time.

use std::fmt;

use selfcycle_cycle::{CycleMode, CycleState, Time};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{Row, SqliteExecutor};
use ts_rs::TS;

use super::cycles::{self, Cycle};
use super::events::{NewEvent, commit};
use super::{Journal, from_word, json};
use crate::Result;

#[derive(Clone, Debug)]
pub struct Sweep {
    pub id: String,
    pub kind: SweepKind,
    pub rule: Option<String>,
    pub members: Vec<Member>,
    pub aborted: bool,
    pub armed_at: Time,
    pub ended_at: Option<Time>,
}

/// An agent that the sweep acts on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// `None` until a restore has opened one.
    pub pane: Option<(String, Address)>,
    pub session_id: String,
    pub name: String,
    pub why: String,
    /// It armed the sweep, so it goes last.
    pub drives: bool,
    /// Why it gets no cycle, and whether that is as it should be.
    pub passed_over: Option<(String, bool)>,
}

/// The first restart if it failed, or any that left its agent down. No other may then go.
pub fn failed_trial(cycles: &[Cycle]) -> Option<&Cycle> {
    let restarted = || {
        cycles
            .iter()
            .filter(|cycle| cycle.progress.has_restarted() && !cycle.spec.revives)
    };
    let first = restarted()
        .filter(|cycle| cycle.state.is_final() && cycle.state != CycleState::Aborted)
        .min_by_key(|cycle| cycle.ended_at);
    first
        .filter(|cycle| cycle.state != CycleState::Done)
        .or_else(|| restarted().find(|cycle| cycle.left_agent_down()))
}

/// How many places the others of its sweep leave. Until a restart is done, there is one in all.
pub fn free_places(cycle: &Cycle, cycles: &[Cycle]) -> usize {
    if failed_trial(cycles).is_some() {
        return 0;
    }
    let proven = cycle.spec.revives || cycles.iter().any(|other| other.state == CycleState::Done);
    let others = cycles
        .iter()
        .filter(|other| other.admitted && other.ended_at.is_none() && other.id != cycle.id);
    let taken = others
        .filter(|other| !proven || other.is_under_way())
        .count();
    let places = if proven { cycle.spec.limits.at_once } else { 1 };
    places.saturating_sub(taken)
}

impl Journal {
    pub async fn insert_sweep(&self, sweep: &Sweep, entry: NewEvent<'_>) -> Result<()> {
        let mut change = self.begin().await?;
        sqlx::query(
            "INSERT INTO sweeps (id, kind, rule, members, armed_at) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(&sweep.id)
        .bind(sweep.kind.to_string())
        .bind(&sweep.rule)
        .bind(Json(&sweep.members))
        .bind(sweep.armed_at.0)
        .execute(&mut *change)
        .await?;
        commit(change, None, &[entry]).await
    }

    /// The newest `most` and every open one, newest first.
    pub async fn recent_sweeps(&self, most: u32) -> Result<Vec<Sweep>> {
        let query = sqlx::query(select!(
            sweeps,
            "WHERE ended_at IS NULL OR seq IN (SELECT seq FROM sweeps ORDER BY seq DESC LIMIT ?)
             ORDER BY seq DESC"
        ));
        Ok(query
            .bind(most)
            .try_map(sweep)
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn sweep(&self, id: &str) -> Result<Option<Sweep>> {
        find(&self.pool, id).await
    }

    pub async fn cycles_of_sweep(&self, id: &str) -> Result<Vec<Cycle>> {
        cycles_of(&self.pool, id).await
    }

    /// Records the members, and the end if `ends`.
    pub async fn advance_sweep(
        &self,
        sweep: &Sweep,
        ends: bool,
        entry: NewEvent<'_>,
    ) -> Result<()> {
        let mut change = self.begin().await?;
        let query = sqlx::query(
            "UPDATE sweeps SET members = ?, ended_at = ? WHERE id = ? AND ended_at IS NULL",
        );
        query
            .bind(Json(&sweep.members))
            .bind(ends.then(|| clock::now().0))
            .bind(&sweep.id)
            .execute(&mut *change)
            .await?;
        commit(change, None, &[entry]).await
    }

    pub async fn abort_sweep(&self, id: &str, entry: NewEvent<'_>) -> Result<()> {
        let mut change = self.begin().await?;
        sqlx::query("UPDATE sweeps SET aborted = 1 WHERE id = ? AND ended_at IS NULL")
            .bind(id)
            .execute(&mut *change)
            .await?;
        commit(change, None, &[entry]).await
    }

    /// Gives the cycle one of its sweep's places, if there is one.
    pub async fn admit(&self, cycle: &Cycle) -> Result<bool> {
        let Some(id) = &cycle.spec.sweep else {
            return Ok(true);
        };
        let mut change = self.begin().await?;
        let (sweep, cycles) = (
            find(&mut *change, id).await?,
            cycles_of(&mut *change, id).await?,
        );
        if sweep.is_none_or(|sweep| sweep.aborted) || free_places(cycle, &cycles) == 0 {
            return Ok(false);
        }
        sqlx::query("UPDATE cycles SET admitted = 1 WHERE id = ?")
            .bind(&cycle.id)
            .execute(&mut *change)
            .await?;
        Ok(change.commit().await.map(|()| true)?)
    }
}

async fn find(connection: impl SqliteExecutor<'_>, id: &str) -> Result<Option<Sweep>> {
    Ok(sqlx::query(select!(sweeps, "WHERE id = ?"))
        .bind(id)
        .try_map(sweep)
        .fetch_optional(connection)
        .await?)
}

async fn cycles_of(connection: impl SqliteExecutor<'_>, sweep: &str) -> Result<Vec<Cycle>> {
    let query = sqlx::query(select!(cycles, "WHERE spec ->> 'sweep' = ? ORDER BY seq"));
    Ok(query
        .bind(sweep)
        .try_map(cycles::cycle)
        .fetch_all(connection)
        .await?)
}

fn sweep(row: SqliteRow) -> Result<Sweep, sqlx::Error> {
    Ok(Sweep {
        id: row.try_get("id")?,
        kind: from_word(row.try_get("kind")?)?,
        rule: row.try_get("rule")?,
        members: json(&row, "members")?,
        aborted: row.try_get("aborted")?,
        armed_at: Time(row.try_get("armed_at")?),
        ended_at: row.try_get::<Option<i64>, _>("ended_at")?.map(Time),
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum SweepKind {
    Refresh,
    Pause,
    Resume,
    /// Prompts the agents that stopped on an API error.
    Continue,
    /// Brings back the agents that have gone.
    Restore,
}

impl SweepKind {
    pub fn mode(self) -> CycleMode {
        match self {
            SweepKind::Refresh | SweepKind::Restore => CycleMode::Refresh,
            SweepKind::Pause => CycleMode::Pause,
            SweepKind::Resume => CycleMode::Resume,
            SweepKind::Continue => CycleMode::Send,
        }
    }
}

impl fmt::Display for SweepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
