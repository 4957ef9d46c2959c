//! A cycle that gives the agent two things, one after the other.
//!
//! Each leg holds, acts and proves as a whole cycle would. Only the last commits, so an abort can
//! still stop the prompt while a compaction or a pause is under way.

use crate::time::look;
use crate::{
    CommitState, CycleMode, CycleState, Decision, FallbackReason, Machine, Observation, Phase,
    Progress,
};

impl Machine {
    /// What the text of this leg is called.
    pub(crate) fn noun(&self) -> &'static str {
        match self.progress.phase {
            Phase::Compact => "/compact",
            Phase::Pause => "the request to pause",
            Phase::Prompt => "the prompt",
        }
    }

    /// Whether our text may go into the agent's queue, and not wait for its turn to end.
    pub(crate) fn joins_turn(&self, seen: &Observation) -> bool {
        seen.proceed || self.progress.phase == Phase::Pause
    }

    /// Takes the end of a leg, and begins the next if there is one and an agent to give it to.
    pub(crate) fn after_phase(&mut self, seen: &Observation, end: Decision) -> Decision {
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
        let (phase, compaction) = (self.progress.phase, self.progress.compaction);
        self.progress = Progress {
            by_typing: phase == Phase::Compact,
            compaction,
            is_second_phase: true,
            ..Progress::default()
        };
        self.progress.resumes = phase == Phase::Pause && seen.checkpoint;
        self.memory.begin_phase();
        match (done, phase) {
            (true, _) => Decision::running(end.reason).look_after(look::FOR_ECHO),
            (false, Phase::Compact) => {
                let why = format!("the compaction failed: {}", end.reason);
                self.fall_back_to_typing(seen, Some(FallbackReason::NotCompacted(why)))
            }
            (false, _) => {
                self.progress.resumes = false;
                let why = format!("the pause failed: {}", end.reason);
                self.fall_back_to_typing(seen, Some(FallbackReason::CannotRestart(why)))
            }
        }
    }

    /// Leaves out a checkpoint that has been taken up meanwhile. Ends the cycle if it was all its point.
    pub(crate) fn drop_spent_checkpoint(&mut self, seen: &Observation) -> Option<Decision> {
        let spent = self.progress.resumes && !seen.checkpoint;
        self.progress.resumes &= !spent;
        let pointless = self.spec.mode == CycleMode::Resume
            || (self.progress.by_typing && !self.progress.has_message(&self.spec));
        (spent && pointless).then(|| {
            Decision::end(
                CycleState::Aborted,
                "the checkpoint was taken up or replaced meanwhile, so nothing was sent",
            )
        })
    }

    /// What the transcript has proven, once this leg's text has had its effect.
    pub(crate) fn achievement(&self, seen: &Observation) -> String {
        const ANSWERED: &str = "the prompt arrived whole and was answered";
        match (self.progress.phase, self.progress.compaction) {
            (Phase::Pause, _) if seen.checkpoint => {
                "the agent has paused, with a checkpoint".into()
            }
            (Phase::Pause, _) => {
                "the agent has paused, and left no checkpoint of unfinished work".into()
            }
            (Phase::Compact, compaction) => compaction.unwrap_or_default().to_string(),
            (Phase::Prompt, Some(compaction)) => format!("{compaction}; {ANSWERED}"),
            (Phase::Prompt, None) => ANSWERED.into(),
        }
    }
}
