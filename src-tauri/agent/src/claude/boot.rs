//! Whether an agent is still booting, going by `fullscreenBootPending` in `.claude.json`.
//!
//! An agent lists its pid there to detect a crash of its fullscreen renderer at start-up. An agent
//! that is stopped while other agents write the file can leave its pid behind. Two leftover pids
//! turn the fullscreen renderer off for all of the user's agents.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::time::{Duration, Instant};

use selfcycle_system::{clock, files};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::paths;
use crate::binding::Binding;

/// The agent removes its pid 10 s after its first frame. A pid that outlasts this span will stay.
const CLEARED_WITHIN: Duration = Duration::from_secs(20);

/// An agent holds its lock for some milliseconds.
const LOCK_LIMIT: Duration = Duration::from_secs(1);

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

/// Takes a stopped agent's pid off the list, so that the next start does not count a crash.
pub fn clear_leftover(binding: &Binding) {
    let (Some(file), Some(process)) = (paths::state_file(&binding.env), binding.process) else {
        return;
    };
    if !is_pending(binding) {
        return;
    }
    // Agents take this folder as their lock on the file.
    let lock = file.with_extension("json.lock");
    let began = Instant::now();
    while std::fs::create_dir(&lock).is_err() {
        if began.elapsed() >= LOCK_LIMIT {
            return;
        }
        std::thread::sleep(LOCK_LIMIT / 100);
    }
    let cleared = std::fs::read_to_string(&file)
        .ok()
        .and_then(|text| without_pid(&text, process.pid));
    if let Some(text) = cleared {
        let _ = files::replace(&file, text.as_bytes(), None);
    }
    let _ = std::fs::remove_dir(lock);
}

/// The file's text with nothing changed but the list of pids.
fn without_pid(text: &str, pid: i32) -> Option<String> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let list = fields.get("fullscreenBootPending")?.get();
    let mut pids: BTreeMap<i32, &RawValue> = serde_json::from_str(list).ok()?;
    pids.remove(&pid)?;
    let start = list.as_ptr().addr() - text.as_ptr().addr();
    Some(
        [
            &text[..start],
            &serde_json::to_string(&pids).ok()?,
            &text[start + list.len()..],
        ]
        .concat(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_pid_leaves_the_file() {
        let text = r#"{ "z": 1.0, "fullscreenBootPending": { "7": {"a": 1}, "8": {} }, "a": [] }"#;
        let expected = r#"{ "z": 1.0, "fullscreenBootPending": {"7":{"a": 1}}, "a": [] }"#;
        assert_eq!(without_pid(text, 8).unwrap(), expected);
        assert_eq!(without_pid(text, 9), None);
    }
}
