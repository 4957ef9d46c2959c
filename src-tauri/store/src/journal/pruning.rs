//! Removing old history.

use selfcycle_cycle::{SessionId, Time};

use super::events::{Level, NewEvent, commit_with_events};
use super::{Journal, layouts};
use crate::Result;

impl Journal {
    /// Removes whatever ended before `time`. A cycle's events go with the cycle.
    pub async fn forget_before(&self, time: Time) -> Result<()> {
        let mut transaction = self.begin().await?;
        for removal in [
            // A remembered agent's last pause stays, since nothing else says that the agent is paused.
            "DELETE FROM cycles WHERE ended_at < ? AND seq NOT IN (
                 SELECT seq FROM (
                     SELECT max(seq) AS seq, mode, agent FROM cycles
                     WHERE mode IN ('pause', 'resume') AND state != 'aborted'
                     GROUP BY binding ->> 'session_id')
                 WHERE mode = 'pause' AND agent IN (SELECT id FROM agents WHERE record IS NOT NULL))",
            "DELETE FROM sweeps WHERE armed_at < ? AND ended_at IS NOT NULL",
            "DELETE FROM queue WHERE ended_at < ?",
            "DELETE FROM events WHERE cycle IS NULL AND at < ?",
            "DELETE FROM watched WHERE ended_at < ?",
            "DELETE FROM contexts WHERE at < ?",
            "DELETE FROM turns WHERE began_at < ?",
            // A remembered agent's last status stays, or its wait would be alerted again.
            "DELETE FROM statuses WHERE since < ? AND seq NOT IN (
                 SELECT max(seq) FROM statuses
                 WHERE agent IN (SELECT id FROM agents WHERE record IS NOT NULL) GROUP BY agent)",
            "DELETE FROM pane_exemptions WHERE made_at < ?",
            "DELETE FROM agents WHERE changed_at < ? AND record IS NULL
             AND NOT EXISTS (SELECT 1 FROM cycles WHERE agent = agents.id)
             AND NOT EXISTS (SELECT 1 FROM queue WHERE agent = agents.id)",
        ] {
            sqlx::query(removal)
                .bind(time)
                .execute(&mut *transaction)
                .await?;
        }
        layouts::remove_unused(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Removes the messages that were left before `time`, and names each that was still waiting.
    /// Returns the conversations that then have no chain.
    pub async fn forget_messages_before(&self, time: Time) -> Result<Vec<SessionId>> {
        let mut transaction = self.begin().await?;
        let never_delivered = sqlx::query_as::<_, (String, String)>(
            "SELECT id, folder FROM messages JOIN chains USING (session)
             WHERE left_at < ? AND state = 'waiting'",
        );
        let name_dropped = |(id, agent): &(String, String)| {
            let message =
                format!("{agent} never took another turn, so its message {id} is dropped");
            NewEvent::plain(Level::Warn, &message)
        };
        let events: Vec<_> = never_delivered
            .bind(time)
            .fetch_all(&mut *transaction)
            .await?
            .iter()
            .map(name_dropped)
            .collect();
        sqlx::query("DELETE FROM messages WHERE left_at < ?")
            .bind(time)
            .execute(&mut *transaction)
            .await?;
        let old_chains = sqlx::query_scalar(
            "DELETE FROM chains WHERE max(linked_at, coalesce(stopped_at, 0)) < ?
             AND session NOT IN (SELECT session FROM messages) RETURNING session",
        );
        let sessions = old_chains.bind(time).fetch_all(&mut *transaction).await?;
        commit_with_events(transaction, None, &events).await?;
        Ok(sessions)
    }

    /// SQLite overwrites what we remove, but the write-ahead log still has copies.
    pub async fn erase_removed_text(&self) -> Result<()> {
        // Older releases left removed text in the file. `user_version` records that it has gone.
        let is_clean: bool = sqlx::query_scalar("PRAGMA user_version")
            .fetch_one(&self.pool)
            .await?;
        if !is_clean {
            sqlx::raw_sql("VACUUM; PRAGMA user_version = 1")
                .execute(&self.pool)
                .await?;
        }
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)")
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
