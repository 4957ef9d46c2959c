//! Telling a suggestion from a draft on a screen that has no styling.
//!
//! We type one mark and delete it again. A suggestion makes way for it, and a draft does not.

use std::time::Duration;

use crate::time::look;
use crate::{Action, Activity, AgentView, Decision, Machine, Observation, Pane, Screen, Time};

/// Means nothing to the input box, or to vim's normal mode.
pub const MARK: char = '·';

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

const SOUNDING: &str = "checking whether the text in the box is only a suggestion";

#[derive(Debug, Default)]
pub(crate) struct Sounding {
    shown: Option<Shown>,
    trial: Option<Trial>,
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
struct Trial {
    /// The box before the mark. `None` if a watchdog that died typed it.
    text: Option<String>,
    last_key: Time,
    /// Set as the mark is deleted: whether it stood alone.
    made_way: Option<bool>,
}

fn unsure(seen: &Observation) -> Option<&String> {
    match &seen.agent()?.screen {
        Screen::Unsure(text) => Some(text),
        _ => None,
    }
}

/// Wrapping moves spaces, so they are left out.
fn is_marked_copy(marked: &str, text: &str) -> bool {
    let without = |at: usize| marked[..at].chars().chain(marked[at + MARK.len_utf8()..].chars());
    let visible = |character: &char| !character.is_whitespace();
    marked.match_indices(MARK).any(|(at, _)| without(at).filter(visible).eq(text.chars().filter(visible)))
}

impl Machine {
    /// The observation, with what we have found out about the box's text put in its place.
    pub(crate) fn with_findings(&mut self, seen: &Observation) -> Observation {
        let (sounding, mut seen) = (&mut self.memory.sounding, seen.clone());
        let Pane::Agent(agent) = &mut seen.pane else { return seen };
        let Screen::Unsure(text) = &agent.screen else {
            sounding.shown = None;
            return seen;
        };
        let edited = sounding.shown.is_some();
        let unchanged = sounding.shown.take().filter(|shown| shown.text == *text);
        let shown =
            unchanged.unwrap_or(Shown { text: text.clone(), since: seen.now, edited, is_draft: false });
        if shown.is_draft || (sounding.has_marked && text.contains(MARK)) {
            agent.screen = Screen::Draft;
        } else if sounding.suggestion.as_ref().is_some_and(|(known, _)| known == text) {
            agent.screen = Screen::Empty;
        }
        sounding.shown = Some(shown);
        seen
    }

    /// The hold for a draft, which says so if a person's key has come between our mark and its delete.
    pub(crate) fn at_draft(&self) -> Decision {
        let sounding = &self.memory.sounding;
        if sounding.has_marked && sounding.shown.as_ref().is_some_and(|shown| shown.text.contains(MARK)) {
            return Decision::needs_person(format!(
                "a key crossed our check of the input box, and left a {MARK} in the draft; the log has the draft as it was"
            ));
        }
        Decision::holding("waiting for the draft in the input box to be sent or cleared")
    }

    /// Starts a trial if the box's text is in doubt. `acting` doubts an older finding too.
    pub(crate) fn sound(&mut self, seen: &Observation, agent: &AgentView, acting: bool) -> Option<Decision> {
        let sounding = &mut self.memory.sounding;
        let shown = sounding.shown.as_ref()?;
        let stale = sounding.suggestion.as_ref().is_some_and(|(_, at)| seen.now.since(*at) > FRESH);
        let in_use = shown.edited || agent.keys_quiet.is_some_and(|quiet| quiet < KEYS_QUIET);
        match agent.screen {
            Screen::Unsure(_) if seen.now.since(shown.since) < if in_use { LONG_STILL } else { STILL } => {
                return Some(Decision::holding("waiting to see whether someone is typing in the input box"));
            }
            Screen::Unsure(_) => {}
            Screen::Empty if acting && stale => {}
            _ => return None,
        }
        (sounding.suggestion, sounding.has_marked) = (None, !shown.text.contains(MARK));
        sounding.trial = Some(Trial { text: Some(shown.text.clone()), last_key: seen.now, made_way: None });
        self.progress.marked = true;
        Some(Decision::act(Action::Mark, SOUNDING))
    }

    /// Sees a trial through. It comes before everything else, so that even an abort leaves no mark.
    pub(crate) fn finish_sounding(&mut self, seen: &Observation) -> Option<Decision> {
        let joins_turn = self.joins_turn(seen);
        let sounding = &mut self.memory.sounding;
        if self.progress.marked && sounding.trial.is_none() {
            sounding.trial = Some(Trial { text: None, last_key: seen.now, made_way: None });
        }
        let trial = sounding.trial.as_mut()?;
        let overdue = seen.now.since(trial.last_key) >= ECHO_LIMIT;
        let alone = unsure(seen).is_some_and(|text| text.chars().eq([MARK]));
        let marked = alone
            || unsure(seen).is_some_and(|text| match &trial.text {
                Some(before) => is_marked_copy(text, before),
                // Our predecessor's own delete has had time to show.
                None => overdue && text.ends_with(MARK),
            });
        let takes_keys = seen.agent().is_some_and(|agent| {
            !agent.suspended
                && agent.dialog().is_none()
                && (agent.activity != Activity::Working || joins_turn)
        });
        if marked && takes_keys && trial.made_way.is_none() {
            (trial.made_way, trial.last_key, self.progress.marked) = (Some(alone), seen.now, true);
            return Some(Decision::act(Action::Unmark, SOUNDING));
        }
        let gone = trial.made_way.is_some() && !marked && seen.agent().is_some();
        if !self.progress.marked {
            return None;
        } else if !gone && !overdue {
            return Some(Decision::running(SOUNDING).look_after(look::FOR_ECHO));
        }
        self.progress.marked = false;
        let is_draft = !gone || trial.made_way != Some(true);
        if let Some(text) = trial.text.clone() {
            sounding.suggestion = (!is_draft).then(|| (text.clone(), seen.now));
            sounding.shown = Some(Shown { text, since: seen.now, edited: false, is_draft });
        } else {
            sounding.shown = None;
        }
        // A stalled agent may show the mark yet, and then it is still ours to delete.
        sounding.trial.take_if(|trial| trial.made_way.is_some() || trial.text.is_none());
        None
    }
}
