//! Arming: every check that can be made beforehand, then the journal, then a watchdog.

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_cycle::{Activity, Gate, Mode, Spec, State, When};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::agent::{Binding, BindingSummary, Live};
use crate::checkpoint::Ledger;
use crate::fleet::{self, AgentState, Target};
use crate::journal::{Entry, Level, NewCycle};
use crate::mux::Address;
use crate::plan::Plan;
use crate::redact::Redactor;
use crate::revival::{self, TrackedSummary};
use crate::{Config, Engine, Error, Result, checkpoint, clock, lock, mux, pause_point, prompt};

/// How long a cycle that is all but over gets to let go of the pane. Its last step is to see the
/// reply in the transcript, at most 0.5 s after the agent has acted on it.
const HANDOVER: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Deserialize, TS)]
#[ts(export)]
pub struct Request {
    pub mode: Mode,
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
}

impl Request {
    pub fn new(mode: Mode, pane: Option<String>) -> Request {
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
        }
    }

    /// For the log, where no person asked for this one cycle.
    fn origin(&self) -> String {
        let sweep = self.sweep.iter().map(|sweep| format!(", in sweep {sweep}"));
        sweep.chain(self.rule.iter().map(|rule| format!(", by the rule {rule}"))).collect()
    }

    fn pauses(&self) -> bool {
        self.mode == Mode::Pause || (self.mode == Mode::Refresh && self.checkpoint)
    }
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct Armed {
    pub cycle: String,
    pub mode: Mode,
    pub pane: String,
    pub waiting_for: String,
    /// The caller is the agent itself, which has to end its turn.
    pub own_pane: bool,
}

/// What a request would do. Every check has passed.
#[derive(Clone, Debug, Serialize)]
pub struct Rehearsal {
    pub mode: Mode,
    pub pane: String,
    pub binding: BindingSummary,
    pub tracked: Option<TrackedSummary>,
    /// What the agent's program says its version is now.
    pub installed: Option<String>,
    pub prompt_bytes: usize,
    pub waiting_for: String,
}

struct Checked {
    target: Target,
    plan: Plan,
    rehearsal: Rehearsal,
    seen: String,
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
    pub async fn rehearse(&self, config: &Config, request: &Request) -> Result<Rehearsal> {
        let checked = check(self, config, request).await?;
        self.claim(&checked.target, request.mode, &[]).await?;
        Ok(checked.rehearsal)
    }

    async fn try_arm(&self, config: &Config, request: &Request) -> Result<Armed> {
        // A sweeper sees to that by itself.
        let revived = if request.sweep.is_some() { Vec::new() } else { self.recover().await? };
        let Checked { target, plan, rehearsal, seen } = check(self, config, request).await?;
        let lock = self.claim(&target, request.mode, &revived).await?;

        let id = format!("{:08x}", fastrand::u32(..));
        let redactor = plan.redactor();
        let spec = Spec {
            mode: request.mode,
            when: request.when,
            has_prompt: plan.prompt.is_some(),
            has_check: plan.check.is_some(),
            revives: target.agent.is_none(),
            pauses_first: request.mode == Mode::Refresh && request.checkpoint,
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
            binding: &rehearsal.binding,
        };
        let message = format!("armed a {} of {}{}", request.mode, target.pane.id, request.origin());
        // The row comes first, because recovery removes any plan that has none.
        self.journal
            .insert(cycle, Entry::new(&redactor, Level::Info, &message).seen(&seen).step(State::Running))
            .await
            .map_err(|error| Error::Refused(error.to_string()))?;
        pause_point::reach(&self.paths, "armed").await;
        let started = match plan.save(&self.paths, &id) {
            Ok(()) => self.start_watchdog(&id, lock, false).await,
            Err(error) => Err(error),
        };
        if let Err(error) = started {
            self.retire(&id, &format!("it could not be armed: {error}")).await?;
            return Err(Error::Refused(error.to_string()));
        }
        let Rehearsal { mode, pane, waiting_for, .. } = rehearsal;
        Ok(Armed { cycle: id, mode, pane, waiting_for, own_pane: target.is_callers })
    }

    /// Takes the pane's one place for a cycle of this mode.
    async fn claim(&self, target: &Target, mode: Mode, revived: &[String]) -> Result<File> {
        let (address, began) = (&target.pane.address, Instant::now());
        loop {
            let lock = lock::owner(&self.paths, address, mode)?;
            let open = self.journal.open_cycles().await?;
            let holder = open.iter().find(|cycle| cycle.address == *address && cycle.spec.mode == mode);
            let ending = holder.is_none_or(|cycle| cycle.gate != Gate::Open || revived.contains(&cycle.id));
            match (lock, holder) {
                (Some(lock), None) => return Ok(lock),
                (None, _) if ending && began.elapsed() < HANDOVER => tokio::time::sleep(LOOK_AGAIN).await,
                (_, holder) => {
                    let which =
                        holder.map_or("under another SELFCYCLE_HOME; wait for it to end".into(), |cycle| {
                            format!(
                                "as cycle {0} ({1}); wait for it, or run `selfcycle abort {0}`",
                                cycle.id, cycle.reason
                            )
                        });
                    return Err(Error::Refused(format!(
                        "a {mode} is already armed on pane {} {which}",
                        target.pane.id
                    )));
                }
            }
        }
    }
}

async fn check(engine: &Engine, config: &Config, request: &Request) -> Result<Checked> {
    let prompt = request.prompt.as_deref().map(prompt::clean).filter(|prompt| !prompt.is_empty());
    let one_line = |focus: &str| prompt::clean(focus).split_whitespace().collect::<Vec<_>>().join(" ");
    let focus = request.focus.as_deref().map(one_line).filter(|focus| !focus.is_empty());
    if prompt.iter().chain(&focus).any(|text| text.len() > prompt::MAX_BYTES) {
        return Err(prompt::too_large());
    } else if prompt.is_none() && request.mode == Mode::Send {
        return Err(Error::Usage("there is nothing to send; give a prompt".into()));
    }
    let mut target = fleet::find(request.pane.as_deref()).await?;
    if request.only_at.as_ref().is_some_and(|address| *address != target.pane.address) {
        return Err(Error::Refused("its pane has gone".into()));
    } else if target.agent.is_some() && request.restores.is_some() {
        return Err(Error::Refused(format!("another agent has started in pane {}", target.pane.id)));
    } else if request.wait && target.is_callers {
        let why =
            "--wait would wait for itself, because the cycle waits for this command to end; leave it out";
        return Err(Error::Refused(why.into()));
    }
    // An agent can call us in the first instant of a turn.
    if let Some(agent) = target.agent.take() {
        target.agent = fleet::once_saved(agent).await;
    }
    let (binding, mode) = bind(engine, &mut target, request)
        .await
        .map_err(|why| Error::Refused(Redactor::default().redact(&why)))?;
    let refuse = |why: String| Error::Refused(binding.redactor().redact(&why));
    let launch = fleet::restartable(&target.pane, &binding);
    let probe = async {
        match request.mode {
            // Its watchdog runs the program when its turn comes.
            Mode::Refresh if request.sweep.is_some() => launch.clone().map(|_| None),
            Mode::Refresh => match &target.agent {
                Some(agent) => agent.probe(&launch.clone()?).await.map(Some),
                None => launch.clone()?.probe().await.map(Some),
            },
            Mode::Send | Mode::Compact | Mode::Pause | Mode::Resume => Ok(None),
        }
    };
    // The summary is made while the program runs.
    let (installed, summary) = tokio::join!(biased; probe, async { binding.summary(launch.as_ref().ok()) });
    let installed = installed.map_err(refuse)?;
    let agent = target.agent.as_ref();
    let rehearsal = Rehearsal {
        mode: request.mode,
        pane: target.pane.id.clone(),
        binding: summary,
        prompt_bytes: prompt.as_ref().map_or(0, String::len),
        waiting_for: agent
            .map_or("nothing: the agent takes the place of the pane's shell", |agent| {
                waiting_for(agent, request)
            })
            .into(),
        tracked: target
            .pane
            .tracked
            .as_ref()
            .map(|tracked| TrackedSummary::new(tracked, agent, &binding.redactor())),
        installed: installed.map(|version| binding.redactor().redact(&version)),
    };
    let seen = seen(agent, &rehearsal);
    // First, so that nothing can happen to a checkpoint unseen between the two reads.
    let cursor = binding.transcript_end();
    let checkpoint = match request.mode {
        Mode::Resume => Some(checkpoint::to_resume(&binding, &target.pane.id)?),
        _ => request
            .pauses()
            .then(|| Ledger::read(&binding, checkpoint::GLANCE).resting_on().cloned())
            .flatten(),
    };
    let plan = Plan {
        cursor,
        binding,
        mode,
        prompt,
        focus,
        checkpoint_at_cursor: checkpoint.clone(),
        checkpoint,
        default_prompt: prompt::clean(&config.refresh.default_prompt),
        resume_from: config.refresh.resume_from,
        check: request.check.clone().filter(|check| !check.trim().is_empty()),
        probed_at: rehearsal.installed.is_some().then(clock::now),
        credentials: mux::credentials(),
        silenced: [State::Holding, State::NeedsPerson, State::Failed, State::Unanswered]
            .into_iter()
            .filter(|state| !config.notifies(*state))
            .collect(),
    };
    Ok(Checked { target, plan, rehearsal, seen })
}

/// The live agent's binding wins. With no agent, a refresh can use one that we or the pane remember,
/// along with its permission mode if that is known.
async fn bind(
    engine: &Engine,
    target: &mut Target,
    request: &Request,
) -> Result<(Binding, Option<String>), String> {
    let pane = &mut target.pane;
    if pane.unfit.is_none() {
        pane.tracked = pane.address.mux().tracked().await.map_err(|error| error.to_string())?;
    }
    match (&target.agent, request.mode, &pane.unfit) {
        (None, Mode::Refresh, None) if !request.checkpoint => {
            match revival::remembered(engine, pane, request).await? {
                Some(remembered) => Ok(remembered),
                None => Ok((revival::binding(pane, request).await?, None)),
            }
        }
        _ => Ok((fleet::usable(pane, target.agent.as_ref())?.clone(), None)),
    }
}

/// A respawn erases the tracked binding, so the journal keeps that too.
fn seen(agent: Option<&Live>, Rehearsal { binding, installed, tracked, .. }: &Rehearsal) -> String {
    let who = agent.map_or("no agent; it was".into(), |agent| {
        format!(
            "agent pid {} ({})",
            agent.process.id.pid,
            agent.version.as_deref().unwrap_or("version unknown")
        )
    });
    let mut facts = vec![format!("{who} on conversation {} in {}", binding.session_id, binding.cwd)];
    facts.extend(installed.iter().map(|version| format!("installed: {version}")));
    facts.extend(tracked.iter().map(|tracked| {
        let session = tracked.session_id.as_deref().unwrap_or("none");
        let stale = if tracked.stale { "stale " } else { "" };
        format!("cmux's {stale}binding: conversation {session}, by {}", tracked.command)
    }));
    facts.join("; ")
}

/// A first guess from the agent's status alone. The watchdog looks at the screen too.
fn waiting_for(agent: &Live, request: &Request) -> &'static str {
    let refresh = request.mode == Mode::Refresh && !request.checkpoint;
    match AgentState::of(agent) {
        _ if refresh && request.when == When::Now => "nothing",
        AgentState::Suspended => "the suspended agent to come back",
        AgentState::Waiting => "a person to answer the dialog in the pane",
        AgentState::Busy if !request.pauses() => "the agent's turn to end",
        AgentState::Starting => "the agent to finish starting",
        _ if refresh && request.when == When::Safe && agent.activity == Activity::Background => {
            "a background task to finish"
        }
        _ if refresh && request.when == When::Safe => "an empty input box, and for any other job in the pane",
        _ => "an empty input box",
    }
}
