//! A sweep over several machines. Each machine runs a sweep of its own, and we remember which belong together.

use std::fs::File;
use std::time::Duration;

use selfcycle_cycle::{CycleState, SweepId};
use selfcycle_store::journal::SweepKind;
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{Doing, files, lock};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Result;
use crate::run::sweep_report::{SweepSummary, SweptPane};

const FILE: &str = "sweeps.json";
const MOST_KEPT: usize = 100;
const LOCK_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub struct JointSweep {
    pub id: SweepId,
    pub kind: SweepKind,
    pub armed_at: i64,
    /// Each machine's sweep. The id of a host's sweep has that host's prefix.
    pub parts: Vec<SweepId>,
    /// Each machine on which no sweep could start, and why.
    pub missed: Vec<(String, String)>,
    /// Those of the `missed` machines on which a sweep may have started all the same.
    pub uncertain: Vec<String>,
}

impl JointSweep {
    /// Oldest first.
    fn all(paths: &Paths) -> Vec<JointSweep> {
        let text = std::fs::read(paths.hosts().join(FILE)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    pub fn find(paths: &Paths, id: &str) -> Option<JointSweep> {
        JointSweep::all(paths)
            .into_iter()
            .find(|joint| joint.id.as_str() == id)
    }

    pub async fn save(&self, paths: &Paths) -> Result<()> {
        let folder = paths.hosts();
        paths::create_private(&folder)?;
        let writing = || format!("write {}", folder.join(FILE).display());
        let lock = File::create(folder.join("sweeps.lock")).doing(writing)?;
        lock::wait_for(&lock, LOCK_LIMIT).await.doing(writing)?;
        let mut all = JointSweep::all(paths);
        all.push(self.clone());
        let kept = json!(all[all.len().saturating_sub(MOST_KEPT)..]).to_string();
        Ok(files::replace(&folder.join(FILE), kept.as_bytes(), None).doing(writing)?)
    }

    /// One report. `unknown` has each part that cannot be read now, and why. Such a part may still be running.
    pub fn summary(&self, parts: Vec<SweepSummary>, unknown: &[(SweepId, String)]) -> SweepSummary {
        let row = |name: &str, state, reason: &str| SweptPane {
            pane: None,
            key: name.into(),
            name: name.into(),
            why: String::new(),
            cycle: None,
            state,
            reason: reason.into(),
        };
        let mut panes: Vec<_> = parts.iter().flat_map(|part| part.panes.clone()).collect();
        let count = |wanted: &[CycleState]| {
            panes
                .iter()
                .filter(|pane| pane.state.is_some_and(|state| wanted.contains(&state)))
                .count()
        };
        let done = count(&[CycleState::Done]);
        let failed = count(&[CycleState::Failed, CycleState::Unanswered]);
        let aborted = count(&[CycleState::Aborted]);
        let mut reason = format!("{done} of {} done", panes.len());
        for (count, words) in [
            (failed, "failed"),
            (aborted, "not touched"),
            (count(&[CycleState::NeedsPerson]), "waiting for a person"),
        ] {
            if count > 0 {
                reason += &format!(", {count} {words}");
            }
        }
        for (machine, why) in &self.missed {
            reason += &format!("; it missed {machine}");
            panes.push(row(machine, Some(CycleState::Failed), why));
        }
        for (part, why) in unknown {
            reason += &format!("; no news of {part}");
            panes.push(row(part.as_str(), None, why));
        }

        let is_over = unknown.is_empty() && parts.iter().all(|part| part.ended_at.is_some());
        let state = if !is_over {
            CycleState::Running
        } else if failed > 0 || !self.missed.is_empty() {
            CycleState::Failed
        } else if parts.iter().all(|part| part.state == CycleState::Done) {
            CycleState::Done
        } else {
            CycleState::Aborted
        };
        SweepSummary {
            id: self.id.clone(),
            kind: self.kind,
            rule: None,
            armed_by: parts.first().and_then(|part| part.armed_by.clone()),
            state,
            reason,
            stopped_by: parts.iter().find_map(|part| part.stopped_by.clone()),
            ended: done + failed + aborted + self.missed.len(),
            done,
            panes,
            armed_at: self.armed_at,
            ended_at: parts
                .iter()
                .filter_map(|part| part.ended_at)
                .max()
                .filter(|_| is_over),
            skipped: parts.into_iter().flat_map(|part| part.skipped).collect(),
        }
    }
}

/// Replaces the parts of each joint sweep with one summary, if all of its parts are here. Newest first.
pub fn join_parts(paths: &Paths, mut sweeps: Vec<SweepSummary>) -> Vec<SweepSummary> {
    for joint in JointSweep::all(paths) {
        if joint
            .parts
            .iter()
            .all(|id| sweeps.iter().any(|sweep| sweep.id == *id))
        {
            let parts = sweeps
                .extract_if(.., |sweep| joint.parts.contains(&sweep.id))
                .collect();
            sweeps.push(joint.summary(parts, &[]));
        }
    }
    sweeps.sort_by_key(|sweep| std::cmp::Reverse(sweep.armed_at));
    sweeps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(id: &str, state: CycleState) -> SweepSummary {
        let summary = json!({
            "id": id, "kind": "refresh", "state": state, "reason": "", "ended": 1, "done": 1, "skipped": [],
            "armed_at": 1, "ended_at": state.is_final().then_some(2),
            "panes": [{ "key": id, "name": id, "why": "", "state": state, "reason": "" }],
        });
        serde_json::from_value(summary).unwrap()
    }

    #[test]
    fn a_joint_sweep_is_done_only_if_every_machine_is_known_to_be_done() {
        use CycleState::{Aborted, Done, Failed, Running};
        let mut joint = JointSweep {
            id: "j".into(),
            kind: SweepKind::Refresh,
            armed_at: 1,
            parts: Vec::new(),
            uncertain: Vec::new(),
            missed: Vec::new(),
        };
        for (other, whole) in [
            (Done, Done),
            (Running, Running),
            (Aborted, Aborted),
            (Failed, Failed),
        ] {
            assert_eq!(
                joint
                    .summary(vec![part("a", Done), part("box/b", other)], &[])
                    .state,
                whole
            );
        }
        let unknown = [("box/b".into(), "box is unreachable".into())];
        let summary = joint.summary(vec![part("a", Done)], &unknown);
        assert_eq!((summary.state, summary.ended_at), (Running, None));

        joint
            .missed
            .push(("box".into(), "box is unreachable".into()));
        let summary = joint.summary(vec![part("a", Done)], &[]);
        assert_eq!(
            (summary.state, summary.reason.as_str()),
            (Failed, "1 of 1 done; it missed box")
        );
    }
}
