//! How the agent that came back compares with the agent that was stopped.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// One of the things that make an agent the same agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
#[ts(export)]
pub enum Aspect {
    History,
    User,
    Confinement,
    Limits,
    #[strum(to_string = "permission mode")]
    PermissionMode,
    Flags,
    Folders,
    Environment,
    /// The processes in the pane that the agent depends on, such as a relay to its model.
    Helpers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
#[ts(export)]
pub enum Likeness {
    /// Equal, apart from changes that were asked for.
    Same,
    Different,
    /// A person accepted the loss before the stop.
    #[strum(to_string = "loss accepted")]
    LossAccepted,
    /// The system hides this, or we never saw the old process.
    #[strum(to_string = "not compared")]
    NotCompared,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Finding {
    pub aspect: Aspect,
    pub likeness: Likeness,
    /// Redacted. For a difference, the words can follow "came back".
    pub detail: String,
}

/// Every difference among the findings, as words that can follow "came back".
pub fn differences(findings: &[Finding]) -> Option<String> {
    let details: Vec<_> = findings
        .iter()
        .filter(|finding| finding.likeness == Likeness::Different)
        .map(|finding| finding.detail.as_str())
        .collect();
    (!details.is_empty()).then(|| details.join(", and "))
}
