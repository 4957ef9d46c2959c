//! Installing the agent's plugin and the forwarding scripts, without touching what is not ours.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use selfcycle_agent::{Adapter, AgentKind, OwnFile, Package, find_program, script};
use selfcycle_system::process::{Environment, login, own_environment};
use selfcycle_system::redact::Redactor;
use selfcycle_system::shell::shell_words;
use selfcycle_system::{Doing, files};
use serde::Serialize;
use ts_rs::TS;

use crate::{Engine, Error, Level, Result};

const MARK_START: &str = "Written by `selfcycle setup`";
/// One call takes 0.2-0.3 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Serialize, TS)]
#[ts(export)]
pub struct SetupReport {
    /// Empty if all was as it should be.
    pub changes: Vec<String>,
    /// Files that stand where ours would, and were left alone.
    pub not_ours: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum SetupState {
    Missing,
    /// Another version of ours wrote it, or it names a program that has moved.
    Outdated,
    Current,
}

#[derive(PartialEq)]
enum Found {
    Nothing,
    Same,
    Ours,
    NotOurs,
}

trait OnDisk {
    fn found(&self) -> Found;
    fn is_due(&self) -> bool;
}
impl OnDisk for OwnFile {
    fn found(&self) -> Found {
        match std::fs::read_to_string(&self.path) {
            _ if self.path.symlink_metadata().is_err() => Found::Nothing,
            Ok(text) if text == self.text => Found::Same,
            Ok(text) if text.contains(MARK_START) => Found::Ours,
            _ => Found::NotOurs,
        }
    }

    fn is_due(&self) -> bool {
        matches!(self.found(), Found::Nothing | Found::Ours)
    }
}

struct Installer {
    adapter: &'static dyn Adapter,
    env: Environment,
    package: Package,
    scripts: Vec<OwnFile>,
}

impl Engine {
    pub async fn setup(&self) -> Result<SetupReport> {
        let (installer, mut report) = (self.installer()?, SetupReport::default());
        let Package {
            files,
            install,
            update,
            ..
        } = &installer.package;
        installer.program()?;
        let renews = files.iter().any(OwnFile::is_due);
        for file in files.iter().chain(&installer.scripts) {
            match file.found() {
                Found::Same => {}
                Found::NotOurs => report.not_ours.push(file.path.clone()),
                Found::Nothing | Found::Ours => {
                    let mode = if file.text.starts_with("#!") {
                        0o755
                    } else {
                        0o644
                    };
                    let written = files::replace(&file.path, file.text.as_bytes(), Some(mode));
                    written.doing(|| format!("write {}", file.path.display()))?;
                    report
                        .changes
                        .push(format!("wrote {}", file.path.display()));
                }
            }
        }
        for call in install.iter().chain(update.iter().filter(|_| renews)) {
            report.changes.push(installer.run(call).await?);
        }
        self.tell_of(report, "the plugin was installed").await
    }

    pub async fn remove_setup(&self) -> Result<SetupReport> {
        let (installer, mut report) = (self.installer()?, SetupReport::default());
        for call in &installer.package.remove {
            report.changes.push(installer.run(call).await?);
        }
        if !report.changes.is_empty() {
            installer
                .adapter
                .after_removal(&installer.env)
                .doing(|| "tidy the agent's settings".into())?;
        }
        for file in installer.package.files.iter().chain(&installer.scripts) {
            match file.found() {
                Found::Nothing => {}
                Found::NotOurs => report.not_ours.push(file.path.clone()),
                Found::Same | Found::Ours => {
                    std::fs::remove_file(&file.path)
                        .doing(|| format!("remove {}", file.path.display()))?;
                    // Only those that are empty go. The agent's own folder never is.
                    let _ = file
                        .path
                        .ancestors()
                        .skip(1)
                        .try_for_each(std::fs::remove_dir);
                    report
                        .changes
                        .push(format!("removed {}", file.path.display()));
                }
            }
        }
        self.tell_of(report, "the plugin was removed").await
    }

    pub fn setup_state(&self) -> Result<SetupState> {
        let Package { files, install, .. } = self.installer()?.package;
        Ok(
            match (install.is_empty(), files.iter().any(OwnFile::is_due)) {
                (false, _) => SetupState::Missing,
                (true, true) => SetupState::Outdated,
                (true, false) => SetupState::Current,
            },
        )
    }

    async fn tell_of(&self, report: SetupReport, line: &str) -> Result<SetupReport> {
        if !report.changes.is_empty() {
            self.note(Level::Info, line).await;
        }
        Ok(report)
    }

    fn installer(&self) -> Result<Installer> {
        let with = |env: Environment| {
            let adapter = AgentKind::Claude.adapter();
            let package = adapter.package(&env, &self.program, &self.paths.log());
            let package = package
                .ok_or_else(|| Error::Config("no home folder was found; set HOME".into()))?;
            let own_home = self.paths.own_home().map(Path::to_owned);
            let folders = own_home.into_iter().chain([package.scripts_folder.clone()]);
            let scripts = folders
                .flat_map(|folder| forwarders(&folder, &self.program))
                .collect();
            Ok(Installer {
                adapter,
                env,
                package,
                scripts,
            })
        };
        let own: Installer = with(own_environment())?;
        if own.program().is_ok() {
            return Ok(own);
        }
        // An app that the desktop started has none of the user's PATH.
        login::environment().map_or(Ok(own), |login| {
            with(own_environment().into_iter().chain(login).collect())
        })
    }
}

/// For people whose own scripts call these.
fn forwarders(folder: &Path, program: &Path) -> [OwnFile; 2] {
    let find = find_program(program);
    [
        ("selfcycle.sh", r#"exec "$s" "$@""#),
        (
            "self-message.sh",
            "[ $# != 0 ] || exec \"$s\" message --prompt-file -\nexec \"$s\" message -- \"$*\"",
        ),
    ]
    .map(|(name, body)| OwnFile {
        path: folder.join(name),
        text: script(&format!("{find}\n{body}")),
    })
}

impl Installer {
    fn program(&self) -> Result<PathBuf> {
        let name = self.package.program;
        let found = which::which_in(name, self.env.get("PATH"), "/");
        found.map_err(|_| {
            Error::Refused(format!(
                "`{name}` is not on PATH; install it, or add its folder to PATH"
            ))
        })
    }

    /// Has the agent's own program make a change, and returns that in words.
    async fn run(&self, args: &[String]) -> Result<String> {
        let shown = format!("{} {}", self.package.program, shell_words(args));
        let mut command = tokio::process::Command::new(self.program()?);
        // Not in a project, whose own settings would have a say.
        command
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir("/")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let why = match tokio::time::timeout(CALL_TIMEOUT, command.output()).await {
            Ok(Ok(output)) if output.status.success() => return Ok(format!("ran {shown}")),
            Ok(Ok(output)) => {
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it took over {} s", CALL_TIMEOUT.as_secs()),
        };
        let mut redactor = Redactor::default();
        redactor.learn(&self.env, &[]);
        let why = redactor.redact(why.trim().lines().last().unwrap_or("it failed"));
        Ok(Err(std::io::Error::other(format!(
            "{why}; mend that, and try again"
        )))
        .doing(|| format!("run `{shown}`"))?)
    }
}
