//! Which machines an [`Api`] speaks for, and making a call on one of them.

use selfcycle_cycle::SweepId;
use selfcycle_system::config::hosts::HostName;
use selfcycle_system::process::Environment;
use serde_json::json;

use super::call::Call;
use super::host::Api;
use crate::hosts::ids::HasIds;
use crate::hosts::{CallKind, Machine};
use crate::{Error, Result};

impl Api {
    /// For `--host`. Names and ids with no prefix are then on that machine.
    pub fn only_on(&self, name: &str) -> Result<Api> {
        let machine = self.hosts.machine_named(name)?;
        Ok(Api {
            home: machine.clone(),
            scope: vec![machine],
            is_narrowed: true,
            ..self.clone()
        })
    }

    /// Leaves out the machines that none of these words or ids is on, so that none of those can hold a call up.
    /// With no word, it leaves out nothing.
    pub fn only_for(&self, words: &[String]) -> Result<Api> {
        let mut api = self.clone();
        if !words.is_empty() {
            api.is_narrowed = true;
            api.scope = self
                .by_machine(words.to_vec())?
                .into_iter()
                .map(|(machine, _)| machine)
                .collect();
        }
        Ok(api)
    }

    /// Whether a call for all agents goes to several machines.
    pub fn has_several_machines(&self) -> bool {
        self.scope.len() > 1
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.find(name).is_some()
    }

    /// For the agents that a command is to leave out. A host that is out of reach is left out whole, since
    /// this command's later calls to it fail at once.
    pub async fn without_unreachable(&self, mut words: Vec<String>) -> Result<Vec<String>> {
        for (machine, on_it) in self.by_machine(words.clone())? {
            if let Some(host) = machine.host()
                && host.reconnect().await.is_err()
            {
                words.retain(|word| !on_it.contains(word));
            }
        }
        Ok(words)
    }

    /// Has `print` show what a person should hear about a link.
    pub fn print_remarks_with(&self, print: fn(&str)) {
        self.hosts.context.print_remarks_with(print);
    }

    /// Calls for several machines go on without those that fail. This has the reason for each such machine.
    pub fn take_missed(&self) -> Vec<String> {
        std::mem::take(&mut *self.hosts.missed())
            .into_values()
            .collect()
    }

    /// What another program needs to reach the hosts as we do.
    pub async fn ssh_environment(&self) -> Environment {
        if self.hosts.all.is_empty() {
            return Environment::new();
        }
        self.hosts.context.ssh_environment().await.clone()
    }

    pub(super) fn is_service(&self) -> bool {
        self.hosts.context.is_service()
    }

    /// A word for a host is never tried on another machine, even while the config cannot say what the hosts are.
    pub(super) fn machine_of(&self, id: Option<&str>) -> Result<Machine> {
        let prefix = id.and_then(|id| id.split_once('/')?.0.parse::<HostName>().ok());
        let Some(prefix) = prefix else {
            return Ok(self.home.clone());
        };
        self.hosts.require_known()?;
        Ok(self
            .hosts
            .find(prefix.as_str())
            .cloned()
            .map_or(self.home.clone(), Machine::Host))
    }

    /// Refuses a word for a machine that `--host` has left out.
    pub(super) fn require_in_scope(&self, words: &[String]) -> Result<()> {
        for word in words {
            if !self.scope.contains(&self.machine_of(Some(word))?) {
                return Err(Error::Usage(format!(
                    "{word:?} is not on {}; leave out --host",
                    self.home.name()
                )));
            }
        }
        Ok(())
    }

    /// A part of a joint sweep names its machine, whatever `--host` says.
    pub(super) fn machine_of_part(&self, part: &SweepId) -> Result<Machine> {
        match part.as_str().split_once('/') {
            Some((host, _)) => self.hosts.machine_named(host),
            None => Ok(Machine::Local),
        }
    }

    /// This machine is first, and each machine's ids keep their order.
    pub(super) fn by_machine<Id: ToString>(&self, ids: Vec<Id>) -> Result<Vec<(Machine, Vec<Id>)>> {
        let mut groups: Vec<(Machine, Vec<Id>)> = Vec::new();
        for id in ids {
            let machine = self.machine_of(Some(&id.to_string()))?;
            match groups.iter_mut().find(|(other, _)| *other == machine) {
                Some((_, group)) => group.push(id),
                None => groups.push((machine, vec![id])),
            }
        }
        groups.sort_by_key(|(machine, _)| *machine != Machine::Local);
        Ok(groups)
    }

    /// For a call that acts on all agents, which must not pass over a machine in silence.
    pub(super) fn every_machine(&self) -> Result<Vec<Machine>> {
        if !self.is_narrowed {
            self.hosts.require_known()?;
        }
        Ok(self.scope.clone())
    }

    /// Leaves the reply as the machine gave it.
    pub(super) async fn call_verbatim<Request>(
        &self,
        machine: &Machine,
        mut request: Request,
        call_kind: CallKind,
    ) -> Result<Request::Reply>
    where
        Request: Call<Api> + HasIds,
    {
        let Machine::Host(host) = machine else {
            return request.run(self).await;
        };
        request.remove_host(host.name());
        host.call(
            json!({ "call": Request::NAME, "params": request }),
            call_kind,
        )
        .await
    }

    /// The ids in a host's reply get that host's prefix.
    pub(super) async fn call_on<Request>(
        &self,
        machine: &Machine,
        request: Request,
        call_kind: CallKind,
    ) -> Result<Request::Reply>
    where
        Request: Call<Api, Reply: HasIds> + HasIds,
    {
        let mut reply = self.call_verbatim(machine, request, call_kind).await?;
        if let Machine::Host(host) = machine {
            reply.add_host(host.name());
        }
        Ok(reply)
    }

    /// How to read from each machine in scope. A host that is asked alone gets a whole try.
    pub(super) fn call_kind_of_lists(&self) -> CallKind {
        if self.has_several_machines() {
            CallKind::Survey
        } else {
            CallKind::Read
        }
    }

    /// The command says so at its end, and exits with 1.
    pub fn note_missed(&self, machine: &str, why: &impl ToString) {
        self.hosts.missed().insert(machine.into(), why.to_string());
    }
}
