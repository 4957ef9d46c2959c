//! The small things that a person does with one pane or its agent, short of a cycle.

use selfcycle_cycle::{AgentId, SessionId};
use selfcycle_mux::{Address, PaneInfo};
use selfcycle_store::Presence;
use selfcycle_store::journal::{Journal, Level, NewEvent};
use selfcycle_store::{KnownAgent, Store};
use selfcycle_system::process::ProcessId;

use super::remembering::{self, ExpectedBack};
use super::snapshot::FleetSnapshot;
use super::target::{self, Target};
use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};

/// Brings the pane into view in its multiplexer, and returns the pane's id.
pub async fn focus(pane: Option<&str>) -> Result<String> {
    let pane = target::find(pane).await?.pane;
    pane.address.handle().focus().await.map_err(Refusal::from)?;
    Ok(pane.id)
}

/// Keeps every rule away from the pane's agent, or lets the rules back. Returns the pane's id.
pub async fn set_exempt(
    journal: &Journal,
    pane: Option<&str>,
    expected: Option<&AgentId>,
    exempt: bool,
) -> Result<String> {
    let target = target::find(pane).await?;
    let pane = &target.pane;
    let agent = agent_of(journal, &target).await?;
    require_expected(pane, agent.as_ref().map(|agent| &agent.id), expected)?;
    let message = if exempt {
        format!("{} is exempt from the rules", pane.id)
    } else {
        format!("{} is no longer exempt from the rules", pane.id)
    };
    let event = NewEvent::plain(Level::Info, &message);
    let pane_key = pane.address.handle().key();
    if let Some(agent) = agent {
        let is_present = expected.is_some() || target.agent.is_some();
        // A removal also reaches an agent that has ended, because the agent could be resumed.
        let is_removal = agent.exempt && !exempt;
        if is_present || is_removal || is_expected_back(&agent, pane).await? {
            journal.set_pane_exempt(&pane_key, false).await?;
            journal
                .set_exempt(&agent.id, exempt, event.about_agent(&agent.id))
                .await?;
            return Ok(pane.id.clone());
        }
    }
    // In a pane whose agent has ended for good, the person means whichever agent comes next.
    journal.set_pane_exempt(&pane_key, exempt).await?;
    journal.log(None, event).await?;
    Ok(pane.id.clone())
}

/// Whether an agent that has no process may come back to its pane.
async fn is_expected_back(agent: &KnownAgent, pane: &PaneInfo) -> Result<bool> {
    let resume_binding = pane
        .address
        .handle()
        .resume_binding()
        .await
        .map_err(Refusal::from)?;
    let resumable = resume_binding
        .and_then(|binding| binding.session_id)
        .map(SessionId::from);
    let presence = ExpectedBack {
        resumable: resumable.as_slice(),
    };
    Ok(presence.is_expected_back(agent))
}

/// Refuses to act if the pane no longer has the agent that the caller saw there.
pub(crate) fn require_expected(
    pane: &PaneInfo,
    actual: Option<&AgentId>,
    expected: Option<&AgentId>,
) -> Result<(), Refusal> {
    if expected.is_none() || actual == expected {
        return Ok(());
    }
    Err(RefusalKind::AgentChanged.because(format!(
        "pane {} no longer has the agent that was meant; look at the list again",
        pane.id
    )))
}

/// The agent whose history `status --pane` and `logs --pane` show.
///
/// That is the agent in the pane now. If the pane is empty, closed or out of reach, it is the last
/// agent that was there. It is never an agent that had the same pane id under an earlier server.
pub async fn agent_in(journal: &Journal, pane: &str) -> Result<Option<AgentId>> {
    Ok(known_agent_in(journal, pane).await?.map(|agent| agent.id))
}

pub(crate) async fn known_agent_in(journal: &Journal, pane: &str) -> Result<Option<KnownAgent>> {
    let agent = match target::find(Some(pane)).await {
        Ok(target) => agent_of(journal, &target).await?,
        Err(Error::Refused(refusal)) if refusal.kind != RefusalKind::AmbiguousPane => {
            last_agent_at(journal, |address| address.handle().answers_to(pane)).await?
        }
        Err(error) => return Err(error),
    };
    Ok(agent)
}

pub(crate) async fn agent_of(journal: &Journal, target: &Target) -> Result<Option<KnownAgent>> {
    if let Some(agent) = &target.agent
        && let Some(known) =
            remembering::identify(journal, &target.table, &target.pane, agent).await?
    {
        return Ok(Some(known));
    }
    // A restore may be bringing an agent into a pane where that agent has never been seen.
    let open_cycles = journal.open_cycles().await?;
    if let Some(cycle) = open_cycles
        .iter()
        .find(|cycle| cycle.address == target.pane.address)
    {
        return Ok(journal.agent(&cycle.agent).await?);
    }
    if target.agent.is_some() {
        return Ok(None);
    }
    last_agent_at(journal, |address| *address == target.pane.address).await
}

async fn last_agent_at(
    journal: &Journal,
    is_the_pane: impl Fn(&Address) -> bool,
) -> Result<Option<KnownAgent>> {
    let was_there = |agent: &KnownAgent| {
        let Some(address) = &agent.address else {
            return false;
        };
        let address_still_holds =
            address.handle().outlasts_its_server() || agent.server.is_some_and(ProcessId::is_alive);
        address_still_holds && is_the_pane(address)
    };
    Ok(journal.all_agents().await?.into_iter().find(was_there))
}

/// Stops offering to bring back the lost agents, or those of these conversations. Returns how many
/// there were.
pub async fn forget_lost(store: &Store, sessions: Option<&[String]>) -> Result<usize> {
    let snapshot = FleetSnapshot::take(store).await;
    let picked = snapshot.pick_lost(sessions)?;
    for lost in &picked {
        store.journal.forget_record(&lost.agent).await?;
        if let Some(keeper) = lost.keeper() {
            keeper.stop().await;
        }
    }
    let message = format!("{} lost agent(s) will not be brought back", picked.len());
    store.note(NewEvent::plain(Level::Info, &message)).await;
    Ok(picked.len())
}
