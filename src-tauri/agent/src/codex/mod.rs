//! Codex. By default its pane is only a viewer, and a daemon runs the turns of every pane. With some
//! flags the pane's own process runs them, and we then have only its files and its screen.

mod caller;
mod cmux;
mod config;
mod daemon;
mod daemon_restart;
mod flag_changes;
mod flags;
mod hooks;
mod launch;
mod memo;
mod paths;
mod planted;
mod plugin;
mod protocol;
mod recognising;
mod reloading;
mod rollout;
mod sandboxes;
mod screen;
#[cfg(test)]
mod screen_tests;
mod servers;
mod settings;
mod shown;
mod text;
mod threads;
mod title_setting;
mod turns;
mod version;
mod work;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use selfcycle_cycle::loaded::ServerState;
use selfcycle_cycle::{Activity, AgentProfile, SessionId, Time, Timings, Work};
use selfcycle_mux::{Key, ResumeBinding, Screen, Stroke};
use selfcycle_system::clock;
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable};
use serde_json::{Value, json};

use self::flags::{CommandLine, Flag, Role};
pub use self::memo::FOLDER as CACHE_FOLDER;
use self::memo::Memo;
pub use self::planted::path_outside_sandbox;
use self::settings::Settings;
use self::turns::{Context, LastTurn};
use crate::adapter::{
    Adapter, FlagDifference, Inspection, Launching, Permissions, Plugin, StartupFiles, Typing,
};
use crate::api_error::ApiError;
use crate::binding::{Binding, Launch};
use crate::change::Change;
use crate::daemon::Daemon;
use crate::exit_note::{self, EndedBy};
use crate::extension::{self, HookAnswer, MessageLimits, Package, Stop};
use crate::kind::AgentKind;
use crate::life::{CrashScreen, Ending, ServerStatus, Startup, StartupQuestion};
use crate::live::{LiveAgent, PaneSigns};
use crate::reading::{Answer, Reading, SeenPermissionMode};
use crate::transcript::Transcript;
use crate::words::{self, listed};

const PROGRAM_NAME: &str = "codex";
/// Codex sets this for each command that the model runs.
pub const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";

const KEPT_VARIABLES: &str = "\
    CMUX_CODEX_WAS_WRAPPED CMUX_CUSTOM_CODEX_PATH HOME PATH PWD SELFCYCLE_HOME SELF_MSG_MAX_DEPTH SHELL \
    VIRTUAL_ENV _";

/// Measured on version 0.177.4.
const PROFILE: AgentProfile = AgentProfile {
    compact_command: "/compact",
    timings: Timings {
        // No start is quicker than this, and no file tells of its end.
        start_unwatched: Duration::from_millis(300),
        start_poll: Duration::from_millis(10),
        // Its dialogs come before its thread is loaded.
        start_settle: Duration::ZERO,
        // A prompt that a person has queued starts its turn some milliseconds after the last ends.
        idle_settle: Duration::from_millis(200),
        // Each record is written at once.
        transcript_lag: Duration::from_secs(2),
        prompt_lost: Duration::from_secs(10),
        // After typed keys, an early Enter adds a line, and the next Enter submits.
        pause_before_enter: Duration::ZERO,
        enter_lingers: Duration::from_millis(400),
        enter_dropped: Duration::from_secs(1),
        erase_echo: Duration::from_millis(100),
        dialog_settle: Duration::from_secs(1),
        key_ignored: Duration::from_secs(5),
    },
};

pub struct Codex;

impl Adapter for Codex {
    fn recognise(
        &self,
        process: &Process,
        invocation: &Invocation,
        signs: &PaneSigns<'_>,
    ) -> Option<LiveAgent> {
        recognising::recognise(process, invocation, signs)
    }

    fn caller_under(
        &self,
        ancestor: &Process,
        invocation: &Invocation,
        table: &ProcessTable,
    ) -> Option<LiveAgent> {
        caller::under(ancestor, invocation, table)
    }

    fn process_on_conversation(&self, binding: &Binding) -> Option<ProcessId> {
        caller::viewer_of(binding)
    }

    fn profile(&self) -> AgentProfile {
        PROFILE
    }

    fn transcript(&self, binding: &Binding) -> Option<Box<dyn Transcript>> {
        paths::rollout_of(binding).map(rollout::at)
    }

    fn read_screen(&self, screen: &Screen) -> Reading {
        screen::read(screen)
    }

    fn launch(&self, binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
        launch::plan(binding, mode)
    }

    fn resume_command(&self, binding: &Binding, mode: Option<&str>) -> Vec<String> {
        if let Ok(launch) = launch::plan(binding, mode) {
            return launch.args;
        }
        let narrowest = || settings::flags_for(settings::NARROWEST, None, true);
        let flags = launch::flags_of(binding, mode).unwrap_or_else(|_| narrowest());
        flags::resume_args(PROGRAM_NAME, flags, binding.session_id.as_str())
    }

    /// Codex's own files look the same however it has ended.
    fn ending(&self, binding: &Binding) -> Ending {
        let own = binding
            .process
            .and_then(|process| Memo::of(&binding.env, process));
        // A restart's new process may have died before it was remembered.
        let later = Memo::on_thread(&binding.env, binding.session_id.as_str()).into_iter();
        let later = later.filter(|memo| memo.started_at > binding.started_at);
        let memos = [later.max_by_key(|memo| memo.started_at), own.clone()];
        let of_job = memos
            .iter()
            .flatten()
            .find_map(|memo| exit_note::read_for(binding, memo.group));
        let shown = own.and_then(|memo| memo.thread);
        match of_job.or_else(|| exit_note::read(binding, None)) {
            Some(EndedBy::Person) => Ending::Exited,
            Some(EndedBy::Crash) => Ending::Killed {
                session_id: shown.map_or(binding.session_id.clone(), |shown| shown.id.into()),
            },
            ended_by => Ending::Stopped {
                at: None,
                mode: None,
                by_signal: ended_by.is_some(),
            },
        }
    }

    fn is_needed_for_restore(&self, variable: &str) -> bool {
        listed(KEPT_VARIABLES, variable)
            || variable.starts_with("CODEX_")
            || variable.starts_with("OPENAI_")
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        Some(self)
    }

    fn startup_files(&self) -> Option<&dyn StartupFiles> {
        Some(self)
    }

    fn daemon(&self) -> Option<&dyn Daemon> {
        Some(self)
    }
}

impl Permissions for Codex {
    fn mode_after_stop(&self, binding: &Binding, seen: &SeenPermissionMode) -> String {
        let recorded = paths::rollout_of(binding).and_then(|rollout| Settings::latest(&rollout));
        let mode = recorded
            .map(|settings| settings.mode())
            .or(seen.mode.clone());
        mode.unwrap_or(settings::AS_STARTED.into())
    }

    fn is_wider_mode(&self, new: &str, old: &str) -> bool {
        settings::is_wider(new, old)
    }

    fn widened_by_flags(&self, planned: &[String], actual: &[String]) -> Option<String> {
        flag_changes::widening(planned, actual)
    }

    fn inline_permission_rules(&self, args: &[String]) -> Vec<String> {
        let limits = |flag: &Flag| {
            ["hooks", "permissions", "sandbox"]
                .iter()
                .any(|start| flag.subject().starts_with(start))
        };
        let flags = CommandLine::of(args).flags.into_iter();
        flags.filter(limits).filter_map(|flag| flag.value).collect()
    }
}

impl Typing for Codex {
    fn comparable(&self, text: &str) -> String {
        text::comparable(text)
    }

    fn pieces(&self, text: &str, screen: &Screen) -> Vec<String> {
        text::pieces(text, screen)
    }

    fn strokes(
        &self,
        _binding: &Binding,
        _before: Option<&str>,
        piece: &str,
        screen: &Screen,
    ) -> Vec<Stroke> {
        text::strokes(piece, screen)
    }

    fn may_have_scrolled(&self, _agent: &LiveAgent, rows: usize, screen: &Screen) -> bool {
        rows >= text::box_rows(screen)
    }

    /// The key deletes a line's text, and then the line.
    fn erase_key(&self, _binding: &Binding, rows: &[String]) -> (Key, usize) {
        (Key::Control('u'), rows.len())
    }

    fn check_command(&self, _command: &str, _is_by_agent: bool) -> Result<(), String> {
        Err("Codex records no slash command, so we could not prove one; type it in the pane, or use \
             `selfcycle compact` or `selfcycle refresh --model`"
            .into())
    }

    fn compact_command(&self, focus: Option<&str>) -> Option<String> {
        focus.is_none().then(|| PROFILE.compact_command.into())
    }
}

impl Inspection for Codex {
    fn work(&self, _table: &ProcessTable, agent: &LiveAgent, _screen: &Screen) -> Vec<Work> {
        work::of(agent)
    }

    fn servers(&self, binding: &Binding) -> Vec<ServerStatus> {
        servers::of(binding)
    }

    fn startup_questions(&self, binding: &Binding) -> Vec<StartupQuestion> {
        hooks::questions(binding)
    }

    fn context_tokens(&self, binding: &Binding) -> Option<u64> {
        Some(Context::latest(&paths::rollout_of(binding)?)?.tokens)
    }

    fn context_window(&self, binding: &Binding) -> Option<u64> {
        Context::latest(&paths::rollout_of(binding)?)?.window
    }

    fn context_tokens_at_start(&self, binding: &Binding) -> Option<u64> {
        Some(Context::at_first_reply(&paths::rollout_of(binding)?)?.tokens)
    }

    fn last_error(&self, binding: &Binding) -> Option<ApiError> {
        turns::last_error(&paths::rollout_of(binding)?)
    }

    fn question(&self, screen: &Screen) -> Option<String> {
        screen::question(screen)
    }

    fn last_record_time(&self, binding: &Binding) -> Option<Time> {
        clock::modified(&paths::rollout_of(binding)?)
    }

    fn has_joined_old_conversation(&self, binding: &Binding) -> bool {
        binding.uses_daemon && reloading::has_joined_old_thread(binding)
    }

    /// The daemon is the child of whichever pane has started it.
    fn has_started(&self, _binding: &Binding, other: &Invocation) -> bool {
        other.env.contains_key(THREAD_VARIABLE)
            || other.args.get(1).is_some_and(|word| word == "app-server")
    }

    fn has_worked(&self, binding: &Binding) -> bool {
        paths::rollout_of(binding).and_then(|rollout| turns::last_reply_at(&rollout))
            >= Some(binding.started_at)
    }

    fn secret_sources(&self, env: &Environment, args: &[String]) -> Vec<Arc<Value>> {
        config::secret_sources(env, args)
    }

    fn activity_when_killed(&self, binding: &Binding) -> Option<Activity> {
        let runs =
            LastTurn::of(&paths::rollout_of(binding)?).runs_in_process_from(binding.started_at);
        let goes_on = || {
            let thread = reloading::connect(binding).and_then(|mut client| {
                threads::Thread::read(&mut client, binding.session_id.as_str())
            });
            binding.uses_daemon
                && thread.is_ok_and(|thread| thread.is_some_and(|thread| thread.is_busy()))
        };
        Some(if runs && !goes_on() {
            Activity::Working
        } else {
            Activity::Idle
        })
    }

    fn crash_screen(&self, screen: &Screen) -> Option<CrashScreen> {
        screen::crash_screen(screen)
    }

    fn shows_crash_only_on_screen(&self) -> bool {
        true
    }

    fn status_folder(&self, env: &Environment) -> Option<PathBuf> {
        Some(paths::home(env)?.join(paths::LOCKS))
    }

    fn ends_with_resume_command(&self, text: &str) -> bool {
        words::before_last_uuid(text).is_some_and(|command| command.ends_with(" resume"))
    }

    fn without_leftovers<'a>(&self, row: &'a str) -> &'a str {
        screen::without_leftovers(row)
    }
}

impl Launching for Codex {
    fn bind(&self, tracked: &ResumeBinding) -> Option<Binding> {
        let thread = tracked.session_id.clone().filter(|id| words::is_uuid(id))?;
        let line = CommandLine::of(&tracked.args);
        let mut env = tracked.env.clone();
        env.insert(cmux::WAS_WRAPPED.into(), "1".into());
        (tracked.kind == PROGRAM_NAME && line.role() == Role::Interactive).then_some(Binding {
            args: flags::resume_args(tracked.args.first()?, line.lasting_flags(), &thread),
            env,
            borrowed_env: true,
            ..Binding::new(AgentKind::Codex, thread.into(), tracked.cwd.clone()?)
        })
    }

    fn is_own_program(&self, program: &Path) -> bool {
        launch::is_own_program(program)
    }

    fn runs(&self, process: ProcessId, program: &Path) -> bool {
        launch::runs(process, program)
    }

    fn renewed(&self, binding: &Binding) -> Option<Binding> {
        crate::renewal::renewed(binding, PROGRAM_NAME)
    }

    fn remove_session_variables(&self, env: &mut Environment) {
        launch::remove_session_variables(env);
    }

    fn is_way_to_model(&self, variable: &str) -> bool {
        listed(
            "base_url http_proxy https_proxy openai_base_url",
            &variable.to_lowercase(),
        )
    }

    fn flag_difference(&self, planned: &[String], new: &Binding) -> Option<FlagDifference> {
        flag_changes::difference(planned, &new.args)
    }

    fn flags(&self, args: &[String]) -> Vec<Vec<String>> {
        CommandLine::of(args)
            .flags
            .into_iter()
            .map(Flag::words)
            .collect()
    }

    fn change_flags(&self, launch: &mut Launch, change: &Change) -> Result<(), String> {
        launch.args = flag_changes::apply(&launch.args, change)?;
        Ok(())
    }

    fn changes_without_flags(&self, binding: &Binding, change: &Change) -> Vec<String> {
        let effort = change.effort.iter().filter(|_| binding.uses_daemon);
        effort
            .map(|effort| format!("sets the effort to {effort}"))
            .collect()
    }

    fn change_conversation(
        &self,
        launch: &mut Launch,
        _binding: &Binding,
        session: &SessionId,
    ) -> Result<(), String> {
        let flags = CommandLine::of(&launch.args).flags;
        launch.args = flags::resume_args(&launch.args[0], flags, session.as_str());
        Ok(())
    }

    fn new_session_id(&self) -> Option<SessionId> {
        Some(uuid::Uuid::now_v7().to_string().into())
    }

    fn flag_that_may_widen(&self, change: &Change) -> Option<String> {
        flag_changes::that_may_widen(change)
    }

    fn mode_at_start(&self, launch: &Launch) -> Option<String> {
        let line = CommandLine::of(&launch.args);
        Some(format!(
            "{}, {}",
            line.value_of("--sandbox")?,
            line.value_of("--ask-for-approval")?
        ))
    }

    fn locates_conversation(&self, variable: &str) -> bool {
        listed("HOME CODEX_HOME", variable)
    }

    fn after_stop(&self, binding: &Binding) {
        // A lost agent's turn may be going on in the daemon, and is then best left to finish.
        if binding.uses_daemon && binding.process.is_some() {
            // If this fails, the comparison finds that the thread was not loaded anew.
            let _ = reloading::after_stop(binding);
        }
    }

    fn before_start(&self, launch: &Launch, binding: &Binding) -> io::Result<()> {
        reloading::create_thread_if_missing(launch, binding)
    }

    fn after_start(&self, new: &Binding, change: &Change) -> Result<(), String> {
        if !new.uses_daemon {
            return Ok(());
        }
        reloading::finish_change(new, change)
            .map_err(|fault| format!("without its effort ({})", fault.text()))
    }

    fn adapt_to_pane(&self, launch: &mut Launch, _binding: &Binding) {
        cmux::route(launch);
    }

    fn answer(
        &self,
        screen: &Screen,
        _binding: &Binding,
        _change: &Change,
        _resume_from: ResumeFrom,
    ) -> Option<Answer> {
        screen::answer(screen)
    }

    fn version_line(&self, version: &str) -> String {
        format!("codex-cli {version}")
    }
}

impl StartupFiles for Codex {
    fn startup(&self, binding: &Binding) -> Result<Startup, String> {
        config::startup(binding)
    }

    fn unloaded(&self, binding: &Binding, _table: &ProcessTable) -> Vec<String> {
        let is_newer = |file: &PathBuf| clock::modified(file) > Some(binding.started_at);
        let mut items = config::written_since_start(binding);
        if config::files(binding).iter().any(is_newer) {
            let servers = servers::of(binding).into_iter();
            items.extend(
                servers
                    .filter(|server| server.state == ServerState::NotStarted)
                    .map(|server| server.item),
            );
        }
        items
    }

    fn reloaded(&self, _binding: &Binding) -> Vec<String> {
        Vec::new()
    }
}

impl Plugin for Codex {
    fn package(&self, env: &Environment, program: &Path, log: &Path) -> Option<Package> {
        plugin::package(env, program, log)
    }

    fn after_install(&self, env: &Environment) -> io::Result<Option<String>> {
        plugin::add_title(env)
    }

    fn after_removal(&self, env: &Environment) -> io::Result<Option<String>> {
        plugin::remove_title(env)
    }

    fn hook_obstacle(&self, binding: &Binding) -> Option<String> {
        hooks::obstacle(binding)
    }

    fn read_stop(&self, input: &[u8]) -> io::Result<Stop> {
        extension::read_stop(input, rollout::at)
    }

    fn answer_stop(&self, verdict: &HookAnswer) -> String {
        match verdict {
            HookAnswer::Continue { heading, text } => {
                json!({ "decision": "block", "reason": format!("{heading}\n{text}") })
            }
            HookAnswer::TellPerson(text) => json!({ "systemMessage": text }),
        }
        .to_string()
    }

    /// Codex cuts a hook's text at about 10,000 bytes.
    fn message_limits(&self) -> MessageLimits {
        MessageLimits {
            bytes: 8 * 1024,
            waiting: 5,
        }
    }
}
