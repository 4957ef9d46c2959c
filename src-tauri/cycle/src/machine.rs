use std::time::Duration;

use crate::draft_probe::DraftProbe;
use crate::restarting::Answering;
use crate::time::Streak;
use crate::typing::Keyboard;
use crate::{
    Action, CommitState, CycleState, Decision, LauncherView, Observation, PaneView, Phase,
    Progress, Proof, Spec, Step, Time,
};

const NOTIFY_HOLD_AFTER: Duration = Duration::from_secs(5 * 60);

/// A redraw can hide the box for a frame, and start-up for seconds. Longer needs a person's eyes.
const UNREADABLE_FOR_PERSON: Duration = Duration::from_secs(5);

/// Looks are under 15 s apart, even at a stalled multiplexer.
const JUMP: Duration = Duration::from_secs(60);

pub struct Machine {
    pub(crate) spec: Spec,
    pub(crate) progress: Progress,
    pub(crate) memory: Memory,
}

/// What this process has seen. Lost in a crash, which makes the next machine wait, never act.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// The box is empty and the agent between turns.
    pub quiet: Streak,
    /// We cannot see what we need to.
    pub blind: Streak,
    blind_now: bool,
    pub arrived: Streak,
    /// When something that the agent's status does not show last stood in the way.
    pub last_held: Option<Time>,
    /// When the cycle last waited for anything but its own work.
    pub last_waited: Option<Time>,
    pub keyboard: Keyboard,
    pub answering: Answering,
    pub draft_probe: DraftProbe,
    state: Option<CycleState>,
    told_of_hold: bool,
    saw_pause: bool,
    /// The multiplexer has been away since we last saw the agent.
    outage: bool,
}

impl Memory {
    pub fn begin_phase(&mut self) {
        (self.keyboard, self.arrived) = Default::default();
    }
}

impl Machine {
    pub fn new(spec: Spec, progress: Progress) -> Machine {
        Machine {
            spec,
            progress,
            memory: Memory::default(),
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Call it with the times of two looks in a row. A suspend, or a clock that was set, makes what we
    /// remember worthless. It does not count against a restart, which goes on whatever we report.
    pub fn allow_for_jump(&mut self, last_look: Time, now: Time) {
        let gap = now.since(last_look);
        if now < last_look || gap >= JUMP {
            self.memory = Memory::default();
            if matches!(
                self.progress.step,
                Step::Stopping | Step::Starting | Step::Proving
            ) {
                self.progress.acted_at = self.progress.acted_at.map(|start| start + gap);
            }
        }
    }

    /// How many pieces of the text this machine has entered since the box was last empty.
    pub fn pieces_entered(&self) -> usize {
        self.memory.keyboard.entered
    }

    pub fn decide(&mut self, seen: &Observation) -> Decision {
        let attempt = self.finish_draft_probe(seen);
        let seen = &self.with_findings(seen);
        let quiet = seen
            .agent()
            .is_some_and(|agent| agent.may_be_empty() && agent.between_turns());
        self.memory.quiet.track(quiet, seen.now);
        self.memory.blind_now = false;
        self.memory.outage = seen.agent().is_none()
            && (self.memory.outage || matches!(seen.pane, PaneView::Unreachable(_)));

        let mut decision = attempt.unwrap_or_else(|| self.decide_step(seen));
        if decision.action != Action::End && self.deadline_passed(seen, &decision) {
            decision = self.expire(seen);
        }
        if decision.action == Action::End {
            decision = self.after_phase(seen, decision);
        }
        self.memory.blind.track(self.memory.blind_now, seen.now);
        if decision.state != CycleState::Running {
            self.memory.last_waited = Some(seen.now);
        }
        decision.notify = self.worth_telling(seen, &decision);
        decision
    }

    fn decide_step(&mut self, seen: &Observation) -> Decision {
        let tidying = matches!(
            (&seen.proof, &self.progress.step),
            (Proof::Rejected(_), Step::Erasing(Some(_)))
        );
        if seen.proof != Proof::Absent && !tidying {
            return self.prove(seen);
        }
        let awaits_launcher = matches!(self.progress.step, Step::Holding | Step::Stopping);
        if awaits_launcher && !self.progress.by_typing && seen.launcher != LauncherView::NotStarted
        {
            self.progress.step = Step::Starting;
            self.progress.acted_at.get_or_insert(seen.now);
        }
        match self.progress.step.clone() {
            Step::Holding => self.hold(seen),
            Step::Stopping => self.await_launcher(seen),
            Step::Starting => self.await_agent(seen),
            Step::Typing | Step::Submitting => self.type_in(seen),
            Step::Erasing(ending) => self.erase(seen, ending),
            Step::Proving => self.prove(seen),
        }
    }

    /// Runs the deadline's clock, which stops while a committed prompt waits behind a dialog.
    fn deadline_passed(&mut self, seen: &Observation, decision: &Decision) -> bool {
        let at_dialog = seen.agent().is_some_and(|agent| agent.dialog().is_some());
        let beyond_recall = seen.commit_state == CommitState::Committed || self.progress.enters > 0;
        if at_dialog && beyond_recall && decision.state == CycleState::NeedsPerson {
            self.progress.paused_at.get_or_insert(seen.now);
            self.memory.saw_pause = true;
            return false;
        }
        // A pause that ended while no watchdog looked earns no time: it may have ended long ago.
        if let (Some(paused_at), true) = (self.progress.paused_at.take(), self.memory.saw_pause) {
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
        let (noun, outcome) = (
            self.noun(),
            if self.progress.phase == Phase::Pause {
                "the turn still going"
            } else {
                "no reply"
            },
        );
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
    pub(crate) fn give_up(&mut self, seen: &Observation, why: String) -> Decision {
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

    /// Notes that we cannot see what we need to, and returns how long that has been so.
    pub(crate) fn blind_for(&mut self, seen: &Observation) -> Duration {
        self.memory.blind_now = true;
        self.memory.blind.track(true, seen.now);
        self.memory.blind.length(seen.now)
    }

    /// Waits for something that should appear by itself, for `box_wait` at most.
    pub(crate) fn wait_blind(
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

    pub(crate) fn wait_for_box(&mut self, seen: &Observation, state: CycleState) -> Decision {
        let waiting = if self.memory.blind.length(seen.now) < UNREADABLE_FOR_PERSON {
            Decision {
                state,
                ..Decision::running("waiting for the agent's input box to appear")
            }
        } else {
            Decision::needs_person(
                "an unknown screen hides the input box, or the pane is too short for it; take a look",
            )
        };
        self.wait_blind(seen, waiting, "the input box was still unreadable")
    }

    /// What to do when the pane has no agent and none is on its way.
    pub(crate) fn without_agent(&mut self, seen: &Observation, state: CycleState) -> Decision {
        match &seen.pane {
            PaneView::Unreachable(why) => {
                let waiting = Decision {
                    state,
                    ..Decision::holding(format!("waiting for the multiplexer: {why}"))
                };
                self.wait_blind(seen, waiting, "the multiplexer was still not answering")
            }
            PaneView::Lost(why) => self.give_up(
                seen,
                format!("the pane no longer hosts the conversation: {why}"),
            ),
            // A multiplexer that has restarted brings its panes back before their agents.
            _ if self.memory.outage && state == CycleState::Holding => {
                let waiting =
                    Decision::holding("waiting for the agent to come back after its multiplexer");
                self.wait_blind(seen, waiting, "the agent had not come back")
            }
            _ => self.give_up(
                seen,
                "the pane no longer hosts the conversation: the agent has exited".into(),
            ),
        }
    }

    fn worth_telling(&mut self, seen: &Observation, decision: &Decision) -> bool {
        let entered = self.memory.state.replace(decision.state) != Some(decision.state);
        match decision.state {
            CycleState::NeedsPerson | CycleState::Failed | CycleState::Unanswered => entered,
            // Whatever holds up the sweep tells of itself.
            CycleState::Holding if decision.action == Action::Queue => false,
            CycleState::Holding if seen.now.since(self.spec.armed_at) >= NOTIFY_HOLD_AFTER => {
                !std::mem::replace(&mut self.memory.told_of_hold, true)
            }
            _ => false,
        }
    }
}
