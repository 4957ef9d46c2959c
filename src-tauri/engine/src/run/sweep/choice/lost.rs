//! Which agents a restore brings back.

use std::collections::HashSet;

use selfcycle_store::journal::{Member, PassedOver, SweepKind};
use selfcycle_store::{KnownAgent, RememberedAgent};

use super::{Choice, Pick, Situation, Verdict};
use crate::fleet::lost::{LossCause, LostAgent, MissingAgent};
use crate::fleet::snapshot::FleetSnapshot;
use crate::refusal::Refusal;

pub(super) fn choose(pick: &Pick, situation: &Situation<'_>) -> Result<Vec<Choice>, Refusal> {
    let snapshot = situation.snapshot;
    let lost = one_for_each_conversation(pick_lost(snapshot, pick)?);
    let mut choices: Vec<_> = lost
        .into_iter()
        .map(|lost| choice_for_lost(lost, situation))
        .collect();
    let missing = snapshot
        .missing
        .iter()
        .filter(|missing| pick.includes(missing));
    choices.extend(missing.filter_map(|missing| choice_for_missing(missing, situation)));
    Ok(choices)
}

/// So that a prompt or a change for all agents does not pass over a lost agent in silence.
pub(super) fn add_as_skipped(choices: &mut Vec<Choice>, snapshot: &FleetSnapshot) {
    for LostAgent {
        agent,
        record,
        cause,
        ..
    } in snapshot.lost_or_parked()
    {
        let why = match cause {
            LossCause::Parked => "it is parked",
            _ => "it is lost; restore it first",
        };
        choices.push(choice_to_restore(
            agent,
            record,
            Verdict::Skipped,
            why.into(),
        ));
    }
}

fn pick_lost<'a>(snapshot: &'a FleetSnapshot, pick: &Pick) -> Result<Vec<&'a LostAgent>, Refusal> {
    match pick {
        Pick::All => snapshot.pick_lost(None),
        Pick::Named(sessions) => snapshot.pick_lost(Some(sessions)),
        Pick::Agents(ids) => Ok(snapshot
            .lost_or_parked()
            .filter(|lost| ids.contains(&lost.agent.id))
            .collect()),
    }
}

/// Two agents on one conversation would fork it, so only the later agent comes back.
fn one_for_each_conversation(mut lost: Vec<&LostAgent>) -> Vec<&LostAgent> {
    let mut conversations = HashSet::new();
    lost.reverse();
    lost.retain(|lost| conversations.insert(lost.record.binding.session_id.as_str()));
    lost.reverse();
    lost
}

impl Pick {
    pub(crate) fn includes(&self, missing: &MissingAgent) -> bool {
        match self {
            Pick::All => true,
            Pick::Named(starts) => starts.iter().any(|start| {
                missing
                    .record
                    .binding
                    .session_id
                    .as_str()
                    .starts_with(start)
            }),
            Pick::Agents(ids) => ids.contains(&missing.agent.id),
        }
    }
}

fn choice_for_lost(lost: &LostAgent, situation: &Situation<'_>) -> Choice {
    let choice = |verdict, why| choice_to_restore(&lost.agent, &lost.record, verdict, why);
    if let Some(why) = situation.taken_by_sweep(&lost.agent.id, SweepKind::Restore) {
        return choice(Verdict::Skipped, why);
    }
    let pane = situation.snapshot.free_pane_of(lost);
    let mut choice = match (situation.obstacle_to_restore)(lost) {
        Some(refusal) => Choice {
            losses: refusal.losses,
            ..choice(Verdict::Refused, refusal.message)
        },
        None => {
            let place = if pane.is_some() {
                "its own pane"
            } else {
                "a new pane"
            };
            let telling = if lost.was_mid_turn {
                ", and is told to carry on"
            } else {
                ""
            };
            choice(
                Verdict::Goes,
                format!("it {}; it comes back in {place}{telling}", lost.cause),
            )
        }
    };
    choice.pane = pane.map(|pane| pane.id.clone());
    if let Some(member) = &mut choice.member {
        member.pane = pane.map(|pane| (pane.id.clone(), pane.address.clone()));
        member.why = format!("it {}", lost.cause);
    }
    choice
}

/// `None` for an agent that another restore is bringing back at this moment.
fn choice_for_missing(missing: &MissingAgent, situation: &Situation<'_>) -> Option<Choice> {
    let MissingAgent {
        agent,
        record,
        cause,
    } = missing;
    let is_taken = situation
        .taken_by_sweep(&agent.id, SweepKind::Restore)
        .is_some();
    (!is_taken).then(|| choice_to_restore(agent, record, Verdict::Refused, cause.to_string()))
}

/// A choice with no pane yet.
fn choice_to_restore(
    agent: &KnownAgent,
    record: &RememberedAgent,
    verdict: Verdict,
    why: String,
) -> Choice {
    let session_id = &record.binding.session_id;
    let member = Member {
        agent: Some(agent.id.clone()),
        pane: None,
        session_id: session_id.clone(),
        name: agent.name.clone(),
        why: why.clone(),
        outdated: Vec::new(),
        is_caller: false,
        passed_over: (verdict == Verdict::Refused).then(|| PassedOver::failed(&why)),
        has_new_pane: false,
    };
    Choice {
        id: session_id.to_string(),
        agent_id: Some(agent.id.clone()),
        pane: None,
        name: agent.name.clone(),
        verdict,
        why,
        losses: Vec::new(),
        changes: Vec::new(),
        is_caller: false,
        member: (verdict != Verdict::Skipped).then_some(member),
    }
}
