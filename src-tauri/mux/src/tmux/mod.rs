//! tmux 3.2 and later, through its command line.

mod client;
mod creating;
mod layout;
mod listing;
mod opening;
mod pane;
mod program;
mod rebuilding;
mod rebuilt;
mod servers;
mod version;

use std::path::Path;

use async_trait::async_trait;
use selfcycle_system::process::ProcessTable;

use self::version::Version;
use crate::backend::{Backend, Finding};
use crate::listing::{PaneList, Scope};

pub struct Tmux;

#[async_trait]
impl Backend for Tmux {
    fn may_own(&self, id: &str) -> bool {
        id.contains('%') || id.starts_with("tmux")
    }

    fn is_pane_id(&self, word: &str) -> bool {
        word.rsplit_once('%').is_some_and(|(server, number)| {
            (server.is_empty() || server.ends_with(':')) && number.parse::<u32>().is_ok()
        })
    }

    fn pane_variable(&self) -> &'static str {
        "TMUX_PANE"
    }

    async fn list_panes(&self, table: &ProcessTable, _scope: Scope<'_>) -> PaneList {
        listing::list_panes(table).await
    }

    async fn installed(&self) -> Vec<Finding> {
        match program::installed().or_else(|| program::running().pop()) {
            Some(program) => vec![("tmux", supported_version(&program).await)],
            None => Vec::new(),
        }
    }
}

/// What to tell a user who has no multiplexer at all. tmux is available on every system.
pub fn not_installed() -> Finding {
    ("tmux", Err(program::MISSING.into()))
}

/// The version of the program. Each server's own version is checked when its panes are listed.
async fn supported_version(program: &Path) -> Result<String, String> {
    let output = tokio::process::Command::new(program)
        .arg("-V")
        .output()
        .await
        .map_err(|error| error.to_string())?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if !Version::parse(&version).is_supported() {
        return Err(format!("{version} is too old; install 3.2 or later"));
    }
    Ok(version)
}
