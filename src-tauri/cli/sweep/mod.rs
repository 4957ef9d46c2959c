//! The commands that act on many agents.

mod report;

use clap::Args;
use selfcycle_engine::{Config, Engine, Result, SweepKind, SweepRequest};
use serde_json::json;

use self::report::choices_text;
pub use self::report::{heading, start, text};
use crate::output::{Exit, Output};
use crate::prompt::Prompt;

#[derive(Args)]
pub struct RunFlags {
    /// Show what would happen to each agent and why, but arm nothing
    #[arg(long)]
    dry_run: bool,
    /// Show progress until the end, and exit 0 only if every agent ended well
    #[arg(long)]
    wait: bool,
}

#[derive(Args)]
pub struct Many {
    #[command(flatten)]
    prompt: Prompt,
    /// Only this pane; may be given several times
    #[arg(long = "pane", value_name = "ID")]
    panes: Vec<String>,
    #[command(flatten)]
    manner: RunFlags,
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
    manner: RunFlags,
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
        let prompt = self.prompt.read()?;
        self.manner
            .run(
                SweepRequest {
                    prompt,
                    panes: picked(self.panes),
                    ..request
                },
                engine,
                config,
                output,
            )
            .await
    }
}

impl Sweep {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let request = SweepRequest {
            outdated: self.outdated,
            ..SweepRequest::new(SweepKind::Refresh)
        };
        self.many.run(request, engine, config, output).await
    }
}

impl Continue {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        self.many
            .run(
                SweepRequest::new(SweepKind::Continue),
                engine,
                config,
                output,
            )
            .await
    }
}

impl Restore {
    pub async fn run(self, engine: &Engine, config: &Config, output: Output) -> Result<Exit> {
        let panes = picked(self.sessions);
        if !self.forget {
            return self
                .manner
                .run(
                    SweepRequest {
                        panes,
                        ..SweepRequest::new(SweepKind::Restore)
                    },
                    engine,
                    config,
                    output,
                )
                .await;
        }
        let count = engine.forget_lost(panes.as_deref()).await?;
        output.show(&json!({ "forgotten": count }), || {
            format!("{count} forgotten. Their conversations are still on disk.")
        });
        Ok(Exit::Ok)
    }
}

impl RunFlags {
    async fn run(
        self,
        request: SweepRequest,
        engine: &Engine,
        config: &Config,
        output: Output,
    ) -> Result<Exit> {
        if !self.dry_run {
            return start(
                engine,
                config,
                &SweepRequest {
                    wait: self.wait,
                    ..request
                },
                output,
            )
            .await;
        }
        let choices = engine.choose(&request).await?;
        output.show(
            &json!({ "armed": false, "dry_run": { "panes": choices } }),
            || {
                format!(
                    "{}Dry run: nothing was armed.",
                    choices_text(&choices, request.kind)
                )
            },
        );
        Ok(Exit::Ok)
    }
}
