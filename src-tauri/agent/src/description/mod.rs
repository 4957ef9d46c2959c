//! What makes an agent this agent. It is taken before the stop, gives the launch, and is what the new
//! process is compared with.

mod comparison;

use selfcycle_system::redact;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use selfcycle_cycle::loaded::ServerState;
use selfcycle_system::process::{Environment, Process, ProcessId, ProcessTable};
use selfcycle_system::{files, paths};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::binding::{Binding, Launch};
use crate::life::Startup;
use crate::live::RunningProgram;
use crate::loss::Loss;
use crate::surroundings::{self, Helper};

pub use comparison::Restart;

/// Settings and prompts are far smaller than this.
const LARGEST_KEPT_FILE: u64 = 8 * 1024 * 1024;

/// Holds secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// The conversation, user, confinement, limits, flags, folder and environment.
    pub binding: Binding,
    /// The programs that wait for the agent, and may clean up after it.
    pub wrappers: Vec<ProcessId>,
    pub helpers: Vec<Helper>,
    /// The text of each file that a flag names, by the flag's value. A wrapper may remove the files.
    pub files: BTreeMap<String, String>,
    /// What the pane's shell had exported, as far as we can tell. `None` if we never saw the process.
    pub shell_environment: Option<Environment>,
    /// The pane's shell read the login files, or we never saw that shell.
    pub is_login_shell: bool,
    /// The login shell's environment, if the launch depends on it.
    pub login: Option<Environment>,
    /// The names of the losses that this restart has, and that a person has accepted.
    pub accepted_losses: Vec<String>,
    /// The MCP servers that had not connected before the stop, and have not been changed.
    #[serde(default)]
    pub excused_servers: Vec<String>,
    /// The MCP servers that worked before the stop.
    #[serde(default)]
    pub working_servers: Vec<String>,
    /// The MCP servers whose settings are new, or have changed.
    #[serde(default)]
    pub edited_servers: Vec<String>,
    /// What the agent can be rolled back to. Set only if the restart starts another version.
    #[serde(default)]
    pub previous_program: Option<RunningProgram>,
}

impl Description {
    /// For an agent of which we know only the binding.
    pub fn of_binding(binding: &Binding) -> Description {
        Description {
            binding: binding.clone(),
            wrappers: Vec::new(),
            helpers: Vec::new(),
            files: BTreeMap::new(),
            shell_environment: None,
            is_login_shell: true,
            login: None,
            accepted_losses: Vec::new(),
            excused_servers: Vec::new(),
            working_servers: Vec::new(),
            edited_servers: Vec::new(),
            previous_program: None,
        }
    }

    /// `launch` is how the agent would be restarted.
    pub fn take(table: &ProcessTable, binding: &Binding, launch: &Launch) -> Description {
        let mut description = Description {
            helpers: surroundings::helpers(table, binding, launch),
            login: selfcycle_system::process::login::answer_given_in(&binding.cwd),
            ..Description::of_binding(binding)
        };
        let Some(agent) = binding.process.and_then(|process| table.get(process.pid)) else {
            return description;
        };
        let wrappers = surroundings::wrappers(table, agent);
        description.wrappers = wrappers.iter().map(|wrapper| wrapper.id).collect();
        let outermost = wrappers.last().copied();
        let before_wrappers = outermost
            .and_then(Process::invocation)
            .map(|wrapper| wrapper.env)
            .filter(|env| !env.is_empty());
        let mut exported = before_wrappers.unwrap_or_else(|| binding.env.clone());
        // A secret that a wrapper fetches is for the agent alone.
        exported.retain(|name, _| !(redact::names_a_secret(name) && launch.script_mentions(name)));
        description.shell_environment = Some(exported);
        let shell = table
            .get(outermost.unwrap_or(agent).parent)
            .filter(|parent| parent.is_interactive_shell());
        if let Some(shell) = shell.and_then(Process::invocation) {
            let asks_for_login = |arg: &String| {
                matches!(arg.as_str(), "-l" | "-il" | "-li" | "--login" | "--rcfile")
            };
            description.is_login_shell =
                shell.args[0].starts_with('-') || shell.args.iter().any(asks_for_login);
        }
        if !wrappers.is_empty() {
            let named = binding.kind.adapter().files_in_flags(binding).into_iter();
            description.files = named
                .filter_map(|(value, path)| Some((value, read_small_file(&path)?)))
                .collect();
        }
        description
    }

    /// Notes how the agent's MCP servers stand. `loaded` is the configuration that it started with.
    pub fn note_servers(&mut self, loaded: Option<&Startup>) {
        let adapter = self.binding.kind.adapter();
        let on_disk = adapter
            .startup_files()
            .and_then(|files| files.startup(&self.binding).ok());
        for server in adapter.servers(&self.binding) {
            let has_new_settings = loaded
                .zip(on_disk.as_ref())
                .is_some_and(|(loaded, on_disk)| {
                    loaded.get(&server.item) != on_disk.get(&server.item)
                });
            if has_new_settings {
                self.edited_servers.push(server.name.clone());
            }
            let is_unchanged = !has_new_settings && server.code_changed_at.is_none();
            match server.state {
                ServerState::Connected => self.working_servers.push(server.name),
                ServerState::Failed | ServerState::Starting if is_unchanged => {
                    self.excused_servers.push(server.name)
                }
                _ => {}
            }
        }
    }

    /// The binding to launch from. Writes a copy of each file that has gone into the folder `copies`.
    pub fn binding_to_launch(&self, copies: &Path) -> io::Result<Binding> {
        let mut binding = self.binding.clone();
        for (value, path) in binding.kind.adapter().files_in_flags(&self.binding) {
            let Some(text) = self.files.get(&value).filter(|_| !path.exists()) else {
                continue;
            };
            let copy = keep_copy(copies, text)?.to_string_lossy().into_owned();
            for arg in &mut binding.args {
                if *arg == value || arg.ends_with(&format!("={value}")) {
                    *arg = arg.replace(&value, &copy);
                }
            }
        }
        surroundings::undo_wrappers_variables(&mut binding.env, &self.helpers);
        Ok(binding)
    }
}

/// What a restart of the agent would not bring back.
pub fn losses(binding: &Binding, helpers: &[Helper]) -> Vec<Loss> {
    let mut losses = binding.kind.adapter().losses(binding);
    for helper in helpers
        .iter()
        .filter(|helper| helper.restarted_with.is_none())
    {
        let name = &helper.name;
        losses.push(Loss::new(
            format!("{}{name}", Loss::HELPER),
            format!(
                "the agent depends on {name} (pid {}), which would end with the pane",
                helper.process.pid
            ),
            "run that outside this pane, or restart the agent by hand",
        ));
    }
    if binding.borrowed_env && binding.process.is_some() {
        losses.push(Loss::new(
            Loss::ENVIRONMENT,
            "the system hides the agent's environment, so any variable that your login shell does not set would be lost",
            "restart the agent by hand",
        ));
    }
    losses
}

fn read_small_file(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    // Reading a pipe would take its content from the agent, or wait for ever.
    if !file.is_file() || file.len() > LARGEST_KEPT_FILE {
        return None;
    }
    std::fs::read_to_string(path).ok()
}

/// The copy is named for its content, so that many restarts make one copy.
fn keep_copy(folder: &Path, text: &str) -> io::Result<PathBuf> {
    let name: String = Sha256::digest(text)[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let copy = folder.join(name);
    if !copy.exists() {
        paths::create_private(folder).map_err(io::Error::other)?;
        files::replace(&copy, text.as_bytes(), None)?;
    }
    Ok(copy)
}
