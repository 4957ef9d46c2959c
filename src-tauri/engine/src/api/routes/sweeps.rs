//! A sweep over several machines. Each machine's own sweeper tries one agent first, and needs no link.

use futures_util::future::join_all;
use selfcycle_cycle::SweepId;
use selfcycle_store::new_id;
use selfcycle_system::clock;

use super::gathering::{
    Parts, count_toward_chain, require_no_values, same_for, side_by_side, split, take_own,
};
use crate::api::call::{Call, Routed};
use crate::api::calls::{Abort, OneSweep, PreviewSweepFromTerminal, StartSweepFromTerminal};
use crate::api::host::Api;
use crate::api::options::TerminalOptions;
use crate::hosts::ids::{HasIds, has_ids};
use crate::hosts::joint_sweep::JointSweep;
use crate::hosts::{CallKind, Machine};
use crate::run::control::{Outcome, Selection};
use crate::run::sweep::{Choice, Pick, StartedSweep, SweepRequest};
use crate::{Error, Result};

has_ids! {
    Abort { selection }
    OneSweep { id }
    PreviewSweepFromTerminal { request }
    StartSweepFromTerminal { request }
}

/// Each machine's share of the request.
fn shares(api: &Api, request: &SweepRequest) -> Result<Parts<SweepRequest>> {
    let with = |pick| SweepRequest {
        pick,
        ..request.clone()
    };
    let mut shares = match request.pick.clone() {
        Pick::All => same_for(&api.every_machine()?, || with(Pick::All)),
        Pick::Named(ids) => split(api, ids, |ids| with(Pick::Named(ids)))?,
        Pick::Agents(ids) => split(api, ids, |ids| with(Pick::Agents(ids)))?,
    };
    for (machine, share) in &mut shares {
        share.except.retain(|id| {
            api.machine_of(Some(id))
                .is_ok_and(|its_machine| its_machine == *machine)
        });
    }
    Ok(shares)
}

/// Fails if the host that is asked alone does. Any other host that fails is reported among the choices.
async fn on_hosts<Request>(
    api: &Api,
    parts: Parts<Request>,
    options: &TerminalOptions,
    is_alone: bool,
    call_kind: CallKind,
) -> Result<Vec<(Machine, Result<Request::Reply>)>>
where
    Request: Call<Api, Reply: HasIds> + HasIds,
{
    let (mut allowed, mut outcomes) = (Vec::new(), Vec::new());
    for (machine, request) in parts {
        match require_no_values(&machine, &options.change) {
            Ok(()) => allowed.push((machine, request)),
            Err(refusal) => outcomes.push((machine, Err(refusal))),
        }
    }
    outcomes.extend(side_by_side(api, allowed, call_kind).await);
    if is_alone && let Some((machine, outcome)) = outcomes.pop() {
        return Ok(vec![(machine, Ok(outcome?))]);
    }
    for (machine, _) in outcomes.iter().filter(|(_, outcome)| outcome.is_err()) {
        api.hosts.missed().remove(machine.name());
    }
    Ok(outcomes)
}

impl Routed<Api> for PreviewSweepFromTerminal {
    async fn route(self, api: &Api) -> Result<Vec<Choice>> {
        let part = |(machine, request)| {
            (
                machine,
                PreviewSweepFromTerminal {
                    request,
                    options: self.options.clone(),
                },
            )
        };
        let mut parts: Parts<_> = shares(api, &self.request)?.into_iter().map(part).collect();
        let is_alone = parts.len() == 1;
        let mut choices = match take_own(&mut parts) {
            Some(own) => own.run(api).await?,
            None => Vec::new(),
        };
        for (machine, outcome) in
            on_hosts(api, parts, &self.options, is_alone, CallKind::Read).await?
        {
            choices.extend(outcome.unwrap_or_else(|error| {
                vec![Choice::of_missed_machine(
                    machine.name(),
                    &error.to_string(),
                )]
            }));
        }
        Ok(choices)
    }
}

impl Routed<Api> for StartSweepFromTerminal {
    async fn route(self, api: &Api) -> Result<StartedSweep> {
        let part = |(machine, request)| {
            (
                machine,
                StartSweepFromTerminal {
                    request,
                    options: self.options.clone(),
                },
            )
        };
        let mut parts: Parts<_> = shares(api, &self.request)?.into_iter().map(part).collect();
        let is_alone = parts.len() == 1;
        let kind = self.request.kind;
        let armed_at = clock::now().0;

        // This machine goes first, so that a request which it refuses reaches no other.
        let StartedSweep {
            sweep: own_sweep,
            mut chosen,
        } = match take_own(&mut parts) {
            Some(own) => own.run(api).await?,
            None => StartedSweep {
                sweep: None,
                chosen: Vec::new(),
            },
        };
        if own_sweep.is_none() && !parts.is_empty() {
            count_toward_chain(api, kind.mode()).await?;
        }

        let mut joint = JointSweep {
            id: new_id(),
            kind,
            armed_at,
            parts: Vec::from_iter(own_sweep),
            missed: Vec::new(),
            uncertain: Vec::new(),
        };
        for (machine, outcome) in
            on_hosts(api, parts, &self.options, is_alone, CallKind::Act).await?
        {
            match outcome {
                Ok(started) => {
                    joint.parts.extend(started.sweep);
                    chosen.extend(started.chosen);
                }
                Err(error) => {
                    chosen.push(Choice::of_missed_machine(
                        machine.name(),
                        &error.to_string(),
                    ));
                    if !matches!(error, Error::Refused(_)) {
                        joint.uncertain.push(machine.name().into());
                    }
                    joint
                        .missed
                        .push((machine.name().into(), error.to_string()));
                }
            }
        }
        let sweep = match (&joint.parts[..], &joint.missed[..]) {
            ([], _) => None,
            ([only], []) => Some(only.clone()),
            _ => {
                joint.save(api.paths()).await?;
                Some(joint.id)
            }
        };
        Ok(StartedSweep { sweep, chosen })
    }
}

async fn on_each_part<Request>(
    api: &Api,
    joint: &JointSweep,
    request: impl Fn(SweepId) -> Request,
    call_kind: CallKind,
) -> Vec<(SweepId, Result<Request::Reply>)>
where
    Request: Call<Api, Reply: HasIds> + HasIds,
{
    let ask = async |id: &SweepId| {
        let outcome = async {
            api.call_on(&api.machine_of_part(id)?, request(id.clone()), call_kind)
                .await
        };
        (id.clone(), outcome.await)
    };
    join_all(joint.parts.iter().map(ask)).await
}

impl Routed<Api> for OneSweep {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let Some(joint) = JointSweep::find(api.paths(), self.id.as_str()) else {
            return api
                .call_on(
                    &api.machine_of(Some(self.id.as_str()))?,
                    self,
                    CallKind::Read,
                )
                .await;
        };
        let (mut parts, mut unknown) = (Vec::new(), Vec::new());
        for (id, outcome) in on_each_part(api, &joint, |id| OneSweep { id }, CallKind::Read).await {
            match outcome {
                Ok(part) => parts.extend(part),
                Err(error) => unknown.push((id, error.to_string())),
            }
        }
        // Every part may have been pruned.
        Ok((!parts.is_empty() || !unknown.is_empty()).then(|| joint.summary(parts, &unknown)))
    }
}

impl Routed<Api> for Abort {
    async fn route(mut self, api: &Api) -> Result<Vec<Outcome>> {
        let id = self.first_id();
        let Some(joint) = id
            .as_deref()
            .and_then(|id| JointSweep::find(api.paths(), id))
        else {
            return api
                .call_on(&api.machine_of(id.as_deref())?, self, CallKind::Act)
                .await;
        };
        let request = |id: SweepId| Abort {
            selection: Selection::Id(id.to_string()),
        };
        let (mut outcomes, mut missed) = (Vec::new(), Vec::new());
        for (id, outcome) in on_each_part(api, &joint, request, CallKind::Act).await {
            match outcome {
                Ok(of_part) => outcomes.extend(of_part),
                Err(error) => missed.push(Outcome {
                    cycle: id.to_string(),
                    name: None,
                    ok: false,
                    message: format!("not aborted: {error}"),
                }),
            }
        }
        // A part that had ended already is no failure, while another part was still there to abort.
        if outcomes.iter().any(|outcome| outcome.ok) {
            outcomes.retain(|outcome| outcome.ok);
        }
        outcomes.extend(missed);
        outcomes.extend(joint.uncertain.iter().map(|host| Outcome { cycle: joint.id.to_string(), name: None, ok: false,
message: format!("not aborted on {host}, where a sweep may have started; `selfcycle --host {host} status` shows that"), }));
        Ok(outcomes)
    }
}
