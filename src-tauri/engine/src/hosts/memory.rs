//! What this machine remembers of a host, in the state folder. Losing any of it loses no work.

use std::fs::File;
use std::path::PathBuf;

use selfcycle_cycle::Time;
use selfcycle_system::config::hosts::{HostName, HostTable};
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{clock, files, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::digest::digest;
use super::ssh::LinkFailure;
use crate::fleet::Fleet;

const FLEET: &str = "fleet.json";
const PROBLEM: &str = "problem.json";
const LAST_EVENT: &str = "last-event.json";
const ALERTS: &str = "alerts";
const UNANSWERED: &str = "unanswered";

pub struct Memory(PathBuf);

impl Memory {
    /// A name that now leads to another machine remembers nothing of the earlier machine.
    pub fn of(paths: &Paths, name: &HostName, table: &HostTable) -> Memory {
        Memory(
            paths
                .hosts()
                .join(format!("{}.{}", name.as_str(), digest(table.ssh.as_str()))),
        )
    }

    fn read<Content: DeserializeOwned>(&self, file: &str) -> Option<Content> {
        serde_json::from_slice(&std::fs::read(self.0.join(file)).ok()?).ok()
    }

    fn write(&self, file: &str, content: &impl Serialize) {
        let _ = paths::create_private(&self.0);
        let _ = files::replace_unsynced(&self.0.join(file), json!(content).to_string().as_bytes());
    }

    /// The host's agents as last seen, and when that was.
    pub fn fleet(&self) -> Option<(Fleet, Time)> {
        self.read(FLEET)
    }

    pub fn set_fleet(&self, fleet: &Fleet) {
        self.write(FLEET, &(fleet, clock::now()));
    }

    /// Why and when the last try to reach the host failed, whichever process made it.
    pub fn problem(&self) -> Option<(LinkFailure, Time)> {
        self.read(PROBLEM)
    }

    pub fn set_problem(&self, failure: &LinkFailure) {
        self.write(PROBLEM, &(failure, clock::now()));
    }

    pub fn clear_problem(&self) {
        let _ = std::fs::remove_file(self.0.join(PROBLEM));
    }

    /// The last of the host's events that the app has notified of.
    pub fn last_event(&self) -> Option<i64> {
        self.read(LAST_EVENT)
    }

    pub fn set_last_event(&self, id: i64) {
        self.write(LAST_EVENT, &id);
    }

    /// True for only the first process that asks, so that the app and `watch` send one alert between them.
    pub fn claim_alert(&self, wait: &str) -> bool {
        let folder = self.0.join(ALERTS);
        let _ = paths::create_private(&folder);
        let claimed = File::create_new(folder.join(digest(wait)));
        !claimed.is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
    }

    /// Held by the one process that tries the host in the background.
    pub fn reconnect_lock(&self) -> Option<File> {
        lock::try_take(&self.0, "reconnect.lock").ok()?
    }

    /// Has a file for each request whose answer has not come.
    pub fn unanswered(&self) -> PathBuf {
        self.0.join(UNANSWERED)
    }

    pub fn forget_before(&self, cutoff: Time) {
        for folder in [ALERTS, UNANSWERED] {
            files::remove_older(&self.0.join(folder), cutoff, |_| false);
        }
    }

    pub fn forget_all(&self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
