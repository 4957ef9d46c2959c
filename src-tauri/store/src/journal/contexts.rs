//! How each agent's context has grown and shrunk.

use selfcycle_cycle::{AgentId, Time};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;
use ts_rs::TS;

use super::Journal;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, FromRow)]
#[ts(export)]
pub struct ContextSize {
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    pub tokens: i64,
}

impl Journal {
    pub async fn latest_context_sizes(
        &self,
        agents: &[&AgentId],
    ) -> Result<Vec<(AgentId, Option<i64>)>> {
        let query = sqlx::query_as(
            "SELECT value, (SELECT tokens FROM contexts WHERE agent = value ORDER BY at DESC) FROM json_each(?)",
        ).bind(Json(agents));
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn add_context_size(&self, agent: &AgentId, at: Time, tokens: i64) -> Result<()> {
        let query =
            sqlx::query("INSERT OR IGNORE INTO contexts (agent, at, tokens) VALUES (?, ?, ?)");
        query
            .bind(agent)
            .bind(at)
            .bind(tokens)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The agent's last `most` sizes, oldest first.
    pub async fn context_sizes(&self, agent: &AgentId, most: u32) -> Result<Vec<ContextSize>> {
        let query = sqlx::query_as(
            "SELECT at, tokens FROM contexts WHERE agent = ? ORDER BY at DESC LIMIT ?",
        );
        let mut sizes = query.bind(agent).bind(most).fetch_all(&self.pool).await?;
        sizes.reverse();
        Ok(sizes)
    }
}
