use selfcycle_engine::{Ask, Engine, Result};
use serde_json::json;

use crate::output::{Exit, Output};

pub async fn run(engine: &Engine, output: Output) -> Result<Exit> {
    engine.ask_app(Ask::Relaunch).await?;
    output.show(&json!({ "asked": true }), || "The app has been asked to relaunch.".into());
    Ok(Exit::Ok)
}
