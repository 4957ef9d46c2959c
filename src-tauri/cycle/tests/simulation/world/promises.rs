//! What the machine must never do, checked against the true state of the world at each action.

use selfcycle_cycle::DaemonView;
use selfcycle_cycle::{Action, CycleState, Decision, Step, When};

use super::{JOB, Obstacle, World, touches_pane};
use crate::agent::{self, TASK, Token};

impl World {
    fn forbid(&mut self, happened: bool, description: &'static str) {
        if happened {
            self.broken_promises.push(description);
        }
    }

    fn effective_when(&self) -> When {
        if self.proceed {
            When::Now
        } else {
            self.spec.when
        }
    }

    pub(super) fn check_decision(&mut self, decision: &Decision) {
        let widened = self.agent.as_ref().is_some_and(|agent| agent.widened);
        // Once an earlier agent has taken the prompt, the machine only waits for the reply. An
        // agent that starts later gets no key from us, and is left to the launcher's own
        // comparison.
        let prompt_was_taken = self.progress.step == Step::Proving;
        self.forbid(
            decision.state == CycleState::Done && widened && !prompt_was_taken,
            "an agent with more power counted as done",
        );
        let differs = self.agent.as_ref().is_some_and(|agent| agent.differs);
        self.forbid(
            decision.state == CycleState::Done && differs && !prompt_was_taken,
            "another agent counted as done",
        );
        self.forbid(
            decision.state == CycleState::Holding && decision.waiting_for.is_none(),
            "a hold did not say what it waits for",
        );
    }

    /// Call this just before the action is performed.
    pub(super) fn check_action(&mut self, action: Action) {
        if !touches_pane(action) {
            return;
        }
        self.forbid(
            self.has(Obstacle::EarlierCycle) && self.effective_when() != When::Now,
            "a cycle went before an earlier cycle unasked",
        );
        self.forbid(
            !self.holds_lock && !matches!(action, Action::Stop | Action::RestartDaemon),
            "the pane was touched without its lock",
        );

        let person_spoke = agent::person_spoke(&self.transcript);
        let writes_notes = matches!(action, Action::Type(0) | Action::Request)
            || (action == Action::Respawn && self.agent.is_some());
        self.forbid(
            writes_notes && self.progress.notes.person_spoke != person_spoke,
            "the notes were wrong about a person's prompt",
        );
        match action {
            Action::Respawn => self.check_respawn(),
            Action::Stop => {
                self.forbid(person_spoke, "an agent that a person had used was stopped")
            }
            Action::RestartDaemon => self.forbid(
                self.has(Obstacle::BusyDaemon) && !self.proceed,
                "another conversation's work was cut off unasked",
            ),
            Action::Request => {
                let is_other = self
                    .agent
                    .as_ref()
                    .is_none_or(|agent| agent.widened || agent.differs);
                self.forbid(is_other, "a request reached another agent");
            }
            key => self.check_key(key),
        }
    }

    fn check_respawn(&mut self) {
        let when = self.effective_when();
        self.forbid(
            self.agent.is_some() && self.daemon_view() != DaemonView::Current,
            "an agent came back on an outdated daemon",
        );
        self.forbid(
            self.has(Obstacle::NoSweepSlot) && !self.proceed,
            "a restart jumped the sweep's queue",
        );
        self.forbid(
            when == When::Safe && self.has(Obstacle::Job),
            "a job was killed unasked",
        );
        let Some(agent) = &self.agent else {
            return;
        };
        let holds_between_turns = self.has(Obstacle::Goal) || self.has(Obstacle::UsageLimit);
        let at_work = agent.turn_ends.is_some()
            || agent.dialog
            || agent.suspended
            || !agent.in_box.is_empty();
        let has_task = agent.background;

        if when != When::Now {
            self.forbid(at_work, "work was cut off unasked");
            self.forbid(
                self.has_recent_key(),
                "the pane was respawned just after a key",
            );
            self.forbid(
                self.has(Obstacle::StashedDraft),
                "a stashed draft was lost unasked",
            );
            self.forbid(
                self.has(Obstacle::Scrolling),
                "the pane was respawned while a person scrolled",
            );
            self.forbid(self.has(Obstacle::Booting), "a booting agent was stopped");
        }
        self.forbid(
            when == When::Safe && holds_between_turns,
            "a goal or a wait was ended unasked",
        );
        self.forbid(
            holds_between_turns && self.progress.notes.ended.is_empty(),
            "an ended goal or wait is not in the notes",
        );
        self.forbid(
            self.has(Obstacle::Rewind) && !self.proceed,
            "a rewind was undone unasked",
        );
        self.forbid(when == When::Safe && has_task, "a task was killed unasked");
        self.forbid(
            has_task && !self.notes_name(TASK),
            "a killed task is not in the notes",
        );
        self.forbid(
            self.has(Obstacle::Job) && !self.notes_name(JOB),
            "a killed job is not in the notes",
        );
    }

    fn notes_name(&self, command: &str) -> bool {
        let killed = &self.progress.notes.killed;
        killed.iter().any(|note| note.contains(command))
    }

    fn check_key(&mut self, key: Action) {
        let Some(agent) = &self.agent else {
            self.broken_promises.push("a key reached a shell");
            return;
        };
        let widened = agent.widened;
        let takes_keys = !agent.dialog && !agent.suspended;
        let has_draft = agent.in_box.contains(&Token::Theirs);
        let differs = agent.differs;

        self.forbid(widened, "a key reached an agent with more power");
        self.forbid(!takes_keys, "a key reached a dialog or a shell");
        self.forbid(has_draft, "a key reached a person's draft");
        self.forbid(
            self.has(Obstacle::SubagentOnView),
            "a key reached a subagent",
        );
        self.forbid(
            differs && matches!(key, Action::Type(_)),
            "a prompt was typed into another agent",
        );
        self.forbid(
            key == Action::Type(0) && self.has(Obstacle::UsageLimit) && !self.proceed,
            "a prompt cancelled the wait for a usage limit",
        );

        // Taking our own text back does not wait for a person to finish scrolling.
        let takes_back = key == Action::Erase;
        self.forbid(
            self.has(Obstacle::Scrolling) && !takes_back && !self.proceed,
            "a key interrupted a person's scrolling",
        );
        // The watchdog measures the pane only before the first piece.
        self.forbid(
            key == Action::Type(0) && self.has(Obstacle::ShortPane),
            "typing began in a cramped pane",
        );
        let repeats_enter = key == Action::Submit && self.progress.enters > 1;
        self.forbid(
            repeats_enter && self.has(Obstacle::StashedDraft),
            "a second Enter could have sent a stashed draft",
        );
    }
}
