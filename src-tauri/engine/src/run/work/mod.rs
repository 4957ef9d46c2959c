//! Following an agent's work to its end, for `wait`, `reply` and `send --reply`.

mod answer;
mod of_agent;
mod of_prompt;

use std::time::{Duration, Instant};

use selfcycle_agent::LiveAgent;
use selfcycle_agent::turn::TurnReader;
use selfcycle_cycle::{Activity, AgentId, CycleId, CycleState, Time, Wait, Work};
use selfcycle_mux::Screen;
use selfcycle_store::Store;
use selfcycle_store::journal::{Cycle, QueuedPrompt};
use selfcycle_system::clock;
use selfcycle_system::process::ProcessTable;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::history;
use super::wait::Awaited;
use crate::Result;
use crate::fleet::whereabouts::{Located, Tracker, Whereabouts};
use crate::fleet::{question, target};
use crate::refusal::RefusalKind;

pub(crate) use answer::last as last_answer;

/// An agent's status and a cycle's state can trail a person's answer, and a hook may answer a question
/// at once. So a question counts only if we see it for this long.
const QUESTION_LASTS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum WorkState {
    Working,
    NeedsPerson,
    Done,
    /// The work has ended with no answer, as on an API error, or the agent has gone.
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct WorkReport {
    pub agent_id: AgentId,
    pub name: String,
    pub state: WorkState,
    /// What the work waits for, what the agent asks, or why the work failed.
    pub reason: String,
    pub answer: Option<String>,
    /// The agent's variables whose values are masked in the answer.
    pub masked: Vec<String>,
}

impl WorkReport {
    fn new(located: &Located, state: WorkState, reason: &str) -> WorkReport {
        WorkReport {
            agent_id: located.known.id.clone(),
            name: located.known.name.clone(),
            state,
            reason: reason.into(),
            answer: None,
            masked: Vec::new(),
        }
    }

    fn working(located: &Located, reason: impl ToString) -> WorkReport {
        WorkReport::new(located, WorkState::Working, &reason.to_string())
    }
}

/// When a wait ends.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WaitOptions {
    /// Background tasks do not count as work.
    pub until_turn_end: bool,
    /// A question for a person does not end the wait.
    pub through_questions: bool,
}

pub struct WorkWatch {
    tracker: Tracker,
    options: WaitOptions,
    began_at: Time,
    /// With a cycle, we follow only the work on that cycle's prompt.
    cycle: Option<CycleId>,
    reader: Option<TurnReader>,
    question_seen_at: Option<Instant>,
    /// Kept, since the agent may start again while we wait for other agents.
    outcome: Option<WorkReport>,
}

impl WorkWatch {
    /// With no `cycle`, follows all of the agent's work, with its cycles and its queue.
    pub fn new(agent: AgentId, cycle: Option<CycleId>, options: WaitOptions) -> WorkWatch {
        WorkWatch {
            tracker: Tracker::new(agent),
            options,
            began_at: clock::now(),
            cycle,
            reader: None,
            outcome: None,
            question_seen_at: None,
        }
    }
}

impl Awaited for WorkWatch {
    type Summary = WorkReport;

    const POLL: Duration = Duration::from_millis(100);

    async fn read(&mut self, store: &Store) -> Result<WorkReport> {
        if let Some(outcome) = &self.outcome {
            return Ok(outcome.clone());
        }
        let mut report = match &self.cycle {
            Some(id) => {
                let cycle = history::summary(&store.journal, id).await?;
                self.work_on_prompt(store, &cycle).await?
            }
            None => self.all_work(store).await?,
        };
        if report.state != WorkState::NeedsPerson {
            self.question_seen_at = None;
        } else if self
            .question_seen_at
            .get_or_insert_with(Instant::now)
            .elapsed()
            < QUESTION_LASTS
        {
            report.state = WorkState::Working;
            report.reason = Wait::Dialog.to_string();
        }
        if matches!(report.state, WorkState::Done | WorkState::Failed) {
            self.outcome = Some(report.clone());
        }
        Ok(report)
    }

    fn is_over(&self, report: &WorkReport) -> bool {
        match report.state {
            WorkState::Working => false,
            WorkState::NeedsPerson => !self.options.through_questions,
            WorkState::Done | WorkState::Failed => true,
        }
    }
}

/// An agent's turn cannot end while its own command waits for that.
pub(crate) async fn require_other_agent(store: &Store, agent: &AgentId) -> Result<()> {
    let Some(caller) = target::calling_agent() else {
        return Ok(());
    };
    let caller = store.journal.agent_with_process(caller.process.id).await?;
    if caller.is_some_and(|caller| caller.id == *agent) {
        return Err(RefusalKind::BadRequest
            .because("an agent cannot wait for its own work to end; name another agent with -p")
            .into());
    }
    Ok(())
}

/// Why the agent's latest prompt did not arrive as it should, unless the agent has taken another
/// prompt since. An abort counts only from `aborts_since`, since whoever aborts knows of it.
async fn failed_prompt(
    store: &Store,
    located: &Located,
    aborts_since: Time,
) -> Result<Option<String>> {
    let (Some(agent), Some(binding)) = (located.live(), located.binding()) else {
        return Ok(None);
    };
    let cycles = store.journal.cycles_of_agent(&located.known.id, 1).await?;
    let has_failed = |cycle: &&Cycle| {
        let counts = match cycle.state {
            CycleState::Failed => true,
            CycleState::Aborted => cycle.ended_at >= Some(aborts_since),
            _ => false,
        };
        counts
            && cycle.spec.has_prompt
            && cycle.ended_at >= agent.prompted_at.or(Some(binding.started_at))
    };
    Ok(cycles.first().filter(has_failed).map(|cycle| {
        format!(
            "its {} {} ended as {}: {}",
            cycle.spec.mode, cycle.id, cycle.state, cycle.reason
        )
    }))
}

async fn question_of(located: &Located) -> Option<String> {
    let agent = located.live()?;
    if !agent.process.in_foreground() {
        return Some("it is suspended; `fg` in its pane lets it go on".into());
    }
    question::of(agent, located.known.address.as_ref()?).await
}

fn stuck_reason(stuck: &QueuedPrompt) -> String {
    format!("its queued prompt {} is stuck: {}", stuck.id, stuck.reason)
}

fn wait_for_turn(agent: &LiveAgent) -> Wait {
    if agent.activity == Activity::Starting {
        Wait::Startup
    } else {
        Wait::TurnEnd
    }
}

/// For an agent that has no process.
fn away(located: &Located) -> WorkReport {
    let (state, reason) = match located.whereabouts {
        Whereabouts::Running(_) | Whereabouts::Restarting => {
            (WorkState::Working, "it is restarting")
        }
        Whereabouts::Lost => (
            WorkState::Failed,
            "it is lost; `selfcycle restore` brings it back",
        ),
        Whereabouts::Parked => (WorkState::Done, "it is parked"),
        Whereabouts::Exited => (WorkState::Failed, "it has exited"),
    };
    WorkReport::new(located, state, reason)
}

fn wait_for_tasks(agent: &LiveAgent) -> String {
    let adapter = agent.kind.adapter();
    let mut work = adapter.work(&ProcessTable::read(), agent, &Screen::default());
    work.retain(|work| matches!(work, Work::Task(_)));
    let commands: Vec<_> = work.iter().filter_map(Work::detail).collect();
    format!(
        "{} ({}); --turn-end would not wait for it",
        Wait::BackgroundTask,
        agent.redactor().redact(&commands.join("; "))
    )
}
