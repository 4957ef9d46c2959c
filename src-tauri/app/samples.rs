//! Panes and cycles for the unit tests. Those with the same folder belong together.

use selfcycle_engine::{
    AgentState, AgentSummary, BindingSummary, CycleMode, CycleState, CycleSummary, MuxKind,
    PaneSummary,
};

fn binding(folder: &str) -> BindingSummary {
    BindingSummary {
        session_id: format!("session-{folder}"),
        cwd: format!("/code/{folder}"),
        command: None,
    }
}

pub fn pane(folder: &str, state: AgentState) -> PaneSummary {
    PaneSummary {
        id: format!("tmux:{folder}"),
        key: format!("key-{folder}"),
        mux: MuxKind::Tmux,
        kind: "terminal".into(),
        title: "Task".into(),
        place: "main:1".into(),
        workspace: None,
        agent: Some(AgentSummary {
            // The engine does not export the type's name.
            kind: serde_json::from_value("claude".into()).unwrap(),
            pid: 100,
            version: None,
            state,
            context_tokens: None,
            paused: false,
            stopped_on: None,
        }),
        binding: Some(binding(folder)),
        tracked: None,
        refusal: None,
        outdated: vec![],
        lost: None,
        exempt: false,
    }
}

pub fn cycle(folder: &str, state: CycleState) -> CycleSummary {
    CycleSummary {
        id: format!("cycle-{folder}"),
        mode: CycleMode::Refresh,
        pane: format!("tmux:{folder}"),
        pane_key: format!("key-{folder}"),
        state,
        reason: "the reason".into(),
        watchdog_pid: None,
        binding: binding(folder),
        prompt: None,
        proof: None,
        compaction: None,
        submitted_by: None,
        sweep: None,
        rule: None,
        can_abort: true,
        can_proceed: false,
        armed_at: 0,
        ended_at: None,
    }
}
