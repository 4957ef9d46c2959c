//! Whether an agent is still booting, going by `fullscreenBootPending` in `.claude.json`.
//!
//! An agent lists its pid there to detect a crash of its fullscreen renderer at start-up. An agent
//! that is stopped while other agents write the file can leave its pid behind. Two leftover pids
//! turn the fullscreen renderer off for all of the user's agents.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::time::Duration;

use selfcycle_system::clock;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::paths;
use crate::binding::Binding;

/// The agent removes its pid 10 s after its first frame. A pid that outlasts this span will stay.
const CLEARED_WITHIN: Duration = Duration::from_secs(20);

/// The rest of the file, which can have megabytes, is not kept.
#[derive(Deserialize)]
struct StateFile {
    #[serde(rename = "fullscreenBootPending")]
    pending_pids: BTreeMap<i32, IgnoredAny>,
}

pub fn is_pending(binding: &Binding) -> bool {
    let is_listed = || {
        let file = File::open(paths::state_file(&binding.env)?).ok()?;
        let state: StateFile = serde_json::from_reader(BufReader::new(file)).ok()?;
        Some(state.pending_pids.contains_key(&binding.process?.pid))
    };
    clock::now().since(binding.started_at) < CLEARED_WITHIN && is_listed() == Some(true)
}
