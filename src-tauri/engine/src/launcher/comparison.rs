//! Comparing the agent that we have started with the old one. A wrapper can have changed its flags or its user.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, Launch, LiveAgent};
use selfcycle_system::process::{ProcessId, ProcessTable};

/// An agent needs 0.3 s or more from its `exec` to its input box, and is seen well within that.
const LOOK_SOON: Duration = Duration::from_millis(30);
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

/// Watches a wrapper until its agent has opened the conversation, has gone, or is seen to have more power.
/// With no wrapper, the agent has the launch's flags and our own privileges, which were compared beforehand.
pub async fn find_widening(child: ProcessId, old: &Binding, launch: &Launch) -> Option<Widened> {
    if old.kind.adapter().is_own_program(&launch.program) {
        return None;
    }
    let began = Instant::now();
    loop {
        child.process().filter(|process| !process.stopped)?;
        // All of them, since a wrapper can have the agent's name too.
        let table = ProcessTable::read();
        let recognised = table
            .on_terminal_of(child.pid)
            .into_iter()
            .filter_map(agent::recognise);
        let agents: Vec<_> = recognised
            .filter(|agent| agent.unsupported_reason.is_none())
            .collect();
        let widened = agents
            .iter()
            .rev()
            .find_map(|agent| compare(agent, old, launch));
        if widened.is_some() || agents.iter().any(|agent| agent.binding.is_some()) {
            return widened;
        }
        tokio::time::sleep(if began.elapsed() < SLOW_START {
            LOOK_SOON
        } else {
            LOOK_LATER
        })
        .await;
    }
}

fn compare(agent: &LiveAgent, old: &Binding, launch: &Launch) -> Option<Widened> {
    let id = agent.process.id;
    if let Some(how) = agent.gained_privileges(old) {
        return Some(Widened {
            agent: id,
            how,
            unwrapped: None,
        });
    }
    Some(Widened {
        agent: id,
        how: agent.widened_by_flags(launch)?,
        unwrapped: id.program(),
    })
}
