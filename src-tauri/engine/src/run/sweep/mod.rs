//! One job on many agents. Each agent gets a cycle of its own, which a detached sweeper arms in its
//! turn.

mod choice;
mod schedule;
pub mod sweeper;

use std::time::{Duration, Instant};

use selfcycle_agent::Change;
use selfcycle_cycle::{ArmedBy, Rule, SweepId};
use selfcycle_mux as mux;
use selfcycle_store::journal::{Level, NewEvent, SkippedAgent, Sweep, SweepKind};
use selfcycle_store::{Store, SweepPlan, locks, new_id};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::choice::Situation;
use super::chain::{Caller, Link};
use super::spawner::{Job, Spawner};
use super::{arm, pause_sweeps, prompt_text, recovery};
use crate::fleet::restoring;
use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::target;
use crate::refusal::RefusalKind;
use crate::{Error, Result};

pub use choice::{Choice, Pick, SweepRequest, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct StartedSweep {
    /// Null if there was no agent to act on.
    pub sweep: Option<SweepId>,
    pub chosen: Vec<Choice>,
}

/// The rest of a request, which only the command line or a rule can give.
#[derive(Default)]
pub(crate) struct SweepOrigin {
    /// `None` for whoever runs this process: an agent, or else a person.
    pub armed_by: Option<ArmedBy>,
    /// A shell command that must pass before each agent is stopped.
    pub check: Option<String>,
    /// What each restart is to change.
    pub change: Change,
    /// The caller will wait until the sweep has ended.
    pub will_wait: bool,
}

/// An agent is killed if it takes 15 s to exit. Most take 0.2 s.
const MISSING_FOR: Duration = Duration::from_secs(20);
const MISSING_POLL: Duration = Duration::from_millis(100);

/// What a sweep would do with each agent. Arms nothing.
pub(crate) async fn preview(
    store: &Store,
    request: &SweepRequest,
    change: &Change,
) -> Result<Vec<Choice>> {
    choose(store, request, change, None).await
}

async fn choose(
    store: &Store,
    request: &SweepRequest,
    change: &Change,
    rule: Option<Rule>,
) -> Result<Vec<Choice>> {
    arm::require_person(&request.accepted_losses)?;
    // Also those that end during the snapshot, since the snapshot may not show their effect.
    let mut open_cycles = store.journal.open_cycles().await?;
    let snapshot = &FleetSnapshot::take(store).await;
    open_cycles.extend(store.journal.open_cycles().await?);
    let mut open_sweeps = Vec::new();
    for sweep in store.journal.open_sweeps().await? {
        let cycles = store.journal.cycles_of_sweep(&sweep.id).await?;
        open_sweeps.push((sweep, cycles));
    }
    let caller = target::calling_agent().map(|agent| agent.process.id);
    let situation = Situation {
        obstacle_to_restore: &|lost| {
            restoring::prepare(&lost.record, &request.accepted_losses).err()
        },
        snapshot,
        open_cycles: &open_cycles,
        open_sweeps: &open_sweeps,
        caller,
        is_by_agent: caller.is_some()
            || target::remote_caller().is_some_and(|remote| remote.sender().is_some()),
        rule,
        change,
    };
    Ok(choice::choose(request, &situation)?)
}

/// Waits for the agents that are still going down with their multiplexer.
async fn wait_for_missing_agents(store: &Store, pick: &Pick) {
    let began = Instant::now();
    while began.elapsed() < MISSING_FOR
        && FleetSnapshot::take(store)
            .await
            .missing
            .iter()
            .any(|missing| pick.includes(missing))
    {
        tokio::time::sleep(MISSING_POLL).await;
    }
}

/// Starts a sweep, unless it would act on no agent.
pub(crate) async fn start(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &SweepRequest,
    origin: SweepOrigin,
) -> Result<StartedSweep> {
    let prompt = prompt_text::accept(request.prompt.as_deref())?;
    if prompt.is_none() && request.kind == SweepKind::Send {
        return Err(Error::Usage(
            "there is nothing to send; give a prompt".into(),
        ));
    }
    recovery::recover(store, spawner).await?;
    if request.kind == SweepKind::Restore {
        wait_for_missing_agents(store, &request.pick).await;
    }
    let start_lock = locks::sweep_start(&store.paths).await?;
    pause_sweeps::wait_until_armed(&store.journal, request.kind.mode()).await?;
    let caller = match origin.armed_by {
        Some(armed_by) => Caller::known(armed_by),
        None => Caller::identify(&store.journal, target::calling_agent()).await?,
    };
    let rule = caller.armed_by.rule();
    let chosen = choose(store, request, &origin.change, rule).await?;
    let members: Vec<_> = chosen
        .iter()
        .filter_map(|choice| choice.member.clone())
        .collect();
    if members.is_empty() {
        return Ok(StartedSweep {
            sweep: None,
            chosen,
        });
    }
    if origin.will_wait && members.iter().any(|member| member.is_caller) {
        return Err(RefusalKind::BadRequest
            .because(
                "--wait would wait for itself, because this agent is part of the sweep; leave it \
             out",
            )
            .into());
    }

    let link = Link::count(store, config, &caller, request.kind.mode()).await?;
    link.save(&store.journal).await?;

    let id: SweepId = new_id();
    let lock = SweepPlan::try_lock(&store.paths, &id)?
        .ok_or_else(|| RefusalKind::AlreadyRunning.because("that id is taken; try again"))?;
    let users_texts = [&prompt, &origin.check].into_iter().flatten();
    let plan = SweepPlan {
        secrets: users_texts
            .flat_map(|text| Redactor::default().known_in(text))
            .collect(),
        when: request.when,
        checkpoint: request.checkpoint,
        check: origin.check,
        change: origin.change,
        // As it was given, so that each cycle can say what was taken out.
        prompt: prompt.and(request.prompt.clone()),
        accepted_losses: request.accepted_losses.clone(),
        config: config.clone(),
        credentials: mux::credentials(),
    };
    plan.save(&store.paths, &id)?;
    let message = format!(
        "armed sweep {id}, to {} {} agent(s), by {}",
        request.kind,
        members.len(),
        caller.armed_by
    );
    let skipped = chosen
        .iter()
        .filter(|choice| choice.member.is_none())
        .map(|choice| SkippedAgent {
            pane: choice.pane.clone(),
            name: choice.name.clone(),
            why: choice.why.clone(),
        });
    let sweep = Sweep {
        id: id.clone(),
        kind: request.kind,
        rule,
        armed_by: Some(caller.armed_by),
        members,
        skipped: skipped.collect(),
        aborted: false,
        sweeper_deaths: 0,
        armed_at: clock::now(),
        ended_at: None,
    };
    if let Err(error) = store
        .journal
        .insert_sweep(&sweep, NewEvent::plain(Level::Info, &message))
        .await
    {
        SweepPlan::discard(&store.paths, &id);
        return Err(error.into());
    }
    drop((link, start_lock));
    let pid = spawner.spawn(&store.paths, &Job::Sweeper(id.clone()), lock)?;
    store
        .note(
            NewEvent::plain(Level::Info, &format!("the sweeper of {id} is pid {pid}"))
                .about_sweep(&id),
        )
        .await;
    Ok(StartedSweep {
        sweep: Some(id),
        chosen,
    })
}
