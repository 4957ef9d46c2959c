//! Terminal multiplexers. No other crate knows which multiplexer a pane is in.
//!
//! Each multiplexer has a folder that implements two traits: `Backend` finds the panes, and
//! [`PaneHandle`] acts on one pane. `registry.rs` lists the multiplexers.

mod address;
mod backend;
mod cmux;
mod cmux_daemon;
mod following;
mod layout;
mod listing;
mod new_server;
mod pane;
mod probing;
mod registry;
mod retry;
mod screen;
mod socket;
mod tmux;

pub use address::{Address, MuxKind};
pub use backend::Finding;
pub use layout::Layout;
pub use listing::{PaneInfo, PaneList, PaneObstacle, Problem, ResumeBinding, Scope, TERMINAL};
pub use pane::{Capture, FormerPlace, Key, MuxError, PaneHandle, Stroke};
pub use registry::{
    adopt_credentials, claims_a_pane, credentials, follow, installed, is_pane_id, list_panes,
    may_be_pane_id, probe,
};
pub use screen::{Cell, Row, Screen};

/// The variables that tell where the multiplexers' sockets are. None is a secret.
pub const LOCATING_VARIABLES: [&str; 1] = ["TMUX_TMPDIR"];
