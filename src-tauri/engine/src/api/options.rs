//! What a request may ask for besides its cycle: all of it from a terminal, and a part from the window.

use selfcycle_agent::Change;
use selfcycle_system::config::Config;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::host::Api;
use crate::run::arm::Origin;
use crate::run::sweep::SweepOrigin;
use crate::{RefusalKind, Result};

/// The parts of a request that can make us or an agent run a program, and what else only a command
/// line has.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct TerminalOptions {
    /// A shell command that must pass before an agent is stopped.
    pub check: Option<String>,
    pub change: Change,
    /// The prompt of a send to one agent is a slash command.
    pub is_command: bool,
    /// The hand-off returns to the conversation that the agent's last hand-off left.
    pub goes_back: bool,
    /// The caller will wait until the end.
    pub will_wait: bool,
}

/// Whatever can run a program is only named here. The config file says what each name stands for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(export)]
pub struct WindowOptions {
    /// A key of `[checks]`.
    pub check: Option<String>,
    /// Keys of `[flags]`.
    pub add_flags: Vec<String>,
    pub drop_flags: Vec<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fresh_env: bool,
    pub is_command: bool,
    pub goes_back: bool,
}

impl TerminalOptions {
    pub(super) fn origin(self, api: &Api) -> Origin {
        Origin {
            armed_by: api.known_caller(),
            check: self.check,
            change: self.change,
            is_command: self.is_command,
            goes_back: self.goes_back,
            will_wait: self.will_wait,
            ..Origin::default()
        }
    }

    pub(super) fn sweep_origin(self, api: &Api) -> SweepOrigin {
        SweepOrigin {
            armed_by: api.known_caller(),
            check: self.check,
            change: self.change,
            will_wait: self.will_wait,
        }
    }
}

impl WindowOptions {
    pub(super) fn resolve(self, config: &Config) -> Result<TerminalOptions> {
        let unknown = |table: &str, name: &str| {
            RefusalKind::BadRequest.because(format!(
                "[{table}] in the config has no {name:?}; add it there"
            ))
        };
        let flags = |names: &[String]| -> Result<Vec<String>> {
            let mut words = Vec::new();
            for name in names {
                words.extend_from_slice(
                    config
                        .flags
                        .get(name)
                        .ok_or_else(|| unknown("flags", name))?,
                );
            }
            Ok(words)
        };
        if let Some(word) = self
            .model
            .iter()
            .chain(&self.effort)
            .find(|word| word.starts_with('-'))
        {
            let why = format!("{word:?} is a flag, and not the name of a model or an effort");
            return Err(RefusalKind::BadRequest.because(why).into());
        }
        let check = self.check.map(|name| {
            config
                .checks
                .get(&name)
                .cloned()
                .ok_or_else(|| unknown("checks", &name))
        });
        Ok(TerminalOptions {
            check: check.transpose()?,
            change: Change {
                add_args: flags(&self.add_flags)?,
                drop_args: flags(&self.drop_flags)?,
                model: self.model,
                effort: self.effort,
                fresh_env: self.fresh_env,
                ..Change::default()
            },
            is_command: self.is_command,
            goes_back: self.goes_back,
            will_wait: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_window_can_only_pick_what_the_config_names() {
        let config = json!({"checks": {"tests": "make test"}, "flags": {"lib": ["--add-dir=lib"]}});
        let config: Config = serde_json::from_value(config).unwrap();
        let resolve = |options| {
            serde_json::from_value::<WindowOptions>(options)
                .unwrap()
                .resolve(&config)
        };
        let picked = resolve(json!({"check": "tests", "add_flags": ["lib"]})).unwrap();
        assert_eq!(picked.check.unwrap(), "make test");
        assert_eq!(picked.change.add_args, ["--add-dir=lib"]);
        for options in [
            json!({"check": "make test"}),
            json!({"add_flags": ["--verbose"]}),
            json!({"model": "--verbose"}),
        ] {
            assert!(resolve(options).is_err());
        }
        assert!(!json!(config).to_string().contains("make test"));
    }
}
