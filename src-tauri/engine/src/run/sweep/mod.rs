//! One job on many agents. Each agent gets a cycle of its own, which a detached sweeper arms in its
//! turn.

mod choice;
mod schedule;
pub mod sweeper;

use selfcycle_cycle::{Rule, SweepId};
use selfcycle_mux as mux;
use selfcycle_store::journal::{Level, NewEvent, Sweep};
use selfcycle_store::{Store, SweepPlan, new_id};
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::choice::Situation;
use super::spawner::{Job, Spawner};
use super::{arm, prompt_text, recovery};
use crate::Result;
use crate::fleet::restoring;
use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::target;
use crate::refusal::RefusalKind;

pub use choice::{Choice, Pick, SweepRequest, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct StartedSweep {
    /// Null if there was no agent to act on.
    pub sweep: Option<SweepId>,
    pub chosen: Vec<Choice>,
}

/// Who asks for a sweep.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asker {
    Person { will_wait: bool },
    Rule(Rule),
}

/// What a sweep would do with each agent. Arms nothing.
pub(crate) async fn preview(
    store: &Store,
    request: &SweepRequest,
    rule: Option<Rule>,
) -> Result<Vec<Choice>> {
    arm::require_person(&request.accepted_losses)?;
    let situation = Situation {
        obstacle_to_restore: &|lost| {
            restoring::prepare(&lost.record, &request.accepted_losses).err()
        },
        snapshot: &FleetSnapshot::take(store).await,
        open_cycles: &store.journal.open_cycles().await?,
        open_sweeps: &store.journal.open_sweeps().await?,
        caller: target::calling_agent().map(|agent| agent.process.id),
        rule,
    };
    Ok(choice::choose(request, &situation)?)
}

/// Starts a sweep, unless it would act on no agent.
pub(crate) async fn start(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &SweepRequest,
    asker: Asker,
) -> Result<StartedSweep> {
    let prompt = prompt_text::accept(request.prompt.as_deref())?;
    let rule = match asker {
        Asker::Rule(rule) => Some(rule),
        Asker::Person { .. } => None,
    };
    recovery::recover(store, spawner).await?;
    let chosen = preview(store, request, rule).await?;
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
    if asker == (Asker::Person { will_wait: true }) && members.iter().any(|member| member.is_caller)
    {
        return Err(RefusalKind::BadRequest
            .because(
                "--wait would wait for itself, because this agent is part of the sweep; leave it \
             out",
            )
            .into());
    }

    let id: SweepId = new_id();
    let lock = SweepPlan::try_lock(&store.paths, &id)?
        .ok_or_else(|| RefusalKind::AlreadyRunning.because("that id is taken; try again"))?;
    let plan = SweepPlan {
        secrets: Redactor::default().known_in(prompt.as_deref().unwrap_or_default()),
        // As it was given, so that each cycle can say what was taken out.
        prompt: prompt.and(request.prompt.clone()),
        accepted_losses: request.accepted_losses.clone(),
        config: config.clone(),
        credentials: mux::credentials(),
    };
    plan.save(&store.paths, &id)?;
    let by_rule = rule
        .map(|rule| format!(", by the rule {rule}"))
        .unwrap_or_default();
    let message = format!(
        "armed sweep {id}, to {} {} agent(s){by_rule}",
        request.kind,
        members.len()
    );
    let sweep = Sweep {
        id: id.clone(),
        kind: request.kind,
        rule,
        members,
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
