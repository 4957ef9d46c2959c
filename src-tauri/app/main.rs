//! The tray app. It shows what the engine's service knows, and passes clicks on to the engine's API.
//!
//! Quitting the app never touches a cycle.

mod commands;
mod frontend;
mod memory;
mod notifications;
mod relaunch;
mod roster_updates;
mod state;
mod tray;
mod window;

use std::io::Write;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::Parser;
use selfcycle_engine::api::{Api, ServiceStart};
use selfcycle_engine::run::spawner::Program;
use selfcycle_engine::service::instance::InstanceLock;
use selfcycle_engine::{Paths, Result, Role};
use tauri::async_runtime::block_on;
use tauri::{AppHandle, Manager, RunEvent};

use self::relaunch::Handover;
use self::state::{AppState, Engine};

/// Selfcycle's tray icon and window. The command line is `selfcycle`.
#[derive(Parser)]
#[command(name = "selfcycle-app", version)]
struct Args {
    /// Start in the tray, with no window
    #[arg(long)]
    background: bool,
    /// Take over from the process that started this one
    #[arg(long, hide = true)]
    relaunched: bool,
    /// Open the journal, and exit
    #[arg(long, hide = true)]
    trial: bool,
}

fn main() -> ExitCode {
    // SAFETY: this is the first thing that the process does.
    unsafe { memory::draw_without_opengl() };
    let args = Args::parse();
    LazyLock::force(&relaunch::OWN_PROGRAM);
    let outcome = if args.trial {
        block_on(open_api())
            .map(drop)
            .map_err(|error| error.to_string())
    } else if let Some(started) = block_on(start(&args)).transpose() {
        run(started, !args.background && !args.relaunched).map_err(|error| error.to_string())
    } else {
        let _ = writeln!(
            std::io::stdout(),
            "Selfcycle is already running, and now has this terminal's access to cmux, if any."
        );
        Ok(())
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "selfcycle-app: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn open_api() -> Result<Api> {
    let program = Program::beside_own()?;
    program.make_every_fork();
    Api::open(Paths::discover()?, program).await
}

struct Started {
    engine: Engine,
    instance: InstanceLock,
    handover: Handover,
}

/// Returns `None` if another app is running. That app has then been asked to show itself.
async fn start(args: &Args) -> Result<Option<Started>> {
    let api = open_api().await?;
    // The service reports a broken config file, and relaunches us once the file is mended.
    let config = api.config().unwrap_or_default();
    let start = if args.relaunched {
        ServiceStart::Relaunched
    } else {
        ServiceStart::Fresh
    };
    let Some((service, instance)) = api.claim_service(Role::App, start, config).await? else {
        return Ok(None);
    };
    let handover = match Handover::take(api.paths()) {
        Some(predecessors) if args.relaunched => predecessors,
        left => Handover {
            window_open: !args.background,
            view: left.and_then(|left| left.view),
            ..Handover::default()
        },
    };
    Ok(Some(Started {
        engine: Engine { api, service },
        instance,
        handover,
    }))
}

/// Only a person's own start `takes_focus` from the terminal.
fn run(started: Result<Started>, takes_focus: bool) -> tauri::Result<()> {
    let has_tray = started.is_ok();
    let builder = tauri::Builder::default();
    #[cfg(target_os = "macos")]
    let builder = builder.activate_ignoring_other_apps(takes_focus);
    let app = builder
        .plugin(tauri_plugin_shell::init())
        .plugin(
            tauri_plugin_window_state::Builder::new()
                .with_state_flags(window::SAVED_STATE)
                .build(),
        )
        .on_window_event(window::on_event)
        .on_window_event(memory::relaunch_if_window_stays_closed)
        .invoke_handler(commands::handler())
        .setup(move |app| Ok(set_up(app.handle(), started, takes_focus)?))
        .build(tauri::generate_context!())?;
    window::start_outside_dock(app).run(move |_app, event| match event {
        // With no exit code, this only means that the last window has closed.
        RunEvent::ExitRequested {
            code: None, api, ..
        } if has_tray => api.prevent_exit(),
        #[cfg(target_os = "macos")]
        RunEvent::Reopen { .. } => window::open(_app, None),
        _ => {}
    });
    Ok(())
}

fn set_up(app: &AppHandle, started: Result<Started>, takes_focus: bool) -> tauri::Result<()> {
    match started {
        Ok(Started {
            engine,
            instance,
            handover,
        }) => {
            app.manage(AppState::new(Ok(engine.clone()), handover.view));
            tray::create(app)?;
            notifications::set_up(app, engine.api.paths(), handover.notifications);
            frontend::start_service(app, engine, instance);
            window::restore(app, handover.window_open, takes_focus);
            memory::shrink_once_started(app);
        }
        // The window shows the error, since there may be no terminal to print it in.
        Err(error) => {
            app.manage(AppState::new(Err(error.into()), None));
            window::restore(app, true, takes_focus);
        }
    }
    Ok(())
}
