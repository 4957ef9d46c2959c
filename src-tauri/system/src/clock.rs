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
    local(time, "%H:%M")
}

/// As in `Jan 02 07:30`, in the local time zone.
pub fn day_and_time(time: Time) -> String {
    local(time, "%b %d %H:%M")
}

/// As in `2027-01-02T07:30:00.123Z`.
pub fn utc(time: Time) -> String {
    let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    format!("{instant:.3}")
}

/// `format` is for `strftime`.
pub fn local(time: Time, format: &str) -> String {
    let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    instant
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime(format)
        .to_string()
}

/// In its largest two units, as in `45s`, `12m`, `3h 5m` or `2d 4h`.
pub fn span_in_words(span: std::time::Duration) -> String {
    let seconds = span.as_secs();
    let minutes = seconds / 60;
    let hours = minutes / 60;
    match (hours / 24, hours % 24, minutes % 60) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}
