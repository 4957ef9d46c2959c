//! From the respawn until the new agent has its prompt.

use std::time::Duration;

use crate::launch::stopped_for_widening;
use crate::time::{IDLE_SETTLE, PROMPT_LOST, look};
use crate::{
    Action, Activity, AgentView, CommitState, CycleState, Decision, FallbackReason, LauncherView,
    Machine, Observation, PaneView, Question, ScreenState, Step, Time, Typed, Widening,
};

/// The first respawn and two more.
const MAX_RESPAWNS: u8 = 3;

/// A launcher reports in about 20 ms. One that has not after this long never started.
const LAUNCHER_DUE: Duration = Duration::from_secs(5);

/// A dialog ignores keys for its first 0.3-0.5 s, to protect people who were typing.
const DIALOG_SETTLE: Duration = Duration::from_secs(1);

/// A dialog that has not reacted to a key by now is left to a person: a second key could land on
/// whatever comes next.
const KEY_IGNORED: Duration = Duration::from_secs(5);

/// The reason of a cycle whose restart has only to prove lasting.
pub const ARRIVED: &str = "waiting to see the new agent stay up";
const SHOWS_COMMAND: &str = "the pane shows the command that resumes it";
const BACK: &str = "the agent is back on its conversation";

/// The question on screen with the process that asks it, and whether we have sent a key since it last changed.
#[derive(Debug, Default)]
pub(crate) struct Answering {
    shown: Option<(Question, i32, Time)>,
    keyed: bool,
}

impl Machine {
    pub(crate) fn respawn(&mut self, seen: &Observation) -> Decision {
        self.progress.step = Step::Stopping;
        self.progress.respawns += 1;
        self.progress.acted_at.get_or_insert(seen.now);
        self.memory.blind.track(false, seen.now);
        Decision::act(Action::Respawn, "restarting the agent")
    }

    pub(crate) fn await_launcher(&mut self, seen: &Observation) -> Decision {
        let waiting = Decision::running("restarting the agent");
        if let PaneView::Unreachable(why) = &seen.pane {
            return Decision::running(format!("waiting for the multiplexer: {why}"))
                .look_after(look::LATER);
        }
        if matches!(seen.pane, PaneView::Lost(_)) {
            return self.without_agent(seen, CycleState::Running);
        }
        if self.blind_for(seen) < LAUNCHER_DUE {
            return waiting;
        }
        let exhausted = self.progress.respawns >= MAX_RESPAWNS;
        let why = format!("no launcher started in {MAX_RESPAWNS} respawns");
        match &seen.pane {
            PaneView::Agent(agent) if agent.restarted => {
                self.progress.step = Step::Starting;
                waiting
            }
            PaneView::Agent(_) if exhausted => {
                self.fall_back_to_typing(seen, Some(FallbackReason::CannotRestart(why)))
            }
            // It was never stopped, and may have taken up new work since.
            PaneView::Agent(_) => {
                self.progress.step = Step::Holding;
                self.progress.acted_at = None;
                self.memory.last_held = Some(seen.now);
                Decision::running("the respawn did not happen; trying again")
            }
            PaneView::Vacant { in_use: false } if exhausted => self.give_up(seen, why),
            PaneView::Vacant { in_use: false } => self.respawn(seen),
            _ => self.wait_blind(
                seen,
                waiting,
                "no launcher had started, and the pane was in other use",
            ),
        }
    }

    pub(crate) fn await_agent(&mut self, seen: &Observation) -> Decision {
        if let Some(how) = self
            .progress
            .widened
            .clone()
            .filter(|_| seen.agent().is_none())
        {
            return self.give_up(
                seen,
                format!("{}; {SHOWS_COMMAND}", stopped_for_widening(&how)),
            );
        }
        let agent = match (&seen.pane, &seen.launcher) {
            (PaneView::Agent(agent), _) if agent.restarted => agent,
            (PaneView::Vacant { .. }, LauncherView::Finished(why)) => {
                return self.give_up(seen, format!("{why}; {SHOWS_COMMAND}"));
            }
            (PaneView::Vacant { .. } | PaneView::Agent(_), _) => {
                let waiting = Decision::running("waiting for the agent to start");
                return self.wait_blind(seen, waiting, "the agent had not started");
            }
            _ => return self.without_agent(seen, CycleState::Running),
        };
        // Until it has a status, it is the launcher's to stop, and to start again without its wrapper.
        if let Some(widening) = agent
            .widened
            .as_ref()
            .filter(|_| agent.activity != Activity::Starting)
        {
            return self.reject_widened(seen, agent, widening);
        }
        match &agent.screen {
            ScreenState::Question(question) if !agent.suspended && !agent.being_read => {
                self.answer(seen, agent.pid, question)
            }
            _ => {
                self.memory.answering = Answering::default();
                self.greet(seen, agent)
            }
        }
    }

    fn reject_widened(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        widening: &Widening,
    ) -> Decision {
        let (Widening::AtStart(how) | Widening::OnScreen(how)) = widening;
        // A person who started it by hand, or has taken it up since, may have meant it so.
        let may_be_in_use = seen.person_spoke
            || agent.screen == ScreenState::Draft
            || matches!(widening, Widening::OnScreen(_));
        if seen.launcher != LauncherView::Working || may_be_in_use {
            return self.give_up(
                seen,
                format!("the agent came back {how}, so the prompt was not sent"),
            );
        }
        self.progress.widened = Some(how.into());
        Decision::act(
            Action::Stop,
            format!("stopping the agent, which came back {how}"),
        )
    }

    fn greet(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let aborted = seen.commit_state == CommitState::Aborted;
        let back = "the agent is back on its conversation and the prompt was not sent";
        if let Some(dialog) = agent.dialog() {
            let on_conversation = agent.activity != Activity::Starting
                && !matches!(agent.screen, ScreenState::Question(_));
            return if aborted {
                Decision::end(CycleState::Aborted, back)
            } else if on_conversation && !self.progress.has_message(&self.spec) {
                Decision::end(
                    CycleState::Done,
                    format!("{BACK}; a dialog is left for a person: {dialog}"),
                )
            } else {
                Decision::at_dialog(dialog)
            };
        }
        if agent.screen == ScreenState::Unreadable || agent.activity == Activity::Starting {
            return self.wait_for_box(seen, CycleState::Running);
        }
        if aborted || !self.progress.has_message(&self.spec) {
            // Counting only a lasting status keeps an agent that dies on arrival from passing.
            return match (agent.lasted >= IDLE_SETTLE, aborted) {
                (false, _) => Decision::running(ARRIVED).look_after(IDLE_SETTLE - agent.lasted),
                (true, true) => Decision::end(CycleState::Aborted, back),
                (true, false) => Decision::end(CycleState::Done, BACK),
            };
        }
        let lost =
            self.progress.prompt_at_risk && self.memory.quiet.length(seen.now) >= PROMPT_LOST;
        if !agent.carries_prompt || lost {
            return self.fall_back_to_typing(seen, None);
        }
        if matches!(agent.screen, ScreenState::Ours(Typed::Whole)) && agent.rested(PROMPT_LOST) {
            self.progress.by_typing = true;
            self.progress.step = Step::Submitting;
            return Decision::running("the agent left its launch prompt in the input box");
        }
        let waiting = Decision::running("waiting for the prompt to reach the transcript");
        if agent.between_turns() {
            return self.wait_blind(seen, waiting, "the agent had not taken its launch prompt");
        }
        waiting
    }

    /// One key at a time, each only after the screen has shown what the last one did.
    fn answer(&mut self, seen: &Observation, pid: i32, question: &Question) -> Decision {
        let answering = &mut self.memory.answering;
        let shown_for = match &answering.shown {
            Some((shown, asker, since)) if (shown, *asker) == (question, pid) => {
                seen.now.since(*since)
            }
            _ => {
                *answering = Answering {
                    shown: Some((question.clone(), pid, seen.now)),
                    keyed: false,
                };
                Duration::ZERO
            }
        };
        let reason = format!(
            "answering \"{}\" with \"{}\"",
            question.title, question.wanted
        );
        if answering.keyed && shown_for >= KEY_IGNORED {
            return Decision::at_dialog(&question.title);
        }
        if answering.keyed || shown_for < DIALOG_SETTLE {
            return Decision::running(reason);
        }
        answering.keyed = true;
        self.progress.prompt_at_risk |= question.may_drop_prompt;
        Decision::act(
            if question.selected == question.wanted {
                Action::Confirm
            } else {
                Action::Select
            },
            reason,
        )
    }
}
