//! `doctor`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::service::doctor::{Check, Report};

use crate::output::{Exit, Output};
use crate::status;

#[derive(Args)]
pub struct Doctor {
    /// Instead, try what we assume of this system, and each cmux call in a scratch workspace, and print a report fit for a bug tracker
    #[arg(long)]
    probe: bool,
    /// Instead, send a trial alert, to the app and to the command in the config
    #[arg(long, conflicts_with = "probe")]
    alert: bool,
}

impl Doctor {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let report = if self.probe {
            api.call(calls::Probe {}).await?
        } else if self.alert {
            api.call(calls::TryAlert {}).await?
        } else {
            api.call(calls::Doctor {}).await?
        };
        output.show(&report, || {
            let mut lines = check_lines(&report);
            if !self.probe && !self.alert {
                lines.extend(recovery_lines(&report));
            }
            lines.join("\n")
        });
        Ok(if report.has_bad_config {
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
    let line = |check: &Check| {
        let verdict = if check.ok { "ok" } else { "FAIL" };
        format!("{verdict:4} {:width$} {}", check.name, check.detail)
    };
    report.checks.iter().map(line).collect()
}

fn recovery_lines(report: &Report) -> Vec<String> {
    if report.cycles.is_empty() {
        return vec!["No cycle had lost its watchdog.".into()];
    }
    let mut lines = vec!["These cycles had lost their watchdog:".into()];
    lines.extend(
        report
            .cycles
            .iter()
            .map(|cycle| format!("  {}", status::heading(cycle))),
    );
    lines
}
