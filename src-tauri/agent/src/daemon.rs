//! A process that runs the turns of many agents, whose panes only show their conversations.

use async_trait::async_trait;
use selfcycle_cycle::SweepId;

use crate::binding::{Binding, Launch};
use crate::change::Change;

pub enum Request<'a> {
    Prompt(&'a str),
    Compact,
}

/// Each has the cause in words, which may hold secrets.
pub enum RequestError {
    /// The daemon has surely not acted, and may act on a later request.
    NotNow(String),
    Rejected(String),
    /// The daemon may or may not have acted.
    Unconfirmed(String),
}

/// What a sweep wants the daemon of one agent to run.
pub struct DaemonTarget<'a> {
    pub binding: &'a Binding,
    /// Has the installed program.
    pub launch: Launch,
    /// Of that program.
    pub version: String,
    pub change: &'a Change,
    pub sweep: SweepId,
}

/// Used only for a binding that has `uses_daemon` set.
#[async_trait]
pub trait Daemon: Sync {
    /// Acts on the conversation without a key, so that a person's draft stays as it is.
    fn request(&self, binding: &Binding, request: Request<'_>) -> Result<(), RequestError>;

    /// Whether a daemon of the `running` version is outdated by the `installed` version.
    fn is_older(&self, running: &str, installed: &str) -> bool;

    /// Whether the daemon is outdated, lacks the change's variables, or had its last restart cut short.
    /// One sweep restarts it only once.
    fn needs_restart(&self, target: &DaemonTarget<'_>) -> bool;

    /// The conversations whose work a restart of the daemon would end, whether or not a pane has them.
    fn work(&self, binding: &Binding) -> Vec<String>;

    /// Restarts the daemon, with its own variables and the change's. Every conversation keeps its
    /// permissions. If the new daemon does not start, the old daemon does.
    ///
    /// Returns what was done. `None` if another process has done it meanwhile, or if new work is in the way.
    async fn restart(
        &self,
        target: &DaemonTarget<'_>,
        may_end_work: bool,
    ) -> Result<Option<String>, String>;
}
