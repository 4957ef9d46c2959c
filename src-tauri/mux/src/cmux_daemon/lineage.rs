//! Which pane a terminal holds.
//!
//! A restart replaces a pane's terminal with another, which has a new id. The pane keeps the id of
//! its first terminal, so its locks, history and waiting cycles need no moving. Each later terminal
//! has its [`Lineage`] in its command, which the daemon stores as it creates the terminal.

use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};

const ENV_PROGRAM: &str = "/usr/bin/env";
const VARIABLE: &str = "SELFCYCLE_CMUX_PANE";

/// The daemon keeps this JSON for as long as the terminal runs, so it is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The id of the pane's first terminal.
    pub pane: String,
    /// How many terminals the pane had before this one.
    pub generation: u64,
    pub replaced: Option<Replaced>,
}

/// What a new terminal must know of the terminal before it, even if the daemon does not answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    pub tab: String,
    pub tab_index: usize,
    /// The terminal's shell or program. `None` if that had exited.
    pub process: Option<ProcessId>,
}

impl Lineage {
    pub fn of(terminal: &str, argv: &[String]) -> Lineage {
        let marked = || {
            let [program, assignment, ..] = argv else {
                return None;
            };
            let value = assignment.strip_prefix(VARIABLE)?.strip_prefix('=')?;
            Lineage::parse(value).filter(|_| program == ENV_PROGRAM)
        };
        marked().unwrap_or_else(|| Lineage {
            pane: terminal.into(),
            generation: 0,
            replaced: None,
        })
    }

    /// That of the terminal in which this process was started, if a swap opened that terminal.
    pub fn own() -> Option<Lineage> {
        Lineage::parse(&std::env::var(VARIABLE).ok()?)
    }

    fn parse(json: &str) -> Option<Lineage> {
        let lineage: Lineage = serde_json::from_str(json).ok()?;
        // The id becomes part of a lock file's name.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        lineage.pane.chars().all(is_plain).then_some(lineage)
    }

    pub fn next(&self, replaced: Replaced) -> Lineage {
        Lineage {
            pane: self.pane.clone(),
            generation: self.generation + 1,
            replaced: Some(replaced),
        }
    }

    /// The arguments of a terminal that has this lineage, and runs `command`.
    pub fn argv(&self, command: &[String]) -> Vec<String> {
        let assignment = format!("{VARIABLE}={}", serde_json::json!(self));
        [&[ENV_PROGRAM.into(), assignment], command].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_keeps_the_id_of_its_first_terminal() {
        let command = ["/bin/sh".to_owned()];
        let swap = |old: Lineage, new_terminal| {
            let replaced = Replaced {
                tab: "tab_1".into(),
                tab_index: 0,
                process: None,
            };
            Lineage::of(new_terminal, &old.next(replaced).argv(&command))
        };
        let third = swap(swap(Lineage::of("term_a", &command), "term_b"), "term_c");
        assert_eq!((third.pane.as_str(), third.generation), ("term_a", 2));
    }

    #[test]
    fn a_command_that_only_looks_like_ours_begins_a_pane_of_its_own() {
        for (command, pane) in [
            (
                r#"/usr/bin/env SELFCYCLE_CMUX_PANE={"pane":"term_a","generation":1}"#,
                "term_a",
            ),
            (
                r#"/bin/echo SELFCYCLE_CMUX_PANE={"pane":"term_a","generation":1}"#,
                "term_b",
            ),
            (
                r#"/usr/bin/env SELFCYCLE_CMUX_PANE={"pane":"../a","generation":1}"#,
                "term_b",
            ),
            ("/usr/bin/env SELFCYCLE_CMUX_PANE=term_a", "term_b"),
            ("/usr/bin/env", "term_b"),
        ] {
            let argv: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(Lineage::of("term_b", &argv).pane, pane, "{command}");
        }
    }
}
