//! The launcher's two decisions: whether an agent gets the prompt, and whether it gets another try.

use std::time::Duration;

use crate::{CommitState, CycleState, Progress, Proof, Spec, Time};

/// The first start and two more.
pub const MAX_STARTS: u8 = 3;

/// Whether the agent about to start is given the prompt.
///
/// `commit_state` is as it stands after the launcher's attempt to commit. `proof` must have been read
/// after every earlier agent process was seen dead.
pub fn carries_prompt(
    spec: &Spec,
    progress: &Progress,
    commit_state: CommitState,
    proof: &Proof,
    now: Time,
) -> bool {
    commit_state == CommitState::Committed
        && *proof == Proof::Absent
        && progress.has_message(spec)
        && !progress.by_typing
        && !progress.past_deadline(spec, now)
}

/// How an agent that the launcher started came to an end.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// It exited cleanly or was asked to stop, as opposed to failing.
    pub deliberate: bool,
    pub ran_for: Duration,
    pub starts: u8,
}

/// Whether the agent died during start-up, and has tries left.
pub fn relaunches(spec: &Spec, state: CycleState, proof: &Proof, exit: Exit) -> bool {
    // At a dialog, "No, exit" is a person's choice although its exit code is 1.
    let starting_up = matches!(state, CycleState::Running | CycleState::Holding)
        && *proof != Proof::Answered
        && exit.ran_for < spec.limits.box_wait;
    starting_up && !exit.deliberate && exit.starts < MAX_STARTS
}

/// `how` follows "came back".
pub fn stopped_for_widening(how: &str) -> String {
    format!("the agent came back {how}, so it was stopped")
}
