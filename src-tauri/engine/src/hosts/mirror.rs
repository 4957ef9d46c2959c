//! A host's state as this machine shows it, also while the host is out of reach.

use std::collections::HashSet;

use selfcycle_cycle::Time;
use selfcycle_store::journal::Chain;
use serde::{Deserialize, Serialize};

use super::ids::has_ids;
use crate::fleet::{Fleet, HostSummary, Status, StatusKind};
use crate::refusal::RefusalKind;
use crate::run::history::CycleSummary;
use crate::run::queue::QueueEntry;
use crate::run::sweep_report::SweepSummary;

/// What a host has last told the app or `watch`. The window's lists read this, and so never wait for a host.
#[derive(Default)]
pub struct Mirror {
    pub fleet: Fleet,
    pub lists: JournalLists,
}

/// The parts of a journal that the window and the tray always show.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JournalLists {
    pub last_event: i64,
    /// The newest cycles, and every open cycle.
    pub cycles: Vec<CycleSummary>,
    pub sweeps: Vec<SweepSummary>,
    pub queue: Vec<QueueEntry>,
    pub chains: Vec<Chain>,
}

impl JournalLists {
    /// For a host that is out of reach, where anything that was under way may have ended.
    pub fn keep_only_ended(&mut self) {
        self.cycles.retain(|cycle| cycle.ended_at.is_some());
        self.sweeps.retain(|sweep| sweep.ended_at.is_some());
        self.queue.clear();
        self.chains.clear();
    }
}

has_ids! { JournalLists { cycles, sweeps, queue, chains } }

/// For a host's own list, whose ids have their prefix.
pub fn reachable(host: &str, mut fleet: Fleet) -> Fleet {
    // The window cannot draw a list that has one key twice.
    let mut keys = HashSet::new();
    fleet.panes.retain(|pane| {
        keys.insert(pane.key.clone())
            && pane
                .agent_id
                .as_ref()
                .is_none_or(|id| keys.insert(id.to_string()))
    });
    Fleet {
        problems: fleet
            .problems
            .iter()
            .map(|problem| format!("on {host}: {problem}"))
            .collect(),
        // Its advice is for a person at that machine, and its line is among the problems.
        lockout: None,
        hosts: vec![HostSummary {
            name: host.into(),
            problem: None,
            seen_at: None,
        }],
        ..fleet
    }
}

/// The host's agents as last seen. Nothing about them is offered as due, or counts as needing a person.
pub fn unreachable(host: &str, problem: String, last_seen: Option<(Fleet, Time)>) -> Fleet {
    let seen_at = last_seen.as_ref().map(|(_, at)| at.0);
    let mut fleet = last_seen.map(|(fleet, _)| fleet).unwrap_or_default();
    fleet.panes.retain(|pane| pane.name.is_some());
    for pane in &mut fleet.panes {
        pane.last_status = Some(std::mem::replace(
            &mut pane.status,
            Status::new(StatusKind::Unreachable),
        ));
        pane.since = seen_at;
        pane.refusal = Some(problem.clone());
        pane.refusal_kind = Some(RefusalKind::HostUnreachable);
        (pane.asks, pane.lost, pane.unreadable) = (None, None, None);
        pane.outdated.clear();
        if let Some(agent) = &mut pane.agent {
            (agent.paused, agent.stopped_on) = (false, None);
        }
    }
    Fleet {
        problems: vec![problem.clone()],
        lockout: None,
        hosts: vec![HostSummary {
            name: host.into(),
            problem: Some(problem),
            seen_at,
        }],
        ..fleet
    }
}

pub fn append(fleet: &mut Fleet, other: Fleet) {
    fleet.panes.extend(other.panes);
    fleet.lost.extend(other.lost);
    fleet.parked.extend(other.parked);
    fleet.problems.extend(other.problems);
    fleet.hosts.extend(other.hosts);
    fleet.lockout = fleet.lockout.take().or(other.lockout);
}
