//! What an agent needs a person for. Alerts and the report both go by this.

use std::time::Duration;

use selfcycle_cycle::{CycleState, Time};
use selfcycle_store::journal::{Chain, Cycle, Journal};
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
    /// The agent is idle with a message that waits, since its chain is at its limit.
    ChainLimit,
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
    if agent.status.kind == StatusKind::Idle
        && let Some(binding) = agent.binding
        && let Some(chain) = journal.chain(&binding.session_id).await?
        && chain.waiting > 0
        && has_met_limit(journal, &chain).await?
    {
        return Ok(Some(Need {
            kind: NeedKind::ChainLimit,
            text: format!(
                "has gone on {} times with no word from you, which is the limit",
                chain.max_depth
            ),
            not_before: Time::default(),
            was_notified: true,
        }));
    }
    let mut last_cycle = None;
    if matches!(
        agent.status.kind,
        StatusKind::Idle | StatusKind::Paused | StatusKind::NeedsYou
    ) {
        last_cycle = journal.cycles_of_agent(id, 1).await?.into_iter().next();
    }
    Ok(judge(agent, last_cycle.as_ref()))
}

/// A chain of messages alone starts its count again as its agent stops.
async fn has_met_limit(journal: &Journal, chain: &Chain) -> Result<bool> {
    let depth = journal.depth_of_last_message(&chain.session_id).await?;
    Ok(depth.unwrap_or(0).max(chain.depth) >= chain.max_depth)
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
        StatusKind::Idle | StatusKind::Paused => {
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
    // The note of a hand-off pauses its agent.
    if agent.status.kind == StatusKind::Paused {
        return cycle.state == CycleState::Failed && spec.needs_note();
    }
    // The reply to a request for a note sets no agent working.
    let was_prompted = !spec.needs_note() || spec.has_prompt || cycle.progress.has_restarted();
    let was_answered = was_prompted
        && cycle
            .evidence
            .as_ref()
            .is_some_and(|evidence| evidence.reply.is_some());
    cycle.state == CycleState::Failed
        && (spec.has_prompt || spec.was_mid_turn || spec.needs_note())
        && !was_answered
        && agent.since().map(Time) <= cycle.ended_at
}
