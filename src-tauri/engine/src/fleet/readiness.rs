//! Whether a cycle can act on a live agent.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::surroundings::{self, Helper};
use selfcycle_agent::{Binding, Change, Launch, LiveAgent, Loss};
use selfcycle_cycle::loaded::ServerState;
use selfcycle_cycle::{Activity, Time};
use selfcycle_mux::PaneInfo;
use selfcycle_system::clock;
use selfcycle_system::process::{Environment, Privileges, ProcessTable, login};

use crate::refusal::{Refusal, RefusalKind};

pub const NOT_ON_DISK: &str = "\
    the conversation is not on disk, so a restart would lose it and no prompt could be proven; \
    turn the agent's transcript saving back on";
const SAVE_POLL: Duration = Duration::from_millis(10);

/// The agent's binding, or why no cycle can act on the pane.
pub fn usable_binding<'a>(
    pane: &PaneInfo,
    agent: Option<&'a LiveAgent>,
) -> Result<&'a Binding, Refusal> {
    let id = &pane.id;
    if let Some(obstacle) = &pane.obstacle {
        return Err(obstacle.into());
    }
    let Some(agent) = agent else {
        let advice = if pane.tracked.is_some() {
            "`selfcycle refresh` brings its conversation back"
        } else {
            "start one there first, or run `selfcycle restore` if it is lost"
        };
        return Err(
            RefusalKind::NoAgent.because(format!("no agent is running in pane {id}; {advice}"))
        );
    };
    if let Some(why) = &agent.unsupported_reason {
        return Err(RefusalKind::Unsupported.because(why));
    }
    let Some(binding) = &agent.binding else {
        return Err(RefusalKind::AgentStarting.because(format!(
            "no binding for pane {id}: the agent has not said which conversation it is on; \
             answer any dialog there, let it finish starting, or upgrade it if it is months old"
        )));
    };
    if !was_just_prompted(agent) && has_unsaved_prompt(agent) {
        // During a turn, a slow hook may be all that keeps the prompt from the disk. A refresh
        // checks again.
        let may_be_saved_yet =
            agent.activity == Activity::Working && binding.transcript().is_some();
        if !may_be_saved_yet {
            return Err(RefusalKind::Unsupported.because(NOT_ON_DISK));
        }
    }
    match agent.kind.adapter().unreadable(agent) {
        Some(why) => Err(RefusalKind::Unsupported.because(why)),
        None => Ok(binding),
    }
}

/// How the agent would be started again, or why it could not come back as it is.
pub fn planned_launch(pane: &PaneInfo, binding: &Binding) -> Result<Launch, Refusal> {
    let cannot_restart = |why: String| RefusalKind::CannotRestart.because(why);
    if let Some(why) = &pane.cannot_respawn {
        return Err(cannot_restart(why.clone()));
    }
    binding
        .check_starter(Privileges::after_respawn(pane.root))
        .map_err(cannot_restart)?;
    binding.bare_launch().map_err(cannot_restart)
}

/// What a restart of the live agent would not bring back.
pub fn losses(agent: &LiveAgent, helpers: &[Helper]) -> Vec<Loss> {
    let Some(binding) = &agent.binding else {
        return Vec::new();
    };
    let mut losses = agent::losses(binding, helpers);
    // A write that fails on a full disk still changes the file's time.
    let is_ahead_of_transcript = |prompted_at: Time| {
        let last_record = agent.kind.adapter().last_record_time(binding);
        last_record.is_some_and(|at| prompted_at.since(at) > agent.kind.timings().transcript_lag)
    };
    if agent.activity == Activity::Idle
        && !was_just_prompted(agent)
        && agent.prompted_at.is_some_and(is_ahead_of_transcript)
    {
        losses.retain(|loss| loss.name != Loss::HISTORY);
        losses.push(Loss::new(
            Loss::HISTORY,
            "the agent's latest turns are not in its transcript, as when the disk is full",
            "free some space and run `selfcycle compact`, which saves what the agent remembers",
        ));
    }
    losses
}

/// Fails if this launch of the live agent would lose something that is not among the `accepted`.
pub fn require_no_loss(
    table: &ProcessTable,
    agent: &LiveAgent,
    launch: &Launch,
    accepted: &[String],
) -> Result<(), Refusal> {
    let helpers = agent
        .binding
        .as_ref()
        .map(|binding| surroundings::helpers(table, binding, launch));
    Refusal::unless_accepted(losses(agent, &helpers.unwrap_or_default()), accepted).map(drop)
}

/// An agent starts without the MCP servers of a file that it cannot read, and says nothing.
pub fn require_readable_servers(binding: &Binding) -> Result<(), String> {
    let adapter = binding.kind.adapter();
    let Some(Err(why)) = adapter.startup_files().map(|files| files.startup(binding)) else {
        return Ok(());
    };
    let mut servers = adapter.servers(binding).into_iter();
    match servers.find(|server| server.state == ServerState::Connected) {
        Some(server) => Err(format!(
            "a restart could lose the MCP server {}, because {why}",
            server.name
        )),
        None => Ok(()),
    }
}

/// `usable_binding` and `planned_launch` together, for a refresh of the pane's live agent.
pub fn launch_of(pane: &PaneInfo, agent: &LiveAgent) -> Result<Launch, Refusal> {
    planned_launch(pane, usable_binding(pane, Some(agent))?)
}

/// Whether the agent has taken a prompt since its transcript was last written.
pub fn has_unsaved_prompt(agent: &LiveAgent) -> bool {
    let Some(prompted_at) = agent.prompted_at else {
        return false;
    };
    let transcript = agent.binding.as_ref().and_then(Binding::transcript);
    let written_at = transcript.and_then(|transcript| clock::modified(transcript.file()));
    written_at.is_none_or(|written_at| {
        prompted_at.since(written_at) > agent.kind.timings().transcript_lag
    })
}

/// Waits until the agent's last prompt has reached the disk, or has had the time to.
/// Returns the agent as it is then, or `None` if it has exited.
pub async fn once_saved(mut agent: LiveAgent) -> Option<LiveAgent> {
    let began = Instant::now();
    while began.elapsed() < agent.kind.timings().transcript_lag
        && was_just_prompted(&agent)
        && has_unsaved_prompt(&agent)
    {
        tokio::time::sleep(SAVE_POLL).await;
        agent = agent::recognise(&agent.process)?;
    }
    Some(agent)
}

fn was_just_prompted(agent: &LiveAgent) -> bool {
    agent.prompted_at.is_some_and(|prompted_at| {
        clock::now().since(prompted_at) < agent.kind.timings().transcript_lag
    })
}

/// The environment of the user's login shell, for an agent whose own environment has gone.
pub fn login_environment() -> Result<Environment, Refusal> {
    login::environment().map_err(|why| RefusalKind::LoginShellFailed.because(why))
}

/// The change as it applies to this agent. Refuses a change that is wrong for the agent.
pub fn change_for(
    binding: &Binding,
    change: &Change,
    is_by_agent: bool,
) -> Result<Change, Refusal> {
    let checked = change.for_agent(binding, is_by_agent);
    checked.map_err(|why| {
        RefusalKind::BadRequest
            .because(why)
            .redacted(&binding.redactor())
    })
}
