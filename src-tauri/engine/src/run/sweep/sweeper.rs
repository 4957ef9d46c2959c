//! The detached process that owns one sweep. All its state is in the journal, so another can take
//! over.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_cycle::{AgentId, ArmedBy, CycleMode, CycleState, SweepId, Time};
use selfcycle_mux as mux;
use selfcycle_mux::{Address, FormerPlace};
use selfcycle_store::journal::{Cycle, Level, Member, NewEvent, PassedOver, Sweep, SweepKind};
use selfcycle_store::locks;
use selfcycle_store::{RememberedAgent, Store, SweepPlan};
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessTable;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, detach, lock, log, pause_point};

use super::schedule::{self, NextStep};
use crate::fleet::{restoring, target};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::arm::{self, ArmRequest, Origin};
use crate::run::spawner::{self, Program};
use crate::run::sweep_report::{self, SweepSummary, is_cycle_of};
use crate::run::{control, order, pane_notice, prompt_text, recovery, runtime};
use crate::{Error, Result};

/// The death of a watchdog writes nothing to the journal, so we have to look for it.
const RECOVER_EVERY: Duration = Duration::from_secs(1);
/// A new pane looks as if it were in use while its shell runs the person's profile.
const SHELL_STARTS_WITHIN: Duration = Duration::from_secs(5);
const SHELL_POLL: Duration = Duration::from_millis(100);

pub fn main(state: PathBuf, id: &SweepId) -> Result<()> {
    let owner_lock = detach::inherit_lock().doing(|| "take over the sweep's lock".into())?;
    // If this fails, as on a full disk, recovery only takes a moment longer to replace us.
    let _ = lock::sign(&owner_lock);
    log::record_panics(format!("the sweeper of {id}"));
    runtime()?.block_on(async {
        let store = Store::open(Paths::with_state(state)?).await?;
        let plan = SweepPlan::load(&store.paths, id);
        if let Some(plan) = &plan {
            mux::adopt_credentials(&plan.credentials);
        }
        let program = Program::own()?;
        let guard = program.guard(&store.paths);
        let outcome = Sweeper {
            store,
            program,
            plan,
            started_at: clock::now(),
            restore_locks: RefCell::default(),
        }
        .run(id)
        .await;
        spawner::dismiss(guard);
        outcome.inspect_err(|error| tracing::error!("the sweeper of {id} stopped: {error}"))
    })
}

struct Sweeper {
    store: Store,
    program: Program,
    /// `None` if the plan's file has gone. The sweep then arms nothing more.
    plan: Option<SweepPlan>,
    started_at: Time,
    /// For each member that we have opened a pane for and are still restoring, by its index.
    restore_locks: RefCell<BTreeMap<usize, File>>,
}

impl Sweeper {
    async fn run(&self, id: &SweepId) -> Result<()> {
        let journal = &self.store.journal;
        let changes = SweepPlan::changes(&self.store.paths, id);
        let at_once = self.config().limits().at_once;
        let mut last_recovery = Instant::now();
        while let Some(mut sweep) = journal
            .sweep(id)
            .await?
            .filter(|sweep| sweep.ended_at.is_none())
        {
            let cycles = journal.cycles_of_sweep(id).await?;
            self.release_restore_locks(&sweep, &cycles);
            let occupied = self.occupied_agents(&sweep).await?;
            match schedule::next_step(&sweep, &cycles, at_once, &occupied) {
                NextStep::Finish => {
                    self.finish(sweep, &cycles).await?;
                    break;
                }
                NextStep::Arm(index) => {
                    pause_point::reach(&self.store.paths, "sweep-before-arm").await;
                    self.arm_or_pass_over(&mut sweep, &cycles, index).await?;
                    continue;
                }
                NextStep::CallOff => {
                    control::abort_cycles_of(&self.store, id).await?;
                }
                NextStep::Wait => {}
            }
            if last_recovery.elapsed() >= RECOVER_EVERY {
                last_recovery = Instant::now();
                recovery::recover(&self.store, &self.program).await?;
            }
            changes.wait(RECOVER_EVERY).await;
        }
        SweepPlan::discard(&self.store.paths, id);
        Ok(())
    }

    /// A person may try a failed restore again while this sweep goes on.
    fn release_restore_locks(&self, sweep: &Sweep, cycles: &[Cycle]) {
        self.restore_locks.borrow_mut().retain(|index, _| {
            let member = &sweep.members[*index];
            let has_ended = |cycle: &Cycle| is_cycle_of(member, cycle) && !cycle.is_open();
            member.passed_over.is_none() && !cycles.iter().any(has_ended)
        });
    }

    /// For a sweep that sends a prompt: the agents that are restarting, or that have an earlier
    /// prompt on its way. Their own prompt follows that.
    async fn occupied_agents(&self, sweep: &Sweep) -> Result<Vec<AgentId>> {
        let journal = &self.store.journal;
        let mut occupied = Vec::new();
        if sweep.kind != SweepKind::Send {
            return Ok(occupied);
        }
        let sends_earlier =
            |other: &Sweep| other.kind == SweepKind::Send && other.armed_at < sweep.armed_at;
        for (_, agents) in sweep_report::still_to_arm(journal, sends_earlier).await? {
            occupied.extend(agents);
        }
        for cycle in journal.open_cycles().await? {
            if cycle.spec.mode == CycleMode::Send || cycle.is_restarting() {
                occupied.push(cycle.agent);
            }
        }
        Ok(occupied)
    }

    fn config(&self) -> Config {
        self.plan
            .as_ref()
            .map(|plan| plan.config.clone())
            .unwrap_or_default()
    }

    async fn arm_or_pass_over(
        &self,
        sweep: &mut Sweep,
        cycles: &[Cycle],
        index: usize,
    ) -> Result<()> {
        // Only time with no sweeper counts, such as a week with the computer switched off.
        let ends = cycles
            .iter()
            .filter_map(|cycle| cycle.ended_at)
            .filter(|at| *at < self.started_at);
        let last_sign_of_life = ends.max().unwrap_or(sweep.armed_at);
        let has_expired =
            self.started_at.since(last_sign_of_life) >= self.config().limits().hold * 2;
        let passed_over = match &self.plan {
            Some(plan) if !has_expired => match self.arm_member(sweep, index, plan).await {
                Ok(None) => return Ok(()),
                Ok(Some(passed_over)) => passed_over,
                // Not the agent's fault. The next sweeper tries again.
                Err(error @ Error::Store(_)) => return Err(error),
                Err(error) => PassedOver::failed(&Redactor::default().redact(&error.to_string())),
            },
            _ => PassedOver::failed("the sweep has expired, or lost its orders"),
        };
        let member = &mut sweep.members[index];
        let message = format!(
            "sweep {} passes over {}: {}",
            sweep.id, member.name, passed_over.reason
        );
        member.passed_over = Some(passed_over);
        let mut event = NewEvent::plain(Level::Warn, &message);
        if let Some(agent) = &member.agent {
            event = event.about_agent(agent);
        }
        Ok(self.store.journal.update_sweep(sweep, event).await?)
    }

    /// Returns `None` if the member has a cycle or will get one later, or else why the member no longer needs one.
    async fn arm_member(
        &self,
        sweep: &mut Sweep,
        index: usize,
        plan: &SweepPlan,
    ) -> Result<Option<PassedOver>> {
        let restores = sweep.kind == SweepKind::Restore;
        if restores {
            let Some(record) = self.record_to_restore(&sweep.members[index]).await? else {
                return Ok(Some(PassedOver::not_needed("it is open already")));
            };
            if sweep.members[index].pane.is_none() {
                let Some(lock) = locks::restore(&self.store.paths, &record.binding.session_id)?
                else {
                    return Ok(Some(PassedOver::not_needed(
                        "a restore under another SELFCYCLE_HOME is bringing it back",
                    )));
                };
                let opened = self
                    .open_pane(sweep, index, &record, &plan.accepted_losses)
                    .await;
                if opened.is_err() && record.binding.is_open_or_opening() {
                    return Ok(Some(PassedOver::not_needed(
                        "another tool has brought it back",
                    )));
                }
                opened?;
                self.restore_locks.borrow_mut().insert(index, lock);
            }
        }
        let member = &sweep.members[index];
        let address = member.pane.as_ref().map(|(_, address)| address.clone());
        let mut request =
            ArmRequest::new(sweep.kind.mode(), address.as_ref().map(Address::full_name));
        request.agent.clone_from(&member.agent);
        request.prompt.clone_from(&plan.prompt);
        request.accepted_losses.clone_from(&plan.accepted_losses);
        request.when = plan.when;
        request.checkpoint = plan.checkpoint;
        if sweep.kind == SweepKind::Continue {
            let agent = target::find(request.pane.as_deref()).await?.agent;
            if agent.is_some_and(|agent| agent.stopped_on().is_none()) {
                return Ok(Some(PassedOver::not_needed("it has gone on by itself")));
            }
            request
                .prompt
                .get_or_insert(prompt_text::AFTER_API_ERROR.into());
        }
        let origin = Origin {
            sweep: Some(sweep.id.clone()),
            armed_by: sweep
                .armed_by
                .clone()
                .or(sweep.rule.map(|rule| ArmedBy::Rule { rule })),
            check: plan.check.clone(),
            change: plan.change.clone(),
            restores: restores.then(|| member.session_id.clone()),
            address,
            secrets: plan.secrets.clone(),
            ..Origin::default()
        };
        let pauses_or_resumes = order::opposite_of(request.mode).is_some();
        match arm::arm(&self.store, &self.program, &plan.config, &request, &origin).await {
            Ok(_) => Ok(None),
            Err(Error::Refused(Refusal {
                kind: RefusalKind::NothingToDo,
                message,
                ..
            })) => Ok(Some(PassedOver::not_needed(&message))),
            Err(Error::Refused(Refusal {
                kind: RefusalKind::AlreadyRunning,
                message,
                ..
            })) if pauses_or_resumes => Ok(Some(PassedOver::not_needed(&message))),
            Err(error) => {
                let occupied = self.occupied_agents(sweep).await?;
                if request.agent.is_some_and(|agent| occupied.contains(&agent)) {
                    return Ok(None);
                }
                Err(error)
            }
        }
    }

    /// `None` if the member's conversation is open again.
    async fn record_to_restore(&self, member: &Member) -> Result<Option<RememberedAgent>> {
        let remembered = self.store.journal.remembered_agents().await?;
        let mut records = remembered
            .into_iter()
            .filter(|agent| member.agent.as_ref().is_none_or(|id| *id == agent.id))
            .filter_map(|agent| agent.record);
        let record = records.rfind(|record| record.binding.session_id == member.session_id);
        Ok(record.filter(|record| !record.binding.is_open()))
    }

    async fn open_pane(
        &self,
        sweep: &mut Sweep,
        index: usize,
        record: &RememberedAgent,
        accepted_losses: &[String],
    ) -> Result<()> {
        // These checks come first, so that a refusal leaves no empty pane behind.
        let login = restoring::prepare(record, accepted_losses)?.login;
        let returning = self.former_panes(sweep).await?;
        let layout = self.store.journal.layout_of(record).await?;
        let place = FormerPlace {
            layout: layout.as_ref(),
            returning: &returning,
            workspace: record.workspace.as_deref().unwrap_or("restored"),
            place: &record.place,
            folder: &record.binding.cwd,
            still_needs_pane: &|| !record.binding.is_open_or_opening(),
        };
        let _opening = locks::opening_panes(&self.store.paths).await?;
        let opened = record.address.handle().open_another(&place, &login).await;
        let address = opened.map_err(|error| {
            RefusalKind::MultiplexerUnreachable
                .because(format!("no pane could be opened for it: {error}"))
        })?;
        let member = &mut sweep.members[index];
        let message = format!(
            "sweep {} has opened {} for {}",
            sweep.id,
            address.short_name(),
            member.name
        );
        member.pane = Some((address.short_name(), address));
        member.has_new_pane = true;
        Ok(self
            .store
            .journal
            .update_sweep(sweep, NewEvent::plain(Level::Info, &message))
            .await?)
    }

    /// The panes that the sweep's agents have lost, and that are to be opened again.
    async fn former_panes(&self, sweep: &Sweep) -> Result<Vec<Address>> {
        let mut agents = self.store.journal.remembered_agents().await?;
        agents.retain(|agent| {
            let mut members = sweep.members.iter();
            members.any(|member| {
                member.agent.as_ref() == Some(&agent.id)
                    && member.pane.is_none()
                    && member.passed_over.is_none()
            })
        });
        Ok(agents
            .into_iter()
            .filter_map(|agent| Some(agent.record?.address))
            .collect())
    }

    async fn finish(&self, mut sweep: Sweep, cycles: &[Cycle]) -> Result<()> {
        let paths = &self.store.paths;
        close_unneeded_panes(&sweep, cycles).await;
        sweep.ended_at = Some(clock::now());
        let SweepSummary {
            id,
            kind,
            state,
            reason,
            ..
        } = SweepSummary::new(&sweep, cycles);
        let level = if state == CycleState::Done {
            Level::Info
        } else {
            Level::Warn
        };
        let report =
            NewEvent::plain(level, &format!("{kind} sweep {id}: {reason}")).notice_of(state);
        self.store.journal.update_sweep(&sweep, report).await?;
        SweepPlan::wake(paths, &id);
        // A running app turns the report into a desktop notification.
        if !locks::app_notifies(paths)
            && self.config().notifies(state)
            && let Some((_, pane)) = sweep.members.iter().find_map(|member| member.pane.as_ref())
        {
            pane_notice::send(paths, pane, &format!("{kind} sweep {state}"), &reason).await;
        }
        Ok(())
    }
}

/// Closes each pane that a restore opened, and in which it then started no agent.
async fn close_unneeded_panes(sweep: &Sweep, cycles: &[Cycle]) {
    for member in sweep.members.iter().filter(|member| member.has_new_pane) {
        let was_used = cycles
            .iter()
            .any(|cycle| is_cycle_of(member, cycle) && cycle.progress.respawns > 0);
        let Some((_, address)) = member.pane.as_ref().filter(|_| !was_used) else {
            continue;
        };
        close_unless_in_use(address).await;
    }
}

/// A pane that stays open does no harm.
async fn close_unless_in_use(address: &Address) {
    let pane = address.handle();
    let began = Instant::now();
    while let Ok(capture) = pane.capture().await {
        let table = ProcessTable::read();
        if !capture.may_be_in_use(pane, &table) {
            let _ = pane
                .close_unneeded(capture.root.and_then(|root| table.get(root)))
                .await;
            return;
        }
        if began.elapsed() >= SHELL_STARTS_WITHIN {
            return;
        }
        tokio::time::sleep(SHELL_POLL).await;
    }
}
