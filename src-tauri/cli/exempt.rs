//! `exempt`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Exempt {
    /// The agent's pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
    /// Let the rules act on the agent again
    #[arg(long)]
    remove: bool,
}

impl Exempt {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let exempt = !self.remove;
        let pane = api
            .call(calls::Exempt {
                pane: self.pane,
                agent: None,
                exempt,
            })
            .await?;
        output.show(&json!({ "pane": pane, "exempt": exempt }), || {
            if exempt {
                format!("No rule acts on {pane}.")
            } else {
                format!("The rules act on {pane} again.")
            }
        });
        Ok(Exit::Ok)
    }
}
