//! The one brake on everything that agents set going by themselves.
//!
//! Each conversation has a chain, whose links are its messages, the cycles that agents arm, and the
//! cycles in which a rule spends its turns. The chain has a limit, a person can stop it, and it starts
//! again when a person speaks.
//!
//! Hold an open `Mailbox` from reading a chain until the chain is saved.

pub(crate) mod counting;
pub mod report;
pub mod stop;

use std::time::Duration;

use selfcycle_agent::{Binding, LiveAgent, Transcript};
use selfcycle_cycle::{ArmedBy, CycleMode, CycleState, Sender, SessionId};
use selfcycle_store::Store;
use selfcycle_store::journal::{Chain, Journal, Level, Message, NewEvent};
use selfcycle_store::mailbox::Mailbox;
use selfcycle_system::clock;
use selfcycle_system::config::Config;

use self::counting::Brake;
use crate::Result;
use crate::fleet::target;
use crate::refusal::{Refusal, RefusalKind};

const TRANSCRIPT_POLL: Duration = Duration::from_millis(10);

/// Whoever is running this command.
pub(crate) struct Caller {
    pub armed_by: ArmedBy,
    /// The conversation of a calling agent.
    pub binding: Option<Binding>,
}

impl Caller {
    /// For an author that is known without a look at the processes.
    pub fn known(armed_by: ArmedBy) -> Caller {
        Caller {
            armed_by,
            binding: None,
        }
    }

    /// `agent` is the agent that this process runs under.
    pub async fn identify(journal: &Journal, agent: Option<LiveAgent>) -> Result<Caller> {
        if let Some(caller) = target::remote_caller() {
            return Ok(Caller::known(caller.clone()));
        }
        let Some(agent) = agent else {
            return Ok(Caller::known(ArmedBy::Person));
        };
        let process = agent.process.id;
        let known = journal.agent_with_process(process).await?;
        if let Some(binding) = &agent.binding
            && journal.chain(&binding.session_id).await?.is_some()
        {
            wait_for_own_prompt(&agent, binding).await;
        }
        let binding = agent.binding;
        let by_pid = format!("pid-{}", process.pid);
        let name = match (&known, &binding) {
            (Some(known), _) => known.name.clone(),
            (None, Some(binding)) => binding.summary(None).folder_name().into(),
            (None, None) => by_pid.clone(),
        };
        let sender = Sender {
            agent_id: known.map(|known| known.id),
            name,
            session_id: binding
                .as_ref()
                .map_or(by_pid.into(), |binding| binding.session_id.clone()),
        };
        Ok(Caller {
            armed_by: ArmedBy::Agent(sender),
            binding,
        })
    }
}

/// The prompt that began the agent's turn may be a person's, and may not be on disk yet. It is there
/// once a later call of a tool is, such as the call that runs us.
async fn wait_for_own_prompt(agent: &LiveAgent, binding: &Binding) {
    let Some(prompted_at) = agent.prompted_at else {
        return;
    };
    let is_saved = || {
        binding
            .transcript()
            .and_then(|transcript| transcript.last_tool_call()?.at)
            >= Some(prompted_at)
    };
    let may_yet_come =
        || (prompted_at..prompted_at + agent.kind.timings().transcript_lag).contains(&clock::now());
    while may_yet_come() && !is_saved() {
        tokio::time::sleep(TRANSCRIPT_POLL).await;
    }
}

/// The conversation's chain, started afresh if a person has spoken since its last change.
pub(crate) async fn read(
    journal: &Journal,
    session: &SessionId,
    transcript: Option<&dyn Transcript>,
) -> Result<Option<Chain>> {
    let Some(mut chain) = journal.chain(session).await? else {
        return Ok(None);
    };
    if let Some(at) = transcript
        .and_then(|transcript| transcript.person_spoke_after(counting::last_change(&chain)))
    {
        counting::person_spoke(&mut chain, at);
    }
    Ok(Some(chain))
}

/// Like [`read`], with a new chain for a conversation that has none.
pub(crate) async fn read_or_begin(
    journal: &Journal,
    config: &Config,
    session: &SessionId,
    name: &str,
    binding: Option<&Binding>,
) -> Result<Chain> {
    let transcript = binding.and_then(Binding::transcript);
    let chain = read(journal, session, transcript.as_deref())
        .await?
        .unwrap_or_else(|| Chain {
            session_id: session.clone(),
            began_at: clock::now(),
            linked_at: clock::now(),
            ..Chain::default()
        });
    Ok(Chain {
        folder: name.into(),
        max_depth: config.max_depth(),
        ..chain
    })
}

/// What arming a cycle or a sweep does to chains. No chain can change until this is saved or dropped.
#[derive(Default)]
pub(crate) struct Link {
    chains: Vec<Chain>,
    _mailbox: Option<Mailbox>,
}

/// The agent that a cycle is for.
pub(crate) struct Recipient<'a> {
    pub name: &'a str,
    pub binding: &'a Binding,
}

impl Link {
    /// Counts a cycle or a sweep toward the calling agent's chain, or refuses it. A pause only slows
    /// things down, so it never counts.
    pub async fn count(
        store: &Store,
        config: &Config,
        caller: &Caller,
        mode: CycleMode,
    ) -> Result<Link> {
        // The caller's own machine has counted this, and only that machine sees a person speak to the caller.
        if target::remote_caller().is_some() {
            return Link::counted_already(store, config, caller, mode).await;
        }
        let (mut link, Some(mut chain)) = Link::open(store, config, caller, mode).await? else {
            return Ok(Link::default());
        };
        match counting::add_cycle(&mut chain, clock::now()) {
            Ok(()) => link.chains.push(chain),
            Err(Brake::Stopped) => return Err(stopped("this chain").into()),
            Err(Brake::AtLimit) => return Err(at_limit(store, &chain).await.into()),
        }
        Ok(link)
    }

    /// Counts a rule's cycle toward the chain of the agent that gets the cycle, or refuses it.
    pub async fn count_for_rule(
        store: &Store,
        config: &Config,
        recipient: Recipient<'_>,
    ) -> Result<Link> {
        let Recipient { name, binding } = recipient;
        let session = &binding.session_id;
        let mailbox = Mailbox::open(&store.paths, session).await?;
        let mut chain = read_or_begin(&store.journal, config, session, name, Some(binding)).await?;
        counting::add_cycle(&mut chain, clock::now()).map_err(|brake| {
            RefusalKind::ChainStopped.because(match brake {
                Brake::Stopped => "a person has stopped its chain".into(),
                Brake::AtLimit => format!(
                    "it has gone on {} times with no word from a person, which is the limit",
                    chain.max_depth
                ),
            })
        })?;
        Ok(Link {
            chains: vec![chain],
            _mailbox: Some(mailbox),
        })
    }

    /// For a cycle of a sweep or of a queued prompt, which was counted when it was asked for.
    pub async fn counted_already(
        store: &Store,
        config: &Config,
        caller: &Caller,
        mode: CycleMode,
    ) -> Result<Link> {
        let (mut link, chain) = Link::open(store, config, caller, mode).await?;
        link.chains.extend(chain);
        Ok(link)
    }

    async fn open(
        store: &Store,
        config: &Config,
        caller: &Caller,
        mode: CycleMode,
    ) -> Result<(Link, Option<Chain>)> {
        let Some(sender) = caller
            .armed_by
            .sender()
            .filter(|_| mode != CycleMode::Pause)
        else {
            return Ok((Link::default(), None));
        };
        let mailbox = Mailbox::open(&store.paths, &sender.session_id).await?;
        let chain = read_or_begin(
            &store.journal,
            config,
            &sender.session_id,
            &sender.name,
            caller.binding.as_ref(),
        )
        .await?;
        Ok((
            Link {
                chains: Vec::new(),
                _mailbox: Some(mailbox),
            },
            Some(chain),
        ))
    }

    /// Extends the sender's chain to the agent that gets the cycle.
    pub async fn pass_on(
        &mut self,
        journal: &Journal,
        config: &Config,
        recipient: Recipient<'_>,
    ) -> Result<()> {
        let Recipient { name, binding } = recipient;
        let Some(sender) = self
            .chains
            .first()
            .filter(|sender| sender.session_id != binding.session_id)
        else {
            return Ok(());
        };
        let mut chain =
            read_or_begin(journal, config, &binding.session_id, name, Some(binding)).await?;
        counting::pass_on(sender, &mut chain, clock::now())
            .map_err(|_| stopped(&format!("the chain of {name}")))?;
        self.chains.push(chain);
        Ok(())
    }

    pub async fn save(&self, journal: &Journal) -> Result<()> {
        for chain in &self.chains {
            journal.save_chain(chain, false, &[], &[]).await?;
        }
        Ok(())
    }
}

/// For a prompt that a person sends through us. Its tag hides from the transcript that it is a person's.
pub(crate) async fn note_persons_prompt(store: &Store, session: &SessionId) -> Result<()> {
    if store.journal.chain(session).await?.is_none() {
        return Ok(());
    }
    let _mailbox = Mailbox::open(&store.paths, session).await?;
    if let Some(mut chain) = store.journal.chain(session).await? {
        counting::person_spoke(&mut chain, clock::now());
        store.journal.save_chain(&chain, false, &[], &[]).await?;
    }
    Ok(())
}

/// The messages that are waiting, or whose turn has not ended.
pub(crate) async fn open_messages(journal: &Journal, session: &SessionId) -> Result<Vec<Message>> {
    let mut messages = journal.recent_messages(session).await?;
    messages.retain(Message::is_open);
    Ok(messages)
}

pub(crate) fn stopped(which_chain: &str) -> Refusal {
    RefusalKind::ChainStopped.because(format!(
        "a person has stopped {which_chain}; say where things stand, and end your turn"
    ))
}

/// Also tells the person.
async fn at_limit(store: &Store, chain: &Chain) -> Refusal {
    let Chain {
        folder, max_depth, ..
    } = chain;
    let notice = format!(
        "{folder} has gone on {max_depth} times with no word from a person, which is the limit. Any prompt from you lets it go on."
    );
    store
        .note(NewEvent::plain(Level::Warn, &notice).notice_of(CycleState::NeedsPerson))
        .await;
    RefusalKind::ChainStopped.because(format!(
        "you have reached the limit of {max_depth} messages and cycles in a row; tell the user where things stand, and end your turn"
    ))
}
