//! Opening a pane, and starting its server if the server has gone.

use std::path::Path;

use selfcycle_system::paths;
use selfcycle_system::process::Environment;

use super::version::Version;
use super::{client, rebuilt};
use crate::address::TmuxPane;
use crate::new_server;
use crate::pane::{BARE_SHELL, FormerPlace, MuxError};

const NEEDS_A_TERMINAL: &str = "\
    tmux is not running, and agents in a server that we start from here could not reach your \
    Keychain or Documents; start tmux in a terminal on this Mac, then restore";

/// Nobody is attached to a new session yet, and the default size is too small to type a prompt
/// into.
const SIZE: [&str; 4] = ["-x", "120", "-y", "40"];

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
        placeholder = Some(create(socket, None, &name, Path::new("/"), login).await?);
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
        return Ok(pane);
    }
    let session_id = find_session(&old.socket, place.workspace)
        .await
        .unwrap_or_default();
    create(
        &old.socket,
        session_id,
        place.workspace,
        place.folder,
        login,
    )
    .await
}

/// Opens a window in the session that has this id, or else a new session. Starts the server if need be.
async fn create(
    socket: &Path,
    session_id: Option<String>,
    session: &str,
    folder: &Path,
    login: &Environment,
) -> Result<TmuxPane, MuxError> {
    // tmux reads a name and a folder as formats.
    let name = session.replace('#', "##");
    let folder = folder.to_string_lossy().replace('#', "##");
    let next_window = session_id.as_ref().map(|id| format!("{id}:"));
    let create = match &next_window {
        Some(target) => vec!["new-window", "-t", target],
        None => [&["new-session", "-s", &name][..], &SIZE].concat(),
    };
    let options = [
        "-d",
        "-P",
        "-F",
        "#{version} #{pid} #{pane_id}",
        "-c",
        &folder,
        "--",
    ];
    // A reboot removes the socket's folder too.
    if let Some(socket_folder) = socket.parent() {
        let _ = paths::create_private(socket_folder);
    }
    let env = new_server::environment(login);
    let answer = client::write_with_env(
        socket,
        &[&[&create[..], &options, &BARE_SHELL].concat()],
        &env,
    )
    .await?;

    let unexpected =
        || MuxError::Unresponsive(format!("tmux described the new pane as {answer:?}"));
    let [version, server_pid, id] = answer.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(unexpected());
    };
    let server_pid = server_pid.parse().map_err(|_| unexpected())?;
    let pane = TmuxPane {
        socket: socket.into(),
        server_pid,
        id: id.into(),
    };
    if session_id.is_none() && Version::parse(version).ignores_size_of_new_session() {
        // A resize fixes the window's size. Unsetting the option lets the size follow whoever
        // attaches.
        let resize = [&["resize-window", "-t", id][..], &SIZE].concat();
        let script = [
            &["has-session", "-t", id][..],
            &resize,
            &["set", "-wu", "-t", id, "window-size"],
        ];
        client::write(socket, &script, "").await?;
    }
    Ok(pane)
}

/// The id of the session with this name. As a target, a name such as `$work` would be read as an
/// id.
async fn find_session(socket: &Path, name: &str) -> Result<Option<String>, MuxError> {
    let format = "#{version}\t#{session_id}\t#{session_name}";
    let sessions = client::read(socket, &[&["list-sessions", "-F", format]]).await?;
    Ok(sessions.lines().find_map(|line| {
        let [version, id, printed] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        (Version::parse(version).session_name(printed) == name).then(|| id.into())
    }))
}
