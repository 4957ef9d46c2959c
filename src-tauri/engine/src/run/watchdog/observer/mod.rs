//! Turning the journal, the pane, the process table and the transcript into one observation.

mod comparison;
mod daemon;
mod handoff;
mod holding;
mod loaded;
mod order;
mod pane;
mod waiting;

use std::fs::File;
use std::time::{Duration, Instant};

use selfcycle_agent::checkpoint::{NoteReader, RestingPoint};
use selfcycle_agent::{BindingSummary, Cursor, Evidence, SeenPermissionMode};
use selfcycle_cycle::DaemonView;
use selfcycle_cycle::{
    Activity, CycleId, LauncherView, Machine, Observation, PaneView, PauseView, Phase, Preparation,
    Progress, Proof, ScreenState, SessionId, Step, Time, Typed, When, Work,
};
use selfcycle_mux::{Capture, Key, MuxError, Screen, Stroke};
use selfcycle_store::journal::{Cycle, LaunchRecord};
use selfcycle_store::{Plan, RestartFiles, Store, locks};
use selfcycle_system::clock;
use selfcycle_system::process::ProcessId;
use selfcycle_system::redact::Redactor;
use selfcycle_system::wake::Wake;

use self::comparison::NewAgent;
use self::holding::CaptureCache;
use super::input_box::TypedText;
use super::preparation::{Checks, RunningChecks};
use crate::Result;
use crate::fleet::keeper;
use crate::run::prompt_text;
use crate::run::proof::Prover;
use crate::run::spawner::Program;

pub struct Observer<'a> {
    store: &'a Store,
    program: &'a Program,
    pub plan: Plan,
    pub redactor: Redactor,
    prover: Prover,
    /// For a hand-off, once it has asked for its note.
    note_reader: NoteReader,
    /// The conversations between which this agent has been handed off since the arming. Read only
    /// once the agent is found on another conversation.
    linked_conversations: Vec<SessionId>,
    wake: Wake,
    /// Held while this cycle acts on the pane.
    pane_lock: Option<File>,
    /// Held with the pane's lock by a refresh, so that no two cycles start an agent on one conversation.
    conversation_lock: Option<File>,
    /// The agent has no earlier open cycle. Once true, this stays true.
    is_first_in_order: bool,
    /// Where the agent's work stood when the transcript ended at this cursor.
    resting_point: Option<(Cursor, RestingPoint)>,
    checks: Option<RunningChecks>,
    typed_text: Option<TypedText>,
    captures: CaptureCache,
    last_permission_mode: Option<String>,
    /// Set once the cycle has followed the agent to another process or conversation.
    new_binding: Option<BindingSummary>,
    /// We have watched the agent without a gap, so a change of conversation is the agent's own
    /// doing.
    has_watched_without_gap: bool,
    /// The new process that has been compared with the old agent. Comparing again at each key would
    /// be slow.
    found_no_wider: Option<ProcessId>,
    /// The latest new agent that has reported its conversation.
    new_agent: Option<NewAgent>,
    /// Why our restart of the agent's daemon has failed.
    daemon_failure: Option<String>,
    /// The time at which the agent says its activity began, and the moment at which we first read
    /// that.
    activity_first_seen: Option<(Time, Instant)>,
}

/// An observation, with the details that are needed to act on it and to log it.
pub struct DetailedObservation {
    pub observation: Observation,
    /// The last screen that we could read.
    pub screen: Screen,
    /// The text in the agent's input box.
    pub box_rows: Vec<String>,
    /// The key that moves a dialog's selection toward our answer.
    pub selection_key: Option<Key>,
    pub seen_permission_mode: SeenPermissionMode,
    /// The pane's first process.
    pub root: Option<i32>,
    pub agent: Option<ProcessId>,
    /// The binding that the cycle has now, if that is not the binding that it was armed with.
    pub new_binding: Option<BindingSummary>,
    /// The binding changed with this very observation.
    pub has_rebound: bool,
    /// The agent says in a file what it is doing.
    pub has_status_file: bool,
    /// The multiplexer was not asked, since the pane seems unchanged. That is only good enough to go on waiting.
    pub is_from_cached_capture: bool,
}

impl DetailedObservation {
    /// Whether the agent, its input box and any dialog are as they were.
    /// While we are `typing`, more of our own text in the box is no change.
    pub fn shows_the_same_as(&self, earlier: &DetailedObservation, typing: bool) -> bool {
        let essentials = |seen: &DetailedObservation| {
            let mut pane = seen.observation.pane.clone();
            if let PaneView::Agent(agent) = &mut pane {
                agent.lasted = Duration::ZERO;
                // A task that has come or gone in a turn changes no decision.
                if agent.activity == Activity::Working {
                    agent.work.retain(|work| !matches!(work, Work::Task(_)));
                }
                if typing && let ScreenState::Ours(typed) = &mut agent.screen {
                    *typed = Typed::Behind;
                }
            }
            pane
        };
        essentials(self) == essentials(earlier)
    }
}

impl<'a> Observer<'a> {
    pub fn new(
        store: &'a Store,
        program: &'a Program,
        cycle: &Cycle,
        plan: Plan,
        is_replacement: bool,
    ) -> Observer<'a> {
        Observer {
            store,
            program,
            redactor: plan.redactor(),
            prover: Prover::new(&cycle.id, &plan, &cycle.spec, &cycle.progress),
            plan,
            wake: Wake::new(&Plan::file(&store.paths, &cycle.id)),
            note_reader: NoteReader::default(),
            linked_conversations: Vec::new(),
            pane_lock: None,
            conversation_lock: None,
            is_first_in_order: false,
            resting_point: None,
            checks: None,
            typed_text: None,
            captures: CaptureCache::default(),
            last_permission_mode: None,
            new_binding: None,
            has_watched_without_gap: !is_replacement,
            found_no_wider: None,
            new_agent: None,
            daemon_failure: None,
            activity_first_seen: None,
        }
    }

    pub async fn observe(
        &mut self,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        // Something has changed, or this is no hold.
        self.captures.note_change();
        self.observe_anew(cycle.address.handle().capture(), cycle, machine)
            .await
    }

    async fn observe_anew(
        &mut self,
        capture: impl Future<Output = Result<Capture, MuxError>>,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        let began = Instant::now();
        let seen = self.observe_with(capture, cycle, machine).await?;
        if !matches!(seen.observation.pane, PaneView::Unreachable(_)) {
            self.captures.taken_at = Some(began);
        }
        Ok(seen)
    }

    async fn observe_with(
        &mut self,
        capture: impl Future<Output = Result<Capture, MuxError>>,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        let progress = machine.progress();
        let earlier_cycle = self.earlier_cycle(cycle, progress).await?;
        // A cycle that waits for its turn must not take the lock from the cycle that it waits for.
        let may_act = earlier_cycle.is_none() || cycle.proceed || cycle.spec.when == When::Now;
        if may_act && self.pane_lock.is_none() {
            self.take_locks(cycle)?;
        }
        if progress.is_typed() || progress.step != Step::Holding {
            self.checks = None;
        }
        if !self
            .prover
            .fits(&cycle.id, &self.plan, &cycle.spec, progress)
        {
            self.prover = Prover::new(&cycle.id, &self.plan, &cycle.spec, progress);
            self.typed_text = None;
        }

        let capture = capture.await;
        let mut seen = self.journal_observation(cycle, earlier_cycle);
        seen.observation.pane = match capture {
            Ok(capture) => {
                seen.root = capture.root;
                let mut pane = self.read_pane(cycle, machine, &capture, &mut seen)?;
                if matches!(pane, PaneView::Lost(_)) && self.learn_of_handoffs(cycle).await? {
                    pane = self.read_pane(cycle, machine, &capture, &mut seen)?;
                }
                self.captures.last = Some(capture);
                self.last_permission_mode
                    .clone_from(&seen.seen_permission_mode.mode);
                pane
            }
            Err(MuxError::Gone(why)) => PaneView::Lost(why),
            Err(MuxError::Unresponsive(why)) => PaneView::Unreachable(why),
        };
        seen.observation.can_roll_back = self.can_roll_back(cycle, &seen.observation.pane);
        if let Some(capture) = &self.captures.last {
            seen.screen.clone_from(&capture.screen);
        }
        seen.new_binding = self.new_binding.clone();
        // After the pane, so that no verdict rests on a transcript that is older than the screen.
        self.read_transcript(cycle, progress, &mut seen.observation)?;
        seen.observation.comparison = self.comparison(cycle, seen.agent, &seen.observation.proof);
        if seen.observation.comparison.is_some() {
            seen.observation.loaded = self.loaded(cycle, progress, &seen.observation.proof);
        }
        if matches!(seen.observation.proof, Proof::Arrived { .. }) {
            seen.observation.holds_up_refresh = self.holds_up_refresh(cycle).await?;
        }
        seen.observation.daemon = self.daemon_view(cycle, progress, &seen.observation).await;
        // After the lock, since a pause holds the lock until it has ended.
        self.read_pause(cycle, progress, &mut seen.observation)
            .await?;
        Ok(seen)
    }

    /// Asked only of a new agent that is slow to start, since this reads a file.
    fn can_roll_back(&self, cycle: &Cycle, pane: &PaneView) -> bool {
        let is_starting =
            matches!(pane, PaneView::Agent(agent) if agent.activity == Activity::Starting);
        let launcher_has_try = cycle
            .launch
            .as_ref()
            .is_some_and(|launch| launch.rollback.is_none() && launch.finished.is_none());
        let description = || RestartFiles::of(&self.store.paths, &cycle.id).description(&self.plan);
        is_starting && launcher_has_try && description().previous_program.is_some()
    }

    /// Takes every lock that the cycle needs to act, or none.
    fn take_locks(&mut self, cycle: &Cycle) -> Result<()> {
        let paths = &self.store.paths;
        self.pane_lock = locks::pane(paths, &cycle.address)?;
        if self.pane_lock.is_some() && cycle.spec.mode.stops_agent() {
            self.conversation_lock = locks::conversation(paths, &self.plan.binding.session_id)?;
            if self.conversation_lock.is_none() {
                self.pane_lock = None;
            }
        }
        Ok(())
    }

    /// An observation of the journal alone. The pane and the transcript are filled in afterwards.
    fn journal_observation(
        &self,
        cycle: &Cycle,
        earlier_cycle: Option<CycleId>,
    ) -> DetailedObservation {
        let observation = Observation {
            now: clock::now(),
            commit_state: cycle.commit_state,
            proceed: cycle.proceed,
            has_pane_lock: self.pane_lock.is_some(),
            earlier_cycle,
            holds_up_refresh: false,
            has_sweep_slot: cycle.has_sweep_slot || cycle.spec.sweep.is_none(),
            launcher: launcher_view(cycle),
            undone_change: cycle
                .launch
                .as_ref()
                .and_then(|launch| launch.undone_change.clone()),
            preparation: self
                .checks
                .as_ref()
                .map_or(Preparation::NotStarted, RunningChecks::status),
            pane: PaneView::Vacant { in_use: false },
            rollback: cycle
                .launch
                .as_ref()
                .and_then(|launch| launch.rollback.clone()),
            can_roll_back: false,
            daemon: DaemonView::Current,
            has_new_turn: false,
            stopped_on_error: false,
            has_note: false,
            proof: Proof::Absent,
            person_spoke: false,
            compaction: None,
            checkpoint: false,
            text_changes: Vec::new(),
            pause: PauseView::default(),
            comparison: None,
            loaded: None,
        };
        DetailedObservation {
            observation,
            screen: Screen::default(),
            box_rows: Vec::new(),
            selection_key: None,
            seen_permission_mode: cycle.seen_permission_mode.clone(),
            root: None,
            agent: None,
            new_binding: None,
            has_rebound: false,
            has_status_file: false,
            is_from_cached_capture: false,
        }
    }

    fn read_transcript(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &mut Observation,
    ) -> Result<()> {
        let expected = || prompt_text::compose(&cycle.id, &self.plan, &cycle.spec, progress);
        seen.proof = self.prover.catch_up(progress.typed_at, expected)?;
        if let Proof::Rejected(text)
        | Proof::PassedOver(text)
        | Proof::Arrived { error: Some(text) } = &mut seen.proof
        {
            *text = self.redactor.redact(text);
        }
        let findings = &self.prover.findings;
        seen.person_spoke = findings.person_spoke;
        seen.has_new_turn = findings.has_new_turn;
        seen.compaction = findings.compaction;
        if progress.phase == Phase::Prompt {
            seen.text_changes = [&self.plan.prompt_changes[..], &findings.text_changes].concat();
            let lateness = prompt_text::lateness(&self.plan, progress);
            seen.text_changes
                .extend(lateness.map(|delay| format!("it was {delay} late, and says so")));
        }

        if cycle.spec.needs_note() {
            self.read_note(cycle, progress, seen)?;
        } else {
            self.read_checkpoint(cycle, progress, seen)?;
        }
        // During a hold, every record of a busy agent would wake us for nothing.
        if !progress.untouched()
            && let Some(file) = self.prover.transcript_file()
        {
            self.wake.watch(file);
        }
        Ok(())
    }

    fn read_checkpoint(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        seen: &mut Observation,
    ) -> Result<()> {
        let checkpoint = self.prover.findings.checkpoints.active();
        // The resume that follows a pause quotes the checkpoint, so the plan needs the checkpoint's
        // text.
        if progress.phase == Phase::Pause && checkpoint != self.plan.checkpoint.as_ref() {
            self.plan.checkpoint = checkpoint.cloned();
            self.plan.save(&self.store.paths, &cycle.id)?;
        }
        seen.checkpoint = checkpoint.is_some() && checkpoint == self.plan.checkpoint.as_ref();
        Ok(())
    }

    pub fn evidence(&self) -> Option<Evidence> {
        self.prover.evidence(&self.redactor)
    }

    fn typed_text(&mut self, cycle: &Cycle, progress: &Progress, screen: &Screen) -> &TypedText {
        self.typed_text.get_or_insert_with(|| {
            let text = prompt_text::compose(&cycle.id, &self.plan, &cycle.spec, progress)
                .unwrap_or_default();
            TypedText::new(self.plan.binding.kind.adapter().pieces(&text, screen))
        })
    }

    /// What to send to the pane to enter the piece of our text at `index`.
    pub fn strokes(
        &mut self,
        cycle: &Cycle,
        progress: &Progress,
        screen: &Screen,
        index: usize,
    ) -> Vec<Stroke> {
        if index == 0 {
            // The note or the pane's size may have changed since an earlier try.
            self.typed_text = None;
        }
        let adapter = self.plan.binding.kind.adapter();
        let binding = self.plan.binding.clone();
        let pieces = &self.typed_text(cycle, progress, screen).pieces;
        adapter.strokes(
            &binding,
            pieces[..index].last().map(String::as_str),
            &pieces[index],
            screen,
        )
    }

    /// Starts the last checks before a stop, in place of any earlier run.
    pub async fn prepare(&mut self, cycle: &Cycle) {
        let known = self.store.journal.agent(&cycle.agent).await.ok().flatten();
        let record = known.and_then(|known| known.record);
        let remembered_program = record.as_ref().and_then(|record| record.program.clone());
        let startup = record.and_then(|record| {
            let mut startup = record.startup?;
            startup.retain(|name, _| !record.maybe_not_loaded.contains(name));
            Some(startup)
        });
        let checks = Checks {
            startup,
            remembered_program,
            paths: self.store.paths.clone(),
            plan: self.plan.clone(),
            root: self.captures.last.as_ref().and_then(|capture| capture.root),
            own_program: self.program.path(),
            files: RestartFiles::of(&self.store.paths, &cycle.id),
            permission_mode: self.last_permission_mode.clone(),
        };
        self.checks = Some(RunningChecks::start(checks, self.wake.waker()));
        // With no program to run, the checks finish during this yield, which saves an observation.
        tokio::task::yield_now().await;
    }
}

fn launcher_view(cycle: &Cycle) -> LauncherView {
    match &cycle.launch {
        None => LauncherView::NotStarted,
        // Until the launcher has become the keeper, a wake would miss the agent's variables.
        Some(LaunchRecord {
            keeper: Some(process),
            ..
        }) if keeper::agents_invocation(*process).is_some() || !process.is_alive() => {
            LauncherView::Parked
        }
        Some(launch) => launch
            .finished
            .clone()
            .map_or(LauncherView::Working, LauncherView::Finished),
    }
}
