//! The user's settings in `config.toml`, and their defaults.

mod alerts;
mod form;
pub mod hosts;
mod numbers;
mod rules;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use selfcycle_cycle::{CycleLimits, CycleState};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::alerts::AlertsTable;
pub use self::form::ConfigEdit;
use self::hosts::HostTables;
use self::numbers::{COUNT_EXPECTED, Count, Days, SECONDS_EXPECTED, Seconds};
pub use self::rules::{FullContext, RulesTable};
use crate::redact::Redactor;
use crate::{Error, Result, prompt};

const MAX_BYTES: usize = 1024 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(export)]
pub struct Config {
    limits: LimitsTable,
    pub refresh: RefreshTable,
    messages: MessagesTable,
    sweep: SweepTable,
    pub rules: RulesTable,
    notifications: NotificationsTable,
    pub alerts: AlertsTable,
    pub app: AppTable,
    history: HistoryTable,
    /// Shell commands that the window can pick as a restart's check, by name. Like an alert's command,
    /// they reach neither the window nor any file of ours.
    #[serde(skip_serializing)]
    #[ts(skip)]
    pub checks: BTreeMap<String, String>,
    /// Flags that the window can add to an agent, likewise.
    #[serde(skip_serializing)]
    #[ts(skip)]
    pub flags: BTreeMap<String, Vec<String>>,
    /// Here so that a mistake is found, and a change is noticed. [`Config::hosts`] reads them for use.
    #[serde(skip_serializing)]
    #[ts(skip)]
    hosts: HostTables,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct SweepTable {
    #[ts(as = "u32")]
    at_once: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct MessagesTable {
    #[ts(as = "u32")]
    max_depth: Count,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct NotificationsTable {
    done: bool,
    failed: bool,
    needs_you: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct AppTable {
    pub start_at_login: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct HistoryTable {
    #[ts(as = "u32")]
    keep_days: Days,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
struct LimitsTable {
    #[ts(as = "u32")]
    hold_secs: Seconds,
    #[ts(as = "u32")]
    box_wait_secs: Seconds,
    #[ts(as = "u32")]
    deadline_secs: Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct RefreshTable {
    /// Sent when a refresh with no prompt interrupts a turn.
    pub default_prompt: String,
    pub resume_from: ResumeFrom,
}

/// Our answer when the agent offers to resume a large conversation from a summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ResumeFrom {
    #[default]
    Full,
    Summary,
}

impl Default for SweepTable {
    fn default() -> SweepTable {
        SweepTable { at_once: Count(3) }
    }
}

impl Default for MessagesTable {
    fn default() -> MessagesTable {
        MessagesTable {
            max_depth: Count(200),
        }
    }
}

impl Default for NotificationsTable {
    fn default() -> NotificationsTable {
        NotificationsTable {
            done: true,
            failed: true,
            needs_you: true,
        }
    }
}

impl Default for HistoryTable {
    fn default() -> HistoryTable {
        HistoryTable {
            keep_days: Days(30),
        }
    }
}

impl Default for LimitsTable {
    fn default() -> LimitsTable {
        LimitsTable {
            hold_secs: Seconds(8 * 60 * 60),
            box_wait_secs: Seconds(7 * 60),
            deadline_secs: Seconds(30 * 60),
        }
    }
}

impl Default for RefreshTable {
    fn default() -> RefreshTable {
        RefreshTable {
            default_prompt: "Check what your last step completed, then carry on with the task."
                .into(),
            resume_from: ResumeFrom::default(),
        }
    }
}

/// Redacts `why`, which may quote a line of the file.
fn config_error(path: &Path, why: &str) -> Error {
    Error::Config(format!(
        "{}: {}",
        path.display(),
        Redactor::default().redact(why)
    ))
}

/// toml's own text quotes the line with the mistake, which may have an alert's secret of any shape.
fn described(error: &toml::de::Error, text: &str) -> String {
    let before = error
        .span()
        .and_then(|span| text.get(..span.start))
        .unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let words = error.message().split(' ');
    let words: Vec<_> = words
        .map(|word| if word.contains("://") { "…" } else { word })
        .collect();
    format!("TOML parse error at line {line}: {}", words.join(" "))
}

/// Replaces `setting` with the number in the variable `name`, unless the variable is unset or
/// empty.
fn override_from_env(setting: &mut u32, name: &str, expected: &str) -> Result<()> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(());
    };
    let Ok(number) = value.to_string_lossy().trim().parse::<NonZeroU32>() else {
        return Err(Error::Config(format!("{name} is {value:?}: {expected}")));
    };
    *setting = number.get();
    Ok(())
}

impl Config {
    /// Reads the file, then the variables that override the file.
    pub fn load(path: &Path) -> Result<Config> {
        let mut config = Config::saved(path)?;
        override_from_env(
            &mut config.limits.box_wait_secs.0,
            "SELFCYCLE_BOX_WAIT_SECS",
            SECONDS_EXPECTED,
        )?;
        override_from_env(
            &mut config.messages.max_depth.0,
            "SELF_MSG_MAX_DEPTH",
            COUNT_EXPECTED,
        )?;
        Ok(config)
    }

    /// Reads the file, and ignores the variables that override it.
    pub fn saved(path: &Path) -> Result<Config> {
        Config::parse(&Config::read_file(path)?).map_err(|why| config_error(path, &why))
    }

    pub fn hosts(path: &Path) -> Result<HostTables> {
        // The calls that need the config report a file that cannot be read.
        let text = Config::read_file(path).unwrap_or_default();
        hosts::parse(&text).map_err(|error| config_error(path, &described(&error, &text)))
    }

    /// A missing file counts as empty.
    fn read_file(path: &Path) -> Result<String> {
        match std::fs::File::open(path).and_then(|file| prompt::read_text(file, MAX_BYTES)) {
            Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
                Err(config_error(
                    path,
                    "it links to a file that is not there; restore that, or remove the link",
                ))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|error| config_error(path, &error.to_string())),
        }
    }

    fn parse(text: &str) -> Result<Config, String> {
        let config: Config = toml::from_str(text).map_err(|error| described(&error, text))?;
        if config.refresh.default_prompt.len() > prompt::MAX_BYTES {
            return Err(format!(
                "refresh.default_prompt is over {}; shorten it",
                prompt::LIMIT
            ));
        }
        Ok(config)
    }

    pub fn limits(&self) -> CycleLimits {
        let LimitsTable {
            hold_secs,
            box_wait_secs,
            deadline_secs,
        } = self.limits;
        let duration = |Seconds(count)| Duration::from_secs(u64::from(count));
        CycleLimits {
            hold: duration(hold_secs),
            box_wait: duration(box_wait_secs),
            deadline: duration(deadline_secs),
            at_once: self.sweep.at_once.0 as usize,
        }
    }

    pub fn max_depth(&self) -> u32 {
        self.messages.max_depth.0
    }

    pub fn history_kept(&self) -> Duration {
        Duration::from_hours(24 * u64::from(self.history.keep_days.0))
    }

    /// Whether the user wants a notification for a cycle in this state. A long hold counts as
    /// `needs_you`.
    pub fn notifies(&self, state: CycleState) -> bool {
        match state {
            CycleState::Done => self.notifications.done,
            CycleState::Failed | CycleState::Unanswered => self.notifications.failed,
            CycleState::NeedsPerson | CycleState::Holding => self.notifications.needs_you,
            CycleState::Running | CycleState::Aborted => false,
        }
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
            Config::parse("[limits]\r\nhold_secs = 5\r\n[refresh]\r\nresume_from = 'summary'")
                .unwrap();
        assert_eq!(
            (
                config.limits().hold.as_secs(),
                config.limits().box_wait.as_secs()
            ),
            (5, 420)
        );
        assert_eq!(config.refresh.resume_from, ResumeFrom::Summary);
    }

    #[test]
    fn a_mistake_names_its_line_and_cause() {
        for (text, cause) in [
            ("[limits]\nhold_sec = 5", "unknown field `hold_sec`"),
            ("[limits]\nhold_secs = \"8h\"", "whole number of seconds"),
            ("[limits]\nhold_secs = 0", "1 or more"),
            ("[limits]\nhold_secs = -1", "1 or more"),
            ("[history]\nkeep_days = 0", "whole number of days"),
            ("[notifications]\ndone = \"yes\"", "expected a boolean"),
            ("[refresh]\nresume_from = \"all\"", "`full` or `summary`"),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(error.contains("line 2") && error.contains(cause), "{error}");
        }
    }
}
