//! The fleet as people and programs see it. Every text here is redacted.

use selfcycle_agent as agent;
use selfcycle_agent::{AgentKind, Binding, BindingSummary, LiveAgent, Record, ServerStatus};
use selfcycle_cycle::loaded::ServerState;
use selfcycle_cycle::{Activity, AgentId, CycleState};
use selfcycle_mux::{MuxKind, PaneInfo, TERMINAL};
use selfcycle_store::KnownAgent;
use selfcycle_store::journal::Cycle;
use selfcycle_system::redact::Redactor;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::lost::LostAgent;
use super::resume_binding::ResumeBindingSummary;
use super::status::{Status, StatusKind};
use crate::refusal::{Refusal, RefusalKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Fleet {
    pub panes: Vec<PaneSummary>,
    /// The agents that have crashed, or have gone with their multiplexer.
    pub lost: Vec<LostSummary>,
    /// The agents that we have stopped until they are wanted.
    pub parked: Vec<LostSummary>,
    /// One line for each reason why this list may be incomplete, such as a multiplexer that did not
    /// answer.
    pub problems: Vec<String>,
    pub lockout: Option<Lockout>,
    /// The other machines. Their panes and agents are among those above.
    pub hosts: Vec<HostSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct HostSummary {
    pub name: String,
    /// Why the host is out of reach. This is a line of the fleet's `problems` too.
    pub problem: Option<String>,
    /// While the host is out of reach: when it last answered, in milliseconds since the Unix epoch.
    pub seen_at: Option<i64>,
}

impl Fleet {
    /// Whether the agent is on a machine that does not answer.
    pub fn is_out_of_reach(&self, agent: &AgentId) -> bool {
        let host = agent.as_str().split_once('/').map(|(host, _)| host);
        self.hosts
            .iter()
            .any(|other| Some(other.name.as_str()) == host && other.problem.is_some())
    }

    /// False if a multiplexer, the journal or an agent's configuration could not be read.
    pub fn is_complete(&self) -> bool {
        self.problems.is_empty() && self.panes.iter().all(|pane| pane.unreadable.is_none())
    }
}

/// A multiplexer that runs, and shuts us out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct Lockout {
    pub mux: MuxKind,
    /// The line of `problems` that says so.
    pub problem: String,
    /// The one step that mends it.
    pub step: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct PaneSummary {
    pub id: String,
    /// Stays the same for the pane's whole life. `id` grows longer while another server has the
    /// same id.
    pub key: String,
    /// Our id for the pane's agent, which may be live, lost or restarting.
    /// Null until the agent has said which conversation it is on.
    pub agent_id: Option<AgentId>,
    /// The name of the pane's agent, which no other agent has. Null if the pane has no agent.
    pub name: Option<String>,
    pub status: Status,
    /// While the pane's machine is out of reach: the status that was last seen.
    pub last_status: Option<Status>,
    /// When the agent began what it is doing, in milliseconds since the Unix epoch.
    pub since: Option<i64>,
    /// What the agent, or one of its cycles, needs a person for.
    pub asks: Option<String>,
    pub mux: MuxKind,
    /// `terminal`, or whatever else the multiplexer shows there.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    /// Where a person finds the pane in its multiplexer.
    pub place: String,
    /// cmux's workspace, or tmux's session.
    pub workspace: Option<String>,
    pub agent: Option<AgentSummary>,
    pub binding: Option<BindingSummary>,
    pub tracked: Option<ResumeBindingSummary>,
    /// Why a refresh would be refused.
    pub refusal: Option<String>,
    pub refusal_kind: Option<RefusalKind>,
    /// Why the agent needs a restart.
    pub outdated: Vec<String>,
    /// Why we cannot tell whether the agent's configuration has changed, such as a broken file.
    pub unreadable: Option<String>,
    /// What became of the pane's agent, if a refresh would bring that agent back here.
    pub lost: Option<String>,
    /// No rule acts on the agent.
    pub exempt: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct LostSummary {
    pub agent_id: AgentId,
    pub name: String,
    pub binding: BindingSummary,
    pub title: String,
    pub why: String,
    /// The agent's own pane, if that is still there and unused. Otherwise a restore opens a new
    /// pane.
    pub pane: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct AgentSummary {
    pub kind: AgentKind,
    pub pid: i32,
    pub version: Option<String>,
    pub state: AgentState,
    /// How much of its context the agent has used. Null before its first reply.
    pub context_tokens: Option<u64>,
    /// How many tokens its context may take before it compacts by itself. Null before its first reply.
    pub context_window: Option<u64>,
    /// The agent has been paused, and has not been resumed or done any work since.
    pub paused: bool,
    /// The agent belongs to another agent's team, and takes no cycle.
    pub teammate: bool,
    /// The API error that the agent is sitting idle on.
    pub stopped_on: Option<String>,
    /// If that error is a usage limit: when the limit resets, in milliseconds since the Unix epoch.
    pub limit_resets_at: Option<i64>,
    pub failed_servers: Vec<FailedServer>,
    /// The start of the model's latest words, on one line.
    pub last_said: Option<String>,
}

/// An MCP server that the agent could not reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(export)]
pub struct FailedServer {
    pub name: String,
    pub error: Option<String>,
}

/// What the agent's process reports. Show people the pane's `status` instead.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum AgentState {
    Starting,
    Idle,
    Busy,
    /// Between turns, with a background task running.
    Background,
    /// Waiting for a person.
    Waiting,
    Suspended,
}

impl AgentState {
    pub(crate) fn of(agent: &LiveAgent) -> AgentState {
        if !agent.process.in_foreground() {
            return AgentState::Suspended;
        }
        match agent.activity {
            Activity::Starting => AgentState::Starting,
            Activity::Idle => AgentState::Idle,
            Activity::Working => AgentState::Busy,
            Activity::Background => AgentState::Background,
            Activity::Asking(_) | Activity::InDialog => AgentState::Waiting,
        }
    }
}

fn last_said(binding: &Binding, redactor: &Redactor) -> Option<String> {
    const MOST_WORDS: usize = 40;
    const MOST_CHARS: usize = 240;
    /// A longer search would slow every list, for words that are old news.
    const MOST_RECORDS: usize = 40;
    let (mut said, mut read) = (None, 0);
    binding.transcript()?.find_last(&mut |record| {
        if let Record::Reply(reply) = record
            && !reply.calls_tool
            && !reply.words.trim().is_empty()
        {
            said = Some(redactor.redact(&reply.words));
        }
        read += 1;
        said.is_some() || read == MOST_RECORDS
    });
    let said = said?;
    let words: Vec<_> = said.split_whitespace().take(MOST_WORDS).collect();
    Some(words.join(" ").chars().take(MOST_CHARS).collect())
}

impl AgentSummary {
    pub(crate) fn new(
        agent: &LiveAgent,
        paused: bool,
        servers: &[ServerStatus],
        redactor: &Redactor,
    ) -> AgentSummary {
        let binding = agent.binding.as_ref();
        let error = agent.stopped_on();
        AgentSummary {
            last_said: binding.and_then(|binding| last_said(binding, redactor)),
            context_window: binding
                .and_then(|binding| agent.kind.adapter().context_window(binding)),
            kind: agent.kind,
            pid: agent.process.id.pid,
            version: agent.running_version().cloned(),
            state: AgentState::of(agent),
            context_tokens: binding
                .and_then(|binding| agent.kind.adapter().context_tokens(binding)),
            paused,
            teammate: agent.is_teammate,
            stopped_on: error.as_ref().map(|error| redactor.redact(&error.text)),
            limit_resets_at: error
                .and_then(|error| error.limit_resets_at())
                .map(|at| at.0),
            failed_servers: servers
                .iter()
                .filter(|server| server.state == ServerState::Failed)
                .map(|server| FailedServer {
                    name: redactor.redact(&server.name),
                    error: server.error.as_ref().map(|error| redactor.redact(error)),
                })
                .collect(),
        }
    }

    pub(crate) fn status(&self) -> StatusKind {
        match self.state {
            _ if self.teammate => StatusKind::Teammate,
            AgentState::Idle | AgentState::Background if self.paused => StatusKind::Paused,
            _ if self.limit_resets_at.is_some() => StatusKind::UsageLimit,
            _ if self.stopped_on.is_some() => StatusKind::ApiError,
            AgentState::Idle => StatusKind::Idle,
            AgentState::Starting => StatusKind::Starting,
            AgentState::Busy => StatusKind::Working,
            AgentState::Background => StatusKind::Background,
            AgentState::Waiting => StatusKind::NeedsYou,
            AgentState::Suspended => StatusKind::Suspended,
        }
    }
}

impl PaneSummary {
    /// The pane's own facts, as if it had no agent.
    pub(crate) fn of_empty_pane(pane: &PaneInfo, redactor: &Redactor) -> PaneSummary {
        let kind = redactor.redact(&pane.kind);
        let mut status = Status::new(StatusKind::NoAgent);
        if pane.kind != TERMINAL {
            status.text.clone_from(&kind);
        }
        PaneSummary {
            id: pane.id.clone(),
            key: pane.address.handle().key(),
            agent_id: None,
            name: None,
            status,
            last_status: None,
            since: None,
            asks: None,
            mux: pane.address.kind(),
            kind,
            title: redactor.redact(&pane.title),
            place: redactor.redact(&pane.place),
            workspace: pane
                .workspace
                .as_ref()
                .map(|workspace| redactor.redact(workspace)),
            agent: None,
            binding: None,
            tracked: pane
                .tracked
                .as_ref()
                .map(|record| ResumeBindingSummary::new(record, None, redactor)),
            refusal: None,
            refusal_kind: None,
            outdated: Vec::new(),
            unreadable: None,
            lost: None,
            exempt: false,
        }
    }

    pub(crate) fn set_agent(&mut self, agent: &KnownAgent) {
        self.agent_id = Some(agent.id.clone());
        self.name = Some(agent.name.clone());
        self.exempt = agent.exempt;
    }

    pub(crate) fn set_refusal(&mut self, refusal: Option<Refusal>, redactor: &Redactor) {
        self.refusal_kind = refusal.as_ref().map(|refusal| refusal.kind);
        self.refusal = refusal.map(|refusal| redactor.redact(&refusal.message));
    }

    /// Adds what the pane's open cycles say about its agent.
    pub(crate) fn add_open_cycles(&mut self, cycles: &[&Cycle]) {
        let states: Vec<_> = cycles.iter().map(|cycle| cycle.state).collect();
        let is_starting =
            self.agent.as_ref().map(|agent| agent.state) == Some(AgentState::Starting);
        // A restart answers some dialogs itself, and says so if it cannot.
        if is_starting && cycles.iter().any(|cycle| cycle.is_restarting()) {
            self.status = Status::new(StatusKind::Starting);
        }
        self.status = self.status.clone().with_open_cycles(&states);
        let needs_person = |cycle: &&&Cycle| cycle.state == CycleState::NeedsPerson;
        if self.status.kind != StatusKind::NeedsYou {
            self.asks = None;
        } else if let Some(cycle) = cycles.iter().find(needs_person)
            && self.asks.is_none()
        {
            self.asks = Some(cycle.reason.clone());
            self.since = self.since.max(Some(cycle.spec.armed_at.0));
        }
        // In the middle of a restart, only the cycle knows whose pane this is.
        if self.agent_id.is_none()
            && let Some(cycle) = cycles.first()
        {
            self.agent_id = Some(cycle.agent.clone());
            self.name = Some(cycle.name.clone());
        }
    }
}

impl LostSummary {
    pub(crate) fn new(lost: &LostAgent, pane: Option<&PaneInfo>) -> LostSummary {
        let binding = Binding {
            process: None,
            ..lost.record.binding.clone()
        };
        LostSummary {
            agent_id: lost.agent.id.clone(),
            name: lost.agent.name.clone(),
            binding: summary_to_resume(&binding, lost.permission_mode.as_deref()),
            title: lost.record.title.clone(),
            why: lost.cause.to_string(),
            pane: pane.map(|pane| pane.id.clone()),
        }
    }
}

/// Summarises a binding that has no process, with the command that would resume it.
pub(crate) fn summary_to_resume(
    binding: &Binding,
    permission_mode: Option<&str>,
) -> BindingSummary {
    let redactor = binding.redactor();
    let command = binding
        .kind
        .adapter()
        .resume_command(binding, permission_mode);
    BindingSummary {
        command: Some(agent::shown_command(&command, &redactor)),
        ..binding.summary_with_redactor(None, &redactor)
    }
}
