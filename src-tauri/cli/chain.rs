use clap::Args;
use selfcycle_engine::{Engine, Message, Result};
use serde::Serialize;
use serde_json::json;

use crate::output::{Exit, Output, local_time};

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

#[derive(Serialize)]
struct Shown {
    pane: String,
    #[serde(flatten)]
    chain: selfcycle_engine::Chain,
    messages: Vec<Message>,
}

impl Chain {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        if self.stop {
            for (_, chain) in engine.chains_of(self.pane.as_deref()).await? {
                engine.stop_chain(&chain.session_id).await?;
            }
        }
        let mut shown = Vec::new();
        for (pane, chain) in engine.chains_of(self.pane.as_deref()).await? {
            shown.push(Shown {
                pane,
                messages: engine.messages(&chain.session_id).await?,
                chain,
            });
        }
        output.show(&json!({ "chains": shown }), || match &shown[..] {
            [] => "No chain of messages is under way.".into(),
            _ => shown.iter().map(text).collect::<Vec<_>>().join("\n\n"),
        });
        Ok(Exit::Ok)
    }
}

fn text(
    Shown {
        pane,
        chain,
        messages,
    }: &Shown,
) -> String {
    let selfcycle_engine::Chain {
        folder,
        depth,
        max_depth,
        waiting,
        stopped_at,
        ..
    } = chain;
    let stopped = if stopped_at.is_some() {
        "; stopped"
    } else {
        ""
    };
    let lines = messages.iter().map(|message| {
        let start: String = message
            .text
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(PREVIEW_CHARS)
            .collect();
        let state = format!("{:?}", message.state).to_lowercase();
        format!(
            "\n  {} {state:9}  {start}",
            local_time(message.left_at, "%H:%M:%S")
        )
    });
    format!(
        "{pane}  {folder}  {depth} of at most {max_depth} in a row, {waiting} waiting{stopped}{}",
        lines.collect::<String>()
    )
}
