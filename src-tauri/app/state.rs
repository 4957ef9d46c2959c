//! What the tray, the window and the background tasks share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use selfcycle_engine::{Config, CycleSummary, Engine, Failure, Fleet, Result, SweepSummary};
use serde::Serialize;
use tauri::{AppHandle, Emitter, Manager};
use tokio::sync::Notify;
use ts_rs::TS;

use crate::relaunch::Handover;
use crate::window::Destination;

pub struct State {
    engine: Result<&'static Engine>,
    /// As it was at our start. A change takes effect by a relaunch.
    pub config: Config,
    shared: Mutex<Shared>,
    /// The last event that was notified. Held while a notification is on its way to the desktop.
    pub notified: tokio::sync::Mutex<i64>,
    /// Read by a rule or a click in the tray while it acts, and written by a relaunch.
    pub acting: tokio::sync::RwLock<()>,
    /// Each has its task look again.
    pub nudge_duties: Arc<Notify>,
    pub nudge_fleet: Notify,
    pub nudge_notifications: Notify,
}

#[derive(Default)]
pub struct Shared {
    /// `None` until the first listing.
    pub fleet: Option<Fleet>,
    pub open_cycles: Vec<CycleSummary>,
    pub open_sweeps: Vec<SweepSummary>,
    pub standing: AppStatus,
    /// The window's own record of what it shows, which outlasts it.
    pub view: Option<String>,
    /// What the person is in the middle of, which a relaunch would cut into.
    pub occupied: Option<String>,
    pub destination: Option<Destination>,
    pub relaunch_asked: bool,
}

/// What the app has to say of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct AppStatus {
    pub config_problem: Option<String>,
    /// What a relaunch is waiting for.
    pub relaunch_waits_for: Option<String>,
    /// Why the last relaunch did not happen.
    pub relaunch_problem: Option<String>,
    pub home: Option<PathBuf>,
}

impl State {
    pub fn new(
        engine: Result<&'static Engine>,
        config: Config,
        nudge_duties: Arc<Notify>,
        handover: Handover,
    ) -> State {
        State {
            engine,
            config,
            shared: Mutex::new(Shared {
                view: handover.view,
                ..Shared::default()
            }),
            notified: handover.notified.into(),
            acting: Default::default(),
            nudge_duties,
            nudge_fleet: Notify::new(),
            nudge_notifications: Notify::new(),
        }
    }

    pub fn of(app: &AppHandle) -> &State {
        app.state::<State>().inner()
    }

    pub fn engine(&self) -> Result<&'static Engine, Failure> {
        self.engine.as_ref().copied().map_err(Failure::from)
    }

    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ask_relaunch(&self) {
        self.shared().relaunch_asked = true;
        self.nudge_duties.notify_one();
    }
}

/// Tells the window, if there is one, that it should ask again.
pub fn announce(app: &AppHandle, topic: &str) {
    let _ = app.emit(topic, ());
}
