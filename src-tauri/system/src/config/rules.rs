//! `[rules]`: what the service does unasked.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::numbers::{Count, Percent, Seconds};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct RulesTable {
    pub refresh_outdated: bool,
    #[ts(as = "u32")]
    idle_secs: Seconds,
    pub refresh_large: bool,
    #[ts(as = "u32")]
    memory_mb: Count,
    pub revive: bool,
    #[ts(as = "u32")]
    revive_limit: Count,
    pub park_idle: bool,
    #[ts(as = "u32")]
    park_after_secs: Seconds,
    #[serde(deserialize_with = "full_context")]
    #[ts(as = "FullContext")]
    pub full_context: FullContext,
    #[ts(as = "u32")]
    context_percent: Percent,
    pub auto_continue: bool,
    #[ts(as = "u32")]
    retry_secs: Seconds,
    #[ts(as = "u32")]
    retry_limit: Count,
}

/// What the rule does about an agent whose context is nearly full.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum FullContext {
    Off,
    Compact,
    Handoff,
}

impl Default for RulesTable {
    fn default() -> RulesTable {
        RulesTable {
            refresh_outdated: false,
            idle_secs: Seconds(10 * 60),
            refresh_large: false,
            memory_mb: Count(4096),
            revive: false,
            revive_limit: Count(3),
            park_idle: false,
            park_after_secs: Seconds(4 * 60 * 60),
            full_context: FullContext::Off,
            context_percent: Percent(75),
            auto_continue: false,
            retry_secs: Seconds(60),
            retry_limit: Count(6),
        }
    }
}

impl RulesTable {
    pub fn any_is_on(&self) -> bool {
        self.refresh_outdated
            || self.refresh_large
            || self.revive
            || self.park_idle
            || self.full_context != FullContext::Off
            || self.auto_continue
    }

    /// How many tokens of a context window count as full.
    pub fn full_at(&self, window: u64) -> u64 {
        window.saturating_mul(self.context_percent.0.into()) / 100
    }

    pub fn first_retry_pause(&self) -> Duration {
        Duration::from_secs(self.retry_secs.0.into())
    }

    pub fn retry_limit(&self) -> usize {
        self.retry_limit.0 as usize
    }

    pub fn park_after(&self) -> Duration {
        Duration::from_secs(self.park_after_secs.0.into())
    }

    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_secs.0.into())
    }

    pub fn memory_bytes(&self) -> u64 {
        u64::from(self.memory_mb.0) * 1024 * 1024
    }

    pub fn revive_limit(&self) -> usize {
        self.revive_limit.0 as usize
    }
}

/// serde's own message for `true` names no choice.
fn full_context<'de, D: serde::Deserializer<'de>>(value: D) -> Result<FullContext, D::Error> {
    FullContext::deserialize(value)
        .map_err(|_| serde::de::Error::custom(r#"expected "off", "compact" or "handoff""#))
}
