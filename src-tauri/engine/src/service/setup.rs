//! Installing each agent's plugin and the forwarding scripts, without touching any file that is not
//! ours.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use selfcycle_agent::{AgentKind, OwnFile, Package, Plugin, find_program, message_script, script};
use selfcycle_store::Store;
use selfcycle_store::journal::{Level, NewEvent};
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{Environment, ProcessTable, login, os_text, own_environment};
use selfcycle_system::redact::Redactor;
use selfcycle_system::shell::shell_words;
use selfcycle_system::volume;
use selfcycle_system::{Doing, files};
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use ts_rs::TS;

use crate::refusal::{Refusal, RefusalKind};
use crate::run::spawner::Program;
use crate::{Error, Result};

/// How every release's notice of ownership begins.
const OWNERSHIP_NOTICE_START: &str = "Written by `selfcycle setup`";
/// One call of the agent's program takes 0.2-0.3 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct SetupReport {
    /// Empty if everything was as it should be.
    pub changes: Vec<String>,
    /// Files that stand where ours would, and were left alone.
    pub not_ours: Vec<PathBuf>,
    /// What a person should know about each plugin that has changed.
    pub advice: Vec<String>,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum SetupState {
    Missing,
    /// Another version of Selfcycle wrote the plugin, or the plugin names a program that has moved.
    Outdated,
    Current,
}

pub async fn install(store: &Store, program: &Program) -> Result<SetupReport> {
    volume::require_lasting_place(program.original_path())
        .map_err(|why| RefusalKind::Unsupported.because(why))?;
    let mut report = SetupReport::default();
    for installer in installers_in_use(&store.paths, program)? {
        let earlier_changes = report.changes.len();
        installer.install(&mut report).await?;
        if report.changes.len() > earlier_changes {
            report.advice.push(installer.package.advice.into());
        }
    }
    if !report.changes.is_empty() {
        store
            .note(NewEvent::plain(Level::Info, "the plugin was installed"))
            .await;
    }
    Ok(report)
}

pub async fn remove(store: &Store, program: &Program) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    for installer in installers(&store.paths, program)? {
        installer.remove(&mut report).await?;
    }
    if !report.changes.is_empty() {
        store
            .note(NewEvent::plain(Level::Info, "the plugin was removed"))
            .await;
    }
    Ok(report)
}

/// The worst state among the kinds of agent that the user has.
pub fn state(store: &Store, program: &Program) -> Result<SetupState> {
    let installers = installers_in_use(&store.paths, program)?;
    for installer in &installers {
        installer.require_readable()?;
    }
    Ok(installers
        .iter()
        .map(Installer::state)
        .min()
        .unwrap_or(SetupState::Missing))
}

fn installers(paths: &Paths, program: &Program) -> Result<Vec<Installer>> {
    let plugins = AgentKind::VARIANTS
        .iter()
        .filter_map(|kind| kind.adapter().plugin());
    let with_environment =
        |plugin, env| Installer::new(plugin, env, paths, program.original_path());
    let installers = plugins.map(|plugin| with_environment(plugin, own_environment()));
    let mut installers = installers.collect::<Result<Vec<_>>>()?;
    let has_none = installers
        .iter()
        .all(|installer| installer.agent_program().is_err());
    for installer in &mut installers {
        // An app that the desktop has started lacks the user's PATH. A login shell is slow to ask.
        if installer.agent_program().is_err()
            && (has_none || installer.package.home.exists())
            && let Ok(login) = login::environment()
        {
            *installer = with_environment(
                installer.plugin,
                own_environment().into_iter().chain(login).collect(),
            )?;
        }
    }
    Ok(installers)
}

/// Those whose agent is installed. If no agent is, all of them, so that the user is told what is
/// missing.
fn installers_in_use(paths: &Paths, program: &Program) -> Result<Vec<Installer>> {
    let (in_use, others): (Vec<_>, Vec<_>) = installers(paths, program)?
        .into_iter()
        .partition(|installer| installer.agent_program().is_ok());
    Ok(if in_use.is_empty() { others } else { in_use })
}

/// What stands at the path of one of our files.
#[derive(PartialEq)]
enum OnDisk {
    Nothing,
    SameText,
    OursButDifferent,
    NotOurs,
}

impl OnDisk {
    fn at(file: &OwnFile) -> OnDisk {
        if file.path.symlink_metadata().is_err() {
            return OnDisk::Nothing;
        }
        match std::fs::read_to_string(&file.path) {
            Ok(text) if text == file.text => OnDisk::SameText,
            Ok(text) if text.contains(OWNERSHIP_NOTICE_START) => OnDisk::OursButDifferent,
            _ => OnDisk::NotOurs,
        }
    }
}

fn needs_writing(file: &OwnFile) -> bool {
    matches!(OnDisk::at(file), OnDisk::Nothing | OnDisk::OursButDifferent)
}

/// Installs the plugin of one kind of agent.
struct Installer {
    plugin: &'static dyn Plugin,
    env: Environment,
    package: Package,
    scripts: Vec<OwnFile>,
}

impl Installer {
    fn new(
        plugin: &'static dyn Plugin,
        env: Environment,
        paths: &Paths,
        program: &Path,
    ) -> Result<Installer> {
        let package = plugin
            .package(&env, program, &paths.log())
            .ok_or_else(|| Error::Config("no home folder was found; set HOME".into()))?;
        let folders = paths
            .own_home()
            .into_iter()
            .chain(package.scripts_folder.as_deref());
        let scripts = folders
            .flat_map(|folder| forwarding_scripts(folder, program))
            .collect();
        Ok(Installer {
            plugin,
            env,
            package,
            scripts,
        })
    }

    fn state(&self) -> SetupState {
        if !self.package.install.is_empty() {
            SetupState::Missing
        } else if self.package.files.iter().any(needs_writing) {
            SetupState::Outdated
        } else {
            SetupState::Current
        }
    }

    fn require_readable(&self) -> Result<()> {
        let Some(why) = &self.package.unreadable else {
            return Ok(());
        };
        Err(Error::Io {
            doing: "tell whether the plugin is installed".into(),
            source: io::Error::other(why.clone()),
        })
    }

    fn all_files(&self) -> impl Iterator<Item = &OwnFile> {
        self.package.files.iter().chain(&self.scripts)
    }

    async fn install(&self, report: &mut SetupReport) -> Result<()> {
        // Checked first, so that a refusal leaves no file behind.
        self.require_readable()?;
        self.agent_program()?;
        let mut calls = self.package.install.clone();
        if self.package.files.iter().any(needs_writing) {
            calls.extend(self.package.update.clone());
        }
        for file in self.all_files() {
            match OnDisk::at(file) {
                OnDisk::SameText => {}
                OnDisk::NotOurs => report.not_ours.push(file.path.clone()),
                OnDisk::Nothing | OnDisk::OursButDifferent => {
                    let mode = if file.text.starts_with("#!") {
                        0o755
                    } else {
                        0o644
                    };
                    files::replace(&file.path, file.text.as_bytes(), Some(mode))
                        .doing(|| format!("write {}", file.path.display()))?;
                    report
                        .changes
                        .push(format!("wrote {}", file.path.display()));
                }
            }
        }
        for args in &calls {
            report.changes.push(self.call_agent(args).await?);
        }
        let edited = self.plugin.after_install(&self.env);
        report
            .changes
            .extend(edited.doing(|| "change the agent's settings".into())?);
        Ok(())
    }

    async fn remove(&self, report: &mut SetupReport) -> Result<()> {
        self.require_readable()?;
        // The agent removes only what it has installed, and settings can come from another machine.
        if !self.package.remove.is_empty() && !self.package.install.is_empty() {
            self.install(&mut SetupReport::default()).await?;
        }
        for args in &self.package.remove {
            report.changes.push(self.call_agent(args).await?);
        }
        if !self.package.remove.is_empty() {
            let tidied = self.plugin.after_removal(&self.env);
            report
                .changes
                .extend(tidied.doing(|| "tidy the agent's settings".into())?);
        }
        let agents_run = ProcessTable::read()
            .all()
            .filter(|process| process.is_ours())
            .any(|process| {
                selfcycle_agent::recognise(process)
                    .is_some_and(|agent| agent.invocation.env.get("HOME") == self.env.get("HOME"))
            });
        for file in self.all_files() {
            match OnDisk::at(file) {
                OnDisk::Nothing => {}
                OnDisk::NotOurs => report.not_ours.push(file.path.clone()),
                OnDisk::SameText | OnDisk::OursButDifferent => {
                    std::fs::remove_file(&file.path)
                        .doing(|| format!("remove {}", file.path.display()))?;
                    if let Some(folder) = file.path.parent() {
                        self.remove_empty_folders_from(folder, agents_run);
                    }
                    report
                        .changes
                        .push(format!("removed {}", file.path.display()));
                }
            }
        }
        // An earlier removal may have had to leave this folder.
        if let Some(folder) = &self.package.folder_in_use {
            self.remove_empty_folders_from(folder, agents_run);
        }
        Ok(())
    }

    /// Removes the folder and those above it, up to the first that is not empty or is still in use.
    fn remove_empty_folders_from(&self, folder: &Path, agents_run: bool) {
        let is_unused =
            |folder: &&Path| !agents_run || Some(*folder) != self.package.folder_in_use.as_deref();
        let _ = folder
            .ancestors()
            .take_while(is_unused)
            .try_for_each(std::fs::remove_dir);
    }

    fn agent_program(&self) -> Result<PathBuf, Refusal> {
        let name = self.package.program;
        self.package.find_program(&self.env).ok_or_else(|| {
            RefusalKind::NoAgent.because(format!(
                "`{name}` is not on PATH; install it, or add its folder to PATH"
            ))
        })
    }

    /// Has the agent's own program make a change. Returns that change in words.
    async fn call_agent(&self, args: &[String]) -> Result<String> {
        let shown = format!("{} {}", self.package.program, shell_words(args));
        let mut command = tokio::process::Command::new(self.agent_program()?);
        command
            .args(args)
            .env_clear()
            .envs(os_text::decode_environment(&self.env));
        // Outside any project, so that no project's settings affect the call.
        command
            .current_dir("/")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = match tokio::time::timeout(CALL_TIMEOUT, command.output()).await {
            Ok(Ok(output)) if output.status.success() => return Ok(format!("ran {shown}")),
            Ok(Ok(output)) => {
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it took over {} s", CALL_TIMEOUT.as_secs()),
        };
        let mut redactor = Redactor::default();
        redactor.learn(&self.env, &[]);
        let why = redactor.redact(output.trim().lines().last().unwrap_or("it failed"));
        Err(Error::Io {
            doing: format!("run `{shown}`"),
            source: io::Error::other(format!("{why}; mend that, and try again")),
        })
    }
}

/// Two scripts that only call `selfcycle`, for people whose own scripts call them by these names.
fn forwarding_scripts(folder: &Path, program: &Path) -> [OwnFile; 2] {
    let file = |name: &str, text: String| OwnFile {
        path: folder.join(name),
        text,
    };
    let forwarder = format!("{}\nexec \"$s\" \"$@\"", find_program(program));
    [
        file("selfcycle.sh", script(&forwarder)),
        file("self-message.sh", message_script(program)),
    ]
}
