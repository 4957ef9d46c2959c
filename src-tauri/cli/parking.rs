//! `wake`, and waking agents for another command.

use clap::{ArgGroup, Args};
use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::run::sweep::{Pick, SweepRequest};
use selfcycle_engine::{AgentId, Error, Result, SweepKind};

use crate::output::{Exit, Output, tell};
use crate::pane::{self, ManyPanes};
use crate::sweep::RunFlags;

#[derive(Args)]
#[command(group = ArgGroup::new("which").args(["panes", "all"]).required(true))]
pub struct Wake {
    #[command(flatten)]
    agents: ManyPanes,
    /// Every parked agent
    #[arg(long)]
    all: bool,
    /// Go on without this one thing, by the name that the refusal gave; may be given several times
    #[arg(long = "accept-loss", value_name = "NAME")]
    accepted_losses: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Wake {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let agents = if self.all {
            api.call(calls::ParkedAgents { which: Parked::Any }).await?
        } else {
            ids(api, &self.agents.panes).await?
        };
        let request = SweepRequest {
            pick: Pick::Agents(agents),
            accepted_losses: self.accepted_losses,
            ..SweepRequest::new(SweepKind::Restore)
        };
        self.flags
            .run(api, request, TerminalOptions::default(), output)
            .await
    }
}

async fn ids(api: &Api, words: &[String]) -> Result<Vec<AgentId>> {
    let agents = pane::agents(api, words).await?;
    Ok(agents.into_iter().map(|agent| agent.id).collect())
}

/// Wakes the parked agents that `words` name. With `all`, wakes each of that kind that `except` does
/// not name.
pub async fn wake_first(
    api: &Api,
    words: &[String],
    all: Option<Parked>,
    except: &[String],
) -> Result<()> {
    if words.is_empty() && all.is_none() {
        return Ok(());
    }
    let which = all.unwrap_or(Parked::Any);
    let mut agents = api.call(calls::ParkedAgents { which }).await?;
    if agents.is_empty() {
        return Ok(());
    }
    let named = ids(api, if all.is_some() { except } else { words }).await?;
    agents.retain(|agent| named.contains(agent) != all.is_some());
    if agents.is_empty() {
        return Ok(());
    }
    match api.call(calls::WakeAndWait { agents }).await {
        // The command's own report names each agent that is still parked.
        Err(Error::Refused(refusal)) if all.is_some() => {
            tell(&refusal.message);
            Ok(())
        }
        woken => woken,
    }
}
