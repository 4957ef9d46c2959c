//! The daemon cannot respawn a terminal, so we open a new terminal in the old terminal's place.
//!
//! We never call `terminal.close`. If a closed terminal has a notification, the daemon does not
//! start again, and an exiting agent's hook can post one at any moment. A terminal whose process
//! exits is safe, so we hang up on the old terminal instead.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use selfcycle_system::pause_point;
use selfcycle_system::process::ProcessTable;
use serde_json::json;

use super::connection::{Connection, Fault, unless_gone};
use super::session::{self, Lineage, Occupant, Snapshot, Tab, Terminal};
use crate::retry::WRITE_TIMEOUT;

const TAB_POLL_INTERVAL: Duration = Duration::from_millis(3);

/// Why the terminal cannot be swapped.
pub fn obstacle(terminal: &Terminal) -> Option<&'static str> {
    match terminal.tab_ids.len() {
        0 => Some("its terminal has no tab, so a new one would have no place; open it in cmux"),
        1 => None,
        _ => Some("its terminal is in several tabs, and a new one would be in one; close the rest"),
    }
}

/// Opens the pane's next terminal. The old terminal is not touched.
pub async fn begin(
    connection: &mut Connection,
    pane: &str,
    command: &[String],
    folder: &Path,
) -> Result<(), Fault> {
    let old = session::occupant(connection, pane).await?;
    if let Some(why) = obstacle(&old.terminal) {
        return Err(Fault::Rejected(format!("that {why}")));
    }
    let tab: Tab = connection
        .read("tab.get", json!({ "tab": old.terminal.tab_ids[0] }))
        .await?;
    let mut params = json!({
        "pane": tab.pane_id,
        "cwd": folder.to_string_lossy(),
        "argv": old.lineage.successors_argv(command),
        "cols": old.terminal.cols,
        "rows": old.terminal.rows,
    });
    if let Some(name) = tab.name {
        params["name"] = name.into();
    }
    connection.write("pane.run", params).await?;
    pause_point::reach_in_swap("swap-opened").await;
    Ok(())
}

/// Puts the pane's newest terminal in the place of the terminal before it, and hangs up on that
/// terminal. The watchdog and the launcher both call this, so either may die at any step.
pub async fn finish(connection: &mut Connection, pane: &str) -> Result<(), Fault> {
    wait_for_own_tab(connection, pane).await?;
    let snapshot = Snapshot::read(connection).await?;
    let mut occupants = session::occupants_in(connection, pane, &snapshot).await?;
    let Some(new) = occupants.pop() else {
        return Err(Fault::NotFound);
    };
    // A person may have taken up anything older, which an interrupted swap left open long ago.
    let is_replaced = |old: &&Occupant| old.lineage.generation + 1 == new.lineage.generation;
    for old in occupants.iter().filter(is_replaced) {
        if let Some(old_tab) = snapshot.tab_of(&old.terminal) {
            move_behind(connection, &snapshot, &new.terminal, old_tab).await?;
            pause_point::reach_in_swap("swap-moved").await;
            let closed = connection.write("tab.close", json!({ "tab": old_tab.id }));
            unless_gone(closed.await)?;
            pause_point::reach_in_swap("swap-closed").await;
        }
        if let Some(root) = old.root {
            hang_up(root);
        }
    }
    Ok(())
}

/// The daemon starts a terminal's command some milliseconds before it gives the terminal its tab.
async fn wait_for_own_tab(connection: &mut Connection, pane: &str) -> Result<(), Fault> {
    let Some(own) = Lineage::own().filter(|own| own.pane == pane) else {
        return Ok(());
    };
    let began = Instant::now();
    while session::occupant(connection, pane)
        .await?
        .lineage
        .generation
        < own.generation
        && began.elapsed() < WRITE_TIMEOUT
    {
        tokio::time::sleep(TAB_POLL_INTERVAL).await;
    }
    Ok(())
}

/// Behind, because a viewer whose tab closes is shown the next tab.
async fn move_behind(
    connection: &mut Connection,
    snapshot: &Snapshot,
    new: &Terminal,
    old_tab: &Tab,
) -> Result<(), Fault> {
    let (Some(new_tab), Some(screen)) = (new.tab_ids.first(), snapshot.screen_of(old_tab)) else {
        return Ok(());
    };
    let params = json!({
        "tab": new_tab,
        "destination_workspace": screen.workspace_id,
        "destination_screen": screen.id,
        "destination_pane": old_tab.pane_id,
        "index": old_tab.index + 1,
    });
    // A second move could come after the old tab has closed, and would then go one place too far.
    let key = format!("move-{new_tab}");
    match connection.write_once(&key, "tab.move", params).await {
        Ok(_) | Err(Fault::KeyUsed) => Ok(()),
        Err(fault) => Err(fault),
    }
}

/// As when a terminal's window closes: its shell ends, and passes the signal on to its jobs.
fn hang_up(root: i32) {
    if let Some(first) = ProcessTable::read().first_on_terminal_of(root) {
        first.id.signal(Signal::HUP);
        first.id.signal(Signal::CONT);
    }
}
