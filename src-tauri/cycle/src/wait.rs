//! Everything that a cycle can wait for.
//!
//! To add a hold: add a variant here, put the fact behind the hold in `AgentView`, and return the
//! variant from `machine/holding.rs`. For work that a stop would end, add a variant to `Work` instead
//! of a fact.

use serde::{Deserialize, Serialize};

/// Code decides by the variant. The sentence is only for people, and may be reworded freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    #[strum(to_string = "waiting for an earlier cycle of this agent to finish")]
    EarlierCycle,
    #[strum(to_string = "waiting for another cycle to finish on this pane")]
    PaneLock,
    #[strum(to_string = "waiting for its turn in the sweep")]
    SweepSlot,
    #[strum(to_string = "waiting for the agent's turn to end")]
    TurnEnd,
    #[strum(to_string = "waiting for a person to answer the dialog in the pane")]
    Dialog,
    #[strum(to_string = "waiting for the draft in the input box to be sent or cleared")]
    Draft,
    #[strum(to_string = "waiting for the stashed draft to be sent or cleared")]
    StashedDraft,
    #[strum(to_string = "waiting for a person to stop pressing keys in the pane")]
    RecentKey,
    #[strum(to_string = "waiting for the pane to show the agent's own conversation")]
    MainView,
    #[strum(to_string = "waiting for the paused agent to be resumed")]
    Resume,
    #[strum(to_string = "waiting for the agent's scheduled wake-up")]
    WakeUp,
    #[strum(to_string = "waiting for the agent's goal to be met or cleared")]
    Goal,
    #[strum(to_string = "waiting for the agent to continue after its usage limit resets")]
    UsageLimit,
    #[strum(to_string = "waiting for the agent's teammates to be shut down")]
    Teammates,
    #[strum(to_string = "waiting for the agent's subagents to finish")]
    Subagents,
    #[strum(
        to_string = "waiting for every conversation on the agent's daemon to be idle, to restart the daemon"
    )]
    Daemon,
    #[strum(
        to_string = "waiting for the next prompt, because the conversation seems to have been rewound, and only a prompt saves that"
    )]
    Rewind,
    #[strum(to_string = "waiting for a person to finish scrolling in the pane")]
    Scrolling,
    #[strum(to_string = "waiting for a background task to finish")]
    BackgroundTask,
    #[strum(to_string = "waiting for another job in the pane to finish")]
    OtherJob,
    #[strum(to_string = "waiting for the suspended agent to come back to the foreground")]
    Foreground,
    #[strum(to_string = "waiting for the agent to finish starting")]
    Startup,
    #[strum(to_string = "waiting for the agent's input box to appear")]
    InputBox,
    #[strum(to_string = "waiting for the pane to be back at its shell's prompt")]
    ShellPrompt,
    #[strum(to_string = "waiting for the transcript to catch up with the agent's turn")]
    Transcript,
    #[strum(to_string = "waiting to see the agent stay idle")]
    StayIdle,
    #[strum(to_string = "waiting to see the new agent stay up")]
    StayUp,
    #[strum(to_string = "waiting for the new agent's MCP servers to start")]
    Servers,
    #[strum(
        to_string = "waiting for a person to run `selfcycle proceed`, and then to answer in the pane what the new agent will ask"
    )]
    Approval,
    #[strum(to_string = "waiting for the multiplexer")]
    Multiplexer,
    #[strum(to_string = "waiting for the agent to come back after its multiplexer")]
    AgentReturn,
    /// A wait that a newer version of Selfcycle has journalled.
    #[serde(other)]
    #[strum(to_string = "waiting")]
    Unknown,
}

impl Wait {
    /// Whether the cycle only stands in line. Such time does not count toward the hold's limit.
    pub fn is_in_line(self) -> bool {
        matches!(self, Wait::EarlierCycle | Wait::SweepSlot | Wait::Resume)
    }

    /// Whether the wait usually ends soon, with no help from a person.
    pub fn is_passing(self) -> bool {
        matches!(
            self,
            Wait::PaneLock
                | Wait::SweepSlot
                | Wait::TurnEnd
                | Wait::RecentKey
                | Wait::Startup
                | Wait::InputBox
                | Wait::Transcript
                | Wait::StayIdle
                | Wait::StayUp
                | Wait::Servers
                | Wait::Multiplexer
                | Wait::AgentReturn
        )
    }
}
