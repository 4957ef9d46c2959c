use selfcycle_engine::{Engine, Fleet, PaneSummary};

use crate::output::{Exit, Output};

pub async fn run(engine: &Engine, output: Output) -> Exit {
    let fleet = engine.list().await;
    output.show(&fleet, || text(&fleet));
    Exit::ok_if(fleet.problems.is_empty())
}

fn text(fleet: &Fleet) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["PANE", "WHERE", "STATE", "VERSION", "CONVERSATION", "FOLDER", "TITLE"]);
    table.add_rows(fleet.panes.iter().map(row));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));

    let mut lines = match fleet.panes.is_empty() {
        true if fleet.problems.is_empty() => vec!["No panes. Start tmux, and run `claude` in it.".into()],
        true => Vec::new(),
        false => vec![table.trim_fmt()],
    };
    let with_agents = fleet.panes.iter().filter(|pane| pane.agent.is_some());
    lines.extend(
        with_agents
            .filter_map(|pane| Some(format!("{} cannot be refreshed: {}", pane.id, pane.refusal.as_ref()?))),
    );
    lines.extend(fleet.problems.iter().map(|problem| format!("Some panes may be missing: {problem}")));
    lines.join("\n")
}

fn row(pane: &PaneSummary) -> [String; 7] {
    let or_dash = |text: Option<&String>| text.map_or("-".into(), String::clone);
    let (agent, binding) = (pane.agent.as_ref(), pane.binding.as_ref());
    [
        pane.id.clone(),
        pane.place.clone(),
        agent.map_or("no agent".into(), |agent| agent.state.to_string()),
        or_dash(agent.and_then(|agent| agent.version.as_ref())),
        or_dash(binding.map(|binding| &binding.session_id)).chars().take(8).collect(),
        or_dash(binding.map(|binding| &binding.cwd)),
        pane.title.clone(),
    ]
}
