//! The `selfcycle` command. It parses arguments, makes calls of the engine's API, and prints the
//! replies.
//!
//! To add a command: add a module with its arguments and a `run`, a variant to [`ApiCommand`], and
//! a group and an example in `help.rs`.

mod arm;
mod chain;
mod change;
mod checkpoints;
mod completion;
mod control;
mod doctor;
mod exempt;
mod focus;
mod help;
mod hosts;
mod list;
mod logs;
mod manual;
mod message;
mod mistyped_prompt;
mod next;
mod output;
mod pane;
mod parking;
mod progress;
mod prompt;
mod queue;
mod relaunch;
mod report;
mod screen;
mod send;
mod setup;
mod slash_command;
mod status;
mod supervise;
mod sweep;
mod time;
mod wake;
mod watch;
mod when;
mod work;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use selfcycle_engine::api::Api;
use selfcycle_engine::fleet;
use selfcycle_engine::run::messages::{hook, late};
use selfcycle_engine::run::queue::dispatcher;
use selfcycle_engine::run::spawner::{self, Program};
use selfcycle_engine::run::sweep::sweeper;
use selfcycle_engine::run::{launcher, recovery, runtime, watchdog};
use selfcycle_engine::{AgentId, AgentKind, CycleId, Error, Paths, Result, SessionId, SweepId};
use serde_json::json;

use self::output::{Exit, Output};

const RUNS_HERE: &str = "this command runs on this machine only; leave out --host";

/// Restart a coding agent in its own pane, on its own conversation, and prove that its next prompt
/// arrived.
#[derive(Parser)]
#[command(name = "selfcycle", version, after_help = output::EXIT_CODES)]
struct Cli {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Only on this machine: a name from `selfcycle hosts`, or `local`
    #[arg(long, global = true, value_name = "NAME")]
    host: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Api(Box<ApiCommand>),
    /// Run a command again each time that it exits with 255
    Supervise(supervise::Supervise),
    /// Print the script that completes these commands in a shell
    Completions(completion::Completions),
    /// Print the manual pages, in the form that `man` reads
    Manual(manual::Manual),

    /// Answer another machine's Selfcycle, which runs this through ssh
    #[command(name = selfcycle_engine::hosts::SERVE_COMMAND)]
    Serve,
    // Only Selfcycle itself and its plugin run the rest.
    #[command(name = spawner::RECONNECT_COMMAND, hide = true)]
    Reconnect { state: PathBuf, name: String },
    #[command(name = spawner::WATCHDOG_COMMAND, hide = true)]
    Watchdog {
        state: PathBuf,
        cycle: CycleId,
        #[arg(long = "revived")]
        is_replacement: bool,
    },
    #[command(name = launcher::COMMAND, hide = true)]
    Launcher { state: PathBuf, cycle: CycleId },
    #[command(name = fleet::keeper::COMMAND, hide = true)]
    Keeper {
        state: PathBuf,
        agent: AgentId,
        #[arg(last = true)]
        agents_command_line: Vec<OsString>,
    },
    #[command(name = launcher::keeper::WAKE_COMMAND, hide = true)]
    WakeParked { state: PathBuf, agent: AgentId },
    #[command(name = spawner::SWEEPER_COMMAND, hide = true)]
    Sweeper { state: PathBuf, sweep: SweepId },
    #[command(name = spawner::DISPATCHER_COMMAND, hide = true)]
    Dispatcher { state: PathBuf, agent: AgentId },
    #[command(name = spawner::LATE_DELIVERY_COMMAND, hide = true)]
    LateDelivery { state: PathBuf, session: SessionId },
    #[command(name = spawner::RECOVER_COMMAND, hide = true)]
    Recover { state: PathBuf },
    #[command(name = spawner::DETACH_COMMAND, hide = true)]
    Detach {
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    #[command(name = spawner::LOGIN_COMMAND, hide = true)]
    LoginEnvironment { folder: Option<PathBuf> },
    #[command(name = selfcycle_engine::TOOLS_COMMAND, hide = true)]
    McpServer,
    #[command(name = selfcycle_engine::HOOK_COMMAND, hide = true)]
    Hook {
        #[arg(default_value_t)]
        agent: AgentKind,
    },
}

// The commands that open the state folder. A doc comment here would replace the program's
// description.
#[derive(Subcommand)]
enum ApiCommand {
    /// Show the agents, with those that need you first
    List(list::List),
    /// Go to the agent that has waited longest for you
    Next,
    /// Say what happened while you were away, and what needs you now
    Report(report::Report),
    /// Restart an agent in place, and give it its next prompt
    Refresh(arm::Refresh),
    /// Give agents a prompt, now or later, and prove that it arrived
    #[command(
        override_usage = "selfcycle send [OPTIONS] <PROMPT|--prompt-file <FILE>|--command <COMMAND>>"
    )]
    Send(send::Send),
    /// Wait until an agent's work has ended, or it needs a person
    Wait(work::Wait),
    /// Print an agent's last answer
    Reply(work::Reply),
    /// Show, cancel or reorder the prompts that wait
    Queue(queue::Queue),
    /// Compact an agent's conversation, then give it its next prompt
    Compact(arm::Compact),
    /// Restart an agent on a fresh conversation, which begins with its own note
    Handoff(arm::Handoff),
    /// Have an agent stop at a clean point, and hold its prompts
    Pause(arm::Pause),
    /// Undo a pause, and have the agent go on
    Resume(arm::Resume),
    /// Refresh many agents, each when it is safe, trying one first
    Sweep(sweep::Sweep),
    /// Prompt the agents that stopped on an API error to carry on
    Continue(sweep::Continue),
    /// Bring back the agents that crashed, or went with a reboot
    Restore(sweep::Restore),
    /// Stop an agent at a safe moment to free its memory, until it is wanted
    Park(arm::Park),
    /// Bring back a parked agent
    Wake(wake::Wake),
    /// Keep the config's rules away from an agent
    Exempt(exempt::Exempt),
    /// Show agents' checkpoints
    Checkpoints(checkpoints::Checkpoints),
    /// From inside an agent: leave yourself your next turn
    Message(message::Message),
    /// Show what agents have set going by themselves, or stop it
    Chain(chain::Chain),
    /// Install the skills and the hook in your agents
    Setup(setup::Setup),
    /// Show cycles with their recent log lines
    Status(status::Status),
    /// Show the log
    Logs(logs::Logs),
    /// Cancel a cycle, so that its prompt is never sent
    Abort(control::WhichCycles),
    /// Stop holding a cycle, even if that cuts off work
    Proceed(control::WhichCycles),
    /// Show, add or remove the other machines that have agents
    Hosts(hosts::Hosts),
    /// Check the installation, and finish cycles whose watchdog died
    Doctor(doctor::Doctor),
    /// Bring a pane into view in cmux or tmux
    Focus(focus::Focus),
    /// Show a pane's text, with secrets masked
    Screen(screen::Screen),
    /// Do the app's background duties with no window
    Watch(watch::Watch),
    /// Ask the running app or `watch` to restart
    Relaunch,
}

fn main() -> ExitCode {
    if let Some((state, cycle)) = launcher::job_in_environment() {
        launcher::main(state, &cycle);
        return ExitCode::SUCCESS;
    }
    completion::answer_if_asked(|| manual::public_commands(&Cli::command()));
    let Cli {
        json,
        host,
        command,
    } = parse_or_exit();
    let carries_answer = matches!(&command, Command::Api(command) if command.prints_answer());
    let output = Output {
        json,
        carries_answer,
    };
    let outcome = match command {
        Command::Api(command) => run_with_api(*command, host.as_deref(), output),
        _ if host.is_some() => Err(Error::Usage(RUNS_HERE.into())),
        Command::Serve => selfcycle_engine::api::serve::main().map(|()| Exit::Ok),
        Command::Reconnect { state, name } => {
            selfcycle_engine::hosts::reconnect_main(state, &name).map(|()| Exit::Ok)
        }
        Command::Supervise(supervise) => match supervise.run() {
            Ok(code) => return code.into(),
            Err(error) => Err(error),
        },
        Command::Completions(completions) => completions.run(output),
        Command::Manual(manual) => manual.run(help::with_examples(Cli::command()), output),
        Command::Watchdog {
            state,
            cycle,
            is_replacement,
        } => watchdog::main(state, &cycle, is_replacement).map(|()| Exit::Ok),
        Command::Sweeper { state, sweep } => sweeper::main(state, &sweep).map(|()| Exit::Ok),
        Command::Dispatcher { state, agent } => dispatcher::main(state, &agent).map(|()| Exit::Ok),
        Command::LateDelivery { state, session } => late::main(state, &session).map(|()| Exit::Ok),
        Command::Recover { state } => recovery::main(state).map(|()| Exit::Ok),
        Command::Launcher { state, cycle } => {
            launcher::main(state, &cycle);
            Ok(Exit::Ok)
        }
        Command::Keeper { state, agent, .. } => {
            launcher::keeper::main(&state, &agent);
            Ok(Exit::Ok)
        }
        Command::WakeParked { state, agent } => {
            launcher::keeper::wake(state, agent).map(|()| Exit::Ok)
        }
        Command::Detach { args } => spawner::detach_for_app(&args).map(|()| Exit::Ok),
        Command::LoginEnvironment { folder } => {
            spawner::print_login_environment(folder.as_deref()).map(|()| Exit::Ok)
        }
        Command::McpServer => selfcycle_engine::service::mcp_server::main().map(|()| Exit::Ok),
        Command::Hook { agent } => {
            hook::main(agent);
            Ok(Exit::Ok)
        }
    };
    let exit = outcome.unwrap_or_else(|error| output.error(&error));
    if exit == Exit::Interrupted {
        let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
    }
    ExitCode::from(exit as u8)
}

fn parse_or_exit() -> Cli {
    let matches = help::with_groups(help::with_examples(Cli::command())).try_get_matches();
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            Output {
                json: true,
                carries_answer: false,
            }
            .show(
                &json!({ "error": error.to_string().trim_end() }),
                String::new,
            );
        }
        error.exit()
    })
}

fn run_with_api(command: ApiCommand, host: Option<&str>, output: Output) -> Result<Exit> {
    if host.is_some() && command.runs_here() {
        return Err(Error::Usage(RUNS_HERE.into()));
    }
    let args: Vec<_> = std::env::args_os()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    if command.arms() {
        mistyped_prompt::check(Cli::command(), &args)?;
    }
    runtime()?.block_on(async {
        let api = match open_api(&command, host).await {
            // An agent that calls us learns from a refusal that nothing was armed.
            Err(error) if command.arms() => return Err(error.into_refusal()),
            opened => opened?,
        };
        if command.arms() {
            let checked = mistyped_prompt::check_for_name(&api, Cli::command(), &args).await;
            checked.map_err(Error::into_refusal)?;
        }
        let outcome = command.run(&api, output).await;
        let missed = api.take_missed();
        missed
            .iter()
            .for_each(|why| output::tell(&format!("selfcycle: {}", output::one_line(why))));
        outcome.map(|exit| {
            if exit == Exit::Ok {
                Exit::ok_if(missed.is_empty())
            } else {
                exit
            }
        })
    })
}

async fn open_api(command: &ApiCommand, host: Option<&str>) -> Result<Api> {
    let api = Api::open(Paths::discover()?, Program::own()?).await?;
    // These two report a renewed journal in their own way, and carry on.
    if !matches!(command, ApiCommand::Doctor(_) | ApiCommand::Watch(_)) {
        api.ensure_journal_intact()?;
    }
    api.print_remarks_with(output::tell);
    match host {
        Some(name) => api.only_on(name),
        None => Ok(api),
    }
}

impl ApiCommand {
    fn prints_answer(&self) -> bool {
        match self {
            ApiCommand::Send(send) => send.reply || send.command.is_some(),
            command => matches!(command, ApiCommand::Reply(_)),
        }
    }

    fn runs_here(&self) -> bool {
        match self {
            ApiCommand::Watch(watch) => !watch.install && !watch.remove,
            command => matches!(command, ApiCommand::Message(_)),
        }
    }

    fn arms(&self) -> bool {
        use ApiCommand::{
            Compact, Continue, Handoff, Message, Park, Pause, Refresh, Restore, Resume, Send,
            Sweep, Wake,
        };
        matches!(
            self,
            Refresh(_)
                | Send(_)
                | Compact(_)
                | Handoff(_)
                | Pause(_)
                | Resume(_)
                | Message(_)
                | Sweep(_)
                | Continue(_)
                | Restore(_)
                | Park(_)
                | Wake(_)
        )
    }

    async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        match self {
            ApiCommand::List(command) => command.run(api, output).await,
            ApiCommand::Next => next::run(api, output).await,
            ApiCommand::Report(command) => command.run(api, output).await,
            ApiCommand::Wait(command) => command.run(api, output).await,
            ApiCommand::Reply(command) => command.run(api, output).await,
            ApiCommand::Queue(command) => command.run(api, output).await,
            ApiCommand::Refresh(command) => command.run(api, output).await,
            ApiCommand::Send(command) => command.run(api, output).await,
            ApiCommand::Compact(command) => command.run(api, output).await,
            ApiCommand::Handoff(command) => command.run(api, output).await,
            ApiCommand::Pause(command) => command.run(api, output).await,
            ApiCommand::Resume(command) => command.run(api, output).await,
            ApiCommand::Sweep(command) => command.run(api, output).await,
            ApiCommand::Continue(command) => command.run(api, output).await,
            ApiCommand::Restore(command) => command.run(api, output).await,
            ApiCommand::Park(command) => command.run(api, output).await,
            ApiCommand::Wake(command) => command.run(api, output).await,
            ApiCommand::Exempt(command) => command.run(api, output).await,
            ApiCommand::Checkpoints(command) => command.run(api, output).await,
            ApiCommand::Message(command) => command.run(api, output).await,
            ApiCommand::Chain(command) => command.run(api, output).await,
            ApiCommand::Setup(command) => command.run(api, output).await,
            ApiCommand::Status(command) => command.run(api, output).await,
            ApiCommand::Logs(command) => command.run(api, output).await,
            ApiCommand::Abort(which) => which.abort(api, output).await,
            ApiCommand::Proceed(which) => which.proceed(api, output).await,
            ApiCommand::Hosts(command) => command.run(api, output).await,
            ApiCommand::Doctor(command) => command.run(api, output).await,
            ApiCommand::Focus(command) => command.run(api, output).await,
            ApiCommand::Screen(command) => command.run(api, output).await,
            ApiCommand::Watch(command) => command.run(api, output).await,
            ApiCommand::Relaunch => relaunch::run(api, output).await,
        }
    }
}
