//! Text that may be a draft or only the agent's suggestion, on a screen that has no styling.
//!
//! Any key of ours could damage a draft, so we ask the person.

use std::time::Duration;

use super::Machine;
use crate::decision::{CycleState, Decision};
use crate::observation::{Observation, PaneView, ScreenState};
use crate::time::Time;
use crate::wait::Wait;

/// A person who is typing changes the box more often than this, and needs no notification.
const STILL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct DoubtfulText {
    text: String,
    since: Time,
    /// The text was there before any `proceed`, so a `proceed` is an answer about this text.
    was_shown_first: bool,
}

impl Machine {
    /// The observation, with an empty box in place of a text that a person has called a suggestion.
    pub(super) fn with_persons_answer(&mut self, seen: &Observation) -> Observation {
        let mut seen = seen.clone();
        let PaneView::Agent(agent) = &mut seen.pane else {
            return seen;
        };
        let earlier = self.memory.doubtful_text.take();
        let ScreenState::Unsure(text) = &agent.screen else {
            return seen;
        };
        let shown = earlier
            .filter(|earlier| earlier.text == *text)
            .unwrap_or(DoubtfulText {
                text: text.clone(),
                since: seen.now,
                was_shown_first: !seen.proceed,
            });
        if seen.proceed && shown.was_shown_first {
            agent.screen = ScreenState::Empty;
        }
        self.memory.doubtful_text = Some(shown);
        seen
    }

    /// Waits in `state` for a box that is not known to be empty.
    pub(super) fn at_draft(&self, seen: &Observation, state: CycleState) -> Decision {
        match &self.memory.doubtful_text {
            Some(shown) if seen.now.since(shown.since) >= STILL => {
                let advice = if seen.proceed || state != CycleState::Holding {
                    "we cannot tell it from the agent's suggestion"
                } else {
                    "if it is only the agent's suggestion, proceed"
                };
                Decision::waiting(CycleState::NeedsPerson, Wait::Draft).with_details(advice)
            }
            _ => Decision::waiting(state, Wait::Draft),
        }
    }
}
