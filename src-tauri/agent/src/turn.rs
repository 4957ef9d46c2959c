//! Reading how a turn ended, and the answer that it ended with.

use std::io;

use crate::record::{Record, Reply};
use crate::transcript::{Cursor, Transcript};

const CUT_OFF: &str = "the turn was cut off";

#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    /// The model's last message, whole. What it said between tool calls is left out.
    Answer(String),
    /// An API error or an interruption ended the turn. The text says which.
    NoAnswer(String),
}

/// What the records from one prompt on have shown.
#[derive(Debug, Default)]
pub struct Turn {
    /// The model's words since its last tool call, as one reply.
    last_message: Option<Reply>,
    failure: Option<String>,
    has_ended: bool,
    /// The ids of the background tasks that the turn has started, and that still run.
    tasks: Vec<String>,
    /// A task has ended after the turn did.
    is_woken: bool,
    /// A later prompt has begun another turn. Only the end of one of `tasks` can add to this turn.
    pub is_superseded: bool,
}

impl Turn {
    /// The transcript's last turn. `None` if the conversation has had no turn.
    pub fn last(transcript: &dyn Transcript) -> Option<Turn> {
        Turn::last_from(transcript, |_| true)
    }

    /// The last turn that has ended, for an agent that is in another turn now.
    pub fn last_ended(transcript: &dyn Transcript) -> Option<Turn> {
        Turn::last_from(transcript, |record| {
            matches!(record, Record::TurnEnd | Record::NoReply(_))
        })
    }

    /// Reads back from the last record that `is_end` accepts, and only as far as the answer reaches.
    fn last_from(transcript: &dyn Transcript, is_end: impl Fn(&Record) -> bool) -> Option<Turn> {
        let mut newest_first = Vec::new();
        transcript.find_last(&mut |record| {
            if newest_first.is_empty() && !is_end(record) {
                return false;
            }
            newest_first.push(record.clone());
            match record {
                Record::Prompt { .. } => true,
                Record::Reply(reply) => reply.calls_tool,
                _ => false,
            }
        })?;
        let mut turn = Turn::default();
        for record in newest_first.into_iter().rev() {
            turn.take(record.clone());
            if turn.is_superseded {
                turn = Turn::default();
                turn.take(record);
            }
        }
        Some(turn)
    }

    fn take(&mut self, record: Record) {
        if self.is_superseded {
            if !matches!(&record, Record::TaskEnded(id) if self.tasks.contains(id)) {
                return;
            }
            self.is_superseded = false;
            self.has_ended = true;
        }
        match record {
            // Something other than a prompt or a task has begun a turn, such as a wake-up.
            Record::Reply(_) | Record::NoReply(_) if self.has_ended && !self.is_woken => {
                self.is_superseded = true
            }
            Record::Reply(reply) => {
                let earlier = self.last_message.take();
                self.last_message = (!reply.calls_tool).then(|| joined(earlier, reply));
                self.failure = None;
                self.has_ended = false;
                self.is_woken = false;
            }
            Record::TurnEnd => {
                self.has_ended = true;
                self.is_woken = false;
            }
            Record::NoReply(why) => self.fail(why),
            Record::Filler(_) if !self.has_ended => self.fail(CUT_OFF.into()),
            Record::TaskStarted(id) => self.tasks.push(id),
            // The agent's work on the prompt goes on.
            Record::TaskEnded(id) => {
                self.tasks.retain(|task| *task != id);
                self.is_woken = self.has_ended;
            }
            // A prompt that comes after a tool call has joined the turn.
            Record::Prompt { .. } => {
                self.is_superseded = self.has_ended || self.last_message.is_some()
            }
            _ => {}
        }
    }

    fn fail(&mut self, why: String) {
        self.failure = Some(why);
        self.has_ended = true;
        self.is_woken = false;
    }

    /// Whether a task of this turn still runs, or has woken the agent, which has yet to reply.
    pub fn awaits_task(&self) -> bool {
        !self.tasks.is_empty() || self.is_woken
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended || self.is_superseded
    }

    /// Whether the model still had something to do or to say.
    pub fn is_unfinished(&self) -> bool {
        !self.has_ended()
            && self
                .last_message
                .as_ref()
                .is_none_or(|message| message.is_cut_off)
    }

    /// For a turn that has ended, or whose agent has stopped working.
    pub fn result(&self) -> TurnResult {
        match (&self.failure, &self.last_message) {
            (Some(why), _) => TurnResult::NoAnswer(why.clone()),
            (None, Some(message)) => TurnResult::Answer(message.words.clone()),
            // The model may end its turn with a tool call, and say nothing more.
            (None, None) if self.has_ended => TurnResult::Answer(String::new()),
            (None, None) => TurnResult::NoAnswer(CUT_OFF.into()),
        }
    }
}

/// `reply`, after the earlier words of the same answer.
pub(crate) fn joined(earlier: Option<Reply>, reply: Reply) -> Reply {
    match earlier {
        Some(earlier) if earlier.is_cut_off || earlier.message_id == reply.message_id => Reply {
            words: earlier.words + &reply.words,
            ..reply
        },
        _ => reply,
    }
}

/// Follows the turn of one prompt, and reads each record once.
pub struct TurnReader {
    cursor: Cursor,
    pub turn: Turn,
}

impl TurnReader {
    /// `None` if no prompt in the transcript starts with the `tag`.
    pub fn find(transcript: &dyn Transcript, tag: &str) -> Option<TurnReader> {
        // A later prompt may quote the tag, as when one agent's answer is sent to another.
        let mut is_ours = |record: &Record| matches!(record, Record::Prompt { text, .. } if text.starts_with(tag));
        // A person's own keys may have got in ahead of ours.
        let mut has_ours =
            |record: &Record| matches!(record, Record::Prompt { text, .. } if text.contains(tag));
        let cursor = transcript
            .find_last(&mut is_ours)
            .or_else(|| transcript.find_last(&mut has_ours))?;
        Some(TurnReader {
            cursor,
            turn: Turn::default(),
        })
    }

    pub fn catch_up(&mut self, transcript: &dyn Transcript) -> io::Result<()> {
        transcript.read_from(&mut self.cursor, &mut |record| self.turn.take(record))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::JsonLines;

    /// Records are separated by `|`: `>` a prompt, `1 words` a part of message 1, `1+words` a part
    /// that is cut off, `$` a tool call, `!` an error, `~` filler, `(` and `)` a task's start and
    /// end, and `.` the end of a turn.
    fn transcript(folder: &tempfile::TempDir, records: &str) -> JsonLines {
        let path = folder.path().join("transcript");
        std::fs::write(&path, records.replace('|', "\n") + "\n").unwrap();
        let parse = |line: &[u8]| {
            let line = str::from_utf8(line).ok()?.trim_end_matches('\n');
            let (mark, rest) = line.split_at_checked(1)?;
            Some(match mark {
                ">" => Record::Prompt {
                    text: rest.into(),
                    at: None,
                },
                "!" => Record::NoReply(rest.into()),
                "~" => Record::Filler(String::new()),
                "(" => Record::TaskStarted(rest.into()),
                ")" => Record::TaskEnded(rest.into()),
                "." => Record::TurnEnd,
                _ => Record::Reply(Reply {
                    words: rest.get(1..).unwrap_or_default().into(),
                    calls_tool: mark == "$",
                    message_id: mark.into(),
                    is_cut_off: rest.starts_with('+'),
                    ..Reply::default()
                }),
            })
        };
        JsonLines {
            path,
            parse,
            tool_call_hint: "$",
            tool_result_hint: "=",
        }
    }

    fn answer(words: &str) -> TurnResult {
        TurnResult::Answer(words.into())
    }

    fn no_answer(why: &str) -> TurnResult {
        TurnResult::NoAnswer(why.into())
    }

    #[test]
    fn the_answer_to_a_prompt_is_the_last_whole_message_of_its_own_turn() {
        let folder = tempfile::tempdir().unwrap();
        for (records, expected) in [
            (">old|1 stale|.|>[c1] go|2 fresh|.", answer("fresh")),
            (">[c1] go|1 let me look|$|2 |2 a|2 b|.", answer("ab")),
            (
                ">[c1] go|1+first half, |2 second|.",
                answer("first half, second"),
            ),
            (
                ">[c1] go|1 stopping|2 after the hook|.",
                answer("after the hook"),
            ),
            (">[c1] go|1 mine|.|>next|2 not mine|.", answer("mine")),
            (">[c1] go|1 mine|>next|2 not mine|.", answer("mine")),
            (
                ">[c1] go|1 mine|.|>quoting [c1]|2 not mine|.",
                answer("mine"),
            ),
            (">x[c1] go|1 mine|.", answer("mine")),
            (">[c1] go|$|>also this|1 both|.", answer("both")),
            (
                ">[c1] go|$|(t|1 started|.|)t|$|2 task done|.",
                answer("task done"),
            ),
            (">[c1] go|$|(t|1 started|.|)t|!error", no_answer("error")),
            (
                ">[c1] go|$|(t|1 started|.|>next|(u|2 not mine|.|)u|3 nor this|.|)t|4 task done|.",
                answer("task done"),
            ),
            (">[c1] go|1 mine|.|2 after a wake-up|.", answer("mine")),
            (">[c1] go|$|~|>again|1 not mine|.", no_answer(CUT_OFF)),
            (">[c1] go|1 mine|.|)lost|~", answer("mine")),
            (">[c1] go|1 half|!interrupted", no_answer("interrupted")),
            (">[c1] go|!error|>again|1 not mine|.", no_answer("error")),
            (
                ">[c1] go|1 let me look|$",
                no_answer("the turn was cut off"),
            ),
        ] {
            let transcript = transcript(&folder, records);
            let mut reader = TurnReader::find(&transcript, "[c1]").unwrap();
            reader.catch_up(&transcript).unwrap();
            assert_eq!(reader.turn.result(), expected, "{records}");
        }
        assert!(TurnReader::find(&transcript(&folder, ">other|1 [c1]|."), "[c1]").is_none());
    }

    #[test]
    fn the_last_turn_is_read_from_the_end() {
        let folder = tempfile::tempdir().unwrap();
        let results = |records| {
            let transcript = transcript(&folder, records);
            [Turn::last(&transcript), Turn::last_ended(&transcript)]
                .map(|turn| turn.map(|turn| turn.result()))
        };
        assert_eq!(results(""), [None, None]);
        assert_eq!(
            results(">a|1 one|.|>b|$|2 two|."),
            [Some(answer("two")), Some(answer("two"))]
        );
        assert_eq!(
            results(">a|1 one|.|>b|2 let me look|$"),
            [Some(no_answer("the turn was cut off")), Some(answer("one"))]
        );
        assert_eq!(results(">a|1 one|.|2 woken|.")[0], Some(answer("woken")));
        assert_eq!(results(">a|1 one|.|>b|!error")[0], Some(no_answer("error")));
    }
}
