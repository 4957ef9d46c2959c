//! Going back to the program that the agent was running, when the installed program does not start.

use std::path::PathBuf;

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

    pub(super) async fn find_previous_program(&self) -> Option<PathBuf> {
        let previous = self.description.previous_program.as_ref()?;
        programs::find(
            &self.paths,
            self.plan.binding.kind,
            previous,
            &self.plan_launch().ok()?,
        )
        .await
    }
}
