//! Running tmux commands against one server.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::mux::MuxError;
use crate::mux::retry::{READ_TIMEOUT, WRITE_TIMEOUT, retried};
use crate::process::Environment;

/// An app started from the desktop has a PATH without the package managers' folders.
const USUAL_FOLDERS: &str = "/opt/homebrew/bin:/usr/local/bin:/opt/local/bin:/usr/bin";

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    which::which("tmux").or_else(|_| which::which_in("tmux", Some(USUAL_FOLDERS), "/")).ok()
});

pub fn program() -> Result<&'static Path, String> {
    PROGRAM.as_deref().ok_or_else(|| "tmux is not on PATH; install it, or add its folder to PATH".into())
}

/// Several commands, which the server runs back to back.
pub type Script<'a> = &'a [&'a [&'a str]];

pub async fn read(socket: &Path, script: Script<'_>) -> Result<String, MuxError> {
    retried(|| call(socket, script, "", None, READ_TIMEOUT)).await
}

pub async fn write(socket: &Path, script: Script<'_>, input: &str) -> Result<(), MuxError> {
    call(socket, script, input, None, WRITE_TIMEOUT).await.map(drop)
}

/// For a command that may start the server, whose panes all inherit its environment.
pub async fn write_as(socket: &Path, script: Script<'_>, env: &Environment) -> Result<String, MuxError> {
    call(socket, script, "", Some(env), WRITE_TIMEOUT).await
}

async fn call(
    socket: &Path,
    script: Script<'_>,
    input: &str,
    env: Option<&Environment>,
    timeout: Duration,
) -> Result<String, MuxError> {
    let server = socket.display();
    let unresponsive =
        |why: &str| MuxError::Unresponsive(format!("the tmux server at {server} did not answer: {why}"));
    let mut command = Command::new(program().map_err(MuxError::Unresponsive)?);
    if let Some(env) = env {
        command.env_clear().envs(env);
    }
    // -u: without a UTF-8 locale, tmux would replace every other character with an underscore.
    command.arg("-u").arg("-S").arg(socket).args(words(script)).env_remove("TMUX").env_remove("TMUX_PANE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let run = async {
        let mut child = command.spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // If tmux has already left, its own complaint says more than a broken pipe.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(timeout, run).await.map_err(|_| unresponsive("timed out"))?;
    let output = output.map_err(|error| unresponsive(&error.to_string()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else if complaint.contains("can't find pane") {
        Err(MuxError::Gone("the pane was closed".into()))
    } else if ["no server running", "No such file or directory"].iter().any(|sign| complaint.contains(sign)) {
        Err(MuxError::Gone("its tmux server has exited".into()))
    } else {
        Err(unresponsive(complaint.trim()))
    }
}

/// tmux ends a command at any argument that ends in `;`, unless that is written `\;`.
fn words(script: Script<'_>) -> Vec<String> {
    let escape =
        |word: &&str| word.strip_suffix(';').map_or_else(|| word.to_string(), |start| format!("{start}\\;"));
    let commands: Vec<Vec<String>> =
        script.iter().map(|command| command.iter().map(escape).collect()).collect();
    commands.join(&";".to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_our_own_separators_end_a_command() {
        assert_eq!(super::words(&[&["a", "/odd;"], &["b", ";"]]), ["a", "/odd\\;", ";", "b", "\\;"]);
    }
}
