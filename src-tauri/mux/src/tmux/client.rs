//! Running tmux commands against one server.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use selfcycle_system::process::{Environment, os_text};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::program;
use crate::pane::MuxError;
use crate::retry::{READ_TIMEOUT, WRITE_TIMEOUT, retried};

/// What a client says when the server is healthy but has an incompatible version.
const WRONG_CLIENT: [&str; 2] = ["server exited unexpectedly", "protocol version mismatch"];

/// Several commands, which the server runs back to back. The server stops at the first command that
/// fails.
pub type Script<'a> = &'a [&'a [&'a str]];

pub async fn read(socket: &Path, script: Script<'_>) -> Result<String, MuxError> {
    retried(|| read_once(socket, script)).await
}

/// If the installed `tmux` cannot talk to the server, tries each `tmux` program that is running.
/// Only reads search in this way, because only a read is safe to repeat.
async fn read_once(socket: &Path, script: Script<'_>) -> Result<String, MuxError> {
    let answer = call(socket, script, "", READ_TIMEOUT).await;
    let needs_another_program = |why: &str| {
        why == program::MISSING || WRONG_CLIENT.iter().any(|complaint| why.contains(complaint))
    };
    if !matches!(&answer, Err(MuxError::Unresponsive(why)) if needs_another_program(why)) {
        return answer;
    }
    for candidate in program::running() {
        match run(Command::new(&candidate), socket, script, "", READ_TIMEOUT).await {
            Err(MuxError::Unresponsive(_)) => {}
            answer => {
                program::choose(socket, candidate);
                return answer;
            }
        }
    }
    answer
}

pub async fn write(socket: &Path, script: Script<'_>, input: &str) -> Result<String, MuxError> {
    call(socket, script, input, WRITE_TIMEOUT).await
}

/// For a command that may start the server, whose panes all inherit `env`.
pub async fn write_with_env(
    socket: &Path,
    script: Script<'_>,
    env: &Environment,
) -> Result<String, MuxError> {
    let program = program::chosen_for(socket).or_else(|| program::of_login_shell(env));
    let mut command = Command::new(program.ok_or_else(missing)?);
    command.env_clear().envs(os_text::decode_environment(env));
    run(command, socket, script, "", WRITE_TIMEOUT).await
}

async fn call(
    socket: &Path,
    script: Script<'_>,
    input: &str,
    timeout: Duration,
) -> Result<String, MuxError> {
    let program = program::chosen_for(socket).or_else(program::installed);
    run(
        Command::new(program.ok_or_else(missing)?),
        socket,
        script,
        input,
        timeout,
    )
    .await
}

fn missing() -> MuxError {
    MuxError::Unresponsive(program::MISSING.into())
}

async fn run(
    mut command: Command,
    socket: &Path,
    script: Script<'_>,
    input: &str,
    timeout: Duration,
) -> Result<String, MuxError> {
    let server = socket.display();
    let unresponsive = |why: &str| {
        MuxError::Unresponsive(format!("the tmux server at {server} did not answer: {why}"))
    };
    // -u: without a UTF-8 locale, tmux would replace every non-ASCII character with an underscore.
    command
        .arg("-u")
        .arg("-S")
        .arg(socket)
        .args(words(script))
        .env_remove("TMUX")
        .env_remove("TMUX_PANE");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let run = async {
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // If tmux has already exited, its error message says more than a broken pipe.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(timeout, run)
        .await
        .map_err(|_| unresponsive("timed out"))?;
    let output = output.map_err(|error| unresponsive(&error.to_string()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else if complaint.contains("can't find pane") {
        Err(MuxError::Gone("the pane was closed".into()))
    } else if says_server_has_gone(&complaint) {
        Err(MuxError::Gone("its tmux server has exited".into()))
    } else {
        Err(unresponsive(complaint.trim()))
    }
}

/// A tmux that cannot start, as in the middle of an upgrade, may complain of a missing file too.
fn says_server_has_gone(complaint: &str) -> bool {
    let has_no_socket = complaint.contains("error connecting to")
        && complaint.contains("No such file or directory");
    has_no_socket || complaint.contains("no server running")
}

/// tmux ends a command at any argument that ends in `;`, unless the `;` is written `\;`.
fn words(script: Script<'_>) -> Vec<String> {
    let escape = |word: &&str| {
        word.strip_suffix(';')
            .map_or_else(|| word.to_string(), |start| format!("{start}\\;"))
    };
    let commands: Vec<Vec<String>> = script
        .iter()
        .map(|command| command.iter().map(escape).collect())
        .collect();
    commands.join(&";".to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_missing_socket_or_server_means_that_the_server_has_gone() {
        for (complaint, expected) in [
            ("no server running on /tmp/default", true),
            (
                "error connecting to /tmp/default (No such file or directory)",
                true,
            ),
            (
                "error while loading libevent.so: No such file or directory",
                false,
            ),
        ] {
            assert_eq!(
                super::says_server_has_gone(complaint),
                expected,
                "{complaint}"
            );
        }
    }

    #[test]
    fn only_our_own_separators_end_a_command() {
        assert_eq!(
            super::words(&[&["a", "/odd;"], &["b", ";"]]),
            ["a", "/odd\\;", ";", "b", "\\;"]
        );
    }
}
