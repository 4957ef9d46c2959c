use selfcycle_engine::{Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output};

pub async fn run(engine: &Engine, output: Output) -> Result<Exit> {
    let asked = engine.relaunch().await?;
    let names = || {
        asked
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" and ")
    };
    output.show(&json!({ "asked": asked }), || {
        format!("Asked {} to restart.", names())
    });
    Ok(Exit::Ok)
}
