//! Opening a pane, and starting its server if the server has gone.

use std::path::Path;

use selfcycle_system::process::Environment;

use super::creating::{
    Destination, LEAST_COLUMNS, LEAST_ROWS, NewPane, create, enlarge, find_session,
};
use super::{client, rebuilding, rebuilt};
use crate::address::TmuxPane;
use crate::new_server;
use crate::pane::{FormerPlace, MuxError};

const NEEDS_A_TERMINAL: &str = "\
    tmux is not running, and agents in a server that we start from here could not reach your \
    Keychain or Documents; start tmux in a terminal on this Mac, then restore";

pub async fn open_another(
    old: &TmuxPane,
    place: &FormerPlace<'_>,
    login: &Environment,
) -> Result<TmuxPane, MuxError> {
    let socket = &old.socket;
    let has_server = match find_session(socket, place.workspace).await {
        Err(MuxError::Gone(_)) if !new_server::may_start_here() => {
            return Err(MuxError::Gone(NEEDS_A_TERMINAL.into()));
        }
        answer => answer.is_ok(),
    };
    let mut placeholder = None;
    if !has_server {
        // A plugin may rebuild the old sessions as the server starts, so their names must stay free.
        let name = format!("selfcycle-{}", std::process::id());
        let new = NewPane {
            destination: Destination::Session { name: &name },
            folder: Path::new("/"),
            is_for_agent: true,
        };
        placeholder = Some(create(socket, new, login).await?);
        rebuilt::wait_for_plugin(socket, place).await;
    }
    let opened = reuse_or_create(old, place, login).await;
    if let Some(placeholder) = placeholder {
        let _ = client::write(socket, &[&["kill-pane", "-t", &placeholder.id]], "").await;
    }
    opened
}

async fn reuse_or_create(
    old: &TmuxPane,
    place: &FormerPlace<'_>,
    login: &Environment,
) -> Result<TmuxPane, MuxError> {
    if !(place.still_needs_pane)() {
        return Err(MuxError::Gone("its program is running again".into()));
    }
    if let Some(pane) = rebuilt::unused_pane(old, place).await {
        rebuilding::build_other_windows(old, place, login).await?;
        return Ok(pane);
    }
    if let Some(pane) = rebuilding::pane_for(old, place, login).await? {
        return Ok(pane);
    }
    let session = find_session(&old.socket, place.workspace).await;
    let destination = match session.unwrap_or_default() {
        Some(session_id) => Destination::Window { session_id },
        None => Destination::Session {
            name: place.workspace,
        },
    };
    let new = NewPane {
        destination,
        folder: place.folder,
        is_for_agent: true,
    };
    let pane = create(&old.socket, new, login).await?;
    enlarge(&pane, LEAST_COLUMNS, LEAST_ROWS).await?;
    Ok(pane)
}
