//! From the respawn until the new agent has its prompt.

use std::time::Duration;

use super::Machine;
use crate::decision::{Action, CycleState, Decision};
use crate::launch::stopped_for_widening;
use crate::observation::{
    Activity, AgentView, CommitState, LauncherView, Observation, PaneView, Question, ScreenState,
    Typed, Widening,
};
use crate::progress::{Delivery, FallbackReason, Step};
use crate::spec::CycleMode;
use crate::time::Time;
use crate::wait::Wait;

/// The first respawn and two more.
const MAX_RESPAWNS: u8 = 3;

/// A launcher reports in about 20 ms. A launcher that is silent for this long never started.
pub const LAUNCHER_DUE: Duration = Duration::from_secs(5);

const SHOWS_COMMAND: &str = "the pane shows the command that resumes it";
const BACK: &str = "the agent is back on its conversation";

/// Our progress in answering a dialog.
#[derive(Clone, Debug, Default)]
pub(super) struct Answering {
    /// The question on screen, the pid of the agent that asks, and when the question appeared.
    shown: Option<(Question, i32, Time)>,
    /// We have sent a key since the question last changed.
    key_sent: bool,
}

impl Machine {
    pub(super) fn respawn(&mut self, seen: &Observation) -> Decision {
        self.progress.step = Step::Stopping;
        self.progress.respawns += 1;
        self.progress.acted_at.get_or_insert(seen.now);
        self.memory.blind.track(false, seen.now);
        Decision::act(Action::Respawn, self.respawn_reason())
    }

    fn respawn_reason(&self) -> &'static str {
        if self.spec.mode == CycleMode::Park {
            "stopping the agent"
        } else {
            "restarting the agent"
        }
    }

    pub(super) fn await_launcher(&mut self, seen: &Observation) -> Decision {
        let waiting = Decision::running(self.respawn_reason());
        if let PaneView::Unreachable(why) = &seen.pane {
            return Decision::waiting(CycleState::Running, Wait::Multiplexer).with_details(why);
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
            // The old agent was never stopped, and may have taken up new work since.
            PaneView::Agent(_) => {
                self.progress.step = Step::Holding;
                self.progress.acted_at = None;
                self.memory.last_held = Some(seen.now);
                Decision::running("the respawn did not happen; trying again")
            }
            PaneView::Vacant { in_use: false } if exhausted => self.give_up(seen, why),
            PaneView::Vacant { in_use: false } => self.respawn(seen),
            _ => self.wait_with_time_limit(
                seen,
                waiting,
                "no launcher had started, and the pane was in other use",
            ),
        }
    }

    pub(super) fn await_agent(&mut self, seen: &Observation) -> Decision {
        if seen.agent().is_none()
            && let Some(how) = &self.progress.widened
        {
            return self.give_up(
                seen,
                format!("{}; {SHOWS_COMMAND}", stopped_for_widening(how)),
            );
        }
        let agent = match (&seen.pane, &seen.launcher) {
            (_, LauncherView::Parked) => {
                return Decision::end(CycleState::Done, "the agent is parked");
            }
            (PaneView::Agent(agent), _) if agent.restarted => agent,
            (PaneView::Vacant { .. }, LauncherView::Finished(why)) => {
                return self.give_up(seen, format!("{why}; {SHOWS_COMMAND}"));
            }
            (PaneView::Vacant { .. } | PaneView::Agent(_), _) => {
                let waiting = Decision::running(match self.spec.mode {
                    CycleMode::Park => self.respawn_reason(),
                    _ => "waiting for the agent to start",
                });
                return self.wait_with_time_limit(seen, waiting, "the agent had not started");
            }
            _ => return self.without_agent(seen, CycleState::Running),
        };
        // While the agent is still starting, the launcher handles a widening: the launcher stops
        // the agent, and starts the agent again without its wrapper.
        if agent.activity != Activity::Starting
            && let Some(widening) = &agent.widened
        {
            return self.reject_widened(seen, agent, widening);
        }
        match &agent.screen {
            ScreenState::Question(question) if !agent.suspended && !agent.person_is_scrolling => {
                self.answer(seen, agent.pid, question)
            }
            _ => {
                self.memory.answering = Answering::default();
                self.await_ready(seen, agent)
            }
        }
    }

    /// The new agent can die before we have typed its prompt. The launcher then starts another
    /// agent, which must be compared with the old agent too.
    pub(super) fn would_type_into_widened_agent(&self, seen: &Observation) -> bool {
        let Some(agent) = seen.agent() else {
            return false;
        };
        let before_delivery = matches!(
            self.progress.step,
            Step::Holding | Step::Typing | Step::Submitting | Step::Requesting
        );
        before_delivery
            && self.progress.has_restarted()
            && agent.restarted
            && agent.activity != Activity::Starting
            && matches!(agent.widened, Some(Widening::AtStart(_)))
    }

    fn reject_widened(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        widening: &Widening,
    ) -> Decision {
        let (Widening::AtStart(how) | Widening::OnScreen(how)) = widening;
        // A person who started the agent by hand, or has used the agent since, may want the extra
        // power.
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

    /// Waits for the new agent to be ready, and then for the prompt to be delivered.
    fn await_ready(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let aborted = seen.commit_state == CommitState::Aborted;
        let back_without_prompt =
            "the agent is back on its conversation and the prompt was not sent";
        if let Some(dialog) = agent.dialog() {
            let on_conversation = agent.activity != Activity::Starting
                && !matches!(agent.screen, ScreenState::Question(_));
            return if aborted {
                Decision::end(CycleState::Aborted, back_without_prompt)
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
            let hangs = agent.activity == Activity::Starting
                && self.blind_for(seen) >= self.spec.limits.box_wait;
            if hangs && seen.can_roll_back && !self.progress.gave_up_on_program {
                self.progress.gave_up_on_program = true;
                self.memory.blind_now = false;
                return Decision::act(
                    Action::Stop,
                    "stopping the new version, which does not come up",
                );
            }
            return self.wait_for_box(seen, CycleState::Running);
        }
        if aborted || !self.progress.has_message(&self.spec) {
            // The status must last a moment, so that an agent that dies at once does not count as
            // back.
            let settle = self.profile.timings.idle_settle;
            return if agent.lasted < settle {
                Decision::waiting(CycleState::Running, Wait::StayUp)
                    .look_after(settle - agent.lasted)
            } else if aborted {
                Decision::end(CycleState::Aborted, back_without_prompt)
            } else {
                Decision::end(CycleState::Done, BACK)
            };
        }
        let lost = self.progress.prompt_at_risk
            && self.memory.quiet.length(seen.now) >= self.profile.timings.prompt_lost;
        // A new agent has no turn that could be about to go on, so we need not wait for it to settle.
        if agent.takes_requests && agent.between_turns() {
            self.progress.delivery = Delivery::Keys;
            return self.start_requesting(seen);
        }
        if !agent.carries_prompt || lost {
            return self.fall_back_to_typing(seen, None);
        }
        if matches!(agent.screen, ScreenState::Ours(Typed::Whole))
            && agent.rested(self.profile.timings.prompt_lost)
        {
            self.progress.delivery = Delivery::Keys;
            self.progress.step = Step::Submitting;
            return Decision::running("the agent left its launch prompt in the input box");
        }
        let waiting = Decision::running("waiting for the prompt to reach the transcript");
        if agent.between_turns() {
            return self.wait_with_time_limit(
                seen,
                waiting,
                "the agent had not taken its launch prompt",
            );
        }
        waiting
    }

    /// Answers a dialog a key at a time, each only after the screen has shown the previous key's
    /// effect.
    fn answer(&mut self, seen: &Observation, pid: i32, question: &Question) -> Decision {
        let answering = &mut self.memory.answering;
        let shown_for = match &answering.shown {
            Some((shown, asker, since)) if shown == question && *asker == pid => {
                seen.now.since(*since)
            }
            _ => {
                *answering = Answering {
                    shown: Some((question.clone(), pid, seen.now)),
                    key_sent: false,
                };
                Duration::ZERO
            }
        };
        let reason = format!(
            "answering \"{}\" with \"{}\"",
            question.title, question.wanted
        );
        if answering.key_sent && shown_for >= self.profile.timings.key_ignored {
            return Decision::at_dialog(&question.title);
        }
        if answering.key_sent || shown_for < self.profile.timings.dialog_settle {
            return Decision::running(reason);
        }
        answering.key_sent = true;
        self.progress.prompt_at_risk |= question.may_drop_prompt;
        let action = if question.selected == question.wanted {
            Action::Confirm
        } else {
            Action::Select
        };
        Decision::act(action, reason)
    }
}
