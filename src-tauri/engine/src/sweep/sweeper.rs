//! The detached process that owns one sweep. All that it knows is in the journal, so another can take over.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use selfcycle_cycle::CycleState;
use selfcycle_mux as mux;
use selfcycle_store::journal::{self, Cycle, Level, NewEvent, Sweep, SweepKind};
use selfcycle_system::process::login;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock, detach, lock, pause_point};

use super::{SweepPlan, SweepSummary, discard, orders_file};
use crate::roster::Flag;
use crate::{Engine, Error, Paths, Request, Result, Role, fleet};

/// The hidden subcommand that calls [`main`], with the state folder and the sweep's id.
pub const COMMAND: &str = "sweeper";

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const RECOVER_EVERY: Duration = Duration::from_secs(1);
/// They are armed while the first restart goes alone. Each has a process, so not all of a large fleet.
const ARMED_AHEAD: usize = 20;
const CONTINUE: &str =
    "An API error stopped you. Check what your last step completed, then carry on with the task.";

pub fn main(state: PathBuf, id: &str) -> Result<()> {
    let owner = detach::inherit_lock().doing(|| "take over the sweep's lock".into())?;
    // On a full disk this costs no more than a later recovery.
    let _ = lock::sign(&owner);
    crate::runtime()?.block_on(async {
        let engine = Engine::open(Paths::with_state(state)?, crate::own_program()?).await?;
        engine
            .run_sweep(id)
            .await
            .inspect_err(|error| tracing::error!("the sweeper of {id} stopped: {error}"))
    })
}

impl Engine {
    async fn run_sweep(&self, id: &str) -> Result<()> {
        let read = std::fs::read(orders_file(&self.paths, id)).ok();
        let orders: Option<SweepPlan> = read.and_then(|text| serde_json::from_slice(&text).ok());
        orders
            .iter()
            .for_each(|orders| mux::adopt(orders.credentials.clone()));
        let (changes, mut recovered) = (self.sweep_changes(id), Instant::now());
        while let Some(mut sweep) = self
            .journal
            .sweep(id)
            .await?
            .filter(|sweep| sweep.ended_at.is_none())
        {
            let cycles = self.journal.cycles_of_sweep(id).await?;
            let summary = SweepSummary::new(&sweep, &cycles);
            if summary.ended == sweep.members.len() {
                self.finish(&sweep, &cycles, orders.as_ref()).await?;
                break;
            } else if sweep.aborted || journal::failed_trial(&cycles).is_some() {
                self.abort_members(id).await?;
            } else if let Some(next) = next(&sweep, &summary, &cycles, orders.as_ref()) {
                pause_point::reach(&self.paths, "sweep-before-arm").await;
                self.take_turn(&mut sweep, next, orders.as_ref()).await?;
                continue;
            }
            if recovered.elapsed() >= RECOVER_EVERY {
                recovered = Instant::now();
                self.recover().await?;
            }
            changes.wait(RECOVER_EVERY).await;
        }
        discard(&self.paths, id);
        Ok(())
    }

    async fn take_turn(
        &self,
        sweep: &mut Sweep,
        at: usize,
        orders: Option<&SweepPlan>,
    ) -> Result<()> {
        let expired = |orders: &&SweepPlan| {
            clock::now().since(sweep.armed_at) >= orders.config.limits().hold * 2
        };
        let passed_over = match orders.filter(|orders| !expired(orders)) {
            None => Some(("the sweep has expired, or lost its orders".into(), false)),
            Some(orders) => match self.arm_member(sweep, at, orders).await {
                Ok(needless) => needless.map(|why| (why.into(), true)),
                Err(error @ Error::Store(_)) => return Err(error),
                Err(error) => Some((Redactor::default().redact(&error.to_string()), false)),
            },
        };
        let Some((why, well)) = passed_over else {
            return Ok(());
        };
        let line = format!(
            "sweep {} passes over {}: {why}",
            sweep.id, sweep.members[at].name
        );
        sweep.members[at].passed_over = Some((why, well));
        Ok(self
            .journal
            .advance_sweep(
                sweep,
                false,
                NewEvent::new(&Redactor::default(), Level::Warn, &line),
            )
            .await?)
    }

    /// `Some` with the reason, if the agent no longer needs its cycle.
    async fn arm_member(
        &self,
        sweep: &mut Sweep,
        at: usize,
        orders: &SweepPlan,
    ) -> Result<Option<&'static str>> {
        let restores = sweep.kind == SweepKind::Restore;
        if restores && let Some(needless) = self.make_room(sweep, at).await? {
            return Ok(Some(needless));
        }
        let member = &sweep.members[at];
        let address = member.pane.as_ref().map(|(_, address)| address.clone());
        let prompt = orders
            .prompt
            .clone()
            .or((sweep.kind == SweepKind::Continue).then(|| CONTINUE.into()));
        let request = Request {
            prompt,
            sweep: Some(sweep.id.clone()),
            rule: sweep.rule.clone(),
            restores: restores.then(|| member.session_id.clone()),
            only_at: address.clone(),
            secrets: orders.secrets.clone(),
            ..Request::new(
                sweep.kind.mode(),
                address.map(|address| address.full_name()),
            )
        };
        if sweep.kind == SweepKind::Continue
            && fleet::find(request.pane.as_deref())
                .await?
                .agent
                .is_some_and(|agent| agent.stopped_on().is_none())
        {
            return Ok(Some("it has gone on by itself"));
        }
        self.arm(&orders.config, &request).await.map(|_| None)
    }

    /// Opens a pane for an agent that is to be restored, unless it has one or is back already.
    async fn make_room(&self, sweep: &mut Sweep, at: usize) -> Result<Option<&'static str>> {
        let member = &mut sweep.members[at];
        let entry = self.roster().entry(&member.session_id);
        let Some(entry) = entry.filter(|entry| !entry.binding.is_open()) else {
            return Ok(Some("it is open already"));
        };
        if member.pane.is_some() {
            return Ok(None);
        }
        // Before the pane, so that a refusal leaves no empty one.
        let login = login::environment().map_err(Error::Refused)?;
        entry
            .binding_with(login.clone())
            .and_then(|binding| binding.bare_launch())
            .map_err(Error::Refused)?;
        let opened = entry
            .address
            .open_another(entry.workspace.as_deref(), &entry.binding.cwd, &login)
            .await;
        let address = opened
            .map_err(|error| Error::Refused(format!("no pane could be opened for it: {error}")))?;
        self.roster().set(
            Flag::Exempt(&address),
            self.roster().has(Flag::Exempt(&entry.address)),
        );
        let line = format!(
            "sweep {} has opened {} for {}",
            sweep.id,
            address.short_name(),
            member.name
        );
        member.pane = Some((address.short_name(), address));
        Ok(self
            .journal
            .advance_sweep(
                sweep,
                false,
                NewEvent::new(&Redactor::default(), Level::Info, &line),
            )
            .await
            .map(|()| None)?)
    }

    async fn finish(
        &self,
        sweep: &Sweep,
        cycles: &[Cycle],
        orders: Option<&SweepPlan>,
    ) -> Result<()> {
        let SweepSummary {
            id,
            kind,
            state,
            reason,
            ..
        } = SweepSummary::new(
            &Sweep {
                ended_at: Some(clock::now()),
                ..sweep.clone()
            },
            cycles,
        );
        let (level, redactor) = (
            if state == CycleState::Done {
                Level::Info
            } else {
                Level::Warn
            },
            Redactor::default(),
        );
        let entry = NewEvent::new(&redactor, level, &format!("{kind} sweep {id}: {reason}"))
            .step(state)
            .notice(true);
        self.journal.advance_sweep(sweep, true, entry).await?;
        self.ring_sweep(&id);
        let first = sweep.members.iter().find_map(|member| member.pane.as_ref());
        if let (Some((_, pane)), false, true) = (
            first,
            Role::App.is_taken(&self.paths),
            orders.is_none_or(|it| it.config.notifies(state)),
        ) {
            let _ = pane
                .handle()
                .notify(&format!("{kind} sweep {state}"), &reason, false)
                .await;
        }
        Ok(())
    }
}

/// The member to arm now.
fn next(
    sweep: &Sweep,
    summary: &SweepSummary,
    cycles: &[Cycle],
    orders: Option<&SweepPlan>,
) -> Option<usize> {
    let in_line = cycles
        .iter()
        .filter(|cycle| cycle.ended_at.is_none() && cycle.is_under_way())
        .count();
    let has_room = orders
        .map(|orders| orders.config.limits().at_once)
        .is_none_or(|at_once| match sweep.kind {
            SweepKind::Refresh => in_line < at_once + ARMED_AHEAD,
            // Arming opens a pane, which an abort would leave empty.
            SweepKind::Restore => in_line <= at_once,
            SweepKind::Pause | SweepKind::Resume | SweepKind::Continue => true,
        });
    let is_last = summary.ended + 1 == sweep.members.len();
    let mut waiting = sweep.members.iter().zip(&summary.panes);
    waiting
        .position(|(member, pane)| pane.state.is_none() && (is_last || !member.drives))
        .filter(|_| has_room)
}
