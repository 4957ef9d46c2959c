//! JSON-RPC with Codex's daemon, over a WebSocket on its Unix socket.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

const SOCKET: &str = "app-server-control/app-server-control.sock";
/// The daemon answers in about a millisecond.
const TIMEOUT: Duration = Duration::from_secs(3);
/// Codex keeps this name for clients that only manage the daemon. Any other name would enter the
/// User-Agent of every thread's requests to the model.
const CLIENT_NAME: &str = "codex_app_server_daemon";

const OVERLOADED: i32 = -32001;

#[derive(Debug)]
pub enum Fault {
    /// The daemon has answered with this error.
    Refused(String),
    /// The daemon is shutting down or overloaded, and has not acted on the request.
    Later(String),
    /// The daemon may or may not have got the request.
    Silent(String),
}

pub struct Client {
    socket: WebSocket<UnixStream>,
    last_id: u64,
    /// The daemon's own version.
    pub version: Option<String>,
}

impl Fault {
    pub fn silent(error: impl ToString) -> Fault {
        Fault::Silent(error.to_string())
    }

    pub fn text(self) -> String {
        match self {
            Fault::Refused(text) | Fault::Later(text) | Fault::Silent(text) => text,
        }
    }
}

pub fn initialize_params() -> Value {
    json!({
        "clientInfo": { "name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION") },
        "capabilities": { "experimentalApi": true },
    })
}

impl Client {
    pub fn connect(home: &Path) -> Result<Client, Fault> {
        // The link's own path may be too long for a socket.
        let path = home.join(SOCKET).canonicalize().map_err(Fault::silent)?;
        let stream = UnixStream::connect(path).map_err(Fault::silent)?;
        stream
            .set_read_timeout(Some(TIMEOUT))
            .and(stream.set_write_timeout(Some(TIMEOUT)))
            .map_err(Fault::silent)?;
        let (socket, _) = tungstenite::client("ws://localhost/", stream).map_err(Fault::silent)?;
        let mut client = Client {
            socket,
            last_id: 0,
            version: None,
        };
        let greeting = client.call("initialize", initialize_params())?;
        client.send(json!({ "method": "initialized" }))?;
        // As in `codex-tui/0.177.4 (Debian 12.0.0; x86_64)`.
        let product = greeting["userAgent"].as_str().unwrap_or_default();
        client.version = product.split(['/', ' ']).find_map(|word| {
            let is_version = word.starts_with(|first: char| first.is_ascii_digit());
            is_version.then(|| word.to_owned())
        });
        Ok(client)
    }

    pub fn set_timeout(&self, timeout: Duration) {
        let _ = self.socket.get_ref().set_read_timeout(Some(timeout));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }))?;
        loop {
            let data = self.socket.read().map_err(Fault::silent)?.into_data();
            let mut message: Value = serde_json::from_slice(&data).unwrap_or_default();
            if message["id"] != self.last_id || message.get("method").is_some() {
                continue;
            }
            let error = &message["error"];
            let may_pass = error["code"] == OVERLOADED
                || error["data"].to_string().contains("serverShuttingDown");
            return match error["message"].as_str() {
                Some(error) if may_pass => Err(Fault::Later(error.into())),
                Some(error) => Err(Fault::Refused(error.into())),
                None => Ok(message["result"].take()),
            };
        }
    }

    /// Calls a method that takes a thread, and any `more` parameters.
    pub fn on_thread(&mut self, method: &str, id: &str, mut more: Value) -> Result<Value, Fault> {
        more["threadId"] = id.into();
        self.call(method, more)
    }

    fn send(&mut self, message: Value) -> Result<(), Fault> {
        let text = Message::text(message.to_string());
        self.socket.send(text).map_err(Fault::silent)
    }
}

/// The items of a list in a reply.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
