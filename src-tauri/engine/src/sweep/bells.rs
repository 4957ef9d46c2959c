//! Waking only those that a change concerns. A sweep has many processes, and writes a lot to the journal.

use selfcycle_store::journal::{self, Advance, Cycle};
use selfcycle_store::plan::Plan;
use selfcycle_system::wake;

use super::orders_file;
use crate::{Engine, Result, Wake};

impl Engine {
    /// Wakes when a cycle of the sweep ends or begins to wait, and at the sweep's end.
    pub fn sweep_changes(&self, id: &str) -> Wake {
        Wake::new(&orders_file(&self.paths, id))
    }

    pub(super) fn ring_sweep(&self, id: &str) {
        wake::wake(&orders_file(&self.paths, id));
    }

    pub(crate) fn ring_sweep_of(&self, cycle: &Cycle) {
        cycle.spec.sweep.iter().for_each(|id| self.ring_sweep(id));
    }

    /// Offers any free place to the next in line. Call it once `advance` is in the journal.
    pub(crate) async fn tell_sweep(&self, before: &Cycle, advance: &Advance) -> Result<()> {
        let Some(id) = before
            .spec
            .sweep
            .as_ref()
            .filter(|_| advance.concerns_sweep(before))
        else {
            return Ok(());
        };
        let cycles = self.journal.cycles_of_sweep(id).await?;
        for (ahead, next) in cycles.iter().filter(|cycle| cycle.is_queued()).enumerate() {
            if ahead < journal::free_places(next, &cycles) {
                Plan::wake(&self.paths, &next.id);
            }
        }
        self.ring_sweep(id);
        Ok(())
    }
}
