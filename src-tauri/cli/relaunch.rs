//! `relaunch`.

use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use serde_json::json;

use crate::output::{Exit, Output};

pub async fn run(api: &Api, output: Output) -> Result<Exit> {
    let asked = api.call(calls::Relaunch {}).await?;
    let names: Vec<_> = asked.iter().map(ToString::to_string).collect();
    output.show(&json!({ "asked": asked }), || {
        format!("Asked {} to restart.", names.join(" and "))
    });
    Ok(Exit::Ok)
}
