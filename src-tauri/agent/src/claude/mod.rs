//! Claude Code. Its files and screens are internal formats, so each is read tolerantly.

mod boot;
mod choices;
mod dialog;
mod ending;
mod flags;
#[cfg(test)]
mod fuzz;
mod launch;
mod permissions;
mod plugin;
mod registry;
mod screen;
mod secrets;
mod shim;
mod shim_settings;
mod startup;
mod stop;
mod text;
mod transcript;
mod versions;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use selfcycle_mux::{ResumeBinding, Screen, Stroke};
use selfcycle_system::config::ResumeFrom;
use selfcycle_system::process::{Environment, Invocation, Process, ProcessId, ProcessTable};

use super::{
    Adapter, AgentKind, Answer, Binding, CrashScreen, Ending, HookAnswer, Launch, LiveAgent,
    Package, Reading, Record, SeenPermissionMode, Startup, Stop,
};

pub struct Claude;

impl Adapter for Claude {
    fn recognise(&self, process: &Process, invocation: &Invocation) -> Option<LiveAgent> {
        registry::recognise(process, invocation)
    }

    fn bind(&self, tracked: &ResumeBinding) -> Option<Binding> {
        let session_id = tracked
            .session_id
            .clone()
            .filter(|id| registry::is_session_id(id))?;
        let (program, flags) = tracked
            .args
            .split_first()
            .filter(|_| tracked.kind == launch::NAME)?;
        // As a resume, so that a missing transcript is refused and not begun anew.
        let args = [
            &[program.clone(), "--resume".into(), session_id.clone()],
            flags,
        ]
        .concat();
        (flags::role(&args) == flags::Role::Interactive).then_some(Binding {
            args,
            env: tracked.env.clone(),
            borrowed_env: true,
            ..Binding::new(AgentKind::Claude, session_id, tracked.cwd.clone()?)
        })
    }

    fn may_have_scrolled(&self, agent: &LiveAgent, rows: usize, screen: &Screen) -> bool {
        versions::may_not_mark_scrolling(agent.version.as_deref())
            && rows >= text::box_rows(screen.rows.len())
    }

    fn version_line(&self, version: &str) -> String {
        format!("{version} (Claude Code)")
    }

    fn is_own_program(&self, program: &Path) -> bool {
        launch::is_own_program(program)
    }

    fn takes_piped_prompt(&self, version: &str) -> bool {
        versions::takes_piped_prompt(version)
    }

    fn unreadable(&self, agent: &LiveAgent) -> Option<String> {
        versions::unreadable(agent)
    }

    fn has_worked(&self, binding: &Binding) -> bool {
        transcript::find(binding)
            .is_some_and(|file| choices::replied_since(&file, binding.started_at))
    }

    fn is_booting(&self, binding: &Binding) -> bool {
        boot::is_marked(binding)
    }

    fn holder(&self, binding: &Binding) -> Option<ProcessId> {
        registry::holder(binding)
    }

    /// Bash commands get a session of their own, which MCP servers do not.
    fn tasks(&self, table: &ProcessTable, agent: &Process) -> Vec<String> {
        let shells = table
            .children(agent.id.pid)
            .filter(|child| child.session != agent.session);
        shells
            .filter_map(|shell| evaluated(shell.invocation()?.args.last()?))
            .collect()
    }

    fn transcript(&self, binding: &Binding) -> Option<PathBuf> {
        transcript::find(binding)
    }

    fn context_tokens(&self, binding: &Binding) -> Option<u64> {
        choices::context_tokens(&transcript::find(binding)?)
    }

    fn last_error(&self, binding: &Binding) -> Option<String> {
        choices::last_error(&transcript::find(binding)?)
    }

    fn startup(&self, binding: &Binding) -> Option<Startup> {
        startup::read(binding)
    }

    fn unloaded(&self, binding: &Binding, table: &ProcessTable) -> Vec<String> {
        startup::unloaded(binding, table)
    }

    fn reloaded(&self, binding: &Binding) -> Vec<String> {
        startup::reloaded(binding)
    }

    fn is_worth_keeping(&self, variable: &str) -> bool {
        ending::is_worth_keeping(variable)
    }

    fn restraints(&self, args: &[String]) -> Vec<String> {
        flags::restraints(args)
    }

    fn secret_sources(&self, env: &Environment, args: &[String]) -> Vec<Arc<serde_json::Value>> {
        secrets::sources(env, args)
    }

    fn ending(&self, binding: &Binding) -> Ending {
        ending::of(binding)
    }

    fn crash_screen(&self, screen: &Screen) -> Option<CrashScreen> {
        screen::crash_screen(screen)
    }

    fn status_folder(&self, env: &Environment) -> Option<PathBuf> {
        registry::folder(env)
    }

    fn status_file(&self, env: &Environment, agent: ProcessId) -> Option<PathBuf> {
        registry::path(env, agent.pid)
    }

    fn record(&self, line: &[u8]) -> Option<Record> {
        transcript::Line::parse(line)?.record()
    }

    fn launch(&self, binding: &Binding, mode: Option<&str>) -> Result<Launch, String> {
        launch::plan(binding, mode)
    }

    fn adapt_to_pane(&self, launch: &mut Launch, binding: &Binding) {
        shim::route(launch, binding);
    }

    fn resume_command(&self, binding: &Binding, mode: Option<&str>) -> Vec<String> {
        // With no flag, a resume takes up the last mode on record, which may be a wider one.
        let safe_mode = mode.unwrap_or(permissions::MANUAL);
        let plainest = |_| {
            [
                launch::NAME,
                "--permission-mode",
                safe_mode,
                "--resume",
                &binding.session_id,
            ]
            .map(String::from)
            .into()
        };
        launch::plan(binding, mode).map_or_else(plainest, |launch| launch.args)
    }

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

    fn read_screen(&self, screen: &Screen) -> Reading {
        screen::read(screen)
    }

    fn answer(
        &self,
        screen: &Screen,
        binding: &Binding,
        resume_from: ResumeFrom,
    ) -> Option<Answer> {
        dialog::answer(screen, binding, resume_from)
    }

    fn preserved(&self, text: &str) -> String {
        text::preserved(text)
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

    fn strokes(&self, before: Option<&str>, piece: &str, screen: &Screen) -> Vec<Stroke> {
        if screen.keys_only {
            text::keystrokes(before, piece)
        } else {
            vec![Stroke::Paste(piece.into())]
        }
    }

    /// With no focus it ends in a space. Typing adds another, and two hide the box's hint about arguments.
    fn compact_command(&self, focus: Option<&str>) -> String {
        format!("/compact {}", text::preserved(focus.unwrap_or_default()))
    }

    fn package(&self, env: &Environment, program: &Path, log: &Path) -> Option<Package> {
        plugin::package(env, program, log)
    }

    fn after_removal(&self, env: &Environment) -> io::Result<()> {
        plugin::tidy(env)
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
}

/// The command inside the Bash tool's `source … && eval 'COMMAND' …` wrapper.
fn evaluated(script: &str) -> Option<String> {
    let words: Vec<_> = shlex::Shlex::new(script).collect();
    // The wrapper's preamble has an `eval` of its own.
    words
        .windows(2)
        .rfind(|pair| pair[0] == "eval")
        .map(|pair| pair[1].clone())
}
