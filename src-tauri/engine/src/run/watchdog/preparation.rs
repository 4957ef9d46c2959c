//! The last checks before the agent is stopped. They run as a task, so that the watchdog can still
//! see an abort.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use selfcycle_agent as agent;
use selfcycle_agent::Launch;
use selfcycle_cycle::{FallbackReason, Preparation, Time};
use selfcycle_store::Plan;
use selfcycle_system::clock;
use selfcycle_system::process::{self, Privileges};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::fleet::readiness;

/// Arming has just run the agent's program. Only a cycle that has held for longer than this runs it
/// again.
const PROBE_VALID_FOR: Duration = Duration::from_secs(2);
/// How much of the end of a failed check's output the agent is sent.
const OUTPUT_BYTES: usize = 4000;
/// How much output is redacted before it is cut down. The line that marks a secret can be far above
/// the secret's end.
const REDACTED_BYTES: u64 = 64 * 1024;
/// The check reaches the shell in this variable, because every user can read a process's arguments.
const CHECK_VARIABLE: &str = "SELFCYCLE_CHECK";

pub struct Checks {
    pub plan: Plan,
    /// The pane's first process, once an observation has shown it.
    pub root: Option<i32>,
    /// The `selfcycle` program, which the respawn will run as the launcher.
    pub own_program: PathBuf,
    /// An owner-only folder for the output of the user's check.
    pub folder: PathBuf,
}

/// One run of the checks. Dropping this kills the user's check.
pub struct RunningChecks {
    since: Time,
    verdict: Arc<OnceLock<Result<(), FallbackReason>>>,
    task: AbortHandle,
}

impl RunningChecks {
    /// Notifies `on_finish` once there is a verdict.
    pub fn start(checks: Checks, on_finish: Arc<Notify>) -> RunningChecks {
        let verdict = Arc::new(OnceLock::new());
        let tasks_verdict = verdict.clone();
        let task = tokio::spawn(async move {
            let _ = tasks_verdict.set(checks.run().await);
            on_finish.notify_one();
        });
        RunningChecks {
            since: clock::now(),
            verdict,
            task: task.abort_handle(),
        }
    }

    pub fn status(&self) -> Preparation {
        match self.verdict.get() {
            None => Preparation::Running { since: self.since },
            Some(verdict) => Preparation::Finished {
                since: self.since,
                verdict: verdict.clone(),
            },
        }
    }
}

impl Drop for RunningChecks {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Checks {
    async fn run(&self) -> Result<(), FallbackReason> {
        let binding = &self.plan.binding;
        let cannot_restart =
            |why: String| FallbackReason::CannotRestart(self.plan.redactor().redact(&why));
        // Since the arming, the agent may have been replaced by a process that has fewer
        // privileges.
        binding
            .check_starter(Privileges::after_respawn(self.root))
            .map_err(cannot_restart)?;
        if let Some(check) = &self.plan.check {
            self.run_users_check(check, &binding.bare_launch().map_err(cannot_restart)?)
                .await?;
        }
        // After the user's check, which may have built or installed the program.
        self.check_program().await.map_err(cannot_restart)?;
        self.check_conversation().await.map_err(cannot_restart)?;
        if which::which(&self.own_program).is_err() {
            return Err(cannot_restart(format!(
                "our own program {} is gone",
                self.own_program.display()
            )));
        }
        Ok(())
    }

    async fn run_users_check(&self, check: &str, launch: &Launch) -> Result<(), FallbackReason> {
        let (how, output) = match run_in_shell(check, launch, &self.folder).await {
            Ok((status, _)) if status.success() => return Ok(()),
            Ok((status, output)) => (status.to_string(), output),
            Err(error) => (error.to_string(), String::new()),
        };
        let redactor = self.plan.redactor();
        Err(FallbackReason::CheckFailed {
            summary: redactor.redact(&format!("the check `{check}` failed ({how})")),
            output: last_bytes(redactor.redact(&output).trim()).into(),
        })
    }

    /// Checks that the agent's program still starts.
    async fn check_program(&self) -> Result<(), String> {
        let Plan {
            binding,
            check,
            probed_at,
            ..
        } = &self.plan;
        let launch = binding.bare_launch()?;
        let was_just_probed =
            check.is_none() && probed_at.is_some_and(|at| clock::now().since(at) < PROBE_VALID_FOR);
        if was_just_probed
            || binding
                .process
                .is_some_and(|agent| process::is_running(agent, &launch.program))
        {
            return Ok(());
        }
        launch.probe().await.map(drop)
    }

    /// Checks that a new process would find the whole conversation, and would be alone with it.
    async fn check_conversation(&self) -> Result<(), String> {
        let binding = &self.plan.binding;
        let Some(process) = binding.process else {
            return binding.open_elsewhere().map_or(Ok(()), Err);
        };
        let Some(agent) = process.process().as_ref().and_then(agent::recognise) else {
            return Ok(());
        };
        let Some(agent) = readiness::once_saved(agent).await else {
            return Ok(());
        };
        if readiness::has_unsaved_prompt(&agent) {
            return Err(readiness::NOT_ON_DISK.into());
        }
        agent.kind.adapter().unreadable(&agent).map_or(Ok(()), Err)
    }
}

/// Runs the command in the agent's folder and environment. Returns its status and the end of its
/// output.
async fn run_in_shell(
    script: &str,
    launch: &Launch,
    folder: &Path,
) -> io::Result<(ExitStatus, String)> {
    // A file and not a pipe. A server that the check leaves running would hold a pipe open.
    let mut output = tempfile::tempfile_in(folder)?;
    let mut command = launch.command("/bin/sh");
    command
        .env(CHECK_VARIABLE, script)
        .arg("-c")
        .arg(format!(r#"eval "${CHECK_VARIABLE}""#));
    command.process_group(0).stdin(Stdio::null());
    command
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let mut kill_guard = KillGroupOnDrop(child.id().and_then(|pid| Pid::from_raw(pid as i32)));
    let status = child.wait().await?;
    kill_guard.0 = None;
    Ok((status, read_end(&mut output)?))
}

fn read_end(file: &mut File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(REDACTED_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(REDACTED_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    if start == 0 {
        return Ok(text.into());
    }
    // The first word may be the second half of a secret, which the redactor would not recognise.
    Ok(text
        .trim_start_matches(|character: char| !character.is_whitespace())
        .into())
}

fn last_bytes(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES))..]
}

struct KillGroupOnDrop(Option<Pid>);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}
