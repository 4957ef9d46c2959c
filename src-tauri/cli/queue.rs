//! `queue`.

use clap::{ArgGroup, Args, Subcommand};
use clap_complete::ArgValueCompleter;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::queue::{QueueEntry, QueueSelection};
use selfcycle_engine::{CycleId, QueueState, Result, Time, clock};
use serde_json::json;

use crate::output::{Exit, Output, fitted_table, wrapped};
use crate::{completion, control, pane};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Queue {
    #[command(subcommand)]
    change: Option<Change>,
    /// Show only this agent's queue
    #[arg(short, long, value_name = "AGENT", add = pane::completer())]
    pane: Option<String>,
}

fn id_completer() -> ArgValueCompleter {
    ArgValueCompleter::new(completion::queued_prompts)
}

#[derive(Subcommand)]
enum Change {
    /// Take prompts out of the queue
    #[command(group = ArgGroup::new("which").args(["ids", "all"]).required(true))]
    Cancel {
        /// The prompts, as `queue` shows them
        #[arg(value_name = "ID", add = id_completer())]
        ids: Vec<CycleId>,
        /// Every prompt of one agent
        #[arg(long)]
        all: bool,
        /// With --all, the agent. Inside an agent, that agent by default
        #[arg(short, long, value_name = "AGENT", conflicts_with = "ids", add = pane::completer())]
        pane: Option<String>,
    },
    /// Give a prompt another place in its queue
    Move {
        /// The prompt, as `queue` shows it
        #[arg(add = id_completer())]
        id: CycleId,
        /// Its new place, where 1 is next
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        place: u32,
    },
    /// Have prompts go next, even if they are stuck or their time has not come
    Send {
        /// The prompts, as `queue` shows them
        #[arg(value_name = "ID", required = true, add = id_completer())]
        ids: Vec<CycleId>,
    },
}

impl Queue {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let outcomes = match self.change {
            None => {
                let agent = pane::agents(api, self.pane.as_slice()).await?.pop();
                let agent = agent.map(|agent| agent.id);
                let queue = api.call(calls::Queue { agent }).await?;
                output.show(&json!({ "queue": queue }), || text(&queue));
                return Ok(Exit::Ok);
            }
            Some(Change::Move { id, place }) => {
                let position = place as usize;
                let agent = api.call(calls::MoveQueued { id, position }).await?;
                let queue = api.call(calls::Queue { agent: Some(agent) }).await?;
                // What the next prompt waits for is not known yet.
                output.show(&json!({ "queue": queue }), || table(&queue));
                return Ok(Exit::Ok);
            }
            Some(Change::Cancel { ids, all, pane }) => {
                let selection = if all {
                    QueueSelection::AllOf(pane::agent(api, pane.as_deref()).await?.id)
                } else {
                    QueueSelection::Ids(ids)
                };
                api.call(calls::CancelQueued { selection }).await?
            }
            Some(Change::Send { ids }) => api.call(calls::SendQueued { ids }).await?,
        };
        control::show(&outcomes, "Nothing is queued.", output);
        Ok(Exit::ok_if(outcomes.iter().all(|outcome| outcome.ok)))
    }
}

fn text(queue: &[QueueEntry]) -> String {
    if queue.is_empty() {
        return "Nothing is queued. `selfcycle send --queue` adds a prompt.".into();
    }
    let mut lines = vec![table(queue)];
    lines.extend(queue.iter().filter_map(remark));
    lines.join("\n")
}

fn table(queue: &[QueueEntry]) -> String {
    let row = |entry: &QueueEntry| {
        let when = match (entry.state, entry.due_at) {
            (QueueState::Waiting, Some(at)) => clock::day_and_time(Time(at)),
            (QueueState::Waiting, None) => "in turn".into(),
            (state, _) => state.to_string(),
        };
        [
            entry.name.clone(),
            entry.position.to_string(),
            entry.id.to_string(),
            when,
            entry.prompt.clone(),
        ]
    };
    fitted_table(
        ["AGENT", "#", "ID", "WHEN", "PROMPT"],
        queue.iter().map(row),
    )
}

fn remark(entry: &QueueEntry) -> Option<String> {
    let QueueEntry {
        name, id, reason, ..
    } = entry;
    if entry.state == QueueState::Stuck {
        let advice = format!("`selfcycle queue send {id}` sends it");
        let why = wrapped(&format!("{name}: {id} is stuck, because {reason}."));
        return Some(format!("{why}\n{advice}."));
    }
    entry
        .is_next
        .then(|| wrapped(&format!("{name}: {id}: {reason}")))
}
