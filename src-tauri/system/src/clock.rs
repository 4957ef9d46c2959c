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

/// Hours and minutes in the local time zone.
pub fn time_of_day(time: Time) -> String {
    let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    instant
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%H:%M")
        .to_string()
}
