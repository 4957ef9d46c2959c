//! The commands that arm a cycle.

mod report;

use clap::{Args, ValueEnum};
use selfcycle_engine::{Config, CycleMode, Engine, Request, Result, SweepKind, SweepRequest, When};
use serde_json::json;

use self::report::{arm, rehearsal_text};
use crate::output::{Exit, Output};
use crate::prompt::Prompt;
use crate::sweep;

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    prompt: Prompt,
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
    fn request(self, mode: CycleMode) -> Request {
        Request {
            wait: self.wait,
            ..Request::new(mode, self.pane)
        }
    }
}

impl Common {
    fn request(self, mode: CycleMode) -> Result<Request> {
        Ok(Request {
            prompt: self.prompt.read()?,
            ..self.target.request(mode)
        })
    }

    pub async fn run(
        self,
        mode: CycleMode,
        engine: &Engine,
        config: &Config,
        output: Output,
    ) -> Result<Exit> {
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
            ..self.common.request(CycleMode::Refresh)?
        };
        if !self.dry_run {
            return arm(engine, config, &request, output).await;
        }
        let dry_run = engine.rehearse(config, &request).await?;
        output.show(&json!({ "armed": false, "dry_run": dry_run }), || {
            rehearsal_text(&dry_run)
        });
        Ok(Exit::Ok)
    }
}

impl Pause {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm_one_or_all(
            engine,
            config,
            self.target.request(CycleMode::Pause),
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
            self.common.request(CycleMode::Resume)?,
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
    let Some(kind) = all else {
        return arm(engine, config, &request, output).await;
    };
    let request = SweepRequest {
        prompt: request.prompt,
        wait: request.wait,
        ..SweepRequest::new(kind)
    };
    sweep::start(engine, config, &request, output).await
}

impl Compact {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        arm(
            engine,
            config,
            &Request {
                focus: self.focus,
                ..self.common.request(CycleMode::Compact)?
            },
            output,
        )
        .await
    }
}
