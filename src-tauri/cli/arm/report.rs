//! Arming a cycle, and showing how it goes.

use std::time::Duration;

use indicatif::ProgressBar;
use selfcycle_engine::{Armed, Config, CycleState, CycleSummary, DryRun, Engine, Request, Result};
use serde_json::json;

use crate::output::{Exit, Output};

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub async fn arm(
    engine: &Engine,
    config: &Config,
    request: &Request,
    output: Output,
) -> Result<Exit> {
    let armed = engine.arm(config, request).await?;
    let mut report = json!(armed);
    report["armed"] = true.into();
    // JSON is one document, so with --wait it comes at the end.
    if !(output.json && request.wait) {
        output.show(&report, || armed_text(&armed));
    }
    if !request.wait {
        return Ok(Exit::Ok);
    }
    let ended = tokio::select! {
        ended = follow(engine, &armed.cycle, output) => ended?,
        _ = tokio::signal::ctrl_c() => {
            eprintln!("\nThe cycle goes on. To cancel it, run `selfcycle abort {}`.", armed.cycle);
            engine.cycle(&armed.cycle).await?
        }
    };
    (report["state"], report["reason"]) = (json!(ended.state), json!(ended.reason));
    report["submitted_by"] = json!(ended.submitted_by);
    report["compaction"] = json!(ended.compaction);
    output.show(&report, || format!("{}: {}", ended.state, ended.reason));
    Ok(Exit::ok_if(ended.state == CycleState::Done))
}

async fn follow(engine: &Engine, id: &str, output: Output) -> Result<CycleSummary> {
    let spinner = if output.json {
        ProgressBar::hidden()
    } else {
        ProgressBar::new_spinner()
    };
    spinner.enable_steady_tick(Duration::from_millis(120));
    let changes = engine.changes();
    loop {
        let cycle = engine.cycle(id).await?;
        if cycle.state.is_final() {
            spinner.finish_and_clear();
            return Ok(cycle);
        }
        let step = format!("{}: {}", cycle.state, cycle.reason);
        if spinner.is_hidden() && !output.json && spinner.message() != step {
            eprintln!("{step}");
        }
        spinner.set_message(step);
        changes.wait(LOOK_AGAIN).await;
        if cycle.watchdog_pid.is_none() {
            tokio::time::sleep(LOOK_AGAIN).await;
            engine.recover().await?;
        }
    }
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

pub fn rehearsal_text(dry_run: &DryRun) -> String {
    let DryRun {
        pane,
        binding,
        installed,
        prompt_bytes,
        waiting_for,
        ..
    } = dry_run;
    let prompt = if *prompt_bytes == 0 {
        "none".into()
    } else {
        format!("{prompt_bytes} bytes")
    };
    let stale = dry_run
        .tracked
        .as_ref()
        .filter(|tracked| tracked.stale)
        .map(|tracked| {
            format!(
                "\n  not used      cmux's stale binding to {}",
                tracked.session_id.as_deref().unwrap_or("nothing")
            )
        });
    format!(
        "Dry run: {pane} can be refreshed. Nothing was armed.\n  \
         conversation  {}\n  folder        {}\n  command       {}\n  installed     {}\n  \
         prompt        {prompt}\n  waits for     {waiting_for}{}",
        binding.session_id,
        binding.cwd,
        binding.command.as_deref().unwrap_or("-"),
        installed.as_deref().unwrap_or("-"),
        stale.unwrap_or_default(),
    )
}
