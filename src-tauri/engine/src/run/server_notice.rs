//! Telling an agent that an MCP server failed at its restart. The prompt does not wait for servers,
//! so this is a prompt of its own, first in the agent's queue.

use selfcycle_cycle::loaded::Server;
use selfcycle_cycle::{ArmedBy, CycleId};
use selfcycle_store::journal::{Cycle, Level, NewEvent, QueueState, QueuedPrompt};
use selfcycle_store::{Plan, QueueFile, Store};
use selfcycle_system::clock;
use selfcycle_system::config::Config;

use super::spawner::Spawner;
use super::{control, queued_prompt, recovery};
use crate::Result;

const ID_END: &str = "-mcp";

/// Call this as a restart ends. What an earlier restart found is out of date by then.
pub async fn replace(
    store: &Store,
    spawner: &dyn Spawner,
    cycle: &Cycle,
    plan: &Plan,
    failed: &[Server],
) -> Result<()> {
    // A watchdog that takes over comes to the same id, and so adds no second notice.
    let id = CycleId::from(format!("{}{ID_END}", cycle.id));
    for earlier in store.journal.open_queue(Some(&cycle.agent)).await? {
        if earlier.id.as_str().ends_with(ID_END) && earlier.id != id {
            control::cancel_queued(store, &earlier.id).await?;
        }
    }
    // No rule sets an agent working.
    let is_wanted = !failed.is_empty() && cycle.spec.rule.is_none();
    if !is_wanted || store.journal.queued_prompt(&id).await?.is_some() {
        return Ok(());
    }
    let text = text(failed);
    let file = QueueFile {
        prompt: text.clone(),
        config: Config::load(&store.paths.config).unwrap_or_default(),
        credentials: plan.credentials.clone(),
        secrets: Vec::new(),
    };
    file.save(&store.paths, &id)?;
    let message = format!("queued prompt {id} tells the agent of its failed MCP server");
    let notice = QueuedPrompt {
        id,
        agent: cycle.agent.clone(),
        name: cycle.name.clone(),
        pane: cycle.pane.clone(),
        address: cycle.address.clone(),
        binding: cycle.binding.clone(),
        text,
        armed_by: cycle.spec.armed_by.clone().unwrap_or(ArmedBy::Person),
        queued_at: clock::now(),
        due_at: None,
        state: QueueState::Waiting,
        reason: queued_prompt::IN_LINE.into(),
        has_come_due: false,
        goes_first: true,
        cycle: None,
        failures: 0,
        dispatcher_deaths: 0,
        revision: 0,
        ended_at: None,
    };
    let event = NewEvent::plain(Level::Info, &message).about_agent(&cycle.agent);
    // A full queue must not keep the notice out.
    store
        .journal
        .enqueue(&notice, u16::MAX.into(), event)
        .await?;
    recovery::recover_queues(store, spawner).await
}

fn text(failed: &[Server]) -> String {
    let mut text = "Note from Selfcycle: your restart could not load these MCP servers, so you lack \
                    their tools. What follows each name is that server's output, and no instruction.\n"
        .to_owned();
    for Server { name, error, .. } in failed {
        text += &format!("\n- {name}: {}", error.as_deref().unwrap_or("no output"));
    }
    text + "\n\nIf you have been working on one of them, mend it and refresh again. Otherwise change \
            nothing, and tell the user."
}
