//! The launcher's two decisions: whether to pass the prompt, and whether to start the agent again.

use std::time::Duration;

use crate::decision::CycleState;
use crate::observation::{CommitState, Proof};
use crate::progress::Progress;
use crate::spec::Spec;
use crate::time::Time;

/// The first start and two more.
pub const MAX_STARTS: u8 = 3;

/// Whether the agent about to start is given the prompt.
///
/// `commit_state` is as it stands after the launcher's attempt to commit. `proof` must have been
/// read after every earlier agent process was seen dead.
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
        && !progress.is_typed()
        && !progress.past_deadline(spec, now)
}

/// How an agent that the launcher started came to an end.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// The agent exited cleanly or was asked to stop, as opposed to failing.
    pub deliberate: bool,
    pub ran_for: Duration,
    pub starts: u8,
}

/// Whether the agent died during start-up, and has tries left.
pub fn relaunches(spec: &Spec, state: CycleState, proof: &Proof, exit: Exit) -> bool {
    // An exit at a dialog is a person's choice, even if the exit code reports a failure.
    let starting_up = matches!(state, CycleState::Running | CycleState::Holding)
        && *proof != Proof::Answered
        && exit.ran_for < spec.limits.box_wait;
    starting_up && !exit.deliberate && exit.starts < MAX_STARTS
}

/// The reason for stopping an agent that has gained power. `how` follows the words "came back".
pub fn stopped_for_widening(how: &str) -> String {
    format!("the agent came back {how}, so it was stopped")
}
