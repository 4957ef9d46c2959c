//! Letting a sweep's restarts go a few at a time. A cycle needs a slot before it may restart its
//! agent.

use selfcycle_cycle::{CycleState, Progress, Step, Wait};
use selfcycle_store::journal::{Cycle, CycleUpdate, Journal};
use selfcycle_store::{Plan, Store, SweepPlan};

use crate::Result;

/// Whether the cycle is acting, or would act if it had a slot. A cycle that waits for its agent is
/// not.
pub fn is_under_way(state: CycleState, progress: &Progress) -> bool {
    match (state, progress.waiting_for) {
        (CycleState::Running, waiting_for) => {
            progress.step != Step::Proving
                && !matches!(waiting_for, Some(Wait::StayUp | Wait::Servers))
        }
        // With no wait yet, the watchdog has not had its first look.
        (CycleState::Holding, None | Some(Wait::SweepSlot)) => true,
        _ => false,
    }
}

/// Whether a cycle hands back its slot, because it has to wait and has not touched the pane.
pub fn releases_slot(state: CycleState, progress: &Progress) -> bool {
    state != CycleState::Running && progress.step == Step::Holding && !progress.has_restarted()
}

/// The restart that stops the sweep: the first restart if that failed, or any that left its agent
/// down or without what it was for.
pub fn fatal_restart(cycles: &[Cycle]) -> Option<&Cycle> {
    let restarts = || {
        cycles
            .iter()
            .filter(|cycle| cycle.progress.has_restarted() && !cycle.spec.revives)
    };
    let first_to_end = restarts()
        .filter(|cycle| cycle.state.is_final() && cycle.state != CycleState::Aborted)
        .min_by_key(|cycle| cycle.ended_at);
    match first_to_end {
        Some(first) if first.state != CycleState::Done => Some(first),
        _ => restarts()
            .find(|cycle| cycle.left_agent_down() || cycle.missed_its_purpose())
            .or(cycles
                .iter()
                .find(|cycle| cycle.progress.daemon_failed && !cycle.is_open())),
    }
}

/// How many slots the sweep's other cycles leave for `cycle`. Until one restart is done, there is
/// only one slot.
pub fn free_slots(cycle: &Cycle, sweep_cycles: &[Cycle]) -> usize {
    if fatal_restart(sweep_cycles).is_some() {
        return 0;
    }
    let holders = sweep_cycles
        .iter()
        .filter(|other| other.has_sweep_slot && other.is_open() && other.id != cycle.id);
    // A restore has no running agent to protect from a broken release.
    let is_proven = cycle.spec.revives
        || sweep_cycles
            .iter()
            .any(|other| other.state == CycleState::Done);
    if !is_proven {
        return 1_usize.saturating_sub(holders.count());
    }
    let acting = holders.filter(|other| is_under_way(other.state, &other.progress));
    cycle.spec.limits.at_once.saturating_sub(acting.count())
}

/// Returns false if the cycle's sweep has no slot for it yet. A cycle of no sweep needs no slot.
pub async fn take_slot(journal: &Journal, cycle: &Cycle) -> Result<bool> {
    let Some(sweep) = &cycle.spec.sweep else {
        return Ok(true);
    };
    Ok(journal
        .take_sweep_slot(sweep, &cycle.id, |cycles| free_slots(cycle, cycles) > 0)
        .await?)
}

/// Wakes the sweeper, and the cycles that can now have a slot. Call this once `update` is in the
/// journal.
///
/// A sweep has many processes and many writes, so each write wakes only the processes that it
/// concerns.
pub async fn wake_after_update(store: &Store, before: &Cycle, update: &CycleUpdate) -> Result<()> {
    let Some(sweep) = &before.spec.sweep else {
        return Ok(());
    };
    let has_made_room = is_under_way(before.state, &before.progress)
        && !is_under_way(update.state, &update.progress);
    let has_ended_or_waits = update.state != before.state && update.state != CycleState::Running;
    if !has_made_room && !has_ended_or_waits {
        return Ok(());
    }
    let cycles = store.journal.cycles_of_sweep(sweep).await?;
    let is_queued = |cycle: &&Cycle| {
        cycle.is_open()
            && !cycle.has_sweep_slot
            && cycle.progress.waiting_for == Some(Wait::SweepSlot)
    };
    for (place_in_queue, cycle) in cycles.iter().filter(is_queued).enumerate() {
        if place_in_queue < free_slots(cycle, &cycles) {
            Plan::wake(&store.paths, &cycle.id);
        }
    }
    SweepPlan::wake(&store.paths, sweep);
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests {
    use CycleState::{Aborted, Done, Failed, Holding, NeedsPerson, Running, Unanswered};
    use selfcycle_cycle::Time;
    use selfcycle_store::samples;

    use super::*;

    /// A cycle that has a slot, and has respawned its pane.
    pub fn restarted(id: &str, state: CycleState, step: Step) -> Cycle {
        let mut cycle = samples::cycle(id, id, state);
        cycle.has_sweep_slot = true;
        cycle.progress.respawns = 1;
        cycle.progress.step = step;
        cycle
    }

    fn slots(others: &[Cycle]) -> usize {
        free_slots(&samples::cycle("next", "next", Holding), others)
    }

    #[test]
    fn the_first_restart_goes_alone_until_it_is_done() {
        assert_eq!(slots(&[]), 1);
        for (state, step) in [
            (Running, Step::Starting),
            (Running, Step::Proving),
            (NeedsPerson, Step::Starting),
        ] {
            assert_eq!(slots(&[restarted("a", state, step)]), 0);
        }
        assert_eq!(slots(&[restarted("a", Done, Step::Proving)]), 3);
    }

    #[test]
    fn after_the_first_only_a_cycle_that_is_restarting_takes_up_a_slot() {
        let mut staying_up = restarted("c", Running, Step::Starting);
        staying_up.progress.waiting_for = Some(Wait::StayUp);
        staying_up.reason = "any words at all".into();
        assert_eq!(
            slots(&[
                restarted("a", Done, Step::Proving),
                restarted("b", Running, Step::Starting),
                staying_up,
                restarted("d", Running, Step::Proving),
                restarted("e", NeedsPerson, Step::Starting)
            ]),
            2
        );
    }

    #[test]
    fn a_restore_needs_no_first_success() {
        let mut cycle = samples::cycle("next", "next", Holding);
        cycle.spec.revives = true;
        assert_eq!(free_slots(&cycle, &[]), 3);
    }

    #[test]
    fn a_failed_first_restart_or_any_agent_left_down_stops_the_sweep() {
        let first_done = Cycle {
            ended_at: Some(Time(1)),
            ..restarted("first", Done, Step::Proving)
        };
        let stops = |cycles: &[Cycle]| fatal_restart(cycles).is_some();
        assert!(stops(&[restarted("a", Unanswered, Step::Proving)]));
        assert!(!stops(&[restarted("a", Aborted, Step::Starting)]));
        assert!(!stops(&[samples::cycle("never restarted", "a", Failed)]));
        assert!(!stops(&[
            first_done.clone(),
            restarted("b", Unanswered, Step::Proving)
        ]));
        assert_eq!(
            slots(&[first_done, restarted("b", Failed, Step::Starting)]),
            0
        );
    }

    #[test]
    fn a_cycle_that_waits_for_its_agent_hands_its_slot_back() {
        let mut progress = samples::cycle("a", "a", Holding).progress;
        progress.waiting_for = Some(Wait::TurnEnd);
        assert!(releases_slot(Holding, &progress) && !is_under_way(Holding, &progress));
        assert!(!releases_slot(
            NeedsPerson,
            &restarted("a", NeedsPerson, Step::Starting).progress
        ));
    }
}
