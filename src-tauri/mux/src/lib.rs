//! Terminal multiplexers. Nothing outside this module knows which one a pane is in.

mod address;
mod cmux;
mod listing;
mod retry;
mod screen;
mod tmux;

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

pub use address::{Address, MuxKind};
use async_trait::async_trait;
pub use cmux::access::{adopt, credentials};
pub use cmux::events::follow;
pub use cmux::probe::probe;
pub use listing::{PaneInfo, PaneList, Problem, ResumeBinding, Scope, TERMINAL, list_panes};
pub use screen::{Cell, Row, Screen};
use selfcycle_cycle::CycleState;
use selfcycle_system::process::{Environment, Process, ProcessTable};

/// One pane of one multiplexer. Reads are retried; nothing else is.
#[async_trait]
pub trait PaneHandle: Send + Sync {
    async fn capture(&self) -> Result<Capture, MuxError>;

    /// A cheaper look, which may show what a person has scrolled back to.
    async fn capture_viewport(&self) -> Result<Capture, MuxError> {
        self.capture().await
    }

    /// Enters text so that no character of it acts as a key. Not where the screen is `keys_only`.
    async fn paste(&self, text: &str) -> Result<(), MuxError>;

    /// Enters text as a keyboard would, so a line break in it is Enter.
    async fn type_text(&self, text: &str) -> Result<(), MuxError>;

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError>;

    /// Replaces whatever runs in the pane. No word of `command` is read as shell code.
    async fn respawn(&self, command: &[String]) -> Result<(), MuxError>;

    /// Brings the pane into view.
    async fn focus(&self) -> Result<(), MuxError>;

    /// Tells whoever is at the multiplexer, unless that would only repeat our app.
    async fn notify(&self, subject: &str, text: &str, app_is_running: bool)
    -> Result<(), MuxError>;

    /// Keeps a cycle's step on show, where the multiplexer has a place for that.
    async fn show_status(
        &self,
        _cycle: &str,
        _state: CycleState,
        _text: &str,
    ) -> Result<(), MuxError> {
        Ok(())
    }

    async fn clear_status(&self, _cycle: &str) -> Result<(), MuxError> {
        Ok(())
    }

    /// The multiplexer's own record of what to resume here, as it is now.
    async fn resume_binding(&self) -> Result<Option<ResumeBinding>, MuxError> {
        Ok(None)
    }

    /// Updates an agent's environment from the one `given` to the pane's new process.
    fn renew_environment(&self, env: &mut Environment, given: &Environment);

    /// Whether a job of the pane's shell is the multiplexer's own, and no work of the user's.
    fn is_own_job(&self, _table: &ProcessTable, _job: &Process) -> bool {
        false
    }
}

impl dyn PaneHandle + '_ {
    pub async fn enter(&self, strokes: &[Stroke]) -> Result<(), MuxError> {
        for stroke in strokes {
            match stroke {
                Stroke::Paste(text) => self.paste(text).await,
                Stroke::Text(text) => self.type_text(text).await,
                Stroke::Key(key) => self.press(*key, 1).await,
            }?;
        }
        Ok(())
    }

    /// Whether a respawn would end nothing but an idle shell.
    pub fn at_bare_shell(&self, table: &ProcessTable, root: i32) -> bool {
        table.at_bare_shell(root, |job| self.is_own_job(table, job))
    }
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
    ShiftEnter,
    Backspace,
    Up,
    Down,
    CtrlU,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stroke {
    Paste(String),
    Text(String),
    Key(Key),
}

pub struct Capture {
    /// The process that the multiplexer started in the pane, if we can tell which it is.
    pub root: Option<i32>,
    /// Other panes' roots, one of which may really be this pane's.
    pub lookalikes: Vec<i32>,
    /// The pane has no process yet.
    pub unstarted: bool,
    pub screen: Screen,
    /// A person is scrolling or selecting there.
    pub being_read: bool,
}

impl Capture {
    /// False only if we are sure that a respawn would end nothing but an idle shell.
    pub fn may_be_in_use(&self, mux: &dyn PaneHandle, table: &ProcessTable) -> bool {
        let busy = |root: &i32| table.get(*root).is_some() && !mux.at_bare_shell(table, *root);
        (self.root.is_none() && !self.unstarted)
            || self.root.iter().chain(&self.lookalikes).any(busy)
    }
}

/// Whether this process's environment says that it runs in a pane. It may be stale.
pub fn claims_a_pane() -> bool {
    ["TMUX_PANE", "CMUX_SURFACE_ID"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// Each multiplexer's name, with its version or why it cannot be used. One of them is enough.
pub async fn installed() -> Vec<(&'static str, Result<String, String>)> {
    let cmux = cmux::probe::summaries().await;
    let tmux = (cmux.is_empty() || tmux::is_installed()).then(tmux::version);
    let mut found: Vec<_> = cmux.into_iter().map(|summary| ("cmux", summary)).collect();
    if let Some(version) = tmux {
        found.push(("tmux", version.await));
    }
    found
}

/// The path's real form, if it is a socket of this user's.
fn own_socket(path: PathBuf) -> Option<PathBuf> {
    let (file, user) = (path.metadata().ok()?, rustix::process::getuid().as_raw());
    path.canonicalize()
        .ok()
        .filter(|_| file.file_type().is_socket() && file.uid() == user)
}
