//! The agents, and what people and agents do to them.

use selfcycle_agent::checkpoint::{Checkpoint, RestingPoint};
use selfcycle_cycle::{ArmedBy, CommitState, CycleMode, Time, When};
use selfcycle_store::journal::Chain;
use selfcycle_store::samples;

use super::cycles::{Job, Order};
use crate::run::chain::counting::{self, Handover, TurnEnd};

pub const NAMES: [&str; 3] = ["api", "web", "db"];
const EVENTS: usize = 30;
const MAX_DEPTH: u32 = 4;
/// Far more than any run needs to come to rest.
const MOST_ROUNDS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    NoConversationLock,
    CyclesIgnorePause,
    HookIgnoresPause,
    NoLateDelivery,
    ResumeCancelsNothing,
    StopLeavesCycles,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Broken {
    OpenTwice,
    PromptedWhilePaused,
    MessageForgotten,
    PauseAfterResume,
    LinkAfterStop,
    StillPaused,
    NeverAtRest,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Arm(usize, Order),
    /// The first agent arms a cycle on the second.
    AgentArms(usize, usize, Order),
    Sweep(CycleMode),
    Restore {
        agent: usize,
        from_other_home: bool,
    },
    Abort(usize),
    StopChain(usize),
    PersonTypes(usize),
    CallTool(usize),
    LeaveMessage(usize),
    EndTurn(usize),
    Crash(usize),
    StepSweeper,
    StepCycle(usize),
    StepLateDelivery(usize),
}

#[derive(Default)]
pub struct Agent {
    /// How many processes have the conversation open.
    pub processes: u32,
    pub is_working: bool,
    pub is_asked_to_pause: bool,
    pub was_continued: bool,
    pub resting_point: RestingPoint,
    pub chain: Chain,
    pub has_late_delivery: bool,
    /// The person has been told, or `chain` shows, that the messages wait for another turn.
    pub messages_are_named: bool,
    /// What a person who watched the pane would say. The product never reads this.
    pub looks_paused: bool,
    /// When the person last asked for a resume, unless a pause has been asked for since.
    pub resumed_at: Option<Time>,
}

pub struct World {
    pub random: fastrand::Rng,
    pub fault: Option<Fault>,
    pub now: Time,
    pub agents: [Agent; 3],
    pub jobs: Vec<Job>,
    /// The cycles that sweeps have yet to arm.
    pub unarmed: Vec<(usize, CycleMode)>,
    pub broken: Option<Broken>,
    events: Vec<Event>,
}

impl World {
    pub fn play(seed: u64, fault: Option<Fault>) -> World {
        let agent = || Agent {
            processes: 1,
            chain: Chain {
                max_depth: MAX_DEPTH,
                ..Chain::default()
            },
            ..Agent::default()
        };
        let mut world = World {
            random: fastrand::Rng::with_seed(seed),
            fault,
            now: Time(1000),
            agents: [agent(), agent(), agent()],
            jobs: Vec::new(),
            unarmed: Vec::new(),
            broken: None,
            events: Vec::new(),
        };
        for _ in 0..EVENTS {
            let event = world.outside_event();
            world.apply(event);
            for _ in 0..world.random.usize(..4) {
                let step = world.step_of_a_process();
                world.apply(step);
            }
        }
        world.morning();
        world
    }

    pub fn story(&self) -> String {
        self.events
            .iter()
            .map(|event| format!("{event:?}"))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn break_promise(&mut self, promise: Broken) {
        self.broken.get_or_insert(promise);
    }

    fn outside_event(&mut self) -> Event {
        let (agent, other) = (
            self.random.usize(..NAMES.len()),
            self.random.usize(..NAMES.len()),
        );
        let modes = [
            CycleMode::Send,
            CycleMode::Refresh,
            CycleMode::Pause,
            CycleMode::Resume,
        ];
        let mode = modes[self.random.usize(..modes.len())];
        let when = if mode == CycleMode::Refresh && self.random.bool() {
            When::TurnEnd
        } else {
            When::Safe
        };
        let has_prompt =
            mode == CycleMode::Send || (mode == CycleMode::Refresh && self.random.bool());
        let order = Order {
            mode,
            when,
            has_prompt,
        };
        match self.random.u8(..20) {
            0..=2 => Event::Arm(agent, order),
            3..=5 => Event::AgentArms(agent, other, order),
            6..=7 => Event::Sweep(mode),
            8..=9 => Event::Restore {
                agent,
                from_other_home: self.random.bool(),
            },
            10 => Event::Abort(self.random.usize(..)),
            11 => Event::StopChain(agent),
            12..=14 => Event::PersonTypes(agent),
            15 => Event::CallTool(agent),
            16..=18 => Event::LeaveMessage(agent),
            _ => Event::Crash(agent),
        }
    }

    fn step_of_a_process(&mut self) -> Event {
        let agent = self.random.usize(..NAMES.len());
        let open = self.open_jobs();
        match self.random.u8(..10) {
            0 => Event::EndTurn(agent),
            1 => Event::StepLateDelivery(agent),
            2..=3 => Event::StepSweeper,
            _ => self
                .random
                .choice(open)
                .map_or(Event::EndTurn(agent), Event::StepCycle),
        }
    }

    /// The person restores and resumes everything, and says nothing else.
    fn morning(&mut self) {
        self.run_until_at_rest();
        for agent in 0..NAMES.len() {
            self.apply(Event::Restore {
                agent,
                from_other_home: false,
            });
        }
        self.run_until_at_rest();
        self.apply(Event::Sweep(CycleMode::Resume));
        self.run_until_at_rest();
        if self.agents.iter().any(|agent| agent.looks_paused) {
            self.break_promise(Broken::StillPaused);
        }
        if !self.open_jobs().is_empty() {
            self.break_promise(Broken::NeverAtRest);
        }
        if self
            .agents
            .iter()
            .any(|agent| agent.chain.waiting > 0 && !agent.messages_are_named)
        {
            self.break_promise(Broken::MessageForgotten);
        }
    }

    fn run_until_at_rest(&mut self) {
        for _ in 0..MOST_ROUNDS {
            self.arm_all_sweeps();
            let before = self.progress_of_jobs();
            for job in self.open_jobs() {
                self.apply(Event::StepCycle(job));
            }
            let has_turn = self.agents.iter().any(|agent| agent.is_working);
            for agent in 0..NAMES.len() {
                self.end_turn(agent);
                self.step_late_delivery(agent);
            }
            if !has_turn && self.progress_of_jobs() == before {
                return;
            }
        }
        self.break_promise(Broken::NeverAtRest);
    }

    fn apply(&mut self, event: Event) {
        if self.broken.is_some() {
            return;
        }
        self.now.0 += 1;
        self.events.push(event);
        match event {
            Event::Arm(agent, order) => self.ask_for(agent, order, ArmedBy::Person),
            Event::AgentArms(sender, agent, order) => self.agent_arms(sender, agent, order),
            Event::Sweep(mode) => self.start_sweep(mode),
            Event::Restore {
                agent,
                from_other_home,
            } => self.arm_restore(agent, from_other_home),
            Event::Abort(number) => {
                let open = self.open_jobs();
                if !open.is_empty() {
                    self.abort(open[number % open.len()]);
                }
            }
            Event::StopChain(agent) => self.stop_chain(agent),
            Event::PersonTypes(agent) if self.agents[agent].processes > 0 => {
                counting::person_spoke(&mut self.agents[agent].chain, self.now);
                self.begin_turn(agent);
            }
            Event::PersonTypes(_) => {}
            Event::CallTool(agent) => drop(self.call_tool(agent)),
            Event::LeaveMessage(agent) => {
                if self.call_tool(agent) && self.agents[agent].chain.stopped_at.is_none() {
                    self.agents[agent].chain.waiting += 1;
                    self.agents[agent].messages_are_named = false;
                }
            }
            Event::EndTurn(agent) => self.end_turn(agent),
            Event::Crash(agent) => self.end_process(agent, true),
            Event::StepSweeper => self.step_sweeper(),
            Event::StepCycle(job) => self.step_job(job),
            Event::StepLateDelivery(agent) => self.step_late_delivery(agent),
        }
    }

    pub fn begin_turn(&mut self, agent: usize) {
        let agent = &mut self.agents[agent];
        agent.was_continued &= agent.is_working;
        agent.is_working = true;
    }

    pub fn end_process(&mut self, agent: usize, is_crash: bool) {
        let agent = &mut self.agents[agent];
        agent.processes = agent.processes.saturating_sub(1);
        agent.is_working = false;
        agent.is_asked_to_pause = false;
        agent.messages_are_named |= is_crash;
    }

    /// False if the agent is in no turn.
    fn call_tool(&mut self, index: usize) -> bool {
        let is_pausing = self.jobs_of(index).any(|job| {
            job.cycle.spec.mode == CycleMode::Pause
                && job.cycle.commit_state == CommitState::Committed
        });
        let agent = &mut self.agents[index];
        if agent.is_working {
            agent.resting_point = RestingPoint {
                checkpoint: None,
                worked_at: Some(self.now),
            };
            agent.looks_paused &= is_pausing;
        }
        agent.is_working
    }

    fn agent_arms(&mut self, sender: usize, agent: usize, order: Order) {
        if !self.call_tool(sender) {
            return;
        }
        if order.mode != CycleMode::Pause {
            let mut chain = self.agents[sender].chain.clone();
            if counting::add_cycle(&mut chain, self.now).is_err()
                || (agent != sender
                    && counting::pass_on(&chain, &mut self.agents[agent].chain, self.now).is_err())
            {
                return;
            }
            self.agents[sender].chain = chain;
        }
        self.ask_for(agent, order, samples::armed_by_agent(NAMES[sender]));
    }

    fn stop_chain(&mut self, agent: usize) {
        self.agents[agent].chain.stopped_at = Some(self.now.0);
        self.agents[agent].chain.waiting = 0;
        for index in self.open_jobs() {
            let job = &mut self.jobs[index];
            let spec = &job.cycle.spec;
            let is_link = spec.mode != CycleMode::Pause
                && spec
                    .sender()
                    .is_some_and(|sender| job.agent == agent || sender.name == NAMES[agent]);
            if is_link && job.can_abort() {
                job.was_stopped = true;
                if self.fault != Some(Fault::StopLeavesCycles) {
                    self.abort(index);
                }
            }
        }
    }

    /// The turn ends, and the hook runs.
    fn end_turn(&mut self, index: usize) {
        if !self.agents[index].is_working {
            return;
        }
        if std::mem::take(&mut self.agents[index].is_asked_to_pause) && self.random.bool() {
            let checkpoint = Checkpoint {
                id: self.now.0.to_string(),
                at: Some(self.now),
                text: String::new(),
            };
            self.agents[index].resting_point.checkpoint = Some(checkpoint);
        }
        let is_pausing = self
            .jobs_of(index)
            .any(|job| job.cycle.spec.mode == CycleMode::Pause);
        let turn = TurnEnd {
            was_continued: self.agents[index].was_continued,
            is_paused: self.fault != Some(Fault::HookIgnoresPause)
                && (is_pausing || self.pause_of(index).is_some()),
            awaits_restart: self
                .jobs_of(index)
                .any(|job| job.cycle.spec.when == When::TurnEnd && job.cycle.progress.untouched()),
        };
        let journal_is_locked = self.random.u8(..10) == 0;
        let agent = &mut self.agents[index];
        let has_message = agent.chain.waiting > 0;
        let handover = (!journal_is_locked)
            .then(|| counting::end_turn(&mut agent.chain, has_message, turn, self.now));
        agent.is_working = handover == Some(Handover::HandOver);
        agent.was_continued = agent.is_working;
        match handover {
            Some(Handover::HandOver) => {
                agent.chain.waiting -= 1;
                if agent.looks_paused {
                    self.break_promise(Broken::PromptedWhilePaused);
                }
            }
            Some(Handover::KeepAtLimit) => agent.messages_are_named = true,
            Some(Handover::NoMessage) => {}
            Some(Handover::KeepForRestart | Handover::KeepForResume) | None => {
                agent.has_late_delivery = self.fault != Some(Fault::NoLateDelivery);
            }
        }
    }

    fn step_late_delivery(&mut self, index: usize) {
        if !self.agents[index].has_late_delivery {
            return;
        }
        if self.agents[index].chain.waiting == 0 || self.pause_of(index).is_some() {
            self.agents[index].has_late_delivery = false;
            return;
        }
        if self.jobs_of(index).next().is_some() || self.agents[index].is_working {
            return;
        }
        let agent = &mut self.agents[index];
        agent.has_late_delivery = false;
        if agent.processes == 0 || counting::add_cycle(&mut agent.chain, self.now).is_err() {
            agent.messages_are_named = true;
            return;
        }
        let order = Order {
            mode: CycleMode::Send,
            when: When::Safe,
            has_prompt: true,
        };
        self.ask_for(index, order, samples::armed_by_agent(NAMES[index]));
    }
}
