//! Turning the word that a person gave to `--pane` into an agent or a pane.

mod matching;

use std::path::{Path, PathBuf};

use selfcycle_cycle::{AgentId, SessionId};
use selfcycle_mux as mux;
use selfcycle_store::{KnownAgent, Store};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use self::matching::Word;
use super::snapshot::FleetSnapshot;
use super::summary::Fleet;
use super::{pane, target};
use crate::Result;
use crate::refusal::{Refusal, RefusalKind};

/// What a word stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub enum Picked {
    /// A pane's id, which is good for whatever is in the pane.
    Pane(String),
    Agent(PickedAgent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct PickedAgent {
    pub id: AgentId,
    pub name: String,
    pub session_id: SessionId,
    /// `None` for an agent that is in no pane.
    pub pane: Option<String>,
}

impl Picked {
    /// For a command that acts on a pane.
    pub fn pane(&self) -> Result<String, Refusal> {
        match self {
            Picked::Pane(id) => Ok(id.clone()),
            Picked::Agent(PickedAgent { name, pane, .. }) => pane.clone().ok_or_else(|| {
                RefusalKind::NoAgent.because(format!(
                    "{name} is in no pane; `selfcycle list` shows the agents, and `selfcycle restore` or `selfcycle wake` brings back a lost or a parked one"
                ))
            }),
        }
    }

    /// The agent that the pane must still have when the command acts.
    pub fn agent(&self) -> Option<AgentId> {
        match self {
            Picked::Pane(_) => None,
            Picked::Agent(agent) => Some(agent.id.clone()),
        }
    }
}

/// Fails unless each word fits exactly one agent or pane.
pub async fn pick(store: &Store, words: &[String]) -> Result<Vec<Picked>> {
    let mut fleet = None;
    let mut picked = Vec::new();
    for word in words {
        // An id is looked up in its own multiplexer alone, so another that hangs holds nothing up.
        if mux::is_pane_id(word)
            || (mux::may_be_pane_id(word) && target::find(Some(word)).await.is_ok())
        {
            picked.push(Picked::Pane(word.clone()));
            continue;
        }
        let fleet = match &fleet {
            Some(fleet) => fleet,
            None => {
                let snapshot = FleetSnapshot::take(store).await;
                fleet.insert(snapshot.fleet(&store.journal.open_cycles().await?))
            }
        };
        picked.push(pick_in(store, fleet, word).await?);
    }
    Ok(picked)
}

async fn pick_in(store: &Store, fleet: &Fleet, word: &str) -> Result<Picked> {
    let folder = as_folder(word);
    let text = Word {
        text: word,
        folder: folder.as_deref(),
    };
    // An agent that has gone still has its history and its queue. Its name must not pass to another
    // agent in its folder.
    if fleet.agents().iter().all(|agent| agent.name != word) {
        let known = store.journal.all_agents().await?;
        if let Some(agent) = known.into_iter().find(|agent| agent.name == word) {
            return Ok(out_of_sight(agent, fleet));
        }
    }
    if let Some(picked) = matching::find(fleet, &text)? {
        return Ok(picked);
    }
    // The id of a pane that has closed.
    if mux::may_be_pane_id(word) {
        return Ok(Picked::Pane(word.into()));
    }
    Err(matching::nothing_fits(fleet, word).into())
}

fn out_of_sight(agent: KnownAgent, fleet: &Fleet) -> Picked {
    // A command that needs the pane then finds out for itself that the multiplexer does not answer.
    let may_be_in_its_pane =
        !fleet.problems.is_empty() && agent.process.is_some_and(|process| process.is_alive());
    let address = agent.address.filter(|_| may_be_in_its_pane);
    Picked::Agent(PickedAgent {
        id: agent.id,
        name: agent.name,
        session_id: agent.session_id,
        pane: address.map(|address| address.full_name()),
    })
}

/// The folder that the word names as a path. A bare word is never a path, or it would mean
/// something else in each working folder.
fn as_folder(word: &str) -> Option<PathBuf> {
    let path = match Path::new(word).strip_prefix("~") {
        Ok(below_home) => std::env::home_dir()?.join(below_home),
        Err(_) if word.contains('/') || word == "." || word == ".." => word.into(),
        Err(_) => return None,
    };
    path.canonicalize().ok()
}

/// For a command about an agent, wherever that is. With no word, the calling agent.
pub async fn agent(store: &Store, word: Option<&str>) -> Result<PickedAgent> {
    let pane = match word {
        Some(word) => match pick(store, &[word.into()]).await?.remove(0) {
            Picked::Agent(agent) => return Ok(agent),
            Picked::Pane(id) => Some(id),
        },
        None => None,
    };
    let target = target::find(pane.as_deref()).await?;
    let id = &target.pane.id;
    let Some(known) = pane::agent_of(&store.journal, &target).await? else {
        let refusal = match target.agent {
            Some(_) => RefusalKind::AgentStarting.because(format!(
                "the agent in pane {id} has not said which conversation it is on; answer any dialog there, or let it finish starting"
            )),
            None => RefusalKind::NoAgent
                .because(format!("no agent is running in pane {id}; start one there first")),
        };
        return Err(refusal.into());
    };
    Ok(PickedAgent {
        id: known.id,
        name: known.name,
        session_id: known.session_id,
        pane: Some(target.pane.id),
    })
}
