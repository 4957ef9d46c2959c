//! One look at everything: the panes, their agents, and the agents that are lost.
//!
//! Taking a snapshot writes to the journal. It remembers new agents, and reports new crashes.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, LiveAgent};
use selfcycle_cycle::{SessionId, Time};
use selfcycle_mux::{Address, PaneInfo, Scope};
use selfcycle_store::journal::{Cycle, Journal};
use selfcycle_store::{KnownAgent, OutdatedCause, Store, programs};
use selfcycle_system::clock;
use selfcycle_system::process::ProcessTable;
use selfcycle_system::redact::Redactor;

use super::lost::{self, LossCause, LostAgent, MissingAgent, Surroundings};
use super::outdated::{self, InstalledVersions};
use super::remembering::{self, AgentInPane, ExpectedBack};
use super::resume_binding::{self, ResumeBindingSummary};
use super::status::{Status, StatusKind};
use super::summary::{self, AgentSummary, Fleet, Lockout, LostSummary, PaneSummary};
use super::{pause, question, readiness, target};
use crate::refusal::{Refusal, RefusalKind};
use crate::{Error, Result};
use selfcycle_agent::Loss;

#[derive(Default)]
pub struct FleetSnapshot {
    /// When we began to look.
    pub taken_at: Time,
    /// What [`FleetSnapshot::catch_up`] has seen since.
    pub(crate) newer_summaries: Mutex<Vec<PaneSummary>>,
    pub panes: Vec<PaneEntry>,
    pub lost: Vec<LostAgent>,
    /// These come back as lost agents do, but only when they are asked for.
    pub parked: Vec<LostAgent>,
    /// The agents that are in no pane, and may be about to count as lost.
    pub missing: Vec<MissingAgent>,
    pub problems: Vec<String>,
    pub lockout: Option<Lockout>,
}

pub struct PaneEntry {
    pub pane: PaneInfo,
    pub agent: Option<LiveAgent>,
    /// Why the live agent needs a restart.
    pub outdated: Vec<OutdatedCause>,
    /// Why the live agent can take no cycle at all. The summary says why it can take no refresh.
    pub unusable: Option<String>,
    /// The losses for which a refresh would be refused.
    pub losses: Vec<Loss>,
    /// Takes no account of open cycles. [`FleetSnapshot::fleet`] adds those.
    pub summary: PaneSummary,
}

impl FleetSnapshot {
    pub async fn take(store: &Store) -> FleetSnapshot {
        let taken_at = clock::now();
        let mut problems = Vec::new();
        store.import_agent_files().await;
        // Read before the process table, so that an agent that has just started is never taken for
        // dead.
        let remembered = store.journal.remembered_agents().await.map_err(Error::from);
        let remembered = or_report(remembered, &mut problems);
        let (table, listing) = target::list_panes(Scope::Listing).await;
        problems.extend(listing.problems.iter().map(|problem| problem.text.clone()));
        let panes: Vec<_> = listing
            .panes
            .into_iter()
            .map(|pane| {
                let agent = agent::in_pane(&table, pane.root, &pane);
                (pane, agent)
            })
            .collect();

        // The dead come first, so that a live process can take over the id of the agent that it
        // replaced.
        let surroundings = Surroundings {
            table: &table,
            panes: &panes,
            silent: listing.problems.iter().map(|problem| problem.mux).collect(),
        };
        let (lost, missing) = or_report(
            lost::find(&store.journal, &remembered, &surroundings).await,
            &mut problems,
        );

        let empty_panes = panes.iter().filter(|(_, agent)| agent.is_none());
        let resumable: Vec<SessionId> = empty_panes
            .filter_map(|(pane, _)| Some(pane.tracked.as_ref()?.session_id.clone()?.into()))
            .collect();
        let exempt_panes = store.journal.exempt_panes().await.map_err(Error::from);
        let mut reader = PaneReader {
            journal: &store.journal,
            table: &table,
            remembered: &remembered,
            exempt_panes: or_report(exempt_panes, &mut problems),
            presence: ExpectedBack {
                resumable: &resumable,
            },
            versions: InstalledVersions::default(),
            problems,
        };
        let mut entries = Vec::new();
        for (pane, agent) in panes {
            let lost_here = lost.iter().find(|lost| lost.is_waiting_in(&pane));
            entries.push(match agent {
                Some(agent) => reader.read_live(pane, agent).await,
                None => reader.read_empty(pane, lost_here).await,
            });
        }
        keep_programs(store, &remembered, &entries);
        let (parked, lost) = lost
            .into_iter()
            .partition(|lost| lost.cause == LossCause::Parked);
        FleetSnapshot {
            taken_at,
            newer_summaries: Mutex::default(),
            panes: entries,
            lost,
            parked,
            missing,
            problems: reader.problems,
            lockout: listing.problems.into_iter().find_map(|problem| {
                Some(Lockout {
                    mux: problem.mux,
                    step: problem.step_to_get_in?.into(),
                    problem: problem.text,
                })
            }),
        }
    }

    /// Cheap, so that a status can follow the journal without a new snapshot.
    pub fn fleet(&self, open_cycles: &[Cycle]) -> Fleet {
        let summarise = |entry: &PaneEntry| {
            let cycles: Vec<_> = open_cycles
                .iter()
                .filter(|cycle| cycle.address == entry.pane.address)
                .collect();
            let newer = self
                .newer_summaries
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let mut summary = newer
                .iter()
                .find(|newer| newer.key == entry.summary.key)
                .unwrap_or(&entry.summary)
                .clone();
            summary.add_open_cycles(&cycles);
            summary
        };
        let summarise_absent = |lost| LostSummary::new(lost, self.free_pane_of(lost));
        Fleet {
            panes: self.panes.iter().map(summarise).collect(),
            lost: self.lost.iter().map(summarise_absent).collect(),
            parked: self.parked.iter().map(summarise_absent).collect(),
            problems: self.problems.clone(),
            lockout: self.lockout.clone(),
            hosts: Vec::new(),
        }
    }

    /// Reads again only the agents that have reported something since, for [`FleetSnapshot::fleet`] to
    /// show while the next snapshot is being taken. That takes about 2 ms for each agent.
    pub async fn catch_up(&self) {
        let mut summaries = Vec::new();
        for entry in &self.panes {
            let Some((earlier, earlier_summary)) =
                entry.agent.as_ref().zip(entry.summary.agent.as_ref())
            else {
                continue;
            };
            let reported_at = earlier.status_file.as_deref().and_then(clock::modified);
            if reported_at < Some(self.taken_at) {
                continue;
            }
            let Some(agent) = earlier
                .process
                .id
                .process()
                .as_ref()
                .and_then(agent::recognise)
            else {
                continue;
            };
            let agent_summary = AgentSummary {
                failed_servers: earlier_summary.failed_servers.clone(),
                ..AgentSummary::new(&agent, earlier_summary.paused, &[], &agent.redactor())
            };
            let mut summary = entry.summary.clone();
            set_activity(&mut summary, &agent, agent_summary, &entry.pane.address).await;
            summaries.push(summary);
        }
        *self
            .newer_summaries
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = summaries;
    }

    /// The lost agent's own pane, if a refresh would bring the agent back there.
    pub fn free_pane_of(&self, lost: &LostAgent) -> Option<&PaneInfo> {
        self.panes
            .iter()
            .map(|entry| &entry.pane)
            .find(|pane| lost.is_waiting_in(pane))
    }

    pub fn lost_or_parked(&self) -> impl Iterator<Item = &LostAgent> {
        self.lost.iter().chain(&self.parked)
    }

    pub fn live_agents(&self) -> impl Iterator<Item = &LiveAgent> {
        self.panes.iter().filter_map(|entry| entry.agent.as_ref())
    }

    /// The lost or parked agents whose conversation's id starts with one of `sessions`. With `None`, every
    /// lost agent.
    ///
    /// An id that fits no agent is refused. An id of an agent that is back already is not.
    pub fn pick_lost(&self, sessions: Option<&[String]>) -> Result<Vec<&LostAgent>, Refusal> {
        let Some(sessions) = sessions else {
            return Ok(self.lost.iter().collect());
        };
        let fits = |binding: &Binding, start: &str| {
            !start.is_empty() && binding.session_id.as_str().starts_with(start)
        };
        for start in sessions {
            let live = self
                .live_agents()
                .filter_map(|agent| agent.binding.as_ref());
            let mut bindings = self
                .lost_or_parked()
                .map(|lost| &lost.record.binding)
                .chain(self.missing.iter().map(|missing| &missing.record.binding))
                .chain(live);
            if !bindings.any(|binding| fits(binding, start)) {
                return Err(self.no_such_session(start));
            }
        }
        Ok(self
            .lost_or_parked()
            .filter(|lost| {
                sessions
                    .iter()
                    .any(|start| fits(&lost.record.binding, start))
            })
            .collect())
    }

    fn no_such_session(&self, start: &str) -> Refusal {
        // The agent may be in a pane that is out of reach.
        if let Some(problem) = self.problems.first() {
            return RefusalKind::MultiplexerUnreachable.because(problem);
        }
        let commands: Vec<_> = self
            .lost
            .iter()
            .map(|lost| {
                format!(
                    "`selfcycle restore --session {}` for {}",
                    lost.record.binding.session_id, lost.agent.name
                )
            })
            .collect();
        let advice = if commands.is_empty() {
            "none is lost".into()
        } else {
            format!("use {}", commands.join(", or "))
        };
        RefusalKind::NothingToDo.because(format!(
            "no lost agent has the conversation {start:?}; {advice}"
        ))
    }
}

async fn set_activity(
    summary: &mut PaneSummary,
    agent: &LiveAgent,
    agent_summary: AgentSummary,
    address: &Address,
) {
    summary.asks = question::of(agent, address).await;
    summary.status = Status::new(match agent_summary.status() {
        StatusKind::Starting if summary.asks.is_some() => StatusKind::NeedsYou,
        reported => reported,
    });
    if let (StatusKind::UsageLimit, Some(at)) = (summary.status.kind, agent_summary.limit_resets_at)
    {
        summary.status = Status::until_reset(Time(at), clock::now());
    }
    summary.since = agent.activity_since.map(|since| since.0);
    summary.agent = Some(agent_summary);
}

/// Keeps the program of each live agent, and drops those that no agent could need again.
fn keep_programs(store: &Store, remembered: &[KnownAgent], entries: &[PaneEntry]) {
    let mut versions = BTreeSet::new();
    for agent in entries.iter().filter_map(|entry| entry.agent.as_ref()) {
        if let Some(program) = agent.running_program() {
            // This fails across disks. A refresh tries again, and says so if it matters.
            let _ = programs::keep(&store.paths, agent.kind, &program);
            versions.insert(program.version);
        }
    }
    // A restart that is under way may need a version that no record names any more.
    if remembered.is_empty() || remembered.iter().any(|agent| agent.has_open_cycle) {
        return;
    }
    let recorded = remembered
        .iter()
        .filter_map(|agent| agent.record.as_ref()?.program.clone());
    versions.extend(recorded.map(|program| program.version));
    programs::prune(&store.paths, versions.iter().map(String::as_str));
}

/// A failing journal must not hide the panes, and must not go unmentioned either.
fn or_report<T: Default>(result: Result<T>, problems: &mut Vec<String>) -> T {
    result.unwrap_or_else(|error| {
        let problem = error.to_string();
        if !problems.contains(&problem) {
            problems.push(problem);
        }
        T::default()
    })
}

/// What reading each pane of one snapshot needs.
struct PaneReader<'a> {
    journal: &'a Journal,
    table: &'a ProcessTable,
    remembered: &'a [KnownAgent],
    exempt_panes: Vec<String>,
    presence: ExpectedBack<'a>,
    versions: InstalledVersions,
    problems: Vec<String>,
}

impl PaneReader<'_> {
    async fn read_live(&mut self, pane: PaneInfo, agent: LiveAgent) -> PaneEntry {
        let redactor = agent.redactor();
        let binding = readiness::usable_binding(&pane, Some(&agent));
        let unusable = binding
            .as_ref()
            .err()
            .map(|refusal| redactor.redact(&refusal.message));
        let launch = binding.and_then(|binding| readiness::planned_launch(&pane, binding));
        let mut summary = PaneSummary::of_empty_pane(&pane, &redactor);
        let mut outdated = Vec::new();
        if let Ok(launch) = &launch {
            outdated.extend(self.versions.compare(launch, &agent).await);
        }

        let seen = AgentInPane {
            table: self.table,
            pane: &pane,
            agent: &agent,
            launch: &launch,
            was_just_started: false,
        };
        let known = self
            .remembered
            .iter()
            .find(|known| known.process == Some(agent.process.id));
        let remembered = remembering::remember(self.journal, &seen, known, &self.presence).await;
        match or_report(remembered, &mut self.problems) {
            Some(remembered) => {
                summary.set_agent(&remembered.agent);
                match remembered.changed_settings {
                    Ok(changes) => outdated.extend(changes),
                    Err(why) => summary.unreadable = Some(redactor.redact(&why)),
                }
            }
            None => {
                // A folder's name could be another agent's, but the pane's id cannot.
                summary.name = Some(pane.id.clone());
                summary.exempt = self.exempt_panes.contains(&summary.key);
            }
        }

        let servers = agent
            .binding
            .as_ref()
            .map(|binding| agent.kind.adapter().servers(binding));
        let servers = servers.unwrap_or_default();
        outdated.extend(servers.iter().filter_map(outdated::changed_code));
        for cause in &mut outdated {
            cause.redact(&redactor);
        }
        let mut pause = None;
        if let Some(binding) = &agent.binding {
            pause = or_report(pause::of(self.journal, binding).await, &mut self.problems);
        }
        let agent_summary = AgentSummary::new(&agent, pause.is_some(), &servers, &redactor);
        set_activity(&mut summary, &agent, agent_summary, &pane.address).await;
        summary.binding = agent
            .binding
            .as_ref()
            .map(|binding| binding.summary_with_redactor(launch.as_ref().ok(), &redactor));
        summary.tracked = pane
            .tracked
            .as_ref()
            .map(|record| ResumeBindingSummary::new(record, Some(&agent), &redactor));
        summary.outdated = outdated.iter().map(ToString::to_string).collect();
        let can_refresh =
            launch.and_then(|launch| readiness::require_no_loss(self.table, &agent, &launch, &[]));
        let refusal = can_refresh.err();
        let losses = refusal
            .clone()
            .map(|refusal| refusal.redacted(&redactor).losses)
            .unwrap_or_default();
        summary.set_refusal(refusal, &redactor);
        PaneEntry {
            losses,
            pane,
            agent: Some(agent),
            outdated,
            unusable,
            summary,
        }
    }

    /// `lost` is the agent that a refresh would bring back here.
    async fn read_empty(&mut self, pane: PaneInfo, lost: Option<&LostAgent>) -> PaneEntry {
        let redactor = Redactor::default();
        let mut summary = PaneSummary::of_empty_pane(&pane, &redactor);
        let obstacle = match lost {
            Some(lost) => lost.obstacle(),
            None => resume_binding::obstacle(self.table, &pane),
        };
        let unsupported = pane.obstacle.as_ref().map(Refusal::from);
        let cannot_respawn = pane
            .cannot_respawn
            .as_ref()
            .map(|why| RefusalKind::CannotRestart.because(why));
        summary.set_refusal(unsupported.or(obstacle).or(cannot_respawn), &redactor);

        if let Some(lost) = lost {
            summary.set_agent(&lost.agent);
            summary.binding = Some(LostSummary::new(lost, None).binding);
            if lost.cause == LossCause::Parked {
                summary.status = Status::new(StatusKind::Parked);
                summary.since = lost.record.parking.as_ref().map(|parking| parking.since.0);
            } else {
                summary.status = Status::new(StatusKind::Lost);
                summary.since = lost.record.missed_at.map(|at| at.0);
                summary.lost = Some(lost.cause.to_string());
            }
        } else if let Some(binding) = resume_binding::preview(&pane) {
            summary.binding = Some(summary::summary_to_resume(&binding, None));
            if summary.refusal.is_none() {
                summary.status = Status::new(StatusKind::Resumable);
            }
            // A conversation that is open in another pane gives that pane its agent's name.
            if !binding.is_open() {
                let known = remembering::identify_resumable(
                    self.journal,
                    self.table,
                    &pane,
                    &binding,
                    &self.presence,
                )
                .await;
                if let Some(known) = or_report(known.map(Some), &mut self.problems) {
                    summary.set_agent(&known);
                }
            }
        }
        summary.exempt |= self.exempt_panes.contains(&summary.key);
        PaneEntry {
            pane,
            agent: None,
            outdated: Vec::new(),
            unusable: None,
            losses: Vec::new(),
            summary,
        }
    }
}
