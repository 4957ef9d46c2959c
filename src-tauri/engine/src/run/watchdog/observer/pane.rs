//! The pane's part of an observation: which agent is there, and what its screen shows.

use std::time::{Duration, Instant};

use selfcycle_agent as agent;
use selfcycle_agent::tag::TAG_START;
use selfcycle_agent::{Cursor, LiveAgent, View};
use selfcycle_cycle::{
    Activity, AgentView, CycleState, Machine, PaneView, Phase, Preparation, Progress, Rule,
    ScreenState, Step, Time, Widening, Work,
};
use selfcycle_mux::{Capture, Screen};
use selfcycle_store::RestartFiles;
use selfcycle_store::journal::{Cycle, LaunchRecord};
use selfcycle_system::process::ProcessTable;

use super::{DetailedObservation, Observer};
use crate::Result;
use crate::fleet::work::PaneLook;
use crate::run::prompt_text;
use crate::run::proof::Prover;

/// A person's next key may be on its way for this long after their last. tmux rounds the time down to
/// a second, so at least two seconds pass.
const KEYS_SETTLE: Duration = Duration::from_secs(3);
/// A person who has scrolled up counts as reading until no key has come for this long.
const READING_TIME: Duration = Duration::from_secs(30);

impl Observer<'_> {
    pub(super) fn read_pane(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
        capture: &Capture,
        seen: &mut DetailedObservation,
    ) -> Result<PaneView> {
        let progress = machine.progress();
        let table = ProcessTable::read();
        let Some(agent) = self.find_agent(cycle, progress, &table, capture) else {
            // After a stall, cmux's daemon can lose sight of a terminal's process for a moment.
            let agent_runs = self
                .plan
                .binding
                .process
                .is_some_and(|agent| table.has(agent));
            if capture.root.is_none() && agent_runs && !progress.has_restarted() {
                return Ok(PaneView::Unreachable(
                    "it does not say what runs in the pane".into(),
                ));
            }
            return Ok(PaneView::Vacant {
                in_use: !self.plan.keeper.is_some_and(|keeper| table.has(keeper))
                    && capture.may_be_in_use(cycle.address.handle(), &table),
            });
        };
        if let Some(file) = &agent.status_file {
            self.wake.watch(file);
        }
        seen.agent = Some(agent.process.id);
        seen.has_status_file = agent.status_file.is_some();
        if let Some(why) = self.follow_agent(cycle, progress, &agent, seen)? {
            return Ok(PaneView::Lost(why));
        }

        seen.observation.stopped_on_error =
            cycle.spec.rule == Some(Rule::FullContext) && agent.stopped_on().is_some();

        let adapter = agent.kind.adapter();
        let reading = adapter.read_screen(&capture.screen);
        let restarted = self.is_restarted(&agent);
        let mut widened = None;
        if progress.step == Step::Holding && !progress.is_typed() {
            let mode = &mut seen.seen_permission_mode;
            mode.current = reading.mode.is_some();
            mode.mode = reading.mode.clone().or(mode.mode.take());
        } else if restarted && !progress.is_typed() {
            widened = self.widening(cycle, &agent, reading.mode.as_deref());
        } else if restarted && self.found_no_wider != Some(agent.process.id) {
            // The launcher may have started another process while the prompt waited to be typed.
            widened = self.widening(cycle, &agent, None);
            if widened.is_none() && agent.activity != Activity::Starting {
                self.found_no_wider = Some(agent.process.id);
            }
        }
        if restarted && cycle.launch.is_some() {
            self.compare_new_agent(cycle, &agent);
        }
        let may_stop = progress.step == Step::Holding && !progress.is_typed();
        let look = PaneLook {
            table: &table,
            pane: cycle.address.handle(),
            agent: &agent,
            screen: &capture.screen,
            reading: &reading,
        };
        let may_pause = progress.phase == Phase::Pause && progress.step == Step::Holding;
        let work = if may_stop || may_pause {
            look.work(&self.redactor)
        } else {
            Vec::from_iter(reading.waits_for_usage_limit.then_some(Work::UsageLimit))
        };
        let shell_folder = agent
            .binding
            .as_ref()
            .filter(|_| may_stop)
            .and_then(|binding| adapter.shell_folder(binding));
        let mut questions = Vec::new();
        if may_stop && let Some(binding) = &agent.binding {
            questions = self.plan.change.startup_questions(binding);
            questions.retain(|question| question.needs_person);
        }
        let view = if agent.shows_other_view {
            View::Other("another session is on view".into())
        } else {
            reading.view
        };
        let screen = self.screen_state(cycle, machine, &agent, view, &capture.screen, seen);
        // The terminal's own time of last input counts our keys too, and the Enter of the last prompt.
        let since_prompt = agent
            .prompted_at
            .map_or(Duration::MAX, |at| seen.observation.now.since(at));
        let terminal_idle = || {
            agent.process.terminal_idle().filter(|idle| {
                *idle < since_prompt && progress.has_not_begun() && progress.typings == 0
            })
        };
        let since_last_key = capture
            .since_last_key
            .or_else(terminal_idle)
            .unwrap_or(Duration::MAX);
        Ok(PaneView::Agent(AgentView {
            pid: agent.process.id.pid,
            lasted: self.activity_duration(&agent, seen.observation.now),
            screen,
            takes_requests: agent
                .binding
                .as_ref()
                .unwrap_or(&self.plan.binding)
                .uses_daemon,
            suspended: !agent.process.in_foreground(),
            person_is_scrolling: capture.person_is_scrolling
                || (reading.scrolled_up && since_last_key < READING_TIME),
            has_recent_key: since_last_key < KEYS_SETTLE,
            input_is_off: capture.input_is_off,
            stashed: reading.stashed,
            booting: cycle.spec.sweep.is_some()
                && !restarted
                && agent
                    .binding
                    .as_ref()
                    .is_some_and(|binding| adapter.is_booting(binding)),
            pane_too_short: self.is_cramped(cycle, progress, &capture.screen),
            restarted,
            widened,
            carries_prompt: restarted
                && cycle
                    .launch
                    .as_ref()
                    .is_some_and(LaunchRecord::may_have_given_prompt),
            work,
            awaits_approval: questions
                .into_iter()
                .map(|question| question.text)
                .collect(),
            shell_folder: shell_folder
                .map(|folder| self.redactor.redact(&folder.to_string_lossy())),
            activity: agent.activity,
        }))
    }

    /// The agent in the pane. A process that we know to be the agent counts even if its adapter
    /// does not recognise it.
    fn find_agent(
        &self,
        cycle: &Cycle,
        progress: &Progress,
        table: &ProcessTable,
        capture: &Capture,
    ) -> Option<LiveAgent> {
        let root = capture.root;
        if let Some(agent) = agent::in_pane(table, root, capture) {
            return Some(agent);
        }
        let process = match &cycle.launch {
            // What the launcher started may still be a wrapper script.
            Some(launch) => launch.agent?.process()?,
            // The agent's status file can be unreadable for a moment, while the agent rewrites it.
            None if progress.step != Step::Stopping => {
                let mut in_pane = table.on_terminal_of(root?).into_iter();
                in_pane
                    .find(|process| Some(process.id) == self.plan.binding.process)?
                    .clone()
            }
            None => return None,
        };
        LiveAgent::starting(self.plan.binding.kind, &process)
    }

    /// Whether the agent is another process than the one that the cycle set out to stop.
    fn is_restarted(&self, agent: &LiveAgent) -> bool {
        Some(agent.process.id) != self.plan.binding.process
    }

    fn screen_state(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
        agent: &LiveAgent,
        view: View,
        screen: &Screen,
        seen: &mut DetailedObservation,
    ) -> ScreenState {
        match view {
            View::EmptyBox => ScreenState::Empty,
            View::Unreadable => ScreenState::Unreadable,
            View::Other(view) => ScreenState::OtherView(view),
            View::Text { rows, scrolled } => {
                seen.box_rows = rows;
                self.compare_with_our_text(cycle, machine, agent, &seen.box_rows, scrolled, screen)
            }
            View::MaybeHint(rows) => {
                let text = rows.join(" ");
                seen.box_rows = rows;
                match self.compare_with_our_text(
                    cycle,
                    machine,
                    agent,
                    &seen.box_rows,
                    false,
                    screen,
                ) {
                    ours @ ScreenState::Ours(_) => ours,
                    // An agent never suggests text with our tag in it.
                    _ if text.contains(TAG_START.trim_end()) => ScreenState::Draft,
                    _ => ScreenState::Unsure(text),
                }
            }
            View::Dialog(title) => {
                // We may answer only a dialog that our own restart has raised.
                let is_startup_dialog =
                    self.is_restarted(agent) && !matches!(agent.activity, Activity::Asking(_));
                if is_startup_dialog
                    && let Some(answer) = agent.kind.adapter().answer(
                        screen,
                        &self.plan.binding,
                        &self.plan.change,
                        self.plan.resume_from,
                    )
                {
                    seen.selection_key = Some(answer.toward);
                    return ScreenState::Question(answer.question);
                }
                ScreenState::Dialog(title)
            }
        }
    }

    fn compare_with_our_text(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
        agent: &LiveAgent,
        rows: &[String],
        is_marked_as_scrolled: bool,
        screen: &Screen,
    ) -> ScreenState {
        // During a hold we have typed nothing.
        if machine.progress().step == Step::Holding {
            return ScreenState::Draft;
        }
        let scrolled = is_marked_as_scrolled
            || agent
                .kind
                .adapter()
                .may_have_scrolled(agent, rows.len(), screen);
        self.typed_text(cycle, machine.progress(), screen).judge(
            rows,
            scrolled,
            machine.pieces_entered(),
        )
    }

    /// Whether we are about to type, and the pane is too short for our text.
    fn is_cramped(&self, cycle: &Cycle, progress: &Progress, screen: &Screen) -> bool {
        if !progress.is_typed() || progress.step != Step::Holding {
            return false;
        }
        // The text gains a note if a person has spoken, so measure the text that we would type now.
        let mut progress = progress.clone();
        progress.notes.person_spoke = self.prover.findings.person_spoke;
        let text = prompt_text::compose(&cycle.id, &self.plan, &cycle.spec, &progress);
        text.is_some_and(|text| !self.plan.binding.kind.adapter().has_room(&text, screen))
    }

    /// How a new agent has more power than the old agent had, if it has.
    fn widening(
        &self,
        cycle: &Cycle,
        agent: &LiveAgent,
        mode_on_screen: Option<&str>,
    ) -> Option<Widening> {
        let old = &self.plan.binding;
        let adapter = agent.kind.adapter();
        if let Some(gain) = agent.gained_privileges(old) {
            return Some(Widening::AtStart(gain));
        }
        let record = cycle.launch.as_ref()?;
        let mut old_mode = record.permission_mode.clone()?;
        let change = record.change_in_effect(&self.plan);
        if !change.is_empty()
            && let Ok(launch) = change.launch(old, Some(&old_mode))
        {
            old_mode = adapter.mode_at_start(&launch).unwrap_or(old_mode);
        }
        let old_mode = old_mode.as_str();
        // Once the launcher has given up, a person may have resumed the agent with flags of their
        // own choice.
        let was_started_by_launcher =
            record.finished.is_none() && agent.activity != Activity::Starting;
        // The launcher gives the prompt only where there is no wrapper that could change the flags.
        let may_have_wrapper = record.leaves_prompt;
        // A launch that is planned again may differ, since the new agent adds to its transcript.
        let saved = || {
            Some(
                RestartFiles::of(&self.store.paths, &cycle.id)
                    .restart()?
                    .launch,
            )
        };
        if was_started_by_launcher
            && may_have_wrapper
            && let Some(launch) = saved().or_else(|| change.launch(old, Some(old_mode)).ok())
            && let Some(how) = agent.widened_by_flags(&launch)
        {
            return Some(Widening::AtStart(how));
        }
        // A person who answers a dialog may choose another mode there.
        if cycle.state == CycleState::NeedsPerson {
            return None;
        }
        let mode = mode_on_screen.filter(|mode| adapter.is_wider_mode(mode, old_mode))?;
        Some(Widening::OnScreen(format!(
            "in {mode} mode, not {old_mode}"
        )))
    }

    /// How long the agent's current activity has lasted.
    fn activity_duration(&mut self, agent: &LiveAgent, now: Time) -> Duration {
        let Some(since) = agent.activity_since else {
            return Duration::ZERO;
        };
        let first_seen = match self.activity_first_seen {
            Some((known_since, first_seen)) if known_since == since => first_seen,
            _ => Instant::now(),
        };
        self.activity_first_seen = Some((since, first_seen));
        // If the clock was set back, `since` is in the future. How long we have watched still
        // counts.
        now.since(since).max(first_seen.elapsed())
    }

    /// Keeps the plan on the agent's current process and conversation, until the cycle first acts.
    /// Returns a reason if the agent in the pane is not the cycle's agent.
    fn follow_agent(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        agent: &LiveAgent,
        seen: &mut DetailedObservation,
    ) -> Result<Option<String>> {
        let (Some(live), None) = (&agent.binding, &agent.unsupported_reason) else {
            // A viewer is unsupported only until its background process has started.
            return Ok(agent
                .unsupported_reason
                .clone()
                .filter(|_| !agent.shows_other_view));
        };
        if self.follow_own_handoff(cycle, progress, live, seen) {
            return Ok(None);
        }
        let bound = &self.plan.binding;
        let may_rebind = progress.step == Step::Holding && cycle.launch.is_none();
        let has_switched = live.session_id != bound.session_id;
        let has_run_our_command = progress.phase == Phase::Command && progress.enters > 0;
        // A command such as `/clear` is recorded in the conversation that it leads to.
        if has_switched && has_run_our_command && live.process == bound.process {
            self.plan.binding = live.clone();
            self.plan.cursor = Cursor::default();
            self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, progress);
            self.plan.save(&self.store.paths, &cycle.id)?;
            self.new_binding = Some(live.summary(live.bare_launch().as_ref().ok()));
            return Ok(None);
        }
        let may_follow_switch = may_rebind
            && cycle.spec.handoff.is_none()
            && self.has_watched_without_gap
            && live.process == bound.process;
        let is_continuation = has_switched
            && may_rebind
            && cycle.spec.handoff.is_none()
            && (self.linked_conversations.contains(&live.session_id)
                || live.kind.adapter().continued_in(bound).as_ref() == Some(&live.session_id));
        if has_switched
            && may_follow_switch
            && !is_continuation
            && progress.has_message(&cycle.spec)
        {
            return Ok(Some(format!(
                "its agent has moved to conversation {}, as after /clear, so what was meant for {} was not sent",
                live.session_id, bound.session_id
            )));
        }
        if has_switched && !may_follow_switch && !is_continuation {
            return Ok(Some(format!(
                "its agent is on conversation {}, not {}",
                live.session_id, bound.session_id
            )));
        }
        self.has_watched_without_gap = true;
        if !may_rebind || live == bound {
            return Ok(None);
        }

        self.plan.binding = live.clone();
        // The checks so far were of the old binding.
        self.plan.probed_at = None;
        self.checks = None;
        seen.observation.preparation = Preparation::NotStarted;
        live.kind.teach(&mut self.redactor, &live.env, &live.args);
        if has_switched {
            self.plan.cursor = live.transcript_end();
            self.plan.checkpoint_at_cursor = None;
            self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, progress);
        }
        self.plan.save(&self.store.paths, &cycle.id)?;
        self.new_binding = Some(live.summary(live.bare_launch().as_ref().ok()));
        seen.has_rebound = true;
        Ok(None)
    }
}
