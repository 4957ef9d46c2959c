//! The daemon that runs the turns of every Codex with the same home.

use async_trait::async_trait;
use serde_json::json;

use super::protocol::Fault;
use super::reloading::connect;
use super::threads::Thread;
use super::{Codex, daemon_restart, paths, version, work};
use crate::binding::Binding;
use crate::daemon::{Daemon, DaemonTarget, Request, RequestError};

#[async_trait]
impl Daemon for Codex {
    fn request(&self, binding: &Binding, request: Request<'_>) -> Result<(), RequestError> {
        let not_now = |fault: Fault| RequestError::NotNow(fault.text());
        let client = &mut connect(binding).map_err(not_now)?;
        let id = binding.session_id.as_str();
        let thread = Thread::read(client, id).map_err(not_now)?;
        let (method, params) = match (request, thread) {
            (_, None) => return Err(RequestError::NotNow("the thread is not loaded".into())),
            // A compaction would abort the turn.
            (Request::Compact, Some(thread)) if thread.is_busy() => {
                return Err(RequestError::NotNow("a turn has just begun".into()));
            }
            (Request::Compact, _) => ("thread/compact/start", json!({})),
            (Request::Prompt(text), _) => (
                "turn/start",
                json!({ "input": [{ "type": "text", "text": text }] }),
            ),
        };
        match client.on_thread(method, id, params) {
            Ok(_) => Ok(()),
            Err(Fault::Silent(why)) => Err(RequestError::Unconfirmed(why)),
            Err(fault @ Fault::Later(_)) => Err(not_now(fault)),
            Err(Fault::Refused(why)) => Err(RequestError::Rejected(why)),
        }
    }

    fn is_older(&self, running: &str, installed: &str) -> bool {
        version::is_older(running, installed)
    }

    fn needs_restart(&self, target: &DaemonTarget<'_>) -> bool {
        daemon_restart::is_needed(target)
    }

    fn work(&self, binding: &Binding) -> Vec<String> {
        // A daemon that is down has no work, and a restart that was cut short has to start it.
        let home = paths::home(&binding.env).unwrap_or_default();
        match connect(binding).and_then(|mut client| work::busy_threads(&mut client)) {
            Err(_) if daemon_restart::process_of(&home).is_some() => {
                vec!["it does not answer".into()]
            }
            busy => busy.unwrap_or_default(),
        }
    }

    async fn restart(
        &self,
        target: &DaemonTarget<'_>,
        may_end_work: bool,
    ) -> Result<Option<String>, String> {
        let is_free = || may_end_work || self.work(target.binding).is_empty();
        daemon_restart::restart(target, &is_free).await
    }
}
