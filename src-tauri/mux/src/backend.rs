//! What every multiplexer must be able to do as a whole.

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use selfcycle_system::process::{Environment, ProcessTable};

use crate::listing::{PaneList, Scope};

/// The name of something that `doctor` checked, with what was found or what is wrong.
pub type Finding = (&'static str, Result<String, String>);

#[async_trait]
pub trait Backend: Sync {
    /// Whether an id that a user gave has the shape of this multiplexer's ids.
    fn may_own(&self, id: &str) -> bool;

    /// Whether the word has the form of this multiplexer's ids, and could be nothing else.
    fn is_pane_id(&self, word: &str) -> bool;

    /// The variable that names the pane in the environment of the pane's processes.
    fn pane_variable(&self) -> &'static str;

    /// The panes of all the user's servers, and a problem for each server that did not answer.
    async fn list_panes(&self, table: &ProcessTable, scope: Scope<'_>) -> PaneList;

    /// Each installation's version, or why it cannot be used. Empty if the user does not have this
    /// multiplexer.
    async fn installed(&self) -> Vec<Finding>;

    /// Calls `changed` whenever the multiplexer reports a change. Returns at once if it never
    /// reports any.
    async fn follow(&self, _changed: &(dyn Fn() + Sync)) {}

    /// Tries each call that we depend on, in a scratch workspace. Ctrl-C ends the probe early.
    fn probe(&self) -> LocalBoxFuture<'_, Vec<Finding>> {
        Box::pin(async { Vec::new() })
    }

    /// The secrets that give this process access to the multiplexer, as the variables from which
    /// another process would read them.
    fn credentials(&self) -> Environment {
        Environment::new()
    }

    /// Keeps the `offered` secrets that belong to this multiplexer.
    fn adopt_credentials(&self, _offered: &Environment) {}
}
