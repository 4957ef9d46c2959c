//! Knowing when the list of panes is worth reading again, so that an idle fleet costs next to nothing.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_mux as mux;
use selfcycle_system::process::ProcessId;

use crate::fleet::FleetSnapshot;
use crate::{Config, Engine, Fleet, Wake};

/// Twenty agents that all change state at once are then read once.
const GATHER: Duration = Duration::from_millis(50);
/// A killed agent sends no event, and asking after one costs some microseconds.
const COUNT_HEADS: Duration = Duration::from_secs(1);

const SETTLES_WITHIN: Duration = Duration::from_secs(15);

pub struct FleetWatcher<'a> {
    engine: &'a Engine,
    config: Config,
    wake: Wake,
    events: tokio::task::AbortHandle,
    last: Option<FleetSnapshot>,
    /// When the number of agents last fell.
    last_loss: Option<Instant>,
}

impl<'a> FleetWatcher<'a> {
    pub fn new(engine: &'a Engine, config: Config) -> FleetWatcher<'a> {
        let wake = Wake::for_files();
        let waker = wake.waker();
        let events = tokio::spawn(mux::follow(move || waker.notify_one())).abort_handle();
        FleetWatcher {
            engine,
            config,
            wake,
            events,
            last: None,
            last_loss: None,
        }
    }

    pub async fn list(&mut self) -> Fleet {
        // Before the read, so that no change falls between the two.
        agent::status_folders().for_each(|folder| self.wake.watch_folder(&folder));
        let heads = |census: &FleetSnapshot| {
            census
                .panes
                .iter()
                .filter(|seen| seen.agent.is_some())
                .count()
        };
        let before = self.last.as_ref().map_or(usize::MAX, heads);
        let census = self.last.insert(self.engine.census().await);
        self.last_loss = (heads(census) < before)
            .then(Instant::now)
            .or(self.last_loss);
        census
            .status_files()
            .filter_map(|file| file.parent())
            .for_each(|folder| self.wake.watch_folder(folder));
        census.fleet()
    }

    /// Acts on the last list as the config's rules say.
    pub async fn apply_rules(&self) {
        let Some(census) = &self.last else { return };
        if let Err(error) = self.engine.apply_rules(&self.config, census).await {
            tracing::error!("the rules could not be applied: {error}");
        }
    }

    /// Returns when an agent or cmux reports a change, or an agent dies. Nothing reports a new tmux
    /// pane, a new title or an upgrade, so it also returns after `at_most`.
    pub async fn changed(&self, at_most: Duration) {
        let panes = self.last.iter().flat_map(|census| &census.panes);
        let agents: Vec<_> = panes
            .filter_map(|seen| Some(seen.agent.as_ref()?.process.id))
            .collect();
        let deaths = async {
            while agents.iter().copied().all(ProcessId::is_alive) {
                tokio::time::sleep(COUNT_HEADS).await;
            }
        };
        tokio::select! {
            _ = self.wake.wait(at_most.min(self.patience())) => {}
            () = deaths => {}
        }
        tokio::time::sleep(GATHER).await;
    }

    /// How long the rules can go without a look.
    fn patience(&self) -> Duration {
        let rules = &self.config.rules;
        let idle = rules.refresh_outdated.then(|| rules.idle());
        // A crashed agent's shell takes a moment to show its prompt, and a failed revival to end.
        (rules.revive
            && self
                .last_loss
                .is_some_and(|at| at.elapsed() < SETTLES_WITHIN))
        .then_some(COUNT_HEADS)
        .or(idle)
        .unwrap_or(Duration::MAX)
    }
}

impl Drop for FleetWatcher<'_> {
    fn drop(&mut self) {
        self.events.abort();
    }
}
