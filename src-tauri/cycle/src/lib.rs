//! The decisions of one cycle, with no I/O and no clock.
//!
//! The caller repeats four things in this order:
//!
//! 1. Read the journal, then the pane, then the transcript, into an [`Observation`].
//! 2. Call [`Machine::decide`].
//! 3. Journal [`Machine::progress`]. If the cycle has ended meanwhile, stop here.
//! 4. Perform the [`Action`].
//!
//! The caller may die between any two steps. A new machine built from the journalled
//! [`Progress`] looks at the world before it acts again.

pub mod comparison;
mod decision;
mod ids;
pub mod launch;
pub mod loaded;
mod machine;
mod observation;
mod profile;
mod progress;
mod spec;
mod time;
mod wait;
mod work;

pub use decision::{Action, CycleState, Decision};
pub use ids::{AgentId, CycleId, MessageId, SessionId, SweepId};
pub use machine::{DaemonReply, LAUNCHER_DUE, Machine, SERVERS_DUE};
pub use observation::{
    Activity, AgentView, CommitState, DaemonView, LauncherView, Observation, PaneView, PauseView,
    Preparation, Proof, Question, ScreenState, Typed, Widening,
};
pub use profile::{AgentProfile, Timings};
pub use progress::{
    Compaction, Delivery, FallbackReason, Notes, Phase, Progress, Rollback, Step, Submitter,
};
pub use spec::{ArmedBy, CycleLimits, CycleMode, Handoff, Rule, Sender, Spec, When};
pub use time::Time;
pub use wait::Wait;
pub use work::Work;
