//! Agents that are between two processes when a sweep chooses. A snapshot shows their panes as empty.

use selfcycle_store::journal::Member;

use super::{Choice, Situation, SweepRequest, Verdict};
use crate::run::order;

/// A pause or a resume is armed once the agent is back. Any other sweep skips the agent.
pub(super) fn add_choices(
    choices: &mut Vec<Choice>,
    request: &SweepRequest,
    situation: &Situation<'_>,
) {
    for cycle in situation
        .open_cycles
        .iter()
        .filter(|cycle| cycle.is_restarting())
    {
        let entry = situation
            .snapshot
            .panes
            .iter()
            .find(|entry| entry.pane.address == cycle.address);
        let Some(entry) = entry.filter(|entry| {
            entry
                .agent
                .as_ref()
                .is_none_or(|agent| agent.binding.is_none())
        }) else {
            continue;
        };
        let pane = &entry.pane;
        let is_left_out = request.except.iter().any(|id| pane.answers_to(id));
        let goes = order::opposite_of(request.kind.mode()).is_some() && !is_left_out;
        let why = "it is being restarted".to_owned();
        let member = Member {
            agent: Some(cycle.agent.clone()),
            pane: Some((pane.id.clone(), pane.address.clone())),
            session_id: cycle.binding.session_id.clone(),
            name: cycle.name.clone(),
            why: why.clone(),
            outdated: Vec::new(),
            is_caller: false,
            passed_over: None,
            has_new_pane: false,
        };
        choices.retain(|choice| choice.id != pane.id);
        choices.push(Choice {
            id: pane.id.clone(),
            agent_id: member.agent.clone(),
            pane: Some(pane.id.clone()),
            name: member.name.clone(),
            verdict: if goes {
                Verdict::Goes
            } else {
                Verdict::Skipped
            },
            why,
            losses: Vec::new(),
            is_caller: false,
            member: goes.then_some(member),
        });
    }
}
