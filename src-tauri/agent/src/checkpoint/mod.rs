//! Checkpoints. The transcript is their only record, so ours and a person's own are read alike.

mod reading;

use std::path::Path;

use selfcycle_cycle::Time;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{AgentKind, Binding, Record, tag};

/// How far back from a transcript's end a checkpoint is looked for.
pub const SEARCH_BYTES: u64 = 64 * 1024 * 1024;
/// For a list of every pane, where an agent that has done this much since is no longer paused.
pub const RECENT_BYTES: u64 = 1024 * 1024;
const MARKER: &str = "CHECKPOINT";

/// May hold secrets: show its [`CheckpointSummary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: String,
    pub at: Option<Time>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum CheckpointState {
    Active,
    Consumed,
    /// A newer one was written before it was taken up.
    Superseded,
}

/// A conversation's checkpoints, oldest first, and what became of each.
#[derive(Debug, Default)]
pub struct Ledger {
    pub entries: Vec<(Checkpoint, CheckpointState)>,
    worked_since: bool,
}

impl Checkpoint {
    /// How a prompt of ours opens its quotation, which is what consumes it.
    pub fn opening(&self) -> String {
        format!("<checkpoint id=\"{}\">", self.id)
    }
}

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

    /// Reads the last `reach` bytes of the transcript.
    pub fn read(binding: &Binding, reach: u64) -> Ledger {
        binding
            .transcript()
            .map(|transcript| Ledger::read_file(binding.kind, &transcript, reach))
            .unwrap_or_default()
    }

    pub fn read_file(kind: AgentKind, transcript: &Path, reach: u64) -> Ledger {
        let mut ledger = Ledger::default();
        crate::records_from(kind, transcript, MARKER, reach, |record| {
            ledger.take(&record)
        });
        ledger
    }

    /// The active checkpoint, unless work since has overtaken it.
    pub fn resting_on(&self) -> Option<&Checkpoint> {
        self.active().filter(|_| !self.worked_since)
    }

    pub fn active(&self) -> Option<&Checkpoint> {
        self.entries
            .last()
            .filter(|(_, state)| *state == CheckpointState::Active)
            .map(|(checkpoint, _)| checkpoint)
    }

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
            std::iter::once(&reply("1", WRITTEN))
                .chain(&after)
                .for_each(|record| ledger.take(record));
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
