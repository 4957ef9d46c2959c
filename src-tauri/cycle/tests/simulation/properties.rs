//! Whatever goes wrong, and whenever, the promises hold.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use selfcycle_cycle::{CycleLimits, CycleMode, CycleState, Phase, Proof, Spec, When};

use crate::agent::{deliveries, proof, whole};
use crate::world::{Fault, Moment, Obstacle, World, spec};

/// Short enough to reach thousands of times, and still far above every settling time.
const LIMITS: CycleLimits = CycleLimits {
    hold: Duration::from_secs(120),
    box_wait: Duration::from_secs(30),
    deadline: Duration::from_secs(90),
    at_once: 1,
};

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer or a different run.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 10_000;
        config.rng_seed = RngSeed::Fixed(2026);
    }
    config
}

fn specs() -> impl Strategy<Value = Spec> {
    let refresh = (
        select(&[When::Safe, When::TurnEnd, When::Now][..]),
        prop::bool::weighted(0.85),
    );
    let refresh = refresh.prop_map(|(when, has_prompt)| spec(CycleMode::Refresh, when, has_prompt));
    let revival = Spec {
        revives: true,
        ..spec(CycleMode::Refresh, When::Safe, true)
    };
    let typed = (
        select(
            &[
                CycleMode::Compact,
                CycleMode::Compact,
                CycleMode::Pause,
                CycleMode::Resume,
            ][..],
        ),
        any::<bool>(),
    );
    let typed = typed.prop_map(|(mode, has_prompt)| {
        spec(mode, When::Safe, has_prompt && mode != CycleMode::Pause)
    });
    let restarts = select(&[CycleMode::Refresh, CycleMode::Handoff][..]);
    let pausing = (restarts, any::<bool>()).prop_map(|(mode, has_prompt)| Spec {
        pauses_first: true,
        ..spec(mode, When::Safe, has_prompt)
    });
    let send = Just(spec(CycleMode::Send, When::Safe, true));
    prop_oneof![4 => refresh, 3 => send, 1 => Just(revival), 3 => typed, 2 => pausing].prop_map(
        |spec| Spec {
            limits: LIMITS,
            ..spec
        },
    )
}

fn phases(spec: &Spec) -> Vec<Phase> {
    match (spec.mode, spec.has_prompt) {
        _ if spec.pauses_first => vec![Phase::Pause, Phase::Prompt],
        (CycleMode::Compact, true) => vec![Phase::Compact, Phase::Prompt],
        (CycleMode::Compact, false) => vec![Phase::Compact],
        (CycleMode::Pause, _) => vec![Phase::Pause],
        (CycleMode::Refresh, false) => vec![],
        _ => vec![Phase::Prompt],
    }
}

fn crashes() -> impl Strategy<Value = Fault> {
    select(&[Moment::BeforeJournal, Moment::BeforeAct, Moment::AfterAct][..])
        .prop_map(Fault::KillWatchdog)
}

/// The obstacles that can begin at any time.
const OBSTACLES: [Obstacle; 12] = [
    Obstacle::BusyDaemon,
    Obstacle::Scrolling,
    Obstacle::StashedDraft,
    Obstacle::Booting,
    Obstacle::ShortPane,
    Obstacle::Job,
    Obstacle::Goal,
    Obstacle::UsageLimit,
    Obstacle::Rewind,
    Obstacle::SubagentOnView,
    Obstacle::InputOff,
    Obstacle::RivalForLock,
];

/// The obstacles that can only be there from the start.
const QUEUES: [Obstacle; 3] = [
    Obstacle::LaterPause,
    Obstacle::EarlierCycle,
    Obstacle::NoSweepSlot,
];

fn any_obstacle() -> impl Strategy<Value = Obstacle> {
    select([&OBSTACLES[..], &QUEUES[..]].concat())
}

/// Half of the cycles start with nothing in their way, so that the faults reach the later steps.
fn obstacles_at_start() -> impl Strategy<Value = Vec<Fault>> {
    let obstacles = prop_oneof![
        Just(Vec::new()),
        prop::collection::vec(any_obstacle().prop_map(Fault::Begin), 1..3),
    ];
    let daemon = prop::option::weighted(
        0.3,
        any::<bool>().prop_map(|is_outdated| Fault::UseDaemon { is_outdated }),
    );
    (obstacles, daemon)
        .prop_map(|(obstacles, daemon)| obstacles.into_iter().chain(daemon).collect())
}

fn faults() -> impl Strategy<Value = Fault> {
    use Fault::*;
    let simple = [
        Abort,
        Proceed,
        KillLauncher,
        KillAgent,
        AgentDiesAtStart,
        Wrap { widens: false },
        Wrap { widens: true },
        ChangeAgent,
        LoseRespawn,
        PutOffRequest,
        LoseRequest,
        DropEnter,
        ApiError,
        FailCheck,
        SkipAction,
        PersonTypes,
        PersonMovesCursor,
        PersonSendsPrompt,
        PersonPressesEnter,
        PersonClearsBox,
        PersonResumesByHand,
    ];
    prop_oneof![
        36 => select(simple.to_vec()),
        8 => select(&OBSTACLES[..]).prop_map(Begin),
        6 => any_obstacle().prop_map(End),
        8 => crashes(),
        1 => Just(ClosePane),
        2 => (100..15_000i64).prop_map(StallAgent),
        2 => (100..40_000i64).prop_map(StallMultiplexer),
        2 => (20..5_000i64).prop_map(Turn),
        2 => any::<bool>().prop_map(Dialog),
        1 => any::<bool>().prop_map(Background),
        1 => any::<bool>().prop_map(Suspend),
    ]
}

/// Most of a cycle happens in its first second, so most faults come close together.
fn schedule(faults: impl Strategy<Value = Fault>) -> impl Strategy<Value = Vec<(u64, Fault)>> {
    let gaps = prop_oneof![3 => Just(0), 5 => 0..120u64, 2 => 0..1_500u64, 1 => 0..12_000u64];
    prop::collection::vec((gaps, faults), 0..12)
}

fn play(spec: Spec, unstyled: bool, at_start: &[Fault], schedule: &[(u64, Fault)]) -> World {
    let mut world = World::new(spec);
    world.unstyled = unstyled;
    for fault in at_start {
        world.inflict(*fault);
    }
    for (gap, fault) in schedule {
        world.run_for(Duration::from_millis(*gap));
        world.inflict(*fault);
    }
    // A dialog stops the clock, so the person has to come back at some point.
    world.run_to_end(Duration::from_secs(20));
    world.inflict(Fault::Dialog(false));
    world.inflict(Fault::Suspend(false));
    world.clear_obstacles();
    world.run_to_end(Duration::from_secs(400));
    // Keys and launchers that are still in flight get their chance to do harm.
    world.run_for(Duration::from_secs(20));
    world
}

const ALL_PHASES: [Phase; 3] = [Phase::Compact, Phase::Pause, Phase::Prompt];

/// What happened, for the message of a failure.
fn story(world: &World) -> String {
    let mut story = String::new();
    for (at, decision) in &world.decisions {
        story += &format!("\n{at} {:?} {}", decision.action, decision.reason);
    }
    format!("{story}\n{:?}", world.transcript)
}

fn check_safety(world: &World) -> Result<(), TestCaseError> {
    prop_assert!(world.state.is_final(), "never ended: {}", story(world));
    prop_assert!(
        world.broken_promises.is_empty(),
        "{:?}: {}",
        world.broken_promises,
        story(world)
    );
    let mut expected_phases = phases(&world.spec);
    for phase in ALL_PHASES {
        let count = deliveries(&world.transcript, phase).count();
        prop_assert!(count <= 1, "delivered twice: {}", story(world));
        // The first of two phases does not commit, so an abort can win after its delivery.
        let first_of_two = expected_phases.len() == 2 && phase != Phase::Prompt;
        for (_, tokens, by_person) in deliveries(&world.transcript, phase) {
            if by_person {
                continue;
            }
            prop_assert!(
                first_of_two || !world.abort_won,
                "delivered after an abort: {}",
                story(world)
            );
            prop_assert_eq!(tokens, whole(phase), "{}", story(world));
        }
    }
    if world.abort_won {
        prop_assert_eq!(world.state, CycleState::Aborted, "{}", story(world));
    }
    if world.state != CycleState::Done {
        return Ok(());
    }
    let notes = &world.progress.notes;
    if notes.interrupted || !notes.ended.is_empty() {
        expected_phases.push(Phase::Prompt);
    }
    for phase in expected_phases {
        let proof = proof(&world.transcript, phase);
        prop_assert_eq!(proof, Proof::Answered, "a false done: {}", story(world));
    }
    if world.spec.mode.restarts_agent() {
        let restarted = world.progress.respawns > 0 && world.progress.fallback.is_none();
        prop_assert!(restarted, "done with no restart: {}", story(world));
    }
    Ok(())
}

/// Any number of skipped actions, and two crashes at most, because each crash can use up a try.
fn survivable_schedule() -> impl Strategy<Value = Vec<(u64, Fault)>> {
    schedule(prop_oneof![crashes(), Just(Fault::SkipAction)]).prop_map(|schedule| {
        let mut kept = Vec::new();
        let mut crashes = 0;
        for (gap, fault) in schedule {
            if matches!(fault, Fault::KillWatchdog(_)) {
                crashes += 1;
            }
            if crashes > 2 {
                break;
            }
            kept.push((gap, fault));
        }
        kept
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_schedule_of_faults_breaks_a_promise(
        spec in specs(),
        unstyled in prop::bool::weighted(0.1),
        at_start in obstacles_at_start(),
        schedule in schedule(faults()),
    ) {
        check_safety(&play(spec, unstyled, &at_start, &schedule))?;
    }

    /// Without this test, a machine that gave up at every chance would pass the test above.
    #[test]
    fn crashes_skipped_actions_and_passing_obstacles_never_cost_the_prompt(
        spec in specs(),
        wrapped: bool,
        mut at_start in obstacles_at_start(),
        schedule in survivable_schedule(),
    ) {
        if wrapped {
            at_start.push(Fault::Wrap { widens: false });
        }
        let world = play(spec, false, &at_start, &schedule);
        check_safety(&world)?;
        prop_assert_eq!(world.state, CycleState::Done, "{}", story(&world));
        for phase in ALL_PHASES {
            let was_told = phase == Phase::Prompt && !world.progress.notes.ended.is_empty();
            let expected = usize::from(phases(&world.spec).contains(&phase) || was_told);
            prop_assert_eq!(deliveries(&world.transcript, phase).count(), expected);
        }
    }
}
