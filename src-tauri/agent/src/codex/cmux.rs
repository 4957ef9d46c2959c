//! cmux's wrapper around Codex, which adds cmux's hooks by many flags.

use selfcycle_system::process::{Environment, Invocation, Process};

use super::PROGRAM_NAME;
use crate::binding::Launch;
use crate::cmux_wrapper;

/// Our own mark on an agent that the wrapper has started. The wrapper runs hooks that nobody has
/// trusted, so no other agent may come back through it.
pub const WAS_WRAPPED: &str = "CMUX_CODEX_WAS_WRAPPED";

/// What the wrapper sets for one start. With these, a new Codex would count as the old one's child.
pub const MARKERS: [&str; 5] = [
    "CMUX_AGENT_LAUNCH_",
    "CMUX_CODEX_HOOK_CMUX_BIN",
    "CMUX_CODEX_INVOCATION_ID",
    "CMUX_CODEX_PARENT_INVOCATION_ID",
    "CMUX_CODEX_PID",
];

/// The invocation with the person's own arguments, in place of those that the wrapper passed on.
pub fn as_given(process: &Process, invocation: &Invocation) -> Invocation {
    let mut given = invocation.clone();
    given.env.remove(WAS_WRAPPED);
    // Codex's children inherit the variable. From npm, the wrapper's process has become Node.
    let wrapper = invocation
        .env
        .get("CMUX_CODEX_PID")
        .and_then(|pid| pid.parse().ok());
    if wrapper.is_some_and(|pid| [process.id.pid, process.parent].contains(&pid))
        && let Some(args) = cmux_wrapper::given_args(&invocation.env)
    {
        given.args = args;
        given.env.insert(WAS_WRAPPED.into(), "1".into());
    }
    given
}

pub fn was_wrapped(env: &Environment) -> bool {
    env.contains_key(WAS_WRAPPED)
}

pub fn route(launch: &mut Launch) {
    if was_wrapped(&launch.env) {
        cmux_wrapper::route(launch, PROGRAM_NAME);
    }
}
