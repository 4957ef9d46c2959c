//! What an agent needs a person for. Alerts and the report both go by this.

use std::time::Duration;

use selfcycle_cycle::{CycleState, Time};
use selfcycle_store::journal::{Cycle, Journal};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::StatusKind;
use super::agents::ListedAgent;
use crate::Result;

/// An agent that waits for its usage limit continues by itself 30 to 90 s after the reset.
pub const CONTINUES_WITHIN: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum NeedKind {
    Question,
    Lost,
    ApiError,
    /// The limit has reset, and the agent has not gone on.
    UsageLimit,
    /// The agent is idle because its prompt never reached it.
    FailedPrompt,
    /// Only `doctor` sends this.
    Trial,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub kind: NeedKind,
    /// Words that can follow the agent's name. Redacted.
    pub text: String,
    /// The need begins then, if that is later than the agent's status began. May be in the future.
    pub not_before: Time,
    /// A cycle or a crash has had a notification for the same thing.
    pub was_notified: bool,
}

pub async fn of(journal: &Journal, agent: &ListedAgent<'_>) -> Result<Option<Need>> {
    let Some(id) = agent.id else { return Ok(None) };
    let mut last_cycle = None;
    if matches!(agent.status.kind, StatusKind::Idle | StatusKind::NeedsYou) {
        last_cycle = journal.cycles_of_agent(id, 1).await?.into_iter().next();
    }
    Ok(judge(agent, last_cycle.as_ref()))
}

fn judge(agent: &ListedAgent<'_>, last_cycle: Option<&Cycle>) -> Option<Need> {
    let detail = agent.detail();
    let need = |kind, text| Need {
        kind,
        text,
        not_before: Time::default(),
        was_notified: false,
    };
    Some(match agent.status.kind {
        StatusKind::NeedsYou => Need {
            was_notified: last_cycle.is_some_and(|cycle| cycle.state == CycleState::NeedsPerson),
            ..need(
                NeedKind::Question,
                format!("needs you: {}", detail.unwrap_or("a dialog is open")),
            )
        },
        StatusKind::Lost => need(NeedKind::Lost, format!("is down: it {}", detail?)),
        StatusKind::ApiError => need(NeedKind::ApiError, format!("has stopped on: {}", detail?)),
        StatusKind::UsageLimit => Need {
            not_before: Time(agent.pane?.agent.as_ref()?.limit_resets_at?) + CONTINUES_WITHIN,
            ..need(
                NeedKind::UsageLimit,
                "has not gone on since its usage limit reset".into(),
            )
        },
        StatusKind::Idle => {
            let cycle = last_cycle.filter(|cycle| left_idle(cycle, agent))?;
            Need {
                not_before: cycle.ended_at?,
                was_notified: true,
                ..need(
                    NeedKind::FailedPrompt,
                    format!(
                        "is idle, since its {} failed: {}",
                        cycle.spec.mode, cycle.reason
                    ),
                )
            }
        }
        _ => return None,
    })
}

/// Whether the cycle was to set the agent working, and nothing else has done so since it failed.
fn left_idle(cycle: &Cycle, agent: &ListedAgent<'_>) -> bool {
    let spec = &cycle.spec;
    let was_answered = cycle
        .evidence
        .as_ref()
        .is_some_and(|evidence| evidence.reply.is_some());
    cycle.state == CycleState::Failed
        && (spec.has_prompt || spec.was_mid_turn || spec.needs_note())
        && !was_answered
        && agent.since().map(Time) <= cycle.ended_at
}
