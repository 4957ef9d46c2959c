use clap::Args;
use selfcycle_engine::{CycleSummary, Engine, Event, Result, Span};
use serde::Serialize;
use serde_json::json;

use crate::output::{Exit, Output, event_lines, local_time};
use crate::sweep;

const RECENT_LINES: u32 = 5;
const RECENT_SWEEPS: u32 = 20;

#[derive(Args)]
pub struct Status {
    /// Show only this sweep, or this cycle with its whole prompt and log
    cycle: Option<String>,
    /// Show only this pane's cycles
    #[arg(long, value_name = "ID", conflicts_with = "cycle")]
    pane: Option<String>,
    /// How many cycles to show, besides all that are open [default: 10, or 1000 with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    cycle: CycleSummary,
    log: Vec<Event>,
}

impl Shown {
    async fn new(engine: &Engine, cycle: CycleSummary, lines: u32) -> Result<Shown> {
        let log = engine
            .events(
                &Span {
                    cycle: Some(&cycle.id),
                    ..Span::default()
                },
                lines,
            )
            .await?;
        Ok(Shown { cycle, log })
    }
}

impl Status {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        if let Some(sweep) = engine
            .sweep_summary(self.cycle.as_deref().unwrap_or_default())
            .await?
        {
            let mut cycles = Vec::new();
            for id in sweep
                .panes
                .iter()
                .filter_map(|pane| pane.cycle.as_ref())
                .rev()
            {
                cycles.push(Shown::new(engine, engine.cycle(id).await?, RECENT_LINES).await?);
            }
            output.show(&json!({ "cycles": cycles, "sweeps": [sweep] }), || {
                sweep::text(&sweep)
            });
            return Ok(Exit::Ok);
        }
        let is_of_all = self.cycle.is_none() && self.pane.is_none();
        let sweeps = if is_of_all {
            engine
                .sweeps(if output.json { RECENT_SWEEPS } else { 1 })
                .await?
        } else {
            Vec::new()
        };
        let limit = self.limit.unwrap_or(if output.json { 1000 } else { 10 });
        let (cycles, lines) = match &self.cycle {
            Some(id) => (vec![engine.cycle(id).await?], u32::MAX),
            None => (
                engine.cycles(self.pane.as_deref(), limit).await?,
                RECENT_LINES,
            ),
        };
        let mut shown = Vec::new();
        for cycle in cycles {
            shown.push(Shown::new(engine, cycle, lines).await?);
        }
        output.show(&json!({ "cycles": shown, "sweeps": sweeps }), || {
            let cycles = shown.iter().map(|shown| text(shown, self.cycle.is_some()));
            match sweeps
                .iter()
                .map(sweep::heading)
                .chain(cycles)
                .collect::<Vec<_>>()
                .join("\n\n")
            {
                text if text.is_empty() => {
                    "No cycles yet. Arm one with `selfcycle refresh --pane ID`.".into()
                }
                text => text,
            }
        });
        Ok(Exit::Ok)
    }
}

pub fn heading(cycle: &CycleSummary) -> String {
    let CycleSummary {
        id,
        mode,
        pane,
        state,
        reason,
        ..
    } = cycle;
    let by = cycle
        .rule
        .as_ref()
        .map(|rule| format!(" (rule {rule})"))
        .unwrap_or_default();
    format!(
        "{id}  {}  {mode} {pane}{by}  {state}: {reason}",
        local_time(cycle.armed_at, "%b %d %H:%M")
    )
}

fn text(Shown { cycle, log }: &Shown, in_full: bool) -> String {
    let mut lines = vec![heading(cycle)];
    if !cycle.state.is_final() && cycle.watchdog_pid.is_none() {
        lines.push("  Its watchdog has died. Run `selfcycle doctor` to finish it.".into());
    }
    lines.extend(log.iter().map(|event| {
        let time = local_time(event.at, "  %H:%M:%S");
        if in_full {
            event_lines(event, &time)
        } else {
            format!("{time} {}", event.message)
        }
    }));
    lines.extend(
        cycle
            .prompt
            .iter()
            .filter(|_| in_full)
            .map(|prompt| format!("Prompt:\n{prompt}")),
    );
    lines.extend(
        cycle
            .proof
            .iter()
            .filter_map(|proof| Some(format!("The reply began:\n{}", proof.reply.as_ref()?))),
    );
    lines.join("\n")
}
