//! `screen`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane::OnePane;

#[derive(Args)]
pub struct Screen {
    #[command(flatten)]
    agent: OnePane,
}

impl Screen {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let pane = self.agent.id(api).await?;
        let screen = api.call(calls::Screen { pane }).await?;
        output.show(&json!({ "screen": screen }), || screen.clone());
        Ok(Exit::Ok)
    }
}
