//! What an agent that we remember leaves in its pane when it is killed.

use selfcycle_agent::{Binding, Ending};
use selfcycle_system::process::ProcessId;
use selfcycle_system::shell::shell_words;

use super::terminal;
use crate::Paths;
use crate::roster::{RememberedAgent, Roster};

pub struct CrashedAgent {
    /// As remembered, on the conversation that it had last.
    pub binding: Binding,
    pub mode: Option<String>,
}

/// Its screen is the only true record of its permission mode, so call this before the terminal is reset.
/// `signalled` if we are its parent, and know that a signal ended it.
pub async fn note(paths: &Paths, agent: ProcessId, signalled: bool) -> Option<CrashedAgent> {
    let roster = Roster(paths);
    let entry = roster
        .entries()
        .into_iter()
        .find(|entry| entry.binding.process == Some(agent))?;
    let adapter = entry.binding.kind.adapter();
    let session_id = match adapter.ending(&entry.binding) {
        Ending::Killed { session_id } => session_id,
        Ending::Exited | Ending::Stopped { .. } => {
            signalled.then(|| entry.binding.session_id.clone())?
        }
    };
    let mode = entry
        .address
        .handle()
        .capture_viewport()
        .await
        .ok()
        .and_then(|look| adapter.crash_screen(&look.screen)?.mode);
    roster.revise(
        &entry,
        &RememberedAgent {
            last_mode: mode.clone(),
            ..entry.clone()
        },
    );
    Some(CrashedAgent {
        binding: Binding {
            process: None,
            session_id,
            ..entry.binding
        },
        mode,
    })
}

pub fn offer_resume(binding: &Binding, mode: Option<&str>) {
    let command = binding.kind.adapter().resume_command(binding, mode);
    terminal::offer_resume(&binding.cwd.to_string_lossy(), &shell_words(command));
}
