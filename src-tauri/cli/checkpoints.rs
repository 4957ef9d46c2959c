use clap::Args;
use selfcycle_engine::{CheckpointState, CheckpointSummary, Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output, local_time};

#[derive(Args)]
pub struct Checkpoints {
    /// Only this pane's; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Checkpoints {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let checkpoints = engine.checkpoints(self.pane.as_deref()).await?;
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

fn text(
    CheckpointSummary {
        id,
        pane,
        at,
        state,
        text,
        ..
    }: &CheckpointSummary,
) -> String {
    let heading = format!(
        "{id}  {}  {pane}",
        local_time(at.unwrap_or_default(), "%b %d %H:%M")
    );
    match state {
        CheckpointState::Active => {
            format!("{heading}  active\n    {}\n", text.replace('\n', "\n    "))
        }
        CheckpointState::Consumed => format!("{heading}  consumed"),
        CheckpointState::Superseded => format!("{heading}  superseded"),
    }
}
