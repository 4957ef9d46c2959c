//! Opening a pane, and starting its server if the server has gone.

use std::path::Path;

use selfcycle_system::paths;
use selfcycle_system::process::{Environment, Process, ProcessTable};

use super::version::Version;
use super::{client, rebuilding, rebuilt};
use crate::address::TmuxPane;
use crate::new_server;
use crate::pane::{BARE_SHELL, FormerPlace, MuxError};

const NEEDS_A_TERMINAL: &str = "\
    tmux is not running, and agents in a server that we start from here could not reach your \
    Keychain or Documents; start tmux in a terminal on this Mac, then restore";

/// Nobody is attached to a new session yet, and the default size is too small to type a prompt
/// into.
const LEAST_COLUMNS: u32 = 120;
const LEAST_ROWS: u32 = 40;

pub struct NewPane<'a> {
    pub destination: Destination<'a>,
    pub folder: &'a Path,
    /// Such a pane gets a bare shell. Any other gets the person's own.
    pub is_for_agent: bool,
}

pub enum Destination<'a> {
    Session { name: &'a str },
    Window { session_id: String },
    Split { of: &'a TmuxPane },
}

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

/// Starts the server if need be.
pub async fn create(
    socket: &Path,
    new: NewPane<'_>,
    login: &Environment,
) -> Result<TmuxPane, MuxError> {
    let (command, flag, target) = match new.destination {
        // tmux reads a name and a folder as formats.
        Destination::Session { name } => ("new-session", "-s", name.replace('#', "##")),
        Destination::Window { session_id } => ("new-window", "-t", format!("{session_id}:")),
        Destination::Split { of } => ("split-window", "-t", of.id.clone()),
    };
    let folder = new.folder.to_string_lossy().replace('#', "##");
    let mut words = vec![
        command,
        flag,
        &target,
        "-d",
        "-P",
        "-F",
        "#{pid} #{pane_id}",
        "-c",
        &folder,
    ];
    if new.is_for_agent {
        words.push("--");
        words.extend(BARE_SHELL);
    }
    // A reboot removes the socket's folder too.
    if let Some(socket_folder) = socket.parent() {
        let _ = paths::create_private(socket_folder);
    }
    let env = new_server::environment(login);
    let answer = client::write_with_env(socket, &[&words], &env).await?;
    let unexpected =
        || MuxError::Unresponsive(format!("tmux described the new pane as {answer:?}"));
    let (server_pid, id) = answer.trim().split_once(' ').ok_or_else(unexpected)?;
    Ok(TmuxPane {
        socket: socket.into(),
        server_pid: server_pid.parse().map_err(|_| unexpected())?,
        id: id.into(),
    })
}

/// Gives the pane's window at least this size, until somebody attaches.
pub async fn enlarge(pane: &TmuxPane, columns: u32, rows: u32) -> Result<(), MuxError> {
    let [columns, rows] =
        [columns.max(LEAST_COLUMNS), rows.max(LEAST_ROWS)].map(|size| size.to_string());
    // A resize fixes the window's size. Unsetting the option lets the size follow whoever attaches.
    let script = [
        &["resize-window", "-t", &pane.id, "-x", &columns, "-y", &rows][..],
        &["set", "-wu", "-t", &pane.id, "window-size"],
    ];
    client::write(&pane.socket, &script, "").await.map(drop)
}

/// Whether the pane's first process is still the idle shell that we gave it for an agent.
pub fn is_our_bare_shell(table: &ProcessTable, root: i32) -> bool {
    let shell = table.get(root).and_then(Process::invocation);
    shell.is_some_and(|shell| shell.args == BARE_SHELL) && table.at_bare_shell(root, |_| false)
}

/// The id of the session with this name. As a target, a name such as `$work` would be read as an
/// id.
pub async fn find_session(socket: &Path, name: &str) -> Result<Option<String>, MuxError> {
    let format = "#{version}\t#{session_id}\t#{session_name}";
    let sessions = client::read(socket, &[&["list-sessions", "-F", format]]).await?;
    Ok(sessions.lines().find_map(|line| {
        let [version, id, printed] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        (Version::parse(version).session_name(printed) == name).then(|| id.into())
    }))
}
