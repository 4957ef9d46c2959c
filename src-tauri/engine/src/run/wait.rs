//! Waiting until a cycle, a sweep or an agent's work has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use selfcycle_cycle::{CycleId, CycleState, SweepId};
use selfcycle_store::{Store, SweepPlan};
use selfcycle_system::wake::Wake;
use tokio::sync::Notify;

use super::history::{self, CycleSummary};
use super::recovery;
use super::spawner::Spawner;
use super::sweep_report::{self, SweepSummary};
use crate::{Error, Result};

/// The death of a watchdog or a sweeper writes nothing to the journal, so we have to look for it.
const RECOVER_EVERY: Duration = Duration::from_secs(1);

/// Something that can be waited for.
pub trait Awaited {
    type Summary;

    /// How often to look when nothing wakes us.
    const POLL: Duration = RECOVER_EVERY;

    /// Wakes when the summary may have changed.
    fn changes(&self, store: &Store) -> Wake {
        store.changes()
    }

    /// For what changes on another machine, where no file of ours shows that.
    fn wake_through(&self, _waker: &Arc<Notify>) {}

    fn read(&mut self, store: &Store) -> impl Future<Output = Result<Self::Summary>>;

    /// Takes in a summary that another machine has read.
    fn observe(&mut self, _summary: &Self::Summary) {}

    fn is_over(&self, summary: &Self::Summary) -> bool;
}

/// Returns the final summary, or the latest summary once the `timeout` has passed. `on_progress` gets
/// each earlier summary, and may get the same one twice.
pub async fn until_ended<What: Awaited>(
    store: &Store,
    spawner: &dyn Spawner,
    what: &mut What,
    timeout: Option<Duration>,
    mut on_progress: impl FnMut(&What::Summary),
) -> Result<What::Summary> {
    let changes = what.changes(store);
    what.wake_through(&changes.waker());
    let began = Instant::now();
    let mut last_recovery = began;
    loop {
        let summary = what.read(store).await?;
        let time_left = timeout
            .unwrap_or(Duration::MAX)
            .saturating_sub(began.elapsed());
        if what.is_over(&summary) || time_left.is_zero() {
            return Ok(summary);
        }
        on_progress(&summary);
        if last_recovery.elapsed() >= RECOVER_EVERY {
            recovery::recover(store, spawner).await?;
            last_recovery = Instant::now();
        }
        changes.wait(What::POLL.min(time_left)).await;
    }
}

impl Awaited for CycleId {
    type Summary = CycleSummary;

    async fn read(&mut self, store: &Store) -> Result<CycleSummary> {
        history::summary(&store.journal, self).await
    }

    fn is_over(&self, cycle: &CycleSummary) -> bool {
        cycle.state.is_final()
    }
}

/// Waits for a cycle, unless that needs a person.
pub struct UnattendedCycle {
    id: CycleId,
    needs_person_since: Option<Instant>,
}

impl UnattendedCycle {
    /// A command such as `/add-dir` has a dialog for a moment, and closes that by itself.
    const NEED_LASTS: Duration = Duration::from_millis(1500);

    pub fn new(id: CycleId) -> UnattendedCycle {
        UnattendedCycle {
            id,
            needs_person_since: None,
        }
    }
}

impl Awaited for UnattendedCycle {
    type Summary = CycleSummary;

    const POLL: Duration = Duration::from_millis(250);

    async fn read(&mut self, store: &Store) -> Result<CycleSummary> {
        let cycle = self.id.read(store).await?;
        self.observe(&cycle);
        Ok(cycle)
    }

    fn observe(&mut self, cycle: &CycleSummary) {
        self.needs_person_since = (cycle.state == CycleState::NeedsPerson)
            .then(|| self.needs_person_since.unwrap_or_else(Instant::now));
    }

    fn is_over(&self, cycle: &CycleSummary) -> bool {
        let has_lasted = |since: Instant| since.elapsed() >= Self::NEED_LASTS;
        cycle.state.is_final() || self.needs_person_since.is_some_and(has_lasted)
    }
}

impl Awaited for SweepId {
    type Summary = SweepSummary;

    fn changes(&self, store: &Store) -> Wake {
        SweepPlan::changes(&store.paths, self)
    }

    async fn read(&mut self, store: &Store) -> Result<SweepSummary> {
        sweep_report::find(&store.journal, self)
            .await?
            .ok_or_else(|| Error::Usage(format!("sweep {self} has gone from the journal")))
    }

    fn is_over(&self, sweep: &SweepSummary) -> bool {
        sweep.state.is_final()
    }
}

/// Waits for all of them.
impl<What: Awaited> Awaited for Vec<What> {
    type Summary = Vec<What::Summary>;

    const POLL: Duration = What::POLL;

    fn wake_through(&self, waker: &Arc<Notify>) {
        for what in self {
            what.wake_through(waker);
        }
    }

    async fn read(&mut self, store: &Store) -> Result<Self::Summary> {
        let mut summaries = Vec::new();
        for what in self {
            summaries.push(what.read(store).await?);
        }
        Ok(summaries)
    }

    fn is_over(&self, summaries: &Self::Summary) -> bool {
        let mut pairs = self.iter().zip(summaries);
        pairs.all(|(what, summary)| what.is_over(summary))
    }
}
