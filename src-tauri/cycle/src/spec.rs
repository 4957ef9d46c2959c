use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum CycleMode {
    Refresh,
    Send,
    Compact,
    Pause,
    Resume,
}

impl fmt::Display for CycleMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            CycleMode::Refresh => "refresh",
            CycleMode::Send => "send",
            CycleMode::Compact => "compact",
            CycleMode::Pause => "pause",
            CycleMode::Resume => "resume",
        })
    }
}

/// How much a refresh waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
#[ts(export)]
pub enum When {
    #[default]
    Safe,
    /// Not for background tasks or the pane's other jobs.
    TurnEnd,
    /// Not for anything.
    Now,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CycleLimits {
    pub hold: Duration,
    /// For the agent or its box to appear.
    pub box_wait: Duration,
    /// From the first act.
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
    /// No agent was running, and the refresh brings back the one that the pane had.
    #[serde(default)]
    pub revives: bool,
    /// The refresh pauses the agent first, and resumes it after.
    #[serde(default)]
    pub pauses_first: bool,
    /// The sweep that it is part of.
    #[serde(default)]
    pub sweep: Option<String>,
    /// The rule that armed it, or its sweep.
    #[serde(default)]
    pub rule: Option<String>,
    pub limits: CycleLimits,
    pub armed_at: Time,
}
