//! One row for each cycle. Once `ended_at` is set, nothing changes the row.

use selfcycle_agent::{BindingSummary, Change, Evidence, SeenPermissionMode};
use selfcycle_cycle::loaded::Loaded;
use selfcycle_cycle::{
    AgentId, CommitState, CycleId, CycleState, Progress, Rollback, SessionId, Spec, Step, Time,
    comparison,
};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, SqliteConnection, SqliteExecutor};

use super::events::{NewEvent, commit_with_events};
use super::{Journal, rows};
use crate::{Error, Plan, Result};

#[derive(Clone, Debug, FromRow)]
pub struct Cycle {
    pub id: CycleId,
    pub agent: AgentId,
    /// The name that the agent has now.
    pub name: String,
    /// The pane's id as it was shown when the cycle was armed.
    pub pane: String,
    #[sqlx(json)]
    pub address: Address,
    #[sqlx(json)]
    pub spec: Spec,
    /// Redacted. The text that is sent is in the plan.
    pub prompt: Option<String>,
    #[sqlx(json)]
    pub binding: BindingSummary,
    pub state: CycleState,
    /// A sentence for people. Code decides by `state` and `progress`.
    pub reason: String,
    #[sqlx(rename = "gate")]
    pub commit_state: CommitState,
    /// A person has told the cycle to stop holding.
    pub proceed: bool,
    /// The cycle has one of its sweep's slots, and so may restart its agent.
    #[sqlx(rename = "admitted")]
    pub has_sweep_slot: bool,
    #[sqlx(json)]
    pub progress: Progress,
    #[sqlx(json, rename = "sighting")]
    pub seen_permission_mode: SeenPermissionMode,
    #[sqlx(json(nullable))]
    pub evidence: Option<Evidence>,
    #[sqlx(json(nullable))]
    pub launch: Option<LaunchRecord>,
    #[sqlx(json(nullable))]
    pub watchdog: Option<ProcessId>,
    pub watchdog_deaths: u32,
    pub ended_at: Option<Time>,
}

pub struct NewCycle<'a> {
    pub id: &'a CycleId,
    pub agent: &'a AgentId,
    pub pane: &'a str,
    pub address: &'a Address,
    pub spec: &'a Spec,
    pub prompt: Option<&'a str>,
    pub binding: &'a BindingSummary,
}

/// The watchdog's part of the row.
#[derive(Clone, Debug, PartialEq)]
pub struct CycleUpdate {
    pub state: CycleState,
    pub reason: String,
    pub progress: Progress,
    pub seen_permission_mode: SeenPermissionMode,
    pub binding: BindingSummary,
    pub evidence: Option<Evidence>,
    /// The cycle hands back its sweep's slot, if it has one.
    pub releases_sweep_slot: bool,
}

/// The launcher's part of the row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchRecord {
    /// How often the agent has been started. Counted before each start.
    pub starts: u8,
    pub agent: Option<ProcessId>,
    /// The mode to come back in. Decided once, when the old process has died.
    #[serde(rename = "mode")]
    pub permission_mode: Option<String>,
    /// Why the launcher will start no more agents.
    pub finished: Option<String>,
    /// The agent is started without the prompt, so the watchdog has to type the prompt.
    pub leaves_prompt: bool,
    /// How the agent failed to start with the cycle's change. It is then started without.
    pub undone_change: Option<String>,
    /// The launcher has parked the agent, and goes on as this process.
    pub keeper: Option<ProcessId>,
    /// Set once the launcher starts the program that the agent was running, and not the installed one.
    pub rollback: Option<Rollback>,
}

impl LaunchRecord {
    pub fn change_in_effect(&self, plan: &Plan) -> Change {
        match self.undone_change {
            Some(_) => Change::default(),
            None => plan.change.clone(),
        }
    }

    pub fn may_have_given_prompt(&self) -> bool {
        !self.leaves_prompt && self.finished.is_none()
    }
}

impl Cycle {
    pub fn is_open(&self) -> bool {
        self.ended_at.is_none()
    }

    /// Whether the cycle is open, and its agent may be between two processes.
    pub fn is_restarting(&self) -> bool {
        self.is_open() && (self.spec.revives || self.progress.respawns > 0)
    }

    /// Whether the cycle stopped the old agent, and failed without seeing the same agent up again.
    pub fn left_agent_down(&self) -> bool {
        let differs = self
            .progress
            .comparison
            .as_deref()
            .and_then(comparison::differences)
            .is_some();
        let is_starting = matches!(self.progress.step, Step::Stopping | Step::Starting);
        let is_back = self.missed_its_purpose()
            && self
                .launch
                .as_ref()
                .is_some_and(|launch| launch.finished.is_none());
        self.state == CycleState::Failed && (differs || (is_starting && !is_back))
    }

    /// Whether the agent is up, but not with what the restart was to give it.
    pub fn missed_its_purpose(&self) -> bool {
        let Progress { notes, loaded, .. } = &self.progress;
        matches!(self.state, CycleState::Failed | CycleState::Unanswered)
            && (notes.undone_change.is_some()
                || notes.rollback.is_some()
                || loaded.as_ref().is_some_and(Loaded::has_failed))
    }

    /// An update that would change nothing.
    pub fn unchanged(&self) -> CycleUpdate {
        CycleUpdate {
            state: self.state,
            reason: self.reason.clone(),
            progress: self.progress.clone(),
            seen_permission_mode: self.seen_permission_mode.clone(),
            binding: self.binding.clone(),
            evidence: self.evidence.clone(),
            releases_sweep_slot: false,
        }
    }
}

impl Journal {
    pub async fn insert_cycle(&self, cycle: NewCycle<'_>, event: NewEvent<'_>) -> Result<()> {
        let mut transaction = self.begin().await?;
        insert_cycle_row(&mut transaction, &cycle).await?;
        commit_with_events(transaction, Some(cycle.id), &[event]).await
    }

    pub async fn cycle(&self, id: &CycleId) -> Result<Option<Cycle>> {
        find_cycle(&self.pool, id).await
    }

    /// In the order in which they were armed.
    pub async fn open_cycles(&self) -> Result<Vec<Cycle>> {
        find_open_cycles(&self.pool).await
    }

    /// The ids of the open cycles that this version of Selfcycle cannot read.
    pub async fn unreadable_open_cycles(&self) -> Result<Vec<CycleId>> {
        let mut ids: Vec<CycleId> = Vec::new();
        for id in sqlx::query_scalar("SELECT id FROM cycles WHERE ended_at IS NULL")
            .fetch_all(&self.pool)
            .await?
        {
            match self.cycle(&id).await {
                Err(Error::UnreadableCycle(id)) => ids.push(id),
                read => drop(read?),
            }
        }
        Ok(ids)
    }

    /// The newest `most` cycles and every open cycle, newest first.
    pub async fn recent_cycles(&self, most: u32) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "WHERE seq IN ( SELECT seq FROM (SELECT seq FROM cycles ORDER BY seq DESC LIMIT ?)
             UNION SELECT seq FROM cycles INDEXED BY one_open_cycle_per_mode WHERE
                 ended_at IS NULL ) ORDER BY seq DESC"
        ));
        Ok(rows::decode_known(
            "cycle",
            query.bind(most).fetch_all(&self.pool).await?,
        ))
    }

    /// The agent's newest `most` cycles and its open cycles, newest first.
    pub async fn cycles_of_agent(&self, agent: &AgentId, most: u32) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "WHERE seq IN (SELECT seq FROM (SELECT seq FROM cycles WHERE agent = ?1
                                            ORDER BY seq DESC LIMIT ?2)
                           UNION SELECT seq FROM cycles INDEXED BY one_open_cycle_per_mode
                                 WHERE ended_at IS NULL AND agent = ?1)
             ORDER BY seq DESC"
        ));
        Ok(rows::decode_known(
            "cycle",
            query.bind(agent).bind(most).fetch_all(&self.pool).await?,
        ))
    }

    /// The conversation's latest pauses and resumes that were not aborted, newest first.
    pub async fn pauses_and_resumes(&self, session: &SessionId) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "INDEXED BY pauses_by_session
             WHERE mode IN ('pause', 'resume') AND binding ->> 'session_id' = ? AND gate != 'aborted'
             AND state != 'aborted' ORDER BY seq DESC LIMIT 10"
        ));
        Ok(rows::decode_known(
            "cycle",
            query.bind(session).fetch_all(&self.pool).await?,
        ))
    }

    /// The cycles that ended at or after `time`, in the order of their ends.
    pub async fn cycles_ended_since(&self, time: Time) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(cycles, "WHERE ended_at >= ? ORDER BY ended_at"));
        Ok(rows::decode_known(
            "cycle",
            query.bind(time).fetch_all(&self.pool).await?,
        ))
    }

    /// The agent's hand-offs, newest first.
    pub async fn handoffs(&self, agent: &AgentId) -> Result<Vec<Cycle>> {
        let query = sqlx::query(select!(
            cycles,
            "WHERE agent = ? AND mode = 'handoff' ORDER BY seq DESC"
        ));
        Ok(rows::decode_known(
            "cycle",
            query.bind(agent).fetch_all(&self.pool).await?,
        ))
    }

    /// Records what the watchdog is about to do. Returns false if the cycle has ended, and the
    /// watchdog must not act.
    pub async fn update_cycle(
        &self,
        before: &Cycle,
        update: &CycleUpdate,
        events: &[NewEvent<'_>],
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let updated = sqlx::query(
            "UPDATE cycles
             SET state = ?, reason = ?, progress = ?, sighting = ?, binding = ?, evidence = ?,
                 ended_at = ?, admitted = admitted AND NOT ?
             WHERE id = ? AND ended_at IS NULL",
        )
        .bind(update.state)
        .bind(&update.reason)
        .bind(Json(&update.progress))
        .bind(Json(&update.seen_permission_mode))
        .bind(Json(&update.binding))
        .bind(update.evidence.as_ref().map(Json))
        .bind(update.state.is_final().then(clock::now))
        .bind(update.releases_sweep_slot)
        .bind(&before.id)
        .execute(&mut *transaction)
        .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        if before.progress.untouched() && !update.progress.untouched() {
            // A person who told another cycle of this agent to proceed did not know of the work
            // that starts now.
            sqlx::query(
                "UPDATE cycles SET proceed = 0 WHERE agent = ? AND id != ? AND ended_at IS NULL",
            )
            .bind(&before.agent)
            .bind(&before.id)
            .execute(&mut *transaction)
            .await?;
        }
        commit_with_events(transaction, Some(&before.id), events).await?;
        Ok(true)
    }

    /// `deaths` is how many earlier watchdogs of the cycle have died.
    pub async fn set_watchdog(
        &self,
        id: &CycleId,
        watchdog: Option<ProcessId>,
        deaths: u32,
        event: NewEvent<'_>,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query(
            "UPDATE cycles SET watchdog = ?, watchdog_deaths = ? WHERE id = ? AND ended_at IS NULL",
        )
        .bind(watchdog.map(Json))
        .bind(deaths)
        .bind(id)
        .execute(&mut *transaction)
        .await?;
        commit_with_events(transaction, Some(id), &[event]).await
    }

    pub async fn set_launch(
        &self,
        id: &CycleId,
        launch: &LaunchRecord,
        event: NewEvent<'_>,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        write_launch(&mut *transaction, id, launch).await?;
        commit_with_events(transaction, Some(id), &[event]).await
    }
}

pub(super) async fn insert_cycle_row(
    connection: &mut SqliteConnection,
    cycle: &NewCycle<'_>,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO cycles (id, agent, mode, pane, address, spec, prompt, binding, progress,
                 state, reason)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'holding', 'armed')",
    )
    .bind(cycle.id)
    .bind(cycle.agent)
    .bind(cycle.spec.mode)
    .bind(cycle.pane)
    .bind(Json(cycle.address))
    .bind(Json(cycle.spec))
    .bind(cycle.prompt)
    .bind(Json(cycle.binding))
    .bind(Json(Progress::new(cycle.spec)))
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn write_launch(
    connection: impl SqliteExecutor<'_>,
    id: &CycleId,
    launch: &LaunchRecord,
) -> Result<()> {
    sqlx::query("UPDATE cycles SET launch = ? WHERE id = ? AND ended_at IS NULL")
        .bind(Json(launch))
        .bind(id)
        .execute(connection)
        .await?;
    Ok(())
}

pub(super) async fn find_cycle(
    connection: impl SqliteExecutor<'_>,
    id: &CycleId,
) -> Result<Option<Cycle>> {
    let query = sqlx::query_as(select!(cycles, "WHERE id = ?")).bind(id);
    match query.fetch_optional(connection).await {
        Err(sqlx::Error::ColumnDecode { .. }) => Err(Error::UnreadableCycle(id.clone())),
        found => Ok(found?),
    }
}

pub(super) async fn find_open_cycles(connection: impl SqliteExecutor<'_>) -> Result<Vec<Cycle>> {
    let query = sqlx::query(select!(
        cycles,
        "INDEXED BY one_open_cycle_per_mode WHERE ended_at IS NULL ORDER BY seq"
    ));
    Ok(rows::decode_known(
        "cycle",
        query.fetch_all(connection).await?,
    ))
}
