//! Observing a hand-off's note, and which of its two conversations the agent is on.

use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::NoteReader;
use selfcycle_cycle::{Observation, Progress};
use selfcycle_store::journal::Cycle;
use selfcycle_system::Doing;

use super::{DetailedObservation, Observer};
use crate::Result;
use crate::run::prompt_text;

impl Observer<'_> {
    /// Call this after the proof has been read, so that a turn that has ended has its whole note.
    pub(super) fn read_note(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &mut Observation,
    ) -> Result<()> {
        if progress.handoff_under_way(&cycle.spec).is_some() {
            seen.checkpoint = true;
            return Ok(());
        }
        let tag = prompt_text::pause_tag(&cycle.id, progress);
        if self.note_reader.tag != tag {
            self.note_reader = NoteReader::new(tag, self.plan.cursor);
        }
        if let Some(transcript) = self.plan.binding.transcript() {
            self.note_reader
                .catch_up(&*transcript)
                .doing(|| "read the transcript".into())?;
        }
        let note = self.note_reader.current();
        seen.has_note = self.note_reader.has_note();
        seen.checkpoint = note.is_some();
        if note.is_some() && note != self.plan.checkpoint.as_ref() {
            self.plan.checkpoint = note.cloned();
            self.plan.save(&self.store.paths, &cycle.id)?;
        }
        Ok(())
    }

    /// Returns whether `live` is the new process of this cycle's own hand-off, on either conversation.
    pub(super) fn follow_own_handoff(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        live: &Binding,
        seen: &mut DetailedObservation,
    ) -> bool {
        let Some(handoff) = &cycle.spec.handoff else {
            return false;
        };
        let is_on_either = [&handoff.from, &handoff.to].contains(&&live.session_id);
        if progress.respawns == 0 || live.process == self.plan.binding.process || !is_on_either {
            return false;
        }
        // A launcher that could not use the journal has said nothing.
        if live.session_id == handoff.from {
            let why = "the agent came back on the conversation that it had";
            seen.observation.undone_change.get_or_insert(why.into());
        }
        let shown = self.new_binding.as_ref().unwrap_or(&cycle.binding);
        if shown.session_id != live.session_id {
            self.new_binding = Some(live.summary(live.bare_launch().as_ref().ok()));
            seen.has_rebound = true;
        }
        true
    }

    /// A cycle that waited behind a hand-off is meant for the agent on its new conversation. Returns
    /// whether there is news.
    pub(super) async fn learn_of_handoffs(&mut self, cycle: &Cycle) -> Result<bool> {
        let mut others = self.store.journal.handoffs(&cycle.agent).await?;
        others.retain(|other| {
            other.id != cycle.id && other.ended_at.is_none_or(|at| at >= cycle.spec.armed_at)
        });
        let handoffs = others.into_iter().filter_map(|other| other.spec.handoff);
        let linked: Vec<_> = handoffs
            .flat_map(|handoff| [handoff.from, handoff.to])
            .collect();
        let is_news = linked != self.linked_conversations;
        self.linked_conversations = linked;
        Ok(is_news)
    }
}
