//! The messages that agents leave themselves, and how many have come in a row.

use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::sqlite::SqliteRow;
use ts_rs::TS;

use super::events::{NewEvent, commit};
use super::{Journal, from_word};
use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct Chain {
    pub session_id: String,
    pub folder: String,
    /// How many messages have been handed over since the last normal stop.
    pub depth: u32,
    pub max_depth: u32,
    pub waiting: u32,
    /// When a person stopped it.
    pub stopped_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum MessageState {
    Waiting,
    /// The hook has given it to the agent, whose turn on it has not ended.
    Handed,
    Delivered,
    Dropped,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct Message {
    pub id: String,
    pub session_id: String,
    /// Redacted.
    pub text: String,
    pub state: MessageState,
    pub left_at: i64,
    pub depth: Option<u32>,
    pub handed_at: Option<i64>,
    #[serde(skip)]
    pub cursor: Option<i64>,
}

impl Journal {
    pub async fn chains(&self) -> Result<Vec<Chain>> {
        let query = sqlx::query(
            "SELECT session, folder, depth, max_depth, stopped_at,
             (SELECT count(*) FROM messages WHERE session = chains.session AND state = 'waiting') AS waiting
             FROM chains",
        );
        Ok(query.try_map(chain).fetch_all(&self.pool).await?)
    }

    /// The conversation's last `most` messages, oldest first.
    pub async fn messages(&self, session: &str, most: u32) -> Result<Vec<Message>> {
        let query = sqlx::query(
            "SELECT id, session, text, state, left_at, depth, handed_at, cursor FROM messages
             WHERE session = ? ORDER BY seq DESC LIMIT ?",
        );
        Ok(query
            .bind(session)
            .bind(most)
            .try_map(message)
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .rev()
            .collect())
    }

    /// Writes a chain with its new or changed messages. A chain that is `over` is removed.
    pub async fn save_chain(
        &self,
        chain: &Chain,
        over: bool,
        messages: &[Message],
        entries: &[NewEvent<'_>],
    ) -> Result<()> {
        let mut change = self.begin().await?;
        let query = match over {
            true => sqlx::query("DELETE FROM chains WHERE session = ?").bind(&chain.session_id),
            false => sqlx::query(
                "REPLACE INTO chains (session, folder, depth, max_depth, stopped_at) VALUES (?, ?, ?, ?, ?)",
            )
            .bind(&chain.session_id)
            .bind(&chain.folder)
            .bind(chain.depth)
            .bind(chain.max_depth)
            .bind(chain.stopped_at),
        };
        query.execute(&mut *change).await?;
        for message in messages {
            sqlx::query(
                "INSERT INTO messages (id, session, text, left_at, state, depth, handed_at, cursor)
                 VALUES (?1, ?2, ?3, ?4, ?5 ->> '$', ?6, ?7, ?8)
                 ON CONFLICT (id) DO UPDATE SET state = ?5 ->> '$', depth = ?6, handed_at = ?7, cursor = ?8",
            )
            .bind(&message.id)
            .bind(&message.session_id)
            .bind(&message.text)
            .bind(message.left_at)
            .bind(sqlx::types::Json(message.state))
            .bind(message.depth)
            .bind(message.handed_at)
            .bind(message.cursor)
            .execute(&mut *change)
            .await?;
        }
        commit(change, None, entries).await
    }

    /// Removes the messages left before `time`. Returns the conversations whose chains went with them.
    pub async fn forget_messages_before(&self, time: Time) -> Result<Vec<String>> {
        sqlx::query("DELETE FROM messages WHERE left_at < ?")
            .bind(time.0)
            .execute(&self.pool)
            .await?;
        let orphans = "DELETE FROM chains WHERE session NOT IN (SELECT session FROM messages) RETURNING session";
        Ok(sqlx::query_scalar(orphans).fetch_all(&self.pool).await?)
    }
}

fn chain(row: SqliteRow) -> Result<Chain, sqlx::Error> {
    Ok(Chain {
        session_id: row.try_get("session")?,
        folder: row.try_get("folder")?,
        depth: row.try_get("depth")?,
        max_depth: row.try_get("max_depth")?,
        waiting: row.try_get("waiting")?,
        stopped_at: row.try_get("stopped_at")?,
    })
}

fn message(row: SqliteRow) -> Result<Message, sqlx::Error> {
    Ok(Message {
        id: row.try_get("id")?,
        session_id: row.try_get("session")?,
        text: row.try_get("text")?,
        state: from_word(row.try_get("state")?)?,
        left_at: row.try_get("left_at")?,
        depth: row.try_get("depth")?,
        handed_at: row.try_get("handed_at")?,
        cursor: row.try_get("cursor")?,
    })
}
