//! Arming a cycle: the checks, then the journal, then a watchdog.

mod checks;
pub(crate) mod forecast;
mod request;
mod subject;

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_agent::Loss;
use selfcycle_cycle::{CommitState, CycleId, CycleMode, CycleState, Spec, When};
use selfcycle_mux::PaneInfo;
use selfcycle_store::journal::{Cycle, Level, NewCycle, NewEvent};
use selfcycle_store::{Store, locks, new_id};
use selfcycle_system::config::Config;
use selfcycle_system::{clock, pause_point};

use self::checks::Checked;
use super::spawner::{self, Spawner};
use super::{order, recovery, retirement};
use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};

pub(crate) use checks::require_person;
pub(crate) use request::Origin;
pub use request::{ArmRequest, Armed, DryRun};

/// How long a cycle that is all but over gets to release its pane. The cycle's last step is to see
/// the reply in the transcript, which comes at most 0.5 s after the agent has acted on the prompt.
const HANDOVER_LIMIT: Duration = Duration::from_secs(3);
const HANDOVER_POLL: Duration = Duration::from_millis(10);

/// Logs any refusal too.
pub(crate) async fn arm(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Armed> {
    let armed = try_arm(store, spawner, config, request, origin).await;
    if let Err(Error::Refused(refusal)) = &armed {
        let mut event = NewEvent::plain(
            Level::Warn,
            &format!(
                "refused a {}{}: {refusal}",
                request.mode,
                origin.log_suffix()
            ),
        );
        if let Some(agent) = &request.agent {
            event = event.about_agent(agent);
        }
        store.note(event).await;
    }
    armed
}

/// Makes every check of [`arm`], and arms nothing.
pub(crate) async fn dry_run(
    store: &Store,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<DryRun> {
    let checked = checks::check(store, config, request, origin).await?;
    let (_lock, open) = claim_pane(store, &checked.target.pane, request.mode, &[]).await?;
    Ok(DryRun {
        waiting_for: waiting_for(&checked, request, &open),
        would_end: checked.would_end().await?,
        ..checked.dry_run
    })
}

async fn try_arm(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Armed> {
    // A sweeper runs recovery by itself, once a second.
    let recovered = if origin.sweep.is_some() {
        Vec::new()
    } else {
        recovery::recover(store, spawner).await?
    };
    let checked = checks::check(store, config, request, origin).await?;
    let Checked {
        target,
        agent,
        plan,
        dry_run,
    } = &checked;
    let (lock, open) = claim_pane(store, &target.pane, request.mode, &recovered).await?;

    let id: CycleId = new_id();
    let redactor = plan.redactor();
    let spec = Spec {
        mode: request.mode,
        when: request.when,
        has_prompt: plan.prompt.is_some(),
        has_check: plan.check.is_some(),
        revives: target.agent.is_none(),
        pauses_first: request.mode == CycleMode::Refresh && request.checkpoint,
        accepts_lost_rewind: request
            .accepted_losses
            .iter()
            .any(|name| name == Loss::REWIND),
        sweep: origin.sweep.clone(),
        rule: origin.rule,
        limits: config.limits(),
        armed_at: clock::now(),
    };
    let shown_prompt = plan.prompt.as_deref().map(|prompt| redactor.redact(prompt));
    let cycle = NewCycle {
        id: &id,
        agent,
        pane: &target.pane.id,
        address: &target.pane.address,
        spec: &spec,
        prompt: shown_prompt.as_deref(),
        binding: &dry_run.binding,
    };
    let message = format!(
        "armed a {} of {}{}",
        request.mode,
        target.pane.id,
        origin.log_suffix()
    );
    let event = NewEvent::new(&redactor, Level::Info, &message)
        .seen(&checked.observations())
        .step(CycleState::Running);
    // The row comes before the plan, so that recovery can tell which cycle a plan belongs to.
    store.journal.insert_cycle(cycle, event).await?;
    pause_point::reach(&store.paths, "armed").await;

    let start = async {
        plan.save(&store.paths, &id)?;
        spawner::start_watchdog(store, spawner, &id, lock, 0).await
    };
    if let Err(error) = start.await {
        retirement::retire(store, &id, &format!("it could not be armed: {error}")).await?;
        return Err(error.into_refusal());
    }
    Ok(Armed {
        cycle: id,
        mode: request.mode,
        pane: target.pane.id.clone(),
        waiting_for: waiting_for(&checked, request, &open),
        own_pane: target.is_callers,
    })
}

/// `open` is the cycles that were armed before this one.
fn waiting_for(checked: &Checked, request: &ArmRequest, open: &[Cycle]) -> String {
    let goes_first = request.when == When::Now || checked.target.agent.is_none();
    match order::first_to_wait_for(&checked.agent, open) {
        Some(earlier) if !goes_first => format!(
            "the agent's earlier {}, cycle {}",
            earlier.spec.mode, earlier.id
        ),
        _ => checked.dry_run.waiting_for.clone(),
    }
}

/// A pane has at most one open cycle of each mode. Returns the lock for that cycle, and the open
/// cycles.
///
/// `recovered` are the cycles that have just been given a new watchdog, and may be about to end.
async fn claim_pane(
    store: &Store,
    pane: &PaneInfo,
    mode: CycleMode,
    recovered: &[CycleId],
) -> Result<(File, Vec<Cycle>)> {
    let began = Instant::now();
    loop {
        let lock = locks::cycle_owner(&store.paths, &pane.address, mode)?;
        let open = store.journal.open_cycles().await?;
        let holder = open
            .iter()
            .find(|cycle| cycle.address == pane.address && cycle.spec.mode == mode);
        let may_end_soon = holder.is_none_or(|cycle| {
            cycle.commit_state != CommitState::Open || recovered.contains(&cycle.id)
        });
        match (lock, holder) {
            (Some(lock), None) => return Ok((lock, open)),
            (None, _) if may_end_soon && began.elapsed() < HANDOVER_LIMIT => {
                tokio::time::sleep(HANDOVER_POLL).await
            }
            (_, holder) => return Err(already_armed(pane, mode, holder).into()),
        }
    }
}

fn already_armed(pane: &PaneInfo, mode: CycleMode, holder: Option<&Cycle>) -> Refusal {
    let which = match holder {
        Some(Cycle { id, reason, .. }) => {
            format!("as cycle {id} ({reason}); wait for it, or run `selfcycle abort {id}`")
        }
        None => "under another SELFCYCLE_HOME; wait for it to end".into(),
    };
    RefusalKind::AlreadyRunning.because(format!(
        "a {mode} is already armed on pane {} {which}",
        pane.id
    ))
}
