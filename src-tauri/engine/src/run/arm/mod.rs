//! Arming a cycle: the checks, then the journal, then a watchdog.

mod checked;
mod checks;
pub(crate) mod forecast;
mod request;
mod subject;

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_cycle::{
    AgentId, CommitState, CycleId, CycleMode, CycleState, Rule, SERVERS_DUE, Wait, When,
};
use selfcycle_mux::PaneInfo;
use selfcycle_store::journal::{Cycle, Level, NewCycle, NewEvent, Sweep, SweepKind};
use selfcycle_store::{KnownAgent, Store, locks, new_id};
use selfcycle_system::config::Config;
use selfcycle_system::pause_point;
use selfcycle_system::process::ProcessId;
use selfcycle_system::shell::shell_words;

use self::checked::Checked;
use super::chain::{self, Link, Recipient};
use super::spawner::{self, Spawner};
use super::{control, order, pause_sweeps, recovery, retirement, sweep_report};
use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};

pub(crate) use checks::require_person;
pub(crate) use request::Origin;
pub use request::{ArmRequest, Armed, DryRun};

/// How long a cycle that is all but over gets to release its pane. The cycle's last step is to see
/// the reply in the transcript, which comes at most 0.5 s after the agent has acted on the prompt.
const HANDOVER_LIMIT: Duration = Duration::from_secs(3);
const HANDOVER_POLL: Duration = Duration::from_millis(10);

/// An old agent may take 15 s to exit, and a new agent some seconds to start.
const RESTART_LIMIT: Duration = Duration::from_secs(30);
const RESTART_POLL: Duration = Duration::from_millis(100);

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
        log_refusal(store, request, origin, refusal).await;
    }
    armed
}

pub(crate) async fn log_refusal(
    store: &Store,
    request: &ArmRequest,
    origin: &Origin,
    refusal: &Refusal,
) {
    let suffix = origin.log_suffix(origin.armed_by.as_ref());
    let message = format!("refused a {}{suffix}: {refusal}", request.mode);
    let mut event = NewEvent::plain(Level::Warn, &message);
    let is_named = |agent: &KnownAgent| {
        let in_pane = agent.address.as_ref().zip(request.pane.as_ref());
        in_pane.is_some_and(|(address, id)| address.handle().answers_to(id))
            && agent.process.is_some_and(ProcessId::is_alive)
    };
    // By the journal alone, since a multiplexer that does not answer may be why we are here.
    let mut in_pane = store.journal.remembered_agents().await.unwrap_or_default();
    in_pane.retain(is_named);
    match (&request.agent, &in_pane[..]) {
        (Some(id), _) | (None, [KnownAgent { id, .. }]) => event = event.about_agent(id),
        (None, _) => {}
    }
    store.note(event).await;
}

/// Makes every check of [`arm`], and arms nothing.
pub(crate) async fn dry_run(
    store: &Store,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<DryRun> {
    let checked = checks::check(store, config, request, origin).await?;
    let mut open = store.journal.open_cycles().await?;
    if !order::cancelled_by(&checked.agent, request.mode, &open)
        .any(|cycle| cycle.spec.mode == request.mode)
    {
        (_, open) = claim_pane(store, &checked.target.pane, request.mode, &[]).await?;
    }
    drop(link_for(store, config, &checked, origin).await?);
    let cancels: Vec<_> = order::cancelled_by(&checked.agent, request.mode, &open)
        .map(|cycle| cycle.id.clone())
        .collect();
    open.retain(|cycle| !cancels.contains(&cycle.id));
    Ok(DryRun {
        waiting_for: waiting_for(&checked, &open),
        would_end: if request.mode.stops_agent() {
            checked.would_end().await?
        } else {
            Vec::new()
        },
        cancels,
        checkpoint: checked
            .plan
            .checkpoint
            .as_ref()
            .filter(|_| request.mode == CycleMode::Resume)
            .map(|checkpoint| checkpoint.id.clone()),
        ..checked.dry_run
    })
}

/// Like [`arm`], but logs no refusal.
pub(crate) async fn try_arm(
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
    if origin.sweep.is_none() {
        pause_sweeps::wait_until_armed(&store.journal, request.mode).await?;
    }
    let checked = check_once_back(store, config, request, origin).await?;
    let Checked {
        target,
        agent,
        spec,
        plan,
        dry_run,
        ..
    } = &checked;
    if request.mode == CycleMode::Send && origin.sweep.is_none() {
        wait_for_earlier_sweep(store, agent).await?;
    }
    cancel_superseded(store, config, &checked, origin).await?;
    let (lock, open) = claim_pane(store, &target.pane, request.mode, &recovered).await?;
    let link = link_for(store, config, &checked, origin).await?;

    let id: CycleId = match &origin.queued {
        Some(prompt) if prompt.cycle.is_none() => prompt.id.clone(),
        _ => new_id(),
    };
    let redactor = plan.redactor();
    let shown_prompt = plan.prompt.as_deref().map(|prompt| redactor.redact(prompt));
    let cycle = NewCycle {
        id: &id,
        agent,
        pane: &target.pane.id,
        address: &target.pane.address,
        spec,
        prompt: shown_prompt.as_deref(),
        binding: &dry_run.binding,
    };
    let message = format!(
        "armed a {} of {}{}",
        request.mode,
        target.pane.id,
        origin.log_suffix(spec.armed_by.as_ref())
    );
    let event = NewEvent::new(&redactor, Level::Info, &message)
        .seen(&checked.observations())
        .step(CycleState::Running);
    link.save(&store.journal).await?;
    // The row comes before the plan, so that recovery can tell which cycle a plan belongs to.
    match &origin.queued {
        None => store.journal.insert_cycle(cycle, event).await?,
        Some(prompt) => {
            if !store.journal.insert_cycle_for(prompt, cycle, event).await? {
                return Err(RefusalKind::AlreadyRunning
                    .because("the queue has just changed")
                    .into());
            }
        }
    }
    // Only now, so that a stop of the chain either refuses this cycle or finds it.
    drop(link);
    pause_point::reach(&store.paths, "armed").await;

    let start = async {
        if !spec.is_unattended() && (spec.has_prompt || spec.mode == CycleMode::Resume) {
            chain::note_persons_prompt(store, &plan.binding.session_id).await?;
        }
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
        name: checked.name.clone(),
        waiting_for: waiting_for(&checked, &open),
        own_pane: target.is_callers,
    })
}

/// `send --all` returns before it has armed its cycles, and the next `send` must not overtake it.
async fn wait_for_earlier_sweep(store: &Store, agent: &AgentId) -> Result<()> {
    let began = Instant::now();
    let sends = |sweep: &Sweep| sweep.kind == SweepKind::Send;
    while let Some(sweep) = sweep_report::coming_for(&store.journal, agent, sends).await? {
        if began.elapsed() >= HANDOVER_LIMIT {
            return Err(RefusalKind::AlreadyRunning
                .because(format!(
                    "sweep {} has an earlier prompt for this agent; wait for it, or add --queue to go after it",
                    sweep.id
                ))
                .into());
        }
        tokio::time::sleep(HANDOVER_POLL).await;
    }
    Ok(())
}

/// A pause or a resume waits for an agent that is between two processes. Otherwise an agent that
/// refreshes itself in a loop could seldom be paused.
async fn check_once_back(
    store: &Store,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Checked> {
    if order::opposite_of(request.mode).is_none() {
        return checks::check(store, config, request, origin).await;
    }
    let began = Instant::now();
    let is_restart_of_pane = |cycle: &Cycle| {
        cycle.spec.mode.restarts_agent()
            && request
                .pane
                .as_ref()
                .is_some_and(|pane| cycle.address.handle().answers_to(pane))
    };
    loop {
        let may_be_restarting = store
            .journal
            .open_cycles()
            .await?
            .iter()
            .any(is_restart_of_pane);
        match checks::check(store, config, request, origin).await {
            Err(Error::Refused(Refusal {
                kind: RefusalKind::NoAgent | RefusalKind::AgentStarting,
                ..
            })) if may_be_restarting && began.elapsed() < RESTART_LIMIT => {
                tokio::time::sleep(RESTART_POLL).await
            }
            checked => return checked,
        }
    }
}

/// Refuses a cycle that an agent's chain has no room for.
async fn link_for(
    store: &Store,
    config: &Config,
    checked: &Checked,
    origin: &Origin,
) -> Result<Link> {
    let Checked {
        caller,
        spec,
        name,
        plan,
        ..
    } = checked;
    if spec.rule.is_some_and(Rule::spends_turns) {
        return Link::count_for_rule(
            store,
            config,
            Recipient {
                name,
                binding: &plan.binding,
            },
        )
        .await;
    }
    let mut link = if spec.sweep.is_some() || origin.queued.is_some() {
        Link::counted_already(store, config, caller, spec.mode).await?
    } else {
        Link::count(store, config, caller, spec.mode).await?
    };
    link.pass_on(
        &store.journal,
        config,
        Recipient {
            name,
            binding: &plan.binding,
        },
    )
    .await?;
    Ok(link)
}

/// Of a pause and a resume, the later wins.
async fn cancel_superseded(
    store: &Store,
    config: &Config,
    checked: &Checked,
    origin: &Origin,
) -> Result<()> {
    let Checked { agent, spec, .. } = checked;
    let open = store.journal.open_cycles().await?;
    if order::cancelled_by(agent, spec.mode, &open)
        .next()
        .is_none()
    {
        return Ok(());
    }
    // A request that its chain refuses must change nothing.
    drop(link_for(store, config, checked, origin).await?);
    for cycle in order::cancelled_by(agent, spec.mode, &open) {
        let event = NewEvent::plain(
            Level::Info,
            &format!("a later {} cancels this {}", spec.mode, cycle.spec.mode),
        );
        store.journal.log(Some(&cycle.id), event).await?;
        control::abort_cycle(store, cycle).await?;
    }
    Ok(())
}

/// `open` is the cycles that were armed before this one.
fn waiting_for(checked: &Checked, open: &[Cycle]) -> String {
    let Checked {
        agent, spec, pause, ..
    } = checked;
    if order::waits_for_resume(spec, pause.as_ref()) {
        return "the paused agent to be resumed".into();
    }
    // For a person's prompt we have not looked for a pause, so the earlier cycles have to tell us.
    let mut open = open.to_vec();
    open.retain(|cycle| cycle.progress.waiting_for != Some(Wait::Resume));
    match order::first_to_wait_for(agent, spec, &open, pause.as_ref()) {
        Some(earlier) if spec.when != When::Now => {
            format!(
                "the agent's earlier {}, cycle {}",
                earlier.spec.mode, earlier.id
            )
        }
        _ if checked.awaits_approval() => format!(
            "a person to run `selfcycle proceed -p {}`, since the new agent will ask {}",
            shell_words([&checked.name]),
            checked.dry_run.will_ask.join(", and ")
        ),
        _ if checked.spends_no_turn() => {
            "nothing: the agent has no work to stop or to go on with, and spends no turn".into()
        }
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
    let mut limit = HANDOVER_LIMIT;
    loop {
        let lock = locks::cycle_owner(&store.paths, &pane.address, mode)?;
        let open = store.journal.open_cycles().await?;
        let holder = open
            .iter()
            .find(|cycle| cycle.address == pane.address && cycle.spec.mode == mode);
        let may_end_soon = holder.is_none_or(|cycle| {
            cycle.commit_state != CommitState::Open || recovered.contains(&cycle.id)
        });
        // Its prompt has arrived, and the agent may be asking for its next refresh already.
        let awaits_servers =
            holder.is_some_and(|cycle| cycle.progress.waiting_for == Some(Wait::Servers));
        if awaits_servers {
            limit = SERVERS_DUE + HANDOVER_LIMIT;
        }
        match (lock, holder) {
            (Some(lock), None) => return Ok((lock, open)),
            (None, _) if may_end_soon && began.elapsed() < limit => {
                tokio::time::sleep(HANDOVER_POLL).await
            }
            (_, holder) => return Err(already_armed(pane, mode, holder).into()),
        }
    }
}

fn already_armed(pane: &PaneInfo, mode: CycleMode, holder: Option<&Cycle>) -> Refusal {
    let which = match holder {
        Some(Cycle { id, reason, .. }) if mode == CycleMode::Send => format!(
            "as cycle {id} ({reason}); wait for it, add --queue to go after it, or run `selfcycle abort {id}`"
        ),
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
