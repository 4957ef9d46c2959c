//! Knowing when the list of panes is worth reading again, so that an idle fleet costs next to nothing.

use std::time::Duration;

use crate::{Engine, Fleet, Wake, agent, mux};

/// Twenty agents that all change state at once are then read once.
const GATHER: Duration = Duration::from_millis(50);

pub struct Lookout<'a> {
    engine: &'a Engine,
    wake: Wake,
    events: tokio::task::AbortHandle,
}

impl<'a> Lookout<'a> {
    pub fn new(engine: &'a Engine) -> Lookout<'a> {
        let wake = Wake::for_files();
        let bell = wake.bell();
        Lookout { engine, wake, events: tokio::spawn(mux::follow(move || bell.notify_one())).abort_handle() }
    }

    pub async fn list(&mut self) -> Fleet {
        // Before the read, so that no change falls between the two.
        agent::status_folders().for_each(|folder| self.wake.watch_folder(&folder));
        let (fleet, status_files) = self.engine.list_with_sources().await;
        status_files
            .iter()
            .filter_map(|file| file.parent())
            .for_each(|folder| self.wake.watch_folder(folder));
        fleet
    }

    /// Returns when an agent or cmux reports a change. Nothing reports a new tmux pane, a new title
    /// or a killed agent, so it also returns after `at_most`.
    pub async fn changed(&self, at_most: Duration) {
        self.wake.wait(at_most).await;
        tokio::time::sleep(GATHER).await;
    }
}

impl Drop for Lookout<'_> {
    fn drop(&mut self) {
        self.events.abort();
    }
}
