//! Points in time, and how often the watchdog observes.

use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Wall time, because limits outlive any one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
pub struct Time(pub i64);

impl Time {
    /// Zero if the clock has gone backwards.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time(
            self.0
                .saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)),
        )
    }
}

/// How long a condition has held without a break.
#[derive(Clone, Debug, Default)]
pub(crate) struct Streak(Option<Time>);

impl Streak {
    pub fn track(&mut self, holds: bool, now: Time) {
        if holds {
            self.0.get_or_insert(now);
        } else {
            self.0 = None;
        }
    }

    pub fn length(&self, now: Time) -> Duration {
        self.0.map_or(Duration::ZERO, |start| now.since(start))
    }
}

/// How soon to observe again. The screen and the process table send no events, so we poll.
pub(crate) mod look {
    use std::time::Duration;

    pub const FOR_ECHO: Duration = Duration::from_millis(5);
    pub const SOON: Duration = Duration::from_millis(150);
    pub const LATER: Duration = Duration::from_millis(500);
}
