//! What a cycle was asked to do, and within which limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::SweepId;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(rename_all = "snake_case"))]
pub enum CycleMode {
    Refresh,
    Send,
    Compact,
    Pause,
    Resume,
}

/// A rule of the config file. Each name is the rule's key in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(rename_all = "snake_case"))]
pub enum Rule {
    RefreshOutdated,
    RefreshLarge,
    Revive,
}

/// How much a refresh waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
#[ts(export)]
pub enum When {
    #[default]
    Safe,
    /// Do not wait for background tasks or the pane's other jobs.
    TurnEnd,
    /// Do not wait for anything.
    Now,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CycleLimits {
    /// How long the cycle may hold, counted from arming.
    pub hold: Duration,
    /// How long to wait for the agent or its input box to appear.
    pub box_wait: Duration,
    /// How long the cycle may take, counted from its first action.
    pub deadline: Duration,
    /// How many of a sweep's restarts go at a time.
    #[serde(default)]
    pub at_once: usize,
}

/// What was asked for. Fixed at arm time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub mode: CycleMode,
    pub when: When,
    pub has_prompt: bool,
    pub has_check: bool,
    /// No agent was running, and the refresh brings back the pane's last agent.
    #[serde(default)]
    pub revives: bool,
    /// The refresh pauses the agent first, and resumes it after.
    #[serde(default)]
    pub pauses_first: bool,
    /// A person has accepted that the refresh undoes a rewind.
    #[serde(default)]
    pub accepts_lost_rewind: bool,
    /// The sweep that the cycle is part of.
    #[serde(default)]
    pub sweep: Option<SweepId>,
    /// The rule that armed the cycle or the cycle's sweep.
    #[serde(default)]
    pub rule: Option<Rule>,
    pub limits: CycleLimits,
    pub armed_at: Time,
}
