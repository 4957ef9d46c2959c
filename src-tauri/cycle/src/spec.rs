//! What a cycle was asked to do, and within which limits.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::{AgentId, SessionId, SweepId};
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
    Park,
    Handoff,
}

impl CycleMode {
    /// Whether the cycle ends the agent's process.
    pub fn stops_agent(self) -> bool {
        self.restarts_agent() || self == CycleMode::Park
    }

    /// Whether the cycle replaces the agent's process with a new process.
    pub fn restarts_agent(self) -> bool {
        matches!(self, CycleMode::Refresh | CycleMode::Handoff)
    }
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
    ParkIdle,
    FullContext,
    AutoContinue,
}

impl Rule {
    /// Whether the rule spends turns of the agent, and so counts toward its chain.
    pub fn spends_turns(self) -> bool {
        matches!(self, Rule::FullContext | Rule::AutoContinue)
    }
}

/// Who asked for a cycle or a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[ts(export)]
pub enum ArmedBy {
    Person,
    Rule { rule: Rule },
    Agent(Sender),
}

/// An agent that has armed a cycle, on itself or on another agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Sender {
    /// Null for an agent that Selfcycle has not seen in a pane.
    pub agent_id: Option<AgentId>,
    /// The name that the agent had then.
    pub name: String,
    pub session_id: SessionId,
}

impl ArmedBy {
    pub fn rule(&self) -> Option<Rule> {
        match self {
            ArmedBy::Rule { rule } => Some(*rule),
            ArmedBy::Person | ArmedBy::Agent(_) => None,
        }
    }

    pub fn sender(&self) -> Option<&Sender> {
        match self {
            ArmedBy::Agent(sender) => Some(sender),
            ArmedBy::Person | ArmedBy::Rule { .. } => None,
        }
    }
}

/// Words that can follow "by".
impl fmt::Display for ArmedBy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ArmedBy::Person => formatter.write_str("a person"),
            ArmedBy::Rule { rule } => write!(formatter, "the rule {rule}"),
            ArmedBy::Agent(sender) => write!(formatter, "the agent {}", sender.name),
        }
    }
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
    /// How long the cycle may hold, counted from arming. Time asleep or in line does not count.
    pub hold: Duration,
    /// How long to wait for the agent or its input box to appear.
    pub box_wait: Duration,
    /// How long the cycle may take, counted from its first action.
    pub deadline: Duration,
    /// How many of a sweep's restarts go at a time.
    #[serde(default)]
    pub at_once: usize,
}

/// The two conversations of a hand-off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Handoff {
    pub from: SessionId,
    pub to: SessionId,
    /// The agent returns to the conversation that an earlier hand-off left, with no note.
    pub goes_back: bool,
}

/// What was asked for. Fixed at arm time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub mode: CycleMode,
    pub when: When,
    pub has_prompt: bool,
    /// The prompt is a slash command for the agent's program, and no message for its model.
    #[serde(default)]
    pub is_command: bool,
    pub has_check: bool,
    /// No agent was running, and the refresh brings back the pane's last agent.
    #[serde(default)]
    pub revives: bool,
    /// The restart asks the agent for a checkpoint first, and quotes the checkpoint after.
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
    /// `None` for a cycle from a release that did not record this.
    #[serde(default)]
    pub armed_by: Option<ArmedBy>,
    /// An agent that has no work under way is paused without being asked, and so spends no turn.
    #[serde(default)]
    pub spares_idle_agent: bool,
    /// The resume has cancelled a pause that had not reached the agent.
    #[serde(default)]
    pub cancels_pause: bool,
    /// What the restart changes, in words. Redacted.
    #[serde(default)]
    pub changes: Vec<String>,
    #[serde(default)]
    pub handoff: Option<Handoff>,
    /// The agent that the refresh brings back was lost in the middle of a turn.
    #[serde(default)]
    pub was_mid_turn: bool,
    pub limits: CycleLimits,
    pub armed_at: Time,
}

impl Spec {
    pub fn sender(&self) -> Option<&Sender> {
        self.armed_by.as_ref()?.sender()
    }

    /// Whether a rule or an agent armed the cycle.
    pub fn is_unattended(&self) -> bool {
        self.rule.is_some() || self.sender().is_some()
    }

    /// Whether the agent writes a note, which is the first prompt of its new conversation.
    pub fn needs_note(&self) -> bool {
        self.mode == CycleMode::Handoff && self.pauses_first
    }

    /// Whether a person has asked for the cycle to go at once, and so is there to answer a question.
    pub fn is_forced_by_person(&self) -> bool {
        self.when == When::Now && !self.is_unattended()
    }

    /// Whether the cycle may set its agent working, other than by resuming the agent.
    pub fn may_start_work(&self) -> bool {
        match self.mode {
            CycleMode::Pause | CycleMode::Resume | CycleMode::Park => false,
            CycleMode::Send | CycleMode::Compact => true,
            // The agent is told of a failed check, and of work that its restart has ended.
            CycleMode::Refresh | CycleMode::Handoff => {
                let may_end_work = if self.revives {
                    self.was_mid_turn
                } else {
                    self.when != When::Safe
                };
                self.has_prompt || self.has_check || self.pauses_first || may_end_work
            }
        }
    }
}
