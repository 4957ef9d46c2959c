//! Which of Codex's hooks a person has trusted.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use selfcycle_system::clock;
use selfcycle_system::process::GroupKiller;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::flags::CommandLine;
use super::protocol::{self, items};
use super::{cmux, config, memo, plugin, reloading};
use crate::binding::Binding;
use crate::life::{Setting, StartupQuestion};

/// A server of our own answers in under a second.
const SERVER_LIMIT: Duration = Duration::from_secs(10);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hook {
    enabled: bool,
    plugin_id: Option<String>,
    trust_status: String,
}

impl Hook {
    fn awaits_trust(&self) -> bool {
        self.enabled && matches!(&*self.trust_status, "untrusted" | "modified")
    }
}

fn runs_untrusted_hooks(binding: &Binding) -> bool {
    cmux::was_wrapped(&binding.env)
        || CommandLine::of(&binding.args).has("--dangerously-bypass-hook-trust")
}

pub fn questions(binding: &Binding) -> Vec<StartupQuestion> {
    let asks = !runs_untrusted_hooks(binding)
        && list(binding)
            .unwrap_or_default()
            .iter()
            .any(Hook::awaits_trust);
    let question = StartupQuestion {
        text: "whether to trust new hooks, which you can also answer now with /hooks".into(),
        needs_person: true,
    };
    Vec::from_iter(asks.then_some(question))
}

pub fn obstacle(binding: &Binding) -> Option<String> {
    let hooks = list(binding).unwrap_or_default();
    let ours = hooks
        .iter()
        .find(|hook| hook.enabled && hook.plugin_id.as_deref() == Some(plugin::ID));
    match ours {
        None => Some(
            "our Stop hook is not installed for this agent; ask the user to run `selfcycle setup`"
                .into(),
        ),
        Some(hook) if hook.awaits_trust() && !runs_untrusted_hooks(binding) => {
            Some("our Stop hook is not trusted yet; ask the user to trust it with /hooks".into())
        }
        Some(_) => None,
    }
}

fn list(binding: &Binding) -> Option<Vec<Hook>> {
    let query = json!({ "cwds": [binding.cwd.to_string_lossy()] });
    let hooks_in = |reply: Value| {
        Vec::from_iter(
            items(&reply["data"][0]["hooks"]).filter_map(|hook| Hook::deserialize(hook).ok()),
        )
    };
    if binding.uses_daemon {
        return reloading::connect(binding)
            .ok()?
            .call("hooks/list", query)
            .ok()
            .map(hooks_in);
    }
    let sources = sources(binding);
    if sources.is_empty() {
        return None;
    }
    // Starting a server is slow, so its answer is kept for as long as these files are unchanged.
    let files = sources.into_iter().chain(config::files(binding));
    let stamps: Vec<_> = files.map(|file| (clock::modified(&file), file)).collect();
    let name = format!("hooks-{}", Setting::of(format!("{stamps:?}")).digest);
    memo::read(&binding.env, &name).or_else(|| {
        let hooks = hooks_in(ask_own_server(binding, query).ok()?);
        memo::write(&binding.env, &name, &hooks);
        Some(hooks)
    })
}

/// The files and folders that may define a hook.
fn sources(binding: &Binding) -> Vec<PathBuf> {
    let plugins = config::enabled(binding, "plugins")
        .unwrap_or_default()
        .into_keys();
    let mut sources: Vec<_> = plugins
        .filter_map(|plugin| config::plugin_folder(&binding.env, &plugin))
        .collect();
    sources.extend(
        config::folders(&binding.env, &binding.cwd)
            .iter()
            .map(|folder| folder.join("hooks.json")),
    );
    let has_hooks =
        |file: &PathBuf| config::read(file).is_ok_and(|config| !config["hooks"].is_null());
    sources.extend(config::files(binding).into_iter().filter(has_hooks));
    sources.retain(|source| source.exists());
    sources
}

/// Runs `codex app-server` on standard input and output, for one call.
fn ask_own_server(binding: &Binding, query: Value) -> io::Result<Value> {
    use std::os::unix::process::CommandExt;

    let launch = binding.bare_launch().map_err(io::Error::other)?;
    let mut command = launch.command(&launch.program);
    command.arg("app-server").process_group(0);
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let killer = GroupKiller(server.id() as i32);
    let (Some(mut input), Some(output)) = (server.stdin.take(), server.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(messages.find(|message| message["id"] == 2))
    });
    let greeting =
        json!({ "id": 1, "method": "initialize", "params": protocol::initialize_params() });
    let call = json!({ "id": 2, "method": "hooks/list", "params": query });
    let sent = writeln!(input, "{greeting}\n{call}");
    let reply = sent
        .ok()
        .and_then(|()| receiver.recv_timeout(SERVER_LIMIT).ok().flatten());
    drop(killer);
    server.wait()?;
    reply
        .and_then(|mut reply| reply.get_mut("result").map(Value::take))
        .ok_or(io::ErrorKind::TimedOut.into())
}
