//! Running the person's own program for an alert.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use selfcycle_system::private_variables;
use selfcycle_system::process::{GroupKiller, login};
use selfcycle_system::redact::Redactor;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const TIME_LIMIT: Duration = Duration::from_secs(60);
const KEPT_BYTES: u64 = 64 * 1024;
const SHOWN_CHARS: usize = 300;
/// The program may have left a job behind that keeps its standard error open.
const LAST_WORDS_WITHIN: Duration = Duration::from_millis(200);

/// Gives the program the event as one line of JSON. The error is redacted, and quotes no argument.
pub async fn run(
    words: &[String],
    event: &impl Serialize,
    time_limit: Duration,
) -> Result<(), String> {
    let Some((name, args)) = words.split_first() else {
        return Ok(());
    };
    let mut redactor = Redactor::default();
    // A program's name has no space, so this is a whole command line.
    let shown = redactor.redact(name.split_whitespace().next().unwrap_or_default());
    for arg in args.iter().filter(|arg| {
        !arg.starts_with('-') && (arg.contains("://") || !PathBuf::from(arg).exists())
    }) {
        redactor.know(arg);
    }
    let program = locate(name).ok_or_else(|| {
        format!("there is no program {shown}; make it executable, give its whole path, and each argument as an item of its own")
    })?;
    let mut command = tokio::process::Command::new(program);
    command
        .args(args.iter().map(|arg| with_home(arg)))
        .process_group(0)
        .kill_on_drop(true);
    // So that a relative path means the same under the app, `watch` and `doctor`.
    command.current_dir(std::env::home_dir().unwrap_or("/".into()));
    for name in selfcycle_mux::credentials().keys() {
        command.env_remove(name);
    }
    private_variables::remove_from(command.as_std_mut());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .map_err(|error| format!("{shown} does not start: {error}"))?;
    let group = child.id().map(|leader| GroupKiller(leader as i32));
    let (input, complaints) = (child.stdin.take(), child.stderr.take());
    let last_words = tokio::spawn(async move {
        let mut start = Vec::new();
        let mut pipe = complaints?;
        (&mut pipe)
            .take(KEPT_BYTES)
            .read_to_end(&mut start)
            .await
            .ok()?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink())
            .await
            .ok()?;
        Some(start)
    });
    let line = format!("{}\n", serde_json::json!(event));
    let finish = async {
        if let Some(mut input) = input {
            // A program need not read its input.
            let _ = input.write_all(line.as_bytes()).await;
        }
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(time_limit, finish).await else {
        return Err(format!(
            "{shown} was still running after {} s, and was killed",
            time_limit.as_secs()
        ));
    };
    // A job that it has left behind, such as a sound, is the person's own.
    std::mem::forget(group);
    let status = status.map_err(|error| error.to_string())?;
    if status.success() {
        return Ok(());
    }
    let said = tokio::time::timeout(LAST_WORDS_WITHIN, last_words).await;
    let said = said.ok().and_then(|read| read.ok()?).unwrap_or_default();
    let said = redactor.redact(&String::from_utf8_lossy(&said));
    let said: String = said
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(SHOWN_CHARS)
        .collect();
    Err(format!("{shown} ended with {status}. {said}")
        .trim_end()
        .into())
}

/// The app's or a service's own PATH is seldom the person's.
fn locate(name: &str) -> Option<PathBuf> {
    let (name, home) = (with_home(name), std::env::home_dir()?);
    let on = |path: Option<String>| which::which_in(&name, path, &home).ok();
    on(std::env::var("PATH").ok()).or_else(|| on(login::environment().ok()?.remove("PATH")))
}

fn with_home(word: &str) -> PathBuf {
    match word.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((inside, home)) => home.join(inside),
        None => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run_script(script: &str, time_limit: Duration) -> Result<(), String> {
        let words = [
            "/bin/sh",
            "-c",
            script,
            "https://hooks.test/T0/plum-pudding",
        ]
        .map(String::from);
        run(&words, &"the event", time_limit).await
    }

    #[tokio::test]
    async fn a_failure_is_described_without_the_commands_arguments() {
        let why = run_script(r#"cat >&2; echo "no way to $0" >&2; exit 7"#, TIME_LIMIT)
            .await
            .unwrap_err();
        assert!(
            why.contains(r#"7. "the event" no way to"#) && !why.contains("plum"),
            "{why}"
        );
    }

    #[tokio::test]
    async fn a_command_that_hangs_is_killed() {
        let why = run_script("sleep 600", Duration::from_millis(50))
            .await
            .unwrap_err();
        assert!(why.ends_with("was killed"), "{why}");
    }
}
