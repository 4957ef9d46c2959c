//! Comparing the new agent with the old agent. A wrapper script may have changed the flags or the
//! user.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, Launch, LiveAgent};
use selfcycle_system::process::{ProcessId, ProcessTable};

/// An agent needs 0.3 s or more from its `exec` to its input box, so we see it long before it can
/// act.
const FAST_POLL: Duration = Duration::from_millis(30);
/// For an agent that is still not up after `SLOW_START`, as when it shows a dialog.
const SLOW_POLL: Duration = Duration::from_millis(150);
const SLOW_START: Duration = Duration::from_secs(10);

/// A new agent that has more power than the old agent had, or has not got the flags that we gave it.
pub struct Widened {
    pub agent: ProcessId,
    /// Words that can follow "came back".
    pub how: String,
    /// The agent's own program, if only a wrapper's flags are to blame.
    pub unwrapped: Option<PathBuf>,
}

/// Watches a wrapper until its agent has opened the conversation, has gone, or is seen to have more
/// power.
pub async fn find_widening(child: ProcessId, old: &Binding, launch: &Launch) -> Option<Widened> {
    // With no wrapper, the agent has the launch's flags and our own privileges. Both were checked
    // beforehand.
    if old.kind.adapter().is_own_program(&launch.program) {
        return None;
    }
    let began = Instant::now();
    while child.process().is_some_and(|process| !process.stopped) {
        // A wrapper can have the agent's name too, so every match is compared, innermost first.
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
            FAST_POLL
        } else {
            SLOW_POLL
        })
        .await;
    }
    None
}

fn compare(agent: &LiveAgent, old: &Binding, launch: &Launch) -> Option<Widened> {
    let process = agent.process.id;
    if let Some(how) = agent.gained_privileges(old) {
        return Some(Widened {
            agent: process,
            how,
            unwrapped: None,
        });
    }
    // A wrapper's own flag must not undo a person's choice, even where it allows no more.
    let overridden = || {
        let new = Binding {
            args: agent.invocation.args.clone(),
            env: agent.invocation.env.clone(),
            ..old.clone()
        };
        let difference = agent.kind.adapter().flag_difference(&launch.args, &new)?;
        (difference.overrides_ours && process.is_alive()).then_some(difference.how)
    };
    let how = agent.widened_by_flags(launch).or_else(overridden)?;
    let program = process.program();
    // The process may have become another program meanwhile, which must never be started as the agent.
    let is_still_agent = process
        .process()
        .as_ref()
        .and_then(agent::recognise)
        .is_some();
    if process.is_alive() && !is_still_agent {
        return None;
    }
    Some(Widened {
        agent: process,
        how,
        unwrapped: program,
    })
}
