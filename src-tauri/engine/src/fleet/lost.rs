//! Finding the remembered agents that are lost. `exit.rs` judges the evidence that is gathered
//! here.

use selfcycle_agent::exit_note::{self, EndedBy};
use selfcycle_agent::turn::Turn;
use selfcycle_agent::{Binding, Ending, LiveAgent};
use selfcycle_cycle::{Activity, CycleMode, CycleState};
use selfcycle_mux::{MuxKind, PaneInfo};
use selfcycle_store::journal::{Cycle, Journal, Level, NewEvent};
use selfcycle_store::{AgentFlag, KnownAgent, RememberedAgent};
use selfcycle_system::clock;
use selfcycle_system::process::{ProcessId, ProcessTable};

use super::exit::{self, Exit, ExitEvidence, FormerPane};
use super::idle_shell::{self, Since};
use super::remembering::server_of;
use super::{StatusKind, pause, restoring};
use crate::Result;
use crate::refusal::Refusal;

pub use super::exit::LossCause;

/// An agent's last restart is among this many of its newest cycles.
const CYCLES_CONSULTED: u32 = 20;

#[derive(Clone, Debug)]
pub struct LostAgent {
    pub agent: KnownAgent,
    pub record: RememberedAgent,
    pub cause: LossCause,
    /// The agent's pane is still there, and nobody has used the pane since.
    pub pane_is_free: bool,
    /// The mode that the agent had, if that is certain.
    pub permission_mode: Option<String>,
    /// The agent was in the middle of a turn, and is not paused. It is told to carry on as it returns.
    pub was_mid_turn: bool,
}

impl LostAgent {
    /// Why the agent could not come back, as far as that shows without asking a login shell.
    pub fn obstacle(&self) -> Option<Refusal> {
        restoring::require_restorable(&self.record).err()
    }

    /// The process that keeps a parked agent's pane, if that still runs.
    pub fn keeper(&self) -> Option<ProcessId> {
        Some(self.record.parking.as_ref()?.keeper).filter(|keeper| keeper.is_alive())
    }

    /// Whether a refresh of the pane would bring this agent back there.
    pub fn is_waiting_in(&self, pane: &PaneInfo) -> bool {
        self.pane_is_free && self.record.address == pane.address
    }
}

/// An agent whose multiplexer has gone or does not answer, and that cannot be brought back yet.
pub struct MissingAgent {
    pub agent: KnownAgent,
    pub record: RememberedAgent,
    pub cause: MissingCause,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum MissingCause {
    #[strum(to_string = "its process has not finished exiting; restore again once it has")]
    StillExiting,
    #[strum(
        to_string = "a cycle of it is still open; wait for that or abort it, and restore again"
    )]
    OpenCycle,
    #[strum(
        to_string = "its multiplexer does not answer, so its pane may still be there; `selfcycle list` says why"
    )]
    SilentMultiplexer,
}

/// What has become of an agent whose process has gone.
enum Fate {
    Lost(Box<LostAgent>),
    Undecided,
    Forgotten,
}

/// The panes and processes that one list found.
pub struct Surroundings<'a> {
    pub table: &'a ProcessTable,
    pub panes: &'a [(PaneInfo, Option<LiveAgent>)],
    /// The multiplexers that did not answer.
    pub silent: Vec<MuxKind>,
}

/// Returns the lost agents and the missing agents, and forgets those that were meant to end. Tells
/// the person of each new crash.
pub async fn find(
    journal: &Journal,
    remembered: &[KnownAgent],
    surroundings: &Surroundings<'_>,
) -> Result<(Vec<LostAgent>, Vec<MissingAgent>)> {
    // A process in the table counts as alive even if it has died since, because the table still
    // shows its pane as it was.
    let is_alive = |process: ProcessId| surroundings.table.has(process) || process.is_alive();
    let mut lost = Vec::new();
    let mut missing = Vec::new();
    for agent in remembered {
        let has_process = agent.process.is_some_and(is_alive);
        let fate = if has_process {
            Fate::Undecided
        } else {
            examine(journal, agent, surroundings).await?
        };
        match fate {
            Fate::Lost(agent) => lost.push(*agent),
            Fate::Undecided => missing.extend(surroundings.missing(agent, has_process)),
            Fate::Forgotten => {}
        }
    }

    lost.sort_by_key(|lost| (lost.record.root.start, lost.record.binding.started_at));
    // If two agents were lost from one pane, the later agent has the pane.
    for index in 0..lost.len() {
        let record = &lost[index].record;
        let is_later = |other: &LostAgent| {
            other.record.address == record.address
                && other.record.binding.started_at > record.binding.started_at
        };
        if lost.iter().any(is_later) {
            lost[index].pane_is_free = false;
        }
    }
    Ok((lost, missing))
}

async fn examine(
    journal: &Journal,
    agent: &KnownAgent,
    surroundings: &Surroundings<'_>,
) -> Result<Fate> {
    let cycles = journal.cycles_of_agent(&agent.id, CYCLES_CONSULTED).await?;
    let Some(mut record) = agent.record.clone() else {
        return Ok(Fate::Forgotten);
    };
    // The agent may have been parked since its record was read.
    if record.parking.is_none()
        && cycles
            .iter()
            .any(|cycle| cycle.spec.mode == CycleMode::Park)
    {
        let latest = journal.agent(&agent.id).await?;
        record.parking = latest.and_then(|latest| latest.record?.parking);
    }
    note_crash_on_screen(&record, surroundings).await;
    let ending = record.binding.kind.adapter().ending(&record.binding);
    if let Ending::Killed { session_id } = &ending {
        // The process may have changed its conversation since we last saw it.
        record.binding.session_id = session_id.clone();
    }
    // The conversation may have moved to the background, and had its later turns there.
    if let Some(session_id) = record.binding.kind.adapter().continued_in(&record.binding) {
        let continued = Binding {
            session_id,
            ..record.binding.clone()
        };
        if continued.transcript().is_some() || continued.is_open() {
            record.binding = continued;
        }
    }
    // A hand-off that was cut short has left a conversation with nothing in it.
    let mut handoffs = cycles
        .iter()
        .filter_map(|cycle| cycle.spec.handoff.as_ref());
    if let Some(handoff) = handoffs.find(|handoff| handoff.to == record.binding.session_id)
        && !cycles.iter().any(Cycle::is_open)
        && !record.binding.has_had_turn()
    {
        record.binding.session_id = handoff.from.clone();
    }
    let exit = exit::judge(surroundings.evidence(&record, ending, &cycles));
    if let Exit::Undecided { missed_at } = exit {
        record.missed_at = Some(missed_at);
    }
    journal.revise_record(agent, &record).await?;
    let (cause, permission_mode) = match exit {
        Exit::Unknown | Exit::Undecided { .. } => return Ok(Fate::Undecided),
        Exit::Intended => {
            journal.forget_record(agent).await?;
            return Ok(Fate::Forgotten);
        }
        Exit::Lost {
            cause,
            permission_mode,
        } => (cause, permission_mode),
    };

    if cause.is_crash() && !agent.crash_told {
        let message = format!("{} {cause}, and can be brought back", agent.name);
        let notice = NewEvent::plain(Level::Warn, &message)
            .notice_of(CycleState::Failed)
            .about_agent(&agent.id);
        journal
            .flag_agent(agent, AgentFlag::CrashTold, &[notice])
            .await?;
    }
    let mut lost = LostAgent {
        was_mid_turn: cause != LossCause::Parked
            && was_mid_turn(journal, agent, &record.binding).await?,
        agent: agent.clone(),
        record,
        cause,
        pane_is_free: false,
        permission_mode,
    };
    if let Some((pane, None)) = surroundings.former_pane(&lost.record) {
        inspect_pane(&mut lost, pane, surroundings.table).await;
    }
    Ok(Fate::Lost(Box::new(lost)))
}

/// Keeps the evidence of a crash that only the pane has, before a person clears it away.
async fn note_crash_on_screen(record: &RememberedAgent, surroundings: &Surroundings<'_>) {
    let binding = &record.binding;
    let adapter = binding.kind.adapter();
    if adapter.shows_crash_only_on_screen()
        && matches!(
            adapter.ending(binding),
            Ending::Stopped {
                by_signal: false,
                ..
            }
        )
        && let (Some(process), Some((pane, None))) =
            (binding.process, surroundings.former_pane(record))
        && let Ok(capture) = pane.address.handle().capture_viewport().await
        && adapter.crash_screen(&capture.screen).is_some()
    {
        exit_note::write(&binding.env, process.pid, EndedBy::Crash);
    }
}

async fn was_mid_turn(journal: &Journal, agent: &KnownAgent, binding: &Binding) -> Result<bool> {
    let adapter = binding.kind.adapter();
    let turn = binding
        .transcript()
        .and_then(|transcript| Turn::last(&*transcript));
    let last_record = adapter
        .last_record_time(binding)
        .filter(|at| *at >= binding.started_at);
    let was_cut_off = |turn: Turn| match adapter.activity_when_killed(binding) {
        Some(Activity::Working) => !turn.has_ended(),
        Some(Activity::Idle | Activity::Background) => false,
        _ => turn.is_unfinished(),
    };
    let Some(last_record) = last_record.filter(|_| turn.is_some_and(was_cut_off)) else {
        return Ok(false);
    };
    // A person who takes a prompt back before any reply leaves no record of that.
    let was_seen_idle = journal
        .last_status(&agent.id, &StatusKind::Idle.name())
        .await?
        .is_some_and(|idle| idle.since > last_record);
    Ok(!was_seen_idle && pause::of(journal, binding).await?.is_none())
}

impl Surroundings<'_> {
    fn server_is_alive(&self, record: &RememberedAgent) -> bool {
        // Such a server may have been started anew since the record was written.
        let has_outlived_server =
            record.address.handle().processes_outlive_its_server() && self.table.has(record.root);
        has_outlived_server || record.server.is_some_and(|server| self.table.has(server))
    }

    fn missing(&self, agent: &KnownAgent, has_process: bool) -> Option<MissingAgent> {
        let record = agent.record.as_ref()?;
        let is_listed = |(_, live): &(PaneInfo, Option<LiveAgent>)| {
            live.as_ref()
                .is_some_and(|live| Some(live.process.id) == agent.process)
        };
        let is_on_its_server = |(pane, _): &(PaneInfo, Option<LiveAgent>)| {
            pane.address == record.address || server_of(pane, self.table) == record.server
        };
        let server_is_alive = self.server_is_alive(record);
        if self.panes.iter().any(is_listed)
            || (server_is_alive && self.panes.iter().any(is_on_its_server))
        {
            return None;
        }
        let cause = if has_process {
            let has_terminal = agent.process?.process()?.tty.is_some();
            (!server_is_alive || !has_terminal).then_some(MissingCause::StillExiting)?
        } else if record.binding.is_open_or_opening() {
            return None;
        } else if agent.has_open_cycle {
            MissingCause::OpenCycle
        } else if self.silent.contains(&record.address.kind()) {
            MissingCause::SilentMultiplexer
        } else {
            // The pane's shell or the server itself is on its way out, unless a person closed the pane.
            (!server_is_alive || !record.address.handle().outlasts_its_server())
                .then_some(MissingCause::StillExiting)?
        };
        Some(MissingAgent {
            agent: agent.clone(),
            record: record.clone(),
            cause,
        })
    }

    /// A new server can give the agent's old address to an unrelated pane.
    fn former_pane(&self, record: &RememberedAgent) -> Option<&(PaneInfo, Option<LiveAgent>)> {
        if !self.server_is_alive(record) && !record.address.handle().outlasts_its_server() {
            return None;
        }
        self.panes
            .iter()
            .find(|(pane, _)| pane.address == record.address)
    }

    /// `cycles` are the agent's own, newest first.
    fn evidence(&self, record: &RememberedAgent, ending: Ending, cycles: &[Cycle]) -> ExitEvidence {
        let binding = &record.binding;
        let is_resuming = |agent: &LiveAgent| {
            agent.binding.is_none()
                && agent
                    .invocation
                    .args
                    .iter()
                    .any(|arg| arg.ends_with(binding.session_id.as_str()))
        };
        let mut live_agents = self.panes.iter().filter_map(|(_, agent)| agent.as_ref());
        let last_restart = cycles.iter().find(|cycle| cycle.progress.has_restarted());
        // A new process is remembered at its cycle's end, which it may not have lived to see.
        let has_crashed_unremembered = |cycle: &Cycle| {
            let process = cycle.launch.as_ref().and_then(|launch| launch.agent);
            cycle.spec.mode == CycleMode::Refresh
                && process.is_some_and(|process| {
                    exit_note::read_for(binding, process.pid) == Some(EndedBy::Crash)
                })
        };
        let failed_restart = last_restart.filter(|cycle| {
            (cycle.state == CycleState::Failed || has_crashed_unremembered(cycle))
                && cycle.address == record.address
                && cycle.spec.armed_at > binding.started_at
        });
        let holder = binding.kind.adapter().process_on_conversation(binding);
        let holding_agent = holder
            .and_then(ProcessId::process)
            .as_ref()
            .and_then(selfcycle_agent::recognise);
        let runs_in_background =
            holding_agent.is_some_and(|agent| agent.unsupported_reason.is_some());
        ExitEvidence {
            now: clock::now(),
            multiplexer_kills: record.address.handle().kills_on_purpose(),
            ending,
            is_coming_back: runs_in_background
                || cycles.iter().any(Cycle::is_open)
                || live_agents.any(is_resuming),
            is_open_elsewhere: binding.open_elsewhere().is_some(),
            failed_launch: failed_restart.map(|cycle| cycle.launch.clone().unwrap_or_default()),
            parking: record.parking.clone(),
            pane: match self.former_pane(record) {
                None => FormerPane::NotListed,
                Some((_, None)) => FormerPane::HasNoAgent,
                Some((_, Some(_))) => FormerPane::HasAnotherAgent,
            },
            server_is_alive: self.server_is_alive(record),
            server_is_silent: self.silent.contains(&record.address.kind()),
            root_is_alive: self.table.has(record.root),
            was_root: binding.process == Some(record.root),
            transcript_grew: binding.transcript_end() > record.transcript_end,
            missed_at: record.missed_at,
            last_permission_mode: record.last_permission_mode.clone(),
        }
    }
}

/// Reads from the screen whether anybody has used the pane, and which mode a crashed agent was in.
async fn inspect_pane(lost: &mut LostAgent, pane: &PaneInfo, table: &ProcessTable) {
    // A keeper gives nobody a shell.
    if lost.keeper().is_some() {
        lost.pane_is_free = pane.cannot_respawn.is_none();
        return;
    }
    let handle = pane.address.handle();
    let Ok(capture) = handle.capture_viewport().await else {
        return;
    };
    let binding = &lost.record.binding;
    let adapter = binding.kind.adapter();
    let mut since = Since::NewShell;
    let has_outlived_server =
        lost.cause == LossCause::Parked && !lost.record.server.is_some_and(ProcessId::is_alive);
    if lost.cause != LossCause::MultiplexerEnded && !has_outlived_server {
        let crash_screen = adapter.crash_screen(&capture.screen);
        since = Since::Crash(crash_screen.as_ref().map(|screen| screen.row));
        if lost.permission_mode.is_none() {
            lost.permission_mode = crash_screen.and_then(|screen| screen.mode);
        }
    }
    let has_shell = capture.root.is_some_and(|root| table.get(root).is_some());
    let folder = binding
        .env
        .get("PWD")
        .and_then(|path| path.rsplit('/').next())
        .unwrap_or_default();
    let looks_unused =
        !has_shell || idle_shell::shows_only_empty_prompts(adapter, &capture.screen, since, folder);
    lost.pane_is_free =
        pane.cannot_respawn.is_none() && looks_unused && !capture.may_be_in_use(handle, table);
}
