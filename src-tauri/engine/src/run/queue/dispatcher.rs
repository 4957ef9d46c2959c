//! The detached process that sends one agent's queued prompts. All its state is in the journal, so
//! another can take over.
//!
//! It arms a cycle only once the agent is free. If the cycle then holds, as for a draft, and
//! something else should go first, the prompt is put back in the queue.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_cycle::{AgentId, CycleMode, CycleState, Wait};
use selfcycle_mux as mux;
use selfcycle_store::journal::{
    Cycle, Level, NewEvent, QueueState, QueuedPrompt, Sweep, SweepKind,
};
use selfcycle_store::{Plan, QueueFile, Store};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::redact::Redactor;
use selfcycle_system::wake::Wake;
use selfcycle_system::{Doing, clock, detach, lock, log, pause_point};

use crate::fleet::snapshot::FleetSnapshot;
use crate::fleet::whereabouts::{Located, Tracker, Whereabouts};
use crate::fleet::{pause, rest};
use crate::refusal::RefusalKind;
use crate::run::arm::{self, ArmRequest, Origin};
use crate::run::queued_prompt::order;
use crate::run::spawner::{self, Program};
use crate::run::sweep::SweepOrigin;
use crate::run::{parking, queued_prompt, recovery, runtime, sweep_report};
use crate::{Error, Result};

/// The journal and the agent's status file wake us. A timer does not count time asleep, and the
/// return of a lost agent wakes nobody.
const POLL: Duration = Duration::from_secs(3);
/// While we wait to see that the agent stays idle.
const SETTLE_POLL: Duration = Duration::from_millis(50);
/// Each reboot ends a dispatcher too, so only deaths in quick succession may add up.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

pub fn main(state: PathBuf, agent: &AgentId) -> Result<()> {
    let owner_lock = detach::inherit_lock().doing(|| "take over the queue's lock".into())?;
    // If this fails, as on a full disk, recovery only takes a moment longer to replace us.
    let _ = lock::sign(&owner_lock);
    log::record_panics(format!("the dispatcher of agent {agent}"));
    let paths = Paths::with_state(state)?;
    let program = Program::own()?;
    let guard = program.guard(&paths);
    let outcome = runtime()?.block_on(async {
        let store = Store::open(paths).await?;
        let mut dispatcher = Dispatcher {
            changes: store.changes(),
            started_at: Instant::now(),
            tracker: Tracker::new(agent.clone()),
            store: &store,
            program: &program,
        };
        dispatcher.run().await?;
        let _ = lock::unsign(&owner_lock);
        drop(owner_lock);
        // A prompt that was added since our last look found the lock taken.
        recovery::recover_queues(&store, &program).await
    });
    spawner::dismiss(guard);
    outcome.inspect_err(|error| tracing::error!("the dispatcher of agent {agent} stopped: {error}"))
}

struct Dispatcher<'a> {
    store: &'a Store,
    program: &'a Program,
    tracker: Tracker,
    changes: Wake,
    started_at: Instant,
}

enum NextLook {
    /// No prompt can go without a word from a person.
    Never,
    After(Duration),
}

const AT_ONCE: NextLook = NextLook::After(Duration::ZERO);

/// What the agent's state means for its queue.
enum Turn<'a> {
    /// The prompt that may be sent now.
    For(&'a QueuedPrompt),
    Waiting(String),
    /// The agent has only just stopped, and may go on.
    Settling,
    /// The agent's last turn failed for this reason, and the next prompt may build on that turn.
    AfterFailure(String),
}

impl Dispatcher<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut last_error = String::new();
        loop {
            match self.step().await {
                Ok(NextLook::Never) => return Ok(()),
                Ok(NextLook::After(pause)) => drop(self.changes.wait(pause).await),
                // A locked journal or a full disk may pass, and nobody would start us again.
                Err(error @ (Error::Store(_) | Error::Io { .. })) => {
                    self.store.journal.still_in_place()?;
                    if last_error != error.to_string() {
                        last_error = error.to_string();
                        tracing::warn!("the queue of agent {} waits: {error}", self.tracker.agent);
                    }
                    tokio::time::sleep(POLL).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn step(&mut self) -> Result<NextLook> {
        let store = self.store;
        store.journal.still_in_place()?;
        let queue = store.journal.open_queue(Some(&self.tracker.agent)).await?;
        if !order::needs_dispatcher(&queue) {
            return Ok(NextLook::Never);
        }
        let now = clock::now();
        for prompt in &queue {
            if queued_prompt::settle(store, prompt).await? {
                return Ok(AT_ONCE);
            }
            if prompt.dispatcher_deaths > 0 && self.started_at.elapsed() >= HEALTHY_AFTER {
                let healthy = QueuedPrompt {
                    dispatcher_deaths: 0,
                    ..prompt.clone()
                };
                store.journal.update_queued(&healthy, &[]).await?;
                return Ok(AT_ONCE);
            }
            if let Some(due) = order::once_due(prompt, now) {
                queued_prompt::save(store, &due).await?;
                return Ok(AT_ONCE);
            }
        }
        let kept = queue
            .iter()
            .filter(|prompt| order::is_kept_for_later(prompt));
        let until_due = kept.filter_map(|prompt| Some(prompt.due_at?.since(now)));
        let pause = until_due.fold(POLL, Duration::min);

        let sending = queue
            .iter()
            .find(|prompt| prompt.state == QueueState::Sending);
        let Some(first) = order::next(&queue, None).or(sending) else {
            return Ok(NextLook::After(pause));
        };
        let file = QueueFile::load(&store.paths, &first.id);
        if let Ok(file) = &file {
            mux::adopt_credentials(&file.credentials);
        }
        let located = self.tracker.locate(store).await?;
        if let Some(status_file) = located.live().and_then(|agent| agent.status_file.as_ref()) {
            self.changes.watch(status_file);
        }
        // `pause --all` returns before it has armed its cycles.
        let comes_first = |sweep: &Sweep| matches!(sweep.kind, SweepKind::Pause | SweepKind::Send);
        let sweep = sweep_report::coming_for(&store.journal, &first.agent, comes_first).await?;
        let mut open = store.journal.open_cycles().await?;
        open.retain(|cycle| cycle.agent == self.tracker.agent);
        // With no app running, nobody else would notice that a watchdog has died with its guard.
        for cycle in &open {
            recovery::recover_cycle(store, self.program, cycle).await?;
        }
        if let Some(prompt) = sending {
            self.take_back_if_overtaken(prompt, &queue, &located, &open)
                .await?;
            return Ok(NextLook::After(pause));
        }
        if matches!(located.whereabouts, Whereabouts::Exited) {
            self.set_stuck(first, "its agent has exited").await?;
            return Ok(AT_ONCE);
        }
        if sweep.is_some() {
            return Ok(NextLook::After(pause));
        }
        if let (Whereabouts::Parked, Some(binding), Ok(file)) =
            (&located.whereabouts, located.binding(), &file)
        {
            if pause::of(&store.journal, binding).await?.is_some() {
                self.set_reason(first, &Wait::Resume.to_string()).await?;
                return Ok(NextLook::After(pause));
            }
            return self.wake_for(first, &file.config).await;
        }
        match self.turn(&queue, &located, &open).await? {
            Turn::For(prompt) => return self.arm(prompt, &located).await,
            Turn::Settling => return Ok(NextLook::After(SETTLE_POLL)),
            Turn::Waiting(reason) => self.set_reason(first, &reason).await?,
            Turn::AfterFailure(why) => self.report_failed_turn(first, &why).await?,
        }
        Ok(NextLook::After(pause))
    }

    async fn wake_for(&self, prompt: &QueuedPrompt, config: &Config) -> Result<NextLook> {
        let agents = std::slice::from_ref(&prompt.agent);
        let origin = SweepOrigin {
            armed_by: Some(prompt.armed_by.clone()),
            ..SweepOrigin::default()
        };
        match parking::wake_and_wait(self.store, self.program, config, agents, origin).await {
            Err(Error::Refused(refusal)) if refusal.kind.can_retry() => {
                self.set_reason(prompt, &format!("waiting, because {refusal}"))
                    .await?;
                return Ok(NextLook::After(POLL));
            }
            Err(Error::Refused(refusal)) => self.set_stuck(prompt, &refusal.message).await?,
            woken => woken?,
        }
        Ok(AT_ONCE)
    }

    /// `others` are the agent's open cycles that a new cycle would come after.
    async fn turn<'q>(
        &self,
        queue: &'q [QueuedPrompt],
        located: &Located,
        others: &[Cycle],
    ) -> Result<Turn<'q>> {
        let waiting = |wait: Wait| Ok(Turn::Waiting(wait.to_string()));
        // A rule's refresh or a parking may hold for hours, and holds up no prompt.
        let is_in_the_way = |cycle: &&Cycle| {
            let can_wait = cycle.spec.rule.is_some() || cycle.spec.mode == CycleMode::Park;
            !can_wait || !cycle.progress.has_not_begun()
        };
        if let Some(cycle) = others.iter().find(is_in_the_way) {
            let reason = format!(
                "waiting for the agent's {}, cycle {}",
                cycle.spec.mode, cycle.id
            );
            return Ok(Turn::Waiting(reason));
        }
        let (Some(agent), Some(binding)) = (located.live(), located.binding()) else {
            return Ok(Turn::Waiting("waiting for the agent to be restored".into()));
        };
        if !agent.process.in_foreground() {
            return waiting(Wait::Foreground);
        }
        if !rest::is_between_turns(agent) {
            return waiting(Wait::TurnEnd);
        }
        let Some(rest) = rest::of(agent) else {
            return Ok(Turn::Settling);
        };
        if pause::of(&self.store.journal, binding).await?.is_some() {
            return waiting(Wait::Resume);
        }
        Ok(match order::next(queue, rest.failed_at()) {
            Some(prompt) => Turn::For(prompt),
            None => Turn::AfterFailure(rest.failure.unwrap_or_default()),
        })
    }

    /// Puts the prompt back if its cycle has not begun, and the prompt should no longer go now.
    async fn take_back_if_overtaken(
        &self,
        prompt: &QueuedPrompt,
        queue: &[QueuedPrompt],
        located: &Located,
        open: &[Cycle],
    ) -> Result<()> {
        let is_its_cycle = |cycle: &&Cycle| Some(&cycle.id) == prompt.cycle.as_ref();
        let Some(cycle) = open.iter().find(is_its_cycle) else {
            return Ok(());
        };
        if !cycle.progress.untouched() || cycle.proceed {
            return Ok(());
        }
        let is_pausing = open.iter().any(|other| other.spec.mode == CycleMode::Pause);
        let is_still_next = match self.turn(queue, located, &[]).await? {
            Turn::For(next) => next.id == prompt.id,
            Turn::Settling => true,
            Turn::Waiting(_) | Turn::AfterFailure(_) => false,
        };
        if (is_pausing || !is_still_next)
            && self
                .store
                .journal
                .return_to_queue(prompt, &cycle.id)
                .await?
        {
            Plan::discard(&self.store.paths, &cycle.id);
        }
        Ok(())
    }

    async fn arm(&self, prompt: &QueuedPrompt, located: &Located) -> Result<NextLook> {
        let store = self.store;
        let file = match QueueFile::load(&store.paths, &prompt.id) {
            Ok(file) => file,
            Err(error) => {
                self.set_stuck(prompt, &format!("its text is lost: {error}"))
                    .await?;
                return Ok(AT_ONCE);
            }
        };
        let address = located.known.address.as_ref().unwrap_or(&prompt.address);
        let request = ArmRequest {
            agent: Some(prompt.agent.clone()),
            prompt: Some(file.prompt),
            ..ArmRequest::new(CycleMode::Send, Some(address.full_name()))
        };
        let origin = Origin {
            armed_by: Some(prompt.armed_by.clone()),
            address: Some(address.clone()),
            secrets: file.secrets,
            queued: Some(prompt.clone()),
            ..Origin::default()
        };
        pause_point::reach(&store.paths, "queue-before-arm").await;
        let refusal = match arm::try_arm(store, self.program, &file.config, &request, &origin).await
        {
            Ok(_) => return Ok(AT_ONCE),
            Err(Error::Refused(refusal)) => refusal.redacted(&Redactor::default()),
            Err(error) => return Err(error),
        };
        let may_have_moved = matches!(
            refusal.kind,
            RefusalKind::NoSuchPane | RefusalKind::NoAgent | RefusalKind::AgentChanged
        );
        if may_have_moved {
            FleetSnapshot::take(store).await;
        }
        if may_have_moved || refusal.kind.can_retry() {
            self.set_reason(prompt, &format!("waiting, because {refusal}"))
                .await?;
        } else {
            self.set_stuck(prompt, &refusal.message).await?;
        }
        Ok(NextLook::After(POLL))
    }

    async fn set_stuck(&self, prompt: &QueuedPrompt, why: &str) -> Result<()> {
        let stuck = queued_prompt::with_state(prompt, QueueState::Stuck, why);
        queued_prompt::save(self.store, &stuck).await.map(drop)
    }

    async fn set_reason(&self, prompt: &QueuedPrompt, reason: &str) -> Result<()> {
        if prompt.reason != reason {
            let waiting = queued_prompt::with_state(prompt, QueueState::Waiting, reason);
            queued_prompt::save(self.store, &waiting).await?;
        }
        Ok(())
    }

    /// Tells the person once.
    async fn report_failed_turn(&self, prompt: &QueuedPrompt, why: &str) -> Result<()> {
        let reason = format!("waiting for a turn that ends well; the last one did not: {why}");
        if prompt.reason == reason {
            return Ok(());
        }
        let QueuedPrompt { id, name, .. } = prompt;
        let notice = format!(
            "the queue of {name} is {reason}. Prompt the agent, or run `selfcycle queue send {id}`"
        );
        let event = NewEvent::plain(Level::Warn, &notice)
            .notice_of(CycleState::NeedsPerson)
            .about_agent(&prompt.agent);
        let waiting = queued_prompt::with_state(prompt, QueueState::Waiting, &reason);
        if self.store.journal.update_queued(&waiting, &[event]).await? {
            queued_prompt::notify_in_pane(self.store, prompt, &notice).await?;
        }
        Ok(())
    }
}
