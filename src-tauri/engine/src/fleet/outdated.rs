//! Why an agent needs a restart: another version is installed, or its start-up configuration or
//! the code of an MCP server has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use selfcycle_agent::{Binding, Launch, LiveAgent, ServerStatus, Startup};
use selfcycle_store::{OutdatedCause, RememberedAgent, SettingChange};
use selfcycle_system::process::ProcessTable;

/// A wrapper script stays the same file when the program behind it is upgraded, so answers must
/// expire.
const VERSION_KEPT_FOR: Duration = Duration::from_secs(60);
/// A program that takes longer than this to print its version is asked again at the next list.
const VERSION_TIMEOUT: Duration = Duration::from_secs(3);

/// What `--version` printed, or why the program does not start.
type VersionAnswer = Result<String, String>;

/// The versions of the programs that restarts would run. One list asks each program once.
#[derive(Default)]
pub struct InstalledVersions(BTreeMap<PathBuf, Option<VersionAnswer>>);

impl InstalledVersions {
    pub async fn compare(&mut self, launch: &Launch, agent: &LiveAgent) -> Option<OutdatedCause> {
        let adapter = agent.kind.adapter();
        let installed = if adapter.runs(agent.process.id, &launch.program) {
            agent.version.as_deref()?
        } else {
            if !self.0.contains_key(&launch.program) {
                self.0
                    .insert(launch.program.clone(), ask_version(launch).await);
            }
            let Ok(line) = self.0[&launch.program].as_ref()? else {
                return Some(OutdatedCause::BrokenProgram);
            };
            adapter.version_in(line)?
        };
        let running = agent.running_version()?;
        let is_outdated = match agent.binding.as_ref().and_then(Binding::daemon) {
            Some(daemon) => daemon.is_older(running, installed),
            None => installed != running,
        };
        is_outdated.then(|| OutdatedCause::Version {
            installed: installed.into(),
            running: running.into(),
        })
    }
}

#[derive(Clone)]
struct CachedAnswer {
    /// The program's inode, size and time of change.
    file_stamp: (u64, u64, i64, i64),
    asked_at: Instant,
    answer: VersionAnswer,
}

/// `None` if the program is missing or too slow.
pub(crate) async fn ask_version(launch: &Launch) -> Option<VersionAnswer> {
    static CACHE: Mutex<BTreeMap<PathBuf, CachedAnswer>> = Mutex::new(BTreeMap::new());
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let file = launch.program.metadata().ok()?;
    let file_stamp = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let cached = cache().get(&launch.program).cloned();
    if let Some(cached) = cached
        && cached.file_stamp == file_stamp
        && cached.asked_at.elapsed() < VERSION_KEPT_FOR
    {
        return Some(cached.answer);
    }
    let answer = tokio::time::timeout(VERSION_TIMEOUT, launch.probe())
        .await
        .ok()?;
    cache().insert(
        launch.program.clone(),
        CachedAnswer {
            file_stamp,
            asked_at: Instant::now(),
            answer: answer.clone(),
        },
    );
    Some(answer)
}

/// Compares the configuration on disk with what the agent has loaded.
/// Also updates `record` with whatever the agent has loaded since we last looked.
/// The error names a file that cannot be read.
pub fn changed_settings(
    record: &mut RememberedAgent,
    binding: &Binding,
    table: &ProcessTable,
) -> Result<Vec<OutdatedCause>, String> {
    let Some(files) = binding.kind.adapter().startup_files() else {
        return Ok(Vec::new());
    };
    let on_disk = files.startup(binding)?;
    let loaded = record.startup.get_or_insert_with(|| on_disk.clone());
    if !record.maybe_not_loaded.is_empty() {
        let still_unloaded = files.unloaded(binding, table);
        record
            .maybe_not_loaded
            .retain(|name| still_unloaded.contains(name));
    }
    // The agent applies a new value of these settings by itself.
    loaded.extend(
        on_disk
            .clone()
            .into_iter()
            .filter(|(_, setting)| setting.only_removal_counts),
    );
    let has_news = on_disk
        .iter()
        .any(|(name, setting)| loaded.get(name) != Some(setting));
    if has_news || !record.maybe_not_loaded.is_empty() {
        let reloaded = files.reloaded(binding);
        loaded.extend(
            on_disk
                .clone()
                .into_iter()
                .filter(|(name, _)| reloaded.contains(name)),
        );
        record
            .maybe_not_loaded
            .retain(|name| !reloaded.contains(name));
    }
    Ok(differences(loaded, &on_disk, &record.maybe_not_loaded))
}

pub fn changed_code(server: &ServerStatus) -> Option<OutdatedCause> {
    Some(OutdatedCause::Setting {
        name: format!("the code of {}", server.item),
        change: SettingChange::Changed,
        digest: Some(server.code_changed_at?.0.to_string()),
    })
}

fn differences(loaded: &Startup, on_disk: &Startup, not_loaded: &[String]) -> Vec<OutdatedCause> {
    let cause = |name: &String, change| OutdatedCause::Setting {
        name: name.clone(),
        change,
        digest: on_disk.get(name).map(|setting| setting.digest.clone()),
    };
    let mut causes = Vec::new();
    for (name, setting) in on_disk {
        if !loaded.contains_key(name) || not_loaded.contains(name) {
            causes.push(cause(name, SettingChange::Added));
        } else if loaded[name] != *setting {
            causes.push(cause(name, SettingChange::Changed));
        }
    }
    for name in loaded.keys().filter(|name| !on_disk.contains_key(*name)) {
        causes.push(cause(name, SettingChange::Removed));
    }
    causes
}

#[cfg(test)]
mod tests {
    use selfcycle_agent::Setting;

    use super::*;

    fn startup(items: &[(&str, &str)]) -> Startup {
        let setting = |digest: &str| Setting {
            digest: digest.into(),
            only_removal_counts: false,
        };
        items
            .iter()
            .map(|(name, digest)| (name.to_string(), setting(digest)))
            .collect()
    }

    #[test]
    fn each_difference_is_named() {
        let loaded = startup(&[("same", "1"), ("edited", "1"), ("gone", "1"), ("late", "1")]);
        let on_disk = startup(&[("same", "1"), ("edited", "2"), ("new", "1"), ("late", "1")]);
        let causes = differences(&loaded, &on_disk, &["late".into()]);
        assert_eq!(
            causes.iter().map(ToString::to_string).collect::<Vec<_>>(),
            [
                "edited was changed",
                "late was added",
                "new was added",
                "gone was removed"
            ]
        );
    }

    #[test]
    fn two_edits_of_one_server_are_two_causes() {
        let edit = |digest| {
            differences(&startup(&[("db", "1")]), &startup(&[("db", digest)]), &[]).remove(0)
        };
        assert!(edit("2").loads_the_same_as(&edit("2")));
        assert!(!edit("2").loads_the_same_as(&edit("3")));
    }
}
