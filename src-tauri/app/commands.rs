//! The two Tauri commands, which are all that the window can ask for. Neither takes a program or a path.
//!
//! `engine` takes the engine's `WindowCall`. `app` takes an [`AppCall`], which is about the app itself.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use selfcycle_engine::api::calls::WindowCall;
use selfcycle_engine::api::{Api, Call, log};
use selfcycle_engine::fleet::Fleet;
use selfcycle_engine::service::{Destination, ServiceStatus};
use selfcycle_engine::{Config, ConfigEdit, Error, Failure, LogFilter, Result};
use serde::{Deserialize, Serialize};
use tauri::ipc::Invoke;
use tauri::{AppHandle, Manager};
use tauri_plugin_shell::ShellExt;
use tauri_plugin_shell::process::CommandEvent;
use ts_rs::TS;

use crate::roster_updates::RosterUpdate;
use crate::state::{AppState, Engine, in_background};
use crate::window;

type Reply = Result<serde_json::Value, Failure>;

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![engine, app]
}

#[tauri::command]
async fn engine(handle: AppHandle, request: WindowCall) -> Reply {
    let engine = AppState::of(&handle).engine()?.clone();
    // These change the list of panes, but touch nothing that the service watches.
    let changes_fleet = matches!(request, WindowCall::exempt(_) | WindowCall::forget_lost(_));
    reply_from_background(async move || {
        let reply = request.run(&engine.api).await;
        if changes_fleet {
            engine.service.refresh_fleet();
        }
        reply
    })
    .await
}

#[tauri::command]
async fn app(handle: AppHandle, request: AppCall) -> Reply {
    // A window that only says why the engine could not start must still close by its shortcut.
    if AppState::of(&handle).engine().is_err() && matches!(request, AppCall::close_window(_)) {
        window::close(&handle);
        return Ok(serde_json::Value::Null);
    }
    let engine = AppState::of(&handle).engine()?.clone();
    reply_from_background(async move || {
        request
            .run(&Host {
                app: handle,
                engine,
            })
            .await
    })
    .await
}

async fn reply_from_background(
    work: impl AsyncFnOnce() -> Result<serde_json::Value> + Send + 'static,
) -> Reply {
    match in_background(work).await {
        Ok(reply) => Ok(reply?),
        Err(panic) => Err(Failure {
            losses: Vec::new(),
            refusal: None,
            message: panic.to_string(),
        }),
    }
}

pub struct Host {
    app: AppHandle,
    engine: Engine,
}

impl Host {
    async fn call<Request: Call<Host>>(&self, request: Request) -> Result<Request::Reply> {
        request.run(self).await
    }
}

selfcycle_engine::calls! {
    /// The calls that only make sense in the app.
    enum AppCall for host: Host;

    /// The service's latest list of agents. Null until its first.
    roster(LatestRoster { known: Option<u32> }) -> Option<RosterUpdate> = {
        let roster = host.engine.service.state().fleet.as_ref().map(Fleet::roster);
        roster.map(|roster| AppState::of(&host.app).window().sent_rows.update(roster, known))
    };

    status(Status {}) -> ServiceStatus
        = host.engine.service.state().status.clone();

    /// The user's home folder, so that paths can be shown with `~`.
    home(Home {}) -> Option<PathBuf>
        = std::env::home_dir();

    settings(ReadSettings {}) -> Settings
        = read_settings(&host.engine.api)?;

    save_settings(SaveSettings { edits: Vec<ConfigEdit> }) -> ()
        = Config::edit(&host.engine.api.paths().config, &edits)?;

    /// Saves the matching events in the Downloads folder, and returns the file's path.
    export_log(ExportLog { filter: LogFilter }) -> PathBuf
        = export_log(host, filter).await?;

    /// What `selfcycle doctor` prints.
    doctor(Doctor {}) -> String
        = run_doctor(host).await?;

    relaunch(Relaunch {}) -> ()
        = host.engine.service.request_relaunch();

    /// What `save_view` last stored, which may be from another version of the app.
    saved_view(SavedView {}) -> Option<String>
        = AppState::of(&host.app).window().view.clone();

    /// `relaunch_blocker` is what the person is in the middle of, as words that can follow "waiting for".
    save_view(SaveView { view: String, relaunch_blocker: Option<String> }) -> () = {
        AppState::of(&host.app).window().view = Some(view);
        host.engine.service.set_relaunch_blocker(relaunch_blocker);
    };

    /// Where a click outside the window has asked the window to go. Each destination is returned once.
    take_destination(TakeDestination {}) -> Option<Destination>
        = AppState::of(&host.app).window().destination.take();

    close_window(CloseWindow {}) -> ()
        = window::close(&host.app);
}

#[derive(Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Settings {
    path: PathBuf,
    /// As saved in the file. While the file is broken, the values that the app is running with.
    values: Config,
    /// The names in `[checks]` and `[flags]`.
    checks: Vec<String>,
    flags: Vec<String>,
    has_alert_command: bool,
}

fn read_settings(api: &Api) -> Result<Settings> {
    let path = api.paths().config.clone();
    let values = Config::saved(&path).or_else(|_| api.config())?;
    Ok(Settings {
        path,
        checks: values.checks.keys().cloned().collect(),
        flags: values.flags.keys().cloned().collect(),
        has_alert_command: !values.alerts.command.is_empty(),
        values,
    })
}

async fn export_log(host: &Host, filter: LogFilter) -> Result<PathBuf> {
    let downloads = host
        .app
        .path()
        .download_dir()
        .ok()
        .filter(|folder| folder.is_dir());
    let now = jiff::Timestamp::now().as_millisecond();
    let path = downloads
        .or_else(std::env::home_dir)
        .unwrap_or_default()
        .join(log::local_time(now, "selfcycle-%Y-%m-%d-%H%M%S%.3f.log"));
    let cannot_write = |source| Error::Io {
        doing: format!("write {}", path.display()),
        source,
    };
    // Owner-only like the journal, since the log has drafts and screens.
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)
        .map_err(cannot_write)?;
    let mut output = BufWriter::new(file);
    log::write_text(&host.engine.api, filter, u32::MAX, &mut output).await?;
    output.flush().map_err(cannot_write)?;
    Ok(path)
}

/// Runs the command line, so that the report also shows whether that program is there and works.
async fn run_doctor(host: &Host) -> Result<String> {
    let program = host.engine.api.program().path();
    let cannot_run = |why: String| Error::Io {
        doing: format!("run {}", program.display()),
        source: io::Error::other(why),
    };
    let command = host
        .app
        .shell()
        .command(&program)
        .arg("doctor")
        .envs(selfcycle_engine::credentials())
        .envs(host.engine.api.ssh_environment().await);
    // The plugin's own `output` would add a line break after each chunk.
    let (mut events, _child) = command
        .set_raw_out(true)
        .spawn()
        .map_err(|error| cannot_run(error.to_string()))?;
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    while let Some(event) = events.recv().await {
        match event {
            CommandEvent::Stdout(chunk) => stdout.extend(chunk),
            CommandEvent::Stderr(chunk) => stderr.extend(chunk),
            _ => {}
        }
    }
    if stdout.is_empty() {
        return Err(cannot_run(String::from_utf8_lossy(&stderr).trim().into()));
    }
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use selfcycle_engine::api::typescript::Client;

    use super::*;

    #[test]
    fn export_bindings_of_the_apps_calls() {
        let mut client = Client::default();
        AppCall::describe(&mut client);
        client.export("app").unwrap();
    }
}
