//! The records of a rollout, which is Codex's transcript.

use std::path::{Path, PathBuf};

use memchr::memmem;
use selfcycle_cycle::{Compaction, Time};
use selfcycle_system::clock;
use serde::Deserialize;
use serde_json::Value;

use super::protocol::items;
use crate::lines;
use crate::record::{Record, Reply};
use crate::transcript::{JsonLines, Transcript};

/// A line's types are within this many bytes of its start.
const HEAD_BYTES: usize = 160;
const TOOL_CALLS: [&str; 3] = ["function_call", "custom_tool_call", "local_shell_call"];
pub const TURN_STARTED: &str = "task_started";
pub const TURN_ENDED: &str = "task_complete";
pub const TURN_ABORTED: &str = "turn_aborted";

#[derive(Deserialize)]
pub struct Line {
    #[serde(default)]
    timestamp: String,
    #[serde(rename = "type")]
    outer_kind: String,
    #[serde(default)]
    pub payload: Value,
}

impl Line {
    /// Parses the line only if it is of one of these kinds. Most lines are large, and of no use to us.
    pub fn of_kind(kinds: &[&str], bytes: &[u8]) -> Option<Line> {
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        let is_named = |kind: &&str| memmem::find(head, kind.as_bytes()).is_some();
        if !kinds.iter().any(is_named) {
            return None;
        }
        let line: Line = serde_json::from_slice(bytes).ok()?;
        kinds.contains(&line.kind()).then_some(line)
    }

    /// The last line of one of these kinds.
    pub fn last(rollout: &Path, kinds: &[&str]) -> Option<Line> {
        lines::backward(rollout, u64::MAX, |bytes| Line::of_kind(kinds, bytes))
    }

    pub fn first(rollout: &Path, kind: &str) -> Option<Line> {
        lines::first(rollout, |bytes| Line::of_kind(&[kind], bytes))
    }

    pub fn kind(&self) -> &str {
        self.payload["type"].as_str().unwrap_or(&self.outer_kind)
    }

    pub fn at(&self) -> Option<Time> {
        self.timestamp.parse().ok().map(clock::of)
    }

    /// The error that a turn has ended with.
    pub fn error(&self) -> Option<&str> {
        self.payload["error"]["message"].as_str()
    }
}

/// A line as Codex writes it, with its types near its start.
pub fn line_text(timestamp: &str, ordinal: usize, kind: &str, mut payload: Value) -> String {
    let inner_kind = payload
        .as_object_mut()
        .and_then(|fields| fields.remove("type"));
    let first_field = inner_kind
        .map(|kind| format!(r#""type":{kind},"#))
        .unwrap_or_default();
    let fields = payload.to_string();
    let head = format!(r#""timestamp":"{timestamp}","ordinal":{ordinal},"type":"{kind}""#);
    format!("{{{head},\"payload\":{{{first_field}{}}}\n", &fields[1..])
}

pub fn at(path: PathBuf) -> Box<dyn Transcript> {
    Box::new(JsonLines {
        path,
        parse,
        tool_call_hint: "\"call_id\"",
        tool_result_hint: "_call_output\"",
    })
}

/// A prompt's text recurs in several kinds of line. Only its item counts.
fn parse(bytes: &[u8]) -> Option<Record> {
    let [function, custom, shell] = TOOL_CALLS;
    let kinds = [
        "item_completed",
        TURN_ENDED,
        TURN_ABORTED,
        function,
        custom,
        shell,
    ];
    let line = Line::of_kind(&kinds, bytes)?;
    let item = &line.payload["item"];
    let reply = |id: &Value, words: String, calls_tool| {
        let id = id.as_str().unwrap_or_default();
        Record::Reply(Reply {
            id: id.into(),
            message_id: id.into(),
            at: line.at(),
            words,
            calls_tool,
            is_cut_off: false,
        })
    };
    Some(match (line.kind(), item["type"].as_str()) {
        (TURN_ENDED, _) => line
            .error()
            .map_or(Record::TurnEnd, |error| Record::NoReply(error.into())),
        (TURN_ABORTED, _) => Record::NoReply("the turn was interrupted".into()),
        (_, Some("UserMessage")) => Record::Prompt {
            text: text_of(item),
            at: line.at(),
        },
        (_, Some("AgentMessage")) => reply(&item["id"], text_of(item), false),
        (_, Some("ContextCompaction")) => Record::Compacted(line.at(), Compaction::default()),
        (kind, _) if TOOL_CALLS.contains(&kind) => {
            let tool = line.payload["name"].as_str().unwrap_or("shell");
            reply(&line.payload["call_id"], tool.into(), true)
        }
        _ => return None,
    })
}

fn text_of(item: &Value) -> String {
    let parts = items(&item["content"]);
    parts.filter_map(|part| part["text"].as_str()).collect()
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn event(second: u32, kind: &str, mut payload: Value) -> String {
        payload["type"] = kind.into();
        payload["turn_id"] = "t".into();
        line_text(
            &format!("1970-01-01T00:00:{second:02}Z"),
            0,
            "event_msg",
            payload,
        )
    }

    pub fn file_of(lines: &[String]) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.concat()).unwrap();
        file
    }

    #[test]
    fn a_prompt_counts_once_though_other_lines_repeat_it() {
        let content = json!([{ "type": "text", "text": "task_complete" }]);
        let prompt = json!({ "item": { "type": "UserMessage", "content": content } });
        let copy = event(1, "message", json!({ "content": content }));
        assert_eq!(parse(copy.as_bytes()), None);
        assert_eq!(
            parse(event(1, "item_completed", prompt).as_bytes()),
            Some(Record::Prompt {
                text: "task_complete".into(),
                at: Some(Time(1000))
            })
        );
    }

    #[test]
    fn a_turn_that_ends_in_an_error_has_no_reply() {
        let end = |fields| parse(event(1, TURN_ENDED, fields).as_bytes());
        assert_eq!(end(json!({})), Some(Record::TurnEnd));
        assert_eq!(
            end(json!({ "error": { "message": "overloaded" } })),
            Some(Record::NoReply("overloaded".into()))
        );
    }
}
