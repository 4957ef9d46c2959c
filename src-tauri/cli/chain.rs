//! `chain`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::log::local_time;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::messages::ChainReport;
use serde_json::json;

use crate::output::{Exit, Output};

const PREVIEW_CHARS: usize = 80;

#[derive(Args)]
pub struct Chain {
    /// Only this pane's; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
    /// Drop the waiting messages, and refuse more until the turn has ended
    #[arg(long, requires = "pane")]
    stop: bool,
}

impl Chain {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let read_chains = || {
            api.call(calls::ChainReports {
                pane: self.pane.clone(),
            })
        };
        if self.stop {
            for report in read_chains().await? {
                api.call(calls::StopChain {
                    session: report.chain.session_id,
                })
                .await?;
            }
        }
        let reports = read_chains().await?;
        output.show(&json!({ "chains": reports }), || match &reports[..] {
            [] => "No chain of messages is under way.".into(),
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
        "{pane}  {}  {} of at most {} in a row, {} waiting",
        chain.folder, chain.depth, chain.max_depth, chain.waiting
    );
    if chain.stopped_at.is_some() {
        text += "; stopped";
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
