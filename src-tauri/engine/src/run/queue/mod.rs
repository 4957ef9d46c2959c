//! Each agent's queue of prompts.
//!
//! A queued prompt is a row and an owner-only file, and belongs to no pane or process. A detached
//! [`dispatcher`] arms an ordinary send for it when its turn comes.

mod adding;
pub mod dispatcher;

use selfcycle_cycle::{AgentId, ArmedBy, CycleId, Time};
use selfcycle_store::Store;
use selfcycle_store::journal::{Level, NewEvent, QueueState, QueuedPrompt};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::control::{self, Outcome};
use super::queued_prompt::order;
use super::spawner::Spawner;
use super::{history, queued_prompt, recovery};
use crate::refusal::RefusalKind;
use crate::{Error, Result};

pub use adding::{LONGEST_DELAY, MOST_PROMPTS, QueueRequest, Queued, Recipients};
pub(crate) use adding::{add, arm_or_put_first};

/// A queued prompt as people and programs see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct QueueEntry {
    pub id: CycleId,
    pub agent_id: AgentId,
    pub name: String,
    /// Its place in its agent's queue, from 1.
    pub position: usize,
    pub state: QueueState,
    /// It goes at its agent's next turn, or is being sent.
    pub is_next: bool,
    /// What it waits for, or why it is stuck.
    pub reason: String,
    /// The start of the prompt, redacted.
    pub prompt: String,
    pub armed_by: ArmedBy,
    /// Milliseconds since the Unix epoch.
    pub queued_at: i64,
    pub due_at: Option<i64>,
}

/// Which prompts a command is for.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub enum QueueSelection {
    Ids(Vec<CycleId>),
    AllOf(AgentId),
}

/// The queue of one agent, or of each in turn.
pub(crate) async fn list(
    store: &Store,
    spawner: &dyn Spawner,
    agent: Option<&AgentId>,
) -> Result<Vec<QueueEntry>> {
    // After a reboot, this may be the first command that anyone runs.
    recovery::recover_queues(store, spawner).await?;
    let prompts = store.journal.open_queue(agent).await?;
    let mut entries = Vec::new();
    for queue in prompts.chunk_by(|one, other| one.agent == other.agent) {
        for (index, prompt) in queue.iter().enumerate() {
            let reason = match prompt.state {
                QueueState::Sending => history::summary(&store.journal, &prompt.id).await?.reason,
                _ => order::reason_to_show(prompt, queue),
            };
            entries.push(QueueEntry {
                id: prompt.id.clone(),
                agent_id: prompt.agent.clone(),
                name: prompt.name.clone(),
                position: index + 1,
                state: prompt.state,
                is_next: order::next(queue, None).is_some_and(|next| next.id == prompt.id),
                reason,
                prompt: history::preview(&prompt.text),
                armed_by: prompt.armed_by.clone(),
                queued_at: prompt.queued_at.0,
                due_at: prompt.due_at.map(|at| at.0),
            });
        }
    }
    Ok(entries)
}

pub(crate) async fn cancel(
    store: &Store,
    spawner: &dyn Spawner,
    selection: &QueueSelection,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    // From the back, so that no prompt moves up and goes while the others are cancelled.
    for prompt in select(store, selection).await?.iter().rev() {
        outcomes.insert(0, control::cancel_queued(store, &prompt.id).await?);
    }
    // Taking our text out of the box takes a living watchdog.
    recovery::recover(store, spawner).await?;
    Ok(outcomes)
}

pub(crate) async fn send_next(
    store: &Store,
    spawner: &dyn Spawner,
    ids: Vec<CycleId>,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for prompt in select(store, &QueueSelection::Ids(ids)).await? {
        outcomes.push(control::send_queued_next(store, &prompt.id).await?);
    }
    recovery::recover(store, spawner).await?;
    Ok(outcomes)
}

/// Drops the old prompts of queues in which nothing can go without a word from a person.
pub(crate) async fn forget_before(store: &Store, time: Time) -> Result<()> {
    let prompts = store.journal.open_queue(None).await?;
    let queues = prompts.chunk_by(|one, other| one.agent == other.agent);
    for queue in queues.filter(|queue| !order::needs_dispatcher(queue)) {
        // All or none, or the prompts behind a stuck prompt would go.
        if queue
            .iter()
            .all(|prompt| prompt.due_at.unwrap_or(prompt.queued_at) < time)
        {
            for prompt in queue.iter().rev() {
                control::cancel_queued(store, &prompt.id).await?;
            }
        }
    }
    Ok(())
}

/// `position` counts from 1. Returns the agent whose queue it is.
pub(crate) async fn move_to(
    store: &Store,
    spawner: &dyn Spawner,
    id: &CycleId,
    position: usize,
) -> Result<AgentId> {
    let prompt = queued_prompt::read_settled(store, id).await?;
    let can_go_back = history::summary(&store.journal, id).await?.can_abort;
    if prompt.ended_at.is_some() || !can_go_back {
        return Err(RefusalKind::NothingToDo
            .because(format!("prompt {id} has left the queue of {}", prompt.name))
            .into());
    }
    let index = position
        .checked_sub(1)
        .ok_or_else(|| Error::Usage("the first place in a queue is 1".into()))?;
    let message = format!("queued prompt {id} is moved to place {position}");
    let event = NewEvent::plain(Level::Info, &message).about_agent(&prompt.agent);
    store.journal.move_queued(&prompt, index, event).await?;
    recovery::recover_queues(store, spawner).await?;
    Ok(prompt.agent)
}

/// Fails before anything is changed if an id is unknown.
async fn select(store: &Store, selection: &QueueSelection) -> Result<Vec<QueuedPrompt>> {
    match selection {
        QueueSelection::AllOf(agent) => Ok(store.journal.open_queue(Some(agent)).await?),
        QueueSelection::Ids(ids) => {
            let mut prompts = Vec::new();
            for id in ids {
                prompts.push(queued_prompt::read_settled(store, id).await?);
            }
            Ok(prompts)
        }
    }
}
