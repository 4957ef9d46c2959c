//! What a respawn starts in the pane. It brings the agent back, and needs no watchdog to do so.

mod remains;
mod respawn;
mod terminal;

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use selfcycle_cycle::{Proof, launch};

use self::remains::Remains;
pub(crate) use self::respawn::command;
use self::respawn::shell;
use self::terminal::Terminal;
use crate::agent::{Binding, Launch, Prover, Sighting};
use crate::error::Doing;
use crate::journal::{Cycle, Entry, Journal, LaunchRecord, Level};
use crate::mux::Address;
use crate::plan::Plan;
use crate::process::{ProcessId, own_environment};
use crate::redact::Redactor;
use crate::{Error, Paths, Result, clock, log, message, pause_point};

/// The hidden subcommand that calls [`main`], with the state folder and the cycle's id.
pub const COMMAND: &str = "launch";

/// A stop takes 20-250 ms, and more while the agent's own exit hooks run.
const STOP_LIMIT: Duration = Duration::from_secs(15);
const LOOK_SOON: Duration = Duration::from_millis(1);
const LOOK_LATER: Duration = Duration::from_millis(20);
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
        tracing::warn!("[{id}] a launcher was killed, and another waits beside agent {}", orphan.pid);
        terminal.outwait(orphan);
        if let Some(Remains { binding, mode }) = runtime.block_on(remains::note(&paths, orphan, false)) {
            terminal.reset();
            remains::offer_resume(&binding, mode.as_deref());
        }
        return Ok(());
    }
    let (Ok(starting), Ok(plan)) = (starting, Plan::load(&paths, id)) else {
        return runtime.block_on(explain_rerun(&paths, id));
    };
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
        remains: None,
    };
    let outcome = runtime.block_on(launcher.bring_back());
    if !matches!(outcome, Ok(Parting::Deliberate)) {
        launcher.show_resume_command();
    }
    outcome.map(drop)
}

/// The multiplexer remembers the pane's command, and may run it again long after the cycle.
async fn explain_rerun(paths: &Paths, id: &str) -> Result<()> {
    terminal::say(&format!("cycle {id} is over, so nothing was started or sent."));
    if let Some(Cycle { binding, .. }) = Journal::open(&paths.journal()).await?.cycle(id).await? {
        terminal::offer_resume(&binding.cwd, &binding.command.unwrap_or(binding.session_id));
    }
    Ok(())
}

enum Parting {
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
    remains: Option<Remains>,
}

impl Launcher<'_> {
    async fn bring_back(&mut self) -> Result<Parting> {
        loop {
            let began = Instant::now();
            let status = match self.start().await {
                Ok(agent) => self.terminal.attend(agent, &shell(&self.plan.binding), &self.plan.binding.cwd),
                Err(error) => Err(error),
            };
            // Another respawn has taken the pane, and what follows is its business.
            if self.terminal.is_gone() {
                return Ok(Parting::Deliberate);
            }
            let signalled = status.as_ref().is_ok_and(|status| status.signal().is_some());
            if let Some(agent) = self.record.agent.filter(|_| signalled) {
                self.remains = remains::note(&self.paths, agent, true).await.or(self.remains.take());
                self.terminal.reset();
            }
            let deliberate = status.as_ref().is_ok_and(|status| is_deliberate(*status));
            let how = status
                .map_or_else(|error| error.to_string(), |status| format!("the agent ended with {status}"));
            let exit = launch::Exit { deliberate, ran_for: began.elapsed(), starts: self.record.starts };
            if !deliberate {
                self.say_and_see(&format!("{how} (start {})", self.record.starts)).await;
            }
            match self.after_exit(&how, exit).await? {
                Some(true) => {}
                None if deliberate => return Ok(Parting::Deliberate),
                Some(false) | None => return Ok(Parting::Failed),
            }
        }
    }

    /// Starts the agent, with its prompt if the journal allows, and without it if the journal fails.
    async fn start(&mut self) -> Result<ProcessId> {
        self.record.starts += 1;
        let journal = Journal::open(&self.paths.journal()).await;
        let committed = match &journal {
            Ok(journal) => self.commit(journal).await,
            Err(error) => Err(Error::Launch(error.to_string())),
        };
        let (cycle, prompt) = match committed {
            Ok((cycle, prompt)) => (Some(cycle), prompt),
            Err(error) => {
                tracing::error!("[{}] starting the agent with no prompt: {error}", self.id);
                self.see_off(&Sighting::default()).await;
                (None, None)
            }
        };
        self.pane = cycle.as_ref().map(|cycle| cycle.address.clone());
        let binding = &self.plan.binding;
        let planned = binding.kind.adapter().launch(binding, self.record.mode.as_deref(), prompt.as_deref());
        let mut launch = planned.map_err(Error::Launch)?;
        move_in(&mut launch, binding, cycle.as_ref());
        let agent = self.terminal.start(&launch).doing(|| format!("start {}", launch.program.display()))?;
        self.record.agent = Some(agent);
        pause_point::reach(&self.paths, "launcher-started").await;
        if let Ok(journal) = journal {
            launch.args.truncate(launch.args.len() - if prompt.is_some() { 2 } else { 0 });
            let message = format!(
                "started the agent as pid {}, {} its prompt: {}",
                agent.pid,
                if prompt.is_some() { "with" } else { "without" },
                binding.summary(Some(&launch)).command.unwrap_or_default(),
            );
            // The agent is running, and a failure to say so must not stop us from attending to it.
            let _ = journal
                .set_launch(self.id, &self.record, Entry::new(&self.redactor, Level::Info, &message))
                .await;
            Plan::ring(&self.paths, self.id);
            // We may now wait for days, and need no connection for that.
            journal.close().await;
        }
        let _ = self.starting.unlock();
        Ok(agent)
    }

    /// Sees every earlier agent dead, then races any abort. Returns the prompt if it is to go.
    async fn commit(&mut self, journal: &Journal) -> Result<(Cycle, Option<String>)> {
        let id = self.id;
        let missing = || Error::Launch(format!("the journal has no cycle {id}"));
        pause_point::reach(&self.paths, "launcher-begun").await;
        let cycle = journal.cycle(self.id).await?.ok_or_else(missing)?;
        if self.record.starts == 1 {
            let earlier = cycle.launch.unwrap_or_default();
            self.record = LaunchRecord { starts: earlier.starts + 1, finished: None, ..earlier };
            let message = format!("the launcher is pid {}", std::process::id());
            journal
                .set_launch(self.id, &self.record, Entry::new(&self.redactor, Level::Info, &message))
                .await?;
        }
        if self.see_off(&cycle.sighting).await {
            let message =
                format!("the old agent had not stopped after {} s, and was killed", STOP_LIMIT.as_secs());
            journal.log(Some(self.id), Entry::new(&self.redactor, Level::Warn, &message)).await?;
        }
        pause_point::reach(&self.paths, "launcher-before-commit").await;
        let cycle = journal.commit_to_deliver(self.id, Some(&self.record)).await?.ok_or_else(missing)?;
        pause_point::reach(&self.paths, "launcher-after-commit").await;
        let carried = cycle.ended_at.is_none()
            && launch::carries_prompt(
                &cycle.spec,
                &cycle.progress,
                cycle.gate,
                &self.proof(&cycle)?,
                clock::now(),
            );
        let prompt = message::compose(self.id, &self.plan, &cycle.spec, &cycle.progress)
            .filter(|prompt| carried && prompt.len() < message::LONGEST_ARGUMENT);
        Ok((cycle, prompt))
    }

    /// Two agents on one conversation would fork it. True if one had to be killed.
    async fn see_off(&mut self, sighting: &Sighting) -> bool {
        let mut killed = false;
        for old in self.plan.binding.process.into_iter().chain(self.record.agent) {
            old.signal(Signal::TERM);
            old.signal(Signal::CONT);
            let began = Instant::now();
            while old.is_alive() {
                if began.elapsed() >= STOP_LIMIT {
                    old.signal(Signal::KILL);
                    killed = true;
                }
                tokio::time::sleep((began.elapsed() / 20).clamp(LOOK_SOON, LOOK_LATER)).await;
            }
        }
        let binding = &self.plan.binding;
        let known = self.plan.mode.clone().filter(|_| binding.process.is_none());
        self.record.mode.get_or_insert_with(|| {
            known.unwrap_or_else(|| binding.kind.adapter().mode_after_stop(binding, sighting))
        });
        killed
    }

    fn proof(&self, cycle: &Cycle) -> Result<Proof> {
        let mut prover = Prover::new(self.id, &self.plan, &cycle.spec, &cycle.progress);
        let expected = || message::compose(self.id, &self.plan, &cycle.spec, &cycle.progress);
        prover.catch_up(None, expected).doing(|| "read the transcript".into())
    }

    /// Returns once the multiplexer reports the line, and so what the agent printed before it.
    async fn say_and_see(&self, line: &str) {
        terminal::say(line);
        let (Some(pane), began) = (&self.pane, Instant::now()) else { return };
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        while began.elapsed() < SHOWN_WITHIN
            && pane
                .mux()
                .look()
                .await
                .is_ok_and(|look| !squeezed(&look.screen.excerpt()).contains(&squeezed(line)))
        {
            tokio::time::sleep(SHOWN_WITHIN / 20).await;
        }
    }

    /// Journals the exit, and says whether the agent gets another try. `None` if the cycle is over.
    async fn after_exit(&mut self, how: &str, exit: launch::Exit) -> Result<Option<bool>> {
        let journal = Journal::open(&self.paths.journal()).await?;
        let Some(cycle) = journal.cycle(self.id).await?.filter(|cycle| cycle.ended_at.is_none()) else {
            return Ok(None);
        };
        let again = launch::relaunches(&cycle.spec, cycle.state, &self.proof(&cycle)?, exit);
        let message = match again {
            true => format!("{how} during start-up; starting it again"),
            false if exit.starts >= launch::MAX_STARTS => {
                format!("{how}, at the last of {} starts", exit.starts)
            }
            false => format!("{how}, and is not started again"),
        };
        self.record.finished = (!again).then(|| self.redactor.redact(&message));
        let shown = cycle.address.mux().look().await.map(|look| look.screen.excerpt()).unwrap_or_default();
        journal
            .set_launch(
                self.id,
                &self.record,
                Entry::new(&self.redactor, Level::Warn, &message).excerpt(&shown),
            )
            .await?;
        Plan::ring(&self.paths, self.id);
        self.starting.lock().doing(|| "lock the cycle's folder".into())?;
        Ok(Some(again))
    }

    fn show_resume_command(self) {
        match self.remains {
            // The plan has the flags whole.
            Some(Remains { binding: Binding { session_id, .. }, mode }) => remains::offer_resume(
                &Binding { process: None, session_id, ..self.plan.binding },
                mode.as_deref(),
            ),
            None => remains::offer_resume(&self.plan.binding, self.record.mode.as_deref()),
        }
    }
}

/// A clean exit, or one on a signal that somebody sent to end it.
fn is_deliberate(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    status.success() || matches!(signal, Some(libc::SIGHUP | libc::SIGINT | libc::SIGTERM))
}

/// Gives the agent what the multiplexer gave this process: the pane is a new one in all but name.
fn move_in(launch: &mut Launch, binding: &Binding, cycle: Option<&Cycle>) {
    let given = own_environment();
    if binding.borrowed_env {
        let harmless = given.clone().into_iter().filter(|(name, _)| !binding.kind.is_credential(name));
        launch.env = harmless.chain(std::mem::take(&mut launch.env)).collect();
    }
    if let Some(cycle) = cycle {
        cycle.address.mux().renew(&mut launch.env, &given);
    }
    binding.kind.adapter().settle(launch, binding);
}
