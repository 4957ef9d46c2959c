//! Trying each call that we depend on against a real cmux, in a scratch workspace.

use std::path::Path;

use selfcycle_cycle::CycleState;
use selfcycle_system::process::ProcessTable;
use serde_json::json;

use super::client::Client;
use super::connection::{Fault, Server};
use super::{access, events, listing, terminals};
use crate::address::CmuxSurface;
use crate::pane::{MuxError, PaneHandle};
use crate::probing::{self, CallNames, Outcome, SCRATCH_WORKSPACE, describe, eventually};

const CALLS: CallNames = CallNames {
    respawn: "surface.respawn",
    read: "surface.read_text",
    type_text: "surface.send_text",
    press: "surface.send_key",
    paste: "terminal.paste",
};

/// The version and access mode of each running cmux, or why we cannot use that cmux.
pub async fn summaries() -> Vec<Outcome> {
    let mut found = Vec::new();
    let sockets = listing::sockets_to_check();
    for socket in &sockets {
        match Client(socket).server().await {
            Err(Fault::Absent) => {}
            Err(fault) => found.push(Err(listing::explain(fault, socket, &sockets))),
            Ok(server) => found.push(summary(Client(socket), &server).await),
        }
    }
    found
}

async fn summary(client: Client<'_>, server: &Server) -> Outcome {
    let mode = server.access_mode.as_deref().unwrap_or("unknown");
    let summary = format!(
        "version {}, access mode {mode}",
        version(client).await.as_deref().unwrap_or("unknown")
    );
    let needed = [&listing::ESSENTIAL[..], &["surface.respawn"]].concat();
    let obstacle = listing::missing_method(server, &needed).or_else(|| server.shuts_out_watchdog());
    match obstacle {
        Some(why) => Err(format!("{summary}; {why}")),
        None => Ok(summary),
    }
}

async fn version(client: Client<'_>) -> Option<String> {
    let identity = client.read("system.identify", json!({})).await.ok()?;
    let info = plist::Value::from_file(
        Path::new(identity["app_bundle_path"].as_str()?).join("Contents/Info.plist"),
    );
    Some(
        info.ok()?
            .as_dictionary()?
            .get("CFBundleShortVersionString")?
            .as_string()?
            .into(),
    )
}

/// Each call's name and outcome. `stop` ends the probe early, and the scratch workspace is still
/// closed.
pub async fn probe(stop: impl Future) -> Vec<(&'static str, Outcome)> {
    let mut findings = Vec::new();
    let mut stop = std::pin::pin!(stop);
    let sockets = listing::sockets_to_check();
    for socket in &sockets {
        let client = Client(socket);
        let server = match client.server().await {
            Err(Fault::Absent) => continue,
            Err(fault) => {
                findings.push((
                    "system.ping",
                    Err(listing::explain(fault, socket, &sockets)),
                ));
                continue;
            }
            Ok(server) => server,
        };
        findings.push(("system.capabilities", summary(client, &server).await));
        let created = client
            .write(
                "workspace.create",
                json!({ "title": SCRATCH_WORKSPACE, "focus": false }),
            )
            .await;
        let workspace = match created {
            Ok(reply) => reply["workspace_id"]
                .as_str()
                .map(String::from)
                .ok_or_else(|| "it named no workspace".to_owned()),
            Err(fault) => Err(MuxError::from(fault).to_string()),
        };
        let workspace = match workspace {
            Ok(workspace) => workspace,
            Err(why) => {
                findings.push(("workspace.create", Err(why)));
                continue;
            }
        };
        let stopped = tokio::select! {
            () = try_calls(client, &server, &workspace, &mut findings) => false,
            _ = &mut stop => true,
        };
        let closed = client
            .write(
                "workspace.close",
                json!({ "workspace_id": workspace, "force": true }),
            )
            .await;
        findings.push((
            "workspace.close",
            describe(
                "closed the scratch workspace",
                closed.map_err(MuxError::from),
            ),
        ));
        if stopped {
            findings.push(("probe", Err("interrupted".into())));
            break;
        }
    }
    findings
}

async fn try_calls(
    client: Client<'_>,
    server: &Server,
    workspace: &str,
    findings: &mut Vec<(&'static str, Outcome)>,
) {
    let listed = eventually("the scratch workspace's surface", async || {
        Ok(listing::tree(client)
            .await?
            .into_iter()
            .find(|node| node.workspace_id == workspace))
    });
    let surface = match listed.await {
        Ok(node) => CmuxSurface {
            socket: client.0.into(),
            id: node.id,
        },
        Err(error) => return findings.push(("system.tree", Err(error.to_string()))),
    };
    let mut note = |name, finding| findings.push((name, finding));
    note("system.tree", Ok("lists the scratch surface".into()));
    let rows = client
        .read("surface.list", json!({ "workspace_id": workspace }))
        .await
        .map_err(MuxError::from);
    note("surface.list", describe("answers", rows));
    note(
        "surface.resume.get",
        describe("answers", surface.resume_binding().await),
    );

    if probing::try_terminal(&surface, &CALLS, findings).await {
        findings.push(("processes", processes(&surface, server).await));
    }
    let mut note = |name, finding| findings.push((name, finding));
    let input_state = if server.has("surface.input_state") {
        let answer = surface.read("surface.input_state", json!({})).await;
        describe("answers", answer.map_err(MuxError::from))
    } else {
        Ok("absent, so suggestions are told from drafts by other means".into())
    };
    note("surface.input_state", input_state);
    let shown = surface
        .show_status(&"probe".into(), CycleState::Running, "probing")
        .await;
    let cleared = surface.clear_status(&"probe".into()).await;
    note(
        "set_status",
        describe("set and cleared", shown.and(cleared)),
    );
    note(
        "notification.create",
        describe(
            "sent",
            surface.notify("probe", "This is a test.", false).await,
        ),
    );
    note("surface.focus", describe("accepted", surface.focus().await));
    let stream = events::subscribe(client.0).await;
    let stream_state = if stream.is_ok() {
        "acknowledged"
    } else {
        "absent, so the window only polls"
    };
    note("events.stream", Ok(stream_state.into()));
    let token_state = if access::token().is_some() {
        "held"
    } else {
        "none"
    };
    note("token", Ok(token_state.into()));
}

/// Checks that the process table reveals the scratch surface's terminal.
async fn processes(surface: &CmuxSurface, server: &Server) -> Outcome {
    let app = server
        .app
        .ok_or("the socket does not say which process is cmux")?;
    let table = ProcessTable::read();
    let all = terminals::of_app(&table, app);
    let size = |root| {
        table
            .on_terminal_of(root)
            .into_iter()
            .find_map(|process| process.terminal_size())
    };
    let Some(terminal) = terminals::started_for(&all, &surface.id) else {
        let hidden = all
            .iter()
            .filter(|terminal| terminal.claim.is_none())
            .count();
        return match hidden {
            0 => Err(format!(
                "none of cmux's {} terminals is the scratch surface's",
                all.len()
            )),
            _ => Ok(format!(
                "{hidden} of {} terminals hide their environment, as a bare shell's may",
                all.len()
            )),
        };
    };
    let (columns, rows) =
        size(terminal.root).ok_or("the terminal was found, but will not say its size")?;
    Ok(format!(
        "found by ancestry and environment, at {columns}x{rows}"
    ))
}
