//! The changes to a cycle that race one another: abort, proceed, and the commit to deliver.
//!
//! Each change reads and writes in one transaction, so exactly one side of a race wins.

use selfcycle_cycle::{CommitState, CycleId, CycleMode, CycleState, Step};
use selfcycle_system::clock;

use super::Journal;
use super::cycles::{Cycle, LaunchRecord, find_cycle, find_open_cycles, write_launch};
use super::events::{Level, NewEvent, commit_with_events};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abort {
    /// The cycle had touched nothing, so it is over.
    Ended,
    /// The prompt will not be sent. The watchdog still has to put the pane right.
    Accepted,
    /// The cycle had committed to deliver.
    TooLate,
    AlreadyOver(CycleState),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Proceed {
    Accepted,
    NotHolding,
    /// This other cycle of the agent is acting. Proceeding would cut off work that the person has
    /// not seen yet.
    BehindActingCycle(CycleId),
}

impl Journal {
    /// Commits to deliver, unless an abort came first. Returns the cycle as it then stands.
    pub async fn commit_to_deliver(
        &self,
        id: &CycleId,
        launch: Option<&LaunchRecord>,
    ) -> Result<Option<Cycle>> {
        let mut transaction = self.begin().await?;
        if let Some(launch) = launch {
            write_launch(&mut *transaction, id, launch).await?;
        }
        let updated = sqlx::query(
            "UPDATE cycles
             SET gate = 'committed'
             WHERE id = ? AND gate = 'open' AND ended_at IS NULL",
        )
        .bind(id)
        .execute(&mut *transaction)
        .await?;
        let cycle = find_cycle(&mut *transaction, id).await?;
        let mut events = Vec::new();
        if updated.rows_affected() > 0 {
            events.push(NewEvent::plain(
                Level::Info,
                "committed: it is now too late to abort",
            ));
        }
        commit_with_events(transaction, Some(id), &events).await?;
        Ok(cycle)
    }

    /// Returns `None` if there is no such cycle.
    pub async fn abort(&self, id: &CycleId) -> Result<Option<Abort>> {
        let mut transaction = self.begin().await?;
        let Some(cycle) = find_cycle(&mut *transaction, id).await? else {
            return Ok(None);
        };
        if !cycle.is_open() {
            return Ok(Some(Abort::AlreadyOver(cycle.state)));
        }
        let (outcome, event) = if cycle.commit_state == CommitState::Committed {
            (
                Abort::TooLate,
                NewEvent::plain(
                    Level::Warn,
                    "an abort came too late: the cycle had committed to deliver",
                ),
            )
        } else if cycle.progress.untouched() {
            let reason = if !cycle.progress.has_not_begun() {
                "the prompt was not sent"
            } else {
                "nothing was touched"
            };
            sqlx::query(
                "UPDATE cycles
                 SET gate = 'aborted', state = 'aborted', reason = ?, ended_at = ?
                 WHERE id = ?",
            )
            .bind(reason)
            .bind(clock::now())
            .bind(id)
            .execute(&mut *transaction)
            .await?;
            (
                Abort::Ended,
                NewEvent::plain(Level::Warn, &format!("aborted; {reason}"))
                    .step(CycleState::Aborted),
            )
        } else {
            sqlx::query("UPDATE cycles SET gate = 'aborted' WHERE id = ?")
                .bind(id)
                .execute(&mut *transaction)
                .await?;
            (
                Abort::Accepted,
                NewEvent::plain(Level::Warn, "abort accepted: the prompt will not be sent"),
            )
        };
        commit_with_events(transaction, Some(id), &[event]).await?;
        Ok(Some(outcome))
    }

    /// Tells the cycle to stop holding.
    pub async fn proceed(&self, id: &CycleId) -> Result<Proceed> {
        let mut transaction = self.begin().await?;
        let open = find_open_cycles(&mut *transaction).await?;
        let is_holding =
            |cycle: &&Cycle| cycle.id == *id && cycle.progress.can_be_hurried(&cycle.spec);
        let Some(cycle) = open.iter().find(is_holding) else {
            return Ok(Proceed::NotHolding);
        };
        let is_acting = |other: &&Cycle| {
            // A prompt that only waits for its reply gives way to a refresh.
            let gives_way = cycle.spec.mode.restarts_agent()
                && other.spec.mode == CycleMode::Send
                && other.progress.step == Step::Proving;
            other.agent == cycle.agent
                && other.id != cycle.id
                && !other.progress.untouched()
                && !gives_way
        };
        if let Some(other) = open.iter().find(is_acting) {
            return Ok(Proceed::BehindActingCycle(other.id.clone()));
        }
        sqlx::query("UPDATE cycles SET proceed = 1 WHERE id = ?")
            .bind(id)
            .execute(&mut *transaction)
            .await?;
        commit_with_events(
            transaction,
            Some(id),
            &[NewEvent::plain(Level::Info, "told to stop holding")],
        )
        .await?;
        Ok(Proceed::Accepted)
    }
}
