//! Recording each change of an agent's status, whoever caused it.

use selfcycle_agent::LiveAgent;
use selfcycle_cycle::{Activity, Time};
use selfcycle_store::Store;
use selfcycle_store::journal::{Journal, NewStatus, StatusRow};
use selfcycle_system::clock;

use super::StatusKind;
use super::agents::ListedAgent;
use super::snapshot::FleetSnapshot;
use crate::Result;

/// An agent as one snapshot shows it.
struct Sighting {
    kind: StatusKind,
    detail: Option<String>,
    since: Option<Time>,
    prompted_at: Option<Time>,
}

/// Takes a snapshot, and records what has changed since the last.
pub async fn take_snapshot(store: &Store) -> FleetSnapshot {
    // Read first, so that of two processes the one with the older news writes nothing.
    let latest = store.journal.latest_statuses().await;
    let mut snapshot = FleetSnapshot::take(store).await;
    let recorded = async { record(store, &latest?, &snapshot).await };
    if let Err(error) = recorded.await
        && !snapshot.problems.contains(&error.to_string())
    {
        snapshot.problems.push(error.to_string());
    }
    snapshot
}

async fn record(store: &Store, latest: &[StatusRow], snapshot: &FleetSnapshot) -> Result<()> {
    let journal = &store.journal;
    let fleet = snapshot.fleet(&journal.open_cycles().await?);
    let agents = fleet.agents();
    let mut sightings: Vec<_> = agents
        .iter()
        .filter_map(|agent| Some((agent.id?, sighting(agent, snapshot))))
        .collect();
    for last in latest {
        let is_listed = agents.iter().any(|agent| agent.id == Some(&last.agent));
        if is_listed || last.kind == StatusKind::NoAgent.name() {
            continue;
        }
        // An agent that is only out of reach still has its record.
        if journal
            .agent(&last.agent)
            .await?
            .is_none_or(|agent| agent.record.is_none())
        {
            let exited = Sighting {
                kind: StatusKind::NoAgent,
                detail: None,
                since: None,
                prompted_at: None,
            };
            sightings.push((&last.agent, exited));
        }
    }
    let ids: Vec<_> = sightings.iter().map(|(id, _)| *id).collect();
    record_context_sizes(journal, snapshot).await?;
    let turns = journal.latest_turns(&ids).await?;
    for (agent, seen) in sightings {
        if let Some(at) = seen.prompted_at
            && !turns.contains(&(agent.clone(), Some(at)))
        {
            journal.add_turn(agent, at).await?;
        }
        let last = latest.iter().find(|status| status.agent == *agent);
        let detail = seen.detail.clone();
        let changes = changes(last, seen, clock::now());
        if !changes.is_empty() {
            journal
                .add_statuses(agent, last.map(|last| last.seq), &changes)
                .await?;
        } else if let Some((last, detail)) = last.zip(detail)
            && last.detail.as_ref() != Some(&detail)
        {
            // An agent can say that it waits before its question is on screen.
            journal.set_status_detail(last, &detail).await?;
        }
    }
    Ok(())
}

async fn record_context_sizes(journal: &Journal, snapshot: &FleetSnapshot) -> Result<()> {
    let ids: Vec<_> = snapshot
        .panes
        .iter()
        .filter_map(|entry| entry.summary.agent_id.as_ref())
        .collect();
    let latest = journal.latest_context_sizes(&ids).await?;
    for summary in snapshot.panes.iter().map(|entry| &entry.summary) {
        let tokens = summary
            .agent
            .as_ref()
            .and_then(|agent| agent.context_tokens?.try_into().ok());
        if let Some((agent, tokens)) = summary.agent_id.as_ref().zip(tokens)
            && !latest.contains(&(agent.clone(), Some(tokens)))
        {
            journal
                .add_context_size(agent, snapshot.taken_at, tokens)
                .await?;
        }
    }
    Ok(())
}

fn sighting(agent: &ListedAgent<'_>, snapshot: &FleetSnapshot) -> Sighting {
    let mut entries = snapshot.panes.iter();
    let entry = entries.find(|entry| entry.summary.agent_id.as_ref() == agent.id);
    let live = entry.and_then(|entry| entry.agent.as_ref());
    let has_error = matches!(
        agent.status.kind,
        StatusKind::ApiError | StatusKind::UsageLimit
    );
    // The agent dates its idleness a moment after the error, which would look like a second error.
    let error = live.filter(|_| has_error).and_then(LiveAgent::stopped_on);
    // A cycle does not say when it came to need a person, so that wait counts from our first sight of it.
    let is_cycles_need = agent.status.kind == StatusKind::NeedsYou
        && !live
            .is_some_and(|live| matches!(live.activity, Activity::Asking(_) | Activity::InDialog));
    let since = agent.since().map(Time).filter(|_| !is_cycles_need);
    Sighting {
        kind: agent.status.kind,
        detail: agent.detail().map(String::from),
        since: error.map(|error| error.at).or(since),
        prompted_at: live.and_then(|live| live.prompted_at),
    }
}

fn changes(last: Option<&StatusRow>, seen: Sighting, now: Time) -> Vec<NewStatus> {
    use StatusKind::{ApiError, NeedsYou, UsageLimit, Working};

    let is_new = |at: &Time| last.is_none_or(|last| *at > last.since) && *at <= now;
    let last_kind = last.and_then(|last| StatusKind::named(&last.kind));
    let since = seen.since.filter(is_new);
    let mut changes = Vec::new();
    // A short turn can pass between two snapshots.
    if let Some(prompted_at) = seen.prompted_at.filter(is_new)
        && last.is_some()
        && since > Some(prompted_at)
        && last_kind != Some(Working)
        && seen.kind != Working
    {
        changes.push(NewStatus {
            kind: Working.name(),
            detail: None,
            since: prompted_at,
        });
    }
    let is_another_wait = matches!(seen.kind, NeedsYou | ApiError | UsageLimit) && since.is_some();
    if last_kind != Some(seen.kind) || is_another_wait || !changes.is_empty() {
        changes.push(NewStatus {
            kind: seen.kind.name(),
            detail: seen.detail,
            since: since.unwrap_or(now),
        });
    }
    changes
}

#[cfg(test)]
mod tests {
    use StatusKind::{Idle, Lost, NeedsYou, Working};

    use super::*;

    /// The agent has been `was` since 10, and the time is 99.
    fn recorded(
        was: StatusKind,
        kind: StatusKind,
        since: Option<i64>,
        prompted_at: i64,
    ) -> Vec<String> {
        let last = StatusRow {
            seq: 1,
            agent: "a".into(),
            kind: was.name(),
            detail: None,
            since: Time(10),
            alerted_at: None,
        };
        let seen = Sighting {
            kind,
            detail: None,
            since: since.map(Time),
            prompted_at: Some(Time(prompted_at)),
        };
        let changes = changes(Some(&last), seen, Time(99));
        changes
            .iter()
            .map(|status| format!("{} {}", status.kind, status.since.0))
            .collect()
    }

    #[test]
    fn a_status_is_recorded_once_with_the_agents_own_time() {
        assert_eq!(recorded(Working, Idle, Some(20), 10), ["idle 20"]);
        assert_eq!(recorded(Idle, Lost, None, 5), ["lost 99"]);
        assert!(recorded(NeedsYou, NeedsYou, Some(10), 5).is_empty());
        assert!(recorded(Idle, Idle, Some(20), 5).is_empty());
    }

    #[test]
    fn what_passed_between_two_snapshots_is_not_lost() {
        assert_eq!(
            recorded(Idle, Idle, Some(30), 20),
            ["working 20", "idle 30"]
        );
        assert!(recorded(Idle, Idle, Some(20), 20).is_empty());
        assert_eq!(recorded(NeedsYou, NeedsYou, Some(30), 5), ["needs_you 30"]);
    }
}
