//! Finding the pane that a command is aimed at.

use std::sync::OnceLock;

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_cycle::ArmedBy;
use selfcycle_mux as mux;
use selfcycle_mux::{PaneInfo, PaneList, Scope};
use selfcycle_system::process::{Process, ProcessTable};

use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};

const PICK_A_PANE: &str = "name one with -p or --pane (`selfcycle list` shows them)";

/// A pane that a command is aimed at.
pub struct Target {
    pub pane: PaneInfo,
    pub agent: Option<LiveAgent>,
    /// The calling process runs in this pane.
    pub is_callers: bool,
    pub table: ProcessTable,
}

/// Lists the panes, along with a process table that has the first process of each.
pub async fn list_panes(scope: Scope<'_>) -> (ProcessTable, PaneList) {
    let table = ProcessTable::read();
    let listing = mux::list_panes(&table, scope).await;
    // A pane that was opened after the table was read would look empty.
    let has_every_root = listing
        .panes
        .iter()
        .filter_map(|pane| pane.root)
        .all(|root| table.get(root).is_some());
    if has_every_root {
        (table, listing)
    } else {
        (ProcessTable::read(), listing)
    }
}

/// The pane with this id. With no id, the pane of the agent that is running this command.
pub async fn find(id: Option<&str>) -> Result<Target> {
    let (table, listing) = list_panes(Scope::Finding(id)).await;
    let pane = match id {
        Some(id) => named_pane(&listing, id)?,
        None => callers_pane(&listing, &table)?,
    };
    Ok(Target {
        pane: pane.clone(),
        agent: agent::in_pane(&table, pane.root, pane),
        is_callers: id.is_none()
            || hosts_caller(pane, &table, agent::calling_agent(&table).as_ref()),
        table,
    })
}

/// The nearest agent that this process runs under, whether or not that agent is in a pane.
pub fn calling_agent() -> Option<LiveAgent> {
    if remote_caller().is_some() {
        return None;
    }
    agent::calling_agent(&ProcessTable::read())
}

static REMOTE_CALLER: OnceLock<ArmedBy> = OnceLock::new();

/// For `serve`: everything that this process does is for this person or agent on another machine.
pub fn set_remote_caller(caller: ArmedBy) {
    REMOTE_CALLER.get_or_init(|| caller);
}

pub fn remote_caller() -> Option<&'static ArmedBy> {
    REMOTE_CALLER.get()
}

/// Whether an agent is asking, on this machine or on another.
pub fn is_called_by_agent() -> bool {
    remote_caller().is_some_and(|caller| caller.sender().is_some()) || calling_agent().is_some()
}

/// The live conversations, each with its pane's id.
///
/// With an `id`, only that pane's. Inside an agent, only the agent's own. Otherwise all of them.
pub async fn conversations(id: Option<&str>) -> Result<Vec<(String, Binding)>> {
    let agents = if id.is_some() || calling_agent().is_some() {
        let target = find(id).await?;
        vec![(target.pane.id, target.agent)]
    } else {
        let (table, listing) = list_panes(Scope::Listing).await;
        // An empty answer would read as if all were well.
        if let Some(problem) = listing
            .problems
            .first()
            .filter(|_| listing.panes.is_empty())
        {
            return Err(some_out_of_reach(&problem.text).into());
        }
        listing
            .panes
            .into_iter()
            .map(|pane| (pane.id.clone(), agent::in_pane(&table, pane.root, &pane)))
            .collect()
    };
    Ok(agents
        .into_iter()
        .filter_map(|(pane, agent)| Some((pane, agent?.binding?)))
        .collect())
}

/// For a command about all agents, which must not pass over some in silence.
pub fn some_out_of_reach(problem: &str) -> Refusal {
    RefusalKind::MultiplexerUnreachable.because(format!(
        "some panes are out of reach, so name the others with --pane: {problem}"
    ))
}

/// `caller` is the calling agent, if there is one.
fn hosts_caller(pane: &PaneInfo, table: &ProcessTable, caller: Option<&LiveAgent>) -> bool {
    let Some(root) = pane.root else { return false };
    let ancestors = || table.lineage(std::process::id() as i32).skip(1);
    let is_in_pane = |process: &Process| process.id.pid == root || process.session == root;
    // A daemon runs the agent's commands, and descends from whichever pane has started it.
    match caller.filter(|caller| ancestors().all(|ancestor| ancestor.id != caller.process.id)) {
        Some(caller) => table.lineage(caller.process.id.pid).any(is_in_pane),
        None => ancestors().any(is_in_pane),
    }
}

fn callers_pane<'a>(listing: &'a PaneList, table: &ProcessTable) -> Result<&'a PaneInfo> {
    let Some(caller) = agent::calling_agent(table).filter(|_| remote_caller().is_none()) else {
        let why = format!("no agent is running this command; {PICK_A_PANE}");
        return Err(if mux::claims_a_pane() && remote_caller().is_none() {
            RefusalKind::NoAgent.because(why).into()
        } else {
            Error::Usage(why)
        });
    };
    let has_caller = |pane: &&PaneInfo| {
        let is_caller = |agent: LiveAgent| {
            agent.process.id == caller.process.id
                || agent
                    .binding
                    .is_some_and(|binding| binding.has_worker(caller.process.id))
        };
        // A worker runs outside its pane.
        (caller.unsupported_reason.is_some() || hosts_caller(pane, table, Some(&caller)))
            && agent::in_pane(table, pane.root, *pane).is_some_and(is_caller)
    };
    if let Some(pane) = listing.panes.iter().find(has_caller) {
        return Ok(pane);
    }
    let refusal = match (caller.unsupported_reason, listing.problems.first()) {
        (Some(why), _) => RefusalKind::Unsupported.because(why),
        (None, Some(problem)) => RefusalKind::MultiplexerUnreachable.because(&problem.refusal),
        (None, None) => RefusalKind::NoSuchPane.because(format!(
            "the calling agent has no pane of its own; {PICK_A_PANE}"
        )),
    };
    Err(refusal.into())
}

fn named_pane<'a>(listing: &'a PaneList, id: &str) -> Result<&'a PaneInfo, Refusal> {
    let matches: Vec<_> = listing
        .panes
        .iter()
        .filter(|pane| pane.answers_to(id))
        .collect();
    let full_ids = matches
        .iter()
        .map(|pane| pane.id.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    match (&matches[..], listing.problems.first()) {
        ([pane], None) => Ok(pane),
        ([pane], Some(_)) if pane.is_pinned_by(id) => Ok(pane),
        ([_], Some(problem)) => Err(RefusalKind::MultiplexerUnreachable.because(format!(
            "{}, and it may have a pane {id} too; to mean the other, say {full_ids}",
            problem.text
        ))),
        ([], Some(problem)) => Err(RefusalKind::MultiplexerUnreachable.because(&problem.refusal)),
        ([], None) => Err(RefusalKind::NoSuchPane.because(format!(
            "there is no pane {id}; give a name from `selfcycle list`, or an id from `selfcycle list --long`"
        ))),
        _ => Err(RefusalKind::AmbiguousPane.because(format!(
            "several servers have a pane {id}; name one of {full_ids}"
        ))),
    }
}
