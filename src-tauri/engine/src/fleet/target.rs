//! Finding the pane that a command is aimed at, and whether a cycle can act on it.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, Launch, LiveAgent};
use selfcycle_cycle::{Activity, TRANSCRIPT_LAG};
use selfcycle_mux as mux;
use selfcycle_mux::{MuxKind, PaneInfo, PaneList, Problem, Scope};
use selfcycle_system::clock;
use selfcycle_system::process::{Privileges, ProcessTable};

use crate::{Error, Result};

pub(crate) const NOT_ON_DISK: &str = "the conversation is not on disk, so a restart would lose it and no prompt \
                                      could be proven; turn the agent's transcript saving back on";

pub(super) async fn list_panes(scope: Scope<'_>) -> (ProcessTable, PaneList) {
    let table = ProcessTable::read();
    let list_panes = mux::list_panes(&table, scope).await;
    // A pane that began after the table was read would look empty.
    let fresh = list_panes
        .panes
        .iter()
        .filter_map(|pane| pane.root)
        .all(|root| table.get(root).is_some());
    (if fresh { table } else { ProcessTable::read() }, list_panes)
}

/// The agent's binding, or why no cycle can act on the pane.
pub(crate) fn usable<'a>(
    pane: &PaneInfo,
    agent: Option<&'a LiveAgent>,
) -> Result<&'a Binding, String> {
    if let Some(why) = &pane.unsupported_reason {
        return Err(why.clone());
    }
    let agent = agent.ok_or_else(|| match pane.tracked {
        Some(_) => format!(
            "no agent is running in pane {}; `selfcycle refresh` brings its conversation back",
            pane.id
        ),
        None => format!(
            "no agent is running in pane {}; start one there first",
            pane.id
        ),
    })?;
    if let Some(why) = &agent.unsupported_reason {
        return Err(why.clone());
    }
    let binding = agent.binding.as_ref().ok_or_else(|| {
        format!(
            "no binding for pane {}: the agent has not said which conversation it is on; \
             answer any dialog there, let it finish starting, or upgrade it if it is months old",
            pane.id
        )
    })?;
    // In a turn, a slow hook may be all that keeps the prompt from the disk. A refresh checks again.
    let overdue = agent
        .prompted_at
        .is_some_and(|at| clock::now().since(at) >= TRANSCRIPT_LAG);
    if overdue
        && unsaved(agent)
        && (agent.activity != Activity::Working || binding.transcript().is_none())
    {
        return Err(NOT_ON_DISK.into());
    }
    agent
        .kind
        .adapter()
        .unreadable(agent)
        .map_or(Ok(binding), Err)
}

/// Whether the agent has taken a prompt since its transcript was last written.
pub(crate) fn unsaved(agent: &LiveAgent) -> bool {
    let written = agent
        .binding
        .as_ref()
        .and_then(Binding::transcript)
        .and_then(|path| clock::modified(&path));
    agent.prompted_at.is_some_and(|prompted| {
        written.is_none_or(|written| prompted.since(written) > TRANSCRIPT_LAG)
    })
}

/// The agent once its last prompt has reached the disk, or has had the time to.
pub(crate) async fn once_saved(mut agent: LiveAgent) -> Option<LiveAgent> {
    let began = Instant::now();
    while began.elapsed() < TRANSCRIPT_LAG
        && unsaved(&agent)
        && agent
            .prompted_at
            .is_some_and(|at| clock::now().since(at) < TRANSCRIPT_LAG)
    {
        tokio::time::sleep(Duration::from_millis(10)).await;
        agent = agent::recognise(&agent.process)?;
    }
    Some(agent)
}

/// How the agent would come back, or why it could not come back as it is.
pub(crate) fn restartable(pane: &PaneInfo, binding: &Binding) -> Result<Launch, String> {
    if let Some(why) = &pane.cannot_respawn {
        return Err(why.clone());
    }
    binding.check_starter(Privileges::after_respawn(pane.root))?;
    binding.bare_launch()
}

/// A pane that a command was aimed at.
pub(crate) struct Target {
    pub pane: PaneInfo,
    pub agent: Option<LiveAgent>,
    /// The calling process runs in this pane.
    pub is_callers: bool,
}

/// The nearest agent that this process runs under, in a pane or not.
pub(crate) fn calling_agent() -> Option<LiveAgent> {
    ProcessTable::read()
        .lineage(std::process::id() as i32)
        .skip(1)
        .find_map(agent::recognise)
}

/// Panes' ids with their live conversations: of this pane, or the caller's, or outside an agent of all.
pub(crate) async fn conversations(id: Option<&str>) -> Result<Vec<(String, Binding)>> {
    let agents = if id.is_some() || calling_agent().is_some() {
        let Target { pane, agent, .. } = find(id).await?;
        vec![(pane.id, agent)]
    } else {
        let (table, list_panes) = list_panes(Scope::Listing).await;
        list_panes
            .panes
            .into_iter()
            .map(|pane| (pane.id, agent::in_pane(&table, pane.root)))
            .collect()
    };
    Ok(agents
        .into_iter()
        .filter_map(|(pane, agent)| Some((pane, agent?.binding?)))
        .collect())
}

/// The pane with this id, or else the one whose agent the caller runs under.
pub(crate) async fn find(id: Option<&str>) -> Result<Target> {
    let (table, list_panes) = list_panes(Scope::Finding(id)).await;
    let ancestors: Vec<_> = table.lineage(std::process::id() as i32).skip(1).collect();
    let hosts_caller = |pane: &PaneInfo| {
        ancestors.iter().any(|ancestor| {
            pane.root
                .is_some_and(|root| [ancestor.id.pid, ancestor.session].contains(&root))
        })
    };
    let target = |pane: &PaneInfo| Target {
        pane: pane.clone(),
        agent: agent::in_pane(&table, pane.root),
        is_callers: hosts_caller(pane),
    };
    if let Some(id) = id {
        return named(&list_panes, id).map(target).map_err(Error::Refused);
    }
    let pick = "name a pane with --pane (`selfcycle list` shows them)";
    let Some(caller) = ancestors
        .iter()
        .find_map(|ancestor| agent::recognise(ancestor))
    else {
        let why = format!("no agent is running this command; {pick}");
        return Err(if mux::claims_a_pane() {
            Error::Refused(why)
        } else {
            Error::Usage(why)
        });
    };
    let is_caller = |target: &Target| {
        target
            .agent
            .as_ref()
            .is_some_and(|agent| agent.process.id == caller.process.id)
    };
    let own = list_panes
        .panes
        .iter()
        .filter(|pane| hosts_caller(pane))
        .map(target)
        .find(is_caller);
    own.ok_or_else(|| {
        let why = caller
            .unsupported_reason
            .clone()
            .or_else(|| list_panes.problems.first().map(unresponsive));
        Error::Refused(
            why.unwrap_or_else(|| format!("the calling agent has no pane of its own; {pick}")),
        )
    })
}

fn named<'a>(list_panes: &'a PaneList, id: &str) -> Result<&'a PaneInfo, String> {
    let matches: Vec<_> = list_panes
        .panes
        .iter()
        .filter(|pane| pane.address.answers_to(id))
        .collect();
    let ids = || {
        matches
            .iter()
            .map(|pane| pane.id.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    match (&matches[..], list_panes.problems.first()) {
        ([pane], None) => Ok(pane),
        ([pane], Some(_)) if pane.address.is_pinned_by(id) => Ok(pane),
        ([_], Some(problem)) => Err(format!(
            "{}, and it may have a pane {id} too; to mean the other, say {}",
            problem.text,
            ids()
        )),
        ([], Some(problem)) => Err(unresponsive(problem)),
        ([], None) => Err(format!(
            "there is no pane {id}; give an id from the PANE column of `selfcycle list`"
        )),
        _ => Err(format!(
            "several servers have a pane {id}; name one of {}",
            ids()
        )),
    }
}

fn unresponsive(problem: &Problem) -> String {
    match problem.mux {
        // Its own words say whether waiting will help.
        MuxKind::Cmux => problem.text.clone(),
        MuxKind::Tmux => {
            format!(
                "the multiplexer is unresponsive: {}; try again once it answers",
                problem.text
            )
        }
    }
}
