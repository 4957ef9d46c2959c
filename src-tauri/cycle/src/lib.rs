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
mod holding;
pub mod launch;
mod legs;
mod machine;
mod observation;
mod progress;
mod proving;
mod restarting;
mod sounding;
mod spec;
mod time;
mod typing;

pub use decision::{Action, Decision, State};
pub use holding::QUEUED;
pub use machine::Machine;
pub use observation::{
    Activity, AgentView, Gate, LauncherView, Observation, Pane, Preparation, Proof, Question, Screen, Typed,
    Widening,
};
pub use progress::{Compaction, Leg, Notes, Progress, Setback, Step, Submitter};
pub use restarting::ARRIVED;
pub use sounding::MARK;
pub use spec::{Limits, Mode, Spec, When};
pub use time::{TRANSCRIPT_LAG, Time};
