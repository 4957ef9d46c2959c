//! The note of a hand-off: the whole message with which the agent answered our request.

use std::io;

use super::{Checkpoint, reading};
use crate::record::{Record, Reply};
use crate::transcript::{Cursor, Transcript};
use crate::turn::joined;

/// Reads each record once. No checkpoint from before the request can count.
#[derive(Default)]
pub struct NoteReader {
    /// The tag of our request.
    pub tag: String,
    cursor: Cursor,
    was_asked: bool,
    /// The model's latest message, which may take several records.
    message: Option<Reply>,
    note: Option<Checkpoint>,
    turn_has_ended: bool,
    /// Somebody has spoken since the note was written, so the note may lack something.
    is_stale: bool,
}

impl NoteReader {
    /// The request lies after the `cursor`.
    pub fn new(tag: String, cursor: Cursor) -> NoteReader {
        NoteReader {
            tag,
            cursor,
            ..NoteReader::default()
        }
    }

    pub fn catch_up(&mut self, transcript: &dyn Transcript) -> io::Result<()> {
        let mut cursor = self.cursor;
        let read = transcript.read_from(&mut cursor, &mut |record| self.take(record));
        self.cursor = cursor;
        read
    }

    pub fn has_note(&self) -> bool {
        self.note.is_some()
    }

    /// The note, unless the conversation has gone on since.
    pub fn current(&self) -> Option<&Checkpoint> {
        self.note.as_ref().filter(|_| !self.is_stale)
    }

    fn take(&mut self, record: Record) {
        match record {
            Record::Prompt { text, .. } if !self.was_asked => {
                self.was_asked = text.contains(&self.tag)
            }
            _ if !self.was_asked => {}
            Record::Prompt { .. } => self.is_stale = self.has_note() || self.turn_has_ended,
            Record::Reply(_) if self.turn_has_ended => self.is_stale = true,
            Record::Reply(reply) if reply.calls_tool => {
                self.message = None;
                self.is_stale = self.has_note();
            }
            Record::Reply(reply) => self.take_words(reply),
            Record::TurnEnd => self.turn_has_ended = true,
            _ => {}
        }
    }

    fn take_words(&mut self, reply: Reply) {
        let message = joined(self.message.take(), reply);
        if reading::checkpoint(&message.words).is_some() && !message.is_cut_off {
            self.is_stale = false;
            self.note = Some(Checkpoint {
                id: message.id.clone(),
                at: message.at,
                text: message.words.trim().into(),
            });
        }
        self.message = Some(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "PAUSE_CHECKPOINT: ACTIVE\nGoal: a\nDone: b\nNext: c\nAvoid: d";

    fn prompt(text: &str) -> Record {
        Record::Prompt {
            text: text.into(),
            at: None,
        }
    }

    fn reply(words: &str) -> Reply {
        Reply {
            words: words.into(),
            message_id: words.into(),
            ..Reply::default()
        }
    }

    fn says(words: &str) -> Record {
        Record::Reply(reply(words))
    }

    fn note_after(records: impl IntoIterator<Item = Record>) -> Option<String> {
        let mut reader = NoteReader::new("[ours]".into(), Cursor::default());
        records.into_iter().for_each(|record| reader.take(record));
        Some(reader.current()?.text.clone())
    }

    #[test]
    fn a_checkpoint_from_before_the_request_is_no_note() {
        assert_eq!(
            note_after([says(NOTE), prompt("[ours]"), says("No."), Record::TurnEnd]),
            None
        );
    }

    #[test]
    fn the_note_is_the_whole_message_even_if_the_model_ran_out_of_room() {
        let start = format!("First a warning.\n{NOTE}");
        let cut_off = || {
            Record::Reply(Reply {
                is_cut_off: true,
                ..reply(&start)
            })
        };
        assert_eq!(note_after([prompt("[ours]"), cut_off()]), None);
        assert_eq!(
            note_after([prompt("[ours]"), cut_off(), says(", and e")]),
            Some(format!("{start}, and e"))
        );
    }

    #[test]
    fn work_or_a_prompt_after_the_note_makes_it_stale_and_a_hooks_afterword_does_not() {
        let tool = Record::Reply(Reply {
            calls_tool: true,
            ..reply("(calls Bash)")
        });
        for (later, is_current) in [
            (vec![says("Nothing to commit."), Record::TurnEnd], true),
            (vec![tool, says("Done."), Record::TurnEnd], false),
            (vec![Record::TurnEnd, prompt("one more thing")], false),
            (vec![Record::TurnEnd, says("The build has ended.")], false),
        ] {
            let records = [prompt("[ours]"), says(NOTE)].into_iter().chain(later);
            assert_eq!(note_after(records).is_some(), is_current);
        }
    }
}
