//! What a new cycle will wait for first. This is a guess from the agent's state alone.

use selfcycle_cycle::{Wait, When};

use super::request::ArmRequest;
use crate::fleet::AgentState;

/// `None` if nothing in the agent's state holds the cycle. The watchdog will look at the screen
/// too.
pub(crate) fn first_wait(state: AgentState, request: &ArmRequest) -> Option<Wait> {
    match state {
        _ if request.restarts_first() && request.when == When::Now => None,
        AgentState::Suspended => Some(Wait::Foreground),
        AgentState::Waiting => Some(Wait::Dialog),
        AgentState::Starting => Some(Wait::Startup),
        AgentState::Busy if !request.pauses() => Some(Wait::TurnEnd),
        AgentState::Background if request.restarts_first() && request.when == When::Safe => {
            Some(Wait::BackgroundTask)
        }
        AgentState::Busy | AgentState::Background | AgentState::Idle => None,
    }
}

/// The forecast in words that can follow "waiting for". `state` is `None` for a pane with no agent.
pub(super) fn in_words(state: Option<AgentState>, request: &ArmRequest) -> &'static str {
    let Some(state) = state else {
        return "nothing: the agent takes the place of the pane's shell";
    };
    match first_wait(state, request) {
        Some(Wait::Foreground) => "the suspended agent to come back",
        Some(Wait::Dialog) => "a person to answer the dialog in the pane",
        Some(Wait::TurnEnd) => "the agent's turn to end",
        Some(Wait::Startup) => "the agent to finish starting",
        Some(Wait::BackgroundTask) => "a background task to finish",
        _ if request.restarts_first() && request.when == When::Now => "nothing",
        _ if request.restarts_first() && request.when == When::Safe => {
            "an empty input box, and for any other job in the pane"
        }
        _ => "an empty input box",
    }
}
