//! `focus`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Focus {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
}

impl Focus {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let pane = api.call(calls::Focus { pane: self.pane }).await?;
        output.show(&json!({ "focused": pane }), || format!("Focused {pane}."));
        Ok(Exit::Ok)
    }
}
