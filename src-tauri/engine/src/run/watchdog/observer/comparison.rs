//! Comparing the agent that a restart has started with the description of the old agent.

use selfcycle_agent::{Binding, Change, Description, LiveAgent, Loss};
use selfcycle_cycle::comparison::{Aspect, Finding};
use selfcycle_cycle::{Activity, Proof};
use selfcycle_store::RestartFiles;
use selfcycle_store::journal::Cycle;
use selfcycle_system::process::{Limits, ProcessId};

use super::Observer;

pub(super) struct NewAgent {
    pub binding: Binding,
    pub version: Option<String>,
    /// Of the old agent.
    pub description: Description,
    change: Change,
    findings: Vec<Finding>,
}

impl Observer<'_> {
    /// Compares each new process once, as soon as it has reported. A person may change it later.
    pub(super) fn compare_new_agent(&mut self, cycle: &Cycle, agent: &LiveAgent) {
        let is_compared = self
            .new_agent
            .as_ref()
            .is_some_and(|known| known.binding.process == Some(agent.process.id));
        let (Some(binding), false) = (
            &agent.binding,
            is_compared || agent.activity == Activity::Starting,
        ) else {
            return;
        };
        let files = RestartFiles::of(&self.store.paths, &cycle.id);
        let Some(restart) = files.restart() else {
            return;
        };
        let mut description = files.description(&self.plan);
        if cycle.progress.notes.undid_rewind {
            description.accepted_losses.push(Loss::REWIND.into());
        }
        let mut binding = binding.clone();
        // A wrapper's own `nice` adds to ours, so behind a wrapper the launcher sets none.
        if restart.launch.limits.nice.is_none() {
            description
                .binding
                .limits
                .lower_priority_of(agent.process.group);
            binding.limits = Limits::of(agent.process.id.pid);
        }
        let unmade_change = binding
            .kind
            .adapter()
            .after_start(&binding, &restart.change);
        let findings = description.compare(&binding, &restart, unmade_change.err());
        // A process that is exiting has lost its arguments and its namespaces.
        if agent.process.id.is_alive() {
            binding
                .kind
                .teach(&mut self.redactor, &binding.env, &binding.args);
            self.new_agent = Some(NewAgent {
                binding,
                version: agent.running_version().cloned(),
                description,
                change: restart.change,
                findings,
            });
        }
    }

    /// `agent` is the process that is in the pane now.
    pub(super) fn comparison(
        &self,
        cycle: &Cycle,
        agent: Option<ProcessId>,
        proof: &Proof,
    ) -> Option<Vec<Finding>> {
        let new = self
            .new_agent
            .as_ref()
            .filter(|new| cycle.launch.is_some() && new.binding.process == agent)?;
        let current = |finding: &Finding| {
            let mut finding = match finding.aspect {
                // Only the new agent's own records show which history it loaded.
                Aspect::History if *proof == Proof::Answered => {
                    new.description.compare_history(&new.binding, &new.change)
                }
                _ => finding.clone(),
            };
            finding.detail = self.redactor.redact(&finding.detail);
            finding
        };
        Some(new.findings.iter().map(current).collect())
    }
}
