//! Going back to the program that the agent was running, when the installed program does not start.

use std::path::PathBuf;

use selfcycle_agent::Launch;
use selfcycle_cycle::Rollback;
use selfcycle_store::programs;

use super::start::Starter;

impl Starter {
    /// Has the next start run the old program. Returns its version, or `None` if there is none to run.
    pub(super) async fn roll_back(&mut self, why: &str) -> Option<String> {
        if self.record.rollback.is_some() {
            return None;
        }
        self.unwrapped_program = Some(self.find_previous_program().await?);
        let version = self.description.previous_program.as_ref()?.version.clone();
        self.record.rollback = Some(Rollback {
            version: version.clone(),
            why: self.redactor.redact(why),
        });
        Some(version)
    }

    /// A file may have been replaced since we saw it, so each is asked for its version.
    pub(super) async fn find_previous_program(&self) -> Option<PathBuf> {
        let previous = self.description.previous_program.as_ref()?;
        let kind = self.plan.binding.kind;
        let launch = self.plan_launch().ok()?;
        let kept = programs::kept_file(&self.paths, kind, &previous.version);
        for program in [kept, previous.file.clone()] {
            let candidate = Launch {
                program,
                ..launch.clone()
            };
            let line = candidate.probe().await.unwrap_or_default();
            if kind.adapter().version_in(&line) == Some(&previous.version) {
                return Some(candidate.program);
            }
        }
        None
    }
}
