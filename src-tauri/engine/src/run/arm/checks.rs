//! Every check that can be made before a cycle is armed, and the plan that the checks lead to.

use selfcycle_agent::checkpoint::Checkpoint;
use selfcycle_agent::{Binding, Launch};
use selfcycle_cycle::{AgentId, CycleMode, CycleState};
use selfcycle_mux as mux;
use selfcycle_mux::PaneInfo;
use selfcycle_store::{Plan, Store};
use selfcycle_system::config::Config;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{clock, prompt};

use super::forecast;
use super::request::{ArmRequest, DryRun, Origin};
use super::subject::{self, Subject};
use crate::fleet::target::{self, Target};
use crate::fleet::work::PaneLook;
use crate::fleet::{AgentState, ResumeBindingSummary, checkpoints, readiness};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::prompt_text;
use crate::{Error, Result};

pub struct Checked {
    pub target: Target,
    pub agent: AgentId,
    pub plan: Plan,
    pub dry_run: DryRun,
}

pub async fn check(
    store: &Store,
    config: &Config,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Checked> {
    let prompt = prompt_text::accept(request.prompt.as_deref())?;
    let focus = prompt_text::accept(request.focus.as_deref())?;
    let focus = focus.map(|focus| focus.split_whitespace().collect::<Vec<_>>().join(" "));
    if prompt.is_none() && request.mode == CycleMode::Send {
        return Err(Error::Usage(
            "there is nothing to send; give a prompt".into(),
        ));
    }

    let mut target = target::find(request.pane.as_deref()).await?;
    check_target(&target, origin)?;
    if origin.sweep.is_none() {
        require_person(&request.accepted_losses)?;
    }
    // An agent can call us in the first instant of a turn, before its prompt is on disk.
    if let Some(agent) = target.agent.take() {
        target.agent = readiness::once_saved(agent).await;
    }
    let Subject {
        agent,
        binding,
        permission_mode,
        losses,
    } = match subject::find(store, &mut target, request, origin).await {
        Err(Error::Refused(refusal)) => return Err(refusal.redacted(&Redactor::default()).into()),
        found => found?,
    };
    if request.mode == CycleMode::Compact && binding.kind.adapter().compact_command(None).is_none()
    {
        return Err(RefusalKind::Unsupported
            .because("this kind of agent cannot be compacted; refresh it instead")
            .into());
    }

    let launch = readiness::planned_launch(&target.pane, &binding);
    if let (CycleMode::Refresh, Some(agent), Ok(launch)) = (request.mode, &target.agent, &launch) {
        readiness::require_no_loss(&target.table, agent, launch, &request.accepted_losses)
            .map_err(|refusal| refusal.redacted(&binding.redactor()))?;
    }
    // The summary is made while the program runs, since each takes some milliseconds.
    let probing = probe_program(&target, &launch, request, origin);
    let summarising = async { binding.summary(launch.as_ref().ok()) };
    let (installed, summary) = tokio::join!(biased; probing, summarising);
    let installed = installed.map_err(|refusal| refusal.redacted(&binding.redactor()))?;
    let live = target.agent.as_ref();
    let version = installed.clone().or_else(|| live?.version.clone());
    let dry_run = DryRun {
        mode: request.mode,
        pane: target.pane.id.clone(),
        binding: summary,
        would_end: Vec::new(),
        prompt_bytes: prompt.as_ref().map_or(0, String::len),
        waiting_for: forecast::in_words(live.map(AgentState::of), request).into(),
        tracked: target
            .pane
            .tracked
            .as_ref()
            .map(|record| ResumeBindingSummary::new(record, live, &binding.redactor())),
        installed: installed.map(|version| binding.redactor().redact(&version)),
    };

    // The cursor is read first, so that the watchdog sees whatever happens to the checkpoint after
    // this.
    let cursor = binding.transcript_end();
    let checkpoint = current_checkpoint(&binding, request, &target.pane)?;
    let users_texts = [&prompt, &focus, &origin.check].into_iter().flatten();
    let secrets = users_texts
        .flat_map(|text| Redactor::default().known_in(text))
        .chain(origin.secrets.iter().cloned())
        .collect();
    let notified_states = [
        CycleState::Holding,
        CycleState::NeedsPerson,
        CycleState::Failed,
        CycleState::Unanswered,
    ];
    let plan = Plan {
        secrets,
        accepted_losses: losses.unwrap_or_else(|| request.accepted_losses.clone()),
        prompt_changes: prompt_text::changes(
            request.prompt.as_deref().unwrap_or_default(),
            binding.kind,
        ),
        allows_pipe: version
            .is_some_and(|version| binding.kind.adapter().takes_piped_prompt(&version)),
        cursor,
        binding,
        permission_mode,
        prompt,
        focus,
        checkpoint_at_cursor: checkpoint.clone(),
        checkpoint,
        default_prompt: prompt::clean(&config.refresh.default_prompt),
        resume_from: config.refresh.resume_from,
        check: origin
            .check
            .clone()
            .filter(|check| !check.trim().is_empty()),
        probed_at: dry_run.installed.is_some().then(clock::now),
        credentials: mux::credentials(),
        silenced: notified_states
            .into_iter()
            .filter(|state| !config.notifies(*state))
            .collect(),
    };
    Ok(Checked {
        target,
        agent,
        plan,
        dry_run,
    })
}

/// An agent must not give up its own history, or another agent's.
pub fn require_person(accepted_losses: &[String]) -> Result<(), Refusal> {
    if accepted_losses.is_empty() || target::calling_agent().is_none() {
        return Ok(());
    }
    Err(RefusalKind::BadRequest
        .because("only a person can accept a loss; ask the user to run this command in a terminal"))
}

fn check_target(target: &Target, origin: &Origin) -> Result<(), Refusal> {
    let has_agent = target.agent.is_some();
    if origin
        .address
        .as_ref()
        .is_some_and(|address| *address != target.pane.address)
    {
        return Err(RefusalKind::NoSuchPane.because("its pane has gone"));
    }
    if has_agent && origin.restores.is_some() {
        return Err(RefusalKind::AgentChanged.because(format!(
            "another agent has started in pane {}",
            target.pane.id
        )));
    }
    if !has_agent && origin.sweep.is_some() && origin.restores.is_none() {
        return Err(RefusalKind::NoAgent.because("its agent has gone since the sweep began"));
    }
    if origin.will_wait && target.is_callers {
        return Err(RefusalKind::BadRequest.because(
            "--wait would wait for itself, because the cycle waits for this command to end; \
             leave it out",
        ));
    }
    Ok(())
}

/// For a refresh, checks that the agent could be started again. Returns what `--version` printed.
async fn probe_program(
    target: &Target,
    launch: &Result<Launch, Refusal>,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Option<String>, Refusal> {
    if request.mode != CycleMode::Refresh {
        return Ok(None);
    }
    let launch = launch.as_ref().map_err(Refusal::clone)?;
    // In a sweep, the watchdog runs the program once the cycle has a slot.
    if origin.sweep.is_some() {
        return Ok(None);
    }
    let version = match &target.agent {
        Some(agent) => agent.probe(launch).await,
        None => launch.probe().await,
    };
    version
        .map(Some)
        .map_err(|why| RefusalKind::ProgramDoesNotStart.because(why))
}

fn current_checkpoint(
    binding: &Binding,
    request: &ArmRequest,
    pane: &PaneInfo,
) -> Result<Option<Checkpoint>, Refusal> {
    if request.mode == CycleMode::Resume {
        return checkpoints::to_resume(binding, &pane.id).map(Some);
    }
    if !request.pauses() {
        return Ok(None);
    }
    Ok(checkpoints::resting_point(binding))
}

impl Checked {
    /// Everything that a stop would end at this moment.
    pub async fn would_end(&self) -> Result<Vec<String>, Refusal> {
        let Some(agent) = &self.target.agent else {
            return Ok(Vec::new());
        };
        let pane = self.target.pane.address.handle();
        let screen = &pane.capture().await?.screen;
        let reading = &agent.kind.adapter().read_screen(screen);
        let look = PaneLook {
            table: &self.target.table,
            pane,
            agent,
            screen,
            reading,
        };
        Ok(look
            .work(&self.plan.redactor())
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    /// What the log records of the pane at the moment of arming.
    pub fn observations(&self) -> String {
        let DryRun {
            binding,
            installed,
            tracked,
            ..
        } = &self.dry_run;
        let who = match &self.target.agent {
            Some(agent) => format!(
                "agent pid {} ({})",
                agent.process.id.pid,
                agent.version.as_deref().unwrap_or("version unknown")
            ),
            None => "no agent; it was".into(),
        };
        let mut facts = vec![format!(
            "{who} on conversation {} in {}",
            binding.session_id, binding.cwd
        )];
        if let Some(version) = installed {
            facts.push(format!("installed: {version}"));
        }
        // A respawn erases the multiplexer's resume binding, so the log is then its only record.
        if let Some(record) = tracked {
            let session = record.session_id.as_deref().unwrap_or("none");
            let stale = if record.stale { "stale " } else { "" };
            facts.push(format!(
                "{}'s {stale}binding: conversation {session}, by {}",
                record.mux, record.command
            ));
        }
        facts.join("; ")
    }
}
