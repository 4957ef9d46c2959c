//! cmux 0.64.14 to 0.65, through its socket.

mod access;
mod binding;
mod client;
mod connection;
mod events;
#[cfg(test)]
mod fuzz;
mod listing;
mod probe;
mod sidebar;
mod sockets;
mod surface;
mod terminals;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use selfcycle_system::process::{Environment, ProcessTable};

use crate::backend::{Backend, Finding};
use crate::cmux_daemon;
use crate::listing::{PaneList, Scope};

pub struct Cmux;

#[async_trait]
impl Backend for Cmux {
    /// An id with no prefix is the start of a UUID.
    fn may_own(&self, id: &str) -> bool {
        id.strip_prefix("cmux:")
            .is_some_and(|rest| !rest.starts_with(cmux_daemon::ID_PREFIX))
            || id
                .chars()
                .all(|digit| digit.is_ascii_hexdigit() || digit == '-')
    }

    /// Without its prefix, a surface's id looks like a conversation's id.
    fn is_pane_id(&self, word: &str) -> bool {
        word.strip_prefix("cmux:")
            .is_some_and(|id| id.len() >= 8 && self.may_own(id))
    }

    fn pane_variable(&self) -> &'static str {
        "CMUX_SURFACE_ID"
    }

    async fn list_panes(&self, table: &ProcessTable, scope: Scope<'_>) -> PaneList {
        listing::list_panes(table, scope == Scope::Listing).await
    }

    async fn installed(&self) -> Vec<Finding> {
        probe::summaries()
            .await
            .into_iter()
            .map(|summary| ("cmux", summary))
            .collect()
    }

    async fn follow(&self, changed: &(dyn Fn() + Sync)) {
        events::follow(changed).await;
    }

    fn probe(&self) -> LocalBoxFuture<'_, Vec<Finding>> {
        Box::pin(probe::probe(tokio::signal::ctrl_c()))
    }

    fn credentials(&self) -> Environment {
        access::credentials()
    }

    fn adopt_credentials(&self, offered: &Environment) {
        access::adopt(offered.clone());
    }
}
