//! `projects/*/<session id>.jsonl`: the parts of a line that we read, and what they amount to.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use selfcycle_cycle::{Compaction, Time};
use selfcycle_system::clock;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::paths;
use crate::binding::Binding;
use crate::record::{Record, Reply};
use crate::transcript::{JsonLines, Transcript};

/// The model named by API errors and filler.
const SYNTHETIC: &str = "<synthetic>";

/// One look at an agent asks for its transcript many times, and a person may have hundreds of projects.
const SEARCH_HOLDS_FOR: Duration = Duration::from_millis(100);

pub fn find(binding: &Binding) -> Option<PathBuf> {
    thread_local! {
        static LAST_FOUND: RefCell<Option<(PathBuf, Instant)>> = const { RefCell::new(None) };
    }
    let projects = paths::home(&binding.env)?.join("projects");
    let name = format!("{}.jsonl", binding.session_id);
    let is_answer = |(path, found_at): &(PathBuf, Instant)| {
        path.ends_with(&name)
            && path.starts_with(&projects)
            && found_at.elapsed() < SEARCH_HOLDS_FOR
            && path.exists()
    };
    let found = LAST_FOUND
        .take()
        .filter(is_answer)
        .or_else(|| Some((search(&projects, &name)?, Instant::now())));
    LAST_FOUND.set(found.clone());
    found.map(|(path, _)| path)
}

/// The folder's name is derived from the working folder in ways that change, so we search.
fn search(projects: &Path, name: &str) -> Option<PathBuf> {
    let candidates = projects
        .read_dir()
        .ok()?
        .flatten()
        .map(|project| project.path().join(name));
    candidates
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .max()
        .map(|(_, path)| path)
}

pub fn at(path: PathBuf) -> Box<dyn Transcript> {
    Box::new(JsonLines {
        path,
        parse: |line| Line::parse(line)?.record(),
        tool_call_hint: "\"tool_use\"",
        tool_result_hint: "\"tool_result\"",
    })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line {
    #[serde(rename = "type")]
    pub kind: String,
    subtype: Option<String>,
    operation: Option<String>,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    /// The Bash tool's folder.
    pub cwd: Option<PathBuf>,
    timestamp: Option<String>,
    is_meta: bool,
    is_sidechain: bool,
    is_compact_summary: bool,
    pub is_api_error_message: bool,
    /// The kind of API error.
    pub error: serde_json::Value,
    pub api_error_status: Option<u16>,
    /// The usage limit that an API error has met.
    pub quota_limits: serde_json::Value,
    origin: Option<Origin>,
    content: Option<Content>,
    message: Option<Message>,
    attachment: Option<Attachment>,
    pub custom_title: Option<String>,
    pub permission_mode: Option<String>,
    compact_metadata: serde_json::Value,
    pub effort: Option<serde_json::Value>,
    tool_use_result: Option<ToolResult>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum ToolResult {
    Task { background_task_id: String },
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct Origin {
    kind: String,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    stop_reason: Option<String>,
    content: Option<Content>,
    #[serde(default)]
    usage: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
    prompt: Option<Content>,
    origin: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
    /// The name of the tool that the block calls.
    name: Option<String>,
}

impl Content {
    fn text(&self) -> String {
        match self {
            Content::Text(text) => text.clone(),
            Content::Blocks(blocks) => blocks
                .iter()
                .filter_map(|block| block.text.as_deref())
                .collect(),
            Content::Other(_) => String::new(),
        }
    }
}

impl Line {
    /// `None` for a subagent's line, and for anything that we cannot read.
    pub fn parse(line: &[u8]) -> Option<Line> {
        serde_json::from_slice::<Line>(line)
            .ok()
            .filter(|line| !line.is_sidechain)
    }

    pub fn at(&self) -> Option<Time> {
        self.timestamp.as_ref()?.parse().ok().map(clock::of)
    }

    pub fn text(&self) -> String {
        let in_message = self
            .message
            .as_ref()
            .and_then(|message| message.content.as_ref());
        in_message
            .or(self.content.as_ref())
            .map(Content::text)
            .unwrap_or_default()
    }

    /// The model that wrote this line, if it is a real reply.
    pub fn replying_model(&self) -> Option<&str> {
        let model = self.message.as_ref()?.model.as_deref()?;
        (self.kind == "assistant" && !self.is_api_error_message && model != SYNTHETIC)
            .then_some(model)
    }

    /// Whether this is the reply with which the model ended its turn.
    pub fn ends_turn(&self) -> bool {
        self.kind == "assistant"
            && self
                .message
                .as_ref()
                .is_some_and(|message| message.stop_reason.as_deref() == Some("end_turn"))
    }

    pub fn is_compaction(&self) -> bool {
        self.subtype.as_deref() == Some("compact_boundary")
    }

    fn reply(&self) -> Reply {
        let message = self.message.as_ref();
        let tool = match message.and_then(|message| message.content.as_ref()) {
            Some(Content::Blocks(blocks)) => blocks.iter().find_map(|block| block.name.as_ref()),
            _ => None,
        };
        let words = Some(self.text()).filter(|text| !text.is_empty());
        Reply {
            id: self
                .uuid
                .iter()
                .flat_map(|uuid| uuid.chars())
                .take(8)
                .collect(),
            at: self.at(),
            words: words
                .or(tool.map(|name| format!("(calls {name})")))
                .unwrap_or_default(),
            calls_tool: tool.is_some(),
            message_id: message
                .and_then(|message| message.id.clone())
                .unwrap_or_default(),
            is_cut_off: message
                .is_some_and(|message| message.stop_reason.as_deref() == Some("max_tokens")),
        }
    }

    fn system_record(&self) -> Option<Record> {
        let size = |key: &str| self.compact_metadata[key].as_u64();
        match self.subtype.as_deref()? {
            "informational" => Some(Record::Blocked(self.text())),
            "turn_duration" => Some(Record::TurnEnd),
            "local_command" => self.command(&self.text()),
            "compact_boundary" if self.compact_metadata["trigger"] != "auto" => {
                Some(Record::Compacted(
                    self.at(),
                    Compaction {
                        before: size("preTokens"),
                        after: size("postTokens"),
                    },
                ))
            }
            _ => None,
        }
    }

    fn command(&self, text: &str) -> Option<Record> {
        let inside = |tag: &str| {
            text.strip_prefix(&format!("<{tag}>"))?
                .split(&format!("</{tag}>"))
                .next()
        };
        if let Some(name) = inside("command-name") {
            return Some(Record::Command {
                name: name.into(),
                at: self.at(),
            });
        }
        let error = || Some(Record::ErrorOutput(inside("local-command-stderr")?.into()));
        let output = inside("local-command-stdout");
        output
            .map(|text| Record::Output(text.into()))
            .or_else(error)
    }

    /// The size of the context at this line, if the line reports a size.
    pub fn context_tokens(&self) -> Option<u64> {
        const PARTS: [&str; 4] = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
            "output_tokens",
        ];
        let usage = self
            .replying_model()
            .and(self.message.as_ref())
            .map(|message| &message.usage);
        let used = usage.map(|usage| {
            PARTS
                .iter()
                .filter_map(|part| usage[part].as_u64())
                .fold(0, u64::saturating_add)
        });
        used.or(self.compact_metadata["postTokens"].as_u64())
    }

    pub fn record(self) -> Option<Record> {
        match self.kind.as_str() {
            "assistant" if self.replying_model().is_some() => Some(Record::Reply(self.reply())),
            "assistant" if self.is_api_error_message => Some(Record::NoReply(self.text())),
            "assistant" => Some(Record::Filler(self.text())),
            "user" if self.started_task().is_some() => self.started_task().map(Record::TaskStarted),
            "user" if !self.is_meta && !self.is_compact_summary => {
                self.user_record(self.text(), self.origin.as_ref())
            }
            // A message taken up in the middle of a turn has no `user` line.
            "attachment" => {
                let queued = self
                    .attachment
                    .as_ref()
                    .filter(|attachment| attachment.kind == "queued_command")?;
                self.user_record(queued.prompt.as_ref()?.text(), queued.origin.as_ref())
            }
            "queue-operation" if self.operation.as_deref() == Some("enqueue") => {
                Some(Record::Queued(self.text()))
            }
            "system" => self.system_record(),
            _ => None,
        }
    }

    fn started_task(&self) -> Option<String> {
        match self.tool_use_result.as_ref()? {
            ToolResult::Task { background_task_id } => Some(background_task_id.clone()),
            ToolResult::Other(_) => None,
        }
    }

    fn user_record(&self, text: String, origin: Option<&Origin>) -> Option<Record> {
        if text.starts_with("[Request interrupted by user") {
            return Some(Record::NoReply("interrupted by the person".into()));
        }
        // Slash and shell commands, and notices, are stored as if the user had said them.
        let machine_made = [
            "<command-",
            "<local-command-",
            "<bash-",
            "<task-notification",
            "/compact",
        ];
        let human = match origin {
            Some(origin) => origin.kind == "human",
            None => !text.is_empty() && !machine_made.iter().any(|start| text.starts_with(start)),
        };
        if human {
            Some(Record::Prompt {
                text,
                at: self.at(),
            })
        } else if text.contains("<task-notification") {
            let id = text
                .split_once("<task-id>")
                .and_then(|(_, rest)| rest.split_once('<'));
            Some(Record::TaskEnded(id.unwrap_or_default().0.into()))
        } else {
            self.command(&text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_count_by_their_type_and_not_by_their_text() {
        let said = || {
            Some(Record::Prompt {
                text: "hi".into(),
                at: None,
            })
        };
        for (line, expected) in [
            (
                r#"{"type":"user","message":{"content":"hi"},"origin":{"kind":"human"}}"#,
                said(),
            ),
            (
                r#"{"type":"user","message":{"content":[{"type":"text","text":"hi"},{"type":"image"}]}}"#,
                said(),
            ),
            (
                r#"{"type":"attachment","attachment":{"type":"queued_command","prompt":"hi"}}"#,
                said(),
            ),
            (
                r#"{"type":"queue-operation","operation":"enqueue","content":"hi"}"#,
                Some(Record::Queued("hi".into())),
            ),
            (
                r#"{"type":"assistant","message":{"model":"claude-opus-5","content":[{"name":"Bash"}]}}"#,
                Some(Record::Reply(Reply {
                    words: "(calls Bash)".into(),
                    calls_tool: true,
                    ..Reply::default()
                })),
            ),
            (
                r#"{"type":"assistant","message":{"model":"<synthetic>","content":[{"text":"No response"}]}}"#,
                Some(Record::Filler("No response".into())),
            ),
            (
                r#"{"type":"assistant","isSidechain":true,"message":{"model":"claude-opus-5"}}"#,
                None,
            ),
            (
                r#"{"type":"user","message":{"content":[{"type":"tool_result","content":"hi"}]}}"#,
                None,
            ),
            (
                r#"{"type":"user","message":{"content":"hi"},"origin":{"kind":"peer"}}"#,
                None,
            ),
            (
                r#"{"type":"user","message":{"content":"hi"},"isCompactSummary":true}"#,
                None,
            ),
            (
                r#"{"type":"user","message":{"content":"<bash-stdout>hi</bash-stdout>"}}"#,
                None,
            ),
            (
                r#"{"type":"system","subtype":"compact_boundary","compactMetadata":{"trigger":"auto"}}"#,
                None,
            ),
            (
                r#"{"type":"user","message":{"content":"/compact the tests"}}"#,
                None,
            ),
            (r#"{"type":"last-prompt","lastPrompt":"hi"}"#, None),
            (
                r#"{"type":"api-request-blob","message":{"role":"user","content":"hi"}}"#,
                None,
            ),
            (r#"{"type":"user","mess"#, None),
        ] {
            assert_eq!(
                Line::parse(line.as_bytes()).and_then(Line::record),
                expected,
                "{line}"
            );
        }
    }
}
