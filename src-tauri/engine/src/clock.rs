use selfcycle_cycle::Time;

pub fn now() -> Time {
    of(jiff::Timestamp::now())
}

pub fn of(timestamp: jiff::Timestamp) -> Time {
    Time(timestamp.as_millisecond())
}
