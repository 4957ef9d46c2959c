//! Which agents a sweep acts on, and why. A pure function of a snapshot.

mod lost;
mod restarting;
#[cfg(test)]
mod tests;

use selfcycle_agent::{Change, Loss};
use selfcycle_cycle::{AgentId, CycleMode, Rule, Wait, When};
use selfcycle_store::OutdatedCause;
use selfcycle_store::journal::{Cycle, Member, PassedOver, Sweep, SweepKind};
use selfcycle_system::process::ProcessId;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::fleet::lost::LostAgent;
use crate::fleet::snapshot::{FleetSnapshot, PaneEntry};
use crate::fleet::{AgentState, AgentSummary, Fleet, PaneSummary, readiness, target};
use crate::refusal::{Refusal, RefusalKind};
use crate::run::arm::{ArmRequest, forecast};
use crate::run::order;
use crate::run::sweep_report::is_cycle_of;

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
    /// The ids of panes to leave out.
    pub except: Vec<String>,
    /// For a refresh: what each restart waits for.
    pub when: When,
    /// For a refresh: pause each agent that has work under way, and resume it after its restart. For
    /// a pause: ask even the agents that have no work under way.
    pub checkpoint: bool,
}

impl SweepRequest {
    pub fn new(kind: SweepKind) -> SweepRequest {
        SweepRequest {
            kind,
            prompt: None,
            outdated: false,
            pick: Pick::All,
            accepted_losses: Vec::new(),
            except: Vec::new(),
            when: When::Safe,
            checkpoint: false,
        }
    }

    /// How many agents of the whole fleet a sweep of this kind is for.
    pub fn count_in(&self, fleet: &Fleet) -> usize {
        if self.kind == SweepKind::Restore {
            return fleet
                .lost
                .iter()
                .filter(|lost| !fleet.is_out_of_reach(&lost.agent_id))
                .count();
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
    /// What its restart would change. Has no variable's value.
    pub changes: Vec<String>,
    /// This agent is the one that asks for the sweep, so it goes last.
    #[serde(rename = "drives")]
    pub is_caller: bool,
    /// `None` for an agent that is skipped.
    #[serde(skip)]
    pub(super) member: Option<Member>,
}

impl Choice {
    pub fn is_machine(&self) -> bool {
        self.agent_id.is_none() && self.pane.is_none()
    }

    /// Stands for all the agents of a machine on which the sweep could not start.
    pub(crate) fn of_missed_machine(machine: &str, why: &str) -> Choice {
        Choice {
            id: machine.into(),
            agent_id: None,
            pane: None,
            name: machine.into(),
            verdict: Verdict::Refused,
            why: why.into(),
            losses: Vec::new(),
            changes: Vec::new(),
            is_caller: false,
            member: None,
        }
    }
}

/// Everything that the choice depends on.
pub struct Situation<'a> {
    pub snapshot: &'a FleetSnapshot,
    pub open_cycles: &'a [Cycle],
    /// Each with its cycles.
    pub open_sweeps: &'a [(Sweep, Vec<Cycle>)],
    /// The agent that is running the command.
    pub caller: Option<ProcessId>,
    /// Also true for an agent on another machine.
    pub is_by_agent: bool,
    /// The rule that asks for the sweep.
    pub rule: Option<Rule>,
    /// What each restart is to change.
    pub change: &'a Change,
    /// Why a lost agent cannot come back. Finding out takes a login shell.
    pub obstacle_to_restore: &'a (dyn Fn(&LostAgent) -> Option<Refusal> + Sync),
}

pub fn choose(request: &SweepRequest, situation: &Situation<'_>) -> Result<Vec<Choice>, Refusal> {
    let snapshot = situation.snapshot;
    if request.pick == Pick::All
        && request.kind != SweepKind::Restore
        && let Some(problem) = snapshot.problems.first()
    {
        return Err(target::some_out_of_reach(problem));
    }
    if request.kind == SweepKind::Restore {
        return lost::choose(&request.pick, situation);
    }
    let picked = pick_live(situation, &request.pick)?;
    let left_out = pick_live(situation, &Pick::Named(request.except.clone()))?;
    let choose_for = |entry: &PaneEntry| {
        let is_left_out = left_out
            .iter()
            .any(|other| other.pane.address == entry.pane.address);
        choice_for_live(entry, is_left_out, request, situation)
    };
    let mut choices: Vec<_> = picked.into_iter().filter_map(choose_for).collect();
    if request.kind == SweepKind::Refresh {
        describe_restarts(&mut choices, situation)?;
    }
    restarting::add_choices(&mut choices, request, situation);
    let is_for_every_agent = request.kind == SweepKind::Send || !situation.change.is_empty();
    if is_for_every_agent && request.pick == Pick::All {
        lost::add_as_skipped(&mut choices, snapshot);
    }
    choices.sort_by_key(|choice| choice.is_caller);
    Ok(choices)
}

/// Adds what each restart would change and ask. A change that is wrong for one agent refuses the whole
/// sweep, before any agent has been touched.
fn describe_restarts(choices: &mut [Choice], situation: &Situation<'_>) -> Result<(), Refusal> {
    let going = choices
        .iter_mut()
        .filter(|choice| choice.verdict == Verdict::Goes);
    let mut bindings = Vec::new();
    for choice in going {
        let mut entries = situation.snapshot.panes.iter();
        let entry = entries.find(|entry| entry.pane.id == choice.id);
        let Some(binding) = entry.and_then(|entry| entry.agent.as_ref()?.binding.as_ref()) else {
            continue;
        };
        let change = readiness::change_for(binding, situation.change, situation.is_by_agent)?;
        bindings.push(binding);
        choice.changes = change.describe(binding);
        for question in change.startup_questions(binding) {
            if question.needs_person {
                choice.why += &format!("; it needs a person, since it will ask {}", question.text);
            }
        }
    }
    let checked = situation.change.require_dropped_flags(&bindings);
    checked.map_err(|why| RefusalKind::BadRequest.because(why))
}

impl Situation<'_> {
    /// For an agent whose refresh is under way already. That refresh would not make our change.
    pub(super) fn verdict_if_taken(&self, why: String) -> (Verdict, String) {
        if self.change.is_empty() {
            return (Verdict::Skipped, why);
        }
        (
            Verdict::Refused,
            format!("{why}, without this change; ask again after that"),
        )
    }

    /// Why the agent is left to an open sweep of the same kind, which has not finished with it.
    pub(super) fn taken_by_sweep(&self, agent: &AgentId, kind: SweepKind) -> Option<String> {
        let has_agent = |(sweep, cycles): &&(Sweep, Vec<Cycle>)| {
            let is_to_come = |member: &Member| {
                let has_ended = cycles
                    .iter()
                    .any(|cycle| is_cycle_of(member, cycle) && !cycle.is_open());
                member.agent.as_ref() == Some(agent) && member.passed_over.is_none() && !has_ended
            };
            sweep.kind == kind && !sweep.aborted && sweep.members.iter().any(is_to_come)
        };
        let (sweep, _) = self.open_sweeps.iter().find(has_agent)?;
        Some(format!("sweep {} has it already", sweep.id))
    }
}

fn pick_live<'a>(situation: &Situation<'a>, pick: &Pick) -> Result<Vec<&'a PaneEntry>, Refusal> {
    let snapshot = situation.snapshot;
    let live = || snapshot.panes.iter().filter(|entry| entry.agent.is_some());
    match pick {
        Pick::All => Ok(live().collect()),
        Pick::Named(ids) => {
            let goes_by = |entry: &PaneEntry, id: &str| entry.pane.answers_to(id);
            let is_restarting = |id: &str| {
                let mut open = situation.open_cycles.iter();
                open.any(|cycle| cycle.is_restarting() && cycle.address.handle().answers_to(id))
            };
            if let Some(id) = ids
                .iter()
                .find(|id| !live().any(|entry| goes_by(entry, id)) && !is_restarting(id))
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
        SweepKind::Pause if agent.paused && !request.checkpoint => Err("it is paused already"),
        SweepKind::Pause if agent.state == AgentState::Idle && !request.checkpoint => {
            Ok("it is idle, so it spends no turn".into())
        }
        SweepKind::Pause | SweepKind::Park => Ok(format!("its status is {}", summary.status.text)),
        SweepKind::Resume if agent.paused => Ok("it is paused".into()),
        SweepKind::Resume => Err("it is not paused"),
        SweepKind::Send if agent.paused && request.pick == Pick::All => {
            Err("it is paused; name it, or add --queue")
        }
        SweepKind::Send => Ok(format!("its status is {}", summary.status.text)),
        SweepKind::Continue => match &agent.stopped_on {
            Some(error) => Ok(format!("it stopped on: {error}")),
            None => Err("it has not stopped on an API error"),
        },
    }
}

fn obstacle(entry: &PaneEntry, request: &SweepRequest) -> Option<String> {
    if !request.kind.mode().stops_agent() {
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
fn timing(state: AgentState, request: &SweepRequest) -> &'static str {
    // A resume takes a pause back without waiting for anything.
    if request.kind == SweepKind::Resume {
        return "";
    }
    let cycle = ArmRequest {
        when: request.when,
        checkpoint: request.checkpoint,
        ..ArmRequest::new(request.kind.mode(), None)
    };
    match forecast::first_wait(state, &cycle) {
        Some(Wait::Dialog) => "; it goes once a person has answered it",
        Some(Wait::Foreground) => "; it goes once it is back in the foreground",
        Some(Wait::TurnEnd) => "; it goes when its turn ends",
        Some(Wait::Startup) => "; it goes once it has started",
        Some(Wait::BackgroundTask) => "; it goes when its background task ends",
        _ => "",
    }
}

fn verdict_for_live(
    entry: &PaneEntry,
    agent: &AgentSummary,
    request: &SweepRequest,
    situation: &Situation<'_>,
) -> (Verdict, String) {
    let summary = &entry.summary;
    let mode = request.kind.mode();
    let has_open = |mode: CycleMode| {
        situation
            .open_cycles
            .iter()
            .any(|cycle| cycle.address == entry.pane.address && cycle.spec.mode == mode)
    };
    let open_opposite = order::opposite_of(mode).filter(|opposite| has_open(*opposite));
    let why = match (
        open_opposite,
        purpose(summary, agent, request),
        &summary.unreadable,
    ) {
        (Some(opposite), ..) => format!("a {opposite} is under way, which this undoes"),
        (None, Ok(why), _) => why,
        (None, Err(_), Some(why)) if request.kind == SweepKind::Refresh && !agent.teammate => {
            return (Verdict::Refused, format!("it may be outdated, but {why}"));
        }
        (None, Err(why), _) => return (Verdict::Skipped, why.into()),
    };
    if request.kind == SweepKind::Send {
        let is_sender = situation.caller == entry.agent.as_ref().map(|agent| agent.process.id);
        if is_sender && request.pick == Pick::All {
            return (Verdict::Skipped, "it is the sender".into());
        }
    } else if open_opposite.is_none() {
        if has_open(mode) {
            return situation.verdict_if_taken(format!("a {mode} is under way already"));
        }
        if let Some(why) = summary
            .agent_id
            .as_ref()
            .and_then(|id| situation.taken_by_sweep(id, request.kind))
        {
            return situation.verdict_if_taken(why);
        }
    }
    obstacle(entry, request).map_or((Verdict::Goes, why), |why| (Verdict::Refused, why))
}

fn choice_for_live(
    entry: &PaneEntry,
    is_left_out: bool,
    request: &SweepRequest,
    situation: &Situation<'_>,
) -> Option<Choice> {
    let PaneEntry { pane, summary, .. } = entry;
    let agent = summary.agent.as_ref()?;
    let (verdict, why) = if is_left_out {
        (Verdict::Skipped, "it was left out".into())
    } else {
        verdict_for_live(entry, agent, request, situation)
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
        has_new_pane: false,
    };
    let timing = match verdict {
        Verdict::Goes if is_caller => "; it goes last, since it drives the sweep",
        Verdict::Goes => timing(agent.state, request),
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
        changes: Vec::new(),
        is_caller,
        member: is_member.then_some(member),
    })
}
