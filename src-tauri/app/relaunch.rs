//! Replacing this process with a new one, which carries on where it left off.

use std::io::{
    Write, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use selfcycle_engine::{Engine, Level, Maintenance, Result};
use serde::{Deserialize, Serialize};
use tauri::{AppHandle, Manager};
use tauri_plugin_window_state::AppHandleExt;
use tokio::time::timeout;

use crate::state::State;
use crate::window;

const STARTS_WITHIN: Duration = Duration::from_secs(20);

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
        Ok(Handover {
            window_open,
            view: None,
            notified: engine.last_event().await?,
        })
    }

    pub fn take(engine: &Engine) -> Option<Handover> {
        let text = std::fs::read(file(engine)).ok()?;
        let _ = std::fs::remove_file(file(engine));
        serde_json::from_slice(&text).ok()
    }

    fn leave(&self, engine: &Engine) -> io::Result<()> {
        let mut options = std::fs::File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options
            .open(file(engine))?
            .write_all(&serde_json::to_vec(self)?)
    }
}

/// Returns only if this process goes on: with `Ok` if a signal has told it to end instead.
pub async fn now(
    app: &AppHandle,
    engine: &Engine,
    duties: &mut Maintenance<'_>,
    why: &str,
) -> io::Result<()> {
    let (state, program) = (State::of(app), tried_program(app).await?);
    let (_acting, notified) = (state.acting.write().await, state.notified.lock().await);
    if duties.has_ended().await {
        return Ok(());
    }
    let view = state.shared().view.clone();
    Handover {
        window_open: window::is_open(app),
        view,
        notified: *notified,
    }
    .leave(engine)?;
    let mut successor = Command::new(program);
    // launchd and a closing terminal both end the whole group of a process that exits.
    duties
        .seat
        .hand_to(successor.arg("--relaunched").process_group(0))?;
    duties
        .note(Level::Info, &format!("is relaunching, because {why}"))
        .await;
    let _ = app.save_window_state(window::KEPT);
    app.cleanup_before_exit();
    let started = successor.spawn();
    if let Err(error) = &started {
        duties
            .note(
                Level::Error,
                &format!("could not start its successor: {error}"),
            )
            .await;
    }
    std::process::exit(started.is_err().into());
}

/// After the cleanup there is no way back, so the program has to be seen to start before it.
async fn tried_program(app: &AppHandle) -> io::Result<PathBuf> {
    // As it was at our start: once the file is replaced, the system names it as deleted.
    let program = tauri::process::current_binary(&app.env())?;
    let mut trial = tokio::process::Command::new(&program);
    let why = match timeout(
        STARTS_WITHIN,
        trial.arg("--trial").kill_on_drop(true).output(),
    )
    .await
    {
        Ok(Ok(output)) if output.status.success() => return Ok(program),
        Ok(Ok(output)) => format!(
            "{} {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        ),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it took over {} s", STARTS_WITHIN.as_secs()),
    };
    Err(io::Error::other(format!(
        "{} does not start ({})",
        program.display(),
        why.trim_end()
    )))
}
