//! An agent's answer, as we hand it to a person or a script.

use std::time::{Duration, Instant};

use selfcycle_agent::turn::{Turn, TurnResult};
use selfcycle_agent::{Binding, Transcript};
use selfcycle_cycle::AgentId;
use selfcycle_store::Store;
use selfcycle_store::journal::Cycle;
use selfcycle_system::clock;
use selfcycle_system::redact::names_a_secret;

use super::{WorkReport, WorkState, failed_prompt};
use crate::Result;
use crate::fleet::rest;
use crate::fleet::whereabouts::{Located, Tracker};

/// A shorter secret may be an ordinary word too, as the password `postgres` is.
const SHORTEST_KEY: usize = 16;
const SETTLE_POLL: Duration = Duration::from_millis(50);

/// The answer of the agent's last turn that has ended. The state is `Working` if another has begun.
pub async fn last(store: &Store, agent: AgentId) -> Result<WorkReport> {
    let mut tracker = Tracker::new(agent.clone());
    let mut located = tracker.locate(store).await?;
    // The end of a turn reaches the disk a moment after the agent says that it is idle.
    let began = Instant::now();
    while let Some(agent) = located.live()
        && rest::is_between_turns(agent)
        && rest::of(agent).is_none()
        && began.elapsed() < agent.kind.timings().transcript_lag
    {
        tokio::time::sleep(SETTLE_POLL).await;
        located = tracker.locate(store).await?;
    }
    if let Some(why) = failed_prompt(store, &located, clock::now()).await? {
        return Ok(WorkReport::new(&located, WorkState::Failed, &why));
    }
    let mut report = of_last_turn(&located);
    let is_on_its_way = |cycle: &Cycle| cycle.agent == agent && cycle.spec.has_prompt;
    let open = store.journal.open_cycles().await?;
    if report.state == WorkState::Done && open.iter().any(is_on_its_way) {
        report.state = WorkState::Working;
        report.reason = "a later prompt is on its way".into();
    }
    Ok(report)
}

pub fn of_last_turn(located: &Located) -> WorkReport {
    let Some(binding) = located.binding() else {
        return WorkReport::new(located, WorkState::Failed, "it has exited");
    };
    let last = |read: fn(&dyn Transcript) -> Option<Turn>| read(&*binding.transcript()?);
    let turn = last(Turn::last);
    let is_in_turn = located
        .live()
        .is_some_and(|agent| !rest::is_between_turns(agent))
        && turn.as_ref().is_some_and(|turn| !turn.has_ended());
    let turn = if is_in_turn {
        last(Turn::last_ended)
    } else {
        turn
    };
    let Some(turn) = turn else {
        return WorkReport::new(located, WorkState::Failed, "it has given no answer yet");
    };
    let report = of_turn(located, binding, &turn);
    if !is_in_turn {
        return report;
    }
    WorkReport {
        state: WorkState::Working,
        reason: "it is in a later turn".into(),
        ..report
    }
}

pub fn of_turn(located: &Located, binding: &Binding, turn: &Turn) -> WorkReport {
    match turn.result() {
        TurnResult::NoAnswer(why) => {
            let reason = format!("it gave no answer: {}", binding.redactor().redact(&why));
            WorkReport::new(located, WorkState::Failed, &reason)
        }
        TurnResult::Answer(text) => {
            let (answer, masked) = without_keys(text, binding);
            WorkReport {
                answer: Some(answer),
                masked,
                ..WorkReport::new(located, WorkState::Done, "it has answered")
            }
        }
    }
}

/// Masks the agent's own keys and tokens, and returns the names of their variables.
///
/// An answer is often code for another program or agent. The usual redaction also masks what only
/// might be a secret, and would corrupt that.
fn without_keys(mut text: String, binding: &Binding) -> (String, Vec<String>) {
    let mut masked = Vec::new();
    for (name, value) in &binding.env {
        let is_key = names_a_secret(name) && value.len() >= SHORTEST_KEY && !value.starts_with('/');
        if is_key && text.contains(value) {
            text = text.replace(value, "[redacted]");
            masked.push(name.clone());
        }
    }
    (text, masked)
}
