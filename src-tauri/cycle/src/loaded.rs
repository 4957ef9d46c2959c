//! What a restart has loaded: the agent's version and its MCP servers.

use std::fmt;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Loaded {
    pub version: Option<String>,
    pub servers: Vec<Server>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Server {
    pub name: String,
    pub state: ServerState,
    /// The server's own last words, or else the agent's. Redacted.
    pub error: Option<String>,
    /// The server is new, has changed, or worked before. If it fails, so does the restart.
    pub is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum ServerState {
    #[strum(to_string = "connected")]
    Connected,
    #[strum(to_string = "failed")]
    Failed,
    #[strum(to_string = "is still starting")]
    Starting,
    /// The agent has not tried to reach the server, as when nobody has approved it.
    #[strum(to_string = "was not started")]
    NotStarted,
}

impl Loaded {
    pub fn required_in(&self, state: ServerState) -> impl Iterator<Item = &Server> {
        let servers = self.servers.iter();
        servers.filter(move |server| server.is_required && server.state == state)
    }

    pub fn has_failed(&self) -> bool {
        self.required_in(ServerState::Failed).next().is_some()
    }
}

/// Words that can follow "MCP server".
impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.name, self.state)?;
        if self.state == ServerState::Failed && !self.is_required {
            formatter.write_str(" as before")?;
        }
        match &self.error {
            Some(error) => write!(formatter, " ({error})"),
            None => Ok(()),
        }
    }
}
