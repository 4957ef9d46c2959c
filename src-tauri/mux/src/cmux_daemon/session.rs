//! What the daemon says of its session, and which of its terminals holds each of our panes.
//!
//! A restart replaces a pane's terminal with another, which has a new id. The pane keeps the id of
//! its first terminal, so its locks, history and waiting cycles need no moving. Each later terminal
//! has a [`Lineage`] in its command, which the daemon stores as it creates the terminal.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::json;

use super::connection::{Connection, Fault, unless_gone};

const ENV_PROGRAM: &str = "/usr/bin/env";
const LINEAGE_VARIABLE: &str = "SELFCYCLE_CMUX_PANE";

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
    pub pane_id: String,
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

/// The pane that a terminal holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Lineage {
    /// The id of the pane's first terminal.
    pub pane: String,
    /// How many terminals the pane had before this one.
    pub generation: u64,
}

impl Lineage {
    pub fn of(terminal: &str, argv: &[String]) -> Lineage {
        let marked = || {
            let [program, assignment, ..] = argv else {
                return None;
            };
            let value = assignment
                .strip_prefix(LINEAGE_VARIABLE)?
                .strip_prefix('=')?;
            Lineage::parse(value).filter(|_| program == ENV_PROGRAM)
        };
        marked().unwrap_or_else(|| Lineage {
            pane: terminal.into(),
            generation: 0,
        })
    }

    /// That of the terminal in which this process was started, if a swap opened that terminal.
    pub fn own() -> Option<Lineage> {
        Lineage::parse(&std::env::var(LINEAGE_VARIABLE).ok()?)
    }

    fn parse(value: &str) -> Option<Lineage> {
        let (pane, generation) = value.split_once('/')?;
        // The id becomes part of a lock file's name.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        pane.chars().all(is_plain).then_some(Lineage {
            pane: pane.into(),
            generation: generation.parse().ok()?,
        })
    }

    /// The arguments of a terminal that runs `command`, and follows this lineage's terminal.
    pub fn successors_argv(&self, command: &[String]) -> Vec<String> {
        let assignment = format!("{LINEAGE_VARIABLE}={}/{}", self.pane, self.generation + 1);
        [&[ENV_PROGRAM.into(), assignment], command].concat()
    }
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
        let split = self.panes.iter().find(|split| split.id == tab.pane_id)?;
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
    let mut found = occupants_in(connection, pane, &snapshot).await?;
    found.pop().ok_or(Fault::NotFound)
}

/// Every open terminal of the pane, by rising rank.
pub async fn occupants_in(
    connection: &mut Connection,
    pane: &str,
    snapshot: &Snapshot,
) -> Result<Vec<Occupant>, Fault> {
    let ids = snapshot.open_terminals().map(|open| open.id.clone());
    occupants_among(connection, pane, ids.collect()).await
}

async fn occupants_among(
    connection: &mut Connection,
    pane: &str,
    ids: Vec<String>,
) -> Result<Vec<Occupant>, Fault> {
    let mut found = Vec::new();
    for id in ids.iter().filter(|id| id.starts_with(super::ID_PREFIX)) {
        if pane_of(connection, id).await?.as_deref() != Some(pane) {
            continue;
        }
        let terminal = connection.read("terminal.get", json!({ "terminal": id }));
        if let Some(terminal) = unless_gone(terminal.await)? {
            found.extend(Occupant::read(connection, terminal).await?);
        }
    }
    found.sort_by_key(Occupant::rank);
    Ok(found)
}

/// A terminal never changes its pane, so the daemon is asked once.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_keeps_the_id_of_its_first_terminal() {
        let command = ["/bin/sh".to_owned()];
        let first = Lineage::of("term_a", &command);
        let second = Lineage::of("term_b", &first.successors_argv(&command));
        let third = Lineage::of("term_c", &second.successors_argv(&command));
        assert_eq!((third.pane.as_str(), third.generation), ("term_a", 2));
    }

    #[test]
    fn a_command_that_only_looks_like_ours_begins_a_pane_of_its_own() {
        for command in [
            "/bin/echo SELFCYCLE_CMUX_PANE=term_a/1",
            "/usr/bin/env SELFCYCLE_CMUX_PANE=term_a",
            "/usr/bin/env SELFCYCLE_CMUX_PANE=../1",
            "/usr/bin/env",
        ] {
            let argv: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(Lineage::of("term_b", &argv).pane, "term_b", "{command}");
        }
    }
}
