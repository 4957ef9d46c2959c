//! Checkpoints: the summaries of unfinished work that an agent writes when it pauses.
//!
//! The transcript is their only record, so a checkpoint reads the same whether we or a person asked
//! for the pause.

mod reading;

use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::binding::Binding;
use crate::record::Record;
use crate::tag;
use crate::transcript::Transcript;

const MARKER: &str = "CHECKPOINT";

/// May hold secrets, so redact the text before showing a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: String,
    pub at: Option<Time>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum CheckpointState {
    Active,
    Consumed,
    /// A newer checkpoint was written before the agent resumed from this checkpoint.
    Superseded,
}

/// A conversation's checkpoints, oldest first, each with its state.
#[derive(Debug, Default)]
pub struct Ledger {
    pub entries: Vec<(Checkpoint, CheckpointState)>,
    /// The agent has called a tool since the last checkpoint.
    worked_since: bool,
}

impl Checkpoint {
    /// The opening tag with which our prompt quotes the checkpoint. A prompt with this tag consumes
    /// the checkpoint.
    pub fn opening(&self) -> String {
        format!("<checkpoint id=\"{}\">", self.id)
    }
}

/// Whether the reply ends with a checkpoint.
pub fn ends_with_one(reply: &str) -> bool {
    reading::checkpoint(reply).is_some()
}

impl Ledger {
    pub fn starting_from(active: Option<Checkpoint>) -> Ledger {
        let entries = active
            .into_iter()
            .map(|checkpoint| (checkpoint, CheckpointState::Active))
            .collect();
        Ledger {
            entries,
            worked_since: false,
        }
    }

    /// Reads the whole transcript.
    pub fn read(binding: &Binding) -> Ledger {
        binding
            .transcript()
            .map(|transcript| Ledger::of_last(u64::MAX, &*transcript))
            .unwrap_or_default()
    }

    /// The checkpoint that the agent rests on. Reads back only as far as the last tool call.
    pub fn resting_point(transcript: &dyn Transcript) -> Option<Checkpoint> {
        Ledger::of_last(transcript.bytes_since_tool_call(), transcript)
            .resting_on()
            .cloned()
    }

    fn of_last(reach: u64, transcript: &dyn Transcript) -> Ledger {
        let mut ledger = Ledger::default();
        transcript.read_recent(MARKER, reach, &mut |record| ledger.take(&record));
        ledger
    }

    /// The active checkpoint, unless the agent has done more work since.
    pub fn resting_on(&self) -> Option<&Checkpoint> {
        if self.worked_since {
            None
        } else {
            self.active()
        }
    }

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
                self.worked_since |= reply.calls_tool;
                if reading::says_resumed(&reply.words) {
                    self.close(CheckpointState::Consumed);
                }
                if let Some(text) = reading::checkpoint(&reply.words) {
                    self.worked_since = false;
                    self.close(CheckpointState::Superseded);
                    self.entries.push((
                        Checkpoint {
                            id: reply.id.clone(),
                            at: reply.at,
                            text,
                        },
                        CheckpointState::Active,
                    ));
                }
            }
            Record::Prompt { text, .. } => {
                let quotes = self
                    .active()
                    .is_some_and(|active| text.contains(&active.opening()));
                if quotes || reading::asks_to_continue(tag::untagged(text)) {
                    self.close(CheckpointState::Consumed);
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, how: CheckpointState) {
        if let Some((_, state @ CheckpointState::Active)) = self.entries.last_mut() {
            *state = how;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CheckpointState::{Active, Consumed, Superseded};
    use super::*;
    use crate::Reply;

    fn reply(id: &str, words: &str) -> Record {
        Record::Reply(Reply {
            id: id.into(),
            words: words.into(),
            ..Reply::default()
        })
    }

    #[test]
    fn only_the_newest_can_be_active_and_only_until_it_is_taken_up() {
        const WRITTEN: &str = "PAUSE_CHECKPOINT: ACTIVE\na: 1\nb: 2\nc: 3\nd: 4";
        let said = |text: &str| Record::Prompt {
            text: text.into(),
            at: None,
        };
        for (after, expected) in [
            (
                vec![said("what is left?"), reply("2", "Tests.")],
                &[Active][..],
            ),
            (vec![said(WRITTEN), reply("1", WRITTEN)], &[Active]),
            (vec![said("[selfcycle c] <checkpoint id=\"0\">")], &[Active]),
            (
                vec![said("[selfcycle c] Go. <checkpoint id=\"1\">")],
                &[Consumed],
            ),
            (vec![said("[selfcycle c] continue")], &[Consumed]),
            (
                vec![said("back to it"), reply("2", "PAUSE_CHECKPOINT: RESUMED")],
                &[Consumed],
            ),
            (
                vec![reply("2", WRITTEN), said("continue")],
                &[Superseded, Consumed],
            ),
            (
                vec![said("continue"), reply("2", WRITTEN)],
                &[Consumed, Active],
            ),
        ] {
            let mut ledger = Ledger::default();
            ledger.take(&reply("1", WRITTEN));
            for record in &after {
                ledger.take(record);
            }
            assert_eq!(
                ledger
                    .entries
                    .iter()
                    .map(|(_, state)| *state)
                    .collect::<Vec<_>>(),
                expected,
                "{after:?}"
            );
        }
    }
}
