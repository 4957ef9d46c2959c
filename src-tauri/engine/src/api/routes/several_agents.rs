//! The calls that act on several agents, other than sweeps.

use selfcycle_cycle::CycleMode;

use super::gathering::{
    count_toward_chain, gather, go_on_without, require_no_values, same_for, side_by_side, split,
    take_own,
};
use crate::Result;
use crate::api::call::{Call, Routed};
use crate::api::calls::{CancelQueued, Enqueue, ForgetLost, ParkedAgents, SendQueued, WakeAndWait};
use crate::api::host::Api;
use crate::hosts::ids::{HasIds, has_ids};
use crate::hosts::{CallKind, Machine};
use crate::run::queue::{QueueRequest, QueueSelection, Recipients};

has_ids! {
    CancelQueued { selection }
    Enqueue { request }
    ForgetLost { sessions }
    ParkedAgents {}
    SendQueued { ids }
    WakeAndWait { agents }
}

impl Routed<Api> for Enqueue {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let part_for = |recipients| Enqueue {
            request: QueueRequest {
                recipients,
                ..self.request.clone()
            },
        };
        let mut parts = match self.request.recipients.clone() {
            Recipients::Agents(ids) => split(api, ids, |ids| part_for(Recipients::Agents(ids)))?,
            Recipients::AllExcept(ids) => {
                let left_out = api.by_machine(ids)?;
                let part = |machine: Machine| {
                    let ids = left_out
                        .iter()
                        .filter(|(other, _)| *other == machine)
                        .flat_map(|(_, ids)| ids.clone());
                    let request = part_for(Recipients::AllExcept(ids.collect()));
                    (machine, request)
                };
                api.every_machine()?.into_iter().map(part).collect()
            }
        };
        let is_alone = parts.len() == 1;
        let mut queued = Vec::new();
        // This machine goes first, so that a request which it refuses reaches no other.
        match take_own(&mut parts) {
            Some(own) => queued = own.run(api).await?,
            None => count_toward_chain(api, CycleMode::Send).await?,
        }
        for (machine, outcome) in side_by_side(api, parts, CallKind::Act).await {
            match outcome {
                Err(error) if !is_alone => go_on_without(api, &machine, error)?,
                outcome => queued.extend(outcome?),
            }
        }
        Ok(queued)
    }
}

impl Routed<Api> for CancelQueued {
    async fn route(mut self, api: &Api) -> Result<Self::Reply> {
        let QueueSelection::Ids(ids) = self.selection else {
            return api
                .call_on(
                    &api.machine_of(self.first_id().as_deref())?,
                    self,
                    CallKind::Act,
                )
                .await;
        };
        let parts = split(api, ids, |ids| CancelQueued {
            selection: QueueSelection::Ids(ids),
        })?;
        Ok(gather(api, parts, CallKind::Act).await?.concat())
    }
}

impl Routed<Api> for SendQueued {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let parts = split(api, self.ids, |ids| SendQueued { ids })?;
        Ok(gather(api, parts, CallKind::Act).await?.concat())
    }
}

impl Routed<Api> for ForgetLost {
    async fn route(self, api: &Api) -> Result<usize> {
        let parts = match self.sessions {
            Some(sessions) => split(api, sessions, |sessions| ForgetLost {
                sessions: Some(sessions),
            })?,
            None => same_for(&api.every_machine()?, || ForgetLost { sessions: None }),
        };
        Ok(gather(api, parts, CallKind::Act)
            .await?
            .into_iter()
            .fold(0, usize::saturating_add))
    }
}

impl Routed<Api> for ParkedAgents {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let parts = same_for(&api.scope, || ParkedAgents { which: self.which });
        Ok(gather(api, parts, api.call_kind_of_lists()).await?.concat())
    }
}

impl Routed<Api> for WakeAndWait {
    async fn route(self, api: &Api) -> Result<()> {
        let mut parts = split(api, self.agents, |agents| WakeAndWait {
            agents,
            change: self.change.clone(),
        })?;
        // The command that these were to be woken for is refused on their machines, and says why.
        parts.retain(|(machine, _)| require_no_values(machine, &self.change).is_ok());
        let mut outcomes = side_by_side(api, parts, CallKind::Act).await.into_iter();
        outcomes.try_for_each(|(_, outcome)| outcome)
    }
}
