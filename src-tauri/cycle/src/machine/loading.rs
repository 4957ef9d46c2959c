//! A restart is `done` only if the MCP servers that it was to load have not failed.

use std::time::Duration;

use super::Machine;
use crate::decision::{CycleState, Decision};
use crate::loaded::{Server, ServerState};
use crate::observation::Observation;
use crate::time::look;
use crate::wait::Wait;

/// An agent gives a server 30 s by default, and then counts it as failed.
pub const SERVERS_DUE: Duration = Duration::from_secs(35);
/// A server that failed before may take all of that time to fail again, at every restart.
const OTHERS_DUE: Duration = Duration::from_secs(5);

impl Machine {
    /// Takes the decision that ends the cycle. The prompt has been delivered by now, so a slow server
    /// never delays it.
    pub(super) fn require_servers(&mut self, seen: &Observation, end: Decision) -> Decision {
        let loaded = self.progress.loaded.as_ref();
        let Some(loaded) = loaded.filter(|_| end.state == CycleState::Done) else {
            return end;
        };
        let since = *self.memory.awaits_servers_since.get_or_insert(seen.now);
        let waited = seen.now.since(since);
        let is_awaited = |server: &&Server| {
            server.state == ServerState::Starting && (server.is_required || waited < OTHERS_DUE)
        };
        let starting = loaded.servers.iter().filter(is_awaited);
        let starting: Vec<_> = starting.map(|server| server.name.as_str()).collect();
        let is_time_left =
            waited < SERVERS_DUE && !self.progress.past_deadline(&self.spec, seen.now);
        if !starting.is_empty() && is_time_left && seen.agent().is_some() {
            return Decision::waiting(CycleState::Running, Wait::Servers)
                .with_details(&starting.join(", "))
                .look_after(look::SOON);
        }
        let mut reason = end.reason;
        if loaded.has_failed() {
            let failed = loaded.required_in(ServerState::Failed);
            let failed: Vec<_> = failed
                .map(|server| format!("the MCP server {server}"))
                .collect();
            return Decision::failed(format!("{reason}, but {}", failed.join(", and ")));
        }
        let (connected, others): (Vec<_>, Vec<_>) = loaded
            .servers
            .iter()
            .partition(|server| server.state == ServerState::Connected);
        if !connected.is_empty() {
            let names: Vec<_> = connected
                .iter()
                .map(|server| server.name.as_str())
                .collect();
            reason += &format!("; MCP servers connected: {}", names.join(", "));
        }
        for server in others {
            reason += &format!("; the MCP server {server}");
        }
        Decision::end(CycleState::Done, reason)
    }
}
