//! What the window may ask of the engine.

use selfcycle_engine::{Armed, CycleSummary, Engine, Event, Failure, Fleet, Outcome, Request, Selection};
use tauri::State;

const CYCLES_SHOWN: u32 = 100;
const EVENTS_SHOWN: u32 = 2000;

type Reply<T> = Result<T, Failure>;

pub struct Backend(pub selfcycle_engine::Result<Engine>);

impl Backend {
    fn engine(&self) -> Reply<&Engine> {
        self.0.as_ref().map_err(Failure::from)
    }
}

#[tauri::command]
pub async fn list(backend: State<'_, Backend>) -> Reply<Fleet> {
    Ok(backend.engine()?.list().await)
}

#[tauri::command]
pub async fn cycles(backend: State<'_, Backend>) -> Reply<Vec<CycleSummary>> {
    Ok(backend.engine()?.cycles(None, CYCLES_SHOWN).await?)
}

#[tauri::command]
pub async fn events(backend: State<'_, Backend>, cycle: String, after: i64) -> Reply<Vec<Event>> {
    Ok(backend.engine()?.events(Some(&cycle), after, EVENTS_SHOWN).await?)
}

#[tauri::command]
pub async fn arm(backend: State<'_, Backend>, request: Request) -> Reply<Armed> {
    let engine = backend.engine()?;
    Ok(engine.arm(&engine.config()?, &request).await?)
}

#[tauri::command]
pub async fn focus(backend: State<'_, Backend>, pane: String) -> Reply<String> {
    Ok(backend.engine()?.focus(Some(&pane)).await?)
}

#[tauri::command]
pub async fn abort(backend: State<'_, Backend>, cycle: String) -> Reply<Vec<Outcome>> {
    Ok(backend.engine()?.abort(&Selection::Cycle(cycle)).await?)
}

#[tauri::command]
pub async fn proceed(backend: State<'_, Backend>, cycle: String) -> Reply<Vec<Outcome>> {
    Ok(backend.engine()?.proceed(&Selection::Cycle(cycle)).await?)
}
