//! Waiting until a cycle or a sweep has ended, as `--wait` does.

use std::time::{Duration, Instant};

use selfcycle_cycle::{CycleId, CycleState, SweepId};
use selfcycle_store::journal::Journal;
use selfcycle_store::{Store, SweepPlan};
use selfcycle_system::wake::Wake;

use super::history::{self, CycleSummary};
use super::recovery;
use super::spawner::Spawner;
use super::sweep_report::{self, SweepSummary};
use crate::{Error, Result};

/// The death of a watchdog or a sweeper writes nothing to the journal, so we have to look for it.
const RECOVER_EVERY: Duration = Duration::from_secs(1);

/// The id of something that can be waited for.
pub trait Awaited {
    type Summary;

    /// Wakes when the summary may have changed.
    fn changes(&self, store: &Store) -> Wake;

    fn read(&self, journal: &Journal) -> impl Future<Output = Result<Self::Summary>>;

    fn state(summary: &Self::Summary) -> CycleState;
}

/// Returns the final summary. `on_progress` gets each earlier summary, and may get the same one
/// twice.
pub async fn until_ended<Id: Awaited>(
    store: &Store,
    spawner: &dyn Spawner,
    id: &Id,
    mut on_progress: impl FnMut(&Id::Summary),
) -> Result<Id::Summary> {
    let changes = id.changes(store);
    let mut last_recovery = Instant::now();
    loop {
        let summary = id.read(&store.journal).await?;
        if Id::state(&summary).is_final() {
            return Ok(summary);
        }
        on_progress(&summary);
        if last_recovery.elapsed() >= RECOVER_EVERY {
            recovery::recover(store, spawner).await?;
            last_recovery = Instant::now();
        }
        changes.wait(RECOVER_EVERY).await;
    }
}

impl Awaited for CycleId {
    type Summary = CycleSummary;

    fn changes(&self, store: &Store) -> Wake {
        store.changes()
    }

    async fn read(&self, journal: &Journal) -> Result<CycleSummary> {
        Ok(history::require_cycle(journal, self).await?.into())
    }

    fn state(cycle: &CycleSummary) -> CycleState {
        cycle.state
    }
}

impl Awaited for SweepId {
    type Summary = SweepSummary;

    fn changes(&self, store: &Store) -> Wake {
        SweepPlan::changes(&store.paths, self)
    }

    async fn read(&self, journal: &Journal) -> Result<SweepSummary> {
        sweep_report::find(journal, self)
            .await?
            .ok_or_else(|| Error::Usage(format!("sweep {self} has gone from the journal")))
    }

    fn state(sweep: &SweepSummary) -> CycleState {
        sweep.state
    }
}
