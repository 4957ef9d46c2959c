//! Finding the user's tmux servers.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use selfcycle_system::process::ProcessTable;

use crate::socket::own_socket;

/// The sockets in tmux's own folder, the socket in our `$TMUX`, and the sockets in other panes'
/// `$TMUX`.
pub fn sockets(table: &ProcessTable) -> BTreeSet<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let base = env::var_os("TMUX_TMPDIR")
        .filter(|folder| !folder.is_empty())
        .unwrap_or_else(|| "/tmp".into());
    let in_folder = std::fs::read_dir(PathBuf::from(base).join(format!("tmux-{user}")))
        .into_iter()
        .flatten()
        .flatten();
    let named = env::var("TMUX")
        .ok()
        .into_iter()
        .chain(named_by_panes(table))
        .filter_map(|value| socket_in(&value));
    in_folder
        .map(|entry| entry.path())
        .chain(named)
        .filter_map(own_socket)
        .collect()
}

/// Finds servers started with `-S` or another `TMUX_TMPDIR`. A server with another `HOME` is a
/// sandbox or a test, and not ours to list.
fn named_by_panes(table: &ProcessTable) -> impl Iterator<Item = String> {
    let home = env::var("HOME").ok();
    table
        .all()
        .filter(|process| process.name.starts_with("tmux"))
        .filter_map(move |server| {
            // Reads every process in the pane, since macOS may hide the shell's environment.
            let in_panes = table
                .children(server.id.pid)
                .flat_map(|pane| table.on_terminal_of(pane.id.pid));
            let panes = in_panes.filter_map(|process| process.invocation());
            panes
                .filter(|pane| pane.env.get("HOME") == home.as_ref())
                .find_map(|mut pane| pane.env.remove("TMUX"))
        })
}

/// `$TMUX` is `socket,pid,session`.
fn socket_in(variable: &str) -> Option<PathBuf> {
    variable.rsplitn(3, ',').nth(2).map(PathBuf::from)
}
