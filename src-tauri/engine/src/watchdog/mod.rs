//! The detached process that owns one cycle: observe, decide, journal, act.

mod input_box;
mod narration;
mod observer;
mod preparation;
mod status;

use std::path::PathBuf;
use std::time::Duration;

use selfcycle_cycle::{
    ARRIVED, Action, CommitState, CycleState, Decision, Machine, PROBE_MARK, PaneView, QUEUED,
    Time, When,
};
use selfcycle_mux as mux;
use selfcycle_mux::{Key, MuxError};
use selfcycle_store::journal::{Advance, Cycle, Level, NewEvent};
use selfcycle_store::plan::Plan;
use selfcycle_system::process::login;
use selfcycle_system::{Doing, clock, detach, pause_point};

use self::observer::{DetailedObservation, Observer};
use self::status::Status;
use crate::{Engine, Error, Paths, Result, Role, launcher};

/// The hidden subcommand that calls [`main`], with the state folder and the cycle's id.
pub const COMMAND: &str = "watchdog";

/// A look and a journal write take about 5 ms together. A look older than this is taken again.
const FRESH_FOR: Duration = Duration::from_millis(50);

/// `revived` when an earlier watchdog of this cycle has died.
pub fn main(state: PathBuf, id: &str, revived: bool) -> Result<()> {
    let owner = detach::inherit_lock().doing(|| "take over the cycle's lock".into())?;
    let program = crate::own_program()?;
    crate::runtime()?.block_on(async {
        let engine = Engine::open(Paths::with_state(state)?, program).await?;
        let watched = match watch(&engine, id, revived).await {
            // A successor would meet the same file, and be replaced in turn for ever.
            Err(error @ Error::Io { .. }) => engine.retire(id, &error.to_string()).await,
            watched => watched,
        };
        // Only the journal is left to have failed. The cycle stays open for recovery.
        watched.inspect_err(|error| tracing::error!("[{id}] the watchdog stopped: {error}"))?;
        drop(owner);
        status::clear(&engine.known(id).await?).await;
        Ok(())
    })
}

async fn watch(engine: &Engine, id: &str, revived: bool) -> Result<()> {
    let cycle = engine.known(id).await?;
    let plan = match Plan::load(&engine.paths, id) {
        Ok(plan) => plan,
        Err(error) => {
            return engine
                .retire(id, &format!("the cycle lost its plan: {error}"))
                .await;
        }
    };
    mux::adopt(plan.credentials.clone());
    if plan.binding.borrowed_env {
        login::pin(&plan.binding.env);
    }
    let mut watchdog = Watchdog {
        engine,
        status: Status::default(),
        held_on: None,
        last_look: clock::now(),
        machine: Machine::new(cycle.spec.clone(), cycle.progress.clone()),
        observer: Observer::new(engine, &cycle, plan, revived),
    };
    if !revived && !cycle.progress.by_typing {
        watchdog.observer.take_place(&cycle).await?;
    }
    let ended = watchdog.run(id).await;
    // With the journal gone, only a respawn that is on its way still needs the plan.
    let is_void = matches!(
        ended,
        Err(Error::Store(selfcycle_store::Error::JournalReplaced))
    ) && watchdog.machine.progress().respawns == 0;
    if ended.is_ok() || is_void {
        Plan::discard(&engine.paths, id);
    }
    ended
}

struct Watchdog<'a> {
    engine: &'a Engine,
    machine: Machine,
    observer: Observer<'a>,
    status: Status,
    /// What the last look showed, if it ended in a hold.
    held_on: Option<DetailedObservation>,
    last_look: Time,
}

impl Watchdog<'_> {
    async fn run(&mut self, id: &str) -> Result<()> {
        while self.step(&self.engine.known(id).await?).await? {}
        Ok(())
    }

    /// False once the cycle has ended.
    async fn step(&mut self, cycle: &Cycle) -> Result<bool> {
        if cycle.ended_at.is_some() {
            return Ok(false);
        }
        let sight = match self.held_on.take() {
            Some(earlier) => {
                self.observer
                    .observe_again(&earlier, cycle, &self.machine)
                    .await?
            }
            None => self.observer.observe(cycle, &self.machine).await?,
        };
        let now = sight.observation.now;
        self.machine
            .allow_for_jump(std::mem::replace(&mut self.last_look, now), now);
        let decision = self.machine.decide(&sight.observation);
        if decision.action == Action::End && sight.agent.is_some() {
            // Before the end is on record, so that whoever sees that finds the new process remembered.
            self.engine.remember_after(cycle, sight.root).await;
        }
        let Some(reason) = self.journal(cycle, &sight, &decision).await? else {
            return Ok(false);
        };
        if decision.action == Action::End {
            Plan::discard(&self.engine.paths, &cycle.id);
        }
        let (paths, name) = (&self.engine.paths, narration::name(decision.action));
        pause_point::reach(paths, &format!("before-{name}")).await;
        // A launcher would find no cycle in the journal's successor.
        self.engine.journal.still_in_place()?;
        if self
            .observation_is_stale(cycle, &sight, decision.action)
            .await?
        {
            let message = format!("the pane changed before we could {name}, so we did not");
            self.engine
                .journal
                .log(
                    Some(&cycle.id),
                    NewEvent::new(&self.observer.redactor, Level::Info, &message),
                )
                .await?;
            // An intent that was journalled and never carried out is what a crash leaves too.
            self.machine = Machine::new(cycle.spec.clone(), self.machine.progress().clone());
            return Ok(true);
        }
        // Only ahead of a wait, so that nothing comes between a look and its act.
        let reachable = !matches!(sight.observation.pane, PaneView::Unreachable(_));
        if reachable && matches!(decision.action, Action::Wait(_)) {
            self.status.show(cycle, decision.state, &reason).await;
        }
        let performed = self.perform(cycle, &sight, &decision).await?;
        pause_point::reach(paths, &format!("after-{name}")).await;
        if let Err(error) = performed {
            // Never tried again blind: the next observation shows whether it took effect.
            let message = format!("the multiplexer did not confirm our {name}: {error}");
            self.engine
                .journal
                .log(
                    Some(&cycle.id),
                    NewEvent::new(&self.observer.redactor, Level::Warn, &message),
                )
                .await?;
        }
        if decision.action == Action::Respawn {
            self.status.show(cycle, decision.state, &reason).await;
            self.observer.wait_for_startup(cycle).await?;
        }
        let is_sweeps_news = cycle.spec.sweep.is_some() && decision.state.is_final();
        if decision.notify
            && !is_sweeps_news
            && !self.observer.plan.silenced.contains(&decision.state)
        {
            // Fails when nobody is attached, and then the log is the only record.
            let subject = format!("{} {}", cycle.spec.mode, decision.state);
            let _ = cycle
                .address
                .handle()
                .notify(&subject, &reason, Role::App.is_taken(paths))
                .await;
        }
        self.held_on = (decision.state != CycleState::Running && decision.action != Action::Queue)
            .then_some(sight);
        Ok(decision.action != Action::End)
    }

    /// Whether a slow journal has given the pane time to change since `sight`, and it has.
    async fn observation_is_stale(
        &mut self,
        cycle: &Cycle,
        sight: &DetailedObservation,
        action: Action,
    ) -> Result<bool> {
        // A first leg does not commit, so nothing else would keep its Enter from following an abort.
        let uncommitted = action == Action::Submit && cycle.commit_state == CommitState::Open;
        if uncommitted && self.engine.known(&cycle.id).await?.commit_state == CommitState::Aborted {
            return Ok(true);
        }
        let rests_on_sight = match action {
            Action::Respawn => cycle.spec.when != When::Now && !cycle.proceed,
            Action::Select | Action::Confirm | Action::Type(_) | Action::Submit | Action::Erase => {
                true
            }
            Action::Mark | Action::Unmark | Action::Stop => true,
            Action::Wait(_) | Action::Queue | Action::Prepare | Action::Commit | Action::End => {
                false
            }
        };
        if !rests_on_sight || clock::now().since(sight.observation.now) < FRESH_FOR {
            return Ok(false);
        }
        Ok(!self
            .observer
            .observe(cycle, &self.machine)
            .await?
            .shows_the_same_as(sight, matches!(action, Action::Type(_))))
    }

    /// Journals the decision if it is news, and returns its redacted reason. `None` if the cycle
    /// has ended under us.
    async fn journal(
        &self,
        cycle: &Cycle,
        sight: &DetailedObservation,
        decision: &Decision,
    ) -> Result<Option<String>> {
        let redactor = &self.observer.redactor;
        // A sweep goes by these two sentences, which a variable's value must not change.
        let is_known_to_be_clean =
            [&cycle.reason, ARRIVED, QUEUED].contains(&decision.reason.as_str());
        let advance = Advance {
            state: decision.state,
            reason: if is_known_to_be_clean {
                decision.reason.clone()
            } else {
                redactor.redact(&decision.reason)
            },
            progress: self.machine.progress().clone(),
            seen_permission_mode: sight.seen_permission_mode.clone(),
            binding: sight
                .rebound
                .clone()
                .unwrap_or_else(|| cycle.binding.clone()),
            // Only at the end, since redacting a long prompt at every look would be slow.
            evidence: decision
                .state
                .is_final()
                .then(|| self.observer.evidence())
                .flatten(),
        };
        let entries = narration::entries(redactor, cycle, &advance, sight, decision);
        let unchanged = advance == cycle.advance() && entries.is_empty();
        let open = unchanged
            || self
                .engine
                .journal
                .advance(&cycle.id, &advance, &entries)
                .await?;
        if open && !unchanged {
            self.engine.tell_sweep(cycle, &advance).await?;
        }
        Ok(open.then_some(advance.reason))
    }

    async fn perform(
        &mut self,
        cycle: &Cycle,
        sight: &DetailedObservation,
        decision: &Decision,
    ) -> Result<Result<(), MuxError>> {
        let (mux, paths) = (cycle.address.handle(), &self.engine.paths);
        let progress = self.machine.progress();
        Ok(match decision.action {
            Action::Wait(at_most) => {
                let parked = progress.untouched() && decision.state != CycleState::Running;
                self.observer.wait(cycle, at_most, parked).await?;
                Ok(())
            }
            Action::Queue => Ok(self.observer.queue(cycle).await?),
            Action::Prepare => {
                self.observer.prepare(cycle).await;
                Ok(())
            }
            Action::Respawn => {
                let binding = &self.observer.plan.binding;
                mux.respawn(&launcher::command(
                    &self.engine.program(),
                    paths,
                    &cycle.id,
                    binding,
                ))
                .await
            }
            Action::Stop => {
                if let Some(agent) = sight.agent {
                    agent.stop().await;
                }
                Ok(())
            }
            Action::Select => mux.press(sight.toward.unwrap_or(Key::Down), 1).await,
            Action::Confirm | Action::Submit => mux.press(Key::Enter, 1).await,
            Action::Type(piece) => {
                mux.enter(&self.observer.strokes(cycle, progress, &sight.screen, piece))
                    .await
            }
            // Not pasted, since vim's normal mode would take a paste and then ignore the backspace.
            Action::Mark => mux.type_text(&PROBE_MARK.to_string()).await,
            Action::Unmark => mux.press(Key::Backspace, 1).await,
            Action::Erase => mux.press(Key::CtrlU, sight.box_rows.len()).await,
            Action::Commit => self
                .engine
                .journal
                .commit_to_deliver(&cycle.id, None)
                .await
                .map(|_| Ok(()))?,
            Action::End => Ok(()),
        })
    }
}
