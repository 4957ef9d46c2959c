//! Panes and agents for tests. An agent's id, name and folder are all the same word.

use selfcycle_agent::AgentKind;
use selfcycle_cycle::CycleState;
use selfcycle_mux::PaneInfo;
use selfcycle_store::samples as stored;
use selfcycle_system::redact::Redactor;

use super::status::{Status, StatusKind};
use super::summary::{AgentState, AgentSummary, PaneSummary};

pub fn pane_summary(name: &str, state: AgentState) -> PaneSummary {
    let agent = AgentSummary {
        context_window: None,
        last_said: None,
        limit_resets_at: None,
        kind: AgentKind::Claude,
        pid: 100,
        version: None,
        state,
        context_tokens: None,
        paused: false,
        teammate: false,
        stopped_on: None,
        failed_servers: Vec::new(),
    };
    let mut summary = PaneSummary::of_empty_pane(
        &PaneInfo::new(stored::address(0), None),
        &Redactor::default(),
    );
    summary.set_agent(&stored::known_agent(name));
    PaneSummary {
        id: format!("tmux:{name}"),
        key: format!("key-{name}"),
        title: "Task".into(),
        status: Status::new(agent.status()),
        agent: Some(agent),
        binding: Some(stored::cycle("", name, CycleState::Done).binding),
        ..summary
    }
}

pub fn status(kind: StatusKind, open_cycles: &[CycleState]) -> Status {
    Status::new(kind).with_open_cycles(open_cycles)
}
