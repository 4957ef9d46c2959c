//! Everything in a pane that a stop of its agent would end.

use selfcycle_agent::{LiveAgent, Reading, View, surroundings};
use selfcycle_cycle::{Activity, Work};
use selfcycle_mux::{PaneHandle, Screen};
use selfcycle_system::process::{Process, ProcessTable};
use selfcycle_system::redact::Redactor;

/// How much of a task's or a job's command line is shown.
const COMMAND_CHARS: usize = 120;

/// One look at an agent and its pane.
pub struct PaneLook<'a> {
    pub table: &'a ProcessTable,
    pub pane: &'a dyn PaneHandle,
    pub agent: &'a LiveAgent,
    pub screen: &'a Screen,
    pub reading: &'a Reading,
}

impl PaneLook<'_> {
    pub fn work(&self, redactor: &Redactor) -> Vec<Work> {
        let PaneLook { agent, reading, .. } = self;
        let on_screen = [
            (
                matches!(agent.activity, Activity::Working | Activity::Asking(_)),
                Work::Turn,
            ),
            (
                matches!(reading.view, View::Text { .. } | View::MaybeHint(_)),
                Work::Draft,
            ),
            (reading.stashed, Work::StashedDraft),
            (reading.waits_for_usage_limit, Work::UsageLimit),
        ];
        let mut work: Vec<_> = on_screen
            .into_iter()
            .filter_map(|(is_there, work)| is_there.then_some(work))
            .collect();
        work.extend(agent.kind.adapter().work(self.table, agent, self.screen));
        work.extend(
            self.jobs()
                .into_iter()
                .map(|job| Work::Job(job.command_line())),
        );
        for item in &mut work {
            if let Work::Task(text)
            | Work::Job(text)
            | Work::Teammate(text)
            | Work::Subagent(text) = item
            {
                let one_line = redactor
                    .redact(text)
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ");
                *text = one_line.chars().take(COMMAND_CHARS).collect();
            }
        }
        work
    }

    fn jobs(&self) -> Vec<&Process> {
        let Some(binding) = &self.agent.binding else {
            return Vec::new();
        };
        let mut jobs = surroundings::jobs(self.table, binding);
        jobs.retain(|job| !self.pane.is_own_job(self.table, job));
        // A helper never ends by itself. It is started again, or it is a loss that refuses the refresh.
        if !jobs.is_empty()
            && let Ok(launch) = binding.bare_launch()
        {
            for helper in surroundings::helpers(self.table, binding, &launch) {
                jobs.retain(|job| {
                    self.table
                        .lineage(helper.process.pid)
                        .all(|ancestor| ancestor.id != job.id)
                });
            }
        }
        jobs
    }
}
