//! The daemon of cmux 1.0, through its socket. Our pane is what the daemon calls a terminal.

mod connection;
mod events;
mod lineage;
mod listing;
mod opening;
mod probe;
mod session;
mod sockets;
mod swap;
mod terminal;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use selfcycle_system::process::ProcessTable;

use crate::backend::{Backend, Finding};
use crate::listing::{PaneList, Scope};

pub use sockets::app_is_running_on_daemon;

/// How each of the daemon's terminal ids begins.
pub const ID_PREFIX: &str = "term_";

pub struct CmuxDaemon;

#[async_trait]
impl Backend for CmuxDaemon {
    fn may_own(&self, id: &str) -> bool {
        id.trim_start_matches("cmux:").starts_with(ID_PREFIX)
    }

    fn is_pane_id(&self, word: &str) -> bool {
        let digits = word.trim_start_matches("cmux:").strip_prefix(ID_PREFIX);
        digits.is_some_and(|digits| {
            digits.len() >= 8 && digits.chars().all(|digit| digit.is_ascii_hexdigit())
        })
    }

    fn pane_variable(&self) -> &'static str {
        "CMUX_TUI_TERMINAL_ID"
    }

    async fn list_panes(&self, table: &ProcessTable, _scope: Scope<'_>) -> PaneList {
        listing::list_panes(table).await
    }

    async fn installed(&self) -> Vec<Finding> {
        probe::summaries().await
    }

    async fn follow(&self, changed: &(dyn Fn() + Sync)) {
        events::follow(changed).await;
    }

    fn probe(&self) -> LocalBoxFuture<'_, Vec<Finding>> {
        Box::pin(probe::probe(tokio::signal::ctrl_c()))
    }
}
