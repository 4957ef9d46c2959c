//! The few things that we need from a transcript.

use std::path::Path;

use memchr::memmem;
use selfcycle_cycle::{Compaction, Time};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{AgentKind, lines};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Words that entered the conversation as the user's own.
    Prompt {
        text: String,
        at: Option<Time>,
    },
    Queued(String),
    /// A notice that quotes a prompt which the agent would not take.
    Blocked(String),
    Reply(Reply),
    /// An API error, an interruption or filler, where a reply should be.
    NoReply(String),
    TurnEnd,
    /// The command to compact was given then. It is recorded once it has finished.
    CompactCommand(Option<Time>),
    /// What a command printed.
    Output(String),
    /// The boundary of a compaction that somebody asked for.
    Compacted(Option<Time>, Compaction),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub id: String,
    pub at: Option<Time>,
    /// Or the tool that it calls.
    pub words: String,
    pub calls_tool: bool,
}

/// Gives `each` the records from the first that has `word` on, within the last `reach` bytes.
pub fn records_from(
    kind: AgentKind,
    path: &Path,
    word: &str,
    reach: u64,
    mut each: impl FnMut(Record),
) {
    let (adapter, word, mut found) = (kind.adapter(), memmem::Finder::new(word), false);
    // A line that this cuts in two is no record.
    let mut cursor = path
        .metadata()
        .map_or(0, |file| file.len())
        .saturating_sub(reach);
    let _ = lines::forward(path, &mut cursor, |line| {
        found = found || word.find(line).is_some();
        found
            .then(|| adapter.record(line))
            .flatten()
            .into_iter()
            .for_each(&mut each);
    });
}

/// Whether the transcript can be read, and has no `text` after `cursor`.
pub fn lacks(transcript: &Path, mut cursor: u64, text: &str) -> bool {
    let mut found = false;
    let read = lines::forward(transcript, &mut cursor, |line| {
        found |= memmem::find(line, text.as_bytes()).is_some()
    });
    read.is_ok() && !found
}

/// What the transcript shows of a prompt. Redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Evidence {
    pub prompt: String,
    /// The start of the first real reply. Empty if the model began by thinking.
    pub reply: Option<String>,
}
