//! Entries of a snapshot, for tests.

use selfcycle_agent::{AgentKind, LiveAgent};
use selfcycle_cycle::Activity;
use selfcycle_mux::PaneInfo;
use selfcycle_store::samples as stored;
use selfcycle_system::process::Process;

use super::exit::LossCause;
use super::lost::LostAgent;
use super::samples::pane_summary;
use super::snapshot::PaneEntry;
use super::summary::{AgentState, PaneSummary};

/// A live agent in pane `%number`, whose process has that number too.
pub fn live(name: &str, number: i32, state: AgentState) -> PaneEntry {
    let pane = PaneInfo {
        id: format!("tmux:%{number}"),
        ..PaneInfo::new(stored::address(number), None)
    };
    let process = Process {
        id: stored::process(number),
        name: "claude".into(),
        parent: 1,
        group: 1,
        session: 1,
        foreground: 1,
        tty: None,
        stopped: false,
    };
    let agent = LiveAgent {
        kind: AgentKind::Claude,
        process,
        invocation: Default::default(),
        daemon_version: None,
        version: None,
        activity: Activity::Idle,
        activity_since: None,
        prompted_at: None,
        status_file: None,
        binding: Some(stored::binding(name, &format!("session-{name}"), number)),
        unsupported_reason: None,
        is_teammate: false,
        shows_other_view: false,
    };
    PaneEntry {
        summary: PaneSummary {
            id: pane.id.clone(),
            ..pane_summary(name, state)
        },
        pane,
        agent: Some(agent),
        outdated: Vec::new(),
        unusable: None,
        losses: Vec::new(),
    }
}

/// An agent that crashed in pane `%0`, which is still free.
pub fn crashed(name: &str) -> LostAgent {
    let agent = stored::known_agent(name);
    LostAgent {
        was_mid_turn: false,
        record: agent.record.clone().unwrap(),
        agent,
        cause: LossCause::Crashed,
        pane_is_free: true,
        permission_mode: None,
    }
}
