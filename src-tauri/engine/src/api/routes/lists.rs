//! The calls that read from every machine.

use std::cmp::Reverse;

use futures_util::future::{join, join_all};

use super::gathering::{gather, same_for, side_by_side, split};
use crate::Result;
use crate::api::call::{Call, Routed};
use crate::api::calls::{
    ChainReports, Chains, Checkpoints, Cycles, Doctor, List, Queue, ReportSince, Sweeps,
};
use crate::api::host::Api;
use crate::fleet::{Fleet, target};
use crate::hosts::ids::{HasIds, has_ids};
use crate::hosts::mirror::{self, JournalLists};
use crate::hosts::{CallKind, Machine, joint_sweep};
use crate::run::report::FleetReport;
use crate::service::doctor::{Check, Report};

has_ids! {
    ChainReports { pane }
    Chains {}
    Checkpoints { pane }
    Cycles { agent }
    Doctor {}
    List {}
    Queue { agent }
    ReportSince { agents }
    Sweeps {}
    Report { cycles, checks }
    Check { ; detail }
}

impl Routed<Api> for List {
    async fn route(self, api: &Api) -> Result<Fleet> {
        let mut fleet = Fleet::default();
        for (machine, outcome) in side_by_side(
            api,
            same_for(&api.scope, || List {}),
            api.call_kind_of_lists(),
        )
        .await
        {
            let part = match (machine, outcome) {
                (Machine::Local, outcome) => outcome?,
                (Machine::Host(host), Ok(own)) => {
                    host.memory.set_fleet(&own);
                    mirror::reachable(host.name(), own)
                }
                (Machine::Host(host), Err(error)) => {
                    mirror::unreachable(host.name(), error.to_string(), host.memory.fleet())
                }
            };
            mirror::append(&mut fleet, part);
        }
        if let Err(error) = api.every_machine() {
            fleet
                .problems
                .push(format!("the hosts are not known: {error}"));
        }
        Ok(fleet)
    }
}

/// Every machine's items. The app has each host's items `in_mirror` already.
async fn of_every_machine<Request, Item>(
    api: &Api,
    request: impl Fn() -> Request,
    in_mirror: impl Fn(&JournalLists) -> &Vec<Item>,
) -> Result<Vec<Item>>
where
    Request: Call<Api, Reply = Vec<Item>> + HasIds,
    Item: HasIds + Clone,
{
    if !api.is_service() {
        return Ok(
            gather(api, same_for(&api.scope, request), api.call_kind_of_lists())
                .await?
                .concat(),
        );
    }
    let mut items = request().run(api).await?;
    for host in &api.hosts.all {
        items.extend_from_slice(in_mirror(&host.mirror().lists));
    }
    Ok(items)
}

/// `items` are newest first.
fn keep_newest_and_open<Item>(items: &mut Vec<Item>, most: u32, is_open: impl Fn(&Item) -> bool) {
    let mut places = 0..;
    items.retain(|item| places.next() < Some(most) || is_open(item));
}

impl Routed<Api> for Cycles {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        if let Some(agent) = self.first_id() {
            return api
                .call_on(&api.machine_of(Some(&agent))?, self, CallKind::Read)
                .await;
        }
        let most = self.most;
        let mut cycles =
            of_every_machine(api, || Cycles { agent: None, most }, |lists| &lists.cycles).await?;
        if api.scope.len() > 1 {
            cycles.sort_by_key(|cycle| Reverse(cycle.armed_at));
            keep_newest_and_open(&mut cycles, most, |cycle| cycle.ended_at.is_none());
        }
        Ok(cycles)
    }
}

impl Routed<Api> for Sweeps {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let Sweeps { most } = self;
        let mut sweeps = of_every_machine(api, || Sweeps { most }, |lists| &lists.sweeps).await?;
        if api.scope.len() > 1 {
            sweeps = joint_sweep::join_parts(api.paths(), sweeps);
            keep_newest_and_open(&mut sweeps, most, |sweep| sweep.ended_at.is_none());
        }
        Ok(sweeps)
    }
}

impl Routed<Api> for Queue {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        match self.first_id() {
            Some(agent) => {
                api.call_on(&api.machine_of(Some(&agent))?, self, CallKind::Read)
                    .await
            }
            None => of_every_machine(api, || Queue { agent: None }, |lists| &lists.queue).await,
        }
    }
}

impl Routed<Api> for Chains {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        of_every_machine(api, || Chains {}, |lists| &lists.chains).await
    }
}

/// For a call that is for one pane, or else for the calling agent, or else for all agents.
async fn of_pane_or_all<Request, Item>(
    api: &Api,
    pane: Option<String>,
    request: impl Fn(Option<String>) -> Request,
) -> Result<Vec<Item>>
where
    Request: Call<Api, Reply = Vec<Item>> + HasIds,
    Item: HasIds,
{
    if pane.is_some() || api.scope.len() == 1 || target::calling_agent().is_some() {
        return api
            .call_on(
                &api.machine_of(pane.as_deref())?,
                request(pane),
                CallKind::Read,
            )
            .await;
    }
    let replies = gather(
        api,
        same_for(&api.scope, || request(None)),
        CallKind::Survey,
    )
    .await?;
    Ok(replies.into_iter().flatten().collect())
}

impl Routed<Api> for Checkpoints {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        of_pane_or_all(api, self.pane, |pane| Checkpoints { pane }).await
    }
}

impl Routed<Api> for ChainReports {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        of_pane_or_all(api, self.pane, |pane| ChainReports { pane }).await
    }
}

impl Routed<Api> for ReportSince {
    async fn route(self, api: &Api) -> Result<FleetReport> {
        let request = |agents| ReportSince {
            since: self.since,
            agents,
        };
        let (parts, call_kind) = if self.agents.is_empty() {
            (
                same_for(&api.scope, || request(Vec::new())),
                api.call_kind_of_lists(),
            )
        } else {
            (split(api, self.agents.clone(), request)?, CallKind::Read)
        };
        let mut report = FleetReport {
            since: self.since,
            until: self.since,
            agents: Vec::new(),
            unwatched: Vec::new(),
            problems: Vec::new(),
        };
        for (machine, outcome) in side_by_side(api, parts, call_kind).await {
            let mut part = match outcome {
                Err(error) if machine != Machine::Local => {
                    report.problems.push(error.to_string());
                    continue;
                }
                outcome => outcome?,
            };
            if let Some(host) = machine.host() {
                part.unwatched
                    .iter_mut()
                    .for_each(|span| span.host = Some(host.name().into()));
                part.problems
                    .iter_mut()
                    .for_each(|problem| *problem = format!("on {}: {problem}", host.name()));
            }
            report.until = report.until.max(part.until);
            report.agents.extend(part.agents);
            report.unwatched.extend(part.unwatched);
            report.problems.extend(part.problems);
        }
        Ok(report)
    }
}

impl Routed<Api> for Doctor {
    async fn route(self, api: &Api) -> Result<Report> {
        if let [machine] = &api.scope[..] {
            return api.call_on(machine, self, CallKind::Read).await;
        }
        let hosts = api
            .scope
            .iter()
            .filter(|machine| **machine != Machine::Local);
        let (of_hosts, own) = join(
            join_all(hosts.map(|host| examine_host(api, host))),
            self.run(api),
        )
        .await;
        let mut report = own?;
        for part in of_hosts {
            report.ok &= part.ok;
            report.checks.extend(part.checks);
            report.cycles.extend(part.cycles);
        }
        Ok(report)
    }
}

/// One line for the link, and one for each of the host's own checks that fails.
async fn examine_host(api: &Api, machine: &Machine) -> Report {
    let name = machine.name();
    let examine = async {
        let version = match machine.host() {
            Some(host) => host.version().await?,
            None => String::new(),
        };
        Ok((
            version,
            api.call_on(machine, Doctor {}, CallKind::Read).await?,
        ))
    };
    let outcome: Result<_> = examine.await;
    let (mut report, detail) = match outcome {
        Ok((version, report)) => (
            report,
            Ok(format!(
                "answers with Selfcycle {version}; `selfcycle --host {name} doctor` has all its checks"
            )),
        ),
        Err(error) => (
            Report {
                ok: false,
                checks: Vec::new(),
                cycles: Vec::new(),
                has_bad_config: false,
            },
            Err(error.to_string()),
        ),
    };
    report.checks.retain(|check| !check.ok);
    report
        .checks
        .iter_mut()
        .for_each(|check| check.name = format!("{name}/{}", check.name));
    report.checks.insert(
        0,
        Check {
            name: format!("host {name}"),
            ok: detail.is_ok(),
            detail: detail.unwrap_or_else(|why| why),
        },
    );
    report
}
