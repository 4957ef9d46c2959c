//! Reading the process that waits in a parked agent's pane.
//!
//! The keeper has the agent's variables as its own, and the agent's command line at the end of its
//! own. So a parked agent's secrets are in memory only, as they were while it ran.

use selfcycle_system::process::{Invocation, ProcessId};

/// The keeper's hidden subcommand, which takes the state folder, the agent's id, `--` and the agent's
/// command line.
pub const COMMAND: &str = "parked";
const OWN_ARGS: usize = 5;

/// How to start the agent. `None` if the process has gone, or is no keeper yet.
pub fn agents_invocation(keeper: ProcessId) -> Option<Invocation> {
    let mut invocation = keeper.process()?.invocation()?;
    if invocation.args.get(1)? != COMMAND || invocation.args.len() <= OWN_ARGS {
        return None;
    }
    invocation.args.drain(..OWN_ARGS);
    Some(invocation)
}
