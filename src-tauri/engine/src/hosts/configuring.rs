//! Checking the hosts, and adding or removing one.

use futures_util::future::join_all;
use selfcycle_system::config::Config;
use selfcycle_system::config::hosts::{HostName, HostTable};
use serde::{Deserialize, Serialize};
use serde_json::json;
use ts_rs::TS;

use super::host::{CallKind, Host};
use super::ids::HasIds;
use super::registry::{Hosts, Machine};
use crate::fleet::Fleet;
use crate::{Error, Result};

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct HostCheck {
    pub name: String,
    pub ssh: String,
    /// The version of the host's Selfcycle. Null if the host is out of reach.
    pub version: Option<String>,
    /// Why the host is out of reach.
    pub problem: Option<String>,
}

async fn check(host: &Host) -> HostCheck {
    let outcome = host.version().await;
    HostCheck {
        name: host.name().into(),
        ssh: host.table.ssh.as_str().into(),
        problem: outcome.as_ref().err().map(ToString::to_string),
        version: outcome.ok(),
    }
}

pub(crate) async fn check_all(hosts: &Hosts, machines: &[Machine]) -> Result<Vec<HostCheck>> {
    hosts.require_known()?;
    Ok(join_all(
        machines
            .iter()
            .filter_map(Machine::host)
            .map(|host| check(host)),
    )
    .await)
}

/// A host that does not answer is not added, since a slip in its name would spoil every list.
pub(crate) async fn add(
    hosts: &Hosts,
    name: &str,
    ssh: &str,
    command: Option<String>,
) -> Result<HostCheck> {
    let name: HostName = name.parse().map_err(Error::Usage)?;
    let table = HostTable::new(ssh.parse().map_err(Error::Usage)?, command);
    hosts.require_known()?;
    // Once the others have answered, we can tell whether this host is one of them.
    let others = hosts
        .all
        .iter()
        .filter(|other| other.name() != name.as_str());
    join_all(others.map(|other| other.reconnect())).await;

    let host = hosts.link_to(name.clone(), table);
    if let Err(mut failure) = host.reconnect().await {
        if hosts.find(host.name()).is_none() {
            host.memory.forget_all();
        }
        failure.why = failure
            .why
            .replace("`selfcycle hosts`", "`selfcycle hosts add` again");
        return Err(host.error(&failure));
    }
    Config::add_host(&hosts.context.store.paths.config, &name, &host.table)?;
    // So that its agents' names are completed, and caught when they are typed as a prompt.
    if let Ok(mut fleet) = host
        .call::<Fleet>(json!({ "call": "list", "params": {} }), CallKind::Read)
        .await
    {
        fleet.add_host(host.name());
        host.memory.set_fleet(&fleet);
    }
    Ok(check(&host).await)
}

/// Changes nothing on the host.
pub(crate) fn remove(hosts: &Hosts, name: &str) -> Result<()> {
    Config::remove_host(
        &hosts.context.store.paths.config,
        &name.parse().map_err(Error::Usage)?,
    )?;
    if let Some(host) = hosts.find(name) {
        host.memory.forget_all();
    }
    Ok(())
}
