//! Claude Code. Its files and screens are internal formats, so we read them tolerantly.

mod approvals;
mod boot;
mod choices;
mod commands;
mod context;
mod dialog;
mod digest;
mod ending;
mod errors;
mod flag_changes;
mod flag_files;
mod flags;
#[cfg(test)]
mod fuzz;
mod history;
mod keys;
mod launch;
mod overrides;
mod paths;
mod permissions;
mod plugin;
mod profile;
mod question;
mod screen;
mod secrets;
mod server_log;
mod servers;
mod shim;
mod shim_settings;
mod startup;
mod status_file;
mod stop;
mod team;
mod text;
mod transcript;
mod versions;
mod work;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use selfcycle_cycle::{Activity, AgentProfile, SessionId, Time, Work};
use selfcycle_mux::{Key, ResumeBinding, Screen, Stroke};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable};

use crate::adapter::{
    Adapter, FlagDifference, Inspection, Launching, Permissions, Plugin, StartupFiles, Typing,
};
use crate::api_error::ApiError;
use crate::binding::{Binding, Launch};
use crate::change::Change;
use crate::extension::{HookAnswer, MessageLimits, Package, Stop};
use crate::kind::AgentKind;
use crate::life::{CrashScreen, Ending, ServerStatus, Startup, StartupQuestion};
use crate::live::LiveAgent;
use crate::live::PaneSigns;
use crate::loss::Loss;
use crate::reading::{Answer, Reading, SeenPermissionMode};
use crate::transcript::Transcript;
use crate::words;
use crate::words::{is_uuid, listed};

pub use digest::CACHE_FOLDER;

const PROGRAM_NAME: &str = "claude";

pub struct Claude;

impl Adapter for Claude {
    fn recognise(
        &self,
        process: &Process,
        invocation: &Invocation,
        _signs: &PaneSigns<'_>,
    ) -> Option<LiveAgent> {
        let mut agent = status_file::recognise(process, invocation)?;
        if let Some(binding) = &mut agent.binding {
            launch::note_waiting_wrapper(binding, process);
        }
        Some(agent)
    }

    fn process_on_conversation(&self, binding: &Binding) -> Option<ProcessId> {
        status_file::process_on_conversation(binding)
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
        // With no flag, a resume takes up the last recorded mode, which may be wider.
        let safe_mode = mode.unwrap_or(permissions::MANUAL);
        [
            PROGRAM_NAME,
            "--permission-mode",
            safe_mode,
            "--resume",
            binding.session_id.as_str(),
        ]
        .map(String::from)
        .into()
    }

    fn ending(&self, binding: &Binding) -> Ending {
        ending::of(binding)
    }

    fn is_needed_for_restore(&self, variable: &str) -> bool {
        ending::is_needed_for_restore(variable)
    }

    fn profile(&self) -> AgentProfile {
        profile::PROFILE
    }

    fn transcript(&self, binding: &Binding) -> Option<Box<dyn Transcript>> {
        transcript::find(binding).map(transcript::at)
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        Some(self)
    }

    fn startup_files(&self) -> Option<&dyn StartupFiles> {
        Some(self)
    }
}

impl Permissions for Claude {
    fn mode_after_stop(
        &self,
        binding: &Binding,
        seen_permission_mode: &SeenPermissionMode,
    ) -> String {
        permissions::after_stop(binding, seen_permission_mode)
    }

    fn is_wider_mode(&self, new: &str, old: &str) -> bool {
        permissions::is_wider(new, old)
    }

    fn widened_by_flags(&self, planned: &[String], actual: &[String]) -> Option<String> {
        permissions::widened_by_flags(planned, actual)
    }

    fn inline_permission_rules(&self, args: &[String]) -> Vec<String> {
        flags::inline_permission_rules(args)
    }
}

impl Typing for Claude {
    fn without_unsupported_chars(&self, text: &str) -> String {
        text::without_unsupported_chars(text)
    }

    fn comparable(&self, text: &str) -> String {
        text::comparable(text)
    }

    fn has_room(&self, text: &str, screen: &Screen) -> bool {
        text::has_room(text, screen.width, screen.rows.len())
    }

    fn pieces(&self, text: &str, screen: &Screen) -> Vec<String> {
        text::pieces(text, screen.width, screen.rows.len(), screen.keys_only)
    }

    fn strokes(
        &self,
        binding: &Binding,
        before: Option<&str>,
        piece: &str,
        screen: &Screen,
    ) -> Vec<Stroke> {
        if screen.keys_only {
            text::keystrokes(before, piece, keys::Bindings::of(binding).newline())
        } else {
            vec![Stroke::Paste(piece.into())]
        }
    }

    fn submit_keys(&self, binding: &Binding, attempt: usize) -> Vec<Key> {
        keys::Bindings::of(binding).submit(attempt)
    }

    fn erase_key(&self, binding: &Binding, rows: &[String]) -> (Key, usize) {
        let erase_row = Key::Control('u');
        if keys::Bindings::of(binding).is_taken(erase_row) {
            (
                Key::Backspace,
                rows.iter().map(|row| row.chars().count() + 1).sum(),
            )
        } else {
            (erase_row, rows.len())
        }
    }

    fn may_have_scrolled(&self, agent: &LiveAgent, rows: usize, screen: &Screen) -> bool {
        versions::may_not_mark_scrolling(agent.version.as_deref())
            && rows >= text::box_rows(screen.rows.len())
    }

    fn check_command(&self, command: &str, is_by_agent: bool) -> Result<(), String> {
        commands::check(command, is_by_agent)
    }

    fn command_to_type(&self, command: &str) -> String {
        commands::to_type(&text::without_unsupported_chars(command))
    }

    fn is_well_known_command(&self, text: &str) -> bool {
        commands::is_well_known(text)
    }

    /// With no focus the command ends in a space. Typing adds a second space, and two spaces hide
    /// the box's hint about arguments.
    fn compact_command(&self, focus: Option<&str>) -> Option<String> {
        Some(format!(
            "/compact {}",
            text::without_unsupported_chars(focus.unwrap_or_default())
        ))
    }
}

impl Inspection for Claude {
    fn work(&self, table: &ProcessTable, agent: &LiveAgent, screen: &Screen) -> Vec<Work> {
        work::of(table, agent, screen)
    }

    fn servers(&self, binding: &Binding) -> Vec<ServerStatus> {
        servers::of(binding)
    }

    fn startup_questions(&self, binding: &Binding) -> Vec<StartupQuestion> {
        approvals::questions(binding)
    }

    fn losses(&self, binding: &Binding) -> Vec<Loss> {
        history::loss(binding)
            .into_iter()
            .chain(flag_files::losses(binding))
            .collect()
    }

    fn last_record_time(&self, binding: &Binding) -> Option<Time> {
        history::last_record_time(binding)
    }

    fn builds_on_earlier_turns(&self, binding: &Binding) -> bool {
        history::builds_on_earlier_turns(binding)
    }

    fn continued_in(&self, binding: &Binding) -> Option<SessionId> {
        let id = digest::of(binding)?.continued_in.clone()?;
        is_uuid(&id).then(|| id.into())
    }

    fn shell_folder(&self, binding: &Binding) -> Option<PathBuf> {
        choices::shell_folder(&transcript::find(binding)?, binding.started_at)
            .filter(|folder| *folder != binding.cwd)
    }

    fn has_started(&self, binding: &Binding, other: &Invocation) -> bool {
        launch::has_marker_of(binding, &other.env) || shim::is_hook_forwarder(other)
    }

    fn context_tokens(&self, binding: &Binding) -> Option<u64> {
        context::tokens(&transcript::find(binding)?)
    }

    fn context_window(&self, binding: &Binding) -> Option<u64> {
        context::window(binding)
    }

    fn context_tokens_at_start(&self, binding: &Binding) -> Option<u64> {
        context::tokens_at_start(&transcript::find(binding)?)
    }

    fn last_error(&self, binding: &Binding) -> Option<ApiError> {
        errors::last(&transcript::find(binding)?, binding.started_at)
    }

    fn question(&self, screen: &Screen) -> Option<String> {
        question::of(screen)
    }

    fn unreadable(&self, agent: &LiveAgent) -> Option<String> {
        versions::unreadable(agent)
    }

    fn has_worked(&self, binding: &Binding) -> bool {
        choices::has_replied_since_start(binding)
    }

    fn is_booting(&self, binding: &Binding) -> bool {
        boot::is_pending(binding)
    }

    fn secret_sources(&self, env: &Environment, args: &[String]) -> Vec<Arc<serde_json::Value>> {
        secrets::sources(env, args)
    }

    fn activity_when_killed(&self, binding: &Binding) -> Option<Activity> {
        status_file::last_activity(binding)
    }

    fn crash_screen(&self, screen: &Screen) -> Option<CrashScreen> {
        screen::crash_screen(screen)
    }

    fn status_folder(&self, env: &Environment) -> Option<PathBuf> {
        paths::status_folder(env)
    }

    fn status_file(&self, env: &Environment, agent: ProcessId) -> Option<PathBuf> {
        paths::status_file(env, agent.pid)
    }

    fn ends_with_resume_command(&self, text: &str) -> bool {
        words::before_last_uuid(text).is_some_and(|command| {
            command.ends_with("--resume") || command.ends_with("--session-id")
        })
    }

    /// The rules around the input box, and the indented footer, stay where the shell has not
    /// written.
    fn without_leftovers<'a>(&self, row: &'a str) -> &'a str {
        if row.starts_with("  ") {
            return "";
        }
        screen::without_footer_end(row.split("──").next().unwrap_or_default())
    }
}

impl Launching for Claude {
    fn bind(&self, tracked: &ResumeBinding) -> Option<Binding> {
        let session_id = tracked.session_id.clone().filter(|id| is_uuid(id))?;
        if tracked.kind != PROGRAM_NAME {
            return None;
        }
        let (program, flags) = tracked.args.split_first()?;
        // With `--resume`, a missing transcript is refused instead of beginning a new conversation.
        let args = [
            &[program.clone(), "--resume".into(), session_id.clone()],
            flags,
        ]
        .concat();
        (flags::role(&args) == flags::Role::Interactive).then_some(Binding {
            args,
            env: tracked.env.clone(),
            borrowed_env: true,
            ..Binding::new(AgentKind::Claude, session_id.into(), tracked.cwd.clone()?)
        })
    }

    fn is_own_program(&self, program: &Path) -> bool {
        launch::is_own_program(program)
    }

    fn takes_piped_prompt(&self, version: &str) -> bool {
        versions::takes_piped_prompt(version)
    }

    fn files_in_flags(&self, binding: &Binding) -> Vec<(String, PathBuf)> {
        flag_files::named(binding)
    }

    fn renewed(&self, binding: &Binding) -> Option<Binding> {
        crate::renewal::renewed(binding, PROGRAM_NAME)
    }

    fn remove_session_variables(&self, env: &mut Environment) {
        launch::remove_session_variables(env);
    }

    fn is_way_to_model(&self, variable: &str) -> bool {
        let is_address = variable.starts_with("ANTHROPIC_") && variable.ends_with("_URL");
        is_address
            || variable.starts_with("CLAUDE_CODE_USE_")
            || listed("https_proxy http_proxy", &variable.to_lowercase())
    }

    fn flag_difference(&self, planned: &[String], new: &Binding) -> Option<FlagDifference> {
        let mut actual = flags::lasting(&new.args);
        // If cmux's own flags cannot be told from the person's, they show as a difference.
        let _ = shim::restore_flags(&mut actual, &new.env);
        let planned = flags::lasting(planned);
        flags::difference(&planned, &actual)
            .or_else(|| flag_files::other_rules(&planned, &actual, new))
    }

    fn flags(&self, args: &[String]) -> Vec<Vec<String>> {
        flags::all(args)
            .into_iter()
            .map(flags::Flag::words)
            .collect()
    }

    fn change_flags(&self, launch: &mut Launch, change: &Change) -> Result<(), String> {
        launch.args = flag_changes::apply(&launch.args, change)?;
        Ok(())
    }

    fn change_conversation(
        &self,
        launch: &mut Launch,
        binding: &Binding,
        session: &SessionId,
    ) -> Result<(), String> {
        launch::change_conversation(launch, binding, session);
        Ok(())
    }

    fn new_session_id(&self) -> Option<SessionId> {
        Some(uuid::Uuid::new_v4().to_string().into())
    }

    fn check_not_overridden(&self, changed: &Binding, change: &Change) -> Result<(), String> {
        overrides::check(changed, change)
    }

    fn flag_that_may_widen(&self, change: &Change) -> Option<String> {
        flag_changes::that_may_widen(change)
    }

    fn mode_at_start(&self, launch: &Launch) -> Option<String> {
        permissions::starting_mode(&flags::all(&launch.args)).map(String::from)
    }

    fn locates_conversation(&self, variable: &str) -> bool {
        listed("HOME CLAUDE_CONFIG_DIR", variable)
    }

    fn after_stop(&self, binding: &Binding) {
        boot::clear_leftover(binding);
    }

    fn adapt_to_pane(&self, launch: &mut Launch, binding: &Binding) {
        shim::route(launch, binding);
    }

    fn answer(
        &self,
        screen: &Screen,
        binding: &Binding,
        change: &Change,
        resume_from: ResumeFrom,
    ) -> Option<Answer> {
        dialog::answer(screen, binding, change, resume_from)
    }

    fn version_line(&self, version: &str) -> String {
        format!("{version} (Claude Code)")
    }
}

impl StartupFiles for Claude {
    fn startup(&self, binding: &Binding) -> Result<Startup, String> {
        startup::read(binding)
    }

    fn unloaded(&self, binding: &Binding, table: &ProcessTable) -> Vec<String> {
        startup::unloaded(binding, table)
    }

    fn reloaded(&self, binding: &Binding) -> Vec<String> {
        startup::reloaded(binding)
    }
}

impl Plugin for Claude {
    fn package(&self, env: &Environment, program: &Path, log: &Path) -> Option<Package> {
        plugin::package(env, program, log)
    }

    fn after_removal(&self, env: &Environment) -> io::Result<Option<String>> {
        plugin::tidy(env).map(|()| None)
    }

    fn hook_obstacle(&self, binding: &Binding) -> Option<String> {
        stop::obstacle(binding)
    }

    fn read_stop(&self, input: &[u8]) -> io::Result<Stop> {
        stop::read(input)
    }

    fn answer_stop(&self, verdict: &HookAnswer) -> String {
        stop::answer(verdict)
    }

    /// Claude Code takes only eight messages in a row with no tool call between them, and drops the
    /// ninth.
    fn message_limits(&self) -> MessageLimits {
        MessageLimits {
            bytes: 50 * 1024,
            waiting: 5,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resume_command_ends_with_its_flag_and_a_whole_session_id() {
        const ID: &str = "5cc4c7eb-f50e-4c1a-9d52-0123456789ab";
        for (text, expected) in [
            (format!("claude --resume {ID}"), true),
            (format!("claude --session-id {ID}"), true),
            (format!("claude --resume{ID}"), true),
            (format!("claude --name {ID}"), false),
            (format!("claude --resume {ID} && ls"), false),
            (format!("claude --resume {}", &ID[1..]), false),
            // The place where an id would start is inside a character.
            (format!("é{}", &ID[1..]), false),
            (String::new(), false),
        ] {
            assert_eq!(Claude.ends_with_resume_command(&text), expected, "{text}");
        }
    }

    #[test]
    fn rules_and_the_footer_are_not_the_shells_output() {
        for (row, expected) in [
            ("$ ls -l", "$ ls -l"),
            ("$ ────────", "$ "),
            ("──────────", ""),
            ("shell$ ual mode on · ? for shortcuts", "shell$ "),
            ("shell$ ls mode on · ? for shortcuts", "shell$ ls"),
            ("shell$ cept edits on (shift+tab to cycle)", "shell$ "),
            (
                "me@host:~/code/api$ ? for shortcuts · ← for agents",
                "me@host:~/code/api$",
            ),
            ("$ git status", "$ git status"),
            ("  ⏸ manual mode on", ""),
        ] {
            assert_eq!(Claude.without_leftovers(row), expected, "{row}");
        }
    }
}
