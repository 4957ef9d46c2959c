//! Finishing orphaned cycles, and checking the installation.

use std::env::consts;
use std::time::{Duration, Instant};

use selfcycle_cycle::CycleState;
use selfcycle_mux as mux;
use selfcycle_system::process::login;
use selfcycle_system::redact::Redactor;
use serde::Serialize;

use crate::{CycleSummary, Engine, Result, SetupState};

/// How long to watch a revived cycle run before reporting it as it stands.
const WATCH_FOR: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize)]
pub struct Report {
    pub ok: bool,
    pub checks: Vec<Check>,
    /// The cycles whose watchdog had died, as they now stand.
    pub cycles: Vec<CycleSummary>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub detail: String,
}

impl Check {
    fn new(name: &'static str, finding: Result<String, String>) -> Check {
        Check {
            name,
            ok: finding.is_ok(),
            detail: finding.unwrap_or_else(|problem| problem),
        }
    }
}

impl Engine {
    pub async fn doctor(&self) -> Result<Report> {
        let mut cycles = Vec::new();
        if let Some(news) = self.renewal.clone().or(self.journal.examine().await?) {
            return Ok(Report {
                ok: false,
                checks: vec![Check::new("journal", Err(news))],
                cycles,
            });
        }
        let deadline = Instant::now() + WATCH_FOR;
        for id in self.recover().await? {
            cycles.push(self.once_settled(&id, deadline).await?);
        }
        if let Ok(config) = self.config() {
            self.prune(&config).await?;
        }
        let checks = self.checks().await?;
        Ok(Report {
            ok: checks.iter().all(|check| check.ok),
            checks,
            cycles,
        })
    }

    /// Tries each cmux call that we depend on. The report is fit to publish.
    pub async fn probe(&self) -> Report {
        let mut redactor = Redactor::default();
        redactor.learn(&mux::credentials(), &[]);
        let home = std::env::var("HOME").ok().filter(|home| home.len() > 1);
        let shown = |text: String| {
            redactor.redact(&home.iter().fold(text, |text, home| text.replace(home, "~")))
        };
        let ours = format!(
            "{} on {} {}",
            env!("CARGO_PKG_VERSION"),
            consts::OS,
            consts::ARCH
        );
        let shell = login::environment().map(|env| format!("gives {} variables", env.len()));
        let findings = [("selfcycle", Ok(ours)), ("login shell", shell)].into_iter();
        let findings = findings.chain(mux::probe(tokio::signal::ctrl_c()).await);
        let checks: Vec<_> = findings
            .map(|(name, found)| Check::new(name, found.map(shown).map_err(shown)))
            .collect();
        Report {
            ok: checks.iter().all(|check| check.ok),
            checks,
            cycles: Vec::new(),
        }
    }

    /// The cycle once it has ended, or has come to rest on something that we cannot hurry.
    async fn once_settled(&self, id: &str, deadline: Instant) -> Result<CycleSummary> {
        // A hold that is only a moment's settling ends within 0.3 s.
        const AT_REST: Duration = Duration::from_secs(1);
        let (changes, mut last_running) = (self.changes(), Instant::now());
        loop {
            let cycle = self.cycle(id).await?;
            if cycle.state == CycleState::Running {
                last_running = Instant::now();
            }
            if cycle.state.is_final()
                || last_running.elapsed() >= AT_REST
                || Instant::now() >= deadline
            {
                return Ok(cycle);
            }
            changes.wait(LOOK_AGAIN).await;
        }
    }

    async fn checks(&self) -> Result<Vec<Check>> {
        let file = self.paths.config.display();
        let config = self.config().map_err(|error| error.to_string()).map(|_| {
            if self.paths.config.exists() {
                file.to_string()
            } else {
                format!("defaults; no file at {file}")
            }
        });
        let on_path = which::which("selfcycle").map_or_else(
            |_| {
                format!(
                    "{} is not on PATH, so agents must call it by that path",
                    self.program.display()
                )
            },
            |found| found.display().to_string(),
        );
        let plugin = match self.setup_state()? {
            SetupState::Missing => {
                "not installed; `selfcycle setup` gives agents their skills, and `message` its hook"
            }
            SetupState::Outdated => {
                "installed by another copy or version of Selfcycle; `selfcycle setup` renews it"
            }
            SetupState::Current => "installed",
        };
        let mut checks = vec![
            Check::new("config", config),
            Check::new("journal", Ok(self.paths.journal().display().to_string())),
            Check::new("program", Ok(on_path)),
            Check::new("plugin", Ok(plugin.into())),
        ];
        checks.extend(
            mux::installed()
                .await
                .into_iter()
                .map(|(name, version)| Check::new(name, version)),
        );

        let fleet = self.list().await;
        let agents: Vec<_> = fleet
            .panes
            .iter()
            .filter(|pane| pane.agent.is_some())
            .collect();
        let ready = agents.iter().filter(|pane| pane.refusal.is_none()).count();
        let counts = format!(
            "{} in all, {} with an agent, {ready} ready to refresh",
            fleet.panes.len(),
            agents.len()
        );
        checks.push(Check::new(
            "panes",
            if fleet.problems.is_empty() {
                Ok(counts)
            } else {
                Err(fleet.problems.join("; "))
            },
        ));
        Ok(checks)
    }
}
