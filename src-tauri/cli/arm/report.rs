//! Showing a cycle that has been armed, and how it ends.

use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::{Armed, DryRun};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::{CycleMode, CycleState, Result};
use serde::Serialize;
use serde_json::json;

use crate::output::{Exit, Output, or_dash};
use crate::progress::{self, Step};

#[derive(Serialize)]
struct Reply<'a> {
    armed: bool,
    #[serde(flatten)]
    cycle: &'a Armed,
    /// Only with `--wait`.
    #[serde(flatten)]
    end: Option<serde_json::Value>,
}

pub async fn show_armed(api: &Api, armed: Armed, waits: bool, output: Output) -> Result<Exit> {
    let mut reply = Reply {
        armed: true,
        cycle: &armed,
        end: None,
    };
    // JSON is one document, so with `--wait` it is printed only at the end.
    if !(output.json && waits) {
        output.show(&reply, || armed_text(&armed));
    }
    if !waits {
        return Ok(Exit::Ok);
    }

    let step_of = |cycle: &CycleSummary| Step {
        text: state_text(cycle),
        count: None,
    };
    let cycle = match progress::wait(api, &armed.cycle, "cycle", output, step_of).await? {
        Some(ended) => ended,
        None => {
            api.call(calls::OneCycle {
                id: armed.cycle.clone(),
            })
            .await?
        }
    };
    reply.end = Some(json!({
        "state": cycle.state,
        "reason": cycle.reason,
        "submitted_by": cycle.submitted_by,
        "compaction": cycle.compaction,
    }));
    output.show(&reply, || state_text(&cycle));
    Ok(Exit::ok_if(cycle.state == CycleState::Done))
}

fn state_text(cycle: &CycleSummary) -> String {
    format!("{}: {}", cycle.state, cycle.reason)
}

fn armed_text(armed: &Armed) -> String {
    let Armed {
        mode,
        cycle,
        pane,
        waiting_for,
        own_pane,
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

pub fn dry_run_text(dry_run: &DryRun) -> String {
    let binding = &dry_run.binding;
    let prompt = match dry_run.prompt_bytes {
        0 => "none".into(),
        bytes => format!("{bytes} bytes"),
    };
    let mut facts = vec![
        ("conversation", binding.session_id.to_string()),
        ("folder", binding.cwd.clone()),
    ];
    if dry_run.mode == CycleMode::Refresh {
        facts.push(("command", or_dash(binding.command.as_ref())));
        facts.push(("installed", or_dash(dry_run.installed.as_ref())));
    }
    facts.extend(
        dry_run
            .checkpoint
            .iter()
            .map(|id| ("checkpoint", id.clone())),
    );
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
    };
    let mut text = format!(
        "Dry run: {} can be {done}. Nothing was armed.",
        dry_run.pane
    );
    for (label, value) in facts {
        text += &format!("\n  {label:13} {value}");
    }
    text
}
