//! What reopens a conversation, and the command that starts the agent.

use selfcycle_system::process::GroupKiller;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use selfcycle_cycle::{SessionId, Time};
use selfcycle_system::process::{Environment, Limits, Privileges, ProcessId, os_text};
use selfcycle_system::redact::Redactor;
use selfcycle_system::shell::shell_words;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::AgentKind;

/// Printing a version takes about 20 ms, and some seconds when the program is not in the disk
/// cache.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// What reopens a conversation. Holds secrets: show or store its [`BindingSummary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub kind: AgentKind,
    /// `None` if the binding comes from a multiplexer's record.
    pub process: Option<ProcessId>,
    pub started_at: Time,
    pub session_id: SessionId,
    pub cwd: PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    /// `env` is the login shell's and not the agent's own, so `env` lacks the variables that a pane
    /// sets.
    #[serde(default)]
    pub borrowed_env: bool,
    /// The names of all the variables that a remembered agent had.
    #[serde(default)]
    pub own_variables: Option<BTreeSet<String>>,
    /// For a remembered agent: the variables that its wrapper sets at each start, to lead to a helper.
    /// `env` has them as they were before the wrapper ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helper_variables: Vec<String>,
    /// `None` if we never saw the process.
    #[serde(default)]
    pub privileges: Option<Privileges>,
    #[serde(default)]
    pub limits: Limits,
    /// Set if the pane's process only shows the conversation.
    #[serde(default)]
    pub worker: Option<Worker>,
    /// A [`Daemon`](crate::Daemon) that other agents share runs the conversation's turns.
    #[serde(default)]
    pub uses_daemon: bool,
}

/// A process outside the pane that runs the conversation's turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub process: ProcessId,
    /// The arguments with which the worker's own program stops the worker for good.
    pub stop_args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct BindingSummary {
    pub session_id: SessionId,
    pub cwd: String,
    /// The command that resumes the conversation, or null if we cannot write it.
    pub command: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    /// With the program's name first.
    pub args: Vec<String>,
    pub env: Environment,
    pub cwd: PathBuf,
    pub limits: Limits,
}

impl BindingSummary {
    /// The last part of the folder's path, which tells agents apart best.
    pub fn folder_name(&self) -> &str {
        self.cwd
            .rsplit('/')
            .find(|name| !name.is_empty())
            .unwrap_or(&self.cwd)
    }
}

impl Binding {
    /// A binding for a conversation, with nothing known of the agent's process.
    pub fn new(kind: AgentKind, session_id: SessionId, cwd: PathBuf) -> Binding {
        Binding {
            kind,
            process: None,
            started_at: Time::default(),
            session_id,
            cwd,
            args: Vec::new(),
            env: Environment::new(),
            borrowed_env: false,
            own_variables: None,
            helper_variables: Vec::new(),
            privileges: None,
            limits: Limits::default(),
            worker: None,
            uses_daemon: false,
        }
    }

    /// The same agent on another conversation.
    pub fn on_conversation(&self, session_id: &SessionId) -> Binding {
        Binding {
            session_id: session_id.clone(),
            ..self.clone()
        }
    }

    /// Fails if a process with the privileges `starter` would start the agent with more power than
    /// the agent had.
    pub fn check_starter(&self, starter: Option<Privileges>) -> Result<(), String> {
        match starter
            .zip(self.privileges.as_ref())
            .and_then(|(new, old)| new.beyond(old))
        {
            Some(gain) => Err(format!(
                "the agent would come back {gain}; restart it by hand"
            )),
            None => Ok(()),
        }
    }

    /// False for a variable that the agent is known not to have had. Any variable can give access
    /// to something.
    pub fn may_have_had(&self, variable: &str) -> bool {
        self.own_variables
            .as_ref()
            .is_none_or(|names| names.contains(variable))
    }

    pub fn summary_with_redactor(
        &self,
        launch: Option<&Launch>,
        redactor: &Redactor,
    ) -> BindingSummary {
        BindingSummary {
            session_id: self.session_id.clone(),
            cwd: redactor.redact(&self.cwd.to_string_lossy()),
            command: launch.map(|launch| shown_command(&launch.args, redactor)),
        }
    }
}

impl Launch {
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(os_text::decode_environment(&self.env))
            .current_dir(&self.cwd);
        command
    }

    /// The command that starts the agent.
    pub fn agent_command(&self) -> Command {
        let mut command = self.command(&self.program);
        command.arg0(os_text::decode(&self.args[0]));
        command.args(self.args[1..].iter().map(|arg| os_text::decode(arg)));
        command
    }

    /// Whether the program is a script that has this word, such as a variable that it sets.
    pub fn script_mentions(&self, word: &str) -> bool {
        script_mentions(&self.program, word)
    }

    /// A wrapper may leave a job running that holds the pipes open, so this waits for the exit alone,
    /// and then kills such jobs.
    async fn run_version(&self) -> io::Result<Output> {
        let mut command = tokio::process::Command::from(self.command(&self.program));
        // macOS's privacy settings may keep us out of a folder that the agent's own pane can read.
        if self
            .cwd
            .read_dir()
            .is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        {
            command.current_dir("/");
        }
        command.arg("--version").process_group(0).kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let _jobs = child.id().map(|leader| GroupKiller(leader as i32));
        let status = child.wait().await?;
        Ok(Output {
            status,
            stdout: written_so_far(child.stdout.take()),
            stderr: written_so_far(child.stderr.take()),
        })
    }

    /// Checks that the program starts, and returns the first line that `--version` prints.
    pub async fn probe(&self) -> Result<String, String> {
        let run = self.run_version();
        let why = match tokio::time::timeout(PROBE_TIMEOUT, run).await {
            Ok(Ok(output)) if output.status.success() => return Ok(first_line(&output.stdout)),
            Ok(Ok(output)) => format!(
                "`--version` gave {} {}",
                output.status,
                first_line(&output.stderr)
            )
            .trim_end()
            .into(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!(
                "`--version` did not finish in {} s",
                PROBE_TIMEOUT.as_secs()
            ),
        };
        Err(format!(
            "the program {} does not start ({why}); mend or reinstall it",
            self.program.display()
        ))
    }
}

pub(crate) fn script_mentions(program: &Path, word: &str) -> bool {
    const LARGEST_SCRIPT: u64 = 1024 * 1024;
    let is_small = program
        .metadata()
        .is_ok_and(|file| file.len() <= LARGEST_SCRIPT);
    is_small && std::fs::read_to_string(program).is_ok_and(|script| script.contains(word))
}

/// The arguments as a shell command for people to read, with secrets masked.
pub fn shown_command(args: &[String], redactor: &Redactor) -> String {
    // Inline JSON is where people put credentials, under names that we cannot foresee.
    let shown = |arg: &String| match arg.find('{') {
        Some(start) if arg.trim_end().ends_with('}') => {
            redactor.redact(&format!("{}{{…}}", &arg[..start]))
        }
        _ => redactor.redact(arg),
    };
    redactor.redact(&shell_words(args.iter().map(shown)))
}

/// tokio's pipes do not block.
fn written_so_far(pipe: Option<impl AsFd>) -> Vec<u8> {
    let mut start = vec![0; 4096];
    let copy = pipe.and_then(|pipe| pipe.as_fd().try_clone_to_owned().ok());
    let length = copy.and_then(|pipe| File::from(pipe).read(&mut start).ok());
    start.truncate(length.unwrap_or(0));
    start
}

fn first_line(output: &[u8]) -> String {
    String::from_utf8_lossy(output)
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .chars()
        .take(300)
        .collect()
}
