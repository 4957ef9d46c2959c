//! The commands that arm a cycle: `refresh`, `send`, `compact`, `pause` and `resume`.

mod report;

use clap::{Args, ValueEnum};
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::ArmRequest;
use selfcycle_engine::run::sweep::SweepRequest;
use selfcycle_engine::{CycleMode, Result, SweepKind, When};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::prompt::Prompt;
use crate::sweep;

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
    prompt: Prompt,
    #[command(flatten)]
    target: Target,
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
    /// Go on without this one thing, by the name that the refusal gave; may be given several times
    #[arg(long = "accept-loss", value_name = "NAME")]
    accepted_losses: Vec<String>,
    /// Make every check and show the plan, but arm nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum WhenArg {
    /// Drafts, dialogs, turns, and all other work: tasks, jobs, wake-ups, goals and teammates
    Safe,
    /// Drafts, dialogs and turns; other work is ended, and the agent is told
    TurnEnd,
    /// Nothing
    Now,
}

#[derive(Args)]
pub struct Send {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    target: Target,
    /// What the summary should keep
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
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
    prompt: Prompt,
    #[command(flatten)]
    target: Target,
    /// Every paused agent
    #[arg(long, conflicts_with = "pane")]
    all: bool,
}

impl Target {
    fn request(&self, mode: CycleMode, prompt: Option<String>) -> ArmRequest {
        ArmRequest {
            prompt,
            ..ArmRequest::new(mode, self.pane.clone())
        }
    }

    async fn arm(
        &self,
        api: &Api,
        request: ArmRequest,
        check: Option<String>,
        output: Output,
    ) -> Result<Exit> {
        let armed = api
            .call(calls::ArmWithCheck {
                request,
                check,
                will_wait: self.wait,
            })
            .await?;
        report::show_armed(api, armed, self.wait, output).await
    }
}

impl Refresh {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = ArmRequest {
            when: match self.when {
                WhenArg::Safe => When::Safe,
                WhenArg::TurnEnd => When::TurnEnd,
                WhenArg::Now => When::Now,
            },
            trust_binding: self.trust_binding,
            checkpoint: self.checkpoint,
            accepted_losses: self.accepted_losses,
            ..self.target.request(CycleMode::Refresh, self.prompt.read()?)
        };
        if !self.dry_run {
            return self.target.arm(api, request, self.check, output).await;
        }
        let dry_run = api.call(calls::PreviewArm { request }).await?;
        output.show(&json!({ "armed": false, "dry_run": dry_run }), || {
            report::dry_run_text(&dry_run)
        });
        Ok(Exit::Ok)
    }
}

impl Send {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = self.target.request(CycleMode::Send, self.prompt.read()?);
        self.target.arm(api, request, None, output).await
    }
}

impl Compact {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = ArmRequest {
            focus: self.focus,
            ..self.target.request(CycleMode::Compact, self.prompt.read()?)
        };
        self.target.arm(api, request, None, output).await
    }
}

impl Pause {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        if self.all {
            return sweep::start(
                api,
                SweepRequest::new(SweepKind::Pause),
                self.target.wait,
                output,
            )
            .await;
        }
        self.target
            .arm(
                api,
                self.target.request(CycleMode::Pause, None),
                None,
                output,
            )
            .await
    }
}

impl Resume {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let prompt = self.prompt.read()?;
        if self.all {
            let request = SweepRequest {
                prompt,
                ..SweepRequest::new(SweepKind::Resume)
            };
            return sweep::start(api, request, self.target.wait, output).await;
        }
        self.target
            .arm(
                api,
                self.target.request(CycleMode::Resume, prompt),
                None,
                output,
            )
            .await
    }
}
