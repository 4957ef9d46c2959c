//! One other machine: connecting when needed, and again after a cut.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use selfcycle_system::clock;
use selfcycle_system::config::hosts::{HostName, HostTable};
use selfcycle_system::redact::Redactor;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::{Answers, Connection};
use super::context::Context;
use super::memory::Memory;
use super::mirror::Mirror;
use super::once::{ACTS_WITHIN, Key};
use super::protocol::{Reply, Subject, ToHost};
use super::ssh::{LinkFailure, PAUSE_FOR_A_PERSON};
use crate::refusal::RefusalKind;
use crate::run::spawner::{Job, Spawner};
use crate::{Error, Result};

/// How long a command tries to get a link back that was cut in the middle of a call.
pub const RECONNECT_FOR: Duration = Duration::from_secs(20);
const RECONNECT_EVERY: Duration = Duration::from_millis(500);
/// For a host that keeps the link alive and never replies. `doctor` may take 30 s.
const READS_WITHIN: Duration = Duration::from_secs(60);
/// What a list allows a host that was out of reach the last time.
const BRIEF_TRY: Duration = Duration::from_millis(400);

/// How a call treats a bad link.
#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    /// Reads for a list of every machine, which a host that is down must not hold up.
    Survey,
    /// Reads, and asks again after a cut.
    Read,
    /// Changes something, once, however often the request has to be sent.
    Act,
}

pub struct Host {
    name: HostName,
    pub table: HostTable,
    pub(crate) memory: Memory,
    context: Arc<Context>,
    /// Held while connecting, so that calls share one connection.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// Why the last try failed. Calls fail at once with this, until someone reconnects.
    failure: Mutex<Option<LinkFailure>>,
    has_missed_brief_try: AtomicBool,
    mirror: Mutex<Mirror>,
}

fn lock<Content>(mutex: &Mutex<Content>) -> MutexGuard<'_, Content> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    pub(super) fn new(name: HostName, table: HostTable, context: Arc<Context>) -> Host {
        Host {
            memory: Memory::of(&context.store.paths, &name, &table),
            name,
            table,
            context,
            connection: Default::default(),
            failure: Mutex::default(),
            has_missed_brief_try: AtomicBool::new(false),
            mirror: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    pub(crate) fn mirror(&self) -> MutexGuard<'_, Mirror> {
        lock(&self.mirror)
    }

    /// The version of the host's Selfcycle. Connects, however the last try went.
    pub async fn version(&self) -> Result<String> {
        let connection = self
            .reconnect()
            .await
            .map_err(|failure| self.error(&failure))?;
        Ok(connection
            .hello
            .version
            .split_whitespace()
            .collect::<String>()
            .chars()
            .take(20)
            .collect())
    }

    async fn connection(&self) -> Result<Arc<Connection>, LinkFailure> {
        match self.failure() {
            Some(failure) => Err(failure),
            None => self.reconnect().await,
        }
    }

    /// The open connection, or else a new connection.
    pub(crate) async fn reconnect(&self) -> Result<Arc<Connection>, LinkFailure> {
        let mut slot = match self.connection.try_lock() {
            Ok(slot) => slot,
            Err(_) => {
                // Another call is connecting, and its outcome is ours too.
                let slot = self.connection.lock().await;
                lock(&self.failure).clone().map_or(Ok(slot), Err)?
            }
        };
        if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
            *lock(&self.failure) = None;
            return Ok(connection.clone());
        }
        let (env, caller) = (
            self.context.ssh_environment().await,
            self.context.caller().await,
        );
        let opened = Connection::open(&self.table, env, caller)
            .await
            .and_then(|connection| {
                self.context
                    .require_distinct(self.name(), &connection.hello.identity)?;
                Ok(Arc::new(connection))
            });
        match &opened {
            Ok(_) => self.memory.clear_problem(),
            Err(failure) => self.memory.set_problem(failure),
        }
        *lock(&self.failure) = opened.as_ref().err().cloned();
        *slot = opened.as_ref().ok().cloned();
        opened
    }

    /// Tries until the link is back, the `deadline` has passed, or a person is needed.
    async fn reconnect_by(&self, deadline: Instant) -> Result<Arc<Connection>, LinkFailure> {
        loop {
            tokio::time::sleep(RECONNECT_EVERY).await;
            match self.reconnect().await {
                Err(failure) if failure.may_pass && Instant::now() < deadline => {}
                outcome => return outcome,
            }
        }
    }

    /// Gives a host that was down only a moment. A process of its own then makes a whole try, for the next
    /// command.
    async fn connection_for_survey(&self) -> Result<Arc<Connection>, LinkFailure> {
        let Some((mut failure, failed_at)) =
            self.memory.problem().filter(|_| !self.context.is_service())
        else {
            return self.connection().await;
        };
        // A status bar may ask for a list every few seconds.
        if !failure.may_pass && clock::now().since(failed_at) < PAUSE_FOR_A_PERSON {
            if !failure.why.contains("`selfcycle hosts`") {
                failure.why += "; `selfcycle hosts` tries it again";
            }
            return Err(failure);
        }
        if !self.has_missed_brief_try.load(Ordering::Relaxed) {
            if let Ok(outcome) = timeout(BRIEF_TRY, self.connection()).await {
                return outcome;
            }
            self.has_missed_brief_try.store(true, Ordering::Relaxed);
            if let Some(lock) = self.memory.reconnect_lock() {
                let job = Job::Reconnect(self.name().into());
                let _ = self
                    .context
                    .program
                    .spawn(&self.context.store.paths, &job, lock);
            }
        }
        Err(failure)
    }

    /// `request` is as `{"call": name, "params": {...}}`. The reply's ids are still the host's own.
    pub async fn call<Reply: DeserializeOwned>(
        &self,
        request: Value,
        call_kind: CallKind,
    ) -> Result<Reply> {
        let reply = match call_kind {
            CallKind::Survey => self
                .survey(&request)
                .await
                .map_err(|failure| self.error(&failure))?,
            CallKind::Read => self
                .read(&request)
                .await
                .map_err(|failure| self.error(&failure))?,
            CallKind::Act => self.act(&request).await?,
        };
        self.unpack(reply)
    }

    pub(crate) fn unpack<Content: DeserializeOwned>(&self, reply: Reply) -> Result<Content> {
        self.parse(
            reply
                .outcome
                .map_err(|failure| failure.into_error(self.name()))?,
        )
    }

    pub(crate) fn parse<Content: DeserializeOwned>(&self, value: Value) -> Result<Content> {
        serde_json::from_value(value).map_err(|_| self.misunderstanding())
    }

    pub(crate) fn misunderstanding(&self) -> Error {
        Error::Host(format!(
            "the answer of {} cannot be understood; upgrade Selfcycle on both machines",
            self.name()
        ))
    }

    async fn survey(&self, request: &Value) -> Result<Reply, LinkFailure> {
        let connection = self.connection_for_survey().await?;
        // The host waits up to 10 s for a multiplexer or a login shell, and then lists what it can.
        let limit = self.table.timeout() + Duration::from_secs(10);
        let reply = exchange(&connection, request, None, limit).await;
        reply.inspect_err(|failure| {
            // So that this command's next list does not wait for the host again.
            if !self.context.is_service() {
                self.memory.set_problem(failure);
                self.has_missed_brief_try.store(true, Ordering::Relaxed);
            }
        })
    }

    async fn read(&self, request: &Value) -> Result<Reply, LinkFailure> {
        match exchange(&self.connection().await?, request, None, READS_WITHIN).await {
            // The window asks again by itself, once the host is back.
            Err(failure) if failure.may_pass && !self.context.is_service() => {
                let connection = self.reconnect_by(Instant::now() + RECONNECT_FOR).await?;
                exchange(&connection, request, None, READS_WITHIN).await
            }
            outcome => outcome,
        }
    }

    async fn act(&self, request: &Value) -> Result<Reply> {
        loop {
            let connection = self
                .connection()
                .await
                .map_err(|failure| self.error(&failure))?;
            let key = Key::for_request(&self.memory.unanswered(), request)?;
            let reply = self.send_until_answered(connection, request, &key).await?;
            let is_old_news = key.is_inherited && reply.is_repeat;
            key.answered();
            match &reply.outcome {
                // The cause of that refusal may have gone by now.
                Err(failure) if is_old_news && failure.is_refusal() => continue,
                // The window would show the old answer as if this click had acted.
Ok(_) if is_old_news && self.context.is_service() => return Err(Error::Host(format!("{} did get this the last time, so it was not done twice. To have it done anew, ask once more", self.name()))),
Ok(_) if is_old_news => self.context.tell(&format!(
                    "{} did get this request the last time, so this is its answer from then, and nothing was done twice.",
                    self.name()
                )),
                _ => {}
            }
            self.context.note_acted();
            return Ok(reply);
        }
    }

    async fn send_until_answered(
        &self,
        mut connection: Arc<Connection>,
        request: &Value,
        key: &Key,
    ) -> Result<Reply> {
        let mut deadline = None;
        let failure = loop {
            let failure = match exchange(&connection, request, Some(key), ACTS_WITHIN).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let deadline = *deadline.get_or_insert(Instant::now() + RECONNECT_FOR);
            if !failure.may_pass || Instant::now() >= deadline {
                break failure;
            }
            match self.reconnect_by(deadline).await {
                Ok(again) => connection = again,
                Err(failure) => break failure,
            }
        };
        Err(Error::Host(format!(
            "{0} may or may not have got this request, since the link failed before its answer ({1}). `selfcycle --host {0} status` shows whether it has. A request for {0} alone can be made again within an hour: it is then done once, and never twice",
            self.name(),
            failure.why
        )))
    }

    pub(crate) async fn follow(&self, subject: &Subject) -> Result<Answers, LinkFailure> {
        let connection = self.reconnect().await?;
        Ok(connection.send(|id| ToHost::Follow {
            id,
            subject: json!(subject),
        }))
    }

    /// The line that says that the host is out of reach.
    pub(crate) fn problem(&self, failure: &LinkFailure) -> String {
        format!("{} is unreachable: {}", self.name(), failure.why)
    }

    /// Why the last try to connect has failed, unless a later try has succeeded.
    pub(crate) fn failure(&self) -> Option<LinkFailure> {
        lock(&self.failure).clone()
    }

    /// A refusal says that nothing was armed, so it is wrong once this command has acted.
    pub(crate) fn error(&self, failure: &LinkFailure) -> Error {
        let problem = self.problem(failure);
        if self.context.has_acted() {
            Error::Host(problem)
        } else if failure.may_pass {
            RefusalKind::HostUnreachable.because(problem).into()
        } else {
            RefusalKind::HostUnusable.because(problem).into()
        }
    }

    pub(crate) fn tell(&self, remark: &str) {
        self.context.tell(remark);
    }
}

async fn exchange(
    connection: &Arc<Connection>,
    request: &Value,
    key: Option<&Key>,
    limit: Duration,
) -> Result<Reply, LinkFailure> {
    let answers = connection.send(|id| ToHost::Call {
        id,
        request: request.clone(),
        key: key.map(|key| key.text.clone()),
        secrets: key
            .map(|_| secrets_in(request, &Redactor::default()))
            .unwrap_or_default(),
    });
    let too_slow =
        |_| LinkFailure::passing(format!("it has not replied within {} s", limit.as_secs()));
    timeout(limit, answers.reply()).await.map_err(too_slow)?
}

/// Looks in each text by itself, since JSON would escape a secret's quotes and line breaks.
fn secrets_in(value: &Value, redactor: &Redactor) -> Vec<String> {
    let inside = |part| secrets_in(part, redactor);
    match value {
        Value::String(text) => redactor.known_in(text),
        Value::Array(items) => items.iter().flat_map(inside).collect(),
        Value::Object(fields) => fields.values().flat_map(inside).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
