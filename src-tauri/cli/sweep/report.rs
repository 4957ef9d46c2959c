//! Starting a sweep, and showing how it goes.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use selfcycle_engine::{
    Choice, Config, CycleState, Engine, Error, Result, SweepKind, SweepRequest, SweepSummary,
    Verdict,
};
use serde_json::json;

use crate::output::{Exit, Output, local_time, table};

/// A sweeper's death writes nothing to the journal, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub async fn start(
    engine: &Engine,
    config: &Config,
    request: &SweepRequest,
    output: Output,
) -> Result<Exit> {
    let (id, choices) = engine.sweep(config, request).await?;
    let mut report =
        json!({ "armed": id.is_some(), "sweep": id, "mode": request.kind, "chosen": choices });
    let Some(id) = id else {
        output.show(&report, || {
            format!(
                "{}There is nothing to {}.",
                choices_text(&choices, request.kind),
                request.kind
            )
        });
        return Ok(Exit::Ok);
    };
    // JSON is one document, so with --wait it comes at the end.
    if !(output.json && request.wait) {
        output.show(&report, || {
            let advice = if choices.iter().any(|choice| choice.drives) { " You go last: end your turn now." } else { "" };
            let choices = choices_text(&choices, request.kind);
            format!("SELFCYCLE_ARMED mode=sweep cycle={id} pane=all\n{choices}`selfcycle status {id}` shows how it goes.{advice}")
        });
    }
    if !request.wait {
        return Ok(Exit::ok_if(
            choices
                .iter()
                .all(|choice| choice.verdict != Verdict::Refused),
        ));
    }
    let ended = tokio::select! {
        ended = follow(engine, &id, output) => ended?,
        _ = tokio::signal::ctrl_c() => {
            eprintln!("\nThe sweep goes on. To cancel it, run `selfcycle abort {id}`.");
            summary(engine, &id).await?
        }
    };
    (report["state"], report["reason"], report["panes"]) =
        (json!(ended.state), json!(ended.reason), json!(ended.panes));
    output.show(&report, || format!("\n{}", text(&ended)));
    Ok(Exit::ok_if(ended.state == CycleState::Done))
}

async fn summary(engine: &Engine, id: &str) -> Result<SweepSummary> {
    engine
        .sweep_summary(id)
        .await?
        .ok_or_else(|| Error::Usage(format!("sweep {id} has gone from the journal")))
}

async fn follow(engine: &Engine, id: &str, output: Output) -> Result<SweepSummary> {
    let bar = if output.json {
        ProgressBar::hidden()
    } else {
        ProgressBar::new(0)
    };
    bar.set_style(
        ProgressStyle::with_template("{bar:24} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    let changes = engine.sweep_changes(id);
    loop {
        let sweep = summary(engine, id).await?;
        if sweep.state.is_final() {
            bar.finish_and_clear();
            return Ok(sweep);
        }
        if bar.is_hidden() && !output.json && bar.message() != sweep.reason {
            eprintln!("{}", sweep.reason);
        }
        bar.set_length(sweep.panes.len() as u64);
        bar.set_position(sweep.ended as u64);
        bar.set_message(sweep.reason);
        if !changes.wait(LOOK_AGAIN).await {
            engine.recover().await?;
        }
    }
}

pub fn choices_text(choices: &[Choice], kind: SweepKind) -> String {
    let rows = choices.iter().map(
        |Choice {
             pane,
             name,
             verdict,
             why,
             ..
         }| {
            let does = if *verdict == Verdict::Goes {
                kind.to_string()
            } else {
                format!("{verdict:?}").to_lowercase()
            };
            [
                pane.clone().unwrap_or("new".into()),
                name.clone(),
                does,
                why.clone(),
            ]
        },
    );
    if choices.is_empty() {
        String::new()
    } else {
        format!("{}\n", table(["PANE", "AGENT", "PLAN", "WHY"], rows))
    }
}

pub fn heading(
    SweepSummary {
        id,
        kind,
        state,
        reason,
        armed_at,
        rule,
        ..
    }: &SweepSummary,
) -> String {
    let by = rule
        .as_ref()
        .map(|rule| format!(" (rule {rule})"))
        .unwrap_or_default();
    format!(
        "{id}  {}  {kind} sweep{by}  {state}: {reason}",
        local_time(*armed_at, "%b %d %H:%M")
    )
}

pub fn text(sweep: &SweepSummary) -> String {
    let rows = sweep.panes.iter().map(|pane| {
        let or_dash = |text: Option<String>| text.unwrap_or("-".into());
        let state = or_dash(pane.state.map(|state| state.to_string()));
        [
            or_dash(pane.pane.clone()),
            pane.name.clone(),
            or_dash(pane.cycle.clone()),
            state,
            pane.reason.clone(),
        ]
    });
    format!(
        "{}\n{}",
        table(["PANE", "AGENT", "CYCLE", "STATE", "REASON"], rows),
        heading(sweep)
    )
}
