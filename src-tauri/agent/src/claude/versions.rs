//! What differs between versions, and noticing a version whose files we cannot read.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use selfcycle_cycle::{Activity, Time};
use selfcycle_system::clock;

use super::choices::TAIL;
use super::profile::PROFILE;
use super::transcript::{self, Line};
use crate::lines;
use crate::live::LiveAgent;

type Version = [u32; 3];

const TESTED: RangeInclusive<Version> = [2, 1, 285]..=[2, 1, 358];
/// The first version that we know to report when it was last prompted.
const DATES_PROMPTS: Version = [2, 1, 358];
/// The first version that we know to mark an input box that has scrolled.
const MARKS_SCROLLING: Version = [2, 1, 331];
/// The first version that we know to give its editor the terminal, after a prompt on standard
/// input.
const TAKES_PIPED_PROMPT: Version = [2, 1, 358];
/// An agent has a status within a second of its start, unless a dialog is in the way.
const STATUS_DUE: Duration = Duration::from_secs(10);
/// Titles and modes are written before there is any conversation, and take fewer bytes than this.
const BARE_TRANSCRIPT: usize = 8 * 1024;

fn parse(version: Option<&str>) -> Option<Version> {
    version?
        .split('.')
        .map(|part| part.parse().ok())
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

pub fn may_not_date_prompts(version: Option<&str>) -> bool {
    parse(version).is_some_and(|version| version < DATES_PROMPTS)
}

pub fn may_not_mark_scrolling(version: Option<&str>) -> bool {
    parse(version).is_some_and(|version| version < MARKS_SCROLLING)
}

pub fn takes_piped_prompt(version_line: &str) -> bool {
    parse(version_line.split_whitespace().next())
        .is_some_and(|version| version >= TAKES_PIPED_PROMPT)
}

/// Why we cannot read the agent's files. We use an untested version for as long as its files make
/// sense.
pub fn unreadable(agent: &LiveAgent) -> Option<String> {
    let version = agent.version.as_deref();
    if parse(version).is_some_and(|version| TESTED.contains(&version)) {
        return None;
    }
    let binding = agent.binding.as_ref()?;
    // In a turn, a slow hook may be all that keeps the prompt from the disk.
    let is_due = |at: &Time| {
        agent.activity == Activity::Idle
            && clock::now().since(*at) >= PROFILE.timings.transcript_lag
    };
    let what = match agent.activity {
        Activity::Starting if clock::now().since(binding.started_at) >= STATUS_DUE => {
            "status, unless it is at a dialog"
        }
        Activity::Starting => return None,
        _ if is_legible(
            &transcript::find(binding)?,
            agent.prompted_at.filter(is_due),
        ) =>
        {
            return None;
        }
        _ => "transcript",
    };
    let dotted = |version: &Version| version.map(|part| part.to_string()).join(".");
    let oldest = dotted(TESTED.start());
    let newest = dotted(TESTED.end());
    Some(format!(
        "we cannot read Claude Code {}'s {what}; restart it by hand, and use {oldest} to \
         {newest} or a newer Selfcycle",
        version.unwrap_or("of this version")
    ))
}

fn is_legible(transcript: &Path, prompted_at: Option<Time>) -> bool {
    let mut bytes_read = 0;
    let newest = lines::backward(transcript, TAIL, |line| {
        bytes_read += line.len();
        Line::parse(line)
            .filter(|line| matches!(line.kind.as_str(), "user" | "assistant" | "system"))?
            .at()
    });
    let is_bare = bytes_read < BARE_TRANSCRIPT;
    match newest {
        Some(at) => {
            prompted_at.is_none_or(|prompted| prompted.since(at) <= PROFILE.timings.transcript_lag)
        }
        // One enormous line can fill all that we read.
        None => {
            is_bare
                && (prompted_at.is_none()
                    || transcript.metadata().is_ok_and(|file| file.len() > TAIL))
        }
    }
}
