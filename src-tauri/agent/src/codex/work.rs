//! What goes on between a thread's turns, and would end if the thread were loaded anew.

use selfcycle_cycle::{Activity, Work};
use selfcycle_system::process::{Process, ProcessId, ProcessTable};
use serde_json::json;

use super::protocol::{Client, Fault};
use super::threads::{self, Thread};
use super::{THREAD_VARIABLE, paths};
use crate::live::LiveAgent;

pub fn of(agent: &LiveAgent) -> Vec<Work> {
    let Some((binding, home)) = agent
        .binding
        .as_ref()
        .zip(paths::home(&agent.invocation.env))
    else {
        return Vec::new();
    };
    let id = binding.session_id.as_str();
    if !binding.uses_daemon {
        let threads = threads::in_process(&home, agent.process.id.pid, binding.started_at);
        return in_process(&threads, id, agent.process.id);
    }
    let ask_daemon = || -> Result<_, Fault> {
        let client = &mut Client::connect(&home)?;
        let mut work = Vec::new();
        if agent.activity != Activity::Idle {
            let threads = threads::in_daemon(client, Some(id))?;
            work = in_daemon(client, &threads, id)?;
        }
        work.extend(has_goal(client, id).then_some(Work::Goal));
        Ok(work)
    };
    ask_daemon().unwrap_or_default()
}

fn has_goal(client: &mut Client, id: &str) -> bool {
    let goal = client.on_thread("thread/goal/get", id, json!({}));
    goal.is_ok_and(|reply| reply["goal"]["status"] == "active")
}

/// The names of all the daemon's threads that have work, side chats and subagents included.
pub fn busy_threads(client: &mut Client) -> Result<Vec<String>, Fault> {
    let mut busy = Vec::new();
    for id in threads::loaded_ids(client)? {
        if let Some(thread) = Thread::read_any(client, &id)?
            && (thread.is_busy()
                || has_goal(client, &id)
                || !threads::background_terminals(client, &id)?.is_empty())
        {
            busy.push(thread.name.unwrap_or(id));
        }
    }
    Ok(busy)
}

fn subagent(thread: &Thread) -> Work {
    Work::Subagent(thread.name.clone().unwrap_or(thread.id.clone()))
}

/// A thread reads as idle while its subagents work.
pub fn in_daemon(client: &mut Client, threads: &[Thread], root: &str) -> Result<Vec<Work>, Fault> {
    let mut work = Vec::new();
    for thread in threads.iter().filter(|thread| thread.root == root) {
        if thread.is_subagent() && thread.is_busy() {
            work.push(subagent(thread));
        }
        let commands = threads::background_terminals(client, &thread.id)?;
        work.extend(commands.into_iter().map(Work::Task));
    }
    Ok(work)
}

/// Every thread of the process would end with it, and not only the thread on view.
pub fn in_process(threads: &[Thread], shown: &str, process: ProcessId) -> Vec<Work> {
    let others = threads
        .iter()
        .filter(|thread| thread.id != shown && thread.is_busy());
    let mut work: Vec<_> = others.map(subagent).collect();
    let table = ProcessTable::read();
    // An MCP server gets a bare environment.
    let is_command = |child: &&Process| {
        let invocation = child.invocation();
        invocation.is_some_and(|child| child.env.contains_key(THREAD_VARIABLE))
    };
    for child in table.children(process.pid).filter(is_command) {
        // The command is below the layers of its sandbox.
        let chain =
            std::iter::successors(Some(child), |parent| table.children(parent.id.pid).next());
        let is_sandbox =
            |layer: &&Process| layer.name.starts_with("codex") || layer.name == "bwrap";
        let command = chain.into_iter().find(|layer| !is_sandbox(layer));
        work.push(Work::Task(command.unwrap_or(child).command_line()));
    }
    work
}
