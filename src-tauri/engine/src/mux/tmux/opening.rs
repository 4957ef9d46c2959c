//! Opening a pane, and the server for it if that has gone.

use std::path::Path;

use super::{Pane, client};
use crate::mux::MuxError;
use crate::paths;
use crate::process::{Environment, own_environment};

/// What a desktop gives its terminals, and no start-up file sets.
const OF_THE_DESKTOP: [&str; 5] =
    ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "TMUX_TMPDIR"];

pub async fn open_another(
    old: &Pane,
    session: &str,
    folder: &Path,
    login: &Environment,
) -> Result<Pane, MuxError> {
    // tmux reads a name and a folder as formats.
    let [name, folder] = [session, &folder.to_string_lossy()].map(|text| text.replace('#', "##"));
    let (exactly, socket) = (format!("={session}:"), &old.socket);
    let place: &[&str] = match client::write(socket, &[&["has-session", "-t", &exactly]], "").await {
        Ok(()) => &["new-window", "-t", &exactly],
        // Nobody is attached yet, and the default size is too small to type a prompt into.
        Err(_) => &["new-session", "-s", &name, "-x", "120", "-y", "40"],
    };
    // A shell that reads no start-up file, and so is at its prompt at once.
    let open =
        [place, &["-d", "-P", "-F", "#{pid} #{pane_id}", "-c", &folder, "--", "/bin/sh", "-i"]].concat();
    // A reboot clears the folder too.
    let _ = socket.parent().map(paths::create_private);
    let desktop = own_environment().into_iter().filter(|(name, _)| OF_THE_DESKTOP.contains(&name.as_str()));
    let answer = client::write_as(socket, &[&open], &desktop.chain(login.clone()).collect()).await?;
    let opened =
        answer.trim().split_once(' ').and_then(|(server, id)| Some((server.parse().ok()?, id.to_owned())));
    let (server_pid, id) =
        opened.ok_or_else(|| MuxError::Unresponsive(format!("tmux described the new pane as {answer:?}")))?;
    Ok(Pane { socket: socket.clone(), server_pid, id })
}
