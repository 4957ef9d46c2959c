//! Single cycles with a known course. Their long waits take no time on the virtual clock.

use std::time::Duration;

use selfcycle_cycle::{Action, CycleMode, CycleState, Phase, Submitter, Wait, When};

use crate::agent::{PIECES, Token, deliveries};
use crate::world::{Fault, Moment, Obstacle, World, spec};

const DAY: Duration = Duration::from_hours(24);

fn armed(mode: CycleMode, faults: &[Fault]) -> World {
    let mut world = World::new(spec(mode, When::Safe, true));
    for fault in faults {
        world.inflict(*fault);
    }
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
    // The gaps between turns drift against the watchdog's polling, so the watchdog observes some
    // gaps.
    for _ in 0..200 {
        world.inflict(Fault::Turn(490));
        world.run_for(Duration::from_millis(530));
    }
    assert!(
        world
            .decisions
            .iter()
            .any(|(_, decision)| decision.waiting_for == Some(Wait::StayIdle))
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
fn a_long_wait_for_a_slot_in_a_sweep_notifies_nobody() {
    let mut world = armed(CycleMode::Refresh, &[Fault::Begin(Obstacle::NoSweepSlot)]);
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
fn an_agent_that_comes_back_with_more_power_is_stopped_and_gets_no_prompt() {
    for crash in [None, Some(Moment::BeforeAct), Some(Moment::AfterAct)] {
        let mut world = armed(CycleMode::Refresh, &[Fault::Wrap { widens: true }]);
        world.run_for(Duration::from_millis(400));
        if let Some(moment) = crash {
            world.inflict(Fault::KillWatchdog(moment));
        }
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

#[test]
fn a_retracted_respawn_uses_no_try_and_leaves_the_pane_untouched() {
    let mut world = armed(CycleMode::Refresh, &[Fault::SkipAction; 5]);
    while times_of(&world, Action::Respawn).len() < 5 {
        world.run_for(Duration::from_millis(10));
    }
    world.inflict(Fault::PersonTypes);
    world.run_for(Duration::from_secs(1));
    assert!(world.progress.untouched());

    world.inflict(Fault::PersonClearsBox);
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
    assert_eq!(world.progress.respawns, 1);
}

/// Why the watchdog must call `retract`.
#[test]
fn rebuilding_the_machine_after_skipped_respawns_uses_up_the_tries() {
    let mut world = armed(CycleMode::Refresh, &[Fault::SkipAction; 3]);
    world.rebuilds_after_skip = true;
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Failed);
    assert!(reason(&world).starts_with("no launcher started in 3 respawns"));
}

#[test]
fn typing_goes_on_from_a_retracted_piece() {
    let mut world = armed(CycleMode::Send, &[]);
    world.run_for(Duration::from_millis(10));
    world.inflict(Fault::SkipAction);
    world.run_to_end(DAY);
    assert_eq!(times_of(&world, Action::Type(1)).len(), 2);
    assert_eq!(world.state, CycleState::Done);
    assert_eq!(world.progress.typings, 1);
}

#[test]
fn enter_waits_for_the_pause_that_the_agent_needs() {
    for pause in [0, 500] {
        let mut world = armed(CycleMode::Send, &[]);
        world.profile.timings.pause_before_enter = Duration::from_millis(pause as u64);
        world.run_to_end(DAY);
        let last_piece = times_of(&world, Action::Type(PIECES - 1))[0];
        let gap = times_of(&world, Action::Submit)[0] - last_piece;
        assert!((pause..pause + 200).contains(&gap), "{gap} ms");
        assert_eq!(world.state, CycleState::Done);
    }
}

#[test]
fn a_new_watchdog_waits_for_the_pane_lock_before_it_touches_half_typed_text() {
    let faults = [Fault::KillWatchdog(Moment::AfterAct)];
    let mut world = armed(CycleMode::Send, &faults);
    world.run_for(Duration::from_millis(10));
    world.inflict(Fault::Begin(Obstacle::RivalForLock));
    world.run_for(Duration::from_secs(10));
    assert_eq!(world.progress.waiting_for, Some(Wait::PaneLock));
    assert!(times_of(&world, Action::Erase).is_empty());

    world.clear_obstacles();
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
}

#[test]
fn each_hold_journals_what_it_waits_for() {
    use CycleMode::{Refresh, Send};
    use Fault::Begin;
    for (mode, fault, wait) in [
        (Refresh, Begin(Obstacle::EarlierCycle), Wait::EarlierCycle),
        (Refresh, Begin(Obstacle::RivalForLock), Wait::PaneLock),
        (Refresh, Begin(Obstacle::NoSweepSlot), Wait::SweepSlot),
        (Refresh, Begin(Obstacle::StashedDraft), Wait::StashedDraft),
        (Refresh, Begin(Obstacle::Booting), Wait::Startup),
        (Refresh, Begin(Obstacle::Job), Wait::OtherJob),
        (Refresh, Fault::Background(true), Wait::BackgroundTask),
        (Send, Begin(Obstacle::Scrolling), Wait::Scrolling),
        (Refresh, Begin(Obstacle::Goal), Wait::Goal),
        (Refresh, Begin(Obstacle::UsageLimit), Wait::UsageLimit),
        (Refresh, Begin(Obstacle::Rewind), Wait::Rewind),
        (Refresh, Fault::PersonMovesCursor, Wait::RecentKey),
        (Send, Begin(Obstacle::UsageLimit), Wait::UsageLimit),
        (Send, Begin(Obstacle::SubagentOnView), Wait::MainView),
        (Send, Begin(Obstacle::LaterPause), Wait::Resume),
        (Send, Fault::Turn(5_000), Wait::TurnEnd),
        (Send, Fault::PersonTypes, Wait::Draft),
    ] {
        let mut world = armed(mode, &[fault]);
        world.run_for(Duration::from_secs(1));
        assert_eq!(world.state, CycleState::Holding, "{fault:?}");
        assert_eq!(world.progress.waiting_for, Some(wait), "{fault:?}");
    }
}

#[test]
fn a_second_start_with_more_power_is_stopped_while_the_prompt_waits_to_be_typed() {
    let mut world = armed(CycleMode::Refresh, &[Fault::Wrap { widens: false }]);
    world.run_for(Duration::from_millis(300));
    world.inflict(Fault::Begin(Obstacle::Scrolling));
    world.run_for(Duration::from_secs(2));
    assert!(world.progress.is_typed());

    world.inflict(Fault::Wrap { widens: true });
    world.inflict(Fault::KillAgent);
    // The watchdog must not see the empty pane between the two agents.
    world.run_unwatched(Duration::from_secs(1));
    world.clear_obstacles();
    world.run_to_end(DAY);
    assert!(reason(&world).starts_with("the agent came back as root, so it was stopped"));
    assert!(world.transcript.is_empty());
}

#[test]
fn keys_that_died_with_a_relaunched_agent_are_typed_again_at_once() {
    let mut world = armed(CycleMode::Refresh, &[Fault::Wrap { widens: false }]);
    while times_of(&world, Action::Type(0)).is_empty() {
        world.run_for(Duration::from_millis(10));
    }
    world.inflict(Fault::KillAgent);
    // A watchdog that sees the pane empty gives up, so this one must miss that moment.
    world.run_between_looks(Duration::from_millis(250));
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done, "{}", reason(&world));
    assert_eq!(world.progress.typings, 2);
    assert!(world.elapsed() < Duration::from_mins(1));
}

#[test]
fn text_that_may_be_a_draft_gets_no_key_until_a_person_calls_it_a_suggestion() {
    let mut world = armed(CycleMode::Send, &[]);
    world.unstyled = true;
    world.run_for(Duration::from_hours(1));
    assert_eq!(world.state, CycleState::NeedsPerson);
    assert!(world.progress.untouched());
    world.inflict(Fault::Proceed);
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
}

#[test]
fn an_earlier_proceed_says_nothing_of_a_later_draft() {
    let mut world = armed(CycleMode::Send, &[Fault::Proceed, Fault::PersonTypes]);
    world.unstyled = true;
    world.run_for(Duration::from_hours(1));
    assert_eq!(world.agent.unwrap().in_box, [Token::Theirs]);
}

#[test]
fn a_slow_enter_with_nobody_there_is_ours() {
    let mut world = armed(CycleMode::Send, &[]);
    while times_of(&world, Action::Submit).is_empty() {
        world.run_for(Duration::from_millis(10));
    }
    world.inflict(Fault::StallAgent(800));
    world.run_to_end(DAY);
    assert_eq!(world.progress.submitter, Some(Submitter::Selfcycle));
}

#[test]
fn an_agent_that_differs_is_never_done_and_is_typed_no_prompt() {
    for (wrapped, delivered) in [(false, 1), (true, 0)] {
        let mut world = armed(CycleMode::Refresh, &[Fault::ChangeAgent]);
        if wrapped {
            world.inflict(Fault::Wrap { widens: false });
        }
        world.run_to_end(DAY);
        assert_eq!(world.state, CycleState::Failed);
        assert!(reason(&world).contains("came back in another folder"));
        assert_eq!(
            deliveries(&world.transcript, Phase::Prompt).count(),
            delivered
        );
    }
}

#[test]
fn a_hold_names_all_that_a_stop_would_end() {
    let faults = [
        Fault::Turn(5_000),
        Fault::Background(true),
        Fault::PersonTypes,
        Fault::Begin(Obstacle::Goal),
    ];
    let mut world = armed(CycleMode::Refresh, &faults);
    world.run_for(Duration::from_secs(1));
    assert_eq!(
        world.progress.would_end,
        [
            "the agent's turn",
            "the draft in the input box",
            "the task `npm run dev`",
            "the work on the active goal"
        ]
    );
}

#[test]
fn a_slow_start_asks_for_nobody() {
    let mut world = armed(CycleMode::Refresh, &[]);
    world.run_for(Duration::from_millis(200));
    world.agent.as_mut().unwrap().up_at += 12_000;
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
    assert!(
        world
            .decisions
            .iter()
            .all(|(_, decision)| decision.state != CycleState::NeedsPerson)
    );
}

#[test]
fn a_night_asleep_does_not_expire_a_hold() {
    let mut world = armed(CycleMode::Refresh, &[Fault::PersonTypes]);
    world.run_for(Duration::from_secs(1));
    world.sleep(Duration::from_hours(10));
    world.run_for(Duration::from_secs(1));
    world.inflict(Fault::PersonClearsBox);
    world.run_to_end(DAY);
    assert_eq!(world.state, CycleState::Done);
}

#[test]
fn time_in_line_does_not_count_toward_the_hold() {
    for obstacle in [
        Obstacle::NoSweepSlot,
        Obstacle::EarlierCycle,
        Obstacle::LaterPause,
    ] {
        let mut world = armed(CycleMode::Refresh, &[Fault::Begin(obstacle)]);
        world.spec.limits.hold = Duration::from_secs(8);
        world.run_for(Duration::from_secs(60));
        world.clear_obstacles();
        world.run_to_end(DAY);
        assert_eq!(world.state, CycleState::Done, "{obstacle:?}");
    }
}

#[test]
fn text_that_a_stalled_multiplexer_has_dropped_is_typed_again_within_seconds() {
    for piece in 0..PIECES {
        let mut world = armed(CycleMode::Send, &[Fault::LosePiece(piece)]);
        world.run_to_end(Duration::from_secs(30));
        assert_eq!((world.state, world.progress.typings), (CycleState::Done, 2));
    }
}

#[test]
fn a_daemon_is_asked_again_only_if_it_surely_lacks_the_prompt() {
    for (fault, requests, first_gap) in [
        (Fault::PersonTypes, 1, None),
        (Fault::PutOffRequest, 2, Some(1)),
        (Fault::LoseRequest, 2, Some(10)),
    ] {
        let mut world = armed(
            CycleMode::Send,
            &[Fault::UseDaemon { is_outdated: false }, fault],
        );
        world.run_to_end(DAY);
        let times = times_of(&world, Action::Request);
        assert_eq!((world.state, times.len()), (CycleState::Done, requests));
        assert_eq!(
            times.get(1).map(|second| (second - times[0]) / 1000),
            first_gap
        );
        assert_eq!(deliveries(&world.transcript, Phase::Prompt).count(), 1);
    }
}

#[test]
fn text_that_the_agent_drops_as_its_dialog_closes_is_typed_again_within_seconds() {
    let mut world = armed(CycleMode::Send, &[Fault::Dialog(true)]);
    world.run_for(Duration::from_secs(2));
    world.inflict(Fault::Dialog(false));
    world.agent.as_mut().unwrap().drops_next_text = true;
    world.run_for(Duration::from_secs(30));
    assert_eq!(world.state, CycleState::Done);
    assert_eq!(times_of(&world, Action::Type(0)).len(), 2);
}

#[test]
fn text_that_an_opening_dialog_swallows_is_typed_again_once_the_dialog_has_closed() {
    let mut world = armed(CycleMode::Send, &[]);
    world.agent.as_mut().unwrap().drops_next_text = true;
    world.run_for(Duration::from_secs(2));
    world.inflict(Fault::Dialog(true));
    world.run_for(Duration::from_secs(60));
    assert_eq!(times_of(&world, Action::Type(0)).len(), 1);
    world.inflict(Fault::Dialog(false));
    world.run_for(Duration::from_secs(30));
    assert_eq!(world.state, CycleState::Done);
    assert_eq!(times_of(&world, Action::Type(0)).len(), 2);
}
