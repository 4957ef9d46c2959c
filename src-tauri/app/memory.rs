//! Keeping the app small on Linux, where the web view is a part of our own process.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use selfcycle_engine::private_variables;
use tauri::{AppHandle, Manager, Window, WindowEvent};

use crate::state::AppState;
use crate::window;

const IS_LINUX: bool = cfg!(target_os = "linux");

/// The window is text and lists. Drawing those through OpenGL would load a graphics driver of tens of megabytes.
const WITHOUT_OPENGL: [(&str, &str); 3] = [
    ("GDK_GL", "disable"),
    ("WEBKIT_DISABLE_COMPOSITING_MODE", "1"),
    ("WEBKIT_DISABLE_DMABUF_RENDERER", "1"),
];

/// By then the tray's icon is up, and the first snapshot taken.
const STARTED_WITHIN: Duration = Duration::from_secs(5);
/// A window that is closed by mistake, or for a moment, comes back sooner.
const CLOSED_FOR: Duration = Duration::from_secs(20);

/// # Safety
/// No other thread may have started yet.
pub unsafe fn draw_without_opengl() {
    if IS_LINUX {
        for (name, value) in WITHOUT_OPENGL {
            // SAFETY: the caller has started no other thread.
            unsafe { private_variables::set(name, value) };
        }
    }
}

pub fn shrink_once_started(app: &AppHandle) {
    let app = app.clone();
    tauri::async_runtime::spawn(async move {
        tokio::time::sleep(STARTED_WITHIN).await;
        if !window::is_open(&app) {
            selfcycle_engine::release_code_pages();
        }
    });
}

/// WebKit keeps about 80 MB and a process of its own after its last window, so only a new app is small again.
pub fn relaunch_if_window_stays_closed(window: &Window, event: &WindowEvent) {
    static CLOSINGS: AtomicU64 = AtomicU64::new(0);
    if !IS_LINUX || !matches!(event, WindowEvent::Destroyed) {
        return;
    }
    let closing = CLOSINGS.fetch_add(1, Ordering::Relaxed) + 1;
    let app = window.app_handle().clone();
    tauri::async_runtime::spawn(async move {
        tokio::time::sleep(CLOSED_FOR).await;
        let Ok(engine) = AppState::of(&app).engine() else {
            return;
        };
        if CLOSINGS.load(Ordering::Relaxed) == closing && !window::is_open(&app) {
            engine.service.relaunch_to_free_memory();
        }
    });
}
