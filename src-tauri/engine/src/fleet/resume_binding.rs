//! Bringing back the conversation that a multiplexer has on record for a pane with no agent.

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_cycle::When;
use selfcycle_mux::{MuxKind, PaneInfo, ResumeBinding};
use selfcycle_system::process::{Environment, Process, ProcessTable};
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::readiness;
use crate::refusal::{Refusal, RefusalKind};

/// What the multiplexer would resume in a pane. Redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct ResumeBindingSummary {
    /// The multiplexer whose record this is.
    pub mux: MuxKind,
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub command: String,
    pub source: Option<String>,
    /// The agent's own hook wrote the record. Any other record is used only if a person says so.
    pub trusted: bool,
    /// The pane's live agent is on another conversation. A refresh keeps the live conversation.
    pub stale: bool,
}

impl ResumeBindingSummary {
    pub(crate) fn new(
        record: &ResumeBinding,
        agent: Option<&LiveAgent>,
        redactor: &Redactor,
    ) -> ResumeBindingSummary {
        let mut redactor = redactor.clone();
        redactor.learn(&record.env, &record.args);
        let live_binding = agent.and_then(|agent| agent.binding.as_ref());
        ResumeBindingSummary {
            mux: record.mux,
            session_id: record.session_id.as_ref().map(|id| redactor.redact(id)),
            cwd: record
                .cwd
                .as_ref()
                .map(|cwd| redactor.redact(&cwd.to_string_lossy())),
            command: shown_command(record, &redactor),
            source: record.source.as_ref().map(|source| redactor.redact(source)),
            trusted: record.trusted,
            stale: live_binding
                .is_some_and(|live| record.session_id.as_deref() != Some(live.session_id.as_str())),
        }
    }
}

fn shown_command(record: &ResumeBinding, redactor: &Redactor) -> String {
    if record.args.is_empty() {
        return redactor.redact(&record.command);
    }
    let mut words = Vec::new();
    if !record.env.is_empty() {
        words.push("env".into());
    }
    words.extend(
        record
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    );
    words.extend(record.args.clone());
    agent::shown_command(&words, redactor)
}

/// The binding that the pane's record amounts to, for display. It has only our own `HOME` and
/// `PATH`.
pub fn preview(pane: &PaneInfo) -> Option<Binding> {
    let mut binding = agent::from_resume_binding(pane.tracked.as_ref()?)?;
    binding.env = minimal_environment()
        .into_iter()
        .chain(binding.env)
        .collect();
    Some(binding)
}

/// Why a refresh would be refused, as far as that shows without asking a login shell.
pub fn obstacle(table: &ProcessTable, pane: &PaneInfo) -> Option<Refusal> {
    let binding = bind(table, pane, When::Safe, || Ok(minimal_environment()));
    binding.and_then(|_| require_trusted(pane)).err()
}

/// The binding that a refresh of the pane brings back.
pub async fn binding_to_resume(
    pane: &PaneInfo,
    when: When,
    trust_any_source: bool,
) -> Result<Binding, Refusal> {
    let binding = bind(
        &ProcessTable::read(),
        pane,
        when,
        readiness::login_environment,
    )?;
    if !trust_any_source {
        require_trusted(pane)?;
    }
    let handle = pane.address.handle();
    let capture = handle.capture().await?;
    if when != When::Now && capture.may_be_in_use(handle, &ProcessTable::read()) {
        return Err(RefusalKind::PaneInUse.because(format!(
            "we cannot tell pane {}'s processes from another's, so it may not be at a bare shell; \
             if it is, refresh it with --when now",
            pane.id
        )));
    }
    Ok(binding)
}

fn minimal_environment() -> Environment {
    ["HOME", "PATH"]
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
        .collect()
}

/// `environment` is called only once the other checks have passed, because it can take seconds.
fn bind(
    table: &ProcessTable,
    pane: &PaneInfo,
    when: When,
    environment: impl FnOnce() -> Result<Environment, Refusal>,
) -> Result<Binding, Refusal> {
    let Some(record) = &pane.tracked else {
        return Err(RefusalKind::NoAgent.because(pane.address.handle().nothing_to_resume(&pane.id)));
    };
    let refuse = |kind: RefusalKind, why: &str| {
        kind.because(format!(
            "no agent is running in pane {}, and {why}",
            pane.id
        ))
    };
    if record.remote {
        return Err(refuse(
            RefusalKind::Unsupported,
            "its binding is to an agent on another machine; resume that there",
        ));
    }
    if when != When::Now
        && let Some(program) = running_program(table, pane)
    {
        let why = format!(
            "it is not at a bare shell ({program} runs there); end that, or use --when now"
        );
        return Err(refuse(RefusalKind::PaneInUse, &why));
    }
    let Some(mut binding) = agent::from_resume_binding(record) else {
        return Err(refuse(
            RefusalKind::Unsupported,
            "its binding is not a plain resume of an agent that we know; run it by hand",
        ));
    };
    binding.env = environment()?.into_iter().chain(binding.env).collect();
    match binding.open_elsewhere() {
        Some(why) => Err(RefusalKind::CannotRestart.because(why)),
        None => Ok(binding),
    }
}

/// The name of what runs in the pane, unless the pane is at a bare shell.
fn running_program<'a>(table: &'a ProcessTable, pane: &PaneInfo) -> Option<&'a str> {
    let root = pane.root?;
    let handle = pane.address.handle();
    if handle.at_bare_shell(table, root) {
        return None;
    }
    let is_users = |job: &&Process| {
        let mut job_and_parent = table.lineage(job.id.pid).take(2);
        !job_and_parent.any(|process| handle.is_own_job(table, process))
    };
    Some(
        table
            .on_terminal_of(root)
            .into_iter()
            .rfind(is_users)
            .map_or("something", |job| &job.name),
    )
}

fn require_trusted(pane: &PaneInfo) -> Result<(), Refusal> {
    match &pane.tracked {
        Some(record) if !record.trusted => Err(RefusalKind::UntrustedBinding.because(format!(
            "the resume binding of pane {} did not come from the agent's own hook (source: {}); \
             read its command, and use it only if you trust it (--trust-binding)",
            pane.id,
            record.source.as_deref().unwrap_or("none")
        ))),
        _ => Ok(()),
    }
}
