use clap::Args;
use selfcycle_engine::{Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Exempt {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
    /// Let the rules act on it again
    #[arg(long)]
    remove: bool,
}

impl Exempt {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let pane = engine.exempt(self.pane.as_deref(), !self.remove).await?;
        output.show(
            &json!({ "pane": pane, "exempt": !self.remove }),
            || match self.remove {
                true => format!("The rules act on {pane} again."),
                false => format!("No rule acts on {pane}."),
            },
        );
        Ok(Exit::Ok)
    }
}
