//! Creating a session, a window or a split.

use std::path::Path;

use selfcycle_system::paths;
use selfcycle_system::process::{Environment, Process, ProcessTable};

use super::client;
use super::version::Version;
use crate::address::TmuxPane;
use crate::new_server;
use crate::pane::{BARE_SHELL, MuxError};

/// Nobody is attached to a new session yet, and the default size is too small to type a prompt
/// into.
pub const LEAST_COLUMNS: u32 = 120;
pub const LEAST_ROWS: u32 = 40;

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
