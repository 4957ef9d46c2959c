//! Every pane of every multiplexer that this user runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use selfcycle_system::process::{Environment, ProcessTable};

use super::{Address, MuxKind, cmux, tmux};

pub const TERMINAL: &str = "terminal";

#[derive(Clone, Debug)]
pub struct PaneInfo {
    /// The shortest name that no other pane has.
    pub id: String,
    pub address: Address,
    /// The process that the multiplexer started in it, if we can tell which it is.
    pub root: Option<i32>,
    /// [`TERMINAL`], or whatever else the multiplexer shows in panes.
    pub kind: String,
    pub title: String,
    /// Where a person finds it.
    pub place: String,
    pub workspace: Option<String>,
    /// Read only for [`Scope::Listing`].
    pub tracked: Option<ResumeBinding>,
    /// Why no cycle can act on it, whatever it holds.
    pub unsupported_reason: Option<String>,
    pub cannot_respawn: Option<String>,
}

impl PaneInfo {
    pub fn new(address: Address, root: Option<i32>) -> PaneInfo {
        PaneInfo {
            id: String::new(),
            address,
            root,
            kind: TERMINAL.into(),
            title: String::new(),
            place: String::new(),
            workspace: None,
            tracked: None,
            unsupported_reason: None,
            cannot_respawn: None,
        }
    }
}

/// A multiplexer's own record of what to resume in a pane. It may be stale, and may hold secrets.
#[derive(Clone, Debug)]
pub struct ResumeBinding {
    /// The agent's name.
    pub kind: String,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub source: Option<String>,
    /// The agent's own hook wrote it.
    pub trusted: bool,
    /// The agent ran on another machine.
    pub remote: bool,
    /// As shell code, which is only ever shown.
    pub command: String,
    /// With the program's name first. Empty if it is anything but a plain start of the agent.
    pub args: Vec<String>,
    pub env: Environment,
}

/// A multiplexer that did not answer.
pub struct Problem {
    pub mux: MuxKind,
    pub text: String,
}

#[derive(Default)]
pub struct PaneList {
    pub panes: Vec<PaneInfo>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope<'a> {
    Listing,
    /// Enough to find the pane with this id, or the caller's own.
    Finding(Option<&'a str>),
}

pub async fn list_panes(table: &ProcessTable, scope: Scope<'_>) -> PaneList {
    // One multiplexer that hangs must not hold up a command for the other.
    let wanted = |mux: MuxKind| !matches!(scope, Scope::Finding(Some(id)) if !mux.may_own(id));
    let (mut list_panes, tmux) = tokio::join!(
        async {
            if wanted(MuxKind::Cmux) {
                cmux::list_panes(table, scope == Scope::Listing).await
            } else {
                PaneList::default()
            }
        },
        async {
            if wanted(MuxKind::Tmux) {
                tmux::list_panes(table).await
            } else {
                PaneList::default()
            }
        },
    );
    // A server that did not answer may have a pane of the same short name.
    let doubtful = !tmux.problems.is_empty();
    list_panes.panes.extend(tmux.panes);
    list_panes.problems.extend(tmux.problems);
    let mut uses = BTreeMap::<String, usize>::new();
    for name in list_panes
        .panes
        .iter()
        .flat_map(|pane| pane.address.names())
    {
        *uses.entry(name).or_default() += 1;
    }
    for pane in &mut list_panes.panes {
        let names = pane.address.names();
        let unique = names
            .iter()
            .skip(doubtful.into())
            .find(|name| uses[*name] == 1);
        pane.id = unique.or(names.last()).cloned().unwrap_or_default();
    }
    list_panes
}
