//! Each agent's changes of status and its turns, and when somebody was watching for them.

use std::time::Duration;

use selfcycle_cycle::{AgentId, Time};
use selfcycle_system::clock;
use sqlx::FromRow;
use sqlx::types::Json;

use super::Journal;
use super::events::{NewEvent, commit_with_events};
use crate::Result;

/// Writing at every look would keep an idle machine's disk awake.
const NOTE_WATCHING_EVERY: Duration = Duration::from_secs(120);
/// A longer silence means that the service had ended, or the machine slept.
const WATCHING_LAPSES_AFTER: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct StatusRow {
    pub seq: i64,
    pub agent: AgentId,
    pub kind: String,
    pub detail: Option<String>,
    pub since: Time,
    pub alerted_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewStatus {
    pub kind: String,
    /// Must be redacted.
    pub detail: Option<String>,
    pub since: Time,
}

impl Journal {
    /// Each agent's latest status.
    pub async fn latest_statuses(&self) -> Result<Vec<StatusRow>> {
        let query = sqlx::query_as(select!(
            statuses,
            "WHERE seq IN (SELECT (SELECT max(seq) FROM statuses WHERE agent = agents.id) FROM agents)"
        ));
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// When the agent last had this kind of status.
    pub async fn last_status(&self, agent: &AgentId, kind: &str) -> Result<Option<StatusRow>> {
        let query = sqlx::query_as(select!(
            statuses,
            "WHERE agent = ? AND kind = ? ORDER BY seq DESC LIMIT 1"
        ));
        Ok(query
            .bind(agent)
            .bind(kind)
            .fetch_optional(&self.pool)
            .await?)
    }

    /// The status that the agent had at `time`, and each later status, oldest first.
    pub async fn statuses_since(&self, agent: &AgentId, time: Time) -> Result<Vec<StatusRow>> {
        let query = sqlx::query_as(select!(
            statuses,
            "WHERE agent = ?1 AND seq >= coalesce(
                 (SELECT max(seq) FROM statuses WHERE agent = ?1 AND since <= ?2), 0)
             ORDER BY seq"
        ));
        Ok(query.bind(agent).bind(time).fetch_all(&self.pool).await?)
    }

    /// `last_known` is the `seq` of the agent's latest status from before the caller looked at the agent.
    /// If another process has added a status since, its news may be fresher, and nothing is added.
    pub async fn add_statuses(
        &self,
        agent: &AgentId,
        last_known: Option<i64>,
        statuses: &[NewStatus],
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        let query = sqlx::query_scalar("SELECT max(seq) FROM statuses WHERE agent = ?").bind(agent);
        let latest: Option<i64> = query.fetch_one(&mut *transaction).await?;
        if latest != last_known {
            return Ok(());
        }
        for status in statuses {
            sqlx::query("INSERT INTO statuses (agent, kind, detail, since) VALUES (?, ?, ?, ?)")
                .bind(agent)
                .bind(&status.kind)
                .bind(&status.detail)
                .bind(status.since)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// `detail` must be redacted.
    pub async fn set_status_detail(&self, status: &StatusRow, detail: &str) -> Result<()> {
        let query = sqlx::query("UPDATE statuses SET detail = ? WHERE seq = ?");
        query
            .bind(detail)
            .bind(status.seq)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// When the latest recorded turn of each of these agents began.
    pub async fn latest_turns(&self, agents: &[&AgentId]) -> Result<Vec<(AgentId, Option<Time>)>> {
        let query = sqlx::query_as(
            "SELECT value, (SELECT max(began_at) FROM turns WHERE agent = value) FROM json_each(?)",
        )
        .bind(Json(agents));
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn add_turn(&self, agent: &AgentId, began_at: Time) -> Result<()> {
        let query = sqlx::query("INSERT OR IGNORE INTO turns (agent, began_at) VALUES (?, ?)");
        query.bind(agent).bind(began_at).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn count_turns_since(&self, agent: &AgentId, time: Time) -> Result<u32> {
        let query =
            sqlx::query_scalar("SELECT count(*) FROM turns WHERE agent = ? AND began_at >= ?");
        Ok(query.bind(agent).bind(time).fetch_one(&self.pool).await?)
    }

    /// True for only one caller, and only while this status is still the agent's latest.
    pub async fn claim_alert(&self, status: &StatusRow, event: NewEvent<'_>) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let updated = sqlx::query(
            "UPDATE statuses SET alerted_at = ?1
             WHERE seq = ?2 AND alerted_at IS NULL
             AND seq = (SELECT max(seq) FROM statuses WHERE agent = ?3)",
        )
        .bind(clock::now())
        .bind(status.seq)
        .bind(&status.agent)
        .execute(&mut *transaction)
        .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        commit_with_events(transaction, None, &[event]).await?;
        Ok(true)
    }

    /// Records that statuses are being watched now.
    pub async fn note_watching(&self, now: Time) -> Result<()> {
        let query =
            sqlx::query_as("SELECT rowid, ended_at FROM watched ORDER BY rowid DESC LIMIT 1");
        let last: Option<(i64, Time)> = query.fetch_optional(&self.pool).await?;
        let write = match last.map(|(row, ended_at)| (row, now.since(ended_at))) {
            Some((_, silence)) if silence < NOTE_WATCHING_EVERY => return Ok(()),
            Some((row, silence)) if silence < WATCHING_LAPSES_AFTER => {
                sqlx::query("UPDATE watched SET ended_at = ? WHERE rowid = ?")
                    .bind(now)
                    .bind(row)
            }
            _ => sqlx::query("INSERT INTO watched (began_at, ended_at) VALUES (?1, ?1)").bind(now),
        };
        write.execute(&self.pool).await?;
        Ok(())
    }

    /// The spans between `from` and `to` in which nobody watched, to within some minutes.
    pub async fn unwatched(&self, from: Time, to: Time) -> Result<Vec<(Time, Time)>> {
        let query = sqlx::query_as("SELECT began_at, ended_at FROM watched ORDER BY began_at");
        let watched: Vec<(Time, Time)> = query.fetch_all(&self.pool).await?;
        let mut gaps = Vec::new();
        let mut covered_until = from;
        for (began_at, ended_at) in watched.into_iter().chain([(to, to)]) {
            if began_at.since(covered_until) >= WATCHING_LAPSES_AFTER {
                gaps.push((covered_until, began_at));
            }
            covered_until = covered_until.max(ended_at);
        }
        Ok(gaps)
    }
}
