//! Turning words into agents, each on the machine that its word names.

use super::gathering::{side_by_side, split};
use crate::api::call::Routed;
use crate::api::calls::{Pick, PickAgent};
use crate::api::host::Api;
use crate::fleet::Fleet;
use crate::fleet::picking::Picked;
use crate::hosts::CallKind;
use crate::hosts::ids::has_ids;
use crate::refusal::RefusalKind;
use crate::{Error, Result};

has_ids! {
    Pick { words }
    PickAgent { word }
}

impl Routed<Api> for Pick {
    async fn route(self, api: &Api) -> Result<Vec<Picked>> {
        if self.words.is_empty() {
            return Ok(Vec::new());
        }
        api.require_in_scope(&self.words)?;
        let parts = split(api, self.words.clone(), |words| Pick { words })?;
        let mut of_each_machine = Vec::new();
        for (machine, outcome) in side_by_side(api, parts, CallKind::Read).await {
            let picked = outcome.map_err(|error| with_hint(api, &self.words, error))?;
            of_each_machine.push((machine, picked.into_iter()));
        }
        let mut in_order = Vec::new();
        for word in &self.words {
            let machine = api.machine_of(Some(word))?;
            let its_answers = of_each_machine
                .iter_mut()
                .find(|(other, _)| *other == machine);
            let picked = its_answers.and_then(|(_, picked)| picked.next());
            in_order.push(picked.ok_or_else(|| {
                Error::Host(format!(
                    "{} has not said which agent {word:?} is",
                    machine.name()
                ))
            })?);
        }
        Ok(in_order)
    }
}

impl Routed<Api> for PickAgent {
    async fn route(self, api: &Api) -> Result<Self::Reply> {
        let word = self.word.clone();
        api.require_in_scope(word.as_slice())?;
        let outcome = api
            .call_on(&api.machine_of(word.as_deref())?, self, CallKind::Read)
            .await;
        outcome.map_err(|error| with_hint(api, word.as_slice(), error))
    }
}

/// A bare name never reaches another machine. If an agent there has that name, the refusal says how to mean it.
fn with_hint(api: &Api, words: &[String], error: Error) -> Error {
    let Error::Refused(mut refusal) = error else {
        return error;
    };
    if refusal.kind == RefusalKind::NoSuchPane {
        let last_seen = api.hosts.with_last_seen(Fleet::default());
        let is_meant = |name: &&str| {
            name.split_once('/')
                .is_some_and(|(_, bare)| words.iter().any(|word| word == bare))
        };
        let names: Vec<_> = last_seen
            .agents()
            .iter()
            .map(|agent| agent.name)
            .filter(is_meant)
            .collect();
        if !names.is_empty() {
            refusal.message += &format!(
                "; for an agent on another machine, say -p {}",
                names.join(" or -p ")
            );
        }
    }
    refusal.into()
}
