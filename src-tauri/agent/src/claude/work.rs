//! The agent's own work that a stop would end.

use selfcycle_cycle::Work;
use selfcycle_mux::Screen;
use selfcycle_system::clock;
use selfcycle_system::process::ProcessTable;

use super::digest::{self, Dated};
use super::{choices, history, team};
use crate::live::LiveAgent;

pub fn of(table: &ProcessTable, agent: &LiveAgent, screen: &Screen) -> Vec<Work> {
    let Some(binding) = &agent.binding else {
        return Vec::new();
    };
    let mut work: Vec<_> = team::teammates(binding)
        .into_iter()
        .map(Work::Teammate)
        .collect();
    let runner = binding
        .worker
        .as_ref()
        .and_then(|worker| table.get(worker.process.pid))
        .unwrap_or(&agent.process);
    // Bash commands run in a Unix session of their own, and MCP servers do not.
    let shells = table
        .children(runner.id.pid)
        .filter(|child| child.session != runner.session);
    work.extend(
        shells
            .filter_map(|shell| evaluated_command(shell.invocation()?.args.last()?))
            .map(Work::Task),
    );
    if let Some(digest) = digest::of(binding) {
        if let Some(wake_up) = Dated::of_process(&digest.wake_up, binding)
            && wake_up.value > clock::now()
        {
            work.push(Work::WakeUp(clock::time_of_day(wake_up.value)));
        }
        // A resume restores the goal, but only a turn sets the work on it going.
        if digest.has_goal && choices::has_replied_since_start(binding) {
            work.push(Work::Goal);
        }
    }
    if history::seems_rewound(agent, screen) {
        work.push(Work::Rewind);
    }
    work
}

/// The command inside the Bash tool's `source … && eval 'COMMAND' …` wrapper.
fn evaluated_command(script: &str) -> Option<String> {
    let words: Vec<_> = shlex::Shlex::new(script).collect();
    // The wrapper's preamble has an `eval` of its own.
    words
        .windows(2)
        .rfind(|pair| pair[0] == "eval")
        .map(|pair| pair[1].clone())
}
