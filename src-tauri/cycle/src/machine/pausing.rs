//! When a pause or a resume has something to tell the agent, and when it spends no turn.

use super::Machine;
use crate::decision::{CycleState, Decision};
use crate::observation::{Activity, AgentView, CommitState, Observation, PaneView};
use crate::progress::Phase;
use crate::spec::CycleMode;
use crate::wait::Wait;
use crate::work::Work;

const TAKEN_UP: &str = "the agent's work was taken up meanwhile, so nothing was sent";

impl Machine {
    /// Ends a pause or a resume that has nothing to tell the agent.
    pub(super) fn end_without_turn(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
    ) -> Option<Decision> {
        // A cycle can hold again after its commit, which has changed whether the agent counts as paused.
        if !self.progress.has_not_begun() || seen.commit_state == CommitState::Committed {
            None
        } else if self.progress.phase == Phase::Pause {
            self.pause_without_turn(seen, agent)
        } else if self.spec.mode == CycleMode::Resume {
            self.resume_without_turn(seen)
        } else {
            None
        }
    }

    fn pause_without_turn(&self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        let is_between_turns = matches!(agent.activity, Activity::Idle | Activity::InDialog);
        let is_at_rest = if seen.pause.is_paused {
            is_between_turns || agent.activity == Activity::Background
        } else {
            is_between_turns && !agent.work.iter().any(wakes_agent)
        };
        if !self.spec.spares_idle_agent || !is_at_rest {
            return None;
        }
        // An agent may report idle briefly between two turns.
        let settle = self.profile.timings.idle_settle;
        Some(if agent.lasted < settle {
            Decision::holding(Wait::StayIdle).look_after(settle - agent.lasted)
        } else {
            Decision::end(
                CycleState::Done,
                "the agent is paused; it had no work under way, so it spent no turn",
            )
        })
    }

    /// Also chooses what the resume says, since a pause may have ended after the resume was armed.
    fn resume_without_turn(&mut self, seen: &Observation) -> Option<Decision> {
        self.progress.resumes = seen.checkpoint;
        self.progress.wakes = !seen.checkpoint && seen.pause.needs_waking;
        if !seen.checkpoint && !seen.pause.is_paused && !self.spec.cancels_pause {
            return Some(Decision::end(CycleState::Aborted, TAKEN_UP));
        }
        if self.progress.has_message(&self.spec) {
            return None;
        }
        let reason = if seen.pause.is_paused {
            "the agent is no longer paused; it had no work under way, so it spent no turn"
        } else {
            "the pause was cancelled before it reached the agent"
        };
        Some(Decision::end(CycleState::Done, reason))
    }

    /// Stops quoting a checkpoint that the agent has resumed from meanwhile. Ends the cycle if the
    /// checkpoint was all that there was to send.
    pub(super) fn drop_spent_checkpoint(&mut self, seen: &Observation) -> Option<Decision> {
        if !self.progress.resumes || seen.checkpoint || self.spec.mode == CycleMode::Resume {
            return None;
        }
        self.progress.resumes = false;
        let has_nothing_to_send =
            self.progress.is_typed() && !self.progress.has_message(&self.spec);
        has_nothing_to_send.then(|| Decision::end(CycleState::Aborted, TAKEN_UP))
    }

    /// Once such an agent is back, a resume has to set it going again.
    pub(super) fn note_loss_before_pause(&mut self, seen: &Observation, end: &Decision) {
        self.progress.lost_before_pause = self.spec.mode == CycleMode::Pause
            && end.state == CycleState::Failed
            && matches!(seen.pane, PaneView::Lost(_) | PaneView::Vacant { .. });
    }
}

/// Whether the work makes an idle agent take a turn by itself.
fn wakes_agent(work: &Work) -> bool {
    matches!(
        work,
        Work::WakeUp(_) | Work::Goal | Work::UsageLimit | Work::Teammate(_) | Work::Subagent(_)
    )
}
