//! Starting a sweep, and showing how it goes.

use selfcycle_engine::api::log::local_time;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::sweep::{Choice, StartedSweep, SweepRequest, Verdict};
use selfcycle_engine::run::sweep_report::{SweepSummary, SweptPane};
use selfcycle_engine::{CycleState, Result, SweepId, SweepKind};
use serde::Serialize;
use serde_json::json;

use crate::output::{self, Exit, Output, or_dash, table};
use crate::progress::{self, Ending, Step, WaitFlags};

#[derive(Serialize)]
struct Reply<'a> {
    armed: bool,
    mode: SweepKind,
    #[serde(flatten)]
    started: &'a StartedSweep,
    /// Only with `--wait`.
    #[serde(flatten)]
    end: Option<serde_json::Value>,
}

pub async fn start(
    api: &Api,
    request: SweepRequest,
    mut options: calls::TerminalOptions,
    waiting: WaitFlags,
    output: Output,
) -> Result<Exit> {
    let kind = request.kind;
    let waits = waiting.wait;
    options.will_wait = waits;
    let started = api
        .call(calls::StartSweepFromTerminal { request, options })
        .await?;
    let chosen = &started.chosen;
    let has_no_refusal = chosen
        .iter()
        .all(|choice| choice.verdict != Verdict::Refused);
    let mut reply = Reply {
        armed: started.sweep.is_some(),
        mode: kind,
        started: &started,
        end: None,
    };
    let Some(id) = &started.sweep else {
        output.show(&reply, || {
            let nothing = match kind {
                _ if !has_no_refusal => format!("nothing to {kind} on the machines that answer"),
                SweepKind::Send => "no agent to send to".into(),
                _ => format!("nothing to {kind}"),
            };
            format!("{}There is {nothing}.", choices_text(chosen, kind))
        });
        // The other kinds bring about a state, which all agents then have already.
        return Ok(Exit::ok_if(kind != SweepKind::Send && has_no_refusal));
    };
    // JSON is one document, so with `--wait` it is printed only at the end.
    if !(output.json && waits) {
        output.show(&reply, || armed_text(id, chosen, kind));
    }
    if !waits {
        return Ok(Exit::ok_if(has_no_refusal));
    }

    let step_of = |sweep: &SweepSummary| Step {
        text: sweep.reason.clone(),
        count: Some((sweep.ended, sweep.panes.len())),
    };
    let (sweep, ending) = progress::wait(
        api,
        &mut api.follow_sweep(id)?,
        waiting.timeout,
        output,
        true,
        step_of,
    )
    .await?;
    progress::say_if_it_goes_on(ending, "sweep", Some(id));
    reply.end = Some(json!({
        "state": sweep.state,
        "reason": sweep.reason,
        "panes": sweep.panes,
        "skipped": sweep.skipped,
        "timed_out": ending == Ending::TimedOut,
    }));
    output.show(&reply, || format!("\n{}", text(&sweep)));
    Ok(ending.exit(Exit::ok_if(sweep.state == CycleState::Done)))
}

fn armed_text(id: &SweepId, chosen: &[Choice], kind: SweepKind) -> String {
    let advice = if chosen.iter().any(|choice| choice.is_caller) {
        " You go last: end your turn now."
    } else {
        ""
    };
    format!(
        "SELFCYCLE_ARMED mode=sweep cycle={id} pane=all\n{}`selfcycle status {id}` shows how it goes.{advice}",
        choices_text(chosen, kind)
    )
}

/// A table that ends with a line break, or nothing if there are no choices.
pub fn choices_text(choices: &[Choice], kind: SweepKind) -> String {
    if choices.is_empty() {
        return String::new();
    }
    let row = |choice: &Choice| {
        let plan = if choice.verdict == Verdict::Goes {
            kind.to_string()
        } else {
            choice.verdict.to_string()
        };
        [
            choice.name.clone(),
            choice
                .pane
                .clone()
                .unwrap_or(if choice.is_machine() { "-" } else { "new" }.into()),
            plan,
            choice.why.clone(),
        ]
    };
    let changing = choices.iter().filter(|choice| !choice.changes.is_empty());
    let changes: String = changing
        .map(|choice| {
            output::one_line(&format!("{}: {}", choice.name, choice.changes.join("; "))) + "\n"
        })
        .collect();
    table(["AGENT", "PANE", "PLAN", "WHY"], choices.iter().map(row)) + "\n" + &changes
}

pub fn heading(sweep: &SweepSummary) -> String {
    let SweepSummary {
        id,
        kind,
        state,
        reason,
        ..
    } = sweep;
    let armed_by = output::armed_by(sweep.armed_by.as_ref());
    let armed_at = local_time(sweep.armed_at, "%b %d %H:%M");
    format!("{id}  {armed_at}  {kind} sweep{armed_by}  {state}: {reason}")
}

pub fn text(sweep: &SweepSummary) -> String {
    let row = |pane: &SweptPane| {
        [
            pane.name.clone(),
            or_dash(pane.pane.as_ref()),
            or_dash(pane.cycle.as_ref()),
            or_dash(pane.state),
            pane.reason.clone(),
        ]
    };
    let skipped = sweep.skipped.iter().map(|agent| {
        [
            agent.name.clone(),
            or_dash(agent.pane.as_ref()),
            "-".into(),
            "skipped".into(),
            agent.why.clone(),
        ]
    });
    let table = table(
        ["AGENT", "PANE", "CYCLE", "STATE", "REASON"],
        sweep.panes.iter().map(row).chain(skipped),
    );
    format!("{table}\n{}", heading(sweep))
}
