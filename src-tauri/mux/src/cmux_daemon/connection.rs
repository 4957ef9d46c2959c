//! One connection to the daemon. Its protocol is `cmux.protocol/2`: a JSON object on each line.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::pane::MuxError;
use crate::retry::{READ_TIMEOUT, WRITE_TIMEOUT};

/// Far above a snapshot of thousands of terminals.
const MAX_LINE_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Debug)]
pub enum Fault {
    /// Nothing listens on the socket.
    Absent,
    /// The terminal, tab or workspace has gone.
    NotFound,
    /// Another request has used the idempotency key.
    KeyUsed,
    /// We cannot tell whether the request was carried out.
    Broken(String),
    Rejected(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Broken(error.to_string())
    }
}

impl From<serde_json::Error> for Fault {
    /// The error's own text may quote a title or a screen.
    fn from(_: serde_json::Error) -> Fault {
        Fault::Rejected("in a form that we do not know; update Selfcycle".into())
    }
}

impl From<Fault> for MuxError {
    fn from(fault: Fault) -> MuxError {
        MuxError::Unresponsive(match fault {
            Fault::NotFound => return MuxError::Gone("the terminal was closed".into()),
            // Terminals outlive their daemon, and are back as soon as it is.
            Fault::Absent => {
                "cmux's daemon is not running; open cmux, or run `cmux server ensure`".into()
            }
            Fault::KeyUsed => "cmux's daemon has had this request already".into(),
            Fault::Broken(why) => format!("cmux's daemon did not answer: {why}"),
            Fault::Rejected(answer) => format!("cmux's daemon answered {answer}"),
        })
    }
}

/// Lets a caller go on if the thing that it asked about has gone.
pub fn unless_gone<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(Fault::NotFound) => Ok(None),
        answer => answer.map(Some),
    }
}

pub struct Connection {
    stream: BufReader<UnixStream>,
}

impl Connection {
    pub async fn open(socket: &Path) -> Result<Connection, Fault> {
        let stream = UnixStream::connect(socket)
            .await
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Fault::Absent,
                _ => error.into(),
            })?;
        Ok(Connection {
            stream: BufReader::new(stream),
        })
    }

    pub fn daemon_pid(&self) -> Option<i32> {
        self.stream.get_ref().peer_cred().ok()?.pid()
    }

    pub async fn read<T: DeserializeOwned>(
        &mut self,
        operation: &str,
        params: Value,
    ) -> Result<T, Fault> {
        let result = within(READ_TIMEOUT, self.call(request(operation, params))).await?;
        Ok(serde_json::from_value(result)?)
    }

    pub async fn write(&mut self, operation: &str, params: Value) -> Result<Value, Fault> {
        self.write_once(&random_id(), operation, params).await
    }

    /// The daemon acts once for each `key`, whichever process sends it, and across its own restarts.
    pub async fn write_once(
        &mut self,
        key: &str,
        operation: &str,
        params: Value,
    ) -> Result<Value, Fault> {
        let mut request = request(operation, params);
        request["idempotency_key"] = format!("selfcycle-{key}").into();
        Ok(within(WRITE_TIMEOUT, self.call(request)).await?["value"].take())
    }

    /// Starts a stream, which ends with the connection. Returns the stream's first item.
    pub async fn subscribe(&mut self, operation: &str, mut params: Value) -> Result<Value, Fault> {
        params["stream_id"] = format!("stream_{}", random_id()).into();
        within(READ_TIMEOUT, async {
            self.send(&request(operation, params)).await?;
            self.next_item().await
        })
        .await
    }

    pub async fn next_item(&mut self) -> Result<Value, Fault> {
        loop {
            let mut message = self.receive().await?;
            match message["type"].as_str() {
                Some("stream_item") => return Ok(message["item"].take()),
                Some("stream_end") => return Err(Fault::Broken("the stream ended".into())),
                Some("response") => drop(result_of(message)?),
                _ => {}
            }
        }
    }

    /// The daemon's build and capabilities, which only its older protocol gives.
    pub async fn identify(&mut self) -> Result<Value, Fault> {
        within(READ_TIMEOUT, async {
            self.send(&json!({ "id": 1, "cmd": "identify" })).await?;
            Ok(self.receive().await?["data"].take())
        })
        .await
    }

    async fn call(&mut self, request: Value) -> Result<Value, Fault> {
        self.send(&request).await?;
        loop {
            let message = self.receive().await?;
            if message["type"] == "response" && message["id"] == request["id"] {
                return result_of(message);
            }
        }
    }

    async fn send(&mut self, request: &Value) -> Result<(), Fault> {
        let line = format!("{request}\n");
        Ok(self.stream.write_all(line.as_bytes()).await?)
    }

    async fn receive(&mut self) -> Result<Value, Fault> {
        let mut line = Vec::new();
        (&mut self.stream)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await?;
        if line.last() != Some(&b'\n') {
            return Err(Fault::Broken("the connection ended in mid-answer".into()));
        }
        Ok(serde_json::from_slice(&line)?)
    }
}

fn request(operation: &str, mut params: Value) -> Value {
    params["machine"] = "current".into();
    params["session"] = "current".into();
    json!({
        "protocol": "cmux.protocol/2",
        "type": "request",
        "id": random_id(),
        "operation": operation,
        "params": params,
    })
}

fn result_of(mut response: Value) -> Result<Value, Fault> {
    if response["ok"] == true {
        return Ok(response["result"].take());
    }
    let text = |field: &str| response["error"][field].as_str().unwrap_or_default();
    Err(match text("code") {
        "selector.not_found" => Fault::NotFound,
        "idempotency.conflict" => Fault::KeyUsed,
        code => Fault::Rejected(format!("{code}: {}", text("message"))),
    })
}

async fn within<T>(
    limit: Duration,
    exchange: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(limit, exchange)
        .await
        .map_err(|_| Fault::Broken("timed out".into()))?
}

fn random_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}
