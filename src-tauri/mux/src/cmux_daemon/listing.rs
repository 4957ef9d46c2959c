//! Every terminal of every daemon.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::future::join_all;
use selfcycle_system::process::ProcessTable;

use super::connection::{Connection, Fault};
use super::session::{Occupant, Snapshot};
use super::{sockets, swap};
use crate::address::{Address, CmuxTerminal, MuxKind};
use crate::listing::{PaneInfo, PaneList, Problem};
use crate::pane::MuxError;
use crate::retry::retried;

pub async fn list_panes(table: &ProcessTable) -> PaneList {
    let with_terminals = sockets::named_by_terminals(table);
    let sockets = &with_terminals | &sockets::in_usual_places();
    let answers = join_all(sockets.iter().map(|socket| list_with_retries(socket))).await;
    let mut listing = PaneList::default();
    for (socket, answer) in sockets.iter().zip(answers) {
        let error = match answer {
            Ok(Some(panes)) => {
                listing.panes.extend(panes);
                continue;
            }
            // A socket outlives its daemon.
            Ok(None) if !with_terminals.contains(socket) => continue,
            Ok(None) => Fault::Absent.into(),
            Err(error) => error,
        };
        let text = format!(
            "{error} (for `--session {}`)",
            sockets::session_name(socket)
        );
        listing.problems.push(Problem {
            mux: MuxKind::Cmux,
            refusal: text.clone(),
            text,
            step_to_get_in: None,
        });
    }
    listing
}

/// `None` if nothing listens on the socket.
async fn list_with_retries(socket: &Path) -> Result<Option<Vec<PaneInfo>>, MuxError> {
    retried(|| async {
        match list_daemon(socket).await {
            Err(Fault::Absent) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    })
    .await
}

async fn list_daemon(socket: &Path) -> Result<Vec<PaneInfo>, Fault> {
    let mut connection = Connection::open(socket).await?;
    let snapshot = Snapshot::read(&mut connection).await?;
    let mut occupants = Vec::new();
    for terminal in snapshot.open_terminals() {
        occupants.extend(Occupant::read(&mut connection, terminal.clone()).await?);
    }
    occupants.sort_by_key(Occupant::rank);
    let by_pane: BTreeMap<_, _> = occupants
        .into_iter()
        .map(|occupant| (occupant.lineage.pane.clone(), occupant))
        .collect();
    let mut occupants: Vec<_> = by_pane.into_values().collect();
    occupants.sort_by_cached_key(|occupant| position(&snapshot, occupant));
    let describe = |occupant| PaneInfo {
        server: connection.daemon_pid(),
        ..describe(socket, &snapshot, occupant)
    };
    Ok(occupants.into_iter().map(describe).collect())
}

/// Sorts terminals as cmux shows them.
fn position(snapshot: &Snapshot, occupant: &Occupant) -> Option<(usize, usize, usize)> {
    let tab = snapshot.tab_of(&occupant.terminal)?;
    let workspace = snapshot.workspace_of(tab)?;
    let workspace = snapshot
        .workspaces
        .iter()
        .position(|other| other.id == workspace.id)?;
    let split = snapshot
        .panes
        .iter()
        .position(|split| split.id == tab.split_id)?;
    Some((workspace, split, tab.index))
}

fn describe(socket: &Path, snapshot: &Snapshot, occupant: Occupant) -> PaneInfo {
    let tab = snapshot.tab_of(&occupant.terminal);
    let workspace = tab.and_then(|tab| snapshot.workspace_of(tab)?.name.clone());
    let tab_name = tab.and_then(|tab| tab.name.clone());
    let address = |id: String| {
        Address::CmuxDaemon(CmuxTerminal {
            socket: socket.into(),
            id,
        })
    };
    PaneInfo {
        cannot_respawn: swap::obstacle(&occupant.terminal).map(String::from),
        program_title: Some(occupant.terminal.title.clone().unwrap_or_default()),
        title: tab_name.or(occupant.terminal.title).unwrap_or_default(),
        place: workspace.clone().unwrap_or_else(|| "cmux".into()),
        workspace,
        alias: Some(address(occupant.terminal.id)),
        ..PaneInfo::new(address(occupant.lineage.pane), occupant.root)
    }
}
