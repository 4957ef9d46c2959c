//! Whether an agent is paused.
//!
//! Nothing stores that. It follows from the conversation's pause and resume cycles, and from its
//! transcript. So a pause outlasts a restart and a reboot, and a pause that was asked for by hand
//! counts too.

use selfcycle_agent::Binding;
use selfcycle_agent::checkpoint::{Checkpoint, RestingPoint};
use selfcycle_cycle::{CommitState, CycleMode, CycleState, Time};
use selfcycle_store::journal::{Cycle, Journal};

use crate::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Pause {
    /// When the pause cycle was armed. `None` if the agent was asked by hand.
    pub armed_at: Option<Time>,
    pub checkpoint: Option<Checkpoint>,
    /// The agent was stopped in the middle of its work, by a crash, a reboot or an API error.
    pub cut_off_work: bool,
    /// A person asked for the pause, and not only an agent.
    pub is_persons: bool,
}

pub async fn of(journal: &Journal, binding: &Binding) -> Result<Option<Pause>> {
    let cycles = journal.pauses_and_resumes(&binding.session_id).await?;
    Ok(current(&cycles, resting_point(binding)))
}

pub fn resting_point(binding: &Binding) -> RestingPoint {
    binding
        .transcript()
        .map(|transcript| RestingPoint::of(&*transcript))
        .unwrap_or_default()
}

/// `cycles` are the conversation's pauses and resumes, newest first.
pub fn current(cycles: &[Cycle], resting_point: RestingPoint) -> Option<Pause> {
    let latest = cycles.iter().find(|cycle| has_taken_effect(cycle));
    // The transcript may not show yet that the checkpoint is consumed.
    if latest.is_some_and(|cycle| cycle.spec.mode == CycleMode::Resume && cycle.is_open()) {
        return None;
    }
    let still_holds = |cycle: &&Cycle| {
        let has_worked_since = !cycle.is_open() && resting_point.worked_at > cycle.ended_at;
        cycle.spec.mode == CycleMode::Pause && !has_worked_since
    };
    // An agent can be paused again while it is paused.
    let pauses: Vec<_> = cycles
        .iter()
        .filter(|cycle| has_taken_effect(cycle))
        .take_while(still_holds)
        .collect();
    if pauses.is_empty() && resting_point.checkpoint.is_none() {
        return None;
    }
    Some(Pause {
        armed_at: pauses.first().map(|cycle| cycle.spec.armed_at),
        checkpoint: resting_point.checkpoint,
        cut_off_work: pauses.iter().any(|cycle| cycle.state != CycleState::Done),
        is_persons: pauses.is_empty() || pauses.iter().any(|cycle| !cycle.spec.is_unattended()),
    })
}

fn has_taken_effect(cycle: &Cycle) -> bool {
    match cycle.state {
        CycleState::Done | CycleState::Unanswered => true,
        CycleState::Failed => cycle.progress.lost_before_pause,
        CycleState::Aborted => false,
        CycleState::Holding | CycleState::Running | CycleState::NeedsPerson => {
            cycle.commit_state == CommitState::Committed
        }
    }
}

#[cfg(test)]
mod tests {
    use CycleMode::{Pause as Pausing, Resume};
    use CycleState::{Done, Failed, Holding, Running, Unanswered};
    use selfcycle_store::samples;

    use super::*;

    /// It ends at the time 200, if it has ended.
    fn cycle(mode: CycleMode, state: CycleState) -> Cycle {
        Cycle {
            spec: samples::spec(mode),
            ..samples::cycle("c", "api", state)
        }
    }

    fn worked_at(time: i64) -> RestingPoint {
        RestingPoint {
            checkpoint: None,
            worked_at: Some(Time(time)),
        }
    }

    #[test]
    fn a_pause_lasts_until_a_resume_or_later_work() {
        let pause = || cycle(Pausing, Done);
        assert!(current(&[pause()], worked_at(199)).is_some());
        assert!(current(&[pause()], worked_at(201)).is_none());
        assert!(current(&[cycle(Resume, Holding), pause()], worked_at(0)).is_some());
        assert!(current(&[cycle(Resume, Failed), pause()], worked_at(0)).is_some());
        assert!(current(&[cycle(Resume, Done), pause()], worked_at(0)).is_none());
        assert!(current(&[cycle(Pausing, Holding)], worked_at(0)).is_none());
    }

    #[test]
    fn a_checkpoint_pauses_an_agent_until_its_resume_has_committed() {
        let checkpoint = Checkpoint {
            id: "1".into(),
            at: None,
            text: String::new(),
        };
        let resting = || RestingPoint {
            checkpoint: Some(checkpoint.clone()),
            worked_at: None,
        };
        let mut resume = cycle(Resume, Running);
        assert!(current(&[resume.clone()], resting()).is_some());
        resume.commit_state = CommitState::Committed;
        assert!(current(&[resume], resting()).is_none());
    }

    #[test]
    fn an_agent_that_was_stopped_before_it_had_paused_has_work_to_go_back_to() {
        let cut_off = |cycle| current(&[cycle], worked_at(0)).map(|pause| pause.cut_off_work);
        let mut lost = cycle(Pausing, Failed);
        assert_eq!(cut_off(lost.clone()), None);
        lost.progress.lost_before_pause = true;
        assert_eq!(cut_off(lost), Some(true));
        assert_eq!(cut_off(cycle(Pausing, Unanswered)), Some(true));
        assert_eq!(cut_off(cycle(Pausing, Done)), Some(false));
        let paused_again = [cycle(Pausing, Done), cycle(Pausing, Unanswered)];
        assert!(current(&paused_again, worked_at(0)).unwrap().cut_off_work);
    }
}
