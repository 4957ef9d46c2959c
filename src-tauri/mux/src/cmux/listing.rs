//! Every surface of every cmux, or what the process table shows when the socket refuses us.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use selfcycle_system::process::ProcessTable;
use serde_json::{Value, json};

use super::access::Denial;
use super::client::Client;
use super::connection::{Fault, Server};
use super::terminals::{self, Terminal, Ttys};
use super::{access, binding, sockets};
use crate::address::{Address, CmuxSurface, MuxKind};
use crate::cmux_daemon;
use crate::listing::{PaneInfo, PaneList, PaneObstacle, Problem, ResumeBinding, TERMINAL};
use crate::pane::MuxError;

/// The methods that every cycle needs.
pub const ESSENTIAL: [&str; 4] = [
    "system.tree",
    "surface.read_text",
    "surface.send_text",
    "surface.send_key",
];

/// One surface of `system.tree`.
pub struct Node {
    pub id: String,
    pub workspace_id: String,
    workspace: String,
    place: String,
    surface: Value,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub async fn tree(client: Client<'_>) -> Result<Vec<Node>, Fault> {
    Ok(nodes(
        client
            .read("system.tree", json!({ "all_windows": true }))
            .await?,
    ))
}

pub(super) fn nodes(tree: Value) -> Vec<Node> {
    let children =
        |parent: &'_ Value, name: &str| parent[name].as_array().cloned().unwrap_or_default();
    let windows = children(&tree, "windows");
    let mut nodes = Vec::new();
    for (index, window) in windows.iter().enumerate() {
        for workspace in children(window, "workspaces") {
            let title = text(&workspace["title"]);
            let place = if windows.len() > 1 {
                format!("{title} (window {})", index + 1)
            } else {
                title.clone()
            };
            let surfaces = children(&workspace, "panes")
                .into_iter()
                .flat_map(|pane| children(&pane, "surfaces"));
            // With no id, a call would go to whichever surface has the focus.
            nodes.extend(
                surfaces
                    .filter(|surface| is_uuid(&text(&surface["id"])))
                    .map(|surface| Node {
                        id: text(&surface["id"]).to_uppercase(),
                        workspace_id: text(&workspace["id"]),
                        workspace: title.clone(),
                        place: place.clone(),
                        surface,
                    }),
            );
        }
    }
    nodes
}

pub fn is_uuid(id: &str) -> bool {
    id.len() == 36
        && id
            .chars()
            .all(|digit| digit.is_ascii_hexdigit() || digit == '-')
}

pub fn ttys(nodes: &[Node]) -> Ttys {
    let tty = |node: &Node| {
        Some(
            node.surface["tty"]
                .as_str()?
                .trim_start_matches("/dev/")
                .to_owned(),
        )
    };
    nodes
        .iter()
        .filter_map(|node| Some((node.id.clone(), tty(node)?)))
        .collect()
}

/// The sockets to try, and the terminals that we can see without a socket.
pub fn discover(table: &ProcessTable) -> (BTreeSet<PathBuf>, Vec<Terminal>) {
    let visible = terminals::of_own_apps(table);
    let mut sockets = sockets::all(&visible);
    // cmux 1.0 keeps the socket, with none of our methods. Its terminals are its daemon's.
    if !sockets.is_empty() && visible.is_empty() && cmux_daemon::app_is_running_on_daemon(table) {
        sockets.clear();
    }
    if !sockets.is_empty() {
        access::inherit(table);
    }
    (sockets, visible)
}

pub fn sockets_to_check() -> BTreeSet<PathBuf> {
    discover(&ProcessTable::read()).0
}

pub async fn list_panes(table: &ProcessTable, with_bindings: bool) -> PaneList {
    let (sockets, mut unlisted) = discover(table);
    let mut listing = PaneList::default();
    let mut obstacles = BTreeMap::new();
    for socket in &sockets {
        match list_server(table, socket, with_bindings).await {
            Ok((server, panes)) => {
                unlisted.retain(|terminal| Some(terminal.app) != server.app);
                listing.panes.extend(panes);
            }
            // A socket outlives its app.
            Err(Fault::Absent) => {}
            // cmux 1.0 can run beside an older cmux.
            Err(Fault::Unsupported(_)) if cmux_daemon::app_is_running_on_daemon(table) => {}
            Err(fault) => {
                let step = match fault {
                    Fault::Denied(denial) => Some(denial.step()),
                    _ => None,
                };
                obstacles.insert(socket, (explain(fault, socket, &sockets), step));
            }
        }
    }
    let mut problems: BTreeSet<_> = obstacles.values().cloned().collect();
    // A terminal that no socket listed is still shown, with the reason that we cannot reach it.
    for terminal in &unlisted {
        let Some(claim) = terminal
            .claim
            .as_ref()
            .filter(|claim| is_uuid(&claim.surface))
        else {
            continue;
        };
        if terminals::of_surface(&unlisted, &claim.surface, &Ttys::new())
            .is_none_or(|owner| owner.root != terminal.root)
        {
            continue;
        }
        let named = claim.socket.clone().unwrap_or_default();
        let socket = named.canonicalize().unwrap_or(named);
        let obstacle = obstacles
            .get(&socket)
            .cloned()
            .unwrap_or_else(|| (Denial::SwitchedOff.text(), Some(Denial::SwitchedOff.step())));
        problems.insert(obstacle.clone());
        listing.panes.push(PaneInfo {
            place: "cmux".into(),
            obstacle: Some(PaneObstacle::OutOfReach(obstacle.0)),
            ..PaneInfo::new(
                Address::Cmux(CmuxSurface {
                    socket,
                    id: claim.surface.clone(),
                }),
                Some(terminal.root),
            )
        });
    }
    listing.problems = problems
        .into_iter()
        .map(|(text, step_to_get_in)| Problem {
            step_to_get_in,
            mux: MuxKind::Cmux,
            // The text already says whether waiting will help.
            refusal: text.clone(),
            text,
        })
        .collect();
    listing
}

async fn list_server(
    table: &ProcessTable,
    socket: &Path,
    with_bindings: bool,
) -> Result<(Server, Vec<PaneInfo>), Fault> {
    let client = Client(socket);
    let server = client.server().await?;
    if let Some(why) = missing_method(&server, &["system.capabilities", "system.tree"]) {
        return Err(Fault::Unsupported(why));
    }
    let nodes = tree(client).await?;
    let mut bindings = BTreeMap::new();
    if with_bindings && server.has("surface.list") {
        for workspace in nodes
            .iter()
            .map(|node| &node.workspace_id)
            .collect::<BTreeSet<_>>()
        {
            bindings.extend(bindings_in(client, workspace).await?);
        }
    }
    let terminals = server
        .app
        .map(|app| terminals::of_app(table, app))
        .unwrap_or_default();
    let unsupported_reason =
        missing_method(&server, &ESSENTIAL).or_else(|| server.shuts_out_watchdog());
    let ttys = ttys(&nodes);
    let pane = |node: Node| {
        let kind = text(&node.surface["type"]);
        let root = terminals::of_surface(&terminals, &node.id, &ttys).map(|terminal| terminal.root);
        let not_a_terminal = format!(
            "surface {} is a {kind}, not a terminal; pick a terminal",
            node.id
        );
        PaneInfo {
            title: text(&node.surface["title"]),
            place: node.place,
            workspace: Some(node.workspace),
            tracked: bindings.remove(&node.id),
            obstacle: if kind == TERMINAL {
                unsupported_reason.clone().map(PaneObstacle::Unsupported)
            } else {
                Some(PaneObstacle::Unsupported(not_a_terminal))
            },
            cannot_respawn: missing_method(&server, &["surface.respawn"]),
            kind,
            ..PaneInfo::new(
                Address::Cmux(CmuxSurface {
                    socket: socket.into(),
                    id: node.id,
                }),
                root,
            )
        }
    };
    let panes = nodes.into_iter().map(pane).collect();
    Ok((server, panes))
}

async fn bindings_in(
    client: Client<'_>,
    workspace: &str,
) -> Result<Vec<(String, ResumeBinding)>, Fault> {
    let listed = match client
        .read("surface.list", json!({ "workspace_id": workspace }))
        .await
    {
        // The workspace has closed since the tree was read.
        Err(Fault::Rejected(rejection)) if rejection.code == "not_found" => Value::Null,
        listed => listed?,
    };
    let rows = listed["surfaces"].as_array().into_iter().flatten();
    Ok(rows
        .filter_map(|row| Some((text(&row["id"]).to_uppercase(), binding::of(row)?)))
        .collect())
}

/// The fault as a message. Names the socket if the user has several.
pub fn explain(fault: Fault, socket: &Path, all: &BTreeSet<PathBuf>) -> String {
    let which = if all.len() > 1 {
        format!(" (this is the cmux at {})", socket.display())
    } else {
        String::new()
    };
    format!("{}{which}", MuxError::from(fault))
}

/// A message that names the first of `methods` that the server lacks.
pub fn missing_method(server: &Server, methods: &[&str]) -> Option<String> {
    let missing = methods.iter().find(|method| !server.has(method))?;
    Some(format!(
        "this cmux has no {missing} method; use cmux 0.64.14 to 0.65, or 1.0 with its daemon running"
    ))
}
