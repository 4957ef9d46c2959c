//! Listing the panes of every server.

use std::path::PathBuf;

use selfcycle_system::process::ProcessTable;

use super::version::Version;
use super::{client, layout, servers};
use crate::address::{Address, MuxKind, TmuxPane};
use crate::listing::{PaneInfo, PaneList, PaneObstacle, Problem};
use crate::pane::MuxError;

/// The pane's first process, or 0 once the process has exited. A dead pane's own `pane_pid` is
/// stale or empty.
pub const ROOT_PID: &str = "#{?pane_dead,0,#{pane_pid}}";

/// tmux titles a pane with the host's name until a program sets a better title.
const TITLE: &str = "#{?#{==:#{pane_title},#{host}},#{window_name},#{pane_title}}";

pub fn living_root(root_pid: i32) -> Option<i32> {
    (root_pid > 0).then_some(root_pid)
}

pub async fn list_panes(table: &ProcessTable) -> PaneList {
    let tasks: Vec<_> = servers::sockets(table)
        .into_iter()
        .map(|socket| tokio::spawn(list_server(socket)))
        .collect();
    let mut listing = PaneList::default();
    let problem = |text| Problem {
        mux: MuxKind::Tmux,
        refusal: format!("the multiplexer is unresponsive: {text}; try again once it answers"),
        text,
        step_to_get_in: None,
    };
    for task in tasks {
        match task.await {
            Ok(Ok(panes)) => listing.panes.extend(panes),
            // A socket outlives its server.
            Ok(Err(MuxError::Gone(_))) => {}
            Ok(Err(error)) => listing.problems.push(problem(error.to_string())),
            Err(error) => listing
                .problems
                .push(problem(format!("listing tmux's panes failed: {error}"))),
        }
    }
    listing
}

async fn list_server(socket: PathBuf) -> Result<Vec<PaneInfo>, MuxError> {
    let fields = [
        "#{version}",
        "#{pid}",
        "#{pane_id}",
        ROOT_PID,
        "#{session_name}",
        "#{window_index}.#{pane_index}",
        TITLE,
    ];
    let (pane_format, layout_format) = (fields.join("\t"), layout::format());
    let script = [
        &["list-panes", "-a", "-F", &pane_format][..],
        &["list-panes", "-a", "-F", &layout_format],
    ];
    let answer = match client::read(&socket, &script).await {
        Err(MuxError::Unresponsive(why)) if why.contains("no current target") => String::new(),
        answer => answer?,
    };
    let layouts = layout::of_sessions(&answer);
    let mut panes = Vec::<PaneInfo>::new();
    for line in answer.lines() {
        let values: Vec<_> = line.splitn(fields.len(), '\t').collect();
        let [version_text, server_pid, id, root, session, position, title] = values[..] else {
            continue;
        };
        let (Ok(server_pid), Ok(root)) = (server_pid.parse(), root.parse()) else {
            continue;
        };
        let address = Address::Tmux(TmuxPane {
            socket: socket.clone(),
            server_pid,
            id: id.into(),
        });
        // A window that is linked into several sessions is listed once for each session.
        if panes.iter().any(|pane| pane.address == address) {
            continue;
        }
        let version = Version::parse(version_text);
        let session = version.session_name(session);
        let too_old = || {
            format!(
                "its tmux server is version {version_text}; install 3.2 or later, and start the \
                 server again"
            )
        };
        panes.push(PaneInfo {
            title: version.title(title),
            place: format!("{session}:{position}"),
            layout: layouts.get(&session).cloned(),
            workspace: Some(session),
            obstacle: (!version.is_supported()).then(|| PaneObstacle::Unsupported(too_old())),
            ..PaneInfo::new(address, living_root(root))
        });
    }
    Ok(panes)
}
