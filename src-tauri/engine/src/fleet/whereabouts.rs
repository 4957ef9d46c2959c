//! Following one agent by its id, through restarts and into other panes.

use std::time::{Duration, Instant};

use selfcycle_agent::{self as agent, Binding, LiveAgent};
use selfcycle_cycle::AgentId;
use selfcycle_store::{KnownAgent, Store};
use selfcycle_system::process::ProcessId;

use super::snapshot::FleetSnapshot;
use crate::Result;
use crate::refusal::RefusalKind;

/// How often to look through all panes for an agent whose conversation nobody has open.
const SEARCH_EVERY: Duration = Duration::from_secs(30);

pub enum Whereabouts {
    Running(Box<LiveAgent>),
    /// A cycle is open, and the agent has no process at this moment.
    Restarting,
    /// A restore would bring the agent back.
    Lost,
    Parked,
    /// The agent has ended on purpose, or has been forgotten.
    Exited,
}

pub struct Located {
    pub known: KnownAgent,
    pub whereabouts: Whereabouts,
}

impl Located {
    pub fn live(&self) -> Option<&LiveAgent> {
        match &self.whereabouts {
            Whereabouts::Running(agent) => Some(agent),
            _ => None,
        }
    }

    /// The live agent's binding, or else the binding that would bring the agent back.
    pub fn binding(&self) -> Option<&Binding> {
        let remembered = self.known.record.as_ref().map(|record| &record.binding);
        let live = self.live().and_then(|agent| agent.binding.as_ref());
        live.or(remembered)
    }
}

pub struct Tracker {
    pub agent: AgentId,
    /// When we last took a snapshot, and which process the agent had before that.
    last_search: Option<(Instant, Option<ProcessId>)>,
}

impl Tracker {
    pub fn new(agent: AgentId) -> Tracker {
        Tracker {
            agent,
            last_search: None,
        }
    }

    pub async fn locate(&mut self, store: &Store) -> Result<Located> {
        let located = self.by_journal(store).await?;
        let known = &located.known;
        let searched_lately = self
            .last_search
            .is_some_and(|(at, process)| process == known.process && at.elapsed() < SEARCH_EVERY);
        let needs_search = match located.whereabouts {
            Whereabouts::Running(_) | Whereabouts::Restarting => false,
            Whereabouts::Lost | Whereabouts::Parked | Whereabouts::Exited => {
                !searched_lately || located.binding().is_some_and(Binding::is_open)
            }
        };
        if !needs_search {
            return Ok(located);
        }
        // A snapshot tells the journal how the agent ended, or which process it has now.
        self.last_search = Some((Instant::now(), known.process));
        FleetSnapshot::take(store).await;
        self.by_journal(store).await
    }

    async fn by_journal(&self, store: &Store) -> Result<Located> {
        let known = store.journal.agent(&self.agent).await?.ok_or_else(|| {
            RefusalKind::NoAgent
                .because("the agent is no longer known; `selfcycle list` shows them")
        })?;
        let process = known.process.and_then(ProcessId::process);
        // After a reboot, another agent may have the same pid.
        let is_same = |agent: &LiveAgent| {
            agent.binding.as_ref().is_none_or(|binding| {
                known.is_process_of(binding) || binding.session_id == known.session_id
            })
        };
        let live = process.as_ref().and_then(agent::recognise).filter(is_same);
        let whereabouts = match live {
            Some(agent) => Whereabouts::Running(Box::new(agent)),
            None if known.has_open_cycle => Whereabouts::Restarting,
            None if known.is_parked() => Whereabouts::Parked,
            None if known.record.is_some() => Whereabouts::Lost,
            None => Whereabouts::Exited,
        };
        Ok(Located { known, whereabouts })
    }
}
