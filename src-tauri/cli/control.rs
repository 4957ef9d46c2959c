//! `abort` and `proceed`.

use clap::Args;
use selfcycle_engine::{Outcome, Selection};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Which {
    /// The cycle, or for `abort` a sweep; inside an agent, those open on its own pane by default
    cycle: Option<String>,
    /// Every open cycle of this pane
    #[arg(long, value_name = "ID", conflicts_with = "cycle")]
    pane: Option<String>,
}

impl From<Which> for Selection {
    fn from(which: Which) -> Selection {
        which
            .cycle
            .map(Selection::Cycle)
            .or(which.pane.map(Selection::Pane))
            .unwrap_or(Selection::Own)
    }
}

pub fn report(outcomes: &[Outcome], output: Output) -> Exit {
    output.show(&json!({ "outcomes": outcomes }), || match outcomes {
        [] => "No cycle is open on that pane.".into(),
        _ => outcomes
            .iter()
            .map(|outcome| format!("{}: {}", outcome.cycle, outcome.message))
            .collect::<Vec<_>>()
            .join("\n"),
    });
    Exit::ok_if(!outcomes.is_empty() && outcomes.iter().all(|outcome| outcome.ok))
}
