//! What the service knows, for its loops and its front end to share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use selfcycle_store::Store;
use selfcycle_store::journal::{Level, NewEvent};
use selfcycle_store::locks::Role;
use selfcycle_system::config::Config;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, RwLock, RwLockReadGuard};
use ts_rs::TS;

use crate::Result;
use crate::fleet::Fleet;
use crate::fleet::snapshot::FleetSnapshot;
use crate::hosts::{Hosts, joint_sweep, mirror};
use crate::run::history::CycleSummary;
use crate::run::spawner::Program;
use crate::run::sweep_report::{self, SweepSummary};

const MOST_ENDED_PARTS: u32 = 5;

pub struct Service {
    pub(super) store: Store,
    pub(super) program: Program,
    pub(super) hosts: Arc<Hosts>,
    pub(super) role: Role,
    /// The config as it was at our start. A change takes effect through a relaunch.
    pub(super) config: Config,
    state: Mutex<ServiceState>,
    /// The latest snapshot, from which `fleet` is derived.
    pub(super) snapshot: Mutex<Option<Arc<FleetSnapshot>>>,
    /// Held while `state` is renewed, so that an older reading never overwrites a newer reading.
    updating: tokio::sync::Mutex<()>,
    /// Held for reading while anything is being armed, and for writing by the service's end.
    pub(super) acting: RwLock<()>,
    pub(super) wake_main_loop: Notify,
    pub(super) wake_fleet_loop: Notify,
    pub(super) wake_notifier: Notify,
}

#[derive(Default)]
pub struct ServiceState {
    /// `None` until the first snapshot.
    pub fleet: Option<Fleet>,
    pub open_cycles: Vec<CycleSummary>,
    pub open_sweeps: Vec<SweepSummary>,
    pub status: ServiceStatus,
    /// What the person is in the middle of, which a relaunch would cut into.
    pub(super) relaunch_blocker: Option<String>,
    pub(super) relaunch_requested: Option<RelaunchReason>,
}

/// Each sentence can follow "because".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum RelaunchReason {
    #[strum(to_string = "it was asked to")]
    Requested,
    #[strum(to_string = "its config changed")]
    ConfigChanged,
    #[strum(to_string = "that frees the memory of its closed window")]
    FreesMemory,
}

/// What the service has to say about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct ServiceStatus {
    /// The mistake in the config file.
    pub config_problem: Option<String>,
    /// What a relaunch is waiting for.
    pub relaunch_waits_for: Option<String>,
    /// Why the last relaunch did not happen.
    pub relaunch_problem: Option<String>,
}

impl Service {
    pub(crate) fn new(
        store: Store,
        program: Program,
        hosts: Arc<Hosts>,
        role: Role,
        config: Config,
    ) -> Service {
        Service {
            store,
            program,
            hosts,
            role,
            config,
            state: Mutex::default(),
            snapshot: Mutex::default(),
            updating: Default::default(),
            acting: RwLock::default(),
            wake_main_loop: Notify::new(),
            wake_fleet_loop: Notify::new(),
            wake_notifier: Notify::new(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, ServiceState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has the service take a new snapshot now.
    pub fn refresh_fleet(&self) {
        self.wake_fleet_loop.notify_one();
    }

    pub fn request_relaunch(&self) {
        self.relaunch_because(RelaunchReason::Requested);
    }

    pub fn relaunch_to_free_memory(&self) {
        self.relaunch_because(RelaunchReason::FreesMemory);
    }

    fn relaunch_because(&self, reason: RelaunchReason) {
        self.state().relaunch_requested = Some(reason);
        self.wake_main_loop.notify_one();
    }

    /// `blocker` is words that can follow "waiting for". With `None`, a relaunch may go ahead.
    pub fn set_relaunch_blocker(&self, blocker: Option<String>) {
        let mut state = self.state();
        if state.relaunch_blocker != blocker {
            state.relaunch_blocker = blocker;
            self.wake_main_loop.notify_one();
        }
    }

    /// The service does not end or relaunch while the returned guard lives.
    pub async fn begin_acting(&self) -> RwLockReadGuard<'_, ()> {
        self.acting.read().await
    }

    /// Logs a sentence about this program, whose name comes before `predicate`.
    pub async fn note(&self, level: Level, predicate: &str) {
        self.store
            .note(NewEvent::plain(
                level,
                &format!("{} {predicate}", self.role),
            ))
            .await;
    }

    /// Derives the fleet, the open cycles and the open sweeps anew. Returns whether the fleet has
    /// changed.
    pub(super) async fn update_from_journal(&self) -> Result<bool> {
        let _updating = self.updating.lock().await;
        let open_cycles = self.store.journal.open_cycles().await?;
        // A joint sweep is still open after this machine's part of it has ended.
        let most_ended = if self.hosts.all.is_empty() {
            0
        } else {
            MOST_ENDED_PARTS
        };
        let mut sweeps = sweep_report::recent(&self.store.journal, most_ended).await?;
        let snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        let mut fleet = snapshot
            .as_ref()
            .map(|snapshot| snapshot.fleet(&open_cycles));
        let mut open_cycles: Vec<_> = open_cycles
            .into_iter()
            .rev()
            .map(CycleSummary::for_list)
            .collect();
        for host in &self.hosts.all {
            let mirror = host.mirror();
            if let Some(fleet) = &mut fleet {
                mirror::append(fleet, mirror.fleet.clone());
            }
            open_cycles.extend(
                mirror
                    .lists
                    .cycles
                    .iter()
                    .filter(|cycle| cycle.ended_at.is_none())
                    .cloned(),
            );
            sweeps.extend_from_slice(&mirror.lists.sweeps);
        }
        if !self.hosts.all.is_empty() {
            sweeps = joint_sweep::join_parts(&self.store.paths, sweeps);
        }
        sweeps.retain(|sweep| sweep.ended_at.is_none());

        let mut state = self.state();
        // A cycle that has ended has probably changed its agent.
        if state
            .open_cycles
            .iter()
            .any(|known| open_cycles.iter().all(|open| open.id != known.id))
        {
            self.refresh_fleet();
        }
        let fleet_changed = state.fleet != fleet;
        state.fleet = fleet;
        state.open_cycles = open_cycles;
        state.open_sweeps = sweeps;
        Ok(fleet_changed)
    }
}
