//! The traits that a kind of agent implements.
//!
//! [`Adapter`] and [`Permissions`] are required. Every method of [`Typing`], [`Inspection`] and
//! [`Launching`] has a default, so an empty `impl` will do. [`Plugin`], [`StartupFiles`] and
//! [`Daemon`] are optional.
//!
//! To add a kind of agent, implement the traits in a new folder, add a variant to `AgentKind`, and
//! return the adapter from `AgentKind::adapter`. `tests/minimal_adapter.rs` shows the least that an
//! adapter must write.
//!
//! An adapter keeps no state, because many processes call the same adapter. A [`Binding`] holds
//! what reopens a conversation: its id, folder, arguments and environment. Find the agent's files
//! through the binding's environment, never through our own environment.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use selfcycle_cycle::{Activity, AgentProfile, SessionId, Time, Work};
use selfcycle_mux::{Key, ResumeBinding, Screen, Stroke};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable};

use crate::api_error::ApiError;
use crate::binding::{Binding, Launch};
use crate::change::Change;
use crate::daemon::Daemon;
use crate::extension::{HookAnswer, MessageLimits, Package, Stop};
use crate::life::{CrashScreen, Ending, ServerStatus, Startup, StartupQuestion};
use crate::live::{LiveAgent, PaneSigns};
use crate::loss::Loss;
use crate::reading::{Answer, Reading, SeenPermissionMode};
use crate::transcript::Transcript;

/// How to find, read and restart one kind of agent.
pub trait Adapter: Permissions + Typing + Inspection + Launching + Sync {
    /// Describes the process if it is an agent of this kind, and returns `None` otherwise.
    ///
    /// Called for every process of every pane, so reject other programs cheaply. An agent that has
    /// not yet reported its conversation has no `binding`, and the activity `Starting`.
    fn recognise(
        &self,
        process: &Process,
        invocation: &Invocation,
        signs: &PaneSigns<'_>,
    ) -> Option<LiveAgent>;

    /// The agent for which this ancestor of our own process runs us, if the ancestor is of this kind.
    fn caller_under(
        &self,
        ancestor: &Process,
        invocation: &Invocation,
        _table: &ProcessTable,
    ) -> Option<LiveAgent> {
        self.recognise(ancestor, invocation, &PaneSigns::default())
    }

    /// A live process that has the binding's conversation open, in any pane. We refuse to start a
    /// second agent on a conversation, which would fork the conversation.
    fn process_on_conversation(&self, binding: &Binding) -> Option<ProcessId>;

    /// The agent's timings and other habits, for the state machine.
    fn profile(&self) -> AgentProfile;

    /// The conversation's transcript. `None` until the first message has been saved.
    fn transcript(&self, binding: &Binding) -> Option<Box<dyn Transcript>>;

    /// Reads the input box, any dialog and the permission mode from a capture of the pane.
    ///
    /// When in doubt, return `View::Unreadable`: we type into a box that is reported as empty.
    fn read_screen(&self, screen: &Screen) -> Reading;

    /// The command that reopens the conversation in the permission `mode`, with the old flags and
    /// without the old prompt. The error tells a person why the agent cannot be restarted as it
    /// was.
    ///
    /// With no `mode`, the launch has the last recorded mode, which may be wider than the current
    /// mode. Show such a launch, but never start it.
    fn launch(&self, binding: &Binding, mode: Option<&str>) -> Result<Launch, String>;

    /// The command that a person can run to resume the conversation, with the program's name first.
    /// Where `launch` fails, return the plainest command that does not widen the permission mode.
    fn resume_command(&self, binding: &Binding, mode: Option<&str>) -> Vec<String>;

    /// How the binding's process ended, judging by the files that the dead process left. The answer
    /// decides whether the agent counts as crashed, or as closed on purpose.
    fn ending(&self, binding: &Binding) -> Ending;

    /// Whether the environment variable affects the agent. Only such variables are stored for a
    /// restore after a crash or a reboot, so include `HOME` and `PATH`.
    fn is_needed_for_restore(&self, variable: &str) -> bool;

    /// Our plugin for the agent. `None` if we have no skills or hook for this kind of agent.
    fn plugin(&self) -> Option<&dyn Plugin> {
        None
    }

    /// The configuration that the agent reads only at its start. `None` if we cannot tell when this
    /// kind of agent needs a restart to load its configuration.
    fn startup_files(&self) -> Option<&dyn StartupFiles> {
        None
    }

    /// `None` if this kind of agent always runs its own turns.
    fn daemon(&self) -> Option<&dyn Daemon> {
        None
    }
}

/// Keeps an agent from coming back with more power.
///
/// A permission mode is a string that only the adapter interprets. Other crates store the string
/// and pass the string back.
pub trait Permissions {
    /// The permission mode to restart the agent in. Called once the old process is dead, with the
    /// mode that the screen last showed. Never return a wider mode than the old process had.
    fn mode_after_stop(
        &self,
        binding: &Binding,
        seen_permission_mode: &SeenPermissionMode,
    ) -> String;

    /// Whether the `new` permission mode may allow something that the `old` mode did not. An
    /// unknown mode counts as wider, unless both modes are the same.
    fn is_wider_mode(&self, new: &str, old: &str) -> bool;

    /// How the `actual` arguments of a new process allow more than the `planned` arguments, as can
    /// happen behind a wrapper script. The text must read well after "the agent came back", as in
    /// "without its --sandbox". `None` if the arguments allow no more.
    fn widened_by_flags(&self, planned: &[String], actual: &[String]) -> Option<String>;

    /// The parts of the arguments that limit what the agent may do, such as inline deny rules.
    ///
    /// Arguments are stored without their credentials. If removing the credentials changes this
    /// list, we refuse to restore the agent from the stored arguments.
    fn inline_permission_rules(&self, args: &[String]) -> Vec<String>;
}

/// How a new agent's flags differ from the flags that we asked for.
pub struct FlagDifference {
    /// Words that can follow "came back".
    pub how: String,
    /// A flag that we asked for is missing or overridden. Otherwise a flag has only been added.
    pub overrides_ours: bool,
}

/// How text gets into the agent's input box.
pub trait Typing {
    /// The text without the characters that the agent would remove from a prompt. We send this
    /// form.
    fn without_unsupported_chars(&self, text: &str) -> String {
        text.into()
    }

    /// Normalises a text, so that a prompt equals its record in the transcript whether the prompt
    /// was typed or passed at launch. Applied to both sides of the comparison.
    fn comparable(&self, text: &str) -> String {
        text.into()
    }

    /// Whether the pane is tall enough for the text to be typed and seen.
    fn has_room(&self, _text: &str, _screen: &Screen) -> bool {
        true
    }

    /// Splits the text for typing. We enter a piece, wait until the box shows the piece, and only
    /// then enter the next piece. Each piece must fit in view, and must be small enough that the
    /// agent does not collapse the piece into a placeholder.
    fn pieces(&self, text: &str, _screen: &Screen) -> Vec<String> {
        vec![text.into()]
    }

    /// The keys or pastes that add exactly `piece` to the box. `before` is the previous piece, and
    /// `None` for the first piece.
    fn strokes(
        &self,
        _binding: &Binding,
        _before: Option<&str>,
        piece: &str,
        _screen: &Screen,
    ) -> Vec<Stroke> {
        vec![Stroke::Paste(piece.into())]
    }

    /// Whether a box that shows this many rows may hide more rows above, with no sign on screen.
    fn may_have_scrolled(&self, _agent: &LiveAgent, _rows: usize, _screen: &Screen) -> bool {
        false
    }

    /// The keys that submit the text in the input box. `attempt` counts the earlier tries that had
    /// no effect.
    fn submit_keys(&self, _binding: &Binding, _attempt: usize) -> Vec<Key> {
        vec![Key::Enter]
    }

    /// The key that deletes these rows of the input box, and how often to press that key.
    fn erase_key(&self, _binding: &Binding, rows: &[String]) -> (Key, usize) {
        (Key::Control('u'), rows.len())
    }

    /// Fails if we must not run this slash command. A command from an agent must not be able to let
    /// any agent do more. The error tells the caller what to do instead.
    fn check_command(&self, _command: &str, _is_by_agent: bool) -> Result<(), String> {
        Err("this kind of agent takes no slash command from us; type it in the pane".into())
    }

    /// What to type so that Enter runs this very command.
    fn command_to_type(&self, command: &str) -> String {
        command.into()
    }

    /// Whether the text starts with one of the agent's own slash commands.
    fn is_well_known_command(&self, _text: &str) -> bool {
        false
    }

    /// What to type to have the agent compact its conversation. `focus` is a person's instruction
    /// on what the summary should keep. `None` if the agent cannot compact, or takes no focus.
    fn compact_command(&self, _focus: Option<&str>) -> Option<String> {
        None
    }
}

/// Facts that improve a list or a decision. Each default means that the agent does not reveal the
/// fact.
pub trait Inspection {
    /// The agent's own work that a stop would end, such as its shell commands and its wake-ups. The
    /// engine adds the turn, the draft and the pane's other jobs.
    fn work(&self, _table: &ProcessTable, _agent: &LiveAgent, _screen: &Screen) -> Vec<Work> {
        Vec::new()
    }

    /// Each MCP server that the binding's process has, or should have.
    fn servers(&self, _binding: &Binding) -> Vec<ServerStatus> {
        Vec::new()
    }

    /// What a new process with these arguments would ask as it starts, as far as its files tell.
    fn startup_questions(&self, _binding: &Binding) -> Vec<StartupQuestion> {
        Vec::new()
    }

    /// How many tokens of its context the conversation has used.
    fn context_tokens(&self, _binding: &Binding) -> Option<u64> {
        None
    }

    /// How many tokens the context may take before the agent has to compact.
    fn context_window(&self, _binding: &Binding) -> Option<u64> {
        None
    }

    /// How many tokens the conversation had used at its first reply.
    fn context_tokens_at_start(&self, _binding: &Binding) -> Option<u64> {
        None
    }

    /// The API error that ended the conversation's last turn, if an error did.
    fn last_error(&self, _binding: &Binding) -> Option<ApiError> {
        None
    }

    /// What the dialog on screen asks, in one line. Without this, people see the dialog's title.
    fn question(&self, _screen: &Screen) -> Option<String> {
        None
    }

    /// Why we cannot read this agent's status or transcript, as with an unknown version. With a
    /// reason, we refuse to act on the agent, and show the reason to a person.
    fn unreadable(&self, _agent: &LiveAgent) -> Option<String> {
        None
    }

    /// What a restart could not bring back, though [`Adapter::launch`] gives a launch.
    fn losses(&self, _binding: &Binding) -> Vec<Loss> {
        Vec::new()
    }

    /// When the last whole message reached the transcript.
    fn last_record_time(&self, _binding: &Binding) -> Option<Time> {
        None
    }

    /// False if what the binding's process has recorded leaves out turns from before its start.
    fn builds_on_earlier_turns(&self, _binding: &Binding) -> bool {
        true
    }

    /// Whether a restarted agent only shows a conversation that was loaded before, with its old settings.
    fn has_joined_old_conversation(&self, _binding: &Binding) -> bool {
        false
    }

    /// The new id of a conversation that the agent has carried over whole.
    fn continued_in(&self, _binding: &Binding) -> Option<SessionId> {
        None
    }

    /// The folder that the agent's own commands run in, if that is not the agent's folder.
    fn shell_folder(&self, _binding: &Binding) -> Option<PathBuf> {
        None
    }

    /// Whether the agent started the other process, as it does an MCP server.
    fn has_started(&self, _binding: &Binding, _other: &Invocation) -> bool {
        false
    }

    /// Whether the model has replied since the binding's process started. The rule `refresh_large`
    /// restarts only an agent that has worked.
    fn has_worked(&self, _binding: &Binding) -> bool {
        false
    }

    /// Whether the agent started so recently that it could mistake a stop for a start-up crash. A
    /// sweep waits until this is false.
    fn is_booting(&self, _binding: &Binding) -> bool {
        false
    }

    /// The contents of the configuration files in which the agent may have secrets. The redactor
    /// learns the secrets from these values. Give a file that is not JSON as one JSON string.
    fn secret_sources(&self, _env: &Environment, _args: &[String]) -> Vec<Arc<serde_json::Value>> {
        Vec::new()
    }

    /// What the binding's dead process was doing, if it has left files that say so.
    fn activity_when_killed(&self, _binding: &Binding) -> Option<Activity> {
        None
    }

    /// Reads what a killed agent left on the pane's screen. `None` if the screen shows no such
    /// agent.
    fn crash_screen(&self, _screen: &Screen) -> Option<CrashScreen> {
        None
    }

    /// Whether [`Adapter::ending`] has to be told of a crash by an exit note, since the agent's own files
    /// look the same after a clean exit.
    fn shows_crash_only_on_screen(&self) -> bool {
        false
    }

    /// The folder in which agents with this environment write their status files. We watch the
    /// folder to notice at once that an agent has started or changed.
    fn status_folder(&self, _env: &Environment) -> Option<PathBuf> {
        None
    }

    /// The path of this process's status file, which need not exist yet. We watch the file while a
    /// new agent starts.
    fn status_file(&self, _env: &Environment, _agent: ProcessId) -> Option<PathBuf> {
        None
    }

    /// Whether the text ends as this agent's resume command does. Used to recognise a resume
    /// command that we printed in a dead agent's pane.
    fn ends_with_resume_command(&self, _text: &str) -> bool {
        false
    }

    /// The part of a screen row that the shell wrote, without what a killed agent left on the row.
    fn without_leftovers<'a>(&self, row: &'a str) -> &'a str {
        row
    }
}

/// Refinements of how the agent is started.
pub trait Launching {
    /// Converts a multiplexer's own record of what to resume in a pane. `None` if the record is of
    /// another kind of agent, or is not valid. The record may be stale, so check the session id.
    fn bind(&self, _tracked: &ResumeBinding) -> Option<Binding> {
        None
    }

    /// Whether the file is the agent's own executable, and not a script, shim or other wrapper. A
    /// wrapper may change the flags, and is never given a prompt on standard input.
    fn is_own_program(&self, _program: &Path) -> bool {
        false
    }

    /// Whether starting `program` would run the very file that this process runs. That needs no trial.
    fn runs(&self, process: ProcessId, program: &Path) -> bool {
        selfcycle_system::process::is_running(process, program)
    }

    /// Whether the agent accepts its first prompt on standard input, and works as usual afterwards.
    /// The argument is the line that `--version` printed. If false, we type the prompt.
    fn takes_piped_prompt(&self, _version: &str) -> bool {
        false
    }

    /// The files that the agent cannot start without: each flag's value, and the path that it means.
    fn files_in_flags(&self, _binding: &Binding) -> Vec<(String, PathBuf)> {
        Vec::new()
    }

    /// The binding with any paths renewed that a version manager has moved on from.
    fn renewed(&self, _binding: &Binding) -> Option<Binding> {
        None
    }

    /// Removes the variables that hold for one process only, which `launch` leaves out too.
    fn remove_session_variables(&self, _env: &mut Environment) {}

    /// Whether the variable decides where the agent's requests go.
    fn is_way_to_model(&self, _variable: &str) -> bool {
        false
    }

    /// How the `new` agent's flags differ from the `planned` arguments, as behind a wrapper.
    fn flag_difference(&self, planned: &[String], new: &Binding) -> Option<FlagDifference> {
        (planned.get(1..) != new.args.get(1..)).then(|| FlagDifference {
            how: "with other flags".into(),
            overrides_ours: true,
        })
    }

    /// The words of each flag in the arguments, for showing a change.
    fn flags(&self, args: &[String]) -> Vec<Vec<String>> {
        args.iter().skip(1).map(|arg| vec![arg.clone()]).collect()
    }

    /// Makes the change's model, effort and flags those of the launch. The error tells a person what
    /// is wrong with the change.
    fn change_flags(&self, _launch: &mut Launch, change: &Change) -> Result<(), String> {
        let keeps_flags = change.model.is_none()
            && change.effort.is_none()
            && change.add_args.is_empty()
            && change.drop_args.is_empty();
        if keeps_flags {
            return Ok(());
        }
        Err("the flags of this kind of agent cannot be changed; restart it by hand".into())
    }

    /// What [`Launching::after_start`] will change, in words.
    fn changes_without_flags(&self, _binding: &Binding, _change: &Change) -> Vec<String> {
        Vec::new()
    }

    /// Makes a launch of the binding open another conversation, which begins empty if it is not on disk.
    /// What a resume would have restored, such as the model, must go into the launch.
    fn change_conversation(
        &self,
        _launch: &mut Launch,
        _binding: &Binding,
        _session: &SessionId,
    ) -> Result<(), String> {
        Err("this kind of agent cannot be handed off; compact it instead".into())
    }

    /// A new id for a conversation. `None` if the agent takes no id of our choosing.
    fn new_session_id(&self) -> Option<SessionId> {
        None
    }

    /// Fails if the `changed` agent would ignore a part of the change, as for a variable that its own
    /// settings set again.
    fn check_not_overridden(&self, _changed: &Binding, _change: &Change) -> Result<(), String> {
        Ok(())
    }

    /// The part of the change's flags that could let the agent do more, in words. Every adapter that
    /// changes flags must implement this.
    fn flag_that_may_widen(&self, _change: &Change) -> Option<String> {
        None
    }

    /// The permission mode that the launch's flags ask for.
    fn mode_at_start(&self, _launch: &Launch) -> Option<String> {
        None
    }

    /// Whether the agent finds its conversation by this variable.
    fn locates_conversation(&self, variable: &str) -> bool {
        variable == "HOME"
    }

    /// Mends what our stop has left in the agent's own files. Called once the old process is dead.
    fn after_stop(&self, _binding: &Binding) {}

    /// Writes whatever the launch needs on disk. `binding` is the old agent's.
    fn before_start(&self, _launch: &Launch, _binding: &Binding) -> io::Result<()> {
        Ok(())
    }

    /// Makes the part of the change that no flag can make, before the `new` agent gets its prompt. May
    /// be called twice. The error has words that can follow "came back".
    fn after_start(&self, _new: &Binding, _change: &Change) -> Result<(), String> {
        Ok(())
    }

    /// Changes a launch just before the agent starts, such as to go through the multiplexer's own
    /// wrapper. `launch.env` already has the pane's variables.
    fn adapt_to_pane(&self, _launch: &mut Launch, _binding: &Binding) {}

    /// Our answer to the dialog on screen. Called only after our own restart. Answer only a dialog
    /// that grants nothing new, such as trust in the folder that the agent already worked in, or a key
    /// that the `change` has set.
    /// `None` leaves the dialog to a person.
    fn answer(
        &self,
        _screen: &Screen,
        _binding: &Binding,
        _change: &Change,
        _resume_from: ResumeFrom,
    ) -> Option<Answer> {
        None
    }

    /// The line that `--version` prints for this version. Saves running the program when a live
    /// agent has already reported its version.
    fn version_line(&self, version: &str) -> String {
        version.into()
    }

    /// The version in a line that `--version` printed. By default, the first word that starts with
    /// a digit.
    fn version_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        line.split_whitespace()
            .find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
    }
}

/// The configuration that the agent reads only when it starts.
pub trait StartupFiles {
    /// The configuration that the agent would load if it started now. We compare the result with an
    /// earlier result to find outdated agents. The error names a file that cannot be read.
    fn startup(&self, binding: &Binding) -> Result<Startup, String>;

    /// The items that are configured, but that the binding's process shows no sign of having
    /// loaded, such as MCP servers. Each name is a key of the map that `startup` returns.
    fn unloaded(&self, binding: &Binding, table: &ProcessTable) -> Vec<String>;

    /// The items that a person has made the running agent load again, so that they need no restart.
    /// Each name is a key of the map that `startup` returns.
    fn reloaded(&self, binding: &Binding) -> Vec<String>;
}

/// Our skills, and the hook that runs at the end of each turn.
pub trait Plugin {
    /// The files and commands that install our plugin for the user who has this environment. The
    /// plugin's hook runs `program`, and appends its errors to `log`. `None` if there is no home
    /// folder.
    fn package(&self, env: &Environment, program: &Path, log: &Path) -> Option<Package>;

    /// Changes the user's settings as the agent's own commands cannot. Returns any change in words.
    fn after_install(&self, _env: &Environment) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Removes what the agent's own uninstall command leaves behind in the user's settings. Returns any
    /// change that a person should hear of.
    fn after_removal(&self, env: &Environment) -> io::Result<Option<String>>;

    /// Why this agent would not run our hook, with what to do about it. `None` if the hook would
    /// run.
    fn hook_obstacle(&self, binding: &Binding) -> Option<String>;

    /// Parses what the agent writes to our hook's standard input at the end of a turn.
    fn read_stop(&self, input: &[u8]) -> io::Result<Stop>;

    /// What our hook must print on standard output to give the agent this answer.
    fn answer_stop(&self, verdict: &HookAnswer) -> String;

    /// How large and how many the messages may be that our hook hands to the agent.
    fn message_limits(&self) -> MessageLimits;
}
