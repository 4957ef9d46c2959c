//! Every check that can be made before a cycle is armed, and the plan that they lead to.

use selfcycle_agent::checkpoint::{self, Ledger};
use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_cycle::{Activity, CycleMode, CycleState, When};
use selfcycle_mux as mux;
use selfcycle_store::plan::Plan;
use selfcycle_system::clock;
use selfcycle_system::redact::Redactor;

use super::{DryRun, Request};
use crate::fleet::{self, AgentState, Target};
use crate::revival::{self, ResumeBindingSummary};
use crate::{Config, Engine, Error, Result, prompt};

pub struct Checked {
    pub target: Target,
    pub plan: Plan,
    pub dry_run: DryRun,
    pub seen: String,
}

pub async fn check(engine: &Engine, config: &Config, request: &Request) -> Result<Checked> {
    let prompt = request
        .prompt
        .as_deref()
        .map(prompt::clean)
        .filter(|prompt| !prompt.is_empty());
    let one_line = |focus: &str| {
        prompt::clean(focus)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let focus = request
        .focus
        .as_deref()
        .map(one_line)
        .filter(|focus| !focus.is_empty());
    if prompt
        .iter()
        .chain(&focus)
        .any(|text| text.len() > prompt::MAX_BYTES)
    {
        return Err(selfcycle_system::Error::PromptTooLarge.into());
    } else if prompt.is_none() && request.mode == CycleMode::Send {
        return Err(Error::Usage(
            "there is nothing to send; give a prompt".into(),
        ));
    }
    let mut target = fleet::find(request.pane.as_deref()).await?;
    if request
        .only_at
        .as_ref()
        .is_some_and(|address| *address != target.pane.address)
    {
        return Err(Error::Refused("its pane has gone".into()));
    } else if target.agent.is_some() && request.restores.is_some() {
        return Err(Error::Refused(format!(
            "another agent has started in pane {}",
            target.pane.id
        )));
    } else if target.agent.is_none() && request.sweep.is_some() && request.restores.is_none() {
        return Err(Error::Refused(
            "its agent has gone since the sweep began".into(),
        ));
    } else if request.wait && target.is_callers {
        let why = "--wait would wait for itself, because the cycle waits for this command to end; leave it out";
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
            CycleMode::Refresh if request.sweep.is_some() => launch.clone().map(|_| None),
            CycleMode::Refresh => match &target.agent {
                Some(agent) => agent.probe(&launch.clone()?).await.map(Some),
                None => launch.clone()?.probe().await.map(Some),
            },
            CycleMode::Send | CycleMode::Compact | CycleMode::Pause | CycleMode::Resume => Ok(None),
        }
    };
    // The summary is made while the program runs.
    let (installed, summary) =
        tokio::join!(biased; probe, async { binding.summary(launch.as_ref().ok()) });
    let installed = installed.map_err(refuse)?;
    let agent = target.agent.as_ref();
    let version = installed.clone().or_else(|| agent?.version.clone());
    let dry_run = DryRun {
        mode: request.mode,
        pane: target.pane.id.clone(),
        binding: summary,
        prompt_bytes: prompt.as_ref().map_or(0, String::len),
        waiting_for: agent
            .map_or(
                "nothing: the agent takes the place of the pane's shell",
                |agent| waiting_for(agent, request),
            )
            .into(),
        tracked: target
            .pane
            .tracked
            .as_ref()
            .map(|tracked| ResumeBindingSummary::new(tracked, agent, &binding.redactor())),
        installed: installed.map(|version| binding.redactor().redact(&version)),
    };
    let seen = seen(agent, &dry_run);
    // First, so that nothing can happen to a checkpoint unseen between the two reads.
    let cursor = binding.transcript_end();
    let checkpoint = match request.mode {
        CycleMode::Resume => Some(crate::checkpoints::to_resume(&binding, &target.pane.id)?),
        _ => request
            .pauses()
            .then(|| {
                Ledger::read(&binding, checkpoint::RECENT_BYTES)
                    .resting_on()
                    .cloned()
            })
            .flatten(),
    };
    let words = [&prompt, &focus, &request.check].into_iter().flatten();
    let mut secrets: Vec<_> = words
        .flat_map(|text| Redactor::default().known_in(text))
        .collect();
    secrets.extend(request.secrets.iter().cloned());
    let plan = Plan {
        secrets,
        allows_pipe: version
            .is_some_and(|version| binding.kind.adapter().takes_piped_prompt(&version)),
        cursor,
        binding,
        mode,
        prompt,
        focus,
        checkpoint_at_cursor: checkpoint.clone(),
        checkpoint,
        default_prompt: prompt::clean(&config.refresh.default_prompt),
        resume_from: config.refresh.resume_from,
        check: request
            .check
            .clone()
            .filter(|check| !check.trim().is_empty()),
        probed_at: dry_run.installed.is_some().then(clock::now),
        credentials: mux::credentials(),
        silenced: [
            CycleState::Holding,
            CycleState::NeedsPerson,
            CycleState::Failed,
            CycleState::Unanswered,
        ]
        .into_iter()
        .filter(|state| !config.notifies(*state))
        .collect(),
    };
    Ok(Checked {
        target,
        plan,
        dry_run,
        seen,
    })
}

/// The live agent's binding wins. With no agent, a refresh can use one that we or the pane remember,
/// along with its permission mode if that is known.
async fn bind(
    engine: &Engine,
    target: &mut Target,
    request: &Request,
) -> Result<(Binding, Option<String>), String> {
    let pane = &mut target.pane;
    if pane.unsupported_reason.is_none() {
        pane.tracked = pane
            .address
            .handle()
            .resume_binding()
            .await
            .map_err(|error| error.to_string())?;
    }
    match (&target.agent, request.mode, &pane.unsupported_reason) {
        (None, CycleMode::Refresh, None) if !request.checkpoint => {
            match revival::remembered(engine, pane, request).await? {
                Some(remembered) => Ok(remembered),
                None => Ok((revival::binding(pane, request).await?, None)),
            }
        }
        _ => Ok((fleet::usable(pane, target.agent.as_ref())?.clone(), None)),
    }
}

/// A respawn erases the tracked binding, so the journal keeps that too.
fn seen(
    agent: Option<&LiveAgent>,
    DryRun {
        binding,
        installed,
        tracked,
        ..
    }: &DryRun,
) -> String {
    let who = agent.map_or("no agent; it was".into(), |agent| {
        format!(
            "agent pid {} ({})",
            agent.process.id.pid,
            agent.version.as_deref().unwrap_or("version unknown")
        )
    });
    let mut facts = vec![format!(
        "{who} on conversation {} in {}",
        binding.session_id, binding.cwd
    )];
    facts.extend(
        installed
            .iter()
            .map(|version| format!("installed: {version}")),
    );
    facts.extend(tracked.iter().map(|tracked| {
        let session = tracked.session_id.as_deref().unwrap_or("none");
        let stale = if tracked.stale { "stale " } else { "" };
        format!(
            "cmux's {stale}binding: conversation {session}, by {}",
            tracked.command
        )
    }));
    facts.join("; ")
}

/// A first guess from the agent's status alone. The watchdog looks at the screen too.
fn waiting_for(agent: &LiveAgent, request: &Request) -> &'static str {
    let refresh = request.mode == CycleMode::Refresh && !request.checkpoint;
    match AgentState::of(agent) {
        _ if refresh && request.when == When::Now => "nothing",
        AgentState::Suspended => "the suspended agent to come back",
        AgentState::Waiting => "a person to answer the dialog in the pane",
        AgentState::Busy if !request.pauses() => "the agent's turn to end",
        AgentState::Starting => "the agent to finish starting",
        _ if refresh && request.when == When::Safe && agent.activity == Activity::Background => {
            "a background task to finish"
        }
        _ if refresh && request.when == When::Safe => {
            "an empty input box, and for any other job in the pane"
        }
        _ => "an empty input box",
    }
}
