//! Replacing this process with a new one, which carries on where this one left off.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use selfcycle_engine::run::spawner::Program;
use selfcycle_engine::service::instance::InstanceLock;
use selfcycle_engine::{Level, Paths, private_variables};
use serde::{Deserialize, Serialize};
use tauri::AppHandle;
use tauri_plugin_window_state::AppHandleExt;

use crate::notifications::StillOpen;
use crate::state::Engine;
use crate::window;

const TRIAL_TIMEOUT: Duration = Duration::from_secs(20);

/// What the next process needs to show the same window.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    pub window_open: bool,
    pub view: Option<String>,
    pub notifications: StillOpen,
}

fn handover_file(paths: &Paths) -> PathBuf {
    paths.state.join("handover.json")
}

impl Handover {
    /// Reads the file that our predecessor left, and removes it.
    pub fn take(paths: &Paths) -> Option<Handover> {
        let text = std::fs::read(handover_file(paths)).ok()?;
        let _ = std::fs::remove_file(handover_file(paths));
        serde_json::from_slice(&text).ok()
    }

    /// What an app that quits leaves for its next start: only the text that the person has not sent.
    pub fn of_drafts(view: &str) -> Option<Handover> {
        let view: serde_json::Value = serde_json::from_str(view).ok()?;
        let prompts = view["prompts"].as_object()?;
        prompts
            .values()
            .any(|prompt| prompt != "")
            .then(|| Handover {
                view: Some(serde_json::json!({ "prompts": prompts }).to_string()),
                ..Handover::default()
            })
    }

    pub fn save(&self, paths: &Paths) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options
            .open(handover_file(paths))?
            .write_all(&serde_json::to_vec(self)?)
    }
}

/// Read at the start. Once an upgrade has replaced the file, the system reports our own as deleted.
pub static OWN_PROGRAM: LazyLock<Option<Program>> = LazyLock::new(|| Program::own().ok());

pub fn program() -> io::Result<&'static Path> {
    let program = OWN_PROGRAM.as_ref().ok_or(io::ErrorKind::NotFound)?;
    Ok(program.original_path())
}

/// Once Tauri has cleaned up there is no way back, so the new program must first be seen to start.
pub async fn check_successor() -> Result<(), String> {
    let program = program().map_err(|error| error.to_string())?;
    let trial = tokio::process::Command::new(program)
        .arg("--trial")
        .kill_on_drop(true)
        .output();
    let why = match tokio::time::timeout(TRIAL_TIMEOUT, trial).await {
        Ok(Ok(output)) if output.status.success() => return Ok(()),
        Ok(Ok(output)) => format!(
            "{} {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        ),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it took over {} s", TRIAL_TIMEOUT.as_secs()),
    };
    Err(format!(
        "{} does not start ({})",
        program.display(),
        why.trim_end()
    ))
}

pub async fn start_successor_and_exit(app: &AppHandle, engine: &Engine, instance: InstanceLock) {
    let _ = app.save_window_state(window::SAVED_STATE);
    app.cleanup_before_exit();
    let started = program().and_then(|program| {
        let mut successor = Command::new(program);
        // When a process exits, launchd or a closing terminal may end its whole process group.
        successor.arg("--relaunched").process_group(0);
        // The successor would take them for the person's own.
        private_variables::remove_from(&mut successor);
        instance.hand_to(&mut successor);
        successor.spawn()
    });
    if let Err(error) = &started {
        engine
            .service
            .note(
                Level::Error,
                &format!("could not start its successor: {error}"),
            )
            .await;
    }
    std::process::exit(if started.is_ok() { 0 } else { 1 });
}
