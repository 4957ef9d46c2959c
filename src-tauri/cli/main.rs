//! The `selfcycle` command.

mod arm;
mod chain;
mod checkpoints;
mod control;
mod doctor;
mod exempt;
mod focus;
mod list;
mod logs;
mod manual;
mod message;
mod output;
mod prompt;
mod relaunch;
mod screen;
mod setup;
mod slips;
mod status;
mod supervise;
mod sweep;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use selfcycle_engine::{
    Config, CycleMode, Engine, Error, Paths, Result, hook, launcher, sweeper, watchdog,
};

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
    Send(arm::Common),
    /// Compact an agent's conversation, then give it its next prompt
    Compact(arm::Compact),
    /// Have an agent stop at a clean point, with a checkpoint
    Pause(arm::Pause),
    /// Have a paused agent go on from its checkpoint
    Resume(arm::Resume),
    /// Refresh many agents, each when it is safe, trying one first
    Sweep(sweep::Sweep),
    /// Prompt the agents that stopped on an API error to carry on
    Continue(sweep::Continue),
    /// Bring back the agents that crashed, or went with a reboot or their multiplexer
    Restore(sweep::Restore),
    /// Keep the config's rules away from a pane
    Exempt(exempt::Exempt),
    /// Show agents' checkpoints
    Checkpoints(checkpoints::Checkpoints),
    /// From inside an agent: leave yourself your next turn
    Message(message::Message),
    /// Show the messages that agents are leaving themselves, or stop them
    Chain(chain::Chain),
    /// Install the skills and the hook in Claude Code
    Setup(setup::Setup),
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
    /// Print the script that completes these commands in a shell
    Completions(manual::Completions),
    /// Print the manual page, for `man -l -`
    Manual,
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog {
        state: PathBuf,
        cycle: String,
        #[arg(long)]
        revived: bool,
    },
    #[command(name = launcher::COMMAND, hide = true)]
    Launch { state: PathBuf, cycle: String },
    #[command(name = sweeper::COMMAND, hide = true)]
    Sweeper { state: PathBuf, sweep: String },
    #[command(name = hook::COMMAND, hide = true)]
    Hook,
}

impl Command {
    fn arms(&self) -> bool {
        use Command::{Compact, Continue, Message, Pause, Refresh, Restore, Resume, Send, Sweep};
        matches!(
            self,
            Refresh(_)
                | Send(_)
                | Compact(_)
                | Pause(_)
                | Resume(_)
                | Message(_)
                | Sweep(_)
                | Continue(_)
                | Restore(_)
        )
    }
}

fn main() -> ExitCode {
    let Cli { json, command } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            Output { json: true }.show(
                &serde_json::json!({ "error": error.to_string().trim_end() }),
                String::new,
            );
        }
        error.exit()
    });
    let output = Output { json };
    let ended = match command {
        Command::Watchdog {
            state,
            cycle,
            revived,
        } => watchdog::main(state, &cycle, revived).map(|()| Exit::Ok),
        Command::Launch { state, cycle } => {
            launcher::main(state, &cycle);
            Ok(Exit::Ok)
        }
        Command::Sweeper { state, sweep } => sweeper::main(state, &sweep).map(|()| Exit::Ok),
        Command::Hook => {
            hook::main();
            Ok(Exit::Ok)
        }
        Command::Completions(completions) => {
            Ok(output.document(&completions.script(Cli::command())))
        }
        Command::Manual => manual::page(Cli::command())
            .map(|page| output.document(&page))
            .map_err(|source| Error::Io {
                doing: "write the manual page".into(),
                source,
            }),
        Command::Supervise(supervise) => match supervise.run() {
            Ok(code) => return code.into(),
            Err(error) => Err(error),
        },
        command => {
            selfcycle_engine::runtime().and_then(|runtime| runtime.block_on(run(command, output)))
        }
    };
    ExitCode::from(ended.unwrap_or_else(|error| output.error(&error)) as u8)
}

async fn run(command: Command, output: Output) -> Result<Exit> {
    if command.arms() {
        slips::check(
            &std::env::args_os()
                .map(|arg| arg.to_string_lossy().into_owned())
                .collect::<Vec<_>>(),
        )?;
    }
    let paths = Paths::discover()?;
    let config = match command {
        // A broken config must not stand between a person and these.
        Command::Abort(_) | Command::Chain(_) | Command::Doctor(_) => Config::default(),
        _ => Config::load(&paths.config)?,
    };
    let program = selfcycle_engine::own_program()?;
    let reports_renewal = matches!(command, Command::Doctor(_) | Command::Watch);
    let opened = Engine::open(paths, program).await;
    let engine = match opened.and_then(|engine| {
        if reports_renewal {
            Ok(engine)
        } else {
            engine.ensure_journal_intact().map(|()| engine)
        }
    }) {
        Err(error) if command.arms() => Err(Error::Refused(error.to_string())),
        opened => opened,
    }?;
    match command {
        Command::List => Ok(list::run(&engine, output).await),
        Command::Refresh(refresh) => refresh.run(&engine, &config, output).await,
        Command::Send(send) => send.run(CycleMode::Send, &engine, &config, output).await,
        Command::Compact(compact) => compact.run(&engine, &config, output).await,
        Command::Pause(pause) => pause.run(&engine, &config, output).await,
        Command::Resume(resume) => resume.run(&engine, &config, output).await,
        Command::Sweep(sweep) => sweep.run(&engine, &config, output).await,
        Command::Continue(sweep) => sweep.run(&engine, &config, output).await,
        Command::Restore(restore) => restore.run(&engine, &config, output).await,
        Command::Exempt(exempt) => exempt.run(&engine, output).await,
        Command::Checkpoints(checkpoints) => checkpoints.run(&engine, output).await,
        Command::Message(message) => message.run(&engine, &config, output).await,
        Command::Chain(chain) => chain.run(&engine, output).await,
        Command::Setup(setup) => setup.run(&engine, output).await,
        Command::Status(status) => status.run(&engine, output).await,
        Command::Logs(logs) => logs.run(&engine, output).await,
        Command::Abort(which) => Ok(control::report(&engine.abort(&which.into()).await?, output)),
        Command::Proceed(which) => Ok(control::report(
            &engine.proceed(&which.into()).await?,
            output,
        )),
        Command::Doctor(doctor) => doctor.run(&engine, output).await,
        Command::Focus(focus) => focus.run(&engine, output).await,
        Command::Screen(screen) => screen.run(&engine, output).await,
        Command::Watch => watch::run(&engine, config, output).await,
        Command::Relaunch => relaunch::run(&engine, output).await,
        Command::Watchdog { .. }
        | Command::Launch { .. }
        | Command::Sweeper { .. }
        | Command::Hook
        | Command::Completions(_)
        | Command::Manual
        | Command::Supervise(_) => {
            unreachable!("these open no engine")
        }
    }
}
