//! The agents that we have seen, so that one can be brought back when it has gone.
//!
//! A file for each conversation, readable by its owner only. It holds the flags exactly, but for the
//! credentials in inline JSON, and only those variables whose values are known to be harmless.

pub mod fate;
mod unused;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use selfcycle_agent::{Binding, Launch, Startup};
use selfcycle_cycle::Time;
use selfcycle_mux::{Address, PaneInfo};
use selfcycle_system::process::{Environment, Privileges, ProcessId, ProcessTable};
use selfcycle_system::{Doing, files, paths, redact};
use serde::{Deserialize, Serialize};

use crate::{Paths, Result};

const WIDENED: &str = "its flags have a secret in a permission rule or a hook, which we neither keep nor drop; resume it by hand";
const MASKED: &str =
    "an earlier Selfcycle masked a part of its flags when it stored them; resume it by hand";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RememberedAgent {
    pub binding: Binding,
    /// Why it could not come back as it was.
    pub obstacle: Option<String>,
    /// The names of the agent's own credentials.
    pub credentials: Vec<String>,
    pub address: Address,
    /// The pane's first process, and the multiplexer above that.
    pub root: ProcessId,
    pub host: Option<ProcessId>,
    pub workspace: Option<String>,
    pub title: String,
    /// What it has loaded of the configuration that it reads only at its start.
    pub startup: Option<Startup>,
    /// Items of that which may have come after its start, and before we first saw it.
    pub doubted: Vec<String>,
    /// The permission mode that its screen showed when it was killed, if our launcher was there to see.
    pub last_mode: Option<String>,
    /// When it ended, if we have seen its multiplexer live on.
    pub missed_at: Option<Time>,
    /// The length of its transcript at a moment when it was alive.
    #[serde(default)]
    pub transcript_bytes: u64,
}

/// A fact about a conversation or a pane, kept as an empty file so that one process alone sets it.
#[derive(Clone, Copy)]
pub enum Flag<'a> {
    /// The person has been told that this process crashed.
    Told(&'a RememberedAgent),
    /// And that its rule has stopped reviving it.
    GivenUp(&'a RememberedAgent),
    /// The log has said why a rule leaves this process alone.
    HeldBack(&'a RememberedAgent),
    /// No rule acts on the pane.
    Exempt(&'a Address),
}

pub struct Roster<'a>(pub &'a Paths);

impl RememberedAgent {
    /// `launch` is how the agent would be restarted now.
    pub fn new(
        pane: &PaneInfo,
        live: &Binding,
        launch: Result<&Launch, &String>,
        table: &ProcessTable,
    ) -> Option<RememberedAgent> {
        let (adapter, redactor, root) =
            (live.kind.adapter(), live.redactor(), table.get(pane.root?)?);
        let mut env = launch.map_or(&live.env, |launch| &launch.env).clone();
        let own_variables = Some(env.keys().cloned().collect());
        env.retain(|name, _| adapter.is_worth_keeping(name));
        let is_secret = |name: &str, value: &str| {
            live.kind.is_credential(name) || !redact::is_harmless(name, value)
        };
        let credentials = env
            .iter()
            .filter(|(name, value)| is_secret(name, value))
            .map(|(name, _)| name.clone())
            .collect();
        env.retain(|name, value| !is_secret(name, value));
        let raw = launch
            .map(|launch| launch.args.as_slice())
            .unwrap_or_default();
        let args: Vec<_> = raw
            .iter()
            .map(|arg| redact::without_credentials(arg))
            .collect();
        let widened =
            (adapter.restraints(raw) != adapter.restraints(&args)).then(|| WIDENED.into());
        Some(RememberedAgent {
            binding: Binding {
                args,
                env,
                own_variables,
                privileges: lasting_privileges(live),
                ..live.clone()
            },
            obstacle: launch.err().map(|why| redactor.redact(why)).or(widened),
            credentials,
            address: pane.address.clone(),
            root: root.id,
            host: table.get(root.parent).map(|host| host.id),
            workspace: pane.workspace.as_ref().map(|name| redactor.redact(name)),
            title: redactor.redact(&pane.title),
            startup: None,
            doubted: Vec::new(),
            last_mode: None,
            missed_at: None,
            transcript_bytes: live.transcript_end(),
        })
    }

    /// Whether it still describes this agent. A title changes too often to follow.
    pub fn is_of(&self, pane: &PaneInfo, live: &Binding) -> bool {
        let Binding {
            process,
            session_id,
            cwd,
            ..
        } = &self.binding;
        (process, session_id, cwd, &self.address, &self.workspace)
            == (
                &live.process,
                &live.session_id,
                &live.cwd,
                &pane.address,
                &pane.workspace,
            )
            && self.obstacle.is_none()
            && self.knows_confinement_of(live)
            && self.binding.limits == live.limits
    }

    /// A look from inside the agent's own sandbox shows less of that sandbox than a look from outside.
    pub fn knows_confinement_of(&self, live: &Binding) -> bool {
        let count = |privileges: &Privileges| privileges.namespaces.len();
        self.binding.privileges.as_ref().map(count) >= lasting_privileges(live).as_ref().map(count)
    }

    /// The binding to bring it back with, given the login shell's environment.
    pub fn binding_with(&self, mut login: Environment) -> Result<Binding, String> {
        self.obstacle.clone().map_or(Ok(()), Err)?;
        let was_redacted = self.binding.own_variables.is_none();
        if was_redacted
            && self
                .binding
                .args
                .iter()
                .any(|arg| arg.contains(redact::MASK))
        {
            return Err(MASKED.into());
        }
        // A multiplexer that has gone is started again by us, or by a person like us.
        let server = self.host.filter(|host| host.is_alive());
        self.binding.check_starter(
            server.map_or_else(Privileges::own, |server| Privileges::given_by(server.pid)),
        )?;
        login.retain(|name, _| self.binding.may_have_had(name));
        // A key that it did not have could go to a gateway that it was never meant for.
        login.retain(|name, _| {
            !self.binding.kind.is_credential(name) || self.credentials.contains(name)
        });
        login.extend(self.binding.env.clone());
        let binding = Binding {
            process: None,
            env: login,
            borrowed_env: true,
            ..self.binding.clone()
        };
        binding.open_elsewhere().map_or(Ok(binding), Err)
    }
}

fn lasting_privileges(live: &Binding) -> Option<Privileges> {
    Some(live.privileges.clone()?.apart_from(&Privileges::own()?))
}

impl Roster<'_> {
    fn folder(&self) -> PathBuf {
        self.0.state.join("agents")
    }

    fn file(&self, session: &str) -> PathBuf {
        self.folder().join(format!("{session}.json"))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        std::fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
            .map(|file| file.path())
    }

    pub fn entries(&self) -> Vec<RememberedAgent> {
        let sessions = self.files().filter_map(|file| {
            Some(
                file.file_name()?
                    .to_str()?
                    .strip_suffix(".json")?
                    .to_owned(),
            )
        });
        let mut entries: Vec<_> = sessions
            .filter_map(|session| self.entry(&session))
            .collect();
        entries.sort_by_key(|entry| entry.root.start);
        entries
    }

    pub fn entry(&self, session: &str) -> Option<RememberedAgent> {
        serde_json::from_slice(&std::fs::read(self.file(session)).ok()?).ok()
    }

    /// A failure costs only the memory, so it must not stop a list or a cycle.
    pub fn save(&self, entry: &RememberedAgent) {
        let file = self.file(&entry.binding.session_id);
        let write = || files::replace(&file, &serde_json::to_vec(entry)?, None);
        if let Err(error) = paths::create_private(&self.folder())
            .and_then(|()| write().doing(|| format!("write {}", file.display())))
        {
            tracing::warn!("an agent could not be remembered: {error}");
        }
    }

    /// Another process may have seen the agent's successor since we read its entry.
    fn still_has(&self, entry: &RememberedAgent) -> bool {
        self.entry(&entry.binding.session_id)
            .is_some_and(|now| now.binding.process == entry.binding.process)
    }

    pub fn revise(&self, old: &RememberedAgent, new: &RememberedAgent) {
        if old != new && self.still_has(old) {
            self.save(new);
            if old.binding.session_id != new.binding.session_id {
                self.forget(old);
            }
        }
    }

    pub fn forget(&self, entry: &RememberedAgent) {
        if self.still_has(entry) {
            let _ = std::fs::remove_file(self.file(&entry.binding.session_id));
        }
    }

    fn flag_file(&self, flag: Flag<'_>) -> PathBuf {
        let of = |entry: &RememberedAgent| {
            format!(
                "{}-{}",
                entry.binding.session_id, entry.binding.started_at.0
            )
        };
        self.folder().join(match flag {
            Flag::Told(entry) => format!("{}.told", of(entry)),
            Flag::GivenUp(entry) => format!("{}.given-up", of(entry)),
            Flag::HeldBack(entry) => format!("{}.held-back", of(entry)),
            Flag::Exempt(pane) => format!("{}.exempt", pane.file_name()),
        })
    }

    pub fn has(&self, flag: Flag<'_>) -> bool {
        self.flag_file(flag).exists()
    }

    /// True for the one caller that changed it.
    pub fn set(&self, flag: Flag<'_>, on: bool) -> bool {
        let _ = paths::create_private(&self.folder());
        let file = self.flag_file(flag);
        if on {
            File::create_new(file).is_ok()
        } else {
            std::fs::remove_file(file).is_ok()
        }
    }

    /// Forgets the agents whose conversations have not been written to for `age`, with their flags.
    pub fn prune(&self, age: Duration) {
        let is_old = |file: &PathBuf| {
            file.metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|it| it > age))
        };
        let mut kept = Vec::new();
        for entry in self.entries() {
            let last_sign = entry
                .binding
                .transcript()
                .unwrap_or_else(|| self.file(&entry.binding.session_id));
            match is_old(&last_sign) && !entry.binding.process.is_some_and(ProcessId::is_alive) {
                true => self.forget(&entry),
                false => kept.extend(
                    [
                        Flag::Told(&entry),
                        Flag::GivenUp(&entry),
                        Flag::HeldBack(&entry),
                        Flag::Exempt(&entry.address),
                    ]
                    .map(|flag| self.flag_file(flag)),
                ),
            }
        }
        let is_flag = |file: &PathBuf| file.extension().is_none_or(|it| it != "json");
        self.files()
            .filter(|file| is_flag(file) && is_old(file) && !kept.contains(file))
            .for_each(|file| _ = std::fs::remove_file(file));
    }
}
