//! The `selfcycle` command.

mod arm;
mod control;
mod doctor;
mod focus;
mod list;
mod logs;
mod output;
mod relaunch;
mod screen;
mod status;
mod supervise;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use selfcycle_engine::{Config, Engine, Error, Paths, Result, launcher, watchdog};

use crate::output::{Exit, Output};

/// Restart a coding agent in its own pane, on its own conversation, and prove that its next prompt arrived.
#[derive(Parser)]
#[command(name = "selfcycle", version, after_help = output::EXIT_CODES)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show every pane, its agent, and why it cannot be cycled
    List,
    /// Restart an agent in place, and give it its next prompt
    Refresh(arm::Refresh),
    /// Type a prompt into a live agent, and prove that it arrived
    #[command(override_usage = "selfcycle send [OPTIONS] <PROMPT|--prompt-file <FILE>>")]
    Send(arm::Send),
    /// Show cycles with their recent log lines
    Status(status::Status),
    /// Show the log
    Logs(logs::Logs),
    /// Cancel a cycle, so that its prompt is never sent
    Abort(control::Which),
    /// Stop holding a cycle, even if that cuts off work
    Proceed(control::Which),
    /// Finish or retire cycles whose watchdog died, and check the installation
    Doctor(doctor::Doctor),
    /// Bring a pane into view in cmux or tmux
    Focus(focus::Focus),
    /// Show a pane's text, with secrets masked
    Screen(screen::Screen),
    /// Do the app's background duties with no window; exit 255 when the config changes
    Watch,
    /// Ask the running app or `watch` to restart
    Relaunch,
    /// Run a command again each time that it exits with 255
    Supervise(supervise::Supervise),
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog {
        state: PathBuf,
        cycle: String,
        #[arg(long)]
        revived: bool,
    },
    #[command(name = launcher::COMMAND, hide = true)]
    Launch { state: PathBuf, cycle: String },
}

fn main() -> ExitCode {
    let Cli { json, command } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            Output { json: true }
                .show(&serde_json::json!({ "error": error.to_string().trim_end() }), String::new);
        }
        error.exit()
    });
    let output = Output { json };
    let ended = match command {
        Command::Watchdog { state, cycle, revived } => {
            watchdog::main(state, &cycle, revived).map(|()| Exit::Ok)
        }
        Command::Launch { state, cycle } => {
            launcher::main(state, &cycle);
            Ok(Exit::Ok)
        }
        Command::Supervise(supervise) => match supervise.run() {
            Ok(code) => return code.into(),
            Err(error) => Err(error),
        },
        command => selfcycle_engine::runtime().and_then(|runtime| runtime.block_on(run(command, output))),
    };
    ExitCode::from(ended.unwrap_or_else(|error| output.error(&error)) as u8)
}

async fn run(command: Command, output: Output) -> Result<Exit> {
    let paths = Paths::discover()?;
    let config = match command {
        // A broken config must not stand between a person and these two.
        Command::Abort(_) | Command::Doctor(_) => Config::default(),
        _ => Config::load(&paths.config)?,
    };
    let program = selfcycle_engine::own_program()?;
    let engine = match Engine::open(paths, program).await {
        Err(error) if matches!(command, Command::Refresh(_) | Command::Send(_)) => {
            Err(Error::Refused(error.to_string()))
        }
        opened => opened,
    }?;
    match command {
        Command::List => Ok(list::run(&engine, output).await),
        Command::Refresh(refresh) => refresh.run(&engine, &config, output).await,
        Command::Send(send) => send.run(&engine, &config, output).await,
        Command::Status(status) => status.run(&engine, output).await,
        Command::Logs(logs) => logs.run(&engine, output).await,
        Command::Abort(which) => Ok(control::report(&engine.abort(&which.into()).await?, output)),
        Command::Proceed(which) => Ok(control::report(&engine.proceed(&which.into()).await?, output)),
        Command::Doctor(doctor) => doctor.run(&engine, output).await,
        Command::Focus(focus) => focus.run(&engine, output).await,
        Command::Screen(screen) => screen.run(&engine, output).await,
        Command::Watch => watch::run(&engine, config, output).await,
        Command::Relaunch => relaunch::run(&engine, output).await,
        Command::Watchdog { .. } | Command::Launch { .. } | Command::Supervise(_) => {
            unreachable!("these open no engine")
        }
    }
}
