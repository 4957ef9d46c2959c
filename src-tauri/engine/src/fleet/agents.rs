//! The fleet as one list of agents, with those that need a person first.

use selfcycle_agent::BindingSummary;
use selfcycle_cycle::AgentId;

use super::status::{Status, StatusKind, Urgency};
use super::summary::{Fleet, LostSummary, PaneSummary};

/// An agent that is running, restarting, lost, parked or resumable.
pub struct ListedAgent<'a> {
    pub id: Option<&'a AgentId>,
    pub name: &'a str,
    pub status: Status,
    pub binding: Option<&'a BindingSummary>,
    /// `None` for a lost or parked agent that would come back in a new pane.
    pub pane: Option<&'a PaneSummary>,
    /// What became of a lost agent.
    pub lost: Option<&'a str>,
}

impl ListedAgent<'_> {
    /// What the agent asks, the error that it has stopped on, or how it was lost.
    pub fn detail(&self) -> Option<&str> {
        match self.status.kind {
            StatusKind::NeedsYou => self.pane?.asks.as_deref(),
            StatusKind::ApiError | StatusKind::UsageLimit => {
                self.pane?.agent.as_ref()?.stopped_on.as_deref()
            }
            StatusKind::Lost => self.lost,
            _ => None,
        }
    }

    /// When the agent's status began, in milliseconds since the Unix epoch.
    pub fn since(&self) -> Option<i64> {
        self.pane?.since
    }
}

impl Fleet {
    /// Of the agents that need a person, the agent that has waited longest is first. The others are
    /// in the order of their statuses and names.
    pub fn agents(&self) -> Vec<ListedAgent<'_>> {
        let mut agents: Vec<_> = self.panes.iter().filter_map(in_pane).collect();
        for (absent, status) in [
            (&self.lost, StatusKind::Lost),
            (&self.parked, StatusKind::Parked),
        ] {
            for lost in absent {
                if agents.iter().all(|agent| agent.id != Some(&lost.agent_id)) {
                    let is_known = !self.is_out_of_reach(&lost.agent_id);
                    agents.push(without_pane(
                        lost,
                        if is_known {
                            status
                        } else {
                            StatusKind::Unreachable
                        },
                    ));
                }
            }
        }
        agents.sort_by_key(|agent| {
            let is_asking = agent.status.kind == StatusKind::NeedsYou;
            let asks_since = is_asking.then(|| agent.since().unwrap_or(i64::MAX));
            (agent.status.kind, asks_since, agent.name)
        });
        agents
    }

    /// The agent that has waited longest for a person, of those that have a pane to go to.
    pub fn longest_waiting(&self) -> Option<ListedAgent<'_>> {
        let mut agents = self.agents().into_iter();
        agents.find(|agent| agent.status.urgency == Urgency::NeedsYou && agent.pane.is_some())
    }
}

fn in_pane(pane: &PaneSummary) -> Option<ListedAgent<'_>> {
    Some(ListedAgent {
        id: pane.agent_id.as_ref(),
        name: pane.name.as_ref()?,
        status: pane.status.clone(),
        binding: pane.binding.as_ref(),
        pane: Some(pane),
        lost: pane.lost.as_deref(),
    })
}

fn without_pane(lost: &LostSummary, status: StatusKind) -> ListedAgent<'_> {
    ListedAgent {
        id: Some(&lost.agent_id),
        name: &lost.name,
        status: Status::new(status),
        binding: Some(&lost.binding),
        pane: None,
        lost: (status == StatusKind::Lost).then_some(&lost.why),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::{AgentState, samples};

    #[test]
    fn the_agent_that_has_waited_longest_for_a_person_is_first() {
        let pane = |name, state, since| PaneSummary {
            since,
            ..samples::pane_summary(name, state)
        };
        let mut fleet = Fleet {
            panes: vec![
                pane("idle-b", AgentState::Idle, Some(1)),
                pane("idle-a", AgentState::Idle, Some(2)),
                pane("asks-unknown", AgentState::Waiting, None),
                pane("asks-new", AgentState::Waiting, Some(9)),
                pane("busy", AgentState::Busy, Some(1)),
                pane("asks-old", AgentState::Waiting, Some(3)),
            ],
            ..Fleet::default()
        };
        let names: Vec<_> = fleet.agents().iter().map(|agent| agent.name).collect();
        assert_eq!(
            names,
            [
                "asks-old",
                "asks-new",
                "asks-unknown",
                "busy",
                "idle-a",
                "idle-b"
            ]
        );
        assert_eq!(fleet.longest_waiting().unwrap().name, "asks-old");
        fleet.panes.truncate(2);
        assert!(fleet.longest_waiting().is_none());
    }
}
