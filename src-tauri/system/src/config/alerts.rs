//! `[alerts]`: telling a person that an agent has been waiting for them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::numbers::Seconds;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct AlertsTable {
    /// An argument may be a secret, such as a webhook's address. So the command reaches neither the
    /// window nor any file of ours.
    #[serde(skip_serializing, deserialize_with = "command")]
    #[ts(skip)]
    pub command: Vec<String>,
    #[ts(as = "u32")]
    after_secs: Seconds,
}

impl Default for AlertsTable {
    fn default() -> AlertsTable {
        AlertsTable {
            command: Vec::new(),
            after_secs: Seconds(2 * 60),
        }
    }
}

impl AlertsTable {
    pub fn set_after(&mut self, after: Duration) {
        self.after_secs = Seconds(after.as_secs().try_into().unwrap_or(u32::MAX));
    }

    pub fn after(&self) -> Duration {
        Duration::from_secs(self.after_secs.0.into())
    }
}

/// serde's own message would quote the value.
fn command<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    Vec::deserialize(value).map_err(|_| {
        serde::de::Error::custom(
            r#"expected the program and its arguments, as in ["curl", "--config", "alert.curl"]"#,
        )
    })
}
