//! `-p` and `--pane`.

use clap::Args;
use clap_complete::ArgValueCompleter;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::picking::{Picked, PickedAgent};
use selfcycle_engine::{AgentId, Result};

use crate::completion;

pub fn completer() -> ArgValueCompleter {
    ArgValueCompleter::new(completion::agents)
}

#[derive(Args)]
pub struct OnePane {
    /// The agent: its name, folder, place, or the id of its conversation or pane. Inside an agent,
    /// that agent by default
    #[arg(short, long, value_name = "AGENT", add = completer())]
    pub pane: Option<String>,
}

#[derive(Args)]
pub struct ManyPanes {
    /// The agent: its name, folder, place, or the id of its conversation or pane. May be given
    /// several times
    #[arg(short, long = "pane", value_name = "AGENT", add = completer())]
    pub panes: Vec<String>,
}

/// A pane, and the agent that it must still have when we act.
#[derive(Default)]
pub struct Target {
    /// `None` for the pane of the agent that is calling.
    pub pane: Option<String>,
    pub agent: Option<AgentId>,
}

impl OnePane {
    pub async fn target(&self, api: &Api) -> Result<Target> {
        target(api, self.pane.as_deref()).await
    }

    pub async fn id(&self, api: &Api) -> Result<Option<String>> {
        Ok(self.target(api).await?.pane)
    }
}

pub async fn pick_one(api: &Api, word: &str) -> Result<Picked> {
    let words = vec![word.into()];
    Ok(api.call(calls::Pick { words }).await?.remove(0))
}

pub async fn target(api: &Api, word: Option<&str>) -> Result<Target> {
    let Some(word) = word else {
        return Ok(Target::default());
    };
    let picked = pick_one(api, word).await?;
    Ok(Target {
        pane: Some(picked.pane()?),
        agent: picked.agent(),
    })
}

/// The id of each word's pane.
pub async fn ids(api: &Api, words: Vec<String>) -> Result<Vec<String>> {
    let picked = api.call(calls::Pick { words }).await?;
    Ok(picked.iter().map(Picked::pane).collect::<Result<_, _>>()?)
}

/// The agent, in whichever pane it is or was. With no word, the agent that is calling.
pub async fn agent(api: &Api, word: Option<&str>) -> Result<PickedAgent> {
    let word = word.map(String::from);
    api.call(calls::PickAgent { word }).await
}

pub async fn agents(api: &Api, words: &[String]) -> Result<Vec<PickedAgent>> {
    let mut agents = Vec::new();
    for word in words {
        let agent = agent(api, Some(word)).await?;
        if !agents.contains(&agent) {
            agents.push(agent);
        }
    }
    Ok(agents)
}

pub async fn agent_ids(api: &Api, words: &[String]) -> Result<Vec<AgentId>> {
    let agents = agents(api, words).await?;
    Ok(agents.into_iter().map(|agent| agent.id).collect())
}

/// The agent whose history the word asks for. `None` for a pane that has had no agent.
pub async fn history_of(api: &Api, picked: &Picked) -> Result<Option<AgentId>> {
    match picked {
        Picked::Agent(agent) => Ok(Some(agent.id.clone())),
        Picked::Pane(id) => api.call(calls::AgentInPane { pane: id.clone() }).await,
    }
}

/// The name of the agent in this pane, if it has one.
pub async fn name_in(api: &Api, pane: &str) -> Option<String> {
    Some(agent(api, Some(pane)).await.ok()?.name)
}
