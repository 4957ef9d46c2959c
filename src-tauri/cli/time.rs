//! `--timeout`, `--in`, `--at` and `--since`.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

/// A bare number is seconds, as for `timeout` and `sleep`.
pub fn timeout(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|_| HOW_LONG.into()),
        Err(_) => delay(text),
    }
}

const HOW_LONG: &str = "give a length of time with its unit, such as 90s, 20m, 1h30m or 2d";

pub fn delay(text: &str) -> Result<Duration, String> {
    let length = || {
        let span: Span = text.trim().parse().ok()?;
        let signed = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        signed.try_into().ok()
    };
    length().ok_or_else(|| HOW_LONG.into())
}

/// A length of time, or the time since the clock last showed a time of day.
pub fn look_back(text: &str) -> Result<Duration, String> {
    const DAY: Duration = Duration::from_hours(24);
    let until_next = moment(text)
        .ok()
        .and_then(|next| Duration::try_from(next.duration_since(Timestamp::now())).ok());
    match until_next.and_then(|until| DAY.checked_sub(until)) {
        Some(since) if !text.contains('-') => Ok(since),
        _ => delay(text).map_err(|why| format!("{why}, or a time of day such as 22:00")),
    }
}

pub fn moment(text: &str) -> Result<Timestamp, String> {
    moment_after(text, &ZonedDateTime::now())
}

/// A time of day alone means the next time that the clock shows it.
fn moment_after(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let text = text.trim();
    let in_zone = |local: DateTime| {
        let zoned = local.to_zoned_datetime(now.time_zone().clone());
        zoned
            .map(|zoned| zoned.timestamp())
            .map_err(|error| error.to_string())
    };
    let time_of_day = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"]
        .iter()
        .find_map(|format| Time::strptime(format, text.replace(' ', "")).ok());
    let moment = if let Some(time) = time_of_day {
        let today = now.date().to_datetime(time);
        match in_zone(today)? {
            later if later > now.timestamp() => later,
            _ => in_zone(today.tomorrow().map_err(|error| error.to_string())?)?,
        }
    } else if let Ok(exact) = text.parse() {
        exact
    } else if let (Ok(local), true) = (text.parse(), text.contains(':')) {
        in_zone(local)?
    } else {
        return Err("give a time of day such as 07:30 or 7pm, or a day and a time such as \"2030-01-31 07:30\"".into());
    };
    if moment <= now.timestamp() {
        return Err("that time has passed".into());
    }
    Ok(moment)
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn a_length_of_time_needs_a_unit_except_as_a_timeout() {
        for (text, seconds) in [
            ("90s", 90),
            ("20m", 1200),
            ("1h30m", 5400),
            ("2d", 172_800),
            ("20 minutes", 1200),
            ("1.5h", 5400),
        ] {
            assert_eq!(delay(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["20", "", "-5m", "5m ago", "1mo", "soon"] {
            assert!(delay(text).is_err(), "{text}");
        }
        assert_eq!(timeout("0.5"), Ok(Duration::from_millis(500)));
        assert!(timeout("-1").is_err() && timeout("inf").is_err());
    }

    #[test]
    fn a_time_of_day_is_the_next_one_on_the_local_clock() {
        // The clocks go forward in this night.
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let noon: Timestamp = "2030-03-30T11:00Z".parse().unwrap();
        let at = |text| {
            moment_after(text, &noon.to_zoned_datetime(zone.clone())).map(|at| at.to_string())
        };
        for (text, expected) in [
            ("13:00", "2030-03-30T12:00:00Z"),
            ("7pm", "2030-03-30T18:00:00Z"),
            ("7:30 PM", "2030-03-30T18:30:00Z"),
            ("07:30", "2030-03-31T05:30:00Z"),
            ("7:30", "2030-03-31T05:30:00Z"),
            ("12:00", "2030-03-31T10:00:00Z"),
            ("2030-04-02 07:30", "2030-04-02T05:30:00Z"),
            ("2030-04-02T07:30Z", "2030-04-02T07:30:00Z"),
        ] {
            assert_eq!(at(text).as_deref(), Ok(expected), "{text}");
        }
        assert_eq!(at("2030-03-29 07:30").unwrap_err(), "that time has passed");
        for text in ["7", "730", "25:00", "2030-04-02", "tomorrow"] {
            assert!(at(text).unwrap_err().starts_with("give a time"), "{text}");
        }
    }
}
