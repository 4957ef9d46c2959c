//! The commands that arm a cycle: `refresh`, `send`, `compact`, `pause` and `resume`.

mod report;

use clap::Args;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::ArmRequest;
use selfcycle_engine::run::sweep::SweepRequest;
use selfcycle_engine::{CycleMode, Result, SweepKind};
use serde_json::json;

use crate::output::{Exit, Output};
use crate::prompt::Prompt;
use crate::sweep::RunFlags;
use crate::when::WhenArg;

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
    #[command(flatten)]
    scope: OneOrAll,
    /// Ask for a checkpoint even if the agent is idle, which costs it a turn
    #[arg(long)]
    checkpoint: bool,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    scope: OneOrAll,
    /// Go on from this checkpoint, even if later work has overtaken it
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    checkpoint: Option<String>,
}

#[derive(Args)]
struct OneOrAll {
    /// Every agent that needs it
    #[arg(long, conflicts_with = "pane")]
    all: bool,
    /// With --all, not this pane; may be given several times
    #[arg(long, value_name = "ID", requires = "all", conflicts_with = "pane")]
    except: Vec<String>,
    /// Make every check and show the plan, but arm nothing
    #[arg(long)]
    dry_run: bool,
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
            when: self.when.into(),
            trust_binding: self.trust_binding,
            checkpoint: self.checkpoint,
            accepted_losses: self.accepted_losses,
            ..self.target.request(CycleMode::Refresh, self.prompt.read()?)
        };
        if !self.dry_run {
            return self.target.arm(api, request, self.check, output).await;
        }
        show_dry_run(api, request, output).await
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
        let request = ArmRequest {
            checkpoint: self.checkpoint,
            ..self.target.request(CycleMode::Pause, None)
        };
        self.scope
            .run(SweepKind::Pause, &self.target, request, api, output)
            .await
    }
}

impl Resume {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = ArmRequest {
            checkpoint_id: self.checkpoint,
            ..self.target.request(CycleMode::Resume, self.prompt.read()?)
        };
        self.scope
            .run(SweepKind::Resume, &self.target, request, api, output)
            .await
    }
}

impl OneOrAll {
    async fn run(
        self,
        kind: SweepKind,
        target: &Target,
        request: ArmRequest,
        api: &Api,
        output: Output,
    ) -> Result<Exit> {
        if self.all {
            let request = SweepRequest {
                prompt: request.prompt,
                checkpoint: request.checkpoint,
                except: self.except,
                ..SweepRequest::new(kind)
            };
            RunFlags {
                dry_run: self.dry_run,
                wait: target.wait,
            }
            .run(api, request, None, output)
            .await
        } else if self.dry_run {
            show_dry_run(api, request, output).await
        } else {
            target.arm(api, request, None, output).await
        }
    }
}

async fn show_dry_run(api: &Api, request: ArmRequest, output: Output) -> Result<Exit> {
    let dry_run = api.call(calls::PreviewArm { request }).await?;
    output.show(&json!({ "armed": false, "dry_run": dry_run }), || {
        report::dry_run_text(&dry_run)
    });
    Ok(Exit::Ok)
}
