//! Coding agents. No other crate knows an agent's flags, files or screens.
//!
//! Each kind of agent has a folder that implements the traits of `adapter.rs`. `registry.rs` lists
//! the kinds.

mod adapter;
mod api_error;
mod binding;
mod change;
pub mod checkpoint;
mod claude;
mod cmux_wrapper;
mod codex;
mod daemon;
mod description;
pub mod exit_note;
mod extension;
mod json_cache;
mod kind;
mod life;
mod lines;
mod live;
mod loss;
mod reading;
mod record;
mod registry;
mod renewal;
mod server_code;
pub mod surroundings;
pub mod tag;
mod transcript;
pub mod turn;
mod variables;
mod words;

pub use adapter::{
    Adapter, FlagDifference, Inspection, Launching, Permissions, Plugin, StartupFiles, Typing,
};
pub use api_error::{AfterReset, ApiError, ErrorCause};
pub use binding::{Binding, BindingSummary, Launch, Worker, shown_command};
pub use change::{Change, SET_VARIABLES};
pub use codex::{THREAD_VARIABLE, path_outside_sandbox};
pub use daemon::{Daemon, DaemonTarget, Request, RequestError};
pub use description::{Description, Restart, losses};
pub use extension::{
    HOOK_COMMAND, HookAnswer, MessageLimits, OWNERSHIP_NOTICE, OwnFile, Package, Stop,
    TOOLS_COMMAND, find_program, message_script, script,
};
pub use kind::AgentKind;
pub use life::{CrashScreen, Ending, ServerStatus, Setting, Startup, StartupQuestion};
pub use live::{LiveAgent, PaneSigns, RunningProgram};
pub use loss::Loss;
pub use reading::{Answer, Reading, SeenPermissionMode, View};
pub use record::{Evidence, Record, Reply};
pub use registry::{
    CACHE_FOLDERS, calling_agent, from_resume_binding, in_pane, looks_like_command, recognise,
    status_folders,
};
pub use transcript::{Cursor, Transcript};
pub use variables::{describes_one_terminal, fingerprint};
