//! `send --command`.

use std::time::Duration;

use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::{ArmRequest, Armed};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::{CycleId, CycleMode, CycleState, Error, Result, prompt};
use serde::Serialize;
use serde_json::json;

use crate::arm::report;
use crate::output::{Exit, Output, one_line, tell};
use crate::pane::Target;
use crate::progress::{self, Ending, Step};

/// What came of the command in one agent.
#[derive(Serialize)]
struct Outcome {
    name: String,
    /// Null if the command was refused.
    cycle: Option<CycleId>,
    state: CycleState,
    reason: String,
    output: Option<String>,
}

async fn arm(api: &Api, command: &str, target: Target) -> Result<Armed> {
    let request = ArmRequest {
        prompt: Some(command.into()),
        agent: target.agent,
        ..ArmRequest::new(CycleMode::Send, target.pane)
    };
    let options = TerminalOptions {
        is_command: true,
        ..TerminalOptions::default()
    };
    api.call(calls::ArmFromTerminal { request, options }).await
}

/// Standard output gets what the command printed, and nothing else.
pub async fn run_in_one(
    api: &Api,
    command: &str,
    target: Target,
    timeout: Option<Duration>,
    output: Output,
) -> Result<Exit> {
    let armed = arm(api, command, target).await?;
    // The command runs only once the caller's own turn has ended.
    if armed.own_pane {
        output.show(&report::Reply::new(&armed), || report::parting_text(&armed));
        return Ok(Exit::Ok);
    }
    let (outcomes, ending) = wait(api, &[armed], timeout, output).await?;
    let outcome = &outcomes[0];
    if output.json {
        output.show(&document(&outcomes, ending), String::new);
    } else {
        tell(&heading(outcome));
        if let Some(text) = outcome.output.as_ref().filter(|text| !text.is_empty()) {
            output.show(&(), || text.clone());
        }
    }
    Ok(exit_for(&outcomes, ending))
}

/// Each of the `targets` comes with its agent's name.
pub async fn run_in_many(
    api: &Api,
    command: &str,
    targets: Vec<(String, Result<Target, String>)>,
    timeout: Option<Duration>,
    output: Output,
) -> Result<Exit> {
    let mut to_wait_for = Vec::new();
    let mut others = Vec::new();
    for (name, target) in targets {
        let armed = match target {
            Ok(target) => arm(api, command, target).await,
            Err(why) => Err(Error::Host(why)),
        };
        let (cycle, state, reason) = match armed {
            Ok(armed) if armed.own_pane => {
                let reason = "it runs once your turn has ended".into();
                (Some(armed.cycle), CycleState::Holding, reason)
            }
            Ok(armed) => {
                to_wait_for.push(armed);
                continue;
            }
            Err(Error::Refused(refusal)) => (None, CycleState::Failed, refusal.message),
            Err(Error::Host(why)) => (None, CycleState::Failed, why),
            Err(error) => return Err(error),
        };
        others.push(Outcome {
            name,
            cycle,
            state,
            reason,
            output: None,
        });
    }
    let (mut outcomes, ending) = wait(api, &to_wait_for, timeout, output).await?;
    outcomes.extend(others);
    output.show(&document(&outcomes, ending), || {
        let text = |outcome: &Outcome| {
            let printed = outcome.output.iter().flat_map(|text| text.lines());
            let indented: String = printed.map(|line| format!("\n  {line}")).collect();
            heading(outcome) + &indented
        };
        match &outcomes[..] {
            [] => "There is no agent to send to.".into(),
            _ => outcomes.iter().map(text).collect::<Vec<_>>().join("\n"),
        }
    });
    Ok(exit_for(&outcomes, ending))
}

async fn wait(
    api: &Api,
    armed: &[Armed],
    timeout: Option<Duration>,
    output: Output,
) -> Result<(Vec<Outcome>, Ending)> {
    let awaited = armed
        .iter()
        .map(|armed| api.follow_unattended_cycle(&armed.cycle));
    let mut awaited = awaited.collect::<Result<Vec<_>>>()?;
    let step_of = |cycles: &Vec<CycleSummary>| {
        let open = cycles.iter().find(|cycle| !cycle.state.is_final());
        Step {
            text: open.map(report::state_text).unwrap_or_default(),
            count: None,
        }
    };
    let (cycles, ending) =
        progress::wait(api, &mut awaited, timeout, output, false, step_of).await?;
    let outcome = |cycle: CycleSummary| Outcome {
        name: cycle.name,
        cycle: Some(cycle.id),
        state: cycle.state,
        reason: cycle.reason,
        output: cycle
            .proof
            .and_then(|proof| Some(prompt::clean(&proof.reply?))),
    };
    Ok((cycles.into_iter().map(outcome).collect(), ending))
}

fn document(outcomes: &[Outcome], ending: Ending) -> serde_json::Value {
    json!({
        "armed": outcomes.iter().any(|outcome| outcome.cycle.is_some()),
        "agents": outcomes,
        "timed_out": ending == Ending::TimedOut,
    })
}

fn heading(outcome: &Outcome) -> String {
    let Outcome {
        name,
        state,
        reason,
        ..
    } = outcome;
    one_line(&format!("{name}: {state}: {reason}"))
}

fn exit_for(outcomes: &[Outcome], ending: Ending) -> Exit {
    let any_is = |state| outcomes.iter().any(|outcome| outcome.state == state);
    if any_is(CycleState::NeedsPerson) && ending != Ending::Interrupted {
        return Exit::NeedsPerson;
    }
    let has_gone_wrong =
        |outcome: &Outcome| outcome.state.is_final() && outcome.state != CycleState::Done;
    ending.exit(Exit::ok_if(
        !outcomes.is_empty() && !outcomes.iter().any(has_gone_wrong),
    ))
}
