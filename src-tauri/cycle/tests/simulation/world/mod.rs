//! The journal, the watchdog's loop, the launcher and the pane, stepped by a virtual clock.

mod launcher;
mod promises;

use std::time::Duration;

use selfcycle_cycle::comparison::{Aspect, Finding, Likeness};
use selfcycle_cycle::{
    Action, Activity, AgentProfile, AgentView, CommitState, CycleLimits, CycleMode, CycleState,
    Decision, FallbackReason, LauncherView, Machine, Observation, PaneView, PauseView, Preparation,
    Progress, ScreenState, Spec, Step, Time, When, Work,
};
use selfcycle_cycle::{DaemonReply, DaemonView};

use self::launcher::Launcher;
use crate::agent::{self, Agent, Input, PROFILE, Record, Token};

const ARMED_AT: i64 = 1_000_000;
const TICK: i64 = 10;
/// The largest step of the clock, for when nothing is in motion.
const QUIET_TICK: i64 = 500;
/// How long a dead watchdog takes to be replaced.
const REVIVAL: i64 = 1500;
/// The command of the other job in the pane's shell.
const JOB: &str = "make watch";

/// Something that the world does to a cycle.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Abort,
    Proceed,
    /// The watchdog dies at its next action: before journalling, before acting or after acting.
    KillWatchdog(Moment),
    /// The watchdog journals its next action on the pane, finds its observation stale, and does not
    /// act.
    SkipAction,
    Begin(Obstacle),
    End(Obstacle),
    KillLauncher,
    KillAgent,
    AgentDiesAtStart,
    /// The agent is started through a wrapper, which passes no prompt and may give the agent more
    /// power.
    Wrap {
        widens: bool,
    },
    /// Every new agent differs from the old agent, with no more power.
    ChangeAgent,
    /// From the start, a daemon takes the agent's prompts. A sweep has to restart a daemon that is outdated.
    UseDaemon {
        is_outdated: bool,
    },
    /// The daemon says that it cannot take the next request yet.
    PutOffRequest,
    /// The next request never reaches the daemon.
    LoseRequest,
    LoseRespawn,
    /// The multiplexer times out on the piece with this number, once, and drops it.
    LosePiece(usize),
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
    /// A key that changes no text.
    PersonMovesCursor,
    PersonSendsPrompt,
    PersonPressesEnter,
    PersonClearsBox,
    PersonResumesByHand,
    ClosePane,
}

/// A lasting condition that a cycle may have to wait out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Scrolling,
    StashedDraft,
    Booting,
    ShortPane,
    Job,
    Goal,
    UsageLimit,
    Rewind,
    SubagentOnView,
    InputOff,
    /// Another cycle takes the pane lock as soon as our watchdog does not hold the lock.
    RivalForLock,
    EarlierCycle,
    NoSweepSlot,
    LaterPause,
    /// Another conversation on the agent's daemon is at work.
    BusyDaemon,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeJournal,
    BeforeAct,
    AfterAct,
}

#[derive(Default)]
struct Daemon {
    is_outdated: bool,
    requests_to_put_off: u8,
    requests_to_lose: u8,
}

pub struct World {
    pub now: i64,
    pub spec: Spec,
    pub agent: Option<Agent>,
    pub transcript: Vec<Record>,
    /// Every decision that was journalled, with its time since arming.
    pub decisions: Vec<(i64, Decision)>,
    pub abort_won: bool,
    /// An empty box shows a suggestion, which looks like a draft on this screen.
    pub unstyled: bool,
    pub profile: AgentProfile,
    /// After a skipped action, build a new machine from the journal instead of retracting.
    pub rebuilds_after_skip: bool,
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
    /// The running launcher, and whether it is the second run of the pane's command.
    launcher: Option<(Launcher, bool)>,
    generations: u32,
    bound_generation: u32,
    closed: bool,
    multiplexer_stalled_until: i64,
    obstacles: Vec<Obstacle>,
    holds_lock: bool,
    last_key_at: Option<i64>,
    actions_to_skip: u8,
    next_crash: Option<Moment>,
    dead_starts: u8,
    lost_respawns: u8,
    piece_to_lose: Option<usize>,
    check_fails: bool,
    wrapper_widens: Option<bool>,
    changes_agents: bool,
    daemon: Option<Daemon>,
}

pub fn spec(mode: CycleMode, when: When, has_prompt: bool) -> Spec {
    let limits = CycleLimits {
        hold: Duration::from_hours(8),
        box_wait: Duration::from_mins(7),
        deadline: Duration::from_mins(30),
        at_once: 1,
    };
    Spec {
        handoff: None,
        was_mid_turn: false,
        mode,
        when,
        has_prompt,
        has_check: false,
        revives: false,
        pauses_first: false,
        accepts_lost_rewind: false,
        sweep: None,
        rule: None,
        armed_by: None,
        spares_idle_agent: false,
        cancels_pause: false,
        is_command: false,
        changes: Vec::new(),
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
            profile: PROFILE,
            rebuilds_after_skip: false,
            broken_promises: Vec::new(),
            machine: None,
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
            obstacles: Vec::new(),
            holds_lock: false,
            last_key_at: None,
            actions_to_skip: 0,
            next_crash: None,
            dead_starts: 0,
            lost_respawns: 0,
            piece_to_lose: None,
            check_fails: false,
            wrapper_widens: None,
            changes_agents: false,
            daemon: None,
        }
    }

    fn has(&self, obstacle: Obstacle) -> bool {
        self.obstacles.contains(&obstacle)
    }

    pub fn clear_obstacles(&mut self) {
        self.obstacles.clear();
    }

    fn machine_from_journal(&self) -> Machine {
        Machine::new(self.spec.clone(), self.profile, self.progress.clone())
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

    /// Lets time pass with the watchdog dead, and nobody to revive the watchdog.
    pub fn run_unwatched(&mut self, span: Duration) {
        self.machine = None;
        self.holds_lock = false;
        self.run_between_looks(span);
    }

    /// The watchdog lives on, but is too slow to observe anything for this long.
    pub fn run_between_looks(&mut self, span: Duration) {
        self.next_look = self.now + span.as_millis() as i64;
        self.run_for(span);
    }

    /// Suspends the whole computer.
    pub fn sleep(&mut self, span: Duration) {
        let last_look = Time(self.now);
        self.now += span.as_millis() as i64;
        if let Some(machine) = &mut self.machine {
            machine.allow_for_jump(last_look, Time(self.now));
        }
    }

    fn tick(&mut self, end: i64) {
        if let Some(agent) = &mut self.agent {
            agent.tick(self.now, &mut self.transcript);
        }
        self.step_launcher();
        if !self.state.is_final() && self.now >= self.next_look {
            self.step_watchdog();
        }
        let agent_is_active = self.agent.as_ref().is_some_and(|agent| {
            !agent.suspended
                && (agent.has_unread_input()
                    || !agent.unsaved.is_empty()
                    || self.now - agent.status_since < 1000)
        });
        let launching = self
            .launcher
            .is_some_and(|(launcher, _)| !matches!(launcher, Launcher::Waiting(_)));
        let stride = if agent_is_active || launching {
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
                self.commit_state = CommitState::Aborted;
                self.abort_won = true;
                if self.progress.untouched() {
                    self.state = CycleState::Aborted;
                }
            }
            // A person does not call their own draft a suggestion.
            (Fault::Proceed, Some(agent))
                if self.unstyled && agent.in_box.contains(&Token::Theirs) => {}
            (Fault::Proceed, _) => self.proceed = true,
            (Fault::ChangeAgent, _) => self.changes_agents = true,
            (Fault::SkipAction, _) => self.actions_to_skip += 1,
            (Fault::Begin(obstacle), _) => self.obstacles.push(obstacle),
            (Fault::End(obstacle), _) => self.obstacles.retain(|other| *other != obstacle),
            (Fault::KillWatchdog(moment), _) => self.next_crash = Some(moment),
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
            (Fault::UseDaemon { is_outdated }, _) => {
                self.daemon = Some(Daemon {
                    is_outdated,
                    ..Daemon::default()
                });
                self.wrapper_widens.get_or_insert(false);
            }
            (Fault::PutOffRequest, _) => self
                .daemon
                .iter_mut()
                .for_each(|daemon| daemon.requests_to_put_off += 1),
            (Fault::LoseRequest, _) => self
                .daemon
                .iter_mut()
                .for_each(|daemon| daemon.requests_to_lose += 1),
            (Fault::LoseRespawn, _) => self.lost_respawns += 1,
            (Fault::LosePiece(piece), _) => self.piece_to_lose = Some(piece),
            (Fault::FailCheck, _) => self.check_fails = true,
            (Fault::StallMultiplexer(span), _) => self.multiplexer_stalled_until = now + span,
            (Fault::ClosePane, _) => {
                self.stop_agent();
                self.closed = true;
                self.launcher = None;
            }
            (Fault::PersonResumesByHand, None) if self.launcher.is_none() && !self.closed => {
                self.start_agent(false)
            }
            (Fault::DropEnter, Some(agent)) => agent.drops_enters += 1,
            (Fault::ApiError, Some(agent)) => agent.fails_turns += 1,
            (Fault::StallAgent(span), Some(agent)) => agent.stalled_until = now + span,
            (Fault::Turn(span), Some(agent)) => agent.begin_turn(now, span),
            (Fault::Dialog(open), Some(agent)) if agent.dialog != open => {
                agent.dialog = open;
                agent.status_since = now;
            }
            (Fault::Background(on), Some(agent)) => {
                agent.background = on;
                agent.status_since = now;
            }
            (Fault::Suspend(on), Some(agent)) => agent.suspended = on,
            // The manual admits that a person's key can be lost just before a key of ours, so the
            // simulated person presses no key then.
            (_, Some(agent))
                if agent.has_unread_input()
                    || agent.dialog
                    || agent.suspended
                    || agent.stalled_until > now => {}

            (Fault::PersonTypes, Some(agent)) => agent.in_box.push(Token::Theirs),
            (Fault::PersonPressesEnter, Some(agent)) => {
                self.last_key_at = Some(now);
                agent.receive(now - 100, Input::Enter { by_person: true })
            }
            (Fault::PersonMovesCursor, Some(_)) => self.last_key_at = Some(now),
            (Fault::PersonSendsPrompt, Some(agent)) if agent.in_box.is_empty() => {
                agent.accept_prompt(now, vec![Token::Theirs], true)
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
        let may_rebind = machine.progress().step == Step::Holding
            && self.launcher_view == LauncherView::NotStarted;
        let pane = match &self.agent {
            _ if self.now < self.multiplexer_stalled_until => {
                PaneView::Unreachable("timed out".into())
            }
            _ if self.closed => PaneView::Lost("closed".into()),
            None => PaneView::Vacant {
                in_use: self.launcher.is_some() || self.has(Obstacle::Job),
            },
            Some(agent) => {
                if may_rebind {
                    self.bound_generation = agent.generation;
                }
                PaneView::Agent(self.agent_view(agent, machine))
            }
        };
        Observation {
            can_roll_back: false,
            daemon: self.daemon_view(),
            rollback: None,
            has_new_turn: false,
            stopped_on_error: false,
            has_note: true,
            now: Time(self.now),
            commit_state: self.commit_state,
            proceed: self.proceed,
            has_pane_lock: self.holds_lock,
            earlier_cycle: self.has(Obstacle::EarlierCycle).then(|| "c0".into()),
            holds_up_refresh: false,
            has_sweep_slot: !self.has(Obstacle::NoSweepSlot),
            launcher: self.launcher_view.clone(),
            undone_change: None,
            preparation: self.preparation.clone(),
            comparison: self.comparison(&pane),
            loaded: None,
            pane,
            proof: agent::proof(&self.transcript, machine.progress().phase),
            person_spoke: agent::person_spoke(&self.transcript),
            compaction: None,
            checkpoint: true,
            text_changes: Vec::new(),
            pause: PauseView {
                holds_cycle: self.has(Obstacle::LaterPause) && machine.progress().has_not_begun(),
                ..PauseView::default()
            },
        }
    }

    fn agent_view(&self, agent: &Agent, machine: &Machine) -> AgentView {
        let mut view = agent.view(
            self.now,
            machine.progress().phase,
            machine.pieces_entered(),
            self.bound_generation,
            self.unstyled,
        );
        for (obstacle, work) in [
            (Obstacle::Job, Work::Job(JOB.into())),
            (Obstacle::Goal, Work::Goal),
            (Obstacle::UsageLimit, Work::UsageLimit),
            (Obstacle::Rewind, Work::Rewind),
        ] {
            view.work.extend(self.has(obstacle).then_some(work));
        }
        if self.has(Obstacle::SubagentOnView) {
            view.screen = ScreenState::OtherView("a subagent".into());
        }
        AgentView {
            person_is_scrolling: self.has(Obstacle::Scrolling),
            stashed: self.has(Obstacle::StashedDraft),
            booting: self.has(Obstacle::Booting),
            pane_too_short: self.has(Obstacle::ShortPane),
            input_is_off: self.has(Obstacle::InputOff),
            has_recent_key: self.has_recent_key(),
            takes_requests: self.daemon.is_some(),
            ..view
        }
    }

    fn daemon_view(&self) -> DaemonView {
        if !self
            .daemon
            .as_ref()
            .is_some_and(|daemon| daemon.is_outdated)
            || self.spec.revives
        {
            return DaemonView::Current;
        }
        let busy = Vec::from_iter(
            self.has(Obstacle::BusyDaemon)
                .then(|| "another thread".into()),
        );
        DaemonView::NeedsRestart { busy }
    }

    fn request(&mut self, machine: &mut Machine) {
        let (Some(daemon), Some(agent)) = (&mut self.daemon, &mut self.agent) else {
            return;
        };
        if daemon.requests_to_lose > 0 {
            daemon.requests_to_lose -= 1;
        } else if daemon.requests_to_put_off > 0 {
            daemon.requests_to_put_off -= 1;
            machine.note_reply(DaemonReply::NotNow("it is shutting down".into()));
        } else {
            agent.accept_prompt(self.now, agent::whole(self.progress.phase), false);
            machine.note_reply(DaemonReply::Accepted);
        }
    }

    fn comparison(&self, pane: &PaneView) -> Option<Vec<Finding>> {
        let PaneView::Agent(view) = pane else {
            return None;
        };
        let likeness = if self.agent.as_ref()?.differs {
            Likeness::Different
        } else {
            Likeness::Same
        };
        let finding = Finding {
            aspect: Aspect::Folders,
            likeness,
            detail: "in another folder".into(),
        };
        (view.restarted && view.activity != Activity::Starting).then(|| vec![finding])
    }

    fn has_recent_key(&self) -> bool {
        self.last_key_at.is_some_and(|at| self.now - at < 3_000)
    }

    fn step_watchdog(&mut self) {
        let mut machine = self.machine.take().unwrap_or_else(|| {
            self.preparation = Preparation::NotStarted;
            self.machine_from_journal()
        });
        self.holds_lock |= !self.has(Obstacle::RivalForLock);
        let seen = self.observe(&machine);
        let decision = machine.decide(&seen);
        let is_news =
            !matches!(decision.action, Action::Wait(_)) || *machine.progress() != self.progress;
        let crash = if is_news {
            self.next_crash.take()
        } else {
            None
        };
        if crash == Some(Moment::BeforeJournal) {
            return self.kill_watchdog();
        }

        self.progress = machine.progress().clone();
        self.state = decision.state;
        if is_news
            || self
                .decisions
                .last()
                .is_none_or(|(_, last)| *last != decision)
        {
            self.decisions.push((self.now - ARMED_AT, decision.clone()));
        }
        self.check_decision(&decision);
        if crash == Some(Moment::BeforeAct) {
            return self.kill_watchdog();
        }

        if self.actions_to_skip > 0 && touches_pane(decision.action) {
            self.actions_to_skip -= 1;
            if self.rebuilds_after_skip {
                machine = self.machine_from_journal();
            } else {
                machine.retract();
            }
        } else {
            self.check_action(decision.action);
            match self
                .piece_to_lose
                .take_if(|piece| decision.action == Action::Type(*piece))
            {
                Some(_) => machine.doubt_last_piece(),
                None if decision.action == Action::Request => self.request(&mut machine),
                None => self.perform(decision.action),
            }
        }
        if crash == Some(Moment::AfterAct) {
            return self.kill_watchdog();
        }

        self.machine = Some(machine);
        self.next_look = self.now + TICK;
        if let Action::Wait(span) = decision.action {
            self.next_look = self.now + span.as_millis() as i64;
            // A cycle that only holds lets other cycles use the pane meanwhile.
            if self.progress.untouched() && decision.state != CycleState::Running {
                self.holds_lock = false;
            }
        }
    }

    fn kill_watchdog(&mut self) {
        self.holds_lock = false;
        self.next_look = self.now + REVIVAL;
    }

    fn perform(&mut self, action: Action) {
        let input = match action {
            Action::Wait(_) | Action::Queue | Action::Request | Action::End => return,
            Action::RestartDaemon => return self.daemon = Some(Daemon::default()),
            Action::Prepare => {
                self.preparation = Preparation::Running {
                    since: Time(self.now),
                };
                return;
            }
            Action::Commit => return self.commit(),
            Action::Respawn => return self.respawn(),
            Action::Stop => {
                self.stop_agent();
                self.launcher = None;
                self.launcher_view = LauncherView::Finished("the agent was stopped".into());
                return;
            }
            Action::Type(piece) => Input::Text(Token::Ours(self.progress.phase, piece)),
            Action::Submit | Action::Confirm | Action::Select => Input::Enter { by_person: false },
            Action::Erase => Input::Erase,
        };
        if let Some(agent) = &mut self.agent {
            agent.receive(self.now, input);
        }
    }

    fn commit(&mut self) {
        if self.commit_state == CommitState::Open && !self.state.is_final() {
            self.commit_state = CommitState::Committed;
        }
    }
}

fn touches_pane(action: Action) -> bool {
    !matches!(
        action,
        Action::Wait(_) | Action::Queue | Action::Prepare | Action::Commit | Action::End
    )
}
