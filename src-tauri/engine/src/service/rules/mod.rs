//! What the service does unasked, if the config says so. `policy.rs`, `full_context.rs` and
//! `auto_continue.rs` decide. This file and `turns.rs` act.

mod auto_continue;
mod full_context;
mod policy;
#[cfg(test)]
mod tests;
mod turns;

use selfcycle_cycle::{Activity, AgentId, ArmedBy, CycleId, CycleMode, CycleState, Rule, Time};
use selfcycle_store::journal::{Level, NewEvent, SweepKind};
use selfcycle_store::{AgentFlag, Store, locks};
use selfcycle_system::config::{Config, RulesTable};
use selfcycle_system::{clock, process};

use self::policy::{Candidate, History, LargeAgents, Revival};
use crate::fleet::lost::LostAgent;
use crate::fleet::snapshot::{FleetSnapshot, PaneEntry};
use crate::run::arm::{self, ArmRequest, Origin};
use crate::run::spawner::Spawner;
use crate::run::sweep::{self, Pick, SweepOrigin, SweepRequest};
use crate::{Error, Result};

/// How many of the latest cycles and sweeps the rules take into account.
const HISTORY_CONSULTED: u32 = 1000;

/// Returns the agents that `auto_continue` is seeing to, each with the time of its next try. `None` if
/// another process is applying the rules just now.
pub async fn apply(
    store: &Store,
    spawner: &dyn Spawner,
    config: &Config,
    snapshot: &FleetSnapshot,
) -> Result<Option<Vec<(AgentId, Time)>>> {
    if !config.rules.any_is_on() {
        return Ok(Some(Vec::new()));
    }
    // The history is read under the lock, so that the app and `watch` each see what the other has
    // armed.
    let Some(_lock) = locks::rules(&store.paths)? else {
        return Ok(None);
    };
    let history = History {
        now: clock::now(),
        cycles: store.journal.recent_cycles(HISTORY_CONSULTED).await?,
        sweeps: store.journal.recent_sweeps(HISTORY_CONSULTED).await?,
    };
    let candidates = snapshot
        .panes
        .iter()
        .filter_map(|entry| candidate(entry, &config.rules, history.now));
    // A parked agent loads what is new when it wakes, so it needs no refresh.
    let (to_park, candidates): (Vec<_>, Vec<_>) =
        candidates.partition(|agent| history.is_due_for_parking(&config.rules, agent));
    let rules = Rules {
        store,
        spawner,
        config,
        history,
    };
    for agent in to_park {
        let _ = rules.arm(Rule::ParkIdle, &agent.id, &agent.pane).await;
    }
    rules.refresh_large(&candidates).await?;
    rules.refresh_outdated(&candidates).await?;
    for lost in snapshot.lost.iter().filter(|lost| lost.cause.is_crash()) {
        if let Some(pane) = snapshot.free_pane_of(lost) {
            rules.revive(lost, &pane.id).await?;
        }
    }
    rules.free_contexts(snapshot).await?;
    rules.continue_agents(snapshot).await.map(Some)
}

fn candidate(entry: &PaneEntry, rules: &RulesTable, now: Time) -> Option<Candidate> {
    let agent = entry.agent.as_ref()?;
    let binding = agent.binding.as_ref()?;
    if entry.summary.refusal.is_some() {
        return None;
    }
    let is_idle = agent.activity == Activity::Idle;
    Some(Candidate {
        id: entry.summary.agent_id.clone()?,
        pane: entry.pane.id.clone(),
        started_at: binding.started_at,
        exempt: entry.summary.exempt,
        is_paused: entry.summary.agent.as_ref()?.paused,
        idle_for: is_idle.then(|| now.since(agent.activity_since.unwrap_or(now))),
        outdated: entry.outdated.clone(),
        // This reads the transcript, so it is skipped where the answer cannot matter.
        has_worked: rules.refresh_large && is_idle && agent.kind.adapter().has_worked(binding),
        memory_bytes: process::memory_bytes(agent.process.id.pid),
    })
}

struct Rules<'a> {
    store: &'a Store,
    spawner: &'a dyn Spawner,
    config: &'a Config,
    history: History,
}

impl Rules<'_> {
    async fn refresh_large(&self, candidates: &[Candidate]) -> Result<()> {
        for agent in candidates
            .iter()
            .filter(|agent| self.history.is_due_as_large(&self.config.rules, agent))
        {
            match self.history.plan_for_large_agents() {
                LargeAgents::Wait => break,
                LargeAgents::HeldBackBy(failed) => self.tell_held_back(agent, failed).await?,
                LargeAgents::Refresh => {
                    if self
                        .arm(Rule::RefreshLarge, &agent.id, &agent.pane)
                        .await
                        .is_ok()
                    {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    async fn tell_held_back(&self, agent: &Candidate, failed: &CycleId) -> Result<()> {
        let Some(known) = self.store.journal.agent(&agent.id).await? else {
            return Ok(());
        };
        let message = format!(
            "the rule {} leaves {} alone until a refresh succeeds, since the restart of cycle \
             {failed} failed",
            Rule::RefreshLarge,
            agent.pane
        );
        let event = NewEvent::plain(Level::Warn, &message).about_agent(&agent.id);
        Ok(self
            .store
            .journal
            .flag_agent(&known, AgentFlag::HeldBackTold, &[event])
            .await?)
    }

    /// Uses a sweep, so that a broken release costs one agent.
    async fn refresh_outdated(&self, candidates: &[Candidate]) -> Result<()> {
        let due = candidates
            .iter()
            .filter(|agent| self.history.is_due_as_outdated(&self.config.rules, agent));
        let ids: Vec<_> = due.map(|agent| agent.id.clone()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let request = SweepRequest {
            outdated: true,
            pick: Pick::Agents(ids),
            ..SweepRequest::new(SweepKind::Refresh)
        };
        sweep::start(
            self.store,
            self.spawner,
            self.config,
            &request,
            SweepOrigin {
                armed_by: Some(ArmedBy::Rule {
                    rule: Rule::RefreshOutdated,
                }),
                ..SweepOrigin::default()
            },
        )
        .await?;
        Ok(())
    }

    async fn revive(&self, lost: &LostAgent, pane: &str) -> Result<()> {
        let journal = &self.store.journal;
        // A cycle that has ended since the snapshot may have brought the agent back.
        let latest = journal.agent(&lost.agent.id).await?;
        let Some(agent) =
            latest.filter(|latest| latest.process == lost.agent.process && latest.record.is_some())
        else {
            return Ok(());
        };
        let why = match self.history.revival(&self.config.rules, &agent) {
            Revival::Leave => return Ok(()),
            Revival::LimitReached => format!(
                "it has been revived {} times within an hour, which is the limit",
                self.config.rules.revive_limit()
            ),
            Revival::Arm => match self.arm(Rule::Revive, &agent.id, pane).await {
                Ok(()) => return Ok(()),
                Err(Error::Refused(refusal))
                    if policy::retries_revival(refusal.kind, &agent, clock::now()) =>
                {
                    return Ok(journal
                        .flag_agent(&agent, AgentFlag::ReviveRefused, &[])
                        .await?);
                }
                Err(Error::Refused(_)) => "it was refused, as the log says".into(),
                Err(error) => return Err(error),
            },
        };
        let message = format!(
            "the rule {} leaves {} down: {why}",
            Rule::Revive,
            agent.name
        );
        let notice = NewEvent::plain(Level::Error, &message)
            .notice_of(CycleState::NeedsPerson)
            .about_agent(&agent.id);
        Ok(journal
            .flag_agent(&agent, AgentFlag::ReviveGivenUp, &[notice])
            .await?)
    }

    /// Arming logs any refusal.
    async fn arm(&self, rule: Rule, agent: &AgentId, pane: &str) -> Result<()> {
        let mode = if rule == Rule::ParkIdle {
            CycleMode::Park
        } else {
            CycleMode::Refresh
        };
        let request = ArmRequest {
            agent: Some(agent.clone()),
            ..ArmRequest::new(mode, Some(pane.into()))
        };
        self.arm_request(rule, &request).await
    }

    async fn arm_request(&self, rule: Rule, request: &ArmRequest) -> Result<()> {
        let origin = Origin {
            armed_by: Some(ArmedBy::Rule { rule }),
            ..Origin::default()
        };
        arm::arm(self.store, self.spawner, self.config, request, &origin)
            .await
            .map(drop)
    }
}
