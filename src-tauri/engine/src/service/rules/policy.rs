//! Whether each rule fires. Pure functions of the agents and of the recent history.

use std::time::Duration;

use selfcycle_cycle::{AgentId, CycleId, CycleMode, CycleState, Rule, Time};
use selfcycle_store::journal::{Cycle, Member, Sweep};
use selfcycle_store::{KnownAgent, OutdatedCause};
use selfcycle_system::config::RulesTable;

use crate::refusal::RefusalKind;
use crate::run::{sweep_report, sweep_slots};

/// The span in which a rule's acts on one agent are counted.
const COUNTING_SPAN: Duration = Duration::from_hours(1);
/// The limit for a refresh that does not cure what it was for.
const MOST_REFRESHES: usize = 3;
/// How long `revive` keeps trying while it is refused for a reason that may pass.
const RETRY_FOR: Duration = Duration::from_mins(10);

/// What the rules need to know about a live agent that could be refreshed.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: AgentId,
    pub pane: String,
    pub started_at: Time,
    pub exempt: bool,
    pub is_paused: bool,
    /// How long the agent has been idle. `None` if it is not idle.
    pub idle_for: Option<Duration>,
    pub outdated: Vec<OutdatedCause>,
    /// The model has replied since this process started.
    pub has_worked: bool,
    pub memory_bytes: Option<u64>,
}

pub struct History {
    pub now: Time,
    /// The recent cycles and every open cycle, newest first.
    pub cycles: Vec<Cycle>,
    /// The recent sweeps and every open sweep.
    pub sweeps: Vec<Sweep>,
}

#[derive(Debug, PartialEq)]
pub enum LargeAgents<'a> {
    /// Another restart is under way. They go one at a time, so that a broken release costs one
    /// agent.
    Wait,
    /// This cycle, the last restart, could not start the installed program. Nor would the next.
    HeldBackBy(&'a CycleId),
    Refresh,
}

#[derive(Debug, PartialEq)]
pub enum Revival {
    Leave,
    Arm,
    LimitReached,
}

impl History {
    pub fn cycles_of<'a>(&'a self, agent: &'a AgentId) -> impl Iterator<Item = &'a Cycle> {
        self.cycles
            .iter()
            .filter(move |cycle| cycle.agent == *agent)
    }

    fn recent_acts(&self, rule: Rule, agent: &AgentId) -> usize {
        let is_recent_act = |cycle: &&Cycle| {
            cycle.spec.rule == Some(rule) && self.now.since(cycle.spec.armed_at) < COUNTING_SPAN
        };
        self.cycles_of(agent).filter(is_recent_act).count()
    }

    /// The conditions that both refresh rules share.
    fn may_refresh(&self, rule: Rule, agent: &Candidate) -> bool {
        let has_open_refresh = self
            .cycles_of(&agent.id)
            .any(|cycle| cycle.is_open() && cycle.spec.mode.restarts_agent());
        !agent.exempt
            && !has_open_refresh
            && !agent.outdated.contains(&OutdatedCause::BrokenProgram)
            && self.recent_acts(rule, &agent.id) < MOST_REFRESHES
    }

    pub fn is_due_as_large(&self, rules: &RulesTable, agent: &Candidate) -> bool {
        // One try for each process, so that a person's abort or a failure stands.
        let has_been_tried = self.cycles_of(&agent.id).any(|cycle| {
            cycle.spec.rule == Some(Rule::RefreshLarge) && cycle.spec.armed_at > agent.started_at
        });
        // An agent that has done nothing since its start would be just as large after a restart.
        let is_large = agent.has_worked && agent.memory_bytes > Some(rules.memory_bytes());
        rules.refresh_large
            && is_large
            && agent.idle_for.is_some()
            && !has_been_tried
            && self.may_refresh(Rule::RefreshLarge, agent)
    }

    /// What to do about the agents that are due as large.
    pub fn plan_for_large_agents(&self) -> LargeAgents<'_> {
        let is_restarting = |cycle: &Cycle| {
            cycle.is_open()
                && cycle.spec.mode.restarts_agent()
                && (sweep_slots::is_under_way(cycle.state, &cycle.progress)
                    || cycle.progress.has_restarted())
        };
        if self.cycles.iter().any(is_restarting) {
            return LargeAgents::Wait;
        }
        let restarts = self
            .cycles
            .iter()
            .filter(|cycle| cycle.progress.has_restarted());
        match restarts.max_by_key(|cycle| cycle.ended_at) {
            Some(last) if last.left_agent_down() || last.progress.notes.rollback.is_some() => {
                LargeAgents::HeldBackBy(&last.id)
            }
            _ => LargeAgents::Refresh,
        }
    }

    pub fn is_due_for_parking(&self, rules: &RulesTable, agent: &Candidate) -> bool {
        let Some(idle_for) = agent
            .idle_for
            .filter(|idle_for| *idle_for >= rules.park_after())
        else {
            return false;
        };
        // One try for each idle spell, so that a person's abort or a failure stands.
        let is_in_the_way = |cycle: &Cycle| {
            let is_earlier_try = cycle.spec.mode == CycleMode::Park
                && self.now.since(cycle.spec.armed_at) < idle_for;
            cycle.is_open() || is_earlier_try
        };
        // The app's "Resume all" does not wake agents.
        rules.park_idle
            && !agent.exempt
            && !agent.is_paused
            && !self.cycles_of(&agent.id).any(is_in_the_way)
    }

    pub fn is_due_as_outdated(&self, rules: &RulesTable, agent: &Candidate) -> bool {
        rules.refresh_outdated
            && !agent.outdated.is_empty()
            && agent.idle_for >= Some(rules.idle())
            && self.may_refresh(Rule::RefreshOutdated, agent)
            && !self
                .sweeps
                .iter()
                .any(|sweep| self.sweep_holds_back(sweep, agent))
    }

    fn sweep_holds_back(&self, sweep: &Sweep, agent: &Candidate) -> bool {
        let cycles: Vec<_> = self
            .cycles
            .iter()
            .filter(|cycle| cycle.spec.sweep.as_ref() == Some(&sweep.id))
            .cloned()
            .collect();
        // Until a sweep's first restart is done, we do not know that restarts work.
        let is_on_first_restart = cycles.iter().all(|cycle| cycle.state != CycleState::Done)
            && cycles
                .iter()
                .any(|cycle| cycle.has_sweep_slot && cycle.is_open());
        // A person's abort or a failure stands, until the agent has a new process or a new cause.
        let has_had_its_turn = |member: &Member| {
            let is_same_case =
                sweep.armed_at > agent.started_at && member.outdated == agent.outdated;
            member.agent.as_ref() == Some(&agent.id) && (sweep.ended_at.is_none() || is_same_case)
        };
        is_on_first_restart
            || sweep.members.iter().any(has_had_its_turn)
            || self.would_fail_likewise(sweep, &cycles, agent)
    }

    /// Whether a restart stopped this sweep, and the agent's restart would load the same new thing.
    /// Any later restart that succeeds lifts this, since the failure may have had another cause.
    fn would_fail_likewise(
        &self,
        sweep: &Sweep,
        sweep_cycles: &[Cycle],
        agent: &Candidate,
    ) -> bool {
        let Some(fatal) = sweep_slots::fatal_restart(sweep_cycles) else {
            return false;
        };
        let member = sweep
            .members
            .iter()
            .find(|member| sweep_report::is_cycle_of(member, fatal));
        let (Some(failed_cause), Some(cause)) = (
            member.and_then(|member| member.outdated.first()),
            agent.outdated.first(),
        ) else {
            return false;
        };
        let is_later_success = |cycle: &Cycle| {
            cycle.state == CycleState::Done
                && cycle.progress.has_restarted()
                && Some(cycle.spec.armed_at) > fatal.ended_at
        };
        failed_cause.loads_the_same_as(cause) && !self.cycles.iter().any(is_later_success)
    }

    /// For an agent that has crashed in a pane that is still free.
    pub fn revival(&self, rules: &RulesTable, agent: &KnownAgent) -> Revival {
        if !rules.revive
            || agent.exempt
            || agent.revive_given_up
            || self.cycles_of(&agent.id).any(Cycle::is_open)
        {
            Revival::Leave
        } else if self.recent_acts(Rule::Revive, &agent.id) >= rules.revive_limit() {
            Revival::LimitReached
        } else {
            Revival::Arm
        }
    }
}

/// Whether `revive` tries again after this refusal. A machine that has just run out of memory is
/// slow to answer.
pub fn retries_revival(refusal: RefusalKind, agent: &KnownAgent, now: Time) -> bool {
    refusal.can_retry() && now.since(agent.revive_refused_at.unwrap_or(now)) < RETRY_FOR
}
