//! The changes of one queued prompt's state.
//!
//! Any process may make them. Each is saved only if the prompt is still as it was read.

pub mod order;

use selfcycle_cycle::{CommitState, CycleId, CycleState};
use selfcycle_store::journal::{Cycle, Level, NewEvent, QueueState, QueuedPrompt};
use selfcycle_store::{KnownAgent, QueueFile, Store};
use selfcycle_system::process::ProcessId;

use super::pane_notice;
use crate::{Error, Result};

pub const IN_LINE: &str = "waiting in the queue";

/// A prompt whose cycles have failed this often would fail again.
const MOST_FAILURES: u32 = 5;

pub fn with_state(prompt: &QueuedPrompt, state: QueueState, reason: &str) -> QueuedPrompt {
    QueuedPrompt {
        state,
        reason: reason.into(),
        goes_first: prompt.goes_first && state != QueueState::Stuck,
        ..prompt.clone()
    }
}

/// What becomes of a prompt whose cycle has ended. `agent` is what the journal has of its agent now.
fn after_cycle(prompt: &QueuedPrompt, cycle: &Cycle, agent: Option<&KnownAgent>) -> QueuedPrompt {
    let progress = &cycle.progress;
    // Text that we left in the box could still be sent by a person, unless that process has gone.
    let may_be_in_the_box = progress.typings > 0
        && agent.is_none_or(|agent| {
            Some(agent.started_at) <= progress.typed_at
                && agent.process.is_some_and(ProcessId::is_alive)
        });
    let has_sent_nothing = cycle.commit_state == CommitState::Open
        && progress.submitter.is_none()
        && !may_be_in_the_box;
    match cycle.state {
        CycleState::Done | CycleState::Unanswered => {
            with_state(prompt, QueueState::Sent, &cycle.reason)
        }
        CycleState::Aborted => with_state(prompt, QueueState::Cancelled, &cycle.reason),
        _ if has_sent_nothing && prompt.failures + 1 < MOST_FAILURES => QueuedPrompt {
            failures: prompt.failures + 1,
            ..with_state(prompt, QueueState::Waiting, IN_LINE)
        },
        _ if has_sent_nothing => with_state(prompt, QueueState::Stuck, &cycle.reason),
        _ => {
            let why = format!("it may have arrived, in whole or in part: {}", cycle.reason);
            with_state(prompt, QueueState::Stuck, &why)
        }
    }
}

/// Brings a prompt up to date with its cycle. Returns false if there was nothing to do.
pub async fn settle(store: &Store, prompt: &QueuedPrompt) -> Result<bool> {
    let (QueueState::Sending, Some(cycle)) = (prompt.state, &prompt.cycle) else {
        return Ok(false);
    };
    let settled = match store.journal.cycle(cycle).await? {
        Some(cycle) if cycle.is_open() => return Ok(false),
        Some(cycle) => {
            let agent = store.journal.agent(&prompt.agent).await?;
            after_cycle(prompt, &cycle, agent.as_ref())
        }
        None => with_state(
            prompt,
            QueueState::Stuck,
            "it may have arrived; its cycle has gone from the journal",
        ),
    };
    save(store, &settled).await?;
    Ok(true)
}

/// The prompt, brought up to date with its cycle.
pub async fn read_settled(store: &Store, id: &CycleId) -> Result<QueuedPrompt> {
    loop {
        let prompt = store.journal.queued_prompt(id).await?.ok_or_else(|| {
            Error::Usage(format!(
                "there is no queued prompt {:?}; `selfcycle queue` shows them",
                id.as_str()
            ))
        })?;
        if !settle(store, &prompt).await? {
            return Ok(prompt);
        }
    }
}

/// Saves a new state, and tells the person if the prompt is stuck. Returns false if another change
/// came first.
pub async fn save(store: &Store, prompt: &QueuedPrompt) -> Result<bool> {
    let QueuedPrompt {
        id, name, reason, ..
    } = prompt;
    let stuck = format!(
        "the queued prompt {id} for {name} is stuck, because {reason}; `selfcycle queue send {id}` \
         sends it, and `selfcycle queue cancel {id}` drops it"
    );
    let event = match prompt.state {
        QueueState::Stuck => {
            NewEvent::plain(Level::Warn, &stuck).notice_of(CycleState::NeedsPerson)
        }
        QueueState::Sent => NewEvent::plain(Level::Info, &format!("queued prompt {id} is sent")),
        QueueState::Cancelled => {
            NewEvent::plain(Level::Warn, &format!("queued prompt {id} is cancelled"))
        }
        QueueState::Waiting | QueueState::Sending => {
            NewEvent::plain(Level::Info, &format!("queued prompt {id} is {reason}"))
        }
    };
    let events = [event.about_agent(&prompt.agent)];
    if !store.journal.update_queued(prompt, &events).await? {
        return Ok(false);
    }
    match prompt.state {
        QueueState::Sent | QueueState::Cancelled => QueueFile::discard(&store.paths, id),
        QueueState::Stuck => notify_in_pane(store, prompt, &stuck).await?,
        QueueState::Waiting | QueueState::Sending => {}
    }
    Ok(true)
}

/// With no app running, only the multiplexer can tell the person.
pub async fn notify_in_pane(store: &Store, prompt: &QueuedPrompt, text: &str) -> Result<()> {
    let is_wanted = QueueFile::load(&store.paths, &prompt.id)
        .ok()
        .is_none_or(|file| file.config.notifies(CycleState::NeedsPerson));
    let agent = store.journal.agent(&prompt.agent).await?;
    if let Some(address) = agent.and_then(|agent| agent.address).filter(|_| is_wanted) {
        pane_notice::send(&store.paths, &address, "queue", text).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::{Submitter, Time};
    use selfcycle_store::samples;

    use super::*;

    fn after(change: impl Fn(&mut Cycle, &mut KnownAgent, &mut QueuedPrompt)) -> QueueState {
        let mut cycle = samples::cycle("c1", "api", CycleState::Failed);
        cycle.commit_state = CommitState::Open;
        let mut agent = samples::known_agent("api");
        agent.process = ProcessId::of(std::process::id() as i32);
        agent.started_at = Time(10);
        let mut prompt = samples::queued_prompt("c1", "api");
        change(&mut cycle, &mut agent, &mut prompt);
        after_cycle(&prompt, &cycle, Some(&agent)).state
    }

    fn typed(cycle: &mut Cycle) {
        cycle.progress.typings = 1;
        cycle.progress.typed_at = Some(Time(20));
    }

    #[test]
    fn a_prompt_is_tried_again_only_if_it_cannot_have_arrived() {
        use QueueState::{Cancelled, Sent, Stuck, Waiting};
        assert_eq!(after(|_, _, _| {}), Waiting);
        assert_eq!(
            after(|_, _, prompt| prompt.failures = MOST_FAILURES - 1),
            Stuck
        );
        assert_eq!(
            after(|cycle, _, _| cycle.state = CycleState::Unanswered),
            Sent
        );
        assert_eq!(
            after(|cycle, _, _| cycle.state = CycleState::Aborted),
            Cancelled
        );
        assert_eq!(
            after(|cycle, _, _| cycle.commit_state = CommitState::Committed),
            Stuck
        );
        assert_eq!(
            after(|cycle, _, _| cycle.progress.submitter = Some(Submitter::Person)),
            Stuck
        );
        assert_eq!(after(|cycle, _, _| typed(cycle)), Stuck);
        let typed_into_dead_agent = |cycle: &mut Cycle, agent: &mut KnownAgent, _: &mut _| {
            typed(cycle);
            agent.process = None;
        };
        assert_eq!(after(typed_into_dead_agent), Waiting);
        let typed_before_restart = |cycle: &mut Cycle, agent: &mut KnownAgent, _: &mut _| {
            typed(cycle);
            agent.started_at = Time(30);
        };
        assert_eq!(after(typed_before_restart), Waiting);
    }
}
