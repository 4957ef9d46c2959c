//! The tray icon, which shows the fleet's most pressing state, and its menu.

mod menu;

use std::sync::{Mutex, PoisonError};

use selfcycle_engine::CycleMode;
use selfcycle_engine::api::calls;
use selfcycle_engine::fleet::Urgency;
use selfcycle_engine::run::arm::ArmRequest;
use selfcycle_engine::run::control::Selection;
use selfcycle_engine::run::sweep::{Choice, SweepRequest};
use selfcycle_engine::service::{Destination, Notification};
use serde_json::json;
use tauri::image::Image;
use tauri::menu::{IsMenuItem, Menu, MenuItem, PredefinedMenuItem, Submenu};
use tauri::tray::{MouseButton, MouseButtonState, TrayIcon, TrayIconBuilder, TrayIconEvent};
use tauri::{AppHandle, Wry, include_image};

use self::menu::{Click, Contents, Line};
use crate::state::{AppState, Engine, in_background};
use crate::{notifications, window};

const TRAY_ID: &str = "selfcycle";
/// On macOS a click on the icon opens the menu, as it does for every icon there. Elsewhere it opens the window.
const CLICK_OPENS_MENU: bool = cfg!(target_os = "macos");

pub fn create(app: &AppHandle) -> tauri::Result<()> {
    TrayIconBuilder::with_id(TRAY_ID)
        .icon_templated(icon(Urgency::Idle))
        .show_menu_on_left_click(CLICK_OPENS_MENU)
        .on_tray_icon_event(on_icon_event)
        .on_menu_event(|app, event| {
            if let Ok(click) = serde_json::from_str(&event.id.0) {
                on_click(app, click);
            }
        })
        .build(app)?;
    update(app);
    Ok(())
}

pub fn update(app: &AppHandle) {
    let handle = app.clone();
    // On the main thread, so that updates land in order.
    let _ = app.run_on_main_thread(move || {
        if let Err(error) = redraw(&handle) {
            tracing::error!("the tray could not be updated: {error}");
        }
    });
}

fn icon(urgency: Urgency) -> Image<'static> {
    match urgency {
        Urgency::Idle => include_image!("icons/tray/idle.png"),
        Urgency::Working => include_image!("icons/tray/working.png"),
        Urgency::NeedsYou => include_image!("icons/tray/needs-you.png"),
    }
}

fn on_icon_event(tray: &TrayIcon, event: TrayIconEvent) {
    let is_left_click = matches!(
        event,
        TrayIconEvent::Click {
            button: MouseButton::Left,
            button_state: MouseButtonState::Up,
            ..
        }
    );
    if is_left_click && !CLICK_OPENS_MENU {
        window::open(tray.app_handle(), None);
    }
}

fn redraw(app: &AppHandle) -> tauri::Result<()> {
    static SHOWN: Mutex<Option<Contents>> = Mutex::new(None);
    let (Some(tray), Ok(engine)) = (app.tray_by_id(TRAY_ID), AppState::of(app).engine()) else {
        return Ok(());
    };
    let contents = menu::contents(&engine.service.state());
    let shown = SHOWN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .replace(contents.clone());
    if shown
        .as_ref()
        .is_none_or(|shown| shown.urgency != contents.urgency)
    {
        tray.set_icon_templated(Some(icon(contents.urgency)))?;
    }
    // Setting a menu closes the menu that is open, so we do that only for a change.
    if shown.is_some_and(|shown| shown.lines == contents.lines) {
        return Ok(());
    }
    if let Some(Line::Item(headline, _)) = contents.lines.first() {
        tray.set_tooltip(Some(format!("Selfcycle: {headline}")))?;
    }
    tray.set_menu(Some(build_menu(app, contents.lines)?))
}

fn build_menu(app: &AppHandle, lines: Vec<Line>) -> tauri::Result<Menu<Wry>> {
    let menu = Menu::new(app)?;
    for line in lines {
        menu.append(&*build_item(app, line)?)?;
    }
    Ok(menu)
}

fn build_item(app: &AppHandle, line: Line) -> tauri::Result<Box<dyn IsMenuItem<Wry>>> {
    // A single `&` would mark the next letter as a shortcut.
    let escaped = |label: String| label.replace('&', "&&");
    Ok(match line {
        Line::Separator => Box::new(PredefinedMenuItem::separator(app)?),
        Line::Item(label, click) => {
            // The id is the click itself, so a click on a menu that has just been replaced still means what it said.
            let id = json!(click).to_string();
            Box::new(MenuItem::with_id(
                app,
                id,
                escaped(label),
                click.is_some(),
                None::<&str>,
            )?)
        }
        Line::Submenu(label, lines) => {
            let submenu = Submenu::new(app, escaped(label), true)?;
            for line in lines {
                submenu.append(&*build_item(app, line)?)?;
            }
            Box::new(submenu)
        }
    })
}

fn on_click(app: &AppHandle, click: Click) {
    let Ok(engine) = AppState::of(app).engine().cloned() else {
        return;
    };
    let app = app.clone();
    in_background(async move || {
        let _acting = engine.service.begin_acting().await;
        if let Some((title, body)) = perform(&app, &engine, click).await {
            notifications::show(
                &app,
                &Notification {
                    title: title.into(),
                    body,
                    opens: Destination::Agents,
                },
            );
        }
    });
}

/// If the click had no effect, returns the title and the body of a notification that says why.
async fn perform(
    app: &AppHandle,
    Engine { api, service }: &Engine,
    click: Click,
) -> Option<(&'static str, String)> {
    let options = calls::WindowOptions::default();
    match click {
        Click::Refresh { pane, agent } => {
            let request = ArmRequest {
                agent,
                ..ArmRequest::new(CycleMode::Refresh, Some(pane))
            };
            let error = api.call(calls::Arm { request, options }).await.err()?;
            return Some(("Not refreshed", error.to_string()));
        }
        Click::Sweep(kind) => {
            let request = SweepRequest {
                outdated: true,
                ..SweepRequest::new(kind)
            };
            return match api.call(calls::StartSweep { request, options }).await {
                Ok(started) => started
                    .chosen
                    .into_iter()
                    .find(Choice::is_machine)
                    .map(|missed| ("A machine was missed", missed.why)),
                Err(error) => Some(("Nothing was touched", error.to_string())),
            };
        }
        Click::Abort(id) => {
            let why = match api
                .call(calls::Abort {
                    selection: Selection::Id(id),
                })
                .await
            {
                Ok(outcomes) => outcomes.into_iter().find(|outcome| !outcome.ok)?.message,
                Err(error) => error.to_string(),
            };
            return Some(("Not aborted", why));
        }
        Click::Open(destination) => window::open(app, destination),
        Click::Relaunch => service.request_relaunch(),
        Click::Quit => AppState::of(app).quit.notify_one(),
    }
    None
}
