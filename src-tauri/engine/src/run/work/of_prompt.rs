//! An agent's work on one prompt, from the queue to the answer.

use selfcycle_agent::Binding;
use selfcycle_agent::turn::TurnReader;
use selfcycle_cycle::{Activity, CycleState};
use selfcycle_store::Store;
use selfcycle_store::journal::QueuedPrompt;
use selfcycle_system::Doing;

use super::{
    WorkReport, WorkState, WorkWatch, answer, away, question_of, stuck_reason, wait_for_tasks,
    wait_for_turn,
};
use crate::Result;
use crate::fleet::rest;
use crate::fleet::whereabouts::{Located, Whereabouts};
use crate::run::history::CycleSummary;
use crate::run::prompt_text;
use crate::run::queued_prompt::order;

impl WorkWatch {
    pub(super) async fn work_on_prompt(
        &mut self,
        store: &Store,
        cycle: &CycleSummary,
    ) -> Result<WorkReport> {
        let located = &self.tracker.locate(store).await?;
        match cycle.state {
            // An `unanswered` prompt has arrived, and a slow model may answer it yet.
            CycleState::Done | CycleState::Unanswered => self.after_arrival(cycle, located).await,
            CycleState::Failed | CycleState::Aborted => {
                let reason = format!("{}: {}", cycle.state, cycle.reason);
                Ok(WorkReport::new(located, WorkState::Failed, &reason))
            }
            CycleState::Holding | CycleState::Running | CycleState::NeedsPerson => {
                before_arrival(store, cycle, located).await
            }
        }
    }

    async fn after_arrival(
        &mut self,
        cycle: &CycleSummary,
        located: &Located,
    ) -> Result<WorkReport> {
        // Before the transcript is read, so that the transcript has all of a turn that has ended.
        let resting = located.live().filter(|agent| rest::of(agent).is_some());
        let Some(current) = located.binding() else {
            return Ok(away(located));
        };
        // The agent may be on another conversation by now, as after `/clear`.
        let binding = &Binding {
            session_id: cycle.binding.session_id.clone(),
            ..current.clone()
        };
        let transcript = binding.transcript();
        if let (None, Some(transcript)) = (&self.reader, &transcript) {
            self.reader = TurnReader::find(&**transcript, &prompt_text::prompt_tag(&cycle.id));
        }
        let (Some(reader), Some(transcript)) = (&mut self.reader, transcript) else {
            let reason = "the transcript has no prompt of that cycle";
            return Ok(WorkReport::new(located, WorkState::Failed, reason));
        };
        reader
            .catch_up(&*transcript)
            .doing(|| "read the transcript".into())?;
        let turn = &reader.turn;

        let awaits_task = turn.awaits_task()
            && resting.is_none_or(|agent| agent.activity == Activity::Background)
            && !self.options.until_turn_end;
        let can_go_on = current.session_id == binding.session_id
            && located
                .live()
                .is_some_and(|agent| agent.activity != Activity::InDialog);
        let is_parked = matches!(located.whereabouts, Whereabouts::Parked);
        let is_over = is_parked
            || (turn.has_ended() && !can_go_on)
            || ((turn.is_superseded || resting.is_some()) && !awaits_task);
        if is_over {
            return Ok(answer::of_turn(located, binding, turn));
        }
        if let Some(question) = question_of(located).await {
            return Ok(WorkReport::new(located, WorkState::NeedsPerson, &question));
        }
        Ok(match located.live() {
            None => away(located),
            Some(agent) if awaits_task && resting.is_some() => {
                WorkReport::working(located, wait_for_tasks(agent))
            }
            Some(agent) => WorkReport::working(located, wait_for_turn(agent)),
        })
    }
}

async fn before_arrival(
    store: &Store,
    cycle: &CycleSummary,
    located: &Located,
) -> Result<WorkReport> {
    let mut need = question_of(located).await;
    if need.is_none() && cycle.state == CycleState::NeedsPerson {
        need = Some(cycle.reason.clone());
    }
    if need.is_none() && cycle.is_queued {
        let queue = store.journal.open_queue(Some(&cycle.agent_id)).await?;
        let prompt = queue.iter().find(|prompt| prompt.id == cycle.id);
        need = prompt.and_then(|prompt| obstacle_in_queue(prompt, &queue, located));
    }
    Ok(match need {
        Some(need) => WorkReport::new(located, WorkState::NeedsPerson, &need),
        None => WorkReport::working(located, &cycle.reason),
    })
}

/// What only a person can take out of the prompt's way.
fn obstacle_in_queue(
    prompt: &QueuedPrompt,
    queue: &[QueuedPrompt],
    located: &Located,
) -> Option<String> {
    if matches!(located.whereabouts, Whereabouts::Lost | Whereabouts::Exited) {
        return Some(away(located).reason);
    }
    let rest = rest::of(located.live()?)?;
    if prompt.due_at.is_some() || order::next(queue, rest.failed_at()).is_some() {
        return None;
    }
    match order::blocker(queue) {
        Some(stuck) => Some(stuck_reason(stuck)),
        None => Some(format!(
            "its queue waits, since its last turn failed: {}",
            rest.failure?
        )),
    }
}
