//! One row for each cycle. Once `ended_at` is set, nothing changes it.

use selfcycle_agent::{BindingSummary, Evidence, SeenPermissionMode};
use selfcycle_cycle::{ARRIVED, CommitState, CycleState, Progress, QUEUED, Spec, Step, Time};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use selfcycle_system::process::ProcessId;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{Row, SqliteExecutor};

use super::events::{Level, NewEvent, commit};
use super::{Journal, from_word, json};
use crate::Result;

/// The reason until its watchdog has had a look.
const ARMED: &str = "armed";

#[derive(Clone, Debug)]
pub struct Cycle {
    pub id: String,
    pub pane: String,
    pub address: Address,
    pub spec: Spec,
    /// Redacted. The text that is sent is in the plan.
    pub prompt: Option<String>,
    pub binding: BindingSummary,
    pub state: CycleState,
    pub reason: String,
    pub commit_state: CommitState,
    pub proceed: bool,
    /// It has one of its sweep's places to restart.
    pub admitted: bool,
    pub progress: Progress,
    pub seen_permission_mode: SeenPermissionMode,
    pub evidence: Option<Evidence>,
    pub launch: Option<LaunchRecord>,
    pub watchdog: Option<ProcessId>,
    pub ended_at: Option<Time>,
}

pub struct NewCycle<'a> {
    pub id: &'a str,
    pub pane: &'a str,
    pub address: &'a Address,
    pub spec: &'a Spec,
    pub prompt: Option<&'a str>,
    pub binding: &'a BindingSummary,
}

/// The watchdog's part of the row.
#[derive(Clone, Debug, PartialEq)]
pub struct Advance {
    pub state: CycleState,
    pub reason: String,
    pub progress: Progress,
    pub seen_permission_mode: SeenPermissionMode,
    pub binding: BindingSummary,
    pub evidence: Option<Evidence>,
}

/// The launcher's part of the row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchRecord {
    /// Counted before each start.
    pub starts: u8,
    pub agent: Option<ProcessId>,
    /// The permission mode, settled once when the old process died.
    pub mode: Option<String>,
    /// Why the launcher will start no more agents.
    pub finished: Option<String>,
    /// The agent is started without the prompt, which the watchdog is to type.
    pub leaves_prompt: bool,
}

impl LaunchRecord {
    pub fn may_have_given_prompt(&self) -> bool {
        !self.leaves_prompt && self.finished.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abort {
    /// There was nothing to put right, so the cycle is over.
    Ended,
    /// The prompt will not go. The watchdog still has to put things right.
    Won,
    Lost,
    AlreadyOver(CycleState),
}

fn is_under_way(state: CycleState, progress: &Progress, reason: &str) -> bool {
    let is_restarting =
        state == CycleState::Running && progress.step != Step::Proving && reason != ARRIVED;
    is_restarting || [ARMED, QUEUED].contains(&reason)
}

impl Advance {
    fn gives_up_its_place(&self) -> bool {
        let Progress { step, marked, .. } = &self.progress;
        self.state != CycleState::Running
            && *step == Step::Holding
            && !marked
            && !self.progress.has_restarted()
    }

    /// Whether the rest of the cycle's sweep may have something to do because of it.
    pub fn concerns_sweep(&self, before: &Cycle) -> bool {
        let steps_aside =
            before.is_under_way() && !is_under_way(self.state, &self.progress, &self.reason);
        steps_aside || (self.state != before.state && self.state != CycleState::Running)
    }
}

impl Cycle {
    /// Whether it is acting, or has nothing of its own agent's to wait for.
    pub fn is_under_way(&self) -> bool {
        is_under_way(self.state, &self.progress, &self.reason)
    }

    pub fn is_queued(&self) -> bool {
        self.ended_at.is_none() && !self.admitted && self.reason == QUEUED
    }

    pub fn left_agent_down(&self) -> bool {
        self.state == CycleState::Failed
            && matches!(self.progress.step, Step::Stopping | Step::Starting)
    }

    pub fn advance(&self) -> Advance {
        Advance {
            state: self.state,
            reason: self.reason.clone(),
            progress: self.progress.clone(),
            seen_permission_mode: self.seen_permission_mode.clone(),
            binding: self.binding.clone(),
            evidence: self.evidence.clone(),
        }
    }
}

impl Journal {
    pub async fn insert(&self, cycle: NewCycle<'_>, entry: NewEvent<'_>) -> Result<()> {
        let mut change = self.begin().await?;
        sqlx::query(
            "INSERT INTO cycles (id, mode, pane, address, spec, prompt, binding, state, reason, progress)
             VALUES (?, ?, ?, ?, ?, ?, ?, 'holding', ?, ?)",
        )
        .bind(cycle.id)
        .bind(cycle.spec.mode.to_string())
        .bind(cycle.pane)
        .bind(Json(cycle.address))
        .bind(Json(cycle.spec))
        .bind(cycle.prompt)
        .bind(Json(cycle.binding))
        .bind(ARMED)
        .bind(Json(Progress::new(cycle.spec)))
        .execute(&mut *change)
        .await?;
        commit(change, Some(cycle.id), &[entry]).await
    }

    pub async fn cycle(&self, id: &str) -> Result<Option<Cycle>> {
        find(&self.pool, id).await
    }

    pub async fn open_cycles(&self) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "INDEXED BY one_open_cycle_per_mode WHERE ended_at IS NULL ORDER BY seq"
        ));
        Ok(query.try_map(cycle).fetch_all(&self.pool).await?)
    }

    /// The newest `most` cycles and every open one, newest first.
    pub async fn recent_cycles(&self, most: u32) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "WHERE seq IN (
                 SELECT seq FROM (SELECT seq FROM cycles ORDER BY seq DESC LIMIT ?)
                 UNION SELECT seq FROM cycles INDEXED BY one_open_cycle_per_mode WHERE ended_at IS NULL
             ) ORDER BY seq DESC"
        ));
        Ok(query
            .bind(most)
            .try_map(cycle)
            .fetch_all(&self.pool)
            .await?)
    }

    /// Records what the watchdog is about to do. False if the cycle has ended, and then it must not.
    pub async fn advance(&self, id: &str, to: &Advance, entries: &[NewEvent<'_>]) -> Result<bool> {
        let mut change = self.begin().await?;
        let updated = sqlx::query(
            "UPDATE cycles SET state = ?, reason = ?, progress = ?, sighting = ?, binding = ?, evidence = ?,
             ended_at = ?, admitted = admitted AND NOT ? WHERE id = ? AND ended_at IS NULL",
        )
        .bind(to.state.to_string())
        .bind(&to.reason)
        .bind(Json(&to.progress))
        .bind(Json(&to.seen_permission_mode))
        .bind(Json(&to.binding))
        .bind(to.evidence.as_ref().map(Json))
        .bind(to.state.is_final().then(|| clock::now().0))
        .bind(to.gives_up_its_place())
        .bind(id)
        .execute(&mut *change)
        .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        commit(change, Some(id), entries).await.map(|()| true)
    }

    pub async fn set_watchdog(
        &self,
        id: &str,
        watchdog: Option<ProcessId>,
        entry: NewEvent<'_>,
    ) -> Result<()> {
        let mut change = self.begin().await?;
        let query = sqlx::query("UPDATE cycles SET watchdog = ? WHERE id = ? AND ended_at IS NULL");
        query
            .bind(watchdog.map(Json))
            .bind(id)
            .execute(&mut *change)
            .await?;
        commit(change, Some(id), &[entry]).await
    }

    pub async fn set_launch(
        &self,
        id: &str,
        launch: &LaunchRecord,
        entry: NewEvent<'_>,
    ) -> Result<()> {
        let mut change = self.begin().await?;
        let query = sqlx::query("UPDATE cycles SET launch = ? WHERE id = ? AND ended_at IS NULL");
        query
            .bind(Json(launch))
            .bind(id)
            .execute(&mut *change)
            .await?;
        commit(change, Some(id), &[entry]).await
    }

    /// Commits to deliver, unless an abort came first. Returns the cycle as it then stands.
    pub async fn commit_to_deliver(
        &self,
        id: &str,
        launch: Option<&LaunchRecord>,
    ) -> Result<Option<Cycle>> {
        let mut change = self.begin().await?;
        if let Some(launch) = launch {
            let query =
                sqlx::query("UPDATE cycles SET launch = ? WHERE id = ? AND ended_at IS NULL");
            query
                .bind(Json(launch))
                .bind(id)
                .execute(&mut *change)
                .await?;
        }
        let query = sqlx::query(
            "UPDATE cycles SET gate = 'committed' WHERE id = ? AND gate = 'open' AND ended_at IS NULL",
        );
        let won = query.bind(id).execute(&mut *change).await?.rows_affected() > 0;
        let cycle = find(&mut *change, id).await?;
        let redactor = Redactor::default();
        let entry = won.then(|| {
            NewEvent::new(
                &redactor,
                Level::Info,
                "committed: it is now too late to abort",
            )
        });
        commit(change, Some(id), entry.as_slice())
            .await
            .map(|()| cycle)
    }

    /// `None` if there is no such cycle.
    pub async fn abort(&self, id: &str) -> Result<Option<Abort>> {
        let mut change = self.begin().await?;
        let Some(cycle) = find(&mut *change, id).await? else {
            return Ok(None);
        };
        let (outcome, message) = match cycle.commit_state {
            _ if cycle.ended_at.is_some() => return Ok(Some(Abort::AlreadyOver(cycle.state))),
            CommitState::Committed => (
                Abort::Lost,
                "an abort came too late: the cycle had committed to deliver",
            ),
            _ if cycle.progress.untouched() && cycle.progress.is_second_phase => {
                (Abort::Ended, "aborted; the prompt was not sent")
            }
            _ if cycle.progress.untouched() => (Abort::Ended, "aborted; nothing was touched"),
            _ => (Abort::Won, "abort accepted: the prompt will not be sent"),
        };
        if outcome != Abort::Lost {
            sqlx::query("UPDATE cycles SET gate = 'aborted' WHERE id = ?")
                .bind(id)
                .execute(&mut *change)
                .await?;
        }
        if outcome == Abort::Ended {
            let query = sqlx::query(
                "UPDATE cycles SET state = 'aborted', reason = ?, ended_at = ? WHERE id = ?",
            );
            query
                .bind(message.trim_start_matches("aborted; "))
                .bind(clock::now().0)
                .bind(id)
                .execute(&mut *change)
                .await?;
        }
        let redactor = Redactor::default();
        let entry = NewEvent::new(&redactor, Level::Warn, message);
        let entry = if outcome == Abort::Ended {
            entry.step(CycleState::Aborted)
        } else {
            entry
        };
        commit(change, Some(id), &[entry]).await?;
        Ok(Some(outcome))
    }

    pub async fn proceed(&self, id: &str) -> Result<()> {
        let mut change = self.begin().await?;
        let query = sqlx::query("UPDATE cycles SET proceed = 1 WHERE id = ? AND ended_at IS NULL");
        query.bind(id).execute(&mut *change).await?;
        commit(
            change,
            Some(id),
            &[NewEvent::new(
                &Redactor::default(),
                Level::Info,
                "told to stop holding",
            )],
        )
        .await
    }
}

async fn find(connection: impl SqliteExecutor<'_>, id: &str) -> Result<Option<Cycle>> {
    Ok(sqlx::query(select!(cycles, "WHERE id = ?"))
        .bind(id)
        .try_map(cycle)
        .fetch_optional(connection)
        .await?)
}

pub(super) fn cycle(row: SqliteRow) -> Result<Cycle, sqlx::Error> {
    Ok(Cycle {
        id: row.try_get("id")?,
        pane: row.try_get("pane")?,
        address: json(&row, "address")?,
        spec: json(&row, "spec")?,
        prompt: row.try_get("prompt")?,
        binding: json(&row, "binding")?,
        state: from_word(row.try_get("state")?)?,
        reason: row.try_get("reason")?,
        commit_state: from_word(row.try_get("gate")?)?,
        proceed: row.try_get("proceed")?,
        admitted: row.try_get("admitted")?,
        progress: json(&row, "progress")?,
        seen_permission_mode: json(&row, "sighting")?,
        evidence: json(&row, "evidence")?,
        launch: json(&row, "launch")?,
        watchdog: json(&row, "watchdog")?,
        ended_at: row.try_get::<Option<i64>, _>("ended_at")?.map(Time),
    })
}
