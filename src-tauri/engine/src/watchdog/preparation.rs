//! The last checks before a stop. They run beside the watchdog, which stays free to see an abort.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use selfcycle_agent as agent;
use selfcycle_agent::Launch;
use selfcycle_cycle::{FallbackReason, Preparation, Time};
use selfcycle_store::plan::Plan;
use selfcycle_system::clock;
use selfcycle_system::process::{self, Privileges, ProcessId};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::fleet;

/// Arming has just run the program. Only a cycle that has held since needs to run it again.
const PROBE_HOLDS_FOR: Duration = Duration::from_secs(2);

/// How much of a failed check's output the agent is sent, from the end.
const OUTPUT_BYTES: usize = 4000;

/// How much is redacted before that cut is made. What marks a secret as one can be far above its last line.
const REDACTED_BYTES: u64 = 64 * 1024;

/// The check reaches the shell in a variable, since every user can read a process's arguments.
const CHECK_VARIABLE: &str = "SELFCYCLE_CHECK";

/// One run. Dropping it stops the user's check.
pub struct Run {
    since: Time,
    verdict: Arc<OnceLock<Result<(), FallbackReason>>>,
    task: AbortHandle,
}

impl Run {
    /// `root` is the pane's first process, once a look has shown it.
    pub fn start(
        plan: Plan,
        root: Option<i32>,
        own_program: PathBuf,
        folder: PathBuf,
        waker: Arc<Notify>,
    ) -> Run {
        let verdict = Arc::new(OnceLock::new());
        let report = verdict.clone();
        let task = tokio::spawn(async move {
            let _ = report.set(prepare(&plan, root, &own_program, &folder).await);
            waker.notify_one();
        });
        Run {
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

impl Drop for Run {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn prepare(
    plan: &Plan,
    root: Option<i32>,
    own_program: &Path,
    folder: &Path,
) -> Result<(), FallbackReason> {
    let redact = |text: &str| plan.redactor().redact(text);
    let cannot = |why: String| FallbackReason::CannotRestart(redact(&why));
    // The agent may have been replaced since the arming, by one with less power than its multiplexer gives.
    plan.binding
        .check_starter(Privileges::after_respawn(root))
        .map_err(cannot)?;
    let mut launch = plan.binding.bare_launch().map_err(cannot)?;
    if let Some(check) = &plan.check {
        let failed = |how: String, output: &str| FallbackReason::CheckFailed {
            summary: redact(&format!("the check `{check}` failed ({how})")),
            output: output.into(),
        };
        match run_check(check, &launch, folder).await {
            Ok((status, _)) if status.success() => {}
            Ok((status, output)) => {
                return Err(failed(
                    status.to_string(),
                    last_bytes(redact(&output).trim()),
                ));
            }
            Err(error) => return Err(failed(error.to_string(), "")),
        }
        // The check may have built or installed the program.
        launch = plan.binding.bare_launch().map_err(cannot)?;
    }
    let is_stale = plan.check.is_some()
        || plan
            .probed_at
            .is_none_or(|at| clock::now().since(at) >= PROBE_HOLDS_FOR);
    if is_stale
        && !plan
            .binding
            .process
            .is_some_and(|agent| process::is_running(agent, &launch.program))
    {
        launch.probe().await.map_err(cannot)?;
    }
    if let Some(agent) = plan
        .binding
        .process
        .and_then(ProcessId::process)
        .as_ref()
        .and_then(agent::recognise)
        && let Some(agent) = fleet::once_saved(agent).await
    {
        let unsaved = fleet::unsaved(&agent).then(|| fleet::NOT_ON_DISK.into());
        unsaved
            .or_else(|| agent.kind.adapter().unreadable(&agent))
            .map_or(Ok(()), |why| Err(cannot(why)))?;
    }
    if let Some(why) = plan
        .binding
        .open_elsewhere()
        .filter(|_| plan.binding.process.is_none())
    {
        return Err(cannot(why));
    }
    which::which(own_program)
        .map(drop)
        .map_err(|_| cannot(format!("our own program {} is gone", own_program.display())))
}

async fn run_check(
    check: &str,
    launch: &Launch,
    folder: &Path,
) -> io::Result<(std::process::ExitStatus, String)> {
    // A file and not a pipe, which a server that the check leaves running would hold open.
    let mut output = tempfile::tempfile_in(folder)?;
    let mut command = launch.command("/bin/sh");
    command
        .env(CHECK_VARIABLE, check)
        .arg("-c")
        .arg(format!(r#"eval "${CHECK_VARIABLE}""#));
    command.process_group(0).stdin(Stdio::null());
    command
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let mut unfinished = Group(child.id().and_then(|pid| Pid::from_raw(pid as i32)));
    let status = child.wait().await?;
    unfinished.0 = None;
    Ok((status, tail(&mut output)?))
}

fn tail(file: &mut File) -> io::Result<String> {
    let start = file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(REDACTED_BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.take(REDACTED_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // The cut may have split a secret, which redaction would then not know.
    Ok(if start == 0 {
        &text
    } else {
        text.trim_start_matches(|character: char| !character.is_whitespace())
    }
    .into())
}

fn last_bytes(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES))..]
}

/// Kills a process group when dropped.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}
