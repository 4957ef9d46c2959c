//! Calls to one cmux. They share a connection, and so the rate limit that cmux sets for each client.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::timeout;

use super::connection::{Connection, Fault, Rejection, Server};
use crate::MuxError;
use crate::retry::{READ_TIMEOUT, WRITE_TIMEOUT, retried};

/// How long cmux may go on putting one request off. Its rate limit asks for 0.1 s at most.
const PUT_OFF_AT_MOST: Duration = Duration::from_secs(2);

/// A connection is taken out while in use, so a call that is cancelled leaves no stray answer.
static IDLE: Mutex<BTreeMap<PathBuf, Connection>> = Mutex::new(BTreeMap::new());

fn idle() -> MutexGuard<'static, BTreeMap<PathBuf, Connection>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
enum Request<'a> {
    /// Only connects.
    Nothing,
    Method(&'a str, &'a Value),
    /// The older text protocol, which is all that the sidebar has.
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub struct Client<'a>(pub &'a Path);

impl Client<'_> {
    pub async fn server(self) -> Result<Server, Fault> {
        Ok(self.reading(Request::Nothing).await?.1)
    }

    pub async fn read(self, method: &str, params: Value) -> Result<Value, Fault> {
        Ok(self.reading(Request::Method(method, &params)).await?.0)
    }

    /// Sent again only if cmux has said that it did nothing.
    pub async fn write(self, method: &str, params: Value) -> Result<Value, Fault> {
        Ok(self
            .patiently(Request::Method(method, &params), WRITE_TIMEOUT)
            .await?
            .0)
    }

    pub async fn command(self, line: &str) -> Result<(), Fault> {
        self.patiently(Request::Text(line), READ_TIMEOUT)
            .await
            .map(drop)
    }

    async fn reading(self, request: Request<'_>) -> Result<(Value, Server), Fault> {
        let attempt = || async move {
            match self.patiently(request, READ_TIMEOUT).await {
                Err(Fault::Broken(why)) => Err(MuxError::Unresponsive(why)),
                settled => Ok(settled),
            }
        };
        retried(attempt)
            .await
            .map_err(|error| Fault::Broken(error.to_string()))?
    }

    async fn patiently(
        self,
        request: Request<'_>,
        limit: Duration,
    ) -> Result<(Value, Server), Fault> {
        let began = Instant::now();
        loop {
            let answer = timeout(limit, self.send(request)).await;
            match answer.map_err(|_| Fault::Broken("timed out".into()))? {
                Err(Fault::Rejected(rejection)) => match rejection.pause() {
                    Some(pause) if began.elapsed() + pause < PUT_OFF_AT_MOST => {
                        tokio::time::sleep(pause).await
                    }
                    _ => return Err(Fault::Rejected(rejection)),
                },
                answer => return answer,
            }
        }
    }

    async fn send(self, request: Request<'_>) -> Result<(Value, Server), Fault> {
        let kept = idle().remove(self.0).filter(Connection::is_fresh);
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(self.0).await?,
        };
        let answer = match request {
            Request::Nothing => Ok(Value::Null),
            Request::Method(method, params) => connection.call(method, params).await,
            Request::Text(line) => match connection.exchange(line).await?.starts_with("OK") {
                true => Ok(Value::Null),
                false => Err(Fault::Rejected(Rejection::default())),
            },
        };
        let server = connection.server.clone();
        // A full server hangs up, and a change of access mode needs a new login.
        let spoilt = |rejection: &Rejection| {
            matches!(rejection.code.as_str(), "overloaded" | "auth_required")
        };
        if answer
            .as_ref()
            .err()
            .is_none_or(|fault| matches!(fault, Fault::Rejected(why) if !spoilt(why)))
        {
            idle().insert(self.0.to_owned(), connection);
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
            // It may be on its way back, with its surfaces.
            Fault::Absent => "cmux's socket is gone".into(),
            Fault::Denied(advice) => advice,
            Fault::Broken(why) => format!("cmux did not answer: {why}"),
        })
    }
}
