//! `report`.

use std::time::Duration;

use clap::Args;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::StatusKind;
use selfcycle_engine::run::report::{AgentReport, FleetReport, ReportEvent, Span};
use selfcycle_engine::{CycleState, Result, Time, clock};

use crate::output::{self, Exit, Output, one_line, wrapped, wrapped_after};
use crate::pane::{self, ManyPanes};
use crate::time;

/// More cycles than this that went well in the same way are one line.
const MOST_ALIKE: usize = 2;

#[derive(Args)]
pub struct Report {
    /// How far back to look, such as 90m, 2d or 22:00
    #[arg(long, value_name = "SPAN", default_value = "8h", value_parser = time::look_back)]
    since: Duration,
    #[command(flatten)]
    only: ManyPanes,
}

impl Report {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let span = i64::try_from(self.since.as_millis()).unwrap_or(i64::MAX);
        let since = clock::now().0.saturating_sub(span).max(0);
        let agents = pane::agent_ids(api, &self.only.panes).await?;
        let report = api.call(calls::ReportSince { since, agents }).await?;
        output.show(&report, || text(&report));
        Ok(Exit::ok_if(report.problems.is_empty()))
    }
}

fn text(report: &FleetReport) -> String {
    let needs = report.agents.iter().filter_map(|agent| {
        Some(wrapped(&format!(
            "{} {}",
            agent.name,
            agent.needs.as_ref()?
        )))
    });
    let mut lines: Vec<_> = needs.collect();
    if lines.is_empty() {
        lines.push("No agent needs you.".into());
    }
    lines.push(format!(
        "\nSince {}:",
        clock::day_and_time(Time(report.since))
    ));
    if report.agents.is_empty() {
        lines.push("No agents.".into());
    }
    for agent in &report.agents {
        lines.push(heading(agent));
        lines.extend(event_lines(agent, Time(report.until)));
    }
    for gaps in report
        .unwatched
        .chunk_by(|one, other| one.host == other.host)
    {
        lines.push(format!("\n{}", wrapped(&unwatched_text(gaps))));
    }
    for problem in &report.problems {
        lines.push(wrapped(&format!("Some agents may be missing: {problem}")));
    }
    lines.join("\n")
}

/// The `gaps` are of one machine.
fn unwatched_text(gaps: &[Span]) -> String {
    let span = |gap: &Span| {
        format!(
            "from {} to {}",
            clock::day_and_time(Time(gap.from)),
            clock::day_and_time(Time(gap.to))
        )
    };
    let spans = gaps.iter().map(span).collect::<Vec<_>>().join(", or ");
    match gaps.first().and_then(|gap| gap.host.as_ref()) {
        Some(host) => format!(
            "Nothing was watching {host} {spans}, so its turns and questions from then are missing."
        ),
        None => format!(
            "Neither the app nor `watch` was running {spans}, so turns and questions from then are missing."
        ),
    }
}

fn heading(agent: &AgentReport) -> String {
    let status = agent.status.as_ref().map_or("gone", |status| &status.text);
    let worked = clock::span_in_words(Duration::from_secs(agent.worked_secs));
    let work = match agent.turns {
        0 if agent.worked_secs == 0 => "no turns".into(),
        0 => format!("no new turns, and {worked} at work"),
        1 => format!("1 turn, {worked} at work"),
        turns => format!("{turns} turns, {worked} at work"),
    };
    format!("{} ({status}): {work}", one_line(&agent.name))
}

fn event_lines(agent: &AgentReport, now: Time) -> Vec<String> {
    let texts: Vec<_> = agent
        .events
        .iter()
        .map(|event| event_text(event, now))
        .collect();
    let mut lines = Vec::new();
    for (index, (event, text)) in agent.events.iter().zip(&texts).enumerate() {
        let went_well = matches!(
            event,
            ReportEvent::Cycle {
                state: CycleState::Done,
                ..
            }
        );
        let alike = texts.iter().filter(|other| *other == text).count();
        let text = match went_well && alike > MOST_ALIKE {
            true if texts[index + 1..].contains(text) => continue,
            true => format!("{text}, for the last of {alike} times"),
            false => text.clone(),
        };
        let at = Time(event.at());
        let is_recent = now.since(at) < Duration::from_hours(24);
        let time = if is_recent {
            clock::time_of_day(at)
        } else {
            clock::day_and_time(at)
        };
        lines.push(wrapped_after(&format!("  {time}  "), &text));
    }
    lines
}

fn event_text(event: &ReportEvent, now: Time) -> String {
    match event {
        ReportEvent::Status {
            kind: StatusKind::NoAgent,
            ..
        } => "exited".into(),
        ReportEvent::Status {
            at,
            kind,
            detail,
            ended_at,
            alerted_at,
        } => {
            let lasted = clock::span_in_words(ended_at.map_or(now, Time).since(Time(*at)));
            let what = if *kind == StatusKind::NeedsYou {
                "needed you".into()
            } else {
                kind.to_string()
            };
            let so_far = if ended_at.is_none() { " so far" } else { "" };
            let alerted = if alerted_at.is_some() {
                ", with an alert"
            } else {
                ""
            };
            let detail = detail.as_ref().map(|detail| format!(": {detail}"));
            format!(
                "{what} for {lasted}{so_far}{alerted}{}",
                detail.unwrap_or_default()
            )
        }
        ReportEvent::Cycle {
            id,
            mode,
            revives,
            state,
            reason,
            armed_by,
            ..
        } => {
            let what = if *revives {
                "restore".into()
            } else {
                mode.to_string()
            };
            let author = output::armed_by(armed_by.as_ref());
            match state {
                CycleState::Done => format!("{what}{author} done"),
                _ => format!("{what} {id}{author} {state}: {reason}"),
            }
        }
    }
}
