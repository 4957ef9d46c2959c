//! Arming: the checks, then the journal, then a watchdog.

mod checks;

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_agent::BindingSummary;
use selfcycle_cycle::{CommitState, CycleMode, CycleState, Spec, When};
use selfcycle_mux::Address;
use selfcycle_store::journal::{Level, NewCycle, NewEvent};
use selfcycle_store::pane_locks;
use selfcycle_system::{clock, pause_point};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::checks::{Checked, check};
use crate::fleet::Target;
use crate::revival::ResumeBindingSummary;
use crate::{Config, Engine, Error, Result};

/// How long a cycle that is all but over gets to let go of the pane. Its last step is to see the
/// reply in the transcript, at most 0.5 s after the agent has acted on it.
const HANDOVER: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Deserialize, TS)]
#[ts(export)]
pub struct Request {
    pub mode: CycleMode,
    /// `None` for the pane of the agent that is calling.
    pub pane: Option<String>,
    pub prompt: Option<String>,
    pub when: When,
    /// Use the pane's tracked binding even if the agent's own hook did not write it.
    pub trust_binding: bool,
    /// For a compaction: what its summary should keep.
    pub focus: Option<String>,
    /// For a refresh: pause first, and resume after.
    pub checkpoint: bool,
    #[serde(skip)]
    pub check: Option<String>,
    /// The caller will wait for the end.
    #[serde(skip)]
    pub wait: bool,
    #[serde(skip)]
    pub sweep: Option<String>,
    #[serde(skip)]
    pub rule: Option<String>,
    /// The remembered conversation to bring back in the pane.
    #[serde(skip)]
    pub restores: Option<String>,
    /// A new tmux server gives an old pane's id to another.
    #[serde(skip)]
    pub only_at: Option<Address>,
    /// Secrets in the prompt that only its author's environment showed to be secrets.
    #[serde(skip)]
    pub secrets: Vec<String>,
}

impl Request {
    pub fn new(mode: CycleMode, pane: Option<String>) -> Request {
        Request {
            mode,
            pane,
            prompt: None,
            when: When::Safe,
            trust_binding: false,
            focus: None,
            checkpoint: false,
            check: None,
            wait: false,
            sweep: None,
            rule: None,
            restores: None,
            only_at: None,
            secrets: Vec::new(),
        }
    }

    /// For the log, where no person asked for this one cycle.
    fn origin(&self) -> String {
        let sweep = self.sweep.iter().map(|sweep| format!(", in sweep {sweep}"));
        sweep
            .chain(self.rule.iter().map(|rule| format!(", by the rule {rule}")))
            .collect()
    }

    fn pauses(&self) -> bool {
        self.mode == CycleMode::Pause || (self.mode == CycleMode::Refresh && self.checkpoint)
    }
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct Armed {
    pub cycle: String,
    pub mode: CycleMode,
    pub pane: String,
    pub waiting_for: String,
    /// The caller is the agent itself, which has to end its turn.
    pub own_pane: bool,
}

/// What a request would do. Every check has passed.
#[derive(Clone, Debug, Serialize)]
pub struct DryRun {
    pub mode: CycleMode,
    pub pane: String,
    pub binding: BindingSummary,
    pub tracked: Option<ResumeBindingSummary>,
    /// What the agent's program says its version is now.
    pub installed: Option<String>,
    pub prompt_bytes: usize,
    pub waiting_for: String,
}

impl Engine {
    pub async fn arm(&self, config: &Config, request: &Request) -> Result<Armed> {
        let armed = self.try_arm(config, request).await;
        if let Err(Error::Refused(why)) = &armed {
            let message = format!("refused a {}{}: {why}", request.mode, request.origin());
            self.note(Level::Warn, &message).await;
        }
        armed
    }

    /// Makes every check of [`Engine::arm`], and changes nothing.
    pub async fn rehearse(&self, config: &Config, request: &Request) -> Result<DryRun> {
        let checked = check(self, config, request).await?;
        self.claim(&checked.target, request.mode, &[]).await?;
        Ok(checked.dry_run)
    }

    async fn try_arm(&self, config: &Config, request: &Request) -> Result<Armed> {
        // A sweeper sees to that by itself.
        let revived = if request.sweep.is_some() {
            Vec::new()
        } else {
            self.recover().await?
        };
        let Checked {
            target,
            plan,
            dry_run,
            seen,
        } = check(self, config, request).await?;
        let lock = self.claim(&target, request.mode, &revived).await?;

        let id = format!("{:08x}", fastrand::u32(..));
        let redactor = plan.redactor();
        let spec = Spec {
            mode: request.mode,
            when: request.when,
            has_prompt: plan.prompt.is_some(),
            has_check: plan.check.is_some(),
            revives: target.agent.is_none(),
            pauses_first: request.mode == CycleMode::Refresh && request.checkpoint,
            sweep: request.sweep.clone(),
            rule: request.rule.clone(),
            limits: config.limits(),
            armed_at: clock::now(),
        };
        let prompt = plan.prompt.as_deref().map(|prompt| redactor.redact(prompt));
        let cycle = NewCycle {
            id: &id,
            pane: &target.pane.id,
            address: &target.pane.address,
            spec: &spec,
            prompt: prompt.as_deref(),
            binding: &dry_run.binding,
        };
        let message = format!(
            "armed a {} of {}{}",
            request.mode,
            target.pane.id,
            request.origin()
        );
        // The row comes first, so that recovery knows whose the plan is.
        self.journal
            .insert(
                cycle,
                NewEvent::new(&redactor, Level::Info, &message)
                    .seen(&seen)
                    .step(CycleState::Running),
            )
            .await
            .map_err(|error| Error::Refused(error.to_string()))?;
        pause_point::reach(&self.paths, "armed").await;
        let started = match plan.save(&self.paths, &id) {
            Ok(()) => self.start_watchdog(&id, lock, false).await,
            Err(error) => Err(error.into()),
        };
        if let Err(error) = started {
            self.retire(&id, &format!("it could not be armed: {error}"))
                .await?;
            return Err(Error::Refused(error.to_string()));
        }
        let DryRun {
            mode,
            pane,
            waiting_for,
            ..
        } = dry_run;
        Ok(Armed {
            cycle: id,
            mode,
            pane,
            waiting_for,
            own_pane: target.is_callers,
        })
    }

    /// Takes the pane's one place for a cycle of this mode.
    async fn claim(&self, target: &Target, mode: CycleMode, revived: &[String]) -> Result<File> {
        let (address, began) = (&target.pane.address, Instant::now());
        loop {
            let lock = pane_locks::owner(&self.paths, address, mode)?;
            let open = self.journal.open_cycles().await?;
            let holder = open
                .iter()
                .find(|cycle| cycle.address == *address && cycle.spec.mode == mode);
            let ending = holder.is_none_or(|cycle| {
                cycle.commit_state != CommitState::Open || revived.contains(&cycle.id)
            });
            match (lock, holder) {
                (Some(lock), None) => return Ok(lock),
                (None, _) if ending && began.elapsed() < HANDOVER => {
                    tokio::time::sleep(LOOK_AGAIN).await
                }
                (_, holder) => {
                    let which = holder.map_or(
                        "under another SELFCYCLE_HOME; wait for it to end".into(),
                        |cycle| {
                            format!(
                                "as cycle {0} ({1}); wait for it, or run `selfcycle abort {0}`",
                                cycle.id, cycle.reason
                            )
                        },
                    );
                    return Err(Error::Refused(format!(
                        "a {mode} is already armed on pane {} {which}",
                        target.pane.id
                    )));
                }
            }
        }
    }
}
