//! `focus`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane::{self, OnePane};

#[derive(Args)]
pub struct Focus {
    #[command(flatten)]
    agent: OnePane,
}

impl Focus {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let pane = self.agent.id(api).await?;
        let pane = api.call(calls::Focus { pane }).await?;
        let name = pane::name_in(api, &pane).await;
        let shown = name.as_ref().unwrap_or(&pane);
        output.show(&json!({ "focused": pane, "name": name }), || {
            format!("Focused {shown}.")
        });
        Ok(Exit::Ok)
    }
}
