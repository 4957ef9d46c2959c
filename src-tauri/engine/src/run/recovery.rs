//! Giving every open cycle, sweep and queue an owner.
//!
//! Recovery has no rules about what became of a cycle. It starts a new watchdog, which looks at the
//! pane and the transcript before it acts, and so finishes or fails the cycle like any other.

use std::collections::BTreeSet;
use std::fs::File;

use selfcycle_cycle::{CycleId, CycleState};
use selfcycle_store::journal::{
    Cycle, Level, NewEvent, PassedOver, QueueState, QueuedPrompt, Sweep,
};
use selfcycle_store::{Plan, Store, SweepPlan, locks};
use selfcycle_system::process::ProcessId;
use selfcycle_system::{Doing, clock, lock};

use super::spawner::{self, Job, Program, Spawner};
use super::{queued_prompt, retirement, runtime};
use crate::{Error, Result};
use selfcycle_system::paths::Paths;
use std::path::PathBuf;

/// A process that has died this often would die again, so its job is ended instead.
const MOST_DEATHS: u32 = 10;

/// What the guard of a dead watchdog, sweeper or dispatcher runs.
pub fn main(state: PathBuf) -> Result<()> {
    runtime()?.block_on(async {
        let store = Store::open(Paths::with_state(state)?).await?;
        recover(&store, &Program::own()?).await.map(drop)
    })
}

/// Returns the ids of the cycles whose watchdog had died.
pub(crate) async fn recover(store: &Store, spawner: &dyn Spawner) -> Result<Vec<CycleId>> {
    let mut plans = Plan::ids(&store.paths);
    let open = store.journal.open_cycles().await?;
    plans.retain(|id| open.iter().all(|cycle| cycle.id != *id));
    retirement::discard_spent_plans(store, plans).await?;
    let mut recovered = Vec::new();
    for cycle in open {
        if recover_cycle(store, spawner, &cycle).await? {
            recovered.push(cycle.id);
        }
    }
    recover_sweeps(store, spawner).await?;
    recover_queues(store, spawner).await?;
    Ok(recovered)
}

/// Returns whether the cycle's watchdog had died.
pub(crate) async fn recover_cycle(
    store: &Store,
    spawner: &dyn Spawner,
    cycle: &Cycle,
) -> Result<bool> {
    if cycle.watchdog.is_some_and(ProcessId::is_alive) {
        return Ok(false);
    }
    let Some(lock) = take_owner_lock(store, cycle).await? else {
        return Ok(false);
    };
    // The cycle may have ended, and released its lock, since we read the journal.
    let Some(cycle) = store.journal.cycle(&cycle.id).await?.filter(Cycle::is_open) else {
        return Ok(false);
    };
    let deaths = cycle.watchdog_deaths + 1;
    if deaths < MOST_DEATHS {
        spawner::start_watchdog(store, spawner, &cycle.id, lock, deaths).await?;
    } else {
        let why = format!(
            "its watchdog has died {deaths} times; {} has any error that it left",
            store.paths.log().display()
        );
        retirement::retire(store, &cycle.id, &why).await?;
    }
    Ok(true)
}

/// Returns `None` if a living process has the lock.
async fn take_owner_lock(store: &Store, cycle: &Cycle) -> Result<Option<File>> {
    let take = || locks::cycle_owner(&store.paths, &cycle.address, cycle.spec.mode);
    // With no watchdog on record, the lock's holder is the command that is still arming the cycle.
    let holder_has_died = || async {
        let latest = store.journal.cycle(&cycle.id).await?;
        let is_unchanged =
            latest.is_some_and(|latest| latest.is_open() && latest.watchdog == cycle.watchdog);
        Ok::<_, Error>(cycle.watchdog.is_some() && is_unchanged)
    };
    lock::take_over(take, holder_has_died).await
}

/// Gives a dispatcher to each agent that has prompts to be sent.
pub(crate) async fn recover_queues(store: &Store, spawner: &dyn Spawner) -> Result<()> {
    let paths = &store.paths;
    let prompts = store.journal.open_queue(None).await?;
    let queues = prompts.chunk_by(|one, other| one.agent == other.agent);
    for queue in queues.filter(|queue| queued_prompt::order::needs_dispatcher(queue)) {
        let agent = &queue[0].agent;
        let has_died = || async { Ok::<_, Error>(locks::dispatcher_has_died(paths, agent)) };
        let Some(lock) = lock::take_over(|| locks::dispatcher(paths, agent), has_died).await?
        else {
            continue;
        };
        if has_died().await? && !count_dispatchers_death(store, queue).await? {
            continue;
        }
        lock::unsign(&lock).doing(|| "clear the queue's lock".into())?;
        let pid = spawner.spawn(paths, &Job::Dispatcher(agent.clone()), lock)?;
        let message = format!("the queue's dispatcher is pid {pid}");
        store
            .note(NewEvent::plain(Level::Info, &message).about_agent(agent))
            .await;
    }
    Ok(())
}

/// Returns whether the queue gets another dispatcher.
async fn count_dispatchers_death(store: &Store, queue: &[QueuedPrompt]) -> Result<bool> {
    let deaths = queue.iter().map(|prompt| prompt.dispatcher_deaths).min();
    let dispatcher_deaths = deaths.unwrap_or_default() + 1;
    for prompt in queue {
        if dispatcher_deaths < MOST_DEATHS {
            let counted = QueuedPrompt {
                dispatcher_deaths,
                ..prompt.clone()
            };
            store.journal.update_queued(&counted, &[]).await?;
        } else if prompt.state == QueueState::Waiting {
            let why = format!("the queue's dispatcher has died {MOST_DEATHS} times");
            let stuck = queued_prompt::with_state(prompt, QueueState::Stuck, &why);
            queued_prompt::save(store, &stuck).await?;
        } else {
            queued_prompt::settle(store, prompt).await?;
        }
    }
    Ok(dispatcher_deaths < MOST_DEATHS)
}

/// Gives each open sweep a sweeper, and removes the plans of sweeps that are over.
async fn recover_sweeps(store: &Store, spawner: &dyn Spawner) -> Result<()> {
    let mut ids = BTreeSet::from_iter(SweepPlan::ids(&store.paths));
    ids.extend(
        store
            .journal
            .open_sweeps()
            .await?
            .into_iter()
            .map(|sweep| sweep.id),
    );
    for id in ids {
        let lock_file = SweepPlan::lock_file(&store.paths, &id);
        let holder_has_died = || async { Ok::<_, Error>(lock::signer_has_died(&lock_file)) };
        let Some(lock) =
            lock::take_over(|| SweepPlan::try_lock(&store.paths, &id), holder_has_died).await?
        else {
            continue;
        };
        match store.journal.sweep(&id).await {
            Ok(Some(sweep)) if sweep.ended_at.is_none() => {
                replace_sweeper(store, spawner, sweep, lock).await?
            }
            Ok(_) => SweepPlan::discard(&store.paths, &id),
            Err(selfcycle_store::Error::UnreadableSweep(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

async fn replace_sweeper(
    store: &Store,
    spawner: &dyn Spawner,
    mut sweep: Sweep,
    lock: File,
) -> Result<()> {
    let id = sweep.id.clone();
    sweep.sweeper_deaths += 1;
    if sweep.sweeper_deaths < MOST_DEATHS {
        // Counted before the start, since the new sweeper writes the same row.
        let event = NewEvent::plain(Level::Warn, &format!("the sweeper of {id} has died"));
        store.journal.update_sweep(&sweep, event).await?;
        let pid = spawner.spawn(&store.paths, &Job::Sweeper(id.clone()), lock)?;
        let message = format!("the sweeper of {id} is pid {pid}, since the last one died");
        store
            .note(NewEvent::plain(Level::Info, &message).about_sweep(&id))
            .await;
        return Ok(());
    }

    let why = format!("its sweeper has died {MOST_DEATHS} times");
    for member in &mut sweep.members {
        member
            .passed_over
            .get_or_insert_with(|| PassedOver::failed(&why));
    }
    sweep.ended_at = Some(clock::now());
    let message = format!("sweep {id} arms no more cycles, because {why}");
    store
        .journal
        .update_sweep(
            &sweep,
            NewEvent::plain(Level::Error, &message).notice_of(CycleState::Failed),
        )
        .await?;
    SweepPlan::discard(&store.paths, &id);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use selfcycle_cycle::{CycleMode, Step};
    use selfcycle_store::samples::{self, ScratchStore};
    use selfcycle_system::paths::Paths;

    use super::*;

    /// Each process that this starts dies at once.
    #[derive(Default)]
    struct DyingSpawner(Mutex<Vec<Job>>);

    impl Spawner for DyingSpawner {
        fn spawn(&self, _: &Paths, job: &Job, _: File) -> Result<i32> {
            self.0.lock().unwrap().push(job.clone());
            Ok(samples::process(0).pid)
        }
    }

    async fn with_cycle() -> ScratchStore {
        let scratch = ScratchStore::new().await;
        let agent = scratch
            .see(&samples::binding("api", "one", 1), 0, &[1])
            .await;
        scratch.arm("c1", &agent, CycleMode::Refresh).await;
        std::fs::create_dir(scratch.store.paths.cycle(&"c1".into())).unwrap();
        scratch
    }

    #[tokio::test]
    async fn a_cycle_gets_a_new_watchdog_only_if_nobody_owns_it() {
        let scratch = with_cycle().await;
        let spawner = DyingSpawner::default();
        let owner = locks::cycle_owner(
            &scratch.store.paths,
            &samples::address(0),
            CycleMode::Refresh,
        )
        .unwrap();
        assert_eq!(recover(&scratch.store, &spawner).await.unwrap(), []);
        drop(owner);
        assert_eq!(
            recover(&scratch.store, &spawner).await.unwrap(),
            ["c1".into()]
        );
        assert_eq!(
            *spawner.0.lock().unwrap(),
            [Job::Watchdog {
                cycle: "c1".into(),
                is_replacement: true
            }]
        );
    }

    #[tokio::test]
    async fn a_sweeper_that_always_dies_is_not_started_for_ever() {
        let scratch = ScratchStore::new().await;
        let spawner = DyingSpawner::default();
        let journal = &scratch.store.journal;
        let sweep = samples::sweep("s1", vec![samples::member("api", 0)]);
        journal
            .insert_sweep(&sweep, NewEvent::plain(Level::Info, "armed"))
            .await
            .unwrap();
        for _ in 0..2 * MOST_DEATHS {
            recover(&scratch.store, &spawner).await.unwrap();
        }
        assert_eq!(spawner.0.lock().unwrap().len() as u32, MOST_DEATHS - 1);
        let summary = crate::run::sweep_report::find(journal, &sweep.id)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(summary.state, CycleState::Failed);
    }

    #[tokio::test]
    async fn the_plan_of_an_ended_cycle_is_removed_unless_a_respawn_may_be_queued() {
        for (step, is_kept) in [(Step::Proving, false), (Step::Stopping, true)] {
            let scratch = with_cycle().await;
            scratch.step("c1", CycleState::Failed, step).await;
            recover(&scratch.store, &DyingSpawner::default())
                .await
                .unwrap();
            assert_eq!(!Plan::ids(&scratch.store.paths).is_empty(), is_kept);
        }
    }
}
