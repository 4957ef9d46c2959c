//! Whether an agent has finished its turn, and how that turn went.

use std::time::Duration;

use selfcycle_agent::LiveAgent;
use selfcycle_agent::turn::{Turn, TurnResult};
use selfcycle_cycle::{Activity, Time};
use selfcycle_system::clock;

/// The agent is between turns, and its transcript has the whole of the last turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Rest {
    pub since: Time,
    /// The API error or the interruption that ended the last turn. Redacted.
    pub failure: Option<String>,
}

impl Rest {
    pub fn failed_at(&self) -> Option<Time> {
        self.failure.is_some().then_some(self.since)
    }
}

/// Whether the agent says that it is between turns. It also says so for a moment before queued work.
pub fn is_between_turns(agent: &LiveAgent) -> bool {
    matches!(agent.activity, Activity::Idle | Activity::Background) && agent.process.in_foreground()
}

pub fn of(agent: &LiveAgent) -> Option<Rest> {
    let binding = agent.binding.as_ref().filter(|_| is_between_turns(agent))?;
    let since = agent.activity_since?;
    let now = clock::now();
    // A clock that has been set back must not hold anything up.
    let lasted = if since > now {
        Duration::MAX
    } else {
        now.since(since)
    };
    let timings = agent.kind.timings();
    if lasted < timings.idle_settle {
        return None;
    }
    // A turn of an earlier process was cut off by a restart, and did not fail.
    let own_turn = binding
        .transcript()
        .filter(|_| agent.prompted_at.is_some())
        .and_then(|transcript| Turn::last(&*transcript));
    if own_turn.as_ref().is_some_and(|turn| !turn.has_ended()) && lasted < timings.transcript_lag {
        return None;
    }
    let failure = agent
        .stopped_on()
        .map(|error| error.text)
        .or_else(|| match own_turn?.result() {
            TurnResult::NoAnswer(why) => Some(why),
            TurnResult::Answer(_) => None,
        });
    Some(Rest {
        since,
        failure: failure.map(|why| agent.redactor().redact(&why)),
    })
}
