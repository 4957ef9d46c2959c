use AgentState::{Busy, Idle};
use selfcycle_cycle::CycleState;
use selfcycle_store::samples as stored;

use super::*;
use crate::fleet::snapshot_samples::{crashed, live};

fn snapshot(panes: Vec<PaneEntry>) -> FleetSnapshot {
    FleetSnapshot {
        panes,
        ..FleetSnapshot::default()
    }
}

fn situation(snapshot: &FleetSnapshot) -> Situation<'_> {
    static NO_CHANGE: std::sync::LazyLock<Change> = std::sync::LazyLock::new(Change::default);
    Situation {
        change: &NO_CHANGE,
        snapshot,
        open_cycles: &[],
        open_sweeps: &[],
        obstacle_to_restore: &LostAgent::obstacle,
        caller: None,
        is_by_agent: false,
        rule: None,
    }
}

fn refresh(pick: Pick) -> SweepRequest {
    SweepRequest {
        pick,
        ..SweepRequest::new(SweepKind::Refresh)
    }
}

/// Each choice as `name verdict`.
fn verdicts(request: &SweepRequest, situation: &Situation<'_>) -> Result<Vec<String>, RefusalKind> {
    let choices = choose(request, situation).map_err(|refusal| refusal.kind)?;
    Ok(choices
        .iter()
        .map(|choice| format!("{} {}", choice.name, choice.verdict))
        .collect())
}

#[test]
fn each_kind_of_sweep_takes_the_agents_that_it_is_for() {
    let mut fleet = snapshot(vec![
        live("outdated", 0, Idle),
        live("busy", 1, Busy),
        live("paused", 2, Idle),
        live("error", 3, Idle),
    ]);
    fleet.panes[0].summary.outdated = vec!["2.0 is installed".into()];
    fleet.panes[2].summary.agent.as_mut().unwrap().paused = true;
    fleet.panes[3].summary.agent.as_mut().unwrap().stopped_on = Some("overloaded".into());
    for (kind, name) in [
        (SweepKind::Refresh, "outdated"),
        (SweepKind::Resume, "paused"),
        (SweepKind::Continue, "error"),
    ] {
        let mut chosen = verdicts(
            &SweepRequest {
                outdated: true,
                ..SweepRequest::new(kind)
            },
            &situation(&fleet),
        )
        .unwrap();
        chosen.retain(|choice| !choice.ends_with("skipped"));
        assert_eq!(chosen, [format!("{name} goes")]);
    }
}

#[test]
fn the_caller_goes_last_and_a_broken_program_or_an_open_refresh_keeps_an_agent_out() {
    let mut fleet = snapshot(vec![
        live("caller", 1, Busy),
        live("broken", 2, Idle),
        live("refreshing", 0, Idle),
    ]);
    fleet.panes[1].outdated = vec![OutdatedCause::BrokenProgram];
    let open_cycles = &[stored::cycle("c1", "refreshing", CycleState::Holding)];
    let situation = Situation {
        caller: Some(stored::process(1)),
        open_cycles,
        ..situation(&fleet)
    };
    assert_eq!(
        verdicts(&refresh(Pick::All), &situation).unwrap(),
        ["broken refused", "refreshing skipped", "caller goes"]
    );
}

#[test]
fn a_pick_that_fits_no_agent_refuses_the_whole_sweep() {
    let fleet = snapshot(vec![live("api", 0, Idle), live("web", 1, Idle)]);
    let picked = |pick| verdicts(&refresh(pick), &situation(&fleet));
    assert_eq!(
        picked(Pick::Named(vec!["%1".into()])).unwrap(),
        ["web goes"]
    );
    assert_eq!(
        picked(Pick::Agents(vec!["api".into()])).unwrap(),
        ["api goes"]
    );
    assert_eq!(
        picked(Pick::Named(vec!["%1".into(), "%7".into()])),
        Err(RefusalKind::NoAgent)
    );
    assert_eq!(
        picked(Pick::Agents(vec!["api".into(), "replaced".into()])),
        Err(RefusalKind::AgentChanged)
    );
}

#[test]
fn all_agents_cannot_be_swept_while_some_are_out_of_reach() {
    let mut fleet = snapshot(vec![live("api", 0, Idle)]);
    fleet.problems.push("cmux does not answer".into());
    assert_eq!(
        verdicts(&refresh(Pick::All), &situation(&fleet)),
        Err(RefusalKind::MultiplexerUnreachable)
    );
    assert!(verdicts(&refresh(Pick::Named(vec!["%0".into()])), &situation(&fleet)).is_ok());
}

#[test]
fn a_sweep_leaves_out_only_the_agents_that_another_sweep_has_yet_to_finish() {
    let fleet = snapshot(vec![
        live("api", 0, Idle),
        live("web", 1, Idle),
        live("db", 2, Idle),
    ]);
    let earlier = stored::sweep(
        "s1",
        vec![stored::member("api", 0), stored::member("web", 1)],
    );
    let situation = Situation {
        open_sweeps: &[(earlier, vec![stored::cycle("c1", "web", CycleState::Done)])],
        ..situation(&fleet)
    };
    assert_eq!(
        verdicts(&refresh(Pick::All), &situation).unwrap(),
        ["api skipped", "web goes", "db goes"]
    );
    let request = SweepRequest {
        except: vec!["%2".into()],
        ..SweepRequest::new(SweepKind::Pause)
    };
    assert_eq!(
        verdicts(&request, &situation).unwrap(),
        ["api goes", "web goes", "db skipped"]
    );
}

#[test]
fn an_agent_whose_settings_cannot_be_read_is_not_called_up_to_date() {
    let mut fleet = snapshot(vec![live("api", 0, Idle)]);
    fleet.panes[0].summary.unreadable = Some("settings.json is not valid JSON".into());
    let request = SweepRequest {
        outdated: true,
        ..refresh(Pick::All)
    };
    assert_eq!(
        verdicts(&request, &situation(&fleet)).unwrap(),
        ["api refused"]
    );
}

#[test]
fn of_two_lost_agents_on_one_conversation_only_the_later_is_restored() {
    let mut later = crashed("api");
    later.agent.name = "api-2".into();
    let fleet = FleetSnapshot {
        lost: vec![crashed("api"), crashed("web"), later],
        ..FleetSnapshot::default()
    };
    let choices = choose(&SweepRequest::new(SweepKind::Restore), &situation(&fleet)).unwrap();
    let names: Vec<_> = choices.iter().map(|choice| choice.name.as_str()).collect();
    assert_eq!(names, ["web", "api-2"]);
}

#[test]
fn a_conversation_that_may_be_in_a_pane_out_of_reach_is_worth_asking_for_again() {
    let fleet = FleetSnapshot {
        problems: vec!["cmux does not answer".into()],
        ..FleetSnapshot::default()
    };
    let request = SweepRequest {
        pick: Pick::Named(vec!["5cc4".into()]),
        ..SweepRequest::new(SweepKind::Restore)
    };
    assert_eq!(
        verdicts(&request, &situation(&fleet)),
        Err(RefusalKind::MultiplexerUnreachable)
    );
}

#[test]
fn a_restore_refuses_an_agent_that_could_not_come_back_and_an_unknown_conversation() {
    let mut lost = crashed("api");
    lost.record.obstacle = Some("its flags have a secret".into());
    let fleet = FleetSnapshot {
        lost: vec![lost],
        ..FleetSnapshot::default()
    };
    let restore = |start: &str| {
        verdicts(
            &SweepRequest {
                pick: Pick::Named(vec![start.into()]),
                ..SweepRequest::new(SweepKind::Restore)
            },
            &situation(&fleet),
        )
    };
    assert_eq!(restore("session-a").unwrap(), ["api refused"]);
    assert_eq!(restore("typo"), Err(RefusalKind::NothingToDo));
}
