//! Calls to one cmux. The calls share a connection, and so share cmux's rate limit for each client.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::timeout;

use super::connection::{Connection, Fault, Rejection, Server};
use crate::pane::MuxError;
use crate::retry::{READ_TIMEOUT, WRITE_TIMEOUT, retried};

/// How long we keep resending a request that cmux has deferred. cmux's rate limit asks for 0.1 s at
/// most.
const RETRY_LIMIT: Duration = Duration::from_secs(2);

/// cmux serves only 32 connections at once, and its own hooks need them. So ours lasts only from
/// one call of an observation to the next.
const KEPT_OPEN_FOR: Duration = Duration::from_millis(30);

/// A connection is taken out while in use, so a call that is cancelled leaves no stray answer.
static IDLE_CONNECTIONS: Mutex<BTreeMap<PathBuf, Connection>> = Mutex::new(BTreeMap::new());

fn idle_connections() -> MutexGuard<'static, BTreeMap<PathBuf, Connection>> {
    IDLE_CONNECTIONS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
enum Request<'a> {
    ConnectOnly,
    Method(&'a str, &'a Value),
    /// The older text protocol, the only way to reach the sidebar.
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub struct Client<'a>(pub &'a Path);

impl Client<'_> {
    pub async fn server(self) -> Result<Server, Fault> {
        Ok(self.send_with_retries(Request::ConnectOnly).await?.1)
    }

    pub async fn read(self, method: &str, params: Value) -> Result<Value, Fault> {
        Ok(self
            .send_with_retries(Request::Method(method, &params))
            .await?
            .0)
    }

    /// A write is sent again only if cmux says that it did not carry the write out.
    pub async fn write(self, method: &str, params: Value) -> Result<Value, Fault> {
        Ok(self
            .send_until_accepted(Request::Method(method, &params), WRITE_TIMEOUT)
            .await?
            .0)
    }

    pub async fn command(self, line: &str) -> Result<(), Fault> {
        self.send_until_accepted(Request::Text(line), READ_TIMEOUT)
            .await
            .map(drop)
    }

    pub fn disconnect(self) {
        idle_connections().remove(self.0);
    }

    async fn send_with_retries(self, request: Request<'_>) -> Result<(Value, Server), Fault> {
        let attempt = || async move {
            match self.send_until_accepted(request, READ_TIMEOUT).await {
                Err(Fault::Broken(why)) => Err(MuxError::Unresponsive(why)),
                answer => Ok(answer),
            }
        };
        retried(attempt)
            .await
            .map_err(|error| Fault::Broken(error.to_string()))?
    }

    async fn send_until_accepted(
        self,
        request: Request<'_>,
        limit: Duration,
    ) -> Result<(Value, Server), Fault> {
        let started = Instant::now();
        loop {
            let answer = timeout(limit, self.send(request)).await;
            match answer.map_err(|_| Fault::Broken("timed out".into()))? {
                Err(Fault::Rejected(rejection)) => match rejection.retry_delay() {
                    Some(delay) if started.elapsed() + delay < RETRY_LIMIT => {
                        self.keep_connection_for(delay).await
                    }
                    _ => return Err(Fault::Rejected(rejection)),
                },
                answer => return answer,
            }
        }
    }

    /// A new connection would slip past the rate limit, which cmux counts for each connection.
    async fn keep_connection_for(self, delay: Duration) {
        let kept = idle_connections().remove(self.0);
        tokio::time::sleep(delay).await;
        idle_connections().extend(kept.map(|connection| (self.0.to_owned(), connection)));
    }

    async fn send(self, request: Request<'_>) -> Result<(Value, Server), Fault> {
        let kept = idle_connections()
            .remove(self.0)
            .filter(Connection::is_fresh);
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(self.0).await?,
        };
        let answer = match request {
            Request::ConnectOnly => Ok(Value::Null),
            Request::Method(method, params) => connection.call(method, params).await,
            Request::Text(line) => {
                let reply = connection.exchange(line).await?;
                if reply.starts_with("OK") {
                    Ok(Value::Null)
                } else {
                    Err(Fault::Rejected(Rejection::default()))
                }
            }
        };
        let server = connection.server.clone();
        let is_reusable = match &answer {
            Ok(_) => true,
            // An overloaded server hangs up, and a change of access mode needs a new login.
            Err(Fault::Rejected(rejection)) => {
                !matches!(rejection.code.as_str(), "overloaded" | "auth_required")
            }
            Err(_) => false,
        };
        if is_reusable {
            idle_connections().insert(self.0.to_owned(), connection);
            tokio::spawn(async {
                tokio::time::sleep(KEPT_OPEN_FOR).await;
                idle_connections().retain(|_, connection| connection.idle_for() < KEPT_OPEN_FOR);
            });
        }
        answer.map(|answer| (answer, server))
    }
}

impl From<Fault> for MuxError {
    fn from(fault: Fault) -> MuxError {
        MuxError::Unresponsive(match fault {
            Fault::Rejected(Rejection { code, .. }) if code == "not_found" => {
                return MuxError::Gone("the surface was closed, or cmux was restarted".into());
            }
            Fault::Rejected(Rejection { code, message, .. }) => {
                format!("cmux answered {code}: {message}")
            }
            // cmux may be restarting, and would come back with its surfaces.
            Fault::Absent => "cmux's socket is gone".into(),
            Fault::Denied(denial) => denial.text(),
            Fault::Unsupported(advice) => advice,
            Fault::Broken(why) => format!("cmux did not answer: {why}"),
        })
    }
}
