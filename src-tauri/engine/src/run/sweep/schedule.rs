//! What a sweeper does next. A pure function of the sweep and its cycles.

use selfcycle_cycle::AgentId;
use selfcycle_store::journal::{Cycle, Member, Sweep, SweepKind};

use crate::run::sweep_report::{SweepSummary, SweptPane};
use crate::run::sweep_slots;

/// How many refreshes are armed while they wait for a slot. Each has a process, so a large fleet is
/// not armed at once.
const ARMED_AHEAD: usize = 20;

#[derive(Debug, PartialEq)]
pub enum NextStep {
    /// Every member has ended.
    Finish,
    /// The sweep was aborted or a restart has failed, so the open cycles are to be aborted.
    CallOff,
    /// Arm the member at this index.
    Arm(usize),
    Wait,
}

/// `at_once` is how many restarts may go at a time. The `occupied` agents cannot be armed yet.
pub fn next_step(
    sweep: &Sweep,
    cycles: &[Cycle],
    at_once: usize,
    occupied: &[AgentId],
) -> NextStep {
    let summary = SweepSummary::new(sweep, cycles);
    if summary.ended == sweep.members.len() {
        return NextStep::Finish;
    }
    if sweep.aborted || summary.stopped_by.is_some() {
        return NextStep::CallOff;
    }
    let under_way = cycles
        .iter()
        .filter(|cycle| sweep_slots::is_under_way(cycle.state, &cycle.progress))
        .count();
    let has_room = match sweep.kind {
        SweepKind::Refresh | SweepKind::Park => under_way < at_once + ARMED_AHEAD,
        // Arming a restore opens a pane, which an abort would leave empty.
        SweepKind::Restore => under_way <= at_once,
        SweepKind::Pause | SweepKind::Resume | SweepKind::Continue | SweepKind::Send => true,
    };
    // The caller goes last, but not after an agent that may hold for hours.
    let may_hold_for_hours = |cycle: &&Cycle| {
        cycle.is_open()
            && cycle.progress.untouched()
            && cycle
                .progress
                .waiting_for
                .is_some_and(|wait| !wait.is_passing())
    };
    let out_of_the_way = summary.ended + cycles.iter().filter(may_hold_for_hours).count();
    let stops_agents = sweep.kind.mode().stops_agent();
    let caller_may_go = !stops_agents || out_of_the_way + 1 == sweep.members.len();
    let is_next = |(member, pane): (&Member, &SweptPane)| {
        let is_occupied = member
            .agent
            .as_ref()
            .is_some_and(|agent| occupied.contains(agent));
        pane.state.is_none() && !is_occupied && (caller_may_go || !member.is_caller)
    };
    match sweep.members.iter().zip(&summary.panes).position(is_next) {
        Some(index) if has_room => NextStep::Arm(index),
        _ => NextStep::Wait,
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::CycleState::{Done, Failed, Holding, Running};
    use selfcycle_cycle::{Step, Wait};
    use selfcycle_store::samples;

    use super::*;

    fn next_step(sweep: &Sweep, cycles: &[Cycle], at_once: usize) -> NextStep {
        super::next_step(sweep, cycles, at_once, &[])
    }

    #[test]
    fn an_occupied_agent_holds_up_no_other() {
        let step = |occupied: &[AgentId]| super::next_step(&sweep_of(2), &[], 3, occupied);
        assert_eq!(step(&["0".into()]), NextStep::Arm(1));
        assert_eq!(step(&["0".into(), "1".into()]), NextStep::Wait);
    }
    use crate::run::sweep_slots::tests::restarted;

    fn sweep_of(count: i32) -> Sweep {
        samples::sweep(
            "s1",
            (0..count)
                .map(|number| samples::member(&number.to_string(), number))
                .collect(),
        )
    }

    fn armed(count: i32) -> Vec<Cycle> {
        (0..count)
            .map(|number| samples::cycle("c", &number.to_string(), Holding))
            .collect()
    }

    #[test]
    fn the_caller_is_armed_only_once_every_other_agent_has_ended() {
        let mut sweep = sweep_of(2);
        sweep.members[1].is_caller = true;
        assert_eq!(next_step(&sweep, &[], 3), NextStep::Arm(0));
        assert_eq!(
            next_step(&sweep, &[restarted("0", Running, Step::Proving)], 3),
            NextStep::Wait
        );
        let mut cycles = vec![restarted("0", Done, Step::Proving)];
        assert_eq!(next_step(&sweep, &cycles, 3), NextStep::Arm(1));
        cycles.push(restarted("1", Done, Step::Proving));
        assert_eq!(next_step(&sweep, &cycles, 3), NextStep::Finish);
    }

    #[test]
    fn the_caller_does_not_wait_for_another_agents_background_task() {
        let mut sweep = sweep_of(2);
        sweep.members[1].is_caller = true;
        let mut cycles = armed(1);
        cycles[0].progress.waiting_for = Some(Wait::BackgroundTask);
        assert_eq!(next_step(&sweep, &cycles, 3), NextStep::Arm(1));
    }

    #[test]
    fn a_failed_first_restart_calls_off_the_cycles_that_are_armed() {
        let mut cycles = armed(2);
        cycles[0] = restarted("0", Failed, Step::Starting);
        assert_eq!(next_step(&sweep_of(3), &cycles, 3), NextStep::CallOff);
    }

    #[test]
    fn only_so_many_are_armed_ahead_and_a_busy_agent_does_not_count() {
        let mut cycles = armed(23);
        assert_eq!(next_step(&sweep_of(30), &cycles, 3), NextStep::Wait);
        cycles[5].progress.waiting_for = Some(Wait::TurnEnd);
        assert_eq!(next_step(&sweep_of(30), &cycles, 3), NextStep::Arm(23));
        assert_eq!(
            next_step(
                &Sweep {
                    kind: SweepKind::Restore,
                    ..sweep_of(30)
                },
                &armed(4),
                3
            ),
            NextStep::Wait
        );
    }
}
