//! Panes that a plugin such as tmux-continuum has rebuilt in a new server.

use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_system::process::ProcessTable;

use super::client;
use super::version::Version;
use crate::address::TmuxPane;
use crate::pane::FormerPlace;

/// tmux-continuum sleeps for a second, and then takes about 0.1 s for each pane.
const REBUILT_WITHIN: Duration = Duration::from_secs(15);
/// The rebuilding is over once the panes have not changed for this long.
const SETTLED: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
/// A new shell's prompt ends no lower than this row. A shell that has run a command is further down.
const LOWEST_PROMPT_ROW: u32 = 2;

/// If a new server is set to rebuild its sessions, waits until the place's session is whole.
pub async fn wait_for_plugin(socket: &Path, place: &FormerPlace<'_>) {
    let option = client::read(socket, &[&["show-options", "-gqv", "@continuum-restore"]]).await;
    if !option.is_ok_and(|value| value.trim() == "on") {
        return;
    }
    let began = Instant::now();
    let mut last_change = (String::new(), began);
    while began.elapsed() < REBUILT_WITHIN {
        let listed = client::read(socket, &[&["list-panes", "-a", "-F", "#{session_name}"]]).await;
        let sessions = listed.unwrap_or_default();
        if sessions != last_change.0 {
            last_change = (sessions, Instant::now());
        } else if sessions.lines().any(|name| name == place.workspace)
            && last_change.1.elapsed() >= SETTLED
            && !is_plugin_at_work()
        {
            return;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// tmux-resurrect's script goes on to type each pane's command, after the panes are there.
fn is_plugin_at_work() -> bool {
    let table = ProcessTable::read();
    let mut shells = table
        .all()
        .filter(|process| process.is_shell() && process.is_ours());
    shells.any(|shell| {
        shell
            .command_line()
            .ends_with("resurrect/scripts/restore.sh")
    })
}

/// A later server's pane in the old pane's place and folder, if nothing has been run there.
pub async fn unused_pane(old: &TmuxPane, place: &FormerPlace<'_>) -> Option<TmuxPane> {
    let format = "#{version}\t#{pid}\t#{pane_id}\t#{pane_pid}\t#{history_size}\t#{cursor_y}\t\
        #{session_name}\t#{window_index}.#{pane_index}\t#{pane_current_path}";
    let listed = client::read(&old.socket, &[&["list-panes", "-a", "-F", format]])
        .await
        .ok()?;
    let table = ProcessTable::read();
    let wanted_folder = place.folder.canonicalize().ok()?;
    listed.lines().find_map(|line| {
        let values: Vec<_> = line.split('\t').collect();
        let [
            version,
            server_pid,
            id,
            root,
            "0",
            cursor_row,
            session,
            position,
            folder,
        ] = values[..]
        else {
            return None;
        };
        let server_pid = server_pid.parse().ok()?;
        let session = Version::parse(version).session_name(session);
        let is_same_place =
            format!("{session}:{position}") == place.place && Path::new(folder) == wanted_folder;
        let is_unused = cursor_row.parse::<u32>().ok()? <= LOWEST_PROMPT_ROW
            && table.at_bare_shell(root.parse().ok()?, |_| false);
        (server_pid != old.server_pid && is_same_place && is_unused).then(|| TmuxPane {
            socket: old.socket.clone(),
            server_pid,
            id: id.into(),
        })
    })
}
