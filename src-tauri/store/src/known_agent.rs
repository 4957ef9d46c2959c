//! What we store about an agent.

use std::collections::BTreeMap;

use selfcycle_agent::{Binding, Cursor, RunningProgram, Startup};
use selfcycle_cycle::{AgentId, SessionId, Time};
use selfcycle_mux::Address;
use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;

/// An agent that we have seen at some time.
#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct KnownAgent {
    pub id: AgentId,
    /// No other agent has this name.
    pub name: String,
    /// False once the agent has gone and a newcomer has taken its name. `name` then ends in the
    /// agent's id.
    pub has_own_name: bool,
    #[sqlx(rename = "session")]
    pub session_id: SessionId,
    /// The agent's latest process, which may have ended.
    #[sqlx(json(nullable))]
    pub process: Option<ProcessId>,
    pub started_at: Time,
    #[sqlx(json(nullable))]
    pub address: Option<Address>,
    /// The process of the multiplexer that has the pane at `address`.
    #[sqlx(json(nullable))]
    pub server: Option<ProcessId>,
    /// No rule acts on the agent.
    pub exempt: bool,
    /// `None` once the agent has ended on purpose, or the person has told us to forget it.
    #[sqlx(json(nullable))]
    pub record: Option<RememberedAgent>,
    pub has_flags_file: bool,
    /// When the journal last learnt something about the agent's process, or forgot its record.
    pub changed_at: Time,
    /// The journal has a cycle or a queued prompt of this agent.
    pub has_history: bool,
    pub has_open_cycle: bool,
    pub crash_told: bool,
    pub revive_given_up: bool,
    /// When the `revive` rule was first refused for a reason that may pass.
    pub revive_refused_at: Option<Time>,
}

impl KnownAgent {
    pub fn is_parked(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| record.parking.is_some())
    }
}

/// A fact about an agent's latest process. Only one of our processes succeeds in setting each flag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentFlag {
    /// The person has been told that the process crashed.
    CrashTold,
    /// The log has said why a rule leaves the process alone.
    HeldBackTold,
    /// The `revive` rule has stopped trying.
    ReviveGivenUp,
    /// The `revive` rule was refused, and will try again.
    ReviveRefused,
}

/// What it takes to bring an agent back after its process has gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RememberedAgent {
    /// Has the flags exactly, except for credentials in inline JSON. Has only the harmless
    /// variables.
    pub binding: Binding,
    /// Why the agent could not come back as it was.
    pub obstacle: Option<String>,
    /// The names of the variables that the agent needs, and whose values may be secrets.
    pub credentials: Vec<String>,
    /// Those of `credentials` that the multiplexer's own process has too, with the same value.
    #[serde(default)]
    pub credentials_from_server: Vec<String>,
    /// Of those `credentials` that pick an account or a server, and that the multiplexer did not have.
    #[serde(default)]
    pub fingerprints: BTreeMap<String, u16>,
    /// Inline JSON in the agent's flags had secrets, which `binding` lacks.
    #[serde(default)]
    pub lacks_inline_secrets: bool,
    /// Where the pane was in its workspace.
    #[serde(default)]
    pub place: String,
    pub address: Address,
    /// The pane's first process.
    pub root: ProcessId,
    /// The multiplexer's process.
    #[serde(rename = "host")]
    pub server: Option<ProcessId>,
    pub workspace: Option<String>,
    pub title: String,
    /// The start-up configuration that the process has loaded.
    pub startup: Option<Startup>,
    /// Items of `startup` that may have been added after the process started, but before we first
    /// saw it.
    #[serde(rename = "doubted")]
    pub maybe_not_loaded: Vec<String>,
    /// The permission mode on screen when the process was killed, if our launcher was there to see
    /// it.
    #[serde(rename = "last_mode")]
    pub last_permission_mode: Option<String>,
    /// When the process ended, if its multiplexer was seen to live on.
    pub missed_at: Option<Time>,
    /// The transcript's end when this record was written. If the transcript has not grown since,
    /// an exit that it records belongs to an earlier process.
    #[serde(default, rename = "transcript_bytes")]
    pub transcript_end: Cursor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parking: Option<Parking>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<RunningProgram>,
    /// Names the windows and splits of the pane's workspace, where its multiplexer does not keep them itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout_fingerprint: Option<u32>,
}

/// We have stopped the agent to free its memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parking {
    pub since: Time,
    /// The small process that waits in the agent's pane, and has the agent's flags and variables.
    pub keeper: ProcessId,
    pub permission_mode: Option<String>,
}
