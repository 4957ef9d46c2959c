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
mod internal;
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

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use selfcycle_engine::api::Api;
use selfcycle_engine::run::runtime;
use selfcycle_engine::run::spawner::Program;
use selfcycle_engine::{Error, Paths, Result};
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
    if let Some(outcome) = internal::run_if_asked() {
        let output = Output {
            json: false,
            carries_answer: false,
        };
        return ExitCode::from(
            outcome.map_or_else(|error| output.error(&error), |()| Exit::Ok) as u8,
        );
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
        Command::Supervise(supervise) => match supervise.run() {
            Ok(code) => return code.into(),
            Err(error) => Err(error),
        },
        Command::Completions(completions) => completions.run(output),
        Command::Manual(manual) => manual.run(help::with_examples(Cli::command()), output),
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
