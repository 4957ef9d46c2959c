//! Judging by the transcript. Once the transcript has any trace of our text, we never resend the
//! text.

use super::Machine;
use crate::decision::{CycleState, Decision};
use crate::observation::{CommitState, LauncherView, Observation, PaneView, Proof};
use crate::progress::{Phase, Step, Submitter};
use crate::time::look;

impl Machine {
    pub(super) fn prove(&mut self, seen: &Observation) -> Decision {
        if self.progress.step != Step::Proving {
            self.progress.submitter = Some(self.submitter(seen));
            self.progress.step = Step::Proving;
            self.progress.acted_at.get_or_insert(seen.now);
        }
        if seen.commit_state == CommitState::Aborted {
            let why = if self.progress.is_last_phase(&self.spec) {
                "a person had already sent the text in the box".into()
            } else {
                format!(
                    "{} had already gone, but the prompt was not sent",
                    self.noun()
                )
            };
            return Decision::end(CycleState::Aborted, why);
        }
        self.progress.compaction = seen.compaction.or(self.progress.compaction);
        let noun = self.noun();
        match &seen.proof {
            Proof::Answered => self.answered(seen),
            Proof::Altered => Decision::failed(format!(
                "{noun} reached the agent changed or cut short; it is not resent"
            )),
            Proof::Rejected(why) if self.progress.phase == Phase::Compact => Decision::failed(why),
            Proof::Rejected(why) if self.progress.phase == Phase::Command => self.start_erasing(
                seen,
                Some((CycleState::Failed, format!("the command failed: {why}"))),
            ),
            // An agent may put a rejected text back in its box, where the text would hold every
            // later cycle.
            Proof::Rejected(why) => self.start_erasing(
                seen,
                Some((
                    CycleState::Failed,
                    format!("the agent turned {noun} away: {why}"),
                )),
            ),
            Proof::PassedOver(error) => self.unanswered(Some(error)),
            Proof::Arrived { error } => self.await_reply(seen, error.as_deref()),
            Proof::Queued | Proof::Absent => self.await_queue(seen),
        }
    }

    fn answered(&self, seen: &Observation) -> Decision {
        if let Some(fallback) = &self.progress.fallback {
            return Decision::failed(fallback.verdict("the agent was told"));
        }
        let submitted_by = match self.progress.submitter {
            Some(Submitter::Person) => "; a person pressed Enter",
            Some(Submitter::Unknown) => "; a person may have pressed Enter",
            Some(Submitter::Selfcycle) if self.progress.phase == Phase::Prompt => {
                "; submitted by our own Enter"
            }
            Some(_) | None => "",
        };
        let dialog = seen.agent().and_then(|agent| agent.dialog());
        let open_dialog = dialog
            .map(|dialog| format!("; a dialog is left for a person: {dialog}"))
            .unwrap_or_default();
        let changes: String = seen
            .text_changes
            .iter()
            .map(|change| format!("; {change}"))
            .collect();
        Decision::end(
            CycleState::Done,
            format!(
                "{}{changes}{submitted_by}{open_dialog}",
                self.success_reason(seen)
            ),
        )
    }

    fn unanswered(&self, error: Option<&str>) -> Decision {
        let got = error.map_or("no reply".into(), |error| {
            format!("only an error ({error})")
        });
        match &self.progress.fallback {
            Some(fallback) => {
                Decision::failed(fallback.verdict(&format!("telling the agent got {got}")))
            }
            None => Decision::end(
                CycleState::Unanswered,
                format!("{} arrived but got {got}; it is not resent", self.noun()),
            ),
        }
    }

    fn await_reply(&mut self, seen: &Observation, error: Option<&str>) -> Decision {
        if seen.holds_up_refresh && self.progress.phase == Phase::Prompt {
            return self.unanswered(error);
        }
        self.memory.arrived.track(true, seen.now);
        let lag = if error.is_some() {
            self.profile.timings.idle_settle
        } else {
            self.profile.timings.transcript_lag
        };
        let overdue = self.memory.arrived.length(seen.now) >= lag;
        let awaited = if self.progress.phase == Phase::Pause {
            "the turn to end"
        } else {
            "the reply"
        };
        let waiting = Decision::running(format!("{} arrived; waiting for {awaited}", self.noun()))
            .look_after(look::LATER);
        let may_print_nothing = self.progress.phase == Phase::Command && error.is_none();
        match &seen.pane {
            PaneView::Agent(agent) if overdue && agent.rested(lag) && may_print_nothing => {
                self.answered(seen)
            }
            PaneView::Agent(agent) if overdue && agent.rested(lag) => self.unanswered(error),
            // A reply can arrive while a dialog is open, so a person is called only once the reply
            // is overdue.
            PaneView::Agent(agent) if overdue => {
                agent.dialog().map_or(waiting, Decision::at_dialog)
            }
            PaneView::Agent(_) | PaneView::Unreachable(_) => waiting,
            PaneView::Vacant { .. } if seen.launcher == LauncherView::Working => waiting,
            PaneView::Vacant { .. } | PaneView::Lost(_) => self.unanswered(error),
        }
    }

    fn await_queue(&mut self, seen: &Observation) -> Decision {
        let Some(agent) = seen.agent() else {
            return self.without_agent(seen, CycleState::Running);
        };
        if agent.rested(self.profile.timings.prompt_lost) {
            return Decision::failed(format!(
                "{} was taken out of the agent's queue; it is not resent",
                self.noun()
            ));
        }
        let waiting =
            Decision::running(format!("{} is queued behind the agent's turn", self.noun()))
                .look_after(look::LATER);
        agent.dialog().map_or(waiting, Decision::at_dialog)
    }
}
