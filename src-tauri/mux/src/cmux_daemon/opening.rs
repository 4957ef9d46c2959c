//! Opening a terminal, and starting its daemon if the daemon has gone.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use selfcycle_system::paths;
use selfcycle_system::process::{self, Environment, ProcessId, os_text};
use serde_json::json;

use super::connection::{Connection, Fault};
use super::session::Workspace;
use super::sockets;
use crate::address::CmuxTerminal;
use crate::new_server;
use crate::pane::{BARE_SHELL, FormerPlace, MuxError};
use crate::retry::WRITE_TIMEOUT;

/// Builds after 0.13.4 resume agents by themselves as they start. They wait up to 10 s for a shell's prompt.
const RESUMES_WITHIN: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn open_another(
    socket: &Path,
    place: &FormerPlace<'_>,
    login: &Environment,
) -> Result<CmuxTerminal, MuxError> {
    let mut connection = match Connection::open(socket).await {
        Err(Fault::Absent) => {
            start_daemon(socket, login).await?;
            Connection::open(socket).await?
        }
        opened => opened?,
    };
    if sockets::belongs_to_app(socket) || is_later_build(&mut connection).await? {
        let daemon = connection.daemon_pid().and_then(ProcessId::of);
        let age = || daemon.and_then(process::age).unwrap_or(Duration::MAX);
        while age() < RESUMES_WITHIN && (place.still_needs_pane)() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    if !(place.still_needs_pane)() {
        return Err(MuxError::Gone("its program is running again".into()));
    }
    // Workspaces outlast a reboot, with nothing in them.
    let workspaces: Vec<Workspace> = connection.read("workspace.list", json!({})).await?;
    let is_former = |workspace: &Workspace| workspace.name.as_deref() == Some(place.workspace);
    let workspace = match workspaces.into_iter().find(is_former) {
        Some(workspace) => workspace.id,
        None => create_workspace(&mut connection, place.workspace).await?,
    };
    Ok(open_shell(&mut connection, socket, &workspace, place.folder).await?)
}

async fn is_later_build(connection: &mut Connection) -> Result<bool, Fault> {
    let identity = connection.identify().await?;
    let mut capabilities = identity["capabilities"].as_array().into_iter().flatten();
    Ok(capabilities.any(|name| name == "state-resources-v1"))
}

/// Returns the new workspace's id.
pub async fn create_workspace(connection: &mut Connection, name: &str) -> Result<String, Fault> {
    let params = json!({ "name": name, "initial_content": "empty" });
    let mut created = connection.write("workspace.create", params).await?;
    Ok(serde_json::from_value(created["workspace_id"].take())?)
}

pub async fn open_shell(
    connection: &mut Connection,
    socket: &Path,
    workspace: &str,
    folder: &Path,
) -> Result<CmuxTerminal, Fault> {
    let params = json!({
        "workspace": workspace,
        "cwd": folder.to_string_lossy(),
        "argv": BARE_SHELL,
        "cols": 120,
        "rows": 40,
    });
    let mut opened = connection.write("workspace.run", params).await?;
    Ok(CmuxTerminal {
        socket: socket.into(),
        id: serde_json::from_value(opened["terminal_id"].take())?,
    })
}

async fn start_daemon(socket: &Path, login: &Environment) -> Result<(), MuxError> {
    let program = ["cmux-tui", "cmux"]
        .into_iter()
        .find_map(|name| which::which_in(name, login.get("PATH"), "/").ok());
    let Some(program) =
        program.filter(|_| !sockets::belongs_to_app(socket) && new_server::may_start_here())
    else {
        return Err(Fault::Absent.into());
    };
    // A reboot removes the socket's folder too.
    if let Some(folder) = socket.parent() {
        let _ = paths::create_private(folder);
    }
    let mut command = tokio::process::Command::new(program);
    command
        .args([
            "server",
            "ensure",
            "--session",
            &sockets::session_name(socket),
        ])
        .arg("--socket")
        .arg(socket)
        .env_clear()
        .envs(os_text::decode_environment(&new_server::environment(login)))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    // The next connection shows whether it worked.
    let _ = tokio::time::timeout(WRITE_TIMEOUT, command.status()).await;
    Ok(())
}
