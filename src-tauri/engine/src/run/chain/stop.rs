//! `chain --stop`.

use selfcycle_cycle::{ArmedBy, CycleMode, Rule, SessionId};
use selfcycle_store::Store;
use selfcycle_store::journal::{Chain, Level, MessageState, NewEvent};
use selfcycle_store::mailbox::Mailbox;
use selfcycle_system::clock;
use selfcycle_system::config::Config;

use crate::Result;
use crate::fleet::{pane, target};
use crate::refusal::RefusalKind;
use crate::run::control;

/// Stops the chain of the pane's agent, even between two of its processes.
pub async fn in_pane(store: &Store, config: &Config, pane: &str) -> Result<()> {
    // Refuses an id that no pane has.
    target::find(Some(pane)).await?;
    let agent = pane::known_agent_in(&store.journal, pane)
        .await?
        .ok_or_else(|| {
            RefusalKind::NoAgent.because(format!(
                "there is no agent in pane {pane}; `selfcycle list` shows them"
            ))
        })?;
    let mailbox = Mailbox::open(&store.paths, &agent.session_id).await?;
    let chain =
        super::read_or_begin(&store.journal, config, &agent.session_id, &agent.name, None).await?;
    stop(store, chain, &mailbox).await
}

pub async fn of_conversation(store: &Store, session: &SessionId) -> Result<()> {
    let mailbox = Mailbox::open(&store.paths, session).await?;
    match store.journal.chain(session).await? {
        Some(chain) => stop(store, chain, &mailbox).await,
        None => Ok(()),
    }
}

/// Drops the links that have not gone yet, and refuses more until a person speaks. The turn itself
/// goes on.
async fn stop(store: &Store, mut chain: Chain, mailbox: &Mailbox) -> Result<()> {
    let mut dropped = store.journal.recent_messages(&chain.session_id).await?;
    dropped.retain(|message| message.state == MessageState::Waiting);
    for message in &mut dropped {
        message.state = MessageState::Dropped;
    }
    chain.stopped_at = Some(clock::now().0);
    let line = format!(
        "{}'s chain was stopped at {}, with {} message(s) dropped",
        chain.folder,
        chain.depth,
        dropped.len()
    );
    store
        .journal
        .save_chain(
            &chain,
            false,
            &dropped,
            &[NewEvent::plain(Level::Warn, &line)],
        )
        .await?;
    for message in &dropped {
        mailbox.discard(&message.id);
    }
    abort_links(store, &chain.session_id).await
}

/// Aborts what the conversation's agent has armed, and what other agents and rules have armed on it.
async fn abort_links(store: &Store, session: &SessionId) -> Result<()> {
    let is_its_own = |armed_by: &Option<ArmedBy>| {
        armed_by
            .as_ref()
            .and_then(ArmedBy::sender)
            .is_some_and(|sender| sender.session_id == *session)
    };
    for sweep in store.journal.open_sweeps().await? {
        if is_its_own(&sweep.armed_by) && sweep.kind.mode() != CycleMode::Pause {
            control::abort_sweep(store, &sweep).await?;
        }
    }
    let agent = store.journal.agent_on_conversation(session).await?;
    for prompt in store.journal.open_queue(None).await? {
        let is_for_it = agent.as_ref().is_some_and(|agent| agent.id == prompt.agent);
        let sender = prompt.armed_by.sender();
        if sender.is_some_and(|sender| is_for_it || sender.session_id == *session) {
            control::cancel_queued(store, &prompt.id).await?;
        }
    }
    for cycle in store.journal.open_cycles().await? {
        let is_link =
            cycle.spec.sender().is_some() || cycle.spec.rule.is_some_and(Rule::spends_turns);
        let is_on_it = cycle.binding.session_id == *session;
        if ((is_link && is_on_it) || is_its_own(&cycle.spec.armed_by))
            && cycle.spec.mode != CycleMode::Pause
        {
            control::abort_cycle(store, &cycle).await?;
        }
    }
    Ok(())
}
