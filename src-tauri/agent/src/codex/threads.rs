//! The threads that are loaded: in the daemon, or in a process that runs its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use selfcycle_cycle::Time;
use selfcycle_system::process::{self, Endpoint};
use serde_json::{Value, json};

use super::paths;
use super::protocol::{Client, Fault, items};
use super::rollout::Line;
use super::turns::LastTurn;
use crate::lines;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Idle,
    /// The last turn has failed. The daemon does not load such a thread anew.
    Failed,
    Working,
    Asking,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub id: String,
    /// The thread that a person began, which is this thread unless it is a subagent.
    pub root: String,
    /// A subagent has a nickname.
    pub name: Option<String>,
    pub folder: Option<PathBuf>,
    pub has_prompt: bool,
    pub is_ephemeral: bool,
    pub status: Status,
}

impl Thread {
    pub fn is_subagent(&self) -> bool {
        self.root != self.id
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.status, Status::Working | Status::Asking)
    }

    /// `None` for a thread that is not loaded, or is never saved, such as a side chat.
    pub fn read(client: &mut Client, id: &str) -> Result<Option<Thread>, Fault> {
        Ok(Thread::read_any(client, id)?.filter(|thread| !thread.is_ephemeral))
    }

    pub fn read_any(client: &mut Client, id: &str) -> Result<Option<Thread>, Fault> {
        let reply = match client.on_thread("thread/read", id, json!({})) {
            Err(Fault::Refused(_)) => return Ok(None),
            reply => reply?,
        };
        let thread = &reply["thread"];
        let text = |name: &str| thread[name].as_str().filter(|text| !text.is_empty());
        let is_waiting = |flag: &Value| {
            flag.as_str()
                .is_some_and(|flag| flag.starts_with("waiting"))
        };
        let status = match thread["status"]["type"].as_str() {
            Some("notLoaded") => return Ok(None),
            Some("idle") => Status::Idle,
            Some("systemError") => Status::Failed,
            _ if items(&thread["status"]["activeFlags"]).any(is_waiting) => Status::Asking,
            // A status that we do not know may well be work.
            _ => Status::Working,
        };
        let root = text("parentThreadId").map_or(id, |parent| text("sessionId").unwrap_or(parent));
        Ok(Some(Thread {
            is_ephemeral: thread["ephemeral"] == true,
            id: id.into(),
            root: root.into(),
            name: text("agentNickname").or(text("name")).map(String::from),
            folder: text("cwd").map(PathBuf::from),
            has_prompt: text("preview").is_some(),
            status,
        }))
    }
}

pub fn loaded_ids(client: &mut Client) -> Result<Vec<String>, Fault> {
    let list = client.call("thread/loaded/list", json!({}))?;
    let ids = items(&list["data"]).filter_map(Value::as_str);
    Ok(ids.map(String::from).collect())
}

/// Every saved thread that the daemon has loaded. With a `root`, only that thread and its subagents.
pub fn in_daemon(client: &mut Client, root: Option<&str>) -> Result<Vec<Thread>, Fault> {
    // A thread's root never changes, so a list of many agents need not read every thread for each.
    static ROOTS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let roots = || ROOTS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut threads = Vec::new();
    for id in loaded_ids(client)? {
        let known_root = roots().get(&id).cloned();
        if root
            .zip(known_root)
            .is_some_and(|(root, known)| root != known)
        {
            continue;
        }
        if let Some(thread) = Thread::read(client, &id)? {
            roots().insert(id, thread.root.clone());
            threads.push(thread);
        }
    }
    threads.retain(|thread| root.is_none_or(|root| thread.root == root));
    Ok(threads)
}

/// Each terminal interface serves its tools on a port of its own. A thread keeps the port of the
/// interface that loaded it, whoever shows the thread later.
pub fn loaders_port(client: &mut Client, id: &str) -> Option<u16> {
    let query = json!({ "serverName": "codex_tui", "detail": "toolsAndAuthOnly" });
    let reply = client.on_thread("mcpServerStatus/list", id, query).ok()?;
    Endpoint::ports_in(reply["data"][0]["httpOrigin"].as_str()?).next()
}

/// The commands that a thread has left running.
pub fn background_terminals(client: &mut Client, id: &str) -> Result<Vec<String>, Fault> {
    let list = match client.on_thread("thread/backgroundTerminals/list", id, json!({})) {
        // The thread has just been unloaded.
        Err(Fault::Refused(_)) => Value::Null,
        list => list?,
    };
    let commands = items(&list["data"]).filter_map(|terminal| terminal["command"].as_str());
    Ok(commands.map(String::from).collect())
}

/// The threads whose locks the process holds. `started_at` is the process's own start.
pub fn in_process(home: &Path, pid: i32, started_at: Time) -> Vec<Thread> {
    let files = process::open_files(pid);
    let is_lock = |file: &&PathBuf| file.parent().is_some_and(|up| up.ends_with(paths::LOCKS));
    let ids = files.iter().filter(is_lock);
    let ids = ids.filter_map(|lock| lock.file_stem()?.to_str());
    ids.filter(|id| crate::words::is_uuid(id))
        .map(|id| from_files(home, id, started_at))
        .collect()
}

fn from_files(home: &Path, id: &str, started_at: Time) -> Thread {
    let mut thread = Thread {
        id: id.into(),
        root: id.into(),
        ..Thread::default()
    };
    let Some(rollout) = paths::rollout(home, id) else {
        return thread;
    };
    let header = Line::first(&rollout, "session_meta").map(|line| line.payload);
    let header = header.unwrap_or_default();
    thread.folder = header["cwd"].as_str().map(PathBuf::from);
    if header["source"].get("subagent").is_some() {
        thread.root = header["session_id"].as_str().unwrap_or_default().into();
        thread.name = header["agent_nickname"].as_str().map(String::from);
    } else {
        thread.name = saved_name(home, id);
    }
    let turn = LastTurn::of(&rollout);
    thread.has_prompt = turn.started_at.is_some();
    if turn.runs_in_process_from(started_at) {
        thread.status = Status::Working;
    }
    thread
}

pub fn saved_name(home: &Path, id: &str) -> Option<String> {
    lines::backward(&home.join("session_index.jsonl"), u64::MAX, |line| {
        memchr::memmem::find(line, id.as_bytes())?;
        let entry: Value = serde_json::from_slice(line).ok()?;
        entry["thread_name"].as_str().map(String::from)
    })
}
