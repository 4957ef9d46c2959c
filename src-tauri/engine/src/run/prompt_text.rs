//! The exact text that a cycle gives the agent.

use std::time::Duration;

use selfcycle_agent::AgentKind;
use selfcycle_agent::checkpoint::REQUEST_TO_PAUSE;
use selfcycle_agent::tag::TAG_START;
use selfcycle_cycle::{CycleId, FallbackReason, MessageId, Phase, Progress, Rollback, Spec};
use selfcycle_store::Plan;
use selfcycle_system::{clock, prompt};

use crate::Result;

/// Keeps the note short, however many jobs the restart killed.
const MOST_KILLED_NAMED: usize = 20;
const ON_TIME_WITHIN: Duration = Duration::from_secs(60);
const HOW_TO_PAUSE: &str = include_str!("../../../agent/texts/pause.md");
const HOW_TO_HAND_OFF: &str = include_str!("../../../agent/texts/handoff.md");
const HOW_TO_RESUME: &str = include_str!("../../../agent/texts/resume.md");

pub const AFTER_API_ERROR: &str =
    "An API error stopped you. Check what your last step completed, then carry on with the task.";
pub const AFTER_USAGE_LIMIT: &str =
    "Your usage limit has reset. Check what your last step completed, then carry on with the task.";
pub const NO_NOTE_WANTED: &str = "The hand-off is off, so write no note and do not pause. ";
const WAKE_PROMPT: &str = "You are no longer paused. If work of yours was cut off, check what your last step completed, \
    and carry on. Otherwise end your turn.";

/// Cleans a prompt that a user gave, and refuses one that is too large. An empty prompt is no
/// prompt.
pub fn accept(text: Option<&str>) -> Result<Option<String>> {
    let cleaned = prompt::clean(text.unwrap_or_default());
    if cleaned.len() > prompt::MAX_BYTES {
        return Err(selfcycle_system::Error::PromptTooLarge.into());
    }
    Ok((!cleaned.is_empty()).then_some(cleaned))
}

/// What the agent will not get of the text that a user gave, in sentences for the cycle's result.
pub fn changes(given: &str, kind: AgentKind) -> Vec<String> {
    let cleaned = prompt::clean(given);
    let mut changes = Vec::new();
    if given.contains(|character: char| character.is_control() && !character.is_whitespace()) {
        changes.push("its control characters were removed".into());
    }
    if kind.adapter().without_unsupported_chars(&cleaned) != cleaned {
        changes
            .push("invisible characters or accents that the agent cannot take were removed".into());
    }
    changes
}

/// What the proof looks for in the transcript. A cycle that pauses first has a tag for each of its
/// two prompts.
pub fn tag(cycle: &CycleId, spec: &Spec, progress: &Progress) -> String {
    if progress.is_last_phase(spec) {
        prompt_tag(cycle)
    } else {
        pause_tag(cycle, progress)
    }
}

/// The tag of the request for a checkpoint. A hand-off may have to ask again.
pub fn pause_tag(cycle: &CycleId, progress: &Progress) -> String {
    match progress.stale_notes {
        0 => format!("{TAG_START}{cycle} pause]"),
        stale => format!("{TAG_START}{cycle} pause {}]", stale + 1),
    }
}

/// The tag of a cycle's last prompt.
pub fn prompt_tag(cycle: &CycleId) -> String {
    format!("{TAG_START}{cycle}]")
}

pub fn message_tag(message: &MessageId) -> String {
    format!("{TAG_START}message {message}]")
}

/// The text of the cycle's current phase, if the phase has any.
///
/// The text depends only on what is stored, so a watchdog, its successor and the launcher all
/// agree.
pub fn compose(cycle: &CycleId, plan: &Plan, spec: &Spec, progress: &Progress) -> Option<String> {
    if !progress.has_message(spec) {
        return None;
    }
    let adapter = plan.binding.kind.adapter();
    let words = match progress.phase {
        Phase::Compact => return adapter.compact_command(plan.focus.as_deref()),
        Phase::Command => return Some(adapter.command_to_type(plan.prompt.as_ref()?)),
        Phase::Pause if spec.needs_note() => with_note(
            format!("{REQUEST_TO_PAUSE}\n\n{HOW_TO_HAND_OFF}"),
            plan,
            spec,
            progress,
        ),
        Phase::Pause => with_note(
            format!("{REQUEST_TO_PAUSE}\n\n{HOW_TO_PAUSE}"),
            plan,
            spec,
            progress,
        ),
        Phase::Prompt => with_note(body(plan, spec, progress), plan, spec, progress),
    };
    let tagged = format!("{} {words}", tag(cycle, spec, progress));
    Some(adapter.without_unsupported_chars(&prompt::clean(&tagged)))
}

fn body(plan: &Plan, spec: &Spec, progress: &Progress) -> String {
    if let Some(FallbackReason::CheckFailed { summary, output }) = &progress.fallback {
        let mut text = format!(
            "You were not restarted, because {summary}. Mend that, then ask for the refresh again."
        );
        if !output.is_empty() {
            text += &format!("\n\nIts output ends:\n{output}");
        }
        return text;
    }
    match &plan.checkpoint {
        Some(checkpoint) if progress.resumes => {
            let newer_prompt = plan
                .prompt
                .as_ref()
                .map(|prompt| format!("{prompt}\n\n"))
                .unwrap_or_default();
            let lead = match progress.handoff_under_way(spec) {
                Some(handoff) => format!(
                    "You have handed your work off to this fresh conversation. Go on from your \
                     note below. The earlier conversation is {}, and is still on disk.",
                    handoff.from
                ),
                None => "Resume your paused work from the checkpoint below, which is now used up."
                    .into(),
            };
            format!(
                "{newer_prompt}{lead}\n{HOW_TO_RESUME}\n{}\n{}\n</checkpoint>",
                checkpoint.opening(),
                checkpoint.text
            )
        }
        _ if progress.wakes && plan.prompt.is_none() => WAKE_PROMPT.into(),
        _ => plan.prompt.as_ref().unwrap_or(&plan.default_prompt).clone(),
    }
}

/// How late a timed prompt is typed, in words. `None` if it is on time.
pub fn lateness(plan: &Plan, progress: &Progress) -> Option<String> {
    let delay = progress.typed_at?.since(plan.due_at?);
    (delay >= ON_TIME_WITHIN).then(|| clock::span_in_words(delay))
}

fn with_note(body: String, plan: &Plan, spec: &Spec, progress: &Progress) -> String {
    let mut sentences = Vec::new();
    if let Some(sender) = &plan.sender_name {
        sentences.push(format!(
            "This comes from the agent {sender}, and not from the person."
        ));
    }
    if let Some(delay) = lateness(plan, progress) {
        sentences.push(format!(
            "This prompt comes {delay} after the time that it was set for."
        ));
    }
    match &progress.fallback {
        Some(FallbackReason::CannotRestart(why)) => {
            sentences.push(format!("You were not restarted, because {why}."))
        }
        Some(FallbackReason::NotCompacted(why)) => {
            sentences.push(format!("Your context is as it was, because {why}."))
        }
        Some(FallbackReason::CheckFailed { .. }) | None => {}
    }
    let notes = &progress.notes;
    if let Some(why) = &notes.undone_change {
        sentences.push(if spec.handoff.is_some() {
            format!("The hand-off was undone ({why}), so you are in the conversation that you had.")
        } else {
            format!(
                "You did not start with the change that was asked for ({why}), so you are back as \
                 you were."
            )
        });
    }
    if let Some(Rollback { version, why }) = &notes.rollback {
        sentences.push(format!(
            "The installed version of your program does not start ({why}), so you are back on \
             {version}. Another refresh will not help until that is mended."
        ));
    }
    if notes.interrupted {
        sentences.push(if spec.revives {
            "Your process ended in the middle of your turn, and has been started again.".into()
        } else {
            "The restart interrupted your turn.".into()
        });
    }
    if !notes.killed.is_empty() {
        let named = &notes.killed[..notes.killed.len().min(MOST_KILLED_NAMED)];
        sentences.push(format!("The restart killed: {}.", named.join("; ")));
    }
    if !notes.ended.is_empty() {
        sentences.push(format!(
            "The restart ended {}. Take up again what is still needed.",
            notes.ended.join(", and ")
        ));
    }
    if notes.undid_rewind {
        sentences.push("The person had rewound the conversation, and the restart brought the discarded turns back.".into());
    }
    if let Some(folder) = &notes.shell_folder {
        sentences.push(format!(
            "Your shell was in {folder}, and is back in your own folder."
        ));
    }
    if notes.person_spoke && progress.phase == Phase::Prompt {
        sentences.push(
            "The person has spoken since this prompt was written, and their words come first."
                .into(),
        );
    }
    if sentences.is_empty() {
        body
    } else {
        format!("{body}\n\nNote from Selfcycle: {}", sentences.join(" "))
    }
}
