//! What a remembered agent leaves in its pane when it is killed.

use selfcycle_agent::{Binding, Ending};
use selfcycle_store::journal::Journal;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessId;
use selfcycle_system::shell::shell_words;

use super::terminal;

pub struct CrashedAgent {
    /// As remembered, but on the conversation that the agent had last.
    pub binding: Binding,
    pub permission_mode: Option<String>,
}

/// Returns `None` unless the agent was killed. Stores the permission mode that its screen shows.
///
/// The screen is the only true record of that mode, so call this before the terminal is reset.
/// `was_signalled` if we are the agent's parent, and know that a signal ended it.
pub async fn examine(
    paths: &Paths,
    process: ProcessId,
    was_signalled: bool,
) -> Option<CrashedAgent> {
    let journal = Journal::open(&paths.journal()).await.ok()?;
    let agent = journal.agent_with_process(process).await.ok()??;
    let mut record = agent.record.clone()?;
    let adapter = record.binding.kind.adapter();
    let session_id = match adapter.ending(&record.binding) {
        Ending::Killed { session_id } => session_id,
        Ending::Exited | Ending::Stopped { .. } if was_signalled => {
            record.binding.session_id.clone()
        }
        Ending::Exited | Ending::Stopped { .. } => return None,
    };
    let capture = record.address.handle().capture_viewport().await.ok();
    record.last_permission_mode =
        capture.and_then(|capture| adapter.crash_screen(&capture.screen)?.mode);
    if let Err(error) = journal.revise_record(&agent, &record).await {
        tracing::warn!(
            "the permission mode of {} could not be remembered: {error}",
            agent.name
        );
    }
    Some(CrashedAgent {
        binding: Binding {
            process: None,
            session_id,
            ..record.binding
        },
        permission_mode: record.last_permission_mode,
    })
}

pub fn offer_resume(binding: &Binding, permission_mode: Option<&str>) {
    let command = binding
        .kind
        .adapter()
        .resume_command(binding, permission_mode);
    terminal::offer_resume(&binding.cwd.to_string_lossy(), &shell_words(command));
}
