//! `list`.

mod long;
mod problems;
mod short;
mod summary;

use clap::Args;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::{Result, clock};

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct List {
    /// Show every pane, with its id, place, version, conversation and folder, and each note whole
    #[arg(short, long)]
    long: bool,
    /// Print one short line, for a status bar
    #[arg(long, conflicts_with = "long")]
    summary: bool,
}

impl List {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let (fleet, queue) = tokio::join!(
            api.call(calls::List {}),
            api.call(calls::Queue { agent: None })
        );
        let fleet = fleet?;
        // A journal or a host that fails is among the fleet's problems already.
        let queue = queue.unwrap_or_default();
        api.take_missed();
        output.show(&fleet, || {
            if self.long {
                long::text(&fleet)
            } else if self.summary {
                summary::line(&fleet)
            } else {
                short::text(&fleet, &queue, clock::now())
            }
        });
        Ok(Exit::ok_if(fleet.is_complete()))
    }
}
