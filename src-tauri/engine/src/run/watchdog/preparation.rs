//! The last checks before the agent is stopped. They run as a task, so that the watchdog can still
//! see an abort.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use selfcycle_agent as agent;
use selfcycle_agent::{Description, Launch, RunningProgram, Startup};
use selfcycle_cycle::{FallbackReason, Preparation, Time};
use selfcycle_store::{Plan, RestartFiles, programs};
use selfcycle_system::clock;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{self, Privileges, ProcessId, ProcessTable};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::users_check;
use crate::fleet::readiness;
use crate::refusal::Refusal;

/// Arming has just run the agent's program. Only a cycle that has held for longer than this runs it
/// again.
const PROBE_VALID_FOR: Duration = Duration::from_secs(2);
/// How much of the end of a failed check's output the agent is sent.
const OUTPUT_BYTES: usize = 4000;

pub struct Checks {
    pub plan: Plan,
    /// The pane's first process, once an observation has shown it.
    pub root: Option<i32>,
    /// The `selfcycle` program, which the respawn will run as the launcher.
    pub own_program: PathBuf,
    pub files: RestartFiles,
    /// The permission mode that the screen last showed.
    pub permission_mode: Option<String>,
    /// The configuration that the agent started with, if we know that.
    pub startup: Option<Startup>,
    /// The program that the agent ran when we last remembered it.
    pub remembered_program: Option<RunningProgram>,
    pub paths: Paths,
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
            self.run_users_check(check, &self.launch().map_err(cannot_restart)?)
                .await?;
        }
        // After the user's check, which may have built or installed the program.
        let installed = self.check_program().await.map_err(cannot_restart)?;
        self.check_own_program().await.map_err(cannot_restart)?;
        let mut description = self.describe().await.map_err(cannot_restart)?;
        // The old program is started with no wrapper, so nothing would start the wrapper's helpers.
        if description.helpers.is_empty() {
            description.previous_program = installed.and_then(|line| self.previous_program(&line));
        }
        self.files
            .save_description(&description)
            .map_err(|error| cannot_restart(error.to_string()))
    }

    /// The agent's own program, if the `installed` program is another version.
    fn previous_program(&self, installed: &str) -> Option<RunningProgram> {
        let binding = &self.plan.binding;
        let program = match binding.process {
            Some(process) => agent::recognise(&process.process()?)?.running_program()?,
            None => self.remembered_program.clone()?,
        };
        if binding.kind.adapter().version_in(installed) == Some(&program.version) {
            return None;
        }
        if let Err(error) = programs::keep(&self.paths, binding.kind, &program)
            && program.file.starts_with("/proc")
        {
            tracing::warn!(
                "version {} could not be kept for a rollback: {error}",
                program.version
            );
        }
        Some(program)
    }

    async fn has_old_program(&self, launch: &Launch) -> bool {
        let Some(program) = &self.remembered_program else {
            return false;
        };
        programs::find(&self.paths, self.plan.binding.kind, program, launch)
            .await
            .is_some()
    }

    fn launch(&self) -> Result<Launch, String> {
        self.plan.change.launch(&self.plan.binding, None)
    }

    /// The respawn stops the agent first, and only then runs our program as the launcher.
    async fn check_own_program(&self) -> Result<(), String> {
        let program = &self.own_program;
        if ProcessId::of(std::process::id() as i32)
            .is_some_and(|own| process::is_running(own, program))
        {
            return Ok(());
        }
        if !program.exists() {
            return Err(format!("our own program {} is gone", program.display()));
        }
        let ran = tokio::process::Command::new(program)
            .arg("--version")
            .kill_on_drop(true)
            .output()
            .await;
        if ran.is_ok_and(|output| output.status.success() && !output.stdout.is_empty()) {
            return Ok(());
        }
        Err(format!(
            "our own program {} does not start, as in the middle of an upgrade",
            program.display()
        ))
    }

    /// Fails unless a new process would find the whole conversation, would be alone with it, and would
    /// lose nothing that a person has not accepted.
    async fn describe(&self) -> Result<Description, String> {
        let Plan {
            binding,
            accepted_losses,
            ..
        } = &self.plan;
        let Some(process) = binding.process else {
            let description = Description {
                accepted_losses: accepted_losses.clone(),
                ..Description::of_binding(binding)
            };
            return binding.open_elsewhere().map_or(Ok(description), Err);
        };
        let agent = match process.process().as_ref().and_then(agent::recognise) {
            Some(agent) => readiness::once_saved(agent).await,
            None => None,
        };
        let Some(agent) = agent else {
            return Ok(Description::of_binding(binding));
        };
        if readiness::has_unsaved_prompt(&agent) {
            return Err(readiness::NOT_ON_DISK.into());
        }
        let adapter = agent.kind.adapter();
        adapter.unreadable(&agent).map_or(Ok(()), Err)?;
        readiness::require_readable_servers(binding)?;
        let launch = adapter.launch(binding, self.permission_mode.as_deref())?;
        let mut description = Description::take(&ProcessTable::read(), binding, &launch);
        description.note_servers(self.startup.as_ref());
        let losses = readiness::losses(&agent, &description.helpers);
        description.accepted_losses =
            Refusal::unless_accepted(losses, accepted_losses).map_err(|refusal| refusal.message)?;
        Ok(description)
    }

    async fn run_users_check(&self, check: &str, launch: &Launch) -> Result<(), FallbackReason> {
        let (how, output) = match users_check::run(check, launch).await {
            Ok(None) => return Ok(()),
            Ok(Some(failure)) => (failure.how, failure.output),
            Err(error) => (error.to_string(), String::new()),
        };
        let redactor = self.plan.redactor();
        Err(FallbackReason::CheckFailed {
            summary: redactor.redact(&format!("the check `{check}` failed ({how})")),
            output: last_bytes(redactor.redact(&output).trim()).into(),
        })
    }

    /// Checks that the agent's program still starts. Returns its version line, unless the agent runs
    /// that very file.
    async fn check_program(&self) -> Result<Option<String>, String> {
        let Plan {
            binding,
            check,
            probed_at,
            ..
        } = &self.plan;
        let launch = self.launch()?;
        let was_just_probed =
            check.is_none() && probed_at.is_some_and(|at| clock::now().since(at) < PROBE_VALID_FOR);
        if binding
            .process
            .is_some_and(|agent| binding.kind.adapter().runs(agent, &launch.program))
        {
            return Ok(None);
        }
        if was_just_probed {
            return Ok(self.plan.probed_version.clone());
        }
        match launch.probe().await {
            // An agent that is down already has nothing to lose, and the launcher rolls back.
            Err(_) if binding.process.is_none() && self.has_old_program(&launch).await => {
                Ok(Some(String::new()))
            }
            answer => answer.map(Some),
        }
    }
}

fn last_bytes(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES))..]
}
