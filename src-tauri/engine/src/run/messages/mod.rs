//! Messages that an agent leaves itself.

pub mod hook;
pub mod late;

use std::path::Path;

use selfcycle_agent::{AgentKind, Binding, MessageLimits};
use selfcycle_cycle::{MessageId, Time};
use selfcycle_store::journal::{Level, Message, MessageState, NewEvent};
use selfcycle_store::mailbox::{self, Mailbox};
use selfcycle_store::{Store, new_id};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::{clock, prompt};
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use ts_rs::TS;

use super::chain::{self, Caller};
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

fn refuse(kind: RefusalKind, why: &str) -> Refusal {
    kind.because(format!("the message was not stored: {why}"))
}

fn too_large(limit: usize) -> Refusal {
    refuse(
        RefusalKind::BadRequest,
        &format!(
            "it is over the limit of {} KB; put the text in a file and name that",
            limit / 1024
        ),
    )
}

/// Reads a message from a file, or from standard input for `-`.
pub fn read_file(path: &Path) -> Result<String> {
    prompt::read(path).map_err(|error| match error {
        selfcycle_system::Error::PromptTooLarge => {
            let plugins = AgentKind::VARIANTS
                .iter()
                .filter_map(|kind| kind.adapter().plugin());
            too_large(
                plugins
                    .map(|plugin| plugin.message_limits().bytes)
                    .max()
                    .unwrap_or_default(),
            )
            .into()
        }
        other => other.into(),
    })
}

/// Stores the calling agent's next turn.
pub async fn leave(store: &Store, config: &Config, text: &str) -> Result<StoredMessage> {
    let text = prompt::clean(text);
    if text.is_empty() {
        return Err(Error::Usage(
            "there is nothing to leave; give the message's text".into(),
        ));
    }
    let caller = Caller::identify(&store.journal, target::calling_agent()).await?;
    let Some((sender, binding)) = caller.armed_by.sender().zip(caller.binding.as_ref()) else {
        return Err(refuse(
            RefusalKind::NoAgent,
            "no agent is running this command; to prompt one, use `selfcycle send`",
        )
        .into());
    };
    let limits = check_deliverable(&store.paths, binding, &text)?;

    let session = &binding.session_id;
    let mailbox = Mailbox::open(&store.paths, session).await?;
    let chain =
        chain::read_or_begin(&store.journal, config, session, &sender.name, Some(binding)).await?;
    if chain.stopped_at.is_some() {
        let Refusal { kind, message, .. } = chain::stopped("this chain");
        return Err(refuse(kind, &message).into());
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
        return Err(too_large(limits.bytes));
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

pub(crate) async fn forget_before(store: &Store, time: Time) -> Result<()> {
    for session in store.journal.forget_messages_before(time).await? {
        Mailbox::open(&store.paths, &session).await?.remove_link();
    }
    mailbox::discard_before(&store.paths, time);
    Ok(())
}
