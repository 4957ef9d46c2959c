//! The part of a sweep that may hold secrets. It lives in an owner-only file until the sweep ends.

use std::fs::File;
use std::path::PathBuf;

use selfcycle_agent::Change;
use selfcycle_cycle::{SweepId, When};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::Environment;
use selfcycle_system::wake::{self, Wake};
use selfcycle_system::{Doing, files, lock};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct SweepPlan {
    pub prompt: Option<String>,
    pub config: Config,
    /// What lets the sweeper into the multiplexer.
    pub credentials: Environment,
    /// Secrets from the caller's environment that appear in the prompt. The sweeper lacks that
    /// environment.
    #[serde(default)]
    pub secrets: Vec<String>,
    #[serde(default)]
    pub accepted_losses: Vec<String>,
    #[serde(default)]
    pub when: When,
    #[serde(default)]
    pub checkpoint: bool,
    /// The user's own command, which must pass before each agent is stopped.
    #[serde(default)]
    pub check: Option<String>,
    #[serde(default)]
    pub change: Change,
}

fn folder(paths: &Paths) -> PathBuf {
    paths.state.join("sweeps")
}

fn file(paths: &Paths, sweep: &SweepId) -> PathBuf {
    folder(paths).join(format!("{sweep}.json"))
}

impl SweepPlan {
    /// `None` if the file is missing or damaged.
    pub fn load(paths: &Paths, sweep: &SweepId) -> Option<SweepPlan> {
        serde_json::from_slice(&std::fs::read(file(paths, sweep)).ok()?).ok()
    }

    pub fn save(&self, paths: &Paths, sweep: &SweepId) -> selfcycle_system::Result<()> {
        let file = file(paths, sweep);
        let write = || files::replace(&file, &serde_json::to_vec(self)?, None);
        write().doing(|| format!("write {}", file.display()))
    }

    /// Removes the plan and the sweeper's lock.
    pub fn discard(paths: &Paths, sweep: &SweepId) {
        let _ = std::fs::remove_file(file(paths, sweep));
        let _ = std::fs::remove_file(SweepPlan::lock_file(paths, sweep));
    }

    /// The sweeps that have a plan on disk.
    pub fn ids(paths: &Paths) -> Vec<SweepId> {
        let files = std::fs::read_dir(folder(paths))
            .into_iter()
            .flatten()
            .flatten();
        files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.into()))
            .collect()
    }

    pub fn lock_file(paths: &Paths, sweep: &SweepId) -> PathBuf {
        file(paths, sweep).with_extension("lock")
    }

    /// The lock that the sweep's one sweeper holds.
    pub fn try_lock(paths: &Paths, sweep: &SweepId) -> selfcycle_system::Result<Option<File>> {
        lock::try_take(&folder(paths), &format!("{sweep}.lock"))
    }

    /// Wakes the sweeper, and anyone who waits for the sweep, by touching the plan's file.
    pub fn wake(paths: &Paths, sweep: &SweepId) {
        wake::wake(&file(paths, sweep));
    }

    /// Wakes on [`SweepPlan::wake`]. The journal's own changes would be too many during a sweep.
    pub fn changes(paths: &Paths, sweep: &SweepId) -> Wake {
        Wake::new(&file(paths, sweep))
    }
}
