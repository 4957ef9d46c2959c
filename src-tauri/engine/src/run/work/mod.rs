//! Following an agent's work to its end, for `wait`, `reply` and `send --reply`.

mod answer;

use std::time::{Duration, Instant};

use selfcycle_agent::turn::TurnReader;
use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_cycle::{Activity, AgentId, CycleId, CycleState, Wait, Work};
use selfcycle_mux::Screen;
use selfcycle_store::Store;
use selfcycle_system::process::ProcessTable;
use selfcycle_system::{Doing, clock};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::history::{self, CycleSummary};
use super::queued_prompt::order;
use super::wait::Awaited;
use super::{prompt_text, sweep_report};
use crate::Result;
use crate::fleet::whereabouts::{Located, Tracker, Whereabouts};
use crate::fleet::{pause, question, rest, target};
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
#[derive(Clone, Copy, Default)]
pub struct WaitOptions {
    /// Background tasks do not count as work.
    pub until_turn_end: bool,
    /// A question for a person does not end the wait.
    pub through_questions: bool,
}

pub struct WorkWatch {
    tracker: Tracker,
    options: WaitOptions,
    /// With a cycle, we follow only the work on that cycle's prompt.
    cycle: Option<CycleId>,
    reader: Option<TurnReader>,
    /// The background tasks from before the prompt, such as a server. `None` before the first look.
    earlier_tasks: Option<Vec<Work>>,
    new_tasks_seen_at: Option<Instant>,
    question_seen_at: Option<Instant>,
}

impl WorkWatch {
    /// Follows all of the agent's work, with its cycles and its queue.
    pub fn of_agent(agent: AgentId, options: WaitOptions) -> WorkWatch {
        WorkWatch {
            tracker: Tracker::new(agent),
            options,
            cycle: None,
            reader: None,
            earlier_tasks: None,
            new_tasks_seen_at: None,
            question_seen_at: None,
        }
    }

    /// Follows the work on one cycle's prompt.
    pub fn of_cycle(cycle: &CycleSummary, options: WaitOptions) -> WorkWatch {
        WorkWatch {
            cycle: Some(cycle.id.clone()),
            ..WorkWatch::of_agent(cycle.agent_id.clone(), options)
        }
    }

    async fn all_work(&mut self, store: &Store, located: &Located) -> Result<WorkReport> {
        let journal = &store.journal;
        let report = |state, reason: &str| Ok(WorkReport::new(located, state, reason));
        // These two first, since whatever leaves them has a cycle.
        let sweep =
            sweep_report::coming_for(journal, &located.known.id, |sweep| sweep.rule.is_none())
                .await?;
        let queue = journal.open_queue(Some(&located.known.id)).await?;
        let mut open = journal.open_cycles().await?;
        open.retain(|cycle| cycle.agent == located.known.id);
        if let Some(question) = question_of(located).await {
            return report(WorkState::NeedsPerson, &question);
        }
        if let Some(cycle) = open
            .iter()
            .find(|cycle| cycle.state == CycleState::NeedsPerson)
        {
            return report(WorkState::NeedsPerson, &cycle.reason);
        }
        open.retain(|cycle| {
            let is_rules_hold = cycle.spec.rule.is_some() && cycle.progress.has_not_begun();
            !is_rules_hold && cycle.progress.waiting_for != Some(Wait::Resume)
        });
        if let Some(cycle) = open.first() {
            let reason = format!(
                "its {} is {}: {}",
                cycle.spec.mode, cycle.state, cycle.reason
            );
            return report(WorkState::Working, &reason);
        }
        if let Some(sweep) = sweep {
            return report(
                WorkState::Working,
                &format!("waiting for its turn in sweep {}", sweep.id),
            );
        }
        // A cycle may have ended, and begun a turn, since we located the agent.
        let located = &self.tracker.locate(store).await?;
        let (Some(agent), Some(binding)) = (located.live(), located.binding()) else {
            return Ok(away(located));
        };
        let Some(rest) = rest::of(agent) else {
            return Ok(WorkReport::working(located, wait_for_turn(agent)));
        };
        let is_paused = pause::of(journal, binding).await?.is_some();
        let failed_at = rest.failure.is_some().then_some(rest.since);
        let is_coming_due = |prompt| order::once_due(prompt, clock::now()).is_some();
        let has_next = order::next(&queue, failed_at).is_some() || queue.iter().any(is_coming_due);
        if has_next && !is_paused {
            return report(WorkState::Working, "waiting for its queued prompts");
        }
        if let Some(why) = &rest.failure {
            return report(WorkState::Failed, &format!("its last turn failed: {why}"));
        }
        if let Some(stuck) = order::blocker(&queue) {
            let reason = format!("its queued prompt {} is stuck: {}", stuck.id, stuck.reason);
            return report(WorkState::NeedsPerson, &reason);
        }
        if is_paused {
            return report(WorkState::Done, "it is paused");
        }
        match self.wait_for_tasks(agent) {
            Some(reason) => report(WorkState::Working, &reason),
            None => report(WorkState::Done, "its work has ended"),
        }
    }

    async fn work_on_prompt(&mut self, store: &Store, cycle: &CycleSummary) -> Result<WorkReport> {
        let located = &self.tracker.locate(store).await?;
        let report = |state, reason: &str| Ok(WorkReport::new(located, state, reason));
        if !cycle.state.is_final() {
            if let Some(agent) = located.live()
                && (cycle.can_abort || self.earlier_tasks.is_none())
            {
                self.earlier_tasks = Some(tasks_of(agent));
            }
            return match question_of(located).await {
                Some(question) => report(WorkState::NeedsPerson, &question),
                None if cycle.state == CycleState::NeedsPerson => {
                    report(WorkState::NeedsPerson, &cycle.reason)
                }
                None if cycle.is_queued && matches!(located.whereabouts, Whereabouts::Lost) => {
                    report(
                        WorkState::NeedsPerson,
                        "it is lost; `selfcycle restore` brings it back",
                    )
                }
                None => report(WorkState::Working, &cycle.reason),
            };
        }
        // An `unanswered` prompt has arrived, and a slow model may answer it yet.
        if matches!(cycle.state, CycleState::Failed | CycleState::Aborted) {
            return report(
                WorkState::Failed,
                &format!("{}: {}", cycle.state, cycle.reason),
            );
        }
        // Before the transcript is read, so that the transcript has all of a turn that has ended.
        let resting = located.live().filter(|agent| rest::of(agent).is_some());
        let Some(binding) = located.binding() else {
            return Ok(away(located));
        };
        // The agent may be on another conversation by now, as after `/clear`.
        let binding = &Binding {
            session_id: cycle.binding.session_id.clone(),
            ..binding.clone()
        };
        let transcript = binding.transcript();
        if let (None, Some(transcript)) = (&self.reader, &transcript) {
            self.reader = TurnReader::find(&**transcript, &prompt_text::prompt_tag(&cycle.id));
        }
        let tasks = resting.and_then(|agent| self.wait_for_tasks(agent));
        let (Some(reader), Some(transcript)) = (&mut self.reader, transcript) else {
            return report(
                WorkState::Failed,
                "the transcript has no prompt of that cycle",
            );
        };
        reader
            .catch_up(&*transcript)
            .doing(|| "read the transcript".into())?;
        let turn = &reader.turn;
        let can_go_on = located.live().is_some_and(|agent| {
            agent.activity != Activity::InDialog
                && located.binding().map(|live| &live.session_id) == Some(&binding.session_id)
        });
        let is_over = turn.is_superseded
            || (turn.has_ended() && !can_go_on)
            || (resting.is_some() && tasks.is_none());
        if is_over {
            return Ok(answer::of_turn(located, binding, turn));
        }
        if let Some(question) = question_of(located).await {
            return report(WorkState::NeedsPerson, &question);
        }
        Ok(match (located.live(), tasks) {
            (None, _) => away(located),
            (Some(_), Some(tasks)) => WorkReport::working(located, tasks),
            (Some(agent), None) => WorkReport::working(located, wait_for_turn(agent)),
        })
    }

    /// Why we still wait for an agent that is between turns, if we do.
    fn wait_for_tasks(&mut self, agent: &LiveAgent) -> Option<String> {
        if agent.activity != Activity::Background || self.options.until_turn_end {
            return None;
        }
        let earlier = self.earlier_tasks.as_deref().unwrap_or_default();
        let mut tasks = tasks_of(agent);
        tasks.retain(|task| !earlier.contains(task));
        if earlier.is_empty() || !tasks.is_empty() {
            self.new_tasks_seen_at = Some(Instant::now());
        }
        // The end of a task wakes the agent a moment later.
        let lag = agent.kind.timings().transcript_lag;
        self.new_tasks_seen_at.filter(|at| at.elapsed() < lag)?;
        let commands: Vec<_> = tasks.iter().filter_map(Work::detail).collect();
        Some(format!(
            "{} ({}); --turn-end would not wait for it",
            Wait::BackgroundTask,
            agent.redactor().redact(&commands.join("; "))
        ))
    }
}

impl Awaited for WorkWatch {
    type Summary = WorkReport;

    const POLL: Duration = Duration::from_millis(100);

    async fn read(&mut self, store: &Store) -> Result<WorkReport> {
        let mut report = match &self.cycle {
            Some(id) => {
                let cycle = history::summary(&store.journal, id).await?;
                self.work_on_prompt(store, &cycle).await?
            }
            None => {
                let located = self.tracker.locate(store).await?;
                self.all_work(store, &located).await?
            }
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

async fn question_of(located: &Located) -> Option<String> {
    let agent = located.live()?;
    if !agent.process.in_foreground() {
        return Some("it is suspended; `fg` in its pane lets it go on".into());
    }
    question::of(agent, located.known.address.as_ref()?).await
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
        Whereabouts::Exited => (WorkState::Failed, "it has exited"),
    };
    WorkReport::new(located, state, reason)
}

fn tasks_of(agent: &LiveAgent) -> Vec<Work> {
    if agent.activity == Activity::Idle {
        return Vec::new();
    }
    let adapter = agent.kind.adapter();
    let mut work = adapter.work(&ProcessTable::read(), agent, &Screen::default());
    work.retain(|work| matches!(work, Work::Task(_)));
    work
}
