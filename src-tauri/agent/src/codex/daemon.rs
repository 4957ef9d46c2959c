//! The daemon that runs the turns of every Codex with the same home: giving it a prompt, and restarting it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use selfcycle_system::process::{Environment, ProcessId};
use selfcycle_system::{files, lock};
use serde_json::{Value, json};

use super::protocol::{Client, Fault};
use super::reloading::connect;

use super::threads::{self, Thread};
use super::{Codex, paths, sandboxes, version, work};
use crate::binding::{Binding, Launch};
use crate::change::{Change, SET_VARIABLES};
use crate::daemon::{Daemon, Request, RequestError};
use crate::variables::describes_one_terminal;

const PACKAGES: &str = "packages/app-server-daemon";
/// Exists while the daemon follows the public releases.
const FOLLOWS_RELEASES: &str = "auto-update-version";

const LOCK_FILE: &str = "app-server-daemon/selfcycle-restart.lock";
/// A restart may download a release, and gives running turns up to five minutes.
const COMMAND_LIMIT: Duration = Duration::from_mins(10);

#[async_trait]
impl Daemon for Codex {
    fn request(&self, binding: &Binding, request: Request<'_>) -> Result<(), RequestError> {
        let not_now = |fault: Fault| RequestError::NotNow(fault.text());
        let client = &mut connect(binding).map_err(not_now)?;
        let id = binding.session_id.as_str();
        let thread = Thread::read(client, id).map_err(not_now)?;
        let (method, params) = match (request, thread) {
            (_, None) => return Err(RequestError::NotNow("the thread is not loaded".into())),
            // A compaction would abort the turn.
            (Request::Compact, Some(thread)) if thread.is_busy() => {
                return Err(RequestError::NotNow("a turn has just begun".into()));
            }
            (Request::Compact, _) => ("thread/compact/start", json!({})),
            (Request::Prompt(text), _) => (
                "turn/start",
                json!({ "input": [{ "type": "text", "text": text }] }),
            ),
        };
        match client.on_thread(method, id, params) {
            Ok(_) => Ok(()),
            Err(Fault::Silent(why)) => Err(RequestError::Unconfirmed(why)),
            Err(fault @ Fault::Later(_)) => Err(not_now(fault)),
            Err(Fault::Refused(why)) => Err(RequestError::Rejected(why)),
        }
    }

    fn is_older(&self, running: &str, installed: &str) -> bool {
        version::is_older(running, installed)
    }

    fn needs_restart(&self, binding: &Binding, installed: &str, change: &Change) -> bool {
        let home = paths::home(&binding.env).unwrap_or_default();
        sandboxes::await_restoring(&home)
            || is_outdated(&home, installed)
            || lacks(&home, binding, change)
    }

    fn work(&self, binding: &Binding) -> Vec<String> {
        let list = || -> Result<Vec<String>, Fault> {
            let client = &mut connect(binding)?;
            let threads = threads::in_daemon(client, None)?;
            let mut busy = Vec::new();
            for root in threads.iter().filter(|thread| !thread.is_subagent()) {
                if root.is_busy() || !work::in_daemon(client, &threads, &root.id)?.is_empty() {
                    busy.push(root.name.clone().unwrap_or(root.id.clone()));
                }
            }
            Ok(busy)
        };
        // A daemon that is down has no work, and a restart that was cut short has to start it.
        let home = paths::home(&binding.env).unwrap_or_default();
        match list() {
            Err(_) if process_of(&home).is_some() => vec!["it does not answer".into()],
            busy => busy.unwrap_or_default(),
        }
    }

    async fn restart(
        &self,
        binding: &Binding,
        launch: &Launch,
        installed: &str,
        change: &Change,
    ) -> Result<Option<String>, String> {
        let home = paths::home(&binding.env).unwrap_or_default();
        let lock_file =
            std::fs::File::create(home.join(LOCK_FILE)).map_err(|error| error.to_string())?;
        let locked = lock::wait_for(&lock_file, COMMAND_LIMIT * 3).await;
        locked.map_err(|error| error.to_string())?;
        // Another cycle of the sweep may have done it meanwhile.
        if !self.needs_restart(binding, installed, change) {
            return Ok(None);
        }
        let protected = sandboxes::protect(&home, binding)?;
        // A new daemon takes the variables of whoever starts it.
        let old_env = environment_of(&home).unwrap_or(launch.env.clone());
        let commands = Commands {
            home: &home,
            launch: Launch {
                env: changed(binding, &old_env, change),
                cwd: home.clone(),
                ..launch.clone()
            },
        };
        let release = Release::selected(&home);
        let mut outcome = commands.renew(binding, installed, change).await;
        if outcome.is_err() && Client::connect(&home).is_err() {
            let old = Commands {
                launch: Launch {
                    env: old_env,
                    ..commands.launch
                },
                home: &home,
            };
            if let Err(why) = old.go_back_to(release).await {
                outcome = outcome.map_err(|first| {
                    format!("{first}, and the old daemon did not start either ({why})")
                });
            }
        }
        let restored = sandboxes::restore(&home, &binding.env, protected).await;
        let mut report = outcome?;
        let left_read_only = restored
            .map_err(|fault| format!("a thread did not get its sandbox back ({})", fault.text()))?;
        for thread in left_read_only {
            report += &format!(
                "; the pane of thread {thread} has not connected to it, so that thread stays read-only until you choose again with /permissions"
            );
        }
        Ok(Some(report))
    }
}

fn is_outdated(home: &Path, installed: &str) -> bool {
    let running = Client::connect(home).ok().and_then(|client| client.version);
    running.is_some_and(|running| version::is_older(&running, installed))
}

fn process_of(home: &Path) -> Option<ProcessId> {
    let record = std::fs::read(home.join("app-server-daemon/daemon.pid")).ok()?;
    let pid = serde_json::from_slice::<Value>(&record).ok()?["pid"].as_i64()?;
    let process = ProcessId::of(pid.try_into().ok()?)?;
    (process.process()?.name == super::PROGRAM_NAME).then_some(process)
}

fn environment_of(home: &Path) -> Option<Environment> {
    let env = process_of(home)?.process()?.invocation()?.env;
    (!env.is_empty()).then_some(env)
}

fn changed(binding: &Binding, env: &Environment, change: &Change) -> Environment {
    change
        .applied_to(&Binding {
            env: env.clone(),
            ..binding.clone()
        })
        .env
}

/// Whether the daemon's variables are not yet as the change wants them.
fn lacks(home: &Path, binding: &Binding, change: &Change) -> bool {
    let Some(env) = environment_of(home).filter(|_| change.changes_variables()) else {
        return false;
    };
    let wanted = changed(binding, &env, change);
    // Codex sets some variables of its own for the daemon.
    let is_settable = |name: &&String| {
        !describes_one_terminal(name)
            && *name != SET_VARIABLES
            && !["CODEX_INTERNAL_", "CODEX_MANAGED_"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    let mut names = wanted.keys().chain(env.keys()).filter(is_settable);
    names.any(|name| wanted.get(name) != env.get(name))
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
    /// Returns what was done, for the log.
    async fn renew(
        &self,
        binding: &Binding,
        installed: &str,
        change: &Change,
    ) -> Result<String, String> {
        let mut report = "Codex's daemon was restarted".to_owned();
        // A restart may have been cut short with no daemon running.
        self.run(&["start"]).await?;
        let follows_releases = self.home.join(PACKAGES).join(FOLLOWS_RELEASES).exists();
        if follows_releases && is_outdated(self.home, installed) {
            // This needs the network. If it fails, the installed program serves.
            let _ = self.run(&["update"]).await;
        }
        if is_outdated(self.home, installed) {
            self.run(&["update", "--from-cli", "--yes"]).await?;
            if follows_releases {
                report += "; it could not download its update, so it is pinned to the installed \
                           version until you run `codex app-server daemon update`";
            }
        }
        if lacks(self.home, binding, change) {
            self.run(&["restart"]).await?;
        }
        if is_outdated(self.home, installed) || lacks(self.home, binding, change) {
            return Err("it came back as it was".into());
        }
        Ok(report)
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
