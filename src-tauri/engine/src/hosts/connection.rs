//! One `ssh` process, over which any number of calls go side by side.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use selfcycle_cycle::ArmedBy;
use selfcycle_system::config::hosts::HostTable;
use selfcycle_system::process::{Environment, GroupKiller};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::protocol::{
    self, FromHost, Hello, LONGEST_MESSAGE, LONGEST_MESSAGE_IN_WORDS, Reply, ToHost,
};
use super::ssh::{self, LinkFailure};

/// The host hangs up after two minutes with no word from us.
const LONGEST_PING_GAP: Duration = Duration::from_secs(30);
/// How much the host's shell may print before Selfcycle starts, and how much of ssh's complaints we keep.
const LONGEST_CHATTER: usize = 64 * 1024;
/// ssh exits within milliseconds of closing its output.
const EXITS_WITHIN: Duration = Duration::from_millis(500);
/// A host that sends faster than we read has to wait.
const MOST_UNREAD: usize = 4;

pub enum Answer {
    Update(Value),
    Reply(Reply),
}

/// Dropping the connection ends its `ssh`.
pub struct Connection {
    pub hello: Hello,
    outgoing: mpsc::UnboundedSender<ToHost>,
    next_id: AtomicU64,
    shared: Arc<Shared>,
}

/// What a connection shares with the task that carries its messages.
#[derive(Default)]
struct Shared {
    listeners: Mutex<HashMap<u64, mpsc::Sender<Answer>>>,
    failure: OnceLock<LinkFailure>,
}

/// The answers to one call, or to one subject that is being followed.
pub struct Answers {
    id: u64,
    receiver: mpsc::Receiver<Answer>,
    connection: Arc<Connection>,
}

impl Connection {
    /// Returns once the host's Selfcycle has greeted us.
    pub async fn open(
        host: &HostTable,
        env: &Environment,
        caller: ArmedBy,
    ) -> Result<Connection, LinkFailure> {
        let mut child = ssh::command(host, env).spawn().map_err(|error| {
            LinkFailure::lasting(format!(
                "ssh does not start here ({error}); install OpenSSH"
            ))
        })?;
        // The whole group, since a jump host has an ssh of its own.
        let killer = child.id().map(|leader| GroupKiller(leader as i32));
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(LinkFailure::passing("ssh has no pipes"));
        };
        let complaints = tokio::spawn(read_start(errors));
        let mut output = BufReader::new(output);

        let greeting = timeout(host.timeout(), read_hello(&mut output)).await;
        let Some(hello) = greeting.map_err(|_| silence(host.timeout()))?? else {
            let status = timeout(EXITS_WITHIN, child.wait()).await;
            let exit_code = status.ok().and_then(|status| status.ok()?.code());
            let said = timeout(EXITS_WITHIN, complaints).await;
            let said = said.ok().and_then(Result::ok).unwrap_or_default();
            return Err(ssh::explain(host, exit_code, &said));
        };
        let protocol = hello.common_protocol().map_err(LinkFailure::lasting)?;

        let (outgoing, to_write) = mpsc::unbounded_channel();
        let _ = outgoing.send(ToHost::Hello { protocol, caller });
        let shared = Arc::new(Shared::default());
        let (tasks_share, patience, pings) = (shared.clone(), host.timeout(), outgoing.downgrade());
        tokio::spawn(async move {
            let failure = tokio::select! {
                biased;
                failure = read_messages(output, &tasks_share, patience, pings) => failure,
                failure = write_messages(input, to_write) => failure,
            };
            tasks_share.failure.get_or_init(|| failure);
            tasks_share.listeners().clear();
            drop(killer);
            let _ = child.wait().await;
        });
        Ok(Connection {
            hello,
            outgoing,
            next_id: AtomicU64::new(1),
            shared,
        })
    }

    pub fn is_open(&self) -> bool {
        self.shared.failure.get().is_none()
    }

    /// Sends the message that `with_id` makes.
    pub fn send(self: &Arc<Connection>, with_id: impl FnOnce(u64) -> ToHost) -> Answers {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, receiver) = mpsc::channel(MOST_UNREAD);
        let mut listeners = self.shared.listeners();
        if self.is_open() {
            listeners.insert(id, sender);
            let _ = self.outgoing.send(with_id(id));
        }
        Answers {
            id,
            receiver,
            connection: self.clone(),
        }
    }
}

impl Shared {
    fn listeners(&self) -> MutexGuard<'_, HashMap<u64, mpsc::Sender<Answer>>> {
        self.listeners
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Answers {
    pub async fn next(&mut self) -> Result<Answer, LinkFailure> {
        let answer = self.receiver.recv().await;
        answer.ok_or_else(|| {
            self.connection
                .shared
                .failure
                .get()
                .cloned()
                .unwrap_or_else(cut)
        })
    }

    /// Skips any updates.
    pub async fn reply(mut self) -> Result<Reply, LinkFailure> {
        loop {
            if let Answer::Reply(reply) = self.next().await? {
                return Ok(reply);
            }
        }
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        if self
            .connection
            .shared
            .listeners()
            .remove(&self.id)
            .is_some()
        {
            let _ = self
                .connection
                .outgoing
                .send(ToHost::Unfollow { id: self.id });
        }
    }
}

fn cut() -> LinkFailure {
    LinkFailure::passing("the link was cut")
}

fn silence(patience: Duration) -> LinkFailure {
    LinkFailure::passing(format!(
        "it has not answered for {} s; if its link is only slow, raise its `timeout_secs`",
        patience.as_secs()
    ))
}

fn garbled() -> LinkFailure {
    LinkFailure::lasting(
        "what it sends cannot be understood; see that its shell prints nothing for a command, and upgrade Selfcycle on both machines",
    )
}

/// Reads to the end, so that the writer never blocks.
async fn read_start(mut pipe: impl AsyncRead + Unpin) -> String {
    let mut start = Vec::new();
    let _ = (&mut pipe)
        .take(LONGEST_CHATTER as u64)
        .read_to_end(&mut start)
        .await;
    let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).into_owned()
}

/// `None` if the output ends first.
async fn read_hello(output: &mut BufReader<ChildStdout>) -> Result<Option<Hello>, LinkFailure> {
    let mut start = output.take(LONGEST_CHATTER as u64);
    let mut line = Vec::new();
    while start
        .read_until(b'\n', &mut line)
        .await
        .map_err(|_| cut())?
        > 0
    {
        if let Ok(FromHost::Hello(hello)) = protocol::parse_untrusted(&line) {
            return Ok(Some(hello));
        }
        line.clear();
    }
    if start.limit() == 0 {
        Err(garbled())
    } else {
        Ok(None)
    }
}

async fn write_messages(
    mut input: ChildStdin,
    mut messages: mpsc::UnboundedReceiver<ToHost>,
) -> LinkFailure {
    while let Some(message) = messages.recv().await {
        if input
            .write_all(format!("{}\n", json!(message)).as_bytes())
            .await
            .is_err()
        {
            break;
        }
    }
    cut()
}

/// Any byte counts as a sign of life, so that a long reply on a slow link is not taken for silence.
async fn read_messages(
    mut output: BufReader<ChildStdout>,
    shared: &Shared,
    patience: Duration,
    pings: mpsc::WeakUnboundedSender<ToHost>,
) -> LinkFailure {
    let mut line = Vec::new();
    let mut last_ping = Instant::now();
    let mut awaits_pong = false;
    let ping_every = patience.min(LONGEST_PING_GAP);
    loop {
        // Also while the host talks, since it hangs up on a caller that is silent.
        if !awaits_pong && last_ping.elapsed() >= ping_every {
            pings.upgrade().map(|pings| pings.send(ToHost::Ping));
            (last_ping, awaits_pong) = (Instant::now(), true);
        }
        let limit = if awaits_pong { patience } else { ping_every };
        let bytes = match timeout(limit, output.fill_buf()).await {
            Ok(Ok([]) | Err(_)) => return cut(),
            Ok(Ok(bytes)) => bytes,
            Err(_) if awaits_pong => return silence(patience),
            Err(_) => continue,
        };
        awaits_pong = false;
        let end = bytes.iter().position(|byte| *byte == b'\n');
        let taken = end.map_or(bytes.len(), |end| end + 1);
        line.extend_from_slice(&bytes[..taken]);
        output.consume(taken);
        if line.len() > LONGEST_MESSAGE {
            return LinkFailure::lasting(format!(
                "it has sent over {LONGEST_MESSAGE_IN_WORDS} in one message, which is the limit; run `selfcycle doctor` there"
            ));
        }
        if end.is_some()
            && let Err(failure) = deliver(&std::mem::take(&mut line), shared).await
        {
            return failure;
        }
    }
}

async fn deliver(line: &[u8], shared: &Shared) -> Result<(), LinkFailure> {
    let (listener, answer) = match protocol::parse_untrusted(line).map_err(|_| garbled())? {
        FromHost::Update { id, value } => {
            (shared.listeners().get(&id).cloned(), Answer::Update(value))
        }
        FromHost::Reply { id, reply } => (shared.listeners().remove(&id), Answer::Reply(reply)),
        FromHost::Hello(_) | FromHost::Pong | FromHost::Unknown => return Ok(()),
    };
    if let Some(listener) = listener {
        let _ = listener.send(answer).await;
    }
    Ok(())
}
