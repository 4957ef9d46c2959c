//! The detached process that owns one cycle. It repeats four things: observe, decide, journal, act.

mod input_box;
mod narration;
mod observer;
mod preparation;
mod status_line;
mod users_check;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_agent::Change;
use selfcycle_cycle::comparison::differences;
use selfcycle_cycle::{
    Action, CommitState, CycleId, CycleState, Decision, Machine, PaneView, Time, When,
};
use selfcycle_mux as mux;
use selfcycle_mux::{Key, MuxError, Stroke};
use selfcycle_store::journal::{Cycle, CycleUpdate, Level, NewEvent};
use selfcycle_store::{Plan, RestartFiles, Store};
use selfcycle_system::paths::Paths;
use selfcycle_system::process::login;
use selfcycle_system::shell::shell_words;
use selfcycle_system::{Doing, clock, detach, log, pause_point};

use self::observer::{DetailedObservation, Observer};
use self::status_line::StatusLine;
use super::spawner::{self, Program};
use super::{history, launcher, pane_notice, retirement, runtime, server_notice, sweep_slots};
use crate::fleet::remembering;
use crate::{Error, Result};

/// An observation and a journal write take about 5 ms together. An older observation is checked
/// before we act.
const FRESH_FOR: Duration = Duration::from_millis(50);
const TIDY_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// `is_replacement` if an earlier watchdog of this cycle has died.
pub fn main(state: PathBuf, id: &CycleId, is_replacement: bool) -> Result<()> {
    let owner_lock = detach::inherit_lock().doing(|| "take over the cycle's lock".into())?;
    let program = Program::own()?;
    log::record_panics(format!("[{id}] the watchdog"));
    let paths = Paths::with_state(state)?;
    let guard = program.guard(&paths);
    let outcome = runtime()?.block_on(async {
        let store = Store::open(paths).await?;
        let watched = match watch(&store, &program, id, is_replacement).await {
            // A replacement would fail on the same file.
            Err(error @ Error::Io { .. }) => {
                retirement::retire(&store, id, &error.to_string()).await
            }
            watched => watched,
        };
        // Any error that is left is the journal's. The cycle stays open for recovery.
        watched.inspect_err(|error| tracing::error!("[{id}] the watchdog stopped: {error}"))?;
        drop(owner_lock);
        tidy_pane(&history::require_cycle(&store.journal, id).await?).await;
        Ok(())
    });
    spawner::dismiss(guard);
    outcome
}

/// Keeps trying for a while. A cycle can end while its multiplexer is away, and its status line would
/// then stay for good.
async fn tidy_pane(cycle: &Cycle) {
    let pane = cycle.address.handle();
    let tidy = async || {
        pane.clear_status(&cycle.id).await?;
        if cycle.launch.is_some() {
            pane.restore_position().await?;
        }
        Ok(())
    };
    let began = Instant::now();
    while matches!(tidy().await, Err(MuxError::Unresponsive(_)))
        && began.elapsed() < cycle.spec.limits.box_wait
    {
        tokio::time::sleep(TIDY_RETRY_INTERVAL).await;
    }
}

async fn watch(store: &Store, program: &Program, id: &CycleId, is_replacement: bool) -> Result<()> {
    let cycle = history::require_cycle(&store.journal, id).await?;
    let plan = match Plan::load(&store.paths, id) {
        Ok(plan) => plan,
        Err(error) => {
            return retirement::retire(store, id, &format!("the cycle lost its plan: {error}"))
                .await;
        }
    };
    mux::adopt_credentials(&plan.credentials);
    if plan.binding.borrowed_env {
        login::pin(&plan.binding.env);
    }
    let profile = plan.binding.kind.adapter().profile();
    let mut watchdog = Watchdog {
        store,
        program,
        machine: Machine::new(cycle.spec.clone(), profile, cycle.progress.clone()),
        observer: Observer::new(store, program, &cycle, plan, is_replacement),
        status_line: StatusLine::default(),
        last_hold: None,
        last_observed_at: clock::now(),
    };
    if !is_replacement && !cycle.progress.is_typed() {
        watchdog.observer.take_sweep_slot(&cycle).await?;
    }

    let outcome = watchdog.run(id).await;
    // With the journal gone, the plan is needed only by a respawn that may be on its way.
    let journal_is_gone = matches!(
        outcome,
        Err(Error::Store(selfcycle_store::Error::JournalReplaced))
    );
    if outcome.is_ok() || (journal_is_gone && watchdog.machine.progress().respawns == 0) {
        Plan::discard(&store.paths, id);
    }
    outcome
}

struct Watchdog<'a> {
    store: &'a Store,
    program: &'a Program,
    machine: Machine,
    observer: Observer<'a>,
    status_line: StatusLine,
    /// The last observation, if it led to a hold.
    last_hold: Option<DetailedObservation>,
    last_observed_at: Time,
}

impl Watchdog<'_> {
    async fn run(&mut self, id: &CycleId) -> Result<()> {
        loop {
            let cycle = history::require_cycle(&self.store.journal, id).await?;
            if !cycle.is_open() || self.step(&cycle).await?.is_break() {
                return Ok(());
            }
        }
    }

    /// Breaks once the cycle has ended.
    async fn step(&mut self, cycle: &Cycle) -> Result<ControlFlow<()>> {
        let seen = self.observe(cycle).await?;
        let decision = self.machine.decide(&seen.observation);
        let goes_on_waiting = matches!(decision.action, Action::Wait(_))
            && decision.state == cycle.state
            && decision.waiting_for == cycle.progress.waiting_for;
        if seen.is_from_cached_capture && !goes_on_waiting {
            self.machine.retract();
            return Ok(ControlFlow::Continue(()));
        }
        let is_end = decision.action == Action::End;
        // Before the journal has the end, so that whoever waits for the end finds the new process
        // remembered.
        if seen.agent.is_some()
            && (is_end || seen.has_rebound)
            && let Err(error) =
                remembering::remember_agent_of(&self.store.journal, cycle, seen.root).await
        {
            tracing::warn!("[{}] the agent could not be remembered: {error}", cycle.id);
        }
        // Before the end too, so that a wait for the agent's work covers the notice.
        if is_end && let Some(loaded) = &self.machine.progress().loaded {
            let comparison = self.machine.progress().comparison.as_deref();
            // Such an agent has been given no prompt on purpose.
            let must_stay_idle =
                decision.state == CycleState::Aborted || comparison.and_then(differences).is_some();
            let mut failed = self.observer.failures_to_tell(cycle, loaded);
            failed.retain(|_| !must_stay_idle);
            let plan = &self.observer.plan;
            server_notice::replace(self.store, self.program, cycle, plan, &failed).await?;
        }
        let Some(reason) = self.journal_decision(cycle, &seen, &decision).await? else {
            return Ok(ControlFlow::Break(()));
        };
        if is_end {
            Plan::discard(&self.store.paths, &cycle.id);
        }

        pause_point::reach(&self.store.paths, &format!("before-{}", decision.action)).await;
        // A launcher would not find the cycle in a new journal.
        self.store.journal.still_in_place()?;
        if self
            .observation_is_stale(cycle, &seen, decision.action)
            .await?
        {
            self.retract(cycle, decision.action).await?;
            return Ok(ControlFlow::Continue(()));
        }
        self.act(cycle, &seen, &decision, &reason).await?;

        // A sweep reports the ends of all its cycles at once.
        let sweep_reports_it = cycle.spec.sweep.is_some() && decision.state.is_final();
        if decision.notify
            && !sweep_reports_it
            && !self.observer.plan.silenced.contains(&decision.state)
        {
            pane_notice::send_for_cycle(&self.store.paths, cycle, decision.state, &reason).await;
        }
        if decision.state != CycleState::Running && decision.action != Action::Queue {
            self.last_hold = Some(seen);
        }
        Ok(if is_end {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }

    async fn observe(&mut self, cycle: &Cycle) -> Result<DetailedObservation> {
        let seen = match self.last_hold.take() {
            Some(earlier) => {
                self.observer
                    .observe_during_hold(&earlier, cycle, &self.machine)
                    .await?
            }
            None => self.observer.observe(cycle, &self.machine).await?,
        };
        let now = seen.observation.now;
        self.machine.allow_for_jump(self.last_observed_at, now);
        self.last_observed_at = now;
        Ok(seen)
    }

    /// Journals the decision, unless it only repeats the last one.
    /// Returns the redacted reason, or `None` if another process has ended the cycle.
    async fn journal_decision(
        &self,
        cycle: &Cycle,
        seen: &DetailedObservation,
        decision: &Decision,
    ) -> Result<Option<String>> {
        let redactor = &self.observer.redactor;
        let progress = self.machine.progress();
        let update = CycleUpdate {
            state: decision.state,
            // A hold repeats its reason twice a second, and the stored reason is redacted already.
            reason: if decision.reason == cycle.reason {
                cycle.reason.clone()
            } else {
                redactor.redact(&decision.reason)
            },
            progress: progress.clone(),
            seen_permission_mode: seen.seen_permission_mode.clone(),
            binding: seen
                .new_binding
                .clone()
                .unwrap_or_else(|| cycle.binding.clone()),
            // Only at the end, since redacting a long prompt at every step would be slow.
            evidence: if decision.state.is_final() {
                self.observer.evidence()
            } else {
                None
            },
            releases_sweep_slot: cycle.has_sweep_slot
                && sweep_slots::releases_slot(decision.state, progress),
        };
        let events = narration::events(redactor, cycle, &update, seen, decision);
        if update != cycle.unchanged() || !events.is_empty() {
            if !self
                .store
                .journal
                .update_cycle(cycle, &update, &events)
                .await?
            {
                return Ok(None);
            }
            sweep_slots::wake_after_update(self.store, cycle, &update).await?;
        }
        Ok(Some(update.reason))
    }

    /// Whether the action must be skipped, because things changed while the journal was slow.
    async fn observation_is_stale(
        &mut self,
        cycle: &Cycle,
        seen: &DetailedObservation,
        action: Action,
    ) -> Result<bool> {
        // A cycle's first phase does not commit, so nothing else would keep its Enter from
        // following an abort.
        if matches!(action, Action::Submit | Action::Request)
            && cycle.commit_state == CommitState::Open
            && history::require_cycle(&self.store.journal, &cycle.id)
                .await?
                .commit_state
                == CommitState::Aborted
        {
            return Ok(true);
        }
        let depends_on_pane = match action {
            Action::Respawn => cycle.spec.when != When::Now && !cycle.proceed,
            Action::Select
            | Action::Confirm
            | Action::Type(_)
            | Action::Submit
            | Action::Erase
            | Action::Stop => true,
            // Each asks the daemon itself just before it acts.
            Action::Request | Action::RestartDaemon => false,
            Action::Wait(_) | Action::Queue | Action::Prepare | Action::Commit | Action::End => {
                false
            }
        };
        if !depends_on_pane || clock::now().since(seen.observation.now) < FRESH_FOR {
            return Ok(false);
        }
        let fresh = self.observer.observe(cycle, &self.machine).await?;
        Ok(!fresh.shows_the_same_as(seen, matches!(action, Action::Type(_))))
    }

    /// Takes back a journalled action that we know we did not perform, so that it uses up no try.
    async fn retract(&mut self, before: &Cycle, action: Action) -> Result<()> {
        self.machine.retract();
        let journalled = history::require_cycle(&self.store.journal, &before.id).await?;
        let update = CycleUpdate {
            progress: self.machine.progress().clone(),
            ..journalled.unchanged()
        };
        let event = NewEvent::plain(
            Level::Info,
            &format!("the pane changed before we could {action}, so we did not"),
        );
        self.store
            .journal
            .update_cycle(&journalled, &update, &[event])
            .await?;
        Ok(())
    }

    /// `reason` is the decision's reason, redacted.
    async fn act(
        &mut self,
        cycle: &Cycle,
        seen: &DetailedObservation,
        decision: &Decision,
        reason: &str,
    ) -> Result<()> {
        let action = decision.action;
        // Only before a wait, so that no call to the multiplexer comes between an observation and a
        // key.
        if matches!(action, Action::Wait(_))
            && !matches!(seen.observation.pane, PaneView::Unreachable(_))
        {
            self.status_line.show(cycle, decision.state, reason).await;
        }
        let sent = self.perform(cycle, seen, decision).await?;
        pause_point::reach(&self.store.paths, &format!("after-{action}")).await;
        if let Err(error) = sent {
            if matches!(action, Action::Type(_)) {
                self.machine.doubt_last_piece();
            }
            // We never send it again blindly. The next observation shows whether it took effect.
            let message = format!("the multiplexer did not confirm our {action}: {error}");
            self.store
                .journal
                .log(
                    Some(&cycle.id),
                    NewEvent::new(&self.observer.redactor, Level::Warn, &message),
                )
                .await?;
        }
        if action == Action::Respawn {
            self.status_line.show(cycle, decision.state, reason).await;
            self.observer.wait_for_startup(cycle).await?;
        }
        Ok(())
    }

    /// The outer error is the journal's, and stops the watchdog. The inner error is the
    /// multiplexer's, and does not.
    async fn perform(
        &mut self,
        cycle: &Cycle,
        seen: &DetailedObservation,
        decision: &Decision,
    ) -> Result<Result<(), MuxError>> {
        let pane = cycle.address.handle();
        let progress = self.machine.progress();
        let adapter = self.observer.plan.binding.kind.adapter();
        let mut sent = Ok(());
        match decision.action {
            Action::Wait(at_most) => {
                if progress.untouched() && decision.state != CycleState::Running {
                    self.observer.release_pane_lock();
                }
                if seen.is_from_cached_capture {
                    self.observer.wait_while_unchanged(cycle, at_most).await?;
                } else {
                    self.observer.wait(cycle, at_most).await?;
                }
            }
            Action::Queue => self.observer.wait_for_sweep_slot(cycle).await?,
            Action::Prepare => self.observer.prepare(cycle).await,
            Action::Commit => {
                self.store
                    .journal
                    .commit_to_deliver(&cycle.id, None)
                    .await?;
            }
            Action::Respawn => sent = self.respawn(cycle, seen).await,
            Action::Stop => {
                if let Some(agent) = seen.agent {
                    agent.stop().await;
                }
            }
            Action::Select => sent = pane.press(seen.selection_key.unwrap_or(Key::Down), 1).await,
            Action::Confirm => sent = pane.press(Key::Enter, 1).await,
            Action::Submit => {
                let attempt = usize::from(progress.enters.saturating_sub(1));
                let keys = adapter.submit_keys(&self.observer.plan.binding, attempt);
                sent = pane
                    .enter(&keys.into_iter().map(Stroke::Key).collect::<Vec<_>>())
                    .await
            }
            Action::Request => {
                if let Some(reply) = self.observer.request(cycle, progress) {
                    self.machine.note_reply(reply);
                }
            }
            Action::RestartDaemon => {
                let may_end_work = self.machine.may_end_daemons_work(cycle.proceed);
                self.observer.restart_daemon(cycle, may_end_work).await?
            }
            Action::Type(piece) => {
                sent = pane
                    .enter(&self.observer.strokes(cycle, progress, &seen.screen, piece))
                    .await
            }
            Action::Erase => {
                let (key, times) = adapter.erase_key(&self.observer.plan.binding, &seen.box_rows);
                sent = pane.press(key, times).await
            }
            Action::End => {}
        }
        Ok(sent)
    }

    async fn respawn(&self, cycle: &Cycle, seen: &DetailedObservation) -> Result<(), MuxError> {
        let plan = &self.observer.plan;
        let adapter = plan.binding.kind.adapter();
        let mode = plan
            .permission_mode
            .clone()
            .unwrap_or_else(|| adapter.mode_after_stop(&plan.binding, &seen.seen_permission_mode));
        // A person who has to run this would get a new conversation with no note in it.
        let change = Change {
            conversation: None,
            ..plan.change.clone()
        };
        let resume_command = shell_words(match change.launch(&plan.binding, Some(&mode)) {
            Ok(launch) => launch.args,
            Err(_) => adapter.resume_command(&plan.binding, Some(&mode)),
        });
        // The launcher can do without the file.
        let _ = RestartFiles::of(&self.store.paths, &cycle.id).save_resume_command(&resume_command);
        let command = launcher::command(
            &self.program.path(),
            &self.store.paths,
            &cycle.id,
            &self.observer.plan.binding,
        );
        cycle
            .address
            .handle()
            .respawn(&command, &plan.binding.cwd)
            .await
    }
}
