//! The long waits, which take no time here.

use std::time::Duration;

use selfcycle_cycle::{Action, CycleMode, CycleState, Phase, Submitter, When};

use crate::agent::{Token, deliveries};
use crate::world::{Fault, Moment, World, spec};

const DAY: Duration = Duration::from_hours(24);

fn armed(mode: CycleMode, faults: &[Fault]) -> World {
    let mut world = World::new(spec(mode, When::Safe, true));
    faults.iter().for_each(|fault| world.inflict(*fault));
    world
}

fn times_of(world: &World, action: Action) -> Vec<i64> {
    world
        .decisions
        .iter()
        .filter(|(_, decision)| decision.action == action)
        .map(|(at, _)| *at)
        .collect()
}

fn reason(world: &World) -> &str {
    &world.decisions.last().unwrap().1.reason
}

#[test]
fn a_long_idle_agent_costs_no_wait() {
    let mut world = armed(CycleMode::Refresh, &[]);
    world.run_to_end(DAY);
    let first: Vec<_> = world
        .decisions
        .iter()
        .take(2)
        .map(|(_, decision)| decision.action)
        .collect();
    assert_eq!(
        (first, world.state),
        (vec![Action::Prepare, Action::Respawn], CycleState::Done)
    );
}

#[test]
fn idle_counts_only_once_it_has_lasted() {
    let mut world = armed(CycleMode::Refresh, &[]);
    // The gaps drift against the watchdog's own rhythm, so that it does look during some.
    for _ in 0..200 {
        world.inflict(Fault::Turn(490));
        world.run_for(Duration::from_millis(530));
    }
    assert!(
        world
            .decisions
            .iter()
            .any(|(_, decision)| decision.reason.contains("stay idle"))
    );
    assert!(times_of(&world, Action::Respawn).is_empty());
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
}

#[test]
fn a_hold_notifies_once_after_five_minutes_and_expires_after_eight_hours() {
    let mut world = armed(CycleMode::Refresh, &[Fault::PersonTypes]);
    world.run_to_end(DAY);
    let notified = world
        .decisions
        .iter()
        .filter(|(_, decision)| decision.notify);
    assert_eq!(
        notified.map(|(at, _)| at / 60_000).collect::<Vec<_>>(),
        [5, 480]
    );
    assert!(world.state == CycleState::Failed && reason(&world).contains("hold_secs"));
}

#[test]
fn a_long_wait_for_a_place_in_a_sweep_notifies_nobody() {
    let mut world = armed(CycleMode::Refresh, &[]);
    world.queued = true;
    world.run_for(Duration::from_mins(6));
    assert_eq!(world.decisions.last().unwrap().1.action, Action::Queue);
    assert!(world.decisions.iter().all(|(_, decision)| !decision.notify));
}

#[test]
fn a_silent_multiplexer_is_given_seven_minutes() {
    let mut world = armed(CycleMode::Send, &[Fault::StallMultiplexer(i64::MAX / 2)]);
    world.run_to_end(DAY);
    assert_eq!(
        (world.state, world.elapsed().as_secs() / 60),
        (CycleState::Failed, 7)
    );
}

#[test]
fn a_reply_that_never_comes_is_unanswered_after_thirty_minutes() {
    let mut world = armed(CycleMode::Refresh, &[]);
    world.run_for(Duration::from_millis(900));
    world.inflict(Fault::Turn(i64::MAX / 2));
    world.run_to_end(DAY);
    assert_eq!(
        (world.state, world.elapsed().as_secs() / 60),
        (CycleState::Unanswered, 30)
    );
}

#[test]
fn a_dialog_over_a_committed_prompt_stops_the_clock() {
    let mut world = armed(CycleMode::Refresh, &[]);
    world.run_for(Duration::from_millis(300));
    world.inflict(Fault::Dialog(true));
    world.run_for(DAY);
    assert_eq!(world.state, CycleState::NeedsPerson);
    world.inflict(Fault::Dialog(false));
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
}

#[test]
fn an_orphan_that_has_expired_is_never_fired() {
    let mut world = armed(CycleMode::Refresh, &[Fault::AgentDiesAtStart; 3]);
    world.run_for(Duration::from_millis(20));
    world.run_unwatched(Duration::from_hours(1));
    world.inflict(Fault::PersonResumesByHand);
    world.run_unwatched(Duration::from_secs(5));
    world.run_to_end(DAY);
    world.run_for(Duration::from_secs(60));
    assert!(world.state == CycleState::Failed && reason(&world).contains("deadline_secs"));
    assert_eq!(deliveries(&world.transcript, Phase::Prompt).count(), 0);
}

#[test]
fn after_three_lost_respawns_the_old_agent_is_given_the_prompt() {
    let mut world = armed(CycleMode::Refresh, &[Fault::LoseRespawn; 9]);
    world.run_to_end(DAY);
    assert_eq!(
        (times_of(&world, Action::Respawn).len(), world.state),
        (3, CycleState::Failed)
    );
    assert_eq!(deliveries(&world.transcript, Phase::Prompt).count(), 1);
}

#[test]
fn an_enter_that_may_have_been_ours_is_not_claimed() {
    let mut world = armed(CycleMode::Send, &[Fault::DropEnter]);
    world.run_for(Duration::from_millis(800));
    world.inflict(Fault::PersonPressesEnter);
    world.run_to_end(DAY);
    assert_eq!(
        (world.state, world.progress.submitter),
        (CycleState::Done, Some(Submitter::Unknown))
    );
}

#[test]
fn a_suggestion_that_looks_like_a_draft_holds_for_seconds_only() {
    for mode in [CycleMode::Refresh, CycleMode::Send] {
        let mut world = armed(mode, &[]);
        world.unstyled = true;
        world.run_to_end(Duration::from_secs(6));
        assert_eq!(
            (world.state, times_of(&world, Action::Mark).len()),
            (CycleState::Done, 1)
        );
    }
}

#[test]
fn a_draft_that_looks_like_a_suggestion_is_tried_once_and_left_as_it_was() {
    let mut world = armed(CycleMode::Refresh, &[Fault::PersonTypes]);
    world.unstyled = true;
    world.run_for(Duration::from_hours(1));
    assert!(reason(&world).contains("waiting for the draft"));
    assert_eq!(times_of(&world, Action::Mark).len(), 1);
    assert_eq!(world.agent.unwrap().in_box, [Token::Theirs]);
}

#[test]
fn a_person_who_is_typing_meets_no_mark() {
    let mut world = armed(CycleMode::Send, &[]);
    world.unstyled = true;
    for pause in [1, 1, 30, 5, 50] {
        world.inflict(Fault::PersonTypes);
        world.run_for(Duration::from_secs(pause));
    }
    assert!(times_of(&world, Action::Mark).is_empty());
}

#[test]
fn the_mark_is_taken_back_after_an_abort_a_crash_or_a_stall() {
    for fault in [
        Fault::Abort,
        Fault::KillWatchdog(Moment::BeforeAct),
        Fault::StallAgent(9_000),
    ] {
        let mut world = armed(CycleMode::Refresh, &[Fault::PersonTypes]);
        world.unstyled = true;
        while times_of(&world, Action::Mark).is_empty() {
            world.run_for(Duration::from_millis(10));
        }
        world.inflict(fault);
        world.run_for(Duration::from_secs(30));
        assert_eq!(world.agent.unwrap().in_box, [Token::Theirs], "{fault:?}");
    }
}

#[test]
fn an_agent_that_comes_back_with_more_power_is_stopped_and_gets_no_prompt() {
    for crash in [None, Some(Moment::BeforeAct), Some(Moment::AfterAct)] {
        let mut world = armed(CycleMode::Refresh, &[Fault::Wrap { widens: true }]);
        world.run_for(Duration::from_millis(400));
        crash
            .into_iter()
            .for_each(|moment| world.inflict(Fault::KillWatchdog(moment)));
        world.run_to_end(DAY);
        assert!(
            reason(&world).starts_with("the agent came back as root, so it was stopped"),
            "{}",
            reason(&world)
        );
        assert_eq!(
            (world.state, world.agent.is_some(), world.transcript.len()),
            (CycleState::Failed, false, 0)
        );
    }
}
