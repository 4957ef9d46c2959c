//! Knowing when the fleet is worth another snapshot, so that an idle fleet costs almost nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_mux as mux;
use selfcycle_store::Store;
use selfcycle_system::config::{Config, RulesTable};
use selfcycle_system::process::Process;
use selfcycle_system::wake::Wake;

use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::status_history;

/// The pause after a change. Twenty agents that all change at once then cost one snapshot.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// A killed agent sends no event. Asking whether a process is alive takes some microseconds.
const LIVENESS_POLL: Duration = Duration::from_secs(1);
/// A crashed agent's shell takes a moment to show its prompt, and a failed revival a moment to end.
const LOSS_SETTLES_WITHIN: Duration = Duration::from_secs(15);

pub struct FleetWatcher {
    rules: RulesTable,
    wake: Wake,
    agent_count: usize,
    /// When the number of live agents last fell.
    last_loss: Option<Instant>,
}

impl FleetWatcher {
    pub fn new(config: &Config) -> FleetWatcher {
        // An agent may have crashed just before we started, so the first snapshot counts as a loss.
        FleetWatcher {
            rules: config.rules.clone(),
            wake: Wake::for_files(),
            agent_count: usize::MAX,
            last_loss: None,
        }
    }

    /// While the returned future runs, the multiplexers' own events end [`FleetWatcher::changed`]
    /// too.
    pub fn follow_multiplexers(&self) -> impl Future<Output = ()> + use<> {
        let waker = self.wake.waker();
        mux::follow(move || waker.notify_one())
    }

    pub async fn take_snapshot(&mut self, store: &Store) -> Arc<FleetSnapshot> {
        // The watch begins before the snapshot, so that no change falls between the two.
        for folder in agent::status_folders() {
            self.wake.watch_folder(&folder);
        }
        let snapshot = status_history::take_snapshot(store).await;
        for folder in snapshot
            .live_agents()
            .filter_map(|agent| agent.status_file.as_ref()?.parent())
        {
            self.wake.watch_folder(folder);
        }
        let agent_count = snapshot.live_agents().count();
        if agent_count < self.agent_count {
            self.last_loss = Some(Instant::now());
        }
        self.agent_count = agent_count;
        Arc::new(snapshot)
    }

    /// Returns when an agent or a multiplexer reports a change, or an agent dies or is suspended.
    /// Nothing reports a new tmux pane, a new title or an upgrade, so this also returns after
    /// `at_most`.
    pub async fn changed(&self, snapshot: &FleetSnapshot, at_most: Duration) {
        let is_as_seen = |seen: &Process| {
            seen.id
                .process()
                .is_some_and(|now| now.in_foreground() == seen.in_foreground())
        };
        let an_agent_stops = async {
            while snapshot
                .live_agents()
                .all(|agent| is_as_seen(&agent.process))
            {
                tokio::time::sleep(LIVENESS_POLL).await;
            }
        };
        tokio::select! {
            _ = self.wake.wait(at_most.min(self.poll_interval())) => {}
            () = an_agent_stops => {}
        }
        tokio::time::sleep(DEBOUNCE).await;
    }

    /// How long the rules can go without a snapshot.
    fn poll_interval(&self) -> Duration {
        let has_recent_loss = self
            .last_loss
            .is_some_and(|at| at.elapsed() < LOSS_SETTLES_WITHIN);
        if self.rules.revive && has_recent_loss {
            LIVENESS_POLL
        } else if self.rules.refresh_outdated {
            self.rules.idle()
        } else {
            Duration::MAX
        }
    }
}
