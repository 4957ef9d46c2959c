use clap::Args;
use selfcycle_engine::{Engine, Report, Result};

use crate::output::{Exit, Output};
use crate::status;

#[derive(Args)]
pub struct Doctor {
    /// Instead, try each cmux call in a scratch workspace, and print a report fit for a bug tracker
    #[arg(long)]
    probe: bool,
}

impl Doctor {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let report = if self.probe {
            engine.probe().await
        } else {
            engine.doctor().await?
        };
        let recovery = (!self.probe)
            .then(|| recovery_lines(&report))
            .into_iter()
            .flatten();
        output.show(&report, || {
            check_lines(&report)
                .into_iter()
                .chain(recovery)
                .collect::<Vec<_>>()
                .join("\n")
        });
        let bad_config = report
            .checks
            .iter()
            .any(|check| check.name == "config" && !check.ok);
        Ok(if bad_config {
            Exit::Usage
        } else {
            Exit::ok_if(report.ok)
        })
    }
}

fn check_lines(report: &Report) -> Vec<String> {
    let width = report
        .checks
        .iter()
        .map(|check| check.name.len() + 1)
        .max()
        .unwrap_or_default();
    let checks = report.checks.iter();
    checks
        .map(|check| {
            format!(
                "{:4} {:width$} {}",
                if check.ok { "ok" } else { "FAIL" },
                check.name,
                check.detail
            )
        })
        .collect()
}

fn recovery_lines(report: &Report) -> Vec<String> {
    let heading = match report.cycles.len() {
        0 => "No cycle had lost its watchdog.",
        _ => "These cycles had lost their watchdog:",
    };
    let cycles = report
        .cycles
        .iter()
        .map(|cycle| format!("  {}", status::heading(cycle)));
    std::iter::once(heading.into()).chain(cycles).collect()
}
