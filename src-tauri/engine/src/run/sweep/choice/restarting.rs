//! Agents that are between two processes when a sweep chooses. A snapshot shows their panes as empty.

use selfcycle_store::journal::{Member, PassedOver, SweepKind};

use super::{Choice, Pick, Situation, SweepRequest, Verdict};
use crate::run::order;

/// A pause, a resume or a send is armed once the agent is back. Any other sweep skips the agent.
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
        let is_picked = match &request.pick {
            Pick::All => true,
            Pick::Named(ids) => ids.iter().any(|id| pane.answers_to(id)),
            Pick::Agents(ids) => ids.contains(&cycle.agent),
        };
        if !is_picked {
            continue;
        }
        let is_left_out = request.except.iter().any(|id| pane.answers_to(id));
        let can_follow =
            request.kind == SweepKind::Send || order::opposite_of(request.kind.mode()).is_some();
        let why = "it is being restarted".to_owned();
        let (verdict, why) = match (is_left_out, can_follow) {
            (true, _) => (Verdict::Skipped, why),
            (false, true) => (Verdict::Goes, why),
            (false, false) => situation.verdict_if_taken(why),
        };
        let member = Member {
            agent: Some(cycle.agent.clone()),
            pane: Some((pane.id.clone(), pane.address.clone())),
            session_id: cycle.binding.session_id.clone(),
            name: cycle.name.clone(),
            why: why.clone(),
            outdated: Vec::new(),
            is_caller: false,
            passed_over: (verdict == Verdict::Refused).then(|| PassedOver::failed(&why)),
            has_new_pane: false,
        };
        choices.retain(|choice| choice.id != pane.id);
        choices.push(Choice {
            id: pane.id.clone(),
            agent_id: member.agent.clone(),
            pane: Some(pane.id.clone()),
            name: member.name.clone(),
            verdict,
            changes: Vec::new(),
            why,
            losses: Vec::new(),
            is_caller: false,
            member: (verdict != Verdict::Skipped).then_some(member),
        });
    }
}
