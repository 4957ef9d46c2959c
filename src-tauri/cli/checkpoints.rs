//! `checkpoints`.

use clap::Args;
use selfcycle_engine::api::log::local_time;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::Fleet;
use selfcycle_engine::fleet::checkpoints::CheckpointSummary;
use selfcycle_engine::{CheckpointState, Result};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane;

#[derive(Args)]
pub struct Checkpoints {
    /// Only this agent's. Inside an agent, that agent's by default
    #[arg(short, long, value_name = "AGENT", add = pane::completer())]
    pane: Option<String>,
}

impl Checkpoints {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let pane = pane::target(api, self.pane.as_deref()).await?.pane;
        let checkpoints = api.call(calls::Checkpoints { pane }).await?;
        let fleet = if output.json || checkpoints.is_empty() {
            Fleet::default()
        } else {
            let panes: Vec<_> = checkpoints
                .iter()
                .map(|checkpoint| checkpoint.pane.clone())
                .collect();
            api.only_for(&panes)?.call(calls::List {}).await?
        };
        output.show(
            &json!({ "checkpoints": checkpoints }),
            || match &checkpoints[..] {
                [] => {
                    "No checkpoints. `selfcycle pause --checkpoint` asks an agent for one.".into()
                }
                _ => checkpoints
                    .iter()
                    .map(|checkpoint| text(checkpoint, &checkpoints, &fleet))
                    .collect::<Vec<_>>()
                    .join("\n"),
            },
        );
        Ok(Exit::Ok)
    }
}

/// `all` is newest first.
fn text(checkpoint: &CheckpointSummary, all: &[CheckpointSummary], fleet: &Fleet) -> String {
    let newest = all
        .iter()
        .find(|other| other.session_id == checkpoint.session_id);
    let is_newest = newest.is_some_and(|newest| newest.id == checkpoint.id);
    let written_at = local_time(checkpoint.at.unwrap_or_default(), "%b %d %H:%M");
    let pane = fleet.panes.iter().find(|pane| pane.id == checkpoint.pane);
    let name = pane
        .and_then(|pane| pane.name.as_ref())
        .unwrap_or(&checkpoint.pane);
    let heading = format!("{}  {written_at}  {name}", checkpoint.id);
    let heading = format!("{heading}  {}", checkpoint.state);
    match checkpoint.state {
        CheckpointState::Active => format!("{heading}\n{}", indented(&checkpoint.text)),
        // An agent that runs this command has called a tool, and so overtaken the checkpoint that it looks for.
        CheckpointState::Overtaken if is_newest => {
            format!("{heading} by later work\n{}", indented(&checkpoint.text))
        }
        CheckpointState::Overtaken | CheckpointState::Consumed | CheckpointState::Superseded => {
            heading
        }
    }
}

fn indented(text: &str) -> String {
    format!("    {}\n", text.replace('\n', "\n    "))
}
