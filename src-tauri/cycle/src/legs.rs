//! A cycle that gives the agent two things, one after the other.
//!
//! Each leg holds, acts and proves as a whole cycle would. Only the last commits, so an abort can
//! still stop the prompt while a compaction or a pause is under way.

use crate::time::look;
use crate::{Decision, Gate, Leg, Machine, Mode, Observation, Progress, Setback, State};

impl Machine {
    /// What the text of this leg is called.
    pub(crate) fn noun(&self) -> &'static str {
        match self.progress.leg {
            Leg::Compact => "/compact",
            Leg::Pause => "the request to pause",
            Leg::Prompt => "the prompt",
        }
    }

    /// Whether our text may go into the agent's queue, and not wait for its turn to end.
    pub(crate) fn joins_turn(&self, seen: &Observation) -> bool {
        seen.proceed || self.progress.leg == Leg::Pause
    }

    /// Takes the end of a leg, and begins the next if there is one and an agent to give it to.
    pub(crate) fn after_leg(&mut self, seen: &Observation, end: Decision) -> Decision {
        if seen.gate == Gate::Aborted {
            return Decision { state: State::Aborted, ..end };
        }
        let done = end.state == State::Done;
        let goes_on = done || (self.progress.typings > 0 && seen.agent().is_some());
        if self.progress.is_last_leg(&self.spec) || !goes_on {
            return end;
        }
        let (leg, compaction) = (self.progress.leg, self.progress.compaction);
        self.progress =
            Progress { by_typing: leg == Leg::Compact, compaction, second_leg: true, ..Progress::default() };
        self.progress.resumes = leg == Leg::Pause && seen.checkpoint;
        self.memory.begin_leg();
        match (done, leg) {
            (true, _) => Decision::running(end.reason).look_after(look::FOR_ECHO),
            (false, Leg::Compact) => {
                let why = format!("the compaction failed: {}", end.reason);
                self.fall_back_to_typing(seen, Some(Setback::NotCompacted(why)))
            }
            (false, _) => {
                self.progress.resumes = false;
                let why = format!("the pause failed: {}", end.reason);
                self.fall_back_to_typing(seen, Some(Setback::CannotRestart(why)))
            }
        }
    }

    /// Leaves out a checkpoint that has been taken up meanwhile. Ends the cycle if it was all its point.
    pub(crate) fn drop_spent_checkpoint(&mut self, seen: &Observation) -> Option<Decision> {
        let spent = self.progress.resumes && !seen.checkpoint;
        self.progress.resumes &= !spent;
        let pointless = self.spec.mode == Mode::Resume
            || (self.progress.by_typing && !self.progress.has_message(&self.spec));
        (spent && pointless).then(|| {
            Decision::end(
                State::Aborted,
                "the checkpoint was taken up or replaced meanwhile, so nothing was sent",
            )
        })
    }

    /// What the transcript has proven, once this leg's text has had its effect.
    pub(crate) fn achievement(&self, seen: &Observation) -> String {
        const ANSWERED: &str = "the prompt arrived whole and was answered";
        match (self.progress.leg, self.progress.compaction) {
            (Leg::Pause, _) if seen.checkpoint => "the agent has paused, with a checkpoint".into(),
            (Leg::Pause, _) => "the agent has paused, and left no checkpoint of unfinished work".into(),
            (Leg::Compact, compaction) => compaction.unwrap_or_default().to_string(),
            (Leg::Prompt, Some(compaction)) => format!("{compaction}; {ANSWERED}"),
            (Leg::Prompt, None) => ANSWERED.into(),
        }
    }
}
