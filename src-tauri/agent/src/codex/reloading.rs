//! Seeing to it that a resume finds its thread, and loads it anew.
//!
//! The daemon loads a thread anew only if the thread is saved and idle, and has no other viewer.
//! Otherwise a resume joins the old thread in silence, and ignores its own flags.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_system::{clock, files};
use serde_json::{Value, json};

use super::flags::CommandLine;
use super::protocol::{Client, Fault};
use super::rollout::{Line, TURN_STARTED};
use super::settings::{APPLIED, Settings};
use super::threads::{self, Status, Thread};
use super::{config, paths, recognising};
use crate::binding::{Binding, Launch};
use crate::change::Change;

/// An interrupted turn ends within some milliseconds, unless a tool is slow to die.
const SETTLES_WITHIN: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(10);
/// A command that does nothing. Its turn saves an empty thread, and clears the last turn's failure.
const EMPTY_TURN: &str = "true # Selfcycle is reloading this thread";
/// What a new thread's header takes from the old thread's.
const INHERITED: [&str; 7] = [
    "account_scoped",
    "cli_version",
    "history_mode",
    "model_provider",
    "runtime_workspace_roots",
    "source",
    "thread_source",
];

pub fn connect(binding: &Binding) -> Result<Client, Fault> {
    Client::connect(&paths::home(&binding.env).unwrap_or_default())
}

/// Ends in the daemon what the stop of an agent that runs its own thread would have ended.
pub fn after_stop(binding: &Binding) -> Result<(), Fault> {
    let client = &mut connect(binding)?;
    let root = binding.session_id.as_str();
    for thread in threads::in_daemon(client, Some(root))? {
        if thread.is_busy() {
            interrupt(client, binding, &thread.id)?;
        }
        client.on_thread("thread/backgroundTerminals/clean", &thread.id, json!({}))?;
    }
    let status = wait_while(client, root, Thread::is_busy)?;
    let is_unsaved = || paths::rollout_of(binding).is_none();
    if status == Some(Status::Failed) || (status.is_some() && is_unsaved()) {
        let saved_before = binding.transcript_end();
        client.on_thread(
            "thread/shellCommand",
            root,
            json!({ "command": EMPTY_TURN }),
        )?;
        wait_while(client, root, |thread| {
            thread.status != Status::Idle || binding.transcript_end() == saved_before
        })?;
    }
    Ok(())
}

fn interrupt(client: &mut Client, binding: &Binding, thread: &str) -> Result<(), Fault> {
    let rollout = paths::rollout_of(&binding.on_conversation(&thread.into()));
    let start = rollout.and_then(|rollout| Line::last(&rollout, &[TURN_STARTED]));
    let turn = start
        .as_ref()
        .and_then(|start| start.payload["turn_id"].as_str());
    match client.on_thread(
        "turn/interrupt",
        thread,
        json!({ "turnId": turn.unwrap_or_default() }),
    ) {
        // The turn has ended by itself.
        Ok(_) | Err(Fault::Refused(_)) => Ok(()),
        Err(fault) => Err(fault),
    }
}

/// Returns the thread's last status, or `None` if it is not loaded.
fn wait_while(
    client: &mut Client,
    id: &str,
    goes_on: impl Fn(&Thread) -> bool,
) -> Result<Option<Status>, Fault> {
    let began = Instant::now();
    loop {
        match Thread::read(client, id)? {
            Some(thread) if goes_on(&thread) && began.elapsed() < SETTLES_WITHIN => {
                std::thread::sleep(POLL)
            }
            thread => return Ok(thread.map(|thread| thread.status)),
        }
    }
}

/// Codex takes no id of our choosing, and resumes only a thread that has a file. So this writes the
/// first lines of that file: its header, and the settings of the `old` thread.
pub fn create_thread_if_missing(launch: &Launch, old: &Binding) -> io::Result<()> {
    let line = CommandLine::of(&launch.args);
    let (Some(home), Some(id)) = (paths::home(&launch.env), line.resumed_thread()) else {
        return Ok(());
    };
    if paths::rollout(&home, id).is_some() {
        return Ok(());
    }
    let now = clock::now();
    let timestamp = clock::utc(now);
    let old_rollout = paths::rollout_of(old);
    let mut payloads = vec![("session_meta", header(id, &timestamp, &launch.cwd, old))];
    if let Some(mut settings) = old_rollout.and_then(|rollout| Line::last(&rollout, &[APPLIED])) {
        settings.payload["thread_id"] = id.into();
        payloads.push(("event_msg", settings.payload));
    }
    let lines = payloads
        .into_iter()
        .enumerate()
        .map(|(ordinal, (kind, payload))| {
            super::rollout::line_text(&timestamp, ordinal, kind, payload)
        });
    let name = clock::local(now, "sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S");
    let file = home.join(format!("{name}-{id}.jsonl"));
    files::replace(&file, String::from_iter(lines).as_bytes(), Some(0o600))
}

fn header(id: &str, timestamp: &str, folder: &Path, old: &Binding) -> Value {
    let mut header = json!({
        "id": id,
        "session_id": id,
        "timestamp": timestamp,
        "cwd": folder.to_string_lossy(),
        "originator": "codex-tui",
        "cli_version": "0.0.0",
        "source": "cli",
        "history_mode": "paginated",
    "model_provider": config::model_provider(old),
    });
    let old = paths::rollout_of(old).and_then(|rollout| Line::first(&rollout, "session_meta"));
    for name in INHERITED {
        if let Some(value) = old.as_ref().and_then(|old| old.payload.get(name)) {
            header[name] = value.clone();
        }
    }
    header
}

/// Sets the effort, which no flag can do on the daemon, and which `--model` resets.
pub fn finish_change(new: &Binding, change: &Change) -> Result<(), Fault> {
    let earlier = || Settings::latest_before(&paths::rollout_of(new)?, new.started_at);
    let earlier = change.model.as_ref().and_then(|_| earlier());
    let effort = change
        .effort
        .as_deref()
        .or(earlier.as_ref().and_then(Settings::effort));
    if let Some(effort) = effort {
        let thread = new.session_id.as_str();
        connect(new)?.on_thread(
            "thread/settings/update",
            thread,
            json!({ "effort": effort }),
        )?;
    }
    Ok(())
}

/// Whether the binding's process has joined a thread that another process loaded.
pub fn has_joined_old_thread(binding: &Binding) -> bool {
    let loaders_port =
        || threads::loaders_port(&mut connect(binding).ok()?, binding.session_id.as_str());
    let Some((process, port)) = binding.process.zip(loaders_port()) else {
        return false;
    };
    let memo = super::memo::Memo::of(&binding.env, process);
    !memo.is_some_and(|memo| memo.ports.contains(&port))
        && !recognising::ports_of(process).contains(&port)
}
