//! Judging by the transcript, once it shows any trace of our prompt. It is never sent again.

use crate::time::{IDLE_SETTLE, PROMPT_LOST, TRANSCRIPT_LAG, look};
use crate::{Decision, Gate, LauncherView, Machine, Observation, Pane, Proof, State, Step, Submitter};

impl Machine {
    pub(crate) fn prove(&mut self, seen: &Observation) -> Decision {
        if self.progress.step != Step::Proving {
            self.progress.submitter = Some(self.submitter());
            self.progress.step = Step::Proving;
            self.progress.acted_at.get_or_insert(seen.now);
        }
        if seen.gate == Gate::Aborted {
            return Decision::end(State::Aborted, "a person had already sent the text in the box");
        }
        match &seen.proof {
            Proof::Answered => self.answered(seen),
            Proof::Altered => {
                Decision::failed("the prompt reached the agent changed or cut short; it is not resent")
            }
            // The agent puts the text back in its box, where it would hold every later cycle.
            Proof::Rejected(why) => self.start_erasing(
                seen,
                Some((State::Failed, format!("the agent turned the prompt away: {why}"))),
            ),
            Proof::PassedOver(error) => self.unanswered(Some(error)),
            Proof::Arrived { error } => self.await_reply(seen, error.as_deref()),
            Proof::Queued | Proof::Absent => self.await_queue(seen),
        }
    }

    fn answered(&self, seen: &Observation) -> Decision {
        if let Some(setback) = &self.progress.setback {
            return Decision::failed(format!(
                "{}; nothing was stopped, and the agent was told",
                setback.summary()
            ));
        }
        let by = match self.progress.submitter {
            Some(Submitter::Person) => "; a person pressed Enter",
            Some(Submitter::Unknown) => "; a person may have pressed Enter",
            Some(Submitter::Selfcycle) => "; submitted by our own Enter",
            Some(Submitter::Launch) | None => "",
        };
        let dialog = seen.agent().and_then(|agent| agent.dialog());
        let left =
            dialog.map(|dialog| format!("; a dialog is left for a person: {dialog}")).unwrap_or_default();
        Decision::end(State::Done, format!("the prompt arrived whole and was answered{by}{left}"))
    }

    fn unanswered(&self, error: Option<&str>) -> Decision {
        let got = error.map_or("no reply".into(), |error| format!("only an error ({error})"));
        match &self.progress.setback {
            Some(setback) => Decision::failed(format!(
                "{}; nothing was stopped, and telling the agent got {got}",
                setback.summary()
            )),
            None => Decision::end(
                State::Unanswered,
                format!("the prompt arrived but got {got}; it is not resent"),
            ),
        }
    }

    fn await_reply(&mut self, seen: &Observation, error: Option<&str>) -> Decision {
        self.memory.arrived.track(true, seen.now);
        let lag = if error.is_some() { IDLE_SETTLE } else { TRANSCRIPT_LAG };
        let overdue = self.memory.arrived.length(seen.now) >= lag;
        let waiting = Decision::running("the prompt arrived; waiting for the reply").look_after(look::LATER);
        match &seen.pane {
            Pane::Agent(agent) if overdue && agent.rested(lag) => self.unanswered(error),
            // A request in flight is answered whatever is on screen, so give it a moment first.
            Pane::Agent(agent) if overdue => agent.dialog().map_or(waiting, Decision::at_dialog),
            Pane::Agent(_) | Pane::Unreachable(_) => waiting,
            Pane::Vacant { .. } if seen.launcher == LauncherView::Working => waiting,
            Pane::Vacant { .. } | Pane::Lost(_) => self.unanswered(error),
        }
    }

    fn await_queue(&mut self, seen: &Observation) -> Decision {
        let Some(agent) = seen.agent() else { return self.without_agent(seen, State::Running) };
        if agent.rested(PROMPT_LOST) {
            return Decision::failed("the prompt was taken out of the agent's queue; it is not resent");
        }
        let waiting =
            Decision::running("the prompt is queued behind the agent's turn").look_after(look::LATER);
        agent.dialog().map_or(waiting, Decision::at_dialog)
    }
}
