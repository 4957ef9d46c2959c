//! The window. It exists only while it is open, because its web view takes most of the app's memory.

use selfcycle_engine::service::Destination;
use tauri::{App, AppHandle, Manager, WebviewUrl, WebviewWindowBuilder, Window, WindowEvent};
use tauri_plugin_window_state::StateFlags;

use crate::state::{AppState, announce};

const LABEL: &str = "main";
/// What the window keeps from one opening to the next.
pub const SAVED_STATE: StateFlags = StateFlags::SIZE
    .union(StateFlags::POSITION)
    .union(StateFlags::MAXIMIZED);

pub fn is_open(app: &AppHandle) -> bool {
    app.get_webview_window(LABEL).is_some()
}

/// For the app's start.
pub fn restore(app: &AppHandle, was_open: bool, takes_focus: bool) {
    if was_open {
        show(app, None, takes_focus)
    } else {
        show_in_dock(app, false)
    }
}

pub fn open(app: &AppHandle, destination: Option<Destination>) {
    show(app, destination, true);
}

fn show(app: &AppHandle, destination: Option<Destination>, takes_focus: bool) {
    let state = AppState::of(app);
    state.window().destination = destination;
    if let Ok(engine) = state.engine() {
        // The list may be half a minute old, and a second launch may have brought access to the multiplexer.
        engine.service.refresh_fleet();
    }
    show_in_dock(app, true);
    let shown = match app.get_webview_window(LABEL) {
        Some(window) => {
            announce(app, "destination");
            window.unminimize().and_then(|()| window.set_focus())
        }
        None => WebviewWindowBuilder::new(app, LABEL, WebviewUrl::default())
            .title("Selfcycle")
            .focused(takes_focus)
            .inner_size(1180.0, 780.0)
            .min_inner_size(420.0, 480.0)
            .on_navigation(|url| url.scheme() == "tauri")
            .build()
            .map(drop),
    };
    if let Err(error) = shown {
        tracing::error!("the window could not be shown: {error}");
    }
}

pub fn close(app: &AppHandle) {
    if let Some(window) = app.get_webview_window(LABEL) {
        let _ = window.close();
    }
}

pub fn on_event(window: &Window, event: &WindowEvent) {
    let Some(state) = window.try_state::<AppState>() else {
        return;
    };
    let Ok(engine) = state.engine() else { return };
    match event {
        WindowEvent::Focused(true) => engine.service.refresh_fleet(),
        WindowEvent::Destroyed => {
            // Any unsent text is kept with the view, so it no longer holds a relaunch up.
            engine.service.set_relaunch_blocker(None);
            show_in_dock(window.app_handle(), false);
        }
        _ => {}
    }
}

/// So that no icon flashes in the Dock when the app starts with no window.
#[cfg(target_os = "macos")]
pub fn start_outside_dock(mut app: App) -> App {
    app.set_activation_policy(tauri::ActivationPolicy::Accessory);
    app
}

#[cfg(not(target_os = "macos"))]
pub fn start_outside_dock(app: App) -> App {
    app
}

#[cfg(target_os = "macos")]
fn show_in_dock(app: &AppHandle, shown: bool) {
    use tauri::ActivationPolicy::{Accessory, Regular};
    let _ = app.set_activation_policy(if shown { Regular } else { Accessory });
}

#[cfg(not(target_os = "macos"))]
fn show_in_dock(_: &AppHandle, _: bool) {}
