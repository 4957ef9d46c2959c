//! One row for each queued prompt.
//!
//! A prompt and the cycle that sends it change in one transaction, so no crash can lose the prompt
//! or send it twice.

use selfcycle_agent::BindingSummary;
use selfcycle_cycle::{AgentId, ArmedBy, CommitState, CycleId, CycleState, Time};
use selfcycle_mux::Address;
use selfcycle_system::clock;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, SqliteConnection};
use ts_rs::TS;

use super::cycles::{NewCycle, find_cycle, insert_cycle_row};
use super::events::{Level, NewEvent, commit_with_events};
use super::{Journal, rows};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QueueState {
    Waiting,
    /// A cycle has the prompt.
    Sending,
    /// The prompt goes only if a person says so.
    Stuck,
    Sent,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct QueuedPrompt {
    pub id: CycleId,
    pub agent: AgentId,
    /// The name that the agent has now.
    pub name: String,
    pub pane: String,
    #[sqlx(json)]
    pub address: Address,
    #[sqlx(json)]
    pub binding: BindingSummary,
    /// Redacted. The text that is sent is in the prompt's file.
    pub text: String,
    #[sqlx(json)]
    pub armed_by: ArmedBy,
    pub queued_at: Time,
    pub due_at: Option<Time>,
    pub state: QueueState,
    /// A sentence for people.
    pub reason: String,
    /// `due_at` came while the machine was awake, or soon enough before it woke.
    pub has_come_due: bool,
    /// The prompt waits for no time, no stuck prompt and no failed turn.
    pub goes_first: bool,
    pub cycle: Option<CycleId>,
    /// How many cycles have failed before they sent anything.
    pub failures: u32,
    pub dispatcher_deaths: u32,
    pub revision: u32,
    pub ended_at: Option<Time>,
}

impl Journal {
    /// Adds the prompt at the end of its agent's queue. Any prompt that is set for a later time than its
    /// own moves behind it. Returns false if the queue has `most` prompts.
    pub async fn enqueue(
        &self,
        prompt: &QueuedPrompt,
        most: usize,
        event: NewEvent<'_>,
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let mut ids = open_ids(&mut transaction, &prompt.agent).await?;
        if ids.len() >= most {
            return Ok(false);
        }
        sqlx::query(
            "INSERT INTO queue (id, agent, position, pane, address, binding, text, armed_by,
                 queued_at, due_at, state, reason, goes_first)
             VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(&prompt.id)
        .bind(&prompt.agent)
        .bind(&prompt.pane)
        .bind(Json(&prompt.address))
        .bind(Json(&prompt.binding))
        .bind(&prompt.text)
        .bind(Json(&prompt.armed_by))
        .bind(prompt.queued_at)
        .bind(prompt.due_at)
        .bind(prompt.state)
        .bind(&prompt.reason)
        .bind(prompt.goes_first)
        .execute(&mut *transaction)
        .await?;
        let later: Vec<CycleId> =
            sqlx::query_scalar("SELECT id FROM queue WHERE agent = ? AND due_at > ?")
                .bind(&prompt.agent)
                .bind(prompt.due_at)
                .fetch_all(&mut *transaction)
                .await?;
        ids.push(prompt.id.clone());
        ids.sort_by_key(|id| later.contains(id));
        write_order(&mut transaction, &ids).await?;
        commit_with_events(transaction, None, &[event]).await?;
        Ok(true)
    }

    /// By its own id, or by the id of its latest cycle.
    pub async fn queued_prompt(&self, id: &CycleId) -> Result<Option<QueuedPrompt>> {
        let query = sqlx::query(select!(queue, "WHERE id = ?1 OR cycle = ?1")).bind(id);
        Ok(rows::decode_known("queued prompt", query.fetch_all(&self.pool).await?).pop())
    }

    /// The prompts that are neither sent nor cancelled, in order: of one agent, or of each in turn.
    pub async fn open_queue(&self, agent: Option<&AgentId>) -> Result<Vec<QueuedPrompt>> {
        let query = sqlx::query(select!(
            queue,
            "WHERE ended_at IS NULL AND (?1 IS NULL OR agent = ?1)
             ORDER BY name, goes_first DESC, position"
        ));
        let found = query.bind(agent).fetch_all(&self.pool).await?;
        Ok(rows::decode_known("queued prompt", found))
    }

    /// Saves a prompt that was read and then changed. Returns false if another change came between.
    pub async fn update_queued(
        &self,
        prompt: &QueuedPrompt,
        events: &[NewEvent<'_>],
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        if !write_changes(&mut transaction, prompt).await? {
            return Ok(false);
        }
        commit_with_events(transaction, None, events).await?;
        Ok(true)
    }

    /// Puts the prompt at this index of its agent's queue, or last if the queue is shorter.
    pub async fn move_queued(
        &self,
        prompt: &QueuedPrompt,
        index: usize,
        event: NewEvent<'_>,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        let mut ids = open_ids(&mut transaction, &prompt.agent).await?;
        ids.retain(|id| *id != prompt.id);
        ids.insert(index.min(ids.len()), prompt.id.clone());
        write_order(&mut transaction, &ids).await?;
        // A cycle that is being armed by the old order must not go ahead.
        sqlx::query(
            "UPDATE queue SET revision = revision + 1 WHERE agent = ? AND ended_at IS NULL",
        )
        .bind(&prompt.agent)
        .execute(&mut *transaction)
        .await?;
        commit_with_events(transaction, None, &[event]).await
    }

    /// Inserts the cycle that sends the prompt. Returns false if the prompt has changed since it was
    /// read, as by being cancelled.
    pub async fn insert_cycle_for(
        &self,
        prompt: &QueuedPrompt,
        cycle: NewCycle<'_>,
        event: NewEvent<'_>,
    ) -> Result<bool> {
        let sending = QueuedPrompt {
            state: QueueState::Sending,
            cycle: Some(cycle.id.clone()),
            ..prompt.clone()
        };
        let mut transaction = self.begin().await?;
        if !write_changes(&mut transaction, &sending).await? {
            return Ok(false);
        }
        insert_cycle_row(&mut transaction, &cycle).await?;
        commit_with_events(transaction, Some(cycle.id), &[event]).await?;
        Ok(true)
    }

    /// Ends the prompt's cycle, and has the prompt wait again. Returns false if the cycle has begun.
    pub async fn return_to_queue(&self, prompt: &QueuedPrompt, cycle: &CycleId) -> Result<bool> {
        const REASON: &str = "its prompt is back in the queue; nothing was touched";
        let mut transaction = self.begin().await?;
        let is_untouched = find_cycle(&mut *transaction, cycle)
            .await?
            .is_some_and(|cycle| {
                cycle.is_open()
                    && cycle.commit_state == CommitState::Open
                    && cycle.progress.untouched()
                    && cycle.progress.typings == 0
            });
        let waiting = QueuedPrompt {
            state: QueueState::Waiting,
            ..prompt.clone()
        };
        if !is_untouched || !write_changes(&mut transaction, &waiting).await? {
            return Ok(false);
        }
        sqlx::query(
            "UPDATE cycles SET gate = 'aborted', state = 'aborted', reason = ?, ended_at = ?
             WHERE id = ?",
        )
        .bind(REASON)
        .bind(clock::now())
        .bind(cycle)
        .execute(&mut *transaction)
        .await?;
        let event = NewEvent::plain(Level::Info, REASON).step(CycleState::Aborted);
        commit_with_events(transaction, Some(cycle), &[event]).await?;
        Ok(true)
    }
}

async fn open_ids(connection: &mut SqliteConnection, agent: &AgentId) -> Result<Vec<CycleId>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM queue WHERE agent = ? AND ended_at IS NULL
         ORDER BY goes_first DESC, position",
    );
    Ok(query.bind(agent).fetch_all(connection).await?)
}

async fn write_order(connection: &mut SqliteConnection, ids: &[CycleId]) -> Result<()> {
    sqlx::query(
        "UPDATE queue SET position = wanted.key FROM json_each(?) AS wanted
         WHERE queue.id = wanted.value",
    )
    .bind(Json(ids))
    .execute(connection)
    .await?;
    Ok(())
}

async fn write_changes(connection: &mut SqliteConnection, prompt: &QueuedPrompt) -> Result<bool> {
    let has_ended = matches!(prompt.state, QueueState::Sent | QueueState::Cancelled);
    let updated = sqlx::query(
        "UPDATE queue
         SET state = ?, reason = ?, has_come_due = ?, goes_first = ?, cycle = ?, failures = ?,
             dispatcher_deaths = ?, ended_at = ?, revision = revision + 1
         WHERE id = ? AND revision = ? AND ended_at IS NULL",
    )
    .bind(prompt.state)
    .bind(&prompt.reason)
    .bind(prompt.has_come_due)
    .bind(prompt.goes_first)
    .bind(&prompt.cycle)
    .bind(prompt.failures)
    .bind(prompt.dispatcher_deaths)
    .bind(has_ended.then(clock::now))
    .bind(&prompt.id)
    .bind(prompt.revision)
    .execute(connection)
    .await?;
    Ok(updated.rows_affected() > 0)
}
