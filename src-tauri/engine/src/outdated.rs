//! Why an agent needs a restart.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use selfcycle_agent::{Binding, Launch, LiveAgent, Startup};
use selfcycle_system::process::{self, ProcessTable};

use crate::roster::RememberedAgent;

pub const BROKEN: &str = "the installed program does not start";

/// A wrapper stays the same file when what it starts is upgraded.
const VERSION_KEPT_FOR: Duration = Duration::from_secs(60);
/// A program that is slower than this to say its version is asked again at the next list.
const ANSWERS_WITHIN: Duration = Duration::from_secs(3);

/// The versions of the programs that restarts would run. Each program is asked once, however many run it.
#[derive(Default)]
pub struct Installed(BTreeMap<PathBuf, Option<Result<String, String>>>);

type Identity = (u64, u64, i64, i64);
type Answer = (Identity, Instant, Result<String, String>);

impl Installed {
    pub async fn difference(&mut self, launch: &Launch, agent: &LiveAgent) -> Option<String> {
        let running = agent.version.as_deref();
        if process::is_running(agent.process.id, &launch.program) {
            return None;
        }
        if !self.0.contains_key(&launch.program) {
            self.0.insert(launch.program.clone(), version(launch).await);
        }
        match self.0[&launch.program].as_ref()? {
            Err(_) => Some(BROKEN.into()),
            Ok(said) => {
                let installed = said
                    .split_whitespace()
                    .find(|word| word.starts_with(|it: char| it.is_ascii_digit()))?;
                (running? != installed).then(|| {
                    format!(
                        "{installed} is installed, and it runs {}",
                        running.unwrap_or_default()
                    )
                })
            }
        }
    }
}

/// What two agents share when the same change has outdated both, whichever version each runs.
pub fn first_cause(reasons: &str) -> &str {
    reasons.split([',', ';']).next().unwrap_or_default()
}

async fn version(launch: &Launch) -> Option<Result<String, String>> {
    static ASKED: Mutex<BTreeMap<PathBuf, Answer>> = Mutex::new(BTreeMap::new());
    let asked = || ASKED.lock().unwrap_or_else(PoisonError::into_inner);
    let file = launch.program.metadata().ok()?;
    let identity = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let known = asked().get(&launch.program).cloned();
    if let Some((_, _, answer)) =
        known.filter(|(was, at, _)| *was == identity && at.elapsed() < VERSION_KEPT_FOR)
    {
        return Some(answer);
    }
    let answer = tokio::time::timeout(ANSWERS_WITHIN, launch.probe())
        .await
        .ok()?;
    asked().insert(
        launch.program.clone(),
        (identity, Instant::now(), answer.clone()),
    );
    Some(answer)
}

/// Compares the configuration with what the agent has, and notes in `entry` what it has taken up since.
pub fn configuration(
    entry: &mut RememberedAgent,
    binding: &Binding,
    table: &ProcessTable,
) -> Vec<String> {
    let adapter = binding.kind.adapter();
    let Some(now) = adapter.startup(binding) else {
        return Vec::new();
    };
    let had = entry.startup.get_or_insert_with(|| now.clone());
    if !entry.doubted.is_empty() {
        let unloaded = adapter.unloaded(binding, table);
        entry.doubted.retain(|name| unloaded.contains(name));
    }
    had.extend(
        now.clone()
            .into_iter()
            .filter(|(_, setting)| setting.only_removal_counts),
    );
    if !entry.doubted.is_empty()
        || now
            .iter()
            .any(|(name, setting)| had.get(name) != Some(setting))
    {
        let reloaded = adapter.reloaded(binding);
        had.extend(
            now.clone()
                .into_iter()
                .filter(|(name, _)| reloaded.contains(name)),
        );
        entry.doubted.retain(|name| !reloaded.contains(name));
    }
    differences(had, &now, &entry.doubted)
}

fn differences(had: &Startup, now: &Startup, doubted: &[String]) -> Vec<String> {
    let removed = had
        .keys()
        .filter(|name| !now.contains_key(*name))
        .map(|name| format!("{name} was removed"));
    let others = now.iter().filter_map(|(name, setting)| {
        match had.get(name).filter(|_| !doubted.contains(name)) {
            None => Some(format!("{name} was added")),
            Some(old) => (old != setting).then(|| format!("{name} was changed")),
        }
    });
    others.chain(removed).collect()
}
