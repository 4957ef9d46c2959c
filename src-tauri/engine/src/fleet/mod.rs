//! What is there: the user's panes, the agents in them, and the agents that are lost.
//!
//! Nothing here acts on an agent. Looking at an agent does give it an id, and remember it.

pub mod agents;
pub mod checkpoints;
mod exit;
mod idle_shell;
pub mod keeper;
pub(crate) mod lost;
pub(crate) mod need;
pub(crate) mod outdated;
pub mod pane;
pub(crate) mod pause;
pub mod picking;
pub(crate) mod question;
pub(crate) mod readiness;
pub(crate) mod remembering;
pub(crate) mod rest;
pub(crate) mod restoring;
pub(crate) mod resume_binding;
pub mod roster;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
pub mod screen;
pub(crate) mod snapshot;
#[cfg(test)]
pub(crate) mod snapshot_samples;
mod status;
pub(crate) mod status_history;
mod summary;
pub(crate) mod target;
pub(crate) mod whereabouts;
pub(crate) mod work;

pub use need::NeedKind;
pub use resume_binding::ResumeBindingSummary;
pub use status::{Status, StatusKind, Urgency};
pub use summary::{AgentState, AgentSummary, Fleet, HostSummary, LostSummary, PaneSummary};
