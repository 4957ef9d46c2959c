use selfcycle_engine::{Engine, Report, Result};

use crate::output::{Exit, Output};
use crate::status;

pub async fn run(engine: &Engine, output: Output) -> Result<Exit> {
    let report = engine.doctor().await?;
    output.show(&report, || text(&report));
    let bad_config = report.checks.iter().any(|check| check.name == "config" && !check.ok);
    Ok(if bad_config { Exit::Usage } else { Exit::ok_if(report.ok) })
}

fn text(report: &Report) -> String {
    let checks = report.checks.iter();
    let mut lines: Vec<_> = checks
        .map(|check| format!("{:4} {:8} {}", if check.ok { "ok" } else { "FAIL" }, check.name, check.detail))
        .collect();
    lines.push(match report.cycles.len() {
        0 => "No cycle had lost its watchdog.".into(),
        _ => "These cycles had lost their watchdog:".into(),
    });
    lines.extend(report.cycles.iter().map(|cycle| format!("  {}", status::heading(cycle))));
    lines.join("\n")
}
