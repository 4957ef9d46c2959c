//! What each agent has done while the person was away, and what needs the person now.

use std::time::Duration;

use selfcycle_cycle::{AgentId, ArmedBy, CycleId, CycleMode, CycleState, Time};
use selfcycle_store::Store;
use selfcycle_store::journal::{Cycle, StatusRow};
use selfcycle_system::clock;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Result;
use crate::fleet::{Status, StatusKind, need, status_history};

/// Every time is in milliseconds since the Unix epoch, and every text is redacted.
#[derive(Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct FleetReport {
    pub since: i64,
    pub until: i64,
    /// In the order of `list`, and then the agents that have exited.
    pub agents: Vec<AgentReport>,
    /// When neither the app nor `watch` was running. Only cycles are known from those spans.
    pub unwatched: Vec<Span>,
    /// Why some agents may be missing.
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Span {
    pub from: i64,
    pub to: i64,
    /// Null for this machine.
    pub host: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct AgentReport {
    pub agent_id: AgentId,
    pub name: String,
    /// Null if the agent is in no list now.
    pub status: Option<Status>,
    /// What the agent needs a person for now, in words that can follow its name.
    pub needs: Option<String>,
    pub turns: u32,
    pub worked_secs: u64,
    /// Oldest first.
    pub events: Vec<ReportEvent>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ReportEvent {
    /// A spell in which the agent could not work.
    Status {
        at: i64,
        kind: StatusKind,
        detail: Option<String>,
        /// Null if the status lasts.
        ended_at: Option<i64>,
        alerted_at: Option<i64>,
    },
    /// A cycle has ended.
    Cycle {
        at: i64,
        id: CycleId,
        mode: CycleMode,
        /// The cycle was to bring back an agent that was lost or parked.
        revives: bool,
        state: CycleState,
        reason: String,
        armed_by: Option<ArmedBy>,
    },
}

impl ReportEvent {
    pub fn at(&self) -> i64 {
        let (ReportEvent::Status { at, .. } | ReportEvent::Cycle { at, .. }) = self;
        *at
    }
}

/// Of the agents in `only`, or of all if that is empty.
pub async fn since(store: &Store, since: Time, only: &[AgentId]) -> Result<FleetReport> {
    let journal = &store.journal;
    let snapshot = status_history::take_snapshot(store).await;
    let fleet = snapshot.fleet(&journal.open_cycles().await?);
    let listed = fleet.agents();
    let now = clock::now();
    let cycles = journal.cycles_ended_since(since).await?;
    let unwatched = journal.unwatched(since, now).await?;

    let mut known = journal.all_agents().await?;
    known.retain(|agent| only.is_empty() || only.contains(&agent.id));
    let place = |id: &AgentId| listed.iter().position(|agent| agent.id == Some(id));
    known.sort_by_key(|agent| place(&agent.id).unwrap_or(usize::MAX));
    let mut agents = Vec::new();
    for agent in known {
        let in_list = place(&agent.id).map(|index| &listed[index]);
        let statuses = journal.statuses_since(&agent.id, since).await?;
        let mut events = spells(&statuses, since);
        events.extend(
            cycles
                .iter()
                .filter(|cycle| cycle.agent == agent.id)
                .map(ending),
        );
        events.sort_by_key(ReportEvent::at);
        if in_list.is_none() && events.is_empty() {
            continue;
        }
        let need = match in_list {
            Some(agent) => need::of(journal, agent).await?,
            None => None,
        };
        let turns = journal.count_turns_since(&agent.id, since).await?;
        let worked_secs = time_at_work(&statuses, (since, now), &unwatched).as_secs();
        agents.push(AgentReport {
            agent_id: agent.id,
            name: agent.name,
            status: in_list.map(|agent| agent.status.clone()),
            needs: need
                .filter(|need| need.not_before <= now)
                .map(|need| need.text),
            turns,
            worked_secs,
            events,
        });
    }
    Ok(FleetReport {
        since: since.0,
        until: now.0,
        agents,
        unwatched: unwatched
            .into_iter()
            .map(|(from, to)| Span {
                from: from.0,
                to: to.0,
                host: None,
            })
            .collect(),
        problems: fleet.problems.clone(),
    })
}

/// Each status with its kind and its end.
fn with_ends(
    statuses: &[StatusRow],
) -> impl Iterator<Item = (&StatusRow, StatusKind, Option<Time>)> {
    statuses.iter().enumerate().filter_map(|(index, status)| {
        let end = statuses.get(index + 1).map(|next| next.since);
        Some((status, StatusKind::named(&status.kind)?, end))
    })
}

fn spells(statuses: &[StatusRow], since: Time) -> Vec<ReportEvent> {
    use StatusKind::{ApiError, Lost, NeedsYou, NoAgent, Suspended, UsageLimit};

    let is_news = |(status, kind, _): &(&StatusRow, StatusKind, _)| match kind {
        NeedsYou | Lost | ApiError | UsageLimit | Suspended => true,
        NoAgent => status.since >= since,
        _ => false,
    };
    let event = |(status, kind, end): (&StatusRow, _, Option<Time>)| ReportEvent::Status {
        at: status.since.0,
        kind,
        detail: status.detail.clone(),
        ended_at: end.map(|at| at.0),
        alerted_at: status.alerted_at.map(|at| at.0),
    };
    with_ends(statuses).filter(is_news).map(event).collect()
}

/// For how long we saw the agent at work in the span.
fn time_at_work(
    statuses: &[StatusRow],
    (from, to): (Time, Time),
    unwatched: &[(Time, Time)],
) -> Duration {
    let spells = with_ends(statuses).filter(|(_, kind, _)| *kind == StatusKind::Working);
    let watched_length = |(status, _, end): (&StatusRow, _, Option<Time>)| {
        let (start, end) = (status.since.max(from), end.unwrap_or(to));
        let unseen = unwatched
            .iter()
            .map(|(from, to)| end.min(*to).since(start.max(*from)));
        end.since(start).saturating_sub(unseen.sum())
    };
    spells.map(watched_length).sum()
}

fn ending(cycle: &Cycle) -> ReportEvent {
    ReportEvent::Cycle {
        at: cycle.ended_at.unwrap_or_default().0,
        id: cycle.id.clone(),
        mode: cycle.spec.mode,
        revives: cycle.spec.revives,
        state: cycle.state,
        reason: cycle.reason.clone(),
        armed_by: cycle.spec.armed_by.clone(),
    }
}

#[cfg(test)]
mod tests {
    use StatusKind::{Idle, NeedsYou, Working};

    use super::*;

    #[test]
    fn only_watched_time_in_the_span_is_work() {
        let time = |seconds: i64| Time(seconds * 1000);
        let row = |(kind, since): (StatusKind, i64)| StatusRow {
            seq: since,
            agent: "a".into(),
            kind: kind.name(),
            detail: None,
            since: time(since),
            alerted_at: None,
        };
        let statuses = [
            (Working, 0),
            (NeedsYou, 20),
            (Working, 30),
            (Idle, 35),
            (Working, 50),
        ]
        .map(row);
        let span = (time(10), time(100));
        assert_eq!(time_at_work(&statuses, span, &[]).as_secs(), 10 + 5 + 50);
        assert_eq!(
            time_at_work(&statuses, span, &[(time(60), time(100))]).as_secs(),
            10 + 5 + 10
        );
    }
}
