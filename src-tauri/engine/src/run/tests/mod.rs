//! Pauses, resumes, messages, sweeps, restores and aborts, raced over several agents from a seed.
//!
//! The product's own functions make the decisions: the state machine's hold, the order of cycles,
//! whether an agent is paused, and the counting of chains. The agents, the locks and the processes
//! are models, and each step of a process is a separate event.

mod cycles;
mod world;

use self::world::{Broken, Fault, World};

/// `tests/run.sh --fuzz` sets the variable.
fn runs() -> u64 {
    std::env::var("PROPTEST_CASES").map_or(20_000, |cases| cases.parse().unwrap())
}

#[test]
fn no_race_breaks_a_promise() {
    for seed in 0..runs() {
        let world = World::play(seed, None);
        assert_eq!(world.broken, None, "seed {seed}:\n{}", world.story());
    }
}

#[test]
fn each_planted_fault_is_caught() {
    for (fault, promise) in [
        (Fault::NoConversationLock, Broken::OpenTwice),
        (Fault::CyclesIgnorePause, Broken::PromptedWhilePaused),
        (Fault::HookIgnoresPause, Broken::PromptedWhilePaused),
        (Fault::NoLateDelivery, Broken::MessageForgotten),
        (Fault::ResumeCancelsNothing, Broken::PauseAfterResume),
        (Fault::StopLeavesCycles, Broken::LinkAfterStop),
    ] {
        let is_caught =
            (0..20_000).any(|seed| World::play(seed, Some(fault)).broken == Some(promise));
        assert!(is_caught, "{fault:?}");
    }
}
