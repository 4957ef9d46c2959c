//! A conversation's transcript, in whatever form the agent stores transcripts.

use std::io;
use std::path::{Path, PathBuf};

use memchr::memmem;
use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};

use crate::lines;
use crate::record::Record;
use crate::tag::TAG_START;

/// A place in a transcript. Only the [`Transcript`] that gave a cursor knows what its number means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor(pub(crate) u64);

pub trait Transcript: Send + Sync {
    /// The file that changes whenever a record is added.
    fn file(&self) -> &Path;

    /// Where the next record will be written.
    fn end(&self) -> Cursor;

    /// Gives `each` every record from the cursor on, and moves the cursor past those records.
    fn read_from(&self, cursor: &mut Cursor, each: &mut dyn FnMut(Record)) -> io::Result<()>;

    /// Gives `each` the records in about the last `bytes`, starting at the first record that has
    /// `word`.
    fn read_recent(&self, word: &str, bytes: u64, each: &mut dyn FnMut(Record));

    /// The place of the last record that `is_wanted` accepts. It gets the records newest first.
    fn find_last(&self, is_wanted: &mut dyn FnMut(&Record) -> bool) -> Option<Cursor>;

    /// `None` if the agent has never called a tool.
    fn last_tool_call(&self) -> Option<ToolCall>;

    /// When a person last typed a prompt, if that was after `since`.
    fn person_spoke_after(&self, since: Time) -> Option<Time>;

    /// Whether the transcript can be read, and has no `text` after the cursor.
    fn lacks(&self, cursor: Cursor, text: &str) -> bool;
}

pub struct ToolCall {
    pub at: Option<Time>,
    /// About how many bytes have been written since, the call's own included.
    pub bytes_back: u64,
}

/// A file with one JSON record on each line. Its cursor is an offset in bytes.
pub struct JsonLines {
    pub path: PathBuf,
    pub parse: fn(&[u8]) -> Option<Record>,
    /// A text that every line with a tool call has.
    pub tool_call_hint: &'static str,
    /// A text that only the lines with a tool's result have.
    pub tool_result_hint: &'static str,
}

impl Transcript for JsonLines {
    fn file(&self) -> &Path {
        &self.path
    }

    fn end(&self) -> Cursor {
        Cursor(self.path.metadata().map_or(0, |file| file.len()))
    }

    fn read_from(&self, cursor: &mut Cursor, each: &mut dyn FnMut(Record)) -> io::Result<()> {
        lines::forward(&self.path, &mut cursor.0, |line| {
            if let Some(record) = (self.parse)(line) {
                each(record);
            }
        })
    }

    fn read_recent(&self, word: &str, bytes: u64, each: &mut dyn FnMut(Record)) {
        let finder = memmem::Finder::new(word);
        let mut found = false;
        // The offset may cut a line in two. That part of a line does not parse, and is skipped.
        let mut offset = self.end().0.saturating_sub(bytes);
        let _ = lines::forward(&self.path, &mut offset, |line| {
            found = found || finder.find(line).is_some();
            if found && let Some(record) = (self.parse)(line) {
                each(record);
            }
        });
    }

    fn find_last(&self, is_wanted: &mut dyn FnMut(&Record) -> bool) -> Option<Cursor> {
        lines::backward_with_offsets(&self.path, u64::MAX, |offset, line| {
            is_wanted(&(self.parse)(line)?).then_some(Cursor(offset))
        })
    }

    fn last_tool_call(&self) -> Option<ToolCall> {
        let hint = memmem::Finder::new(self.tool_call_hint);
        let mut bytes_back = 0;
        lines::backward(&self.path, u64::MAX, |line| {
            bytes_back += line.len() as u64 + 1;
            hint.find(line)?;
            match (self.parse)(line)? {
                Record::Reply(reply) if reply.calls_tool => Some(ToolCall {
                    at: reply.at,
                    bytes_back,
                }),
                _ => None,
            }
        })
    }

    fn person_spoke_after(&self, since: Time) -> Option<Time> {
        let tool_hints = [self.tool_call_hint, self.tool_result_hint].map(memmem::Finder::new);
        let last_of_interest = lines::backward(&self.path, u64::MAX, |line| {
            // Tools fill most of a transcript, and parsing their lines would be slow.
            if tool_hints.iter().any(|hint| hint.find(line).is_some()) {
                return None;
            }
            match (self.parse)(line)? {
                Record::Prompt { text, at } => {
                    at.filter(|at| *at <= since || !text.starts_with(TAG_START))
                }
                _ => None,
            }
        });
        last_of_interest.filter(|at| *at > since)
    }

    fn lacks(&self, mut cursor: Cursor, text: &str) -> bool {
        let mut found = false;
        let read = lines::forward(&self.path, &mut cursor.0, |line| {
            found |= memmem::find(line, text.as_bytes()).is_some();
        });
        read.is_ok() && !found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line that starts with `>` is a record.
    fn transcript(folder: &tempfile::TempDir, text: &str) -> JsonLines {
        let path = folder.path().join("transcript");
        std::fs::write(&path, text).unwrap();
        JsonLines {
            path,
            tool_call_hint: "",
            tool_result_hint: "",
            parse: |line| {
                let text = std::str::from_utf8(line).ok()?.strip_prefix('>')?;
                Some(output(text.trim_end()))
            },
        }
    }

    fn output(text: &str) -> Record {
        Record::Output(text.into())
    }

    fn read_from(transcript: &JsonLines, cursor: &mut Cursor) -> Vec<Record> {
        let mut records = Vec::new();
        transcript
            .read_from(cursor, &mut |record| records.push(record))
            .unwrap();
        records
    }

    #[test]
    fn a_cursor_gives_each_whole_record_once() {
        let folder = tempfile::tempdir().unwrap();
        let mut cursor = Cursor::default();
        let unfinished = transcript(&folder, ">one\nnoise\n>tw");
        assert_eq!(read_from(&unfinished, &mut cursor), [output("one")]);
        let finished = transcript(&folder, ">one\nnoise\n>two\n");
        assert_eq!(read_from(&finished, &mut cursor), [output("two")]);
        assert_eq!(cursor, finished.end());
    }

    #[test]
    fn a_transcript_that_has_shrunk_is_read_from_its_start() {
        let folder = tempfile::tempdir().unwrap();
        let mut cursor = transcript(&folder, ">one\n>two\n").end();
        let shorter = transcript(&folder, ">new\n");
        assert_eq!(read_from(&shorter, &mut cursor), [output("new")]);
    }

    #[test]
    fn recent_records_start_at_the_first_line_in_reach_that_has_the_word() {
        let folder = tempfile::tempdir().unwrap();
        let transcript = transcript(&folder, ">key 1\n>a\n>key 2\n>b\n");
        let mut records = Vec::new();
        transcript.read_recent("key", 14, &mut |record| records.push(record));
        assert_eq!(records, [output("key 2"), output("b")]);
    }

    #[test]
    fn only_a_readable_transcript_can_lack_a_text() {
        let folder = tempfile::tempdir().unwrap();
        let after_old = transcript(&folder, ">old\n").end();
        let transcript = transcript(&folder, ">old\n>new\n");
        assert!(transcript.lacks(after_old, "old"));
        assert!(!transcript.lacks(after_old, "new"));
        std::fs::remove_file(transcript.file()).unwrap();
        assert!(!transcript.lacks(after_old, "old"));
    }
}
