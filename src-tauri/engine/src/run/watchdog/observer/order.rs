//! Observing what stands between a cycle and its beginning: earlier cycles, and the agent's pause.

use selfcycle_cycle::{
    CommitState, CycleId, CycleMode, Observation, PauseView, Phase, Progress, When,
};
use selfcycle_store::journal::Cycle;

use super::Observer;
use crate::Result;
use crate::fleet::pause::{self, Pause};
use crate::run::{order, parking, recovery};

impl Observer<'_> {
    /// The cycle of the same agent that has to finish before this one begins.
    pub(super) async fn earlier_cycle(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
    ) -> Result<Option<CycleId>> {
        if cycle.spec.mode == CycleMode::Park && progress.has_not_begun() {
            return parking::work_for(&self.store.journal, cycle).await;
        }
        if self.is_first_in_order || !progress.has_not_begun() {
            return Ok(None);
        }
        let open = self.store.journal.open_cycles().await?;
        let agents_first = open.iter().find(|other| other.agent == cycle.agent);
        if agents_first.is_none_or(|first| first.id == cycle.id) {
            self.is_first_in_order = true;
            return Ok(None);
        }
        let pauses = self.pauses_and_resumes().await?;
        let pause = self.pause(&pauses);
        let Some(earlier) = order::cycle_ahead(cycle, &open, pause.as_ref()) else {
            return Ok(None);
        };
        // With no app running, nobody else would notice that the earlier cycle's watchdog has died.
        recovery::recover_cycle(self.store, self.program, earlier).await?;
        Ok(Some(earlier.id.clone()))
    }

    /// A model that hangs is a reason to restart at once, so waiting for its reply must not prevent that.
    pub(super) async fn holds_up_refresh(&self, cycle: &Cycle) -> Result<bool> {
        let cannot_wait = |other: &Cycle| {
            other.agent == cycle.agent
                && other.id != cycle.id
                && other.spec.mode.restarts_agent()
                && (other.proceed || other.spec.when == When::Now)
        };
        Ok(self
            .store
            .journal
            .open_cycles()
            .await?
            .iter()
            .any(cannot_wait))
    }

    pub(super) async fn read_pause(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &mut Observation,
    ) -> Result<()> {
        let spec = &cycle.spec;
        let is_resume = spec.mode == CycleMode::Resume;
        let pauses_or_resumes = is_resume || progress.phase == Phase::Pause;
        let has_begun = !progress.has_not_begun() || cycle.commit_state == CommitState::Committed;
        if has_begun || !(pauses_or_resumes || spec.may_start_work()) {
            return Ok(());
        }
        let pauses = self.pauses_and_resumes().await?;
        // Finding the pause can mean reading a long transcript, and a person's prompt seldom needs that.
        let has_later_pause = pauses
            .iter()
            .any(|other| other.spec.armed_at > spec.armed_at);
        if !pauses_or_resumes && !spec.is_unattended() && !has_later_pause {
            return Ok(());
        }
        let pause = self.pause(&pauses);
        seen.pause = PauseView {
            is_paused: pause.is_some(),
            holds_cycle: order::waits_for_resume(spec, pause.as_ref()),
            needs_waking: false,
        };
        if is_resume {
            self.choose_what_to_resume(cycle, pause, seen).await?;
        }
        Ok(())
    }

    /// A pause that was under way when the resume was armed may have left a checkpoint since.
    async fn choose_what_to_resume(
        &mut self,
        cycle: &Cycle,
        pause: Option<Pause>,
        seen: &mut Observation,
    ) -> Result<()> {
        if let Some(pause) = &pause {
            let chain = self
                .store
                .journal
                .chain(&self.plan.binding.session_id)
                .await?;
            seen.pause.needs_waking =
                pause.cut_off_work || chain.is_some_and(|chain| chain.waiting > 0);
        }
        let checkpoint = pause.and_then(|pause| pause.checkpoint);
        if !self.plan.names_checkpoint && checkpoint != self.plan.checkpoint {
            self.plan.checkpoint = checkpoint;
            self.plan.save(&self.store.paths, &cycle.id)?;
        }
        seen.checkpoint = self.plan.checkpoint.is_some();
        Ok(())
    }

    async fn pauses_and_resumes(&self) -> Result<Vec<Cycle>> {
        Ok(self
            .store
            .journal
            .pauses_and_resumes(&self.plan.binding.session_id)
            .await?)
    }

    fn pause(&mut self, pauses_and_resumes: &[Cycle]) -> Option<Pause> {
        let binding = &self.plan.binding;
        let end = binding.transcript_end();
        self.resting_point.take_if(|(read_at, _)| *read_at != end);
        let (_, resting_point) = self
            .resting_point
            .get_or_insert_with(|| (end, pause::resting_point(binding)));
        pause::current(pauses_and_resumes, resting_point.clone())
    }
}
