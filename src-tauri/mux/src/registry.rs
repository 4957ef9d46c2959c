//! The list of multiplexers, and the functions that ask all of them.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use selfcycle_system::process::{Environment, ProcessTable};

use crate::address::Address;
use crate::backend::{Backend, Finding};
use crate::listing::{PaneList, Scope};
use crate::pane::PaneHandle;
use crate::{cmux, cmux_daemon, tmux};

const BACKENDS: [&dyn Backend; 3] = [&cmux::Cmux, &cmux_daemon::CmuxDaemon, &tmux::Tmux];

impl Address {
    pub fn handle(&self) -> &dyn PaneHandle {
        match self {
            Address::Cmux(surface) => surface,
            Address::CmuxDaemon(terminal) => terminal,
            Address::Tmux(pane) => pane,
        }
    }

    pub fn short_name(&self) -> String {
        self.handle().names().swap_remove(0)
    }

    /// An id that no pane of another server has.
    pub fn full_name(&self) -> String {
        self.handle().names().pop().unwrap_or_default()
    }
}

pub async fn list_panes(table: &ProcessTable, scope: Scope<'_>) -> PaneList {
    // A multiplexer that hangs must not hold up a command that is meant for another.
    let is_wanted = |backend: &&dyn Backend| match scope {
        Scope::Finding(Some(id)) => backend.may_own(id),
        Scope::Finding(None) | Scope::Listing => true,
    };
    let listings = BACKENDS
        .into_iter()
        .filter(is_wanted)
        .map(|backend| backend.list_panes(table, scope));
    let mut all = PaneList::default();
    for mut listing in join_all(listings.collect::<Vec<_>>()).await {
        assign_ids(&mut listing);
        all.panes.extend(listing.panes);
        all.problems.extend(listing.problems);
    }
    all
}

/// Gives each pane of one multiplexer the shortest name that no other pane has.
fn assign_ids(listing: &mut PaneList) {
    let mut name_counts = BTreeMap::<String, usize>::new();
    for name in listing
        .panes
        .iter()
        .flat_map(|pane| pane.address.handle().names())
    {
        *name_counts.entry(name).or_default() += 1;
    }
    // A server that did not answer may have a pane with the same shortest name.
    let names_to_skip = if listing.problems.is_empty() { 0 } else { 1 };
    for pane in &mut listing.panes {
        let names = pane.address.handle().names();
        let unique = names
            .iter()
            .skip(names_to_skip)
            .find(|name| name_counts[*name] == 1);
        pane.id = unique.or(names.last()).cloned().unwrap_or_default();
    }
}

/// Whether the word can only be a pane's id.
pub fn is_pane_id(word: &str) -> bool {
    BACKENDS.iter().any(|backend| backend.is_pane_id(word))
}

/// Whether the word could be a pane's id, though it could also be a name.
pub fn may_be_pane_id(word: &str) -> bool {
    is_pane_id(word) || is_pane_id(&format!("cmux:{word}"))
}

/// Whether this process's environment says that it runs in a pane. The environment may be stale.
pub fn claims_a_pane() -> bool {
    BACKENDS
        .iter()
        .any(|backend| std::env::var_os(backend.pane_variable()).is_some())
}

/// Each multiplexer's version, or why it cannot be used. The user needs only one multiplexer.
pub async fn installed() -> Vec<Finding> {
    let findings = join_all(BACKENDS.map(|backend| backend.installed()))
        .await
        .concat();
    if findings.is_empty() {
        return vec![tmux::not_installed()];
    }
    findings
}

/// Calls `changed` whenever any multiplexer reports a change.
pub async fn follow(changed: impl Fn() + Sync) {
    join_all(BACKENDS.map(|backend| backend.follow(&changed))).await;
}

pub async fn probe() -> Vec<Finding> {
    let findings = join_all(BACKENDS.map(|backend| backend.probe()))
        .await
        .concat();
    if findings.is_empty() {
        let advice = "no cmux is listening; start it, and run this in one of its panes";
        return vec![("socket", Err(advice.into()))];
    }
    findings
}

/// The secrets that another process of ours needs to reach the multiplexers.
pub fn credentials() -> Environment {
    BACKENDS
        .iter()
        .flat_map(|backend| backend.credentials())
        .collect()
}

pub fn adopt_credentials(offered: &Environment) {
    for backend in BACKENDS {
        backend.adopt_credentials(offered);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::{MuxKind, TmuxPane};
    use crate::listing::{PaneInfo, Problem};

    /// The ids for tmux panes, each given as its socket and tmux's own id.
    fn ids_of(panes: &[(&str, &str)], problems: Vec<Problem>) -> Vec<String> {
        let mut listing = PaneList {
            panes: Vec::new(),
            problems,
        };
        for &(socket, id) in panes {
            let pane = TmuxPane {
                socket: socket.into(),
                server_pid: 1,
                id: id.into(),
            };
            listing.panes.push(PaneInfo::new(Address::Tmux(pane), None));
        }
        assign_ids(&mut listing);
        listing.panes.into_iter().map(|pane| pane.id).collect()
    }

    #[test]
    fn each_pane_gets_its_shortest_unique_name() {
        for (panes, expected) in [
            (
                [("/a/work", "%0"), ("/a/work", "%1")],
                ["tmux:%0", "tmux:%1"],
            ),
            (
                [("/a/work", "%0"), ("/a/play", "%1")],
                ["tmux:%0", "tmux:%1"],
            ),
            (
                [("/a/work", "%0"), ("/a/play", "%0")],
                ["tmux:work:%0", "tmux:play:%0"],
            ),
            (
                [("/a/work", "%0"), ("/b/work", "%0")],
                ["tmux:/a/work:%0", "tmux:/b/work:%0"],
            ),
        ] {
            assert_eq!(ids_of(&panes, Vec::new()), expected, "{panes:?}");
        }
    }

    #[test]
    fn an_id_names_its_server_when_another_server_did_not_answer() {
        let problem = Problem {
            mux: MuxKind::Tmux,
            text: String::new(),
            refusal: String::new(),
            step_to_get_in: None,
        };
        assert_eq!(
            ids_of(&[("/a/work", "%0")], vec![problem]),
            ["tmux:work:%0"]
        );
    }

    #[test]
    fn an_id_belongs_only_to_the_back_end_whose_shape_it_has() {
        for (id, expected) in [
            ("%3", &["TMUX_PANE"][..]),
            ("work:%3", &["TMUX_PANE"]),
            ("tmux:%3", &["TMUX_PANE"]),
            ("tmux:/a/work:%3", &["TMUX_PANE"]),
            ("cmux:67456E39", &["CMUX_SURFACE_ID"]),
            ("67456e39-a5ca", &["CMUX_SURFACE_ID"]),
            ("cmux:term_586df017", &["CMUX_TUI_TERMINAL_ID"]),
            ("term_586df017", &["CMUX_TUI_TERMINAL_ID"]),
            ("zellij:3", &[]),
            ("surface:2", &[]),
        ] {
            // A back end has no name, so its pane variable identifies it.
            let owners: Vec<_> = BACKENDS
                .iter()
                .filter(|backend| backend.may_own(id))
                .map(|backend| backend.pane_variable())
                .collect();
            assert_eq!(owners, expected, "{id}");
        }
    }
}
