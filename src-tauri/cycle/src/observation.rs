use std::time::Duration;

use serde::Deserialize;

use crate::{Compaction, FallbackReason, Time};

/// The world at one instant, reduced to what decisions depend on.
#[derive(Clone, Debug)]
pub struct Observation {
    pub now: Time,
    pub commit_state: CommitState,
    /// A person told this cycle to stop holding.
    pub proceed: bool,
    /// No other cycle is acting on the pane.
    pub has_pane_lock: bool,
    /// Its sweep, if it has one, lets it restart now.
    pub admitted: bool,
    pub launcher: LauncherView,
    pub preparation: Preparation,
    pub pane: PaneView,
    pub proof: Proof,
    /// A person has prompted the agent since the cycle was armed.
    pub person_spoke: bool,
    /// Set once the transcript has the boundary of our compaction.
    pub compaction: Option<Compaction>,
    /// The conversation has a checkpoint to resume from. After a pause, it is still the same one.
    pub checkpoint: bool,
    /// Our text had tabs, and the transcript has spaces for them.
    pub tabs_expanded: bool,
}

/// Abort and the commit to deliver both move this off `Open`, so only one of them can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitState {
    Open,
    Committed,
    Aborted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LauncherView {
    NotStarted,
    Working,
    Finished(String),
}

/// The last checks before a stop: the user's own, then that the program starts.
#[derive(Clone, Debug, PartialEq)]
pub enum Preparation {
    NotStarted,
    Running {
        since: Time,
    },
    Finished {
        since: Time,
        verdict: Result<(), FallbackReason>,
    },
}

#[derive(Clone, Debug, PartialEq)]
#[expect(
    clippy::large_enum_variant,
    reason = "there is one at a time, and it is nearly always an agent"
)]
pub enum PaneView {
    Unreachable(String),
    /// Closed, or taken by another conversation. Says which.
    Lost(String),
    /// No agent. `in_use` if anything but a bare shell runs there.
    Vacant {
        in_use: bool,
    },
    Agent(AgentView),
}

/// An agent that is on the cycle's conversation, or has not yet said which it is on.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentView {
    pub pid: i32,
    pub activity: Activity,
    /// How long `activity` has lasted.
    pub lasted: Duration,
    pub screen: ScreenState,
    /// A draft has been put aside. It survives a prompt, but not a stop.
    pub stashed: bool,
    /// A sweep that stopped it now could pass for a crash at its start.
    pub booting: bool,
    /// The pane is too short for our text to be typed and seen.
    pub cramped: bool,
    /// Stopped, or not in the terminal's foreground.
    pub suspended: bool,
    /// A person is scrolling or selecting in the pane.
    pub being_read: bool,
    /// How long its terminal has had no input, where the system says.
    pub keys_quiet: Option<Duration>,
    /// Another process than the one that the cycle set out to stop.
    pub restarted: bool,
    pub widened: Option<Widening>,
    /// It was started with this cycle's prompt.
    pub carries_prompt: bool,
    /// Commands that the agent runs, and a stop would kill.
    pub tasks: Vec<String>,
    /// The other jobs of the pane's shell.
    pub jobs: Vec<String>,
}

/// How a new agent has more power than the one that it replaces. The words can follow "came back".
#[derive(Clone, Debug, PartialEq)]
pub enum Widening {
    /// It was started so.
    AtStart(String),
    /// Only its screen says so, as it does after a person's Shift-Tab.
    OnScreen(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Starting,
    Idle,
    /// The turn is over, but a background task runs.
    Background,
    /// A turn, a subagent or a queued message.
    Working,
    /// In a turn, and waiting for a person's answer to this.
    Asking(String),
    /// A dialog or a picker is open between turns.
    InDialog,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ScreenState {
    Empty,
    /// The box holds text that is not ours, alone or mixed with ours.
    Draft,
    /// Text that may be a draft, or only the agent's suggestion in an empty box.
    Unsure(String),
    Ours(Typed),
    /// One of the two dialogs that we may answer.
    Question(Question),
    /// Any other dialog, with its title.
    Dialog(String),
    Unreadable,
}

/// How the box compares with our text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed {
    /// Some of it, but not everything entered so far.
    Behind,
    /// Everything entered so far, and there is more to enter.
    CaughtUp,
    Whole,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub title: String,
    pub wanted: String,
    pub selected: String,
    /// "Resume from summary", which may or may not keep a launch prompt.
    pub may_drop_prompt: bool,
}

/// What the transcript says of our text. `/compact` is answered by its boundary, and a request to
/// pause by the end of the turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Absent,
    Queued,
    /// Our tag is there, but not the whole text.
    Altered,
    /// The agent turned it away.
    Rejected(String),
    /// It is there whole, with no real reply yet.
    Arrived {
        error: Option<String>,
    },
    /// It got only this error, and the conversation has moved on.
    PassedOver(String),
    Answered,
}

impl Observation {
    pub(crate) fn agent(&self) -> Option<&AgentView> {
        match &self.pane {
            PaneView::Agent(agent) => Some(agent),
            _ => None,
        }
    }
}

impl AgentView {
    /// Whether the agent has been between turns for at least `span`.
    pub(crate) fn rested(&self, span: Duration) -> bool {
        self.between_turns() && self.lasted >= span
    }

    pub(crate) fn between_turns(&self) -> bool {
        matches!(self.activity, Activity::Idle | Activity::Background)
    }

    pub(crate) fn may_be_empty(&self) -> bool {
        matches!(self.screen, ScreenState::Empty | ScreenState::Unsure(_))
    }

    /// What the agent is asking a person, if anything.
    pub(crate) fn dialog(&self) -> Option<&str> {
        match (&self.activity, &self.screen) {
            (Activity::Asking(what), _) => Some(what),
            (_, ScreenState::Dialog(title) | ScreenState::Question(Question { title, .. })) => {
                Some(title)
            }
            (Activity::InDialog, _) => Some("an open dialog"),
            _ => None,
        }
    }
}
