//! One start of the agent: see the old process dead, commit to deliver, and start the new process.

use std::fs::File;
use std::io::PipeReader;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_agent::{Launch, SeenPermissionMode};
use selfcycle_cycle::{CommitState, CycleId, CycleMode, Proof, launch};
use selfcycle_mux::Address;
use selfcycle_store::Plan;
use selfcycle_store::journal::{Cycle, Journal, LaunchRecord, Level, NewEvent};
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{ProcessId, STOP_LIMIT};
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, lock, pause_point};

use super::prompt_pipe;
use super::terminal::Terminal;
use crate::run::prompt_text;
use crate::run::proof::Prover;
use crate::{Error, Result};
use selfcycle_agent::{Binding, Description, Restart, Worker};
use selfcycle_store::RestartFiles;
use selfcycle_system::process::{Limits, os_text};
use std::time::Instant;

/// The start lock's holder only has to see the old agent dead, which takes `STOP_LIMIT` at most.
const START_LOCK_LIMIT: Duration = Duration::from_secs(60);

/// A wrapper's clean-up takes some milliseconds. One that ignores the hang-up is not waited for longer.
const WRAPPERS_END_WITHIN: Duration = Duration::from_secs(3);
pub struct Starter {
    pub paths: Paths,
    pub id: CycleId,
    pub plan: Plan,
    pub description: Description,
    pub redactor: Redactor,
    pub terminal: Terminal,
    pub record: LaunchRecord,
    /// The pane that we run in, if the journal could tell us.
    pub pane: Option<Address>,
    /// The program to start in place of the installed program: the agent's own, once its wrapper has
    /// been seen to widen the agent's permissions, or the old version in a rollback.
    pub unwrapped_program: Option<PathBuf>,
    /// Held from before each start until that start is on record. A new agent inherits the lock
    /// until it has taken the terminal. So a launcher that replaces a killed one never meets a
    /// half-started agent.
    pub start_lock: File,
}

pub async fn wait_for_start_lock(start_lock: &File) -> Result<()> {
    Ok(lock::wait_for(start_lock, START_LOCK_LIMIT)
        .await
        .doing(|| "lock the cycle's folder".into())?)
}

impl Starter {
    pub fn new(
        paths: Paths,
        id: CycleId,
        plan: Plan,
        description: Description,
        terminal: Terminal,
        start_lock: File,
    ) -> Starter {
        Starter {
            paths,
            id,
            redactor: plan.redactor(),
            plan,
            description,
            terminal,
            record: LaunchRecord::default(),
            pane: None,
            unwrapped_program: None,
            start_lock,
        }
    }

    /// Starts the agent. If the journal fails, the agent still starts, but without its prompt.
    pub async fn start(&mut self) -> Result<(ProcessId, Launch)> {
        self.record.starts += 1;
        let id = self.id.clone();
        let give_up_prompt =
            |error: &Error| tracing::error!("[{id}] starting the agent with no prompt: {error}");
        let journalled = self
            .report_to_journal()
            .await
            .inspect_err(give_up_prompt)
            .ok();
        let cycle = journalled.as_ref().map(|(_, cycle)| cycle);
        if cycle.is_none() {
            self.stop_old_agent(&SeenPermissionMode::default()).await;
        }
        // Another tool may have reopened a lost agent's conversation since the watchdog looked.
        if self.plan.binding.process.is_none()
            && let Some(why) = self.plan.binding.open_elsewhere()
        {
            return Err(Error::Launch(why));
        }
        // An earlier launcher of this cycle may have rolled back.
        if self.record.rollback.is_some() && self.unwrapped_program.is_none() {
            self.unwrapped_program = self.find_previous_program().await;
        }
        self.choose_conversation(journalled.as_ref()).await;
        let mut launch = self.plan_launch().map_err(Error::Launch)?;
        let adapter = self.plan.binding.kind.adapter();
        let prepared = adapter.before_start(&launch, &self.plan.binding);
        prepared.doing(|| "prepare the agent's conversation".into())?;
        if let Some((journal, cycle)) = &journalled
            && cycle.spec.mode == CycleMode::Park
            && cycle.is_open()
            && self.record.agent.is_none()
            && let Some(committed) = journal
                .commit_to_deliver(&self.id, None)
                .await
                .ok()
                .flatten()
            && committed.commit_state == CommitState::Committed
            && let Err(error) = self.park(journal, cycle, &launch).await
        {
            tracing::error!("[{id}] {error}");
        }
        self.save_restart(&launch);
        // A multiplexer's wrapper would take the old program for the person's choice, at every later restart.
        if self.record.rollback.is_none() {
            adapter.adapt_to_pane(&mut launch, &self.plan.binding);
        }
        let mut prompt = None;
        if let Some((journal, cycle)) = &journalled {
            prompt = self
                .commit(journal, cycle, &launch)
                .await
                .inspect_err(give_up_prompt)
                .unwrap_or_default();
        }

        self.record.leaves_prompt = prompt.is_none();
        let child = self
            .terminal
            .start(&launch, prompt)
            .doing(|| format!("start {}", launch.program.display()))?;
        self.record.agent = Some(child);
        pause_point::reach(&self.paths, "launcher-started").await;
        if let Some((journal, cycle)) = journalled {
            // The agent is running. A failure to record that must not keep us from looking after
            // it.
            let _ = self.record_start(&journal, child, &launch).await;
            // A cycle that was retired while its respawn was queued kept its plan only for this
            // start.
            if !cycle.is_open() {
                Plan::discard(&self.paths, &self.id);
            }
            // We may now wait for days, and need no connection for that.
            journal.close().await;
        }
        let _ = self.start_lock.unlock();
        Ok((child, launch))
    }

    /// Writes our record to the journal, and wakes the watchdog.
    pub async fn save_record(&self, journal: &Journal, event: NewEvent<'_>) -> Result<()> {
        journal.set_launch(&self.id, &self.record, event).await?;
        Plan::wake(&self.paths, &self.id);
        Ok(())
    }

    /// What the transcript says of the cycle's prompt now.
    pub fn proof(&self, cycle: &Cycle) -> Result<Proof> {
        // The watchdog may not have heard yet that a hand-off was undone.
        let mut progress = cycle.progress.clone();
        progress
            .notes
            .undone_change
            .clone_from(&self.record.undone_change);
        let mut prover = Prover::new(&self.id, &self.plan, &cycle.spec, &progress);
        prover.catch_up(None, || self.prompt(cycle))
    }

    fn prompt(&self, cycle: &Cycle) -> Option<String> {
        prompt_text::compose(&self.id, &self.plan, &cycle.spec, &cycle.progress)
    }

    fn missing_cycle(&self) -> Error {
        Error::Launch(format!("the journal has no cycle {}", self.id))
    }

    /// Records that a launcher is at work, and then sees every earlier agent process dead.
    async fn report_to_journal(&mut self) -> Result<(Journal, Cycle)> {
        let journal = Journal::open(&self.paths.journal()).await?;
        pause_point::reach(&self.paths, "launcher-begun").await;
        let cycle = journal
            .cycle(&self.id)
            .await?
            .ok_or_else(|| self.missing_cycle())?;
        self.pane = Some(cycle.address.clone());
        if self.record.starts == 1 {
            // Before the record, so that the watchdog respawns again if this ends us.
            if let Err(error) = cycle.address.handle().finish_respawn().await {
                tracing::warn!("[{}] the respawn could not be finished: {error}", self.id);
            }
            // An earlier launcher of this cycle may have been killed.
            let earlier = cycle.launch.clone().unwrap_or_default();
            self.record = LaunchRecord {
                starts: earlier.starts + 1,
                finished: None,
                ..earlier
            };
            let event = NewEvent::plain(
                Level::Info,
                &format!("the launcher is pid {}", std::process::id()),
            );
            journal.set_launch(&self.id, &self.record, event).await?;
        }
        if self.stop_old_agent(&cycle.seen_permission_mode).await {
            let message = format!(
                "the old agent had not stopped after {} s, and was killed",
                STOP_LIMIT.as_secs()
            );
            journal
                .log(Some(&self.id), NewEvent::plain(Level::Warn, &message))
                .await?;
        }
        Ok((journal, cycle))
    }

    /// Two agents on one conversation would fork it. Returns true if a process had to be killed.
    async fn stop_old_agent(&mut self, seen: &SeenPermissionMode) -> bool {
        let binding = &self.plan.binding;
        let mut was_killed = false;
        for old in binding.process.into_iter().chain(self.record.agent) {
            was_killed |= old.stop().await;
        }
        if let Some(worker) = &binding.worker {
            was_killed |= stop_worker(worker, binding).await;
        }
        self.wait_for_wrappers().await;
        if let Some(pane) = &self.pane {
            pane.handle().end_replaced_terminal().await;
        }
        binding.kind.adapter().after_stop(binding);
        // Only now, because an agent records its permission mode as it exits.
        self.record.permission_mode.get_or_insert_with(|| {
            match (&self.plan.permission_mode, binding.process) {
                (Some(mode_when_lost), None) => mode_when_lost.clone(),
                _ => binding.kind.adapter().mode_after_stop(binding, seen),
            }
        });
        was_killed
    }

    /// The old wrappers may yet remove a file that the new agent needs, or hold a helper's port.
    async fn wait_for_wrappers(&self) {
        let Description {
            wrappers,
            helpers,
            files,
            ..
        } = &self.description;
        if helpers.is_empty() && files.is_empty() {
            return;
        }
        let ending = || {
            wrappers
                .iter()
                .chain(helpers.iter().map(|helper| &helper.process))
        };
        let began = Instant::now();
        while ending().any(|process| process.is_alive()) && began.elapsed() < WRAPPERS_END_WITHIN {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Tells the watchdog what to compare the new agent with. Without that, the cycle cannot be done.
    fn save_restart(&self, launch: &Launch) {
        let mode = self.plan.binding.kind.adapter().mode_at_start(launch);
        let restart = Restart {
            launch: launch.clone(),
            change: self.change(),
            permission_mode: mode
                .or(self.record.permission_mode.clone())
                .unwrap_or_default(),
            starter_limits: Limits::of(std::process::id() as i32),
        };
        if let Err(error) = RestartFiles::of(&self.paths, &self.id).save_restart(&restart) {
            tracing::warn!("[{}] {error}", self.id);
        }
    }

    /// Commits to deliver, unless an abort came first. Returns the prompt if the agent is to start
    /// with it.
    async fn commit(
        &mut self,
        journal: &Journal,
        cycle: &Cycle,
        launch: &Launch,
    ) -> Result<Option<PipeReader>> {
        let mut pipe = None;
        if self.plan.allows_pipe
            && !cycle.progress.is_typed()
            // Only the watchdog's text says what was undone.
            && self.record.undone_change.is_none()
            && self.record.rollback.is_none()
            && let Some(prompt) = self.prompt(cycle)
        {
            pipe = prompt_pipe::containing(&prompt, self.plan.binding.kind, launch);
        }
        // Recorded before the start, so that the watchdog knows even if we die right after the
        // start.
        self.record.leaves_prompt = pipe.is_none();
        pause_point::reach(&self.paths, "launcher-before-commit").await;
        let cycle = journal
            .commit_to_deliver(&self.id, Some(&self.record))
            .await?
            .ok_or_else(|| self.missing_cycle())?;
        pause_point::reach(&self.paths, "launcher-after-commit").await;
        let proof = self.proof(&cycle)?;
        let gives_prompt = cycle.is_open()
            && launch::carries_prompt(
                &cycle.spec,
                &cycle.progress,
                cycle.commit_state,
                &proof,
                clock::now(),
            );
        Ok(if gives_prompt { pipe } else { None })
    }

    async fn record_start(
        &self,
        journal: &Journal,
        child: ProcessId,
        launch: &Launch,
    ) -> Result<()> {
        let with = if self.record.leaves_prompt {
            "without"
        } else {
            "with"
        };
        let command = selfcycle_agent::shown_command(&launch.args, &self.redactor);
        let message = format!(
            "started the agent as pid {}, {with} its prompt: {command}",
            child.pid
        );
        self.save_record(
            journal,
            NewEvent::new(&self.redactor, Level::Info, &message),
        )
        .await
    }
}

/// A signal alone would not do, since the worker's own supervisor starts it again. Returns true if
/// the worker had to be killed.
async fn stop_worker(worker: &Worker, binding: &Binding) -> bool {
    if let Some(program) = worker.process.program() {
        let mut command = tokio::process::Command::new(program);
        command
            .args(&worker.stop_args)
            .env_clear()
            .envs(os_text::decode_environment(&binding.env));
        let _ = tokio::time::timeout(STOP_LIMIT, command.kill_on_drop(true).output()).await;
    }
    worker.process.stop().await
}
