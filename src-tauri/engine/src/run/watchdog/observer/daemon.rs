//! The daemon that runs the agent's turns: handing it our text, and restarting it in a sweep.

use selfcycle_agent::{DaemonTarget, Request, RequestError};
use selfcycle_cycle::{DaemonReply, DaemonView, Observation, Phase, Progress, Step};
use selfcycle_store::journal::{Cycle, Level, NewEvent};

use super::Observer;
use crate::Result;
use crate::fleet::outdated;
use crate::run::prompt_text;

impl Observer<'_> {
    async fn daemon_target(&self, cycle: &Cycle) -> Option<DaemonTarget<'_>> {
        let (binding, change) = (&self.plan.binding, &self.plan.change);
        let launch = change.launch(binding, None).ok()?;
        let line = outdated::ask_version(&launch).await?.ok()?;
        Some(DaemonTarget {
            binding,
            version: binding.kind.adapter().version_in(&line)?.into(),
            launch,
            change,
            sweep: cycle.spec.sweep.clone()?,
        })
    }

    /// A restart of the daemon touches every agent on it, so only a sweep makes one.
    pub(super) async fn daemon_view(
        &self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &Observation,
    ) -> DaemonView {
        let binding = &self.plan.binding;
        let Some(daemon) = binding
            .daemon()
            .filter(|_| cycle.spec.mode.restarts_agent())
        else {
            return DaemonView::Current;
        };
        if cycle.spec.sweep.is_none() || cycle.spec.revives {
            let probed = self
                .plan
                .probed_version
                .as_deref()
                .filter(|_| seen.loaded.is_some());
            let installed = probed.and_then(|line| binding.kind.adapter().version_in(line));
            let running = self
                .new_agent
                .as_ref()
                .and_then(|new| new.version.as_deref());
            return match running.zip(installed) {
                Some((running, installed)) if daemon.is_older(running, installed) => {
                    DaemonView::LeftOutdated
                }
                _ => DaemonView::Current,
            };
        }
        if progress.step != Step::Holding || progress.is_typed() {
            return DaemonView::Current;
        }
        if let Some(why) = &self.daemon_failure {
            return DaemonView::FailedToRestart(why.clone());
        }
        match self.daemon_target(cycle).await {
            Some(target) if daemon.needs_restart(&target) => {
                let busy = daemon.work(binding).into_iter();
                DaemonView::NeedsRestart {
                    busy: busy.map(|name| self.redactor.redact(&name)).collect(),
                }
            }
            _ => DaemonView::Current,
        }
    }

    pub async fn restart_daemon(&mut self, cycle: &Cycle, may_end_work: bool) -> Result<()> {
        let binding = &self.plan.binding;
        let outcome = match binding.daemon().zip(self.daemon_target(cycle).await) {
            Some((daemon, target)) => daemon.restart(&target, may_end_work).await,
            None => Err("the installed program does not say its version".into()),
        };
        match outcome {
            Ok(Some(report)) => {
                let event = NewEvent::new(&self.redactor, Level::Info, &report);
                self.store.journal.log(Some(&cycle.id), event).await?;
            }
            Ok(None) => {}
            Err(why) => self.daemon_failure = Some(self.redactor.redact(&why)),
        }
        Ok(())
    }

    /// `None` if the daemon may or may not have taken our text.
    pub fn request(&self, cycle: &Cycle, progress: &Progress) -> Option<DaemonReply> {
        let binding = match progress.handoff_under_way(&cycle.spec) {
            Some(handoff) => self.plan.binding.on_conversation(&handoff.to),
            None => self.plan.binding.clone(),
        };
        let text =
            prompt_text::compose(&cycle.id, &self.plan, &cycle.spec, progress).unwrap_or_default();
        let request = match progress.phase {
            Phase::Compact => Request::Compact,
            Phase::Command | Phase::Pause | Phase::Prompt => Request::Prompt(&text),
        };
        match binding.kind.adapter().daemon()?.request(&binding, request) {
            Ok(()) => Some(DaemonReply::Accepted),
            Err(RequestError::NotNow(why)) => Some(DaemonReply::NotNow(why)),
            Err(RequestError::Rejected(why)) => Some(DaemonReply::Rejected(why)),
            Err(RequestError::Unconfirmed(why)) => {
                tracing::warn!(
                    "[{}] the agent's daemon did not confirm our request: {}",
                    cycle.id,
                    self.redactor.redact(&why)
                );
                None
            }
        }
    }
}
