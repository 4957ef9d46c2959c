//! The commands that act on many agents.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use selfcycle_engine::{
    Choice, Config, Engine, Error, Result, State, SweepKind, SweepRequest, SweepSummary, Verdict, prompt,
};
use serde_json::json;

use crate::output::{Exit, Output, local_time, table};

/// A sweeper's death writes nothing to the journal, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Manner {
    /// Show what would happen to each agent and why, but arm nothing
    #[arg(long)]
    dry_run: bool,
    /// Show progress until the end, and exit 0 only if every agent ended well
    #[arg(long)]
    wait: bool,
}

#[derive(Args)]
pub struct Many {
    /// Each agent's next prompt; put `--` before one that starts with a dash
    prompt: Option<String>,
    /// Read the prompt from a file, or from standard input for `-` (up to 100 KB)
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// Only this pane; may be given several times
    #[arg(long = "pane", value_name = "ID")]
    panes: Vec<String>,
    #[command(flatten)]
    manner: Manner,
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    many: Many,
    /// Only the agents that need a restart
    #[arg(long)]
    outdated: bool,
}

#[derive(Args)]
pub struct Continue {
    #[command(flatten)]
    many: Many,
    /// Every agent that stopped on an API error
    #[arg(long, required_unless_present = "panes", conflicts_with = "panes")]
    all: bool,
}

#[derive(Args)]
pub struct Restore {
    /// Only this conversation, by its id or the start of that; may be given several times
    #[arg(long = "session", value_name = "ID")]
    sessions: Vec<String>,
    /// Stop offering to bring them back
    #[arg(long, conflicts_with_all = ["dry_run", "wait"])]
    forget: bool,
    #[command(flatten)]
    manner: Manner,
}

fn picked(ids: Vec<String>) -> Option<Vec<String>> {
    Some(ids).filter(|ids| !ids.is_empty())
}

impl Many {
    async fn run(
        self,
        request: SweepRequest,
        engine: &Engine,
        config: &Config,
        output: Output,
    ) -> Result<Exit> {
        let prompt = self.prompt_file.as_deref().map(prompt::read).transpose()?.or(self.prompt);
        self.manner
            .run(SweepRequest { prompt, panes: picked(self.panes), ..request }, engine, config, output)
            .await
    }
}

impl Sweep {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let request = SweepRequest { outdated: self.outdated, ..SweepRequest::new(SweepKind::Refresh) };
        self.many.run(request, engine, config, output).await
    }
}

impl Continue {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        self.many.run(SweepRequest::new(SweepKind::Continue), engine, config, output).await
    }
}

impl Restore {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let panes = picked(self.sessions);
        if !self.forget {
            return self
                .manner
                .run(SweepRequest { panes, ..SweepRequest::new(SweepKind::Restore) }, engine, config, output)
                .await;
        }
        let count = engine.forget_lost(panes.as_deref()).await;
        output.show(&json!({ "forgotten": count }), || {
            format!("{count} forgotten. Their conversations are still on disk.")
        });
        Ok(Exit::Ok)
    }
}

impl Manner {
    async fn run(
        self,
        request: SweepRequest,
        engine: &Engine,
        config: &Config,
        output: Output,
    ) -> Result<Exit> {
        if !self.dry_run {
            return start(engine, config, &SweepRequest { wait: self.wait, ..request }, output).await;
        }
        let choices = engine.choose(&request).await?;
        output.show(&json!({ "armed": false, "dry_run": { "panes": choices } }), || {
            format!("{}Dry run: nothing was armed.", choices_text(&choices, request.kind))
        });
        Ok(Exit::Ok)
    }
}

pub async fn start(engine: &Engine, config: &Config, request: &SweepRequest, output: Output) -> Result<Exit> {
    let (id, choices) = engine.sweep(config, request).await?;
    let mut report = json!({ "armed": id.is_some(), "sweep": id, "mode": request.kind, "chosen": choices });
    let Some(id) = id else {
        output.show(&report, || {
            format!("{}There is nothing to {}.", choices_text(&choices, request.kind), request.kind)
        });
        return Ok(Exit::Ok);
    };
    // JSON is one document, so with --wait it comes at the end.
    if !(output.json && request.wait) {
        output.show(&report, || {
            let advice = if choices.iter().any(|choice| choice.drives) { " You go last: end your turn now." } else { "" };
            let choices = choices_text(&choices, request.kind);
            format!("SELFCYCLE_ARMED mode=sweep cycle={id} pane=all\n{choices}`selfcycle status {id}` shows how it goes.{advice}")
        });
    }
    if !request.wait {
        return Ok(Exit::ok_if(choices.iter().all(|choice| choice.verdict != Verdict::Refused)));
    }
    let ended = tokio::select! {
        ended = follow(engine, &id, output) => ended?,
        _ = tokio::signal::ctrl_c() => {
            eprintln!("\nThe sweep goes on. To cancel it, run `selfcycle abort {id}`.");
            summary(engine, &id).await?
        }
    };
    (report["state"], report["reason"], report["panes"]) =
        (json!(ended.state), json!(ended.reason), json!(ended.panes));
    output.show(&report, || format!("\n{}", text(&ended)));
    Ok(Exit::ok_if(ended.state == State::Done))
}

async fn summary(engine: &Engine, id: &str) -> Result<SweepSummary> {
    engine
        .sweep_summary(id)
        .await?
        .ok_or_else(|| Error::Usage(format!("sweep {id} has gone from the journal")))
}

async fn follow(engine: &Engine, id: &str, output: Output) -> Result<SweepSummary> {
    let bar = if output.json { ProgressBar::hidden() } else { ProgressBar::new(0) };
    bar.set_style(
        ProgressStyle::with_template("{bar:24} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    let changes = engine.sweep_changes(id);
    loop {
        let sweep = summary(engine, id).await?;
        if sweep.state.is_final() {
            bar.finish_and_clear();
            return Ok(sweep);
        }
        if bar.is_hidden() && !output.json && bar.message() != sweep.reason {
            eprintln!("{}", sweep.reason);
        }
        bar.set_length(sweep.panes.len() as u64);
        bar.set_position(sweep.ended as u64);
        bar.set_message(sweep.reason);
        if !changes.wait(LOOK_AGAIN).await {
            engine.recover().await?;
        }
    }
}

fn choices_text(choices: &[Choice], kind: SweepKind) -> String {
    let rows = choices.iter().map(|Choice { pane, name, verdict, why, .. }| {
        let does =
            if *verdict == Verdict::Goes { kind.to_string() } else { format!("{verdict:?}").to_lowercase() };
        [pane.clone().unwrap_or("new".into()), name.clone(), does, why.clone()]
    });
    if choices.is_empty() {
        String::new()
    } else {
        format!("{}\n", table(["PANE", "AGENT", "PLAN", "WHY"], rows))
    }
}

pub fn heading(SweepSummary { id, kind, state, reason, armed_at, rule, .. }: &SweepSummary) -> String {
    let by = rule.as_ref().map(|rule| format!(" (rule {rule})")).unwrap_or_default();
    format!("{id}  {}  {kind} sweep{by}  {state}: {reason}", local_time(*armed_at, "%b %d %H:%M"))
}

pub fn text(sweep: &SweepSummary) -> String {
    let rows = sweep.panes.iter().map(|pane| {
        let or_dash = |text: Option<String>| text.unwrap_or("-".into());
        let state = or_dash(pane.state.map(|state| state.to_string()));
        [
            or_dash(pane.pane.clone()),
            pane.name.clone(),
            or_dash(pane.cycle.clone()),
            state,
            pane.reason.clone(),
        ]
    });
    format!("{}\n{}", table(["PANE", "AGENT", "CYCLE", "STATE", "REASON"], rows), heading(sweep))
}
