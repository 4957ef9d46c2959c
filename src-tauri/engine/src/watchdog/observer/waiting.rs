//! Waiting until the next observation is worth making.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_cycle::{Activity, CommitState, LauncherView};
use selfcycle_store::journal::Cycle;

use super::{Observer, launcher_view};
use crate::Result;

/// An agent reports 0.2-0.7 s after a respawn. One that has not may be at a dialog.
const START_UP: Duration = Duration::from_millis(750);
/// Then the pane gets another look, so that the reason stays true.
const QUEUE_FOR: Duration = Duration::from_secs(10);
/// A place that is freed by a watchdog's death, or by an abort, is not passed on.
const ASK_AGAIN: Duration = Duration::from_secs(2);

/// What other processes can change about a cycle that calls for a look at once.
fn orders(cycle: &Cycle) -> impl PartialEq {
    let launcher_gave_up = matches!(launcher_view(cycle), LauncherView::Finished(_));
    (
        cycle.commit_state == CommitState::Aborted,
        cycle.proceed,
        launcher_gave_up,
        cycle.ended_at,
    )
}

impl Observer<'_> {
    /// Waits for the new agent's first report. Looking at the pane meanwhile only slows its start.
    pub async fn wait_for_startup(&mut self, respawned: &Cycle) -> Result<()> {
        self.wake.forget();
        let began = Instant::now();
        while let Some(left) = START_UP.checked_sub(began.elapsed()) {
            let cycle = self.engine.known(&respawned.id).await?;
            if orders(&cycle) != orders(respawned) {
                break;
            }
            if let Some(process) = cycle.launch.and_then(|launch| launch.agent?.process()) {
                let file = self
                    .plan
                    .binding
                    .kind
                    .adapter()
                    .status_file(&self.plan.binding.env, process.id);
                file.iter().for_each(|file| self.wake.watch(file));
                if agent::recognise(&process)
                    .is_some_and(|agent| agent.activity != Activity::Starting)
                {
                    break;
                }
            }
            self.wake.wait(left).await;
        }
        Ok(())
    }

    /// Waits for a place in the sweep, and leaves the pane alone meanwhile.
    pub async fn queue(&mut self, cycle: &Cycle) -> Result<()> {
        self.wake.forget();
        let began = Instant::now();
        while !self.take_place(cycle).await? && began.elapsed() < QUEUE_FOR {
            self.turn = None;
            self.wake.wait(ASK_AGAIN).await;
            if orders(&self.engine.known(&cycle.id).await?) != orders(cycle) {
                break;
            }
        }
        Ok(())
    }

    /// False if its sweep has no place for it yet.
    pub async fn take_place(&mut self, cycle: &Cycle) -> Result<bool> {
        let admitted = self.engine.journal.admit(cycle).await?;
        if admitted && !cycle.spec.has_check {
            // With no check of the user's this is instant, and the next look can be the last.
            self.prepare(cycle).await;
        }
        Ok(admitted)
    }

    /// A `parked` cycle lets others take their turn on the pane meanwhile.
    pub async fn wait(&mut self, cycle: &Cycle, at_most: Duration, parked: bool) -> Result<()> {
        if parked {
            self.turn = None;
        }
        let began = Instant::now();
        while self
            .wake
            .wait(at_most.saturating_sub(began.elapsed()))
            .await
            && orders(&self.engine.known(&cycle.id).await?) == orders(cycle)
        {}
        Ok(())
    }
}
