//! Coding agents. No other crate knows an agent's flags, files or screens.
//!
//! Each kind of agent has a folder that implements the traits of `adapter.rs`. `registry.rs` lists
//! the kinds.

mod adapter;
mod binding;
pub mod checkpoint;
mod claude;
mod extension;
mod kind;
mod life;
mod lines;
mod live;
mod reading;
mod record;
mod registry;
pub mod tag;
mod transcript;

pub use adapter::{Adapter, Inspection, Launching, Permissions, Plugin, StartupFiles, Typing};
pub use binding::{Binding, BindingSummary, Launch, shown_command};
pub use extension::{
    HOOK_COMMAND, HookAnswer, MessageLimits, OWNERSHIP_NOTICE, OwnFile, Package, Stop,
    find_program, script,
};
pub use kind::AgentKind;
pub use life::{CrashScreen, Ending, Setting, Startup};
pub use live::LiveAgent;
pub use reading::{Answer, Reading, SeenPermissionMode, View};
pub use record::{Evidence, Record, Reply};
pub use registry::{from_resume_binding, in_pane, recognise, status_folders};
pub use transcript::{Cursor, Transcript};
