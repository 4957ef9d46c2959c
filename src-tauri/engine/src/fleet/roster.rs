//! The fleet as the window and the tray show it: a row for each agent.

use selfcycle_agent::BindingSummary;
use selfcycle_cycle::AgentId;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::agents::ListedAgent;
use super::summary::Lockout;
use super::{Fleet, HostSummary, PaneSummary, Status, StatusKind, Urgency};

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Roster {
    /// Those that need a person are first. The rest go by name, so that a turn moves no row.
    pub agents: Vec<AgentRow>,
    /// The panes that have no agent.
    pub other_panes: Vec<PaneSummary>,
    /// Without those of the `hosts`.
    pub problems: Vec<String>,
    pub hosts: Vec<HostSummary>,
    pub lockout: Option<Lockout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct AgentRow {
    /// The agent's id, or its pane's key until it has an id.
    pub key: String,
    pub id: Option<AgentId>,
    pub name: String,
    pub status: Status,
    /// What the agent asks, the error that it has stopped on, or how it was lost.
    pub detail: Option<String>,
    pub binding: Option<BindingSummary>,
    /// Null for a lost or parked agent that would come back in a new pane.
    pub pane: Option<PaneSummary>,
}

impl Fleet {
    pub fn roster(&self) -> Roster {
        let mut agents = self.agents();
        agents.sort_by_key(|agent| {
            let needs_person = agent.status.urgency == Urgency::NeedsYou
                || agent.status.kind == StatusKind::ApiError;
            (!needs_person).then(|| agent.name.to_lowercase())
        });
        let other_panes = self.panes.iter().filter(|pane| pane.name.is_none());
        let is_of_a_host = |problem: &String| {
            self.hosts
                .iter()
                .any(|host| host.problem.as_ref() == Some(problem))
        };
        Roster {
            agents: agents.iter().map(row).collect(),
            other_panes: other_panes.cloned().collect(),
            problems: self
                .problems
                .iter()
                .filter(|problem| !is_of_a_host(problem))
                .cloned()
                .collect(),
            hosts: self.hosts.clone(),
            lockout: self.lockout.clone(),
        }
    }
}

fn row(agent: &ListedAgent<'_>) -> AgentRow {
    let pane_key = agent.pane.map(|pane| pane.key.clone());
    AgentRow {
        key: agent
            .id
            .map(AgentId::to_string)
            .or(pane_key)
            .unwrap_or_default(),
        id: agent.id.cloned(),
        name: agent.name.into(),
        status: agent.status.clone(),
        detail: agent.detail().map(String::from),
        binding: agent.binding.cloned(),
        pane: agent.pane.cloned(),
    }
}
