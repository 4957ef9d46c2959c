//! The tray app. It holds no logic of its own, and quitting it never touches a cycle.

mod background;
mod commands;
mod notifications;
mod relaunch;
#[cfg(test)]
mod samples;
mod state;
mod tray;
mod window;

use std::process::ExitCode;

use clap::Parser;
use selfcycle_engine::{Config, Engine, Maintenance, Paths, Result, Role};
use tauri::async_runtime::block_on;
use tauri::{Manager, RunEvent};

use crate::relaunch::Handover;
use crate::state::State;

const BACKGROUND: &str = "--background";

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
    let args = Args::parse();
    let ended = if args.trial {
        block_on(open_engine())
            .map(drop)
            .map_err(|error| error.to_string())
    } else if let Some(started) = block_on(start(&args)).transpose() {
        run(started).map_err(|error| error.to_string())
    } else {
        println!(
            "Selfcycle is already running, and now has this terminal's access to cmux, if any."
        );
        Ok(())
    };
    ended
        .inspect_err(|error| eprintln!("selfcycle-app: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn open_engine() -> Result<Engine> {
    Engine::open(
        Paths::discover()?,
        selfcycle_engine::own_program()?.with_file_name("selfcycle"),
    )
    .await
}

struct Started {
    engine: &'static Engine,
    config: Config,
    duties: Maintenance<'static>,
    handover: Handover,
}

/// `None` if another app is running, and has been asked to show itself.
async fn start(args: &Args) -> Result<Option<Started>> {
    let engine: &'static Engine = Box::leak(Box::new(open_engine().await?));
    let seat = if args.relaunched {
        Some(engine.inherit_seat(Role::App)?)
    } else {
        engine.take_seat(Role::App).await?
    };
    let Some(seat) = seat else { return Ok(None) };
    let mut handover = match args.relaunched.then(|| Handover::take(engine)).flatten() {
        Some(handover) => handover,
        None => Handover::fresh(engine, !args.background).await?,
    };
    // A new journal begins with the news of the old one.
    if engine.ensure_journal_intact().is_err() || handover.notified > engine.last_event().await? {
        handover.notified = 0;
    }
    // The duties report a broken file, and relaunch us once it is mended.
    let config = engine.config().unwrap_or_default();
    Ok(Some(Started {
        engine,
        duties: Maintenance::new(engine, seat, config.clone())?,
        config,
        handover,
    }))
}

fn run(started: Result<Started>) -> tauri::Result<()> {
    let has_tray = started.is_ok();
    let app = tauri::Builder::default()
        .plugin(
            tauri_plugin_autostart::Builder::new()
                .arg(BACKGROUND)
                .build(),
        )
        .plugin(tauri_plugin_notification::init())
        .plugin(tauri_plugin_shell::init())
        .plugin(
            tauri_plugin_window_state::Builder::new()
                .with_state_flags(window::KEPT)
                .build(),
        )
        .on_window_event(window::on_event)
        .invoke_handler(commands::handler())
        .setup(|app| {
            match started {
                Ok(Started {
                    engine,
                    config,
                    duties,
                    handover,
                }) => {
                    let window_open = handover.window_open;
                    app.manage(State::new(Ok(engine), config, duties.nudge(), handover));
                    tray::create(app.handle())?;
                    background::start(app.handle(), engine, duties);
                    window::restore(app.handle(), window_open);
                }
                // Shown in the window, since there may be no terminal to print it in.
                Err(error) => {
                    app.manage(State::new(
                        Err(error),
                        Config::default(),
                        Default::default(),
                        Handover::default(),
                    ));
                    window::restore(app.handle(), true);
                }
            }
            Ok(())
        })
        .build(tauri::generate_context!())?;
    app.run(move |_app, event| match event {
        // With no code, it was only the last window that closed.
        RunEvent::ExitRequested {
            code: None, api, ..
        } if has_tray => api.prevent_exit(),
        #[cfg(target_os = "macos")]
        RunEvent::Reopen { .. } => window::open(_app, None),
        _ => {}
    });
    Ok(())
}
