//! Making a call on several machines.

use futures_util::future::join_all;
use selfcycle_agent::Change;
use selfcycle_cycle::CycleMode;

use crate::api::call::Call;
use crate::api::host::Api;
use crate::fleet::target;
use crate::hosts::ids::HasIds;
use crate::hosts::{CallKind, Machine};
use crate::refusal::RefusalKind;
use crate::run::chain::{Caller, Link};
use crate::{Error, Result};

/// A request for each machine. This machine's is first, if it has one.
pub type Parts<Request> = Vec<(Machine, Request)>;

pub fn same_for<Request>(machines: &[Machine], request: impl Fn() -> Request) -> Parts<Request> {
    machines
        .iter()
        .map(|machine| (machine.clone(), request()))
        .collect()
}

/// One part for each machine that has some of the `ids`. With no id, one part for the usual machine.
pub fn split<Id: ToString, Request>(
    api: &Api,
    ids: Vec<Id>,
    request: impl Fn(Vec<Id>) -> Request,
) -> Result<Parts<Request>> {
    let mut groups = api.by_machine(ids)?;
    if groups.is_empty() {
        groups.push((api.home.clone(), Vec::new()));
    }
    Ok(groups
        .into_iter()
        .map(|(machine, ids)| (machine, request(ids)))
        .collect())
}

/// Takes out this machine's part.
pub fn take_own<Request>(parts: &mut Parts<Request>) -> Option<Request> {
    let own = parts
        .extract_if(.., |(machine, _)| *machine == Machine::Local)
        .next();
    own.map(|(_, request)| request)
}

/// Returns each machine's outcome, in the order of the `parts`.
pub async fn side_by_side<Request>(
    api: &Api,
    parts: Parts<Request>,
    call_kind: CallKind,
) -> Vec<(Machine, Result<Request::Reply>)>
where
    Request: Call<Api, Reply: HasIds> + HasIds,
{
    let ask = async |(machine, request): (Machine, Request)| {
        let outcome = api.call_on(&machine, request, call_kind).await;
        (machine, outcome)
    };
    // This machine's own work may block, so every ssh starts before it.
    let mut outcomes = join_all(parts.into_iter().rev().map(ask)).await;
    outcomes.reverse();
    outcomes
}

/// The replies of the machines that answer. Fails if this machine does, or if a host that is asked alone does.
pub async fn gather<Request>(
    api: &Api,
    parts: Parts<Request>,
    call_kind: CallKind,
) -> Result<Vec<Request::Reply>>
where
    Request: Call<Api, Reply: HasIds> + HasIds,
{
    let is_alone = parts.len() == 1;
    let mut replies = Vec::new();
    for (machine, outcome) in side_by_side(api, parts, call_kind).await {
        match outcome {
            Ok(reply) => replies.push(reply),
            Err(error) if is_alone || machine == Machine::Local => return Err(error),
            Err(error) => go_on_without(api, &machine, error)?,
        }
    }
    Ok(replies)
}

/// A command says at its end which machines it has missed. The window has only the call's answer to say that in.
pub fn go_on_without(api: &Api, machine: &Machine, error: Error) -> Result<()> {
    if api.is_service() {
        return Err(Error::Host(format!(
            "this was done on the other machines only, since {error}"
        )));
    }
    api.note_missed(machine.name(), &error);
    Ok(())
}

/// Counts what an agent arms on a host toward its chain, since only its own machine sees a person speak to it.
pub async fn count_toward_chain(api: &Api, mode: CycleMode) -> Result<()> {
    let Some(agent) = target::calling_agent().filter(|_| !api.is_service()) else {
        return Ok(());
    };
    let caller = Caller::identify(&api.store.journal, Some(agent)).await?;
    let link = Link::count(&api.store, &api.config()?, &caller, mode).await?;
    link.save(&api.store.journal).await
}

/// Credentials stay on their machine.
pub fn require_no_values(machine: &Machine, change: &Change) -> Result<()> {
    if change.set.is_empty() || *machine == Machine::Local {
        return Ok(());
    }
    let host = machine.name();
    Err(RefusalKind::BadRequest.because(format!(
        "--env sends no value to {host}, since credentials stay on their machine; run the command there, or set the variable in the login shell there and use --fresh-env"
    )).into())
}
