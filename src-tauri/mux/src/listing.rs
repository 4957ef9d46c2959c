//! Every pane of every multiplexer that this user runs.

use std::path::PathBuf;
use std::sync::Arc;

use selfcycle_system::process::Environment;

use crate::address::{Address, MuxKind};
use crate::layout::Layout;

pub const TERMINAL: &str = "terminal";

#[derive(Clone, Debug)]
pub struct PaneInfo {
    /// The shortest name that no other pane has.
    pub id: String,
    pub address: Address,
    /// What the multiplexer calls the pane now, if that changes while our address does not.
    pub alias: Option<Address>,
    /// The multiplexer's own process, if that is not the parent of `root`.
    pub server: Option<i32>,
    /// The process that the multiplexer started in the pane, if we can identify that process.
    pub root: Option<i32>,
    /// [`TERMINAL`], or whatever else the multiplexer shows in panes.
    pub kind: String,
    pub title: String,
    /// The title that the pane's program has set, where `title` is a name that a person has chosen.
    pub program_title: Option<String>,
    /// Where a person finds the pane, such as its session and window.
    pub place: String,
    pub workspace: Option<String>,
    pub layout: Option<Arc<Layout>>,
    /// Read only for [`Scope::Listing`].
    pub tracked: Option<ResumeBinding>,
    /// Why no cycle can act on the pane, whatever runs there.
    pub obstacle: Option<PaneObstacle>,
    pub cannot_respawn: Option<String>,
}

#[derive(Clone, Debug)]
pub enum PaneObstacle {
    /// The multiplexer does not answer, or does not let us in.
    OutOfReach(String),
    Unsupported(String),
}

impl PaneInfo {
    pub fn new(address: Address, root: Option<i32>) -> PaneInfo {
        PaneInfo {
            id: String::new(),
            address,
            alias: None,
            server: None,
            root,
            kind: TERMINAL.into(),
            title: String::new(),
            program_title: None,
            place: String::new(),
            workspace: None,
            layout: None,
            tracked: None,
            obstacle: None,
            cannot_respawn: None,
        }
    }

    /// Whether a user who gives this id may mean this pane.
    pub fn answers_to(&self, id: &str) -> bool {
        self.addresses()
            .any(|address| address.handle().answers_to(id))
    }

    /// Whether `id` names this pane, and could not name a pane of another server.
    pub fn is_pinned_by(&self, id: &str) -> bool {
        self.addresses()
            .any(|address| address.handle().is_pinned_by(id))
    }

    fn addresses(&self) -> impl Iterator<Item = &Address> {
        std::iter::once(&self.address).chain(&self.alias)
    }
}

/// A multiplexer's own record of what to resume in a pane. The record may be stale, and may hold
/// secrets.
#[derive(Clone, Debug)]
pub struct ResumeBinding {
    pub mux: MuxKind,
    /// The agent's name.
    pub kind: String,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub source: Option<String>,
    /// The agent's own hook wrote the record.
    pub trusted: bool,
    /// The agent ran on another machine.
    pub remote: bool,
    /// The resume command as shell code. We show the code, and never run it.
    pub command: String,
    /// With the program's name first. Empty if the command is anything but a plain start of the
    /// agent.
    pub args: Vec<String>,
    pub env: Environment,
}

/// A multiplexer that did not answer.
pub struct Problem {
    pub mux: MuxKind,
    pub text: String,
    /// `text` with the next step, for a command that cannot go on without this multiplexer.
    pub refusal: String,
    /// If the multiplexer shuts us out, the one step that mends that.
    pub step_to_get_in: Option<&'static str>,
}

#[derive(Default)]
pub struct PaneList {
    pub panes: Vec<PaneInfo>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope<'a> {
    /// Everything about every pane.
    Listing,
    /// Enough to find the pane with this id, or the caller's own pane.
    Finding(Option<&'a str>),
}
