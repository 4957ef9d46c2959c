//! The state of each of a running agent's MCP servers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_cycle::loaded::ServerState;
use selfcycle_system::clock;
use selfcycle_system::process::{Process, ProcessTable};
use serde_json::Value;

use super::server_log::{self, Connection};
use super::{flags, paths, startup};
use crate::binding::Binding;
use crate::life::{ServerStatus, server_item};
use crate::server_code;

/// A server's log reaches the disk about a second after the agent has started, and after 3 s on a
/// loaded machine.
const LOG_DUE: Duration = Duration::from_secs(12);

/// How much of a server's output a report has.
const ERROR_LINES: usize = 8;
const ERROR_CHARS: usize = 600;

pub fn of(binding: &Binding) -> Vec<ServerStatus> {
    let in_files = startup::readable_servers(binding).into_iter();
    let mut configured: BTreeMap<_, _> =
        in_files.map(|(name, (server, _))| (name, server)).collect();
    configured.extend(inline_servers(binding));
    let mut servers: Vec<_> = configured
        .iter()
        .map(|(name, server)| {
            let connection = server_log::connection(binding, name);
            status(binding, name, connection, code_of(server, binding))
        })
        .collect();
    mark_those_that_exited(&mut servers, binding);
    // Only its log tells of a plugin's server.
    for name in server_log::names(binding) {
        let is_configured = configured
            .keys()
            .any(|known| server_log::plain(known) == name);
        if !is_configured && let Some(connection) = server_log::connection(binding, &name) {
            servers.push(status(binding, &name, Some(connection), Vec::new()));
        }
    }
    servers.sort_by(|one, other| one.name.cmp(&other.name));
    servers
}

fn inline_servers(binding: &Binding) -> Vec<(String, Value)> {
    let flags = flags::all(&binding.args).into_iter();
    let values = flags
        .filter(|flag| flag.name == "--mcp-config")
        .flat_map(|flag| flag.values);
    let tables = values.filter_map(|json| {
        let config: Value = serde_json::from_str(&json).ok()?;
        config["mcpServers"].as_object().cloned()
    });
    tables.flatten().collect()
}

/// The agent logs nothing when a server ends after it has connected. A server may change its own
/// command line, so we judge only if we know what each of the agent's children is.
fn mark_those_that_exited(servers: &mut [ServerStatus], binding: &Binding) {
    let is_judged =
        |server: &ServerStatus| server.state == ServerState::Connected && !server.code.is_empty();
    let (Some(agent), None, true) = (
        binding.process,
        &binding.worker,
        servers.iter().any(is_judged),
    ) else {
        return;
    };
    let table = ProcessTable::read();
    let children: Vec<_> = table
        .children(agent.pid)
        .map(Process::command_line)
        .collect();
    let is_process_of = |server: &ServerStatus, child: &String| {
        let name = server.code.last().and_then(|file| file.file_name());
        name.is_some_and(|name| child.contains(&*name.to_string_lossy()))
    };
    let is_known = |child| servers.iter().any(|server| is_process_of(server, child));
    if !table.has(agent) || !children.iter().all(is_known) {
        return;
    }
    for server in servers {
        if is_judged(server) && !children.iter().any(|child| is_process_of(server, child)) {
            server.state = ServerState::Failed;
            server.error = Some("it exited after it had connected".into());
        }
    }
}

fn status(
    binding: &Binding,
    name: &str,
    connection: Option<Connection>,
    code: Vec<PathBuf>,
) -> ServerStatus {
    let now = clock::now();
    let written_at = server_code::written_at(&code);
    let began_at = connection
        .as_ref()
        .map_or(binding.started_at, |connection| connection.began_at);
    let state = match &connection {
        Some(connection) => connection.state,
        None if now.since(binding.started_at) < LOG_DUE => ServerState::Starting,
        None => ServerState::NotStarted,
    };
    ServerStatus {
        name: name.into(),
        item: server_item(name),
        state,
        error: connection
            .as_ref()
            .and_then(|connection| error_in(&connection.errors)),
        code,
        code_changed_at: written_at.filter(|at| *at > began_at && state != ServerState::NotStarted),
    }
}

/// The server's own last words, without the frames of a stack trace. Else the agent's error.
fn error_in(errors: &[String]) -> Option<String> {
    let output = errors
        .iter()
        .filter_map(|error| error.strip_prefix("Server stderr:"));
    let is_telling = |line: &&str| {
        line.contains(char::is_alphabetic)
            && !line.starts_with("at ")
            && !line.starts_with("Node.js v")
    };
    let lines: Vec<_> = output
        .flat_map(str::lines)
        .map(str::trim)
        .filter(is_telling)
        .collect();
    let text = match lines.len() {
        0 => errors.last()?.clone(),
        count => lines[count.saturating_sub(ERROR_LINES)..].join(" | "),
    };
    // Whole words, since half a secret might not be known for what it is.
    let mut length = 0;
    let fits = |word: &&str| {
        length += word.len() + 1;
        length <= ERROR_CHARS
    };
    let mut words: Vec<_> = text.split_whitespace().rev().take_while(fits).collect();
    words.reverse();
    Some(words.join(" "))
}

fn code_of(server: &Value, binding: &Binding) -> Vec<PathBuf> {
    server_code::files(server, |word| {
        paths::launch_folder(binding).join(expanded(word, binding))
    })
}

/// The agent fills in `${NAME}` and `${NAME:-default}`.
fn expanded(word: &str, binding: &Binding) -> String {
    let Some((before, rest)) = word.split_once("${") else {
        return word.into();
    };
    let (inside, after) = rest.split_once('}').unwrap_or((rest, ""));
    let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
    let value = binding.env.get(name).map_or(default, String::as_str);
    format!("{before}{value}{}", expanded(after, binding))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::AgentKind;

    #[test]
    fn a_servers_code_is_its_program_and_its_scripts_and_not_its_data() {
        let folder = tempfile::tempdir().unwrap();
        for file in ["run", "server.py", "data.db"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let binding = Binding::new(AgentKind::Claude, "s".into(), folder.path().into());
        let args = ["data.db", "${ROOT:-.}/server.py", "missing.js"];
        let code = code_of(&json!({ "command": "./run", "args": args }), &binding);
        let names: Vec<_> = code.iter().filter_map(|file| file.file_name()).collect();
        assert_eq!(names, ["run", "server.py"]);
    }

    #[test]
    fn the_error_is_the_servers_own_if_it_has_one() {
        let closed = "Connection failed: closed".to_owned();
        let output =
            "Server stderr: a.js:1\n  ^^^\nSyntaxError: oops\n    at load (x:1)\n\nNode.js v22";
        assert_eq!(
            error_in(&[output.into(), closed.clone()]).unwrap(),
            "a.js:1 | SyntaxError: oops"
        );
        assert_eq!(error_in(std::slice::from_ref(&closed)), Some(closed));
        assert_eq!(error_in(&[]), None);
    }
}
