//! Bringing a conversation back into a pane that has no agent.

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, BindingSummary, LiveAgent};
use selfcycle_cycle::When;
use selfcycle_mux::{PaneInfo, ResumeBinding};
use selfcycle_system::process::{Environment, Process, ProcessTable, login};
use selfcycle_system::redact::Redactor;
use serde::Serialize;
use ts_rs::TS;

use crate::roster::RememberedAgent;
use crate::{Engine, Request};

/// What the multiplexer would resume in a pane.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct ResumeBindingSummary {
    pub session_id: Option<String>,
    pub cwd: Option<String>,
    pub command: String,
    pub source: Option<String>,
    /// The agent's own hook wrote it. Any other is used only when a person says so.
    pub trusted: bool,
    /// The live agent is on another conversation, which is the one that a refresh keeps.
    pub stale: bool,
}

impl ResumeBindingSummary {
    pub(crate) fn new(
        tracked: &ResumeBinding,
        agent: Option<&LiveAgent>,
        redactor: &Redactor,
    ) -> ResumeBindingSummary {
        let mut redactor = redactor.clone();
        redactor.learn(&tracked.env, &tracked.args);
        let live = agent
            .and_then(|agent| agent.binding.as_ref())
            .map(|binding| &binding.session_id);
        let shown = |text: &String| redactor.redact(text);
        ResumeBindingSummary {
            session_id: tracked.session_id.as_ref().map(shown),
            cwd: tracked
                .cwd
                .as_ref()
                .map(|cwd| redactor.redact(&cwd.to_string_lossy())),
            command: match tracked.args.is_empty() {
                true => shown(&tracked.command),
                false => {
                    let variables = tracked
                        .env
                        .iter()
                        .map(|(name, value)| format!("{name}={value}"));
                    let env = (!tracked.env.is_empty()).then(|| "env".into());
                    let words: Vec<_> = env
                        .into_iter()
                        .chain(variables)
                        .chain(tracked.args.clone())
                        .collect();
                    agent::shown_command(&words, &redactor)
                }
            },
            source: tracked.source.as_ref().map(shown),
            trusted: tracked.trusted,
            stale: live.is_some() && live != tracked.session_id.as_ref(),
        }
    }
}

/// What a refresh would bring back, and why it would not, as far as that shows without a login shell.
pub(crate) fn preview(
    table: &ProcessTable,
    pane: &PaneInfo,
) -> (Option<BindingSummary>, Option<String>) {
    let own = || {
        ["HOME", "PATH"]
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
    };
    let summary = pane
        .tracked
        .as_ref()
        .and_then(agent::from_resume_binding)
        .map(|mut binding| {
            binding.env = own().chain(binding.env).collect();
            let command = binding.kind.adapter().resume_command(&binding, None);
            BindingSummary {
                command: Some(agent::shown_command(&command, &binding.redactor())),
                ..binding.summary(None)
            }
        });
    (
        summary,
        bind(table, pane, When::Safe, || Ok(own().collect()))
            .err()
            .or_else(|| distrust(pane)),
    )
}

/// The lost agent that a refresh of this pane brings back, with its permission mode.
pub(crate) async fn remembered(
    engine: &Engine,
    pane: &PaneInfo,
    request: &Request,
) -> Result<Option<(Binding, Option<String>)>, String> {
    let is_meant = |entry: &RememberedAgent| {
        request
            .restores
            .as_ref()
            .map_or(entry.address == pane.address, |session| {
                entry.binding.session_id == *session
            })
    };
    let gone = match engine.roster().entries().iter().any(is_meant) {
        true => engine
            .census()
            .await
            .gone
            .into_iter()
            .find(|gone| is_meant(&gone.entry)),
        false => None,
    };
    let Some(gone) = gone else {
        let not_lost = request.restores.is_some() || request.rule.is_some();
        return if not_lost {
            Err("its conversation is no longer lost".into())
        } else {
            Ok(None)
        };
    };
    if gone.entry.address == pane.address && !gone.pane_is_free && request.when != When::Now {
        return Err(format!(
            "pane {} has been used since its agent {}, or is not at a bare shell; `selfcycle restore` brings \
             the agent back in a new pane, and --when now takes this one over",
            pane.id, gone.why
        ));
    }
    Ok(Some((
        gone.entry.binding_with(login::environment()?)?,
        gone.mode,
    )))
}

/// The binding that the pane tracks, for a refresh to bring back.
pub(crate) async fn binding(pane: &PaneInfo, request: &Request) -> Result<Binding, String> {
    let binding = bind(
        &ProcessTable::read(),
        pane,
        request.when,
        login::environment,
    )?;
    if let Some(why) = distrust(pane).filter(|_| !request.trust_binding) {
        return Err(why);
    }
    let mux = pane.address.handle();
    let look = mux.capture().await.map_err(|error| error.to_string())?;
    if request.when != When::Now && look.may_be_in_use(mux, &ProcessTable::read()) {
        return Err(format!(
            "we cannot tell pane {}'s processes from another's, so it may not be at a bare shell; \
             if it is, refresh it with --when now",
            pane.id
        ));
    }
    Ok(binding)
}

fn bind(
    table: &ProcessTable,
    pane: &PaneInfo,
    when: When,
    environment: impl FnOnce() -> Result<Environment, String>,
) -> Result<Binding, String> {
    let tracked = pane
        .tracked
        .as_ref()
        .ok_or_else(|| pane.address.nothing_to_resume(&pane.id))?;
    let mux = pane.address.handle();
    let unusable = |why: &str| format!("no agent is running in pane {}, and {why}", pane.id);
    if tracked.remote {
        return Err(unusable(
            "its binding is to an agent on another machine; resume that there",
        ));
    }
    if let Some(root) = pane
        .root
        .filter(|root| when != When::Now && !mux.at_bare_shell(table, *root))
    {
        let theirs = |job: &&Process| {
            !table
                .lineage(job.id.pid)
                .take(2)
                .any(|it| mux.is_own_job(table, it))
        };
        let running = table
            .on_terminal_of(root)
            .into_iter()
            .rfind(theirs)
            .map_or("something", |job| &job.name);
        return Err(unusable(&format!(
            "it is not at a bare shell ({running} runs there); end that, or use --when now"
        )));
    }
    let mut binding = agent::from_resume_binding(tracked).ok_or_else(|| {
        unusable("its binding is not a plain resume of an agent that we know; run it by hand")
    })?;
    binding.env = environment()?.into_iter().chain(binding.env).collect();
    binding.open_elsewhere().map_or(Ok(binding), Err)
}

fn distrust(pane: &PaneInfo) -> Option<String> {
    let source = pane
        .tracked
        .as_ref()
        .filter(|tracked| !tracked.trusted)?
        .source
        .as_deref();
    Some(format!(
        "the resume binding of pane {} did not come from the agent's own hook (source: {}); \
         read its command, and use it only if you trust it (--trust-binding)",
        pane.id,
        source.unwrap_or("none")
    ))
}
