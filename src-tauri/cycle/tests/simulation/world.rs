//! The journal, the watchdog's loop, the launcher and the pane, stepped by a virtual clock.

use std::time::Duration;

use selfcycle_cycle::{
    Action, CommitState, CycleLimits, CycleMode, CycleState, Decision, FallbackReason,
    LauncherView, Machine, Observation, PaneView, Phase, Preparation, Progress, Spec, Time, When,
    launch,
};

use crate::agent::{
    Agent, Input, Record, Token, {self},
};

const ARMED_AT: i64 = 1_000_000;
const TICK: i64 = 10;
/// When nothing is in motion, the clock may stride.
const QUIET_TICK: i64 = 500;
const REVIVAL: i64 = 1500;

/// Something that the world does to a cycle.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Abort,
    Proceed,
    /// The watchdog dies at its next act, before or after journalling it, or after doing it.
    KillWatchdog(Moment),
    KillLauncher,
    KillAgent,
    AgentDiesAtStart,
    /// The agent is started through a wrapper, which takes no prompt, and may give it more power.
    Wrap {
        widens: bool,
    },
    LoseRespawn,
    DropEnter,
    ApiError,
    FailCheck,
    StallAgent(i64),
    StallMultiplexer(i64),
    Turn(i64),
    Dialog(bool),
    Background(bool),
    Suspend(bool),
    PersonTypes,
    PersonPressesEnter,
    PersonClearsBox,
    PersonResumesByHand,
    ClosePane,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeJournal,
    BeforeAct,
    AfterAct,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Launcher {
    Reporting(i64),
    Committing(i64),
    Starting(i64),
    Attending(i64),
}

pub struct World {
    pub now: i64,
    pub spec: Spec,
    pub agent: Option<Agent>,
    pub transcript: Vec<Record>,
    /// Every decision that was journalled, with its time since arming.
    pub decisions: Vec<(i64, Decision)>,
    pub abort_won: bool,
    /// An empty box shows a suggestion, and the screen does not tell it from a draft.
    pub unstyled: bool,
    /// Its sweep has no place for it.
    pub queued: bool,
    pub broken_promises: Vec<&'static str>,
    pub progress: Progress,
    pub state: CycleState,
    commit_state: CommitState,
    proceed: bool,
    launcher_view: LauncherView,
    starts: u8,

    machine: Option<Machine>,
    preparation: Preparation,
    next_look: i64,
    launcher: Option<(Launcher, bool)>,
    generations: u32,
    bound_generation: u32,
    closed: bool,
    multiplexer_stalled_until: i64,
    doom: Option<Moment>,
    dead_starts: u8,
    lost_respawns: u8,
    check_fails: bool,
    wrapper_widens: Option<bool>,
}

pub fn spec(mode: CycleMode, when: When, has_prompt: bool) -> Spec {
    let limits = CycleLimits {
        hold: Duration::from_hours(8),
        box_wait: Duration::from_mins(7),
        deadline: Duration::from_mins(30),
        at_once: 1,
    };
    Spec {
        mode,
        when,
        has_prompt,
        has_check: false,
        revives: false,
        pauses_first: false,
        sweep: None,
        rule: None,
        limits,
        armed_at: Time(ARMED_AT),
    }
}

impl World {
    pub fn new(spec: Spec) -> World {
        let progress = Progress::new(&spec);
        World {
            now: ARMED_AT,
            agent: (!spec.revives).then(Agent::default),
            transcript: Vec::new(),
            decisions: Vec::new(),
            abort_won: false,
            unstyled: false,
            queued: false,
            broken_promises: Vec::new(),
            machine: Some(Machine::new(spec.clone(), progress.clone())),
            spec,
            progress,
            state: CycleState::Holding,
            commit_state: CommitState::Open,
            proceed: false,
            launcher_view: LauncherView::NotStarted,
            starts: 0,
            preparation: Preparation::NotStarted,
            next_look: ARMED_AT,
            launcher: None,
            generations: 0,
            bound_generation: 0,
            closed: false,
            multiplexer_stalled_until: 0,
            doom: None,
            dead_starts: 0,
            lost_respawns: 0,
            check_fails: false,
            wrapper_widens: None,
        }
    }

    pub fn elapsed(&self) -> Duration {
        Time(self.now).since(self.spec.armed_at)
    }

    pub fn run_for(&mut self, span: Duration) {
        let end = self.now + span.as_millis() as i64;
        while self.now < end {
            self.tick(end);
        }
    }

    /// Runs until the cycle has ended, or for `at_most`.
    pub fn run_to_end(&mut self, at_most: Duration) {
        let end = self.now + at_most.as_millis() as i64;
        while !self.state.is_final() && self.now < end {
            self.tick(end);
        }
    }

    /// Lets time pass with the watchdog dead, and nobody to revive it.
    pub fn run_unwatched(&mut self, span: Duration) {
        self.machine = None;
        self.next_look = self.now + span.as_millis() as i64;
        self.run_for(span);
    }

    fn tick(&mut self, end: i64) {
        if let Some(agent) = &mut self.agent {
            agent.tick(self.now, &mut self.transcript);
        }
        self.step_launcher();
        if !self.state.is_final() && self.now >= self.next_look {
            self.step_watchdog();
        }
        let stirring = self.agent.as_ref().is_some_and(|agent| {
            !agent.suspended
                && (agent.has_unread_input()
                    || !agent.unsaved.is_empty()
                    || self.now - agent.status_since < 1000)
        });
        let launching = self
            .launcher
            .is_some_and(|(launcher, _)| !matches!(launcher, Launcher::Attending(_)));
        let stride = if stirring || launching {
            TICK
        } else {
            (self.next_look - self.now).clamp(TICK, QUIET_TICK)
        };
        self.now = (self.now + stride).min(end);
    }

    pub fn inflict(&mut self, fault: Fault) {
        let now = self.now;
        match (fault, &mut self.agent) {
            (Fault::Abort, _)
                if self.commit_state == CommitState::Open && !self.state.is_final() =>
            {
                (self.commit_state, self.abort_won) = (CommitState::Aborted, true);
                if self.progress.untouched() {
                    self.state = CycleState::Aborted;
                }
            }
            (Fault::Proceed, _) => self.proceed = true,
            (Fault::KillWatchdog(moment), _) => self.doom = Some(moment),
            // The pane's command runs the launcher a second time, and no more.
            (Fault::KillLauncher, agent) => {
                let spare = self.launcher.is_some_and(|(_, is_second)| !is_second);
                let orphaned = agent
                    .as_ref()
                    .is_some_and(|agent| agent.generation != self.bound_generation);
                self.launcher =
                    (spare && !orphaned).then_some((Launcher::Reporting(now + 20), true));
            }
            (Fault::KillAgent, agent) => *agent = None,
            (Fault::AgentDiesAtStart, _) => self.dead_starts += 1,
            (Fault::Wrap { widens }, _) => self.wrapper_widens = Some(widens),
            (Fault::LoseRespawn, _) => self.lost_respawns += 1,
            (Fault::FailCheck, _) => self.check_fails = true,
            (Fault::StallMultiplexer(span), _) => self.multiplexer_stalled_until = now + span,
            (Fault::ClosePane, _) => {
                self.stop_agent();
                (self.closed, self.launcher) = (true, None);
            }
            (Fault::PersonResumesByHand, None) if self.launcher.is_none() && !self.closed => {
                self.start_agent(false)
            }
            (Fault::DropEnter, Some(agent)) => agent.drops_enters += 1,
            (Fault::ApiError, Some(agent)) => agent.fails_turns += 1,
            (Fault::StallAgent(span), Some(agent)) => agent.stalled_until = now + span,
            (Fault::Turn(span), Some(agent)) => agent.begin_turn(now, span),
            (Fault::Dialog(open), Some(agent)) => (agent.dialog, agent.status_since) = (open, now),
            (Fault::Background(on), Some(agent)) => {
                (agent.background, agent.status_since) = (on, now)
            }
            (Fault::Suspend(on), Some(agent)) => agent.suspended = on,
            // A key in the very instant before one of ours is the loss that the manual admits to.
            (_, Some(agent))
                if agent.has_unread_input()
                    || agent.dialog
                    || agent.suspended
                    || agent.stalled_until > now => {}
            // Where the cursor is cannot be seen, so the same holds while our mark is in the box.
            (Fault::PersonTypes, Some(agent)) if agent.in_box.contains(&Token::Mark) => {}
            (Fault::PersonTypes, Some(agent)) => agent.in_box.push(Token::Theirs),
            (Fault::PersonPressesEnter, Some(agent)) => {
                agent.receive(now - 100, Input::Enter { by_person: true })
            }
            (Fault::PersonClearsBox, Some(agent)) => agent.in_box.clear(),
            _ => {}
        }
    }

    fn observe(&mut self, machine: &Machine) -> Observation {
        if let Preparation::Running { since } = self.preparation {
            let failure = FallbackReason::CheckFailed {
                summary: "the check failed".into(),
                output: String::new(),
            };
            self.preparation = Preparation::Finished {
                since,
                verdict: if self.check_fails {
                    Err(failure)
                } else {
                    Ok(())
                },
            };
        }
        let free_to_move = machine.progress().step == selfcycle_cycle::Step::Holding
            && self.launcher_view == LauncherView::NotStarted;
        let pane = match &self.agent {
            _ if self.now < self.multiplexer_stalled_until => {
                PaneView::Unreachable("timed out".into())
            }
            _ if self.closed => PaneView::Lost("closed".into()),
            None => PaneView::Vacant {
                in_use: self.launcher.is_some(),
            },
            Some(agent) => {
                if free_to_move {
                    self.bound_generation = agent.generation;
                }
                PaneView::Agent(agent.view(
                    self.now,
                    machine.progress().phase,
                    machine.pieces_entered(),
                    self.bound_generation,
                    self.unstyled,
                ))
            }
        };
        Observation {
            now: Time(self.now),
            commit_state: self.commit_state,
            proceed: self.proceed,
            has_pane_lock: true,
            admitted: !self.queued,
            launcher: self.launcher_view.clone(),
            preparation: self.preparation.clone(),
            pane,
            proof: agent::proof(&self.transcript, machine.progress().phase),
            person_spoke: false,
            compaction: None,
            checkpoint: true,
            tabs_expanded: false,
        }
    }

    fn step_watchdog(&mut self) {
        let mut machine = self.machine.take().unwrap_or_else(|| {
            self.preparation = Preparation::NotStarted;
            Machine::new(self.spec.clone(), self.progress.clone())
        });
        let seen = self.observe(&machine);
        let decision = machine.decide(&seen);
        let is_news =
            !matches!(decision.action, Action::Wait(_)) || *machine.progress() != self.progress;
        let doom = self.doom.take_if(|_| is_news);
        self.next_look = self.now + REVIVAL;
        if doom == Some(Moment::BeforeJournal) {
            return;
        }
        (self.progress, self.state) = (machine.progress().clone(), decision.state);
        if self
            .decisions
            .last()
            .is_none_or(|(_, last)| *last != decision)
            || is_news
        {
            self.decisions.push((self.now - ARMED_AT, decision.clone()));
        }
        if decision.state == CycleState::Done
            && self.agent.as_ref().is_some_and(|agent| agent.widened)
        {
            self.broken_promises
                .push("an agent with more power counted as done");
        }
        if doom == Some(Moment::BeforeAct) {
            return;
        }
        self.perform(decision.action);
        if doom.is_none() {
            self.machine = Some(machine);
            self.next_look = self.now
                + if let Action::Wait(span) = decision.action {
                    span.as_millis() as i64
                } else {
                    TICK
                };
        }
    }

    fn perform(&mut self, action: Action) {
        let input = match action {
            Action::Wait(_) | Action::Queue | Action::End => return,
            Action::Prepare => {
                return self.preparation = Preparation::Running {
                    since: Time(self.now),
                };
            }
            Action::Commit => return self.commit(),
            Action::Respawn => return self.respawn(),
            Action::Stop => {
                self.stop_agent();
                self.launcher = None;
                return self.launcher_view = LauncherView::Finished("the agent was stopped".into());
            }
            Action::Type(piece) => Input::Text(Token::Ours(self.progress.phase, piece)),
            Action::Submit | Action::Confirm | Action::Select => Input::Enter { by_person: false },
            Action::Erase => Input::Erase,
            Action::Mark => Input::Text(Token::Mark),
            Action::Unmark => Input::Backspace,
        };
        match &mut self.agent {
            None => self.broken_promises.push("a key reached a shell"),
            Some(agent) if agent.widened => self
                .broken_promises
                .push("a key reached an agent with more power"),
            Some(agent) if agent.dialog || agent.suspended => self
                .broken_promises
                .push("a key reached a dialog or a shell"),
            Some(agent)
                if action == Action::Unmark && agent.in_box.last() != Some(&Token::Mark) =>
            {
                self.broken_promises
                    .push("a person's character was deleted")
            }
            Some(agent) if matches!(action, Action::Mark | Action::Unmark) => {
                agent.receive(self.now, input)
            }
            Some(agent) if agent.in_box.contains(&Token::Theirs) => {
                self.broken_promises.push("a key reached a person's draft")
            }
            Some(agent) => agent.receive(self.now, input),
        }
    }

    fn commit(&mut self) {
        if self.commit_state == CommitState::Open && !self.state.is_final() {
            self.commit_state = CommitState::Committed;
        }
    }

    fn respawn(&mut self) {
        let when = if self.proceed {
            When::Now
        } else {
            self.spec.when
        };
        if self.agent.as_ref().is_some_and(|agent| {
            let at_work = agent.turn_ends.is_some()
                || agent.dialog
                || agent.suspended
                || !agent.in_box.is_empty();
            (at_work && when != When::Now) || (agent.background && when == When::Safe)
        }) {
            self.broken_promises.push("work was cut off unasked");
        }
        if self.lost_respawns > 0 {
            self.lost_respawns -= 1;
        } else {
            self.stop_agent();
            self.launcher = Some((Launcher::Reporting(self.now + 20), false));
        }
    }

    /// A graceful stop saves everything first.
    fn stop_agent(&mut self) {
        self.transcript.extend(
            self.agent
                .take()
                .into_iter()
                .flat_map(|agent| agent.unsaved)
                .map(|(_, record)| record),
        );
    }

    fn start_agent(&mut self, carries_prompt: bool) {
        self.generations += 1;
        self.agent = Some(Agent::started(self.generations, self.now, carries_prompt));
    }

    fn step_launcher(&mut self) {
        let Some((launcher, is_second)) = self.launcher else {
            return;
        };
        let (now, proof) = (self.now, agent::proof(&self.transcript, Phase::Prompt));
        let next = match launcher {
            Launcher::Reporting(due) if now >= due => {
                self.launcher_view = LauncherView::Working;
                Some(Launcher::Committing(now + 100))
            }
            Launcher::Committing(due) if now >= due => {
                self.starts += 1;
                self.commit();
                Some(Launcher::Starting(now + TICK))
            }
            Launcher::Starting(due) if now >= due => {
                let open = !self.state.is_final() && self.wrapper_widens.is_none();
                self.start_agent(
                    open && launch::carries_prompt(
                        &self.spec,
                        &self.progress,
                        self.commit_state,
                        &proof,
                        Time(now),
                    ),
                );
                self.agent
                    .iter_mut()
                    .for_each(|agent| agent.widened = self.wrapper_widens == Some(true));
                if self.dead_starts > 0 {
                    self.dead_starts -= 1;
                    self.agent = None;
                }
                Some(Launcher::Attending(now))
            }
            Launcher::Attending(since) if self.agent.is_none() => {
                let exit = launch::Exit {
                    deliberate: false,
                    ran_for: Time(now).since(Time(since)),
                    starts: self.starts,
                };
                let again = launch::relaunches(&self.spec, self.state, &proof, exit);
                if !again {
                    self.launcher_view = LauncherView::Finished("the agent exited".into());
                }
                again.then_some(Launcher::Committing(now + TICK))
            }
            waiting => Some(waiting),
        };
        self.launcher = next.map(|launcher| (launcher, is_second));
    }
}
