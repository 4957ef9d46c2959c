//! The decisions of one cycle, with no I/O and no clock.
//!
//! The caller repeats four things in this order:
//!
//! 1. Read the journal, then the pane, then the transcript, into an [`Observation`].
//! 2. Call [`Machine::decide`].
//! 3. Journal [`Machine::progress`]. If the cycle has ended meanwhile, stop here.
//! 4. Perform the [`Action`].
//!
//! The caller may die between any two of them. A new machine built from the journalled
//! [`Progress`] looks at the world before it acts again.

mod decision;
mod draft_probe;
mod holding;
pub mod launch;
mod machine;
mod observation;
mod phases;
mod progress;
mod proving;
mod restarting;
mod spec;
mod time;
mod typing;

pub use decision::{Action, CycleState, Decision};
pub use draft_probe::PROBE_MARK;
pub use holding::QUEUED;
pub use machine::Machine;
pub use observation::{
    Activity, AgentView, CommitState, LauncherView, Observation, PaneView, Preparation, Proof,
    Question, ScreenState, Typed, Widening,
};
pub use progress::{Compaction, FallbackReason, Notes, Phase, Progress, Step, Submitter};
pub use restarting::ARRIVED;
pub use spec::{CycleLimits, CycleMode, Spec, When};
pub use time::{TRANSCRIPT_LAG, Time};
