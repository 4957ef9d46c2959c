//! `status`.

use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use selfcycle_engine::api::log::{event_lines, local_time};
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::history::CycleSummary;
use selfcycle_engine::run::sweep_report::SweepSummary;
use selfcycle_engine::{CycleId, Event, LogFilter, Result};
use serde::Serialize;

use crate::output::{self, Exit, Output};
use crate::pane;
use crate::sweep;

/// How many of each cycle's log lines a list of cycles shows.
const RECENT_LINES: u32 = 5;
const RECENT_SWEEPS: u32 = 20;
/// One call after another would pay a host's delay for each cycle.
const CALLS_AT_ONCE: usize = 32;

#[derive(Args)]
pub struct Status {
    /// Show only this sweep, or this cycle with its whole prompt and log
    cycle: Option<String>,
    /// Show only the cycles of this agent, in whichever panes it has been
    #[arg(short, long, value_name = "AGENT", add = pane::completer(), conflicts_with = "cycle")]
    pane: Option<String>,
    /// How many cycles to show, besides all that are open [default: 10, or 1000 with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

#[derive(Serialize)]
struct Reply {
    cycles: Vec<CycleWithLog>,
    sweeps: Vec<SweepSummary>,
}

#[derive(Serialize)]
struct CycleWithLog {
    #[serde(flatten)]
    cycle: CycleSummary,
    log: Vec<Event>,
}

impl Status {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        match &self.cycle {
            None => self.show_recent(api, output).await?,
            Some(id) => match api
                .call(calls::OneSweep {
                    id: id.as_str().into(),
                })
                .await?
            {
                Some(sweep) => show_sweep(api, sweep, output).await?,
                None => show_cycle(api, id.as_str().into(), output).await?,
            },
        }
        Ok(Exit::Ok)
    }

    async fn show_recent(&self, api: &Api, output: Output) -> Result<()> {
        let most = self.limit.unwrap_or(if output.json { 1000 } else { 10 });
        let mut sweeps = Vec::new();
        let cycles = match self.pane.clone() {
            None => {
                sweeps = api
                    .call(calls::Sweeps {
                        most: if output.json { RECENT_SWEEPS } else { 1 },
                    })
                    .await?;
                api.call(calls::Cycles { agent: None, most }).await?
            }
            Some(word) => match pane::history_of(api, &pane::pick_one(api, &word).await?).await? {
                None => Vec::new(),
                agent => api.call(calls::Cycles { agent, most }).await?,
            },
        };
        let reply = Reply {
            cycles: with_logs(api, cycles, RECENT_LINES).await?,
            sweeps,
        };
        output.show(&reply, || {
            let cycles = reply.cycles.iter().map(brief_text);
            let paragraphs: Vec<_> = reply
                .sweeps
                .iter()
                .map(sweep::heading)
                .chain(cycles)
                .collect();
            if paragraphs.is_empty() {
                "No cycles yet. Arm one with `selfcycle refresh -p NAME`.".into()
            } else {
                paragraphs.join("\n\n")
            }
        });
        Ok(())
    }
}

async fn show_sweep(api: &Api, sweep: SweepSummary, output: Output) -> Result<()> {
    let ids = sweep
        .panes
        .iter()
        .rev()
        .filter_map(|pane| pane.cycle.clone());
    let cycles = stream::iter(ids)
        .map(|id| api.call(calls::OneCycle { id }))
        .buffered(CALLS_AT_ONCE)
        .try_collect()
        .await?;
    let reply = Reply {
        cycles: with_logs(api, cycles, RECENT_LINES).await?,
        sweeps: vec![sweep],
    };
    output.show(&reply, || sweep::text(&reply.sweeps[0]));
    Ok(())
}

async fn show_cycle(api: &Api, id: CycleId, output: Output) -> Result<()> {
    let cycle = api.call(calls::OneCycle { id }).await?;
    let reply = Reply {
        cycles: with_logs(api, vec![cycle], u32::MAX).await?,
        sweeps: Vec::new(),
    };
    output.show(&reply, || full_text(&reply.cycles[0]));
    Ok(())
}

/// Adds the last `most` log lines to each cycle.
async fn with_logs(api: &Api, cycles: Vec<CycleSummary>, most: u32) -> Result<Vec<CycleWithLog>> {
    let with_log = async |cycle: CycleSummary| {
        let filter = LogFilter {
            cycle: Some(cycle.id.clone()),
            ..LogFilter::default()
        };
        let log = api
            .call(calls::LastEvents {
                filter,
                before: None,
                most,
            })
            .await?;
        Ok(CycleWithLog { cycle, log })
    };
    stream::iter(cycles)
        .map(with_log)
        .buffered(CALLS_AT_ONCE)
        .try_collect()
        .await
}

pub fn heading(cycle: &CycleSummary) -> String {
    let CycleSummary {
        id,
        mode,
        name,
        pane,
        state,
        reason,
        ..
    } = cycle;
    let armed_by = output::armed_by(cycle.armed_by.as_ref());
    let armed_at = local_time(cycle.armed_at, "%b %d %H:%M");
    format!("{id}  {armed_at}  {name}  {mode} {pane}{armed_by}  {state}: {reason}")
}

fn opening_lines(cycle: &CycleSummary) -> Vec<String> {
    let mut lines = vec![heading(cycle)];
    if !cycle.would_end.is_empty() {
        lines.push(format!(
            "  `proceed` would end {}.",
            cycle.would_end.join(", and ")
        ));
    }
    if let Some(handoff) = &cycle.handoff
        && (!cycle.state.is_final() || !cycle.compared.is_empty())
    {
        lines.push(format!("  From conversation {}", handoff.from));
        lines.push(format!("  To conversation   {}", handoff.to));
    }
    if !cycle.state.is_final() && !cycle.is_queued && cycle.watchdog_pid.is_none() {
        lines.push("  Its watchdog has died. Run `selfcycle doctor` to finish it.".into());
    }
    lines
}

fn time_of(event: &Event) -> String {
    local_time(event.at, "  %H:%M:%S")
}

fn brief_text(CycleWithLog { cycle, log }: &CycleWithLog) -> String {
    let mut lines = opening_lines(cycle);
    lines.extend(
        log.iter()
            .map(|event| format!("{} {}", time_of(event), event.message)),
    );
    lines.join("\n")
}

fn full_text(CycleWithLog { cycle, log }: &CycleWithLog) -> String {
    let mut lines = opening_lines(cycle);
    lines.extend(log.iter().map(|event| event_lines(event, &time_of(event))));
    if !cycle.compared.is_empty() {
        lines.push("Compared with the old agent:".into());
    }
    for finding in &cycle.compared {
        let aspect = finding.aspect.to_string();
        lines.push(format!(
            "  {aspect:16} {}: {}",
            finding.likeness, finding.detail
        ));
    }
    if !cycle.changes.is_empty() {
        lines.push(format!("Asked to change: {}", cycle.changes.join("; ")));
    }
    if let Some(loaded) = &cycle.loaded {
        lines.push(format!(
            "Loaded:\n  version {}",
            output::or_dash(loaded.version.as_ref())
        ));
        let server_line = |server| output::one_line(&format!("MCP server {server}"));
        lines.extend(
            loaded
                .servers
                .iter()
                .map(|server| format!("  {}", server_line(server))),
        );
    }
    if let Some(prompt) = &cycle.prompt {
        lines.push(format!("Prompt:\n{prompt}"));
    }
    if let Some(reply) = cycle.proof.as_ref().and_then(|proof| proof.reply.as_ref()) {
        lines.push(format!("The reply began:\n{reply}"));
    }
    lines.join("\n")
}
