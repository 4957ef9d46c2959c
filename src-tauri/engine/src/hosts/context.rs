//! What all the links of one process share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use selfcycle_cycle::{ArmedBy, Sender};
use selfcycle_store::Store;
use selfcycle_system::process::{Environment, login};
use tokio::sync::OnceCell;

use super::identity;
use super::ssh::LinkFailure;
use crate::fleet::target;
use crate::run::chain::Caller;
use crate::run::spawner::Program;

/// What ssh needs, and what a program that the desktop has started may lack.
const FROM_LOGIN_SHELL: [&str; 2] = ["PATH", "SSH_AUTH_SOCK"];

pub struct Context {
    pub store: Store,
    pub program: Program,
    /// This process is the app or `watch`.
    is_service: AtomicBool,
    has_acted: AtomicBool,
    printer: OnceLock<fn(&str)>,
    caller: OnceCell<ArmedBy>,
    ssh_environment: OnceCell<Environment>,
    /// The name under which each machine has first answered, by its identity.
    names: Mutex<HashMap<String, String>>,
}

impl Context {
    pub fn new(store: Store, program: Program) -> Context {
        Context {
            store,
            program,
            is_service: AtomicBool::new(false),
            has_acted: AtomicBool::new(false),
            printer: OnceLock::new(),
            caller: OnceCell::new(),
            ssh_environment: OnceCell::new(),
            names: Mutex::default(),
        }
    }

    /// Fails for a host that is this machine, or that has answered under another name.
    pub fn require_distinct(&self, host: &str, its_identity: &str) -> Result<(), LinkFailure> {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let same_as = if its_identity == identity::own(&self.store.paths) {
            "this machine"
        } else {
            names
                .entry(its_identity.into())
                .or_insert_with(|| host.into())
                .as_str()
        };
        if same_as == host {
            return Ok(());
        }
        Err(LinkFailure::lasting(format!(
            "it is the same as {same_as}, whose agents would get each prompt twice; do without one of the two"
        )))
    }

    pub fn become_service(&self) {
        self.is_service.store(true, Ordering::Relaxed);
    }

    pub fn is_service(&self) -> bool {
        self.is_service.load(Ordering::Relaxed)
    }

    pub fn note_acted(&self) {
        self.has_acted.store(!self.is_service(), Ordering::Relaxed);
    }

    /// Whether a host has carried out a part of this command.
    pub fn has_acted(&self) -> bool {
        self.has_acted.load(Ordering::Relaxed)
    }

    pub fn print_remarks_with(&self, printer: fn(&str)) {
        self.printer.get_or_init(|| printer);
    }

    /// For what a person should hear about a link, besides the call's own answer.
    pub fn tell(&self, remark: &str) {
        match self.printer.get() {
            Some(print) => print(remark),
            None => tracing::warn!("{remark}"),
        }
    }

    /// Who is asking, as a host should see that.
    pub async fn caller(&self) -> ArmedBy {
        let identify = async || {
            let agent = if self.is_service() {
                None
            } else {
                target::calling_agent()
            };
            let Some(agent) = agent else {
                return ArmedBy::Person;
            };
            let caller = Caller::identify(&self.store.journal, Some(agent)).await;
            let sender = caller
                .ok()
                .and_then(|caller| caller.armed_by.sender().cloned());
            let (name, session_id) = sender.map_or(("agent".into(), "unknown".into()), |sender| {
                (sender.name, sender.session_id)
            });
            ArmedBy::Agent(Sender {
                agent_id: None,
                name: format!("{}/{name}", login::machine_name()),
                session_id,
            })
        };
        self.caller.get_or_init(identify).await.clone()
    }

    pub async fn ssh_environment(&self) -> &Environment {
        let read = async || {
            if !self.is_service() {
                return Environment::new();
            }
            let login = tokio::task::spawn_blocking(login::environment).await;
            let mut env = login.ok().and_then(Result::ok).unwrap_or_default();
            env.retain(|name, _| FROM_LOGIN_SHELL.contains(&name.as_str()));
            env
        };
        self.ssh_environment.get_or_init(read).await
    }
}
