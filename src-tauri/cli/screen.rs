use clap::Args;
use selfcycle_engine::{Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Screen {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Screen {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let screen = engine.screen(self.pane.as_deref()).await?;
        output.show(&json!({ "screen": screen }), || screen.clone());
        Ok(Exit::Ok)
    }
}
