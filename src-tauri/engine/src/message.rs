//! The exact text that a cycle gives the agent.

use selfcycle_cycle::{Progress, Setback, Spec};

use crate::plan::Plan;

/// Marks a prompt as ours.
pub const TAG_START: &str = "[selfcycle ";

/// Keeps notes, however many jobs there were, within the 128 KiB that Linux allows one argument.
const MOST_KILLED_NAMED: usize = 20;

pub fn tag(cycle: &str) -> String {
    format!("{TAG_START}{cycle}]")
}

/// Depends only on what is stored, so a watchdog, its successor and the launcher all agree.
pub fn compose(cycle: &str, plan: &Plan, spec: &Spec, progress: &Progress) -> Option<String> {
    if !progress.has_message(spec) {
        return None;
    }
    let prompt = plan.prompt.as_deref().unwrap_or(&plan.default_prompt);
    let mut notes = Vec::new();
    let body = match &progress.setback {
        Some(Setback::CheckFailed { summary, output }) => {
            let output =
                if output.is_empty() { String::new() } else { format!("\n\nIts output ends:\n{output}") };
            format!(
                "You were not restarted, because {summary}. Mend that, then ask for the refresh again.{output}"
            )
        }
        Some(Setback::CannotRestart(why)) => {
            notes.push(format!("You were not restarted, because {why}."));
            prompt.to_owned()
        }
        None => prompt.to_owned(),
    };
    if progress.notes.interrupted {
        notes.push("The restart interrupted your turn.".into());
    }
    if !progress.notes.killed.is_empty() {
        let named: Vec<_> =
            progress.notes.killed.iter().take(MOST_KILLED_NAMED).map(String::as_str).collect();
        notes.push(format!("The restart killed: {}.", named.join("; ")));
    }
    if progress.notes.person_spoke {
        notes.push("The person has spoken since this prompt was written, and their words come first.".into());
    }
    let note = if notes.is_empty() {
        String::new()
    } else {
        format!("\n\nNote from Selfcycle: {}", notes.join(" "))
    };
    let text = crate::prompt::clean(&format!("{} {body}{note}", tag(cycle)));
    Some(plan.binding.kind.adapter().preserved(&text))
}
