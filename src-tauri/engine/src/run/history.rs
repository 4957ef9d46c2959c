//! Cycles as people and programs see them.

use selfcycle_agent::{BindingSummary, Evidence};
use selfcycle_cycle::comparison::Finding;
use selfcycle_cycle::loaded::Loaded;
use selfcycle_cycle::{
    AgentId, ArmedBy, CommitState, Compaction, CycleId, CycleMode, CycleState, Handoff, Rule,
    Submitter, SweepId,
};
use selfcycle_store::journal::{Cycle, Journal, QueueState, QueuedPrompt};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Error, Result};

/// How much of a prompt a list of cycles shows.
const PROMPT_PREVIEW_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct CycleSummary {
    pub id: CycleId,
    pub mode: CycleMode,
    pub agent_id: AgentId,
    /// The name that the agent has now.
    pub name: String,
    /// The pane's id when the cycle was armed.
    pub pane: String,
    /// The `key` of that pane.
    pub pane_key: String,
    pub state: CycleState,
    pub reason: String,
    /// Null once the cycle has ended, and while an open cycle has no living watchdog.
    pub watchdog_pid: Option<i32>,
    /// This is a prompt in its agent's queue, which gets a watchdog only when its turn comes.
    pub is_queued: bool,
    pub binding: BindingSummary,
    /// Redacted. In a list of cycles, only the start of the prompt.
    pub prompt: Option<String>,
    /// Set once the cycle has ended with its prompt in the transcript. Null in a list of cycles.
    pub proof: Option<Evidence>,
    /// The size of the context before and after, once the cycle has compacted it.
    pub compaction: Option<Compaction>,
    pub submitted_by: Option<Submitter>,
    /// How the new agent compares with the old agent. Empty until a refresh has started one.
    pub compared: Vec<Finding>,
    /// The version and the MCP servers of the new agent. Null until a refresh has started one.
    pub loaded: Option<Loaded>,
    /// What the restart was asked to change. Has no variable's value.
    pub changes: Vec<String>,
    /// The refresh brings back an agent that was lost or parked.
    pub revives: bool,
    /// For a hand-off: the conversation that it leaves, and the conversation that it leads to.
    pub handoff: Option<Handoff>,
    /// While a refresh holds: everything that `proceed` would end.
    pub would_end: Vec<String>,
    /// The sweep that the cycle is part of.
    pub sweep: Option<SweepId>,
    /// The rule that armed the cycle or its sweep.
    pub rule: Option<Rule>,
    /// Null for a cycle from a release that did not record this.
    pub armed_by: Option<ArmedBy>,
    pub can_abort: bool,
    pub can_proceed: bool,
    /// Milliseconds since the Unix epoch.
    pub armed_at: i64,
    pub ended_at: Option<i64>,
}

impl From<Cycle> for CycleSummary {
    fn from(cycle: Cycle) -> CycleSummary {
        let is_open = cycle.is_open();
        let living_watchdog = cycle
            .watchdog
            .filter(|watchdog| is_open && watchdog.is_alive());
        let will_stop = !cycle.progress.is_typed() || cycle.spec.needs_note();
        let holds = is_open && cycle.progress.untouched() && will_stop;
        CycleSummary {
            can_abort: is_open && cycle.commit_state == CommitState::Open,
            can_proceed: is_open && cycle.progress.can_be_hurried(&cycle.spec) && !cycle.proceed,
            watchdog_pid: living_watchdog.map(|watchdog| watchdog.pid),
            is_queued: false,
            id: cycle.id,
            mode: cycle.spec.mode,
            agent_id: cycle.agent,
            name: cycle.name,
            pane: cycle.pane,
            pane_key: cycle.address.handle().key(),
            state: cycle.state,
            reason: cycle.reason,
            binding: cycle.binding,
            prompt: cycle.prompt,
            proof: cycle.evidence,
            compaction: cycle.progress.compaction,
            submitted_by: cycle.progress.submitter,
            compared: cycle.progress.comparison.unwrap_or_default(),
            would_end: if holds {
                cycle.progress.would_end
            } else {
                Vec::new()
            },
            loaded: cycle.progress.loaded,
            changes: cycle.spec.changes,
            revives: cycle.spec.revives,
            handoff: cycle.spec.handoff,
            sweep: cycle.spec.sweep,
            rule: cycle.spec.rule,
            armed_by: cycle
                .spec
                .armed_by
                .or(cycle.spec.rule.map(|rule| ArmedBy::Rule { rule })),
            armed_at: cycle.spec.armed_at.0,
            ended_at: cycle.ended_at.map(|at| at.0),
        }
    }
}

impl From<QueuedPrompt> for CycleSummary {
    fn from(prompt: QueuedPrompt) -> CycleSummary {
        let state = match prompt.state {
            QueueState::Waiting | QueueState::Sending => CycleState::Holding,
            QueueState::Stuck => CycleState::Failed,
            QueueState::Sent => CycleState::Done,
            QueueState::Cancelled => CycleState::Aborted,
        };
        CycleSummary {
            id: prompt.id,
            mode: CycleMode::Send,
            agent_id: prompt.agent,
            name: prompt.name,
            pane: prompt.pane,
            pane_key: prompt.address.handle().key(),
            state,
            reason: prompt.reason,
            watchdog_pid: None,
            is_queued: prompt.ended_at.is_none(),
            binding: prompt.binding,
            prompt: Some(prompt.text),
            proof: None,
            compaction: None,
            submitted_by: None,
            compared: Vec::new(),
            loaded: None,
            changes: Vec::new(),
            revives: false,
            handoff: None,
            would_end: Vec::new(),
            sweep: None,
            rule: None,
            armed_by: Some(prompt.armed_by),
            can_abort: prompt.ended_at.is_none(),
            can_proceed: prompt.ended_at.is_none(),
            armed_at: prompt.queued_at.0,
            ended_at: prompt.ended_at.map(|at| at.0),
        }
    }
}

impl CycleSummary {
    /// Without the proof, and with only the start of the prompt.
    pub(crate) fn for_list(cycle: Cycle) -> CycleSummary {
        CycleSummary {
            proof: None,
            prompt: cycle.prompt.as_deref().map(preview),
            ..cycle.into()
        }
    }

    /// For tests: a refresh of the agent of that name.
    #[cfg(any(test, feature = "samples"))]
    pub fn sample(agent: &str, state: CycleState) -> CycleSummary {
        let cycle = selfcycle_store::samples::cycle(&format!("cycle-{agent}"), agent, state);
        CycleSummary {
            pane_key: format!("key-{agent}"),
            ..cycle.into()
        }
    }
}

/// The start of a prompt, for a list.
pub(crate) fn preview(prompt: &str) -> String {
    match prompt.char_indices().nth(PROMPT_PREVIEW_CHARS) {
        Some((end, _)) => format!("{}…", &prompt[..end]),
        None => prompt.into(),
    }
}

/// The newest `most` cycles and every open cycle, newest first: of one agent, or of all.
pub async fn recent(
    journal: &Journal,
    agent: Option<&AgentId>,
    most: u32,
) -> Result<Vec<CycleSummary>> {
    let cycles = match agent {
        Some(agent) => journal.cycles_of_agent(agent, most).await?,
        None => journal.recent_cycles(most).await?,
    };
    Ok(cycles.into_iter().map(CycleSummary::for_list).collect())
}

/// The cycle with this id. For a queued prompt, the cycle that has it now, or else the prompt
/// itself as a cycle that holds.
pub async fn summary(journal: &Journal, id: &CycleId) -> Result<CycleSummary> {
    let Some(prompt) = journal.queued_prompt(id).await? else {
        if journal.sweep(&id.as_str().into()).await?.is_some() {
            return Err(Error::Usage(format!(
                "{id} is a sweep, which has a cycle for each agent; name one agent with -p"
            )));
        }
        return Ok(require_cycle(journal, id).await?.into());
    };
    let (QueueState::Sending | QueueState::Sent, Some(cycle)) = (prompt.state, &prompt.cycle)
    else {
        return Ok(prompt.into());
    };
    let cycle = require_cycle(journal, cycle).await?;
    // The queue has yet to decide whether to try again.
    if matches!(cycle.state, CycleState::Failed | CycleState::Aborted) {
        return Ok(prompt.into());
    }
    Ok(cycle.into())
}

pub(crate) async fn require_cycle(journal: &Journal, id: &CycleId) -> Result<Cycle> {
    let unknown = || {
        Error::Usage(format!(
            "there is no cycle {:?}; `selfcycle status` shows them",
            id.as_str()
        ))
    };
    journal.cycle(id).await?.ok_or_else(unknown)
}
