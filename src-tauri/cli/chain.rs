//! `chain`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::log::local_time;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::chain::report::ChainReport;
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane;

const PREVIEW_CHARS: usize = 80;

#[derive(Args)]
pub struct Chain {
    /// Only this agent's. Inside an agent, that agent's by default
    #[arg(short, long, value_name = "AGENT", add = pane::completer())]
    pane: Option<String>,
    /// Drop the messages and agents' cycles that wait, and refuse more until you speak to the agent
    #[arg(long, requires = "pane")]
    stop: bool,
}

impl Chain {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let pane = pane::target(api, self.pane.as_deref()).await?.pane;
        if let Some(pane) = pane.clone().filter(|_| self.stop) {
            api.call(calls::StopChainInPane { pane }).await?;
        }
        let reports = api.call(calls::ChainReports { pane }).await?;
        output.show(&json!({ "chains": reports }), || match &reports[..] {
            [] => "No chain is under way.".into(),
            _ => reports.iter().map(text).collect::<Vec<_>>().join("\n\n"),
        });
        Ok(Exit::Ok)
    }
}

fn text(
    ChainReport {
        pane,
        chain,
        messages,
    }: &ChainReport,
) -> String {
    let mut text = format!(
        "{}  {pane}  {} of at most {} in a row, {} waiting",
        chain.folder, chain.depth, chain.max_depth, chain.waiting
    );
    if chain.stopped_at.is_some() {
        text += "; stopped until you speak to it";
    }
    for message in messages {
        let first_line = message.text.lines().next().unwrap_or_default();
        let left_at = local_time(message.left_at, "%H:%M:%S");
        text += &format!(
            "\n  {left_at} {:9}  {first_line:.PREVIEW_CHARS$}",
            message.state
        );
    }
    text
}
