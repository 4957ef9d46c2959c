//! Which agents a sweep acts on, and why. A pure function of a snapshot.

use std::collections::HashSet;

use selfcycle_agent::Loss;
use selfcycle_cycle::{AgentId, CycleMode, Rule, Wait};
use selfcycle_store::OutdatedCause;
use selfcycle_store::journal::{Cycle, Member, PassedOver, Sweep, SweepKind};
use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fleet::lost::LostAgent;
use crate::fleet::snapshot::{FleetSnapshot, PaneEntry};
use crate::fleet::{AgentState, AgentSummary, Fleet, PaneSummary};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::arm::{ArmRequest, forecast};

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(export)]
pub struct SweepRequest {
    pub kind: SweepKind,
    pub prompt: Option<String>,
    /// For a refresh: only the agents that need a restart.
    pub outdated: bool,
    pub pick: Pick,
    /// For a refresh or a restore: the names of the losses that the person accepts.
    pub accepted_losses: Vec<String>,
}

impl SweepRequest {
    pub fn new(kind: SweepKind) -> SweepRequest {
        SweepRequest {
            kind,
            prompt: None,
            outdated: false,
            pick: Pick::All,
            accepted_losses: Vec::new(),
        }
    }

    /// How many agents of the whole fleet a sweep of this kind is for.
    pub fn count_in(&self, fleet: &Fleet) -> usize {
        if self.kind == SweepKind::Restore {
            return fleet.lost.len();
        }
        let is_for = |pane: &&PaneSummary| {
            pane.agent
                .as_ref()
                .is_some_and(|agent| purpose(pane, agent, self).is_ok())
        };
        fleet.panes.iter().filter(is_for).count()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export, rename = "SweepPick")]
pub enum Pick {
    All,
    /// By the ids of their panes. For a restore, by the start of their conversations' ids.
    Named(Vec<String>),
    /// By our own ids, so that a stale list picks no agent that has taken another's pane.
    Agents(Vec<AgentId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[ts(export)]
pub enum Verdict {
    Goes,
    /// The sweep is not for this agent.
    Skipped,
    /// The sweep is for this agent, but cannot act on it.
    Refused,
}

/// What a sweep would do with one agent.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Choice {
    /// What names the agent on the command line: its pane's id, or for a restore its conversation's
    /// id.
    pub id: String,
    pub agent_id: Option<AgentId>,
    /// Null where a restore would open a new pane.
    pub pane: Option<String>,
    pub name: String,
    pub verdict: Verdict,
    pub why: String,
    /// What a person would have to accept for a refused agent to go.
    pub losses: Vec<Loss>,
    /// This agent is the one that asks for the sweep, so it goes last.
    #[serde(rename = "drives")]
    pub is_caller: bool,
    /// `None` for an agent that is skipped.
    #[serde(skip)]
    pub(super) member: Option<Member>,
}

/// Everything that the choice depends on.
pub struct Situation<'a> {
    pub snapshot: &'a FleetSnapshot,
    pub open_cycles: &'a [Cycle],
    pub open_sweeps: &'a [Sweep],
    /// The agent that is running the command.
    pub caller: Option<ProcessId>,
    /// The rule that asks for the sweep.
    pub rule: Option<Rule>,
    /// Why a lost agent cannot come back. Finding out takes a login shell.
    pub obstacle_to_restore: &'a (dyn Fn(&LostAgent) -> Option<Refusal> + Sync),
}

pub fn choose(request: &SweepRequest, situation: &Situation<'_>) -> Result<Vec<Choice>, Refusal> {
    let snapshot = situation.snapshot;
    if request.pick == Pick::All
        && request.kind != SweepKind::Restore
        && let Some(problem) = snapshot.problems.first()
    {
        return Err(RefusalKind::MultiplexerUnreachable.because(format!(
            "some panes are out of reach, so name the others with --pane: {problem}"
        )));
    }
    // A rule's sweep and a person's sweep never stand in each other's way.
    let is_rival = |other: &&Sweep| {
        other.kind == request.kind && other.rule.is_none() && situation.rule.is_none()
    };
    if let Some(Sweep { id, .. }) = situation.open_sweeps.iter().find(is_rival) {
        return Err(RefusalKind::AlreadyRunning.because(format!(
            "sweep {id} is still at it; wait for it, or run `selfcycle abort {id}`"
        )));
    }
    if request.kind == SweepKind::Restore {
        let picked = one_for_each_conversation(pick_lost(snapshot, &request.pick)?);
        return Ok(picked
            .into_iter()
            .map(|lost| choice_for_lost(lost, snapshot, (situation.obstacle_to_restore)(lost)))
            .collect());
    }
    let picked = pick_live(snapshot, &request.pick)?;
    let mut choices: Vec<_> = picked
        .into_iter()
        .filter_map(|entry| choice_for_live(entry, request, situation))
        .collect();
    choices.sort_by_key(|choice| choice.is_caller);
    Ok(choices)
}

fn pick_lost<'a>(snapshot: &'a FleetSnapshot, pick: &Pick) -> Result<Vec<&'a LostAgent>, Refusal> {
    match pick {
        Pick::All => snapshot.pick_lost(None),
        Pick::Named(sessions) => snapshot.pick_lost(Some(sessions)),
        Pick::Agents(ids) => Ok(snapshot
            .lost
            .iter()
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

fn pick_live<'a>(snapshot: &'a FleetSnapshot, pick: &Pick) -> Result<Vec<&'a PaneEntry>, Refusal> {
    let live = || snapshot.panes.iter().filter(|entry| entry.agent.is_some());
    match pick {
        Pick::All => Ok(live().collect()),
        Pick::Named(ids) => {
            let goes_by = |entry: &PaneEntry, id: &str| entry.pane.answers_to(id);
            if let Some(id) = ids
                .iter()
                .find(|id| !live().any(|entry| goes_by(entry, id)))
            {
                return Err(RefusalKind::NoAgent.because(format!(
                    "there is no agent in pane {id}; `selfcycle list` shows them"
                )));
            }
            Ok(live()
                .filter(|entry| ids.iter().any(|id| goes_by(entry, id)))
                .collect())
        }
        Pick::Agents(ids) => {
            let picked: Vec<_> = live()
                .filter(|entry| {
                    entry
                        .summary
                        .agent_id
                        .as_ref()
                        .is_some_and(|id| ids.contains(id))
                })
                .collect();
            if picked.len() < ids.len() {
                return Err(RefusalKind::AgentChanged.because(
                    "one of the picked agents is no longer running; look at the list again",
                ));
            }
            Ok(picked)
        }
    }
}

/// Why the sweep is for this agent. The error says why the sweep is not.
fn purpose(
    summary: &PaneSummary,
    agent: &AgentSummary,
    request: &SweepRequest,
) -> Result<String, &'static str> {
    match request.kind {
        _ if agent.teammate => Err("it is a teammate, which its lead starts and ends"),
        SweepKind::Refresh if !summary.outdated.is_empty() => Ok(summary.outdated.join("; ")),
        SweepKind::Refresh if request.outdated => Err("it is up to date"),
        SweepKind::Refresh | SweepKind::Restore => {
            Ok("it is up to date, and all were asked for".into())
        }
        SweepKind::Pause if agent.paused => Err("it is paused already"),
        SweepKind::Pause if !agent.can_pause() => Err("it has not begun any work"),
        SweepKind::Pause => Ok(format!("its status is {}", summary.status.text)),
        SweepKind::Resume if agent.paused => Ok("it is paused".into()),
        SweepKind::Resume => Err("it is not paused"),
        SweepKind::Continue => match &agent.stopped_on {
            Some(error) => Ok(format!("it stopped on: {error}")),
            None => Err("it has not stopped on an API error"),
        },
    }
}

fn obstacle(entry: &PaneEntry, request: &SweepRequest) -> Option<String> {
    if request.kind != SweepKind::Refresh {
        return entry.unusable.clone();
    }
    let broken = OutdatedCause::BrokenProgram;
    if entry.summary.refusal.is_none() && entry.outdated.contains(&broken) {
        return Some(format!(
            "{broken}; `selfcycle refresh --dry-run` on its pane says why"
        ));
    }
    let is_accepted = |loss: &Loss| request.accepted_losses.contains(&loss.name);
    if !entry.losses.is_empty() && entry.losses.iter().all(is_accepted) {
        return None;
    }
    entry.summary.refusal.clone()
}

/// What to add to the reason of an agent that will not go at once.
fn timing(state: AgentState, mode: CycleMode) -> &'static str {
    match forecast::first_wait(state, &ArmRequest::new(mode, None)) {
        Some(Wait::Dialog) => "; it goes once a person has answered it",
        Some(Wait::Foreground) => "; it goes once it is back in the foreground",
        Some(Wait::TurnEnd) => "; it goes when its turn ends",
        Some(Wait::Startup) => "; it goes once it has started",
        Some(Wait::BackgroundTask) => "; it goes when its background task ends",
        _ => "",
    }
}

fn choice_for_live(
    entry: &PaneEntry,
    request: &SweepRequest,
    situation: &Situation<'_>,
) -> Option<Choice> {
    let PaneEntry { pane, summary, .. } = entry;
    let agent = summary.agent.as_ref()?;
    let mode = request.kind.mode();
    let has_such_a_cycle = situation
        .open_cycles
        .iter()
        .any(|cycle| cycle.address == pane.address && cycle.spec.mode == mode);
    let (verdict, why) = match (purpose(summary, agent, request), obstacle(entry, request)) {
        (Err(why), _) => (Verdict::Skipped, why.into()),
        (Ok(_), _) if has_such_a_cycle => {
            (Verdict::Skipped, format!("a {mode} is under way already"))
        }
        (Ok(_), Some(why)) => (Verdict::Refused, why),
        (Ok(why), None) => (Verdict::Goes, why),
    };

    let is_member = verdict != Verdict::Skipped;
    let is_caller = is_member
        && situation.rule.is_none()
        && situation.caller == Some(entry.agent.as_ref()?.process.id);
    let name = summary.name.clone().unwrap_or(pane.id.clone());
    let member = Member {
        agent: summary.agent_id.clone(),
        pane: Some((pane.id.clone(), pane.address.clone())),
        session_id: summary
            .binding
            .as_ref()
            .map(|binding| binding.session_id.clone())
            .unwrap_or_default(),
        name: name.clone(),
        why: why.clone(),
        outdated: entry.outdated.clone(),
        is_caller,
        passed_over: (verdict == Verdict::Refused).then(|| PassedOver::failed(&why)),
    };
    let timing = match verdict {
        Verdict::Goes if is_caller => "; it goes last, since it drives the sweep",
        Verdict::Goes => timing(agent.state, mode),
        Verdict::Skipped | Verdict::Refused => "",
    };
    Some(Choice {
        id: pane.id.clone(),
        agent_id: summary.agent_id.clone(),
        pane: Some(pane.id.clone()),
        name,
        verdict,
        why: why + timing,
        losses: if verdict == Verdict::Refused && request.kind == SweepKind::Refresh {
            entry.losses.clone()
        } else {
            Vec::new()
        },
        is_caller,
        member: is_member.then_some(member),
    })
}

fn choice_for_lost(
    lost: &LostAgent,
    snapshot: &FleetSnapshot,
    obstacle: Option<Refusal>,
) -> Choice {
    let session_id = &lost.record.binding.session_id;
    let pane = snapshot.free_pane_of(lost);

    let (verdict, why) = match (&obstacle, pane) {
        (Some(refusal), _) => (Verdict::Refused, refusal.message.clone()),
        (None, Some(_)) => (
            Verdict::Goes,
            format!("it {}; it comes back in its own pane", lost.cause),
        ),
        (None, None) => (
            Verdict::Goes,
            format!("it {}; it comes back in a new pane", lost.cause),
        ),
    };
    let member = Member {
        agent: Some(lost.agent.id.clone()),
        pane: pane.map(|pane| (pane.id.clone(), pane.address.clone())),
        session_id: session_id.clone(),
        name: lost.agent.name.clone(),
        why: format!("it {}", lost.cause),
        outdated: Vec::new(),
        is_caller: false,
        passed_over: obstacle
            .as_ref()
            .map(|refusal| PassedOver::failed(&refusal.message)),
    };
    Choice {
        id: session_id.to_string(),
        agent_id: member.agent.clone(),
        pane: pane.map(|pane| pane.id.clone()),
        name: member.name.clone(),
        verdict,
        why,
        losses: obstacle.map(|refusal| refusal.losses).unwrap_or_default(),
        is_caller: false,
        member: Some(member),
    }
}

#[cfg(test)]
mod tests {
    use AgentState::{Busy, Idle};
    use selfcycle_cycle::CycleState;
    use selfcycle_store::samples as stored;

    use super::*;
    use crate::fleet::snapshot_samples::{crashed, live};

    fn snapshot(panes: Vec<PaneEntry>) -> FleetSnapshot {
        FleetSnapshot {
            panes,
            ..FleetSnapshot::default()
        }
    }

    fn situation(snapshot: &FleetSnapshot) -> Situation<'_> {
        Situation {
            snapshot,
            open_cycles: &[],
            open_sweeps: &[],
            obstacle_to_restore: &LostAgent::obstacle,
            caller: None,
            rule: None,
        }
    }

    fn refresh(pick: Pick) -> SweepRequest {
        SweepRequest {
            pick,
            ..SweepRequest::new(SweepKind::Refresh)
        }
    }

    /// Each choice as `name verdict`.
    fn verdicts(
        request: &SweepRequest,
        situation: &Situation<'_>,
    ) -> Result<Vec<String>, RefusalKind> {
        let choices = choose(request, situation).map_err(|refusal| refusal.kind)?;
        Ok(choices
            .iter()
            .map(|choice| format!("{} {}", choice.name, choice.verdict))
            .collect())
    }

    #[test]
    fn each_kind_of_sweep_takes_the_agents_that_it_is_for() {
        let mut fleet = snapshot(vec![
            live("outdated", 0, Idle),
            live("busy", 1, Busy),
            live("paused", 2, Idle),
            live("error", 3, Idle),
        ]);
        fleet.panes[0].summary.outdated = vec!["2.0 is installed".into()];
        fleet.panes[2].summary.agent.as_mut().unwrap().paused = true;
        fleet.panes[3].summary.agent.as_mut().unwrap().stopped_on = Some("overloaded".into());
        for (kind, name) in [
            (SweepKind::Refresh, "outdated"),
            (SweepKind::Pause, "busy"),
            (SweepKind::Resume, "paused"),
            (SweepKind::Continue, "error"),
        ] {
            let mut chosen = verdicts(
                &SweepRequest {
                    outdated: true,
                    ..SweepRequest::new(kind)
                },
                &situation(&fleet),
            )
            .unwrap();
            chosen.retain(|choice| !choice.ends_with("skipped"));
            assert_eq!(chosen, [format!("{name} goes")]);
        }
    }

    #[test]
    fn the_caller_goes_last_and_a_broken_program_or_an_open_refresh_keeps_an_agent_out() {
        let mut fleet = snapshot(vec![
            live("caller", 1, Busy),
            live("broken", 2, Idle),
            live("refreshing", 0, Idle),
        ]);
        fleet.panes[1].outdated = vec![OutdatedCause::BrokenProgram];
        let open_cycles = &[stored::cycle("c1", "refreshing", CycleState::Holding)];
        let situation = Situation {
            caller: Some(stored::process(1)),
            open_cycles,
            ..situation(&fleet)
        };
        assert_eq!(
            verdicts(&refresh(Pick::All), &situation).unwrap(),
            ["broken refused", "refreshing skipped", "caller goes"]
        );
    }

    #[test]
    fn a_pick_that_fits_no_agent_refuses_the_whole_sweep() {
        let fleet = snapshot(vec![live("api", 0, Idle), live("web", 1, Idle)]);
        let picked = |pick| verdicts(&refresh(pick), &situation(&fleet));
        assert_eq!(
            picked(Pick::Named(vec!["%1".into()])).unwrap(),
            ["web goes"]
        );
        assert_eq!(
            picked(Pick::Agents(vec!["api".into()])).unwrap(),
            ["api goes"]
        );
        assert_eq!(
            picked(Pick::Named(vec!["%1".into(), "%7".into()])),
            Err(RefusalKind::NoAgent)
        );
        assert_eq!(
            picked(Pick::Agents(vec!["api".into(), "replaced".into()])),
            Err(RefusalKind::AgentChanged)
        );
    }

    #[test]
    fn all_agents_cannot_be_swept_while_some_are_out_of_reach() {
        let mut fleet = snapshot(vec![live("api", 0, Idle)]);
        fleet.problems.push("cmux does not answer".into());
        assert_eq!(
            verdicts(&refresh(Pick::All), &situation(&fleet)),
            Err(RefusalKind::MultiplexerUnreachable)
        );
        assert!(verdicts(&refresh(Pick::Named(vec!["%0".into()])), &situation(&fleet)).is_ok());
    }

    #[test]
    fn one_sweep_of_a_kind_runs_at_a_time_besides_a_rules() {
        let fleet = snapshot(vec![live("api", 0, Idle)]);
        let by_person = Situation {
            open_sweeps: &[stored::sweep("s1", Vec::new())],
            ..situation(&fleet)
        };
        assert_eq!(
            verdicts(&refresh(Pick::All), &by_person),
            Err(RefusalKind::AlreadyRunning)
        );
        assert!(verdicts(&SweepRequest::new(SweepKind::Pause), &by_person).is_ok());
        assert!(
            verdicts(
                &refresh(Pick::All),
                &Situation {
                    rule: Some(Rule::RefreshOutdated),
                    ..by_person
                }
            )
            .is_ok()
        );
    }

    #[test]
    fn of_two_lost_agents_on_one_conversation_only_the_later_is_restored() {
        let mut later = crashed("api");
        later.agent.name = "api-2".into();
        let fleet = FleetSnapshot {
            lost: vec![crashed("api"), crashed("web"), later],
            ..FleetSnapshot::default()
        };
        let choices = choose(&SweepRequest::new(SweepKind::Restore), &situation(&fleet)).unwrap();
        let names: Vec<_> = choices.iter().map(|choice| choice.name.as_str()).collect();
        assert_eq!(names, ["web", "api-2"]);
    }

    #[test]
    fn a_conversation_that_may_be_in_a_pane_out_of_reach_is_worth_asking_for_again() {
        let fleet = FleetSnapshot {
            problems: vec!["cmux does not answer".into()],
            ..FleetSnapshot::default()
        };
        let request = SweepRequest {
            pick: Pick::Named(vec!["5cc4".into()]),
            ..SweepRequest::new(SweepKind::Restore)
        };
        assert_eq!(
            verdicts(&request, &situation(&fleet)),
            Err(RefusalKind::MultiplexerUnreachable)
        );
    }

    #[test]
    fn a_restore_refuses_an_agent_that_could_not_come_back_and_an_unknown_conversation() {
        let mut lost = crashed("api");
        lost.record.obstacle = Some("its flags have a secret".into());
        let fleet = FleetSnapshot {
            lost: vec![lost],
            ..FleetSnapshot::default()
        };
        let restore = |start: &str| {
            verdicts(
                &SweepRequest {
                    pick: Pick::Named(vec![start.into()]),
                    ..SweepRequest::new(SweepKind::Restore)
                },
                &situation(&fleet),
            )
        };
        assert_eq!(restore("session-a").unwrap(), ["api refused"]);
        assert_eq!(restore("typo"), Err(RefusalKind::NothingToDo));
    }
}
