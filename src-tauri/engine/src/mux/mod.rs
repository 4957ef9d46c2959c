//! Terminal multiplexers. Nothing outside this module knows which one a pane is in.

mod screen;
mod tmux;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use screen::{Cell, Row, Screen};

use crate::process::Table;

/// One pane of one multiplexer. Reads are retried; nothing else is.
#[async_trait]
pub trait Mux: Send + Sync {
    async fn look(&self) -> Result<Look, MuxError>;

    /// Enters text so that no character of it acts as a key.
    async fn insert(&self, text: &str) -> Result<(), MuxError>;

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError>;

    /// Replaces whatever runs in the pane. No shell reads `command`.
    async fn respawn(&self, command: &[String]) -> Result<(), MuxError>;

    /// Shows a line to whoever is at the multiplexer.
    async fn notify(&self, text: &str) -> Result<(), MuxError>;

    /// Whether the multiplexer sets this variable anew for each process that it starts.
    fn owns_variable(&self, name: &str) -> bool;
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum MuxError {
    #[error("{0}")]
    Gone(String),
    #[error("{0}")]
    Unresponsive(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Enter,
    Up,
    Down,
    CtrlU,
}

pub struct Look {
    /// The process that the multiplexer started in the pane.
    pub root: i32,
    pub screen: Screen,
    /// A person is scrolling or selecting there.
    pub being_read: bool,
}

/// Reaches one pane for as long as it exists, and never another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mux", rename_all = "snake_case")]
pub enum Address {
    Tmux(tmux::Pane),
}

impl Address {
    pub fn mux(&self) -> &dyn Mux {
        match self {
            Address::Tmux(pane) => pane,
        }
    }

    /// The ids that a user may give for the pane, least specific first.
    fn names(&self) -> Vec<String> {
        match self {
            Address::Tmux(pane) => pane.names(),
        }
    }

    pub fn answers_to(&self, id: &str) -> bool {
        // Users also give a multiplexer's own id, with no prefix.
        self.names().iter().any(|name| name == id || name.split_once(':').is_some_and(|(_, rest)| rest == id))
    }

    /// Whether `id` is more than the shortest name, which other servers may use as well.
    pub fn is_pinned_by(&self, id: &str) -> bool {
        self.answers_to(id) && !self.names()[0].ends_with(id)
    }

    pub fn file_name(&self) -> String {
        match self {
            Address::Tmux(pane) => pane.file_name(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct PaneInfo {
    /// The shortest name that no other pane has.
    pub id: String,
    pub address: Address,
    pub root: i32,
    pub title: String,
    /// Where a person finds it.
    pub place: String,
}

#[derive(Default)]
pub struct Survey {
    pub panes: Vec<PaneInfo>,
    /// One line for each multiplexer that did not answer.
    pub problems: Vec<String>,
}

/// Every pane of every multiplexer that this user runs.
pub async fn survey(table: &Table) -> Survey {
    let mut survey = tmux::survey(table).await;
    let mut uses = BTreeMap::<String, usize>::new();
    for name in survey.panes.iter().flat_map(|pane| pane.address.names()) {
        *uses.entry(name).or_default() += 1;
    }
    // A server that did not answer may have a pane of the same short name.
    let doubtful = usize::from(!survey.problems.is_empty());
    for pane in &mut survey.panes {
        let unique = pane.address.names().into_iter().skip(doubtful).find(|name| uses[name] == 1);
        pane.id = unique.unwrap_or_default();
    }
    survey
}

/// Whether this process's environment says that it runs in a pane. It may be stale.
pub fn claims_a_pane() -> bool {
    std::env::var_os("TMUX_PANE").is_some()
}

/// Each multiplexer's name, with its version or why it cannot be used.
pub async fn installed() -> Vec<(&'static str, Result<String, String>)> {
    vec![("tmux", tmux::version().await)]
}
