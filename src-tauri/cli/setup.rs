//! `setup`.

use clap::Args;
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::service::setup::SetupReport;

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Setup {
    /// Undo it
    #[arg(long)]
    remove: bool,
}

impl Setup {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let report = if self.remove {
            api.call(calls::RemovePlugin {}).await?
        } else {
            api.call(calls::InstallPlugin {}).await?
        };
        output.show(&report, || self.text(&report));
        Ok(Exit::Ok)
    }

    fn text(&self, report: &SetupReport) -> String {
        let mut lines = report.changes.clone();
        lines.extend(
            report
                .not_ours
                .iter()
                .map(|file| format!("left {}, which is not ours", file.display())),
        );
        let verdict = match (self.remove, report.changes.is_empty()) {
            (true, true) => "Nothing of ours was installed.",
            (true, false) => "Removed.",
            (false, true) => "Already installed; nothing changed.",
            (false, false) => &format!("Installed. {}", report.advice.join("\n")),
        };
        lines.push(verdict.into());
        lines.join("\n")
    }
}
