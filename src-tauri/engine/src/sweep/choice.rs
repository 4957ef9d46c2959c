//! Which agents a sweep acts on, and why.

use selfcycle_store::journal::{Cycle, Member, SweepKind};
use serde::Serialize;
use ts_rs::TS;

use super::SweepRequest;
use crate::fleet::{self, AgentState, FleetSnapshot, PaneEntry};
use crate::roster::fate::Gone;
use crate::{Engine, Error, Result, outdated};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(export)]
pub enum Verdict {
    Goes,
    /// The sweep is not for it.
    Skipped,
    /// It should go, and cannot.
    Refused,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct Choice {
    /// What picks it in a request: its pane's id, or for a restore its conversation's.
    pub id: String,
    /// Null where a restore would open a new one.
    pub pane: Option<String>,
    pub name: String,
    pub verdict: Verdict,
    pub why: String,
    /// It is the agent that asks, so it goes last.
    pub drives: bool,
    #[serde(skip)]
    pub(super) member: Option<Member>,
}

impl Engine {
    /// What a sweep would do with each agent. It changes nothing.
    pub async fn choose(&self, request: &SweepRequest) -> Result<Vec<Choice>> {
        let (census, open) = (self.census().await, self.journal.open_cycles().await?);
        if let (Some(problem), None, false) = (
            census.problems.first(),
            &request.panes,
            request.kind == SweepKind::Restore,
        ) {
            return Err(Error::Refused(format!(
                "some panes are out of reach, so name the others with --pane: {problem}"
            )));
        }
        let sweeps = self.journal.recent_sweeps(0).await?;
        if let Some(other) = sweeps.iter().find(|other| {
            other.kind == request.kind && other.rule.is_none() && request.rule.is_none()
        }) {
            let id = &other.id;
            return Err(Error::Refused(format!(
                "sweep {id} is still at it; wait for it, or run `selfcycle abort {id}`"
            )));
        }
        let picks = request.panes.as_deref().unwrap_or_default();
        let is_picked = |answers: &dyn Fn(&str) -> bool| {
            request.panes.is_none() || picks.iter().any(|id| answers(id))
        };
        if request.kind == SweepKind::Restore {
            census.require_sessions(picks)?;
            let picked = census
                .gone
                .iter()
                .filter(|gone| is_picked(&|id| gone.entry.binding.session_id.starts_with(id)));
            return Ok(picked.map(|gone| to_restore(gone, &census)).collect());
        }
        let has_agent = |id: &&String| {
            census
                .panes
                .iter()
                .any(|seen| seen.agent.is_some() && seen.pane.address.answers_to(id))
        };
        if let Some(id) = picks.iter().find(|id| !has_agent(id)) {
            return Err(Error::Refused(format!(
                "there is no agent in pane {id}; `selfcycle list` shows them"
            )));
        }
        let caller = fleet::calling_agent().map(|agent| agent.process.id);
        let picked = census
            .panes
            .iter()
            .filter(|seen| is_picked(&|id| seen.pane.address.answers_to(id)));
        let drives = |seen: &PaneEntry| {
            seen.agent.as_ref().map(|agent| agent.process.id) == caller && request.rule.is_none()
        };
        let mut choices: Vec<_> = picked
            .filter_map(|seen| of_live(seen, request, &open, drives(seen)))
            .collect();
        choices.sort_by_key(|choice| choice.drives);
        Ok(choices)
    }
}

/// Why the sweep is for this agent, or why it is not.
fn reason(seen: &PaneEntry, kind: SweepKind, outdated_only: bool) -> Result<String, &'static str> {
    let agent = seen.summary.agent.as_ref().ok_or("it has no agent")?;
    match kind {
        SweepKind::Refresh if !seen.summary.outdated.is_empty() => {
            Ok(seen.summary.outdated.join("; "))
        }
        SweepKind::Refresh if outdated_only => Err("it is up to date"),
        SweepKind::Refresh | SweepKind::Restore => {
            Ok("it is up to date, and all were asked for".into())
        }
        SweepKind::Pause if agent.paused => Err("it is paused already"),
        SweepKind::Pause if !agent.can_pause() => Err("it has not begun any work"),
        SweepKind::Pause => Ok(format!("it is {}", agent.state)),
        SweepKind::Resume => agent
            .paused
            .then(|| "it is paused".into())
            .ok_or("it is not paused"),
        SweepKind::Continue => agent
            .stopped_on
            .as_ref()
            .map(|error| format!("it stopped on: {error}"))
            .ok_or("it has not stopped on an API error"),
    }
}

fn of_live(
    seen: &PaneEntry,
    request: &SweepRequest,
    open: &[Cycle],
    drives: bool,
) -> Option<Choice> {
    let (PaneEntry { pane, summary, .. }, agent) = (seen, seen.agent.as_ref()?);
    let under_way = open
        .iter()
        .any(|cycle| cycle.address == pane.address && cycle.spec.mode == request.kind.mode());
    let refusal = match request.kind {
        SweepKind::Refresh => summary.refusal.clone().or_else(|| {
            let broken = summary
                .outdated
                .iter()
                .find(|why| *why == outdated::BROKEN)?;
            Some(format!(
                "{broken}; `selfcycle refresh --dry-run` on its pane says why"
            ))
        }),
        _ => fleet::usable(pane, Some(agent)).err(),
    };
    let name = summary
        .binding
        .as_ref()
        .map_or(summary.title.clone(), |binding| {
            binding.folder_name().into()
        });
    let (verdict, why) = match (reason(seen, request.kind, request.outdated), refusal) {
        (Err(why), _) => (Verdict::Skipped, why.into()),
        (Ok(_), _) if under_way => (
            Verdict::Skipped,
            format!("a {} is under way already", request.kind.mode()),
        ),
        (Ok(_), Some(why)) => (Verdict::Refused, why),
        (Ok(why), None) => (Verdict::Goes, why),
    };
    let member = (verdict != Verdict::Skipped).then(|| Member {
        pane: Some((pane.id.clone(), pane.address.clone())),
        session_id: summary
            .binding
            .as_ref()
            .map(|binding| binding.session_id.clone())
            .unwrap_or_default(),
        name: name.clone(),
        why: why.clone(),
        drives,
        passed_over: (verdict == Verdict::Refused).then(|| (why.clone(), false)),
    });
    let timing = match AgentState::of(agent) {
        _ if verdict != Verdict::Goes => "",
        _ if drives => "; it goes last, since it drives the sweep",
        AgentState::Waiting => "; it goes once a person has answered it",
        AgentState::Suspended => "; it goes once it is back in the foreground",
        AgentState::Busy | AgentState::Starting if request.kind != SweepKind::Pause => {
            "; it goes when its turn ends"
        }
        AgentState::Background if request.kind == SweepKind::Refresh => {
            "; it goes when its background task ends"
        }
        _ => "",
    };
    Some(Choice {
        id: pane.id.clone(),
        pane: Some(pane.id.clone()),
        name,
        verdict,
        why: format!("{why}{timing}"),
        drives: drives && member.is_some(),
        member,
    })
}

fn to_restore(gone: &Gone, census: &FleetSnapshot) -> Choice {
    let binding = &gone.entry.binding;
    let pane = census
        .panes
        .iter()
        .find(|seen| gone.pane_is_free && seen.pane.address == gone.entry.address)
        .map(|seen| &seen.pane);
    let (name, why) = (
        binding.summary(None).folder_name().to_owned(),
        format!("it {}", gone.why),
    );
    let obstacle = gone.obstacle();
    Choice {
        id: binding.session_id.clone(),
        pane: pane.map(|pane| pane.id.clone()),
        name: name.clone(),
        verdict: if obstacle.is_some() {
            Verdict::Refused
        } else {
            Verdict::Goes
        },
        why: obstacle.clone().unwrap_or(format!(
            "{why}; it comes back in {} pane",
            if pane.is_some() { "its own" } else { "a new" }
        )),
        drives: false,
        member: Some(Member {
            pane: pane.map(|pane| (pane.id.clone(), pane.address.clone())),
            session_id: binding.session_id.clone(),
            name,
            why,
            drives: false,
            passed_over: obstacle.map(|why| (why, false)),
        }),
    }
}
