//! Why an agent needs a restart. A sweep stores these causes, so that a rule can compare them
//! later.

use std::fmt;

use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum OutdatedCause {
    /// The installed program fails to print its version, so a restart would leave the agent down.
    BrokenProgram,
    Version {
        installed: String,
        running: String,
    },
    /// An item of the start-up configuration, such as an MCP server. `digest` is of the item's new
    /// value.
    Setting {
        name: String,
        change: SettingChange,
        digest: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SettingChange {
    Added,
    Changed,
    Removed,
}

impl OutdatedCause {
    pub fn redact(&mut self, redactor: &Redactor) {
        match self {
            OutdatedCause::BrokenProgram => {}
            OutdatedCause::Version { installed, running } => {
                *installed = redactor.redact(installed);
                *running = redactor.redact(running);
            }
            OutdatedCause::Setting { name, .. } => *name = redactor.redact(name),
        }
    }

    /// Whether a restart for either cause would load the same new thing.
    pub fn loads_the_same_as(&self, other: &OutdatedCause) -> bool {
        use OutdatedCause::{Setting, Version};
        match (self, other) {
            (
                Version { installed, .. },
                Version {
                    installed: other_installed,
                    ..
                },
            ) => installed == other_installed,
            (
                Setting { name, digest, .. },
                Setting {
                    name: other_name,
                    digest: other_digest,
                    ..
                },
            ) => name == other_name && digest == other_digest,
            _ => self == other,
        }
    }
}

impl fmt::Display for OutdatedCause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OutdatedCause::BrokenProgram => {
                formatter.write_str("the installed program does not start")
            }
            OutdatedCause::Version { installed, running } => {
                write!(formatter, "{installed} is installed; it runs {running}")
            }
            OutdatedCause::Setting { name, change, .. } => write!(formatter, "{name} was {change}"),
        }
    }
}
