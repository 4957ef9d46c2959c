//! Waiting until acting would cut nothing off.

use std::time::Duration;

use super::Machine;
use crate::decision::{Action, CycleState, Decision};
use crate::observation::{
    Activity, AgentView, CommitState, DaemonView, Observation, PaneView, Preparation, ScreenState,
};
use crate::progress::{Delivery, FallbackReason, Notes, Phase, Step};
use crate::spec::{Rule, When};
use crate::time::{Time, look};
use crate::wait::Wait;
use crate::work::Work;

impl Machine {
    pub(super) fn hold(&mut self, seen: &Observation) -> Decision {
        if seen.commit_state == CommitState::Aborted {
            return Decision::end(CycleState::Aborted, "the prompt was not sent");
        }
        if let Some(decision) = self.replace_stale_note(seen) {
            return decision;
        }
        if let Some(end) = self.drop_spent_checkpoint(seen) {
            return end;
        }
        let is_in_use = seen.person_spoke
            || seen
                .agent()
                .is_some_and(|agent| agent.activity == Activity::Working);
        if self.spec.rule == Some(Rule::ParkIdle) && is_in_use {
            return Decision::end(CycleState::Aborted, "the agent is no longer idle");
        }
        if self.spec.rule == Some(Rule::AutoContinue) && (is_in_use || seen.has_new_turn) {
            return Decision::end(CycleState::Aborted, "the agent has gone on without us");
        }
        // Our turn would hide the error from the rule that retries, and from the alerts.
        if seen.stopped_on_error && self.progress.has_not_begun() {
            return Decision::end(CycleState::Aborted, "the agent has stopped on an API error");
        }
        let limit = self.spec.limits.hold;
        if self.progress.held_for(&self.spec, seen.now) >= limit {
            return self.give_up(
                seen,
                format!("the hold expired after {} s (hold_secs)", limit.as_secs()),
            );
        }
        let awaits_note = self.spec.needs_note() && self.progress.phase == Phase::Pause;
        if (!self.progress.is_typed() || awaits_note)
            && let Some(agent) = seen.agent()
        {
            self.progress.would_end = agent.work.iter().map(Work::to_string).collect();
        }
        let when = if seen.proceed {
            When::Now
        } else {
            self.spec.when
        };
        // With the lock, an empty pane is not another cycle's restart. The cycle must then end, so that
        // its agent counts as lost.
        let agent_has_gone = seen.agent().is_none() && seen.has_pane_lock;
        if seen.pause.holds_cycle && !seen.proceed && !agent_has_gone {
            return Decision::holding(Wait::Resume);
        }
        // A person who says "now" also wants this cycle to go before the agent's earlier cycles.
        if let Some(earlier) = &seen.earlier_cycle
            && when != When::Now
            && self.progress.has_not_begun()
        {
            return Decision::holding(Wait::EarlierCycle).with_details(earlier.as_str());
        }
        if !seen.has_pane_lock {
            return Decision::holding(Wait::PaneLock).look_after(look::SOON);
        }
        let agent = match &seen.pane {
            PaneView::Agent(agent) => agent,
            PaneView::Vacant { in_use } if self.spec.revives && !self.progress.is_typed() => {
                return self.hold_revival(seen, *in_use, when);
            }
            _ => return self.without_agent(seen, CycleState::Holding),
        };
        if let Some(end) = self.end_without_turn(seen, agent) {
            return end;
        }
        // A note would go stale while the stop waits.
        if awaits_note
            && when != When::Now
            && let Some(wait) = self.obstacle_to_stop(seen, agent, when)
        {
            return wait;
        }
        if self.progress.is_typed() && agent.takes_requests {
            let obstacle = self
                .obstacle_to_request(seen, agent, CycleState::Holding)
                .or_else(|| self.wait_to_settle(seen, agent));
            return obstacle.unwrap_or_else(|| self.start_requesting(seen));
        }
        if self.progress.is_typed() {
            let obstacle = self
                .obstacle_to_typing(seen, agent)
                .or_else(|| self.wait_to_settle(seen, agent));
            return obstacle.unwrap_or_else(|| self.start_typing(seen));
        }
        if when != When::Now {
            let obstacle = self
                .obstacle_to_stop(seen, agent, when)
                .or_else(|| self.wait_to_settle(seen, agent));
            if let Some(wait) = obstacle {
                return wait;
            }
        }
        // This is other agents' work, so only a person who has been shown it may end it.
        if let DaemonView::NeedsRestart { busy } = &seen.daemon
            && !busy.is_empty()
            && !self.may_end_daemons_work(seen.proceed)
        {
            self.memory.has_shown_daemons_work |= !seen.proceed;
            return Decision::holding(Wait::Daemon).with_details(&busy.join("; "));
        }
        if agent.booting && !seen.proceed {
            return Decision::holding(Wait::Startup);
        }
        // "Now" gives up work, and not history. A person who proceeds has been shown the rewind.
        if agent.work.contains(&Work::Rewind) && !seen.proceed && !self.spec.accepts_lost_rewind {
            return Decision::holding(Wait::Rewind);
        }
        // Nobody may be there to answer, and the agent would stay stopped at the question.
        let person_is_there = seen.proceed || self.spec.is_forced_by_person();
        if !agent.awaits_approval.is_empty() && !person_is_there {
            return Decision::waiting(CycleState::NeedsPerson, Wait::Approval)
                .with_details(&agent.awaits_approval.join("; "));
        }
        self.stop_once_prepared(seen, Some(agent), when)
    }

    pub fn may_end_daemons_work(&self, proceed: bool) -> bool {
        proceed && self.memory.has_shown_daemons_work
    }

    /// Brings an agent back to a pane that has no agent, once nothing else runs in the pane.
    fn hold_revival(&mut self, seen: &Observation, pane_in_use: bool, when: When) -> Decision {
        if !pane_in_use || when == When::Now {
            return self.stop_once_prepared(seen, None, when);
        }
        let is_automatic = self.spec.rule.is_some() || self.spec.sweep.is_some();
        if is_automatic {
            let why = "a person has begun to use the pane; `selfcycle restore` opens a new one";
            return self.give_up(seen, why.into());
        }
        Decision::holding(Wait::ShellPrompt)
    }

    fn obstacle_to_typing(&mut self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        if agent.carries_prompt && !self.progress.prompt_at_risk {
            let waiting = Decision::running("waiting for the agent to take its launch prompt");
            return Some(self.wait_with_time_limit(
                seen,
                waiting,
                "the agent had not taken its launch prompt",
            ));
        }
        if agent.person_is_scrolling && !seen.proceed {
            return Some(Decision::holding(Wait::Scrolling));
        }
        if agent.input_is_off {
            return Some(Decision::input_is_off());
        }
        if agent.work.contains(&Work::UsageLimit) && !seen.proceed {
            return Some(Decision::holding(Wait::UsageLimit));
        }
        if agent.pane_too_short {
            return Some(Decision::needs_person(
                "the pane is too short to type this prompt into; enlarge or zoom it",
            ));
        }
        // Even `proceed` does not let us type over a person's draft or into a dialog.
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
        let hold = if agent.person_is_scrolling {
            Decision::holding(Wait::Scrolling)
        } else if agent.stashed {
            Decision::holding(Wait::StashedDraft)
        } else if agent.booting {
            Decision::holding(Wait::Startup)
        } else if when == When::TurnEnd {
            return None;
        } else {
            hold_for_work(agent)?
        };
        self.memory.last_held = Some(seen.now);
        Some(hold)
    }

    fn common_obstacle(
        &mut self,
        seen: &Observation,
        agent: &AgentView,
        turn_holds: bool,
    ) -> Option<Decision> {
        let wait = if agent.suspended {
            Decision::holding(Wait::Foreground)
        } else if let Some(dialog) = agent.dialog() {
            Decision::at_dialog(dialog)
        } else if let ScreenState::OtherView(view) = &agent.screen {
            Decision::holding(Wait::MainView).with_details(view)
        } else if turn_holds && agent.activity == Activity::Working {
            // The agent's own status says how long ago a turn ended, so `last_held` need not be
            // set.
            return Some(Decision::holding(Wait::TurnEnd));
        } else if agent.activity == Activity::Starting || agent.screen == ScreenState::Unreadable {
            self.wait_for_box(seen, CycleState::Holding)
        } else if agent.screen != ScreenState::Empty {
            self.at_draft(seen, CycleState::Holding)
        } else if agent.has_recent_key {
            Decision::holding(Wait::RecentKey)
        } else {
            return None;
        };
        self.memory.last_held = Some(seen.now);
        Some(wait)
    }

    /// Waits a moment after a hold. A draft that has just left the box may be about to start a
    /// turn, and an agent may report idle briefly between two turns.
    fn wait_to_settle(&self, seen: &Observation, agent: &AgentView) -> Option<Decision> {
        let since_held = self
            .memory
            .last_held
            .map_or(Duration::MAX, |held| seen.now.since(held));
        let calm = if agent.between_turns() {
            agent.lasted.min(since_held)
        } else {
            since_held
        };
        // Before we type into a running turn, the transcript must show whether a person began the
        // turn.
        let turn_has_unknown_cause = agent.activity == Activity::Working && !seen.person_spoke;
        let mut needed = self.profile.timings.idle_settle;
        let mut wait = Wait::StayIdle;
        if turn_has_unknown_cause {
            needed = self.profile.timings.transcript_lag;
            wait = Wait::Transcript;
        }
        if calm >= needed {
            return None;
        }
        let left = needed - calm;
        Some(Decision::holding(wait).look_after(left.min(self.profile.timings.idle_settle)))
    }

    fn stop_once_prepared(
        &mut self,
        seen: &Observation,
        agent: Option<&AgentView>,
        when: When,
    ) -> Decision {
        // `proceed` skips the sweep's queue: a delayed forced restart could kill work that the
        // person never saw.
        if !seen.has_sweep_slot && !seen.proceed {
            return Decision {
                action: Action::Queue,
                ..Decision::holding(Wait::SweepSlot)
            };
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
                if self.check_is_current(seen, agent, when, *since) =>
            {
                if let Err(fallback) = verdict {
                    return self.fall_back_to_typing(seen, Some(fallback.clone()));
                }
                match &seen.daemon {
                    DaemonView::NeedsRestart { .. } => {
                        return Decision::act(
                            Action::RestartDaemon,
                            "restarting the agent's daemon",
                        );
                    }
                    DaemonView::FailedToRestart(why) => {
                        self.progress.daemon_failed = true;
                        let why = format!("its daemon could not be restarted: {why}");
                        return self
                            .fall_back_to_typing(seen, Some(FallbackReason::CannotRestart(why)));
                    }
                    DaemonView::Current | DaemonView::LeftOutdated => {}
                }
                self.progress.notes = match agent {
                    Some(agent) => notes_for_stop(seen, agent),
                    None => Notes {
                        interrupted: self.spec.was_mid_turn,
                        ..Notes::default()
                    },
                };
                self.respawn(seen)
            }
            Preparation::Finished { .. } | Preparation::NotStarted => {
                Decision::act(Action::Prepare, checking)
            }
        }
    }

    /// Whether the check that began at `since` still counts. A turn may have changed the checked
    /// files, and after any wait the result is too old.
    fn check_is_current(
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

    /// Switches to typing the text, because no launcher will deliver the text.
    pub(super) fn fall_back_to_typing(
        &mut self,
        seen: &Observation,
        fallback: Option<FallbackReason>,
    ) -> Decision {
        self.progress.delivery = Delivery::Keys;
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
        let timings = self.profile.timings;
        let head_start = timings.idle_settle.saturating_sub(timings.start_settle);
        self.memory.last_held = Some(Time(seen.now.0 - head_start.as_millis() as i64));
        Decision::running("the agent is back, and its prompt will be typed")
            .look_after(timings.start_settle.min(look::SOON))
    }
}

/// The hold for the first kind of work that goes on between turns, naming all work of that kind.
fn hold_for_work(agent: &AgentView) -> Option<Decision> {
    let has_background_task = agent.activity == Activity::Background;
    // An idle agent's commands are its status line and its hooks.
    let mut waits = agent.work.iter().filter_map(Work::wait_between_turns);
    let wait = waits
        .find(|wait| *wait != Wait::BackgroundTask || has_background_task)
        .or(has_background_task.then_some(Wait::BackgroundTask))?;
    let of_that_kind = agent
        .work
        .iter()
        .filter(|work| work.wait_between_turns() == Some(wait));
    let details: Vec<_> = of_that_kind.filter_map(Work::detail).collect();
    Some(Decision::holding(wait).with_details(&details.join("; ")))
}

/// What the restarted agent is told about the work that the stop cut off.
fn notes_for_stop(seen: &Observation, agent: &AgentView) -> Notes {
    let mut notes = Notes {
        person_spoke: seen.person_spoke,
        shell_folder: agent.shell_folder.clone(),
        ..Notes::default()
    };
    for work in &agent.work {
        match work {
            Work::Turn => notes.interrupted = true,
            Work::Task(command) => notes.killed.push(command.clone()),
            Work::Job(command) => notes
                .killed
                .push(format!("{command} (unless it outlived its terminal)")),
            Work::WakeUp(_)
            | Work::Goal
            | Work::UsageLimit
            | Work::Teammate(_)
            | Work::Subagent(_) => notes.ended.push(work.to_string()),
            Work::Rewind => notes.undid_rewind = true,
            Work::Draft | Work::StashedDraft => {}
        }
    }
    notes
}
