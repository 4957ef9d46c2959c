//! The state of each MCP server in Codex's configuration.

use std::time::Duration;

use selfcycle_cycle::loaded::ServerState;
use selfcycle_system::clock;
use selfcycle_system::process::{self, Process, ProcessTable};
use serde_json::{Value, json};

use super::protocol::{Client, Fault, items};
use super::{config, reloading};
use crate::binding::Binding;
use crate::life::{ServerStatus, server_item};
use crate::server_code;

/// The daemon starts a server when it is asked about it, and answers once the server has.
const ANSWERS_WITHIN: Duration = Duration::from_millis(400);
/// Without the daemon, only a server's process tells how it fares. A broken server has exited by then.
const STAYS_UP_FOR: Duration = Duration::from_secs(2);
/// Codex starts its servers within a second of its own start, and later on a loaded machine.
const STARTED_WITHIN: Duration = Duration::from_secs(8);
const ERROR_WORDS: usize = 40;

type State = (ServerState, Option<String>);

pub fn of(binding: &Binding) -> Vec<ServerStatus> {
    let configured = config::enabled(binding, "mcp_servers").unwrap_or_default();
    if configured.is_empty() {
        return Vec::new();
    }
    let mut client = binding
        .uses_daemon
        .then(|| reloading::connect(binding).ok())
        .flatten();
    let table = (!binding.uses_daemon).then(ProcessTable::read);
    let status = |(name, server): (String, Value)| {
        let (state, error) = match &table {
            Some(table) => by_process(table, binding, &server)?,
            None => by_daemon(client.as_mut()?, binding, &name),
        };
        let folder = binding.cwd.join(server["cwd"].as_str().unwrap_or_default());
        let code = server_code::files(&server, |word| folder.join(word));
        let changed_at = server_code::written_at(&code).filter(|at| *at > binding.started_at);
        Some(ServerStatus {
            item: server_item(&name),
            name,
            state,
            error,
            code,
            code_changed_at: changed_at
                .filter(|_| matches!(state, ServerState::Connected | ServerState::Failed)),
        })
    };
    configured.into_iter().filter_map(status).collect()
}

fn by_daemon(client: &mut Client, binding: &Binding, name: &str) -> State {
    client.set_timeout(ANSWERS_WITHIN);
    let query = json!({ "serverName": name, "detail": "toolsAndAuthOnly" });
    let reply = match client.on_thread("mcpServerStatus/list", binding.session_id.as_str(), query) {
        Ok(reply) => reply,
        Err(Fault::Silent(_) | Fault::Later(_)) => return (ServerState::Starting, None),
        Err(Fault::Refused(_)) => Value::Null,
    };
    let server = &reply["data"][0];
    let error = server["toolsError"].as_str().map(|error| {
        let words: Vec<_> = error.split_whitespace().take(ERROR_WORDS).collect();
        words.join(" ")
    });
    match server["runtimeStatus"].as_str() {
        Some("connected") => (ServerState::Connected, None),
        Some("starting" | "notStarted") if error.is_none() => (ServerState::Starting, None),
        Some("authenticationRequired") => (
            ServerState::Failed,
            Some(format!("run `codex mcp login {name}`")),
        ),
        None | Some("disabled") => (ServerState::NotStarted, None),
        Some(_) => (ServerState::Failed, error),
    }
}

/// `None` for a server that has a URL and no process.
fn by_process(table: &ProcessTable, binding: &Binding, server: &Value) -> Option<State> {
    let command = server["command"].as_str()?;
    let last_word = items(&server["args"])
        .filter_map(Value::as_str)
        .last()
        .unwrap_or(command);
    let mut children = table.children(binding.process?.pid);
    let running = children.find(|child| Process::command_line(child).contains(last_word));
    let is_young = clock::now().since(binding.started_at) < STARTED_WITHIN;
    let was_added_later = config::files(binding)
        .iter()
        .any(|file| clock::modified(file) > Some(binding.started_at + STARTED_WITHIN));
    Some(match running.and_then(|child| process::age(child.id)) {
        Some(age) if age >= STAYS_UP_FOR => (ServerState::Connected, None),
        Some(_) => (ServerState::Starting, None),
        None if is_young => (ServerState::Starting, None),
        None if was_added_later => (ServerState::NotStarted, None),
        None => (
            ServerState::Failed,
            Some("its process has exited; run its command to see why".into()),
        ),
    })
}
