//! The user's panes, the agents in them, and whether each can be cycled.

mod census;
mod target;

use selfcycle_agent as agent;
use selfcycle_agent::checkpoint::{self, Ledger};
use selfcycle_agent::{AgentKind, BindingSummary, Launch, LiveAgent};
use selfcycle_cycle::Activity;
use selfcycle_mux as mux;
use selfcycle_mux::{MuxKind, PaneInfo};
use selfcycle_system::process::{Invocation, ProcessTable};
use selfcycle_system::redact::Redactor;
use serde::Serialize;
use ts_rs::TS;

use self::target::list_panes;
use crate::revival::{self, ResumeBindingSummary};
use crate::roster::fate::Gone;
use crate::{Engine, Error, Result};

pub(crate) use self::census::{FleetSnapshot, PaneEntry};
pub(crate) use self::target::{
    NOT_ON_DISK, Target, calling_agent, conversations, find, once_saved, restartable, unsaved,
    usable,
};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct Fleet {
    pub panes: Vec<PaneSummary>,
    /// The agents that have crashed, or gone with their multiplexer.
    pub lost: Vec<LostSummary>,
    /// One line for each multiplexer that did not answer.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct PaneSummary {
    pub id: String,
    /// Stays the same for the pane's whole life, which `id` does not when servers collide.
    pub key: String,
    pub mux: MuxKind,
    /// `terminal`, or what else cmux shows there.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub place: String,
    /// cmux's workspace, or tmux's session.
    pub workspace: Option<String>,
    pub agent: Option<AgentSummary>,
    pub binding: Option<BindingSummary>,
    pub tracked: Option<ResumeBindingSummary>,
    /// Why a refresh would be refused.
    pub refusal: Option<String>,
    /// Why its agent needs a restart.
    pub outdated: Vec<String>,
    /// What became of its agent, if a refresh would bring one back here.
    pub lost: Option<String>,
    /// No rule acts on it.
    pub exempt: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct LostSummary {
    pub binding: BindingSummary,
    pub title: String,
    pub why: String,
    /// Its own, if that is still there and unused. Otherwise a restore opens a new one.
    pub pane: Option<String>,
}

impl LostSummary {
    fn new(gone: &Gone, pane: Option<&String>) -> LostSummary {
        let binding = &gone.entry.binding;
        let command = binding.kind.adapter().resume_command(
            &agent::Binding {
                process: None,
                ..binding.clone()
            },
            gone.mode.as_deref(),
        );
        LostSummary {
            binding: BindingSummary {
                command: Some(agent::shown_command(&command, &binding.redactor())),
                ..binding.summary(None)
            },
            title: gone.entry.title.clone(),
            why: gone.why.into(),
            pane: pane.filter(|_| gone.pane_is_free).cloned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct AgentSummary {
    pub kind: AgentKind,
    pub pid: i32,
    pub version: Option<String>,
    pub state: AgentState,
    /// How much of its context it has used. Null before its first reply.
    pub context_tokens: Option<u64>,
    /// It has an active checkpoint, and has called no tool since.
    pub paused: bool,
    /// The API error that it is sitting idle on.
    pub stopped_on: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum AgentState {
    Starting,
    Idle,
    Busy,
    /// Between turns, with a background task running.
    Background,
    /// For a person.
    Waiting,
    Suspended,
}

impl std::fmt::Display for AgentState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl AgentState {
    pub(crate) fn of(agent: &LiveAgent) -> AgentState {
        match agent.activity {
            _ if !agent.process.in_foreground() => AgentState::Suspended,
            Activity::Starting => AgentState::Starting,
            Activity::Idle => AgentState::Idle,
            Activity::Working => AgentState::Busy,
            Activity::Background => AgentState::Background,
            Activity::Asking(_) | Activity::InDialog => AgentState::Waiting,
        }
    }
}

impl Engine {
    pub async fn list(&self) -> Fleet {
        self.census().await.fleet()
    }

    /// Stops offering to bring back the lost agents, or those of these conversations. Returns how many.
    pub async fn forget_lost(&self, sessions: Option<&[String]>) -> Result<usize> {
        let is_picked = |gone: &&Gone| {
            sessions.is_none_or(|ids| {
                ids.iter()
                    .any(|id| gone.entry.binding.session_id.starts_with(id))
            })
        };
        let census = self.census().await;
        census.require_sessions(sessions.unwrap_or_default())?;
        let forgotten = census
            .gone
            .iter()
            .filter(is_picked)
            .map(|gone| self.roster().forget(&gone.entry))
            .count();
        self.note(
            crate::Level::Info,
            &format!("{forgotten} lost agent(s) will not be brought back"),
        )
        .await;
        Ok(forgotten)
    }

    /// The pane's text as it is now, redacted.
    pub async fn screen(&self, pane: Option<&str>) -> Result<String> {
        let Target { pane, agent, .. } = find(pane).await?;
        let look = pane
            .address
            .handle()
            .capture_viewport()
            .await
            .map_err(|error| Error::Refused(error.to_string()))?;
        let mut redactor = agent.as_ref().map(LiveAgent::redactor).unwrap_or_default();
        redactor.learn(&mux::credentials(), &[]);
        let shell = ProcessTable::read()
            .on_terminal_of(pane.root.unwrap_or_default())
            .into_iter()
            .find_map(|it| it.invocation());
        if let Some(Invocation { env, args }) = &shell {
            redactor.learn(env, args);
        }
        let rows: Vec<_> = look
            .screen
            .rows
            .iter()
            .map(|row| row.text.trim_end())
            .collect();
        Ok(redactor.redact(rows.join("\n").trim_end()))
    }

    /// Brings the pane into view in its multiplexer, and returns its id.
    pub async fn focus(&self, pane: Option<&str>) -> Result<String> {
        let pane = find(pane).await?.pane;
        pane.address
            .handle()
            .focus()
            .await
            .map_err(|error| Error::Refused(error.to_string()))?;
        Ok(pane.id)
    }
}

impl PaneSummary {
    /// `gone` is the agent that a refresh would bring back here.
    fn new(
        table: &ProcessTable,
        pane: &PaneInfo,
        agent: Option<&LiveAgent>,
        launch: Result<Launch, String>,
        outdated: Vec<String>,
        gone: Option<&Gone>,
    ) -> PaneSummary {
        let redactor = agent.map(LiveAgent::redactor).unwrap_or_default();
        let (binding, refusal) = match (agent, gone) {
            (Some(agent), _) => (
                agent
                    .binding
                    .as_ref()
                    .map(|bound| bound.summary_with_redactor(launch.as_ref().ok(), &redactor)),
                launch.err(),
            ),
            (None, Some(gone)) => (Some(LostSummary::new(gone, None).binding), gone.obstacle()),
            (None, None) => revival::preview(table, pane),
        };
        let refusal = if agent.is_some() {
            refusal
        } else {
            pane.unsupported_reason
                .clone()
                .or(refusal)
                .or(pane.cannot_respawn.clone())
        };
        PaneSummary {
            id: pane.id.clone(),
            key: pane.address.file_name(),
            mux: pane.address.kind(),
            kind: redactor.redact(&pane.kind),
            title: redactor.redact(&pane.title),
            place: redactor.redact(&pane.place),
            workspace: pane
                .workspace
                .as_ref()
                .map(|workspace| redactor.redact(workspace)),
            agent: agent.map(|agent| AgentSummary::new(agent, &redactor)),
            binding,
            tracked: pane
                .tracked
                .as_ref()
                .map(|tracked| ResumeBindingSummary::new(tracked, agent, &redactor)),
            refusal: refusal.map(|why| redactor.redact(&why)),
            outdated: outdated.iter().map(|why| redactor.redact(why)).collect(),
            lost: gone.map(|gone| gone.why.into()),
            exempt: false,
        }
    }
}

impl AgentSummary {
    /// Whether it has begun any work, and is not paused.
    pub fn can_pause(&self) -> bool {
        !self.paused && (self.context_tokens.is_some() || self.state != AgentState::Idle)
    }

    fn new(agent: &LiveAgent, redactor: &Redactor) -> AgentSummary {
        let binding = agent.binding.as_ref();
        AgentSummary {
            kind: agent.kind,
            pid: agent.process.id.pid,
            version: agent.version.clone(),
            state: AgentState::of(agent),
            context_tokens: binding.and_then(|bound| agent.kind.adapter().context_tokens(bound)),
            paused: binding.is_some_and(|bound| {
                Ledger::read(bound, checkpoint::RECENT_BYTES)
                    .resting_on()
                    .is_some()
            }),
            stopped_on: agent.stopped_on().map(|error| redactor.redact(&error)),
        }
    }
}
