//! Showing a cycle that has been armed, and how it ends.

use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::{ArmRequest, Armed, DryRun};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::{CycleMode, CycleState, Result};
use serde::Serialize;
use serde_json::json;

use crate::output::{Exit, Output, one_line, or_dash};
use crate::progress::{self, Ending, Step, WaitFlags};

#[derive(Serialize)]
pub struct Reply<Fields> {
    armed: bool,
    #[serde(flatten)]
    fields: Fields,
    /// Only with `--wait`.
    #[serde(flatten)]
    end: Option<serde_json::Value>,
}

impl<Fields> Reply<Fields> {
    pub fn new(fields: Fields) -> Reply<Fields> {
        Reply {
            armed: true,
            fields,
            end: None,
        }
    }
}

/// `fields` are what the JSON says of the arming.
pub async fn show_armed(
    api: &Api,
    armed: &Armed,
    fields: impl Serialize,
    waiting: WaitFlags,
    output: Output,
) -> Result<Exit> {
    let mut reply = Reply::new(fields);
    // JSON is one document, so with `--wait` it is printed only at the end.
    if !(output.json && waiting.wait) {
        output.show(&reply, || {
            if waiting.wait {
                armed_text(armed)
            } else {
                parting_text(armed)
            }
        });
    }
    if !waiting.wait {
        return Ok(Exit::Ok);
    }

    let step_of = |cycle: &CycleSummary| Step {
        text: state_text(cycle),
        count: None,
    };
    let id = &armed.cycle;
    let (cycle, ending) = progress::wait(
        api,
        &mut api.follow_cycle(id)?,
        waiting.timeout,
        output,
        true,
        step_of,
    )
    .await?;
    progress::say_if_it_goes_on(ending, "cycle", cycle.can_abort.then_some(id));
    reply.end = Some(json!({
        "state": cycle.state,
        "reason": cycle.reason,
        "submitted_by": cycle.submitted_by,
        "compaction": cycle.compaction,
        "loaded": cycle.loaded,
        "handoff": cycle.handoff,
        "timed_out": ending == Ending::TimedOut,
    }));
    output.show(&reply, || state_text(&cycle));
    Ok(ending.exit(Exit::ok_if(cycle.state == CycleState::Done)))
}

pub fn state_text(cycle: &CycleSummary) -> String {
    format!(
        "{}: {}: {}",
        one_line(&cycle.name),
        cycle.state,
        cycle.reason
    )
}

/// For a command that ends here. An agent that has armed its own cycle must not be led to poll.
pub fn parting_text(armed: &Armed) -> String {
    if armed.own_pane {
        return armed_text(armed);
    }
    let Armed { cycle, mode, .. } = armed;
    let name = one_line(&armed.name);
    format!(
        "{}\n`selfcycle status {cycle}` shows {name}'s {mode}.",
        armed_text(armed)
    )
}

fn armed_text(armed: &Armed) -> String {
    let Armed {
        mode,
        cycle,
        pane,
        waiting_for,
        own_pane,
        ..
    } = armed;
    let advice = if *own_pane {
        " End your turn now, and start nothing new."
    } else {
        ""
    };
    format!(
        "SELFCYCLE_ARMED mode={mode} cycle={cycle} pane={pane}\nWaiting for {waiting_for}.{advice}"
    )
}

pub async fn show_dry_run(
    api: &Api,
    request: ArmRequest,
    options: calls::TerminalOptions,
    output: Output,
) -> Result<Exit> {
    let dry_run = api
        .call(calls::PreviewArmFromTerminal { request, options })
        .await?;
    output.show(&json!({ "armed": false, "dry_run": dry_run }), || {
        dry_run_text(&dry_run)
    });
    Ok(Exit::Ok)
}

fn dry_run_text(dry_run: &DryRun) -> String {
    let binding = &dry_run.binding;
    let prompt = match dry_run.prompt_bytes {
        0 => "none".into(),
        bytes => format!("{bytes} bytes"),
    };
    let mut facts = vec![
        ("conversation", binding.session_id.to_string()),
        ("folder", binding.cwd.clone()),
    ];
    if dry_run.mode.stops_agent() {
        facts.push(("command", or_dash(binding.command.as_ref())));
        facts.push(("installed", or_dash(dry_run.installed.as_ref())));
    }
    facts.extend(
        dry_run
            .checkpoint
            .iter()
            .map(|id| ("checkpoint", id.clone())),
    );
    facts.extend(dry_run.changes.iter().map(|line| ("changes", line.clone())));
    facts.extend(
        dry_run
            .will_ask
            .iter()
            .map(|question| ("will ask", question.clone())),
    );
    for question in &dry_run.will_answer {
        facts.push((
            "will ask",
            format!("{question}, to which we say yes, as you did"),
        ));
    }
    facts.push(("prompt", prompt));
    facts.extend(
        dry_run
            .cancels
            .iter()
            .map(|id| ("cancels", format!("cycle {id}"))),
    );
    facts.push(("waits for", dry_run.waiting_for.clone()));
    facts.extend(
        dry_run
            .would_end
            .iter()
            .map(|work| ("would end", work.clone())),
    );
    if let Some(record) = dry_run.tracked.as_ref().filter(|record| record.stale) {
        let session = record.session_id.as_deref().unwrap_or("nothing");
        facts.push((
            "not used",
            format!("{}'s stale binding to {session}", record.mux),
        ));
    }
    let done = match dry_run.mode {
        CycleMode::Refresh => "refreshed",
        CycleMode::Send => "prompted",
        CycleMode::Compact => "compacted",
        CycleMode::Pause => "paused",
        CycleMode::Resume => "resumed",
        CycleMode::Park => "parked",
        CycleMode::Handoff => "handed off",
    };
    let mut text = format!(
        "Dry run: {} in {} can be {done}. Nothing was armed.",
        one_line(&dry_run.name),
        dry_run.pane
    );
    for (label, value) in facts {
        text += &format!("\n  {label:13} {value}");
    }
    text
}
