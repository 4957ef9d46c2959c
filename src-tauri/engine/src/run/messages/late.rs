//! Delivering a message that the hook had to keep.
//!
//! Only a hook can hand a message over, and a hook runs only when a turn ends. So a detached
//! process waits until the agent is free, and prompts it to take a short turn.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_agent::LiveAgent;
use selfcycle_cycle::{Activity, ArmedBy, CycleMode, CycleState, Sender, SessionId, Time};
use selfcycle_store::journal::{Cycle, Level, NewEvent};
use selfcycle_store::{KnownAgent, Store, locks};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessId;
use selfcycle_system::{Doing, clock, detach, log};

use crate::fleet::pause;
use crate::fleet::snapshot::FleetSnapshot;
use crate::run::arm::{self, ArmRequest, Origin};
use crate::run::spawner::{Job, Program, Spawner};
use crate::run::{chain, runtime};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(500);
const PROMPT: &str = "A message that you left yourself is waiting. End your turn now to get it.";

/// Does nothing if a process is seeing to this conversation already.
pub(super) fn start(paths: &Paths, session: &SessionId) -> Result<()> {
    if let Some(lock) = locks::late_delivery(paths, session)? {
        Program::own()?.spawn(paths, &Job::LateDelivery(session.clone()), lock)?;
    }
    Ok(())
}

pub fn main(state: PathBuf, session: &SessionId) -> Result<()> {
    let _lock = detach::inherit_lock().doing(|| "take over the conversation's lock".into())?;
    log::record_panics(format!("the late delivery to {session}"));
    let paths = Paths::with_state(state)?;
    let delivery = LateDelivery {
        config: Config::load(&paths.config).unwrap_or_default(),
        paths,
        session,
        began_at: clock::now(),
    };
    runtime()?.block_on(delivery.run());
    Ok(())
}

struct LateDelivery<'a> {
    paths: Paths,
    config: Config,
    session: &'a SessionId,
    began_at: Time,
}

#[derive(PartialEq)]
enum Progress {
    Waiting,
    Finished,
}

impl LateDelivery<'_> {
    async fn run(&self) {
        let began = Instant::now();
        let mut store = None;
        while began.elapsed() < self.config.limits().hold {
            if store.is_none() {
                store = Store::open(self.paths.clone()).await.ok();
            }
            if let Some(open_store) = &store {
                match self.try_once(open_store).await {
                    Ok(Progress::Finished) => return,
                    Ok(Progress::Waiting) => {}
                    // A locked journal is the usual reason why we are here.
                    Err(Error::Store(_)) => store = None,
                    Err(Error::Refused(refusal)) if refusal.kind.can_retry() => {}
                    Err(error) => return self.give_up(open_store, &error.to_string()).await,
                }
            }
            tokio::time::sleep(POLL).await;
        }
        match &store {
            Some(store) => {
                self.give_up(store, "the agent was not free within hold_secs")
                    .await
            }
            None => tracing::warn!(
                "a message of conversation {} waits for the end of its next turn",
                self.session
            ),
        }
    }

    async fn try_once(&self, store: &Store) -> Result<Progress> {
        let journal = &store.journal;
        journal.still_in_place()?;
        let messages = chain::open_messages(journal, self.session).await?;
        let was_handed_since = messages
            .iter()
            .any(|message| message.handed_at > Some(self.began_at.0));
        if messages.is_empty() || was_handed_since {
            return Ok(Progress::Finished);
        }
        let Some(known) = self.known_agent(store).await? else {
            return Err(Error::Usage("its agent is in no pane".into()));
        };
        // The resume sees to a paused agent's message.
        if let Some(record) = &known.record
            && pause::of(journal, &record.binding).await?.is_some()
        {
            // The turn that has just ended may have ended the pause, and may not be on disk yet.
            let is_certain =
                clock::now().since(self.began_at) >= record.binding.kind.timings().transcript_lag;
            return Ok(if is_certain {
                Progress::Finished
            } else {
                Progress::Waiting
            });
        }
        // A rule's refresh may hold for hours, and holds up no prompt.
        let is_in_the_way = |cycle: &Cycle| {
            cycle.agent == known.id
                && (cycle.spec.rule.is_none()
                    || cycle.is_restarting()
                    || !cycle.progress.has_not_begun())
        };
        if journal.open_cycles().await?.iter().any(is_in_the_way) {
            return Ok(Progress::Waiting);
        }
        let process = known.process.and_then(ProcessId::process);
        let Some(agent) = process.as_ref().and_then(selfcycle_agent::recognise) else {
            return Err(Error::Usage("its agent is not running".into()));
        };
        if !has_come_to_rest(&agent) {
            return Ok(Progress::Waiting);
        }
        let transcript = agent.binding.and_then(|binding| binding.transcript());
        // The person has interrupted a later turn, and is in charge.
        if transcript
            .is_some_and(|transcript| transcript.person_spoke_after(self.began_at).is_some())
        {
            return Ok(Progress::Finished);
        }
        self.prompt(store, known).await?;
        Ok(Progress::Finished)
    }

    async fn known_agent(&self, store: &Store) -> Result<Option<KnownAgent>> {
        let known = store.journal.agent_on_conversation(self.session).await?;
        if known.as_ref().is_some_and(|known| {
            known.has_open_cycle || known.process.is_some_and(ProcessId::is_alive)
        }) {
            return Ok(known);
        }
        // Leaving a message needs no pane, so we may never have seen this process.
        store.journal.wait_until_writable().await?;
        FleetSnapshot::take(store).await;
        Ok(store.journal.agent_on_conversation(self.session).await?)
    }

    async fn prompt(&self, store: &Store, known: KnownAgent) -> Result<()> {
        let Some(address) = known.address else {
            return Err(Error::Usage("its agent is in no pane".into()));
        };
        // Arming holds the lock of all chains, which other agents' hooks need too.
        store.journal.wait_until_writable().await?;
        let request = ArmRequest {
            agent: Some(known.id.clone()),
            prompt: Some(PROMPT.into()),
            ..ArmRequest::new(CycleMode::Send, Some(address.full_name()))
        };
        let sender = Sender {
            agent_id: Some(known.id),
            name: known.name,
            session_id: self.session.clone(),
        };
        let origin = Origin {
            armed_by: Some(ArmedBy::Agent(sender)),
            ..Origin::default()
        };
        arm::arm(store, &Program::own()?, &self.config, &request, &origin)
            .await
            .map(drop)
    }

    async fn give_up(&self, store: &Store, why: &str) {
        let chain = store
            .journal
            .chain(self.session)
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        let message = format!(
            "a message of {} waits for the end of its next turn, because {why}",
            chain.folder
        );
        store
            .note(NewEvent::plain(Level::Warn, &message).notice_of(CycleState::NeedsPerson))
            .await;
    }
}

/// An agent reports idle briefly between two turns.
fn has_come_to_rest(agent: &LiveAgent) -> bool {
    let lasted = clock::now().since(agent.activity_since.unwrap_or_default());
    matches!(agent.activity, Activity::Idle | Activity::Background)
        && lasted >= agent.kind.timings().transcript_lag
}
