//! What an agent is asking a person.

use selfcycle_agent::{LiveAgent, View};
use selfcycle_cycle::Activity;
use selfcycle_mux::Address;

/// A dialog can show a whole script.
const MOST_CHARS: usize = 400;

/// Redacted. `None` if the agent asks nothing, or reports a dialog that its screen does not show.
pub async fn of(agent: &LiveAgent, pane: &Address) -> Option<String> {
    let reported = match &agent.activity {
        Activity::Asking(what) => Some(what.clone()),
        // An agent reports nothing during the dialogs at its start.
        Activity::InDialog | Activity::Starting if !agent.is_teammate => None,
        _ => return None,
    };
    let question = on_screen(agent, pane).await.or(reported)?;
    // The menu that a usage limit opens does not say why it is there.
    let error = agent
        .binding
        .as_ref()
        .filter(|_| agent.activity == Activity::InDialog)
        .and_then(|binding| agent.kind.adapter().last_error(binding));
    let question = match error {
        Some(error) => format!("{}: {question}", error.text),
        None => question,
    };
    let redacted = agent.redactor().redact(&question);
    Some(redacted.chars().take(MOST_CHARS).collect())
}

async fn on_screen(agent: &LiveAgent, pane: &Address) -> Option<String> {
    let screen = pane.handle().capture_viewport().await.ok()?.screen;
    let adapter = agent.kind.adapter();
    let View::Dialog(title) = adapter.read_screen(&screen).view else {
        return None;
    };
    Some(adapter.question(&screen).unwrap_or(title))
}
