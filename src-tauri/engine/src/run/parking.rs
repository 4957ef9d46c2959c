//! Waking parked agents, which is a restore of just those agents.

use std::time::{Duration, Instant};

use selfcycle_agent::{Change, Loss};
use selfcycle_cycle::{AgentId, CycleId, CycleMode, CycleState};
use selfcycle_store::Store;
use selfcycle_store::journal::{Cycle, Journal, Sweep, SweepKind};
use selfcycle_system::config::Config;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::queued_prompt::order;
use super::spawner::Spawner;
use super::sweep::{self, Pick, SweepOrigin, SweepRequest, Verdict};
use super::{recovery, sweep_report};
use crate::Result;
use crate::fleet::{pause, readiness, target};
use crate::refusal::RefusalKind;

/// An agent starts in a second or two, and in far longer on a loaded machine.
const WAKE_LIMIT: Duration = Duration::from_secs(120);
const RECOVER_EVERY: Duration = Duration::from_secs(1);

/// Which parked agents a command for all agents is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
pub enum Parked {
    Any,
    Paused,
    NotPaused,
}

/// Another cycle or a queued prompt of the agent that `parking` is to park. All of those come first.
pub(crate) async fn work_for(journal: &Journal, parking: &Cycle) -> Result<Option<CycleId>> {
    let mut open = journal.open_cycles().await?.into_iter();
    if let Some(other) = open.find(|other| other.agent == parking.agent && other.id != parking.id) {
        return Ok(Some(other.id));
    }
    let queue = journal.open_queue(Some(&parking.agent)).await?;
    Ok(order::next(&queue, None).map(|prompt| prompt.id.clone()))
}

/// The agents that are parked, or are just being stopped for that.
pub(crate) async fn find(journal: &Journal, which: Parked) -> Result<Vec<AgentId>> {
    let mut stopping = journal.open_cycles().await?;
    stopping.retain(|cycle| cycle.spec.mode == CycleMode::Park && cycle.is_restarting());
    let mut found = Vec::new();
    for agent in journal.remembered_agents().await? {
        let is_parked = agent.is_parked() || stopping.iter().any(|cycle| cycle.agent == agent.id);
        let Some(record) = agent.record.filter(|_| is_parked) else {
            continue;
        };
        if which == Parked::Any
            || pause::of(journal, &record.binding).await?.is_some() == (which == Parked::Paused)
        {
            found.push(agent.id);
        }
    }
    Ok(found)
}

/// So that no agent is woken for a change that is then refused.
pub(crate) async fn check_change(
    journal: &Journal,
    agents: &[AgentId],
    change: &Change,
) -> Result<()> {
    let is_by_agent = target::is_called_by_agent();
    for id in agents {
        if let Some(record) = journal.agent(id).await?.and_then(|agent| agent.record) {
            readiness::change_for(&record.binding, change, is_by_agent)?;
        }
    }
    Ok(())
}

/// Returns once each of the agents is up. Another command may be waking them too.
pub(crate) async fn wake_and_wait(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    agents: &[AgentId],
    origin: SweepOrigin,
) -> Result<()> {
    wait_for_restarts(store, spawner, agents).await?;
    // After a reboot, a variable that the change gives need not come from a login shell.
    let replaced = origin.change.set.keys().chain(&origin.change.unset);
    let replaced = replaced.filter(|_| !target::is_called_by_agent());
    let request = SweepRequest {
        accepted_losses: replaced
            .map(|name| format!("{}{name}", Loss::VARIABLE))
            .collect(),
        pick: Pick::Agents(agents.into()),
        ..SweepRequest::new(SweepKind::Restore)
    };
    let started = sweep::start(store, spawner, config, &request, origin).await?;
    wait_for_restarts(store, spawner, agents).await?;
    for id in agents {
        let Some(agent) = store
            .journal
            .agent(id)
            .await?
            .filter(|agent| agent.is_parked())
        else {
            continue;
        };
        let mut choices = started.chosen.iter();
        let refused = choices.find(|choice| {
            choice.agent_id.as_ref() == Some(id) && choice.verdict == Verdict::Refused
        });
        let why = refused.map_or("`selfcycle status` says why", |choice| &choice.why);
        let message = format!("{} is parked, and could not be woken: {why}", agent.name);
        return Err(RefusalKind::CannotRestart.because(message).into());
    }
    Ok(())
}

async fn wait_for_restarts(store: &Store, spawner: &dyn Spawner, agents: &[AgentId]) -> Result<()> {
    let changes = store.changes();
    let began = Instant::now();
    let restores = |sweep: &Sweep| sweep.kind == SweepKind::Restore;
    loop {
        let mut is_under_way = false;
        for agent in agents {
            is_under_way |= sweep_report::coming_for(&store.journal, agent, restores)
                .await?
                .is_some();
        }
        let mut open = store.journal.open_cycles().await?;
        open.retain(|cycle| agents.contains(&cycle.agent) && cycle.is_restarting());
        if open.is_empty() && !is_under_way {
            return Ok(());
        }
        let needs_person = open
            .iter()
            .find(|cycle| cycle.state == CycleState::NeedsPerson);
        if needs_person.is_some() || began.elapsed() >= WAKE_LIMIT {
            let why = needs_person
                .or(open.first())
                .map(|cycle| format!(" ({}: {})", cycle.name, cycle.reason));
            let message = format!(
                "a parked agent has not finished waking{}; try again once it has, or add --queue",
                why.unwrap_or_default()
            );
            return Err(RefusalKind::AgentStarting.because(message).into());
        }
        if !changes.wait(RECOVER_EVERY).await {
            recovery::recover(store, spawner).await?;
        }
    }
}
