//! Something that a restart cannot bring back.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// A restart is refused for each loss until a person accepts that loss by its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Loss {
    /// Such as `history` or `variable:GITHUB_TOKEN`.
    pub name: String,
    /// What would be lost, and why.
    pub text: String,
    /// How to avoid the loss.
    pub advice: String,
}

impl Loss {
    pub const HISTORY: &str = "history";
    /// The conversation's rewind. It holds a refresh, and does not refuse one.
    pub const REWIND: &str = "rewind";
    pub const ENVIRONMENT: &str = "environment";
    /// The next three start a name, which goes on with the thing's own name.
    pub const VARIABLE: &str = "variable:";
    pub const FILE: &str = "file:";
    pub const HELPER: &str = "helper:";
    pub const INLINE_SECRETS: &str = "inline-secrets";

    pub fn new(name: impl Into<String>, text: impl Into<String>, advice: &str) -> Loss {
        Loss {
            name: name.into(),
            text: text.into(),
            advice: advice.into(),
        }
    }
}
