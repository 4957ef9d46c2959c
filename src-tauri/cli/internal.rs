//! The commands that only Selfcycle itself and its plugin run.
//!
//! They have a parser of their own, so that a watchdog or a launcher does not build all the others.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use selfcycle_engine::run::messages::{hook, late};
use selfcycle_engine::run::queue::dispatcher;
use selfcycle_engine::run::sweep::sweeper;
use selfcycle_engine::run::{launcher, recovery, spawner, watchdog};
use selfcycle_engine::service::mcp_server;
use selfcycle_engine::{AgentId, AgentKind, CycleId, Result, SessionId, SweepId, fleet, hosts};

#[derive(Parser)]
#[command(name = "selfcycle")]
enum Command {
    #[command(name = spawner::RECONNECT_COMMAND)]
    Reconnect { state: PathBuf, name: String },
    #[command(name = spawner::WATCHDOG_COMMAND)]
    Watchdog {
        state: PathBuf,
        cycle: CycleId,
        #[arg(long = "revived")]
        is_replacement: bool,
    },
    #[command(name = launcher::COMMAND)]
    Launcher { state: PathBuf, cycle: CycleId },
    #[command(name = fleet::keeper::COMMAND)]
    Keeper {
        state: PathBuf,
        agent: AgentId,
        #[arg(last = true)]
        agents_command_line: Vec<OsString>,
    },
    #[command(name = launcher::keeper::WAKE_COMMAND)]
    WakeParked { state: PathBuf, agent: AgentId },
    #[command(name = spawner::SWEEPER_COMMAND)]
    Sweeper { state: PathBuf, sweep: SweepId },
    #[command(name = spawner::DISPATCHER_COMMAND)]
    Dispatcher { state: PathBuf, agent: AgentId },
    #[command(name = spawner::LATE_DELIVERY_COMMAND)]
    LateDelivery { state: PathBuf, session: SessionId },
    #[command(name = spawner::RECOVER_COMMAND)]
    Recover { state: PathBuf },
    #[command(name = spawner::DETACH_COMMAND)]
    Detach {
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    #[command(name = spawner::LOGIN_COMMAND)]
    LoginEnvironment { folder: Option<PathBuf> },
    #[command(name = selfcycle_engine::TOOLS_COMMAND)]
    McpServer,
    #[command(name = selfcycle_engine::HOOK_COMMAND)]
    Hook {
        #[arg(default_value_t)]
        agent: AgentKind,
    },
}

/// `None` if this process was started with any other command.
pub fn run_if_asked() -> Option<Result<()>> {
    if let Some((state, cycle)) = launcher::job_in_environment() {
        return Some(run(Command::Launcher { state, cycle }));
    }
    let name = std::env::args_os().nth(1)?;
    Command::has_subcommand(name.to_str()?).then(|| run(Command::parse()))
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Reconnect { state, name } => hosts::reconnect_main(state, &name)?,
        Command::Watchdog {
            state,
            cycle,
            is_replacement,
        } => watchdog::main(state, &cycle, is_replacement)?,
        Command::Launcher { state, cycle } => launcher::main(state, &cycle),
        Command::Keeper { state, agent, .. } => launcher::keeper::main(&state, &agent),
        Command::WakeParked { state, agent } => launcher::keeper::wake(state, agent)?,
        Command::Sweeper { state, sweep } => sweeper::main(state, &sweep)?,
        Command::Dispatcher { state, agent } => dispatcher::main(state, &agent)?,
        Command::LateDelivery { state, session } => late::main(state, &session)?,
        Command::Recover { state } => recovery::main(state)?,
        Command::Detach { args } => spawner::detach_for_app(&args)?,
        Command::LoginEnvironment { folder } => {
            spawner::print_login_environment(folder.as_deref())?
        }
        Command::McpServer => mcp_server::main()?,
        Command::Hook { agent } => hook::main(agent),
    }
    Ok(())
}
