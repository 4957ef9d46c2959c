//! Other machines. Each runs its own Selfcycle, and the person's `ssh` carries our API to its `selfcycle serve`.
//!
//! Every watchdog and journal stays beside its agent, so a lost link breaks no cycle. This module has the
//! links. `api/routes/` decides which machine gets which call.

pub mod configuring;
pub(crate) mod connection;
mod context;
mod digest;
pub(crate) mod following;
mod host;
mod identity;
pub(crate) mod ids;
pub(crate) mod joint_sweep;
mod memory;
pub(crate) mod mirror;
pub(crate) mod once;
pub(crate) mod protocol;
mod registry;
pub(crate) mod ssh;

pub(crate) use self::host::{CallKind, Host, RECONNECT_FOR};
pub use self::protocol::SERVE_COMMAND;
pub use self::registry::reconnect_main;
pub(crate) use self::registry::{Hosts, Machine};
