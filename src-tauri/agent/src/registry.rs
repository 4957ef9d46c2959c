//! The list of adapters, and the shortcuts that go through a binding's or an agent's adapter.

use std::path::PathBuf;

use selfcycle_cycle::{Activity, Timings};
use selfcycle_mux::ResumeBinding;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable, login};
use selfcycle_system::redact::Redactor;
use strum::VariantArray;

use crate::adapter::Adapter;
use crate::api_error::ApiError;
use crate::binding::{Binding, BindingSummary, Launch};
use crate::claude;
use crate::codex;
use crate::daemon::Daemon;
use crate::kind::AgentKind;
use crate::live::{LiveAgent, PaneSigns};
use crate::surroundings;
use crate::transcript::{Cursor, Transcript};
use crate::turn::Turn;

impl AgentKind {
    /// Whether the variable is a credential of the agent's, such as an API key.
    pub fn is_credential(self, variable: &str) -> bool {
        self.adapter().is_needed_for_restore(variable)
            && (selfcycle_system::redact::names_a_secret(variable) || variable.ends_with("HEADERS"))
    }

    /// A redactor that knows the secrets of an agent with this environment and these arguments.
    pub fn redactor(self, env: &Environment, args: &[String]) -> Redactor {
        let mut redactor = Redactor::default();
        self.teach(&mut redactor, env, args);
        redactor
    }

    /// Teaches the redactor the secrets of an agent with this environment and these arguments.
    pub fn teach(self, redactor: &mut Redactor, env: &Environment, args: &[String]) {
        redactor.learn(env, args);
        for source in self.adapter().secret_sources(env, args) {
            redactor.learn_json(&source);
        }
    }

    pub fn timings(self) -> Timings {
        self.adapter().profile().timings
    }

    pub fn adapter(self) -> &'static dyn Adapter {
        match self {
            AgentKind::Claude => &claude::Claude,
            AgentKind::Codex => &codex::Codex,
        }
    }
}

/// Whether a prompt was surely meant as a slash command, and does not just start with a path.
pub fn looks_like_command(prompt: &str) -> bool {
    let prompt = prompt.trim();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_:".contains(letter);
    let name = prompt.strip_prefix('/').unwrap_or_default();
    let is_only_a_name = !name.is_empty() && name.chars().all(is_in_name);
    let mut kinds = AgentKind::VARIANTS.iter();
    (is_only_a_name && !std::path::Path::new(prompt).exists())
        || kinds.any(|kind| kind.adapter().is_well_known_command(prompt))
}

/// The status folders of agents that start with our own environment.
pub fn status_folders() -> impl Iterator<Item = PathBuf> {
    let own = selfcycle_system::process::own_environment();
    AgentKind::VARIANTS
        .iter()
        .filter_map(move |kind| kind.adapter().status_folder(&own))
}

pub fn from_resume_binding(tracked: &ResumeBinding) -> Option<Binding> {
    AgentKind::VARIANTS
        .iter()
        .find_map(|kind| kind.adapter().bind(tracked))
}

/// The shared folders whose files only save work, and may be removed once they are old.
pub const CACHE_FOLDERS: [&str; 3] = [
    claude::CACHE_FOLDER,
    codex::CACHE_FOLDER,
    crate::exit_note::FOLDER,
];

/// With no look at its pane, an agent that does not name its conversation is on the conversation that
/// its pane last showed.
pub fn recognise(process: &Process) -> Option<LiveAgent> {
    recognise_by(process, &PaneSigns::default())
}

fn recognise_by(process: &Process, signs: &PaneSigns<'_>) -> Option<LiveAgent> {
    describe(process, |adapter, invocation| {
        adapter.recognise(process, invocation, signs)
    })
}

/// The nearest agent that our own process runs under, whether or not that agent is in a pane.
pub fn calling_agent(table: &ProcessTable) -> Option<LiveAgent> {
    let mut ancestors = table.lineage(std::process::id() as i32).skip(1);
    ancestors.find_map(|ancestor| {
        describe(ancestor, |adapter, invocation| {
            adapter.caller_under(ancestor, invocation, table)
        })
    })
}

/// A process that is exiting has lost its variables and its limits. A restore must not take that for
/// how the agent was, so only a process that outlives the reading counts.
fn describe(
    process: &Process,
    ask: impl Fn(&dyn Adapter, &Invocation) -> Option<LiveAgent>,
) -> Option<LiveAgent> {
    read_agent(process, ask).filter(|agent| agent.process.id.is_alive())
}

fn read_agent(
    process: &Process,
    ask: impl Fn(&dyn Adapter, &Invocation) -> Option<LiveAgent>,
) -> Option<LiveAgent> {
    let mut invocation = process.invocation()?;
    if surroundings::is_launcher(process, &invocation) {
        return None;
    }
    let ask_adapters = |invocation: &Invocation| {
        AgentKind::VARIANTS
            .iter()
            .find_map(|kind| ask(kind.adapter(), invocation))
    };
    if !invocation.env.is_empty() {
        return ask_adapters(&invocation);
    }
    // The process's environment is hidden, so the login shell's environment stands in. Asking the
    // login shell takes a while, so first check that the process is an agent at all.
    invocation
        .env
        .insert("HOME".into(), std::env::var("HOME").ok()?);
    let unconfirmed = ask_adapters(&invocation)?;
    match login::environment() {
        Ok(env) => ask_adapters(&Invocation { env, ..invocation }).map(|mut agent| {
            if let Some(binding) = &mut agent.binding {
                binding.borrowed_env = true;
            }
            agent
        }),
        Err(why) => Some(LiveAgent {
            unsupported_reason: Some(format!("the agent's environment is hidden, and {why}")),
            ..unconfirmed
        }),
    }
}

/// The agent on the terminal that `root` leads.
///
/// Of several agents, prefers the foreground agent, and then the outermost agent that has a
/// conversation.
pub fn in_pane<'a>(
    table: &ProcessTable,
    root: Option<i32>,
    signs: impl Into<PaneSigns<'a>>,
) -> Option<LiveAgent> {
    let signs = signs.into();
    let agents = table
        .on_terminal_of(root?)
        .into_iter()
        .filter_map(|process| recognise_by(process, &signs));
    agents.min_by_key(|agent| (!agent.process.in_foreground(), agent.binding.is_none()))
}

impl Binding {
    pub fn transcript(&self) -> Option<Box<dyn Transcript>> {
        self.kind.adapter().transcript(self)
    }

    pub fn daemon(&self) -> Option<&'static dyn Daemon> {
        self.kind.adapter().daemon().filter(|_| self.uses_daemon)
    }

    /// An agent that is killed at its first prompt can leave a transcript with no turn in it.
    pub fn has_had_turn(&self) -> bool {
        self.transcript()
            .is_some_and(|transcript| Turn::last(&*transcript).is_some())
    }

    /// Where the next record will be written.
    pub fn transcript_end(&self) -> Cursor {
        self.transcript()
            .map(|transcript| transcript.end())
            .unwrap_or_default()
    }

    /// The launch with the last recorded permission mode. Only for showing: see
    /// [`Adapter::launch`].
    pub fn bare_launch(&self) -> Result<Launch, String> {
        self.kind.adapter().launch(self, None)
    }

    pub fn has_worker(&self, process: ProcessId) -> bool {
        self.worker
            .as_ref()
            .is_some_and(|worker| worker.process == process)
    }

    pub fn is_open(&self) -> bool {
        self.kind.adapter().process_on_conversation(self).is_some()
    }

    /// Whether an agent has the conversation, or is starting with its id and has yet to say so.
    pub fn is_open_or_opening(&self) -> bool {
        let names_conversation = |agent: LiveAgent| {
            agent.binding.is_none()
                && agent
                    .invocation
                    .args
                    .iter()
                    .any(|arg| arg.ends_with(self.session_id.as_str()))
        };
        self.is_open()
            || ProcessTable::read()
                .all()
                .filter(|process| process.is_ours())
                .filter_map(recognise)
                .any(names_conversation)
    }

    /// The refusal, if another process has the conversation open. Two agents would fork the
    /// conversation.
    pub fn open_elsewhere(&self) -> Option<String> {
        let holder = self
            .kind
            .adapter()
            .process_on_conversation(self)
            .filter(|holder| Some(*holder) != self.process && !self.has_worker(*holder))?;
        Some(format!(
            "conversation {} is open in process {}; refresh it there",
            self.session_id, holder.pid
        ))
    }

    pub fn redactor(&self) -> Redactor {
        self.kind.redactor(&self.env, &self.args)
    }

    pub fn summary(&self, launch: Option<&Launch>) -> BindingSummary {
        self.summary_with_redactor(launch, &self.redactor())
    }
}

impl LiveAgent {
    /// The version line of the launch's program. The program is not run if this agent already runs
    /// the same file.
    pub async fn probe(&self, launch: &Launch) -> Result<String, String> {
        if let Some(version) = &self.version
            && self.kind.adapter().runs(self.process.id, &launch.program)
        {
            return Ok(self.kind.adapter().version_line(version));
        }
        launch.probe().await
    }

    pub fn redactor(&self) -> Redactor {
        self.kind
            .redactor(&self.invocation.env, &self.invocation.args)
    }

    /// How the agent's flags allow more than the launch's flags, as words that can follow "came
    /// back".
    pub fn widened_by_flags(&self, launch: &Launch) -> Option<String> {
        let widening = self
            .kind
            .adapter()
            .widened_by_flags(&launch.args, &self.invocation.args);
        // A process that is exiting has no arguments.
        if self.process.id.is_alive() {
            widening
        } else {
            None
        }
    }

    /// The API error that ended the agent's last turn, if the agent has been idle since.
    pub fn stopped_on(&self) -> Option<ApiError> {
        if !matches!(self.activity, Activity::Idle | Activity::Background) {
            return None;
        }
        self.kind.adapter().last_error(self.binding.as_ref()?)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::cell::RefCell;

    use selfcycle_system::process::ProcessId;

    use super::*;

    #[test]
    fn an_agent_that_dies_while_it_is_read_is_not_described() {
        let child = RefCell::new(
            std::process::Command::new("sleep")
                .arg("60")
                .spawn()
                .unwrap(),
        );
        let process = ProcessId::of(child.borrow().id() as i32)
            .unwrap()
            .process()
            .unwrap();
        // The kernel lets a parent go on before the child's variables are in place.
        while process
            .invocation()
            .is_none_or(|started| started.env.is_empty())
        {
            std::thread::yield_now();
        }
        let read = || LiveAgent::starting(AgentKind::Claude, &process);
        assert!(describe(&process, |_, _| read()).is_some());

        let killed_meanwhile = describe(&process, |_, _| {
            let agent = read();
            child.borrow_mut().kill().unwrap();
            child.borrow_mut().wait().unwrap();
            assert!(agent.is_some());
            agent
        });
        assert!(killed_meanwhile.is_none());
    }
}
