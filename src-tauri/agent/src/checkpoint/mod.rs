//! Checkpoints: the summaries of unfinished work that an agent writes when it pauses.
//!
//! The transcript is their only record, so a checkpoint reads the same whether we or a person asked
//! for the pause.

mod note;
mod reading;

use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::binding::Binding;
use crate::record::{Record, Reply};
use crate::tag::TAG_START;
use crate::transcript::Transcript;

pub use note::NoteReader;

/// The first words of our request to pause.
pub const REQUEST_TO_PAUSE: &str = "Please pause your work now.";

const MARKER: &str = "CHECKPOINT";
const OPENING_START: &str = "<checkpoint id=";

/// May hold secrets, so redact the text before showing a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: String,
    pub at: Option<Time>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum CheckpointState {
    Active,
    /// The agent has resumed from this checkpoint.
    Consumed,
    /// The agent has worked since, without resuming from this checkpoint.
    Overtaken,
    /// A newer checkpoint was written before the agent resumed from this checkpoint.
    Superseded,
}

/// A conversation's checkpoints, oldest first, each with its state.
#[derive(Debug, Default)]
pub struct Ledger {
    pub entries: Vec<(Checkpoint, CheckpointState)>,
    /// When the agent last called a tool, or resumed from a checkpoint.
    worked_at: Option<Time>,
    /// The latest prompt is our own request to pause.
    was_asked_to_pause: bool,
    /// A reply had a checkpoint with more text after it, which counts only if we asked for it.
    saw_doubtful_checkpoint: bool,
}

/// Where the transcript leaves the agent's work.
#[derive(Clone, Debug, Default)]
pub struct RestingPoint {
    /// The active checkpoint.
    pub checkpoint: Option<Checkpoint>,
    /// When the agent last called a tool, or resumed from a checkpoint.
    pub worked_at: Option<Time>,
}

impl Checkpoint {
    /// The opening tag with which our prompt quotes the checkpoint. A prompt with this tag consumes
    /// the checkpoint.
    pub fn opening(&self) -> String {
        format!("{OPENING_START}\"{}\">", self.id)
    }
}

/// Whether the reply ends with a checkpoint.
pub fn ends_with_one(reply: &str) -> bool {
    reading::checkpoint(reply).is_some_and(|found| found.ends_reply)
}

impl RestingPoint {
    /// Usually reads back only as far as the last tool call.
    pub fn of(transcript: &dyn Transcript) -> RestingPoint {
        let tool_call = transcript.last_tool_call();
        let reach = tool_call.as_ref().map_or(u64::MAX, |call| call.bytes_back);
        let mut ledger = Ledger::of_last(reach, transcript);
        // Our request to pause may lie before the tool call.
        if ledger.saw_doubtful_checkpoint && tool_call.is_some() {
            ledger = Ledger::of_last(u64::MAX, transcript);
        }
        RestingPoint {
            checkpoint: ledger.active().cloned(),
            worked_at: ledger.worked_at.max(tool_call.and_then(|call| call.at)),
        }
    }
}

impl Ledger {
    pub fn starting_from(active: Option<Checkpoint>) -> Ledger {
        let entries = active.map(|checkpoint| (checkpoint, CheckpointState::Active));
        Ledger {
            entries: entries.into_iter().collect(),
            ..Ledger::default()
        }
    }

    /// Reads the whole transcript.
    pub fn read(binding: &Binding) -> Ledger {
        binding
            .transcript()
            .map(|transcript| Ledger::of_last(u64::MAX, &*transcript))
            .unwrap_or_default()
    }

    fn of_last(reach: u64, transcript: &dyn Transcript) -> Ledger {
        let mut ledger = Ledger::default();
        transcript.read_recent(MARKER, reach, &mut |record| ledger.take(&record));
        ledger
    }

    /// The checkpoint that the agent rests on.
    pub fn active(&self) -> Option<&Checkpoint> {
        self.entries
            .last()
            .filter(|(_, state)| *state == CheckpointState::Active)
            .map(|(checkpoint, _)| checkpoint)
    }

    /// Updates the ledger with the transcript's next record.
    pub fn take(&mut self, record: &Record) {
        match record {
            Record::Reply(reply) if self.entries.iter().all(|(known, _)| known.id != reply.id) => {
                self.take_reply(reply)
            }
            Record::Prompt { text, at } => self.take_prompt(text, *at),
            _ => {}
        }
    }

    fn take_reply(&mut self, reply: &Reply) {
        if reading::says_resumed(&reply.words) {
            self.worked_at = reply.at;
            // The agent may have called a tool to read the checkpoint first.
            if let Some((_, state @ (CheckpointState::Active | CheckpointState::Overtaken))) =
                self.entries.last_mut()
            {
                *state = CheckpointState::Consumed;
            }
        }
        match reading::checkpoint(&reply.words) {
            Some(found) if found.ends_reply || self.was_asked_to_pause => {
                self.close(CheckpointState::Superseded);
                let checkpoint = Checkpoint {
                    id: reply.id.clone(),
                    at: reply.at,
                    text: found.text,
                };
                self.entries.push((checkpoint, CheckpointState::Active));
            }
            Some(_) => self.saw_doubtful_checkpoint = true,
            None => {}
        }
        if reply.calls_tool {
            self.worked_at = reply.at;
            self.close(CheckpointState::Overtaken);
        }
    }

    fn take_prompt(&mut self, text: &str, at: Option<Time>) {
        let after_tag = text
            .strip_prefix(TAG_START)
            .and_then(|rest| rest.split_once("] "));
        let our_words = after_tag.map_or("", |(_, words)| words);
        self.was_asked_to_pause = our_words.starts_with(REQUEST_TO_PAUSE);
        if !our_words.contains(OPENING_START) {
            return;
        }
        self.worked_at = at;
        for (checkpoint, state) in &mut self.entries {
            if our_words.contains(&checkpoint.opening()) {
                *state = CheckpointState::Consumed;
            }
        }
        self.close(CheckpointState::Overtaken);
    }

    fn close(&mut self, how: CheckpointState) {
        if let Some((_, state @ CheckpointState::Active)) = self.entries.last_mut() {
            *state = how;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CheckpointState::{Active, Consumed, Overtaken, Superseded};
    use super::*;

    const WRITTEN: &str = "PAUSE_CHECKPOINT: ACTIVE\na: 1\nb: 2\nc: 3\nd: 4";

    fn reply(id: &str, words: &str) -> Record {
        Record::Reply(Reply {
            id: id.into(),
            words: words.into(),
            ..Reply::default()
        })
    }

    fn tool_call() -> Record {
        Record::Reply(Reply {
            calls_tool: true,
            ..Reply::default()
        })
    }

    fn said(text: &str) -> Record {
        Record::Prompt {
            text: text.into(),
            at: None,
        }
    }

    fn states<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<CheckpointState> {
        let mut ledger = Ledger::default();
        for record in records {
            ledger.take(record);
        }
        ledger.entries.iter().map(|(_, state)| *state).collect()
    }

    #[test]
    fn a_resume_or_work_takes_a_checkpoint_up_and_words_do_not() {
        let resume = || said("[selfcycle c] Go. <checkpoint id=\"1\">");
        for (after, expected) in [
            (
                vec![said("what is left?"), reply("2", "Tests.")],
                &[Active][..],
            ),
            (
                vec![
                    said("Continue tomorrow, not now."),
                    reply("2", "Good night."),
                ],
                &[Active],
            ),
            (vec![said("Resume upload is broken in staging.")], &[Active]),
            (
                vec![reply("2", "I would write:\nPAUSE_CHECKPOINT: RESUMED")],
                &[Active],
            ),
            (vec![said(WRITTEN), reply("1", WRITTEN)], &[Active]),
            (vec![resume()], &[Consumed]),
            (
                vec![reply("2", "PAUSE_CHECKPOINT: RESUMED"), tool_call()],
                &[Consumed],
            ),
            (vec![said("finish the job"), tool_call()], &[Overtaken]),
            (vec![tool_call(), resume()], &[Consumed]),
            (
                vec![reply("2", WRITTEN), tool_call()],
                &[Superseded, Overtaken],
            ),
            (vec![reply("2", WRITTEN), resume()], &[Consumed, Overtaken]),
            (vec![tool_call(), reply("2", WRITTEN)], &[Overtaken, Active]),
        ] {
            assert_eq!(
                states([reply("1", WRITTEN)].iter().chain(&after)),
                expected,
                "{after:?}"
            );
        }
    }

    #[test]
    fn a_checkpoint_with_more_text_after_it_counts_only_if_we_asked_for_it() {
        let answer = || {
            reply(
                "1",
                &format!("```\n{WRITTEN}\n```\nThat is all there is to it."),
            )
        };
        assert_eq!(
            states(&[said("What does a checkpoint look like?"), answer()]),
            []
        );
        let request = said(&format!("[selfcycle c] {REQUEST_TO_PAUSE}"));
        assert_eq!(states(&[request, tool_call(), answer()]), [Active]);
    }
}
