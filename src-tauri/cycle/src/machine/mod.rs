//! The state machine. Each file of this folder adds the decisions of one step.

mod comparing;
mod doubtful_box;
mod handing_off;
mod holding;
mod loading;
mod pausing;
mod phases;
mod proving;
mod requesting;
mod restarting;
mod typing;

use std::time::Duration;

use self::doubtful_box::DoubtfulText;
use self::restarting::Answering;
use self::typing::Keyboard;
use crate::decision::{Action, CycleState, Decision};
use crate::observation::{
    Activity, CommitState, LauncherView, Observation, PaneView, Proof, ScreenState,
};
use crate::profile::AgentProfile;
use crate::progress::{Phase, Progress, Step};
use crate::spec::Spec;
use crate::time::{Streak, Time, look};
use crate::wait::Wait;

pub use self::loading::SERVERS_DUE;
pub use self::requesting::DaemonReply;
use self::requesting::Requests;
pub use self::restarting::LAUNCHER_DUE;

/// A start that takes longer gains little from being watched closely.
const USUAL_START: Duration = Duration::from_secs(2);
const NOTIFY_HOLD_AFTER: Duration = Duration::from_secs(5 * 60);

/// A redraw can hide the box for a frame. If the box stays hidden for longer than this, we ask a
/// person to look.
const HIDDEN_FOR_PERSON: Duration = Duration::from_secs(5);
/// The same for an agent that is starting, which takes over 5 s on a loaded machine.
const STARTING_FOR_PERSON: Duration = Duration::from_secs(30);
/// A starting agent can report a dialog for a second, and never show one.
const UNSEEN_DIALOG_FOR_PERSON: Duration = Duration::from_secs(3);

/// Observations are under 15 s apart, even at a stalled multiplexer. A gap of this length means
/// that the computer slept or the clock was set.
const CLOCK_JUMP: Duration = Duration::from_secs(60);

pub struct Machine {
    spec: Spec,
    profile: AgentProfile,
    progress: Progress,
    /// The progress as it stood before the latest decision.
    earlier_progress: Progress,
    memory: Memory,
    /// The memory as it stood before the latest decision.
    earlier_memory: Memory,
}

/// What this process has seen. A crash loses the memory, which makes the next machine wait longer.
#[derive(Clone, Debug, Default)]
struct Memory {
    /// The box is empty and the agent between turns.
    quiet: Streak,
    /// The pane does not show what the cycle needs, such as the agent or its input box.
    blind: Streak,
    /// An agent that has started shows no input box.
    hidden_box: Streak,
    /// The decision being made has called `blind_for`, so the `blind` streak goes on.
    blind_now: bool,
    /// Our text is in the transcript, with no reply yet.
    arrived: Streak,
    /// When the cycle last held for something that the agent's status does not show, such as a
    /// draft.
    last_held: Option<Time>,
    /// When the agent was last seen at a dialog.
    last_dialog: Option<Time>,
    /// When the cycle last waited for anything but its own work.
    last_waited: Option<Time>,
    /// When the cycle was first done but for its MCP servers.
    awaits_servers_since: Option<Time>,
    keyboard: Keyboard,
    requests: Requests,
    has_shown_daemons_work: bool,
    answering: Answering,
    doubtful_text: Option<DoubtfulText>,
    last_state: Option<CycleState>,
    notified_of_hold: bool,
    /// This process has seen the deadline's clock stop for a dialog.
    saw_clock_stop: bool,
    /// The multiplexer has been away since we last saw the agent.
    outage: bool,
}

impl Memory {
    pub fn begin_phase(&mut self) {
        self.keyboard = Keyboard::default();
        self.arrived = Streak::default();
    }
}

impl Machine {
    pub fn new(spec: Spec, profile: AgentProfile, progress: Progress) -> Machine {
        Machine {
            spec,
            profile,
            earlier_progress: progress.clone(),
            progress,
            memory: Memory::default(),
            earlier_memory: Memory::default(),
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Call this with the times of two observations in a row. After a suspend or a change of the
    /// clock, the machine forgets what it has seen, and the gap counts toward no limit.
    pub fn allow_for_jump(&mut self, last_look: Time, now: Time) {
        let gap = now.since(last_look);
        if now < last_look || gap >= CLOCK_JUMP {
            self.memory = Memory::default();
            let progress = &mut self.progress;
            progress.slept += gap;
            progress.in_line_since = progress.in_line_since.map(|start| start + gap);
            progress.acted_at = progress.acted_at.map(|start| start + gap);
            progress.paused_at = progress.paused_at.map(|start| start + gap);
        }
    }

    /// How many pieces of the text this machine has entered since the box was last empty.
    pub fn pieces_entered(&self) -> usize {
        self.memory.keyboard.entered
    }

    /// Takes back the latest decision. Call this only if the action was certainly not performed.
    ///
    /// The action then uses up none of its tries, and typing goes on from the same piece.
    pub fn retract(&mut self) {
        self.progress = self.earlier_progress.clone();
        // What we saw in the box stays true.
        let echo_is_settled = self.memory.keyboard.echo_is_settled;
        self.memory = self.earlier_memory.clone();
        self.memory.keyboard.echo_is_settled |= echo_is_settled;
    }

    /// Decides the next action. Journal [`Machine::progress`] before performing the action.
    pub fn decide(&mut self, seen: &Observation) -> Decision {
        self.earlier_progress = self.progress.clone();
        self.earlier_memory = self.memory.clone();
        let seen = &self.with_persons_answer(seen);
        if seen.comparison.is_some() {
            self.progress.comparison.clone_from(&seen.comparison);
        }
        if seen.loaded.is_some() {
            self.progress.loaded.clone_from(&seen.loaded);
        }
        if seen.undone_change.is_some() {
            self.progress
                .notes
                .undone_change
                .clone_from(&seen.undone_change);
        }
        if seen.rollback.is_some() {
            self.progress.notes.rollback.clone_from(&seen.rollback);
        }
        let box_is_hidden = seen.agent().is_some_and(|agent| {
            agent.screen == ScreenState::Unreadable && agent.activity != Activity::Starting
        });
        self.memory.hidden_box.track(box_is_hidden, seen.now);
        let quiet = seen
            .agent()
            .is_some_and(|agent| agent.may_be_empty() && agent.between_turns());
        self.memory.quiet.track(quiet, seen.now);
        self.track_dialog(seen);
        self.memory.blind_now = false;
        self.memory.outage = seen.agent().is_none()
            && (self.memory.outage || matches!(seen.pane, PaneView::Unreachable(_)));

        let mut decision = self.decide_step(seen);
        if decision.state == CycleState::NeedsPerson && reports_passing_dialog(seen) {
            decision.state = if self.progress.untouched() {
                CycleState::Holding
            } else {
                CycleState::Running
            };
        }
        if decision.action != Action::End && self.deadline_passed(seen, &decision) {
            decision = self.expire(seen);
        }
        if decision.action == Action::End {
            decision = self.leave_no_blank_conversation(seen, decision);
        }
        if decision.action == Action::End {
            decision = self.require_same_agent(seen, decision);
        }
        if decision.action == Action::End {
            decision = self.require_servers(seen, decision);
        }
        if decision.action == Action::End {
            self.note_loss_before_pause(seen, &decision);
            decision = self.after_phase(seen, decision);
        }
        // The lock dies with its watchdog, so another cycle can take the lock at any step of ours.
        if decision.action.needs_pane_lock() && !seen.has_pane_lock {
            self.retract();
            decision =
                Decision::waiting(CycleState::Running, Wait::PaneLock).look_after(look::SOON);
        }
        self.memory.blind.track(self.memory.blind_now, seen.now);
        if decision.state != CycleState::Running {
            self.memory.last_waited = Some(seen.now);
        }
        self.progress.wait_for(decision.waiting_for, seen.now);
        decision.notify = self.should_notify(seen, &decision);
        decision
    }

    fn decide_step(&mut self, seen: &Observation) -> Decision {
        let erasing_rejected_text = matches!(
            (&seen.proof, &self.progress.step),
            (Proof::Rejected(_), Step::Erasing(Some(_)))
        );
        if seen.proof != Proof::Absent && !erasing_rejected_text {
            return self.prove(seen);
        }
        let awaits_launcher = matches!(self.progress.step, Step::Holding | Step::Stopping);
        if awaits_launcher && !self.progress.is_typed() && seen.launcher != LauncherView::NotStarted
        {
            self.progress.step = Step::Starting;
            self.progress.acted_at.get_or_insert(seen.now);
        }
        if self.would_type_into_widened_agent(seen) {
            self.progress.step = Step::Starting;
        }
        if let Some(end) = self.withhold_prompt(seen) {
            return end;
        }
        match self.progress.step.clone() {
            Step::Holding => self.hold(seen),
            Step::Stopping => self.await_launcher(seen),
            Step::Starting => self.await_agent(seen),
            Step::Typing | Step::Submitting => self.type_in(seen),
            Step::Requesting => self.request(seen),
            Step::Erasing(ending) => self.erase(seen, ending),
            Step::Proving => self.prove(seen),
        }
    }

    /// Runs the deadline's clock, which stops while a committed prompt waits behind a dialog.
    fn deadline_passed(&mut self, seen: &Observation, decision: &Decision) -> bool {
        let at_dialog = seen.agent().is_some_and(|agent| agent.dialog().is_some());
        let cannot_be_aborted =
            seen.commit_state == CommitState::Committed || self.progress.enters > 0;
        if at_dialog && cannot_be_aborted && decision.state == CycleState::NeedsPerson {
            self.progress.paused_at.get_or_insert(seen.now);
            self.memory.saw_clock_stop = true;
            return false;
        }
        // If the dialog closed while no watchdog ran, the deadline is not extended: the dialog may
        // have closed long ago.
        let paused_at = self.progress.paused_at.take();
        if let Some(paused_at) = paused_at
            && self.memory.saw_clock_stop
        {
            self.progress.acted_at = self
                .progress
                .acted_at
                .map(|start| start + seen.now.since(paused_at));
        }
        // Ending now would remove the plan that a respawn, queued in a stalled server, still needs.
        let respawn_pending =
            self.progress.step == Step::Stopping && matches!(seen.pane, PaneView::Unreachable(_));
        if respawn_pending && self.blind_for(seen) < self.spec.limits.hold {
            return false;
        }
        !matches!(self.progress.step, Step::Erasing(Some(_)))
            && self.progress.past_deadline(&self.spec, seen.now)
    }

    fn expire(&mut self, seen: &Observation) -> Decision {
        let limit = format!(
            "the deadline of {} s passed (deadline_secs)",
            self.spec.limits.deadline.as_secs()
        );
        let noun = self.noun();
        let outcome = if self.progress.phase == Phase::Pause {
            "the turn still going"
        } else {
            "no reply"
        };
        match seen.proof {
            Proof::Arrived { .. } => Decision::end(
                CycleState::Unanswered,
                format!("{noun} arrived, but {limit} with {outcome}"),
            ),
            Proof::Queued => {
                Decision::failed(format!("{limit} with {noun} still in the agent's queue"))
            }
            _ => self.give_up(seen, format!("{limit} before {noun} was seen to arrive")),
        }
    }

    /// Ends the cycle as failed, first taking back any text of ours from the box.
    fn give_up(&mut self, seen: &Observation, why: String) -> Decision {
        let state = if seen.commit_state == CommitState::Aborted {
            CycleState::Aborted
        } else {
            CycleState::Failed
        };
        let why = match &self.progress.fallback {
            Some(fallback) => format!(
                "{}, and the agent could not be told: {why}",
                fallback.summary()
            ),
            None => why,
        };
        match self.progress.step {
            Step::Typing | Step::Submitting | Step::Erasing(_) => {
                self.start_erasing(seen, Some((state, why)))
            }
            _ if seen.proof == Proof::Absent
                && seen.agent().is_some_and(|agent| agent.carries_prompt) =>
            {
                Decision::end(
                    state,
                    format!(
                        "{why}; the agent has the prompt and may yet take it, so do not resend it"
                    ),
                )
            }
            _ => Decision::end(state, why),
        }
    }

    /// Records that the pane does not show what the cycle needs, and returns the `blind` streak's
    /// length.
    fn blind_for(&mut self, seen: &Observation) -> Duration {
        self.memory.blind_now = true;
        self.memory.blind.track(true, seen.now);
        self.memory.blind.length(seen.now)
    }

    /// Waits for something that should appear by itself, for `box_wait` at most.
    fn wait_with_time_limit(
        &mut self,
        seen: &Observation,
        waiting: Decision,
        missing: &str,
    ) -> Decision {
        let limit = self.spec.limits.box_wait;
        if self.blind_for(seen) < limit {
            return waiting;
        }
        self.give_up(
            seen,
            format!("{missing} after {} s (box_wait_secs)", limit.as_secs()),
        )
    }

    fn wait_for_box(&mut self, seen: &Observation, state: CycleState) -> Decision {
        let is_passing = self.memory.hidden_box.length(seen.now) < HIDDEN_FOR_PERSON
            && self.memory.blind.length(seen.now) < STARTING_FOR_PERSON;
        let waiting = if is_passing {
            let is_new = self.progress.step == Step::Starting
                && self.memory.blind.length(seen.now) < USUAL_START;
            let look = if is_new {
                self.profile.timings.start_poll
            } else {
                look::SOON
            };
            Decision::waiting(state, Wait::InputBox).look_after(look)
        } else {
            Decision::needs_person(
                "an unknown screen hides the input box, or the pane is too short for it; take a \
                 look",
            )
        };
        self.wait_with_time_limit(seen, waiting, "the input box was still unreadable")
    }

    /// What to do when the pane has no agent and none is on its way.
    fn without_agent(&mut self, seen: &Observation, state: CycleState) -> Decision {
        match &seen.pane {
            PaneView::Unreachable(why) => {
                let waiting = Decision::waiting(state, Wait::Multiplexer).with_details(why);
                self.wait_with_time_limit(seen, waiting, "the multiplexer was still not answering")
            }
            PaneView::Lost(why) => self.give_up(
                seen,
                format!("the pane no longer hosts the conversation: {why}"),
            ),
            // A multiplexer that has restarted brings its panes back before their agents.
            _ if self.memory.outage && state == CycleState::Holding => {
                let waiting = Decision::holding(Wait::AgentReturn);
                self.wait_with_time_limit(seen, waiting, "the agent had not come back")
            }
            _ => self.give_up(
                seen,
                "the pane no longer hosts the conversation: the agent has exited".into(),
            ),
        }
    }

    fn should_notify(&mut self, seen: &Observation, decision: &Decision) -> bool {
        let state_changed = self.memory.last_state != Some(decision.state);
        self.memory.last_state = Some(decision.state);
        match decision.state {
            CycleState::NeedsPerson | CycleState::Failed | CycleState::Unanswered => state_changed,
            // The cycle that occupies the sweep's slot sends its own notification.
            CycleState::Holding if decision.action == Action::Queue => false,
            // A pause is meant to last.
            CycleState::Holding if decision.waiting_for == Some(Wait::Resume) => false,
            CycleState::Holding if seen.now.since(self.spec.armed_at) >= NOTIFY_HOLD_AFTER => {
                let is_first = !self.memory.notified_of_hold;
                self.memory.notified_of_hold = true;
                is_first
            }
            _ => false,
        }
    }
}

/// Whether the agent has only just reported a dialog, and its screen shows none.
fn reports_passing_dialog(seen: &Observation) -> bool {
    seen.agent().is_some_and(|agent| {
        agent.activity == Activity::InDialog
            && agent.screen == ScreenState::Empty
            && agent.lasted < UNSEEN_DIALOG_FOR_PERSON
    })
}
