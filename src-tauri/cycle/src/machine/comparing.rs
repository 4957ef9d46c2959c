//! A restart is `done` only if the new agent has been compared with the old agent, and is the same.

use super::Machine;
use crate::comparison::differences;
use crate::decision::{CycleState, Decision};
use crate::observation::{DaemonView, LauncherView, Observation, PaneView};
use crate::progress::{Rollback, Step};
use crate::spec::CycleMode;

impl Machine {
    /// Ends the cycle if the new agent differs and does not have the prompt yet.
    pub(super) fn withhold_prompt(&mut self, seen: &Observation) -> Option<Decision> {
        let agent = seen.agent()?;
        let how = differences(seen.comparison.as_ref()?)?;
        let has_text_to_give = self.progress.has_message(&self.spec);
        let can_withhold = matches!(
            self.progress.step,
            Step::Holding | Step::Starting | Step::Typing | Step::Requesting
        );
        // An agent with more power is stopped as well.
        if !has_text_to_give || !can_withhold || agent.carries_prompt || agent.widened.is_some() {
            return None;
        }
        Some(self.give_up(
            seen,
            format!("the agent came back {how}, so the prompt was not sent"),
        ))
    }

    /// How the agent is up without what its restart was to give it.
    fn setback(&self) -> Option<String> {
        let notes = &self.progress.notes;
        let undone = notes
            .undone_change
            .as_ref()
            .map(|why| match self.spec.handoff {
                Some(_) if notes.rollback.is_some() => "the hand-off was undone".into(),
                Some(_) => format!("the hand-off was undone ({why})"),
                None => {
                    format!("the agent did not start with the change ({why}), so that was undone")
                }
            });
        let rolled_back = notes.rollback.as_ref().map(|Rollback { version, why }| {
            format!(
                "the installed version does not start ({why}), so the agent is back on {version}"
            )
        });
        let setbacks: Vec<_> = rolled_back.into_iter().chain(undone).collect();
        (!setbacks.is_empty()).then(|| setbacks.join("; "))
    }

    /// Takes the decision that ends the cycle.
    pub(super) fn require_same_agent(&mut self, seen: &Observation, end: Decision) -> Decision {
        if self.spec.mode == CycleMode::Park && end.state == CycleState::Done {
            return match seen.launcher {
                LauncherView::Parked => end,
                _ => Decision::end(
                    CycleState::Aborted,
                    format!(
                        "the agent was wanted just then, so it was not parked; {}",
                        end.reason
                    ),
                ),
            };
        }
        let is_up = matches!(end.state, CycleState::Done | CycleState::Unanswered);
        if is_up && let Some(setback) = self.setback() {
            return Decision::failed(format!("{setback}; {}", end.reason));
        }
        if end.state != CycleState::Done || !self.progress.has_restarted() {
            return end;
        }
        let Some(findings) = &self.progress.comparison else {
            let is_there = matches!(seen.pane, PaneView::Agent(_) | PaneView::Unreachable(_));
            if is_there && self.blind_for(seen) < self.spec.limits.box_wait {
                return Decision::running("waiting to compare the new agent with the old agent");
            }
            return Decision::failed(format!(
                "{}, but the new agent could not be compared with the old agent",
                end.reason
            ));
        };
        match differences(findings) {
            Some(how) => Decision::failed(format!("{}, but it came back {how}", end.reason)),
            None if seen.daemon == DaemonView::LeftOutdated => Decision::end(
                CycleState::Done,
                format!(
                    "{}; its daemon is still outdated, and `selfcycle sweep` restarts that",
                    end.reason
                ),
            ),
            None => end,
        }
    }
}
