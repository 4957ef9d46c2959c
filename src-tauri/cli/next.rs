//! `next`.

use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::{LOCAL, Result};
use serde_json::json;

use crate::output::{Exit, Output, one_line};

pub async fn run(api: &Api, output: Output) -> Result<Exit> {
    // A host's pane may be out of the person's sight, and must not keep them from a pane here.
    let here = if api.has_several_machines() {
        api.only_on(LOCAL)?
    } else {
        api.clone()
    };
    let mut fleet = here.call(calls::List {}).await?;
    if api.has_several_machines() && fleet.longest_waiting().is_none() {
        fleet = api.call(calls::List {}).await?;
    }
    let Some(pane) = fleet.longest_waiting().and_then(|agent| agent.pane) else {
        let reply = json!({ "focused": null, "name": null, "problems": fleet.problems });
        output.show(&reply, || match fleet.problems.first() {
            Some(problem) => format!("No agent that we can reach needs you: {problem}"),
            None => "No agent needs you.".into(),
        });
        return Ok(Exit::ok_if(fleet.problems.is_empty()));
    };
    let focus = calls::Focus {
        pane: Some(pane.id.clone()),
    };
    let reply =
        json!({ "focused": api.call(focus).await?, "name": pane.name, "problems": fleet.problems });
    output.show(&reply, || {
        let name = pane.name.as_ref().unwrap_or(&pane.id);
        let need = pane.asks.as_ref().or(pane.lost.as_ref());
        let need = need.unwrap_or(&pane.status.text);
        one_line(&format!("{name}, in {}: {need}", pane.place))
    });
    Ok(Exit::Ok)
}
