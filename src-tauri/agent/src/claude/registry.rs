//! `sessions/<pid>.json`, in which a running agent describes itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::{Activity, Time};
use selfcycle_system::clock;
use selfcycle_system::process::{
    Invocation, Limits, Privileges, Process, ProcessId, {self},
};
use serde::Deserialize;

use super::{flags, transcript, versions};
use crate::{AgentKind, Binding, LiveAgent};

const BACKGROUND: &str =
    "this is a background agent, which no pane holds; restart it with `claude respawn`";

const SAVES_NOTHING: &str = "CLAUDE_CODE_SKIP_PROMPT_HISTORY";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    version: Option<String>,
    kind: Option<String>,
    proc_start: Option<String>,
    started_at: Option<Time>,
    status: Option<String>,
    waiting_for: Option<String>,
    status_updated_at: Option<Time>,
    prompted_at: Option<Time>,
    /// Set once the conversation has moved to the background, and this process only shows it.
    parked_job_id: Option<String>,
}

/// The folder that holds `sessions/` and `projects/` for a process with this environment.
pub fn home(env: &BTreeMap<String, String>) -> Option<PathBuf> {
    let set = |name: &str| {
        env.get(name)
            .filter(|value| !value.is_empty())
            .map(Path::new)
    };
    let moved =
        set("CLAUDE_CONFIG_DIR").map(|folder| set("PWD").unwrap_or(Path::new("/")).join(folder));
    moved.or_else(|| Some(set("HOME")?.join(".claude")))
}

/// The one file that all of a user's agents write.
pub fn state_file(env: &BTreeMap<String, String>) -> Option<PathBuf> {
    let is_moved = env
        .get("CLAUDE_CONFIG_DIR")
        .is_some_and(|folder| !folder.is_empty());
    Some(
        if is_moved {
            home(env)?
        } else {
            env.get("HOME")?.into()
        }
        .join(".claude.json"),
    )
}

pub fn folder(env: &BTreeMap<String, String>) -> Option<PathBuf> {
    Some(home(env)?.join("sessions"))
}

pub fn path(env: &BTreeMap<String, String>, pid: i32) -> Option<PathBuf> {
    Some(folder(env)?.join(format!("{pid}.json")))
}

/// A clean exit removes the entry, and a kill leaves it.
pub fn exited_cleanly(binding: &Binding) -> bool {
    binding
        .process
        .and_then(|process| path(&binding.env, process.pid))
        .is_some_and(|entry| !entry.exists())
}

/// The conversation that a process was on when it was killed.
pub fn left_behind(binding: &Binding) -> Option<String> {
    let process = binding.process?;
    read_of(&path(&binding.env, process.pid)?, process)?
        .session_id
        .filter(|id| is_session_id(id))
}

pub fn holder(binding: &Binding) -> Option<ProcessId> {
    std::fs::read_dir(folder(&binding.env)?)
        .ok()?
        .flatten()
        .find_map(|file| {
            let process = ProcessId::of(
                file.file_name()
                    .to_str()?
                    .strip_suffix(".json")?
                    .parse()
                    .ok()?,
            )?;
            (read_of(&file.path(), process)?.session_id? == binding.session_id).then_some(process)
        })
}

/// The id becomes a file name and an argument.
pub fn is_session_id(id: &str) -> bool {
    id.len() == 36
        && id
            .chars()
            .all(|digit| digit.is_ascii_hexdigit() || digit == '-')
}

pub fn recognise(process: &Process, invocation: &Invocation) -> Option<LiveAgent> {
    let status_file = path(&invocation.env, process.id.pid)?;
    let entry = read_of(&status_file, process.id);
    let role = flags::role(&invocation.args);
    // No entry exists during the first dialogs, so until then we go by the program's name.
    let name = Path::new(invocation.args.first()?).file_stem();
    if entry.is_none() && (name.is_none_or(|name| name != "claude") || role == flags::Role::Tool) {
        return None;
    }
    let entry = entry.unwrap_or_default();
    let in_background = entry.parked_job_id.is_some()
        || entry
            .kind
            .as_deref()
            .is_some_and(|kind| kind != "interactive");
    let unsupported_reason = match role {
        _ if in_background => Some(BACKGROUND),
        flags::Role::Viewer => Some(BACKGROUND),
        flags::Role::Print => {
            Some("the agent runs with --print, so it takes no further prompt; let it finish")
        }
        flags::Role::Interactive | flags::Role::Tool => None,
    };
    let (activity, has_stirred) = (entry.activity(), entry.has_stirred());
    let prompted_at = entry.prompted_at(&invocation.env);
    let binding = entry
        .session_id
        .filter(|id| is_session_id(id))
        .zip(entry.cwd)
        .map(|(session_id, cwd)| Binding {
            process: Some(process.id),
            started_at: entry.started_at.unwrap_or_default(),
            args: invocation.args.clone(),
            env: invocation.env.clone(),
            privileges: Privileges::of(process.id.pid),
            limits: Limits::of(process.id.pid),
            ..Binding::new(AgentKind::Claude, session_id, cwd)
        });
    let is_saved = || binding.as_ref().and_then(transcript::find).is_some();
    let prompted_at = match prompted_at {
        // After the clock was set back, it can be compared with nothing.
        Some(at) if at > clock::now() && is_saved() => None,
        None if has_stirred && !is_saved() => entry.status_updated_at,
        known => known,
    };
    Some(LiveAgent {
        kind: AgentKind::Claude,
        process: process.clone(),
        invocation: invocation.clone(),
        version: entry.version,
        activity,
        // A turn can be over before the status has shown it.
        activity_since: entry
            .status_updated_at
            .map(|at| at.max(prompted_at.unwrap_or(at))),
        prompted_at,
        status_file: Some(status_file),
        binding,
        unsupported_reason: unsupported_reason.map(String::from),
    })
}

/// The entry, unless an earlier holder of the pid left it.
fn read_of(path: &Path, process: ProcessId) -> Option<Entry> {
    read(path).filter(|entry| {
        process::start_matches(
            process,
            entry.proc_start.as_deref(),
            entry.started_at.unwrap_or_default(),
        )
    })
}

/// The agent writes the file in place. A read that finds it cut short is tried again, and the tail of a
/// longer entry may follow a new one.
fn read(path: &Path) -> Option<Entry> {
    for _ in 0..20 {
        match Entry::deserialize(&mut serde_json::Deserializer::from_slice(
            &std::fs::read(path).ok()?,
        )) {
            Err(error) if error.is_eof() => std::thread::sleep(Duration::from_millis(1)),
            parsed => return parsed.ok(),
        }
    }
    None
}

impl Entry {
    fn prompted_at(&self, env: &BTreeMap<String, String>) -> Option<Time> {
        // Where an older version saves nothing, any status may be the end of a turn that a restart would lose.
        let may_save_nothing = env
            .get(SAVES_NOTHING)
            .is_some_and(|value| !value.is_empty())
            && versions::may_not_date_prompts(self.version.as_deref());
        self.prompted_at
            .or(self.status_updated_at.filter(|_| may_save_nothing))
    }

    /// An older version's only sign of having been prompted: a status long after its start.
    fn has_stirred(&self) -> bool {
        let after_start = self
            .status_updated_at
            .zip(self.started_at)
            .map(|(at, start)| at.since(start));
        after_start > Some(Duration::from_secs(30))
            && versions::may_not_date_prompts(self.version.as_deref())
    }

    fn activity(&self) -> Activity {
        match (self.status.as_deref(), self.waiting_for.as_deref()) {
            (None, _) => Activity::Starting,
            (Some("idle"), _) => Activity::Idle,
            (Some("shell"), _) => Activity::Background,
            (Some("waiting"), None | Some("dialog open")) => Activity::InDialog,
            (Some("waiting"), Some(what)) => Activity::Asking(what.into()),
            // A status that we do not know may well be work.
            (Some(_), _) => Activity::Working,
        }
    }
}
