//! Sending the window only the rows that have changed. A thousand whole rows would make it lag.

use std::collections::HashMap;

use selfcycle_engine::fleet::roster::{AgentRow, Roster};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Serialize, Deserialize, TS)]
#[ts(export)]
pub struct RosterUpdate {
    /// The window gives this back when it next asks.
    version: u32,
    /// The key of every agent, in order.
    keys: Vec<String>,
    /// Its `agents` are only those that the window lacks.
    roster: Roster,
}

/// The rows that the window was last sent.
#[derive(Default)]
pub struct SentRows {
    version: u32,
    by_key: HashMap<String, AgentRow>,
}

impl SentRows {
    /// `known` is the version that the window has. With any other than the last, it gets every row.
    pub fn update(&mut self, mut roster: Roster, known: Option<u32>) -> RosterUpdate {
        let mut earlier = std::mem::take(&mut self.by_key);
        if known != Some(self.version) {
            earlier.clear();
        }
        self.version = self.version.wrapping_add(1);
        let mut keys = Vec::new();
        for row in std::mem::take(&mut roster.agents) {
            if earlier.get(&row.key) != Some(&row) {
                roster.agents.push(row.clone());
            }
            keys.push(row.key.clone());
            self.by_key.insert(row.key.clone(), row);
        }
        RosterUpdate {
            version: self.version,
            keys,
            roster,
        }
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_engine::fleet::{Status, StatusKind, Urgency};

    use super::*;

    fn roster(agents: &[(&str, StatusKind)]) -> Roster {
        let row = |(key, kind): &(&str, StatusKind)| AgentRow {
            key: key.to_string(),
            id: None,
            name: key.to_string(),
            status: Status {
                kind: *kind,
                text: String::new(),
                urgency: Urgency::Idle,
            },
            detail: None,
            binding: None,
            pane: None,
        };
        Roster {
            agents: agents.iter().map(row).collect(),
            ..Roster::default()
        }
    }

    #[test]
    fn only_a_window_that_has_the_last_version_is_spared_the_rows_that_it_has() {
        use StatusKind::{Idle, Working};
        let mut sent = SentRows::default();
        let first = sent.update(roster(&[("a", Idle), ("b", Idle), ("gone", Idle)]), None);
        let now = || roster(&[("b", Working), ("a", Idle)]);
        let second = sent.update(now(), Some(first.version));
        assert_eq!(
            (second.keys, &second.roster.agents[..]),
            (vec!["b".to_owned(), "a".to_owned()], &now().agents[..1])
        );
        assert_eq!(
            sent.update(now(), Some(first.version)).roster.agents,
            now().agents
        );
    }
}
