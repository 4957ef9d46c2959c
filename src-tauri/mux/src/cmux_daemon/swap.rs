//! The daemon cannot respawn a terminal, so we open a new terminal in the old terminal's place.
//!
//! We never call `terminal.close`. If a closed terminal has a notification, the daemon does not
//! start again, and an exiting agent's hook can post one at any moment. A terminal whose process
//! exits is safe, so we hang up on the old terminal instead.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use selfcycle_system::pause_point;
use selfcycle_system::process::{ProcessId, ProcessTable};
use serde_json::json;

use super::connection::{Connection, Fault, unless_gone};
use super::lineage::{Lineage, Replaced};
use super::session::{self, Occupant, Split, Tab, Terminal, WorkspaceScreen};
use super::sockets;
use crate::pane::MuxError;
use crate::retry::retried;

const POLL_INTERVAL: Duration = Duration::from_millis(3);
/// The daemon starts a terminal's command some milliseconds before it gives the terminal its tab.
const TAB_DUE: Duration = Duration::from_secs(4);
/// cmux's own close allows a terminal's program as long.
const HANG_UP_LIMIT: Duration = Duration::from_millis(500);

/// Why the terminal cannot be swapped.
pub fn obstacle(terminal: &Terminal) -> Option<&'static str> {
    match terminal.tab_ids.len() {
        0 => Some("its terminal has no tab, so a new one would have no place; open it in cmux"),
        1 => None,
        _ => Some("its terminal is in several tabs, and a new one would be in one; close the rest"),
    }
}

/// The watchdog's part: opens the pane's next terminal, and has it take the old terminal's place.
pub async fn replace_terminal(
    socket: &Path,
    pane: &str,
    command: &[String],
    folder: &Path,
) -> Result<(), MuxError> {
    let connection = &mut Connection::open(socket).await?;
    let old = session::occupant(connection, pane).await?;
    if let Some(why) = obstacle(&old.terminal) {
        return Err(MuxError::Unresponsive(why.into()));
    }
    let tab = read_tab(connection, &old.terminal.tab_ids[0]).await?;
    let lineage = old.lineage.next(Replaced {
        tab: tab.id,
        tab_index: tab.index,
        process: old.root.and_then(first_process),
    });
    let mut params = json!({
        "pane": tab.split_id,
        "cwd": folder.to_string_lossy(),
        "argv": lineage.argv(command),
        "cols": old.terminal.cols,
        "rows": old.terminal.rows,
    });
    if let Some(name) = tab.name {
        params["name"] = name.into();
    }
    connection.write("pane.run", params).await?;
    pause_point::reach_after_another("swap-opened").await;
    let new = session::occupant(connection, pane).await?;
    if new.lineage == lineage {
        take_tabs_place(connection, &new).await?;
        hang_up(&lineage);
    }
    Ok(())
}

/// The launcher's part, from inside the new terminal. It repeats the watchdog's steps, so that
/// either may die at any step.
pub async fn finish(socket: &Path) -> Result<(), MuxError> {
    let Some(own) = Lineage::own() else {
        return Ok(());
    };
    let placed = retried(|| async {
        let connection = &mut Connection::open(socket).await?;
        match wait_for_tab(connection, &own).await? {
            Some(new) => take_tabs_place(connection, &new).await?,
            None => end_own_terminal(),
        }
        Ok(())
    })
    .await;
    // Also with no daemon. The old shell must not go on to its next command once the agent stops.
    hang_up(&own);
    placed
}

/// For the launcher, once the agent has stopped. A script that outlived the hang-up could start another agent.
pub async fn end_replaced_terminal() {
    let Some(process) = Lineage::own().and_then(|own| own.replaced?.process) else {
        return;
    };
    let began = Instant::now();
    while process.is_alive() && began.elapsed() < HANG_UP_LIMIT {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    process.signal(Signal::KILL);
}

/// Moves the new terminal's tab to where the old tab is or was, and returns the old tab if it is open.
pub async fn move_tab(connection: &mut Connection, new: &Occupant) -> Result<Option<Tab>, Fault> {
    let (Some(new_tab), Some(replaced)) = (new.terminal.tab_ids.first(), &new.lineage.replaced)
    else {
        return Ok(None);
    };
    let old_tab = unless_gone(read_tab(connection, &replaced.tab).await)?;
    let (split, index) = match &old_tab {
        // Behind, because a viewer whose tab closes is shown the next tab.
        Some(old_tab) => (old_tab.split_id.clone(), old_tab.index + 1),
        None => (
            read_tab(connection, new_tab).await?.split_id,
            replaced.tab_index,
        ),
    };
    let split: Split = connection
        .read("pane.get", json!({ "pane": split }))
        .await?;
    let screen: WorkspaceScreen = connection
        .read("screen.get", json!({ "screen": split.screen_id }))
        .await?;
    let params = json!({
        "tab": new_tab,
        "destination_workspace": screen.workspace_id,
        "destination_screen": screen.id,
        "destination_pane": split.id,
        "index": index,
    });
    // Only the first move counts. A second could rest on tabs that have changed since.
    match connection
        .write_once(&format!("move-{new_tab}"), "tab.move", params)
        .await
    {
        Ok(_) | Err(Fault::KeyUsed) => Ok(old_tab),
        Err(fault) => Err(fault),
    }
}

async fn take_tabs_place(connection: &mut Connection, new: &Occupant) -> Result<(), Fault> {
    if let Some(old_tab) = move_tab(connection, new).await? {
        pause_point::reach_after_another("swap-moved").await;
        unless_gone(
            connection
                .write("tab.close", json!({ "tab": old_tab.id }))
                .await,
        )?;
        pause_point::reach_after_another("swap-closed").await;
    }
    Ok(())
}

/// `None` if the pane is still another terminal's when the time is up.
async fn wait_for_tab(
    connection: &mut Connection,
    own: &Lineage,
) -> Result<Option<Occupant>, Fault> {
    let began = Instant::now();
    while began.elapsed() < TAB_DUE {
        let occupant = unless_gone(session::occupant(connection, &own.pane).await)?;
        if let Some(occupant) = occupant.filter(|occupant| occupant.lineage == *own) {
            return Ok(Some(occupant));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(None)
}

/// A person has closed the new tab. An agent here would be out of sight, so the old agent stays.
fn end_own_terminal() {
    let _ = rustix::process::kill_current_process_group(Signal::KILL);
}

async fn read_tab(connection: &mut Connection, id: &str) -> Result<Tab, Fault> {
    connection.read("tab.get", json!({ "tab": id })).await
}

/// The pid comes from the daemon, which could be in a container. So it must be a terminal's here too.
fn first_process(root: i32) -> Option<ProcessId> {
    let table = ProcessTable::read();
    let host = table.get(table.get(root)?.parent)?;
    let first = table.first_on_terminal_of(root)?;
    sockets::is_terminal_host(host).then_some(first.id)
}

/// As when a terminal's window closes: its shell ends, and passes the signal on to its jobs.
fn hang_up(new: &Lineage) {
    if let Some(process) = new.replaced.as_ref().and_then(|replaced| replaced.process) {
        process.signal(Signal::HUP);
        process.signal(Signal::CONT);
    }
}
