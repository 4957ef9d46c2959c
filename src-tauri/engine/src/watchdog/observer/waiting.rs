//! Waiting until the next observation is worth making.

use std::time::{Duration, Instant};

use selfcycle_cycle::{Gate, LauncherView};

use super::{Observer, launcher_view};
use crate::Result;
use crate::journal::Cycle;

/// No agent draws its first screen sooner after a respawn.
const START_UP: Duration = Duration::from_millis(200);

/// Then the pane gets another look, so that the reason stays true.
const QUEUE_FOR: Duration = Duration::from_secs(2);

impl Observer<'_> {
    /// Waits out the old agent's exit. Looking meanwhile shows nothing, and slows the new one's start.
    pub async fn stand_back(&mut self, cycle: &Cycle) -> Result<()> {
        self.wake.forget();
        self.wait(cycle, START_UP, false).await
    }

    /// Waits for a place in the sweep. Only the journal can bring one, so the pane is left alone meanwhile.
    pub async fn queue(&mut self, cycle: &Cycle) -> Result<()> {
        let began = Instant::now();
        while !self.engine.journal.admit(cycle, cycle.spec.limits.at_once).await?
            && began.elapsed() < QUEUE_FOR
        {
            self.turn = None;
            self.wake.wait(QUEUE_FOR).await;
            if self.engine.known(&cycle.id).await?.ended_at.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// A `parked` cycle lets others take their turn on the pane meanwhile.
    pub async fn wait(&mut self, cycle: &Cycle, at_most: Duration, parked: bool) -> Result<()> {
        if parked {
            self.turn = None;
        }
        // Every cycle's writes ring the one bell, ours included. Few are worth a look at the pane.
        let orders = |cycle: &Cycle| {
            (
                cycle.gate == Gate::Aborted,
                cycle.proceed,
                matches!(launcher_view(cycle), LauncherView::Finished(_)),
            )
        };
        let began = Instant::now();
        while self.wake.wait(at_most.saturating_sub(began.elapsed())).await
            && orders(&self.engine.known(&cycle.id).await?) == orders(cycle)
        {}
        Ok(())
    }
}
