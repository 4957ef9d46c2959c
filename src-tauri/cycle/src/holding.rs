//! Waiting until acting would cut nothing off.

use std::time::Duration;

use crate::time::{IDLE_SETTLE, TRANSCRIPT_LAG, look};
use crate::{
    Action, Activity, AgentView, CommitState, CycleState, Decision, FallbackReason, Machine, Notes,
    Observation, PaneView, Preparation, ScreenState, Step, Time, When,
};

/// The reason of a cycle that has only other restarts to wait for.
pub const QUEUED: &str = "waiting for its turn in the sweep";

impl Machine {
    pub(crate) fn hold(&mut self, seen: &Observation) -> Decision {
        if seen.commit_state == CommitState::Aborted {
            return Decision::end(CycleState::Aborted, "the prompt was not sent");
        }
        if let Some(end) = self.drop_spent_checkpoint(seen) {
            return end;
        }
        let limit = self.spec.limits.hold;
        if seen.now.since(self.spec.armed_at) >= limit {
            return self.give_up(
                seen,
                format!("the hold expired after {} s (hold_secs)", limit.as_secs()),
            );
        }
        if !seen.has_pane_lock {
            return Decision::holding("waiting for another cycle to finish on this pane")
                .look_after(look::SOON);
        }
        let when = if seen.proceed {
            When::Now
        } else {
            self.spec.when
        };
        let agent = match &seen.pane {
            PaneView::Agent(agent) => agent,
            PaneView::Vacant { in_use } if self.spec.revives && !self.progress.by_typing => {
                return match *in_use && when != When::Now {
                    true if self.spec.rule.is_some() || self.spec.sweep.is_some() => self.give_up(
                        seen,
                        "a person has begun to use the pane; `selfcycle restore` opens a new one"
                            .into(),
                    ),
                    true => {
                        Decision::holding("waiting for the pane to be back at its shell's prompt")
                    }
                    false => self.stop_once_prepared(seen, None, when),
                };
            }
            _ => return self.without_agent(seen, CycleState::Holding),
        };
        if self.progress.by_typing {
            let cleared = self
                .obstacle_to_typing(seen, agent)
                .or_else(|| self.settling(seen, agent));
            return cleared
                .or_else(|| self.probe_draft(seen, agent, true))
                .unwrap_or_else(|| self.start_typing(seen));
        }
        if when != When::Now {
            let obstacle = self
                .obstacle_to_stop(seen, agent, when)
                .or_else(|| self.settling(seen, agent));
            if let Some(wait) = obstacle.or_else(|| self.probe_draft(seen, agent, false)) {
                return wait;
            }
        }
        self.stop_once_prepared(seen, Some(agent), when)
    }

    fn obstacle_to_typing(&mut self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        if agent.carries_prompt && !self.progress.prompt_at_risk {
            let waiting = Decision::running("waiting for the agent to take its launch prompt");
            return Some(self.wait_blind(
                seen,
                waiting,
                "the agent had not taken its launch prompt",
            ));
        }
        if agent.being_read && !seen.proceed {
            return Some(Decision::holding(
                "waiting for a person to finish scrolling in the pane",
            ));
        }
        if agent.cramped {
            return Some(Decision::needs_person(
                "the pane is too short to type this prompt into; enlarge or zoom it",
            ));
        }
        // Nothing lets us type over a person.
        self.common_obstacle(seen, agent, !self.joins_turn(seen))
    }

    fn obstacle_to_stop(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        when: When,
    ) -> Option<Decision> {
        if let Some(wait) = self.common_obstacle(seen, agent, true) {
            return Some(wait);
        }
        let reason = if agent.being_read {
            "waiting for a person to finish scrolling in the pane".into()
        } else if agent.stashed {
            "waiting for the stashed draft to be sent or cleared".into()
        } else if agent.booting {
            "waiting for the agent to finish starting".into()
        } else if when == When::TurnEnd {
            return None;
        } else if agent.activity == Activity::Background {
            naming("waiting for a background task to finish", &agent.tasks)
        } else if !agent.jobs.is_empty() {
            naming("waiting for another job in the pane to finish", &agent.jobs)
        } else {
            return None;
        };
        self.memory.last_held = Some(seen.now);
        Some(Decision::holding(reason))
    }

    fn common_obstacle(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        turn_holds: bool,
    ) -> Option<Decision> {
        let wait = if agent.suspended {
            Decision::holding("waiting for the suspended agent to come back to the foreground")
        } else if let Some(dialog) = agent.dialog() {
            Decision::at_dialog(dialog)
        } else if turn_holds && agent.activity == Activity::Working {
            // The agent's own status says how long ago a turn ended, so this needs no `last_held`.
            return Some(Decision::holding("waiting for the agent's turn to end"));
        } else if agent.activity == Activity::Starting || agent.screen == ScreenState::Unreadable {
            self.wait_for_box(seen, CycleState::Holding)
        } else if !agent.may_be_empty() {
            self.at_draft()
        } else {
            return None;
        };
        self.memory.last_held = Some(seen.now);
        Some(wait)
    }

    /// A draft that has just left the box may be about to start a turn, and `idle` may be a blip.
    fn settling(&self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        let since_held = self
            .memory
            .last_held
            .map_or(Duration::MAX, |held| seen.now.since(held));
        let calm = if agent.between_turns() {
            agent.lasted.min(since_held)
        } else {
            since_held
        };
        // Before we join a turn, the transcript must say whether a person's words began it.
        let unexplained = agent.activity == Activity::Working && !seen.person_spoke;
        let (needed, reason) = match unexplained {
            true => (
                TRANSCRIPT_LAG,
                "waiting for the transcript to catch up with the agent's turn",
            ),
            false => (IDLE_SETTLE, "waiting to see the agent stay idle"),
        };
        let left = needed.checked_sub(calm).filter(|left| !left.is_zero())?;
        Some(Decision::holding(reason).look_after(left.min(IDLE_SETTLE)))
    }

    fn stop_once_prepared(
        &mut self,
        seen: &Observation,
        agent: Option<&AgentView>,
        when: When,
    ) -> Decision {
        // A place that came later would find other work to cut off than the person meant.
        if !seen.admitted && !seen.proceed {
            return Decision::new(Action::Queue, CycleState::Holding, QUEUED);
        }
        let checking = if self.spec.has_check {
            "running the check"
        } else {
            "checking that the program starts"
        };
        match &seen.preparation {
            Preparation::Running { since }
                if seen.now.since(*since) >= self.spec.limits.deadline =>
            {
                let limit = self.spec.limits.deadline.as_secs();
                let summary =
                    format!("the check was still running after {limit} s (deadline_secs)");
                self.fall_back_to_typing(
                    seen,
                    Some(FallbackReason::CheckFailed {
                        summary,
                        output: String::new(),
                    }),
                )
            }
            Preparation::Running { .. } => Decision::running(checking),
            Preparation::Finished { since, verdict }
                if self.undisturbed(seen, agent, when, *since) =>
            {
                if let Err(fallback) = verdict {
                    return self.fall_back_to_typing(seen, Some(fallback.clone()));
                }
                let hung_up = |job: &String| format!("{job} (unless it outlived its terminal)");
                let careful = agent.filter(|_| when != When::Now);
                if let Some(attempt) = careful.and_then(|agent| self.probe_draft(seen, agent, true))
                {
                    return attempt;
                }
                self.progress.notes = agent.map_or_else(Notes::default, |agent| Notes {
                    interrupted: matches!(agent.activity, Activity::Working | Activity::Asking(_)),
                    killed: agent
                        .tasks
                        .iter()
                        .cloned()
                        .chain(agent.jobs.iter().map(hung_up))
                        .collect(),
                    person_spoke: seen.person_spoke,
                });
                self.respawn(seen)
            }
            Preparation::Finished { .. } | Preparation::NotStarted => {
                Decision::act(Action::Prepare, checking)
            }
        }
    }

    /// A check speaks only for files that nobody has worked on since it began, and only just now.
    fn undisturbed(
        &self,
        seen: &Observation,
        agent: Option<&AgentView>,
        when: When,
        since: Time,
    ) -> bool {
        let no_turn_since =
            when == When::Now || agent.is_none_or(|agent| agent.lasted >= seen.now.since(since));
        no_turn_since && self.memory.last_waited.is_none_or(|waited| waited <= since)
    }

    /// Delivers by the keyboard what a restart could not.
    pub(crate) fn fall_back_to_typing(
        &mut self,
        seen: &Observation,
        fallback: Option<FallbackReason>,
    ) -> Decision {
        self.progress.by_typing = true;
        self.progress.step = Step::Holding;
        if let Some(fallback) = fallback {
            self.progress.notes = Notes::default();
            let nothing_to_tell = !self.spec.has_prompt
                && !self.progress.resumes
                && matches!(fallback, FallbackReason::CannotRestart(_));
            if nothing_to_tell || (self.spec.revives && seen.agent().is_none()) {
                return Decision::failed(format!("{}; nothing was stopped", fallback.summary()));
            }
            let reason = format!("{}; telling the agent", fallback.summary());
            self.progress.fallback = Some(fallback);
            self.progress.acted_at = None;
            return Decision::running(reason).look_after(look::FOR_ECHO);
        }
        self.memory.last_held = Some(seen.now);
        Decision::running("the agent is back, and its prompt will be typed")
    }
}

fn naming(reason: &str, commands: &[String]) -> String {
    match commands {
        [] => reason.into(),
        _ => format!("{reason}: {}", commands.join("; ")),
    }
}
