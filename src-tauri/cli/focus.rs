use clap::Args;
use selfcycle_engine::{Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Focus {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Focus {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let pane = engine.focus(self.pane.as_deref()).await?;
        output.show(&json!({ "focused": pane }), || format!("Focused {pane}."));
        Ok(Exit::Ok)
    }
}
