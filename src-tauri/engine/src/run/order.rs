//! Each agent's cycles run in the order in which they were armed.

use selfcycle_cycle::{AgentId, CycleMode, CycleState, Wait};
use selfcycle_store::journal::Cycle;

/// The cycle that must finish before `cycle` may begin. `open` is every open cycle, oldest first.
///
/// Whether a person's `now` or `proceed` lets a cycle go first is up to the state machine.
pub fn cycle_ahead<'a>(cycle: &Cycle, open: &'a [Cycle]) -> Option<&'a Cycle> {
    // The earlier cycles of an agent that has gone can do nothing until the agent is back.
    if cycle.spec.revives {
        return None;
    }
    let position = open.iter().position(|other| other.id == cycle.id)?;
    first_to_wait_for(&cycle.agent, &open[..position])
}

/// Of the `earlier` open cycles, the first that a new cycle of this agent has to wait for.
pub fn first_to_wait_for<'a>(agent: &AgentId, earlier: &'a [Cycle]) -> Option<&'a Cycle> {
    // A rule's refresh can hold for hours, and no person asked for it to come first.
    let yields = |cycle: &Cycle| {
        cycle.spec.rule.is_some() && !cycle.spec.revives && cycle.progress.has_not_begun()
    };
    earlier
        .iter()
        .filter(|cycle| cycle.agent == *agent && !yields(cycle))
        // The resume that such a cycle waits for must get past it.
        .find(|cycle| cycle.progress.waiting_for != Some(Wait::Resume))
}

/// Whether a pause that was armed after `cycle` has gone first. `history` is the agent's own cycles.
pub fn was_overtaken_by_pause(cycle: &Cycle, history: &[Cycle]) -> bool {
    history.iter().any(|other| {
        other.spec.mode == CycleMode::Pause
            && other.state == CycleState::Done
            && other.spec.armed_at > cycle.spec.armed_at
    })
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::{CycleState, Rule, Step};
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
            .map(|cycle| Some(cycle_ahead(cycle, open)?.id.as_str()))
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
    fn bringing_an_agent_back_waits_for_nothing() {
        let mut cycles = open(&["api", "api"]);
        cycles[1].spec.revives = true;
        assert_eq!(ahead_of_each(&cycles), [None, None]);
    }
}
