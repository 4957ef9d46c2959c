//! A hand-off stops its agent only on a note that the agent wrote last of all.

use super::Machine;
use crate::decision::{Action, CycleState, Decision};
use crate::observation::{LauncherView, Observation, Proof, ScreenState};
use crate::progress::{FallbackReason, Progress, Step};
use crate::time::look;

/// An agent that goes on after this many notes is in use, and a further note would fare no better.
const MOST_NOTES: u8 = 3;

pub(super) const NO_NOTE: &str = "the agent's reply had no note";

impl Machine {
    /// Takes the decision that ends the cycle. An agent that is not going to get its note returns to
    /// its old conversation, unless a person may be using the new one.
    pub(super) fn leave_no_blank_conversation(
        &mut self,
        seen: &Observation,
        end: Decision,
    ) -> Decision {
        let is_blank = self.spec.needs_note()
            && self.progress.handoff_under_way(&self.spec).is_some()
            && matches!(seen.proof, Proof::Absent | Proof::Rejected(_));
        let Some(agent) = seen.agent().filter(|agent| is_blank && agent.restarted) else {
            return end;
        };
        let may_be_in_use =
            seen.person_spoke || agent.screen == ScreenState::Draft || agent.dialog().is_some();
        let can_return = seen.launcher == LauncherView::Working
            && seen.proof == Proof::Absent
            && self.progress.gave_up_on_handoff.is_none()
            && self.progress.enters == 0
            && !agent.carries_prompt
            && agent.widened.is_none();
        if may_be_in_use || !can_return || end.state != CycleState::Failed {
            let advice = "the new conversation lacks the note, and `selfcycle handoff --back` returns to the old";
            return Decision::end(end.state, format!("{}; {advice}", end.reason));
        }
        self.progress.gave_up_on_handoff = Some(end.reason);
        self.progress.step = Step::Starting;
        self.progress.acted_at = Some(seen.now);
        self.memory.blind_now = false;
        Decision::act(
            Action::Stop,
            "stopping the agent, to take it back to its old conversation",
        )
    }

    /// Asks for a new note if the agent has taken a turn since its last note.
    pub(super) fn replace_stale_note(&mut self, seen: &Observation) -> Option<Decision> {
        let progress = &self.progress;
        let awaits_stop = progress.is_second_phase && !progress.is_typed();
        if !self.spec.needs_note() || !awaits_stop || seen.checkpoint {
            return None;
        }
        let stale_notes = progress.stale_notes + 1;
        if stale_notes >= MOST_NOTES {
            self.progress.resumes = false;
            let why = format!("the agent took another turn after each of {MOST_NOTES} notes");
            return Some(self.fall_back_to_typing(seen, Some(FallbackReason::CannotRestart(why))));
        }
        self.progress = Progress {
            stale_notes,
            slept: progress.slept,
            time_in_line: progress.time_in_line,
            ..Progress::new(&self.spec)
        };
        self.memory.begin_phase();
        let reason = "the agent has taken a turn since its note, so it will be asked for another";
        Some(Decision::running(reason).look_after(look::FOR_ECHO))
    }
}
