//! The exact text that a cycle gives the agent.

use selfcycle_agent::tag::TAG_START;
use selfcycle_cycle::{FallbackReason, Phase, Progress, Spec};
use selfcycle_store::plan::Plan;

/// Keeps notes short, however many jobs there were.
const MOST_KILLED_NAMED: usize = 20;

const PAUSE: &str = include_str!("../../agent/texts/pause.md");
const RESUME: &str = include_str!("../../agent/texts/resume.md");

/// What the proof looks for. A cycle's two prompts each have their own.
pub fn tag(cycle: &str, spec: &Spec, progress: &Progress) -> String {
    format!(
        "{TAG_START}{cycle}{}]",
        if progress.is_last_phase(spec) {
            ""
        } else {
            " pause"
        }
    )
}

pub fn chain_tag(message: &str) -> String {
    format!("{TAG_START}message {message}]")
}

/// Depends only on what is stored, so a watchdog, its successor and the launcher all agree.
pub fn compose(cycle: &str, plan: &Plan, spec: &Spec, progress: &Progress) -> Option<String> {
    let adapter = plan.binding.kind.adapter();
    let words = match progress.phase {
        _ if !progress.has_message(spec) => return None,
        Phase::Compact => return Some(adapter.compact_command(plan.focus.as_deref())),
        Phase::Pause => format!("Please pause your work now.\n\n{PAUSE}"),
        Phase::Prompt => with_notes(&prompt(plan, progress), progress),
    };
    Some(adapter.preserved(&crate::prompt::clean(&format!(
        "{} {words}",
        tag(cycle, spec, progress)
    ))))
}

fn prompt(plan: &Plan, progress: &Progress) -> String {
    let Some(checkpoint) = plan.checkpoint.as_ref().filter(|_| progress.resumes) else {
        return plan.prompt.as_ref().unwrap_or(&plan.default_prompt).clone();
    };
    let newer = plan
        .prompt
        .as_ref()
        .map(|prompt| format!("{prompt}\n\n"))
        .unwrap_or_default();
    let (opening, text) = (checkpoint.opening(), &checkpoint.text);
    format!(
        "{newer}Resume your paused work from the checkpoint below, which is now used up.\n{RESUME}\n{opening}\n{text}\n</checkpoint>"
    )
}

fn with_notes(prompt: &str, progress: &Progress) -> String {
    let mut notes = Vec::new();
    let body = match &progress.fallback {
        Some(FallbackReason::CheckFailed { summary, output }) => {
            let output = if output.is_empty() {
                String::new()
            } else {
                format!("\n\nIts output ends:\n{output}")
            };
            format!(
                "You were not restarted, because {summary}. Mend that, then ask for the refresh again.{output}"
            )
        }
        Some(FallbackReason::CannotRestart(why)) => {
            notes.push(format!("You were not restarted, because {why}."));
            prompt.to_owned()
        }
        Some(FallbackReason::NotCompacted(why)) => {
            notes.push(format!("Your context is as it was, because {why}."));
            prompt.to_owned()
        }
        None => prompt.to_owned(),
    };
    if progress.notes.interrupted {
        notes.push("The restart interrupted your turn.".into());
    }
    if !progress.notes.killed.is_empty() {
        let named: Vec<_> = progress
            .notes
            .killed
            .iter()
            .take(MOST_KILLED_NAMED)
            .map(String::as_str)
            .collect();
        notes.push(format!("The restart killed: {}.", named.join("; ")));
    }
    if progress.notes.person_spoke {
        notes.push(
            "The person has spoken since this prompt was written, and their words come first."
                .into(),
        );
    }
    let note = if notes.is_empty() {
        String::new()
    } else {
        format!("\n\nNote from Selfcycle: {}", notes.join(" "))
    };
    format!("{body}{note}")
}
