//! What an agent's screen tells us.

use selfcycle_cycle::Question;
use selfcycle_mux::Key;
use serde::{Deserialize, Serialize};

/// The permission mode as the screen showed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenPermissionMode {
    pub mode: Option<String>,
    /// The mode was on screen at the latest observation, and not only at an earlier observation.
    pub current: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub view: View,
    pub mode: Option<String>,
    /// The person has put a draft aside, and the agent keeps the draft in memory only.
    pub stashed: bool,
    /// The agent shows an earlier part of the conversation.
    pub scrolled_up: bool,
    /// The agent will continue by itself once its usage limit resets. A prompt would cancel that.
    pub waits_for_usage_limit: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum View {
    EmptyBox,
    /// `scrolled` if the text starts above the rows shown.
    Text {
        rows: Vec<String>,
        scrolled: bool,
    },
    /// Text that may be a draft or the agent's suggestion. The screen does not show which.
    MaybeHint(Vec<String>),
    Dialog(String),
    /// Keys would go elsewhere than to the conversation. Has what is on view.
    Other(String),
    #[default]
    Unreadable,
}

/// A dialog that we may answer, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub question: Question,
    /// Moves the selection toward the wanted label.
    pub toward: Key,
}
