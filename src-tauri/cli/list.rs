use selfcycle_engine::{AgentState, Engine, Fleet, PaneSummary};

use crate::output::{Exit, Output, table};

pub async fn run(engine: &Engine, output: Output) -> Exit {
    let fleet = engine.list().await;
    output.show(&fleet, || text(&fleet));
    Exit::ok_if(fleet.problems.is_empty())
}

fn text(fleet: &Fleet) -> String {
    let headings = [
        "PANE",
        "WHERE",
        "STATE",
        "VERSION",
        "CONTEXT",
        "CONVERSATION",
        "FOLDER",
        "TITLE",
    ];
    let mut lines = match fleet.panes.is_empty() {
        true if fleet.problems.is_empty() => {
            vec!["No panes. Start cmux or tmux, and run `claude` in it.".into()]
        }
        true => Vec::new(),
        false => vec![table(headings, fleet.panes.iter().map(row))],
    };
    lines.extend(fleet.panes.iter().flat_map(|pane| remarks(fleet, pane)));
    lines.extend(fleet.lost.iter().map(|lost| {
        let how = lost
            .pane
            .as_ref()
            .map_or("restore".into(), |pane| format!("refresh --pane {pane}"));
        format!(
            "The agent in {} {}; `selfcycle {how}` brings it back",
            lost.binding.cwd, lost.why
        )
    }));
    lines.extend(
        fleet
            .problems
            .iter()
            .map(|problem| format!("Some panes may be missing: {problem}")),
    );
    lines.join("\n")
}

fn remarks(fleet: &Fleet, pane: &PaneSummary) -> Vec<String> {
    let PaneSummary {
        id,
        agent,
        tracked,
        refusal,
        ..
    } = pane;
    // A problem of the whole multiplexer is said once, below.
    let refusal = refusal
        .iter()
        .filter(|why| (agent.is_some() || tracked.is_some()) && !fleet.problems.contains(why));
    let tracked = tracked.iter().filter_map(|tracked| match agent {
        Some(_) if tracked.stale => Some(format!(
            "{id}: cmux's binding is to conversation {}, which is stale; a refresh keeps the live one",
            tracked.session_id.as_deref().unwrap_or("none")
        )),
        Some(_) => None,
        None => Some(format!("{id}: cmux's binding starts it with: {}", tracked.command)),
    });
    let outdated = (!pane.outdated.is_empty())
        .then(|| format!("{id} is outdated: {}", pane.outdated.join("; ")));
    let error = agent
        .iter()
        .filter_map(|agent| Some(format!("{id} stopped on: {}", agent.stopped_on.as_ref()?)));
    let exempt = pane
        .exempt
        .then(|| format!("{id} is exempt from the rules"));
    tracked
        .chain(outdated)
        .chain(error)
        .chain(exempt)
        .chain(refusal.map(|why| format!("{id} cannot be refreshed: {why}")))
        .collect()
}

fn one_line(text: &str) -> String {
    const LONGEST: usize = 60;
    text.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(LONGEST)
        .collect()
}

fn row(pane: &PaneSummary) -> [String; 8] {
    let or_dash = |text: Option<&String>| text.map_or("-".into(), String::clone);
    let (agent, binding) = (pane.agent.as_ref(), pane.binding.as_ref());
    [
        pane.id.clone(),
        one_line(&pane.place),
        match agent {
            Some(agent) if agent.paused && agent.state == AgentState::Idle => "paused".into(),
            Some(agent) => agent.state.to_string(),
            None if pane.kind != "terminal" => pane.kind.clone(),
            None if pane.lost.is_some() => "lost".into(),
            None if pane.refusal.is_none() => "resumable".into(),
            None => "no agent".into(),
        },
        or_dash(agent.and_then(|agent| agent.version.as_ref())),
        agent
            .and_then(|agent| agent.context_tokens)
            .map_or("-".into(), |used| format!("{}k", used.div_ceil(1000))),
        or_dash(binding.map(|binding| &binding.session_id))
            .chars()
            .take(8)
            .collect(),
        or_dash(binding.map(|binding| &binding.cwd)),
        one_line(&pane.title),
    ]
}
