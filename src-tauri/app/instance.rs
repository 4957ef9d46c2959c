//! What other processes ask of the one running app.

use std::path::Path;
use std::process::Command;

use selfcycle_engine::{AppLink, Ask};
use tauri::{AppHandle, Emitter, Manager};

pub async fn serve(app: AppHandle, link: AppLink) {
    loop {
        match (link.next().await, tauri::process::current_binary(&app.env())) {
            (Ask::Show, _) => show(&app),
            (Ask::Relaunch, Ok(program)) if program.is_file() => return relaunch(&app, link, &program),
            (Ask::Relaunch, _) => tracing::error!("the app cannot relaunch, because its program is gone"),
        }
    }
}

/// Each of these fails only when the window has gone.
fn show(app: &AppHandle) {
    // The caller may have brought access to cmux.
    let _ = app.emit("panes-changed", ());
    for window in app.webview_windows().values() {
        let _ = window.unminimize().and_then(|()| window.set_focus());
    }
}

fn relaunch(app: &AppHandle, link: AppLink, program: &Path) {
    app.cleanup_before_exit();
    let started = Command::new(program).envs(link.hand_on()).spawn();
    if let Err(error) = &started {
        tracing::error!("the app could not start {}: {error}", program.display());
    }
    std::process::exit(started.is_err().into());
}
