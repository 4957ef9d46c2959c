//! Which agent a cycle is for: the live agent, a lost agent, or the conversation that the pane has
//! on record.

use selfcycle_agent::Binding;
use selfcycle_cycle::{AgentId, CycleMode, When};
use selfcycle_mux::PaneInfo;
use selfcycle_store::journal::Journal;
use selfcycle_store::{KnownAgent, RememberedAgent, Store};
use selfcycle_system::process::ProcessId;

use super::request::{ArmRequest, Origin};
use crate::Result;
use crate::fleet::remembering::{self, ExpectedBack};
use crate::fleet::restoring::{self, Restoration};
use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::target::Target;
use crate::fleet::{readiness, resume_binding};
use crate::refusal::{Refusal, RefusalKind};

pub struct Subject {
    pub agent: AgentId,
    pub name: String,
    pub binding: Binding,
    /// For a lost agent: the mode that it had, if that is known.
    pub permission_mode: Option<String>,
    /// For a lost agent: the accepted losses that its return has.
    pub losses: Option<Vec<String>>,
    /// For a parked agent: the process that keeps this pane for it.
    pub keeper: Option<ProcessId>,
    /// For a lost agent: it was in the middle of a turn, and is not paused.
    pub was_mid_turn: bool,
}

/// Also reads the pane's resume binding into `target`.
pub async fn find(
    store: &Store,
    target: &mut Target,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Subject> {
    let is_supported = target.pane.obstacle.is_none();
    if is_supported {
        target.pane.tracked = target
            .pane
            .address
            .handle()
            .resume_binding()
            .await
            .map_err(Refusal::from)?;
    }
    let subject = if target.agent.is_none()
        && is_supported
        && request.mode == CycleMode::Refresh
        && request.restarts_first()
    {
        match lost_agent(store, &target.pane, request, origin).await? {
            Some(subject) => subject,
            None => resumable_agent(&store.journal, target, request).await?,
        }
    } else {
        require_awake(&store.journal, target, request).await?;
        live_agent(&store.journal, target).await?
    };
    crate::fleet::pane::require_expected(
        &target.pane,
        Some(&subject.agent),
        request.agent.as_ref(),
    )?;
    Ok(subject)
}

async fn require_awake(journal: &Journal, target: &Target, request: &ArmRequest) -> Result<()> {
    if let (None, Some(id)) = (&target.agent, &request.agent)
        && let Some(agent) = journal.agent(id).await?.filter(KnownAgent::is_parked)
    {
        let why = format!("{} is parked; `selfcycle wake` brings it back", agent.name);
        return Err(RefusalKind::NoAgent.because(why).into());
    }
    Ok(())
}

async fn live_agent(journal: &Journal, target: &Target) -> Result<Subject> {
    let binding = readiness::usable_binding(&target.pane, target.agent.as_ref())?;
    let agent = target
        .agent
        .as_ref()
        .expect("only a live agent has a usable binding");
    let known = remembering::identify(journal, &target.table, &target.pane, agent).await?;
    let known = known.expect("an agent with a usable binding gets an id");
    Ok(Subject {
        agent: known.id,
        name: known.name,
        binding: binding.clone(),
        permission_mode: None,
        losses: None,
        keeper: None,
        was_mid_turn: false,
    })
}

/// The lost agent that a refresh of this pane brings back, if there is one.
async fn lost_agent(
    store: &Store,
    pane: &PaneInfo,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Option<Subject>> {
    let is_meant = |id: &AgentId, record: &RememberedAgent| {
        let fits = match &origin.restores {
            Some(session) => record.binding.session_id == *session,
            None => record.address == pane.address,
        };
        fits && request.agent.as_ref().is_none_or(|meant| meant == id)
    };
    let remembered = store.journal.remembered_agents().await?;
    // A snapshot is slow, so first see whether any agent could be the one.
    let mut snapshot = FleetSnapshot::default();
    if remembered.iter().any(|agent| {
        agent
            .record
            .as_ref()
            .is_some_and(|record| is_meant(&agent.id, record))
    }) {
        snapshot = FleetSnapshot::take(store).await;
    }
    // If several agents were lost from this pane, the last is the one that the list shows there.
    let Some(lost) = snapshot
        .lost
        .into_iter()
        .chain(snapshot.parked)
        .filter(|lost| is_meant(&lost.agent.id, &lost.record))
        .max_by_key(|lost| lost.record.binding.started_at)
    else {
        if origin.restores.is_none() && origin.rule().is_none() {
            return Ok(None);
        }
        let refusal = match snapshot.problems.first() {
            Some(problem) => RefusalKind::MultiplexerUnreachable.because(problem),
            None => RefusalKind::NothingToDo.because("its conversation is no longer lost"),
        };
        return Err(refusal.into());
    };

    if lost.record.address == pane.address && !lost.pane_is_free && request.when != When::Now {
        return Err(RefusalKind::PaneInUse
            .because(format!(
                "pane {} has been used since its agent {}, or is not at a bare shell; \
                 `selfcycle restore` brings the agent back in a new pane, and --when now takes \
                 this one over",
                pane.id, lost.cause
            ))
            .into());
    }
    let Restoration {
        binding, losses, ..
    } = restoring::prepare(&lost.record, &request.accepted_losses)?;
    Ok(Some(Subject {
        was_mid_turn: lost.was_mid_turn,
        keeper: lost
            .keeper()
            .filter(|_| lost.record.address == pane.address),
        agent: lost.agent.id,
        name: lost.agent.name,
        binding,
        permission_mode: lost.permission_mode,
        losses: Some(losses),
    }))
}

async fn resumable_agent(
    journal: &Journal,
    target: &Target,
    request: &ArmRequest,
) -> Result<Subject> {
    let binding =
        resume_binding::binding_to_resume(&target.pane, request.when, request.trust_binding)
            .await?;
    // An agent that has just gone may not count as lost yet. Our record has what the pane's lacks,
    // such as the settings that deny it a tool.
    if let Some(known) = journal.agent_on_conversation(&binding.session_id).await?
        && let Some(record) = &known.record
    {
        let restoration = restoring::prepare(record, &request.accepted_losses)?;
        return Ok(Subject {
            agent: known.id,
            name: known.name,
            binding: restoration.binding,
            permission_mode: None,
            losses: Some(restoration.losses),
            keeper: None,
            was_mid_turn: false,
        });
    }
    let known = remembering::identify_resumable(
        journal,
        &target.table,
        &target.pane,
        &binding,
        &ExpectedBack::default(),
    )
    .await?;
    Ok(Subject {
        agent: known.id,
        name: known.name,
        binding,
        permission_mode: None,
        losses: None,
        keeper: None,
        was_mid_turn: false,
    })
}
