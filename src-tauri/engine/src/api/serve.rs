//! `selfcycle serve`: answering another machine on standard input and output.
//!
//! This process owns nothing. What it arms has a detached watchdog, as from any command.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use selfcycle_store::Store;
use selfcycle_system::paths::Paths;
use selfcycle_system::{Doing, redact};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::calls::{TerminalCall, WindowCall};
use super::host::Api;
use super::log::LogCall;
use crate::fleet::target;
use crate::hosts::protocol::{
    FromHost, Hello, LONGEST_MESSAGE, LONGEST_MESSAGE_IN_WORDS, Reply, Subject, ToHost,
};
use crate::hosts::{Hosts, once};
use crate::run::runtime;
use crate::run::spawner::Program;
use crate::run::wait::Awaited;
use crate::run::work::WorkWatch;
use crate::service::news;
use crate::{Error, Result};

/// A caller pings far more often. After a silent cut, the system would keep this process for hours.
const SILENCE_LIMIT: Duration = Duration::from_mins(2);

#[derive(Deserialize)]
#[serde(untagged)]
enum AnyCall {
    Window(WindowCall),
    Terminal(TerminalCall),
    Log(LogCall),
}

/// Returns when the caller has gone, and every call under way has ended.
pub fn main() -> Result<()> {
    let (input, output) =
        take_standard_streams().doing(|| "take over standard input and output".into())?;
    let (outbox, writer) = Outbox::to(output);
    let served = runtime()?.block_on(async {
        let (store, program) = (Store::open(Paths::discover()?).await?, Program::own()?);
        store.ensure_journal_intact()?;
        // A host answers for itself alone, whatever hosts its own config has.
        let hosts = Hosts::none(&store, &program);
        serve(Api::new(store, program, hosts), read_lines(input), outbox).await;
        Ok(())
    });
    // A link that takes nothing more must not keep this process.
    let _ = writer.recv_timeout(Duration::from_secs(5));
    served
}

/// So that no program which we start can read from the link or write into it.
fn take_standard_streams() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}

/// Ends at a line that is cut off or over the limit, so that half a request is never acted on.
fn read_lines(input: File) -> mpsc::Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel(1);
    let mut input = BufReader::new(input);
    std::thread::spawn(move || {
        loop {
            let mut line = Vec::new();
            let _ = input
                .by_ref()
                .take(LONGEST_MESSAGE as u64)
                .read_until(b'\n', &mut line);
            if !line.ends_with(b"\n") || sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    lines
}

async fn serve(api: Api, mut lines: mpsc::Receiver<Vec<u8>>, outbox: Outbox) {
    outbox.send(&FromHost::Hello(Hello::own(api.paths())));
    let program_at_start = file_of(api.program());
    let mut workers = JoinSet::new();
    let mut followed: HashMap<u64, oneshot::Sender<()>> = HashMap::new();
    while let Ok(Some(line)) = tokio::time::timeout(SILENCE_LIMIT, lines.recv()).await {
        while workers.try_join_next().is_some() {}
        followed.retain(|_, stop| !stop.is_closed());
        let (api, outbox) = (api.clone(), outbox.clone());
        match serde_json::from_slice(&line) {
            Ok(ToHost::Hello { caller, .. }) => target::set_remote_caller(caller),
            Ok(ToHost::Call {
                id,
                request,
                key,
                secrets,
            }) => {
                redact::learn_callers_secrets(&secrets);
                on_own_thread(&mut workers, async move || {
                    outbox.reply(id, answer(&api, request, key).await)
                });
            }
            Ok(ToHost::Follow { id, subject }) => {
                let (stop, stopped) = oneshot::channel();
                followed.insert(id, stop);
                on_own_thread(&mut workers, async move || {
                    tokio::select! {
                        end = follow(&api, subject, id, &outbox) => outbox.reply(id, Reply::new(end)),
                        _ = stopped => {}
                    }
                });
            }
            Ok(ToHost::Unfollow { id }) => drop(followed.remove(&id)),
            // The caller then connects again, and gets the upgraded program or the new journal.
            Ok(ToHost::Ping)
                if file_of(api.program()) != program_at_start
                    || api.store.journal.still_in_place().is_err() =>
            {
                break;
            }
            Ok(ToHost::Ping) => outbox.send(&FromHost::Pong),
            Ok(ToHost::Unknown) => {}
            Err(_) => break,
        }
    }
    drop(followed);
    while workers.join_next().await.is_some() {}
}

fn file_of(program: &Program) -> Option<u64> {
    program
        .original_path()
        .metadata()
        .ok()
        .map(|file| file.ino())
}

/// A call may block, and the pings must still be answered.
fn on_own_thread(workers: &mut JoinSet<()>, work: impl AsyncFnOnce() + Send + 'static) {
    let runtime = tokio::runtime::Handle::current();
    workers.spawn_blocking(move || runtime.block_on(work()));
}

fn not_understood() -> Error {
    let version = env!("CARGO_PKG_VERSION");
    Error::Host(format!(
        "Selfcycle {version} does not understand this request, and has done nothing; upgrade Selfcycle there"
    ))
}

async fn answer(api: &Api, request: Value, key: Option<String>) -> Reply {
    let run = async {
        match serde_json::from_value(request).map_err(|_| not_understood())? {
            AnyCall::Window(call) => call.run(api).await,
            AnyCall::Terminal(call) => call.run(api).await,
            AnyCall::Log(call) => call.run(api).await,
        }
    };
    match key {
        Some(key) => once::act_once(api.paths(), &key, run)
            .await
            .unwrap_or_else(|error| Reply::new(Err(error))),
        None => Reply::new(run.await),
    }
}

async fn follow(api: &Api, subject: Value, id: u64, outbox: &Outbox) -> Result<Value> {
    let update = |value| outbox.send(&FromHost::Update { id, value });
    match serde_json::from_value(subject).map_err(|_| not_understood())? {
        Subject::Cycle { id } => until_ended(api, id, update).await,

        Subject::Sweep { id } => until_ended(api, id, update).await,
        Subject::Work {
            agent,
            cycle,
            options,
        } => until_ended(api, WorkWatch::new(agent, cycle, options), update).await,
        Subject::News {
            after_event,
            alert_after_secs,
        } => {
            let alert_after = Duration::from_secs(alert_after_secs);
            match news::broadcast(&api.store, &api.program, after_event, alert_after, |news| {
                update(json!(news))
            })
            .await? {}
        }
    }
}

async fn until_ended(
    api: &Api,
    mut what: impl Awaited<Summary: Serialize>,
    update: impl Fn(Value),
) -> Result<Value> {
    let mut last_sent = Value::Null;
    let on_progress = |summary: &_| {
        let summary = json!(summary);
        if summary != last_sent {
            last_sent = summary.clone();
            update(summary);
        }
    };
    Ok(json!(api.wait(&mut what, None, on_progress).await?))
}

/// The lines on their way to the caller. Sending never waits, so a link that is stuck holds up no call.
#[derive(Clone)]
struct Outbox(std::sync::mpsc::Sender<String>);

impl Outbox {
    /// The receiver that is returned closes once every line has been written.
    fn to(mut output: File) -> (Outbox, std::sync::mpsc::Receiver<()>) {
        let (sender, lines) = std::sync::mpsc::channel::<String>();
        let (writing, written) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            // The shell's own output may lack its last line break.
            let mut lines = std::iter::once(String::new()).chain(lines);
            let _ = lines.try_for_each(|line| output.write_all((line + "\n").as_bytes()));
            drop(writing);
        });
        (Outbox(sender), written)
    }

    fn send(&self, message: &FromHost) {
        let _ = self.0.send(json!(message).to_string());
    }

    fn reply(&self, id: u64, reply: Reply) {
        let line = json!(FromHost::Reply { id, reply }).to_string();
        if line.len() < LONGEST_MESSAGE {
            let _ = self.0.send(line);
            return;
        }
        let why = format!(
            "the answer is over {LONGEST_MESSAGE_IN_WORDS}, which is the limit between machines; ask for less, or run the command there"
        );
        self.reply(id, Reply::new(Err(Error::Host(why))));
    }
}
