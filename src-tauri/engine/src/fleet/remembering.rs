//! Remembering an agent whenever we see it, so that it can be brought back once it has gone.

use std::path::Path;
use std::sync::Arc;

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, Ending, Launch, LiveAgent, surroundings};
use selfcycle_cycle::SessionId;
use selfcycle_mux::{PaneInfo, Scope};
use selfcycle_store::journal::{Cycle, Journal};
use selfcycle_store::{KnownAgent, OutdatedCause, Presence, RememberedAgent, Sighting};
use selfcycle_system::process::{Environment, Privileges, Process, ProcessId, ProcessTable};
use selfcycle_system::redact;

use super::{outdated, readiness, target};
use crate::Result;
use crate::refusal::Refusal;

const SECRET_IN_PERMISSION_RULE: &str = "\
    its flags have a secret in a permission rule or a hook, which we neither keep nor drop; \
    resume it by hand";

/// A live agent in its pane.
pub struct AgentInPane<'a> {
    pub table: &'a ProcessTable,
    pub pane: &'a PaneInfo,
    pub agent: &'a LiveAgent,
    /// How the agent would be restarted now.
    pub launch: &'a Result<Launch, Refusal>,
    /// Our launcher started the process moments ago, so it has loaded the configuration that is on
    /// disk.
    pub was_just_started: bool,
}

pub struct Remembered {
    pub agent: KnownAgent,
    /// What has changed in the configuration since the agent loaded it, or why we cannot tell.
    pub changed_settings: Result<Vec<OutdatedCause>, String>,
}

/// Tells the journal which agents keep their names although they have no process.
#[derive(Default)]
pub struct ExpectedBack<'a> {
    /// The conversations that a multiplexer would resume in one of its panes.
    pub resumable: &'a [SessionId],
}

impl Presence for ExpectedBack<'_> {
    /// A quick guess, since no list may have been made since the agent ended.
    fn may_return(&self, agent: &KnownAgent) -> bool {
        if self.resumable.contains(&agent.session_id) {
            return true;
        }
        let Some(record) = &agent.record else {
            return false;
        };
        match record.binding.kind.adapter().ending(&record.binding) {
            _ if record.parking.is_some() => true,
            Ending::Exited => false,
            Ending::Stopped { by_signal, .. } => {
                by_signal || !record.server.is_some_and(ProcessId::is_alive)
            }
            Ending::Killed { .. } => true,
        }
    }
}

/// The process of the multiplexer that has the pane.
pub fn server_of(pane: &PaneInfo, table: &ProcessTable) -> Option<ProcessId> {
    let server = pane
        .server
        .or_else(|| Some(table.get(pane.root?)?.parent))?;
    Some(table.get(server)?.id)
}

/// Gives the agent its id, and stores how to bring it back. `known` is what the journal had of this
/// process.
///
/// Returns `None` for an agent that has not said which conversation it is on, or that no cycle can
/// act on.
pub async fn remember(
    journal: &Journal,
    seen: &AgentInPane<'_>,
    known: Option<&KnownAgent>,
    presence: &ExpectedBack<'_>,
) -> Result<Option<Remembered>> {
    let (Some(binding), None) = (&seen.agent.binding, &seen.agent.unsupported_reason) else {
        return Ok(None);
    };
    let earlier = known.and_then(|known| known.record.as_ref());
    let mut record = match earlier {
        Some(earlier) if still_describes(earlier, seen.pane, binding) => Some(earlier.clone()),
        _ => renewed_record(earlier, seen, binding),
    };
    let mut changed_settings = Ok(Vec::new());
    if let Some(record) = &mut record {
        if seen.was_just_started {
            record.maybe_not_loaded.clear();
        }
        changed_settings = outdated::changed_settings(record, binding, seen.table);
    }
    let mut sighting = Sighting {
        binding,
        address: &seen.pane.address,
        server: server_of(seen.pane, seen.table),
        record: record.as_ref(),
        layout: seen.pane.layout.as_deref(),
        redactor: None,
    };
    if let Some(known) = known
        && sighting.adds_nothing_to(known)
    {
        return Ok(Some(Remembered {
            agent: known.clone(),
            changed_settings,
        }));
    }
    // Only now, because a redactor takes some milliseconds to learn an agent's secrets.
    let redactor = binding.redactor();
    sighting.redactor = Some(&redactor);
    let agent = journal.see_agent(&sighting, presence).await?;
    Ok(Some(Remembered {
        agent,
        changed_settings,
    }))
}

/// The pane's live agent as the journal knows it. An agent that the journal lacks is remembered
/// now.
pub async fn identify(
    journal: &Journal,
    table: &ProcessTable,
    pane: &PaneInfo,
    agent: &LiveAgent,
) -> Result<Option<KnownAgent>> {
    let known = journal.agent_with_process(agent.process.id).await?;
    if let (Some(known), Some(binding)) = (&known, &agent.binding)
        && known
            .record
            .as_ref()
            .is_some_and(|record| still_describes(record, pane, binding))
    {
        return Ok(Some(known.clone()));
    }
    let seen = AgentInPane {
        table,
        pane,
        agent,
        launch: &readiness::launch_of(pane, agent),
        was_just_started: false,
    };
    let remembered = remember(journal, &seen, known.as_ref(), &ExpectedBack::default()).await?;
    Ok(remembered.map(|remembered| remembered.agent))
}

/// Gives an id to a conversation that has no process, and that the pane's multiplexer would resume.
pub async fn identify_resumable(
    journal: &Journal,
    table: &ProcessTable,
    pane: &PaneInfo,
    binding: &Binding,
    presence: &ExpectedBack<'_>,
) -> Result<KnownAgent> {
    let sighting = Sighting {
        binding,
        address: &pane.address,
        server: server_of(pane, table),
        record: None,
        layout: None,
        redactor: Some(&binding.redactor()),
    };
    Ok(journal.see_agent(&sighting, presence).await?)
}

/// Remembers the agent that is in the cycle's pane now. `root` is the pane's first process.
pub async fn remember_agent_of(journal: &Journal, cycle: &Cycle, root: Option<i32>) -> Result<()> {
    let was_just_started = cycle.launch.is_some();
    let earlier = journal
        .agent(&cycle.agent)
        .await?
        .and_then(|agent| agent.record);
    let (table, pane) = match earlier {
        // A sweep has just listed every pane, so the multiplexer would tell us nothing new.
        Some(earlier)
            if was_just_started
                && cycle.spec.sweep.is_some()
                && earlier.address == cycle.address =>
        {
            let pane = PaneInfo {
                layout: journal.layout_of(&earlier).await?.map(Arc::new),
                title: earlier.title,
                workspace: earlier.workspace,
                place: earlier.place,
                server: earlier
                    .server
                    .filter(|server| server.is_alive())
                    .map(|server| server.pid),
                ..PaneInfo::new(earlier.address, root)
            };
            (ProcessTable::read(), Some(pane))
        }
        _ => {
            let (table, listing) =
                target::list_panes(Scope::Finding(Some(&cycle.address.full_name()))).await;
            (
                table,
                listing
                    .panes
                    .into_iter()
                    .find(|pane| pane.address == cycle.address),
            )
        }
    };
    let Some(pane) = pane else { return Ok(()) };
    let Some(agent) = agent::in_pane(&table, pane.root, &pane) else {
        return Ok(());
    };
    let known = journal.agent_with_process(agent.process.id).await?;
    let seen = AgentInPane {
        table: &table,
        pane: &pane,
        agent: &agent,
        launch: &readiness::launch_of(&pane, &agent),
        was_just_started,
    };
    remember(journal, &seen, known.as_ref(), &ExpectedBack::default()).await?;
    Ok(())
}

/// Whether the record needs no update. The pane's title changes too often to be compared.
fn still_describes(record: &RememberedAgent, pane: &PaneInfo, live: &Binding) -> bool {
    let stored = &record.binding;
    stored.process == live.process
        && stored.started_at == live.started_at
        && stored.session_id == live.session_id
        && stored.cwd == live.cwd
        && stored.limits == live.limits
        && record.address == pane.address
        && pane
            .server
            .is_none_or(|pid| record.server.is_some_and(|server| server.pid == pid))
        && record.workspace == pane.workspace
        && record.place == pane.place
        && record.layout_fingerprint == pane.layout.as_ref().map(|layout| layout.fingerprint)
        && record.obstacle.is_none()
        && knows_confinement(record, live)
}

/// `earlier` is a record of the same process.
fn renewed_record(
    earlier: Option<&RememberedAgent>,
    seen: &AgentInPane<'_>,
    live: &Binding,
) -> Option<RememberedAgent> {
    let mut record = new_record(seen, live)?;
    let Some(earlier) = earlier else {
        if !seen.was_just_started
            && let Some(files) = live.kind.adapter().startup_files()
        {
            record.maybe_not_loaded = files.unloaded(live, seen.table);
        }
        return Some(record);
    };
    if knows_confinement(earlier, live) {
        record
            .binding
            .privileges
            .clone_from(&earlier.binding.privileges);
    }
    if seen.launch.is_err() && earlier.binding.session_id == live.session_id {
        // A passing obstacle, such as a half-installed program, must not cost us the flags that we
        // had.
        let mut kept = earlier.clone();
        kept.binding.privileges = record.binding.privileges;
        return Some(kept);
    }
    record.startup.clone_from(&earlier.startup);
    record
        .maybe_not_loaded
        .clone_from(&earlier.maybe_not_loaded);
    Some(record)
}

/// `None` if we cannot tell which process the pane began with.
fn new_record(seen: &AgentInPane<'_>, live: &Binding) -> Option<RememberedAgent> {
    let root = seen.table.get(seen.pane.root?)?;
    let adapter = live.kind.adapter();
    let redactor = live.redactor();
    let (exact_args, whole_env) = match seen.launch {
        Ok(launch) => (launch.args.as_slice(), &launch.env),
        Err(_) => (&[][..], &live.env),
    };

    let after_wrapper = whole_env;
    let mut whole_env = whole_env.clone();
    if let Ok(launch) = seen.launch {
        surroundings::undo_wrappers_variables(
            &mut whole_env,
            &surroundings::helpers(seen.table, live, launch),
        );
    }
    let server = seen
        .table
        .get(root.parent)
        .and_then(Process::invocation)
        .unwrap_or_default()
        .env;
    let is_from_server = |name: &String| server.get(name) == whole_env.get(name);
    let set_by_us = whole_env
        .get(agent::SET_VARIABLES)
        .map(|names| names.split(' '));
    let set_by_us: Vec<_> = set_by_us.into_iter().flatten().collect();
    let mut harmless = Environment::new();
    let mut credentials = Vec::new();
    for (name, value) in &whole_env {
        let shapes_agent = adapter.is_needed_for_restore(name);
        if !shapes_agent && agent::describes_one_terminal(name) {
            continue;
        }
        // A secret's variable may only hold the path of its file.
        let is_secret = live.kind.is_credential(name)
            || (redact::names_a_secret(name) && !Path::new(value).exists());
        let was_set_by_us = set_by_us.contains(&name.as_str()) || name == agent::SET_VARIABLES;
        let may_be_kept = redact::is_harmless(name, value)
            || (was_set_by_us && redact::shows_no_secret(name, value));
        if !is_secret && may_be_kept {
            harmless.insert(name.clone(), value.clone());
        } else if shapes_agent || is_secret || !is_from_server(name) {
            // Anything else came with the desktop's session, and the next session has its own.
            credentials.push(name.clone());
        }
    }
    let args: Vec<_> = exact_args
        .iter()
        .map(|arg| redact::without_credentials(arg))
        .collect();
    let obstacle = match seen.launch {
        Err(refusal) => Some(redactor.redact(&refusal.message)),
        Ok(_)
            if adapter.inline_permission_rules(exact_args)
                != adapter.inline_permission_rules(&args) =>
        {
            Some(SECRET_IN_PERMISSION_RULE.into())
        }
        Ok(_) => None,
    };
    let picks_account = |name: &&String| {
        // A login shell may still have the value that a change has replaced.
        let must_be_the_same = live.kind.is_credential(name)
            || whole_env[*name].contains("://")
            || set_by_us.contains(&name.as_str());
        must_be_the_same && !is_from_server(name)
    };
    Some(RememberedAgent {
        fingerprints: credentials
            .iter()
            .filter(picks_account)
            .map(|name| (name.clone(), agent::fingerprint(&whole_env[name])))
            .collect(),
        lacks_inline_secrets: args != exact_args,
        place: redactor.redact(&seen.pane.place),
        credentials_from_server: credentials
            .iter()
            .filter(|name| is_from_server(name))
            .cloned()
            .collect(),
        credentials,
        binding: Binding {
            args,
            env: harmless,
            helper_variables: after_wrapper
                .iter()
                .filter(|(name, value)| whole_env.get(*name) != Some(value))
                .map(|(name, _)| name.clone())
                .collect(),
            own_variables: Some(whole_env.keys().cloned().collect()),
            privileges: lasting_privileges(live),
            ..live.clone()
        },
        obstacle,

        address: seen.pane.address.clone(),
        root: root.id,
        server: server_of(seen.pane, seen.table),
        workspace: seen
            .pane
            .workspace
            .as_ref()
            .map(|name| redactor.redact(name)),
        title: redactor.redact(&seen.pane.title),
        startup: None,
        maybe_not_loaded: Vec::new(),
        last_permission_mode: None,
        missed_at: None,
        program: seen.agent.running_program(),
        layout_fingerprint: seen.pane.layout.as_ref().map(|layout| layout.fingerprint),
        parking: None,
        transcript_end: live.transcript_end(),
    })
}

/// Whether the record shows at least as much of the agent's sandbox as this process can see.
/// A command that runs inside that sandbox cannot tell the sandbox from the rest of the machine.
fn knows_confinement(record: &RememberedAgent, live: &Binding) -> bool {
    let namespace_count = |privileges: &Privileges| privileges.namespaces.len();
    record.binding.privileges.as_ref().map(namespace_count)
        >= lasting_privileges(live).as_ref().map(namespace_count)
}

/// The agent's privileges, without the namespaces that it shares with us. Their ids may change at a
/// reboot.
fn lasting_privileges(live: &Binding) -> Option<Privileges> {
    Some(live.privileges.clone()?.apart_from(&Privileges::own()?))
}
