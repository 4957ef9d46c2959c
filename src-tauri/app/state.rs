//! What the tray, the window and the service's front end share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use selfcycle_engine::Failure;
use selfcycle_engine::api::Api;
use selfcycle_engine::service::{Destination, Service};
use tauri::{AppHandle, Emitter, Manager};
use tokio::sync::Notify;

use crate::roster_updates::SentRows;

/// The engine, as the app uses it.
#[derive(Clone)]
pub struct Engine {
    pub api: Api,
    pub service: Arc<Service>,
}

pub struct AppState {
    /// The error if the state folder could not be opened.
    engine: Result<Engine, Failure>,
    window: Mutex<WindowMemory>,
    /// Notified when the person chooses Quit.
    pub quit: Notify,
}

/// What the app keeps for its window, which is destroyed whenever it is closed.
#[derive(Default)]
pub struct WindowMemory {
    /// The window's own record of what it shows, and of the person's unsent text.
    pub view: Option<String>,
    /// Where a click outside the window has asked the window to go.
    pub destination: Option<Destination>,
    pub sent_rows: SentRows,
}

impl AppState {
    pub fn new(engine: Result<Engine, Failure>, view: Option<String>) -> AppState {
        AppState {
            engine,
            window: Mutex::new(WindowMemory {
                view,
                ..WindowMemory::default()
            }),
            quit: Notify::new(),
        }
    }

    pub fn of(app: &AppHandle) -> &AppState {
        app.state::<AppState>().inner()
    }

    pub fn engine(&self) -> Result<&Engine, Failure> {
        self.engine.as_ref().map_err(Failure::clone)
    }

    pub fn window(&self) -> MutexGuard<'_, WindowMemory> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the window, if there is one, to read this topic again.
pub fn announce(app: &AppHandle, topic: &str) {
    let _ = app.emit(topic, ());
}

/// Runs the work on a thread of its own. The engine reads files and waits for shells, which would stall Tauri's async threads.
pub fn in_background<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> tauri::async_runtime::JoinHandle<T> {
    tauri::async_runtime::spawn_blocking(move || tauri::async_runtime::block_on(work()))
}
