//! Arming cycles, and their watchdogs.

use std::sync::LazyLock;
use std::time::Duration;

use selfcycle_agent::AgentKind;
use selfcycle_cycle::{
    Action, Activity, AgentView, ArmedBy, CommitState, CycleMode, CycleState, FallbackReason,
    LauncherView, Machine, Observation, PaneView, PauseView, Preparation, Progress, Proof,
    ScreenState, Spec, Step, When,
};
use selfcycle_store::journal::Cycle;
use selfcycle_store::samples;

use super::world::{Broken, Fault, NAMES, World};
use crate::fleet::pause::{self, Pause};
use crate::run::chain::counting;
use crate::run::order;

static SAMPLE: LazyLock<Cycle> = LazyLock::new(|| samples::cycle("", "", CycleState::Holding));

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub mode: CycleMode,
    pub when: When,
    pub has_prompt: bool,
}

/// A cycle with its watchdog.
pub struct Job {
    pub cycle: Cycle,
    pub agent: usize,
    /// A person stopped the chain that the cycle is a link of, before the cycle committed.
    pub was_stopped: bool,
    /// It is in another journal, and shares only locks with the rest.
    in_other_home: bool,
    has_locks: bool,
    preparation: Preparation,
}

impl Job {
    pub fn can_abort(&self) -> bool {
        self.cycle.is_open() && self.cycle.commit_state == CommitState::Open
    }
}

impl World {
    pub fn open_jobs(&self) -> Vec<usize> {
        (0..self.jobs.len())
            .filter(|job| self.jobs[*job].cycle.is_open())
            .collect()
    }

    /// The agent's open cycles in our own journal.
    pub fn jobs_of(&self, agent: usize) -> impl Iterator<Item = &Job> {
        self.jobs
            .iter()
            .filter(move |job| job.agent == agent && job.cycle.is_open() && !job.in_other_home)
    }

    pub fn progress_of_jobs(&self) -> Vec<(CycleState, Step, CommitState)> {
        let progress = |Job { cycle, .. }: &Job| {
            (cycle.state, cycle.progress.step.clone(), cycle.commit_state)
        };
        self.jobs.iter().map(progress).collect()
    }

    pub fn pause_of(&self, agent: usize) -> Option<Pause> {
        let is_relevant = |job: &&Job| {
            job.agent == agent
                && order::opposite_of(job.cycle.spec.mode).is_some()
                && job.cycle.commit_state != CommitState::Aborted
        };
        let cycles: Vec<_> = self
            .jobs
            .iter()
            .rev()
            .filter(is_relevant)
            .map(|job| job.cycle.clone())
            .collect();
        pause::current(&cycles, self.agents[agent].resting_point.clone())
    }

    pub fn start_sweep(&mut self, mode: CycleMode) {
        self.wait_for_opposite_sweeps(mode);
        for agent in 0..NAMES.len() {
            let undoes_cycle = self
                .jobs_of(agent)
                .any(|job| Some(job.cycle.spec.mode) == order::opposite_of(mode));
            let is_for_agent = match mode {
                CycleMode::Pause => self.pause_of(agent).is_none(),
                CycleMode::Resume => self.pause_of(agent).is_some(),
                _ => true,
            };
            if (undoes_cycle || is_for_agent) && !self.unarmed.contains(&(agent, mode)) {
                self.unarmed.push((agent, mode));
            }
        }
    }

    pub fn step_sweeper(&mut self) {
        if !self.unarmed.is_empty() {
            let (agent, mode) = self.unarmed.remove(0);
            self.arm(
                agent,
                Order {
                    mode,
                    when: When::Safe,
                    has_prompt: mode == CycleMode::Send,
                },
                ArmedBy::Person,
            );
        }
    }

    pub fn arm_all_sweeps(&mut self) {
        while !self.unarmed.is_empty() {
            self.step_sweeper();
        }
    }

    fn wait_for_opposite_sweeps(&mut self, mode: CycleMode) {
        while self
            .unarmed
            .iter()
            .any(|(_, other)| Some(*other) == order::opposite_of(mode))
        {
            self.step_sweeper();
        }
    }

    pub fn ask_for(&mut self, agent: usize, order: Order, armed_by: ArmedBy) {
        self.wait_for_opposite_sweeps(order.mode);
        self.arm(agent, order, armed_by);
    }

    fn arm(
        &mut self,
        agent: usize,
        Order {
            mode,
            when,
            has_prompt,
        }: Order,
        armed_by: ArmedBy,
    ) {
        self.now.0 += 1;
        let has_open_pause = self
            .jobs_of(agent)
            .any(|job| job.cycle.spec.mode == CycleMode::Pause);
        let has_nothing_to_undo =
            mode == CycleMode::Resume && !has_open_pause && self.pause_of(agent).is_none();
        let is_forbidden = mode == CycleMode::Resume
            && armed_by != ArmedBy::Person
            && order::is_paused_by_person(
                self.pause_of(agent).as_ref(),
                &self.open_cycles_of(agent),
            );
        if self.agents[agent].processes == 0 || has_nothing_to_undo || is_forbidden {
            return;
        }
        if order::opposite_of(mode).is_some() {
            self.agents[agent].resumed_at = (mode == CycleMode::Resume).then_some(self.now);
            self.cancel_opposite(agent, mode);
        }
        if self.jobs_of(agent).any(|job| job.cycle.spec.mode == mode) {
            return;
        }
        if armed_by == ArmedBy::Person && (has_prompt || mode == CycleMode::Resume) {
            counting::person_spoke(&mut self.agents[agent].chain, self.now);
        }
        let spec = Spec {
            mode,
            when,
            has_prompt,
            armed_by: Some(armed_by),
            spares_idle_agent: true,
            cancels_pause: mode == CycleMode::Resume && has_open_pause,
            ..SAMPLE.spec.clone()
        };
        self.add_job(agent, spec, false);
    }

    fn cancel_opposite(&mut self, agent: usize, mode: CycleMode) {
        if mode == CycleMode::Resume && self.fault == Some(Fault::ResumeCancelsNothing) {
            return;
        }
        let open = self.open_cycles_of(agent);
        for cycle in order::cancelled_by(&NAMES[agent].into(), mode, &open) {
            self.abort(cycle.id.as_str().parse().unwrap());
        }
    }

    pub fn arm_restore(&mut self, agent: usize, in_other_home: bool) {
        let is_lost = self.agents[agent].processes == 0
            && (in_other_home || self.jobs_of(agent).next().is_none());
        if is_lost {
            self.add_job(
                agent,
                Spec {
                    revives: true,
                    has_prompt: false,
                    ..SAMPLE.spec.clone()
                },
                in_other_home,
            );
        }
    }

    fn add_job(&mut self, agent: usize, spec: Spec, in_other_home: bool) {
        let cycle = Cycle {
            id: self.jobs.len().to_string().into(),
            agent: NAMES[agent].into(),
            progress: Progress::new(&spec),
            spec: Spec {
                armed_at: self.now,
                ..spec
            },
            ..SAMPLE.clone()
        };
        self.jobs.push(Job {
            cycle,
            agent,
            was_stopped: false,
            in_other_home,
            has_locks: false,
            preparation: Preparation::NotStarted,
        });
    }

    fn open_cycles_of(&self, agent: usize) -> Vec<Cycle> {
        self.jobs_of(agent).map(|job| job.cycle.clone()).collect()
    }

    pub fn abort(&mut self, index: usize) {
        if !self.jobs[index].can_abort() {
            return;
        }
        let job = &mut self.jobs[index];
        job.cycle.commit_state = CommitState::Aborted;
        // Whoever aborts the prompt that would have brought a message knows what they do.
        self.agents[job.agent].messages_are_named |= job.cycle.spec.mode == CycleMode::Send;
        if job.cycle.progress.untouched() {
            self.end(index, CycleState::Aborted);
        }
    }

    fn end(&mut self, index: usize, state: CycleState) {
        let job = &mut self.jobs[index];
        job.cycle.state = state;
        job.cycle.ended_at = Some(self.now);
        job.has_locks = false;
    }

    pub fn step_job(&mut self, index: usize) {
        let Job { cycle, agent, .. } = &self.jobs[index];
        let agent = *agent;
        let is_aborted = cycle.commit_state == CommitState::Aborted;
        match cycle.progress.step {
            _ if !cycle.is_open() => {}
            Step::Holding => self.hold(index),
            Step::Stopping => self.start_agent(index),
            _ if is_aborted => self.end(index, CycleState::Aborted),
            _ if self.agents[agent].processes == 0 => {
                let cycle = &mut self.jobs[index].cycle;
                cycle.progress.lost_before_pause = cycle.spec.mode == CycleMode::Pause;
                self.end(index, CycleState::Failed);
            }
            Step::Typing => self.deliver(index),
            _ if cycle.spec.mode == CycleMode::Pause && self.agents[agent].is_asked_to_pause => {}
            _ => self.end(index, CycleState::Done),
        }
    }

    fn hold(&mut self, index: usize) {
        let seen = self.observe(index);
        let job = &mut self.jobs[index];
        let profile = AgentKind::Claude.adapter().profile();
        let mut machine = Machine::new(job.cycle.spec.clone(), profile, job.cycle.progress.clone());
        let decision = machine.decide(&seen);
        job.cycle.progress = machine.progress().clone();
        job.cycle.state = decision.state;
        let (agent, mode, revives) = (job.agent, job.cycle.spec.mode, job.cycle.spec.revives);
        match decision.action {
            Action::Prepare => {
                let is_open_elsewhere = revives && self.agents[agent].processes > 0;
                let verdict = if is_open_elsewhere {
                    Err(FallbackReason::CannotRestart(String::new()))
                } else {
                    Ok(())
                };
                job.preparation = Preparation::Finished {
                    since: self.now,
                    verdict,
                };
            }
            Action::Respawn if !revives => self.end_process(agent, false),
            Action::End => {
                if decision.state == CycleState::Done {
                    self.see_pause_or_resume(index, mode);
                }
                self.end(index, decision.state);
            }
            _ if decision.state != CycleState::Running => {
                job.has_locks = false;
                job.preparation = Preparation::NotStarted;
            }
            _ => {}
        }
    }

    fn observe(&mut self, index: usize) -> Observation {
        let Job { cycle, agent, .. } = &self.jobs[index];
        let pause = self.pause_of(*agent);
        let open = self.open_cycles_of(*agent);
        let earlier_cycle =
            order::cycle_ahead(cycle, &open, pause.as_ref()).map(|earlier| earlier.id.clone());
        let has_locks =
            self.jobs[index].has_locks || (earlier_cycle.is_none() && self.are_locks_free(index));
        let live = &self.agents[*agent];
        let pane = if cycle.spec.revives || live.processes == 0 {
            PaneView::Vacant { in_use: false }
        } else {
            PaneView::Agent(agent_view(if live.is_working {
                Activity::Working
            } else {
                Activity::Idle
            }))
        };
        let seen = Observation {
            daemon: Default::default(),
            can_roll_back: false,
            rollback: None,
            has_new_turn: false,
            stopped_on_error: false,
            has_note: false,
            holds_up_refresh: false,
            loaded: None,
            undone_change: None,
            now: self.now,
            commit_state: cycle.commit_state,
            proceed: false,
            has_pane_lock: has_locks,
            earlier_cycle,
            has_sweep_slot: true,
            launcher: LauncherView::NotStarted,
            preparation: self.jobs[index].preparation.clone(),
            pane,
            proof: Proof::Absent,
            person_spoke: true,
            compaction: None,
            checkpoint: pause
                .as_ref()
                .is_some_and(|pause| pause.checkpoint.is_some()),
            text_changes: Vec::new(),
            pause: PauseView {
                is_paused: pause.is_some(),
                holds_cycle: self.fault != Some(Fault::CyclesIgnorePause)
                    && order::waits_for_resume(&cycle.spec, pause.as_ref()),
                needs_waking: pause
                    .is_some_and(|pause| pause.cut_off_work || live.chain.waiting > 0),
            },
            comparison: None,
        };
        self.jobs[index].has_locks = has_locks;
        seen
    }

    /// A restore has a new pane, so it shares only the conversation's lock with other cycles.
    fn are_locks_free(&self, index: usize) -> bool {
        let job = &self.jobs[index];
        let is_rival = |other: &Job| {
            let shares_pane = !job.cycle.spec.revives && !other.cycle.spec.revives;
            let both_restart = job.cycle.spec.mode == CycleMode::Refresh
                && other.cycle.spec.mode == CycleMode::Refresh;
            shares_pane || (both_restart && self.fault != Some(Fault::NoConversationLock))
        };
        !self
            .jobs
            .iter()
            .any(|other| other.agent == job.agent && other.has_locks && is_rival(other))
    }

    fn start_agent(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        job.cycle.progress.step = Step::Proving;
        let gives_prompt = job.cycle.spec.has_prompt && job.can_abort();
        let agent = &mut self.agents[job.agent];
        agent.processes += 1;
        if agent.processes > 1 {
            self.break_promise(Broken::OpenTwice);
        }
        if gives_prompt {
            self.deliver(index);
        }
    }

    fn deliver(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        job.cycle.commit_state = CommitState::Committed;
        job.cycle.progress.step = Step::Proving;
        let (agent, spec) = (job.agent, job.cycle.spec.clone());
        if job.was_stopped {
            self.break_promise(Broken::LinkAfterStop);
        }
        if spec.is_unattended() && spec.may_start_work() && self.agents[agent].looks_paused {
            self.break_promise(Broken::PromptedWhilePaused);
        }
        self.begin_turn(agent);
        self.agents[agent].is_asked_to_pause |= spec.mode == CycleMode::Pause;
        self.see_pause_or_resume(index, spec.mode);
    }

    fn see_pause_or_resume(&mut self, index: usize, mode: CycleMode) {
        let job = &self.jobs[index];
        let agent = &mut self.agents[job.agent];
        if mode == CycleMode::Resume {
            agent.looks_paused = false;
            agent.resting_point.checkpoint = None;
        } else if mode == CycleMode::Pause {
            agent.looks_paused = true;
            if agent.resumed_at > Some(job.cycle.spec.armed_at) {
                self.break_promise(Broken::PauseAfterResume);
            }
        }
    }
}

fn agent_view(activity: Activity) -> AgentView {
    AgentView {
        takes_requests: false,
        awaits_approval: Vec::new(),
        pid: 1,
        activity,
        lasted: Duration::from_secs(60),
        screen: ScreenState::Empty,
        stashed: false,
        booting: false,
        pane_too_short: false,
        suspended: false,
        person_is_scrolling: false,
        has_recent_key: false,
        input_is_off: false,
        restarted: false,
        widened: None,
        carries_prompt: false,
        work: Vec::new(),
        shell_folder: None,
    }
}
