//! The messages that agents leave themselves, and chains.
//!
//! A chain is what has kept a conversation going since a person last spoke. Its links are messages,
//! and the cycles that agents arm.

use selfcycle_agent::Cursor;
use selfcycle_cycle::{MessageId, SessionId, Time};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;
use ts_rs::TS;

use super::Journal;
use super::events::{NewEvent, commit_with_events};
use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, FromRow)]
#[ts(export)]
pub struct Chain {
    #[sqlx(rename = "session")]
    pub session_id: SessionId,
    /// The agent's name, which is usually the last part of its folder.
    pub folder: String,
    /// How many links the chain has.
    pub depth: u32,
    pub max_depth: u32,
    /// How many messages have not been handed over yet.
    pub waiting: u32,
    /// When a person stopped the chain.
    pub stopped_at: Option<i64>,
    /// A cycle is among the links, so the chain goes on across a turn that ends with no message.
    pub has_cycles: bool,
    #[serde(skip)]
    pub began_at: Time,
    /// When the latest link was added.
    #[serde(skip)]
    pub linked_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, sqlx::Type, strum::Display)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum MessageState {
    Waiting,
    /// The hook has given the message to the agent, and the agent's turn has not ended yet.
    Handed,
    Delivered,
    Dropped,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, FromRow)]
#[ts(export)]
pub struct Message {
    pub id: MessageId,
    #[sqlx(rename = "session")]
    pub session_id: SessionId,
    /// Redacted. The text that is handed over is in the mailbox.
    pub text: String,
    pub state: MessageState,
    pub left_at: i64,
    /// The message's place in its chain, once it has been handed over.
    pub depth: Option<u32>,
    pub handed_at: Option<i64>,
    /// Where the transcript ended when the message was handed over.
    #[serde(skip)]
    #[sqlx(json(nullable))]
    pub cursor: Option<Cursor>,
}

impl Message {
    pub fn is_open(&self) -> bool {
        matches!(self.state, MessageState::Waiting | MessageState::Handed)
    }
}

impl Journal {
    pub async fn chains(&self) -> Result<Vec<Chain>> {
        Ok(sqlx::query_as(select!(chains, ""))
            .fetch_all(&self.pool)
            .await?)
    }

    pub async fn chain(&self, session: &SessionId) -> Result<Option<Chain>> {
        let query = sqlx::query_as(select!(chains, "WHERE session = ?"));
        Ok(query.bind(session).fetch_optional(&self.pool).await?)
    }

    /// The conversation's latest messages, oldest first.
    /// They include every open message, because few can wait and they are handed over in order.
    pub async fn recent_messages(&self, session: &SessionId) -> Result<Vec<Message>> {
        let query = sqlx::query_as(
            "SELECT id, session, text, state, left_at, depth, handed_at, CAST(cursor AS TEXT) AS
                 cursor FROM messages WHERE session = ? ORDER BY seq DESC LIMIT 20",
        );
        let mut messages: Vec<Message> = query.bind(session).fetch_all(&self.pool).await?;
        messages.reverse();
        Ok(messages)
    }

    /// The place in its chain of the message that the conversation was handed last.
    pub async fn depth_of_last_message(&self, session: &SessionId) -> Result<Option<u32>> {
        let query = sqlx::query_scalar(
            "SELECT depth FROM messages WHERE session = ? AND depth IS NOT NULL
             ORDER BY handed_at DESC LIMIT 1",
        );
        Ok(query.bind(session).fetch_optional(&self.pool).await?)
    }

    /// Gives the chain and the waiting messages of one conversation to another. Returns whether `to`
    /// then has a waiting message.
    pub async fn move_chain(&self, from: &SessionId, to: &SessionId) -> Result<bool> {
        let mut transaction = self.begin().await?;
        for statement in [
            "UPDATE OR REPLACE chains SET session = ?2 WHERE session = ?1",
            "UPDATE messages SET session = ?2 WHERE session = ?1 AND state = 'waiting'",
            "UPDATE messages SET state = 'delivered'
             WHERE session = ?1 AND session != ?2 AND state = 'handed'",
        ] {
            sqlx::query(statement)
                .bind(from)
                .bind(to)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(self.chain(to).await?.is_some_and(|chain| chain.waiting > 0))
    }

    /// Writes a chain with its new or changed messages. A chain that `is_over` is removed.
    pub async fn save_chain(
        &self,
        chain: &Chain,
        is_over: bool,
        messages: &[Message],
        events: &[NewEvent<'_>],
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        let query = if is_over {
            sqlx::query("DELETE FROM chains WHERE session = ?").bind(&chain.session_id)
        } else {
            sqlx::query(
                "REPLACE INTO chains (session, folder, depth, max_depth, stopped_at, has_cycles,
                                      began_at, linked_at)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            )
            .bind(&chain.session_id)
            .bind(&chain.folder)
            .bind(chain.depth)
            .bind(chain.max_depth)
            .bind(chain.stopped_at)
            .bind(chain.has_cycles)
            .bind(chain.began_at)
            .bind(chain.linked_at)
        };
        query.execute(&mut *transaction).await?;
        for message in messages {
            sqlx::query(
                "INSERT INTO messages (id, session, text, left_at, state, depth, handed_at,
                     cursor)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
                 ON CONFLICT (id) DO UPDATE
                 SET state = ?5, depth = ?6, handed_at = ?7, cursor = ?8",
            )
            .bind(&message.id)
            .bind(&message.session_id)
            .bind(&message.text)
            .bind(message.left_at)
            .bind(message.state)
            .bind(message.depth)
            .bind(message.handed_at)
            .bind(message.cursor.map(Json))
            .execute(&mut *transaction)
            .await?;
        }
        commit_with_events(transaction, None, events).await
    }
}
