use std::time::Duration;

use clap::Args;
use selfcycle_engine::{Engine, Event, Result};
use serde_json::json;

use crate::output::{Exit, Output, event_lines, local_time};

const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Logs {
    /// Show only this cycle's events
    cycle: Option<String>,
    /// Keep printing, until the named cycle ends; with --json, one event a line
    #[arg(long, short)]
    follow: bool,
    /// How many of the latest events to start with
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: u32,
}

impl Logs {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let changes = self.follow.then(|| engine.changes());
        let (mut after, mut most) = (0, self.limit.max(1));
        loop {
            // Read before the events, so that the last of them cannot be missed.
            let ended = match &self.cycle {
                Some(id) => engine.cycle(id).await?.state.is_final(),
                None => false,
            };
            let events = engine.events(self.cycle.as_deref(), after, most).await?;
            let Some(changes) = &changes else {
                output.show(&json!({ "events": events }), || match &events[..] {
                    [] => "The log is empty.".into(),
                    _ => events.iter().map(text).collect::<Vec<_>>().join("\n"),
                });
                return Ok(Exit::Ok);
            };
            if !events.iter().all(|event| output.show(event, || text(event))) || ended {
                return Ok(Exit::Ok);
            }
            (after, most) = (events.last().map_or(after, |last| last.id), u32::MAX);
            changes.wait(LOOK_AGAIN).await;
        }
    }
}

fn text(event: &Event) -> String {
    let time = local_time(event.at, "%Y-%m-%d %H:%M:%S%.3f");
    event_lines(event, &format!("{time} {:8}", event.cycle.as_deref().unwrap_or("-")))
}
