//! Telling a suggestion from a draft on a screen that has no styling.
//!
//! We type one mark and delete it again. A suggestion makes way for it, and a draft does not.

use std::time::Duration;

use crate::time::look;
use crate::{
    Action, Activity, AgentView, Decision, Machine, Observation, PaneView, ScreenState, Time,
};

/// Means nothing to the input box, or to vim's normal mode.
pub const PROBE_MARK: char = '·';

/// A person who is typing changes the box more often than this.
const STILL: Duration = Duration::from_secs(2);
/// Moving the cursor changes no text, so the keyboard must be quiet too. Linux records that every 8 s.
const KEYS_QUIET: Duration = Duration::from_secs(12);
/// For text that we saw change, whose writer may be about to go on, and a terminal that is never quiet.
const LONG_STILL: Duration = Duration::from_secs(60);
/// An echo takes 10-100 ms, and a cached screen trails it by 100 ms more.
const ECHO_LIMIT: Duration = Duration::from_secs(2);
/// Tab turns a suggestion into a draft of the same words, so we act only on a recent finding.
const FRESH: Duration = Duration::from_secs(1);

const PROBING: &str = "checking whether the text in the box is only a suggestion";

#[derive(Debug, Default)]
pub(crate) struct DraftProbe {
    shown: Option<Shown>,
    attempt: Option<ProbeAttempt>,
    /// The last text that made way for the mark, and when.
    suggestion: Option<(String, Time)>,
    /// We have put the mark into text that had none.
    has_marked: bool,
}

#[derive(Debug)]
struct Shown {
    text: String,
    since: Time,
    edited: bool,
    is_draft: bool,
}

#[derive(Debug)]
struct ProbeAttempt {
    /// The box before the mark. `None` if a watchdog that died typed it.
    text: Option<String>,
    last_key: Time,
    /// Set as the mark is deleted: whether it stood alone.
    was_suggestion: Option<bool>,
}

fn unsure(seen: &Observation) -> Option<&String> {
    match &seen.agent()?.screen {
        ScreenState::Unsure(text) => Some(text),
        _ => None,
    }
}

/// Wrapping moves spaces, so they are left out.
fn is_marked_copy(marked: &str, text: &str) -> bool {
    let without = |at: usize| {
        marked[..at]
            .chars()
            .chain(marked[at + PROBE_MARK.len_utf8()..].chars())
    };
    let visible = |character: &char| !character.is_whitespace();
    marked
        .match_indices(PROBE_MARK)
        .any(|(at, _)| without(at).filter(visible).eq(text.chars().filter(visible)))
}

impl Machine {
    /// The observation, with what we have found out about the box's text put in its place.
    pub(crate) fn with_findings(&mut self, seen: &Observation) -> Observation {
        let (draft_probe, mut seen) = (&mut self.memory.draft_probe, seen.clone());
        let PaneView::Agent(agent) = &mut seen.pane else {
            return seen;
        };
        let ScreenState::Unsure(text) = &agent.screen else {
            draft_probe.shown = None;
            return seen;
        };
        let edited = draft_probe.shown.is_some();
        let unchanged = draft_probe.shown.take().filter(|shown| shown.text == *text);
        let shown = unchanged.unwrap_or(Shown {
            text: text.clone(),
            since: seen.now,
            edited,
            is_draft: false,
        });
        if shown.is_draft || (draft_probe.has_marked && text.contains(PROBE_MARK)) {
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

    /// The hold for a draft, which says so if a person's key has come between our mark and its delete.
    pub(crate) fn at_draft(&self) -> Decision {
        let draft_probe = &self.memory.draft_probe;
        if draft_probe.has_marked
            && draft_probe
                .shown
                .as_ref()
                .is_some_and(|shown| shown.text.contains(PROBE_MARK))
        {
            return Decision::needs_person(format!(
                "a key crossed our check of the input box, and left a {PROBE_MARK} in the draft; the log has the draft as it was"
            ));
        }
        Decision::holding("waiting for the draft in the input box to be sent or cleared")
    }

    /// Starts a trial if the box's text is in doubt. `acting` doubts an older finding too.
    pub(crate) fn probe_draft(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        acting: bool,
    ) -> Option<Decision> {
        let draft_probe = &mut self.memory.draft_probe;
        let shown = draft_probe.shown.as_ref()?;
        let stale = draft_probe
            .suggestion
            .as_ref()
            .is_some_and(|(_, at)| seen.now.since(*at) > FRESH);
        let in_use = shown.edited || agent.keys_quiet.is_some_and(|quiet| quiet < KEYS_QUIET);
        match agent.screen {
            ScreenState::Unsure(_)
                if seen.now.since(shown.since) < if in_use { LONG_STILL } else { STILL } =>
            {
                return Some(Decision::holding(
                    "waiting to see whether someone is typing in the input box",
                ));
            }
            ScreenState::Unsure(_) => {}
            ScreenState::Empty if acting && stale => {}
            _ => return None,
        }
        (draft_probe.suggestion, draft_probe.has_marked) = (None, !shown.text.contains(PROBE_MARK));
        draft_probe.attempt = Some(ProbeAttempt {
            text: Some(shown.text.clone()),
            last_key: seen.now,
            was_suggestion: None,
        });
        self.progress.marked = true;
        Some(Decision::act(Action::Mark, PROBING))
    }

    /// Sees a trial through. It comes before everything else, so that even an abort leaves no mark.
    pub(crate) fn finish_draft_probe(&mut self, seen: &Observation) -> Option<Decision> {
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
        let alone = unsure(seen).is_some_and(|text| text.chars().eq([PROBE_MARK]));
        let marked = alone
            || unsure(seen).is_some_and(|text| match &attempt.text {
                Some(before) => is_marked_copy(text, before),
                // Our predecessor's own delete has had time to show.
                None => overdue && text.ends_with(PROBE_MARK),
            });
        let takes_keys = seen.agent().is_some_and(|agent| {
            !agent.suspended
                && agent.dialog().is_none()
                && (agent.activity != Activity::Working || joins_turn)
        });
        if marked && takes_keys && attempt.was_suggestion.is_none() {
            (
                attempt.was_suggestion,
                attempt.last_key,
                self.progress.marked,
            ) = (Some(alone), seen.now, true);
            return Some(Decision::act(Action::Unmark, PROBING));
        }
        let gone = attempt.was_suggestion.is_some() && !marked && seen.agent().is_some();
        if !self.progress.marked {
            return None;
        } else if !gone && !overdue {
            return Some(Decision::running(PROBING).look_after(look::FOR_ECHO));
        }
        self.progress.marked = false;
        let is_draft = !gone || attempt.was_suggestion != Some(true);
        if let Some(text) = attempt.text.clone() {
            draft_probe.suggestion = (!is_draft).then(|| (text.clone(), seen.now));
            draft_probe.shown = Some(Shown {
                text,
                since: seen.now,
                edited: false,
                is_draft,
            });
        } else {
            draft_probe.shown = None;
        }
        // A stalled agent may show the mark yet, and then it is still ours to delete.
        draft_probe
            .attempt
            .take_if(|attempt| attempt.was_suggestion.is_some() || attempt.text.is_none());
        None
    }
}
