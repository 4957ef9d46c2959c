//! Whatever goes wrong, and whenever, the promises hold.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use selfcycle_cycle::{Limits, Mode, Proof, Spec, State, When};

use crate::agent::{Token, deliveries, proof};
use crate::world::{Fault, Moment, World, spec};

/// Short enough to reach thousands of times, and still far above every settling time.
const LIMITS: Limits = Limits {
    hold: Duration::from_secs(120),
    box_wait: Duration::from_secs(30),
    deadline: Duration::from_secs(90),
};

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer or a different run.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (10_000, RngSeed::Fixed(2026));
    }
    config
}

fn specs() -> impl Strategy<Value = Spec> {
    let refresh = (select(&[When::Safe, When::TurnEnd, When::Now][..]), prop::bool::weighted(0.85));
    let refresh = refresh.prop_map(|(when, has_prompt)| spec(Mode::Refresh, when, has_prompt));
    let revival = Spec { revives: true, ..spec(Mode::Refresh, When::Safe, true) };
    prop_oneof![4 => refresh, 4 => Just(spec(Mode::Send, When::Safe, true)), 1 => Just(revival)]
        .prop_map(|spec| Spec { limits: LIMITS, ..spec })
}

fn crashes() -> impl Strategy<Value = Fault> {
    select(&[Moment::BeforeJournal, Moment::BeforeAct, Moment::AfterAct][..]).prop_map(Fault::KillWatchdog)
}

fn faults() -> impl Strategy<Value = Fault> {
    use Fault::*;
    let simple = [
        Abort,
        Proceed,
        KillLauncher,
        KillAgent,
        AgentDiesAtStart,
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
        26 => select(simple.to_vec()),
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
        prop_assert!(deliveries(&world.transcript).count() <= 1, "delivered twice: {}", story());
        for (_, tokens, _) in deliveries(&world.transcript).filter(|(_, _, by_person)| !by_person) {
            prop_assert!(!world.abort_won, "delivered after an abort: {}", story());
            prop_assert_eq!(tokens, [Token::Ours(0), Token::Ours(1), Token::Ours(2)], "{}", story());
        }
        if world.abort_won {
            prop_assert_eq!(world.state, State::Aborted, "{}", story());
        }
        if world.state == State::Done && world.progress.has_message(&world.spec) {
            prop_assert_eq!(proof(&world.transcript), Proof::Answered, "a false done: {}", story());
        }
        if world.state == State::Done && world.spec.mode == Mode::Refresh {
            prop_assert!(world.progress.respawns > 0 && world.progress.setback.is_none(), "{}", story());
        }
    }

    /// Without this, a machine that gave up at every chance would pass the test above.
    #[test]
    fn watchdog_crashes_alone_never_cost_the_prompt(spec in specs(), unstyled in prop::bool::weighted(0.3), schedule in schedule(crashes())) {
        let has_prompt = spec.has_prompt;
        let world = play(spec, unstyled, &schedule[..schedule.len().min(2)]);
        prop_assert_eq!(world.state, State::Done, "{:#?}", world.decisions);
        prop_assert_eq!(deliveries(&world.transcript).count(), usize::from(has_prompt));
    }
}
