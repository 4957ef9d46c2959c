//! The pane's part of an observation: its agent, and what that shows.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{LiveAgent, View};
use selfcycle_cycle::{
    Activity, AgentView, CycleState, Machine, PaneView, Preparation, Progress, ScreenState, Step,
    Time, Widening,
};
use selfcycle_mux::Capture;
use selfcycle_store::journal::{Cycle, LaunchRecord};
use selfcycle_system::process::ProcessTable;

use super::{DetailedObservation, Observer};
use crate::proof::Prover;
use crate::{Result, message};

/// How much of a task's or a job's command line is shown.
const COMMAND_CHARS: usize = 120;

impl Observer<'_> {
    pub(super) fn see_pane(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
        look: &Capture,
        sight: &mut DetailedObservation,
    ) -> Result<PaneView> {
        let table = ProcessTable::read();
        let launched = || {
            LiveAgent::starting(
                self.plan.binding.kind,
                &cycle.launch.as_ref()?.agent?.process()?,
            )
        };
        let Some(agent) = agent::in_pane(&table, look.root).or_else(launched) else {
            return Ok(PaneView::Vacant {
                in_use: look.may_be_in_use(cycle.address.handle(), &table),
            });
        };
        agent
            .status_file
            .iter()
            .for_each(|file| self.wake.watch(file));
        sight.agent = Some(agent.process.id);
        if let Some(why) = self.follow(cycle, machine.progress(), &agent, sight)? {
            return Ok(PaneView::Lost(why));
        }
        let lasted = agent.activity_since.map_or(Duration::ZERO, |since| {
            self.lasted(since, sight.observation.now)
        });
        let restarted = Some(agent.process.id) != self.plan.binding.process;
        let adapter = agent.kind.adapter();
        let reading = adapter.read_screen(&look.screen);
        let is_new =
            restarted && machine.progress().step != Step::Holding && !machine.progress().by_typing;
        let widened = is_new
            .then(|| self.widening(cycle, &agent, reading.mode.as_deref()))
            .flatten();
        if machine.progress().step == Step::Holding && !machine.progress().by_typing {
            sight.seen_permission_mode.current = reading.mode.is_some();
            sight.seen_permission_mode.mode =
                reading.mode.or(sight.seen_permission_mode.mode.take());
        }
        let screen = match reading.view {
            View::EmptyBox => ScreenState::Empty,
            View::Unreadable => ScreenState::Unreadable,
            View::Text { rows, .. } if machine.progress().step == Step::Holding => {
                sight.box_rows = rows;
                ScreenState::Draft
            }
            View::Text { rows, scrolled } => {
                let scrolled =
                    scrolled || adapter.may_have_scrolled(&agent, rows.len(), &look.screen);
                let typed_text = self.typed_text(cycle, machine.progress(), &look.screen);
                sight.box_rows = rows;
                typed_text.judge(&sight.box_rows, scrolled, machine.pieces_entered())
            }
            View::MaybeHint(rows) => {
                let (text, holding) = (rows.join(" "), machine.progress().step == Step::Holding);
                let judged = (!holding).then(|| {
                    self.typed_text(cycle, machine.progress(), &look.screen)
                        .judge(
                            &rows,
                            adapter.may_have_scrolled(&agent, rows.len(), &look.screen),
                            machine.pieces_entered(),
                        )
                });
                sight.box_rows = rows;
                match judged {
                    Some(ours @ ScreenState::Ours(_)) => ours,
                    _ if text.contains(TAG_START.trim_end()) => ScreenState::Draft,
                    _ => ScreenState::Unsure(text),
                }
            }
            View::Dialog(title) => {
                // Only our own restart raises a dialog that we may answer.
                let ours = restarted && !matches!(agent.activity, Activity::Asking(_));
                let answer = ours
                    .then(|| {
                        adapter.answer(&look.screen, &self.plan.binding, self.plan.resume_from)
                    })
                    .flatten();
                sight.toward = answer.as_ref().map(|answer| answer.toward);
                answer.map_or(ScreenState::Dialog(title), |answer| {
                    ScreenState::Question(answer.question)
                })
            }
        };
        let shown = |command: String| {
            let redacted = self.redactor.redact(&command);
            redacted
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .chars()
                .take(COMMAND_CHARS)
                .collect()
        };
        // With the note that typing would add now.
        let mut progress = machine.progress().clone();
        progress.notes.person_spoke = self.prover.person_spoke();
        let about_to_type = progress.by_typing && progress.step == Step::Holding;
        let to_type = about_to_type
            .then(|| message::compose(&cycle.id, &self.plan, &cycle.spec, &progress))
            .flatten();
        Ok(PaneView::Agent(AgentView {
            pid: agent.process.id.pid,
            lasted,
            screen,
            suspended: !agent.process.in_foreground(),
            being_read: look.being_read,
            keys_quiet: agent.process.terminal_idle(),
            stashed: reading.stashed,
            booting: cycle.spec.sweep.is_some()
                && !restarted
                && agent
                    .binding
                    .as_ref()
                    .is_some_and(|binding| adapter.is_booting(binding)),
            cramped: to_type.is_some_and(|text| !adapter.has_room(&text, &look.screen)),
            restarted,
            widened,
            carries_prompt: restarted
                && cycle
                    .launch
                    .as_ref()
                    .is_some_and(LaunchRecord::may_have_given_prompt),
            tasks: adapter
                .tasks(&table, &agent.process)
                .into_iter()
                .map(shown)
                .collect(),
            jobs: table
                .jobs_beside(agent.process.id.pid)
                .into_iter()
                .filter(|job| !cycle.address.handle().is_own_job(&table, job))
                .map(|job| shown(job.command_line()))
                .collect(),
            activity: agent.activity,
        }))
    }

    /// How a new agent has more power than the old one had, if it has.
    fn widening(
        &self,
        cycle: &Cycle,
        agent: &LiveAgent,
        shown_mode: Option<&str>,
    ) -> Option<Widening> {
        let (old, adapter) = (&self.plan.binding, agent.kind.adapter());
        if let Some(gain) = agent.gained_privileges(old) {
            return Some(Widening::AtStart(gain));
        }
        let record = cycle.launch.as_ref()?;
        let old_mode = record.mode.as_deref()?;
        // An agent that a person resumed by hand has whatever flags they chose.
        let is_launchers = record.finished.is_none() && agent.activity != Activity::Starting;
        // One that was given the prompt had no wrapper to change its flags.
        if is_launchers && record.leaves_prompt {
            let launch = adapter.launch(old, Some(old_mode)).ok();
            if let Some(how) = launch.and_then(|launch| agent.widened_by_flags(&launch)) {
                return Some(Widening::AtStart(how));
            }
        }
        // At a dialog, the person may have chosen another mode.
        let mode = shown_mode.filter(|mode| {
            cycle.state != CycleState::NeedsPerson && adapter.is_wider_mode(mode, old_mode)
        })?;
        Some(Widening::OnScreen(format!(
            "in {mode} mode, not {old_mode}"
        )))
    }

    /// Our own watch counts too, since a clock that was set back puts `since` in the future.
    fn lasted(&mut self, since: Time, now: Time) -> Duration {
        self.status_seen.take_if(|(seen, _)| *seen != since);
        now.since(since).max(
            self.status_seen
                .get_or_insert((since, Instant::now()))
                .1
                .elapsed(),
        )
    }

    /// Keeps the plan on the conversation that is live, until the first act. Returns why the agent
    /// in the pane is not the cycle's, if it is not.
    fn follow(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        agent: &LiveAgent,
        sight: &mut DetailedObservation,
    ) -> Result<Option<String>> {
        let (Some(live), None) = (&agent.binding, &agent.unsupported_reason) else {
            return Ok(agent.unsupported_reason.clone());
        };
        let bound = &self.plan.binding;
        let free_to_move = progress.step == Step::Holding && cycle.launch.is_none();
        let switched = live.session_id != bound.session_id;
        if switched && !(free_to_move && self.in_view && live.process == bound.process) {
            return Ok(Some(format!(
                "its agent is on conversation {}, not {}",
                live.session_id, bound.session_id
            )));
        }
        self.in_view = true;
        if free_to_move && live != bound {
            self.plan.binding = live.clone();
            self.plan.probed_at = None;
            self.preparation = None;
            sight.observation.preparation = Preparation::NotStarted;
            live.kind.teach(&mut self.redactor, &live.env, &live.args);
            if switched {
                (self.plan.cursor, self.plan.checkpoint_at_cursor) = (live.transcript_end(), None);
                self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, progress);
            }
            self.plan.save(&self.engine.paths, &cycle.id)?;
            self.rebound = Some(live.summary(live.bare_launch().as_ref().ok()));
        }
        Ok(None)
    }
}
