//! Everything that the watchdog reads before a decision, in terms that fit any agent.

use std::time::Duration;

use crate::comparison::Finding;
use crate::ids::CycleId;
use crate::loaded::Loaded;
use crate::progress::{Compaction, FallbackReason, Rollback};
use crate::time::Time;
use crate::work::Work;

/// The world at one instant, reduced to what decisions depend on.
#[derive(Clone, Debug)]
pub struct Observation {
    pub now: Time,
    pub commit_state: CommitState,
    /// A person told this cycle to stop holding.
    pub proceed: bool,
    /// No other cycle is acting on the pane.
    pub has_pane_lock: bool,
    /// A cycle of the same agent that was armed earlier, and must finish first.
    pub earlier_cycle: Option<CycleId>,
    /// A refresh that is not to wait for anything waits for this cycle. Filled in only once our text
    /// has arrived.
    pub holds_up_refresh: bool,
    /// The cycle's sweep lets the cycle restart now. True for a cycle with no sweep.
    pub has_sweep_slot: bool,
    pub launcher: LauncherView,
    /// How the agent failed to start with the cycle's change. The launcher starts it again without.
    pub undone_change: Option<String>,
    pub rollback: Option<Rollback>,
    /// The launcher could start the program that the agent was running, in place of another version.
    pub can_roll_back: bool,
    /// The model has replied or failed since the cycle was armed.
    pub has_new_turn: bool,
    /// The agent is idle on an API error. Read only for a cycle of the rule `full_context`.
    pub stopped_on_error: bool,
    pub preparation: Preparation,
    pub daemon: DaemonView,
    pub pane: PaneView,
    pub proof: Proof,
    /// A person has prompted the agent since the cycle was armed.
    pub person_spoke: bool,
    /// Set once the transcript has the boundary of our compaction.
    pub compaction: Option<Compaction>,
    /// The conversation has a checkpoint to resume from. After a pause, the checkpoint must still
    /// be the pause's own.
    pub checkpoint: bool,
    /// The agent has answered a hand-off's request with a note. `checkpoint` says whether that is still its last word.
    pub has_note: bool,
    /// How the text in the transcript differs from the text that was given to us, in sentences.
    pub text_changes: Vec<String>,
    /// Filled in only until the cycle has begun.
    pub pause: PauseView,
    /// Set once a new agent has reported its conversation.
    pub comparison: Option<Vec<Finding>>,
    /// Set along with `comparison`.
    pub loaded: Option<Loaded>,
}

/// What the agent's pause means for this cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PauseView {
    pub is_paused: bool,
    /// This cycle has to wait until the agent is resumed.
    pub holds_cycle: bool,
    /// The paused agent has something to go on with, besides any checkpoint.
    pub needs_waking: bool,
}

/// An abort and the commit to deliver both need the state `Open`, so only the first of the two
/// wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(rename_all = "snake_case"))]
pub enum CommitState {
    Open,
    Committed,
    Aborted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LauncherView {
    NotStarted,
    Working,
    /// The launcher has stopped the agent, and keeps its place.
    Parked,
    Finished(String),
}

/// What a restart has to do about the daemon that runs the agent's turns.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum DaemonView {
    /// Nothing. Also for an agent that runs its own turns.
    #[default]
    Current,
    /// The daemon is outdated, and only a sweep restarts it.
    LeftOutdated,
    /// Has the conversations whose work a restart of the daemon would end.
    NeedsRestart {
        busy: Vec<String>,
    },
    FailedToRestart(String),
}

/// The last checks before a stop: the user's own check, then a check that the program starts.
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
#[allow(
    clippy::large_enum_variant,
    reason = "a pane nearly always has its agent"
)]
pub enum PaneView {
    Unreachable(String),
    /// The pane was closed, or taken by another conversation. The text says which.
    Lost(String),
    /// No agent. `in_use` if anything but a bare shell runs there.
    Vacant {
        in_use: bool,
    },
    Agent(AgentView),
}

/// An agent that is on the cycle's conversation, or has not yet reported its conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentView {
    pub pid: i32,
    pub activity: Activity,
    /// How long `activity` has lasted.
    pub lasted: Duration,
    pub screen: ScreenState,
    /// The agent's daemon takes our text, so we need no key and no input box.
    pub takes_requests: bool,
    /// A person has put a draft aside. The draft survives a prompt, but not a stop.
    pub stashed: bool,
    /// The agent started so recently that it could mistake a stop by a sweep for a start-up crash.
    pub booting: bool,
    /// The pane is too short for our text to be typed and seen.
    pub pane_too_short: bool,
    /// Stopped, or not in the terminal's foreground.
    pub suspended: bool,
    /// A person is scrolling or selecting in the pane.
    pub person_is_scrolling: bool,
    /// A person has pressed a key in the pane in the last seconds.
    pub has_recent_key: bool,
    /// The multiplexer drops every key for this pane.
    pub input_is_off: bool,
    /// This is a new process, not the process that the cycle set out to stop.
    pub restarted: bool,
    pub widened: Option<Widening>,
    /// The agent was started with this cycle's prompt.
    pub carries_prompt: bool,
    /// Everything that a stop would end. Filled in only during a hold.
    pub work: Vec<Work>,
    /// What a new process would ask a person to approve as it starts. Filled in only during a hold.
    pub awaits_approval: Vec<String>,
    /// The folder that the agent's own commands run in, if that is not the agent's folder.
    pub shell_folder: Option<String>,
}

/// How a new agent has more power than the old agent. The text can follow the words "came back".
#[derive(Clone, Debug, PartialEq)]
pub enum Widening {
    /// The process was started with more power.
    AtStart(String),
    /// Only the screen shows more power, so a person may have switched the permission mode.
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
    /// The agent is in a turn, and waits for a person to answer this question.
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
    /// A dialog that the agent's adapter allows us to answer.
    Question(Question),
    /// Any other dialog, with its title.
    Dialog(String),
    /// Keys would go elsewhere than to the conversation, as to a subagent. Has what is on view.
    OtherView(String),
    Unreadable,
}

/// How the box compares with our text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed {
    /// The box shows some of our text, but not every piece entered so far.
    Behind,
    /// The box shows every piece entered so far, and there are more pieces to enter.
    CaughtUp,
    Whole,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub title: String,
    pub wanted: String,
    pub selected: String,
    /// Answering this question may make the agent discard its launch prompt.
    pub may_drop_prompt: bool,
}

/// What the transcript says of our text. A command to compact counts as answered at the
/// compaction's boundary, and a request to pause at the end of the turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Absent,
    Queued,
    /// Our tag is there, but not the whole text.
    Altered,
    /// The agent refused the text, for this reason.
    Rejected(String),
    /// The whole text is in the transcript, with no real reply yet.
    Arrived {
        error: Option<String>,
    },
    /// The text got only this error, and the conversation has moved on.
    PassedOver(String),
    Answered,
}

impl Observation {
    pub fn agent(&self) -> Option<&AgentView> {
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
