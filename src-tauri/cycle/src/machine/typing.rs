//! Entering the prompt into a live agent: a piece at a time, each seen in the box, then Enter.

use std::time::Duration;

use super::Machine;
use crate::decision::{Action, CycleState, Decision};
use crate::observation::{
    Activity, AgentView, CommitState, Observation, PaneView, ScreenState, Typed,
};
use crate::progress::{Phase, Step, Submitter};
use crate::time::{Time, look};
use crate::wait::Wait;

const MAX_TYPINGS: u8 = 3;
const MAX_ENTERS: u8 = 4;

/// If typed text has not appeared after this long, the agent is stalled and we observe less often.
/// Claude Code takes 10-100 ms.
const ECHO_SLOW: Duration = Duration::from_secs(1);

/// An agent can drop the keys that come as a dialog opens, or just after it has closed. This also
/// spans a long hold's gap between two looks.
const DIALOG_CLOSES_WITHIN: Duration = Duration::from_secs(5);

/// How long erasing may go on. Erasing 100 KB from Claude Code's box takes about 10 s.
const ERASE_LIMIT: Duration = Duration::from_secs(60);

/// What this process has typed, and what came of the keys.
#[derive(Clone, Debug, Default)]
pub(super) struct Keyboard {
    /// How many pieces of the text we have entered.
    pub entered: usize,
    last_key: Option<Time>,
    /// The box has shown text since we began, or the process that got our keys has gone.
    pub echo_is_settled: bool,
    /// A person has pressed a key in the pane since we began to type.
    saw_persons_key: bool,
    /// The text stayed in the box after our last Enter for longer than an accepted Enter takes.
    lingered: bool,
    /// The agent dropped every Enter that we are allowed to press.
    out_of_enters: bool,
    erasing_since: Option<Time>,
    /// The multiplexer did not confirm the latest piece.
    is_unconfirmed: bool,
    /// Since when the box has been on view without a piece that may have been dropped.
    missing_since: Option<Time>,
}

impl Keyboard {
    fn since_last_key(&self, now: Time) -> Duration {
        self.last_key.map_or(Duration::MAX, |key| now.since(key))
    }

    /// Pieces were entered, and the box has yet to show them.
    fn in_flight(&self, screen: &ScreenState) -> bool {
        self.entered > 0
            && (*screen == ScreenState::Ours(Typed::Behind)
                || (*screen == ScreenState::Empty && !self.echo_is_settled))
    }
}

impl Machine {
    fn typing_reason(&self) -> String {
        format!("typing {}", self.noun())
    }

    pub(super) fn start_typing(&mut self, seen: &Observation) -> Decision {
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

    /// Notes a dialog on screen, at any step.
    pub(super) fn track_dialog(&mut self, seen: &Observation) {
        if seen.agent().is_some_and(|agent| agent.dialog().is_some()) {
            self.memory.last_dialog = Some(seen.now);
            self.memory.keyboard.missing_since = None;
        }
    }

    /// Call this if the multiplexer did not confirm an [`Action::Type`]. The piece may still come, or
    /// may have been dropped.
    pub fn doubt_last_piece(&mut self) {
        self.memory.keyboard.is_unconfirmed = true;
    }

    /// Whether a piece that may have been dropped has had its time to show. Any other piece is only
    /// late, as with a stalled agent, and typing it again would double it.
    fn has_lost_piece(&mut self, seen: &Observation, agent: &AgentView) -> bool {
        let keyboard = &mut self.memory.keyboard;
        let dialog_and_key = self.memory.last_dialog.zip(keyboard.last_key);
        let has_met_dialog =
            dialog_and_key.is_some_and(|(dialog, key)| key < dialog + DIALOG_CLOSES_WITHIN);
        (keyboard.is_unconfirmed || has_met_dialog)
            && keyboard.in_flight(&agent.screen)
            && seen
                .now
                .since(*keyboard.missing_since.get_or_insert(seen.now))
                >= self.profile.timings.prompt_lost
    }

    fn enter_piece(&mut self, seen: &Observation) -> Decision {
        let keyboard = &mut self.memory.keyboard;
        keyboard.is_unconfirmed = false;
        keyboard.missing_since = None;
        keyboard.last_key = Some(seen.now);
        keyboard.entered += 1;
        Decision::act(Action::Type(keyboard.entered - 1), self.typing_reason())
    }

    pub(super) fn type_in(&mut self, seen: &Observation) -> Decision {
        if seen.commit_state == CommitState::Aborted {
            return self.start_erasing(
                seen,
                Some((CycleState::Aborted, "the prompt was not sent".into())),
            );
        }
        let Some(agent) = seen.agent() else {
            return self.without_agent(seen, CycleState::Running);
        };
        // The launcher has started the agent again, so the keys that we sent died with the old process.
        self.memory.keyboard.echo_is_settled |= agent.activity == Activity::Starting;
        self.memory.keyboard.saw_persons_key |= agent.has_recent_key;
        let has_entered_command = self.progress.phase == Phase::Command && self.progress.enters > 0;
        self.progress.opened_dialog |= has_entered_command && agent.dialog().is_some();
        if let Some(wait) = self.obstacle_to_keys(seen, agent) {
            return wait;
        }
        // A compaction may leave no record until it has finished, and a person may draft meanwhile.
        let compacting = self.progress.phase == Phase::Compact
            && self.progress.enters > 0
            && (agent.activity == Activity::Working
                || (agent.screen == ScreenState::Draft
                    && !agent.rested(self.profile.timings.transcript_lag)
                    && agent.between_turns()));
        if compacting && !matches!(agent.screen, ScreenState::Ours(_)) {
            return Decision::running("waiting for the compaction to finish")
                .look_after(look::LATER);
        }
        self.memory.keyboard.echo_is_settled |= agent.screen != ScreenState::Empty;
        if self.has_lost_piece(seen, agent) {
            self.memory.keyboard = Keyboard::default();
            return self.start_erasing(seen, None);
        }
        let keyboard = &self.memory.keyboard;
        if keyboard.in_flight(&agent.screen) {
            let look = if keyboard.since_last_key(seen.now) < ECHO_SLOW {
                look::FOR_ECHO
            } else {
                look::SOON
            };
            let waiting = Decision::running(self.typing_reason()).look_after(look);
            return self.wait_with_time_limit(
                seen,
                waiting,
                "the typed text had not appeared in the box",
            );
        }
        match agent.screen {
            ScreenState::Empty => self.after_box_emptied(seen, agent),
            ScreenState::Draft | ScreenState::Unsure(_)
                if keyboard.since_last_key(seen.now) < self.profile.timings.enter_lingers =>
            {
                Decision::running(self.typing_reason())
            }
            ScreenState::Unsure(_) => self
                .at_draft(seen, CycleState::Running)
                .look_after(look::SOON),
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
            // A watchdog that died typed this text, and we cannot tell how many pieces it entered.
            _ => self.start_erasing(seen, None),
        }
    }

    /// Whether a person cancelled the compaction. An agent may then put the command back in the box
    /// and record nothing, as Claude Code does on Esc. A dropped Enter looks the same, except that
    /// the agent's status has not changed since we typed.
    fn was_cancelled(&self, seen: &Observation, agent: &AgentView) -> bool {
        let changed = self
            .progress
            .typed_at
            .is_some_and(|typed| agent.lasted < seen.now.since(typed));
        let entered = self.progress.enters > 0
            && self.memory.keyboard.since_last_key(seen.now) >= self.profile.timings.enter_dropped;
        self.progress.phase == Phase::Compact && entered && agent.between_turns() && changed
    }

    /// Anything that makes a key unsafe, whatever the box holds.
    fn obstacle_to_keys(&mut self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        if agent.suspended {
            Some(Decision::needs_person(
                "the agent was suspended while we typed; bring it back to go on",
            ))
        } else if let Some(dialog) = agent.dialog() {
            Some(Decision::at_dialog(dialog))
        } else if let ScreenState::OtherView(view) = &agent.screen {
            Some(Decision::waiting(CycleState::Running, Wait::MainView).with_details(view))
        } else if agent.input_is_off {
            Some(Decision::input_is_off())
        } else if agent.person_is_scrolling && !seen.proceed {
            Some(Decision::running(
                "waiting for a person to finish scrolling in the pane",
            ))
        } else if agent.screen == ScreenState::Unreadable || agent.activity == Activity::Starting {
            Some(self.wait_for_box(seen, CycleState::Running))
        } else {
            None
        }
    }

    /// The text was submitted or cleared. Only the transcript says which, and the transcript lags.
    fn after_box_emptied(&mut self, seen: &Observation, agent: &AgentView) -> Decision {
        let quiet = self.memory.quiet.length(seen.now).min(agent.lasted);
        if self.progress.step == Step::Submitting && self.progress.enters > 0 {
            // Such a command may leave no record at all.
            if self.progress.opened_dialog && quiet >= self.profile.timings.transcript_lag {
                let reason = "the command opened a dialog, which a person has closed";
                return Decision::end(CycleState::Done, reason);
            }
            if quiet >= self.profile.timings.prompt_lost {
                return Decision::failed(format!(
                    "{} left the box but never reached the transcript; it is not resent",
                    self.noun()
                ));
            }
        } else if quiet >= self.profile.timings.transcript_lag {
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
        let timings = self.profile.timings;
        if self.progress.enters == 0
            && self.memory.keyboard.since_last_key(seen.now) < timings.pause_before_enter
        {
            return Decision::running(self.typing_reason());
        }
        let noun = self.noun();
        let submitting = format!("submitting {noun}");
        if seen.commit_state == CommitState::Open && self.progress.is_last_phase(&self.spec) {
            return Decision::act(Action::Commit, self.typing_reason());
        }
        self.progress.step = Step::Submitting;
        let keyboard = &mut self.memory.keyboard;
        let enters = self.progress.enters;
        if enters > 0 {
            // After a crash the last Enter may be moments old, so the wait for its effect starts
            // again.
            let last_enter = *keyboard.last_key.get_or_insert(seen.now);
            let waited = seen.now.since(last_enter);
            keyboard.lingered = waited >= timings.enter_lingers;
            if waited < timings.enter_dropped * 2u32.pow(u32::from(enters) - 1) {
                return Decision::running(submitting);
            }
        }
        // If the first Enter was only slow, the agent may put a stashed draft back in the box, and
        // a second Enter would send the draft.
        if enters >= MAX_ENTERS || (enters > 0 && agent.stashed) {
            keyboard.out_of_enters = enters >= MAX_ENTERS;
            return Decision::needs_person(format!(
                "{noun} is in the box, but Enter was dropped; submit it there"
            ));
        }
        self.progress.enters += 1;
        keyboard.last_key = Some(seen.now);

        keyboard.lingered = false;
        let reason = if enters == 0 {
            &submitting
        } else {
            "Enter was dropped; pressing it again"
        };
        Decision::act(Action::Submit, reason)
    }

    pub(super) fn submitter(&self, seen: &Observation) -> Submitter {
        let keyboard = &self.memory.keyboard;
        let saw_persons_key =
            keyboard.saw_persons_key || seen.agent().is_some_and(|agent| agent.has_recent_key);
        if !self.progress.is_typed() {
            Submitter::Launch
        } else if self.progress.step == Step::Requesting {
            Submitter::Protocol
        } else if self.progress.enters == 0 || keyboard.out_of_enters {
            Submitter::Person
        } else if keyboard.lingered && saw_persons_key {
            Submitter::Unknown
        } else {
            Submitter::Selfcycle
        }
    }

    pub(super) fn start_erasing(
        &mut self,
        seen: &Observation,
        ending: Option<(CycleState, String)>,
    ) -> Decision {
        self.progress.step = Step::Erasing(ending.clone());
        self.erase(seen, ending)
    }

    /// Deletes only what the screen shows to be ours.
    pub(super) fn erase(
        &mut self,
        seen: &Observation,
        ending: Option<(CycleState, String)>,
    ) -> Decision {
        const ERASING: &str = "taking our text back out of the box";
        let box_unavailable = match &seen.pane {
            PaneView::Agent(agent) => {
                agent.suspended
                    || agent.dialog().is_some()
                    || matches!(
                        agent.screen,
                        ScreenState::Unreadable | ScreenState::OtherView(_)
                    )
            }
            pane => matches!(pane, PaneView::Unreachable(_)),
        };
        // Text left in the box would be sent by the person's next Enter, so we wait for the box.
        if box_unavailable && self.blind_for(seen) < self.spec.limits.box_wait {
            self.memory.keyboard.erasing_since = None;
            return Decision::running("waiting for the input box, to take our text out of it");
        }
        let keyboard = &mut self.memory.keyboard;
        let erasing_since = *keyboard.erasing_since.get_or_insert(seen.now);
        let can_erase = seen.now.since(erasing_since) < ERASE_LIMIT && !box_unavailable;
        let screen = seen.agent().map(|agent| &agent.screen);
        match screen {
            Some(screen)
                if can_erase
                    && keyboard.in_flight(screen)
                    && keyboard.since_last_key(seen.now) < self.profile.timings.prompt_lost =>
            {
                return Decision::running(ERASING);
            }
            Some(ScreenState::Ours(_)) if can_erase => {
                keyboard.entered = 0;
                if keyboard.since_last_key(seen.now) < self.profile.timings.erase_echo {
                    return Decision::running(ERASING).look_after(self.profile.timings.erase_echo);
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
            None if can_erase => {
                // Typing goes on from whatever is there: an empty box, or a person's words.
                self.progress.step = Step::Typing;
                keyboard.erasing_since = None;
                Decision::running(self.typing_reason())
            }
            None => Decision::failed(
                "an unfinished copy of the prompt could not be erased from the input box",
            ),
        }
    }
}
