//! The wall clock and file times, as [`Time`].

use selfcycle_cycle::Time;

pub fn now() -> Time {
    of(jiff::Timestamp::now())
}

pub fn of(timestamp: jiff::Timestamp) -> Time {
    Time(timestamp.as_millisecond())
}

/// When the file was last written.
pub fn modified(path: &std::path::Path) -> Option<Time> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Some(of(modified.try_into().ok()?))
}
