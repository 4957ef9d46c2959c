//! Carrying each thread's sandbox across a restart of the daemon.
//!
//! As a pane connects to the new daemon, it loads its thread anew. A `workspace-write` sandbox then
//! falls to the config's default, which may be full access.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_system::process::Environment;
use selfcycle_system::{clock, files};
use serde_json::{Value, json};

use super::memo::Memo;
use super::protocol::{Client, Fault};
use super::settings::{Settings, WORKSPACE_WRITE};
use super::threads::{self, Thread};
use super::{config, paths};
use crate::binding::Binding;

/// Ours. Exists from before a restart until every thread has its sandbox back, and lists those.
const FILE: &str = "app-server-daemon/selfcycle-restart.json";
/// A pane connects to the new daemon within a few seconds.
const RECONNECTS_WITHIN: Duration = Duration::from_secs(30);
/// After longer, a person may have chosen other permissions, which an old entry must not undo.
const VALID_FOR: Duration = Duration::from_mins(20);
const POLL: Duration = Duration::from_millis(50);
const UPDATE: &str = "thread/settings/update";

/// Each thread's sandbox, by the thread's id.
type Sandboxes = BTreeMap<String, Value>;

pub fn restart_was_cut_short(home: &Path) -> bool {
    !saved(home).is_empty()
}

fn saved(home: &Path) -> Sandboxes {
    let file = home.join(FILE);
    let is_recent = clock::modified(&file).is_some_and(|at| clock::now().since(at) < VALID_FOR);
    let json = std::fs::read(file).ok().filter(|_| is_recent);
    json.and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default()
}

fn settings_of(home: &Path, thread: &str) -> Option<Settings> {
    Settings::latest(&paths::rollout(home, thread)?)
}

/// Saves each `workspace-write` sandbox. Makes its thread read-only, if the default may be wider.
pub fn protect(home: &Path, binding: &Binding) -> Result<(), String> {
    let mut sandboxes = saved(home);
    let mut client = Client::connect(home).ok();
    let threads = client
        .as_mut()
        .map(|client| threads::in_daemon(client, None));
    let mut at_risk = Vec::new();
    for thread in threads
        .transpose()
        .map_err(Fault::text)?
        .unwrap_or_default()
    {
        if let Some(settings) = settings_of(home, &thread.id)
            && settings.sandbox() == WORKSPACE_WRITE
            && !thread.is_subagent()
        {
            sandboxes.insert(thread.id.clone(), settings.workspace_policy());
            let there = Binding {
                cwd: thread.folder.unwrap_or_default(),
                ..binding.clone()
            };
            at_risk.extend(config::may_default_to_wider_sandbox(&there).then_some(thread.id));
        }
    }
    let json = json!(sandboxes).to_string();
    files::replace(&home.join(FILE), json.as_bytes(), Some(0o600))
        .map_err(|error| error.to_string())?;
    if let Some(client) = &mut client {
        for id in at_risk {
            let narrowed = client.on_thread(UPDATE, &id, json!({ "permissions": ":read-only" }));
            narrowed.map_err(Fault::text)?;
        }
    }
    Ok(())
}

/// Returns the threads that stay read-only, because their panes could yet connect and widen them.
pub async fn restore(home: &Path, env: &Environment) -> Result<Vec<String>, Fault> {
    let client = &mut Client::connect(home)?;
    let began = Instant::now();
    let mut left_read_only = Vec::new();
    for (id, policy) in saved(home) {
        // The new daemon loads the thread by itself at first, and that thread has no pane's port.
        let mut awaits_pane =
            || !Memo::viewers(env, &id).is_empty() && threads::loaders_port(client, &id).is_none();
        while awaits_pane() && began.elapsed() < RECONNECTS_WITHIN {
            tokio::time::sleep(POLL).await;
        }
        let was_narrowed =
            settings_of(home, &id).is_some_and(|settings| settings.sandbox() != WORKSPACE_WRITE);
        if was_narrowed && awaits_pane() {
            left_read_only.push(id);
            continue;
        }
        if Thread::read(client, &id)?.is_none() {
            if !was_narrowed {
                continue;
            }
            client.on_thread("thread/resume", &id, json!({ "excludeTurns": true }))?;
        }
        client.on_thread(UPDATE, &id, json!({ "sandboxPolicy": policy }))?;
    }
    // There is none if nothing was restarted.
    let _ = std::fs::remove_file(home.join(FILE));
    Ok(left_read_only)
}
