//! The address of a pane. The journal stores addresses, so their JSON is a stored format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    TS,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum MuxKind {
    Cmux,
    Tmux,
}

/// Reaches one pane for as long as that pane exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mux", rename_all = "snake_case")]
pub enum Address {
    Cmux(CmuxSurface),
    CmuxDaemon(CmuxTerminal),
    Tmux(TmuxPane),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CmuxSurface {
    pub(crate) socket: PathBuf,
    pub(crate) id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CmuxTerminal {
    pub(crate) socket: PathBuf,
    /// The id of the pane's first terminal, which a restart may since have replaced.
    pub(crate) id: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TmuxPane {
    pub(crate) socket: PathBuf,
    /// A new server on the same socket counts its panes from `%0` again.
    pub(crate) server_pid: i32,
    pub(crate) id: String,
}

impl Address {
    pub fn kind(&self) -> MuxKind {
        match self {
            Address::Cmux(_) | Address::CmuxDaemon(_) => MuxKind::Cmux,
            Address::Tmux(_) => MuxKind::Tmux,
        }
    }
}
