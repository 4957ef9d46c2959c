//! One authenticated connection to cmux's socket, and its line-based protocol.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::access::{self, Denial};

/// cmux's own limit on a line.
const MAX_LINE_BYTES: u64 = 16 * 1024 * 1024;
/// cmux closes a connection after 30 s of silence.
const MAX_IDLE_TIME: Duration = Duration::from_secs(20);

/// What this cmux is, and can do.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Server {
    /// The process that listens on the socket.
    #[serde(skip)]
    pub app: Option<i32>,
    pub access_mode: Option<String>,
    methods: BTreeSet<String>,
}

impl Server {
    pub fn has(&self, method: &str) -> bool {
        self.methods.contains(method)
    }

    /// Why cmux would refuse our watchdog. cmux may admit us as its descendant, which a detached
    /// watchdog is not.
    pub fn shuts_out_watchdog(&self) -> Option<String> {
        let admits_only_descendants = self.access_mode.as_deref() == Some("cmuxOnly");
        if admits_only_descendants && access::token().is_none() {
            Some(access::watchdog_shut_out())
        } else {
            None
        }
    }
}

#[derive(Debug)]
pub enum Fault {
    /// Nothing listens on the socket.
    Absent,
    Denied(Denial),
    /// This version lacks a method. The text says what the user can do.
    Unsupported(String),
    /// We cannot tell whether the request was carried out.
    Broken(String),
    Rejected(Rejection),
}

/// Messages may be in the user's language, so only the code is ever compared.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rejection {
    pub code: String,
    pub message: String,
    data: Value,
}

impl Rejection {
    /// How long to wait before resending, if cmux has only deferred the request.
    pub fn retry_delay(&self) -> Option<Duration> {
        let asked = self.data["retry_after_ms"].as_u64().unwrap_or(100);
        matches!(self.code.as_str(), "rate_limited" | "overloaded")
            .then(|| Duration::from_millis(asked))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Broken(error.to_string())
    }
}

pub struct Connection {
    stream: BufReader<UnixStream>,
    token: Option<String>,
    last_used: Instant,
    pub server: Server,
}

impl Connection {
    pub async fn open(socket: &Path) -> Result<Connection, Fault> {
        let token = access::token();
        let opened = match Connection::open_with(socket, token.clone()).await {
            // cmux also hangs up as it quits or changes its access mode.
            Err(Fault::Denied(_)) => Connection::open_with(socket, token.clone()).await,
            opened => opened,
        };
        match opened {
            // A cmux that predates tokens takes the token prefix for an unknown command.
            Err(Fault::Denied(_)) if token.is_some() => Connection::open_with(socket, None).await,
            opened => opened,
        }
    }

    async fn open_with(socket: &Path, token: Option<String>) -> Result<Connection, Fault> {
        let stream = UnixStream::connect(socket)
            .await
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Fault::Absent,
                _ => error.into(),
            })?;
        let app = stream.peer_cred().ok().and_then(|peer| peer.pid());
        let mut connection = Connection {
            stream: BufReader::new(stream),
            token,
            last_used: Instant::now(),
            server: Server::default(),
        };
        match connection.call("system.ping", &json!({})).await {
            Ok(_) => {}
            Err(Fault::Rejected(rejection)) if rejection.code == "auth_required" => {
                connection.log_in().await?
            }
            // The refusal is plain text in any language, or only a closed connection.
            Err(Fault::Broken(_)) => return Err(Fault::Denied(Denial::NotInPane)),
            Err(fault) => return Err(fault),
        }
        let capabilities = match connection.call("system.capabilities", &json!({})).await {
            Err(Fault::Rejected(rejection)) if rejection.code == "method_not_found" => Value::Null,
            answer => answer?,
        };
        connection.server = Server {
            app,
            ..serde_json::from_value(capabilities).unwrap_or_default()
        };
        Ok(connection)
    }

    async fn log_in(&mut self) -> Result<(), Fault> {
        let password = access::password().ok_or(Fault::Denied(Denial::NoPassword))?;
        match self
            .call("auth.login", &json!({ "password": password }))
            .await
        {
            Err(Fault::Rejected(_)) => Err(Fault::Denied(Denial::WrongPassword)),
            answer => answer.map(drop),
        }
    }

    /// False if cmux has closed the connection or soon will. A write on such a connection would be
    /// lost.
    pub fn is_fresh(&self) -> bool {
        let flags = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
        let silent = rustix::net::recv(self.stream.get_ref(), &mut [0], flags)
            == Err(rustix::io::Errno::AGAIN);
        silent && self.idle_for() < MAX_IDLE_TIME
    }

    pub fn idle_for(&self) -> Duration {
        self.last_used.elapsed()
    }

    pub async fn call(&mut self, method: &str, params: &Value) -> Result<Value, Fault> {
        let mut reply = self.request(method, params).await?;
        match reply["ok"].as_bool() {
            Some(true) => Ok(reply["result"].take()),
            _ => Err(Fault::Rejected(
                serde_json::from_value(reply["error"].take()).unwrap_or_default(),
            )),
        }
    }

    /// Returns the first line of the answer.
    pub async fn request(&mut self, method: &str, params: &Value) -> Result<Value, Fault> {
        let line = self
            .exchange(&to_ascii_json(
                &json!({ "id": 1, "method": method, "params": params }),
            ))
            .await?;
        // The error never quotes the answer, which may repeat our request and its token.
        serde_json::from_str(&line).map_err(|_| Fault::Broken("its answer was not JSON".into()))
    }

    pub async fn exchange(&mut self, line: &str) -> Result<String, Fault> {
        let prefix = self
            .token
            .as_ref()
            .map(|token| format!("_cmux_capability_v1 {token} "));
        self.stream
            .write_all(format!("{}{line}\n", prefix.unwrap_or_default()).as_bytes())
            .await?;
        self.next_line().await
    }

    pub async fn next_line(&mut self) -> Result<String, Fault> {
        let mut line = Vec::new();
        (&mut self.stream)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await?;
        self.last_used = Instant::now();
        match line.pop() {
            Some(b'\n') => Ok(String::from_utf8_lossy(&line).into_owned()),
            _ => Err(Fault::Broken("the connection ended in mid-answer".into())),
        }
    }
}

/// Some versions drop a character whose bytes arrive in two reads, so only ASCII is sent.
fn to_ascii_json(request: &Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    request.to_string().encode_utf16().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_request_is_one_line_of_ascii_that_means_the_same() {
        let request = serde_json::json!({ "text": "é\n日本 👩‍👧 \\u00e9" });
        let line = super::to_ascii_json(&request);
        assert!(line.is_ascii() && !line.contains('\n'));
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&line).unwrap(),
            request
        );
    }
}
