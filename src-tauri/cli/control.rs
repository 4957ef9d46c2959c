//! `abort` and `proceed`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::control::{Outcome, Selection};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct WhichCycles {
    /// The cycle, or for `abort` a sweep; inside an agent, those open on its own pane by default
    cycle: Option<String>,
    /// Every open cycle of this pane
    #[arg(long, value_name = "ID", conflicts_with = "cycle")]
    pane: Option<String>,
}

impl WhichCycles {
    pub async fn abort(self, api: &Api, output: Output) -> Result<Exit> {
        Ok(report(
            &api.call(calls::Abort {
                selection: self.selection(),
            })
            .await?,
            output,
        ))
    }

    pub async fn proceed(self, api: &Api, output: Output) -> Result<Exit> {
        Ok(report(
            &api.call(calls::Proceed {
                selection: self.selection(),
            })
            .await?,
            output,
        ))
    }

    fn selection(self) -> Selection {
        match (self.cycle, self.pane) {
            (Some(id), _) => Selection::Id(id),
            (None, Some(pane)) => Selection::Pane(pane),
            (None, None) => Selection::OwnPane,
        }
    }
}

fn report(outcomes: &[Outcome], output: Output) -> Exit {
    let line = |outcome: &Outcome| format!("{}: {}", outcome.cycle, outcome.message);
    output.show(&json!({ "outcomes": outcomes }), || match outcomes {
        [] => "No cycle is open on that pane.".into(),
        _ => outcomes.iter().map(line).collect::<Vec<_>>().join("\n"),
    });
    Exit::ok_if(!outcomes.is_empty() && outcomes.iter().all(|outcome| outcome.ok))
}
