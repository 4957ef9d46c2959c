//! Giving every open cycle an owner.
//!
//! A new watchdog looks at the world before it acts, so it finishes a cycle that can be finished,
//! and retires one that has expired or lost its pane. No second set of rules lives here.

use std::fs::File;
use std::process::Command;

use selfcycle_agent as agent;
use selfcycle_cycle::CycleState;
use selfcycle_store::journal::{Advance, Cycle, Level, NewEvent};
use selfcycle_store::pane_locks;
use selfcycle_store::plan::Plan;
use selfcycle_system::process::{ProcessId, ProcessTable};
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, detach, lock};

use crate::{Engine, Result, Role, watchdog};

impl Engine {
    /// Returns the ids of the cycles whose watchdog had died.
    pub async fn recover(&self) -> Result<Vec<String>> {
        // Listed before the journal is read, so that a cycle armed in between keeps its plan.
        let plans: Vec<_> = std::fs::read_dir(self.paths.cycles())
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        let open = self.journal.open_cycles().await?;
        for id in plans
            .iter()
            .filter_map(|plan| plan.file_name().into_string().ok())
        {
            if open.iter().all(|cycle| cycle.id != id) && !self.may_yet_launch(&id).await? {
                Plan::discard(&self.paths, &id);
            }
        }
        let mut revived = Vec::new();
        for cycle in open
            .into_iter()
            .filter(|cycle| !cycle.watchdog.is_some_and(ProcessId::is_alive))
        {
            let Some(lock) = self.take_over(&cycle).await? else {
                continue;
            };
            // It may have ended, and let go of the lock, since we read the journal.
            if self
                .journal
                .cycle(&cycle.id)
                .await?
                .is_some_and(|cycle| cycle.ended_at.is_none())
            {
                self.start_watchdog(&cycle.id, lock, true).await?;
                revived.push(cycle.id);
            }
        }
        self.recover_sweeps().await?;
        Ok(revived)
    }

    /// A respawn can outlive the journal that knew its cycle, and its launcher needs the plan.
    async fn may_yet_launch(&self, id: &str) -> Result<bool> {
        if self.journal.cycle(id).await?.is_some() {
            return Ok(false);
        }
        let age = self
            .paths
            .cycle(id)
            .metadata()
            .and_then(|folder| folder.modified())
            .map(|at| at.elapsed());
        let hold = self.config().unwrap_or_default().limits().hold;
        Ok(age.is_ok_and(|age| age.unwrap_or_default() < hold))
    }

    /// The cycle's lock, unless a living process has it.
    async fn take_over(&self, cycle: &Cycle) -> Result<Option<File>> {
        let same = |now: Cycle| now.ended_at.is_none() && now.watchdog == cycle.watchdog;
        let has_died = || async {
            Ok(cycle.watchdog.is_some() && self.journal.cycle(&cycle.id).await?.is_some_and(same))
        };
        lock::take_over(
            || pane_locks::owner(&self.paths, &cycle.address, cycle.spec.mode),
            has_died,
        )
        .await
    }

    pub(crate) async fn start_watchdog(&self, id: &str, lock: File, revived: bool) -> Result<()> {
        let mut command = Command::new(self.program());
        command
            .arg(watchdog::COMMAND)
            .arg(&self.paths.state)
            .arg(id)
            .args(revived.then_some("--revived"));
        let pid =
            detach::spawn(command, lock).doing(|| format!("start {}", self.program.display()))?;
        let (level, message) = match revived {
            true => (
                Level::Warn,
                format!("the watchdog had died; pid {pid} takes over"),
            ),
            false => (Level::Info, format!("the watchdog is pid {pid}")),
        };
        Ok(self
            .journal
            .set_watchdog(
                id,
                ProcessId::of(pid),
                NewEvent::new(&Redactor::default(), level, &message),
            )
            .await?)
    }

    /// Ends a cycle that no watchdog can run.
    pub(crate) async fn retire(&self, id: &str, why: &str) -> Result<()> {
        if let Some(cycle) = self.journal.cycle(id).await? {
            let look = cycle.address.handle().capture().await.ok();
            // The plan may be what is missing, and then the secrets are learnt from the agent itself.
            let redactor = match Plan::load(&self.paths, id) {
                Ok(plan) => plan.redactor(),
                Err(_) => {
                    let agent = look
                        .as_ref()
                        .and_then(|look| agent::in_pane(&ProcessTable::read(), look.root));
                    agent.map(|agent| agent.redactor()).unwrap_or_default()
                }
            };
            let excerpt = look.map(|look| look.screen.excerpt()).unwrap_or_default();
            let end = Advance {
                state: CycleState::Failed,
                reason: redactor.redact(why),
                ..cycle.advance()
            };
            self.journal
                .advance(
                    id,
                    &end,
                    &[NewEvent::new(&redactor, Level::Error, why)
                        .excerpt(&excerpt)
                        .step(end.state)
                        .notice(true)],
                )
                .await?;
            if self.config().unwrap_or_default().notifies(end.state) {
                let (subject, has_app) = (
                    format!("{} {}", cycle.spec.mode, end.state),
                    Role::App.is_taken(&self.paths),
                );
                let _ = cycle
                    .address
                    .handle()
                    .notify(&subject, &end.reason, has_app)
                    .await;
            }
        }
        Plan::discard(&self.paths, id);
        Ok(())
    }
}
