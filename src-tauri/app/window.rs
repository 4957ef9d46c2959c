//! The window exists only while it is open, because its web view takes most of the app's memory.

use serde::Serialize;
use tauri::{AppHandle, Manager, WebviewUrl, WebviewWindowBuilder, Window, WindowEvent};
use tauri_plugin_window_state::StateFlags;
use ts_rs::TS;

use crate::state::{State, announce};

const LABEL: &str = "main";
pub const KEPT: StateFlags = StateFlags::SIZE
    .union(StateFlags::POSITION)
    .union(StateFlags::MAXIMIZED);

/// What a click outside the window asks it to show.
#[derive(Clone, Debug, Serialize, TS)]
#[serde(tag = "page", rename_all = "snake_case")]
#[ts(export)]
pub enum Destination {
    Cycles { cycle: Option<String> },
    Fleet,
    Panes,
    Settings,
}

pub fn is_open(app: &AppHandle) -> bool {
    app.get_webview_window(LABEL).is_some()
}

pub fn restore(app: &AppHandle, was_open: bool) {
    if was_open {
        open(app, None)
    } else {
        show_in_dock(app, false)
    }
}

pub fn open(app: &AppHandle, destination: Option<Destination>) {
    let state = State::of(app);
    state.shared().destination = destination;
    // The list may be half a minute old, and a second launch may have brought access to cmux.
    state.nudge_fleet.notify_one();
    show_in_dock(app, true);
    let shown = match app.get_webview_window(LABEL) {
        Some(window) => {
            announce(app, "destination");
            window.unminimize().and_then(|()| window.set_focus())
        }
        None => WebviewWindowBuilder::new(app, LABEL, WebviewUrl::default())
            .title("Selfcycle")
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

pub fn on_event(window: &Window, event: &WindowEvent) {
    let Some(state) = window.try_state::<State>() else {
        return;
    };
    match event {
        WindowEvent::Focused(true) => state.nudge_fleet.notify_one(),
        WindowEvent::Destroyed => {
            // What was unsaved is kept with the view, and no longer holds a relaunch up.
            state.shared().occupied = None;
            state.nudge_duties.notify_one();
            show_in_dock(window.app_handle(), false);
        }
        _ => {}
    }
}

#[cfg(target_os = "macos")]
fn show_in_dock(app: &AppHandle, shown: bool) {
    use tauri::ActivationPolicy::{Accessory, Regular};
    let _ = app.set_activation_policy(if shown { Regular } else { Accessory });
}

#[cfg(not(target_os = "macos"))]
fn show_in_dock(_: &AppHandle, _: bool) {}
