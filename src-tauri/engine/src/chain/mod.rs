//! Messages that an agent leaves itself. Those that follow one another are a chain.

pub mod hook;

use std::time::Duration;

use selfcycle_cycle::Time;
use selfcycle_store::journal::{Chain, Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox::{self, Mailbox};
use selfcycle_system::clock;
use selfcycle_system::redact::Redactor;
use serde::Serialize;

use crate::{Config, Engine, Error, Result, fleet, prompt};

const MAX_BYTES: usize = 50 * 1024;
/// Claude Code takes only eight in a row with no tool call between them, and drops the ninth.
const MOST_WAITING: u32 = 5;
/// Covers every one that is not settled, since they are handed over in order.
const RECENT: u32 = 20;

#[derive(Debug, Serialize)]
pub struct StoredMessage {
    pub message: String,
    /// The place that it will have in its chain.
    pub depth: u32,
    pub max_depth: u32,
    /// It is kept, and not handed over at this turn's end.
    pub over_limit: bool,
}

impl Engine {
    /// Stores the calling agent's next turn.
    pub async fn leave_message(&self, config: &Config, text: &str) -> Result<StoredMessage> {
        let text = prompt::clean(text);
        if text.is_empty() {
            return Err(Error::Usage(
                "there is nothing to leave; give the message's text".into(),
            ));
        }
        let refuse = |why: &str| Error::Refused(format!("the message was not stored: {why}"));
        if text.len() > MAX_BYTES {
            return Err(refuse(
                "it is over the limit of 50 KB (51,200 bytes); put the text in a file and name that",
            ));
        }
        let agent = fleet::calling_agent();
        let binding = agent.as_ref().and_then(|agent| agent.binding.as_ref());
        let binding = binding.ok_or_else(|| {
            refuse("no agent is running this command; to prompt one, use `selfcycle send`")
        })?;
        if let Some(why) = binding.kind.adapter().hook_obstacle(binding) {
            return Err(refuse(&why));
        }
        let session = &binding.session_id;
        if mailbox::state_of(&self.paths, session)
            .is_some_and(|state| state != self.paths.state && state.exists())
        {
            return Err(refuse(
                "this conversation's chain is under another SELFCYCLE_HOME; use the same one",
            ));
        }

        let mailbox = Mailbox::open(&self.paths, session)?;
        let mut chain = self.chain(session).await?.unwrap_or_default();
        // Esc runs no hook, so a stop can outlast its turn.
        chain.stopped_at.take_if(|stopped| {
            agent.as_ref().and_then(|agent| agent.prompted_at) > Some(Time(*stopped))
        });
        if chain.stopped_at.is_some() {
            return Err(refuse(
                "a person has stopped this chain; say where things stand, and end your turn",
            ));
        } else if chain.waiting >= MOST_WAITING {
            return Err(refuse(&format!(
                "{MOST_WAITING} are waiting already; end your turn to get the first"
            )));
        }
        let (id, redactor) = (format!("{:08x}", fastrand::u32(..)), binding.redactor());
        let folder = binding.summary(None).folder_name().into();
        let chain = Chain {
            session_id: session.clone(),
            folder,
            max_depth: config.max_depth(),
            ..chain
        };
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
        mailbox.put(&self.paths, &id, &text)?;
        let entry = NewEvent::new(
            &redactor,
            Level::Info,
            &format!("{} left itself message {id}", chain.folder),
        );
        self.journal
            .save_chain(&chain, false, &[message], &[entry])
            .await
            .inspect_err(|_| mailbox.discard(&id))?;
        let depth = chain.depth + chain.waiting + 1;
        Ok(StoredMessage {
            message: id,
            depth,
            max_depth: chain.max_depth,
            over_limit: depth > chain.max_depth,
        })
    }

    /// Those of one pane's agent. With no pane: the calling agent's, or outside an agent every agent's.
    pub async fn chains_of(&self, pane: Option<&str>) -> Result<Vec<(String, Chain)>> {
        let (chains, conversations) = (self.chains().await?, fleet::conversations(pane).await?);
        let of = |session: &str| {
            chains
                .iter()
                .find(|chain| chain.session_id == session)
                .cloned()
        };
        Ok(conversations
            .into_iter()
            .filter_map(|(pane, binding)| Some((pane, of(&binding.session_id)?)))
            .collect())
    }

    pub async fn chains(&self) -> Result<Vec<Chain>> {
        Ok(self.journal.chains().await?)
    }

    /// The conversation's latest, oldest first.
    pub async fn messages(&self, session: &str) -> Result<Vec<Message>> {
        Ok(self.journal.messages(session, RECENT).await?)
    }

    /// Drops what waits, and refuses more until the turn has ended. The turn itself goes on.
    pub async fn stop_chain(&self, session: &str) -> Result<()> {
        let mailbox = Mailbox::open(&self.paths, session)?;
        let Some(chain) = self.chain(session).await? else {
            return Ok(());
        };
        let mut dropped = self.messages(session).await?;
        dropped.retain(|message| message.state == MessageState::Waiting);
        dropped
            .iter_mut()
            .for_each(|message| message.state = MessageState::Dropped);
        let (redactor, folder) = (Redactor::default(), &chain.folder);
        let line = format!(
            "{folder}'s chain of messages was stopped at {}, with {} dropped",
            chain.depth,
            dropped.len()
        );
        let chain = Chain {
            stopped_at: Some(clock::now().0),
            ..chain
        };
        self.journal
            .save_chain(
                &chain,
                false,
                &dropped,
                &[NewEvent::new(&redactor, Level::Warn, &line)],
            )
            .await?;
        dropped
            .iter()
            .for_each(|message| mailbox.discard(&message.id));
        Ok(())
    }

    async fn chain(&self, session: &str) -> Result<Option<Chain>> {
        Ok(self
            .chains()
            .await?
            .into_iter()
            .find(|chain| chain.session_id == session))
    }

    pub(crate) async fn prune_messages(&self, before: Time, kept: Duration) -> Result<()> {
        for session in self.journal.forget_messages_before(before).await? {
            Mailbox::open(&self.paths, &session)?.close();
        }
        mailbox::discard_older_than(&self.paths, kept);
        Ok(())
    }
}
