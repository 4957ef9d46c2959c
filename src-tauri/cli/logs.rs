//! `logs`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use selfcycle_engine::api::log::{LogReader, event_text};
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::fleet::picking::Picked;
use selfcycle_engine::{
    AgentId, CycleId, Error, Level, LogFilter, RefusalKind, Result, standard_output,
};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::pane;

/// The system may refuse to watch the log's file for us.
const POLL: Duration = Duration::from_secs(1);
const HOST_POLL: Duration = Duration::from_millis(250);
const EMPTY: &str = "The log is empty.";

#[derive(Args)]
pub struct Logs {
    /// Show only this cycle's events
    cycle: Option<CycleId>,
    /// Keep printing, until the named cycle ends; with --json, one event a line
    #[arg(long, short)]
    follow: bool,
    /// How many of the latest events of each machine to start with
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: u32,
    /// Show only the events of this agent, in whichever panes it has been
    #[arg(short, long, value_name = "AGENT", add = pane::completer(), conflicts_with = "cycle")]
    pane: Option<String>,
    /// Show only events of this level or worse
    #[arg(long, value_enum, default_value = "info")]
    level: LevelArg,
    /// Show only events that contain this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum LevelArg {
    Info,
    Warn,
    Error,
}

impl Logs {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let mut filter = LogFilter {
            cycle: self.cycle.clone(),
            text: self.grep.clone().unwrap_or_default(),
            level: match self.level {
                LevelArg::Info => Level::Info,
                LevelArg::Warn => Level::Warn,
                LevelArg::Error => Level::Error,
            },
            ..LogFilter::default()
        };
        let mut picked = None;
        if let Some(word) = &self.pane {
            let pane = picked.insert(pane::pick_one(api, word).await?);
            filter.agent = self.agent_in(api, pane).await?;
            if filter.agent.is_none() {
                output.show(&json!({ "events": [] }), || EMPTY.into());
                return Ok(Exit::Ok);
            }
        }
        // Fails for a cycle that does not exist.
        self.cycle_has_ended(api).await?;
        if self.follow {
            self.follow(api, filter, picked, output).await?;
        } else {
            print_all(self.reader(api, filter)?, output).await?;
        }
        Ok(Exit::Ok)
    }

    /// With `--follow`, waits until the pane has an agent.
    async fn agent_in(&self, api: &Api, pane: &Picked) -> Result<Option<AgentId>> {
        loop {
            let agent = pane::history_of(api, pane).await?;
            if agent.is_some() || !self.follow || standard_output::has_no_reader() {
                return Ok(agent);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn reader<'a>(&self, api: &'a Api, filter: LogFilter) -> Result<LogReader<'a>> {
        LogReader::new(api, filter, self.limit.max(1))
    }

    /// With a pane's id, goes on to each new agent that comes to the pane.
    async fn follow(
        &self,
        api: &Api,
        mut filter: LogFilter,
        picked: Option<Picked>,
        output: Output,
    ) -> Result<()> {
        let changes = api.changes();
        let mut reader = self.reader(api, filter.clone())?.following();
        let mut last_pane_check = (Instant::now(), reader.position());
        loop {
            // Read before the events, so that the cycle's last event cannot be missed.
            let has_ended = unless_link_failed(self.cycle_has_ended(api).await)?;
            let page = reader.next_page().await?;
            let is_being_read = page
                .iter()
                .all(|event| output.show(event, || event_text(event)));
            if !is_being_read || standard_output::has_no_reader() || (page.is_empty() && has_ended)
            {
                return Ok(());
            }
            if !page.is_empty() {
                continue;
            }
            // A new agent has nothing to show until the log has grown.
            let (checked_at, checked_position) = last_pane_check;
            if let Some(Picked::Pane(pane)) = picked.clone()
                && reader.position() != checked_position
                && checked_at.elapsed() >= POLL
            {
                last_pane_check = (Instant::now(), reader.position());
                let agent = unless_link_failed(api.call(calls::AgentInPane { pane }).await)?;
                if agent.is_some() && agent != filter.agent {
                    filter.agent = agent;
                    reader = self.reader(api, filter.clone())?.following();
                    continue;
                }
            }
            changes
                .wait(if reader.reads_a_host() {
                    HOST_POLL
                } else {
                    POLL
                })
                .await;
        }
    }

    async fn cycle_has_ended(&self, api: &Api) -> Result<bool> {
        let Some(id) = self.cycle.clone() else {
            return Ok(false);
        };
        Ok(api.call(calls::OneCycle { id }).await?.state.is_final())
    }
}

/// The reader waits for a link that is down, and fails if that is of no use.
fn unless_link_failed<Answer: Default>(outcome: Result<Answer>) -> Result<Answer> {
    match outcome {
        Err(Error::Refused(refusal)) if refusal.kind == RefusalKind::HostUnreachable => {
            Ok(Answer::default())
        }
        outcome => outcome,
    }
}

/// Prints each page as it is read, so that even the JSON document is never whole in memory.
async fn print_all(mut reader: LogReader<'_>, output: Output) -> Result<()> {
    let mut page = reader.next_page().await?;
    if page.is_empty() {
        output.show(&json!({ "events": [] }), || EMPTY.into());
        return Ok(());
    }
    let (mut prefix, separator, ending) = if output.json {
        (r#"{"events":["#, ",", "]}\n")
    } else {
        ("", "\n", "\n")
    };
    while !page.is_empty() {
        let texts: Vec<_> = page
            .iter()
            .map(|event| {
                if output.json {
                    json!(event).to_string()
                } else {
                    event_text(event)
                }
            })
            .collect();
        if write!(io::stdout(), "{prefix}{}", texts.join(separator)).is_err() {
            return Ok(());
        }
        prefix = separator;
        page = reader.next_page().await?;
    }
    let _ = write!(io::stdout(), "{ending}");
    Ok(())
}
