//! What the daemon says of its session, and which of its terminals holds each of our panes.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::json;

use super::connection::{Connection, Fault, unless_gone};
use super::lineage::Lineage;

#[derive(Deserialize)]
pub struct Snapshot {
    pub workspaces: Vec<Workspace>,
    pub screens: Vec<WorkspaceScreen>,
    pub panes: Vec<Split>,
    pub tabs: Vec<Tab>,
    pub terminals: Vec<Terminal>,
}

#[derive(Deserialize)]
pub struct Workspace {
    pub id: String,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct WorkspaceScreen {
    pub id: String,
    pub workspace_id: String,
}

/// What cmux calls a pane: a part of the screen, with a row of tabs.
#[derive(Deserialize)]
pub struct Split {
    pub id: String,
    pub screen_id: String,
}

#[derive(Clone, Deserialize)]
pub struct Tab {
    pub id: String,
    #[serde(rename = "pane_id")]
    pub split_id: String,
    pub index: usize,
    pub name: Option<String>,
    pub content_id: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Terminal {
    pub id: String,
    pub running: bool,
    pub tab_ids: Vec<String>,
    pub title: Option<String>,
    pub cols: usize,
    pub rows: usize,
}

/// A terminal's first process, as it was started.
#[derive(Deserialize)]
pub struct Root {
    pub pid: Option<i32>,
    #[serde(default)]
    pub argv: Vec<String>,
}

/// A terminal with the pane that it holds.
pub struct Occupant {
    pub terminal: Terminal,
    pub lineage: Lineage,
    /// `None` once the terminal has exited.
    pub root: Option<i32>,
}

impl Occupant {
    /// `None` if the terminal has closed.
    pub async fn read(
        connection: &mut Connection,
        terminal: Terminal,
    ) -> Result<Option<Occupant>, Fault> {
        let root = read_root(connection, &terminal.id).await?;
        Ok(root.map(|root| Occupant {
            lineage: Lineage::of(&terminal.id, &root.argv),
            root: root.pid.filter(|_| terminal.running),
            terminal,
        }))
    }

    /// In the middle of a swap, a pane has two terminals. The greater rank wins.
    pub fn rank(&self) -> (bool, u64) {
        (!self.terminal.tab_ids.is_empty(), self.lineage.generation)
    }
}

impl Snapshot {
    pub async fn read(connection: &mut Connection) -> Result<Snapshot, Fault> {
        connection.read("session.snapshot", json!({})).await
    }

    /// An exited terminal stays in the snapshot for good, with no tab.
    pub fn open_terminals(&self) -> impl Iterator<Item = &Terminal> {
        let is_open = |terminal: &&Terminal| terminal.running || !terminal.tab_ids.is_empty();
        self.terminals.iter().filter(is_open)
    }

    pub fn tab_of(&self, terminal: &Terminal) -> Option<&Tab> {
        let id = terminal.tab_ids.first()?;
        self.tabs.iter().find(|tab| tab.id == *id)
    }

    pub fn screen_of(&self, tab: &Tab) -> Option<&WorkspaceScreen> {
        let split = self.panes.iter().find(|split| split.id == tab.split_id)?;
        self.screens
            .iter()
            .find(|screen| screen.id == split.screen_id)
    }

    pub fn workspace_of(&self, tab: &Tab) -> Option<&Workspace> {
        let screen = self.screen_of(tab)?;
        self.workspaces
            .iter()
            .find(|workspace| workspace.id == screen.workspace_id)
    }
}

/// The terminal that holds the pane now.
pub async fn occupant(connection: &mut Connection, pane: &str) -> Result<Occupant, Fault> {
    // The tabs first, since a snapshot grows with every terminal that has ever exited.
    let tabs: Vec<Tab> = connection.read("tab.list", json!({})).await?;
    let shown = tabs.into_iter().filter_map(|tab| tab.content_id);
    if let Some(found) = occupants_among(connection, pane, shown.collect())
        .await?
        .pop()
    {
        return Ok(found);
    }
    let snapshot = Snapshot::read(connection).await?;
    let open = snapshot.open_terminals().map(|open| open.id.clone());
    let mut found = occupants_among(connection, pane, open.collect()).await?;
    found.pop().ok_or(Fault::NotFound)
}

/// Those of the terminals that are the pane's, by rising rank.
async fn occupants_among(
    connection: &mut Connection,
    pane: &str,
    ids: Vec<String>,
) -> Result<Vec<Occupant>, Fault> {
    let mut found = Vec::new();
    for id in ids.iter().filter(|id| id.starts_with(super::ID_PREFIX)) {
        if id != pane && pane_of(connection, id).await?.as_deref() != Some(pane) {
            continue;
        }
        let terminal = connection.read("terminal.get", json!({ "terminal": id }));
        if let Some(terminal) = unless_gone(terminal.await)? {
            found.extend(Occupant::read(connection, terminal).await?);
        }
    }
    found.retain(|occupant| occupant.lineage.pane == pane);
    found.sort_by_key(Occupant::rank);
    Ok(found)
}

/// The daemon is asked once. A terminal that cmux starts anew can only become a pane with its own id.
async fn pane_of(connection: &mut Connection, terminal: &str) -> Result<Option<String>, Fault> {
    static PANES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let panes = || PANES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pane) = panes().get(terminal) {
        return Ok(Some(pane.clone()));
    }
    let Some(root) = read_root(connection, terminal).await? else {
        return Ok(None);
    };
    let pane = Lineage::of(terminal, &root.argv).pane;
    panes().insert(terminal.into(), pane.clone());
    Ok(Some(pane))
}

async fn read_root(connection: &mut Connection, terminal: &str) -> Result<Option<Root>, Fault> {
    let params = json!({ "terminal": terminal });
    unless_gone(connection.read("terminal.process.get", params).await)
}
