//! The mark by which the agent learns that its fullscreen renderer crashed while starting.
//!
//! One that is stopped while others write the same file can leave its mark behind. Two such marks
//! turn that renderer off for all of the user's agents.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::time::Duration;

use selfcycle_system::clock;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::registry;
use crate::Binding;

/// The agent takes its mark away 10 s after its first frame. One that outlasts this is there to stay.
const CLEARED_WITHIN: Duration = Duration::from_secs(20);

/// The rest of the file, which can have megabytes, is not kept.
#[derive(Deserialize)]
struct CycleState {
    #[serde(rename = "fullscreenBootPending")]
    marked: BTreeMap<i32, IgnoredAny>,
}

pub fn is_marked(binding: &Binding) -> bool {
    let look = || {
        let file = File::open(registry::state_file(&binding.env)?).ok()?;
        let state: CycleState = serde_json::from_reader(BufReader::new(file)).ok()?;
        Some(state.marked.contains_key(&binding.process?.pid))
    };
    clock::now().since(binding.started_at) < CLEARED_WITHIN && look() == Some(true)
}
