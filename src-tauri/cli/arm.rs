//! The commands that arm a cycle.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use selfcycle_engine::{
    Armed, Config, CycleSummary, Engine, Mode, Rehearsal, Request, Result, State, SweepKind, SweepRequest,
    When, prompt,
};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::sweep;

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Common {
    /// The agent's next prompt; put `--` before one that starts with a dash
    prompt: Option<String>,
    /// Read the prompt from a file, or from standard input for `-` (up to 100 KB)
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
struct Target {
    /// The pane, as `list` shows it; inside an agent, its own by default
    #[arg(long, value_name = "ID")]
    pane: Option<String>,
    /// Show progress until the cycle ends, and exit 0 only if it is done
    #[arg(long)]
    wait: bool,
}

#[derive(Args)]
pub struct Refresh {
    #[command(flatten)]
    common: Common,
    /// What to wait for before the restart
    #[arg(long, value_enum, default_value = "safe")]
    when: WhenArg,
    /// Run this in the agent's folder just before the stop; if it fails, the agent is told instead
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Pause the agent first, and resume it from its checkpoint after the restart
    #[arg(long)]
    checkpoint: bool,
    /// With no agent in the pane, use cmux's resume binding even if no agent's hook wrote it
    #[arg(long)]
    trust_binding: bool,
    /// Make every check and show the plan, but arm nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    target: Target,
    /// Every agent that has begun work and is not paused
    #[arg(long, conflicts_with = "pane")]
    all: bool,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    common: Common,
    /// Every paused agent
    #[arg(long, conflicts_with = "pane")]
    all: bool,
}

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    common: Common,
    /// What the summary should keep
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum WhenArg {
    /// Drafts, dialogs, turns, background tasks and the pane's other jobs
    Safe,
    /// Drafts, dialogs and turns; tasks and jobs are killed
    TurnEnd,
    /// Nothing
    Now,
}

impl Target {
    fn request(self, mode: Mode) -> Request {
        Request { wait: self.wait, ..Request::new(mode, self.pane) }
    }
}

impl Common {
    fn request(self, mode: Mode) -> Result<Request> {
        let prompt = self.prompt_file.as_deref().map(prompt::read).transpose()?.or(self.prompt);
        Ok(Request { prompt, ..self.target.request(mode) })
    }

    pub async fn run(self, mode: Mode, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm(engine, config, &self.request(mode)?, output).await
    }
}

impl Refresh {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let when = match self.when {
            WhenArg::Safe => When::Safe,
            WhenArg::TurnEnd => When::TurnEnd,
            WhenArg::Now => When::Now,
        };
        let request = Request {
            when,
            trust_binding: self.trust_binding,
            check: self.check,
            checkpoint: self.checkpoint,
            ..self.common.request(Mode::Refresh)?
        };
        if !self.dry_run {
            return arm(engine, config, &request, output).await;
        }
        let rehearsal = engine.rehearse(config, &request).await?;
        output.show(&json!({ "armed": false, "dry_run": rehearsal }), || rehearsal_text(&rehearsal));
        Ok(Exit::Ok)
    }
}

impl Pause {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm_one_or_all(
            engine,
            config,
            self.target.request(Mode::Pause),
            self.all.then_some(SweepKind::Pause),
            output,
        )
        .await
    }
}

impl Resume {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm_one_or_all(
            engine,
            config,
            self.common.request(Mode::Resume)?,
            self.all.then_some(SweepKind::Resume),
            output,
        )
        .await
    }
}

async fn arm_one_or_all(
    engine: &Engine,
    config: &Config,
    request: Request,
    all: Option<SweepKind>,
    output: Output,
) -> Result<Exit> {
    let Some(kind) = all else { return arm(engine, config, &request, output).await };
    let request = SweepRequest { prompt: request.prompt, wait: request.wait, ..SweepRequest::new(kind) };
    sweep::start(engine, config, &request, output).await
}

impl Compact {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm(engine, config, &Request { focus: self.focus, ..self.common.request(Mode::Compact)? }, output)
            .await
    }
}

async fn arm(engine: &Engine, config: &Config, request: &Request, output: Output) -> Result<Exit> {
    let armed = engine.arm(config, request).await?;
    let mut report = json!(armed);
    report["armed"] = true.into();
    // JSON is one document, so with --wait it comes at the end.
    if !(output.json && request.wait) {
        output.show(&report, || armed_text(&armed));
    }
    if !request.wait {
        return Ok(Exit::Ok);
    }
    let ended = tokio::select! {
        ended = follow(engine, &armed.cycle, output) => ended?,
        _ = tokio::signal::ctrl_c() => {
            eprintln!("\nThe cycle goes on. To cancel it, run `selfcycle abort {}`.", armed.cycle);
            engine.cycle(&armed.cycle).await?
        }
    };
    (report["state"], report["reason"]) = (json!(ended.state), json!(ended.reason));
    report["submitted_by"] = json!(ended.submitted_by);
    report["compaction"] = json!(ended.compaction);
    output.show(&report, || format!("{}: {}", ended.state, ended.reason));
    Ok(Exit::ok_if(ended.state == State::Done))
}

async fn follow(engine: &Engine, id: &str, output: Output) -> Result<CycleSummary> {
    let spinner = if output.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
    spinner.enable_steady_tick(Duration::from_millis(120));
    let changes = engine.changes();
    loop {
        let cycle = engine.cycle(id).await?;
        if cycle.state.is_final() {
            spinner.finish_and_clear();
            return Ok(cycle);
        }
        let step = format!("{}: {}", cycle.state, cycle.reason);
        if spinner.is_hidden() && !output.json && spinner.message() != step {
            eprintln!("{step}");
        }
        spinner.set_message(step);
        changes.wait(LOOK_AGAIN).await;
        if cycle.watchdog_pid.is_none() {
            tokio::time::sleep(LOOK_AGAIN).await;
            engine.recover().await?;
        }
    }
}

fn armed_text(armed: &Armed) -> String {
    let Armed { mode, cycle, pane, waiting_for, own_pane } = armed;
    let advice = if *own_pane { " End your turn now, and start nothing new." } else { "" };
    format!("SELFCYCLE_ARMED mode={mode} cycle={cycle} pane={pane}\nWaiting for {waiting_for}.{advice}")
}

fn rehearsal_text(rehearsal: &Rehearsal) -> String {
    let Rehearsal { pane, binding, installed, prompt_bytes, waiting_for, .. } = rehearsal;
    let prompt = if *prompt_bytes == 0 { "none".into() } else { format!("{prompt_bytes} bytes") };
    let stale = rehearsal.tracked.as_ref().filter(|tracked| tracked.stale).map(|tracked| {
        format!(
            "\n  not used      cmux's stale binding to {}",
            tracked.session_id.as_deref().unwrap_or("nothing")
        )
    });
    format!(
        "Dry run: {pane} can be refreshed. Nothing was armed.\n  \
         conversation  {}\n  folder        {}\n  command       {}\n  installed     {}\n  \
         prompt        {prompt}\n  waits for     {waiting_for}{}",
        binding.session_id,
        binding.cwd,
        binding.command.as_deref().unwrap_or("-"),
        installed.as_deref().unwrap_or("-"),
        stale.unwrap_or_default(),
    )
}
