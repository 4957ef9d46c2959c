//! Trying each call that we depend on against a real cmux, in a scratch workspace.
//!
//! The findings are meant for a bug tracker, so they hold no title, id or screen text.

use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_cycle::CycleState;
use selfcycle_system::process::ProcessTable;
use serde_json::json;

use super::client::Client;
use super::connection::{Fault, Server};
use super::{Surface, access, events, listing, terminals};
use crate::{Capture, Key, MuxError, PaneHandle};

/// A new terminal prints its first line in under a second.
const APPEARS_WITHIN: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// Says what it was given, and then each line that it reads.
const SCRIPT: &str = r#"echo "ready [$1]"; while IFS= read -r line; do echo "got [$line]"; done"#;
const AWKWARD_ARGUMENT: &str = "a 'b' $c é";

type Finding = Result<String, String>;

/// For each cmux that is running, what it is or why we cannot use it.
pub async fn summaries() -> Vec<Finding> {
    let mut found = Vec::new();
    let (sockets, _) = listing::discover(&ProcessTable::read());
    for socket in &sockets {
        match Client(socket).server().await {
            Err(Fault::Absent) => {}
            Err(fault) => found.push(Err(listing::explain(fault, socket, &sockets))),
            Ok(server) => found.push(summary(Client(socket), &server).await),
        }
    }
    found
}

async fn summary(client: Client<'_>, server: &Server) -> Finding {
    let mode = server.access_mode.as_deref().unwrap_or("unknown");
    let summary = format!(
        "version {}, access mode {mode}",
        version(client).await.as_deref().unwrap_or("unknown")
    );
    let needed = [&listing::ESSENTIAL[..], &["surface.respawn"]].concat();
    let obstacle = listing::lacking(server, &needed).or_else(|| server.shuts_out_watchdog());
    obstacle.map_or(Ok(summary.clone()), |why| Err(format!("{summary}; {why}")))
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

/// Each call's name, with what came of it. `stop` ends the trial early, and still tidies up.
pub async fn probe(stop: impl Future) -> Vec<(&'static str, Finding)> {
    let mut findings = Vec::new();
    let mut stop = std::pin::pin!(stop);
    let (sockets, _) = listing::discover(&ProcessTable::read());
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
                json!({ "title": "Selfcycle probe", "focus": false }),
            )
            .await;
        let workspace = match created.map(|reply| reply["workspace_id"].as_str().map(String::from))
        {
            Ok(Some(workspace)) => workspace,
            failed => {
                let why = failed
                    .err()
                    .map_or("it named no workspace".into(), |fault| {
                        MuxError::from(fault).to_string()
                    });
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
            did(
                "closed the scratch workspace",
                closed.map_err(MuxError::from),
            ),
        ));
        if stopped {
            findings.push(("probe", Err("interrupted".into())));
            break;
        }
    }
    if findings.is_empty() {
        findings.push((
            "socket",
            Err("no cmux is listening; start it, and run this in one of its panes".into()),
        ));
    }
    findings
}

async fn try_calls(
    client: Client<'_>,
    server: &Server,
    workspace: &str,
    findings: &mut Vec<(&'static str, Finding)>,
) {
    let listed = eventually("the scratch workspace's surface", async || {
        Ok(listing::tree(client)
            .await?
            .into_iter()
            .find(|node| node.workspace_id == workspace))
    });
    let surface = match listed.await {
        Ok(node) => Surface {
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
    note("surface.list", did("answers", rows));
    note(
        "surface.resume.get",
        did("answers", surface.resume_binding().await),
    );

    let script = ["/bin/sh", "-c", SCRIPT, "probe", AWKWARD_ARGUMENT].map(String::from);
    note(
        "surface.respawn",
        did("accepted", surface.respawn(&script).await),
    );
    let ready = shows(&surface, &format!("ready [{AWKWARD_ARGUMENT}]")).await;
    let started = ready.is_ok();
    note(
        "surface.read_text",
        did("shows the command running, with its argument whole", ready),
    );
    // Otherwise the keys would go to a shell.
    if started {
        note("processes", processes(&surface, server).await);
        note(
            "surface.send_text",
            echoes(&surface, "typed é", surface.type_text("typed é").await).await,
        );
        let erased = async {
            surface
                .type_text("kept!")
                .await
                .and(surface.press(Key::Backspace, 1).await)
        };
        note(
            "surface.send_key",
            echoes(&surface, "kept", erased.await).await,
        );
        note(
            "terminal.paste",
            match server.has("terminal.paste") {
                true => {
                    echoes(
                        &surface,
                        "pasted on",
                        surface
                            .paste("pasted")
                            .await
                            .and(surface.type_text(" on").await),
                    )
                    .await
                }
                false => Ok("absent, so prompts are typed key by key".into()),
            },
        );
    }
    note(
        "surface.input_state",
        match server.has("surface.input_state") {
            true => did(
                "answers",
                surface
                    .read("surface.input_state", json!({}))
                    .await
                    .map_err(MuxError::from),
            ),
            false => Ok("absent, so suggestions are told from drafts by other means".into()),
        },
    );
    let shown = surface
        .show_status("probe", CycleState::Running, "probing")
        .await;
    note(
        "set_status",
        did(
            "set and cleared",
            shown.and(surface.clear_status("probe").await),
        ),
    );
    note(
        "notification.create",
        did(
            "sent",
            surface.notify("probe", "This is a test.", false).await,
        ),
    );
    note("surface.focus", did("accepted", surface.focus().await));
    let stream = events::subscribe(client.0).await;
    note(
        "events.stream",
        Ok(if stream.is_ok() {
            "acknowledged"
        } else {
            "absent, so the window only polls"
        }
        .into()),
    );
    note(
        "token",
        Ok(if access::token().is_some() {
            "held"
        } else {
            "none"
        }
        .into()),
    );
}

async fn processes(surface: &Surface, server: &Server) -> Finding {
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
    let Some(terminal) = terminals::begun_for(&all, &surface.id) else {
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

fn did<T>(what: &str, outcome: Result<T, MuxError>) -> Finding {
    outcome
        .map(|_| what.into())
        .map_err(|error| error.to_string())
}

async fn echoes(surface: &Surface, line: &str, entered: Result<(), MuxError>) -> Finding {
    let echoed = async {
        entered?;
        surface.press(Key::Enter, 1).await?;
        shows(surface, &format!("got [{line}]")).await
    };
    did("arrived as sent", echoed.await)
}

async fn shows(surface: &Surface, text: &str) -> Result<Capture, MuxError> {
    eventually(&format!("`{text}`"), async || {
        Ok(Some(surface.capture().await?).filter(|look| look.screen.excerpt().contains(text)))
    })
    .await
}

async fn eventually<T>(
    what: &str,
    found: impl AsyncFn() -> Result<Option<T>, MuxError>,
) -> Result<T, MuxError> {
    let began = Instant::now();
    while began.elapsed() < APPEARS_WITHIN {
        if let Some(found) = found().await? {
            return Ok(found);
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
    Err(MuxError::Unresponsive(format!(
        "{what} did not appear in {} s",
        APPEARS_WITHIN.as_secs()
    )))
}
