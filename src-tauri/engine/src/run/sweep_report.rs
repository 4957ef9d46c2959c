//! A sweep as people and programs see it. Everything is derived from the sweep's cycles.

use selfcycle_cycle::{AgentId, ArmedBy, CycleId, CycleState, Rule, SweepId};
use selfcycle_store::journal::{Cycle, Journal, Member, SkippedAgent, Sweep, SweepKind};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::sweep_slots;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct SweepSummary {
    pub id: SweepId,
    pub kind: SweepKind,
    pub rule: Option<Rule>,
    /// Null for a sweep from a release that did not record this.
    pub armed_by: Option<ArmedBy>,
    /// `done` only if every agent ended well.
    pub state: CycleState,
    pub reason: String,
    /// The cycle whose failure stopped the sweep.
    pub stopped_by: Option<CycleId>,
    /// How many agents the sweep has finished with.
    pub ended: usize,
    /// How many of those agents ended well.
    pub done: usize,
    pub panes: Vec<SweptPane>,
    /// The other agents that were asked for.
    pub skipped: Vec<SkippedAgent>,
    pub armed_at: i64,
    pub ended_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct SweptPane {
    pub pane: Option<String>,
    pub key: String,
    pub name: String,
    /// Why the sweep is for this agent.
    pub why: String,
    pub cycle: Option<CycleId>,
    /// Null until the sweep has got to this agent.
    pub state: Option<CycleState>,
    pub reason: String,
}

/// The newest `most` sweeps and every open sweep, newest first.
pub async fn recent(journal: &Journal, most: u32) -> Result<Vec<SweepSummary>> {
    let mut summaries = Vec::new();
    for sweep in journal.recent_sweeps(most).await? {
        summaries.push(SweepSummary::new(
            &sweep,
            &journal.cycles_of_sweep(&sweep.id).await?,
        ));
    }
    Ok(summaries)
}

pub async fn find(journal: &Journal, id: &SweepId) -> Result<Option<SweepSummary>> {
    let Some(sweep) = journal.sweep(id).await? else {
        return Ok(None);
    };
    Ok(Some(SweepSummary::new(
        &sweep,
        &journal.cycles_of_sweep(id).await?,
    )))
}

/// Each open sweep that `is_of_interest`, with the agents for which it has yet to arm a cycle.
pub(crate) async fn still_to_arm(
    journal: &Journal,
    is_of_interest: impl Fn(&Sweep) -> bool,
) -> Result<Vec<(Sweep, Vec<AgentId>)>> {
    let mut sweeps = Vec::new();
    for sweep in journal
        .open_sweeps()
        .await?
        .into_iter()
        .filter(is_of_interest)
    {
        let summary = SweepSummary::new(&sweep, &journal.cycles_of_sweep(&sweep.id).await?);
        let members = sweep.members.iter().zip(summary.panes);
        let unarmed = members.filter(|(_, pane)| pane.state.is_none());
        let agents = unarmed
            .filter_map(|(member, _)| member.agent.clone())
            .collect();
        sweeps.push((sweep, agents));
    }
    Ok(sweeps)
}

/// An open sweep that `is_of_interest`, and that has yet to arm a cycle for the agent.
pub(crate) async fn coming_for(
    journal: &Journal,
    agent: &AgentId,
    is_of_interest: impl Fn(&Sweep) -> bool,
) -> Result<Option<Sweep>> {
    let mut sweeps = still_to_arm(journal, is_of_interest).await?.into_iter();
    let found = sweeps.find(|(_, agents)| agents.contains(agent));
    Ok(found.map(|(sweep, _)| sweep))
}

pub(crate) fn is_cycle_of(member: &Member, cycle: &Cycle) -> bool {
    // A multiplexer that swaps panes changes the cycle's address, but not its agent.
    match &member.agent {
        Some(agent) => cycle.agent == *agent,
        None => member
            .pane
            .as_ref()
            .is_some_and(|(_, address)| cycle.address == *address),
    }
}

impl SweepSummary {
    pub(crate) fn new(sweep: &Sweep, cycles: &[Cycle]) -> SweepSummary {
        let fatal = sweep_slots::fatal_restart(cycles);
        let called_off = if fatal.is_some() {
            Some("not touched, since a restart failed")
        } else if sweep.aborted {
            Some("not touched")
        } else {
            None
        };
        let swept = |member| {
            let cycle = cycles.iter().find(|cycle| is_cycle_of(member, cycle));
            SweptPane::new(member, cycle, called_off)
        };
        let panes: Vec<_> = sweep.members.iter().map(swept).collect();

        let count = |state| {
            panes
                .iter()
                .filter(|pane| pane.state == Some(state))
                .count()
        };
        let done = count(CycleState::Done);
        let aborted = count(CycleState::Aborted);
        let failed = count(CycleState::Failed) + count(CycleState::Unanswered);
        let mut reason = format!("{done} of {} done", panes.len());
        for (count, words) in [
            (failed, "failed"),
            (aborted, "not touched"),
            (count(CycleState::NeedsPerson), "waiting for a person"),
        ] {
            if count > 0 {
                reason += &format!(", {count} {words}");
            }
        }
        if let Some(cycle) = fatal {
            reason += &format!(
                "; it stopped because {} failed first: {}",
                cycle.name, cycle.reason
            );
        }
        SweepSummary {
            id: sweep.id.clone(),
            kind: sweep.kind,
            rule: sweep.rule,
            armed_by: sweep
                .armed_by
                .clone()
                .or(sweep.rule.map(|rule| ArmedBy::Rule { rule })),
            skipped: sweep.skipped.clone(),
            state: match sweep.ended_at {
                None => CycleState::Running,
                Some(_) if done == panes.len() => CycleState::Done,
                Some(_) if failed == 0 => CycleState::Aborted,
                Some(_) => CycleState::Failed,
            },
            reason,
            stopped_by: fatal.map(|cycle| cycle.id.clone()),
            ended: done + aborted + failed,
            done,
            panes,
            armed_at: sweep.armed_at.0,
            ended_at: sweep.ended_at.map(|at| at.0),
        }
    }
}

impl SweptPane {
    /// `called_off` is the reason to give for the agents that a stopped sweep leaves alone.
    fn new(member: &Member, cycle: Option<&Cycle>, called_off: Option<&str>) -> SweptPane {
        let was_spared =
            |cycle: &Cycle| cycle.state == CycleState::Aborted && cycle.progress.has_not_begun();
        let (state, reason) = match (cycle, &member.passed_over, called_off) {
            (Some(cycle), _, Some(why)) if was_spared(cycle) => (Some(CycleState::Aborted), why),
            (Some(cycle), ..) => (Some(cycle.state), cycle.reason.as_str()),
            (None, Some(passed), _) if passed.is_ok => {
                (Some(CycleState::Done), passed.reason.as_str())
            }
            (None, Some(passed), _) => (Some(CycleState::Failed), passed.reason.as_str()),
            (None, None, Some(why)) => (Some(CycleState::Aborted), why),
            (None, None, None) if member.is_caller => {
                (None, "it goes last, since it drives the sweep")
            }
            (None, None, None) => (None, "waiting for its turn"),
        };
        SweptPane {
            pane: member.pane.as_ref().map(|(id, _)| id.clone()),
            key: match &member.pane {
                Some((_, address)) => address.handle().key(),
                None => member.session_id.to_string(),
            },
            name: member.name.clone(),
            why: member.why.clone(),
            cycle: cycle.map(|cycle| cycle.id.clone()),
            state,
            reason: reason.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use CycleState::{Aborted, Done, Failed, NeedsPerson, Running};
    use selfcycle_cycle::{Step, Time};
    use selfcycle_store::journal::PassedOver;
    use selfcycle_store::samples;

    use super::*;
    use crate::run::sweep_slots::tests::restarted;

    fn report(change: impl FnOnce(&mut Sweep), cycles: &[Cycle]) -> (CycleState, String) {
        let mut sweep =
            samples::sweep("s1", vec![samples::member("a", 0), samples::member("b", 1)]);
        sweep.ended_at = Some(Time(300));
        change(&mut sweep);
        let summary = SweepSummary::new(&sweep, cycles);
        (summary.state, summary.reason)
    }

    #[test]
    fn a_sweep_is_done_only_if_every_agent_ended_well() {
        let first = [restarted("a", Done, Step::Proving)];
        let pass_over =
            |passed_over| |sweep: &mut Sweep| sweep.members[1].passed_over = Some(passed_over);
        assert_eq!(
            report(pass_over(PassedOver::not_needed("back")), &first),
            (Done, "2 of 2 done".into())
        );
        assert_eq!(
            report(pass_over(PassedOver::failed("refused")), &first),
            (Failed, "1 of 2 done, 1 failed".into())
        );
        assert_eq!(
            report(|sweep| sweep.aborted = true, &first),
            (Aborted, "1 of 2 done, 1 not touched".into())
        );
    }

    #[test]
    fn the_report_names_what_stops_the_sweep_or_holds_it_up() {
        assert_eq!(
            report(|_| {}, &[restarted("a", Failed, Step::Starting)]).1,
            "0 of 2 done, 1 failed, 1 not touched; it stopped because a failed first: the reason"
        );
        assert_eq!(
            report(
                |sweep| sweep.ended_at = None,
                &[restarted("a", NeedsPerson, Step::Starting)]
            ),
            (Running, "0 of 2 done, 1 waiting for a person".into())
        );
    }
}
