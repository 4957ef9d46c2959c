//! Waiting for a cycle, a sweep or an agent's work, on whichever machine that is.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use selfcycle_cycle::{AgentId, CycleId, SweepId};
use selfcycle_store::Store;
use selfcycle_system::wake::Wake;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::host::Api;
use crate::hosts::following::{FollowEvent, Following};
use crate::hosts::ids::HasIds;
use crate::hosts::joint_sweep::JointSweep;
use crate::hosts::protocol::Subject;
use crate::hosts::{Host, Machine, RECONNECT_FOR};
use crate::run::sweep_report::SweepSummary;
use crate::run::wait::{Awaited, UnattendedCycle};
use crate::run::work::{WaitOptions, WorkWatch};
use crate::{Error, Result};

/// How long a wait outlasts a link that is down. The time in which this machine sleeps does not count.
const GIVES_UP_AFTER: Duration = Duration::from_mins(10);

pub struct Waiting<What> {
    /// Decides when the wait is over, wherever the summaries come from.
    what: What,
    /// `None` for this machine.
    on_host: Option<OnHost>,
}

impl Api {
    pub fn follow_cycle(&self, id: &CycleId) -> Result<Waiting<CycleId>> {
        let machine = self.machine_of(Some(id.as_str()))?;
        Ok(Waiting::on(
            machine,
            id.clone(),
            Subject::Cycle { id: id.clone() },
        ))
    }

    pub fn follow_unattended_cycle(&self, id: &CycleId) -> Result<Waiting<UnattendedCycle>> {
        let machine = self.machine_of(Some(id.as_str()))?;
        Ok(Waiting::on(
            machine,
            UnattendedCycle::new(id.clone()),
            Subject::Cycle { id: id.clone() },
        ))
    }

    /// With a `cycle`, only the work on that cycle's prompt.
    pub fn follow_work(
        &self,
        agent: AgentId,
        cycle: Option<CycleId>,
        options: WaitOptions,
    ) -> Result<Waiting<WorkWatch>> {
        let machine = self.machine_of(Some(agent.as_str()))?;
        let watch = WorkWatch::new(agent.clone(), cycle.clone(), options);
        // A question may be answered while we wait for other agents, so the host goes on through it.
        let options = WaitOptions {
            through_questions: true,
            ..options
        };
        Ok(Waiting::on(
            machine,
            watch,
            Subject::Work {
                agent,
                cycle,
                options,
            },
        ))
    }

    pub fn follow_sweep(&self, id: &SweepId) -> Result<WaitingForSweep> {
        let joint = JointSweep::find(self.paths(), id.as_str());
        let part = |id: SweepId| {
            Ok(Waiting::on(
                self.machine_of_part(&id)?,
                id.clone(),
                Subject::Sweep { id },
            ))
        };
        let ids = joint
            .as_ref()
            .map_or(vec![id.clone()], |joint| joint.parts.clone());
        Ok(WaitingForSweep {
            parts: ids.into_iter().map(part).collect::<Result<_>>()?,
            joint,
            has_no_more_news: false,
        })
    }
}

impl<What> Waiting<What> {
    fn on(machine: Machine, what: What, subject: Subject) -> Waiting<What> {
        Waiting {
            what,
            on_host: machine
                .host()
                .map(|host| OnHost::follow(host.clone(), subject)),
        }
    }
}

impl<What: Awaited<Summary: DeserializeOwned + HasIds>> Awaited for Waiting<What> {
    type Summary = What::Summary;

    const POLL: Duration = What::POLL;

    fn changes(&self, store: &Store) -> Wake {
        match self.on_host {
            None => self.what.changes(store),
            Some(_) => Wake::for_files(),
        }
    }

    fn wake_through(&self, waker: &Arc<Notify>) {
        if let Some(on_host) = &self.on_host {
            on_host.shared.latest().waker = Some(waker.clone());
        }
    }

    async fn read(&mut self, store: &Store) -> Result<What::Summary> {
        let Some(on_host) = &mut self.on_host else {
            return self.what.read(store).await;
        };
        let summary = on_host.read().await?;
        self.what.observe(&summary);
        Ok(summary)
    }

    fn is_over(&self, summary: &What::Summary) -> bool {
        self.what.is_over(summary)
            || self
                .on_host
                .as_ref()
                .is_some_and(|on_host| on_host.has_read_end)
    }
}

/// The host does the waiting, and a task of ours keeps its latest word.
struct OnHost {
    host: Arc<Host>,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
    has_read_end: bool,
}

#[derive(Default)]
struct Shared {
    latest: Mutex<Latest>,
    changed: Notify,
}

#[derive(Default)]
struct Latest {
    /// A summary, or why we have given up.
    word: Option<Result<Value, String>>,
    is_end: bool,
    waker: Option<Arc<Notify>>,
}

impl Shared {
    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, word: Result<Value, String>, is_end: bool) {
        let mut latest = self.latest();
        (latest.word, latest.is_end) = (Some(word), is_end);
        self.changed.notify_one();
        latest.waker.iter().for_each(|waker| waker.notify_one());
    }
}

impl OnHost {
    fn follow(host: Arc<Host>, mut subject: Subject) -> OnHost {
        subject.remove_host(host.name());
        let shared = Arc::new(Shared::default());
        let task = tokio::spawn(keep_latest(host.clone(), subject, shared.clone()));
        OnHost {
            host,
            shared,
            task,
            has_read_end: false,
        }
    }

    async fn read<Summary: DeserializeOwned + HasIds>(&mut self) -> Result<Summary> {
        while self.shared.latest().word.is_none() {
            self.shared.changed.notified().await;
        }
        let latest = self.shared.latest();
        self.has_read_end = latest.is_end;
        let value = latest.word.clone().transpose().map_err(Error::Host)?;
        let mut summary: Summary = self.host.parse(value.unwrap_or_default())?;
        summary.add_host(self.host.name());
        Ok(summary)
    }
}

impl Drop for OnHost {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_latest(host: Arc<Host>, subject: Subject, shared: Arc<Shared>) {
    let mut following = Following::new(host.clone());
    let mut down_since = None;
    // With nothing to show yet, the caller's own `--timeout` cannot end the wait.
    let mut patience = RECONNECT_FOR;
    let end = loop {
        match following.next(&subject).await {
            FollowEvent::Update(summary) => {
                (down_since, patience) = (None, GIVES_UP_AFTER);
                shared.set(Ok(summary), false);
            }
            FollowEvent::End(reply) => break host.unpack(reply).map_err(|error| error.to_string()),
            FollowEvent::Cut(failure) | FollowEvent::Unreachable(failure) => {
                let problem = host.problem(&failure);
                if !failure.may_pass
                    || down_since.is_some_and(|since: Instant| since.elapsed() >= patience)
                {
                    break Err(format!(
                        "{problem}. Whatever is under way there goes on; `selfcycle --host {} status` shows it later",
                        host.name()
                    ));
                }
                down_since.get_or_insert_with(|| {
                    host.tell(&format!(
                        "{problem}. The work goes on there, and we are reconnecting."
                    ));
                    Instant::now()
                });
            }
        }
    };
    shared.set(end, true);
}

/// A sweep of one machine, or a joint sweep.
pub struct WaitingForSweep {
    joint: Option<JointSweep>,
    parts: Vec<Waiting<SweepId>>,
    /// Each part has ended, or is on a host that we have given up on.
    has_no_more_news: bool,
}

impl Awaited for WaitingForSweep {
    type Summary = SweepSummary;

    fn changes(&self, store: &Store) -> Wake {
        // This machine's part is the first.
        self.parts
            .first()
            .map_or_else(Wake::for_files, |part| part.changes(store))
    }

    fn wake_through(&self, waker: &Arc<Notify>) {
        self.parts.wake_through(waker);
    }

    async fn read(&mut self, store: &Store) -> Result<SweepSummary> {
        let Some(joint) = &self.joint else {
            return self.parts[0].read(store).await;
        };
        let (mut summaries, mut unknown) = (Vec::new(), Vec::new());
        for (part, id) in self.parts.iter_mut().zip(&joint.parts) {
            match part.read(store).await {
                Err(Error::Host(why)) => unknown.push((id.clone(), why)),
                summary => summaries.push(summary?),
            }
        }
        self.has_no_more_news = summaries.iter().all(|part| part.state.is_final());
        Ok(joint.summary(summaries, &unknown))
    }

    fn is_over(&self, sweep: &SweepSummary) -> bool {
        sweep.state.is_final() || self.has_no_more_news
    }
}
