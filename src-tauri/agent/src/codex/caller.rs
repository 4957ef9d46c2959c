//! Which agent is running one of our commands.
//!
//! On the daemon, a command's ancestors and its `TMUX_PANE` lead to whichever pane started the daemon.
//! Only the thread's id, which Codex gives each command, leads to the right pane.

use selfcycle_system::process::{self, Invocation, Process, ProcessTable};

use super::flags::Role;
use super::memo::Memo;
use super::protocol::Client;
use super::recognising::{self, recognise, role_of};
use super::{PROGRAM_NAME, THREAD_VARIABLE, paths, threads};
use crate::binding::Binding;
use crate::kind::AgentKind;
use crate::live::{LiveAgent, PaneSigns};

const NO_PANE: &str = "no pane shows this thread, or it is a subagent's; ask the user";

/// Every terminal interface of Codex that this user runs.
fn interfaces(table: &ProcessTable) -> impl Iterator<Item = (&Process, Invocation)> {
    let named = table
        .all()
        .filter(|process| process.name.starts_with(PROGRAM_NAME) && process.is_ours());
    let described = named.filter_map(|process| Some((process, process.invocation()?)));
    described
        .filter(|(process, invocation)| role_of(process, invocation) == Some(Role::Interactive))
}

pub fn under(
    ancestor: &Process,
    invocation: &Invocation,
    table: &ProcessTable,
) -> Option<LiveAgent> {
    let thread = process::own_environment()
        .remove(THREAD_VARIABLE)
        .unwrap_or_default();
    if role_of(ancestor, invocation)? != Role::Server {
        return recognise(ancestor, invocation, &PaneSigns::default());
    }
    let home = paths::home(&invocation.env)?;
    let viewers = Memo::viewers(&invocation.env, &thread);
    let port = Client::connect(&home)
        .ok()
        .and_then(|mut client| threads::loaders_port(&mut client, &thread));
    let is_its_pane = |process: &Process| match (&viewers[..], port) {
        ([], Some(port)) => recognising::ports_of(process.id).contains(&port),
        _ => viewers.contains(&process.id),
    };
    let mut panes = interfaces(table).filter(|(process, _)| is_its_pane(process));
    let agent = panes.find_map(|(process, invocation)| {
        let agent = recognise(process, &invocation, &PaneSigns::default())?;
        // An agent whose thread we cannot tell yet is still the caller. Its pane's title will tell.
        let has_moved_on = agent
            .binding
            .as_ref()
            .is_some_and(|binding| binding.session_id.as_str() != thread);
        (!has_moved_on).then_some(agent)
    });
    Some(agent.unwrap_or_else(|| LiveAgent {
        unsupported_reason: Some(NO_PANE.into()),
        ..LiveAgent::of_process(AgentKind::Codex, ancestor, invocation.clone())
    }))
}

/// A process that shows the binding's thread. Prefers a process other than the binding's own.
pub fn viewer_of(binding: &Binding) -> Option<selfcycle_system::process::ProcessId> {
    let table = ProcessTable::read();
    let home = paths::home(&binding.env);
    let same_home =
        interfaces(&table).filter(|(_, invocation)| paths::home(&invocation.env) == home);
    let agents = same_home
        .filter_map(|(process, invocation)| recognise(process, &invocation, &PaneSigns::default()));
    let viewers = agents.filter(|agent| {
        agent
            .binding
            .as_ref()
            .is_some_and(|shown| shown.session_id == binding.session_id)
    });
    viewers
        .map(|agent| agent.process.id)
        .min_by_key(|process| Some(*process) == binding.process)
}
