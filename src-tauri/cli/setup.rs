use clap::Args;
use selfcycle_engine::{Engine, Result};

use crate::output::{Exit, Output};

#[derive(Args)]
pub struct Setup {
    /// Undo it
    #[arg(long)]
    remove: bool,
}

impl Setup {
    pub async fn run(self, engine: &Engine, output: Output) -> Result<Exit> {
        let report = if self.remove {
            engine.remove_setup().await
        } else {
            engine.setup().await
        }?;
        output.show(&report, || {
            let left = report
                .not_ours
                .iter()
                .map(|file| format!("left {}, which is not ours", file.display()));
            let verdict = match (report.changes.is_empty(), self.remove) {
                (true, true) => "Nothing of ours was installed.",
                (true, false) => "Already installed; nothing changed.",
                (false, true) => "Removed.",
                (false, false) => {
                    "Installed. Running agents get the skills and the hook within seconds, \
                     or at their next refresh if they are older than 2.1.358."
                }
            };
            report
                .changes
                .iter()
                .cloned()
                .chain(left)
                .chain([verdict.into()])
                .collect::<Vec<_>>()
                .join("\n")
        });
        Ok(Exit::Ok)
    }
}
