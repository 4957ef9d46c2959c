//! What a respawn starts in the pane. It brings the agent back, and needs no watchdog to do so.

mod comparison;
mod crashed;
mod prompt_pipe;
mod respawn;
mod terminal;

use std::fs::File;
use std::io::PipeReader;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use selfcycle_agent::{Binding, Launch, SeenPermissionMode};
use selfcycle_cycle::{Proof, launch};
use selfcycle_mux::Address;
use selfcycle_store::journal::{Cycle, Journal, LaunchRecord, Level, NewEvent};
use selfcycle_store::plan::Plan;
use selfcycle_system::process::{Privileges, ProcessId, STOP_LIMIT, login, own_environment};
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, log, pause_point};

use self::comparison::Widened;
use self::crashed::CrashedAgent;
use self::respawn::shell;
use self::terminal::Terminal;
use crate::proof::Prover;
use crate::{Error, Paths, Result, message};

pub(crate) use self::respawn::command;

/// The hidden subcommand that calls [`main`], with the state folder and the cycle's id.
pub const COMMAND: &str = "launch";

/// A multiplexer takes some milliseconds to draw what we print.
const SHOWN_WITHIN: Duration = Duration::from_millis(500);

/// Returns when the agent has exited for good. Errors are shown in the pane.
pub fn main(state: PathBuf, id: &str) {
    if let Err(error) = run(state, id) {
        terminal::say(&error.to_string());
    }
}

fn run(state: PathBuf, id: &str) -> Result<()> {
    let terminal = Terminal::take();
    let paths = Paths::with_state(state)?;
    log::write_to(paths.log());
    let runtime = crate::runtime()?;
    // Held from before each start until it is recorded. A child keeps it until it has taken the
    // terminal, so after this no agent can be half started.
    let starting = File::open(paths.cycle(id)).and_then(|folder| folder.lock().map(|()| folder));
    if let Some(orphan) = terminal.orphan() {
        drop(starting);
        tracing::warn!(
            "[{id}] a launcher was killed, and another waits beside agent {}",
            orphan.pid
        );
        terminal.wait_for_orphan(orphan);
        if let Some(CrashedAgent { binding, mode }) =
            runtime.block_on(crashed::note(&paths, orphan, false))
        {
            terminal.reset();
            crashed::offer_resume(&binding, mode.as_deref());
        }
        return Ok(());
    }
    let (Ok(starting), Ok(plan)) = (starting, Plan::load(&paths, id)) else {
        return runtime.block_on(explain_rerun(&paths, id));
    };
    if plan.binding.borrowed_env {
        login::pin(&plan.binding.env);
    }
    let redactor = plan.redactor();
    let mut launcher = Launcher {
        paths,
        id,
        plan,
        redactor,
        terminal,
        record: LaunchRecord::default(),
        starting,
        pane: None,
        crashed: None,
        unwrapped: None,
    };
    let outcome = runtime.block_on(launcher.bring_back());
    if !matches!(outcome, Ok(ExitKind::Deliberate)) {
        launcher.show_resume_command();
    }
    outcome.map(drop)
}

/// The multiplexer remembers the pane's command, and may run it again long after the cycle.
async fn explain_rerun(paths: &Paths, id: &str) -> Result<()> {
    terminal::say(&format!(
        "cycle {id} is over, so nothing was started or sent."
    ));
    if let Some(Cycle { binding, .. }) = Journal::open(&paths.journal()).await?.cycle(id).await? {
        terminal::offer_resume(&binding.cwd, &binding.command.unwrap_or(binding.session_id));
    }
    Ok(())
}

enum ExitKind {
    Deliberate,
    Failed,
}

struct Launcher<'a> {
    paths: Paths,
    id: &'a str,
    plan: Plan,
    redactor: Redactor,
    terminal: Terminal,
    record: LaunchRecord,
    starting: File,
    pane: Option<Address>,
    /// For an agent that has run for long enough to have changed its conversation or its mode.
    crashed: Option<CrashedAgent>,
    /// The agent's own program, once its wrapper has been seen to widen its permissions.
    unwrapped: Option<PathBuf>,
}

impl Launcher<'_> {
    async fn bring_back(&mut self) -> Result<ExitKind> {
        loop {
            let began = Instant::now();
            let status = match self.start().await {
                Ok((child, launch)) => {
                    match comparison::find_widening(child, &self.plan.binding, &launch).await {
                        None => self.wait_for_exit(child),
                        Some(widened) => {
                            if self.stop_widened(child, widened).await? {
                                continue;
                            }
                            return Ok(ExitKind::Failed);
                        }
                    }
                }
                Err(error) => Err(error),
            };
            // Another respawn has taken the pane, and what follows is its business.
            if self.terminal.is_gone() {
                return Ok(ExitKind::Deliberate);
            }
            let signalled = status
                .as_ref()
                .is_ok_and(|status| status.signal().is_some());
            if let Some(agent) = self.record.agent.filter(|_| signalled) {
                self.crashed = crashed::note(&self.paths, agent, true)
                    .await
                    .or(self.crashed.take());
                self.terminal.reset();
            }
            let deliberate = status.as_ref().is_ok_and(|status| is_deliberate(*status));
            let how = status.map_or_else(
                |error| error.to_string(),
                |status| format!("the agent ended with {status}"),
            );
            let exit = launch::Exit {
                deliberate,
                ran_for: began.elapsed(),
                starts: self.record.starts,
            };
            if !deliberate {
                self.say_and_see(&format!("{how} (start {})", self.record.starts))
                    .await;
            }
            match self.after_exit(&how, exit).await? {
                Some(true) => {}
                None if deliberate => return Ok(ExitKind::Deliberate),
                Some(false) | None => return Ok(ExitKind::Failed),
            }
        }
    }

    fn wait_for_exit(&self, child: ProcessId) -> Result<ExitStatus> {
        self.terminal
            .wait_for_exit(child, &shell(&self.plan.binding), &self.plan.binding.cwd)
    }

    /// Starts the agent, with its prompt if the journal allows, and without it if the journal fails.
    async fn start(&mut self) -> Result<(ProcessId, Launch)> {
        self.record.starts += 1;
        let id = self.id;
        let give_up_prompt =
            |error: &Error| tracing::error!("[{id}] starting the agent with no prompt: {error}");
        let journal = Journal::open(&self.paths.journal())
            .await
            .map_err(Error::from)
            .inspect_err(give_up_prompt)
            .ok();
        let cycle = match &journal {
            Some(journal) => self.begin(journal).await.inspect_err(give_up_prompt).ok(),
            None => None,
        };
        if cycle.is_none() {
            self.stop_old_agent(&SeenPermissionMode::default()).await;
        }
        self.pane = cycle.as_ref().map(|cycle| cycle.address.clone());
        let launch = self.plan_launch(cycle.as_ref()).map_err(Error::Launch)?;
        let prompt = match (&journal, &cycle) {
            (Some(journal), Some(cycle)) => self
                .commit(journal, cycle, &launch)
                .await
                .inspect_err(give_up_prompt)
                .unwrap_or_default(),
            _ => None,
        };
        let with = if prompt.is_some() { "with" } else { "without" };
        self.record.leaves_prompt = prompt.is_none();
        let child = self
            .terminal
            .start(&launch, prompt)
            .doing(|| format!("start {}", launch.program.display()))?;
        self.record.agent = Some(child);
        pause_point::reach(&self.paths, "launcher-started").await;
        if let Some(journal) = journal {
            let command = self
                .plan
                .binding
                .summary_with_redactor(Some(&launch), &self.redactor)
                .command
                .unwrap_or_default();
            let message = format!(
                "started the agent as pid {}, {with} its prompt: {command}",
                child.pid
            );
            // The agent is running, and a failure to say so must not stop us from attending to it.
            let _ = journal
                .set_launch(
                    id,
                    &self.record,
                    NewEvent::new(&self.redactor, Level::Info, &message),
                )
                .await;
            Plan::wake(&self.paths, id);
            // We may now wait for days, and need no connection for that.
            journal.close().await;
        }
        let _ = self.starting.unlock();
        Ok((child, launch))
    }

    /// Reports to the journal, and sees every earlier agent dead.
    async fn begin(&mut self, journal: &Journal) -> Result<Cycle> {
        pause_point::reach(&self.paths, "launcher-begun").await;
        let cycle = journal
            .cycle(self.id)
            .await?
            .ok_or_else(|| self.missing_cycle())?;
        if self.record.starts == 1 {
            let earlier = cycle.launch.clone().unwrap_or_default();
            self.record = LaunchRecord {
                starts: earlier.starts + 1,
                finished: None,
                ..earlier
            };
            let message = format!("the launcher is pid {}", std::process::id());
            journal
                .set_launch(
                    self.id,
                    &self.record,
                    NewEvent::new(&self.redactor, Level::Info, &message),
                )
                .await?;
        }
        if self.stop_old_agent(&cycle.seen_permission_mode).await {
            let message = format!(
                "the old agent had not stopped after {} s, and was killed",
                STOP_LIMIT.as_secs()
            );
            journal
                .log(
                    Some(self.id),
                    NewEvent::new(&self.redactor, Level::Warn, &message),
                )
                .await?;
        }
        Ok(cycle)
    }

    fn missing_cycle(&self) -> Error {
        Error::Launch(format!("the journal has no cycle {}", self.id))
    }

    fn plan_launch(&self, cycle: Option<&Cycle>) -> Result<Launch, String> {
        let binding = &self.plan.binding;
        binding.check_starter(Privileges::own())?;
        let mut launch = binding
            .kind
            .adapter()
            .launch(binding, self.record.mode.as_deref())?;
        if std::fs::read_dir(&launch.cwd)
            .is_err_and(|error| error.raw_os_error() == Some(libc::EPERM))
        {
            return Err(format!(
                "a privacy setting keeps this pane out of {}; allow that folder for the app that started the multiplexer",
                launch.cwd.display()
            ));
        }
        if let Some(program) = &self.unwrapped {
            launch.program.clone_from(program);
        }
        apply_pane_env(&mut launch, binding, cycle);
        Ok(launch)
    }

    /// Races any abort. Returns the prompt, if the agent is to start with it.
    async fn commit(
        &mut self,
        journal: &Journal,
        cycle: &Cycle,
        launch: &Launch,
    ) -> Result<Option<PipeReader>> {
        let prompt = message::compose(self.id, &self.plan, &cycle.spec, &cycle.progress);
        let may_pipe = self.plan.allows_pipe && !cycle.progress.by_typing;
        let pipe = prompt
            .filter(|_| may_pipe)
            .and_then(|prompt| prompt_pipe::containing(&prompt, self.plan.binding.kind, launch));
        // On record before the start, so that the watchdog knows even if we die right after it.
        self.record.leaves_prompt = pipe.is_none();
        pause_point::reach(&self.paths, "launcher-before-commit").await;
        let cycle = journal
            .commit_to_deliver(self.id, Some(&self.record))
            .await?;
        let cycle = cycle.ok_or_else(|| self.missing_cycle())?;
        pause_point::reach(&self.paths, "launcher-after-commit").await;
        let proof = self.proof(&cycle)?;
        let carried = cycle.ended_at.is_none()
            && launch::carries_prompt(
                &cycle.spec,
                &cycle.progress,
                cycle.commit_state,
                &proof,
                clock::now(),
            );
        Ok(pipe.filter(|_| carried))
    }

    /// Stops an agent that has more power than the old one had. True if it gets another try, without its wrapper.
    async fn stop_widened(&mut self, child: ProcessId, widened: Widened) -> Result<bool> {
        // Together, since a wrapper may wait for its agent, or start another.
        tokio::join!(child.stop(), widened.agent.stop());
        self.wait_for_exit(child)?;
        let tries_again = self.unwrapped.is_none() && widened.unwrapped.is_some();
        self.unwrapped = widened.unwrapped;
        let message = if tries_again {
            format!(
                "its wrapper started the agent {}, so it is started again without that",
                widened.how
            )
        } else {
            launch::stopped_for_widening(&widened.how)
        };
        terminal::say(&message);
        self.record.finished = (!tries_again).then(|| self.redactor.redact(&message));
        let journal = Journal::open(&self.paths.journal()).await?;
        journal
            .set_launch(
                self.id,
                &self.record,
                NewEvent::new(&self.redactor, Level::Warn, &message),
            )
            .await?;
        Plan::wake(&self.paths, self.id);
        self.starting
            .lock()
            .doing(|| "lock the cycle's folder".into())?;
        Ok(tries_again)
    }

    /// Two agents on one conversation would fork it. True if one had to be killed.
    async fn stop_old_agent(&mut self, seen_permission_mode: &SeenPermissionMode) -> bool {
        let mut killed = false;
        for old in self
            .plan
            .binding
            .process
            .into_iter()
            .chain(self.record.agent)
        {
            killed |= old.stop().await;
        }
        let binding = &self.plan.binding;
        let known = self.plan.mode.clone().filter(|_| binding.process.is_none());
        self.record.mode.get_or_insert_with(|| {
            known.unwrap_or_else(|| {
                binding
                    .kind
                    .adapter()
                    .mode_after_stop(binding, seen_permission_mode)
            })
        });
        killed
    }

    fn proof(&self, cycle: &Cycle) -> Result<Proof> {
        let mut prover = Prover::new(self.id, &self.plan, &cycle.spec, &cycle.progress);
        let expected = || message::compose(self.id, &self.plan, &cycle.spec, &cycle.progress);
        Ok(prover
            .catch_up(None, expected)
            .doing(|| "read the transcript".into())?)
    }

    /// Returns once the multiplexer reports the line, and so what the agent printed before it.
    async fn say_and_see(&self, line: &str) {
        terminal::say(line);
        let (Some(pane), began) = (&self.pane, Instant::now()) else {
            return;
        };
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        while began.elapsed() < SHOWN_WITHIN
            && pane
                .handle()
                .capture()
                .await
                .is_ok_and(|look| !squeezed(&look.screen.excerpt()).contains(&squeezed(line)))
        {
            tokio::time::sleep(SHOWN_WITHIN / 20).await;
        }
    }

    /// Journals the exit, and says whether the agent gets another try. `None` if the cycle is over.
    async fn after_exit(&mut self, how: &str, exit: launch::Exit) -> Result<Option<bool>> {
        let journal = Journal::open(&self.paths.journal()).await?;
        let Some(cycle) = journal.cycle(self.id).await? else {
            return Ok(None);
        };
        if cycle.ended_at.is_some() {
            // The watchdog's signal is no person's wish to leave.
            return Ok(cycle.progress.widened.map(|_| false));
        }
        let again = launch::relaunches(&cycle.spec, cycle.state, &self.proof(&cycle)?, exit);
        let message = match again {
            true => format!("{how} during start-up; starting it again"),
            false if exit.starts >= launch::MAX_STARTS => {
                format!("{how}, at the last of {} starts", exit.starts)
            }
            false => format!("{how}, and is not started again"),
        };
        self.record.finished = (!again).then(|| self.redactor.redact(&message));
        let shown = cycle
            .address
            .handle()
            .capture()
            .await
            .map(|look| look.screen.excerpt())
            .unwrap_or_default();
        journal
            .set_launch(
                self.id,
                &self.record,
                NewEvent::new(&self.redactor, Level::Warn, &message).excerpt(&shown),
            )
            .await?;
        Plan::wake(&self.paths, self.id);
        self.starting
            .lock()
            .doing(|| "lock the cycle's folder".into())?;
        Ok(Some(again))
    }

    fn show_resume_command(self) {
        match self.crashed {
            // The plan has the flags whole.
            Some(CrashedAgent {
                binding: Binding { session_id, .. },
                mode,
            }) => crashed::offer_resume(
                &Binding {
                    process: None,
                    session_id,
                    ..self.plan.binding
                },
                mode.as_deref(),
            ),
            None => crashed::offer_resume(&self.plan.binding, self.record.mode.as_deref()),
        }
    }
}

/// A clean exit, or one on a signal that somebody sent to end it.
fn is_deliberate(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    status.success() || matches!(signal, Some(libc::SIGHUP | libc::SIGINT | libc::SIGTERM))
}

/// Gives the agent what the multiplexer gave this process: the pane is a new one in all but name.
fn apply_pane_env(launch: &mut Launch, binding: &Binding, cycle: Option<&Cycle>) {
    let given = own_environment();
    if binding.borrowed_env {
        let harmless = given
            .clone()
            .into_iter()
            .filter(|(name, _)| !binding.kind.is_credential(name) && binding.may_have_had(name));
        launch.env = harmless.chain(std::mem::take(&mut launch.env)).collect();
    }
    if let Some(cycle) = cycle {
        cycle
            .address
            .handle()
            .renew_environment(&mut launch.env, &given);
    }
    binding.kind.adapter().adapt_to_pane(launch, binding);
}
