//! Trying each call that we depend on against a daemon, in a scratch workspace.

use std::path::Path;

use selfcycle_system::process::ProcessTable;
use serde_json::json;

use super::connection::{Connection, Fault};
use super::session::Snapshot;
use super::{events, opening, sockets};
use crate::address::CmuxTerminal;
use crate::backend::Finding;
use crate::pane::{MuxError, PaneHandle};
use crate::probing::{self, CallNames, SCRATCH_WORKSPACE, describe};

const NAME: &str = "cmux daemon";
const CALLS: CallNames = CallNames {
    respawn: "swap",
    read: "terminal.attach",
    type_text: "terminal.input.write",
    press: "terminal.input.keys",
    paste: "paste",
};

/// The build of each running daemon, or why we cannot use that daemon.
pub async fn summaries() -> Vec<Finding> {
    let mut findings = Vec::new();
    for socket in sockets::all(&ProcessTable::read()) {
        findings.extend(summary(&socket).await);
    }
    findings
}

async fn summary(socket: &Path) -> Option<Finding> {
    let summary = async {
        let mut connection = Connection::open(socket).await?;
        let identity = connection.identify().await?;
        Snapshot::read(&mut connection).await?;
        let build = identity["build_commit"].as_str().unwrap_or("unknown");
        Ok(format!(
            "build {build:.10}, protocol {}",
            identity["protocol"]
        ))
    };
    match summary.await {
        Err(Fault::Absent) => None,
        summary => Some((
            NAME,
            summary.map_err(|fault| MuxError::from(fault).to_string()),
        )),
    }
}

/// `stop` ends the probe early, and the scratch workspace is still closed.
pub async fn probe(stop: impl Future) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut stop = std::pin::pin!(stop);
    for socket in &sockets::all(&ProcessTable::read()) {
        let Some(summary) = summary(socket).await else {
            continue;
        };
        findings.push(summary);
        let create = async {
            opening::create_workspace(&mut Connection::open(socket).await?, SCRATCH_WORKSPACE).await
        };
        let workspace = match create.await {
            Ok(workspace) => workspace,
            Err(fault) => {
                findings.push(("workspace.create", Err(MuxError::from(fault).to_string())));
                continue;
            }
        };
        let open = async {
            let mut connection = Connection::open(socket).await?;
            opening::open_shell(&mut connection, socket, &workspace, Path::new("/")).await
        };
        let mut stopped = false;
        match open.await {
            Ok(pane) => {
                tokio::select! {
                    () = try_calls(&pane, &mut findings) => {}
                    _ = &mut stop => stopped = true,
                }
                // A terminal outlives its workspace, so its program gets an empty line's Ctrl-D.
                let _ = pane.type_text("\x15\x04").await;
            }
            Err(fault) => findings.push(("workspace.run", Err(MuxError::from(fault).to_string()))),
        }
        let close = async {
            let params = json!({ "workspace": workspace });
            let mut connection = Connection::open(socket).await?;
            Ok(connection.write("workspace.close", params).await?)
        };
        let closed = describe("closed the scratch workspace", close.await);
        findings.push(("workspace.close", closed));
        if stopped {
            findings.push(("probe", Err("interrupted".into())));
            break;
        }
    }
    findings
}

async fn try_calls(pane: &CmuxTerminal, findings: &mut Vec<Finding>) {
    let socket = &pane.socket;
    probing::try_terminal(pane, &CALLS, findings).await;
    let notified = pane.notify("probe", "This is a test.", false).await;
    findings.push(("notification.create", describe("sent", notified)));
    let stream = events::subscribe(socket).await.map_err(MuxError::from);
    findings.push(("session.events", describe("acknowledged", stream)));
    if sockets::belongs_to_app(socket) {
        findings.push(("app show-tab", describe("accepted", pane.focus().await)));
    }
}
