//! Listing the panes of every server.

use std::path::PathBuf;

use selfcycle_system::process::ProcessTable;

use super::version::Version;
use super::{Pane, client, servers};
use crate::{Address, MuxError, MuxKind, PaneInfo, PaneList, Problem};

/// The pane's first process, or 0 once that has exited. A dead pane's own `pane_pid` is stale or empty.
pub const ROOT_PID: &str = "#{?pane_dead,0,#{pane_pid}}";

/// tmux titles a pane with the host's name until a program gives it a better one.
const TITLE: &str = "#{?#{==:#{pane_title},#{host}},#{window_name},#{pane_title}}";

pub fn living_root(root_pid: i32) -> Option<i32> {
    (root_pid > 0).then_some(root_pid)
}

pub async fn list_panes(table: &ProcessTable) -> PaneList {
    let listings: Vec<_> = servers::sockets(table)
        .into_iter()
        .map(|socket| tokio::spawn(list(socket)))
        .collect();
    let (mut list_panes, problem) = (PaneList::default(), |text| Problem {
        mux: MuxKind::Tmux,
        text,
    });
    for listing in listings {
        match listing.await {
            Ok(Ok(panes)) => list_panes.panes.extend(panes),
            // A socket outlives its server.
            Ok(Err(MuxError::Gone(_))) => {}
            Ok(Err(error)) => list_panes.problems.push(problem(error.to_string())),
            Err(error) => list_panes
                .problems
                .push(problem(format!("listing tmux's panes failed: {error}"))),
        }
    }
    list_panes
}

async fn list(socket: PathBuf) -> Result<Vec<PaneInfo>, MuxError> {
    let fields = [
        "#{version}",
        "#{pid}",
        "#{pane_id}",
        ROOT_PID,
        "#{session_name}",
        "#{window_index}.#{pane_index}",
        TITLE,
    ];
    let answer =
        match client::read(&socket, &[&["list-panes", "-a", "-F", &fields.join("\t")]]).await {
            Err(MuxError::Unresponsive(why)) if why.contains("no current target") => String::new(),
            answer => answer?,
        };
    let mut panes = Vec::<PaneInfo>::new();
    for line in answer.lines() {
        let values: Vec<_> = line.splitn(fields.len(), '\t').collect();
        let [version_text, server_pid, id, root, session, position, title] = values[..] else {
            continue;
        };
        let (Ok(server_pid), Ok(root)) = (server_pid.parse(), root.parse()) else {
            continue;
        };
        let address = Address::Tmux(Pane {
            socket: socket.clone(),
            server_pid,
            id: id.into(),
        });
        // A window that is linked into several sessions is listed once for each.
        if panes.iter().any(|pane| pane.address == address) {
            continue;
        }
        let version = Version::parse(version_text);
        let session = version.session_name(session);
        let too_old = || {
            format!(
                "its tmux server is version {version_text}; install 3.2 or later, and start the server again"
            )
        };
        panes.push(PaneInfo {
            title: version.title(title),
            place: format!("{session}:{position}"),
            workspace: Some(session),
            unsupported_reason: (!version.is_supported()).then(too_old),
            ..PaneInfo::new(address, living_root(root))
        });
    }
    Ok(panes)
}
