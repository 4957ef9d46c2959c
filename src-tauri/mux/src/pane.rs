//! What every multiplexer must be able to do with one pane.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use rustix::process::Signal;
use selfcycle_cycle::{CycleId, CycleState};
use selfcycle_system::process::{Environment, Process, ProcessTable};

use crate::address::Address;
use crate::layout::Layout;
use crate::listing::ResumeBinding;
use crate::screen::Screen;

/// What a new pane runs. It reads no start-up file, and so is at its prompt at once.
pub(crate) const BARE_SHELL: [&str; 2] = ["/bin/sh", "-i"];

/// One pane of one multiplexer. Reads are retried; nothing else is.
#[async_trait]
pub trait PaneHandle: Send + Sync {
    /// The ids that a user may give for the pane, least specific first.
    fn names(&self) -> Vec<String>;

    /// Whether a user who gives this id may mean this pane.
    fn answers_to(&self, id: &str) -> bool;

    /// Whether `id` names this pane, and could not name a pane of another server.
    fn is_pinned_by(&self, id: &str) -> bool {
        self.answers_to(id)
    }

    /// A name that is safe in a path, and stays the same for as long as the pane exists.
    fn key(&self) -> String;

    /// Whether the pane keeps its address when its server starts again.
    fn outlasts_its_server(&self) -> bool;

    /// Whether the pane's processes run on while its server is down.
    fn processes_outlive_its_server(&self) -> bool {
        false
    }

    /// Whether the multiplexer may kill a pane's processes outright, as it closes or hibernates the pane.
    fn kills_on_purpose(&self) -> bool {
        false
    }

    /// Why the pane cannot be refreshed while it has neither an agent nor a resume binding.
    fn nothing_to_resume(&self, id: &str) -> String {
        format!("no agent is running in pane {id}; start one there first")
    }

    /// Opens a new pane on this pane's server, in the place that this pane had. Returns an unused
    /// pane instead if the multiplexer has already rebuilt that place.
    /// If the server has to be started, it gets the `login` environment.
    async fn open_another(
        &self,
        place: &FormerPlace<'_>,
        login: &Environment,
    ) -> Result<Address, MuxError>;

    /// Closes a pane from `open_another` that was not needed. `root` is its idle shell, if it has
    /// started. A pane that the multiplexer had rebuilt by itself stays.
    async fn close_unneeded(&self, root: Option<&Process>) -> Result<(), MuxError> {
        let is_our_shell = |root: &&Process| {
            root.invocation()
                .is_some_and(|shell| shell.args == BARE_SHELL)
        };
        if let Some(shell) = root.filter(is_our_shell) {
            shell.id.signal(Signal::HUP);
        }
        Ok(())
    }

    async fn capture(&self) -> Result<Capture, MuxError>;

    /// A cheaper capture, which may show what a person has scrolled back to.
    async fn capture_viewport(&self) -> Result<Capture, MuxError> {
        self.capture().await
    }

    /// Enters text so that no character acts as a key. Unavailable if the screen is `keys_only`.
    async fn paste(&self, text: &str) -> Result<(), MuxError>;

    /// Enters text as a keyboard would, so a line break acts as Enter.
    async fn type_text(&self, text: &str) -> Result<(), MuxError>;

    async fn press(&self, key: Key, times: usize) -> Result<(), MuxError>;

    /// Replaces whatever runs in the pane. No word of `command` is read as shell code.
    ///
    /// The pane keeps its address, even if the multiplexer has to give it a new terminal.
    async fn respawn(&self, command: &[String], folder: &Path) -> Result<(), MuxError>;

    /// For the launcher, before it stops the old agent: does whatever the respawn has left to do.
    async fn finish_respawn(&self) -> Result<(), MuxError> {
        Ok(())
    }

    /// For the launcher, once the old agent has stopped: kills the old terminal's program, if the
    /// respawn opened a new terminal.
    async fn end_replaced_terminal(&self) {}

    /// Puts the pane back in its place on screen, if the multiplexer was away during the respawn.
    async fn restore_position(&self) -> Result<(), MuxError> {
        Ok(())
    }

    /// Brings the pane into view.
    async fn focus(&self) -> Result<(), MuxError>;

    /// Shows a notification in the multiplexer, unless that would only repeat our app's
    /// notification.
    async fn notify(&self, subject: &str, text: &str, app_notifies: bool) -> Result<(), MuxError>;

    /// Displays a cycle's current step, if the multiplexer has a place for a status.
    async fn show_status(
        &self,
        _cycle: &CycleId,
        _state: CycleState,
        _text: &str,
    ) -> Result<(), MuxError> {
        Ok(())
    }

    async fn clear_status(&self, _cycle: &CycleId) -> Result<(), MuxError> {
        Ok(())
    }

    /// The multiplexer's own record of what to resume here, as it is now.
    async fn resume_binding(&self) -> Result<Option<ResumeBinding>, MuxError> {
        Ok(None)
    }

    /// Updates an agent's environment from the environment `given` to the pane's new process.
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

/// Where a pane was, before the pane or its server went.
pub struct FormerPlace<'a> {
    pub workspace: &'a str,
    /// As [`PaneInfo::place`](crate::PaneInfo::place) had it.
    pub place: &'a str,
    pub folder: &'a Path,
    /// How the workspace was arranged.
    pub layout: Option<&'a Layout>,
    /// The former panes of all the agents that are coming back, this pane included.
    pub returning: &'a [Address],
    /// Asked once the server is up, since a plugin of the server may have restarted the pane's program.
    pub still_needs_pane: &'a (dyn Fn() -> bool + Sync),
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
    /// A letter with Ctrl.
    Control(char),
    /// A letter with Alt or Option.
    Meta(char),
    MetaEnter,
}

impl Key {
    /// Both kinds of cmux name keys alike.
    pub(crate) fn cmux_name(self) -> String {
        match self {
            Key::Enter => "enter".into(),
            Key::ShiftEnter => "shift+enter".into(),
            Key::Backspace => "backspace".into(),
            Key::Up => "up".into(),
            Key::Down => "down".into(),
            Key::Control(letter) => format!("ctrl+{letter}"),
            Key::Meta(letter) => format!("alt+{letter}"),
            Key::MetaEnter => "alt+enter".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stroke {
    Paste(String),
    Text(String),
    Key(Key),
}

#[derive(Clone)]
pub struct Capture {
    /// The process that the multiplexer started in the pane, if we can identify that process.
    pub root: Option<i32>,
    /// Other panes' roots, one of which may really be this pane's.
    pub lookalikes: Vec<i32>,
    /// The pane has no process yet.
    pub unstarted: bool,
    pub screen: Screen,
    /// The title that the pane's program has set. Empty if the multiplexer does not say.
    pub title: String,
    /// A person is scrolling or selecting text in the pane.
    pub person_is_scrolling: bool,
    /// How long ago a person last pressed a key in the pane. `None` if the multiplexer does not say.
    pub since_last_key: Option<Duration>,
    /// The multiplexer drops every key for this pane.
    pub input_is_off: bool,
}

impl Capture {
    /// False only if we are sure that a respawn would end nothing but an idle shell.
    pub fn may_be_in_use(&self, mux: &dyn PaneHandle, table: &ProcessTable) -> bool {
        let busy = |root: &i32| table.get(*root).is_some() && !mux.at_bare_shell(table, *root);
        let root_is_unknown = self.root.is_none() && !self.unstarted;
        root_is_unknown || self.root.iter().chain(&self.lookalikes).any(busy)
    }
}
