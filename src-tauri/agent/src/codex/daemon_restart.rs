//! Moving the daemon onto the installed version, or onto other variables.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use selfcycle_system::process::{Environment, ProcessId, login};
use selfcycle_system::{files, lock};
use serde_json::Value;

use super::protocol::Client;
use super::{paths, sandboxes, version};
use crate::binding::{Binding, Launch};
use crate::daemon::DaemonTarget;

const PACKAGES: &str = "packages/app-server-daemon";
/// Exists while the daemon follows the public releases.
const FOLLOWS_RELEASES: &str = "auto-update-version";
const LOCK_FILE: &str = "app-server-daemon/selfcycle-restart.lock";
/// Ours. Names the last sweep that has restarted the daemon.
const SWEEP_FILE: &str = "app-server-daemon/selfcycle-sweep";
/// A restart may download a release, and gives running turns up to five minutes.
const COMMAND_LIMIT: Duration = Duration::from_mins(10);

/// Whether the daemon may go down now.
type IsFree<'a> = &'a (dyn Fn() -> bool + Sync);

pub fn is_needed(target: &DaemonTarget<'_>) -> bool {
    let home = paths::home(&target.binding.env).unwrap_or_default();
    let last_sweep = std::fs::read_to_string(home.join(SWEEP_FILE)).unwrap_or_default();
    sandboxes::restart_was_cut_short(&home)
        || (last_sweep != target.sweep.as_str()
            && (is_outdated(&home, target) || lacks_variables(&home, target)))
}

pub async fn restart(
    target: &DaemonTarget<'_>,
    is_free: IsFree<'_>,
) -> Result<Option<String>, String> {
    let home = paths::home(&target.binding.env).unwrap_or_default();
    let lock_file =
        std::fs::File::create(home.join(LOCK_FILE)).map_err(|error| error.to_string())?;
    let locked = lock::wait_for(&lock_file, COMMAND_LIMIT * 3).await;
    locked.map_err(|error| error.to_string())?;
    // Another cycle of the sweep may have done it meanwhile.
    if !is_needed(target) {
        return Ok(None);
    }
    // A new daemon takes the variables of whoever starts it.
    let old_env = environment_of(&home).unwrap_or(target.launch.env.clone());
    let commands_with = |env| Commands {
        home: &home,
        launch: Launch {
            env,
            cwd: home.clone(),
            ..target.launch.clone()
        },
    };
    let release = Release::selected(&home);
    let mut outcome = commands_with(changed(target, &old_env)?)
        .renew(target, is_free)
        .await;
    if outcome.is_err()
        && Client::connect(&home).is_err()
        && let Err(why) = commands_with(old_env).go_back_to(release).await
    {
        outcome = outcome
            .map_err(|first| format!("{first}, and the old daemon did not start either ({why})"));
    }
    if let Ok(Some(_)) = outcome {
        // Without the file, the sweep's next cycle only looks at the daemon again.
        let _ = std::fs::write(home.join(SWEEP_FILE), target.sweep.as_str());
    }
    let restored = sandboxes::restore(&home, &target.binding.env).await;
    let mut report = outcome?;
    let left_read_only = restored
        .map_err(|fault| format!("a thread did not get its sandbox back ({})", fault.text()))?;
    for thread in left_read_only {
        *report.get_or_insert_default() += &format!(
            "; the pane of thread {thread} has not connected to the new daemon, so that thread stays \
             read-only until you choose again with /permissions"
        );
    }
    Ok(report)
}

fn is_outdated(home: &Path, target: &DaemonTarget<'_>) -> bool {
    let running = Client::connect(home).ok().and_then(|client| client.version);
    running.is_some_and(|running| version::is_older(&running, &target.version))
}

pub fn process_of(home: &Path) -> Option<ProcessId> {
    let record = std::fs::read(home.join("app-server-daemon/daemon.pid")).ok()?;
    let pid = serde_json::from_slice::<Value>(&record).ok()?["pid"].as_i64()?;
    let process = ProcessId::of(pid.try_into().ok()?)?;
    (process.process()?.name == super::PROGRAM_NAME).then_some(process)
}

fn environment_of(home: &Path) -> Option<Environment> {
    let env = process_of(home)?.process()?.invocation()?.env;
    (!env.is_empty()).then_some(env)
}

fn changed(target: &DaemonTarget<'_>, env: &Environment) -> Result<Environment, String> {
    let mut change = target.change.clone();
    // One project's variables, as from direnv, must not reach every thread.
    if change.fresh_env {
        change.login = Some(login::environment_in(None)?);
    }
    let daemon = Binding {
        env: env.clone(),
        ..target.binding.clone()
    };
    Ok(change.applied_to(&daemon).env)
}

/// Each login may differ, so the daemon always lacks a fresh environment.
fn lacks_variables(home: &Path, target: &DaemonTarget<'_>) -> bool {
    let lacks_named = || {
        let env = environment_of(home)?;
        let wanted = changed(target, &env).ok()?;
        let mut names = target.change.set.keys().chain(&target.change.unset);
        Some(names.any(|name| wanted.get(name) != env.get(name)))
    };
    target.change.fresh_env || lacks_named() == Some(true)
}

/// The release that the daemon starts from.
struct Release {
    folder: PathBuf,
    /// The content of the file `FOLLOWS_RELEASES`.
    followed: Option<Vec<u8>>,
}

impl Release {
    fn selected(home: &Path) -> Option<Release> {
        let packages = home.join(PACKAGES);
        Some(Release {
            folder: packages.join("current").read_link().ok()?,
            followed: std::fs::read(packages.join(FOLLOWS_RELEASES)).ok(),
        })
    }

    fn select(&self, home: &Path) -> std::io::Result<()> {
        let packages = home.join(PACKAGES);
        let link = packages.join(format!("current.{}", std::process::id()));
        std::os::unix::fs::symlink(&self.folder, &link)?;
        std::fs::rename(link, packages.join("current"))?;
        match &self.followed {
            Some(name) => files::replace(&packages.join(FOLLOWS_RELEASES), name, None),
            None => Ok(()),
        }
    }
}

/// Codex's own commands for its daemon.
struct Commands<'a> {
    home: &'a Path,
    launch: Launch,
}

impl Commands<'_> {
    /// Returns what was done, for the log. `None` if new work is in the way.
    async fn renew(
        &self,
        target: &DaemonTarget<'_>,
        is_free: IsFree<'_>,
    ) -> Result<Option<String>, String> {
        let home = self.home;
        // A turn may begin, or a pane open, during any of the commands.
        let prepare = || {
            is_free()
                .then(|| sandboxes::protect(home, target.binding))
                .transpose()
        };
        let mut report = "Codex's daemon was restarted".to_owned();
        // A restart may have been cut short with no daemon running.
        self.run(&["start"]).await?;
        let old_process = process_of(home);
        let follows_releases = home.join(PACKAGES).join(FOLLOWS_RELEASES).exists();
        if follows_releases && is_outdated(home, target) {
            let Some(()) = prepare()? else {
                return Ok(None);
            };
            // This needs the network. If it fails, the installed program serves.
            let _ = self.run(&["update"]).await;
        }
        if is_outdated(home, target) {
            let Some(()) = prepare()? else {
                return Ok(None);
            };
            self.run(&["update", "--from-cli", "--yes"]).await?;
            if follows_releases {
                report += "; it could not download its update, so it is pinned to the installed \
                           version until you run `codex app-server daemon update`";
            }
        }
        let is_fresh = target.change.fresh_env && process_of(home) != old_process;
        if lacks_variables(home, target) && !is_fresh {
            let Some(()) = prepare()? else {
                return Ok(None);
            };
            self.run(&["restart"]).await?;
        }
        if is_outdated(home, target) || (lacks_variables(home, target) && !target.change.fresh_env)
        {
            return Err("it came back as it was".into());
        }
        Ok(Some(report))
    }

    async fn go_back_to(mut self, release: Option<Release>) -> Result<(), String> {
        if let Some(release) = release {
            release
                .select(self.home)
                .map_err(|error| error.to_string())?;
            self.launch.program = self.home.join(PACKAGES).join("current/bin/codex");
        }
        self.run(&["restart"]).await
    }

    async fn run(&self, words: &[&str]) -> Result<(), String> {
        let mut command = tokio::process::Command::from(self.launch.command(&self.launch.program));
        command
            .args(["app-server", "daemon"])
            .args(words)
            .stdin(Stdio::null());
        let why =
            match tokio::time::timeout(COMMAND_LIMIT, command.kill_on_drop(true).output()).await {
                Ok(Ok(output)) if output.status.success() => return Ok(()),
                Ok(Ok(output)) => {
                    let text = String::from_utf8_lossy(&output.stderr);
                    let error = text.lines().rfind(|line| line.starts_with("Error"));
                    error.map_or(output.status.to_string(), String::from)
                }
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it did not finish".into(),
            };
        Err(format!(
            "`codex app-server daemon {}` failed: {why}",
            words.join(" ")
        ))
    }
}
