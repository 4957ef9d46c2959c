use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Wall time, because limits outlive any one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
#[derive(Debug, Default)]
pub(crate) struct Streak(Option<Time>);

impl Streak {
    pub fn track(&mut self, holds: bool, now: Time) {
        self.0 = holds.then(|| self.0.unwrap_or(now));
    }

    pub fn length(&self, now: Time) -> Duration {
        self.0.map_or(Duration::ZERO, |start| now.since(start))
    }
}

/// `idle` blips for 1-25 ms before queued work, `busy` can trail a request by 60 ms, and the last
/// reply reaches the disk 100 ms after `idle`. This outlasts all three together.
pub(crate) const IDLE_SETTLE: Duration = Duration::from_millis(300);

/// Records reach the transcript 0.1-0.5 s late. After four times that, one is not coming.
pub const TRANSCRIPT_LAG: Duration = Duration::from_secs(2);

/// An agent that is idle for this long with an empty box has no prompt of ours in hand. It shows
/// `idle` for 0.15 s before a launch prompt, and `busy` while its start-up hooks run.
pub(crate) const PROMPT_LOST: Duration = Duration::from_secs(10);

/// When to look again at what sends no event: the screen and the process table.
pub(crate) mod look {
    use std::time::Duration;

    pub const FOR_ECHO: Duration = Duration::from_millis(5);
    pub const SOON: Duration = Duration::from_millis(150);
    pub const LATER: Duration = Duration::from_millis(500);
}
