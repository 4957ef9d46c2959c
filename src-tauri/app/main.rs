//! The window. It holds no logic of its own, and quitting it never touches a cycle.

mod commands;
mod instance;

use std::time::{Duration, Instant};

use selfcycle_engine::{AppLink, Engine, Paths};
use tauri::{AppHandle, Emitter, Manager};

use crate::commands::Backend;

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const RECOVER_EVERY: Duration = Duration::from_secs(5);

fn main() -> tauri::Result<()> {
    // A failure is shown in the window, since there may be no terminal to print it in.
    let (engine, link) = match tauri::async_runtime::block_on(open()) {
        Ok((_, None)) => {
            println!("Selfcycle is already running, and now has this terminal's access to cmux, if any.");
            return Ok(());
        }
        Ok((engine, link)) => (Ok(engine), link),
        Err(error) => (Err(error), None),
    };
    tauri::Builder::default()
        .manage(Backend(engine))
        .setup(|app| {
            if let Some(link) = link {
                tauri::async_runtime::spawn(instance::serve(app.handle().clone(), link));
            }
            let handle = app.handle().clone();
            tauri::async_runtime::spawn(selfcycle_engine::follow_panes(move || {
                _ = handle.emit("panes-changed", ())
            }));
            tauri::async_runtime::spawn(follow_journal(app.handle().clone()));
            Ok(())
        })
        .invoke_handler(tauri::generate_handler![
            commands::list,
            commands::cycles,
            commands::events,
            commands::arm,
            commands::focus,
            commands::abort,
            commands::proceed,
        ])
        .run(tauri::generate_context!())
}

async fn open() -> selfcycle_engine::Result<(Engine, Option<AppLink>)> {
    let app = selfcycle_engine::own_program()?;
    let engine = Engine::open(Paths::discover()?, app.with_file_name("selfcycle")).await?;
    let link = engine.become_app().await?;
    Ok((engine, link))
}

async fn follow_journal(app: AppHandle) {
    let Backend(Ok(engine)) = app.state::<Backend>().inner() else { return };
    let (changes, mut recovery_due) = (engine.changes(), Instant::now());
    loop {
        if Instant::now() >= recovery_due {
            if let Err(error) = engine.recover().await {
                tracing::error!("the app could not recover cycles: {error}");
            }
            recovery_due = Instant::now() + RECOVER_EVERY;
        }
        // Fails only when the window has gone.
        let _ = app.emit("journal-changed", ());
        changes.wait(RECOVER_EVERY).await;
    }
}
