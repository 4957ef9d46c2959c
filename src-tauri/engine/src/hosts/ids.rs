//! Saying in each id and name which machine it is from: `billing` on the host `box` is `box/billing` here.
//!
//! Every id from a host gets that host's prefix, whatever the id was. So no host can speak for another
//! machine's agents.

use selfcycle_agent::BindingSummary;
use selfcycle_cycle::{AgentId, CycleId, Handoff, SessionId, SweepId};
use selfcycle_store::journal::{Chain, Event, LogFilter, Message, SkippedAgent};

use super::protocol::{Subject, advice_for};
use crate::fleet::checkpoints::CheckpointSummary;
use crate::fleet::picking::{Picked, PickedAgent};
use crate::fleet::{Fleet, LostSummary, PaneSummary};
use crate::run::arm::{ArmRequest, Armed, DryRun};
use crate::run::chain::report::ChainReport;
use crate::run::control::{Outcome, Selection};
use crate::run::history::CycleSummary;
use crate::run::queue::{QueueEntry, QueueRequest, QueueSelection, Queued, Recipients};
use crate::run::report::{AgentReport, FleetReport, ReportEvent};
use crate::run::sweep::{Choice, Pick, StartedSweep, SweepRequest};
use crate::run::sweep_report::{SweepSummary, SweptPane};
use crate::run::work::WorkReport;

/// The kinds of text that differ from one machine's view to another's.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    /// An id or an agent's name.
    Id,
    /// A sentence of ours, which may advise a command.
    Advice,
}

pub type Visitor<'a> = &'a mut dyn FnMut(Text, &mut String);

/// A request or a reply that can cross a link.
pub trait HasIds {
    /// A bare string is visited as the `kind` that its owner gives.
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>);

    /// Turns a host's reply into this machine's view of it.
    fn add_host(&mut self, host: &str) {
        self.visit(Text::Id, &mut |kind, text| {
            *text = match kind {
                // A line break in a name would let a host print a row of its own making.
                Text::Id => format!("{host}/{}", text.replace(['\n', '\t'], " ")),
                Text::Advice => advice_for(host, text),
            };
        });
    }

    /// Turns a request into the host's view of it.
    fn remove_host(&mut self, host: &str) {
        self.visit(Text::Id, &mut |_, id| {
            if let Some((prefix, rest)) = id.split_once('/')
                && prefix == host
            {
                *id = rest.into();
            }
        });
    }

    fn first_id(&mut self) -> Option<String> {
        let mut first = None;
        self.visit(Text::Id, &mut |_, id| {
            first.get_or_insert_with(|| id.clone());
        });
        first
    }
}

/// Implements [`HasIds`] for structs. Each entry has the form `Type { fields with ids; fields with advice }`.
macro_rules! has_ids {
    ($($type:ty { $($id:ident),* $(; $($advice:ident),*)? })*) => {$(
        impl $crate::hosts::ids::HasIds for $type {
            #[allow(unused_variables, reason = "some types have no id")]
            fn visit(&mut self, _: $crate::hosts::ids::Text, visitor: $crate::hosts::ids::Visitor<'_>) {
                $(self.$id.visit($crate::hosts::ids::Text::Id, visitor);)*
                $($(self.$advice.visit($crate::hosts::ids::Text::Advice, visitor);)*)?
            }
        }
    )*};
}
pub(crate) use has_ids;

/// Marks a host's events as that host's. Their ids have their prefix already.
pub fn mark_events(events: &mut [Event], host: &str) {
    for event in events {
        event.host = Some(host.into());
    }
}

has_ids! {
    () {}
    usize {}
    ArmRequest { pane, agent }
    LogFilter { cycle, agent }
    QueueRequest { recipients }
    SweepRequest { pick, except }

    Fleet { panes, lost, parked; problems }
    PaneSummary { id, key, agent_id, name, binding; asks, refusal, unreadable }
    LostSummary { agent_id, name, binding, pane }
    BindingSummary { session_id }
    PickedAgent { id, name, session_id, pane }
    CheckpointSummary { pane, session_id }
    Armed { cycle, pane, name; waiting_for }
    DryRun { pane, name, binding, cancels; waiting_for }
    CycleSummary { id, agent_id, name, pane, pane_key, binding, handoff, sweep; reason }
    Handoff { from, to }
    Outcome { cycle, name; message }
    Queued { armed }
    QueueEntry { id, agent_id, name; reason }
    WorkReport { agent_id, name; reason }
    StartedSweep { sweep, chosen }
    Choice { id, agent_id, pane, name; why }
    SweepSummary { id, stopped_by, panes, skipped; reason }
    SweptPane { pane, key, name, cycle; why, reason }
    SkippedAgent { pane, name; why }
    Event { cycle, agent_id, name, sweep, pane_key; message }
    ChainReport { pane, chain, messages }
    Chain { session_id, folder }
    Message { session_id }
    FleetReport { agents; problems }
    AgentReport { agent_id, name, events; needs }
}

macro_rules! id_types {
    ($($type:ty),*) => {$(
        impl HasIds for $type {
            fn visit(&mut self, _: Text, visitor: Visitor<'_>) {
                let mut id = self.to_string();
                visitor(Text::Id, &mut id);
                *self = id.into();
            }
        }
    )*};
}

id_types!(AgentId, CycleId, SessionId, SweepId);

impl HasIds for String {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        visitor(kind, self);
    }
}

impl<Item: HasIds> HasIds for Option<Item> {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        if let Some(item) = self {
            item.visit(kind, visitor);
        }
    }
}

impl<Item: HasIds> HasIds for Vec<Item> {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        for item in self {
            item.visit(kind, visitor);
        }
    }
}

impl HasIds for Picked {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        match self {
            Picked::Pane(id) => id.visit(kind, visitor),
            Picked::Agent(agent) => agent.visit(kind, visitor),
        }
    }
}

impl HasIds for Selection {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        match self {
            Selection::Id(id) | Selection::Pane(id) => id.visit(kind, visitor),
            Selection::Agent(agent) => agent.visit(kind, visitor),
            Selection::OwnPane => {}
        }
    }
}

impl HasIds for QueueSelection {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        match self {
            QueueSelection::Ids(ids) => ids.visit(kind, visitor),
            QueueSelection::AllOf(agent) => agent.visit(kind, visitor),
        }
    }
}

impl HasIds for Recipients {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        let (Recipients::Agents(ids) | Recipients::AllExcept(ids)) = self;
        ids.visit(kind, visitor);
    }
}

impl HasIds for Pick {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        match self {
            Pick::All => {}
            Pick::Named(ids) => ids.visit(kind, visitor),
            Pick::Agents(ids) => ids.visit(kind, visitor),
        }
    }
}

impl HasIds for Subject {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        match self {
            Subject::Cycle { id } => id.visit(kind, visitor),
            Subject::Sweep { id } => id.visit(kind, visitor),
            Subject::Work { agent, cycle, .. } => {
                agent.visit(kind, visitor);
                cycle.visit(kind, visitor);
            }
            Subject::News { .. } => {}
        }
    }
}

impl HasIds for ReportEvent {
    fn visit(&mut self, kind: Text, visitor: Visitor<'_>) {
        if let ReportEvent::Cycle { id, reason, .. } = self {
            id.visit(kind, visitor);
            reason.visit(Text::Advice, visitor);
        }
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_cycle::{CycleMode, CycleState};

    use super::*;

    #[test]
    fn a_host_cannot_name_another_machines_agent_and_its_prompts_stay_as_they_are() {
        let mut cycle = CycleSummary {
            name: "other/api\nweb".into(),
            reason: "run `selfcycle proceed -p api`".into(),
            prompt: Some("run `selfcycle list`".into()),
            ..CycleSummary::sample("api", CycleState::Holding)
        };
        cycle.add_host("box");
        assert_eq!(
            (cycle.name.as_str(), cycle.id.as_str()),
            ("box/other/api web", "box/cycle-api")
        );
        assert_eq!(cycle.reason, "run `selfcycle --host box proceed -p api`");
        assert_eq!(cycle.prompt.as_deref(), Some("run `selfcycle list`"));
    }

    #[test]
    fn only_its_own_prefix_is_taken_from_a_request_for_a_host() {
        let mut request = ArmRequest {
            agent: Some("other/a1".into()),
            ..ArmRequest::new(CycleMode::Send, Some("box/tmux:/tmp/socket:%3".into()))
        };
        request.remove_host("box");
        assert_eq!(request.pane.as_deref(), Some("tmux:/tmp/socket:%3"));
        assert_eq!(request.agent, Some("other/a1".into()));
    }
}
