//! The commands that act on many agents: `sweep`, `continue` and `restore`.

mod report;

use clap::Args;
use selfcycle_engine::api::calls::TerminalOptions;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::run::parking::Parked;
use selfcycle_engine::run::sweep::{Choice, Pick, SweepRequest};
use selfcycle_engine::{Result, SweepKind};
use serde_json::json;

use crate::change::ChangeFlags;
use crate::output::{Exit, Output};
use crate::pane::{self, ManyPanes};
use crate::parking::{self, Wanted, Woken};
use crate::progress::WaitFlags;
use crate::prompt::Prompt;
use crate::when::WhenArg;

pub use self::report::{heading, text};

#[derive(Args)]
pub struct RunFlags {
    /// Show what would happen to each agent and why, but arm nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub waiting: WaitFlags,
}

#[derive(Args)]
struct LiveAgents {
    #[command(flatten)]
    prompt: Prompt,
    #[command(flatten)]
    only: ManyPanes,
    /// Not this agent; may be given several times
    #[arg(long, value_name = "AGENT", add = pane::completer())]
    except: Vec<String>,
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    agents: LiveAgents,
    #[command(flatten)]
    flags: RunFlags,
    /// Only the agents that need a restart
    #[arg(long)]
    outdated: bool,
    /// What each restart waits for
    #[arg(long, value_enum, default_value = "safe")]
    when: WhenArg,
    /// Run this in each agent's folder just before its stop; if it fails, that agent is told instead
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Pause each agent that has work under way, and resume it from its checkpoint after its restart
    #[arg(long)]
    checkpoint: bool,
    /// Go on without this one thing, by the name that the refusal gave; may be given several times
    #[arg(long = "accept-loss", value_name = "NAME")]
    accepted_losses: Vec<String>,
    #[command(flatten)]
    change: ChangeFlags,
}

#[derive(Args)]
pub struct Continue {
    #[command(flatten)]
    agents: LiveAgents,
    #[command(flatten)]
    flags: RunFlags,
    /// Every agent that stopped on an API error
    #[arg(long, required_unless_present = "panes", conflicts_with = "panes")]
    all: bool,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    only: ManyPanes,
    /// Only this conversation, by its id or the start of that; may be given several times
    #[arg(long = "session", value_name = "ID")]
    sessions: Vec<String>,
    /// Stop offering to bring them back
    #[arg(long, conflicts_with_all = ["dry_run", "wait"])]
    forget: bool,
    /// Go on without this one thing, by the name that the refusal gave; may be given several times
    #[arg(long = "accept-loss", value_name = "NAME")]
    accepted_losses: Vec<String>,

    #[command(flatten)]
    flags: RunFlags,
}

pub fn pick(ids: Vec<String>) -> Pick {
    if ids.is_empty() {
        Pick::All
    } else {
        Pick::Named(ids)
    }
}

impl LiveAgents {
    async fn request(self, api: &Api, kind: SweepKind) -> Result<SweepRequest> {
        Ok(SweepRequest {
            prompt: self.prompt.read()?,
            pick: pick(pane::ids(api, self.only.panes).await?),
            except: pane::ids(api, api.without_unreachable(self.except).await?).await?,
            ..SweepRequest::new(kind)
        })
    }
}

impl RunFlags {
    pub async fn run(
        self,
        api: &Api,
        request: SweepRequest,
        options: TerminalOptions,
        output: Output,
    ) -> Result<Exit> {
        if !self.dry_run {
            return report::start(api, request, options, self.waiting, output).await;
        }
        let kind = request.kind;
        let choices = api
            .call(calls::PreviewSweepFromTerminal { request, options })
            .await?;
        output.show(
            &json!({ "armed": false, "dry_run": { "panes": choices } }),
            || {
                format!(
                    "{}Dry run: nothing was armed.",
                    report::choices_text(&choices, kind)
                )
            },
        );
        Ok(Exit::ok_if(!choices.iter().any(Choice::is_machine)))
    }
}

impl Sweep {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let options = TerminalOptions {
            check: self.check,
            change: self.change.read()?,
            ..TerminalOptions::default()
        };
        // A parked agent would otherwise wake without the change. It is never outdated.
        let mut woken = Woken::default();
        if !options.change.is_empty() && !self.flags.dry_run && !self.outdated {
            let LiveAgents { only, except, .. } = &self.agents;
            let wanted = Wanted {
                words: &only.panes,
                all: only.panes.is_empty().then_some(Parked::Any),
                except,
                change: options.change.clone(),
            };
            woken = parking::wake_first(api, wanted).await?;
        }
        let request = SweepRequest {
            outdated: self.outdated,
            when: self.when.into(),
            checkpoint: self.checkpoint,
            accepted_losses: self.accepted_losses,
            ..self.agents.request(api, SweepKind::Refresh).await?
        };
        Ok(woken.exit(self.flags.run(api, request, options, output).await?))
    }
}

impl Continue {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let request = self.agents.request(api, SweepKind::Continue).await?;
        self.flags
            .run(api, request, TerminalOptions::default(), output)
            .await
    }
}

impl Restore {
    pub async fn run(mut self, api: &Api, output: Output) -> Result<Exit> {
        for agent in pane::agents(api, &self.only.panes).await? {
            self.sessions.push(agent.session_id.to_string());
        }
        if !self.forget {
            let request = SweepRequest {
                pick: pick(self.sessions),
                accepted_losses: self.accepted_losses,
                ..SweepRequest::new(SweepKind::Restore)
            };
            return self
                .flags
                .run(api, request, TerminalOptions::default(), output)
                .await;
        }
        let sessions = (!self.sessions.is_empty()).then_some(self.sessions);
        let count = api.call(calls::ForgetLost { sessions }).await?;
        output.show(&json!({ "forgotten": count }), || {
            format!("{count} forgotten. Their conversations are still on disk.")
        });
        Ok(Exit::Ok)
    }
}
