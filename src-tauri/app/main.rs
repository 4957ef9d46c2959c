//! The window. It holds no logic of its own, and quitting it never touches a cycle.

mod commands;

use std::time::{Duration, Instant};

use selfcycle_engine::{Engine, Paths};
use tauri::{AppHandle, Emitter, Manager};

use crate::commands::Backend;

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const RECOVER_EVERY: Duration = Duration::from_secs(5);

fn main() -> tauri::Result<()> {
    tauri::Builder::default()
        // A failure is shown in the window, since there may be no terminal to print it in.
        .manage(Backend(tauri::async_runtime::block_on(open())))
        .setup(|app| {
            tauri::async_runtime::spawn(follow_journal(app.handle().clone()));
            Ok(())
        })
        .invoke_handler(tauri::generate_handler![
            commands::list,
            commands::cycles,
            commands::events,
            commands::arm,
            commands::abort,
            commands::proceed,
        ])
        .run(tauri::generate_context!())
}

async fn open() -> selfcycle_engine::Result<Engine> {
    let app = selfcycle_engine::own_program()?;
    Engine::open(Paths::discover()?, app.with_file_name("selfcycle")).await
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
