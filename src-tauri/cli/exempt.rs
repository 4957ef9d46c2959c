//! `exempt`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane::{self, OnePane};

#[derive(Args)]
pub struct Exempt {
    #[command(flatten)]
    agent: OnePane,
    /// Let the rules act on the agent again
    #[arg(long)]
    remove: bool,
}

impl Exempt {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let exempt = !self.remove;
        let target = self.agent.target(api).await?;
        let pane = api
            .call(calls::Exempt {
                pane: target.pane,
                agent: target.agent,
                exempt,
            })
            .await?;
        let name = pane::name_in(api, &pane).await;
        let shown = name.as_ref().unwrap_or(&pane);
        output.show(
            &json!({ "pane": pane, "name": name, "exempt": exempt }),
            || {
                if exempt {
                    format!("No rule acts on {shown}.")
                } else {
                    format!("The rules act on {shown} again.")
                }
            },
        );
        Ok(Exit::Ok)
    }
}
