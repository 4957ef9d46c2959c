//! Which known agent a process is, and what a new agent is called.
//!
//! - A live process keeps its id when it changes conversation, as after `/clear`.
//! - The id of an agent that has gone passes to whichever process reopens its conversation.
//!   That includes a process that starts bare and then switches to the conversation, unless the
//!   process has a history or an exemption of its own by then.
//! - Anything else, such as a fork, is a new agent.

use std::cmp::Reverse;

use selfcycle_agent::Binding;
use selfcycle_mux::{Address, Layout};
use selfcycle_system::process::ProcessId;
use selfcycle_system::redact::Redactor;

use crate::known_agent::{KnownAgent, RememberedAgent};

/// An agent as a command sees it now.
pub struct Sighting<'a> {
    pub binding: &'a Binding,
    pub address: &'a Address,
    /// The process of the pane's multiplexer.
    pub server: Option<ProcessId>,
    pub record: Option<&'a RememberedAgent>,
    /// The layout of the pane's workspace, not yet redacted.
    pub layout: Option<&'a Layout>,
    /// Knows the agent's secrets. `None` if the secrets are unknown, so that any flag may hold one.
    pub redactor: Option<&'a Redactor>,
}

/// The facts about other agents that identity depends on.
pub trait Presence: Sync {
    fn is_alive(&self, process: ProcessId) -> bool {
        process.is_alive()
    }

    /// Whether an agent with no live process is expected back, and so keeps its name.
    fn may_return(&self, agent: &KnownAgent) -> bool {
        agent.record.is_some()
    }

    /// Whether a cycle, or anything that `may_return` knows of, could bring the agent back.
    fn is_expected_back(&self, agent: &KnownAgent) -> bool {
        agent.has_open_cycle || self.may_return(agent)
    }
}

#[derive(Debug, PartialEq)]
pub enum Identity<'a> {
    New,
    /// The sighting is news about this agent.
    Known(&'a KnownAgent),
    /// The process of the `current` agent has switched to the conversation of the `gone` agent.
    Switched {
        current: &'a KnownAgent,
        gone: &'a KnownAgent,
    },
    /// The sighting is of this agent, but the journal already has a later process of the agent.
    Superseded(&'a KnownAgent),
}

/// `candidates` share the sighting's conversation or its process, and are newest first.
pub fn identify<'a>(
    sighting: &Sighting<'_>,
    candidates: &'a [KnownAgent],
    presence: &dyn Presence,
) -> Identity<'a> {
    let binding = sighting.binding;
    let is_alive =
        |process: Option<ProcessId>| process.is_some_and(|process| presence.is_alive(process));
    let mut on_conversation = candidates
        .iter()
        .filter(|agent| agent.session_id == binding.session_id);
    // An agent that restarts itself in place keeps its pid, and reports a new start.
    let has_handed_over =
        |agent: &&KnownAgent| agent.process == binding.process || !is_alive(agent.process);
    // Several agents may have had this conversation. The agent that is expected back wins, and
    // of two such agents, the one whose pane this is.
    let precedence = |agent: &&KnownAgent| {
        let is_expected = agent.has_open_cycle || agent.record.is_some();
        let is_expected_here = is_expected && agent.address.as_ref() == Some(sighting.address);
        (
            !is_expected_here,
            !agent.has_open_cycle,
            !is_expected,
            Reverse(agent.changed_at),
        )
    };
    let gone = on_conversation
        .clone()
        .filter(has_handed_over)
        .min_by_key(precedence);

    if let Some(current) = candidates.iter().find(|agent| agent.is_process_of(binding)) {
        return match gone {
            Some(gone) if current.session_id != binding.session_id => {
                Identity::Switched { current, gone }
            }
            _ => Identity::Known(current),
        };
    }
    if is_alive(binding.process) {
        return gone.map_or(Identity::New, Identity::Known);
    }
    match on_conversation.next() {
        None => Identity::New,
        Some(agent) if agent.started_at > binding.started_at => Identity::Superseded(agent),
        Some(agent) => Identity::Known(agent),
    }
}

/// Whether a newcomer must leave this agent its name.
pub fn keeps_its_name(agent: &KnownAgent, presence: &dyn Presence) -> bool {
    agent
        .process
        .is_some_and(|process| presence.is_alive(process))
        || presence.is_expected_back(agent)
}

/// The names that an agent in this folder may get, best first: `api`, `api-2`, `api-3` and so on.
pub fn names_for(folder: &str) -> impl Iterator<Item = String> {
    let numbered = (2..).map(move |number| format!("{folder}-{number}"));
    std::iter::once(folder.to_owned()).chain(numbered)
}

impl KnownAgent {
    /// After a reboot, a pid and its start in ticks can both repeat. The time of day cannot.
    pub fn is_process_of(&self, binding: &Binding) -> bool {
        self.process.is_some()
            && self.process == binding.process
            && self.started_at == binding.started_at
    }
}

impl Sighting<'_> {
    /// The last part of the agent's folder, redacted.
    pub fn folder_name(&self) -> String {
        let own = Redactor::default();
        let summary = self
            .binding
            .summary_with_redactor(None, self.redactor.unwrap_or(&own));
        summary.folder_name().to_owned()
    }

    pub fn adds_nothing_to(&self, agent: &KnownAgent) -> bool {
        agent.has_own_name
            && agent.process == self.binding.process
            && agent.started_at == self.binding.started_at
            && agent.session_id == self.binding.session_id
            && agent.address.as_ref() == Some(self.address)
            && agent.record.as_ref() == self.record
    }

    /// Whether the record's flags, folder or variables must stay out of the journal.
    pub fn may_hold_secrets(&self) -> bool {
        let Some(record) = self.record else {
            return false;
        };
        let Some(redactor) = self.redactor else {
            return true;
        };
        let binding = &record.binding;
        let folder = binding.cwd.to_string_lossy().into_owned();
        let mut texts = binding
            .args
            .iter()
            .chain(binding.env.values())
            .chain([&folder]);
        binding.env.contains_key(selfcycle_agent::SET_VARIABLES)
            || texts.any(|text| redactor.redact(text) != *text)
    }
}
