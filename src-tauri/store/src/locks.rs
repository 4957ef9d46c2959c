//! The file locks that say who owns what. The kernel releases a lock when its owner dies.

use std::fs::File;
use std::path::PathBuf;

use selfcycle_cycle::CycleMode;
use selfcycle_mux::Address;
use selfcycle_system::lock;
use selfcycle_system::paths::Paths;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Held from arming to the end by whoever owns the pane's cycle of this mode.
/// Like the pane lock, it is shared by every `SELFCYCLE_HOME` of the user.
pub fn cycle_owner(
    paths: &Paths,
    pane: &Address,
    mode: CycleMode,
) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{}.{mode}", pane.handle().key()))
}

/// Held by the one cycle that is acting on the pane.
pub fn pane(paths: &Paths, pane: &Address) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{}.turn", pane.handle().key()))
}

/// Held while the rules are applied, so that the app and `watch` never both act on one cause.
pub fn rules(paths: &Paths) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.state, "rules.lock")
}

/// A program that runs the background service. A state folder has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[strum(to_string = "the app")]
    App,
    #[strum(to_string = "watch")]
    Watch,
}

impl Role {
    fn file_name(self, extension: &str) -> String {
        match self {
            Role::App => format!("app.{extension}"),
            Role::Watch => format!("watch.{extension}"),
        }
    }

    /// The socket on which the running program takes requests.
    pub fn socket(self, paths: &Paths) -> PathBuf {
        paths.state.join(self.file_name("sock"))
    }

    pub fn try_lock(self, paths: &Paths) -> selfcycle_system::Result<Option<File>> {
        lock::try_take(&paths.state, &self.file_name("lock"))
    }

    pub fn is_running(self, paths: &Paths) -> bool {
        lock::is_held(&paths.state.join(self.file_name("lock")))
    }
}
