//! The tray icon, which is the fleet's state, and its menu.

mod menu;

use std::sync::{Mutex, PoisonError};

use selfcycle_engine::{CycleMode, Request, Selection, SweepRequest};
use tauri::image::Image;
use tauri::menu::{Menu, MenuItem, PredefinedMenuItem};
use tauri::tray::{MouseButton, MouseButtonState, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, include_image};

use self::menu::{Line, TrayStatus, contents};
use crate::state::State;
use crate::window::{
    Destination, {self},
};
use crate::{background, notifications};

const ID: &str = "selfcycle";

pub fn create(app: &AppHandle) -> tauri::Result<()> {
    let on_click = |tray: &tauri::tray::TrayIcon, event| {
        // On macOS a click opens the menu, as it does for every icon there.
        if let (
            false,
            TrayIconEvent::Click {
                button: MouseButton::Left,
                button_state: MouseButtonState::Up,
                ..
            },
        ) = (cfg!(target_os = "macos"), event)
        {
            window::open(tray.app_handle(), None);
        }
    };
    TrayIconBuilder::with_id(ID)
        .icon_templated(icon(TrayStatus::Idle))
        .show_menu_on_left_click(cfg!(target_os = "macos"))
        .on_tray_icon_event(on_click)
        .on_menu_event(|app, event| {
            _ = tauri::async_runtime::spawn(choose(app.clone(), event.id.0))
        })
        .build(app)?;
    update(app);
    Ok(())
}

fn icon(mood: TrayStatus) -> Image<'static> {
    match mood {
        TrayStatus::Idle => include_image!("icons/tray/idle.png"),
        TrayStatus::Working => include_image!("icons/tray/working.png"),
        TrayStatus::NeedsYou => include_image!("icons/tray/needs-you.png"),
    }
}

pub fn update(app: &AppHandle) {
    let handle = app.clone();
    // There, so that updates land in order.
    let _ = app.run_on_main_thread(move || {
        if let Err(error) = redraw(&handle) {
            tracing::error!("the tray could not be updated: {error}");
        }
    });
}

fn redraw(app: &AppHandle) -> tauri::Result<()> {
    static SHOWN: Mutex<Option<(TrayStatus, Vec<Line>)>> = Mutex::new(None);
    let Some(tray) = app.tray_by_id(ID) else {
        return Ok(());
    };
    let (mood, lines) = contents(&State::of(app).shared());
    let before = SHOWN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .replace((mood, lines.clone()));
    if before.as_ref().is_none_or(|(shown, _)| *shown != mood) {
        tray.set_icon_templated(Some(icon(mood)))?;
    }
    // A new menu closes one that is open.
    if before.is_some_and(|(_, shown)| shown == lines) {
        return Ok(());
    }
    if let Some(Line::Item(headline, _)) = lines.first() {
        tray.set_tooltip(Some(format!("Selfcycle: {headline}")))?;
    }
    let menu = Menu::new(app)?;
    for line in lines {
        match line {
            Line::Separator => menu.append(&PredefinedMenuItem::separator(app)?)?,
            Line::Item(label, id) => {
                // A single `&` would mark the next letter as a shortcut.
                let (label, enabled) = (label.replace('&', "&&"), id.is_some());
                menu.append(&MenuItem::with_id(
                    app,
                    id.unwrap_or_default(),
                    label,
                    enabled,
                    None::<&str>,
                )?)?;
            }
        }
    }
    tray.set_menu(Some(menu))
}

async fn choose(app: AppHandle, id: String) {
    let state = State::of(&app);
    let Ok(engine) = state.engine() else { return };
    let _acting = state.acting.read().await;
    match id.split_once(' ').unwrap_or((&id, "")) {
        ("refresh", pane) => {
            let request = Request::new(CycleMode::Refresh, Some(pane.into()));
            if let Err(error) = engine.arm(&state.config, &request).await {
                notifications::tell(&app, "Not refreshed", &error.to_string());
            }
        }
        ("sweep", kind) => {
            let Ok(kind) = serde_json::from_value(kind.into()) else {
                return;
            };
            let request = SweepRequest {
                outdated: true,
                ..SweepRequest::new(kind)
            };
            if let Err(error) = engine.sweep(&state.config, &request).await {
                notifications::tell(&app, "Nothing was touched", &error.to_string());
            }
        }
        ("abort", cycle) => {
            let outcomes = engine.abort(&Selection::Cycle(cycle.into())).await;
            let missed = outcomes.map(|all| {
                all.into_iter()
                    .find(|outcome| !outcome.ok)
                    .map(|outcome| outcome.message)
            });
            if let Some(why) = missed.unwrap_or_else(|error| Some(error.to_string())) {
                notifications::tell(&app, "Not aborted", &why);
            }
        }
        ("open", _) => window::open(&app, None),
        ("panes", _) => window::open(&app, Some(Destination::Panes)),
        ("settings", _) => window::open(&app, Some(Destination::Settings)),
        ("relaunch", _) => state.ask_relaunch(),
        ("quit", _) => background::quit(&app, engine).await,
        _ => {}
    }
}
