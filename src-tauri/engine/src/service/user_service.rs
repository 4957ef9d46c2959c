//! Having systemd or launchd run `watch` for this user.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use selfcycle_store::locks::Role;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::{Environment, own_environment};
use selfcycle_system::{Doing, files, volume};

use super::rerun::{RERUN, SUPERVISED_VARIABLE};
use crate::run::spawner::Program;
use crate::{RefusalKind, Result};

const UNIT: &str = "selfcycle-watch.service";
const LABEL: &str = "Selfcycle.watch";
const IS_LAUNCHD: bool = cfg!(target_os = "macos");

/// What `watch` finds its own files, the agents and their multiplexers by. None is a secret.
const KEPT_VARIABLES: [&str; 7] = [
    "LANG",
    "PATH",
    "SHELL",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

const MANAGER_LIMIT: Duration = Duration::from_secs(30);
const STARTS_WITHIN: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);

fn file() -> Result<PathBuf> {
    let home = std::env::home_dir()
        .ok_or(io::ErrorKind::NotFound)
        .doing(|| "find the home folder".into())?;
    Ok(if IS_LAUNCHD {
        home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
    } else {
        // A shell's XDG_CONFIG_HOME is seldom systemd's.
        home.join(".config/systemd/user").join(UNIT)
    })
}

/// Returns what was done, in sentences.
pub async fn install(paths: &Paths, program: &Program) -> Result<Vec<String>> {
    let program = program.original_path();
    volume::require_lasting_place(program).map_err(|why| RefusalKind::BadRequest.because(why))?;
    let file = file()?;
    let is_new = !file.exists();
    if is_new && Role::Watch.is_running(paths) {
        return Err(RefusalKind::AlreadyRunning
            .because("`selfcycle watch` is running already; stop it, and install again")
            .into());
    }
    let env = environment(paths);
    let writing = || format!("write {}", file.display());
    let content = if IS_LAUNCHD {
        launch_agent(program, &env).doing(writing)?
    } else {
        unit(program, &env).into_bytes()
    };
    files::replace(&file, &content, Some(0o644)).doing(writing)?;
    if let Err(why) = start(&file).await {
        if is_new {
            let _ = stop().await;
            let _ = std::fs::remove_file(&file);
        }
        let why = format!(
            "{why}; with no service manager for this user, run `selfcycle supervise -- selfcycle watch` in a pane"
        );
        return Err(RefusalKind::Unsupported.because(why).into());
    }
    wait_until_running(paths, &file).await?;
    let mut lines = vec![
        format!("Wrote {}.", file.display()),
        "`watch` is running, and starts at each login.".into(),
    ];
    if !IS_LAUNCHD && !lingers().await {
        lines.push("It stops when you log out, unless you run `loginctl enable-linger`.".into());
    }
    Ok(lines)
}

/// Returns what was done, in sentences.
pub async fn remove() -> Result<Vec<String>> {
    let file = file()?;
    if !file.exists() {
        return Ok(vec!["`watch` was not installed.".into()]);
    }
    let stopped = stop().await;
    std::fs::remove_file(&file).doing(|| format!("remove {}", file.display()))?;
    if !IS_LAUNCHD {
        let _ = systemctl(&["daemon-reload"]).await;
    }
    let outcome = match stopped {
        Ok(()) => "`watch` has stopped. Open cycles go on.".into(),
        Err(why) => format!("`watch` may run on until you log out: {why}"),
    };
    Ok(vec![format!("Removed {}.", file.display()), outcome])
}

fn environment(paths: &Paths) -> Environment {
    let mut env = own_environment();
    env.retain(|name, _| {
        KEPT_VARIABLES.contains(&name.as_str())
            || selfcycle_mux::LOCATING_VARIABLES.contains(&name.as_str())
    });
    if let Some(home) = paths.own_home() {
        env.insert("SELFCYCLE_HOME".into(), home.to_string_lossy().into());
    }
    // With this, a mistake in the config does not end `watch` as it starts.
    env.insert(SUPERVISED_VARIABLE.into(), "1".into());
    env
}

async fn start(file: &Path) -> Result<(), String> {
    if IS_LAUNCHD {
        // An earlier installation may be loaded.
        let _ = stop().await;
        return run(
            "launchctl",
            &["bootstrap", &launchd_domain(), &file.to_string_lossy()],
        )
        .await
        .map(drop);
    }
    systemctl(&["daemon-reload"]).await?;
    systemctl(&["enable", UNIT]).await?;
    systemctl(&["restart", UNIT]).await
}

async fn stop() -> Result<(), String> {
    if IS_LAUNCHD {
        let job = format!("{}/{LABEL}", launchd_domain());
        return run("launchctl", &["bootout", &job]).await.map(drop);
    }
    systemctl(&["disable", "--now", UNIT]).await
}

async fn wait_until_running(paths: &Paths, file: &Path) -> Result<()> {
    let began = Instant::now();
    while !Role::Watch.is_running(paths) {
        if began.elapsed() >= STARTS_WITHIN {
            let why = format!(
                "{} is installed, but `watch` has not started; run `selfcycle watch` to see why",
                file.display()
            );
            return Err(RefusalKind::ProgramDoesNotStart.because(why).into());
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

fn launchd_domain() -> String {
    format!("gui/{}", user_id())
}

async fn lingers() -> bool {
    let answer = run(
        "loginctl",
        &["show-user", &user_id().to_string(), "--property=Linger"],
    )
    .await;
    answer.is_ok_and(|answer| answer.trim() == "Linger=yes")
}

async fn systemctl(args: &[&str]) -> Result<(), String> {
    run("systemctl", &[&["--user"], args].concat())
        .await
        .map(drop)
}

async fn run(program: &str, args: &[&str]) -> Result<String, String> {
    let mut command = tokio::process::Command::new(program);
    command.args(args).stdin(Stdio::null()).kill_on_drop(true);
    let why = match tokio::time::timeout(MANAGER_LIMIT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it did not answer".into(),
    };
    Err(format!("`{program} {}` failed ({why})", args.join(" ")))
}

fn unit(program: &Path, env: &Environment) -> String {
    let variables: String = env
        .iter()
        .map(|(name, value)| format!("Environment={}\n", unit_word(&format!("{name}={value}"))))
        .collect();
    // systemd refuses a program whose path has a quote or a backslash, but takes any argument.
    let program = unit_word(&program.to_string_lossy()).replace('$', "$$");
    format!(
        "# Written by `selfcycle watch --install`. `selfcycle watch --remove` removes it.\n\
         [Unit]\n\
         Description=Selfcycle's rules and alerts\n\
         StartLimitIntervalSec=0\n\n\
         [Service]\n\
         ExecStart=/bin/sh -c 'exec \"$$0\" watch' {program}\n\
         {variables}\
         Restart=always\n\
         RestartSec=2\n\
         # A changed config ends it with this code.\n\
         SuccessExitStatus={RERUN}\n\
         # The watchdogs that it has started must finish their cycles.\n\
         KillMode=process\n\n\
         [Install]\n\
         WantedBy=default.target\n"
    )
}

fn unit_word(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('\n', r"\n")
        .replace('%', "%%");
    format!("\"{escaped}\"")
}

fn launch_agent(program: &Path, env: &Environment) -> io::Result<Vec<u8>> {
    let job = serde_json::json!({
        "Label": LABEL,
        "ProgramArguments": [program.to_string_lossy(), "watch"],
        "EnvironmentVariables": env,
        "KeepAlive": true,
        // launchd would otherwise throttle every watchdog that `watch` starts, and end each with it.
        "ProcessType": "Interactive",
        "AbandonProcessGroup": true,
    });
    let mut xml = Vec::new();
    plist::to_writer_xml(&mut xml, &job).map_err(io::Error::other)?;
    Ok(xml)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text_in_a_launch_agent() {
        let program = Path::new("/Users/a&b/<odd>/selfcycle");
        let xml = launch_agent(program, &Environment::new()).unwrap();
        let job: serde_json::Value = plist::from_bytes(&xml).unwrap();
        assert_eq!(
            job["ProgramArguments"],
            serde_json::json!([program, "watch"])
        );
    }
}
