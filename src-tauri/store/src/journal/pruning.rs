//! Removing old history.

use selfcycle_cycle::{SessionId, Time};

use super::Journal;
use crate::Result;

impl Journal {
    /// Removes whatever ended before `time`. A cycle's events go with the cycle.
    pub async fn forget_before(&self, time: Time) -> Result<()> {
        let mut transaction = self.begin().await?;
        for removal in [
            "DELETE FROM cycles WHERE ended_at < ?",
            "DELETE FROM sweeps WHERE armed_at < ? AND ended_at IS NOT NULL",
            "DELETE FROM events WHERE cycle IS NULL AND at < ?",
            "DELETE FROM pane_exemptions WHERE made_at < ?",
            "DELETE FROM agents WHERE changed_at < ? AND record IS NULL
             AND NOT EXISTS (SELECT 1 FROM cycles WHERE agent = agents.id)",
        ] {
            sqlx::query(removal)
                .bind(time)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Removes the messages that were left before `time`. Returns the conversations that then have
    /// no chain.
    pub async fn forget_messages_before(&self, time: Time) -> Result<Vec<SessionId>> {
        sqlx::query("DELETE FROM messages WHERE left_at < ?")
            .bind(time)
            .execute(&self.pool)
            .await?;
        let empty_chains = "DELETE FROM chains
             WHERE session NOT IN (SELECT session FROM messages) RETURNING session";
        Ok(sqlx::query_scalar(empty_chains)
            .fetch_all(&self.pool)
            .await?)
    }
}
