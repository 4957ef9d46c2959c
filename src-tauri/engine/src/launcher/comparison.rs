//! Comparing the agent that we have started with the old one. A wrapper can have changed its flags or its user.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::agent::{self, Binding, Launch, Live};
use crate::process::{Process, ProcessId, Table};

/// An agent needs 0.3 s or more from its `exec` to its first request, and is seen well within that.
const LOOK_SOON: Duration = Duration::from_millis(20);
/// A program with the agent's name that has not reported by now may be only its parent.
const USUAL_START: Duration = Duration::from_millis(750);
/// For an agent that is still not up after `SLOW_START`, as at a dialog.
const LOOK_LATER: Duration = Duration::from_millis(150);
const SLOW_START: Duration = Duration::from_secs(10);

pub struct Widened {
    pub agent: ProcessId,
    /// Words that can follow "came back".
    pub how: String,
    /// The agent's own program, if only a wrapper's flags are to blame.
    pub unwrapped: Option<PathBuf>,
}

/// Watches `child` until the agent has opened its conversation, has gone, or is seen to have more power.
pub async fn find_widening(child: ProcessId, old: &Binding, launch: &Launch) -> Option<Widened> {
    let began = Instant::now();
    loop {
        let process = child.process().filter(|process| !process.stopped)?;
        if let Some(agent) = agent_in_or_under(&process, began.elapsed() >= USUAL_START) {
            if let Some(how) = agent.gained_privileges(old) {
                return Some(Widened { agent: agent.process.id, how, unwrapped: None });
            } else if let Some(how) = agent.widened_by_flags(launch) {
                return Some(Widened { agent: agent.process.id, how, unwrapped: agent.process.id.program() });
            } else if agent.binding.is_some() {
                return None;
            }
        }
        tokio::time::sleep(if began.elapsed() < SLOW_START { LOOK_SOON } else { LOOK_LATER }).await;
    }
}

/// Reading every process would slow the start, so that is left for a wrapper that stays as the agent's parent.
fn agent_in_or_under(child: &Process, is_overdue: bool) -> Option<Live> {
    let itself = agent::recognise(child).filter(|agent| agent.binding.is_some() || !is_overdue);
    let agent = itself.or_else(|| agent::in_pane(&Table::read(), Some(child.id.pid)));
    agent.filter(|agent| agent.unfit.is_none())
}
