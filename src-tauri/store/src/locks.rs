//! The file locks that say who owns what. The kernel releases a lock when its owner dies.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_cycle::{AgentId, CycleMode, SessionId};
use selfcycle_mux::Address;
use selfcycle_system::paths::Paths;
use selfcycle_system::{Doing, lock};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// A restore runs a login shell for each folder while it chooses.
const SWEEP_START_LIMIT: Duration = Duration::from_secs(120);

/// A new tmux server may wait 15 s for a plugin to rebuild its sessions.
const OPENING_LIMIT: Duration = Duration::from_secs(30);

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

/// Held by the one cycle that may start an agent on the conversation, under any `SELFCYCLE_HOME`.
pub fn conversation(paths: &Paths, session: &SessionId) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{session}.conversation"))
}

/// Held by the one sweeper that opens a pane for the lost conversation, under any `SELFCYCLE_HOME`.
pub fn restore(paths: &Paths, session: &SessionId) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{session}.restore"))
}

/// Held while a restore opens panes, so that two restores never both rebuild one window.
/// `None` if the holder hangs. A spare pane is then better than none.
pub async fn opening_panes(paths: &Paths) -> selfcycle_system::Result<Option<File>> {
    lock::take_within(&paths.locks, "opening-panes", OPENING_LIMIT).await
}

/// Held by the one process that sees to it that the conversation gets a message late.
pub fn late_delivery(paths: &Paths, session: &SessionId) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{session}.message"))
}

pub fn late_delivery_is_running(paths: &Paths, session: &SessionId) -> bool {
    lock::is_held(&paths.locks.join(format!("{session}.message")))
}

/// Held by the one process that sends the agent's queued prompts.
pub fn dispatcher(paths: &Paths, agent: &AgentId) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{agent}.queue"))
}

pub fn dispatcher_has_died(paths: &Paths, agent: &AgentId) -> bool {
    lock::signer_has_died(&paths.locks.join(format!("{agent}.queue")))
}

/// Held while a sweep chooses its agents, so that two sweeps never both take one agent.
pub async fn sweep_start(paths: &Paths) -> selfcycle_system::Result<File> {
    let path = paths.state.join("sweep-start.lock");
    let locking = || format!("lock {}", path.display());
    let file = File::create(&path).doing(locking)?;
    lock::wait_for(&file, SWEEP_START_LIMIT)
        .await
        .doing(locking)?;
    Ok(file)
}

/// Held while the rules are applied, so that the app and `watch` never both act on one cause.
pub fn rules(paths: &Paths) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.state, "rules.lock")
}

/// Present while the app cannot show notifications.
const SILENT_APP_FILE: &str = "app.silent";

/// Whether an app is running that shows notifications. If not, the multiplexer has to.
pub fn app_notifies(paths: &Paths) -> bool {
    Role::App.is_running(paths) && !paths.state.join(SILENT_APP_FILE).exists()
}

pub fn set_app_notifies(paths: &Paths, notifies: bool) {
    let file = paths.state.join(SILENT_APP_FILE);
    let _ = if notifies {
        std::fs::remove_file(file)
    } else {
        std::fs::write(file, "")
    };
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::ScratchStore;

    #[tokio::test]
    async fn only_a_running_app_that_can_notify_silences_the_multiplexer() {
        let scratch = ScratchStore::new().await;
        let paths = &scratch.store.paths;
        assert!(!app_notifies(paths));
        let _app = Role::App.try_lock(paths).unwrap();
        assert!(app_notifies(paths));
        set_app_notifies(paths, false);
        assert!(!app_notifies(paths));
        set_app_notifies(paths, true);
        assert!(app_notifies(paths));
    }
}
