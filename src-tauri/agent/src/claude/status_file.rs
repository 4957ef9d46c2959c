//! `sessions/<pid>.json`, in which a running agent describes itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::{Activity, Time};
use selfcycle_system::clock;
use selfcycle_system::process::{
    self, Environment, Invocation, Limits, Privileges, Process, ProcessId,
};
use serde::Deserialize;

use super::{PROGRAM_NAME, flags, paths, team, transcript, versions};
use crate::binding::{Binding, Worker};
use crate::kind::AgentKind;
use crate::live::LiveAgent;
use crate::words::is_uuid;

const BACKGROUND: &str =
    "this is a background agent, which no pane holds; restart it with `claude respawn`";

const TEAMMATE: &str = "this is a teammate, which its lead starts and ends; ask the lead";

const SAVES_NOTHING: &str = "CLAUDE_CODE_SKIP_PROMPT_HISTORY";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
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
    /// Set once the conversation has moved to the background, and this process is only a viewer.
    parked_job_id: Option<String>,
    /// Set for the process that runs a conversation in the background.
    job_id: Option<String>,
    /// No viewer shows this background conversation.
    unwatched: bool,
}

/// A clean exit removes the status file, and a kill leaves the file behind.
pub fn exited_cleanly(binding: &Binding) -> bool {
    binding
        .process
        .and_then(|process| paths::status_file(&binding.env, process.pid))
        .is_some_and(|status| !status.exists())
}

/// The conversation that a process was on when it was killed.
pub fn left_behind(binding: &Binding) -> Option<String> {
    let process = binding.process?;
    let status = read_for_process(&paths::status_file(&binding.env, process.pid)?, process)?;
    // A viewer's status goes on naming the conversation that the viewer began with.
    if binding.worker.is_some() {
        return Some(binding.session_id.to_string());
    }
    status.session_id.filter(|id| is_uuid(id))
}

pub fn last_activity(binding: &Binding) -> Option<Activity> {
    let read = |process: ProcessId| {
        read_for_process(&paths::status_file(&binding.env, process.pid)?, process)
    };
    Some(read(binding.process?)?.activity())
}

pub fn process_on_conversation(binding: &Binding) -> Option<ProcessId> {
    let is_on_it = |status: &Status| {
        status.parked_job_id.is_none()
            && status.session_id.as_deref() == Some(binding.session_id.as_str())
    };
    find_live(&binding.env, is_on_it).map(|(process, _)| process)
}

fn find_live(
    env: &Environment,
    is_wanted: impl Fn(&Status) -> bool,
) -> Option<(ProcessId, Status)> {
    let files = std::fs::read_dir(paths::status_folder(env)?).ok()?;
    files.flatten().find_map(|file| {
        let name = file.file_name();
        let pid = name.to_str()?.strip_suffix(".json")?.parse().ok()?;
        let process = ProcessId::of(pid)?;
        Some((
            process,
            read_for_process(&file.path(), process).filter(&is_wanted)?,
        ))
    })
}

pub fn recognise(process: &Process, invocation: &Invocation) -> Option<LiveAgent> {
    let mut status_file = paths::status_file(&invocation.env, process.id.pid)?;
    let status = read_for_process(&status_file, process.id);
    let role = flags::role(&invocation.args);
    // The agent has no status file during its first dialogs, so until then we go by the program's
    // name.
    let name = Path::new(invocation.args.first()?).file_stem();
    if status.is_none()
        && role != flags::Role::Teammate
        && (name.is_none_or(|name| name != PROGRAM_NAME) || role == flags::Role::Tool)
    {
        return None;
    }
    let mut status = status.unwrap_or_default();
    let mut args = invocation.args.clone();
    let mut worker = None;
    if let Some(job) = status.parked_job_id.clone()
        && let Some((process, of_worker)) =
            find_live(&invocation.env, |other| other.job_id.as_ref() == Some(&job))
    {
        // The worker has a fork of the viewer's conversation, and saves the fork at its first prompt.
        args.splice(
            1..1,
            [
                "--resume".into(),
                status.session_id.unwrap_or_default(),
                "--fork-session".into(),
            ],
        );
        status_file = paths::status_file(&invocation.env, process.pid)?;
        status = Status {
            kind: None,
            ..of_worker
        };
        worker = Some(Worker {
            process,
            stop_args: vec!["stop".into(), job],
        });
    }
    let in_background = status.parked_job_id.is_some()
        || status
            .kind
            .as_deref()
            .is_some_and(|kind| kind != "interactive");
    let unsupported_reason = match role {
        _ if in_background => Some(BACKGROUND),
        flags::Role::Viewer => Some(BACKGROUND),
        flags::Role::Teammate => Some(TEAMMATE),
        flags::Role::Print => {
            Some("the agent runs with --print, so it takes no further prompt; let it finish")
        }
        flags::Role::Interactive | flags::Role::Tool => None,
    };
    let mut activity = status.activity();
    let has_late_status = status.has_late_status();
    let prompted_at = status.prompted_at(&invocation.env);
    let binding = status
        .session_id
        .filter(|id| is_uuid(id))
        .zip(status.cwd)
        .map(|(session_id, cwd)| Binding {
            process: Some(process.id),
            started_at: status.started_at.unwrap_or_default(),
            args,
            worker,
            env: invocation.env.clone(),
            privileges: Privileges::of(process.id.pid),
            limits: Limits::of(process.id.pid),
            ..Binding::new(AgentKind::Claude, session_id.into(), cwd)
        });
    let is_saved = || binding.as_ref().and_then(transcript::find).is_some();
    let prompted_at = match prompted_at {
        // A time in the future means that the clock was set back, so the time cannot be compared.
        Some(at) if at > clock::now() && is_saved() => None,
        None if has_late_status && !is_saved() => status.status_updated_at,
        known => known,
    };
    // A short turn can end before the status file shows the turn.
    let mut activity_since = status
        .status_updated_at
        .map(|at| at.max(prompted_at.unwrap_or(at)));
    if activity == Activity::Working
        && let Some(binding) = &binding
        && !team::teammates(binding).is_empty()
        && let Some(ended_at) =
            transcript::find(binding).and_then(|file| team::turn_ended_at(&file))
        && Some(ended_at) >= prompted_at
    {
        activity = Activity::Background;
        activity_since = Some(ended_at);
    }
    Some(LiveAgent {
        kind: AgentKind::Claude,
        process: process.clone(),
        invocation: invocation.clone(),
        version: status.version,
        daemon_version: None,
        activity,
        activity_since,
        is_teammate: role == flags::Role::Teammate,
        shows_other_view: status.unwatched || status.parked_job_id.is_some(),
        prompted_at,
        status_file: Some(status_file),
        binding,
        unsupported_reason: unsupported_reason.map(String::from),
    })
}

/// Reads the status file, unless an earlier process with the same pid left the file.
fn read_for_process(path: &Path, process: ProcessId) -> Option<Status> {
    read(path).filter(|status| {
        process::start_matches(
            process,
            status.proc_start.as_deref(),
            status.started_at.unwrap_or_default(),
        )
    })
}

/// The agent overwrites the file in place. So we read again if the JSON is cut short, and ignore
/// what is left of a longer, older status after the JSON.
fn read(path: &Path) -> Option<Status> {
    for _ in 0..20 {
        match Status::deserialize(&mut serde_json::Deserializer::from_slice(
            &std::fs::read(path).ok()?,
        )) {
            Err(error) if error.is_eof() => std::thread::sleep(Duration::from_millis(1)),
            parsed => return parsed.ok(),
        }
    }
    None
}

impl Status {
    fn prompted_at(&self, env: &Environment) -> Option<Time> {
        // Where an older version saves nothing, any status may be the end of a turn that a restart
        // would lose.
        let may_save_nothing = env
            .get(SAVES_NOTHING)
            .is_some_and(|value| !value.is_empty())
            && versions::may_not_date_prompts(self.version.as_deref());
        if may_save_nothing {
            self.prompted_at.or(self.status_updated_at)
        } else {
            self.prompted_at
        }
    }

    /// An older version's only sign of having been prompted: a status long after its start.
    fn has_late_status(&self) -> bool {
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
