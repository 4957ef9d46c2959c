//! A hand-off stops its agent only on a note that the agent wrote last of all.

use super::Machine;
use crate::decision::Decision;
use crate::observation::Observation;
use crate::progress::{FallbackReason, Progress};
use crate::time::look;

/// An agent that goes on after this many notes is in use, and a further note would fare no better.
const MOST_NOTES: u8 = 3;

pub(super) const NO_NOTE: &str = "the agent's reply had no note";

impl Machine {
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
