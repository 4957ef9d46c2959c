//! `checkpoints`.

use clap::Args;
use selfcycle_engine::api::log::local_time;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::checkpoints::CheckpointSummary;
use selfcycle_engine::{CheckpointState, Result};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Checkpoints {
    /// Only this pane's; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Checkpoints {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let checkpoints = api.call(calls::Checkpoints { pane: self.pane }).await?;
        output.show(
            &json!({ "checkpoints": checkpoints }),
            || match &checkpoints[..] {
                [] => {
                    "No checkpoints. `selfcycle pause --checkpoint` asks an agent for one.".into()
                }
                _ => checkpoints
                    .iter()
                    .map(|checkpoint| text(checkpoint, &checkpoints))
                    .collect::<Vec<_>>()
                    .join("\n"),
            },
        );
        Ok(Exit::Ok)
    }
}

/// `all` is newest first.
fn text(checkpoint: &CheckpointSummary, all: &[CheckpointSummary]) -> String {
    let newest = all
        .iter()
        .find(|other| other.session_id == checkpoint.session_id);
    let is_newest = newest.is_some_and(|newest| newest.id == checkpoint.id);
    let written_at = local_time(checkpoint.at.unwrap_or_default(), "%b %d %H:%M");
    let heading = format!("{}  {written_at}  {}", checkpoint.id, checkpoint.pane);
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
