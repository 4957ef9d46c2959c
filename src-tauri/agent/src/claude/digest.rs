//! Facts that may lie anywhere in a transcript, such as a model that was chosen a week ago.
//!
//! Each line is read once. What a long transcript has shown so far is cached in a file.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use memchr::memmem::{self, Finder};
use selfcycle_cycle::Time;
use selfcycle_system::{clock, files, paths};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::transcript::{self, Line};
use crate::binding::Binding;
use crate::lines;

pub const CACHE_FOLDER: &str = "transcripts";
/// Each command reads again whatever the cache lacks, for every agent.
const WORTH_CACHING: u64 = 16 * 1024;
/// A record's parent is nearly always one of the last few records.
const RECENT_IDS: usize = 64;
const ID_LENGTH: usize = 36;
const PARENT_KEY: &str = "\"parentUuid\":";
const ID_KEY: &str = "\"uuid\":\"";

/// Only a line with one of these texts is parsed.
static HINTS: LazyLock<[Finder<'static>; 8]> = LazyLock::new(|| {
    [
        "<command-name>/model<",
        "<local-command-stdout>",
        "\"modelId\"",
        "\"additionalWorkingDirectories\"",
        "\"scheduledFor\"",
        "\"stop\":true",
        "\"session_cron_carry\"",
        "\"goal_status\"",
    ]
    .map(Finder::new)
});

/// The latest value of something, and when the transcript recorded it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dated<T> {
    pub value: T,
    pub at: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    inode: u64,
    read_up_to: u64,
    /// The argument of a `/model` command whose output has not come yet.
    typed_model: String,
    /// What `/model` chose: its argument, or else the name that it printed.
    pub model: Option<Dated<ModelChoice>>,
    /// The model's exact id, which unlike a reply's has `[1m]`.
    pub model_id: Option<String>,
    pub effort: Option<Dated<String>>,
    /// The working folders besides the agent's own.
    pub added_folders: Option<Dated<Vec<String>>>,
    /// When the agent has asked to be woken.
    pub wake_up: Option<Dated<Time>>,
    pub has_goal: bool,
    /// The conversation that took this one's place, when this one moved to the background.
    pub continued_in: Option<String>,
    recent_ids: VecDeque<String>,
    /// Records since the last compaction whose parent is not in the file, by the parent's id. A
    /// resume loads nothing from before such a record.
    orphans: BTreeMap<String, Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelChoice {
    Typed(String),
    Picked(String),
}

/// `None` until the conversation has a transcript.
pub fn of(binding: &Binding) -> Option<Arc<Digest>> {
    static IN_MEMORY: Mutex<BTreeMap<PathBuf, Arc<Digest>>> = Mutex::new(BTreeMap::new());
    let transcript = transcript::find(binding)?;
    let file = transcript.metadata().ok()?;
    let fits = |digest: &Arc<Digest>| digest.inode == file.ino() && digest.read_up_to <= file.len();
    let mut in_memory = IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    let cache = binding.env.get("HOME").map(|home| {
        paths::shared_folder(Path::new(home), CACHE_FOLDER).join(binding.session_id.as_str())
    });
    let from_cache = || {
        serde_json::from_slice::<Digest>(&std::fs::read(cache.as_ref()?).ok()?)
            .ok()
            .map(Arc::new)
    };
    let known = in_memory
        .remove(&transcript)
        .or_else(from_cache)
        .filter(fits);
    let mut digest = known.unwrap_or_else(|| {
        Arc::new(Digest {
            inode: file.ino(),
            ..Digest::default()
        })
    });
    let unread = file.len() - digest.read_up_to;
    if unread > 0 {
        Arc::make_mut(&mut digest).catch_up(&transcript);
    }
    if unread >= WORTH_CACHING
        && let Some(cache) = &cache
    {
        // Without the cache, the next command only reads more.
        let _ = write_cache(cache, &digest);
    }
    in_memory.insert(transcript, digest.clone());
    Some(digest)
}

fn write_cache(file: &Path, digest: &Digest) -> Option<()> {
    paths::create_private(file.parent()?).ok()?;
    files::replace_unsynced(file, &serde_json::to_vec(digest).ok()?).ok()
}

impl<T> Dated<T> {
    /// The value, if it dates from the binding's own process.
    pub fn of_process<'a>(dated: &'a Option<Dated<T>>, binding: &Binding) -> Option<&'a Dated<T>> {
        dated
            .as_ref()
            .filter(|dated| dated.at >= binding.started_at)
    }
}

impl Digest {
    /// Whether records that were written since then cannot reach the conversation's start.
    pub fn has_gap_since(&self, time: Time) -> bool {
        self.orphans.values().any(|at| *at >= time)
    }

    fn catch_up(&mut self, transcript: &Path) {
        let mut cursor = self.read_up_to;
        let mut unseen_parents = BTreeMap::new();
        let _ = lines::forward(transcript, &mut cursor, |line| {
            self.take(line, &mut unseen_parents)
        });
        self.read_up_to = cursor;
        // After a rewind the parent is far back, and an enormous line is skipped.
        unseen_parents
            .retain(|parent, _| !lines::contains(transcript, &format!("{ID_KEY}{parent}\"")));
        self.orphans.extend(unseen_parents);
    }

    fn take(&mut self, line: &[u8], unseen_parents: &mut BTreeMap<String, Time>) {
        if memmem::find(line, PARENT_KEY.as_bytes()).is_none() {
            if line.len() < 1024 && memmem::find(line, b"\"continued-in\"").is_some() {
                let record: Value = serde_json::from_slice(line).unwrap_or_default();
                self.continued_in = record["continuedInSessionId"].as_str().map(String::from);
            }
            return;
        }
        self.follow_chain(line, unseen_parents);
        if self.continued_in.is_some() && Line::parse(line).is_some_and(|line| line.kind == "user")
        {
            self.continued_in = None;
        }
        if HINTS.iter().any(|hint| hint.find(line).is_some())
            && let Some(parsed) = Line::parse(line)
            && let Some(at) = parsed.at()
        {
            self.take_command(&parsed.text(), at);
            self.take_fields(&serde_json::from_slice(line).unwrap_or_default(), at);
        }
    }

    fn follow_chain(&mut self, line: &[u8], unseen_parents: &mut BTreeMap<String, Time>) {
        let parent_keys: Vec<_> = memmem::find_iter(line, PARENT_KEY).take(2).collect();
        // A write that a full disk cut short runs into the next record, and both are lost.
        if parent_keys != [1] && serde_json::from_slice::<IgnoredAny>(line).is_err() {
            self.orphans.insert(
                format!("a torn line near {}", self.read_up_to),
                time_in(line),
            );
            return;
        }
        let parent_start = parent_keys[0] + PARENT_KEY.len();
        if line[parent_start..].starts_with(b"null") {
            // A compaction begins a new chain, and its summary has what the agent remembered.
            if memmem::find(line, b"\"compact_boundary\"").is_some() {
                self.orphans.clear();
                unseen_parents.clear();
            }
        } else if let Some(parent) = id_after(line, parent_start + 1)
            && !self.recent_ids.iter().any(|id| id == parent)
        {
            unseen_parents.insert(parent.into(), time_in(line));
        }
        for id in memmem::find_iter(line, ID_KEY).filter_map(|at| id_after(line, at + ID_KEY.len()))
        {
            // Older versions can write a reply ahead of its prompt.
            self.orphans.remove(id);
            unseen_parents.remove(id);
            self.recent_ids.push_front(id.into());
        }
        self.recent_ids.truncate(RECENT_IDS);
    }

    fn take_command(&mut self, text: &str, at: Time) {
        if text.starts_with("<command-name>/model<") {
            let argument = text
                .split_once("<command-args>")
                .and_then(|(_, rest)| rest.split('<').next());
            self.typed_model = argument.unwrap_or_default().trim().into();
        }
        let Some(output) = text.strip_prefix("<local-command-stdout>") else {
            return;
        };
        let typed_model = std::mem::take(&mut self.typed_model);
        if let Some(shown) = output.strip_prefix("Set model to ") {
            let value = if typed_model.is_empty() {
                ModelChoice::Picked(shown.into())
            } else {
                ModelChoice::Typed(typed_model)
            };
            self.model = Some(Dated { value, at });
        } else if let Some(shown) = output.strip_prefix("Set effort level to ") {
            let value = shown.chars().take_while(char::is_ascii_lowercase).collect();
            self.effort = Some(Dated { value, at });
        } else if let Some((folder, _)) = output
            .strip_prefix("Added ")
            .and_then(|rest| rest.split_once(" as a working directory"))
        {
            let mut value = self
                .added_folders
                .take()
                .map(|folders| folders.value)
                .unwrap_or_default();
            value.push(
                folder
                    .trim_start_matches("\x1b[1m")
                    .trim_end_matches("\x1b[22m")
                    .into(),
            );
            self.added_folders = Some(Dated { value, at });
        }
    }

    fn take_fields(&mut self, record: &Value, at: Time) {
        let attachment = &record["attachment"];
        match attachment["type"].as_str() {
            Some("model") => {
                self.model_id = attachment["identity"]["modelId"].as_str().map(String::from)
            }
            Some("environment") => {
                let folders = attachment["snapshot"]["additionalWorkingDirectories"].clone();
                self.added_folders = serde_json::from_value(folders)
                    .ok()
                    .map(|value| Dated { value, at });
            }
            Some("goal_status") => {
                self.has_goal = attachment["met"] == false && attachment["failed"] != true
            }
            // Written when a person cancels the wake-up. It lists the tasks that remain.
            Some("session_cron_carry") => {
                let mut tasks = attachment["tasks"].as_array().into_iter().flatten();
                if tasks.all(|task| task["recurring"] == true) {
                    self.wake_up = None;
                }
            }
            _ => {}
        }
        if let Some(time) = record["toolUseResult"]["scheduledFor"].as_i64() {
            self.wake_up = Some(Dated {
                value: Time(time),
                at,
            });
        }
        let mut blocks = record["message"]["content"]
            .as_array()
            .into_iter()
            .flatten();
        if blocks.any(|block| block["name"] == "ScheduleWakeup" && block["input"]["stop"] == true) {
            self.wake_up = None;
        }
    }
}

fn id_after(line: &[u8], start: usize) -> Option<&str> {
    std::str::from_utf8(line.get(start..start + ID_LENGTH)?).ok()
}

/// The last time in a line that may not be valid JSON.
fn time_in(line: &[u8]) -> Time {
    let text = String::from_utf8_lossy(line);
    let written = text
        .rsplit_once("\"timestamp\":\"")
        .and_then(|(_, rest)| rest.split('"').next()?.parse().ok());
    written.map(clock::of).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const AT: &str = "2026-01-01T00:00:00Z";

    fn record(id: u32, parent: Option<u32>, rest: &str) -> String {
        let parent = parent.map_or("null".into(), |parent| format!("\"{parent:036}\""));
        format!("{{{PARENT_KEY}{parent},{ID_KEY}{id:036}\",\"timestamp\":\"{AT}\"{rest}}}\n")
    }

    /// Reads each part in a call of its own.
    fn digest(parts: &[String]) -> Digest {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut digest = Digest::default();
        for part in parts {
            file.write_all(part.as_bytes()).unwrap();
            digest.catch_up(file.path());
        }
        digest
    }

    #[test]
    fn a_missing_or_torn_record_is_a_gap_and_a_far_or_late_parent_is_not() {
        let link = |id, parent| record(id, Some(parent), "");
        let root = record(1, None, "");
        let long_chain: String = (2..200).map(|id| link(id, id - 1)).collect();
        let enormous = record(
            2,
            Some(1),
            &format!(",\"image\":\"{}\"", "x".repeat(3_000_000)),
        );
        let compaction = record(9, None, ",\"subtype\":\"compact_boundary\"");
        for (name, parts, has_gap) in [
            ("missing", vec![root.clone(), link(3, 2)], true),
            (
                "torn",
                vec![root.clone(), link(2, 1)[..60].into(), link(3, 1)],
                true,
            ),
            (
                "compacted since",
                vec![root.clone(), link(3, 2), compaction],
                false,
            ),
            (
                "rewound",
                vec![root.clone(), long_chain, link(300, 1)],
                false,
            ),
            ("late", vec![link(2, 1), root.clone()], false),
            ("enormous", vec![root, enormous, link(3, 2)], false),
        ] {
            assert_eq!(digest(&parts).has_gap_since(Time(1)), has_gap, "{name}");
        }
    }

    #[test]
    fn only_a_model_command_that_took_effect_is_a_choice() {
        let said = |text: &str| {
            record(
                1,
                None,
                &format!(",\"type\":\"user\",\"message\":{{\"content\":\"{text}\"}}"),
            )
        };
        let command = |args: &str, output: &str| {
            said(&format!(
                "<command-name>/model</command-name><command-args>{args}</command-args>"
            )) + &said(&format!("<local-command-stdout>{output}"))
        };
        let chosen = |parts: &[String]| digest(parts).model.map(|model| model.value);
        let typed = command("opusplan", "Set model to `Opus Plan`");
        assert_eq!(
            chosen(&[typed.clone(), command("haiku", "Kept model as Opus")]),
            Some(ModelChoice::Typed("opusplan".into()))
        );
        assert_eq!(
            chosen(&[typed, command("", "Set model to Haiku")]),
            Some(ModelChoice::Picked("Haiku".into()))
        );
        assert_eq!(
            chosen(&[said("It printed <local-command-stdout>Set model to Haiku")]),
            None
        );
    }
}
