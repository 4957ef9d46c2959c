//! The log that each process of the agent writes for each MCP server that it tries to reach.

use std::collections::BTreeSet;
use std::fs::{DirEntry, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::Time;
use selfcycle_cycle::loaded::ServerState;
use selfcycle_system::{clock, process};
use serde::Deserialize;

use super::paths;
use crate::binding::Binding;
use crate::lines;

const FOLDER_START: &str = "mcp-logs-";
const LONGEST_NAME: usize = 200;
/// The agent asks a server for its tools again for about 2 s, and logs no success.
const RETRIES_END_WITHIN: Duration = Duration::from_secs(3);
/// A log is named for a moment of its process's start-up, as the status file's time is.
const NAMED_WITHIN: Duration = Duration::from_secs(30);
/// The log of a server from `--mcp-config` begins before the time in the status file. A restart takes
/// longer than this, so a log that is only this much earlier is never an earlier process's.
const BEGUN_BEFORE: Duration = Duration::from_millis(250);
/// Other logs begin after that time: 0.2 to 2 s after, on a loaded machine.
const BEGUN_WITHIN: Duration = Duration::from_secs(5);
/// Tool calls are logged too. A log with no word on the connection in this many bytes is of a server
/// that works.
const TAIL: u64 = 256 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    timestamp: String,
    session_id: Option<String>,
    debug: Option<String>,
    error: Option<String>,
}

/// How the process's latest try to reach a server has gone.
#[derive(Debug, PartialEq)]
pub struct Connection {
    pub state: ServerState,
    pub began_at: Time,
    /// What the server wrote to its standard error, and then the agent's own errors.
    pub errors: Vec<String>,
}

/// A name as it is in the names of the logs' folders.
pub fn plain(name: &str) -> String {
    let plain_unit = |unit: u16| {
        let character = u8::try_from(unit).ok().map(char::from);
        character.filter(char::is_ascii_alphanumeric).unwrap_or('-')
    };
    name.encode_utf16().map(plain_unit).collect()
}

/// The folders with the logs of the agent's folder. The agent cuts a long name and adds a hash, so
/// another project's folder may be among them.
fn project_folders(binding: &Binding) -> Vec<PathBuf> {
    let home = Path::new(binding.env.get("HOME").map_or("", String::as_str));
    let cache = if cfg!(target_os = "macos") {
        home.join("Library/Caches")
    } else if let Some(folder) = binding.env.get("XDG_CACHE_HOME") {
        PathBuf::from(folder)
    } else {
        home.join(".cache")
    };
    let folder = paths::launch_folder(binding);
    let folder = folder.canonicalize().unwrap_or(folder.into());
    let (projects, name) = (
        cache.join("claude-cli-nodejs"),
        plain(&folder.to_string_lossy()),
    );
    if name.len() <= LONGEST_NAME {
        return vec![projects.join(name)];
    }
    let start = &name.as_bytes()[..LONGEST_NAME];
    let fitting =
        entries(projects).filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start));
    fitting.map(|entry| entry.path()).collect()
}

fn entries(folder: PathBuf) -> impl Iterator<Item = DirEntry> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// The plain names of the servers that any process in the agent's folder has tried to reach.
pub fn names(binding: &Binding) -> BTreeSet<String> {
    let folders = project_folders(binding).into_iter().flat_map(entries);
    folders
        .filter_map(|folder| {
            Some(
                folder
                    .file_name()
                    .to_str()?
                    .strip_prefix(FOLDER_START)?
                    .into(),
            )
        })
        .collect()
}

/// The logs whose names are close to the process's start, each with the time in its name.
fn near_start(binding: &Binding, server: &str) -> Vec<(Time, PathBuf)> {
    let named_for = |name: &str| {
        let parts: Vec<_> = name.strip_suffix("Z.jsonl")?.split('-').collect();
        let [year, month, day_and_hour, minute, second, milliseconds] = parts[..] else {
            return None;
        };
        let time = format!("{year}-{month}-{day_and_hour}:{minute}:{second}.{milliseconds}Z");
        time.parse().ok().map(clock::of)
    };
    let of_server =
        |project: PathBuf| entries(project.join(format!("{FOLDER_START}{}", plain(server))));
    let logs = project_folders(binding).into_iter().flat_map(of_server);
    logs.filter_map(|log| Some((named_for(log.file_name().to_str()?)?, log.path())))
        .filter(|(at, _)| distance(*at, binding.started_at) < NAMED_WITHIN)
        .collect()
}

fn distance(one: Time, other: Time) -> Duration {
    one.since(other).max(other.since(one))
}

/// Whether the process has tried to reach the server. Goes by the logs' names alone.
pub fn was_begun(binding: &Binding, server: &str) -> bool {
    let logs = near_start(binding, server);
    logs.iter()
        .any(|(at, _)| at.since(binding.started_at) <= BEGUN_WITHIN)
}

/// How long before the time in its status file the process may have begun a log. On a loaded machine
/// only the process's own start limits that.
fn earliest_lead(binding: &Binding) -> Duration {
    let age = binding.process.and_then(process::age).unwrap_or_default();
    let lead = age.saturating_sub(clock::now().since(binding.started_at));
    lead.clamp(BEGUN_BEFORE, BEGUN_WITHIN)
}

/// Two agents in one folder share the logs' folder, and an agent's earlier process had the same
/// conversation.
fn find(binding: &Binding, server: &str) -> Option<(Time, PathBuf)> {
    let has_been_up_for_long = clock::now().since(binding.started_at) > NAMED_WITHIN;
    let lead = earliest_lead(binding);
    let judge = |(named_for, path): (Time, PathBuf)| {
        let first = BufReader::new(File::open(&path).ok()?).lines().next()?;
        let first: Line = serde_json::from_str(&first.ok()?).ok()?;
        let began_at = clock::of(first.timestamp.parse().ok()?);
        let is_on_conversation = first.session_id.as_deref() == Some(binding.session_id.as_str());
        let gap = distance(named_for, binding.started_at);
        // After `/clear` the conversation has another id, and only the time is left to go by.
        let fits = is_on_conversation || (has_been_up_for_long && gap < BEGUN_WITHIN);
        (fits && began_at + lead >= binding.started_at).then_some((
            (!is_on_conversation, gap),
            began_at,
            path,
        ))
    };
    let (_, began_at, path) = near_start(binding, server)
        .into_iter()
        .filter_map(judge)
        .min()?;
    Some((began_at, path))
}

/// `None` if the process has not tried to reach the server.
pub fn connection(binding: &Binding, server: &str) -> Option<Connection> {
    let (began_at, path) = find(binding, server)?;
    Some(read(&path, began_at))
}

fn read(path: &Path, log_began_at: Time) -> Connection {
    let mut state = None;
    let mut errors = Vec::new();
    let began_at = lines::backward(path, TAIL, |line| {
        let line: Line = serde_json::from_slice(line).ok()?;
        let debug = line.debug.unwrap_or_default();
        let at = line.timestamp.parse().ok().map(clock::of);
        let is_recent = at.is_some_and(|at| clock::now().since(at) < RETRIES_END_WITHIN);
        if debug.starts_with("tools/list failed") && is_recent {
            state.get_or_insert(ServerState::Starting);
        }
        if debug.starts_with("Successfully connected") {
            state.get_or_insert(ServerState::Connected);
        }
        if let Some(error) = line.error {
            if error.contains("Connection failed") || error.starts_with("Failed to fetch tools") {
                state.get_or_insert(ServerState::Failed);
            }
            errors.insert(0, error);
        }
        at.filter(|_| debug.starts_with("Starting connection"))
    });
    let is_long = path.metadata().is_ok_and(|file| file.len() > TAIL);
    let state = state.unwrap_or(match began_at {
        None if is_long => ServerState::Connected,
        _ => ServerState::Starting,
    });
    if state != ServerState::Failed {
        errors.clear();
    }
    Connection {
        state,
        began_at: began_at.unwrap_or(log_began_at),
        errors,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentKind;

    const START: &str = r#""debug":"Starting connection with timeout of 30000ms""#;
    const CONNECTED: &str = r#""debug":"Successfully connected (transport: stdio)""#;
    const FAILED: &str = r#""error":"Connection failed (CLOSED): Connection closed""#;

    #[test]
    fn a_slow_start_may_begin_a_log_long_before_the_status_file() {
        let mut slow = std::process::Command::new("sleep")
            .arg("60")
            .spawn()
            .unwrap();
        let binding = Binding {
            process: process::ProcessId::of(slow.id() as i32),
            ..Binding::new(AgentKind::Claude, "ours".into(), "/api".into())
        };
        while process::age(binding.process.unwrap()).unwrap() < BEGUN_BEFORE * 2 {
            std::thread::sleep(Duration::from_millis(10));
        }
        let started_at = clock::now();
        assert!(
            earliest_lead(&Binding {
                started_at,
                ..binding
            }) > BEGUN_BEFORE
        );
        slow.kill().unwrap();
        slow.wait().unwrap();
    }

    #[test]
    fn only_the_latest_try_of_this_very_process_counts() {
        let home = tempfile::tempdir().unwrap();
        let at = |second: u32| format!("2020-01-01T00:00:{second:02}.000Z");
        let binding = Binding {
            started_at: clock::of(at(10).parse().unwrap()),
            env: [("HOME".into(), home.path().to_string_lossy().into())].into(),
            ..Binding::new(AgentKind::Claude, "ours".into(), "/no such/api".into())
        };
        let folder = project_folders(&binding)[0].join("mcp-logs-my-db");
        std::fs::create_dir_all(&folder).unwrap();
        let write = |second: u32, session: &str, fields: &[&str]| {
            let time = at(second);
            let line = |field| {
                format!("{{{field},\"timestamp\":\"{time}\",\"sessionId\":\"{session}\"}}\n")
            };
            let name = format!("{}.jsonl", time.replace([':', '.'], "-"));
            std::fs::write(
                folder.join(name),
                fields.iter().map(line).collect::<String>(),
            )
            .unwrap();
        };
        let state = || connection(&binding, "my db").map(|connection| connection.state);

        write(9, "ours", &[START, CONNECTED]);
        write(20, "another agent's", &[START, FAILED]);
        assert_eq!(state(), None);
        write(10, "a third agent's", &[START, FAILED]);
        for (fields, expected) in [
            (&[START][..], ServerState::Starting),
            (
                &[START, CONNECTED, r#""error":"a tool failed""#],
                ServerState::Connected,
            ),
            (&[START, FAILED, START, CONNECTED], ServerState::Connected),
            (&[START, CONNECTED, START, FAILED], ServerState::Failed),
        ] {
            write(11, "ours", fields);
            assert_eq!(state(), Some(expected));
        }
    }
}
