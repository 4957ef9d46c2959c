//! Coding agents. Nothing outside this module knows an agent's flags, files or screens.

mod claude;
mod extension;
mod life;
mod lines;
mod proof;
mod record;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use selfcycle_cycle::{Activity, Question, Time};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use extension::{OwnFile, Package, Stop, Verdict};
pub use life::{Ending, Remains, Setting, Startup};
pub use proof::{Evidence, Prover};
pub use record::{Record, Reply, lacks, records_from};

use crate::config::ResumeFrom;
use crate::mux::{Key, Screen, Stroke, Tracked};
use crate::process::{Environment, Invocation, Process, ProcessId, Table, login};
use crate::redact::Redactor;

/// Printing a version takes about 20 ms, and some seconds when the program is not in the disk cache.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

pub trait Adapter: Sync {
    /// The agent that this process is, if it is one of this kind.
    fn recognise(&self, process: &Process, invocation: &Invocation) -> Option<Live>;

    /// The binding that a multiplexer's record amounts to, if the record is of this kind of agent.
    fn bind(&self, tracked: &Tracked) -> Option<Binding>;

    /// A process that has the conversation open.
    fn holder(&self, binding: &Binding) -> Option<ProcessId>;

    /// The commands that it is running, in the foreground or background.
    fn tasks(&self, table: &Table, agent: &Process) -> Vec<String>;

    /// `None` until the first message has been saved.
    fn transcript(&self, binding: &Binding) -> Option<PathBuf>;

    /// How much of its context the conversation has used.
    fn context_tokens(&self, binding: &Binding) -> Option<u64>;

    /// The API error that its last turn ended on, if it did.
    fn last_error(&self, binding: &Binding) -> Option<String>;

    /// As it would be read now. `None` while a file is broken or half written.
    fn startup(&self, binding: &Binding) -> Option<Startup>;

    /// The items of that which the process shows no sign of having.
    fn unloaded(&self, binding: &Binding, table: &Table) -> Vec<String>;

    /// The items that a person has had it read again.
    fn reloaded(&self, binding: &Binding) -> Vec<String>;

    /// Whether a variable shapes the agent, so that it should come back with it.
    fn is_worth_keeping(&self, variable: &str) -> bool;

    /// As `--version` prints it.
    fn version_line(&self, version: &str) -> String;

    /// Why its files are beyond us, if they are.
    fn unreadable(&self, agent: &Live) -> Option<String>;

    /// Whether the model has replied since this process started.
    fn has_worked(&self, binding: &Binding) -> bool;

    /// The parts of a command line that limit what the agent may do.
    fn restraints(&self, args: &[String]) -> Vec<String>;

    /// How a process that has gone ended.
    fn ending(&self, binding: &Binding) -> Ending;

    fn remains(&self, screen: &Screen) -> Option<Remains>;

    /// Where agents with this environment write their status files.
    fn status_folder(&self, env: &Environment) -> Option<PathBuf>;

    /// What one line of the transcript means to us, if anything.
    fn record(&self, line: &[u8]) -> Option<Record>;

    /// How to reopen the conversation, or why that cannot be done faithfully.
    /// With no `mode`, the last recorded permission mode is used.
    fn launch(&self, binding: &Binding, mode: Option<&str>, prompt: Option<&str>) -> Result<Launch, String>;

    /// Adapts a launch to the pane that it is about to start in, once it has that pane's variables.
    fn settle(&self, launch: &mut Launch, binding: &Binding);

    /// The command for a person to resume with. There is always one, even where `launch` refuses.
    fn resume_command(&self, binding: &Binding, mode: Option<&str>) -> Vec<String>;

    /// The permission mode to come back in, once the old process is dead. Never a wider one.
    fn mode_after_stop(&self, binding: &Binding, sighting: &Sighting) -> String;

    fn read_screen(&self, screen: &Screen) -> Reading;

    /// Our answer to the dialog on screen, if it is one of the two that we may answer.
    fn answer(&self, screen: &Screen, binding: &Binding, resume_from: ResumeFrom) -> Option<Answer>;

    /// The text without characters that the agent would remove from a prompt.
    fn preserved(&self, text: &str) -> String;

    /// A form in which a prompt equals its record, whatever route it took.
    fn comparable(&self, text: &str) -> String;

    /// Whether the pane is tall enough for the text to be typed and seen.
    fn has_room(&self, text: &str, screen: &Screen) -> bool;

    /// The text in pieces that enter the box as plain typing, and each fit in view.
    fn pieces(&self, text: &str, screen: &Screen) -> Vec<String>;

    /// What to send so that the box gains exactly `piece`, after the one `before` it.
    fn strokes(&self, before: Option<&str>, piece: &str, screen: &Screen) -> Vec<Stroke>;

    /// What to type to have it compact its conversation.
    fn compact_command(&self, focus: Option<&str>) -> String;

    /// Our plugin for the user who has this environment. Its hook runs `program`, and reports to `log`.
    fn package(&self, env: &Environment, program: &Path, log: &Path) -> Option<Package>;

    fn after_removal(&self, env: &Environment) -> io::Result<()>;

    /// Why this agent would not run our hook, if it would not.
    fn hook_obstacle(&self, binding: &Binding) -> Option<String>;

    fn read_stop(&self, input: &[u8]) -> io::Result<Stop>;

    fn answer_stop(&self, verdict: &Verdict) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export, rename = "AgentKind")]
pub enum Kind {
    Claude,
}

impl Kind {
    /// Whether the variable lets the agent in somewhere.
    pub(crate) fn is_credential(self, variable: &str) -> bool {
        self.adapter().is_worth_keeping(variable)
            && (crate::redact::names_a_secret(variable) || variable.ends_with("HEADERS"))
    }

    const ALL: [Kind; 1] = [Kind::Claude];

    pub fn adapter(self) -> &'static dyn Adapter {
        match self {
            Kind::Claude => &claude::Claude,
        }
    }
}

/// An agent's process, as it is now.
#[derive(Clone, Debug)]
pub struct Live {
    pub kind: Kind,
    pub process: Process,
    pub invocation: Invocation,
    pub version: Option<String>,
    pub activity: Activity,
    pub activity_since: Option<Time>,
    /// When its conversation last took a prompt from this process.
    pub prompted_at: Option<Time>,
    /// Changes whenever `activity` or the binding does.
    pub status_file: Option<PathBuf>,
    /// `None` until it has said which conversation it is on.
    pub binding: Option<Binding>,
    /// Why no cycle can act on it, whatever its state.
    pub unfit: Option<String>,
}

/// What reopens a conversation. Holds secrets: show or store its [`BindingSummary`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub kind: Kind,
    /// `None` if it comes from a multiplexer's record.
    pub process: Option<ProcessId>,
    pub started_at: Time,
    pub session_id: String,
    pub cwd: PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    /// `env` is the login shell's and not the agent's own, so it lacks what a pane sets.
    #[serde(default)]
    pub borrowed_env: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct BindingSummary {
    pub session_id: String,
    pub cwd: String,
    /// The command that resumes the conversation, or null if we cannot write it.
    pub command: Option<String>,
}

impl BindingSummary {
    /// What tells one agent from another best.
    pub fn folder_name(&self) -> &str {
        self.cwd.rsplit('/').find(|name| !name.is_empty()).unwrap_or(&self.cwd)
    }
}

/// The permission mode as the screen showed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    pub mode: Option<String>,
    /// It was on screen at the last look, and not only at some earlier one.
    pub current: bool,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub program: PathBuf,
    /// With the program's name first.
    pub args: Vec<String>,
    pub env: Environment,
    pub cwd: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub view: View,
    pub mode: Option<String>,
    /// The person has put a draft aside, and the agent keeps it in memory only.
    pub stashed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum View {
    EmptyBox,
    /// `scrolled` if the text starts above the rows shown.
    Text {
        rows: Vec<String>,
        scrolled: bool,
    },
    /// Text that the screen does not tell from a suggestion in an empty box.
    MaybeHint(Vec<String>),
    Dialog(String),
    Unreadable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub question: Question,
    /// Moves the selection toward the wanted label.
    pub toward: Key,
}

pub fn recognise(process: &Process) -> Option<Live> {
    let mut invocation = process.invocation()?;
    let by_any = |invocation: &Invocation| {
        Kind::ALL.iter().find_map(|kind| kind.adapter().recognise(process, invocation))
    };
    if !invocation.env.is_empty() {
        return by_any(&invocation);
    }
    // Asking the login shell takes a while, so first see that this is an agent at all.
    invocation.env.insert("HOME".into(), std::env::var("HOME").ok()?);
    let unconfirmed = by_any(&invocation)?;
    match login::environment() {
        Ok(env) => by_any(&Invocation { env, ..invocation }).map(|mut agent| {
            agent.binding.iter_mut().for_each(|binding| binding.borrowed_env = true);
            agent
        }),
        Err(why) => {
            Some(Live { unfit: Some(format!("the agent's environment is hidden, and {why}")), ..unconfirmed })
        }
    }
}

/// Where an agent that starts with our own environment would report.
pub fn status_folders() -> impl Iterator<Item = PathBuf> {
    let own = crate::process::own_environment();
    Kind::ALL.into_iter().filter_map(move |kind| kind.adapter().status_folder(&own))
}

pub fn bind_tracked(tracked: &Tracked) -> Option<Binding> {
    Kind::ALL.iter().find_map(|kind| kind.adapter().bind(tracked))
}

/// The agent on the terminal that `root` leads.
///
/// Of several, the one in the foreground, and then the outermost that has a conversation.
pub fn in_pane(table: &Table, root: Option<i32>) -> Option<Live> {
    let agents = table.on_terminal_of(root?).into_iter().filter_map(recognise);
    agents.min_by_key(|agent| (!agent.process.in_foreground(), agent.binding.is_none()))
}

impl Live {
    /// What the program says its version is. The file that this agent runs needs no trial.
    pub async fn probe(&self, launch: &Launch) -> Result<String, String> {
        match self.version.as_ref().filter(|_| crate::process::is_running(self.process.id, &launch.program)) {
            Some(version) => Ok(self.kind.adapter().version_line(version)),
            None => launch.probe().await,
        }
    }

    /// The API error that it is sitting idle on.
    pub fn stopped_on(&self) -> Option<String> {
        let is_idle = matches!(self.activity, Activity::Idle | Activity::Background);
        self.kind.adapter().last_error(self.binding.as_ref().filter(|_| is_idle)?)
    }

    /// A process that we started as an agent, and that is still some wrapper around it.
    pub fn starting(kind: Kind, process: &Process) -> Option<Live> {
        Some(Live {
            kind,
            process: process.clone(),
            invocation: process.invocation()?,
            version: None,
            activity: Activity::Starting,
            activity_since: None,
            prompted_at: None,
            status_file: None,
            binding: None,
            unfit: None,
        })
    }
}

impl Binding {
    pub fn transcript(&self) -> Option<PathBuf> {
        self.kind.adapter().transcript(self)
    }

    /// Where the next record will be written.
    pub fn transcript_end(&self) -> u64 {
        self.transcript().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len())
    }

    pub fn bare_launch(&self) -> Result<Launch, String> {
        self.kind.adapter().launch(self, None, None)
    }

    pub fn is_open(&self) -> bool {
        self.kind.adapter().holder(self).is_some()
    }

    /// Two agents on one conversation would fork it.
    pub fn open_elsewhere(&self) -> Option<String> {
        let holder = self.kind.adapter().holder(self).filter(|holder| Some(*holder) != self.process)?;
        Some(format!("conversation {} is open in process {}; refresh it there", self.session_id, holder.pid))
    }

    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn(&self.env, &self.args);
        redactor
    }

    pub fn summary(&self, launch: Option<&Launch>) -> BindingSummary {
        let redactor = self.redactor();
        BindingSummary {
            session_id: self.session_id.clone(),
            cwd: redactor.redact(&self.cwd.to_string_lossy()),
            command: launch.map(|launch| shown_command(&launch.args, &redactor)),
        }
    }
}

impl Launch {
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.cwd);
        command
    }

    /// Runs the program as far as printing its version, which it returns.
    pub async fn probe(&self) -> Result<String, String> {
        let mut command = tokio::process::Command::from(self.command(&self.program));
        let run = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        let why = match tokio::time::timeout(PROBE_TIMEOUT, run).await {
            Ok(Ok(output)) if output.status.success() => return Ok(first_line(&output.stdout)),
            Ok(Ok(output)) => {
                format!("`--version` gave {} {}", output.status, first_line(&output.stderr)).trim_end().into()
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("`--version` did not finish in {} s", PROBE_TIMEOUT.as_secs()),
        };
        Err(format!("the program {} does not start ({why}); mend or reinstall it", self.program.display()))
    }
}

pub fn shown_command(args: &[String], redactor: &Redactor) -> String {
    // Inline JSON is where people put credentials, under names that we cannot foresee.
    let shown = |arg: &String| match arg.find('{').filter(|_| arg.trim_end().ends_with('}')) {
        Some(start) => redactor.redact(&format!("{}{{…}}", &arg[..start])),
        None => redactor.redact(arg),
    };
    redactor.redact(&shell_words(args.iter().map(shown)))
}

fn first_line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().lines().next().unwrap_or_default().chars().take(300).collect()
}

/// The words as a person could paste them into a shell.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
