//! All of one agent's work: its turns, tasks, cycles, messages and queue.

use selfcycle_cycle::{Activity, CycleState, Wait};
use selfcycle_store::{Store, locks};
use selfcycle_system::clock;

use super::{
    WorkReport, WorkState, WorkWatch, away, failed_prompt, question_of, stuck_reason,
    wait_for_tasks, wait_for_turn,
};
use crate::Result;
use crate::fleet::whereabouts::Whereabouts;
use crate::fleet::{pause, rest};
use crate::run::queued_prompt::order;
use crate::run::sweep_report;

impl WorkWatch {
    pub(super) async fn all_work(&mut self, store: &Store) -> Result<WorkReport> {
        let journal = &store.journal;
        let id = &self.tracker.agent;
        // In the order in which work passes through them, so that none slips between two looks.
        let sweep = sweep_report::coming_for(journal, id, |sweep| sweep.rule.is_none()).await?;
        let queue = journal.open_queue(Some(id)).await?;
        let mut open = journal.open_cycles().await?;
        open.retain(|cycle| cycle.agent == *id);
        let located = &self.tracker.locate(store).await?;

        let report = |state, reason: &str| Ok(WorkReport::new(located, state, reason));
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
                "its {} {} is under way ({})",
                cycle.spec.mode, cycle.id, cycle.reason
            );
            return report(WorkState::Working, &reason);
        }
        if let Some(sweep) = sweep {
            return report(
                WorkState::Working,
                &format!("waiting for its turn in sweep {}", sweep.id),
            );
        }
        let (Some(agent), Some(binding)) = (located.live(), located.binding()) else {
            if let (Whereabouts::Parked, Some(binding)) = (&located.whereabouts, located.binding())
            {
                if let Some(stuck) = order::blocker(&queue) {
                    return report(WorkState::NeedsPerson, &stuck_reason(stuck));
                }
                if order::next(&queue, None).is_some()
                    && pause::of(journal, binding).await?.is_none()
                {
                    return report(WorkState::Working, "it is being woken");
                }
            }
            return Ok(away(located));
        };
        let Some(rest) = rest::of(agent) else {
            return Ok(WorkReport::working(located, wait_for_turn(agent)));
        };
        if locks::late_delivery_is_running(&store.paths, &binding.session_id) {
            return report(WorkState::Working, "waiting for its message to itself");
        }
        let is_paused = pause::of(journal, binding).await?.is_some();
        let is_coming_due = |prompt| order::once_due(prompt, clock::now()).is_some();
        let has_next =
            order::next(&queue, rest.failed_at()).is_some() || queue.iter().any(is_coming_due);
        if has_next && !is_paused {
            return report(WorkState::Working, "waiting for its queued prompts");
        }
        if let Some(why) = &rest.failure {
            return report(WorkState::Failed, &format!("its last turn failed: {why}"));
        }
        if let Some(stuck) = order::blocker(&queue) {
            return report(WorkState::NeedsPerson, &stuck_reason(stuck));
        }
        if let Some(why) = failed_prompt(store, located, self.began_at).await? {
            return report(WorkState::Failed, &why);
        }
        if is_paused {
            return report(WorkState::Done, "it is paused");
        }
        if agent.activity == Activity::Background && !self.options.until_turn_end {
            return report(WorkState::Working, &wait_for_tasks(agent));
        }
        report(WorkState::Done, "its work has ended")
    }
}
