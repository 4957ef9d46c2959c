//! Messages that an agent leaves itself. Messages that follow one another are a chain.

pub mod hook;

use selfcycle_agent::{Binding, MessageLimits};
use selfcycle_cycle::{MessageId, SessionId, Time};
use selfcycle_store::journal::{Chain, Journal, Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox::{self, Mailbox};
use selfcycle_store::{Store, new_id};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::{clock, prompt};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fleet::target;
use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct StoredMessage {
    pub message: MessageId,
    /// The place that the message will have in its chain.
    pub depth: u32,
    pub max_depth: u32,
    /// The chain has reached its limit, so the message is not handed over at the end of this turn.
    pub over_limit: bool,
}

/// A live agent's chain, with its latest messages.
#[derive(Debug, Serialize, Deserialize, TS)]
pub struct ChainReport {
    pub pane: String,
    #[serde(flatten)]
    pub chain: Chain,
    pub messages: Vec<Message>,
}

fn refuse(kind: RefusalKind, why: &str) -> Refusal {
    kind.because(format!("the message was not stored: {why}"))
}

/// Stores the calling agent's next turn.
pub async fn leave(store: &Store, config: &Config, text: &str) -> Result<StoredMessage> {
    let text = prompt::clean(text);
    if text.is_empty() {
        return Err(Error::Usage(
            "there is nothing to leave; give the message's text".into(),
        ));
    }
    let agent = target::calling_agent();
    let Some((agent, binding)) = agent
        .as_ref()
        .and_then(|agent| Some((agent, agent.binding.as_ref()?)))
    else {
        return Err(refuse(
            RefusalKind::NoAgent,
            "no agent is running this command; to prompt one, use `selfcycle send`",
        )
        .into());
    };
    let limits = check_deliverable(&store.paths, binding, &text)?;

    let session = &binding.session_id;
    let mailbox = Mailbox::open(&store.paths, session).await?;
    let mut chain = store.journal.chain(session).await?.unwrap_or_default();
    if let Some(stopped_at) = chain.stopped_at {
        // The hook clears a stop at the turn's end. Esc runs no hook, so a newer prompt clears it
        // too.
        if agent.prompted_at <= Some(Time(stopped_at)) {
            return Err(refuse(
                RefusalKind::BadRequest,
                "a person has stopped this chain; say where things stand, and end your turn",
            )
            .into());
        }
        chain.stopped_at = None;
    }
    if chain.waiting >= limits.waiting {
        return Err(refuse(
            RefusalKind::BadRequest,
            &format!(
                "{} are waiting already; end your turn to get the first",
                limits.waiting
            ),
        )
        .into());
    }

    let id: MessageId = new_id();
    let redactor = binding.redactor();
    chain.session_id = session.clone();
    chain.folder = match store.journal.agent_with_process(agent.process.id).await? {
        Some(known) => known.name,
        None => binding
            .summary_with_redactor(None, &redactor)
            .folder_name()
            .into(),
    };
    chain.max_depth = config.max_depth();
    let message = Message {
        id: id.clone(),
        session_id: session.clone(),
        text: redactor.redact(&text),
        state: MessageState::Waiting,
        left_at: clock::now().0,
        depth: None,
        handed_at: None,
        cursor: None,
    };
    mailbox.put(&store.paths, &id, &text)?;
    let event = NewEvent::new(
        &redactor,
        Level::Info,
        &format!("{} left itself message {id}", chain.folder),
    );
    if let Err(error) = store
        .journal
        .save_chain(&chain, false, &[message], &[event])
        .await
    {
        mailbox.discard(&id);
        return Err(error.into());
    }
    let depth = chain.depth + chain.waiting + 1;
    Ok(StoredMessage {
        message: id,
        depth,
        max_depth: chain.max_depth,
        over_limit: depth > chain.max_depth,
    })
}

/// Fails unless the agent's hook would find this text, and hand it over whole.
fn check_deliverable(
    paths: &Paths,
    binding: &Binding,
    text: &str,
) -> Result<MessageLimits, Refusal> {
    let Some(plugin) = binding.kind.adapter().plugin() else {
        return Err(refuse(
            RefusalKind::Unsupported,
            "this kind of agent has no hook; use `selfcycle send`",
        ));
    };
    let limits = plugin.message_limits();
    if text.len() > limits.bytes {
        return Err(refuse(
            RefusalKind::BadRequest,
            &format!(
                "it is over the limit of {} KB; put the text in a file and name that",
                limits.bytes / 1024
            ),
        ));
    }
    if let Some(why) = plugin.hook_obstacle(binding) {
        return Err(refuse(RefusalKind::Unsupported, &why));
    }
    let state_folder = mailbox::state_folder_of(paths, &binding.session_id);
    if state_folder.is_some_and(|folder| folder != paths.state && folder.exists()) {
        return Err(refuse(
            RefusalKind::BadRequest,
            "this conversation's chain is under another SELFCYCLE_HOME; use the same one",
        ));
    }
    Ok(limits)
}

/// The chain of one pane's agent. With no pane: the calling agent's, or outside an agent every
/// agent's.
pub async fn report(journal: &Journal, pane: Option<&str>) -> Result<Vec<ChainReport>> {
    let mut reports = Vec::new();
    for (pane, binding) in target::conversations(pane).await? {
        if let Some(chain) = journal.chain(&binding.session_id).await? {
            reports.push(ChainReport {
                pane,
                chain,
                messages: journal.recent_messages(&binding.session_id).await?,
            });
        }
    }
    Ok(reports)
}

/// Drops the waiting messages, and refuses more until the turn has ended. The turn itself goes on.
pub async fn stop_chain(store: &Store, session: &SessionId) -> Result<()> {
    let mailbox = Mailbox::open(&store.paths, session).await?;
    let Some(mut chain) = store.journal.chain(session).await? else {
        return Ok(());
    };
    let mut dropped = store.journal.recent_messages(session).await?;
    dropped.retain(|message| message.state == MessageState::Waiting);
    for message in &mut dropped {
        message.state = MessageState::Dropped;
    }
    chain.stopped_at = Some(clock::now().0);
    let line = format!(
        "{}'s chain of messages was stopped at {}, with {} dropped",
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
    Ok(())
}

pub(crate) async fn forget_before(store: &Store, time: Time) -> Result<()> {
    for session in store.journal.forget_messages_before(time).await? {
        Mailbox::open(&store.paths, &session).await?.remove_link();
    }
    mailbox::discard_before(&store.paths, time);
    Ok(())
}
