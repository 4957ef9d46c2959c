//! Naming a pane.

use std::path::Path;

use selfcycle_system::process::Environment;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{MuxError, PaneHandle, cmux, tmux};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum MuxKind {
    Cmux,
    Tmux,
}

impl MuxKind {
    /// Whether an id that a user gave could be one of this multiplexer's.
    pub fn may_own(self, id: &str) -> bool {
        (id.contains('%') || id.starts_with("tmux")) == (self == MuxKind::Tmux)
    }
}

/// Reaches one pane for as long as it exists, and never another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mux", rename_all = "snake_case")]
pub enum Address {
    Cmux(cmux::Surface),
    Tmux(tmux::Pane),
}

impl Address {
    pub fn handle(&self) -> &dyn PaneHandle {
        match self {
            Address::Cmux(surface) => surface,
            Address::Tmux(pane) => pane,
        }
    }

    pub fn kind(&self) -> MuxKind {
        match self {
            Address::Cmux(_) => MuxKind::Cmux,
            Address::Tmux(_) => MuxKind::Tmux,
        }
    }

    /// The ids that a user may give for the pane, least specific first.
    pub(super) fn names(&self) -> Vec<String> {
        match self {
            Address::Cmux(surface) => surface.names(),
            Address::Tmux(pane) => pane.names(),
        }
    }

    pub fn short_name(&self) -> String {
        self.names().swap_remove(0)
    }

    /// An id that no other server's pane has.
    pub fn full_name(&self) -> String {
        self.names().pop().unwrap_or_default()
    }

    /// cmux gives its surfaces their old ids when it starts again.
    pub fn outlasts_its_server(&self) -> bool {
        self.kind() == MuxKind::Cmux
    }

    /// Opens a pane where this one was, in a workspace of that name. A server that this starts gets `login`.
    pub async fn open_another(
        &self,
        workspace: Option<&str>,
        folder: &Path,
        login: &Environment,
    ) -> Result<Address, MuxError> {
        let workspace = workspace.unwrap_or("restored");
        match self {
            Address::Cmux(surface) => surface.open_another(workspace).await.map(Address::Cmux),
            Address::Tmux(pane) => tmux::opening::open_another(pane, workspace, folder, login)
                .await
                .map(Address::Tmux),
        }
    }

    pub fn answers_to(&self, id: &str) -> bool {
        match self {
            Address::Cmux(surface) => surface.answers_to(id),
            // Users also give tmux's own id, with no prefix.
            Address::Tmux(pane) => pane
                .names()
                .iter()
                .any(|name| name == id || name.strip_prefix("tmux:") == Some(id)),
        }
    }

    /// Whether `id` names this pane and could name no other server's.
    pub fn is_pinned_by(&self, id: &str) -> bool {
        self.answers_to(id) && (self.kind() == MuxKind::Cmux || !self.names()[0].ends_with(id))
    }

    pub fn file_name(&self) -> String {
        match self {
            Address::Cmux(surface) => surface.file_name(),
            Address::Tmux(pane) => pane.file_name(),
        }
    }

    /// Why the pane cannot be refreshed while it has no agent and tracks none.
    pub fn nothing_to_resume(&self, id: &str) -> String {
        match self {
            Address::Cmux(_) => format!(
                "no cmux resume binding for surface {}, and no agent is running there; start one there first",
                id.trim_start_matches("cmux:")
            ),
            Address::Tmux(_) => format!("no agent is running in pane {id}; start one there first"),
        }
    }
}
