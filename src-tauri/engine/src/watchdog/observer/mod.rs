//! Turning the journal, the pane, the process table and the transcript into one observation.

mod pane;
mod waiting;

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_agent::{BindingSummary, Evidence, SeenPermissionMode};
use selfcycle_cycle::{
    LauncherView, Machine, Observation, PaneView, Phase, Preparation, Progress, Proof, ScreenState,
    Step, Time, Typed,
};
use selfcycle_mux as mux;
use selfcycle_mux::{Capture, Key, MuxError, Stroke};
use selfcycle_store::journal::Cycle;
use selfcycle_store::pane_locks;
use selfcycle_store::plan::Plan;
use selfcycle_system::process::ProcessId;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{Doing, clock};

use super::input_box::TypedText;
use super::preparation;
use crate::proof::Prover;
use crate::{Engine, Result, Wake, message};

pub struct Observer<'a> {
    engine: &'a Engine,
    pub plan: Plan,
    pub redactor: Redactor,
    prover: Prover,
    wake: Wake,
    turn: Option<File>,
    preparation: Option<preparation::Run>,
    typed_text: Option<TypedText>,
    last_screen: mux::Screen,
    last_root: Option<i32>,
    rebound: Option<BindingSummary>,
    /// We have had the agent in view without a gap, so a change of conversation is its own.
    in_view: bool,
    /// The time that the agent gave for its status, and when we first read that.
    status_seen: Option<(Time, Instant)>,
}

/// An observation, with the details that acting on it and logging it need.
pub struct DetailedObservation {
    pub observation: Observation,
    /// The last one that we could read.
    pub screen: mux::Screen,
    pub box_rows: Vec<String>,
    pub toward: Option<Key>,
    pub seen_permission_mode: SeenPermissionMode,
    pub root: Option<i32>,
    pub agent: Option<ProcessId>,
    pub rebound: Option<BindingSummary>,
}

impl DetailedObservation {
    /// Whether the agent, its box and any dialog are as they were. While `typing`, how our text
    /// compares with what was entered is expected to change.
    pub fn shows_the_same_as(&self, earlier: &DetailedObservation, typing: bool) -> bool {
        let essentials = |sight: &DetailedObservation| {
            let mut pane = sight.observation.pane.clone();
            if let PaneView::Agent(agent) = &mut pane {
                (agent.lasted, agent.keys_quiet) = (Duration::ZERO, None);
                if let (true, ScreenState::Ours(typed)) = (typing, &mut agent.screen) {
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
            wake: Wake::new(&Plan::file(&engine.paths, &cycle.id)),
            turn: None,
            preparation: None,
            typed_text: None,
            last_screen: mux::Screen::default(),
            last_root: None,
            rebound: None,
            in_view: !revived,
            status_seen: None,
        }
    }

    pub async fn observe(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        let look = cycle.address.handle().capture();
        self.observe_by(look, cycle, machine).await
    }

    /// For a hold, which can last hours: looks closely only if a glance shows a change since `earlier`.
    pub async fn observe_again(
        &mut self,
        earlier: &DetailedObservation,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        let capture_viewport = self
            .observe_by(cycle.address.handle().capture_viewport(), cycle, machine)
            .await?;
        let unreachable = matches!(capture_viewport.observation.pane, PaneView::Unreachable(_));
        if unreachable || capture_viewport.shows_the_same_as(earlier, false) {
            Ok(capture_viewport)
        } else {
            self.observe(cycle, machine).await
        }
    }

    async fn observe_by(
        &mut self,
        look: impl Future<Output = Result<Capture, MuxError>>,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        if self.turn.is_none() {
            self.turn = pane_locks::turn(&self.engine.paths, &cycle.address)?;
        }
        if machine.progress().by_typing || machine.progress().step != Step::Holding {
            self.preparation = None;
        }
        if self.prover.phase() != machine.progress().phase {
            self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, machine.progress());
            self.typed_text = None;
        }
        let look = look.await;
        let mut sight = DetailedObservation {
            observation: Observation {
                now: clock::now(),
                commit_state: cycle.commit_state,
                proceed: cycle.proceed,
                has_pane_lock: self.turn.is_some(),
                admitted: cycle.admitted || cycle.spec.sweep.is_none(),
                launcher: launcher_view(cycle),
                preparation: self
                    .preparation
                    .as_ref()
                    .map_or(Preparation::NotStarted, preparation::Run::status),
                pane: PaneView::Vacant { in_use: false },
                proof: Proof::Absent,
                person_spoke: false,
                compaction: None,
                checkpoint: false,
                tabs_expanded: false,
            },
            screen: mux::Screen::default(),
            box_rows: Vec::new(),
            toward: None,
            seen_permission_mode: cycle.seen_permission_mode.clone(),
            root: look.as_ref().ok().and_then(|look| look.root),
            agent: None,
            rebound: None,
        };
        sight.observation.pane = match look {
            Ok(look) => {
                let pane = self.see_pane(cycle, machine, &look, &mut sight)?;
                self.last_screen = look.screen;
                self.last_root = look.root;
                pane
            }
            Err(MuxError::Gone(why)) => PaneView::Lost(why),
            Err(MuxError::Unresponsive(why)) => PaneView::Unreachable(why),
        };
        (sight.screen, sight.rebound) = (self.last_screen.clone(), self.rebound.clone());

        // Last, so that no verdict rests on a transcript older than what the pane showed.
        self.read_transcript(cycle, machine.progress(), &mut sight.observation)?;
        Ok(sight)
    }

    fn read_transcript(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &mut Observation,
    ) -> Result<()> {
        let expected = || message::compose(&cycle.id, &self.plan, &cycle.spec, progress);
        seen.proof = self
            .prover
            .catch_up(progress.typed_at, expected)
            .doing(|| "read the transcript".into())?;
        (seen.person_spoke, seen.compaction) =
            (self.prover.person_spoke(), self.prover.compaction());
        seen.tabs_expanded = self.prover.tabs_expanded();
        if let Proof::Rejected(text)
        | Proof::PassedOver(text)
        | Proof::Arrived { error: Some(text) } = &mut seen.proof
        {
            *text = self.redactor.redact(text);
        }
        let ledger = self.prover.checkpoints();
        let active = if progress.phase == Phase::Pause {
            ledger.resting_on()
        } else {
            ledger.active()
        };
        if progress.phase == Phase::Pause && active != self.plan.checkpoint.as_ref() {
            self.plan.checkpoint = active.cloned();
            self.plan.save(&self.engine.paths, &cycle.id)?;
        }
        seen.checkpoint = active.is_some() && active == self.plan.checkpoint.as_ref();
        if let Some(transcript) = self.prover.path().filter(|_| !progress.untouched()) {
            self.wake.watch(transcript);
        }
        Ok(())
    }

    pub fn evidence(&self) -> Option<Evidence> {
        self.prover.evidence(&self.redactor)
    }

    fn typed_text(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        screen: &mux::Screen,
    ) -> &TypedText {
        self.typed_text.get_or_insert_with(|| {
            let text =
                message::compose(&cycle.id, &self.plan, &cycle.spec, progress).unwrap_or_default();
            TypedText::new(self.plan.binding.kind.adapter().pieces(&text, screen))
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
            self.typed_text = None;
        }
        let adapter = self.plan.binding.kind.adapter();
        let pieces = &self.typed_text(cycle, progress, screen).pieces;
        adapter.strokes(
            pieces[..index].last().map(String::as_str),
            &pieces[index],
            screen,
        )
    }

    pub async fn prepare(&mut self, cycle: &Cycle) {
        let (program, folder) = (self.engine.program(), self.engine.paths.cycle(&cycle.id));
        self.preparation = Some(preparation::Run::start(
            self.plan.clone(),
            self.last_root,
            program,
            folder,
            self.wake.waker(),
        ));
        // With nothing to run it finishes in this one turn, and costs no further look.
        tokio::task::yield_now().await;
    }
}

fn launcher_view(cycle: &Cycle) -> LauncherView {
    match &cycle.launch {
        None => LauncherView::NotStarted,
        Some(launch) => launch
            .finished
            .clone()
            .map_or(LauncherView::Working, LauncherView::Finished),
    }
}
