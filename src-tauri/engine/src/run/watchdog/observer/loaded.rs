//! Observing what the agent that a restart has started has loaded.

use std::time::Duration;

use selfcycle_agent::ServerStatus;
use selfcycle_cycle::Proof;
use selfcycle_cycle::loaded::{Loaded, Server, ServerState};
use selfcycle_cycle::{Progress, Step};
use selfcycle_store::journal::Cycle;
use selfcycle_system::clock;

use super::Observer;

/// How long we expect a server that worked before, and that no file that we read names any more. It
/// may be a plugin's, or it may have been removed.
const UNLISTED_DUE: Duration = Duration::from_secs(3);

impl Observer<'_> {
    /// `None` while we type, since each key would have the servers' logs read again. Also `None` until a
    /// daemon has our text, since a daemon is slow to say how a server fares.
    pub(super) fn loaded(
        &self,
        cycle: &Cycle,
        progress: &Progress,
        proof: &Proof,
    ) -> Option<Loaded> {
        let awaits_request = self.plan.binding.uses_daemon
            && progress.has_message(&cycle.spec)
            && *proof == Proof::Absent;
        if progress.step == Step::Typing || awaits_request {
            return None;
        }
        let new = self.new_agent.as_ref()?;
        let old = &new.description;
        let summarise = |server: ServerStatus| Server {
            // An agent that was down has gained by its return, whatever its servers do.
            is_required: !cycle.spec.revives && !old.excused_servers.contains(&server.name),
            name: server.name,
            state: server.state,
            error: server.error.map(|error| self.redactor.redact(&error)),
        };
        let servers = new.binding.kind.adapter().servers(&new.binding);
        let mut servers: Vec<_> = servers.into_iter().map(summarise).collect();
        let is_ignored = |server: &&mut Server| {
            server.state == ServerState::NotStarted && old.edited_servers.contains(&server.name)
        };
        let mut ignored: Vec<_> = servers.iter_mut().filter(is_ignored).collect();
        let awaits_approval = || {
            let questions = new.binding.kind.adapter().startup_questions(&new.binding);
            questions.iter().any(|question| question.needs_person)
        };
        if !ignored.is_empty() && !awaits_approval() {
            for server in &mut ignored {
                server.state = ServerState::Failed;
                server.error = Some("the agent did not try to start it; check its settings".into());
            }
        }
        if clock::now().since(new.binding.started_at) < UNLISTED_DUE {
            for name in &old.working_servers {
                if servers.iter().all(|server| server.name != *name) {
                    servers.push(Server {
                        name: name.clone(),
                        state: ServerState::Starting,
                        error: None,
                        is_required: true,
                    });
                }
            }
        }
        Some(Loaded {
            version: new.version.clone(),
            servers,
        })
    }

    /// The failed servers that the agent should hear of. An agent that has restarted itself may be at
    /// work on a server with local code, and we see only the files that the server's command names.
    pub fn failures_to_tell(&self, cycle: &Cycle, loaded: &Loaded) -> Vec<Server> {
        let is_own_refresh = cycle
            .spec
            .sender()
            .is_some_and(|sender| sender.agent_id.as_ref() == Some(&cycle.agent));
        let own_servers = self
            .new_agent
            .as_ref()
            .filter(|_| is_own_refresh)
            .map(|new| new.binding.kind.adapter().servers(&new.binding))
            .unwrap_or_default();
        let is_own_work = |server: &Server| {
            own_servers
                .iter()
                .any(|own| own.name == server.name && !own.code.is_empty())
        };
        let mut failed = loaded.servers.clone();
        failed.retain(|server| {
            server.state == ServerState::Failed && (server.is_required || is_own_work(server))
        });
        failed
    }
}
