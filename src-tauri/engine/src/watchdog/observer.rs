//! Turning the journal, the pane, the process table and the transcript into one observation.

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_cycle::{
    Activity, AgentView, Gate, LauncherView, Leg, Machine, Observation, Pane, Preparation, Progress, Proof,
    Screen, Step, Time, Typed,
};

use super::input_box::Typescript;
use super::preparation;
use crate::agent::{self, BindingSummary, Evidence, Live, Prover, Sighting, View};
use crate::error::Doing;
use crate::journal::Cycle;
use crate::mux::{self, Key, Look, MuxError, Stroke};
use crate::plan::Plan;
use crate::process::Table;
use crate::redact::Redactor;
use crate::{Engine, Result, Wake, clock, lock, message};

/// How much of a task's or a job's command line is shown.
const COMMAND_CHARS: usize = 120;

/// No agent draws its first screen sooner after a respawn.
const START_UP: Duration = Duration::from_millis(200);

/// Then the pane gets another look, so that the reason stays true.
const QUEUE_FOR: Duration = Duration::from_secs(2);

pub struct Observer<'a> {
    engine: &'a Engine,
    pub plan: Plan,
    pub redactor: Redactor,
    prover: Prover,
    wake: Wake,
    turn: Option<File>,
    preparation: Option<preparation::Run>,
    typescript: Option<Typescript>,
    last_screen: mux::Screen,
    rebound: Option<BindingSummary>,
    /// We have had the agent in view without a gap, so a change of conversation is its own.
    in_view: bool,
    /// The time that the agent gave for its status, and when we first read that.
    status_seen: Option<(Time, Instant)>,
}

/// An observation, with the details that acting on it and logging it need.
pub struct Sight {
    pub observation: Observation,
    /// The last one that we could read.
    pub screen: mux::Screen,
    pub box_rows: Vec<String>,
    pub toward: Option<Key>,
    pub sighting: Sighting,
    pub agent_pid: Option<i32>,
    pub rebound: Option<BindingSummary>,
}

impl Sight {
    /// Whether the agent, its box and any dialog are as they were. While `typing`, how our text
    /// compares with what was entered is expected to change.
    pub fn shows_the_same_as(&self, earlier: &Sight, typing: bool) -> bool {
        let essentials = |sight: &Sight| {
            let mut pane = sight.observation.pane.clone();
            if let Pane::Agent(agent) = &mut pane {
                (agent.lasted, agent.keys_quiet) = (Duration::ZERO, None);
                if let (true, Screen::Ours(typed)) = (typing, &mut agent.screen) {
                    *typed = Typed::Behind;
                }
            }
            pane
        };
        essentials(self) == essentials(earlier)
    }
}

impl<'a> Observer<'a> {
    pub fn new(engine: &'a Engine, cycle: &Cycle, plan: Plan, revived: bool) -> Observer<'a> {
        Observer {
            engine,
            redactor: plan.redactor(),
            prover: Prover::new(&cycle.id, &plan, &cycle.spec, &cycle.progress),
            plan,
            wake: engine.changes(),
            turn: None,
            preparation: None,
            typescript: None,
            last_screen: mux::Screen::default(),
            rebound: None,
            in_view: !revived,
            status_seen: None,
        }
    }

    pub async fn observe(&mut self, cycle: &Cycle, machine: &Machine) -> Result<Sight> {
        let look = cycle.address.mux().look();
        self.observe_by(look, cycle, machine).await
    }

    /// For a hold, which can last hours: looks closely only if a glance shows a change since `earlier`.
    pub async fn observe_again(
        &mut self,
        earlier: &Sight,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<Sight> {
        let glance = self.observe_by(cycle.address.mux().glance(), cycle, machine).await?;
        let unreachable = matches!(glance.observation.pane, Pane::Unreachable(_));
        if unreachable || glance.shows_the_same_as(earlier, false) {
            Ok(glance)
        } else {
            self.observe(cycle, machine).await
        }
    }

    async fn observe_by(
        &mut self,
        look: impl Future<Output = Result<Look, MuxError>>,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<Sight> {
        if self.turn.is_none() {
            self.turn = lock::turn(&self.engine.paths, &cycle.address)?;
        }
        if machine.progress().by_typing || machine.progress().step != Step::Holding {
            self.preparation = None;
        }
        if self.prover.leg() != machine.progress().leg {
            self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, machine.progress());
            self.typescript = None;
        }
        let look = look.await;
        let mut sight = Sight {
            observation: Observation {
                now: clock::now(),
                gate: cycle.gate,
                proceed: cycle.proceed,
                has_turn: self.turn.is_some(),
                admitted: cycle.admitted || cycle.spec.sweep.is_none(),
                launcher: launcher_view(cycle),
                preparation: self
                    .preparation
                    .as_ref()
                    .map_or(Preparation::NotStarted, preparation::Run::status),
                pane: Pane::Vacant { in_use: false },
                proof: Proof::Absent,
                person_spoke: false,
                compaction: None,
                checkpoint: false,
            },
            screen: mux::Screen::default(),
            box_rows: Vec::new(),
            toward: None,
            sighting: cycle.sighting.clone(),
            agent_pid: None,
            rebound: None,
        };
        sight.observation.pane = match look {
            Ok(look) => {
                let pane = self.see_pane(cycle, machine, &look, &mut sight)?;
                self.last_screen = look.screen;
                pane
            }
            Err(MuxError::Gone(why)) => Pane::Lost(why),
            Err(MuxError::Unresponsive(why)) => Pane::Unreachable(why),
        };
        (sight.screen, sight.rebound) = (self.last_screen.clone(), self.rebound.clone());

        // Last, so that no verdict rests on a transcript older than what the pane showed.
        self.read_transcript(cycle, machine.progress(), &mut sight.observation)?;
        Ok(sight)
    }

    fn read_transcript(&mut self, cycle: &Cycle, progress: &Progress, seen: &mut Observation) -> Result<()> {
        let expected = || message::compose(&cycle.id, &self.plan, &cycle.spec, progress);
        seen.proof =
            self.prover.catch_up(progress.typed_at, expected).doing(|| "read the transcript".into())?;
        (seen.person_spoke, seen.compaction) = (self.prover.person_spoke(), self.prover.compaction());
        if let Proof::Rejected(text) | Proof::PassedOver(text) | Proof::Arrived { error: Some(text) } =
            &mut seen.proof
        {
            *text = self.redactor.redact(text);
        }
        let ledger = self.prover.checkpoints();
        let active = if progress.leg == Leg::Pause { ledger.resting_on() } else { ledger.active() };
        if progress.leg == Leg::Pause && active != self.plan.checkpoint.as_ref() {
            self.plan.checkpoint = active.cloned();
            self.plan.save(&self.engine.paths, &cycle.id)?;
        }
        seen.checkpoint = active.is_some() && active == self.plan.checkpoint.as_ref();
        if let Some(transcript) = self.prover.path().filter(|_| !progress.untouched()) {
            self.wake.watch(transcript);
        }
        Ok(())
    }

    fn see_pane(&mut self, cycle: &Cycle, machine: &Machine, look: &Look, sight: &mut Sight) -> Result<Pane> {
        let table = Table::read();
        let launched = || Live::starting(self.plan.binding.kind, &cycle.launch.as_ref()?.agent?.process()?);
        let Some(agent) = agent::in_pane(&table, look.root).or_else(launched) else {
            return Ok(Pane::Vacant { in_use: look.may_be_in_use(cycle.address.mux(), &table) });
        };
        agent.status_file.iter().for_each(|file| self.wake.watch(file));
        sight.agent_pid = Some(agent.process.id.pid);
        if let Some(why) = self.follow(cycle, machine.progress(), &agent, sight)? {
            return Ok(Pane::Lost(why));
        }
        let lasted =
            agent.activity_since.map_or(Duration::ZERO, |since| self.lasted(since, sight.observation.now));
        let restarted = Some(agent.process.id) != self.plan.binding.process;
        let adapter = agent.kind.adapter();
        let reading = adapter.read_screen(&look.screen);
        if machine.progress().step == Step::Holding && !machine.progress().by_typing {
            sight.sighting.current = reading.mode.is_some();
            sight.sighting.mode = reading.mode.or(sight.sighting.mode.take());
        }
        let screen = match reading.view {
            View::EmptyBox => Screen::Empty,
            View::Unreadable => Screen::Unreadable,
            View::Text { rows, .. } if machine.progress().step == Step::Holding => {
                sight.box_rows = rows;
                Screen::Draft
            }
            View::Text { rows, scrolled } => {
                let typescript = self.typescript(cycle, machine.progress(), &look.screen);
                sight.box_rows = rows;
                typescript.judge(&sight.box_rows, scrolled, machine.pieces_entered())
            }
            View::MaybeHint(rows) => {
                let (text, holding) = (rows.join(" "), machine.progress().step == Step::Holding);
                let judged = (!holding).then(|| {
                    self.typescript(cycle, machine.progress(), &look.screen).judge(
                        &rows,
                        false,
                        machine.pieces_entered(),
                    )
                });
                sight.box_rows = rows;
                match judged {
                    Some(ours @ Screen::Ours(_)) => ours,
                    _ if text.contains(message::TAG_START.trim_end()) => Screen::Draft,
                    _ => Screen::Unsure(text),
                }
            }
            View::Dialog(title) => {
                // Only our own restart raises a dialog that we may answer.
                let ours = restarted && !matches!(agent.activity, Activity::Asking(_));
                let answer = ours
                    .then(|| adapter.answer(&look.screen, &self.plan.binding, self.plan.resume_from))
                    .flatten();
                sight.toward = answer.as_ref().map(|answer| answer.toward);
                answer.map_or(Screen::Dialog(title), |answer| Screen::Question(answer.question))
            }
        };
        let shown = |command: String| {
            let redacted = self.redactor.redact(&command);
            redacted.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(COMMAND_CHARS).collect()
        };
        let tag = message::tag(&cycle.id, &cycle.spec, machine.progress());
        // With the note that typing would add now.
        let mut progress = machine.progress().clone();
        progress.notes.person_spoke = self.prover.person_spoke();
        let about_to_type = progress.by_typing && progress.step == Step::Holding;
        let to_type =
            about_to_type.then(|| message::compose(&cycle.id, &self.plan, &cycle.spec, &progress)).flatten();
        Ok(Pane::Agent(AgentView {
            lasted,
            screen,
            suspended: !agent.process.in_foreground(),
            being_read: look.being_read,
            keys_quiet: agent.process.terminal_idle(),
            stashed: reading.stashed,
            cramped: to_type.is_some_and(|text| !adapter.has_room(&text, &look.screen)),
            restarted,
            carries_prompt: agent.invocation.args.iter().any(|arg| arg.starts_with(&tag)),
            tasks: adapter.tasks(&table, &agent.process).into_iter().map(shown).collect(),
            jobs: table
                .jobs_beside(agent.process.id.pid)
                .into_iter()
                .filter(|job| !cycle.address.mux().is_own_job(&table, job))
                .map(|job| shown(job.command_line()))
                .collect(),
            activity: agent.activity,
        }))
    }

    /// Our own watch counts too, since a clock that was set back puts `since` in the future.
    fn lasted(&mut self, since: Time, now: Time) -> Duration {
        self.status_seen.take_if(|(seen, _)| *seen != since);
        now.since(since).max(self.status_seen.get_or_insert((since, Instant::now())).1.elapsed())
    }

    /// Keeps the plan on the conversation that is live, until the first act. Returns why the agent
    /// in the pane is not the cycle's, if it is not.
    fn follow(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        agent: &Live,
        sight: &mut Sight,
    ) -> Result<Option<String>> {
        let (Some(live), None) = (&agent.binding, &agent.unfit) else { return Ok(agent.unfit.clone()) };
        let bound = &self.plan.binding;
        let free_to_move = progress.step == Step::Holding && cycle.launch.is_none();
        let switched = live.session_id != bound.session_id;
        if switched && !(free_to_move && self.in_view && live.process == bound.process) {
            return Ok(Some(format!(
                "its agent is on conversation {}, not {}",
                live.session_id, bound.session_id
            )));
        }
        self.in_view = true;
        if free_to_move && live != bound {
            self.plan.binding = live.clone();
            self.plan.probed_at = None;
            self.preparation = None;
            sight.observation.preparation = Preparation::NotStarted;
            self.redactor.learn(&live.env, &live.args);
            if switched {
                (self.plan.cursor, self.plan.checkpoint_at_cursor) = (live.transcript_end(), None);
                self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, progress);
            }
            self.plan.save(&self.engine.paths, &cycle.id)?;
            self.rebound = Some(live.summary(live.bare_launch().as_ref().ok()));
        }
        Ok(None)
    }

    pub fn evidence(&self) -> Option<Evidence> {
        self.prover.evidence(&self.redactor)
    }

    fn typescript(&mut self, cycle: &Cycle, progress: &Progress, screen: &mux::Screen) -> &Typescript {
        self.typescript.get_or_insert_with(|| {
            let text = message::compose(&cycle.id, &self.plan, &cycle.spec, progress).unwrap_or_default();
            Typescript::new(self.plan.binding.kind.adapter().pieces(&text, screen))
        })
    }

    pub fn strokes(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        screen: &mux::Screen,
        index: usize,
    ) -> Vec<Stroke> {
        if index == 0 {
            // The notes or the pane's size may have changed since an earlier try.
            self.typescript = None;
        }
        let adapter = self.plan.binding.kind.adapter();
        let pieces = &self.typescript(cycle, progress, screen).pieces;
        adapter.strokes(pieces[..index].last().map(String::as_str), &pieces[index], screen)
    }

    pub async fn prepare(&mut self, cycle: &Cycle) {
        let (program, folder) = (self.engine.program(), self.engine.paths.cycle(&cycle.id));
        self.preparation =
            Some(preparation::Run::start(self.plan.clone(), program, folder, self.wake.bell()));
        // With nothing to run it finishes in this one turn, and costs no further look.
        tokio::task::yield_now().await;
    }

    /// Waits out the old agent's exit. Looking meanwhile shows nothing, and slows the new one's start.
    pub async fn stand_back(&mut self, cycle: &Cycle) -> Result<()> {
        self.wake.forget();
        self.wait(cycle, START_UP, false).await
    }

    /// Waits for a place in the sweep. Only the journal can bring one, so the pane is left alone meanwhile.
    pub async fn queue(&mut self, cycle: &Cycle) -> Result<()> {
        let began = Instant::now();
        while !self.engine.journal.admit(cycle, cycle.spec.limits.at_once).await?
            && began.elapsed() < QUEUE_FOR
        {
            self.turn = None;
            self.wake.wait(QUEUE_FOR).await;
            if self.engine.known(&cycle.id).await?.ended_at.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// A `parked` cycle lets others take their turn on the pane meanwhile.
    pub async fn wait(&mut self, cycle: &Cycle, at_most: Duration, parked: bool) -> Result<()> {
        if parked {
            self.turn = None;
        }
        // Every cycle's writes ring the one bell, ours included. Few are worth a look at the pane.
        let orders = |cycle: &Cycle| {
            (
                cycle.gate == Gate::Aborted,
                cycle.proceed,
                matches!(launcher_view(cycle), LauncherView::Finished(_)),
            )
        };
        let began = Instant::now();
        while self.wake.wait(at_most.saturating_sub(began.elapsed())).await
            && orders(&self.engine.known(&cycle.id).await?) == orders(cycle)
        {}
        Ok(())
    }
}

fn launcher_view(cycle: &Cycle) -> LauncherView {
    match &cycle.launch {
        None => LauncherView::NotStarted,
        Some(launch) => launch.finished.clone().map_or(LauncherView::Working, LauncherView::Finished),
    }
}
