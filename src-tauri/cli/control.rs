//! `abort` and `proceed`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::picking::Picked;
use selfcycle_engine::run::control::{Outcome, Selection};
use serde_json::json;

use crate::output::{Exit, Output, one_line};
use crate::pane;

#[derive(Args)]
pub struct WhichCycles {
    /// The cycle or queued prompt, or for `abort` a sweep. Inside an agent, its own open cycles by default
    cycle: Option<String>,
    /// Every open cycle of this agent
    #[arg(short, long, value_name = "AGENT", add = pane::completer(), conflicts_with = "cycle")]
    pane: Option<String>,
}

impl WhichCycles {
    pub async fn abort(self, api: &Api, output: Output) -> Result<Exit> {
        let selection = self.selection(api).await?;
        Ok(report(&api.call(calls::Abort { selection }).await?, output))
    }

    pub async fn proceed(self, api: &Api, output: Output) -> Result<Exit> {
        let selection = self.selection(api).await?;
        Ok(report(
            &api.call(calls::Proceed { selection }).await?,
            output,
        ))
    }

    async fn selection(self, api: &Api) -> Result<Selection> {
        Ok(match (self.cycle, self.pane) {
            (Some(id), _) => Selection::Id(id),
            (None, Some(word)) => match pane::pick_one(api, &word).await? {
                Picked::Pane(id) => Selection::Pane(id),
                Picked::Agent(agent) => Selection::Agent(agent.id),
            },
            (None, None) => Selection::OwnPane,
        })
    }
}

fn report(outcomes: &[Outcome], output: Output) -> Exit {
    show(
        outcomes,
        "No cycle is open on that pane. `selfcycle queue` shows any queued prompts.",
        output,
    );
    Exit::ok_if(!outcomes.is_empty() && outcomes.iter().all(|outcome| outcome.ok))
}

/// `if_none` is the text for no outcome at all.
pub fn show(outcomes: &[Outcome], if_none: &str, output: Output) {
    let line = |outcome: &Outcome| {
        let name = outcome.name.as_deref().map(|name| one_line(name) + ": ");
        format!(
            "{}{}: {}",
            name.unwrap_or_default(),
            outcome.cycle,
            outcome.message
        )
    };
    output.show(&json!({ "outcomes": outcomes }), || match outcomes {
        [] => if_none.into(),
        _ => outcomes.iter().map(line).collect::<Vec<_>>().join("\n"),
    });
}
