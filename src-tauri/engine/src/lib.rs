//! Everything that the command line and the app can do. This crate has no user interface.
//!
//! Each module uses only those that are listed before it:
//!
//! 1. [`fleet`]: what is there. Panes, agents, their status, and the agents that are lost.
//! 2. [`run`]: what we do to an agent. Arming, the watchdog, the launcher, sweeps and recovery.
//! 3. [`hosts`]: the links to other machines, each of which runs its own Selfcycle.
//! 4. [`service`]: what runs in the background, and the installation. Rules, notifications and
//!    setup.
//! 5. [`api`]: the calls that the command line and the window make.

pub mod api;
mod error;
pub mod fleet;
pub mod hosts;
mod refusal;
pub mod run;
pub mod service;

pub use error::{Error, Failure, Result};
pub use refusal::{Refusal, RefusalKind};
pub use selfcycle_agent::checkpoint::CheckpointState;
pub use selfcycle_agent::{
    AgentKind, BindingSummary, Change, HOOK_COMMAND, TOOLS_COMMAND, looks_like_command,
};
pub use selfcycle_cycle::loaded::{Loaded, Server, ServerState};
pub use selfcycle_cycle::{
    AgentId, ArmedBy, CycleId, CycleMode, CycleState, SessionId, SweepId, Time, When,
};
pub use selfcycle_mux::{MuxKind, credentials};
pub use selfcycle_store::journal::{
    Chain, Event, Level, LogFilter, Message, QueueState, SweepKind,
};
pub use selfcycle_store::locks::{Role, set_app_notifies};
pub use selfcycle_system::config::hosts::{HostName, LOCAL};
pub use selfcycle_system::config::{Config, ConfigEdit};
pub use selfcycle_system::memory::release_code_pages;
pub use selfcycle_system::paths::Paths;
pub use selfcycle_system::shell::shell_words;
pub use selfcycle_system::volume::bundle_of;
pub use selfcycle_system::{clock, private_variables, prompt, standard_output};
