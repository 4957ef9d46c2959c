use selfcycle_cycle::Time;

pub fn now() -> Time {
    of(jiff::Timestamp::now())
}

pub fn of(timestamp: jiff::Timestamp) -> Time {
    Time(timestamp.as_millisecond())
}

/// When the file was last written.
pub fn modified(path: &std::path::Path) -> Option<Time> {
    Some(of(path
        .metadata()
        .ok()?
        .modified()
        .ok()?
        .try_into()
        .ok()?))
}
