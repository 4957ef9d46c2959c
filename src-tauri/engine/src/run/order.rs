//! Each agent's cycles run in the order in which they were armed, except as a pause needs.

use selfcycle_cycle::{AgentId, CommitState, CycleMode, Rule, Spec, Wait, When};
use selfcycle_store::journal::Cycle;

use crate::fleet::pause::Pause;

/// The cycle that must finish before `cycle` may begin. `open` is every open cycle, oldest first.
///
/// Whether a person's `now` or `proceed` lets a cycle go first is up to the state machine.
pub fn cycle_ahead<'a>(
    cycle: &Cycle,
    open: &'a [Cycle],
    pause: Option<&Pause>,
) -> Option<&'a Cycle> {
    let position = open.iter().position(|other| other.id == cycle.id)?;
    first_to_wait_for(&cycle.agent, &cycle.spec, &open[..position], pause)
}

/// Of the `earlier` open cycles, the first that a new cycle of this agent has to wait for.
pub fn first_to_wait_for<'a>(
    agent: &AgentId,
    spec: &Spec,
    earlier: &'a [Cycle],
    pause: Option<&Pause>,
) -> Option<&'a Cycle> {
    // The earlier cycles of an agent that has gone can do nothing until the agent is back.
    if spec.revives {
        return None;
    }
    let yields = |Cycle {
                      spec: other,
                      progress,
                      ..
                  }: &Cycle| {
        // A refresh can hold for hours, and with it whatever is behind it.
        let is_refresh = other.mode.restarts_agent() && !other.revives;
        let may_hold_for_hours = is_refresh || progress.waiting_for == Some(Wait::EarlierCycle);
        let goes_first = match spec.mode {
            CycleMode::Pause => {
                other.mode != CycleMode::Resume && (may_hold_for_hours || other.is_unattended())
            }
            CycleMode::Resume => other.mode != CycleMode::Pause && may_hold_for_hours,
            // Prompts that kept going first would fill the context.
            _ if other.rule == Some(Rule::FullContext) => {
                is_refresh && progress.waiting_for.is_some_and(|wait| !wait.is_passing())
            }
            // No person asked for a rule's refresh to come first.
            _ => is_refresh && other.rule.is_some(),
        };
        let is_parking = other.mode == CycleMode::Park;
        progress.has_not_begun() && (goes_first || is_parking || waits_for_resume(other, pause))
    };
    earlier
        .iter()
        .find(|other| other.agent == *agent && !yields(other))
}

/// An agent may not undo what a person has paused. `open` is the agent's open cycles.
pub fn is_paused_by_person(pause: Option<&Pause>, open: &[Cycle]) -> bool {
    let is_persons_pause =
        |cycle: &Cycle| cycle.spec.mode == CycleMode::Pause && !cycle.spec.is_unattended();
    pause.is_some_and(|pause| pause.is_persons) || open.iter().any(is_persons_pause)
}

/// Whether a cycle that has not begun must wait until its agent is resumed.
pub fn waits_for_resume(spec: &Spec, pause: Option<&Pause>) -> bool {
    let Some(pause) = pause.filter(|_| spec.may_start_work()) else {
        return false;
    };
    let was_overtaken = pause.armed_at > Some(spec.armed_at) && spec.when != When::Now;
    spec.is_unattended() || was_overtaken
}

/// The open cycles that a new cycle of this mode cancels. Of a pause and a resume, the later wins. The
/// rule for a full context gives way to anybody who frees the context in their own way.
pub fn cancelled_by<'a>(
    agent: &'a AgentId,
    mode: CycleMode,
    open: &'a [Cycle],
) -> impl Iterator<Item = &'a Cycle> {
    let is_cancelled = move |cycle: &Cycle| match mode {
        CycleMode::Pause | CycleMode::Resume => Some(cycle.spec.mode) == opposite_of(mode),
        CycleMode::Compact | CycleMode::Handoff => {
            cycle.spec.rule == Some(Rule::FullContext) && cycle.progress.has_not_begun()
        }
        CycleMode::Refresh | CycleMode::Send | CycleMode::Park => false,
    };
    open.iter().filter(move |cycle| {
        cycle.agent == *agent && cycle.commit_state == CommitState::Open && is_cancelled(cycle)
    })
}

pub fn opposite_of(mode: CycleMode) -> Option<CycleMode> {
    match mode {
        CycleMode::Pause => Some(CycleMode::Resume),
        CycleMode::Resume => Some(CycleMode::Pause),
        CycleMode::Refresh
        | CycleMode::Send
        | CycleMode::Compact
        | CycleMode::Park
        | CycleMode::Handoff => None,
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::{CycleState, Rule, Step, Time};
    use selfcycle_store::samples;

    use super::*;

    fn open(agents: &[&str]) -> Vec<Cycle> {
        agents
            .iter()
            .enumerate()
            .map(|(index, agent)| samples::cycle(&index.to_string(), agent, CycleState::Holding))
            .collect()
    }

    fn ahead_of_each(open: &[Cycle]) -> Vec<Option<&str>> {
        open.iter()
            .map(|cycle| Some(cycle_ahead(cycle, open, None)?.id.as_str()))
            .collect()
    }

    #[test]
    fn a_cycle_waits_for_the_earliest_of_its_own_agent() {
        assert_eq!(
            ahead_of_each(&open(&["api", "web", "api", "api"])),
            [None, None, Some("0"), Some("0")]
        );
    }

    #[test]
    fn a_rules_refresh_is_waited_for_only_once_it_acts() {
        let mut cycles = open(&["api", "api"]);
        cycles[0].spec.rule = Some(Rule::RefreshOutdated);
        assert_eq!(ahead_of_each(&cycles), [None, None]);
        cycles[0].progress.step = Step::Stopping;
        assert_eq!(ahead_of_each(&cycles), [None, Some("0")]);
    }

    #[test]
    fn a_pause_goes_before_an_agents_prompt_which_then_holds_up_nothing_of_a_persons() {
        let mut cycles = open(&["api", "api"]);
        cycles[0].spec.armed_by = Some(samples::armed_by_agent("web"));
        assert_eq!(ahead_of_each(&cycles), [None, Some("0")]);
        let pause = Pause {
            armed_at: Some(Time(0)),
            checkpoint: None,
            cut_off_work: false,
            is_persons: true,
        };
        assert!(cycle_ahead(&cycles[1], &cycles, Some(&pause)).is_none());
        let waits: Vec<_> = cycles
            .iter()
            .map(|cycle| waits_for_resume(&cycle.spec, Some(&pause)))
            .collect();
        assert_eq!(waits, [true, false]);
        cycles[1].spec.mode = CycleMode::Pause;
        assert_eq!(ahead_of_each(&cycles), [None, None]);
    }

    #[test]
    fn a_pause_passes_a_refresh_that_holds_and_waits_for_a_persons_send() {
        let mut cycles = open(&["api", "api"]);
        cycles[1].spec.mode = CycleMode::Pause;
        assert_eq!(ahead_of_each(&cycles), [None, None]);
        cycles[0].spec.mode = CycleMode::Send;
        assert_eq!(ahead_of_each(&cycles), [None, Some("0")]);
    }

    #[test]
    fn bringing_an_agent_back_waits_for_nothing() {
        let mut cycles = open(&["api", "api"]);
        cycles[1].spec.revives = true;
        assert_eq!(ahead_of_each(&cycles), [None, None]);
    }
}
