//! The one status of an agent that the command line, the tray and the window all show.

use std::time::Duration;

use selfcycle_cycle::{CycleState, Time};
use selfcycle_system::clock;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ts_rs::TS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Status {
    pub kind: StatusKind,
    /// The words that every front end shows.
    pub text: String,
    pub urgency: Urgency,
}

/// In the order in which agents are listed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
#[ts(export)]
pub enum StatusKind {
    /// The agent, or one of its cycles, is waiting for a person.
    #[strum(to_string = "needs you")]
    NeedsYou,
    Lost,
    /// The agent is idle on an API error.
    #[strum(to_string = "API error")]
    ApiError,
    /// The agent is idle on a usage limit.
    #[strum(to_string = "usage limit")]
    UsageLimit,
    /// A cycle is open, and the pane has no agent at this moment.
    Restarting,
    Starting,
    Working,
    /// The turn has ended, but a background task runs.
    #[strum(to_string = "background task")]
    Background,
    Paused,
    Idle,
    Suspended,
    Parked,
    /// The agent's machine does not answer.
    Unreachable,
    /// Another agent leads this one, and its own status is not reported.
    Teammate,
    /// The pane has no agent, but its multiplexer has a conversation on record.
    Resumable,
    #[strum(to_string = "no agent")]
    NoAgent,
}

/// How much attention an agent calls for, most first. The tray's icon shows the fleet's highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Urgency {
    NeedsYou,
    Working,
    Idle,
}

impl StatusKind {
    /// As in JSON and in the journal.
    pub(crate) fn name(self) -> String {
        json!(self).as_str().unwrap_or_default().into()
    }

    pub(crate) fn named(name: &str) -> Option<StatusKind> {
        serde_json::from_value(json!(name)).ok()
    }
}

impl Urgency {
    /// For an open cycle in this state.
    pub fn of_cycle(state: CycleState) -> Urgency {
        if state == CycleState::NeedsPerson {
            Urgency::NeedsYou
        } else {
            Urgency::Working
        }
    }
}

impl Status {
    /// `kind` is what the pane alone shows.
    pub(crate) fn new(kind: StatusKind) -> Status {
        let urgency = match kind {
            StatusKind::NeedsYou | StatusKind::Lost => Urgency::NeedsYou,
            StatusKind::Restarting
            | StatusKind::Starting
            | StatusKind::Working
            | StatusKind::Background => Urgency::Working,
            StatusKind::ApiError
            | StatusKind::UsageLimit
            | StatusKind::Paused
            | StatusKind::Idle
            | StatusKind::Suspended
            | StatusKind::Parked
            | StatusKind::Unreachable
            | StatusKind::Teammate
            | StatusKind::Resumable
            | StatusKind::NoAgent => Urgency::Idle,
        };
        Status {
            kind,
            text: kind.to_string(),
            urgency,
        }
    }

    pub(crate) fn until_reset(resets_at: Time, now: Time) -> Status {
        let is_within_a_day =
            resets_at.since(now).max(now.since(resets_at)) < Duration::from_hours(24);
        let time = if is_within_a_day {
            clock::time_of_day(resets_at)
        } else {
            clock::day_and_time(resets_at)
        };
        let text = if resets_at > now {
            format!("limit until {time}")
        } else {
            format!("limit ended {time}")
        };
        Status {
            text,
            ..Status::new(StatusKind::UsageLimit)
        }
    }

    /// Takes the states of all the pane's open cycles into account.
    pub(crate) fn with_open_cycles(self, states: &[CycleState]) -> Status {
        if states.is_empty() {
            return self;
        }
        if states.contains(&CycleState::NeedsPerson) {
            return Status::new(StatusKind::NeedsYou);
        }
        match self.kind {
            StatusKind::Lost | StatusKind::Parked | StatusKind::Resumable | StatusKind::NoAgent => {
                Status::new(StatusKind::Restarting)
            }
            _ => Status {
                urgency: self.urgency.min(Urgency::Working),
                ..self
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use CycleState::{Holding, NeedsPerson, Running};

    use super::*;

    #[test]
    fn every_open_cycle_counts_whichever_was_armed_last() {
        for (pane, cycles, text, urgency) in [
            (StatusKind::Idle, vec![], "idle", Urgency::Idle),
            (StatusKind::Idle, vec![Holding], "idle", Urgency::Working),
            (
                StatusKind::Idle,
                vec![NeedsPerson, Holding],
                "needs you",
                Urgency::NeedsYou,
            ),
            (
                StatusKind::Working,
                vec![Holding, NeedsPerson],
                "needs you",
                Urgency::NeedsYou,
            ),
            (
                StatusKind::NeedsYou,
                vec![Holding],
                "needs you",
                Urgency::NeedsYou,
            ),
            (StatusKind::Lost, vec![], "lost", Urgency::NeedsYou),
            (
                StatusKind::Lost,
                vec![Running],
                "restarting",
                Urgency::Working,
            ),
            (
                StatusKind::NoAgent,
                vec![Running],
                "restarting",
                Urgency::Working,
            ),
        ] {
            let status = Status::new(pane).with_open_cycles(&cycles);
            assert_eq!(
                (status.text.as_str(), status.urgency),
                (text, urgency),
                "{pane:?} {cycles:?}"
            );
        }
    }
}
