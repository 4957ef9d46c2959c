//! Whatever goes wrong, and whenever, the promises hold.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use selfcycle_cycle::{CycleLimits, CycleMode, CycleState, Phase, Proof, Spec, When};

use crate::agent::{deliveries, proof, whole};
use crate::world::{Fault, Moment, World, spec};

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
        (config.cases, config.rng_seed) = (10_000, RngSeed::Fixed(2026));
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
    let pausing = any::<bool>().prop_map(|has_prompt| Spec {
        pauses_first: true,
        ..spec(CycleMode::Refresh, When::Safe, has_prompt)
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
        LoseRespawn,
        DropEnter,
        ApiError,
        FailCheck,
        PersonTypes,
        PersonPressesEnter,
        PersonClearsBox,
        PersonResumesByHand,
    ];
    prop_oneof![
        30 => select(simple.to_vec()),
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

fn play(spec: Spec, unstyled: bool, schedule: &[(u64, Fault)]) -> World {
    let mut world = World::new(spec);
    world.unstyled = unstyled;
    if unstyled {
        // Nothing happens until the box has been still, and the faults belong after that.
        world.run_for(Duration::from_millis(1_950));
    }
    for (gap, fault) in schedule {
        world.run_for(Duration::from_millis(*gap));
        world.inflict(*fault);
    }
    // A dialog stops the clock, so the person has to come back at some point.
    world.run_to_end(Duration::from_secs(20));
    world.inflict(Fault::Dialog(false));
    world.inflict(Fault::Suspend(false));
    world.run_to_end(Duration::from_secs(400));
    // What is still in flight gets its chance to do harm.
    world.run_for(Duration::from_secs(20));
    world
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn faults_never_double_a_prompt_fake_a_success_or_beat_an_abort(spec in specs(), unstyled in prop::bool::weighted(0.3), schedule in schedule(faults())) {
        let world = play(spec, unstyled, &schedule);
        let story = || format!("{:#?}\n{:?}", world.decisions.iter().map(|(at, d)| format!("{at} {:?} {}", d.action, d.reason)).collect::<Vec<_>>(), world.transcript);
        prop_assert!(world.state.is_final(), "never ended: {}", story());
        prop_assert!(world.broken_promises.is_empty(), "{:?}: {}", world.broken_promises, story());
        for phase in [Phase::Compact, Phase::Pause, Phase::Prompt] {
            prop_assert!(deliveries(&world.transcript, phase).count() <= 1, "delivered twice: {}", story());
            for (_, tokens, _) in deliveries(&world.transcript, phase).filter(|(_, _, by_person)| !by_person) {
                let first_of_two = phases(&world.spec).len() == 2 && phase != Phase::Prompt;
                prop_assert!(first_of_two || !world.abort_won, "delivered after an abort: {}", story());
                prop_assert_eq!(tokens, whole(phase), "{}", story());
            }
        }
        if world.abort_won {
            prop_assert_eq!(world.state, CycleState::Aborted, "{}", story());
        }
        let interrupted = world.progress.notes.interrupted.then_some(Phase::Prompt);
        for phase in phases(&world.spec).into_iter().chain(interrupted).filter(|_| world.state == CycleState::Done) {
            prop_assert_eq!(proof(&world.transcript, phase), Proof::Answered, "a false done: {}", story());
        }
        if world.state == CycleState::Done && world.spec.mode == CycleMode::Refresh {
            prop_assert!(world.progress.respawns > 0 && world.progress.fallback.is_none(), "{}", story());
        }
    }

    /// Without this, a machine that gave up at every chance would pass the test above.
    #[test]
    fn watchdog_crashes_alone_never_cost_the_prompt(spec in specs(), unstyled in prop::bool::weighted(0.3), wrapped: bool, schedule in schedule(crashes())) {
        let wrapper = wrapped.then_some((0, Fault::Wrap { widens: false }));
        let world = play(spec, unstyled, &wrapper.into_iter().chain(schedule.into_iter().take(2)).collect::<Vec<_>>());
        prop_assert_eq!(world.state, CycleState::Done, "{:#?}", world.decisions);
        for phase in [Phase::Compact, Phase::Pause, Phase::Prompt] {
            prop_assert_eq!(deliveries(&world.transcript, phase).count(), usize::from(phases(&world.spec).contains(&phase)));
        }
    }
}
