//! What the log says of each decision.

use selfcycle_cycle::{
    Action, Activity, CycleState, Decision, FallbackReason, LauncherView, Observation, PaneView,
    Proof, ScreenState, When,
};
use selfcycle_store::journal::{Advance, Cycle, Level, NewEvent};
use selfcycle_system::redact::Redactor;

use super::observer::DetailedObservation;

/// The events for going from `before` to `after`. None if the decision only repeats the last.
pub fn entries<'a>(
    redactor: &'a Redactor,
    before: &Cycle,
    after: &Advance,
    sight: &DetailedObservation,
    decision: &Decision,
) -> Vec<NewEvent<'a>> {
    let entry = |level, message: &str| NewEvent::new(redactor, level, message);
    let mut entries = Vec::new();
    if after.binding.session_id != before.binding.session_id {
        entries.push(entry(
            Level::Info,
            &format!(
                "following the agent to conversation {}",
                after.binding.session_id
            ),
        ));
    }
    if let (None, Some(FallbackReason::CheckFailed { output, .. })) =
        (&before.progress.fallback, &after.progress.fallback)
    {
        entries.push(entry(Level::Warn, "the check's output").excerpt(output));
    }
    let only_a_suggestion = before.spec.when != When::Now && !before.proceed;
    if decision.action == Action::Respawn && !sight.box_rows.is_empty() && !only_a_suggestion {
        entries.push(
            entry(Level::Warn, "the restart discards this draft")
                .excerpt(&sight.box_rows.join("\n")),
        );
    }
    if decision.action == Action::Mark {
        entries.push(
            entry(Level::Info, "the input box before our mark").excerpt(&sight.box_rows.join("\n")),
        );
    }
    if decision.action == Action::Respawn
        && matches!(sight.observation.pane, PaneView::Vacant { .. })
    {
        entries.push(
            entry(Level::Info, "the restart replaces this screen").excerpt(&sight.screen.excerpt()),
        );
    }
    let sends_a_key = matches!(
        decision.action,
        Action::Respawn | Action::Select | Action::Confirm | Action::Submit
    );
    if sends_a_key || (after.state, &after.reason) != (before.state, &before.reason) {
        let level = match after.state {
            CycleState::Failed => Level::Error,
            CycleState::NeedsPerson | CycleState::Unanswered | CycleState::Aborted => Level::Warn,
            CycleState::Holding | CycleState::Running | CycleState::Done => Level::Info,
        };
        let message = match decision.action {
            Action::End => format!("{}: {}", after.state, after.reason),
            Action::Select => format!("{}: moving the selection", after.reason),
            Action::Confirm => format!("{}: confirming", after.reason),
            _ => after.reason.clone(),
        };
        // A sweep tells of its cycles' ends in one report.
        let news = after.state != before.state
            && !(before.spec.sweep.is_some() && after.state.is_final())
            && !matches!(
                after.state,
                CycleState::Holding | CycleState::Running | CycleState::Aborted
            );
        let told = entry(level, &message)
            .seen(&seen(
                &sight.observation,
                sight.agent.map(|agent| agent.pid),
            ))
            .step(after.state)
            .notice(news);
        let shows_pane = level != Level::Info || decision.action == Action::Confirm;
        entries.push(if shows_pane {
            told.excerpt(&sight.screen.excerpt())
        } else {
            told
        });
    }
    if decision.notify && after.state == CycleState::Holding {
        let message = format!("still {}", after.reason);
        entries.push(
            entry(Level::Info, &message)
                .step(CycleState::Holding)
                .notice(true),
        );
    }
    entries
}

pub fn name(action: Action) -> &'static str {
    match action {
        Action::Wait(_) => "wait",
        Action::Queue => "queue",
        Action::Prepare => "prepare",
        Action::Respawn => "respawn",
        Action::Stop => "stop",
        Action::Select => "select",
        Action::Confirm => "confirm",
        Action::Mark => "mark",
        Action::Unmark => "unmark",
        Action::Type(_) => "type",
        Action::Commit => "commit",
        Action::Submit => "submit",
        Action::Erase => "erase",
        Action::End => "end",
    }
}

fn seen(observation: &Observation, agent_pid: Option<i32>) -> String {
    let mut facts = Vec::<String>::new();
    match &observation.pane {
        PaneView::Unreachable(why) | PaneView::Lost(why) => facts.push(why.clone()),
        PaneView::Vacant { .. } => facts.push("no agent in the pane".into()),
        PaneView::Agent(agent) => {
            let activity = match &agent.activity {
                Activity::Starting => "starting",
                Activity::Idle => "idle",
                Activity::Background => "running a background task",
                Activity::Working => "busy",
                Activity::Asking(_) | Activity::InDialog => "waiting",
            };
            let pid = agent_pid.unwrap_or_default();
            facts.push(format!(
                "agent {pid} {activity} for {:.1} s",
                agent.lasted.as_secs_f32()
            ));
            facts.extend(agent.suspended.then(|| "suspended".into()));
            facts.push(String::from(match &agent.screen {
                ScreenState::Empty => "box empty",
                ScreenState::Draft => "a draft in the box",
                ScreenState::Unsure(_) => "a draft or a suggestion in the box",
                ScreenState::Ours(_) => "our text in the box",
                ScreenState::Question(_) | ScreenState::Dialog(_) => "a dialog on screen",
                ScreenState::Unreadable => "no box on screen",
            }));
        }
    }
    if let LauncherView::Finished(why) = &observation.launcher {
        facts.push(format!("launcher: {why}"));
    }
    facts.push(String::from(match observation.proof {
        Proof::Absent => "prompt not in the transcript",
        Proof::Queued => "prompt queued",
        Proof::Altered => "prompt altered in the transcript",
        Proof::Rejected(_) => "prompt rejected",
        Proof::Arrived { .. } | Proof::PassedOver(_) => "prompt in the transcript, no reply",
        Proof::Answered => "prompt and reply in the transcript",
    }));
    facts.join(", ")
}
