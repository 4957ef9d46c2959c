//! Every check that can be made before a cycle is armed, and the plan that the checks lead to.

use selfcycle_agent::checkpoint::Checkpoint;
use selfcycle_agent::{Binding, Change, Launch, Loss};
use selfcycle_cycle::{AgentId, CycleMode, CycleState, Spec};
use selfcycle_mux as mux;
use selfcycle_mux::PaneInfo;
use selfcycle_store::{Plan, Store, programs};
use selfcycle_system::config::Config;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{clock, prompt};

use super::checked::Checked;
use super::forecast;
use super::request::{ArmRequest, DryRun, Origin};
use super::subject::{self, Subject};
use crate::fleet::pause::{self, Pause};
use crate::fleet::target::{self, Target};
use crate::fleet::{AgentState, ResumeBindingSummary, checkpoints, readiness};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::chain::Caller;
use crate::run::{handoff, order, prompt_text};
use crate::{Error, Result};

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
        name,
        binding,
        permission_mode,
        losses,
        keeper,
        was_mid_turn,
    } = match subject::find(store, &mut target, request, origin).await {
        Err(Error::Refused(refusal)) => return Err(refusal.redacted(&Redactor::default()).into()),
        found => found?,
    };
    if request.mode == CycleMode::Compact {
        check_compaction(&binding, focus.as_deref())?;
    }
    let caller = match &origin.armed_by {
        Some(armed_by) => Caller::known(armed_by.clone()),
        None => {
            Caller::identify(
                &store.journal,
                selfcycle_agent::calling_agent(&target.table),
            )
            .await?
        }
    };
    let is_by_agent = caller.armed_by.sender().is_some();
    if origin.is_command {
        check_command(
            &binding,
            request.mode,
            prompt.as_deref().unwrap_or_default(),
            is_by_agent,
        )?;
    }
    let mut change = check_change(&binding, origin, is_by_agent)?;
    if request.mode.stops_agent() && target.agent.is_some() {
        let checked = readiness::require_readable_servers(&binding);
        checked.map_err(|why| RefusalKind::CannotRestart.because(why))?;
    }
    let changes = change.describe(&binding);

    let handoff = match request.mode {
        CycleMode::Handoff if origin.goes_back => {
            Some(handoff::back(&store.journal, &agent, &binding).await?)
        }
        CycleMode::Handoff => Some(handoff::to_new_conversation(&binding)?),
        _ => None,
    };
    change.conversation = handoff.as_ref().map(|handoff| handoff.to.clone());
    let needs_note = handoff.as_ref().is_some_and(|handoff| !handoff.goes_back);
    let mut launch = readiness::planned_launch(&target.pane, &binding);
    if let (true, Some(agent), Ok(launch)) = (request.mode.stops_agent(), &target.agent, &launch) {
        readiness::require_no_loss(&target.table, agent, launch, &request.accepted_losses)
            .map_err(|refusal| refusal.redacted(&binding.redactor()))?;
    }
    if launch.is_ok() && !change.is_empty() {
        let changed = change.launch(&binding, None);
        launch = changed.map_err(|why| RefusalKind::CannotRestart.because(why));
    }
    // The summary is made while the program runs, since each takes some milliseconds.
    let probing = probe_program(store, &agent, &target, &launch, request, origin);
    let summarising = async { binding.summary(launch.as_ref().ok()) };
    let (installed, summary) = tokio::join!(biased; probing, summarising);
    let installed = installed.map_err(|refusal| refusal.redacted(&binding.redactor()))?;
    let live = target.agent.as_ref();
    let version = installed.clone().or_else(|| live?.version.clone());
    let mut questions = Vec::new();
    if request.mode.stops_agent() {
        questions = change.startup_questions(&binding);
    }
    let questions_for = |needs_person: bool| {
        let chosen = questions
            .iter()
            .filter(|question| question.needs_person == needs_person);
        chosen
            .map(|question| binding.redactor().redact(&question.text))
            .collect()
    };
    let dry_run = DryRun {
        will_ask: questions_for(true),
        will_answer: questions_for(false),
        mode: request.mode,
        pane: target.pane.id.clone(),
        name: name.clone(),
        binding: summary,
        would_end: Vec::new(),
        cancels: Vec::new(),
        changes: changes.clone(),
        checkpoint: None,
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
    let mut open = Vec::new();
    if request.mode == CycleMode::Resume {
        open = store.journal.open_cycles().await?;
        open.retain(|cycle| cycle.agent == agent);
    }
    let has_open_pause = open.iter().any(|cycle| cycle.spec.mode == CycleMode::Pause);
    let check = origin
        .check
        .clone()
        .filter(|check| !check.trim().is_empty());
    let spec = Spec {
        mode: request.mode,
        when: request.when,
        has_prompt: prompt.is_some(),
        is_command: origin.is_command,
        has_check: check.is_some(),
        revives: target.agent.is_none(),
        pauses_first: needs_note || (request.mode == CycleMode::Refresh && request.checkpoint),
        accepts_lost_rewind: request
            .accepted_losses
            .iter()
            .any(|name| name == Loss::REWIND),
        sweep: origin.sweep.clone(),
        rule: origin.rule(),
        armed_by: Some(caller.armed_by.clone()),
        spares_idle_agent: !(request.checkpoint || needs_note)
            || origin.sweep.is_some() && request.mode == CycleMode::Refresh,
        cancels_pause: request.mode == CycleMode::Resume && has_open_pause,
        changes,
        handoff,
        was_mid_turn,
        limits: config.limits(),
        armed_at: clock::now(),
    };
    // Finding the pause can mean reading a long transcript.
    let pause_matters = request.pauses()
        || request.mode == CycleMode::Resume
        || (spec.is_unattended() && spec.may_start_work());
    let pause = if pause_matters {
        pause::of(&store.journal, &binding).await?
    } else {
        None
    };
    if spec.revives && order::waits_for_resume(&spec, pause.as_ref()) {
        return Err(RefusalKind::BadRequest
            .because(format!("{name} is paused; bring it back with no prompt"))
            .into());
    }
    if spec.mode == CycleMode::Resume
        && spec.is_unattended()
        && order::is_paused_by_person(pause.as_ref(), &open)
    {
        return Err(RefusalKind::BadRequest
            .because(format!(
                "a person has paused {name}; ask the user to resume it"
            ))
            .into());
    }
    let checkpoint = checkpoint_to_use(
        &binding,
        request,
        &target.pane,
        pause.as_ref(),
        has_open_pause,
    )?;
    let other_sender = spec
        .sender()
        .filter(|sender| sender.session_id != binding.session_id);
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
    let destination = change
        .conversation
        .as_ref()
        .map(|session| binding.on_conversation(session));
    let plan = Plan {
        destination_cursor: destination
            .map(|binding| binding.transcript_end())
            .unwrap_or_default(),
        change,
        keeper,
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
        check,
        names_checkpoint: request.checkpoint_id.is_some(),
        sender_name: other_sender.map(|sender| sender.name.clone()),
        due_at: origin.queued.as_ref().and_then(|prompt| prompt.due_at),
        probed_at: dry_run.installed.is_some().then(clock::now),
        probed_version: dry_run.installed.clone(),
        credentials: mux::credentials(),
        silenced: notified_states
            .into_iter()
            .filter(|state| !config.notifies(*state))
            .collect(),
    };
    Ok(Checked {
        target,
        agent,
        name,
        caller,
        spec,
        pause,
        plan,
        dry_run,
    })
}

/// An agent must not give up its own history, or another agent's.
pub fn require_person(accepted_losses: &[String]) -> Result<(), Refusal> {
    if accepted_losses.is_empty() || !target::is_called_by_agent() {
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

fn check_compaction(binding: &Binding, focus: Option<&str>) -> Result<(), Refusal> {
    let adapter = binding.kind.adapter();
    let why = match (
        adapter.compact_command(None),
        adapter.compact_command(focus),
    ) {
        (None, _) => "this kind of agent cannot be compacted; refresh it instead",
        (_, None) => {
            "this kind of agent takes no focus for its summary; put what matters in the prompt"
        }
        _ => return Ok(()),
    };
    Err(RefusalKind::Unsupported.because(why))
}

fn check_command(
    binding: &Binding,
    mode: CycleMode,
    command: &str,
    is_by_agent: bool,
) -> Result<()> {
    if mode != CycleMode::Send || !command.starts_with('/') || command == "/" {
        return Err(Error::Usage(
            "a command starts with a slash, as in --command /reload-plugins".into(),
        ));
    }
    let checked = binding.kind.adapter().check_command(command, is_by_agent);
    Ok(checked.map_err(|why| RefusalKind::BadRequest.because(why))?)
}

fn check_change(binding: &Binding, origin: &Origin, is_by_agent: bool) -> Result<Change, Refusal> {
    let change = readiness::change_for(binding, &origin.change, is_by_agent)?;
    if origin.sweep.is_none() && binding.uses_daemon && change.changes_variables() {
        return Err(RefusalKind::BadRequest.because(
            "this agent's variables are those of a daemon that other agents share; change them with \
             `selfcycle sweep`, which restarts that daemon once all are idle",
        ));
    }
    // In a sweep it is enough that one agent has a flag that is to be dropped.
    if origin.sweep.is_none() {
        let checked = change.require_dropped_flags(&[binding]);
        checked.map_err(|why| {
            RefusalKind::BadRequest
                .because(why)
                .redacted(&binding.redactor())
        })?;
    }
    Ok(change)
}

/// For a refresh, checks that the agent could be started again. Returns what `--version` printed.
async fn probe_program(
    store: &Store,
    agent: &AgentId,
    target: &Target,
    launch: &Result<Launch, Refusal>,
    request: &ArmRequest,
    origin: &Origin,
) -> Result<Option<String>, Refusal> {
    if !request.mode.stops_agent() {
        return Ok(None);
    }
    let launch = launch.as_ref().map_err(Refusal::clone)?;
    // In a sweep, the watchdog runs the program once the cycle has a slot.
    if origin.sweep.is_some() {
        return Ok(None);
    }
    let version = match &target.agent {
        Some(agent) => agent.probe(launch).await,
        None => match launch.probe().await {
            Err(_) if has_old_program(store, agent, launch).await => return Ok(None),
            answer => answer,
        },
    };
    version
        .map(Some)
        .map_err(|why| RefusalKind::ProgramDoesNotStart.because(why))
}

/// Whether a lost agent could come back on the program that it was running.
async fn has_old_program(store: &Store, agent: &AgentId, launch: &Launch) -> bool {
    let known = store.journal.agent(agent).await.ok().flatten();
    let Some(record) = known.and_then(|known| known.record) else {
        return false;
    };
    let Some(program) = &record.program else {
        return false;
    };
    programs::find(&store.paths, record.binding.kind, program, launch)
        .await
        .is_some()
}

/// The checkpoint that the cycle starts from. Refuses a resume that has nothing to undo.
fn checkpoint_to_use(
    binding: &Binding,
    request: &ArmRequest,
    pane: &PaneInfo,
    pause: Option<&Pause>,
    has_open_pause: bool,
) -> Result<Option<Checkpoint>, Refusal> {
    if request.mode == CycleMode::Resume {
        if let Some(id) = &request.checkpoint_id {
            return checkpoints::named(binding, id, &pane.id).map(Some);
        }
        if pause.is_none() && !has_open_pause {
            return Err(checkpoints::nothing_to_resume(binding, &pane.id));
        }
    } else if !request.pauses() {
        return Ok(None);
    }
    Ok(pause.and_then(|pause| pause.checkpoint.clone()))
}
