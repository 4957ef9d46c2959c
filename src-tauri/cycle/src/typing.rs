//! Entering the prompt into a live agent: a piece at a time, each seen in the box, then Enter.

use std::time::Duration;

use crate::time::{PROMPT_LOST, TRANSCRIPT_LAG, look};
use crate::{
    Action, Activity, AgentView, CommitState, CycleState, Decision, Machine, Observation, PaneView,
    Phase, ScreenState, Step, Submitter, Time, Typed,
};

const MAX_TYPINGS: u8 = 3;
const MAX_ENTERS: u8 = 4;

/// An accepted Enter empties the box in under 100 ms. Text still there after this was not taken.
const ENTER_LINGERS: Duration = Duration::from_millis(400);

/// How long the first Enter gets before a second. Each later one gets twice as long.
const ENTER_DROPPED: Duration = Duration::from_secs(1);

/// An echo takes 10-100 ms. Past this the agent is stalled, and we look less often.
const ECHO_SLOW: Duration = Duration::from_secs(1);

/// How long erasing may go on. 100 KB takes about 10 s.
const ERASE_LIMIT: Duration = Duration::from_secs(60);

/// Deleted rows leave the screen in under 100 ms, and more deletes must not be sent before then.
const ERASE_ECHO: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(crate) struct Keyboard {
    pub entered: usize,
    last_key: Option<Time>,
    /// The box has shown text since we began.
    echoed: bool,
    /// This process pressed Enter, rather than one that died.
    pressed: bool,
    lingered: bool,
    dropped_for_good: bool,
    erasing_since: Option<Time>,
}

impl Keyboard {
    fn silence(&self, now: Time) -> Duration {
        self.last_key.map_or(Duration::MAX, |key| now.since(key))
    }

    /// Pieces were entered, and the box has yet to show them.
    fn in_flight(&self, screen: &ScreenState) -> bool {
        self.entered > 0
            && (*screen == ScreenState::Ours(Typed::Behind)
                || (*screen == ScreenState::Empty && !self.echoed))
    }
}

impl Machine {
    fn typing(&self) -> String {
        format!("typing {}", self.noun())
    }

    pub(crate) fn start_typing(&mut self, seen: &Observation) -> Decision {
        if self.progress.typings >= MAX_TYPINGS {
            return self.give_up(
                seen,
                format!(
                    "{} was cleared from the box {MAX_TYPINGS} times",
                    self.noun()
                ),
            );
        }
        self.progress.step = Step::Typing;
        self.progress.typings += 1;
        self.progress.typed_at = Some(seen.now);
        self.progress.acted_at.get_or_insert(seen.now);
        self.progress.notes.person_spoke = seen.person_spoke;
        self.memory.keyboard = Keyboard::default();
        self.enter_piece(seen)
    }

    fn enter_piece(&mut self, seen: &Observation) -> Decision {
        let keyboard = &mut self.memory.keyboard;
        keyboard.last_key = Some(seen.now);
        keyboard.entered += 1;
        Decision::act(Action::Type(keyboard.entered - 1), self.typing())
    }

    pub(crate) fn type_in(&mut self, seen: &Observation) -> Decision {
        if seen.commit_state == CommitState::Aborted {
            return self.start_erasing(
                seen,
                Some((CycleState::Aborted, "the prompt was not sent".into())),
            );
        }
        let Some(agent) = seen.agent() else {
            return self.without_agent(seen, CycleState::Running);
        };
        if let Some(wait) = self.keys_barred(seen, agent) {
            return wait;
        }
        // It records nothing until it has finished, and a person may well draft meanwhile.
        let compacting = self.progress.phase == Phase::Compact
            && self.progress.enters > 0
            && (agent.activity == Activity::Working
                || (agent.screen == ScreenState::Draft
                    && !agent.rested(TRANSCRIPT_LAG)
                    && agent.between_turns()));
        if compacting && !matches!(agent.screen, ScreenState::Ours(_)) {
            return Decision::running("waiting for the compaction to finish")
                .look_after(look::LATER);
        }
        self.memory.keyboard.echoed |= agent.screen != ScreenState::Empty;
        let keyboard = &self.memory.keyboard;
        if keyboard.in_flight(&agent.screen) {
            let look = if keyboard.silence(seen.now) < ECHO_SLOW {
                look::FOR_ECHO
            } else {
                look::SOON
            };
            let waiting = Decision::running(self.typing()).look_after(look);
            return self.wait_blind(seen, waiting, "the typed text had not appeared in the box");
        }
        match agent.screen {
            ScreenState::Empty => self.after_box_emptied(seen, agent),
            ScreenState::Draft | ScreenState::Unsure(_)
                if keyboard.silence(seen.now) < ENTER_LINGERS =>
            {
                Decision::running(self.typing())
            }
            ScreenState::Unsure(_) => {
                let attempt = agent
                    .between_turns()
                    .then(|| self.probe_draft(seen, agent, false))
                    .flatten();
                Decision {
                    state: CycleState::Running,
                    ..attempt.unwrap_or_else(|| Decision::running(self.typing()))
                }
            }
            ScreenState::Draft => Decision::needs_person(
                "someone typed while we did, and we will not send their words; \
                 send or clear the input box, and the cycle goes on",
            ),
            // In a turn, a permission question can open under our keys at any moment.
            _ if agent.activity == Activity::Working && !self.joins_turn(seen) => {
                Decision::running("waiting for the agent's turn to end, with our text in the box")
            }
            ScreenState::Ours(_) if self.was_cancelled(seen, agent) => self.start_erasing(
                seen,
                Some((CycleState::Failed, "a person cancelled it".into())),
            ),
            ScreenState::Ours(Typed::Whole)
                if keyboard.entered > 0 || self.progress.step == Step::Submitting =>
            {
                self.submit(seen, agent)
            }
            ScreenState::Ours(Typed::CaughtUp) if keyboard.entered > 0 => self.enter_piece(seen),
            _ if self.progress.step == Step::Submitting => Decision::needs_person(
                "part of the prompt was deleted from the input box; send or clear the rest",
            ),
            // A watchdog that died typed this, and we cannot tell how far it got.
            _ => self.start_erasing(seen, None),
        }
    }

    /// Esc puts a running `/compact` back in the box and records nothing. Only the agent's status,
    /// which has changed since we typed, tells that from a dropped Enter.
    fn was_cancelled(&self, seen: &Observation, agent: &AgentView) -> bool {
        let changed = self
            .progress
            .typed_at
            .is_some_and(|typed| agent.lasted < seen.now.since(typed));
        let entered =
            self.progress.enters > 0 && self.memory.keyboard.silence(seen.now) >= ENTER_DROPPED;
        self.progress.phase == Phase::Compact && entered && agent.between_turns() && changed
    }

    /// Anything that makes a key unsafe, whatever the box holds.
    fn keys_barred(&mut self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        if agent.suspended {
            Some(Decision::needs_person(
                "the agent was suspended while we typed; bring it back to go on",
            ))
        } else if let Some(dialog) = agent.dialog() {
            Some(Decision::at_dialog(dialog))
        } else if agent.being_read && !seen.proceed {
            Some(Decision::running(
                "waiting for a person to finish scrolling in the pane",
            ))
        } else if agent.screen == ScreenState::Unreadable || agent.activity == Activity::Starting {
            Some(self.wait_for_box(seen, CycleState::Running))
        } else {
            None
        }
    }

    /// The text was submitted or cleared. Only the transcript, in its own time, says which.
    fn after_box_emptied(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let quiet = self.memory.quiet.length(seen.now).min(agent.lasted);
        if self.progress.step == Step::Submitting && self.progress.enters > 0 {
            if quiet >= PROMPT_LOST {
                return Decision::failed(format!(
                    "{} left the box but never reached the transcript; it is not resent",
                    self.noun()
                ));
            }
        } else if quiet >= TRANSCRIPT_LAG {
            return self.back_to_holding();
        }
        Decision::running(format!(
            "waiting for {} to reach the transcript",
            self.noun()
        ))
    }

    fn back_to_holding(&mut self) -> Decision {
        self.progress.step = Step::Holding;
        self.memory.keyboard = Keyboard::default();
        Decision::running(format!(
            "the box is empty again, so {} will be typed anew",
            self.noun()
        ))
        .look_after(look::FOR_ECHO)
    }

    fn submit(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let (noun, submitting) = (self.noun(), format!("submitting {}", self.noun()));
        if seen.commit_state == CommitState::Open && self.progress.is_last_phase(&self.spec) {
            return Decision::act(Action::Commit, self.typing());
        }
        self.progress.step = Step::Submitting;
        let (keyboard, enters) = (&mut self.memory.keyboard, self.progress.enters);
        if enters > 0 {
            // After a crash the last Enter may be moments old, so its time starts again.
            let waited = seen.now.since(*keyboard.last_key.get_or_insert(seen.now));
            keyboard.lingered = waited >= ENTER_LINGERS;
            if waited < ENTER_DROPPED * 2u32.pow(u32::from(enters) - 1) {
                return Decision::running(submitting);
            }
        }
        // If the first Enter was only slow, it brings a stashed draft back, and a second would send that.
        if enters >= MAX_ENTERS || (enters > 0 && agent.stashed) {
            keyboard.dropped_for_good = enters >= MAX_ENTERS;
            return Decision::needs_person(format!(
                "{noun} is in the box, but Enter was dropped; press it there"
            ));
        }
        self.progress.enters += 1;
        (keyboard.last_key, keyboard.pressed, keyboard.lingered) = (Some(seen.now), true, false);
        Decision::act(
            Action::Submit,
            if enters == 0 {
                &submitting
            } else {
                "Enter was dropped; pressing it again"
            },
        )
    }

    pub(crate) fn submitter(&self) -> Submitter {
        let keyboard = &self.memory.keyboard;
        if !self.progress.by_typing {
            Submitter::Launch
        } else if self.progress.enters == 0 || keyboard.dropped_for_good {
            Submitter::Person
        } else if keyboard.pressed && !keyboard.lingered {
            Submitter::Selfcycle
        } else {
            Submitter::Unknown
        }
    }

    pub(crate) fn start_erasing(
        &mut self,
        seen: &Observation,
        ending: Option<(CycleState, String)>,
    ) -> Decision {
        self.progress.step = Step::Erasing(ending.clone());
        self.erase(seen, ending)
    }

    /// Deletes only what the screen shows to be ours.
    pub(crate) fn erase(
        &mut self,
        seen: &Observation,
        ending: Option<(CycleState, String)>,
    ) -> Decision {
        const ERASING: &str = "taking our text back out of the box";
        let barred = match &seen.pane {
            PaneView::Agent(agent) => {
                agent.suspended
                    || agent.dialog().is_some()
                    || agent.screen == ScreenState::Unreadable
            }
            pane => matches!(pane, PaneView::Unreachable(_)),
        };
        // Text left in the box would go with the person's next Enter, so it is worth waiting for.
        if barred && self.blind_for(seen) < self.spec.limits.box_wait {
            self.memory.keyboard.erasing_since = None;
            return Decision::running("waiting for the input box, to take our text out of it");
        }
        let keyboard = &mut self.memory.keyboard;
        let in_time = seen
            .now
            .since(*keyboard.erasing_since.get_or_insert(seen.now))
            < ERASE_LIMIT
            && !barred;
        let screen = seen.agent().map(|agent| &agent.screen);
        match screen {
            Some(screen)
                if in_time
                    && keyboard.in_flight(screen)
                    && keyboard.silence(seen.now) < PROMPT_LOST =>
            {
                return Decision::running(ERASING);
            }
            Some(ScreenState::Ours(_)) if in_time => {
                keyboard.entered = 0;
                if keyboard.silence(seen.now) < ERASE_ECHO {
                    return Decision::running(ERASING).look_after(ERASE_ECHO);
                }
                keyboard.last_key = Some(seen.now);
                return Decision::act(Action::Erase, ERASING);
            }
            _ => {}
        }
        let clean = seen.agent().is_some_and(AgentView::may_be_empty)
            || matches!(seen.pane, PaneView::Lost(_) | PaneView::Vacant { .. });
        match ending {
            Some((state, why)) if clean => Decision::end(state, why),
            Some((state, why)) => Decision::end(
                state,
                format!("{why}; our text may still be in the input box"),
            ),
            None if in_time => {
                // Typing goes on from whatever is there: an empty box, or a person's words.
                self.progress.step = Step::Typing;
                keyboard.erasing_since = None;
                Decision::running(self.typing())
            }
            None => Decision::failed(
                "an unfinished copy of the prompt could not be erased from the input box",
            ),
        }
    }
}
