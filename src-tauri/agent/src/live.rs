//! Finding the agent that runs in a pane.

use std::path::PathBuf;

use selfcycle_cycle::{Activity, Time};
use selfcycle_system::process::{Invocation, Privileges, Process, ProcessTable, login};
use selfcycle_system::redact::Redactor;

use super::{AgentKind, Binding, Launch};

/// An agent's process, as it is now.
#[derive(Clone, Debug)]
pub struct LiveAgent {
    pub kind: AgentKind,
    pub process: Process,
    pub invocation: Invocation,
    pub version: Option<String>,
    pub activity: Activity,
    pub activity_since: Option<Time>,
    /// When its conversation last took a prompt from this process.
    pub prompted_at: Option<Time>,
    /// Changes whenever `activity` or the binding does.
    pub status_file: Option<PathBuf>,
    /// `None` until it has said which conversation it is on.
    pub binding: Option<Binding>,
    /// Why no cycle can act on it, whatever its state.
    pub unsupported_reason: Option<String>,
}

pub fn recognise(process: &Process) -> Option<LiveAgent> {
    let mut invocation = process.invocation()?;
    let by_any = |invocation: &Invocation| {
        AgentKind::ALL
            .iter()
            .find_map(|kind| kind.adapter().recognise(process, invocation))
    };
    if !invocation.env.is_empty() {
        return by_any(&invocation);
    }
    // Asking the login shell takes a while, so first see that this is an agent at all.
    invocation
        .env
        .insert("HOME".into(), std::env::var("HOME").ok()?);
    let unconfirmed = by_any(&invocation)?;
    match login::environment() {
        Ok(env) => by_any(&Invocation { env, ..invocation }).map(|mut agent| {
            agent
                .binding
                .iter_mut()
                .for_each(|binding| binding.borrowed_env = true);
            agent
        }),
        Err(why) => Some(LiveAgent {
            unsupported_reason: Some(format!("the agent's environment is hidden, and {why}")),
            ..unconfirmed
        }),
    }
}

/// The agent on the terminal that `root` leads.
///
/// Of several, the one in the foreground, and then the outermost that has a conversation.
pub fn in_pane(table: &ProcessTable, root: Option<i32>) -> Option<LiveAgent> {
    let agents = table
        .on_terminal_of(root?)
        .into_iter()
        .filter_map(recognise);
    agents.min_by_key(|agent| (!agent.process.in_foreground(), agent.binding.is_none()))
}

impl LiveAgent {
    /// What the program says its version is. The file that this agent runs needs no trial.
    pub async fn probe(&self, launch: &Launch) -> Result<String, String> {
        match self
            .version
            .as_ref()
            .filter(|_| selfcycle_system::process::is_running(self.process.id, &launch.program))
        {
            Some(version) => Ok(self.kind.adapter().version_line(version)),
            None => launch.probe().await,
        }
    }

    pub fn redactor(&self) -> Redactor {
        self.kind
            .redactor(&self.invocation.env, &self.invocation.args)
    }

    /// How the system lets it do more than the `old` agent, as words that can follow "came back".
    pub fn gained_privileges(&self, old: &Binding) -> Option<String> {
        let gain = Privileges::of(self.process.id.pid)?.beyond(old.privileges.as_ref()?);
        // A process that is exiting has left its namespaces.
        gain.filter(|_| self.process.id.is_alive())
    }

    /// How the agent's flags allow more than the launch's flags, as words that can follow "came back".
    pub fn widened_by_flags(&self, launch: &Launch) -> Option<String> {
        let widening = self
            .kind
            .adapter()
            .widened_by_flags(&launch.args, &self.invocation.args);
        // A process that is exiting has no arguments.
        widening.filter(|_| self.process.id.is_alive())
    }

    /// The API error that it is sitting idle on.
    pub fn stopped_on(&self) -> Option<String> {
        let is_idle = matches!(self.activity, Activity::Idle | Activity::Background);
        self.kind
            .adapter()
            .last_error(self.binding.as_ref().filter(|_| is_idle)?)
    }

    /// A process that we started as an agent, and that is still some wrapper around it.
    pub fn starting(kind: AgentKind, process: &Process) -> Option<LiveAgent> {
        Some(LiveAgent {
            kind,
            process: process.clone(),
            invocation: process.invocation()?,
            version: None,
            activity: Activity::Starting,
            activity_since: None,
            prompted_at: None,
            status_file: None,
            binding: None,
            unsupported_reason: None,
        })
    }
}
