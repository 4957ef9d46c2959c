//! Telling a suggestion from a draft on a screen that has no styling.
//!
//! We type one mark and delete the mark again. The mark replaces a suggestion, but joins a draft.

use std::time::Duration;

use super::Machine;
use crate::decision::{Action, Decision};
use crate::observation::{Activity, AgentView, Observation, PaneView, ScreenState};
use crate::time::{Time, look};
use crate::wait::Wait;

/// A person who is typing changes the box more often than this.
const STILL: Duration = Duration::from_secs(2);
/// Moving the cursor changes no text, so the keyboard must be quiet too. Linux updates a terminal's
/// time of last input only every 8 s.
const KEYS_QUIET: Duration = Duration::from_secs(12);
/// Replaces `STILL` if we saw the text change, because the writer may be about to go on, or if the
/// keyboard is never quiet.
const LONG_STILL: Duration = Duration::from_secs(60);
/// How long the mark may take to appear or go. Claude Code takes 10-100 ms, and a multiplexer's
/// cached screen trails by 100 ms more.
const ECHO_LIMIT: Duration = Duration::from_secs(2);
/// One key can turn a suggestion into a draft of the same words, so we act only on a recent probe.
const FRESH: Duration = Duration::from_secs(1);

const PROBING: &str = "checking whether the text in the box is only a suggestion";

#[derive(Clone, Debug, Default)]
pub(super) struct DraftProbe {
    shown: Option<BoxText>,
    attempt: Option<ProbeAttempt>,
    /// The last text that proved to be a suggestion, and when.
    suggestion: Option<(String, Time)>,
    /// We have typed the mark into a text that had no mark, so any mark there now is ours.
    has_marked: bool,
}

/// The text in the box that may be a draft or a suggestion.
#[derive(Clone, Debug)]
struct BoxText {
    text: String,
    since: Time,
    edited: bool,
    is_draft: bool,
}

#[derive(Clone, Debug)]
struct ProbeAttempt {
    /// The box's text before the mark. `None` if a watchdog that died typed the mark.
    text: Option<String>,
    last_key: Time,
    /// Whether the mark stood alone in the box. Set when we delete the mark.
    was_suggestion: Option<bool>,
}

fn unsure_text(seen: &Observation) -> Option<&String> {
    match &seen.agent()?.screen {
        ScreenState::Unsure(text) => Some(text),
        _ => None,
    }
}

/// Whether `marked` is `text` with one mark added. Spaces are ignored, because wrapping moves them.
fn is_marked_copy(marked: &str, text: &str, mark: char) -> bool {
    let without = |at: usize| {
        marked[..at]
            .chars()
            .chain(marked[at + mark.len_utf8()..].chars())
    };
    let visible = |character: &char| !character.is_whitespace();
    marked
        .match_indices(mark)
        .any(|(at, _)| without(at).filter(visible).eq(text.chars().filter(visible)))
}

impl Machine {
    /// The observation, with an `Unsure` box replaced by `Draft` or `Empty` if a probe has found
    /// out which.
    pub(super) fn with_findings(&mut self, seen: &Observation) -> Observation {
        let mark = self.profile.probe_mark;
        let draft_probe = &mut self.memory.draft_probe;
        let mut seen = seen.clone();
        let PaneView::Agent(agent) = &mut seen.pane else {
            return seen;
        };
        let ScreenState::Unsure(text) = &agent.screen else {
            draft_probe.shown = None;
            return seen;
        };
        let edited = draft_probe.shown.is_some();
        let unchanged = draft_probe.shown.take().filter(|shown| shown.text == *text);
        let shown = unchanged.unwrap_or(BoxText {
            text: text.clone(),
            since: seen.now,
            edited,
            is_draft: false,
        });
        if shown.is_draft || (draft_probe.has_marked && text.contains(mark)) {
            agent.screen = ScreenState::Draft;
        } else if draft_probe
            .suggestion
            .as_ref()
            .is_some_and(|(known, _)| known == text)
        {
            agent.screen = ScreenState::Empty;
        }
        draft_probe.shown = Some(shown);
        seen
    }

    /// The hold for a draft. Calls a person if their key came between our mark and our backspace.
    pub(super) fn at_draft(&self) -> Decision {
        let mark = self.profile.probe_mark;
        let draft_probe = &self.memory.draft_probe;
        if draft_probe.has_marked
            && draft_probe
                .shown
                .as_ref()
                .is_some_and(|shown| shown.text.contains(mark))
        {
            return Decision::needs_person(format!(
                "a key crossed our check of the input box, and left a {mark} in the draft; the \
                 log has the draft as it was"
            ));
        }
        Decision::holding(Wait::Draft)
    }

    /// Starts a probe if the box's text may be a draft. With `about_to_act`, also probes a known
    /// suggestion again unless the last probe is recent.
    pub(super) fn probe_draft(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        about_to_act: bool,
    ) -> Option<Decision> {
        let mark = self.profile.probe_mark;
        let draft_probe = &mut self.memory.draft_probe;
        let shown = draft_probe.shown.as_ref()?;
        let stale = draft_probe
            .suggestion
            .as_ref()
            .is_some_and(|(_, at)| seen.now.since(*at) > FRESH);
        let in_use = shown.edited || agent.keys_quiet.is_some_and(|quiet| quiet < KEYS_QUIET);
        let required_stillness = if in_use { LONG_STILL } else { STILL };
        match agent.screen {
            ScreenState::Unsure(_) if seen.now.since(shown.since) < required_stillness => {
                return Some(Decision::holding(Wait::PossibleTyping));
            }
            ScreenState::Unsure(_) => {}
            ScreenState::Empty if about_to_act && stale => {}
            _ => return None,
        }
        draft_probe.suggestion = None;
        draft_probe.has_marked = !shown.text.contains(mark);
        draft_probe.attempt = Some(ProbeAttempt {
            text: Some(shown.text.clone()),
            last_key: seen.now,
            was_suggestion: None,
        });
        self.progress.marked = true;
        Some(Decision::act(Action::Mark, PROBING))
    }

    /// Finishes a probe that has begun. Runs before every other decision, so that even an abort
    /// leaves no mark in the box.
    pub(super) fn finish_draft_probe(&mut self, seen: &Observation) -> Option<Decision> {
        let mark = self.profile.probe_mark;
        let joins_turn = self.joins_turn(seen);
        let draft_probe = &mut self.memory.draft_probe;
        if self.progress.marked && draft_probe.attempt.is_none() {
            draft_probe.attempt = Some(ProbeAttempt {
                text: None,
                last_key: seen.now,
                was_suggestion: None,
            });
        }
        let attempt = draft_probe.attempt.as_mut()?;
        let overdue = seen.now.since(attempt.last_key) >= ECHO_LIMIT;
        let alone = unsure_text(seen).is_some_and(|text| text.chars().eq([mark]));
        let marked = alone
            || unsure_text(seen).is_some_and(|text| match &attempt.text {
                Some(before) => is_marked_copy(text, before, mark),
                // The dead watchdog may have sent a backspace, so wait until a backspace would have
                // shown.
                None => overdue && text.ends_with(mark),
            });
        let takes_keys = seen.agent().is_some_and(|agent| {
            !agent.suspended
                && agent.dialog().is_none()
                && (agent.activity != Activity::Working || joins_turn)
        });
        if marked && takes_keys && attempt.was_suggestion.is_none() {
            attempt.was_suggestion = Some(alone);
            attempt.last_key = seen.now;
            self.progress.marked = true;
            return Some(Decision::act(Action::Unmark, PROBING));
        }
        let gone = attempt.was_suggestion.is_some() && !marked && seen.agent().is_some();
        if !self.progress.marked {
            return None;
        }
        if !gone && !overdue {
            return Some(Decision::running(PROBING).look_after(look::FOR_ECHO));
        }
        self.progress.marked = false;
        let is_draft = !gone || attempt.was_suggestion != Some(true);
        if let Some(text) = attempt.text.clone() {
            draft_probe.suggestion = (!is_draft).then(|| (text.clone(), seen.now));
            draft_probe.shown = Some(BoxText {
                text,
                since: seen.now,
                edited: false,
                is_draft,
            });
        } else {
            draft_probe.shown = None;
        }
        // If our mark never appeared, keep the attempt: a stalled agent may show the mark later,
        // and we must delete the mark then.
        let mark_may_appear = attempt.was_suggestion.is_none() && attempt.text.is_some();
        if !mark_may_appear {
            draft_probe.attempt = None;
        }
        None
    }
}
