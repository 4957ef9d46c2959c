//! Coding agents. Nothing outside this module knows an agent's flags, files or screens.

mod binding;
pub mod checkpoint;
mod claude;
mod extension;
mod life;
pub mod lines;
mod live;

mod reading;
mod record;
pub mod tag;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use binding::{Binding, BindingSummary, Launch, shown_command};
pub use extension::{
    HOOK_COMMAND, HookAnswer, OWNERSHIP_NOTICE, OwnFile, Package, Stop, find_program, script,
};
pub use life::{CrashScreen, Ending, Setting, Startup};
pub use live::{LiveAgent, in_pane, recognise};
pub use reading::{Answer, Reading, SeenPermissionMode, View};
pub use record::{Evidence, Record, Reply, lacks, records_from};
use selfcycle_mux::{ResumeBinding, Screen, Stroke};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable};
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub trait Adapter: Sync {
    /// The agent that this process is, if it is one of this kind.
    fn recognise(&self, process: &Process, invocation: &Invocation) -> Option<LiveAgent>;

    /// The binding that a multiplexer's record amounts to, if the record is of this kind of agent.
    fn bind(&self, tracked: &ResumeBinding) -> Option<Binding>;

    /// A process that has the conversation open.
    fn holder(&self, binding: &Binding) -> Option<ProcessId>;

    /// The commands that it is running, in the foreground or background.
    fn tasks(&self, table: &ProcessTable, agent: &Process) -> Vec<String>;

    /// `None` until the first message has been saved.
    fn transcript(&self, binding: &Binding) -> Option<PathBuf>;

    /// How much of its context the conversation has used.
    fn context_tokens(&self, binding: &Binding) -> Option<u64>;

    /// The API error that its last turn ended on, if it did.
    fn last_error(&self, binding: &Binding) -> Option<String>;

    /// As it would be read now. `None` while a file is broken or half written.
    fn startup(&self, binding: &Binding) -> Option<Startup>;

    /// The items of that which the process shows no sign of having.
    fn unloaded(&self, binding: &Binding, table: &ProcessTable) -> Vec<String>;

    /// The items that a person has had it read again.
    fn reloaded(&self, binding: &Binding) -> Vec<String>;

    /// Whether a variable shapes the agent, so that it should come back with it.
    fn is_worth_keeping(&self, variable: &str) -> bool;

    /// Whether a box with this many rows on show may have more above them, though nothing says so.
    fn may_have_scrolled(&self, agent: &LiveAgent, rows: usize, screen: &Screen) -> bool;

    /// As `--version` prints it.
    fn version_line(&self, version: &str) -> String;

    /// Whether the file is the agent itself, and no script, shim or other wrapper around it.
    fn is_own_program(&self, program: &Path) -> bool;

    /// Whether this version works as usual after it has had its first prompt on standard input.
    fn takes_piped_prompt(&self, version: &str) -> bool;

    /// Why its files are beyond us, if they are.
    fn unreadable(&self, agent: &LiveAgent) -> Option<String>;

    /// Whether the model has replied since this process started.
    fn has_worked(&self, binding: &Binding) -> bool;

    /// Whether it began so lately that a stop, among others, could pass for a crash at its start.
    fn is_booting(&self, binding: &Binding) -> bool;

    /// The parts of a command line that limit what the agent may do.
    fn restraints(&self, args: &[String]) -> Vec<String>;

    /// The configuration, outside its environment and flags, in which the agent may have secrets.
    fn secret_sources(&self, env: &Environment, args: &[String]) -> Vec<Arc<serde_json::Value>>;

    /// How a process that has gone ended.
    fn ending(&self, binding: &Binding) -> Ending;

    fn crash_screen(&self, screen: &Screen) -> Option<CrashScreen>;

    /// Where agents with this environment write their status files.
    fn status_folder(&self, env: &Environment) -> Option<PathBuf>;

    fn status_file(&self, env: &Environment, agent: ProcessId) -> Option<PathBuf>;

    /// What one line of the transcript means to us, if anything.
    fn record(&self, line: &[u8]) -> Option<Record>;

    /// How to reopen the conversation, or why that cannot be done faithfully.
    /// With no `mode`, the launch has the last recorded mode. Show such a launch, but never start it.
    fn launch(&self, binding: &Binding, mode: Option<&str>) -> Result<Launch, String>;

    /// Adapts a launch to the pane that it is about to start in, once it has that pane's variables.
    fn adapt_to_pane(&self, launch: &mut Launch, binding: &Binding);

    /// The command for a person to resume with. There is always one, even where `launch` refuses.
    fn resume_command(&self, binding: &Binding, mode: Option<&str>) -> Vec<String>;

    /// The permission mode to come back in, once the old process is dead. Never a wider one.
    fn mode_after_stop(
        &self,
        binding: &Binding,
        seen_permission_mode: &SeenPermissionMode,
    ) -> String;

    /// Whether the `new` permission mode may allow something that the `old` one did not.
    fn is_wider_mode(&self, new: &str, old: &str) -> bool;

    /// How an agent with the `actual` arguments may do more than one with the `planned` ones, as words
    /// that can follow "came back".
    fn widened_by_flags(&self, planned: &[String], actual: &[String]) -> Option<String>;

    fn read_screen(&self, screen: &Screen) -> Reading;

    /// Our answer to the dialog on screen, if it is one of the two that we may answer.
    fn answer(&self, screen: &Screen, binding: &Binding, resume_from: ResumeFrom)
    -> Option<Answer>;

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

    fn answer_stop(&self, verdict: &HookAnswer) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export, rename = "AgentKind")]
pub enum AgentKind {
    Claude,
}

impl AgentKind {
    /// Whether the variable lets the agent in somewhere.
    pub fn is_credential(self, variable: &str) -> bool {
        self.adapter().is_worth_keeping(variable)
            && (selfcycle_system::redact::names_a_secret(variable) || variable.ends_with("HEADERS"))
    }

    /// A redactor that knows the secrets of an agent with this environment and these arguments.
    pub fn redactor(self, env: &Environment, args: &[String]) -> Redactor {
        let mut redactor = Redactor::default();
        self.teach(&mut redactor, env, args);
        redactor
    }

    pub fn teach(self, redactor: &mut Redactor, env: &Environment, args: &[String]) {
        redactor.learn(env, args);
        self.adapter()
            .secret_sources(env, args)
            .iter()
            .for_each(|source| redactor.learn_json(source));
    }

    const ALL: [AgentKind; 1] = [AgentKind::Claude];

    pub fn adapter(self) -> &'static dyn Adapter {
        match self {
            AgentKind::Claude => &claude::Claude,
        }
    }
}

/// Where an agent that starts with our own environment would report.
pub fn status_folders() -> impl Iterator<Item = PathBuf> {
    let own = selfcycle_system::process::own_environment();
    AgentKind::ALL
        .into_iter()
        .filter_map(move |kind| kind.adapter().status_folder(&own))
}

pub fn from_resume_binding(tracked: &ResumeBinding) -> Option<Binding> {
    AgentKind::ALL
        .iter()
        .find_map(|kind| kind.adapter().bind(tracked))
}
