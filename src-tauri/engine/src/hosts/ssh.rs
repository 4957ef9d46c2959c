//! Running the person's own `ssh`, and saying why it has failed.

use std::process::Stdio;
use std::time::Duration;

use selfcycle_system::config::hosts::HostTable;
use selfcycle_system::process::Environment;
use selfcycle_system::prompt;
use selfcycle_system::redact::Redactor;
use selfcycle_system::shell::shell_words;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::protocol::SERVE_COMMAND;

/// A shell that ssh starts has a short PATH. This line means the same in every kind of shell.
const USUAL_PLACES: &str =
    "$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/bin:/opt/homebrew/bin:/usr/local/bin";
const SHOWN_CHARS: usize = 200;

/// These beat the person's config, which may be written for a terminal.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    // `QUIET` would hide why ssh has failed.
    "LogLevel=ERROR",
    // We use the person's shared connection, but never become it: their shells would end with us.
    "ControlMaster=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "ServerAliveInterval=30",
];

/// The pause after a failure that needs a person. A server may ban a caller whose login fails again and again.
pub const PAUSE_FOR_A_PERSON: Duration = Duration::from_mins(10);

/// Why there is no link to a host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkFailure {
    /// False if trying again is of no use until a person has acted.
    pub may_pass: bool,
    /// Names the next step.
    pub why: String,
}

impl LinkFailure {
    pub fn passing(why: impl Into<String>) -> LinkFailure {
        LinkFailure {
            may_pass: true,
            why: why.into(),
        }
    }

    pub fn lasting(why: impl Into<String>) -> LinkFailure {
        LinkFailure {
            may_pass: false,
            why: why.into(),
        }
    }
}

/// `env` has variables to set besides our own.
pub fn command(host: &HostTable, env: &Environment) -> Command {
    let mut ssh = Command::new("ssh");
    for option in OPTIONS {
        ssh.args(["-o", option]);
    }
    // Our own deadline comes first. This one ends an ssh whose parent was killed.
    ssh.args([
        "-o",
        &format!("ConnectTimeout={}", host.timeout().as_secs() * 2),
    ]);
    ssh.arg("--").arg(host.ssh.as_str());
    ssh.arg(match &host.command {
        Some(command) => format!("{command} {SERVE_COMMAND}"),
        None => format!("sh -c 'PATH=\"{USUAL_PLACES}\"; exec selfcycle {SERVE_COMMAND}'"),
    });
    // The ssh that goes to a jump host does not inherit `BatchMode`. This makes its questions fail too.
    ssh.envs(env)
        .env("SSH_ASKPASS", "false")
        .env("SSH_ASKPASS_REQUIRE", "force");
    for name in selfcycle_mux::credentials().keys() {
        ssh.env_remove(name);
    }
    ssh.stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    ssh.process_group(0);
    ssh
}

/// For an ssh that has ended before Selfcycle greeted us. ssh has one exit code for all of its own failures,
/// so only its `complaints` tell them apart.
pub fn explain(host: &HostTable, exit_code: Option<i32>, complaints: &str) -> LinkFailure {
    const SSH_FAILED: i32 = 255;
    let in_terminal = format!("`ssh {}` in a terminal", shell_words([host.ssh.as_str()]));
    let said = last_line(complaints);
    LinkFailure::lasting(match exit_code {
        Some(SSH_FAILED) if complaints.contains("HOST IDENTIFICATION HAS CHANGED") => format!(
            "its host key has changed, so ssh refuses it; run {in_terminal} to see what to do, and then `selfcycle hosts`"
        ),
        Some(SSH_FAILED) if complaints.contains("Host key verification failed") => format!(
            "ssh does not know its host key; run {in_terminal} to check the key, and then `selfcycle hosts`"
        ),
        Some(SSH_FAILED)
            if complaints.contains("Permission denied (")
                || complaints.contains("authentication failures") =>
        {
            format!(
                "ssh cannot log in without asking you; run {in_terminal}, add your key with `ssh-add` or keep a shared connection open, and then run `selfcycle hosts`"
            )
        }
        Some(SSH_FAILED) | None => {
            return LinkFailure::passing(if said.is_empty() {
                "ssh has ended".into()
            } else {
                said
            });
        }
        Some(126 | 127) => format!(
            "Selfcycle is missing there ({said}); copy it to ~/.local/bin there, or set the host's `command`"
        ),
        Some(2) if complaints.contains("unrecognized subcommand") => {
            "its Selfcycle is too old to serve another machine; upgrade Selfcycle there".into()
        }
        Some(code) => format!(
            "Selfcycle did not answer there, and the command ended with {code} ({said}); run {in_terminal}, and `selfcycle doctor` there"
        ),
    })
}

/// The host may have written these lines.
fn last_line(complaints: &str) -> String {
    let cleaned = Redactor::default().redact(&prompt::clean(complaints));
    let line = cleaned
        .lines()
        .last()
        .unwrap_or_default()
        .trim_end_matches('.');
    line.trim_start_matches("kex_exchange_identification: ")
        .chars()
        .take(SHOWN_CHARS)
        .collect()
}
