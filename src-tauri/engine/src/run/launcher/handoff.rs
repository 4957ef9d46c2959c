//! Which conversation a hand-off's launcher starts the agent on.

use selfcycle_agent::checkpoint::NoteReader;
use selfcycle_cycle::CommitState;
use selfcycle_store::journal::{Cycle, Journal};

use super::start::Starter;
use crate::Result;
use crate::run::{handoff, prompt_text};

impl Starter {
    /// Call this once the old process is dead. A new conversation that will not get its note would be
    /// blank, so the agent then comes back on the old conversation.
    pub(super) async fn choose_conversation(&mut self, journalled: Option<&(Journal, Cycle)>) {
        let Some(to) = self.plan.change.conversation.clone() else {
            return;
        };
        let from = self.plan.binding.session_id.clone();
        let destination = self.plan.binding.on_conversation(&to);
        let has_moved_in = destination.transcript_end() > self.plan.destination_cursor;
        if self.record.undone_change.is_none() && !has_moved_in {
            let obstacle = match journalled {
                Some((journal, cycle)) => self
                    .obstacle_to_handoff(journal, cycle)
                    .await
                    .unwrap_or_else(|error| Some(error.to_string())),
                None => Some("the journal could not be used".into()),
            };
            self.record.undone_change = obstacle.or_else(|| destination.open_elsewhere());
        }
        let (from, to) = match self.record.undone_change {
            None => (&from, &to),
            Some(_) => (&to, &from),
        };
        if let Some((journal, _)) = journalled
            && let Err(error) = handoff::move_chain(journal, &self.paths, from, to).await
        {
            tracing::warn!(
                "[{}] the agent's chain could not be moved: {error}",
                self.id
            );
        }
    }

    async fn obstacle_to_handoff(
        &self,
        journal: &Journal,
        cycle: &Cycle,
    ) -> Result<Option<String>> {
        if cycle.spec.needs_note() && !self.note_is_last_word(cycle) {
            return Ok(Some(
                "the agent took a turn in the instant of its stop".into(),
            ));
        }
        let latest = journal.commit_to_deliver(&self.id, None).await?;
        let goes_ahead = latest
            .is_some_and(|cycle| cycle.is_open() && cycle.commit_state == CommitState::Committed);
        Ok((!goes_ahead).then(|| "it was called off".into()))
    }

    fn note_is_last_word(&self, cycle: &Cycle) -> bool {
        let tag = prompt_text::pause_tag(&self.id, &cycle.progress);
        let mut reader = NoteReader::new(tag, self.plan.cursor);
        let transcript = self.plan.binding.transcript();
        transcript.is_some_and(|transcript| reader.catch_up(&*transcript).is_ok())
            && reader.current().is_some()
    }
}
