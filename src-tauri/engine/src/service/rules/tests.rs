use std::time::Duration;

use selfcycle_cycle::CycleState::{self, Aborted, Done, Failed, Holding, Running};
use selfcycle_cycle::{Rule, Step, Time};
use selfcycle_store::journal::{Cycle, Member, Sweep};
use selfcycle_store::{KnownAgent, OutdatedCause, SettingChange, samples};
use selfcycle_system::config::RulesTable;
use serde_json::json;

use super::policy::{self, Candidate, History, LargeAgents, Revival};
use crate::refusal::RefusalKind;
use crate::run::sweep_slots::tests::restarted;

const NOW: Time = Time(1_000_000);

fn all_rules() -> RulesTable {
    let rules = json!({ "refresh_outdated": true, "refresh_large": true, "revive": true, "idle_secs": 60, "memory_mb": 1 });
    serde_json::from_value(rules).unwrap()
}

fn history(cycles: Vec<Cycle>, sweeps: Vec<Sweep>) -> History {
    History {
        now: NOW,
        cycles,
        sweeps,
    }
}

fn edit(digest: &str) -> OutdatedCause {
    OutdatedCause::Setting {
        name: "MCP server db".into(),
        change: SettingChange::Changed,
        digest: Some(digest.into()),
    }
}

/// An agent that both refresh rules would take.
fn candidate() -> Candidate {
    Candidate {
        id: "api".into(),
        pane: "tmux:%0".into(),
        started_at: Time(50),
        exempt: false,
        is_paused: false,
        idle_for: Some(Duration::from_secs(60)),
        outdated: vec![edit("1")],
        has_worked: true,
        memory_bytes: Some(2 << 20),
    }
}

fn by_rule(rule: Rule, state: CycleState) -> Cycle {
    let mut cycle = samples::cycle("c", "api", state);
    cycle.spec.rule = Some(rule);
    cycle
}

/// An ended sweep that was for this one agent and this cause.
fn sweep_for(agent: &str, cause: OutdatedCause) -> Sweep {
    let member = Member {
        outdated: vec![cause],
        ..samples::member(agent, 1)
    };
    Sweep {
        ended_at: Some(Time(200)),
        ..samples::sweep("s1", vec![member])
    }
}

fn in_sweep(mut cycle: Cycle) -> Cycle {
    cycle.spec.sweep = Some("s1".into());
    cycle
}

#[test]
fn no_rule_fires_by_default() {
    let (rules, history) = (RulesTable::default(), history(vec![], vec![]));
    let agent = Candidate {
        idle_for: Some(Duration::MAX),
        memory_bytes: Some(u64::MAX),
        ..candidate()
    };
    assert!(
        !history.is_due_as_large(&rules, &agent) && !history.is_due_as_outdated(&rules, &agent)
    );
    assert_eq!(
        history.revival(&rules, &samples::known_agent("api")),
        Revival::Leave
    );
}

#[test]
fn each_refresh_rule_takes_only_the_agents_that_it_is_for() {
    let history = history(vec![], vec![]);
    for (agent, is_outdated, is_large) in [
        (candidate(), true, true),
        (
            Candidate {
                exempt: true,
                ..candidate()
            },
            false,
            false,
        ),
        (
            Candidate {
                idle_for: None,
                ..candidate()
            },
            false,
            false,
        ),
        (
            Candidate {
                idle_for: Some(Duration::from_secs(59)),
                ..candidate()
            },
            false,
            true,
        ),
        (
            Candidate {
                outdated: vec![],
                ..candidate()
            },
            false,
            true,
        ),
        (
            Candidate {
                outdated: vec![OutdatedCause::BrokenProgram],
                ..candidate()
            },
            false,
            false,
        ),
        (
            Candidate {
                has_worked: false,
                ..candidate()
            },
            true,
            false,
        ),
        (
            Candidate {
                memory_bytes: Some(1 << 20),
                ..candidate()
            },
            true,
            false,
        ),
    ] {
        assert_eq!(
            history.is_due_as_outdated(&all_rules(), &agent),
            is_outdated,
            "{agent:?}"
        );
        assert_eq!(
            history.is_due_as_large(&all_rules(), &agent),
            is_large,
            "{agent:?}"
        );
    }
}

#[test]
fn a_refresh_rule_acts_three_times_an_hour_and_never_beside_an_open_refresh() {
    let is_due = |cycles, now| {
        History {
            now,
            ..history(cycles, vec![])
        }
        .is_due_as_outdated(&all_rules(), &candidate())
    };
    let acts = |count| vec![by_rule(Rule::RefreshOutdated, Done); count];
    assert!(is_due(acts(2), NOW) && !is_due(acts(3), NOW));
    assert!(is_due(acts(3), NOW + Duration::from_hours(1)));
    assert!(!is_due(vec![samples::cycle("c", "api", Holding)], NOW));
}

#[test]
fn an_aborted_refresh_stands_until_there_is_a_new_process_or_a_new_cause() {
    let history = history(
        vec![by_rule(Rule::RefreshLarge, Aborted)],
        vec![sweep_for("api", edit("1"))],
    );
    let due = |agent| {
        (
            history.is_due_as_outdated(&all_rules(), &agent),
            history.is_due_as_large(&all_rules(), &agent),
        )
    };
    assert_eq!(due(candidate()), (false, false));
    assert_eq!(
        due(Candidate {
            started_at: Time(500),
            ..candidate()
        }),
        (true, true)
    );
    assert_eq!(
        due(Candidate {
            outdated: vec![edit("2")],
            ..candidate()
        }),
        (true, false)
    );
}

#[test]
fn a_failed_sweep_holds_back_only_the_same_change_and_only_until_a_restart_succeeds() {
    let mut history = history(
        vec![in_sweep(restarted("web", Failed, Step::Starting))],
        vec![sweep_for("web", edit("1"))],
    );
    assert!(!history.is_due_as_outdated(&all_rules(), &candidate()));
    assert!(history.is_due_as_outdated(
        &all_rules(),
        &Candidate {
            outdated: vec![edit("2")],
            ..candidate()
        }
    ));
    let mut success = restarted("docs", Done, Step::Proving);
    success.spec.armed_at = Time(900);
    history.cycles.push(success);
    assert!(history.is_due_as_outdated(&all_rules(), &candidate()));
}

#[test]
fn a_broken_release_holds_back_every_older_version() {
    let version = |installed: &str, running: &str| OutdatedCause::Version {
        installed: installed.into(),
        running: running.into(),
    };
    let history = history(
        vec![in_sweep(restarted("web", Failed, Step::Starting))],
        vec![sweep_for("web", version("3", "2"))],
    );
    let is_due = |cause| {
        history.is_due_as_outdated(
            &all_rules(),
            &Candidate {
                outdated: vec![cause],
                ..candidate()
            },
        )
    };
    assert!(!is_due(version("3", "1")) && is_due(version("4", "1")));
}

#[test]
fn no_second_sweep_begins_during_the_first_restart_of_another() {
    let history = history(
        vec![in_sweep(restarted("web", Running, Step::Starting))],
        vec![sweep_for("web", edit("9"))],
    );
    assert!(!history.is_due_as_outdated(&all_rules(), &candidate()));
}

#[test]
fn large_agents_go_one_at_a_time_and_not_after_a_restart_left_an_agent_down() {
    let failed = restarted("web", Failed, Step::Starting);
    let later_success = Cycle {
        ended_at: Some(Time(900)),
        ..restarted("docs", Done, Step::Proving)
    };
    assert_eq!(
        history(vec![restarted("web", Running, Step::Proving)], vec![]).plan_for_large_agents(),
        LargeAgents::Wait
    );
    assert_eq!(
        history(vec![failed.clone()], vec![]).plan_for_large_agents(),
        LargeAgents::HeldBackBy(&"web".into())
    );
    assert_eq!(
        history(vec![later_success, failed], vec![]).plan_for_large_agents(),
        LargeAgents::Refresh
    );
}

#[test]
fn a_crashed_agent_is_revived_up_to_the_limit_whether_or_not_it_came_back() {
    let agent = samples::known_agent("api");
    let revival = |cycles, agent: &KnownAgent| history(cycles, vec![]).revival(&all_rules(), agent);
    assert_eq!(
        revival(vec![by_rule(Rule::Revive, Done); 2], &agent),
        Revival::Arm
    );
    assert_eq!(
        revival(vec![by_rule(Rule::Revive, Failed); 3], &agent),
        Revival::LimitReached
    );
    assert_eq!(
        revival(vec![by_rule(Rule::Revive, Running)], &agent),
        Revival::Leave
    );
    assert_eq!(
        revival(
            vec![],
            &KnownAgent {
                exempt: true,
                ..agent.clone()
            }
        ),
        Revival::Leave
    );
    assert_eq!(
        revival(
            vec![],
            &KnownAgent {
                revive_given_up: true,
                ..agent
            }
        ),
        Revival::Leave
    );
}

#[test]
fn only_a_refusal_that_may_pass_is_retried_and_only_for_a_while() {
    let mut agent = samples::known_agent("api");
    assert!(policy::retries_revival(
        RefusalKind::LoginShellFailed,
        &agent,
        NOW
    ));
    assert!(!policy::retries_revival(
        RefusalKind::CannotRestart,
        &agent,
        NOW
    ));
    agent.revive_refused_at = Some(NOW);
    let retries_after = |minutes| {
        policy::retries_revival(
            RefusalKind::MultiplexerUnreachable,
            &agent,
            NOW + Duration::from_mins(minutes),
        )
    };
    assert!(retries_after(9) && !retries_after(10));
}

#[test]
fn an_agent_is_parked_once_for_each_long_idle_spell() {
    let rules =
        serde_json::from_value(json!({ "park_idle": true, "park_after_secs": 60 })).unwrap();
    let is_due =
        |cycles, agent: Candidate| history(cycles, vec![]).is_due_for_parking(&rules, &agent);
    let aborted_at = |seconds_ago: i64| {
        let mut cycle = by_rule(Rule::ParkIdle, Aborted);
        cycle.spec.mode = selfcycle_cycle::CycleMode::Park;
        cycle.spec.armed_at = Time(NOW.0 - seconds_ago * 1000);
        vec![cycle]
    };
    assert!(is_due(vec![], candidate()) && is_due(aborted_at(90), candidate()));
    assert!(!is_due(aborted_at(30), candidate()));
    assert!(!is_due(
        vec![samples::cycle("c", "api", Holding)],
        candidate()
    ));
    for agent in [
        Candidate {
            exempt: true,
            ..candidate()
        },
        Candidate {
            is_paused: true,
            ..candidate()
        },
        Candidate {
            idle_for: None,
            ..candidate()
        },
        Candidate {
            idle_for: Some(Duration::from_secs(59)),
            ..candidate()
        },
    ] {
        assert!(!is_due(vec![], agent));
    }
    assert!(!history(vec![], vec![]).is_due_for_parking(&all_rules(), &candidate()));
}
