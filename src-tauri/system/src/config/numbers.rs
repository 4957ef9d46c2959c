//! The config's positive whole numbers. Each type has its own message for a bad value.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Seconds(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Days(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Count(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Percent(pub u32);

pub const COUNT_EXPECTED: &str = "expected a whole number, 1 or more, with no quotes";
pub const SECONDS_EXPECTED: &str =
    "expected a whole number of seconds, 1 or more, with no quotes or unit";

fn positive_number(value: &toml::Value) -> Option<u32> {
    value
        .as_integer()
        .and_then(|count| u32::try_from(count).ok())
        .filter(|count| *count > 0)
}

impl TryFrom<toml::Value> for Seconds {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Seconds, &'static str> {
        positive_number(&value).map(Seconds).ok_or(SECONDS_EXPECTED)
    }
}

impl TryFrom<toml::Value> for Days {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Days, &'static str> {
        positive_number(&value)
            .map(Days)
            .ok_or("expected a whole number of days, 1 or more, with no quotes or unit")
    }
}

impl TryFrom<toml::Value> for Count {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Count, &'static str> {
        positive_number(&value).map(Count).ok_or(COUNT_EXPECTED)
    }
}

impl TryFrom<toml::Value> for Percent {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Percent, &'static str> {
        positive_number(&value)
            .filter(|percent| *percent < 100)
            .map(Percent)
            .ok_or("expected a whole number from 1 to 99, with no quotes or % sign")
    }
}
