//! The rule `auto_continue`: when to prompt an agent that has stopped on an API error. A pure function.

use std::time::Duration;

use selfcycle_agent::{AfterReset, ApiError, ErrorCause};
use selfcycle_cycle::{AgentId, Rule, Time};
use selfcycle_system::config::RulesTable;

use super::policy::History;
use crate::fleet::need::CONTINUES_WITHIN;

/// A try that has held for longer, as on a draft, must not keep an alert back.
const GOES_WITHIN: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// An agent that has been left for longer than this is no longer expected to go on.
const LATEST_AFTER: Duration = Duration::from_hours(24);

/// Whether the rule has a try whose outcome a snapshot from `seen_at` does not show yet.
pub fn is_trying(history: &History, agent: &AgentId, seen_at: Time) -> bool {
    history.cycles_of(agent).any(|cycle| {
        let is_news = match cycle.ended_at {
            Some(ended_at) => ended_at >= seen_at,
            None => history.now.since(cycle.spec.armed_at) < GOES_WITHIN,
        };
        cycle.spec.rule == Some(Rule::AutoContinue) && is_news
    })
}

/// `None` if the rule will not prompt the agent for this error.
pub fn due_at(
    history: &History,
    rules: &RulesTable,
    agent: &AgentId,
    error: &ApiError,
) -> Option<Time> {
    let of_rule = history
        .cycles_of(agent)
        .filter(|cycle| cycle.spec.rule == Some(Rule::AutoContinue));
    let tries: Vec<_> = of_rule
        .map(|cycle| cycle.spec.armed_at)
        .filter(|at| Some(*at) > error.last_reply_at)
        .collect();
    let was_tried_after = |time: Time| tries.iter().any(|at| *at >= time);
    // A person's abort or a failure stands.
    if !rules.auto_continue || was_tried_after(error.at) {
        return None;
    }
    let pause = rules.first_retry_pause();
    let due_at = match error.cause {
        ErrorCause::Passing if tries.len() < rules.retry_limit() => {
            let grown = pause.saturating_mul(2_u32.saturating_pow(tries.len() as u32));
            error.at + grown.min(LONGEST_PAUSE.max(pause))
        }
        ErrorCause::UsageLimit {
            resets_at,
            after_reset,
        } if !was_tried_after(resets_at) => match after_reset {
            AfterReset::Continues => resets_at + CONTINUES_WITHIN.max(pause),
            AfterReset::StaysIdle => resets_at + pause,
            AfterReset::Cancelled => return None,
        },
        ErrorCause::Passing | ErrorCause::UsageLimit { .. } | ErrorCause::Lasting => return None,
    };
    (history.now.since(due_at) < LATEST_AFTER).then_some(due_at)
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::CycleState;
    use selfcycle_store::samples;

    use super::*;

    /// All times are in seconds. The last real reply was at 100, and the error at 1000.
    fn due(cause: ErrorCause, tries: &[i64], now: i64) -> Option<i64> {
        let time = |seconds: i64| Time(seconds * 1000);
        let earlier_try = |at: &i64| {
            let mut cycle = samples::cycle("try", "a", CycleState::Unanswered);
            cycle.agent = "a".into();
            cycle.spec.rule = Some(Rule::AutoContinue);
            cycle.spec.armed_at = time(*at);
            cycle
        };
        let history = History {
            now: time(now),
            cycles: tries.iter().map(earlier_try).collect(),
            sweeps: Vec::new(),
        };
        let error = ApiError {
            text: String::new(),
            at: time(1000),
            cause,
            last_reply_at: Some(time(100)),
        };
        let mut rules = RulesTable::default();
        rules.auto_continue = true;
        due_at(&history, &rules, &"a".into(), &error).map(|at| at.0 / 1000)
    }

    #[test]
    fn the_pause_doubles_up_to_the_limit_and_starts_again_after_a_reply() {
        let passing = |tries: &[i64]| due(ErrorCause::Passing, tries, 1000);
        assert_eq!(
            [passing(&[]), passing(&[200]), passing(&[200, 300])],
            [Some(1060), Some(1120), Some(1240)]
        );
        assert_eq!(passing(&[200; 6]), None);
        assert_eq!(passing(&[50; 6]), Some(1060));
        assert_eq!(passing(&[1060]), None);
        assert_eq!(due(ErrorCause::Lasting, &[], 1000), None);
        assert_eq!(due(ErrorCause::Passing, &[], 100_000), None);
    }

    #[test]
    fn a_try_keeps_an_alert_back_only_until_its_outcome_is_seen_or_it_has_held_for_long() {
        let is_trying_at = |now: i64, ended_at: Option<i64>| {
            let mut cycle = samples::cycle("try", "a", CycleState::Holding);
            cycle.agent = "a".into();
            cycle.spec.rule = Some(Rule::AutoContinue);
            cycle.ended_at = ended_at.map(Time);
            let history = History {
                now: Time(now),
                cycles: vec![cycle],
                sweeps: Vec::new(),
            };
            is_trying(&history, &"a".into(), Time(now - 100))
        };
        assert!(is_trying_at(1000, None) && is_trying_at(1000, Some(950)));
        assert!(!is_trying_at(100_000, None) && !is_trying_at(1000, Some(800)));
    }

    #[test]
    fn a_limit_gets_one_try_after_the_agents_own_chance_and_none_after_a_cancel() {
        let limit = |resets_at: i64, after_reset| ErrorCause::UsageLimit {
            resets_at: Time(resets_at * 1000),
            after_reset,
        };
        assert_eq!(
            due(limit(5000, AfterReset::StaysIdle), &[900], 1000),
            Some(5060)
        );
        assert_eq!(
            due(limit(5000, AfterReset::Continues), &[], 1000),
            Some(5180)
        );
        assert_eq!(due(limit(5000, AfterReset::Cancelled), &[], 1000), None);
        assert_eq!(due(limit(800, AfterReset::StaysIdle), &[900], 1000), None);
    }
}
