//! A sweep as people and programs see it. It is all derived from its cycles.

use selfcycle_cycle::CycleState;
use selfcycle_store::journal::{self, Cycle, Member, Sweep, SweepKind};
use serde::Serialize;
use ts_rs::TS;

use crate::{Engine, Result};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct SweepSummary {
    pub id: String,
    pub kind: SweepKind,
    pub rule: Option<String>,
    /// `done` only if every pane ended well.
    pub state: CycleState,
    pub reason: String,
    /// The cycle whose failure stopped it.
    pub stopped_by: Option<String>,
    /// How many panes have ended, and how many of those well.
    pub ended: usize,
    pub done: usize,
    pub panes: Vec<SweptPane>,
    pub armed_at: i64,
    pub ended_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct SweptPane {
    pub pane: Option<String>,
    pub key: String,
    pub name: String,
    /// Why the sweep is for it.
    pub why: String,
    pub cycle: Option<String>,
    /// Null until its turn has come.
    pub state: Option<CycleState>,
    pub reason: String,
}

fn cycle_of<'a>(member: &Member, cycles: &'a [Cycle]) -> Option<&'a Cycle> {
    cycles.iter().find(|cycle| {
        member
            .pane
            .as_ref()
            .is_some_and(|(_, address)| cycle.address == *address)
    })
}

impl SweepSummary {
    pub(super) fn new(sweep: &Sweep, cycles: &[Cycle]) -> SweepSummary {
        let trial = journal::failed_trial(cycles);
        let called_off = trial
            .map(|_| "not touched, since a restart failed")
            .or(sweep.aborted.then_some("not touched"));
        let panes: Vec<_> = sweep
            .members
            .iter()
            .map(|member| SweptPane::new(member, cycle_of(member, cycles), called_off))
            .collect();
        let count = |states: &[CycleState]| {
            panes
                .iter()
                .filter(|pane| pane.state.is_some_and(|it| states.contains(&it)))
                .count()
        };
        let (done, aborted, failed) = (
            count(&[CycleState::Done]),
            count(&[CycleState::Aborted]),
            count(&[CycleState::Failed, CycleState::Unanswered]),
        );
        let (ended, needing) = (done + aborted + failed, count(&[CycleState::NeedsPerson]));
        let counts = [
            (failed, "failed"),
            (aborted, "not touched"),
            (needing, "waiting for a person"),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0);
        let counts: String = counts
            .map(|(count, words)| format!(", {count} {words}"))
            .collect();
        let stopped = trial.map(|cycle| {
            format!(
                "; it stopped because {} failed first: {}",
                cycle.binding.folder_name(),
                cycle.reason
            )
        });
        SweepSummary {
            id: sweep.id.clone(),
            kind: sweep.kind,
            rule: sweep.rule.clone(),
            state: match sweep.ended_at {
                None => CycleState::Running,
                Some(_) if done == panes.len() => CycleState::Done,
                Some(_) if failed == 0 => CycleState::Aborted,
                Some(_) => CycleState::Failed,
            },
            reason: format!(
                "{done} of {} done{counts}{}",
                panes.len(),
                stopped.unwrap_or_default()
            ),
            stopped_by: trial.map(|cycle| cycle.id.clone()),
            ended,
            done,
            panes,
            armed_at: sweep.armed_at.0,
            ended_at: sweep.ended_at.map(|at| at.0),
        }
    }
}

impl SweptPane {
    fn new(member: &Member, cycle: Option<&Cycle>, called_off: Option<&str>) -> SweptPane {
        let untouched =
            |cycle: &Cycle| cycle.state == CycleState::Aborted && cycle.progress.untouched();
        let (state, reason) = match (cycle, &member.passed_over, called_off) {
            (Some(cycle), _, Some(why)) if untouched(cycle) => {
                (Some(CycleState::Aborted), why.into())
            }
            (Some(cycle), ..) => (Some(cycle.state), cycle.reason.clone()),
            (None, Some((why, well)), _) => (
                Some(if *well {
                    CycleState::Done
                } else {
                    CycleState::Failed
                }),
                why.clone(),
            ),
            (None, None, Some(why)) => (Some(CycleState::Aborted), why.into()),
            (None, None, None) if member.drives => {
                (None, "it goes last, since it drives the sweep".into())
            }
            (None, None, None) => (None, "waiting for its turn".into()),
        };
        SweptPane {
            pane: member.pane.as_ref().map(|(id, _)| id.clone()),
            key: member
                .pane
                .as_ref()
                .map_or(member.session_id.clone(), |(_, address)| {
                    address.file_name()
                }),
            name: member.name.clone(),
            why: member.why.clone(),
            cycle: cycle.map(|cycle| cycle.id.clone()),
            state,
            reason,
        }
    }
}

impl Engine {
    /// The newest `most` and every open one, newest first.
    pub async fn sweeps(&self, most: u32) -> Result<Vec<SweepSummary>> {
        let mut summaries = Vec::new();
        for sweep in self.journal.recent_sweeps(most).await? {
            summaries.push(SweepSummary::new(
                &sweep,
                &self.journal.cycles_of_sweep(&sweep.id).await?,
            ));
        }
        Ok(summaries)
    }

    pub async fn sweep_summary(&self, id: &str) -> Result<Option<SweepSummary>> {
        let Some(sweep) = self.journal.sweep(id).await? else {
            return Ok(None);
        };
        Ok(Some(SweepSummary::new(
            &sweep,
            &self.journal.cycles_of_sweep(id).await?,
        )))
    }
}
