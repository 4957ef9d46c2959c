//! `wake`.

use clap::{ArgGroup, Args};
use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::run::sweep::{Pick, SweepRequest};
use selfcycle_engine::{Result, SweepKind};

use crate::output::{Exit, Output};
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
            pane::agent_ids(api, &self.agents.panes).await?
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
