//! The commands that arm a cycle: `refresh`, `compact`, `handoff`, `pause`, `resume` and `park`.

pub mod report;

use clap::Args;
use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::arm::ArmRequest;
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::run::sweep::SweepRequest;
use selfcycle_engine::{CycleMode, Error, Result, SweepKind};

use crate::change::ChangeFlags;
use crate::output::{Exit, Output};
use crate::pane::{self, ManyPanes, OnePane};
use crate::parking::{self, Wanted, Woken};
use crate::progress::WaitFlags;
use crate::prompt::Prompt;
use crate::sweep::{self, RunFlags};
use crate::when::WhenArg;

#[derive(Args)]
pub struct Refresh {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    agent: OnePane,
    #[command(flatten)]
    waiting: WaitFlags,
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
    #[command(flatten)]
    change: ChangeFlags,
}

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    agent: OnePane,
    #[command(flatten)]
    waiting: WaitFlags,
    /// What the summary should keep
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    focus: Option<String>,
}

#[derive(Args)]
pub struct Handoff {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    agent: OnePane,
    #[command(flatten)]
    flags: RunFlags,
    /// Return to the conversation that the agent's last hand-off left
    #[arg(long)]
    back: bool,
}

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    scope: OneOrMany,
    /// Ask for a checkpoint even if the agent is idle, which costs it a turn
    #[arg(long)]
    checkpoint: bool,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    scope: OneOrMany,
    /// Go on from this checkpoint, even if later work has overtaken it
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    checkpoint: Option<String>,
}

#[derive(Args)]
pub struct Park {
    #[command(flatten)]
    scope: OneOrMany,
}

#[derive(Args)]
struct OneOrMany {
    #[command(flatten)]
    agents: ManyPanes,
    /// Every agent that needs it
    #[arg(long, conflicts_with = "panes")]
    all: bool,
    /// With --all, not this agent; may be given several times
    #[arg(long, value_name = "AGENT", requires = "all", conflicts_with = "panes", add = pane::completer())]
    except: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

/// `word` is what was given to `--pane`.
async fn request(api: &Api, mode: CycleMode, word: Option<&str>) -> Result<ArmRequest> {
    let target = pane::target(api, word).await?;
    Ok(ArmRequest {
        agent: target.agent,
        ..ArmRequest::new(mode, target.pane)
    })
}

async fn arm(
    api: &Api,
    request: ArmRequest,
    mut options: TerminalOptions,
    waiting: WaitFlags,
    output: Output,
) -> Result<Exit> {
    options.will_wait = waiting.wait;
    let armed = api
        .call(calls::ArmFromTerminal { request, options })
        .await?;
    report::show_armed(api, &armed, &armed, waiting, output).await
}

impl Refresh {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let options = TerminalOptions {
            check: self.check,
            change: self.change.read()?,
            ..TerminalOptions::default()
        };
        // In its own pane, the refresh itself brings a parked agent back.
        if let (Some(word), false) = (&self.agent.pane, self.dry_run)
            && !api
                .only_for(self.agent.pane.as_slice())?
                .call(calls::ParkedAgents { which: Parked::Any })
                .await?
                .is_empty()
            && pane::pick_one(api, word).await?.pane().is_err()
        {
            let wanted = Wanted {
                words: self.agent.pane.as_slice(),
                change: options.change.clone(),
                ..Wanted::default()
            };
            parking::wake_first(api, wanted).await?;
        }
        let request = ArmRequest {
            prompt: self.prompt.read()?,
            when: self.when.into(),
            trust_binding: self.trust_binding,
            checkpoint: self.checkpoint,
            accepted_losses: self.accepted_losses,
            ..request(api, CycleMode::Refresh, self.agent.pane.as_deref()).await?
        };
        if self.dry_run {
            return report::show_dry_run(api, request, options, output).await;
        }
        arm(api, request, options, self.waiting, output).await
    }
}

impl Compact {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let wanted = Wanted {
            words: self.agent.pane.as_slice(),
            ..Wanted::default()
        };
        parking::wake_first(api, wanted).await?;
        let request = ArmRequest {
            prompt: self.prompt.read()?,
            focus: self.focus,
            ..request(api, CycleMode::Compact, self.agent.pane.as_deref()).await?
        };
        arm(
            api,
            request,
            TerminalOptions::default(),
            self.waiting,
            output,
        )
        .await
    }
}

impl Handoff {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        if !self.flags.dry_run {
            let wanted = Wanted {
                words: self.agent.pane.as_slice(),
                ..Wanted::default()
            };
            parking::wake_first(api, wanted).await?;
        }
        let request = ArmRequest {
            prompt: self.prompt.read()?,
            ..request(api, CycleMode::Handoff, self.agent.pane.as_deref()).await?
        };
        let options = TerminalOptions {
            goes_back: self.back,
            ..TerminalOptions::default()
        };
        if self.flags.dry_run {
            return report::show_dry_run(api, request, options, output).await;
        }
        arm(api, request, options, self.flags.waiting, output).await
    }
}

impl Pause {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = ArmRequest {
            checkpoint: self.checkpoint,
            ..ArmRequest::new(CycleMode::Pause, None)
        };
        self.scope.run(SweepKind::Pause, request, api, output).await
    }
}

impl Resume {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        if self.checkpoint.is_some() && self.scope.agents.panes.len() > 1 {
            return Err(Error::Usage(
                "a checkpoint is one agent's; name only that agent".into(),
            ));
        }
        let request = ArmRequest {
            prompt: self.prompt.read()?,
            checkpoint_id: self.checkpoint,
            ..ArmRequest::new(CycleMode::Resume, None)
        };
        self.scope
            .run(SweepKind::Resume, request, api, output)
            .await
    }
}

impl Park {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = ArmRequest::new(CycleMode::Park, None);
        self.scope.run(SweepKind::Park, request, api, output).await
    }
}

impl OneOrMany {
    /// The `request` names no pane yet.
    async fn run(
        mut self,
        kind: SweepKind,
        request: ArmRequest,
        api: &Api,
        output: Output,
    ) -> Result<Exit> {
        self.except = api.without_unreachable(self.except).await?;
        let words = self.agents.panes;
        let mut woken = Woken::default();
        if kind == SweepKind::Resume && !self.flags.dry_run {
            let wanted = Wanted {
                words: &words,
                all: self.all.then_some(Parked::Paused),
                except: &self.except,
                ..Wanted::default()
            };
            woken = parking::wake_first(api, wanted).await?;
        }
        if self.all || words.len() > 1 {
            let request = SweepRequest {
                prompt: request.prompt,
                checkpoint: request.checkpoint,
                pick: sweep::pick(pane::ids(api, words).await?),
                except: pane::ids(api, self.except).await?,
                ..SweepRequest::new(kind)
            };
            let options = TerminalOptions::default();
            return Ok(woken.exit(self.flags.run(api, request, options, output).await?));
        }
        let target = pane::target(api, words.first().map(String::as_str)).await?;
        let request = ArmRequest {
            pane: target.pane,
            agent: target.agent,
            ..request
        };
        if self.flags.dry_run {
            return report::show_dry_run(api, request, TerminalOptions::default(), output).await;
        }
        arm(
            api,
            request,
            TerminalOptions::default(),
            self.flags.waiting,
            output,
        )
        .await
    }
}
