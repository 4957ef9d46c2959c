//! Replacing this process with a new one, which carries on where it left off.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Command;

use selfcycle_engine::{Duties, Engine, Level, Result, Span};
use serde::{Deserialize, Serialize};
use tauri::{AppHandle, Manager};
use tauri_plugin_window_state::AppHandleExt;

use crate::state::State;
use crate::window;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    pub window_open: bool,
    pub view: Option<String>,
    /// The last event that was notified.
    pub notified: i64,
}

fn file(engine: &Engine) -> PathBuf {
    engine.paths().state.join("handover.json")
}

impl Handover {
    /// With no app running, the watchdogs have told of everything so far.
    pub async fn fresh(engine: &Engine, window_open: bool) -> Result<Handover> {
        let notified = engine.events(&Span::default(), 1).await?.first().map_or(0, |last| last.id);
        Ok(Handover { window_open, view: None, notified })
    }

    pub fn take(engine: &Engine) -> Option<Handover> {
        let text = std::fs::read(file(engine)).ok()?;
        let _ = std::fs::remove_file(file(engine));
        serde_json::from_slice(&text).ok()
    }

    fn leave(&self, engine: &Engine) -> io::Result<()> {
        let mut options = std::fs::File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(file(engine))?.write_all(&serde_json::to_vec(self)?)
    }
}

/// Returns only if the app could not be replaced, and is still running.
pub async fn now(app: &AppHandle, engine: &Engine, duties: &Duties<'_>, why: &str) {
    if !duties.may_relaunch().await {
        return;
    }
    let state = State::of(app);
    let notified = state.notified.lock().await;
    let handover = Handover {
        window_open: window::is_open(app),
        view: state.shared().view.clone(),
        notified: *notified,
    };
    let mut successor = match successor(app, duties).await.and_then(|it| handover.leave(engine).map(|()| it))
    {
        Ok(successor) => successor,
        Err(error) => {
            return duties.note(Level::Error, &format!("cannot relaunch, and stays as it is: {error}")).await;
        }
    };
    duties.note(Level::Info, &format!("is relaunching, because {why}")).await;
    let _ = app.save_window_state(window::KEPT);
    app.cleanup_before_exit();
    let started = successor.spawn();
    if let Err(error) = &started {
        duties.note(Level::Error, &format!("could not start its successor: {error}")).await;
    }
    std::process::exit(started.is_err().into());
}

/// After the cleanup there is no way back, so the program has to be seen to start before it.
async fn successor(app: &AppHandle, duties: &Duties<'_>) -> io::Result<Command> {
    // As it was at our start: once the file is replaced, the system names it as deleted.
    let program = tauri::process::current_binary(&app.env())?;
    let named = |error: String| io::Error::other(format!("{} does not start ({error})", program.display()));
    let tried = tokio::process::Command::new(&program).arg("--version").output().await;
    let status = tried.map_err(|error| named(error.to_string()))?.status;
    if !status.success() {
        return Err(named(status.to_string()));
    }
    let mut command = Command::new(&program);
    duties.seat.hand_to(command.arg("--relaunched"))?;
    Ok(command)
}
