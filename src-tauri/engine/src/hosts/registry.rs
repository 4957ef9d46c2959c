//! The hosts that this process knows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use selfcycle_store::Store;
use selfcycle_system::config::Config;
use selfcycle_system::config::hosts::{HostName, HostTable, LOCAL};
use selfcycle_system::paths::Paths;

use super::context::Context;
use super::host::Host;
use super::mirror;
use crate::fleet::Fleet;
use crate::run::runtime;
use crate::run::spawner::Program;
use crate::{Error, Result};

/// The hosts of the config, as it was when this process started.
pub(crate) struct Hosts {
    pub all: Vec<Arc<Host>>,
    /// The mistake that keeps us from knowing the hosts.
    pub config_problem: Option<String>,
    pub context: Arc<Context>,
    /// Each machine that a call for several machines has gone on without, and why.
    missed: Mutex<BTreeMap<String, String>>,
}

#[derive(Clone)]
pub(crate) enum Machine {
    Local,
    Host(Arc<Host>),
}

impl PartialEq for Machine {
    fn eq(&self, other: &Machine) -> bool {
        self.name() == other.name()
    }
}

impl Machine {
    pub fn host(&self) -> Option<&Arc<Host>> {
        match self {
            Machine::Local => None,
            Machine::Host(host) => Some(host),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Machine::Local => LOCAL,
            Machine::Host(host) => host.name(),
        }
    }
}

/// A process of its own tries a host that was out of reach. The next command then knows how that went.
pub fn reconnect_main(state: PathBuf, name: &str) -> Result<()> {
    runtime()?.block_on(async {
        let store = Store::open(Paths::with_state(state)?).await?;
        if let Some(host) = Hosts::of_config(&store, &Program::own()?).find(name) {
            let _ = host.reconnect().await;
        }
        Ok(())
    })
}

impl Hosts {
    pub fn none(store: &Store, program: &Program) -> Hosts {
        Hosts {
            all: Vec::new(),
            config_problem: None,
            context: Arc::new(Context::new(store.clone(), program.clone())),
            missed: Mutex::default(),
        }
    }

    pub fn of_config(store: &Store, program: &Program) -> Hosts {
        let mut hosts = Hosts::none(store, program);
        match Config::hosts(&store.paths.config) {
            Ok(tables) => {
                hosts.all = tables
                    .into_iter()
                    .map(|(name, table)| hosts.link_to(name, table))
                    .collect()
            }
            Err(selfcycle_system::Error::Config(why)) => hosts.config_problem = Some(why),
            Err(error) => hosts.config_problem = Some(error.to_string()),
        }
        hosts
    }

    /// Also for a host that is not in the config yet.
    pub fn link_to(&self, name: HostName, table: HostTable) -> Arc<Host> {
        Arc::new(Host::new(name, table, self.context.clone()))
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Host>> {
        self.all.iter().find(|host| host.name() == name)
    }

    /// Fails while the hosts cannot be known.
    pub fn require_known(&self) -> Result<()> {
        self.config_problem
            .clone()
            .map_or(Ok(()), |why| Err(Error::Config(why)))
    }

    /// For a word that was given to `--host`.
    pub fn machine_named(&self, name: &str) -> Result<Machine> {
        if name == LOCAL {
            return Ok(Machine::Local);
        }
        self.require_known()?;
        let unknown = || {
            Error::Usage(format!(
                "there is no host {name:?}; `selfcycle hosts` shows them, and `selfcycle hosts add` adds one"
            ))
        };
        self.find(name)
            .cloned()
            .map(Machine::Host)
            .ok_or_else(unknown)
    }

    /// Adds what each host last had to this machine's `fleet`.
    pub fn with_last_seen(&self, mut fleet: Fleet) -> Fleet {
        for (last_seen, _) in self.all.iter().filter_map(|host| host.memory.fleet()) {
            mirror::append(&mut fleet, last_seen);
        }
        fleet
    }

    pub fn missed(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
