use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use selfcycle_cycle::Limits;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, prompt};

const MAX_BYTES: usize = 1024 * 1024;
const BOX_WAIT_VARIABLE: &str = "SELFCYCLE_BOX_WAIT_SECS";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    limits: LimitsTable,
    pub(crate) refresh: RefreshTable,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LimitsTable {
    hold_secs: Seconds,
    box_wait_secs: Seconds,
    deadline_secs: Seconds,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RefreshTable {
    /// Sent when a refresh with no prompt interrupts a turn.
    pub default_prompt: String,
    pub resume_from: ResumeFrom,
}

/// Our answer when the agent offers to resume a large conversation from a summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResumeFrom {
    #[default]
    Full,
    Summary,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Seconds(Duration);

const SECONDS_EXPECTED: &str = "expected a whole number of seconds, 1 or more, with no quotes or unit";

impl TryFrom<toml::Value> for Seconds {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Seconds, &'static str> {
        let count = value.as_integer().and_then(|count| u32::try_from(count).ok()).and_then(NonZeroU32::new);
        count.map(Seconds::from).ok_or(SECONDS_EXPECTED)
    }
}

impl From<NonZeroU32> for Seconds {
    fn from(count: NonZeroU32) -> Seconds {
        Seconds(Duration::from_secs(count.get().into()))
    }
}

impl Default for LimitsTable {
    fn default() -> LimitsTable {
        LimitsTable {
            hold_secs: Seconds(Duration::from_hours(8)),
            box_wait_secs: Seconds(Duration::from_mins(7)),
            deadline_secs: Seconds(Duration::from_mins(30)),
        }
    }
}

impl Default for RefreshTable {
    fn default() -> RefreshTable {
        RefreshTable {
            default_prompt: "Check what your last step completed, then carry on with the task.".into(),
            resume_from: ResumeFrom::default(),
        }
    }
}

impl Config {
    /// Reads the file, then the variables that override it.
    pub fn load(path: &Path) -> Result<Config> {
        let in_file = |why: String| Error::Config(format!("{}: {why}", path.display()));
        let mut config = match std::fs::File::open(path).and_then(|file| prompt::read_text(file, MAX_BYTES)) {
            Ok(text) => Config::parse(&text).map_err(in_file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => Config::default(),
            Err(error) => return Err(in_file(error.to_string())),
        };
        if let Some(value) = std::env::var_os(BOX_WAIT_VARIABLE).filter(|value| !value.is_empty()) {
            let count = value.to_string_lossy().trim().parse::<NonZeroU32>();
            let bad = |_| Error::Config(format!("{BOX_WAIT_VARIABLE} is {value:?}: {SECONDS_EXPECTED}"));
            config.limits.box_wait_secs = count.map_err(bad)?.into();
        }
        Ok(config)
    }

    fn parse(text: &str) -> Result<Config, String> {
        let config: Config = toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())?;
        match config.refresh.default_prompt.len() {
            0..=prompt::MAX_BYTES => Ok(config),
            _ => Err(format!("refresh.default_prompt is over {}; shorten it", prompt::LIMIT)),
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        let LimitsTable { hold_secs, box_wait_secs, deadline_secs } = self.limits;
        Limits { hold: hold_secs.0, box_wait: box_wait_secs.0, deadline: deadline_secs.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_file_means_the_defaults() {
        let limits = Config::parse("").unwrap().limits();
        assert_eq!(
            [limits.hold, limits.box_wait, limits.deadline].map(|limit| limit.as_secs()),
            [28800, 420, 1800]
        );
    }

    #[test]
    fn one_key_leaves_the_others_alone() {
        let config =
            Config::parse("[limits]\r\nhold_secs = 5\r\n[refresh]\r\nresume_from = 'summary'").unwrap();
        assert_eq!((config.limits().hold.as_secs(), config.limits().box_wait.as_secs()), (5, 420));
        assert_eq!(config.refresh.resume_from, ResumeFrom::Summary);
    }

    #[test]
    fn a_mistake_names_its_line_and_cause() {
        for (text, cause) in [
            ("[limits]\nhold_sec = 5", "unknown field `hold_sec`"),
            ("[limits]\nhold_secs = \"8h\"", "whole number of seconds"),
            ("[limits]\nhold_secs = 0", "1 or more"),
            ("[limits]\nhold_secs = -1", "1 or more"),
            ("[refresh]\nresume_from = \"all\"", "`full` or `summary`"),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(error.contains("line 2") && error.contains(cause), "{error}");
        }
    }
}
