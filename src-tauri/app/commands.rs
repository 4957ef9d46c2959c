//! Everything that the window may ask for. It can run no program and name no file.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use selfcycle_engine::{
    Armed, Chain, CheckpointSummary, Choice, Config, ConfigEdit, CycleSummary, Error, Event,
    Failure, Fleet, Level, Message, Outcome, Request, Selection, SetupReport, SetupState, Span,
    SweepRequest, SweepSummary,
};
use serde::Serialize;
use tauri::ipc::Invoke;
use tauri::{AppHandle, Manager, WebviewWindow};
use tauri_plugin_shell::ShellExt;
use tauri_plugin_shell::process::CommandEvent;
use ts_rs::TS;

use crate::state::AppStatus;
use crate::window::Destination;

const CYCLES_SHOWN: u32 = 300;
const SWEEPS_SHOWN: u32 = 5;

type Reply<T> = Result<T, Failure>;
type State<'a> = tauri::State<'a, crate::state::State>;

pub fn handler() -> impl Fn(Invoke) -> bool {
    tauri::generate_handler![
        fleet,
        screen,
        focus,
        cycles,
        cycle,
        events,
        arm,
        abort,
        proceed,
        sweeps,
        choose,
        sweep,
        forget_lost,
        exempt,
        checkpoints,
        chains,
        messages,
        stop_chain,
        setup_state,
        setup,
        export_log,
        settings,
        save_settings,
        doctor,
        standing,
        relaunch,
        recall,
        remember,
        destination,
        close,
    ]
}

#[tauri::command]
fn fleet(state: State<'_>) -> Reply<Option<Fleet>> {
    state.engine().map(|_| state.shared().fleet.clone())
}

#[tauri::command]
async fn screen(state: State<'_>, pane: String) -> Reply<String> {
    Ok(state.engine()?.screen(Some(&pane)).await?)
}

#[tauri::command]
async fn focus(state: State<'_>, pane: String) -> Reply<String> {
    Ok(state.engine()?.focus(Some(&pane)).await?)
}

#[tauri::command]
async fn cycles(state: State<'_>, pane: Option<String>) -> Reply<Vec<CycleSummary>> {
    Ok(state
        .engine()?
        .cycles(pane.as_deref(), CYCLES_SHOWN)
        .await?)
}

#[tauri::command]
async fn cycle(state: State<'_>, cycle: String) -> Reply<CycleSummary> {
    Ok(state.engine()?.cycle(&cycle).await?)
}

#[tauri::command]
async fn events(
    state: State<'_>,
    cycle: Option<String>,
    after: i64,
    before: Option<i64>,
    most: u32,
) -> Reply<Vec<Event>> {
    Ok(state
        .engine()?
        .events(
            &Span {
                cycle: cycle.as_deref(),
                after,
                before,
                notices: false,
            },
            most,
        )
        .await?)
}

#[tauri::command]
async fn arm(state: State<'_>, request: Request) -> Reply<Armed> {
    Ok(state.engine()?.arm(&state.config, &request).await?)
}

#[tauri::command]
async fn abort(state: State<'_>, cycle: String) -> Reply<Vec<Outcome>> {
    Ok(state.engine()?.abort(&Selection::Cycle(cycle)).await?)
}

#[tauri::command]
async fn proceed(state: State<'_>, cycle: String) -> Reply<Vec<Outcome>> {
    Ok(state.engine()?.proceed(&Selection::Cycle(cycle)).await?)
}

#[tauri::command]
async fn sweeps(state: State<'_>) -> Reply<Vec<SweepSummary>> {
    Ok(state.engine()?.sweeps(SWEEPS_SHOWN).await?)
}

#[tauri::command]
async fn choose(state: State<'_>, request: SweepRequest) -> Reply<Vec<Choice>> {
    Ok(state.engine()?.choose(&request).await?)
}

#[tauri::command]
async fn sweep(state: State<'_>, request: SweepRequest) -> Reply<Option<String>> {
    Ok(state.engine()?.sweep(&state.config, &request).await?.0)
}

#[tauri::command]
async fn forget_lost(state: State<'_>, sessions: Vec<String>) -> Reply<()> {
    state.engine()?.forget_lost(Some(&sessions)).await?;
    state.nudge_fleet.notify_one();
    Ok(())
}

#[tauri::command]
async fn exempt(state: State<'_>, pane: String, exempt: bool) -> Reply<()> {
    state.engine()?.exempt(Some(&pane), exempt).await?;
    state.nudge_fleet.notify_one();
    Ok(())
}

#[tauri::command]
async fn checkpoints(state: State<'_>, pane: String) -> Reply<Vec<CheckpointSummary>> {
    Ok(state.engine()?.checkpoints(Some(&pane)).await?)
}

#[tauri::command]
async fn chains(state: State<'_>) -> Reply<Vec<Chain>> {
    Ok(state.engine()?.chains().await?)
}

#[tauri::command]
async fn messages(state: State<'_>, session: String) -> Reply<Vec<Message>> {
    Ok(state.engine()?.messages(&session).await?)
}

#[tauri::command]
async fn stop_chain(state: State<'_>, session: String) -> Reply<()> {
    Ok(state.engine()?.stop_chain(&session).await?)
}

#[tauri::command]
async fn setup_state(state: State<'_>) -> Reply<SetupState> {
    Ok(state.engine()?.setup_state()?)
}

#[tauri::command]
async fn setup(state: State<'_>, remove: bool) -> Reply<SetupReport> {
    let engine = state.engine()?;
    Ok(if remove {
        engine.remove_setup().await
    } else {
        engine.setup().await
    }?)
}

/// Saves what `selfcycle logs` prints for the same filter, and returns where.
#[tauri::command]
async fn export_log(
    app: AppHandle,
    pane: Option<String>,
    level: Level,
    text: String,
) -> Reply<String> {
    let mut args = vec![
        "logs".into(),
        format!("--limit={}", u32::MAX),
        format!("--level={level}"),
        format!("--grep={text}"),
    ];
    args.extend(pane.map(|pane| format!("--pane={pane}")));
    let printed = run_cli(&app, &args).await?;
    let folder = app
        .path()
        .download_dir()
        .ok()
        .filter(|folder| folder.is_dir())
        .or_else(std::env::home_dir);
    let now = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system());
    let name = now
        .strftime("selfcycle-%Y-%m-%d-%H%M%S%.3f.log")
        .to_string();
    let path = folder.unwrap_or_default().join(name);
    // It has drafts and screens, as the journal does.
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path);
    let written = file.and_then(|mut file| file.write_all(printed.as_bytes()));
    written.map_err(|source| Error::Io {
        doing: format!("write {}", path.display()),
        source,
    })?;
    Ok(path.display().to_string())
}

/// By the command line, so that it also shows whether that is there and works.
#[tauri::command]
async fn doctor(app: AppHandle) -> Reply<String> {
    run_cli(&app, &["doctor".into()]).await
}

async fn run_cli(app: &AppHandle, args: &[String]) -> Reply<String> {
    let program = crate::state::State::of(app).engine()?.program();
    let failed = |why: String| Error::Io {
        doing: format!("run {}", program.display()),
        source: std::io::Error::other(why),
    };
    let command = app
        .shell()
        .command(&program)
        .args(args)
        .envs(selfcycle_engine::credentials());
    // The plugin's own `output` would add a line break after each chunk.
    let (mut events, _child) = command
        .set_raw_out(true)
        .spawn()
        .map_err(|error| failed(error.to_string()))?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    while let Some(event) = events.recv().await {
        match event {
            CommandEvent::Stdout(chunk) => stdout.extend(chunk),
            CommandEvent::Stderr(chunk) => stderr.extend(chunk),
            _ => {}
        }
    }
    if stdout.is_empty() {
        return Err(failed(String::from_utf8_lossy(&stderr).trim().into()).into());
    }
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

#[derive(Serialize, TS)]
#[ts(export)]
struct Settings {
    path: String,
    /// As saved. While the file is broken, those that the app runs on.
    values: Config,
}

#[tauri::command]
fn settings(state: State<'_>) -> Reply<Settings> {
    let path = &state.engine()?.paths().config;
    Ok(Settings {
        path: path.display().to_string(),
        values: Config::saved(path).unwrap_or_else(|_| state.config.clone()),
    })
}

#[tauri::command]
async fn save_settings(state: State<'_>, edits: Vec<ConfigEdit>) -> Reply<()> {
    Ok(Config::edit(&state.engine()?.paths().config, &edits).map_err(Error::from)?)
}

#[tauri::command]
fn standing(state: State<'_>) -> AppStatus {
    state.shared().standing.clone()
}

#[tauri::command]
fn relaunch(state: State<'_>) {
    state.ask_relaunch();
}

#[tauri::command]
fn recall(state: State<'_>) -> Option<String> {
    state.shared().view.clone()
}

#[tauri::command]
fn remember(state: State<'_>, view: String, occupied: Option<String>) {
    let mut shared = state.shared();
    shared.view = Some(view);
    if std::mem::replace(&mut shared.occupied, occupied) != shared.occupied {
        state.nudge_duties.notify_one();
    }
}

#[tauri::command]
fn destination(state: State<'_>) -> Option<Destination> {
    state.shared().destination.take()
}

#[tauri::command]
fn close(window: WebviewWindow) {
    let _ = window.close();
}
