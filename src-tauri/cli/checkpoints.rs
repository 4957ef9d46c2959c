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
                [] => "No checkpoints. `selfcycle pause` asks an agent for one.".into(),
                _ => checkpoints.iter().map(text).collect::<Vec<_>>().join("\n"),
            },
        );
        Ok(Exit::Ok)
    }
}

fn text(checkpoint: &CheckpointSummary) -> String {
    let written_at = local_time(checkpoint.at.unwrap_or_default(), "%b %d %H:%M");
    let heading = format!("{}  {written_at}  {}", checkpoint.id, checkpoint.pane);
    match checkpoint.state {
        CheckpointState::Active => format!(
            "{heading}  active\n    {}\n",
            checkpoint.text.replace('\n', "\n    ")
        ),
        CheckpointState::Consumed => format!("{heading}  consumed"),
        CheckpointState::Superseded => format!("{heading}  superseded"),
    }
}
