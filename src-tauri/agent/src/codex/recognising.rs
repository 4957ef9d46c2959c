//! Describing a process of Codex: its thread, and what that thread is doing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::{Activity, Time, Work};
use selfcycle_system::clock;
use selfcycle_system::process::{
    self, Endpoint, Invocation, Limits, Privileges, Process, ProcessId,
};

use super::flags::{CommandLine, Role};
use super::memo::{Memo, ShownThread};
use super::protocol::{Client, Fault};
use super::settings::Settings;
use super::shown::{self, Candidate, Shown};
use super::threads::{self, Status, Thread};
use super::turns::LastTurn;
use super::{PROGRAM_NAME, cmux, paths, screen, version, work};
use crate::binding::Binding;
use crate::kind::AgentKind;
use crate::live::{LiveAgent, PaneSigns};

const UNSURE: &str = "\
    we cannot tell which of several threads this Codex shows; give its thread a name of its own with \
    /rename, or run `selfcycle setup` and start Codex again, so that its title names the thread";
const ONE_PROMPT: &str = "this Codex runs one prompt and takes no other; let it finish";
const REMOTE: &str = "this Codex only shows a thread that runs elsewhere; run Selfcycle there";
/// A resume takes up to 5 s to load its thread anew. Until then, the old thread is still loaded.
const LOADED_WITHIN: Duration = Duration::from_secs(10);

/// A start that is worked out from the age varies by less than this.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// The thread that a pane shows.
struct Sighting {
    thread: Thread,
    own_threads: Vec<String>,
    /// The thread's subagents and background terminals.
    work: Vec<Work>,
    daemon_version: Option<String>,
}

enum Finding {
    Shows(Box<Sighting>),
    NoThread,
    Unsure,
}

/// One look at one process.
struct Look<'a> {
    home: PathBuf,
    line: &'a CommandLine,
    label: &'a str,
    memo: Memo,
}

pub fn role_of(process: &Process, invocation: &Invocation) -> Option<Role> {
    // Codex's helpers are the same program under other names.
    let name = Path::new(invocation.args.first()?).file_name()?;
    let is_codex = name == PROGRAM_NAME || name == "codex.js";
    // Between its fork and its exec, a child of Codex has Codex's arguments, and the name of a thread.
    let is_fork = || {
        let parent = ProcessId::of(process.parent).and_then(ProcessId::process);
        let parent = parent.filter(|parent| parent.name.starts_with(PROGRAM_NAME));
        parent
            .and_then(|parent| parent.invocation())
            .is_some_and(|parent| parent.args == invocation.args)
    };
    (is_codex && process.name.starts_with(PROGRAM_NAME) && !is_fork())
        .then(|| CommandLine::of(&invocation.args).role())
}

pub fn recognise(
    process: &Process,
    invocation: &Invocation,
    signs: &PaneSigns<'_>,
) -> Option<LiveAgent> {
    let role = role_of(process, invocation)?;
    if matches!(role, Role::Server | Role::Other) {
        return None;
    }
    let invocation = cmux::as_given(process, invocation);
    let line = CommandLine::of(&invocation.args);
    let mut agent = LiveAgent::of_process(AgentKind::Codex, process, invocation.clone());
    if role == Role::OnePrompt || line.has("--remote") || line.has("--cloud") {
        let reason = if role == Role::OnePrompt {
            ONE_PROMPT
        } else {
            REMOTE
        };
        agent.unsupported_reason = Some(reason.into());
        return Some(agent);
    }

    let env = &invocation.env;
    let stored = Memo::of(env, process.id);
    let status_line = signs.screen.and_then(screen::status_line);
    let mut look = Look {
        home: paths::home(env)?,
        line: &line,
        label: status_line
            .filter(|_| !shown::has_id(signs.title))
            .unwrap_or(signs.title),
        memo: stored.clone().or_else(|| first_memo(process))?,
    };
    // After the clock was set back, every new record would seem older than the process.
    let by_age = start_by_age(process)?;
    if look.memo.started_at.since(by_age) > CLOCK_SLACK {
        look.memo.started_at = by_age;
    }
    agent.version.clone_from(&look.memo.version);
    let is_resuming = signs.screen.is_some_and(screen::is_resuming);
    match look.find() {
        Finding::Shows(sighting) if !is_resuming => {
            let shown = describe(&mut agent, &look, *sighting, signs);
            look.memo.thread = Some(shown);
        }
        Finding::Unsure => agent.unsupported_reason = Some(UNSURE.into()),
        // While the daemon restarts, the pane is still on its thread.
        Finding::Shows(_) | Finding::NoThread => {
            let earlier = look.memo.thread.as_ref();
            agent.binding = earlier.map(|shown| binding(&agent, &look.memo, shown));
        }
    }
    if stored.as_ref() != Some(&look.memo) {
        look.memo.save(env);
    }
    Some(agent)
}

fn start_by_age(process: &Process) -> Option<Time> {
    let age = process::age(process.id)?;
    Some(Time(clock::now().0 - age.as_millis() as i64))
}

fn first_memo(process: &Process) -> Option<Memo> {
    let started_at = start_by_age(process)?;
    Some(Memo {
        process: process.id,
        started_at,
        group: process.group,
        version: version::of_process(process.id, started_at),
        ports: Vec::new(),
        thread: None,
    })
}

pub fn ports_of(process: ProcessId) -> Vec<u16> {
    let port = |endpoint| match endpoint {
        Endpoint::Port(port) => Some(port),
        Endpoint::Socket(_) => None,
    };
    process::listening_on(process.pid)
        .into_iter()
        .filter_map(port)
        .collect()
}

impl Look<'_> {
    fn find(&mut self) -> Finding {
        let own = threads::in_process(&self.home, self.memo.process.pid, self.memo.started_at);
        if !own.is_empty() {
            return self.find_in_process(&own);
        }
        if self.line.has("--no-daemon") {
            return Finding::NoThread;
        }
        self.find_in_daemon().unwrap_or(Finding::NoThread)
    }

    fn find_in_process(&self, threads: &[Thread]) -> Finding {
        let roots = threads.iter().filter(|thread| !thread.is_subagent());
        let candidates = roots.map(|thread| Candidate {
            thread,
            is_own: true,
        });
        self.choose(candidates.collect(), |id| {
            let work = work::in_process(threads, id, self.memo.process);
            Ok((work, None))
        })
        .unwrap_or(Finding::NoThread)
    }

    fn find_in_daemon(&mut self) -> Result<Finding, Fault> {
        let client = &mut Client::connect(&self.home)?;
        let loaded = threads::loaded_ids(client)?;
        let mut named = shown::by_id(self.label, loaded.iter().map(String::as_str));
        let mut threads = threads::in_daemon(client, named)?;
        // The id is that of a side chat or a subagent.
        if named.take_if(|_| threads.is_empty()).is_some() {
            threads = threads::in_daemon(client, None)?;
        }
        let roots = threads.iter().filter(|thread| !thread.is_subagent());
        let with_ports: Vec<_> = roots
            .map(|thread| (thread, threads::loaders_port(client, &thread.id)))
            .collect();
        let is_own =
            |memo: &Memo, port: Option<u16>| port.is_some_and(|port| memo.ports.contains(&port));
        if !with_ports.iter().any(|(_, port)| is_own(&self.memo, *port)) {
            self.memo.ports = ports_of(self.memo.process);
        }
        let candidates = with_ports.iter().map(|(thread, port)| Candidate {
            thread,
            is_own: is_own(&self.memo, *port),
        });
        let candidates: Vec<_> = candidates.collect();
        // A title outlives a killed Codex. The next Codex has no port while its first dialogs are open.
        let age = clock::now().since(self.memo.started_at);
        // The daemon loads only an idle thread anew.
        let has_joined = threads.iter().any(|thread| {
            Some(thread.id.as_str()) == self.line.resumed_thread() && thread.status != Status::Idle
        });
        let may_be_loading = self.memo.ports.is_empty() || (age < LOADED_WITHIN && !has_joined);
        let has_own = candidates.iter().any(|candidate| candidate.is_own);
        if may_be_loading && !has_own && self.memo.thread.is_none() {
            return Ok(Finding::NoThread);
        }
        self.choose(candidates, |id| {
            let work = work::in_daemon(client, &threads, id)?;
            Ok((work, client.version.clone()))
        })
    }

    /// `look_closer` gives the chosen thread's work, and its daemon's version.
    fn choose(
        &self,
        candidates: Vec<Candidate<'_>>,
        look_closer: impl FnOnce(&str) -> Result<(Vec<Work>, Option<String>), Fault>,
    ) -> Result<Finding, Fault> {
        let own = candidates.iter().filter(|candidate| candidate.is_own);
        let own_threads: Vec<_> = own.map(|own| own.thread.id.clone()).collect();
        let earlier = match &self.memo.thread {
            Some(shown) => {
                let has_loaded_no_other =
                    own_threads.iter().all(|id| shown.own_threads.contains(id));
                has_loaded_no_other.then_some(shown.id.as_str())
            }
            None => {
                let resumed = self.line.resumed_thread();
                resumed.filter(|resumed| own_threads.iter().all(|id| id == resumed))
            }
        };
        let id = match shown::choose(&candidates, self.label, earlier) {
            Shown::Thread(id) => id,
            Shown::Nothing => return Ok(Finding::NoThread),
            Shown::Unsure => return Ok(Finding::Unsure),
        };
        let Some(chosen) = candidates
            .iter()
            .find(|candidate| candidate.thread.id == id)
        else {
            return Ok(Finding::NoThread);
        };
        let (work, daemon_version) = look_closer(id)?;
        // With an id in the label we have looked at that thread alone.
        let mut own_threads = shown::ruled_out_or_shown(&candidates, id);
        let earlier_own = self.memo.thread.iter().flat_map(|shown| &shown.own_threads);
        own_threads.extend(earlier_own.cloned());
        own_threads.sort();
        own_threads.dedup();
        Ok(Finding::Shows(Box::new(Sighting {
            thread: chosen.thread.clone(),
            own_threads,
            work,
            daemon_version,
        })))
    }
}

fn binding(agent: &LiveAgent, memo: &Memo, shown: &ShownThread) -> Binding {
    let pid = memo.process.pid;
    Binding {
        process: Some(memo.process),
        started_at: memo.started_at,
        args: agent.invocation.args.clone(),
        env: agent.invocation.env.clone(),
        privileges: Privileges::of(pid),
        limits: Limits::of(pid),
        uses_daemon: shown.uses_daemon,
        ..Binding::new(
            AgentKind::Codex,
            shown.id.as_str().into(),
            shown.folder.clone(),
        )
    }
}

fn describe(
    agent: &mut LiveAgent,
    look: &Look<'_>,
    sighting: Sighting,
    signs: &PaneSigns<'_>,
) -> ShownThread {
    let Sighting {
        thread,
        own_threads,
        work,
        daemon_version,
    } = sighting;
    let started_at = look.memo.started_at;
    let rollout = paths::rollout(&look.home, &thread.id);
    let turn = rollout.as_deref().map(LastTurn::of).unwrap_or_default();
    let uses_daemon = daemon_version.is_some();
    // A thread of the process's own may have moved since its header was written.
    let recorded_folder =
        || Settings::latest(rollout.as_deref().filter(|_| !uses_daemon)?)?.folder();
    let starting_folder = || {
        let folder = process::folder(agent.process.id.pid).unwrap_or_default();
        let chosen = folder.join(look.line.value_of("--cd").unwrap_or_default());
        chosen.canonicalize().unwrap_or(folder)
    };
    let shown = ShownThread {
        folder: recorded_folder()
            .or(thread.folder.clone())
            .unwrap_or_else(starting_folder),
        id: thread.id,
        uses_daemon,
        own_threads,
    };

    // Without the daemon, only the pane tells that a turn has stopped at a question.
    let pane_asks = match signs.screen {
        Some(screen) => screen::dialog(screen).is_some(),
        None => signs.title.contains("Action Required"),
    };
    let is_asking = thread.status == Status::Asking
        || (pane_asks && (!uses_daemon || !work.is_empty()) && thread.status == Status::Working)
        || (signs.screen.is_none() && pane_asks && !work.is_empty());
    agent.activity = match thread.status {
        _ if is_asking => Activity::Asking("a question in its pane".into()),
        Status::Working | Status::Asking => Activity::Working,
        Status::Idle | Status::Failed if work.is_empty() => Activity::Idle,
        Status::Idle | Status::Failed => Activity::Background,
    };
    let asked_at = rollout
        .as_deref()
        .filter(|_| is_asking)
        .and_then(clock::modified);
    let changed_at = asked_at.or(turn.ended_at).or(turn.started_at);
    agent.activity_since = changed_at.max(Some(started_at));
    agent.prompted_at = turn.started_at.filter(|at| *at >= started_at);
    agent.daemon_version = daemon_version;
    agent.status_file = rollout;
    agent.binding = Some(binding(agent, &look.memo, &shown));
    shown
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_that_codexs_main_thread_has_just_forked_is_no_agent() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join(PROGRAM_NAME);
        std::os::unix::fs::symlink("/bin/bash", &program).unwrap();
        let script = "(printf codex-main >/proc/self/comm; echo $BASHPID; read); :";
        let mut codex = Command::new(program)
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut fork = String::new();
        BufReader::new(codex.stdout.take().unwrap())
            .read_line(&mut fork)
            .unwrap();
        let is_codex = |pid| {
            let process = ProcessId::of(pid).unwrap().process().unwrap();
            role_of(&process, &process.invocation().unwrap()).is_some()
        };
        assert_eq!(
            [codex.id() as i32, fork.trim().parse().unwrap()].map(is_codex),
            [true, false]
        );
        codex.wait().unwrap();
    }
}
