//! The rule `full_context`: whether to compact an agent or hand it off. A pure function.

use std::time::Duration;

use selfcycle_cycle::{AgentId, CommitState, CycleId, CycleMode, CycleState, Rule, Time};
use selfcycle_store::journal::Cycle;
use selfcycle_system::config::{FullContext, RulesTable};

use super::policy::History;

/// A person's abort or a failure stands for this long, and until the agent has taken another turn.
const RETRY_AFTER: Duration = Duration::from_hours(1);

/// A live agent's context, as one snapshot shows it.
pub struct Context {
    pub agent: AgentId,
    pub seen_at: Time,
    pub tokens: u64,
    pub window: u64,
    /// When the agent began what it is doing.
    pub activity_since: Option<Time>,
    /// The agent is exempt, is paused or has stopped on an API error.
    pub is_left_alone: bool,
    pub can_restart: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Leave,
    Arm(CycleMode),
    /// The context has been freed some other way while this cycle of the rule waited.
    Abort(CycleId),
}

/// `tokens_at_start` is asked only when it matters, since it reads the transcript.
pub fn judge(
    history: &History,
    rules: &RulesTable,
    context: &Context,
    tokens_at_start: impl FnOnce() -> Option<u64>,
) -> Verdict {
    let full_at = rules.full_at(context.window);
    let frees_context =
        |cycle: &&Cycle| matches!(cycle.spec.mode, CycleMode::Compact | CycleMode::Handoff);
    let cycles = history.cycles_of(&context.agent).filter(frees_context);
    let latest = cycles.max_by_key(|cycle| (cycle.is_open(), cycle.spec.armed_at));
    let is_ours = |cycle: &Cycle| cycle.spec.rule == Some(Rule::FullContext);
    if context.tokens < full_at {
        let needless = latest.filter(|cycle| {
            is_ours(cycle)
                && cycle.is_open()
                && cycle.progress.has_not_begun()
                && cycle.spec.armed_at < context.seen_at
        });
        return needless.map_or(Verdict::Leave, |cycle| Verdict::Abort(cycle.id.clone()));
    }
    let is_in_the_way = |cycle: &Cycle| {
        let Some(ended_at) = cycle.ended_at else {
            return true;
        };
        let has_worked_since = context.activity_since > Some(ended_at);
        let is_recent = history.now.since(ended_at) < RETRY_AFTER;
        let goes_back = cycle
            .spec
            .handoff
            .as_ref()
            .is_some_and(|handoff| handoff.goes_back);
        let was_stopped = match cycle.state {
            CycleState::Aborted => cycle.commit_state == CommitState::Aborted,
            state => state != CycleState::Done,
        };
        let stands =
            (goes_back || (is_ours(cycle) && was_stopped)) && (is_recent || !has_worked_since);
        // A summary may be over the share too, and compacting that again would free nothing.
        let was_just_compacted =
            cycle.spec.mode == CycleMode::Compact && !cycle.spec.has_prompt && !has_worked_since;
        ended_at >= context.seen_at || stands || was_just_compacted
    };
    if rules.full_context == FullContext::Off
        || context.is_left_alone
        || latest.is_some_and(is_in_the_way)
    {
        return Verdict::Leave;
    }
    // A conversation that was full from its first reply on would be handed off for ever.
    let hands_off = rules.full_context == FullContext::Handoff
        && context.can_restart
        && tokens_at_start().is_some_and(|tokens| tokens < full_at);
    Verdict::Arm(if hands_off {
        CycleMode::Handoff
    } else {
        CycleMode::Compact
    })
}

#[cfg(test)]
mod tests {
    use selfcycle_store::samples;

    use super::*;

    const HOUR: i64 = 3_600_000;

    fn full() -> Context {
        Context {
            agent: "a".into(),
            seen_at: Time(10 * HOUR),
            tokens: 750,
            window: 1000,
            activity_since: Some(Time(9 * HOUR)),
            is_left_alone: false,
            can_restart: true,
        }
    }

    fn earlier_try(state: CycleState, ended_at: Option<i64>) -> Cycle {
        let mut cycle = samples::cycle("try", "a", state);
        cycle.agent = "a".into();
        cycle.spec.mode = CycleMode::Handoff;
        cycle.spec.rule = Some(Rule::FullContext);
        cycle.spec.armed_at = Time(0);
        if state == CycleState::Aborted {
            cycle.commit_state = CommitState::Aborted;
        }
        Cycle {
            ended_at: ended_at.map(Time),
            ..cycle
        }
    }

    fn verdict(context: Context, at_start: u64, cycles: Vec<Cycle>) -> Verdict {
        let mut rules = RulesTable::default();
        rules.full_context = FullContext::Handoff;
        let history = History {
            now: context.seen_at,
            cycles,
            sweeps: Vec::new(),
        };
        judge(&history, &rules, &context, || Some(at_start))
    }

    #[test]
    fn it_fires_at_the_share_and_compacts_where_a_handoff_cannot_help() {
        assert_eq!(
            verdict(
                Context {
                    tokens: 749,
                    ..full()
                },
                10,
                vec![]
            ),
            Verdict::Leave
        );
        assert_eq!(
            verdict(
                Context {
                    is_left_alone: true,
                    ..full()
                },
                10,
                vec![]
            ),
            Verdict::Leave
        );
        assert_eq!(
            verdict(full(), 10, vec![]),
            Verdict::Arm(CycleMode::Handoff)
        );
        assert_eq!(
            verdict(full(), 750, vec![]),
            Verdict::Arm(CycleMode::Compact)
        );
        assert_eq!(
            verdict(
                Context {
                    can_restart: false,
                    ..full()
                },
                10,
                vec![]
            ),
            Verdict::Arm(CycleMode::Compact)
        );
    }

    #[test]
    fn a_stale_snapshot_or_a_recent_failure_arms_nothing() {
        use CycleState::{Aborted, Done, Failed, Holding};
        let fires = |state, ended_at| {
            verdict(full(), 10, vec![earlier_try(state, ended_at)]) != Verdict::Leave
        };
        assert!(
            !fires(Holding, None)
                && !fires(Done, Some(10 * HOUR))
                && fires(Done, Some(10 * HOUR - 1))
        );
        assert!(
            !fires(Aborted, Some(9 * HOUR + 1))
                && !fires(Failed, Some(9 * HOUR))
                && fires(Failed, Some(8 * HOUR))
        );
    }

    #[test]
    fn a_cycle_that_waits_is_called_off_once_the_context_is_free() {
        let waiting = vec![earlier_try(CycleState::Holding, None)];
        assert_eq!(
            verdict(
                Context {
                    tokens: 10,
                    ..full()
                },
                10,
                waiting
            ),
            Verdict::Abort("try".into())
        );
    }
}
