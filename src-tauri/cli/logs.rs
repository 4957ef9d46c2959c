use std::collections::HashSet;
use std::time::Duration;

use clap::{Args, ValueEnum};
use selfcycle_engine::{Engine, Event, Level, Result, Span};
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
    /// Show only this pane's events
    #[arg(long, value_name = "ID", conflicts_with = "cycle")]
    pane: Option<String>,
    /// Show only events of this level or worse
    #[arg(long, value_enum, default_value = "info")]
    level: LevelArg,
    /// Show only events that contain this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LevelArg {
    Info,
    Warn,
    Error,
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
            let span = Span {
                cycle: self.cycle.as_deref(),
                after,
                ..Span::default()
            };
            let filtered =
                self.pane.is_some() || self.grep.is_some() || self.level != LevelArg::Info;
            let read = engine
                .events(&span, if filtered { u32::MAX } else { most })
                .await?;
            after = read.last().map_or(after, |last| last.id);
            let mut events = self.matching(engine, read).await?;
            events.drain(..events.len().saturating_sub(most as usize));
            let Some(changes) = &changes else {
                output.show(&json!({ "events": events }), || match &events[..] {
                    [] => "The log is empty.".into(),
                    _ => events.iter().map(text).collect::<Vec<_>>().join("\n"),
                });
                return Ok(Exit::Ok);
            };
            if !events
                .iter()
                .all(|event| output.show(event, || text(event)))
                || ended
            {
                return Ok(Exit::Ok);
            }
            most = u32::MAX;
            changes.wait(LOOK_AGAIN).await;
        }
    }

    async fn matching(&self, engine: &Engine, mut events: Vec<Event>) -> Result<Vec<Event>> {
        if let Some(pane) = &self.pane {
            let keys: HashSet<_> = engine
                .cycles(Some(pane), u32::MAX)
                .await?
                .into_iter()
                .map(|cycle| cycle.pane_key)
                .collect();
            events.retain(|event| {
                event
                    .pane_key
                    .as_ref()
                    .is_some_and(|key| keys.contains(key))
            });
        }
        if let Some(wanted) = self.grep.as_ref().map(|text| text.to_lowercase()) {
            events.retain(|event| {
                let texts = [&event.cycle, &event.seen, &event.excerpt]
                    .into_iter()
                    .flatten()
                    .chain([&event.message]);
                texts
                    .into_iter()
                    .any(|text| text.to_lowercase().contains(&wanted))
            });
        }
        let least = [Level::Info, Level::Warn, Level::Error][self.level as usize];
        events.retain(|event| event.level >= least);
        Ok(events)
    }
}

pub fn text(event: &Event) -> String {
    let time = local_time(event.at, "%Y-%m-%d %H:%M:%S%.3f");
    event_lines(
        event,
        &format!("{time} {:8}", event.cycle.as_deref().unwrap_or("-")),
    )
}
