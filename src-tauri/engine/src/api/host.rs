//! What the calls run on: one opened store, and the program that starts watchdogs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use selfcycle_cycle::ArmedBy;
use selfcycle_store::Store;
use selfcycle_store::locks::Role;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::wake::Wake;

use super::call::Routed;
use crate::Result;
use crate::hosts::{Hosts, Machine};
use crate::run::spawner::Program;
use crate::run::wait::{self, Awaited};
use crate::service::Service;
use crate::service::instance::InstanceLock;

#[derive(Clone)]
pub struct Api {
    pub(super) store: Store,
    pub(super) program: Program,
    /// Set once this process runs the service, which keeps the config that it started with.
    pub(super) running_config: OnceLock<Config>,
    pub(super) hosts: Arc<Hosts>,
    /// The machine that a name or an id with no host's prefix is on.
    pub(super) home: Machine,
    /// The machines that a call for all agents goes to.
    pub(super) scope: Vec<Machine>,
    /// The caller has chosen the `scope`.
    pub(super) is_narrowed: bool,
}

/// How a process comes to run the service.
#[derive(Clone, Copy, PartialEq)]
pub enum ServiceStart {
    Fresh,
    /// The process before us has handed us its lock.
    Relaunched,
}

impl Api {
    pub async fn open(paths: Paths, program: Program) -> Result<Api> {
        let store = Store::open(paths).await?;
        let hosts = Hosts::of_config(&store, &program);
        Ok(Api::new(store, program, hosts))
    }

    pub(super) fn new(store: Store, program: Program, hosts: Hosts) -> Api {
        let others = hosts.all.iter().cloned().map(Machine::Host);
        Api {
            store,
            program,
            running_config: OnceLock::new(),
            home: Machine::Local,
            is_narrowed: false,
            scope: std::iter::once(Machine::Local).chain(others).collect(),
            hosts: Arc::new(hosts),
        }
    }

    pub async fn call<Request: Routed<Api>>(&self, request: Request) -> Result<Request::Reply> {
        request.route(self).await
    }

    pub fn paths(&self) -> &Paths {
        &self.store.paths
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Fails if opening the store had to set a damaged journal aside.
    pub fn ensure_journal_intact(&self) -> Result<()> {
        Ok(self.store.ensure_journal_intact()?)
    }

    /// Read only by the calls that use it, so that a mistake in the file stops no other call.
    pub fn config(&self) -> Result<Config> {
        match self.running_config.get() {
            Some(config) => Ok(config.clone()),
            None => Ok(Config::load(&self.store.paths.config)?),
        }
    }

    /// A click in the app is a person's, even if an agent started the app.
    pub(super) fn known_caller(&self) -> Option<ArmedBy> {
        self.running_config.get().map(|_| ArmedBy::Person)
    }

    /// Wakes whenever any process writes an event to the journal.
    pub fn changes(&self) -> Wake {
        self.store.changes()
    }

    /// Waits until it is over or the `timeout` has passed, and returns its summary as it is then.
    pub async fn wait<What: Awaited>(
        &self,
        what: &mut What,
        timeout: Option<Duration>,
        on_progress: impl FnMut(&What::Summary),
    ) -> Result<What::Summary> {
        wait::until_ended(&self.store, &self.program, what, timeout, on_progress).await
    }

    /// Takes the role for this process. Pass the result to [`crate::service::run`].
    /// Returns `None` if another process has the role.
    pub async fn claim_service(
        &self,
        role: Role,
        start: ServiceStart,
        config: Config,
    ) -> Result<Option<(Arc<Service>, InstanceLock)>> {
        let paths = &self.store.paths;
        let instance = match start {
            ServiceStart::Fresh => InstanceLock::acquire(paths, role).await?,
            ServiceStart::Relaunched => Some(InstanceLock::inherit(paths, role)?),
        };
        let Some(instance) = instance else {
            return Ok(None);
        };
        // While no app ran, watchdogs notified through the multiplexer. Nobody has told of a
        // renewed journal.
        if role == Role::App && start == ServiceStart::Fresh && self.store.renewal.is_none() {
            let journal = &self.store.journal;
            journal
                .set_last_notified(journal.last_event_id().await?)
                .await?;
        }
        self.hosts.context.become_service();
        let config = self.running_config.get_or_init(|| config).clone();
        Ok(Some((
            Arc::new(Service::new(
                self.store.clone(),
                self.program.clone(),
                self.hosts.clone(),
                role,
                config,
            )),
            instance,
        )))
    }
}
