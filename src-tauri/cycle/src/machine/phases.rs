//! A cycle that gives the agent two texts, such as a command to compact and then a prompt.
//!
//! Each phase holds, acts and proves as a whole cycle would. Only the last phase commits, so an
//! abort can still stop the prompt while a compaction or a pause is under way.

use super::Machine;
use super::handing_off::NO_NOTE;
use crate::decision::{CycleState, Decision};
use crate::observation::{CommitState, Observation};
use crate::progress::{Delivery, FallbackReason, Phase, Progress};
use crate::time::look;

impl Machine {
    /// What log lines call the text of this phase.
    pub(super) fn noun(&self) -> &'static str {
        match self.progress.phase {
            Phase::Compact => self.profile.compact_command,
            Phase::Command => "the command",
            Phase::Pause if self.spec.needs_note() => "the request for a note",
            Phase::Pause => "the request to pause",
            Phase::Prompt => "the prompt",
        }
    }

    /// Whether our text may go into the agent's queue, and not wait for its turn to end.
    pub(super) fn joins_turn(&self, seen: &Observation) -> bool {
        seen.proceed || (self.progress.phase == Phase::Pause && !self.spec.needs_note())
    }

    /// Takes the decision that ends a phase. Begins the next phase instead, if the cycle has
    /// another phase and the pane still has an agent.
    pub(super) fn after_phase(&mut self, seen: &Observation, end: Decision) -> Decision {
        if seen.commit_state == CommitState::Aborted {
            return Decision {
                state: CycleState::Aborted,
                ..end
            };
        }
        let done = end.state == CycleState::Done;
        let goes_on = done || (self.progress.typings > 0 && seen.agent().is_some());
        if self.progress.is_last_phase(&self.spec) || !goes_on {
            return end;
        }
        let phase = self.progress.phase;
        let has_asked = !self.progress.untouched();
        let compaction = self.progress.compaction;
        self.progress = Progress {
            delivery: if phase == Phase::Compact {
                Delivery::Keys
            } else {
                Delivery::AtLaunch
            },
            compaction,
            is_second_phase: true,
            stale_notes: self.progress.stale_notes,
            slept: self.progress.slept,
            time_in_line: self.progress.time_in_line,
            ..Progress::default()
        };
        self.progress.resumes = phase == Phase::Pause && has_asked && seen.checkpoint;
        self.memory.begin_phase();
        let lacks_note = self.spec.needs_note() && !seen.has_note;
        if done && !lacks_note {
            return Decision::running(end.reason).look_after(look::FOR_ECHO);
        }
        let fallback = if phase == Phase::Compact {
            FallbackReason::NotCompacted(format!("the compaction failed: {}", end.reason))
        } else {
            self.progress.resumes = false;
            FallbackReason::CannotRestart(match (self.spec.needs_note(), done) {
                (true, true) => NO_NOTE.into(),
                (true, false) => format!("the agent wrote no note: {}", end.reason),
                (false, _) => format!("the pause failed: {}", end.reason),
            })
        };
        self.fall_back_to_typing(seen, Some(fallback))
    }

    /// What the transcript has proven, once this phase's text has had its effect.
    pub(super) fn success_reason(&self, seen: &Observation) -> String {
        const ANSWERED: &str = "the prompt arrived whole and was answered";
        if let Some(handoff) = self.progress.handoff_under_way(&self.spec) {
            return if handoff.goes_back {
                format!(
                    "the agent is back on conversation {}; {ANSWERED}",
                    handoff.to
                )
            } else {
                format!(
                    "the note arrived whole in conversation {}, and was answered",
                    handoff.to
                )
            };
        }
        match (self.progress.phase, self.progress.compaction) {
            (Phase::Pause, _) if self.spec.needs_note() => "the agent has written its note".into(),
            (Phase::Pause, _) if seen.checkpoint => {
                "the agent has paused, with a checkpoint".into()
            }
            (Phase::Pause, _) => {
                "the agent has paused, and left no checkpoint of unfinished work".into()
            }
            (Phase::Command, _) => "the command has run".into(),
            (Phase::Compact, compaction) => compaction.unwrap_or_default().to_string(),
            (Phase::Prompt, Some(compaction)) => format!("{compaction}; {ANSWERED}"),
            (Phase::Prompt, None) => ANSWERED.into(),
        }
    }
}
