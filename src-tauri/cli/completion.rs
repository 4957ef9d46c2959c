//! `completions`, and the answers that its scripts ask for at each Tab.

use std::ffi::OsStr;
use std::time::Duration;

use clap::{Args, Command, ValueEnum};
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate, Shell};
use selfcycle_engine::api::{Api, Routed, calls};
use selfcycle_engine::fleet::Fleet;
use selfcycle_engine::run::runtime;
use selfcycle_engine::run::spawner::Program;
use selfcycle_engine::{Error, Paths, Result};

use crate::output::{Exit, Output, one_line};

/// A script sets this to its shell's name when it asks for completions.
const VARIABLE: &str = "SELFCYCLE_COMPLETE";
/// A multiplexer that hangs must not hang the person's shell.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// zsh runs a file from its `fpath` at the first Tab, and expects that run to complete too.
const ZSH_FIRST_TAB: &str =
    "[[ $funcstack[1] != _selfcycle ]] || _clap_dynamic_completer_selfcycle\n";

#[derive(Args)]
pub struct Completions {
    /// The shell to write a script for
    shell: Shell,
}

impl Completions {
    pub fn run(self, output: Output) -> Result<Exit> {
        let name = self.shell.to_possible_value().unwrap_or_default();
        let shells = Shells::builtins();
        let shell = shells
            .completer(name.get_name())
            .ok_or_else(|| Error::Usage(format!("there are no completions for {}", self.shell)))?;
        let mut script = Vec::new();
        shell
            .write_registration(VARIABLE, "selfcycle", "selfcycle", "selfcycle", &mut script)
            .map_err(|source| Error::Io {
                doing: "write the script".into(),
                source,
            })?;
        if self.shell == Shell::Zsh {
            script.extend(ZSH_FIRST_TAB.bytes());
        }
        Ok(output.document(&script))
    }
}

/// If a script is asking, prints the completions and exits.
pub fn answer_if_asked(cli: fn() -> Command) {
    CompleteEnv::with_factory(cli).var(VARIABLE).complete();
}

/// An error would only garble the person's command line, so any error gives `None`.
fn ask<Request: Routed<Api>>(typed: &OsStr, request: Request) -> Option<Request::Reply> {
    let asking = async {
        let api = Api::open(Paths::discover()?, Program::own()?).await?;
        api.only_for(&[typed.to_string_lossy().into()])?
            .call(request)
            .await
    };
    let limited = async { tokio::time::timeout(TIME_LIMIT, asking).await };
    runtime().ok()?.block_on(limited).ok()?.ok()
}

pub fn agents(typed: &OsStr) -> Vec<CompletionCandidate> {
    let fleet = ask(typed, calls::ListWithoutAsking {}).unwrap_or_default();
    let words = words_for_agents(&fleet, &typed.to_string_lossy());
    words.into_iter().map(candidate).collect()
}

pub fn queued_prompts(typed: &OsStr) -> Vec<CompletionCandidate> {
    let mut queue = ask(typed, calls::Queue { agent: None }).unwrap_or_default();
    queue.retain(|entry| entry.id.as_str().starts_with(&*typed.to_string_lossy()));
    let words = queue.into_iter().map(|entry| {
        let description = format!("{}: {:.40}", entry.name, one_line(&entry.prompt));
        (entry.id.to_string(), description)
    });
    words.map(candidate).collect()
}

fn candidate((word, description): (String, String)) -> CompletionCandidate {
    CompletionCandidate::new(word).help(Some(description.into()))
}

/// Each word with its description. Names come alone, since the other words would only crowd them.
fn words_for_agents(fleet: &Fleet, typed: &str) -> Vec<(String, String)> {
    let mut names = Vec::new();
    let mut others = Vec::new();
    for agent in fleet.agents() {
        names.push((agent.name.to_owned(), agent.status.text.clone()));
        let host = agent
            .pane
            .map(|pane| pane.key.as_str())
            .or(agent.id.map(|id| id.as_str()))
            .and_then(|id| id.split_once('/'));
        let prefix = host.map(|(host, _)| format!("{host}/")).unwrap_or_default();
        let of_binding = agent.binding.map(|binding| {
            [
                format!("{prefix}{}", binding.cwd),
                binding.session_id.to_string(),
            ]
        });
        let of_pane = agent
            .pane
            .map(|pane| [format!("{prefix}{}", pane.place), pane.id.clone()]);
        let words = of_binding.into_iter().chain(of_pane).flatten();
        others.extend(words.map(|word| (word, agent.name.to_owned())));
    }
    // A folder or a place that two agents share would be refused.
    let is_shared = |word: &str| others.iter().filter(|(other, _)| other == word).count() > 1;
    let mut unique = others.clone();
    unique.retain(|(word, _)| !is_shared(word));
    for words in [&mut names, &mut unique] {
        words.retain(|(word, _)| word.starts_with(typed) && !word.contains(char::is_control));
    }
    if names.is_empty() { unique } else { names }
}
