//! `screen`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Screen {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Screen {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let screen = api.call(calls::Screen { pane: self.pane }).await?;
        output.show(&json!({ "screen": screen }), || screen.clone());
        Ok(Exit::Ok)
    }
}
