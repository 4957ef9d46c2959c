//! Claude Code's timings, measured on version 2.1.358.

use std::time::Duration;

use selfcycle_cycle::{AgentProfile, Timings};

pub const PROFILE: AgentProfile = AgentProfile {
    compact_command: "/compact",

    timings: Timings {
        // It reports 0.2-0.7 s after a respawn. If it takes longer, it may be showing a dialog.
        start_unwatched: Duration::from_millis(750),
        start_poll: Duration::from_millis(150),
        start_settle: Duration::from_millis(300),
        // `idle` blips for 1-25 ms before queued work. `busy` can trail a request by 60 ms. The
        // last reply reaches the disk 100 ms after `idle`. This span outlasts all three.
        idle_settle: Duration::from_millis(300),
        // Records reach the transcript 0.1-0.5 s late.
        transcript_lag: Duration::from_secs(2),
        // The status is `idle` for 0.15 s before a launch prompt, and `busy` while start-up hooks
        // run.
        prompt_lost: Duration::from_secs(10),
        pause_before_enter: Duration::ZERO,
        // An accepted Enter empties the box in under 100 ms.
        enter_lingers: Duration::from_millis(400),
        enter_dropped: Duration::from_secs(1),
        erase_echo: Duration::from_millis(100),
        // A dialog ignores keys for its first 0.3-0.5 s, to protect people who were typing.
        dialog_settle: Duration::from_secs(1),
        key_ignored: Duration::from_secs(5),
    },
};
