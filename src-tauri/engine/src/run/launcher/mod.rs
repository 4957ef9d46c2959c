//! The process that a respawn starts in the pane. It brings the agent back, and needs no watchdog
//! for that.
//!
//! The launcher then stays as the agent's parent until the agent exits.

mod comparison;
mod crashed;
mod handoff;
pub mod keeper;
mod planning;
mod prompt_pipe;
mod respawn;
mod rollback;
mod shell;
mod start;
mod supervision;
mod terminal;
mod title;

use std::fs::File;
use std::path::PathBuf;

use selfcycle_agent::exit_note::{self, EndedBy};
use selfcycle_cycle::CycleId;
use selfcycle_store::journal::{Cycle, Journal};
use selfcycle_store::{Plan, RestartFiles};
use selfcycle_system::log;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::login;

use self::start::Starter;
use self::terminal::Terminal;
use super::runtime;
use crate::Result;

pub use respawn::COMMAND;
pub(crate) use respawn::command;
pub use title::job_in_environment;

/// Returns when the agent has exited for good. Errors are shown in the pane.
pub fn main(state: PathBuf, id: &CycleId) {
    if let Err(error) = run(state, id) {
        terminal::say(&error.to_string());
    }
}

fn run(state: PathBuf, id: &CycleId) -> Result<()> {
    let paths = Paths::with_state(state)?;
    title::take_agents_command_line(&paths, id);
    let terminal = Terminal::take();
    log::write_to(paths.log());
    let runtime = runtime()?;

    let start_lock = File::open(paths.cycle(id));
    if let Ok(lock) = &start_lock {
        runtime.block_on(start::wait_for_start_lock(lock))?;
    }
    if let Some(orphan) = terminal.orphan() {
        drop(start_lock);
        tracing::warn!(
            "[{id}] a launcher was killed, and another waits beside agent {}",
            orphan.pid
        );
        let agent = terminal.wait_for_orphan(orphan);
        if let Some(agent) = &agent
            && agent.kind.adapter().shows_crash_only_on_screen()
            && terminal.is_raw()
        {
            exit_note::write(&agent.invocation.env, agent.process.id.pid, EndedBy::Crash);
        }
        let process = agent.map_or(orphan, |agent| agent.process.id);
        if let Some(crashed) = runtime.block_on(crashed::examine(&paths, process, false)) {
            terminal.reset();
            crashed::offer_resume(&crashed.binding, crashed.permission_mode.as_deref());
        }
        return Ok(());
    }
    let (Ok(start_lock), Ok(plan)) = (start_lock, Plan::load(&paths, id)) else {
        return runtime.block_on(explain_rerun(&paths, id));
    };
    let description = RestartFiles::of(&paths, id).description(&plan);
    if plan.binding.borrowed_env {
        login::pin(&plan.binding.env);
    } else if let Some(login) = &description.login {
        login::pin(login);
    }
    runtime.block_on(supervision::supervise(Starter::new(
        paths,
        id.clone(),
        plan,
        description,
        terminal,
        start_lock,
    )))
}

/// The multiplexer remembers the pane's command, and may run it again long after the cycle has
/// ended.
async fn explain_rerun(paths: &Paths, id: &CycleId) -> Result<()> {
    terminal::say(&format!(
        "cycle {id} is over, so nothing was started or sent."
    ));
    if let Some(Cycle { binding, .. }) = Journal::open(&paths.journal()).await?.cycle(id).await? {
        terminal::offer_resume(
            &binding.cwd,
            &binding.command.unwrap_or(binding.session_id.to_string()),
        );
    }
    Ok(())
}
