//! Agents, cycles and stores for tests. No process or multiplexer stands behind any of them.

use std::path::Path;

use selfcycle_agent::{AgentKind, Binding, BindingSummary, Cursor, SeenPermissionMode};
use selfcycle_cycle::{
    ArmedBy, CommitState, CycleMode, CycleState, Progress, Sender, Spec, Step, Time, When,
};
use selfcycle_mux::Address;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessId;
use selfcycle_system::redact::Redactor;
use serde_json::json;

use crate::identity::{Presence, Sighting};
use crate::journal::{
    Cycle, Level, Member, NewCycle, NewEvent, QueueState, QueuedPrompt, Sweep, SweepKind,
};
use crate::known_agent::{KnownAgent, RememberedAgent};
use crate::store::Store;

/// No system hands out pids this high, so a sample process is never alive.
const FIRST_PID: i32 = 1 << 30;

pub fn process(number: i32) -> ProcessId {
    ProcessId {
        pid: FIRST_PID + number,
        start: 1,
    }
}

/// Pane `%number` of a tmux server that does not exist.
pub fn address(number: i32) -> Address {
    let address = json!({
        "mux": "tmux",
        "socket": "/nonexistent/tmux",
        "server_pid": FIRST_PID,
        "id": format!("%{number}"),
    });
    serde_json::from_value(address).expect("a tmux address")
}

/// Process `number`, which started at the time `number`.
pub fn binding(folder: &str, session: &str, number: i32) -> Binding {
    Binding {
        process: Some(process(number)),
        started_at: Time(number.into()),
        args: vec!["claude".into()],
        ..Binding::new(
            AgentKind::Claude,
            session.into(),
            format!("/code/{folder}").into(),
        )
    }
}

pub fn record(binding: &Binding, pane: i32) -> RememberedAgent {
    RememberedAgent {
        binding: binding.clone(),
        obstacle: None,
        credentials: Vec::new(),
        credentials_from_server: Vec::new(),
        lacks_inline_secrets: false,
        fingerprints: Default::default(),
        place: String::new(),
        address: address(pane),
        root: process(1000 + pane),
        server: Some(process(0)),
        workspace: None,
        title: String::new(),
        startup: None,
        maybe_not_loaded: Vec::new(),
        last_permission_mode: None,
        missed_at: None,
        parking: None,
        program: None,
        layout_fingerprint: None,
        transcript_end: Cursor::default(),
    }
}

/// An agent whose id, name and folder are all `name`.
pub fn known_agent(name: &str) -> KnownAgent {
    let binding = binding(name, &format!("session-{name}"), 1);
    KnownAgent {
        id: name.into(),
        name: name.into(),
        has_own_name: true,
        session_id: binding.session_id.clone(),
        process: binding.process,
        started_at: binding.started_at,
        address: Some(address(0)),
        server: Some(process(0)),
        exempt: false,
        record: Some(record(&binding, 0)),
        has_flags_file: false,
        changed_at: Time(0),
        has_history: false,
        has_open_cycle: false,
        crash_told: false,
        revive_given_up: false,
        revive_refused_at: None,
    }
}

pub fn armed_by_agent(name: &str) -> ArmedBy {
    ArmedBy::Agent(Sender {
        agent_id: Some(name.into()),
        name: name.into(),
        session_id: format!("session-{name}").into(),
    })
}

pub fn spec(mode: CycleMode) -> Spec {
    Spec {
        mode,
        when: When::Safe,
        has_prompt: true,
        has_check: false,
        revives: false,
        pauses_first: false,
        accepts_lost_rewind: false,
        sweep: None,
        rule: None,
        armed_by: Some(ArmedBy::Person),
        spares_idle_agent: false,
        cancels_pause: false,
        is_command: false,
        changes: Vec::new(),
        handoff: None,
        was_mid_turn: false,
        limits: Config::default().limits(),
        armed_at: Time(100),
    }
}

/// A refresh of the agent of that name. The refresh has touched nothing, whatever its state.
pub fn cycle(id: &str, agent: &str, state: CycleState) -> Cycle {
    let spec = spec(CycleMode::Refresh);
    Cycle {
        id: id.into(),
        agent: agent.into(),
        name: agent.into(),
        pane: "tmux:%0".into(),
        address: address(0),
        progress: Progress::new(&spec),
        spec,
        prompt: None,
        binding: BindingSummary {
            session_id: format!("session-{agent}").into(),
            cwd: format!("/code/{agent}"),
            command: None,
        },
        state,
        reason: "the reason".into(),
        commit_state: CommitState::Open,
        proceed: false,
        has_sweep_slot: false,
        seen_permission_mode: SeenPermissionMode::default(),
        evidence: None,
        launch: None,
        watchdog: None,
        watchdog_deaths: 0,
        ended_at: state.is_final().then_some(Time(200)),
    }
}

/// A person queued it at the time 100.
pub fn queued_prompt(id: &str, agent: &str) -> QueuedPrompt {
    let cycle = cycle(id, agent, CycleState::Holding);
    QueuedPrompt {
        id: cycle.id,
        agent: cycle.agent,
        name: cycle.name,
        pane: cycle.pane,
        address: cycle.address,
        binding: cycle.binding,
        text: "go on".into(),
        armed_by: ArmedBy::Person,
        queued_at: Time(100),
        due_at: None,
        state: QueueState::Waiting,
        reason: String::new(),
        has_come_due: false,
        goes_first: false,
        cycle: None,
        failures: 0,
        dispatcher_deaths: 0,
        revision: 0,
        ended_at: None,
    }
}

pub fn member(agent: &str, pane: i32) -> Member {
    Member {
        agent: Some(agent.into()),
        pane: Some((format!("tmux:%{pane}"), address(pane))),
        session_id: format!("session-{agent}").into(),
        name: agent.into(),
        why: "all were asked for".into(),
        outdated: Vec::new(),
        is_caller: false,
        passed_over: None,
        has_new_pane: false,
    }
}

pub fn sweep(id: &str, members: Vec<Member>) -> Sweep {
    Sweep {
        id: id.into(),
        kind: SweepKind::Refresh,
        rule: None,
        armed_by: Some(ArmedBy::Person),
        members,
        skipped: Vec::new(),
        aborted: false,
        sweeper_deaths: 0,
        armed_at: Time(100),
        ended_at: None,
    }
}

pub fn paths(folder: &Path) -> Paths {
    Paths {
        config: folder.join("config.toml"),
        state: folder.join("state"),
        locks: folder.join("locks"),
        chains: folder.join("chains"),
    }
}

/// The processes that are alive, by their numbers.
pub struct Alive<'a>(pub &'a [i32]);

impl Presence for Alive<'_> {
    fn is_alive(&self, id: ProcessId) -> bool {
        self.0.iter().any(|number| process(*number) == id)
    }
}

/// A store in a scratch folder, which is removed when this is dropped.
pub struct ScratchStore {
    pub store: Store,
    pub folder: tempfile::TempDir,
}

impl ScratchStore {
    pub async fn new() -> ScratchStore {
        // A process keeps its first log file, and this keeps the tests' events out of their output.
        selfcycle_system::log::write_to("/dev/null".into());
        let folder = tempfile::tempdir().expect("a scratch folder");
        let store = Store::open(paths(folder.path()))
            .await
            .expect("a new store");
        ScratchStore { store, folder }
    }

    /// Sees the binding's agent in pane `%pane`, while the processes with the numbers in `alive`
    /// run.
    pub async fn see(&self, binding: &Binding, pane: i32, alive: &[i32]) -> KnownAgent {
        let record = record(binding, pane);
        let sighting = Sighting {
            binding,
            address: &record.address,
            server: record.server,
            record: Some(&record),
            layout: None,
            redactor: Some(&Redactor::default()),
        };
        self.store
            .journal
            .see_agent(&sighting, &Alive(alive))
            .await
            .expect("a stored agent")
    }

    pub async fn arm(&self, id: &str, agent: &KnownAgent, mode: CycleMode) -> Cycle {
        let record = agent.record.as_ref().expect("a remembered agent");
        let cycle = NewCycle {
            id: &id.into(),
            agent: &agent.id,
            pane: &record.address.short_name(),
            address: &record.address,
            spec: &spec(mode),
            prompt: None,
            binding: &record
                .binding
                .summary_with_redactor(None, &Redactor::default()),
        };
        self.store
            .journal
            .insert_cycle(cycle, NewEvent::plain(Level::Info, &format!("armed {id}")))
            .await
            .expect("a new cycle");
        self.cycle(id).await
    }

    pub async fn cycle(&self, id: &str) -> Cycle {
        self.store
            .journal
            .cycle(&id.into())
            .await
            .expect("a readable cycle")
            .expect("a cycle with this id")
    }

    /// Journals that the cycle has got to this step.
    pub async fn step(&self, id: &str, state: CycleState, step: Step) {
        let cycle = self.cycle(id).await;
        let mut update = cycle.unchanged();
        update.state = state;
        update.progress.step = step;
        assert!(
            self.store
                .journal
                .update_cycle(&cycle, &update, &[])
                .await
                .expect("an update")
        );
    }
}
