//! Waiting until the next observation is worth making.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_cycle::{Activity, CommitState};
use selfcycle_store::journal::Cycle;

use super::Observer;
use crate::Result;
use crate::run::{history, sweep_slots};

/// After this long in a sweep's queue we observe the pane again, so that the cycle's reason stays
/// true.
const SLOT_WAIT_LIMIT: Duration = Duration::from_secs(10);
/// Nobody wakes us for a slot that is freed by an abort, or by the death of a watchdog.
const SLOT_POLL: Duration = Duration::from_secs(2);

impl Observer<'_> {
    /// Waits for the new agent's first report. Observing the pane meanwhile would only slow the
    /// agent's start.
    pub async fn wait_for_startup(&mut self, respawned: &Cycle) -> Result<()> {
        self.wake.forget();
        let began = Instant::now();
        let timings = self.plan.binding.kind.adapter().profile().timings;
        while let Some(time_left) = timings.start_unwatched.checked_sub(began.elapsed()) {
            let cycle = history::require_cycle(&self.store.journal, &respawned.id).await?;
            if control_flags(&cycle) != control_flags(respawned) {
                break;
            }
            if let Some(process) = cycle.launch.and_then(|launch| launch.agent?.process()) {
                let binding = &self.plan.binding;
                if let Some(file) = binding.kind.adapter().status_file(&binding.env, process.id) {
                    self.wake.watch(&file);
                }
                if agent::recognise(&process)
                    .is_some_and(|agent| agent.activity != Activity::Starting)
                {
                    break;
                }
            }
            self.wake.wait(time_left).await;
        }
        Ok(())
    }

    /// Waits a while for a slot in the cycle's sweep, and leaves the pane alone meanwhile.
    pub async fn wait_for_sweep_slot(&mut self, cycle: &Cycle) -> Result<()> {
        self.wake.forget();
        let began = Instant::now();
        while !self.take_sweep_slot(cycle).await? && began.elapsed() < SLOT_WAIT_LIMIT {
            self.release_pane_lock();
            self.wake.wait(SLOT_POLL).await;
            if self.control_flags_changed(cycle).await? {
                break;
            }
        }
        Ok(())
    }

    /// Returns false if the cycle's sweep has no slot for it yet.
    pub async fn take_sweep_slot(&mut self, cycle: &Cycle) -> Result<bool> {
        let has_slot = sweep_slots::take_slot(&self.store.journal, cycle).await?;
        // Without a check of the user's, preparing is instant. The next observation can then lead
        // straight to the respawn.
        if has_slot && !cycle.spec.has_check {
            self.prepare(cycle).await;
        }
        Ok(has_slot)
    }

    /// Lets other cycles act on the pane while this cycle holds.
    pub fn release_pane_lock(&mut self) {
        self.pane_lock = None;
        self.conversation_lock = None;
    }

    /// Returns after `at_most`, or sooner if a watched file or one of the cycle's control flags
    /// changes.
    pub async fn wait(&mut self, cycle: &Cycle, at_most: Duration) -> Result<()> {
        let began = Instant::now();
        loop {
            let plan_was_touched = self
                .wake
                .wait(at_most.saturating_sub(began.elapsed()))
                .await;
            if !plan_was_touched || self.control_flags_changed(cycle).await? {
                return Ok(());
            }
        }
    }

    async fn control_flags_changed(&self, before: &Cycle) -> Result<bool> {
        let latest = history::require_cycle(&self.store.journal, &before.id).await?;
        Ok(control_flags(&latest) != control_flags(before))
    }
}

/// What other processes can change about a cycle that calls for an observation at once.
fn control_flags(cycle: &Cycle) -> impl PartialEq + use<> {
    let is_aborted = cycle.commit_state == CommitState::Aborted;
    let launcher_gave_up = cycle
        .launch
        .as_ref()
        .is_some_and(|launch| launch.finished.is_some());
    (is_aborted, cycle.proceed, launcher_gave_up, cycle.ended_at)
}
