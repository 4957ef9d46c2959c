//! The few things that we need from a transcript.

use selfcycle_cycle::{Compaction, Time};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Words that entered the conversation as the user's own.
    Prompt {
        text: String,
        at: Option<Time>,
    },
    /// A prompt that waits in the agent's queue.
    Queued(String),
    /// A notice that quotes a prompt which the agent would not take.
    Blocked(String),
    Reply(Reply),
    /// An API error or an interruption, where a reply should be.
    NoReply(String),
    /// What a restart adds to a conversation that does not end with a reply.
    Filler(String),
    /// A background task has begun, with this id.
    TaskStarted(String),
    /// The agent is told that the background task with this id has ended.
    TaskEnded(String),
    TurnEnd,
    /// A slash command, with the time at which it was given. The agent may write this record only when
    /// the command has finished.
    Command {
        name: String,
        at: Option<Time>,
    },
    /// What a command printed.
    Output(String),
    /// What a command printed as it failed.
    ErrorOutput(String),
    /// The boundary of a compaction that somebody asked for.
    Compacted(Option<Time>, Compaction),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub id: String,
    pub at: Option<Time>,
    /// The reply's text, or the name of the tool that the reply calls.
    pub words: String,
    pub calls_tool: bool,
    /// The model's message that this is a part of. Each part is a record of its own.
    pub message_id: String,
    /// The model ran out of room, and goes on in its next message.
    pub is_cut_off: bool,
}

/// What the transcript shows of a prompt. Redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Evidence {
    pub prompt: String,
    /// The start of the first real reply. Empty if the model began by thinking.
    pub reply: Option<String>,
}
