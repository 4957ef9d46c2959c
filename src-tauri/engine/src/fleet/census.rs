//! One look at everything: the panes, their agents, and the agents that have gone. It is also how we
//! come to remember them.

use std::path::PathBuf;

use selfcycle_agent as agent;
use selfcycle_agent::{Binding, Launch, LiveAgent};
use selfcycle_mux::{PaneInfo, PaneList, Scope};
use selfcycle_store::journal::{Cycle, Level, NewEvent};
use selfcycle_system::process::{ProcessId, ProcessTable};
use selfcycle_system::redact::Redactor;

use super::{Fleet, PaneSummary, list_panes, restartable, usable};
use crate::outdated::{self, Installed};
use crate::roster::fate::{Fate, Gone, Scene};
use crate::roster::{Flag, RememberedAgent, Roster};
use crate::{CycleState, Engine, Error};

/// Enough to hold the last restart of each agent of a large fleet.
const CYCLES_CONSULTED: u32 = 500;

pub(crate) struct FleetSnapshot {
    pub panes: Vec<PaneEntry>,
    pub gone: Vec<Gone>,
    pub problems: Vec<String>,
}

pub(crate) struct PaneEntry {
    pub pane: PaneInfo,
    pub agent: Option<LiveAgent>,
    pub summary: PaneSummary,
}

impl FleetSnapshot {
    pub fn fleet(&self) -> Fleet {
        let id_of = |gone: &Gone| {
            self.panes
                .iter()
                .find(|seen| seen.pane.address == gone.entry.address)
                .map(|seen| &seen.pane.id)
        };
        Fleet {
            panes: self.panes.iter().map(|seen| seen.summary.clone()).collect(),
            lost: self
                .gone
                .iter()
                .map(|gone| super::LostSummary::new(gone, id_of(gone)))
                .collect(),
            problems: self.problems.clone(),
        }
    }

    /// Fails for an id that begins no conversation of a lost agent, or of one that is back already.
    pub fn require_sessions(&self, ids: &[String]) -> crate::Result<()> {
        let lost = self.gone.iter().map(|gone| &gone.entry.binding);
        let live = self
            .panes
            .iter()
            .filter_map(|seen| seen.agent.as_ref()?.binding.as_ref());
        let sessions: Vec<_> = lost
            .chain(live)
            .map(|binding| &binding.session_id)
            .collect();
        let is_known = |id: &&String| {
            !id.is_empty() && sessions.iter().any(|session| session.starts_with(*id))
        };
        let Some(id) = ids.iter().find(|id| !is_known(id)) else {
            return Ok(());
        };
        let command = |gone: &Gone| {
            let lost = gone.entry.binding.summary(None);
            format!(
                "`selfcycle restore --session {}` for {}",
                lost.session_id,
                lost.folder_name()
            )
        };
        let commands: Vec<_> = self.gone.iter().map(command).collect();
        let advice = if commands.is_empty() {
            "none is lost".into()
        } else {
            format!("use {}", commands.join(", or "))
        };
        Err(Error::Refused(format!(
            "no lost agent has the conversation {id:?}; {advice}"
        )))
    }

    /// The files in which the agents report their state.
    pub fn status_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.panes
            .iter()
            .filter_map(|seen| seen.agent.as_ref()?.status_file.as_ref())
    }
}

impl Engine {
    pub(crate) fn roster(&self) -> Roster<'_> {
        Roster(&self.paths)
    }

    pub(crate) async fn census(&self) -> FleetSnapshot {
        let known = self.roster().entries();
        let (table, PaneList { panes, problems }) = list_panes(Scope::Listing).await;
        let agents: Vec<_> = panes
            .iter()
            .map(|pane| agent::in_pane(&table, pane.root))
            .collect();
        let scene = Scene {
            table: &table,
            panes: panes
                .iter()
                .zip(agents.iter().map(Option::as_ref))
                .collect(),
            silent: problems.iter().map(|problem| problem.mux).collect(),
            cycles: Vec::new(),
        };
        let gone = self.find_gone(&known, scene).await;

        let (mut installed, mut seen) = (Installed::default(), Vec::new());
        for (pane, agent) in panes.into_iter().zip(agents) {
            let launch =
                usable(&pane, agent.as_ref()).and_then(|binding| restartable(&pane, binding));
            let mut outdated = Vec::new();
            if let (Some(agent), Ok(launch)) = (&agent, &launch) {
                outdated.extend(installed.difference(launch, agent).await);
            }
            outdated.extend(
                agent
                    .iter()
                    .flat_map(|agent| self.remember(&known, &pane, agent, &launch, &table, false)),
            );
            let here = gone
                .iter()
                .find(|gone| gone.entry.address == pane.address && gone.pane_is_free);
            let summary = PaneSummary::new(&table, &pane, agent.as_ref(), launch, outdated, here);
            let exempt = agent.is_some() || here.is_some();
            let summary = PaneSummary {
                exempt: exempt && self.roster().has(Flag::Exempt(&pane.address)),
                ..summary
            };
            seen.push(PaneEntry {
                pane,
                agent,
                summary,
            });
        }
        FleetSnapshot {
            panes: seen,
            gone,
            problems: problems.into_iter().map(|problem| problem.text).collect(),
        }
    }

    /// Remembers the agent that a cycle ends with, in a pane whose first process is `root`.
    pub(crate) async fn remember_after(&self, cycle: &Cycle, root: Option<i32>) {
        let (known, restarted) = (
            self.roster().entry(&cycle.binding.session_id),
            cycle.launch.is_some(),
        );
        // A sweep begins with a census, so the multiplexer would tell us nothing new.
        let is_fresh = |entry: &&RememberedAgent| {
            restarted && cycle.spec.sweep.is_some() && entry.address == cycle.address
        };
        let (table, pane) = match known.as_ref().filter(is_fresh).cloned() {
            Some(RememberedAgent {
                address,
                title,
                workspace,
                ..
            }) => (
                ProcessTable::read(),
                Some(PaneInfo {
                    title,
                    workspace,
                    ..PaneInfo::new(address, root)
                }),
            ),
            None => {
                let (table, list_panes) =
                    list_panes(Scope::Finding(Some(&cycle.address.full_name()))).await;
                (
                    table,
                    list_panes
                        .panes
                        .into_iter()
                        .find(|pane| pane.address == cycle.address),
                )
            }
        };
        let Some(pane) = pane else { return };
        if let Some(agent) = agent::in_pane(&table, pane.root) {
            let launch =
                usable(&pane, Some(&agent)).and_then(|binding| restartable(&pane, binding));
            self.remember(known.as_slice(), &pane, &agent, &launch, &table, restarted);
        }
    }

    /// Returns what has changed of the configuration that it read at its start, which if `just_started`
    /// was moments ago.
    fn remember(
        &self,
        known: &[RememberedAgent],
        pane: &PaneInfo,
        agent: &LiveAgent,
        launch: &Result<Launch, String>,
        table: &ProcessTable,
        just_started: bool,
    ) -> Vec<String> {
        let Some(binding) = agent
            .binding
            .as_ref()
            .filter(|_| agent.unsupported_reason.is_none())
        else {
            return Vec::new();
        };
        let before = known
            .iter()
            .find(|entry| entry.binding.process == binding.process);
        let renewed = || {
            let mut new = RememberedAgent::new(pane, binding, launch.as_ref(), table)?;
            if let Some(old) = before.filter(|old| old.knows_confinement_of(binding)) {
                new.binding.privileges.clone_from(&old.binding.privileges);
            }
            Some(match before {
                // A passing obstacle, such as a half-installed program, must not cost us its flags.
                Some(old) if launch.is_err() && old.binding.session_id == binding.session_id => {
                    RememberedAgent {
                        binding: Binding {
                            privileges: new.binding.privileges,
                            ..old.binding.clone()
                        },
                        ..old.clone()
                    }
                }
                Some(old) => RememberedAgent {
                    startup: old.startup.clone(),
                    doubted: old.doubted.clone(),
                    ..new
                },
                None if just_started => new,
                None => RememberedAgent {
                    doubted: binding.kind.adapter().unloaded(binding, table),
                    ..new
                },
            })
        };
        let Some(mut entry) = before
            .filter(|entry| entry.is_of(pane, binding))
            .cloned()
            .or_else(renewed)
        else {
            return Vec::new();
        };
        entry.doubted.retain(|_| !just_started);
        let changes = outdated::configuration(&mut entry, binding, table);
        if before != Some(&entry) {
            self.roster().save(&entry);
            before
                .iter()
                .filter(|old| old.binding.session_id != binding.session_id)
                .for_each(|old| self.roster().forget(old));
        }
        changes
    }

    async fn find_gone(&self, known: &[RememberedAgent], mut scene: Scene<'_>) -> Vec<Gone> {
        // By the scene's own table, which would still show the children and the pane of one that died since.
        let is_live = |id: ProcessId| scene.table.has(id) || id.is_alive();
        let dead: Vec<_> = known
            .iter()
            .filter(|entry| !entry.binding.process.is_some_and(is_live))
            .collect();
        if dead.is_empty() {
            return Vec::new();
        }
        let Ok(cycles) = self.journal.recent_cycles(CYCLES_CONSULTED).await else {
            return Vec::new();
        };
        scene.cycles = cycles;
        let mut found = Vec::<Gone>::new();
        for entry in dead {
            match scene.fate(entry.clone()).await {
                Fate::Unknown => {}
                Fate::Over => self.roster().forget(entry),
                Fate::Leaving(noted) => self.roster().revise(entry, &noted),
                Fate::Gone(gone) => {
                    self.roster().revise(entry, &gone.entry);
                    self.tell_of_crash(&gone).await;
                    found.push(*gone);
                }
            }
        }
        // Of two that were lost from one pane, the later has it.
        found.sort_by_key(|gone| (gone.entry.root.start, gone.entry.binding.started_at));
        for at in 0..found.len() {
            let is_taken = found[at + 1..]
                .iter()
                .any(|later| later.entry.address == found[at].entry.address);
            found[at].pane_is_free &= !is_taken;
        }
        found
    }

    async fn tell_of_crash(&self, gone: &Gone) {
        if gone.crashed && self.roster().set(Flag::Told(&gone.entry), true) {
            let line = format!(
                "{} {}, and can be brought back",
                gone.entry.binding.summary(None).folder_name(),
                gone.why
            );
            let redactor = Redactor::default();
            let _ = self
                .journal
                .log(
                    None,
                    NewEvent::new(&redactor, Level::Warn, &line)
                        .step(CycleState::Failed)
                        .notice(true),
                )
                .await;
        }
    }
}
