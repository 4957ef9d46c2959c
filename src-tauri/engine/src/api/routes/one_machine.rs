//! The calls that go to one machine: the machine of their first id.

use selfcycle_store::journal::{Event, LogFilter};

use super::gathering::{count_toward_chain, require_no_values};
use crate::Result;
use crate::api::call::{Call, Routed};
use crate::api::calls::*;
use crate::api::host::Api;
use crate::api::log;
use crate::hosts::ids::{self, HasIds, has_ids};
use crate::hosts::{CallKind, Machine};

/// Each entry has the form `Call { fields with ids }`.
macro_rules! to_one_machine {
    ($method:ident, $call_kind:ident: $($call:ident { $($field:ident),* })*) => {$(
        has_ids! { $call { $($field),* } }

        impl Routed<Api> for $call {
            async fn route(mut self, api: &Api) -> Result<Self::Reply> {
                let machine = api.machine_of(self.first_id().as_deref())?;
                api.$method(&machine, self, CallKind::$call_kind).await
            }
        }
    )*};
}

macro_rules! to_this_machine {
    ($($call:ident)*) => {$(
        impl Routed<Api> for $call {
            async fn route(self, api: &Api) -> Result<Self::Reply> {
                self.run(api).await
            }
        }
    )*};
}

// To do one of these twice does no harm.
to_one_machine! { call_on, Read:
    AgentInPane { pane }
    CheckpointsOf { agent }
    Exempt { pane, agent }
    Focus { pane }
    LastAnswer { agent }
    Messages { session }
    OneCycle { id }
}

// The replies of these have no ids.
to_one_machine! { call_verbatim, Read:
    ContextSizes { agent }
    LastReply { agent }
    PluginState {}
    Probe {}
    Screen { pane }
    StyledScreen { pane }
}

to_one_machine! { call_on, Act:
    MoveQueued { id }
    Proceed { selection }
}

to_one_machine! { call_verbatim, Act:
    InstallPlugin {}
    InstallWatch {}
    Relaunch {}
    RemovePlugin {}
    RemoveWatch {}
    StopChain { session }
    StopChainInPane { pane }
    TryAlert {}
}

// The first five make other calls, which have routes of their own.
to_this_machine! {
    Arm PreviewArm PreviewSweep StartSweep LogText
    AddHost CheckHosts LeaveMessage ListWithoutAsking RemoveHost
}

has_ids! {
    ArmFromTerminal { request }
    EventsAfter { filter }
    LastEvents { filter }
    PreviewArmFromTerminal { request }
}

impl Routed<Api> for RequireOtherAgent {
    async fn route(self, api: &Api) -> Result<()> {
        match api.machine_of(Some(self.agent.as_str()))? {
            Machine::Local => self.run(api).await,
            Machine::Host(_) => Ok(()),
        }
    }
}

impl Routed<Api> for ArmFromTerminal {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        let machine = api.machine_of(self.first_id().as_deref())?;
        require_no_values(&machine, &self.options.change)?;
        if machine != Machine::Local {
            count_toward_chain(api, self.request.mode).await?;
        }
        api.call_on(&machine, self, CallKind::Act).await
    }
}

impl Routed<Api> for PreviewArmFromTerminal {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        let machine = api.machine_of(self.first_id().as_deref())?;
        require_no_values(&machine, &self.options.change)?;
        api.call_on(&machine, self, CallKind::Read).await
    }
}

impl Routed<Api> for LastEvents {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        events_on(api, machine_with_log(api, &mut self.filter)?, self).await
    }
}

impl Routed<Api> for EventsAfter {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        events_on(api, machine_with_log(api, &mut self.filter)?, self).await
    }
}

fn machine_with_log(api: &Api, filter: &mut LogFilter) -> Result<Machine> {
    Ok(log::take_machine(api, filter)?.unwrap_or(api.home.clone()))
}

async fn events_on(
    api: &Api,
    machine: Machine,
    request: impl Call<Api, Reply = Vec<Event>> + HasIds,
) -> Result<Vec<Event>> {
    let mut events = api.call_on(&machine, request, CallKind::Read).await?;
    if let Some(host) = machine.host() {
        ids::mark_events(&mut events, host.name());
    }
    Ok(events)
}
