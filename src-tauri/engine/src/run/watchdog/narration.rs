//! What the log says about each decision.

use selfcycle_cycle::{
    Action, Activity, AgentView, CycleState, Decision, FallbackReason, LauncherView, Observation,
    PaneView, Proof, ScreenState, When,
};
use selfcycle_store::journal::{Cycle, CycleUpdate, Level, NewEvent};
use selfcycle_system::redact::Redactor;

use super::observer::DetailedObservation;

/// The events for going from `before` to `after`. There are none if the decision only repeats the
/// last one.
pub fn events<'a>(
    redactor: &'a Redactor,
    before: &Cycle,
    after: &CycleUpdate,
    seen: &DetailedObservation,
    decision: &Decision,
) -> Vec<NewEvent<'a>> {
    let event = |level, message: &str| NewEvent::new(redactor, level, message);
    let mut events = Vec::new();
    if after.binding.session_id != before.binding.session_id {
        events.push(event(
            Level::Info,
            &format!(
                "following the agent to conversation {}",
                after.binding.session_id
            ),
        ));
    }
    if before.progress.fallback.is_none()
        && let Some(FallbackReason::CheckFailed { output, .. }) = &after.progress.fallback
    {
        events.push(event(Level::Warn, "the check's output").excerpt(output));
    }

    // These keep a copy of text that our next action may destroy.
    // An unforced restart waits for any draft, so text in the box is then only the agent's
    // suggestion.
    let is_forced = before.spec.when == When::Now || before.proceed;
    if decision.action == Action::Respawn && is_forced && !seen.box_rows.is_empty() {
        events.push(
            event(Level::Warn, "the restart discards this draft")
                .excerpt(&seen.box_rows.join("\n")),
        );
    }
    if decision.action == Action::Respawn && !after.progress.would_end.is_empty() {
        let work = after.progress.would_end.join(", and ");
        events.push(event(Level::Info, &format!("the restart ends {work}")));
    }
    if decision.action == Action::Respawn
        && matches!(seen.observation.pane, PaneView::Vacant { .. })
    {
        events.push(
            event(Level::Info, "the restart replaces this screen").excerpt(&seen.screen.excerpt()),
        );
    }

    let is_always_logged = matches!(
        decision.action,
        Action::Respawn | Action::Select | Action::Confirm | Action::Submit
    );
    if is_always_logged || after.state != before.state || after.reason != before.reason {
        events.push(step_event(redactor, before, after, seen, decision.action));
    }
    if decision.notify && after.state == CycleState::Holding {
        events.push(
            event(Level::Info, &format!("still {}", after.reason)).notice_of(CycleState::Holding),
        );
    }
    events
}

fn step_event<'a>(
    redactor: &'a Redactor,
    before: &Cycle,
    after: &CycleUpdate,
    seen: &DetailedObservation,
    action: Action,
) -> NewEvent<'a> {
    let level = match after.state {
        CycleState::Failed => Level::Error,
        CycleState::NeedsPerson | CycleState::Unanswered | CycleState::Aborted => Level::Warn,
        CycleState::Holding | CycleState::Running | CycleState::Done => Level::Info,
    };
    let message = match action {
        Action::End => format!("{}: {}", after.state, after.reason),
        Action::Select => format!("{}: moving the selection", after.reason),
        Action::Confirm => format!("{}: confirming", after.reason),
        _ => after.reason.clone(),
    };
    let mut event = NewEvent::new(redactor, level, &message).seen(&describe(&seen.observation));
    if level != Level::Info || action == Action::Confirm {
        event = event.excerpt(&seen.screen.excerpt());
    }
    let is_worth_a_notice = match after.state {
        CycleState::Holding | CycleState::Running | CycleState::Aborted => false,
        CycleState::NeedsPerson => before.state != CycleState::NeedsPerson,
        // A sweep reports the ends of all its cycles at once.
        CycleState::Done | CycleState::Unanswered | CycleState::Failed => {
            before.spec.sweep.is_none()
        }
    };
    if is_worth_a_notice {
        event.notice_of(after.state)
    } else {
        event.step(after.state)
    }
}

fn describe(observation: &Observation) -> String {
    let mut facts = match &observation.pane {
        PaneView::Unreachable(why) | PaneView::Lost(why) => vec![why.clone()],
        PaneView::Vacant { .. } => vec!["no agent in the pane".into()],
        PaneView::Agent(agent) => describe_agent(agent),
    };
    if let LauncherView::Finished(why) = &observation.launcher {
        facts.push(format!("launcher: {why}"));
    }
    let proof = match observation.proof {
        Proof::Absent => "prompt not in the transcript",
        Proof::Queued => "prompt queued",
        Proof::Altered => "prompt altered in the transcript",
        Proof::Rejected(_) => "prompt rejected",
        Proof::Arrived { .. } | Proof::PassedOver(_) => "prompt in the transcript, no reply",
        Proof::Answered => "prompt and reply in the transcript",
    };
    facts.push(proof.into());
    facts.join(", ")
}

fn describe_agent(agent: &AgentView) -> Vec<String> {
    let activity = match &agent.activity {
        Activity::Starting => "starting",
        Activity::Idle => "idle",
        Activity::Background => "running a background task",
        Activity::Working => "busy",
        Activity::Asking(_) | Activity::InDialog => "waiting",
    };
    let mut facts = vec![format!(
        "agent {} {activity} for {:.1} s",
        agent.pid,
        agent.lasted.as_secs_f32()
    )];
    if agent.suspended {
        facts.push("suspended".into());
    }
    let screen = match &agent.screen {
        ScreenState::Empty => "box empty",
        ScreenState::Draft => "a draft in the box",
        ScreenState::Unsure(_) => "a draft or a suggestion in the box",
        ScreenState::Ours(_) => "our text in the box",
        ScreenState::Question(_) | ScreenState::Dialog(_) => "a dialog on screen",
        ScreenState::OtherView(_) => "another view on screen",
        ScreenState::Unreadable => "no box on screen",
    };
    facts.push(screen.into());
    facts
}
