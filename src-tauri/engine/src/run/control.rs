//! Aborting a cycle or a sweep, and ending a cycle's hold.

use selfcycle_cycle::{AgentId, CommitState, CycleId, CycleState, Progress, SweepId, Work};
use selfcycle_store::journal::{
    Abort, Cycle, Journal, Level, NewEvent, Proceed, QueueState, QueuedPrompt, Sweep,
};
use selfcycle_store::{Plan, Store, SweepPlan};
use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::spawner::Spawner;
use super::{history, queued_prompt, recovery};
use crate::fleet::whereabouts::{Tracker, Whereabouts};
use crate::fleet::{pause, target};
use crate::{Error, Result};

const TAKING_TEXT_BACK: &str = "\
    aborted; we will not send the prompt, and take our text out of the input box. If any stays \
    there, clear it before you press Enter";

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Selection {
    /// The cycle with this id. For an abort, the id may also be a sweep's.
    Id(String),
    /// The open cycles of this pane.
    Pane(String),
    /// The open cycles of this agent.
    Agent(AgentId),
    /// The open cycles of the calling agent's pane.
    OwnPane,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Outcome {
    /// The id of the cycle, or of the sweep.
    pub cycle: String,
    /// The agent's name. Null for a sweep.
    pub name: Option<String>,
    /// The request took effect.
    pub ok: bool,
    pub message: String,
}

impl Outcome {
    fn accepted(id: &impl ToString, message: &str) -> Outcome {
        Outcome {
            cycle: id.to_string(),
            name: None,
            ok: true,
            message: message.into(),
        }
    }

    fn rejected(id: &impl ToString, message: &str) -> Outcome {
        Outcome {
            ok: false,
            ..Outcome::accepted(id, message)
        }
    }

    fn for_agent(self, name: &str) -> Outcome {
        Outcome {
            name: Some(name.into()),
            ..self
        }
    }
}

pub async fn abort(
    store: &Store,
    spawner: &dyn Spawner,
    selection: &Selection,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    if let Selection::Id(id) = selection
        && let Some(sweep) = store.journal.sweep(&id.as_str().into()).await?
    {
        outcomes.push(abort_sweep(store, &sweep).await?);
    } else if let Some(prompt) = selected_prompt(&store.journal, selection).await? {
        outcomes.push(cancel_queued(store, &prompt.id).await?);
    } else {
        for cycle in select(&store.journal, selection).await? {
            outcomes.push(abort_cycle(store, &cycle).await?);
        }
    }
    // Bringing an agent back, or erasing our text, takes a living watchdog.
    recovery::recover(store, spawner).await?;
    Ok(outcomes)
}

pub async fn proceed(
    store: &Store,
    spawner: &dyn Spawner,
    selection: &Selection,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    let cycles = match selected_prompt(&store.journal, selection).await? {
        Some(QueuedPrompt {
            state: QueueState::Sending,
            cycle: Some(cycle),
            ..
        }) => vec![history::require_cycle(&store.journal, &cycle).await?],
        Some(prompt) => {
            outcomes.push(send_queued_next(store, &prompt.id).await?);
            Vec::new()
        }
        None => select(&store.journal, selection).await?,
    };
    for cycle in cycles {
        let id = &cycle.id;
        if cycle.progress.would_end.contains(&Work::Rewind.to_string())
            && target::is_called_by_agent()
        {
            outcomes.push(Outcome::rejected(id, "only a person can give up a rewind; ask the user to run this command in a terminal").for_agent(&cycle.name));
            continue;
        }
        let outcome = match store.journal.proceed(id).await? {
            Proceed::Accepted if cycle.progress.is_typed() => Outcome::accepted(
                id,
                "no longer waiting for the turn; it still never types over a draft or a dialog",
            ),
            Proceed::Accepted if cycle.progress.would_end.is_empty() => Outcome::accepted(
                id,
                "no longer holding; the restart cuts off whatever is running",
            ),
            Proceed::Accepted => {
                let work = cycle.progress.would_end.join(", and ");
                Outcome::accepted(id, &format!("no longer holding; the restart ends {work}"))
            }
            Proceed::NotHolding => {
                let state = format!("not holding ({}: {})", cycle.state, cycle.reason);
                Outcome::rejected(id, &state)
            }
            Proceed::BehindActingCycle(other) => {
                let advice = format!(
                    "cycle {other} is acting on this agent; wait for it or abort it, \
                     then proceed again"
                );
                Outcome::rejected(id, &advice)
            }
        };
        outcomes.push(outcome.for_agent(&cycle.name));
        Plan::wake(&store.paths, id);
    }
    recovery::recover(store, spawner).await?;
    Ok(outcomes)
}

pub(crate) async fn abort_cycle(store: &Store, cycle: &Cycle) -> Result<Outcome> {
    let id = &cycle.id;
    let outcome = match store.journal.abort(id).await? {
        Some(Abort::Ended) => {
            Plan::discard(&store.paths, id);
            // A living watchdog clears its own status line.
            if !cycle.watchdog.is_some_and(ProcessId::is_alive) {
                let _ = cycle.address.handle().clear_status(id).await;
            }
            let ended = history::require_cycle(&store.journal, id).await?;
            Outcome::accepted(id, &format!("aborted; {}", ended.reason))
        }
        Some(Abort::Accepted) => Outcome::accepted(id, what_follows_abort(&cycle.progress)),
        Some(Abort::AlreadyOver(CycleState::Aborted)) => Outcome::accepted(id, "already aborted"),
        Some(Abort::AlreadyOver(state)) => {
            Outcome::rejected(id, &format!("too late to abort: it has ended as {state}"))
        }
        Some(Abort::TooLate) | None => {
            Outcome::rejected(id, "too late to abort: it has committed to deliver")
        }
    };
    Plan::wake(&store.paths, id);
    if let Some(sweep) = &cycle.spec.sweep {
        SweepPlan::wake(&store.paths, sweep);
    }
    Ok(outcome.for_agent(&cycle.name))
}

/// The prompt that the selection names, if that is still in its queue.
async fn selected_prompt(journal: &Journal, selection: &Selection) -> Result<Option<QueuedPrompt>> {
    let Selection::Id(id) = selection else {
        return Ok(None);
    };
    let prompt = journal.queued_prompt(&id.as_str().into()).await?;
    Ok(prompt
        .filter(|prompt| prompt.ended_at.is_none() || prompt.cycle.as_ref() != Some(&prompt.id)))
}

/// Takes a prompt out of its queue, unless its cycle has committed to deliver.
pub(crate) async fn cancel_queued(store: &Store, id: &CycleId) -> Result<Outcome> {
    loop {
        let prompt = queued_prompt::read_settled(store, id).await?;
        let mut message = "cancelled; it will not be sent".to_owned();
        match (prompt.state, &prompt.cycle) {
            (QueueState::Sent, _) => {
                return Ok(
                    Outcome::rejected(id, "too late to cancel: it has been sent")
                        .for_agent(&prompt.name),
                );
            }
            (QueueState::Cancelled, _) => {
                return Ok(Outcome::accepted(id, &message).for_agent(&prompt.name));
            }
            (QueueState::Sending, Some(cycle)) => {
                let cycle = history::require_cycle(&store.journal, cycle).await?;
                let outcome = abort_cycle(store, &cycle).await?;
                if !outcome.ok && !cycle.is_open() {
                    continue;
                } else if !outcome.ok {
                    return Ok(outcome);
                } else if !cycle.progress.untouched() {
                    message = outcome.message;
                }
            }
            _ => {}
        }
        let cancelled = queued_prompt::with_state(&prompt, QueueState::Cancelled, &message);
        if queued_prompt::save(store, &cancelled).await? {
            return Ok(Outcome::accepted(id, &message).for_agent(&prompt.name));
        }
    }
}

/// Has a prompt go at its agent's next turn, though it is stuck or its time has not come.
pub(crate) async fn send_queued_next(store: &Store, id: &CycleId) -> Result<Outcome> {
    loop {
        let prompt = queued_prompt::read_settled(store, id).await?;
        let outcome = match prompt.state {
            QueueState::Sent => Outcome::rejected(id, "it has been sent already"),
            QueueState::Cancelled => Outcome::rejected(id, "it has been cancelled"),
            QueueState::Sending => Outcome::accepted(id, "it is being sent"),
            QueueState::Waiting | QueueState::Stuck => {
                let located = Tracker::new(prompt.agent.clone()).locate(store).await?;
                let when = match (&located.whereabouts, located.binding()) {
                    (Whereabouts::Exited, _) => {
                        let advice = format!(
                            "its agent has exited; resume the conversation {} in a pane first",
                            located.known.session_id
                        );
                        return Ok(Outcome::rejected(id, &advice).for_agent(&prompt.name));
                    }
                    (Whereabouts::Lost, _) => "it goes once the agent is restored",
                    (_, Some(binding)) if pause::of(&store.journal, binding).await?.is_some() => {
                        "it goes once the agent is resumed"
                    }
                    _ => "it goes at the agent's next turn",
                };
                let next = QueuedPrompt {
                    goes_first: true,
                    failures: 0,
                    dispatcher_deaths: 0,
                    ..queued_prompt::with_state(&prompt, QueueState::Waiting, "first in the queue")
                };
                if !queued_prompt::save(store, &next).await? {
                    continue;
                }
                Outcome::accepted(id, when)
            }
        };
        return Ok(outcome.for_agent(&prompt.name));
    }
}

fn what_follows_abort(progress: &Progress) -> &'static str {
    if progress.enters > 0 {
        "aborted; the compaction or pause goes on, but nothing follows it"
    } else if progress.is_typed() {
        TAKING_TEXT_BACK
    } else {
        "aborted; the agent comes back, and the prompt will not be sent"
    }
}

pub(crate) async fn abort_sweep(store: &Store, sweep: &Sweep) -> Result<Outcome> {
    let id = &sweep.id;
    if sweep.ended_at.is_some() {
        return Ok(if sweep.aborted {
            Outcome::accepted(id, "already aborted")
        } else {
            Outcome::rejected(id, "too late to abort: the sweep has ended")
        });
    }
    store
        .journal
        .abort_sweep(
            id,
            NewEvent::plain(Level::Warn, &format!("sweep {id} is aborted")),
        )
        .await?;
    let too_late = abort_cycles_of(store, id).await?;
    SweepPlan::wake(&store.paths, id);
    Ok(match too_late {
        0 => Outcome::accepted(id, "aborted; no more agents are touched"),
        _ => Outcome::accepted(
            id,
            &format!(
                "aborted; {too_late} had committed and will finish, and no more agents are touched"
            ),
        ),
    })
}

/// Aborts the sweep's open cycles. Returns how many had already committed to deliver.
pub(crate) async fn abort_cycles_of(store: &Store, sweep: &SweepId) -> Result<usize> {
    let mut too_late = 0;
    for cycle in store
        .journal
        .cycles_of_sweep(sweep)
        .await?
        .iter()
        .filter(|cycle| cycle.is_open())
    {
        let is_aborted = match cycle.commit_state {
            CommitState::Open => abort_cycle(store, cycle).await?.ok,
            CommitState::Aborted => true,
            CommitState::Committed => false,
        };
        if !is_aborted {
            too_late += 1;
        }
    }
    Ok(too_late)
}

async fn select(journal: &Journal, selection: &Selection) -> Result<Vec<Cycle>> {
    match selection {
        Selection::Id(id) => Ok(vec![
            history::require_cycle(journal, &id.as_str().into()).await?,
        ]),
        Selection::Pane(id) => open_cycles_of_pane(journal, id).await,
        Selection::Agent(agent) => {
            let mut cycles = journal.open_cycles().await?;
            cycles.retain(|cycle| cycle.agent == *agent);
            Ok(cycles)
        }
        Selection::OwnPane => {
            let own = target::find(None).await?.pane.address;
            let mut cycles = journal.open_cycles().await?;
            cycles.retain(|cycle| cycle.address == own);
            Ok(cycles)
        }
    }
}

/// Goes by the journal first, so that an abort works while the multiplexer does not answer.
async fn open_cycles_of_pane(journal: &Journal, id: &str) -> Result<Vec<Cycle>> {
    let mut cycles = journal.open_cycles().await?;
    let is_named = |cycle: &Cycle| cycle.address.handle().answers_to(id);
    // Only the multiplexer knows a pane's alias.
    if !cycles.is_empty()
        && !cycles.iter().any(is_named)
        && let Ok(target) = target::find(Some(id)).await
    {
        cycles.retain(|cycle| cycle.address == target.pane.address);
        return Ok(cycles);
    }
    cycles.retain(is_named);
    // A cycle is armed under a longer id only if another server has a pane with the same short id.
    let may_be_another_pane = |cycle: &Cycle| {
        let pane = cycle.address.handle();
        pane.is_pinned_by(&cycle.pane) && !pane.is_pinned_by(id)
    };
    if cycles
        .iter()
        .any(|cycle| cycle.address != cycles[0].address || may_be_another_pane(cycle))
    {
        return Err(Error::Usage(
            "panes of several servers go by that id; name the cycle (`selfcycle status` shows \
             them)"
                .into(),
        ));
    }
    Ok(cycles)
}
