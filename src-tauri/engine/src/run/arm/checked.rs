//! A request that has passed every check, and what can be said of it before it is armed.

use selfcycle_cycle::{AgentId, CycleMode, Spec};
use selfcycle_store::Plan;

use super::request::DryRun;
use crate::Result;
use crate::fleet::AgentState;
use crate::fleet::pause::Pause;
use crate::fleet::target::Target;
use crate::fleet::work::PaneLook;
use crate::refusal::Refusal;
use crate::run::chain::Caller;

pub struct Checked {
    pub target: Target,
    pub agent: AgentId,
    pub name: String,
    pub caller: Caller,
    pub spec: Spec,
    /// Not looked for where it cannot matter.
    pub pause: Option<Pause>,
    pub plan: Plan,
    pub dry_run: DryRun,
}

impl Checked {
    pub fn awaits_approval(&self) -> bool {
        !self.dry_run.will_ask.is_empty() && !self.spec.revives && !self.spec.is_forced_by_person()
    }

    /// Whether a pause or a resume looks set to end without a word to the agent.
    pub fn spends_no_turn(&self) -> bool {
        let is_idle = self
            .target
            .agent
            .as_ref()
            .is_some_and(|agent| AgentState::of(agent) == AgentState::Idle);
        let has_nothing_to_say = self.plan.checkpoint.is_none()
            && !self.spec.has_prompt
            && !self.pause.as_ref().is_some_and(|pause| pause.cut_off_work);
        match self.spec.mode {
            CycleMode::Pause => self.spec.spares_idle_agent && is_idle,
            CycleMode::Resume => has_nothing_to_say,
            CycleMode::Refresh
            | CycleMode::Send
            | CycleMode::Compact
            | CycleMode::Park
            | CycleMode::Handoff => false,
        }
    }

    /// Everything that a stop would end at this moment.
    pub async fn would_end(&self) -> Result<Vec<String>, Refusal> {
        let Some(agent) = &self.target.agent else {
            return Ok(Vec::new());
        };
        let pane = self.target.pane.address.handle();
        let screen = &pane.capture().await?.screen;
        let reading = &agent.kind.adapter().read_screen(screen);
        let look = PaneLook {
            table: &self.target.table,
            pane,
            agent,
            screen,
            reading,
        };
        Ok(look
            .work(&self.plan.redactor())
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    /// What the log records of the pane at the moment of arming.
    pub fn observations(&self) -> String {
        let DryRun {
            binding,
            installed,
            tracked,
            ..
        } = &self.dry_run;
        let who = match &self.target.agent {
            Some(agent) => format!(
                "agent pid {} ({})",
                agent.process.id.pid,
                agent.version.as_deref().unwrap_or("version unknown")
            ),
            None => "no agent; it was".into(),
        };
        let mut facts = vec![format!(
            "{who} on conversation {} in {}",
            binding.session_id, binding.cwd
        )];
        if let Some(version) = installed {
            facts.push(format!("installed: {version}"));
        }
        // A respawn erases the multiplexer's resume binding, so the log is then its only record.
        if let Some(record) = tracked {
            let session = record.session_id.as_deref().unwrap_or("none");
            let stale = if record.stale { "stale " } else { "" };
            facts.push(format!(
                "{}'s {stale}binding: conversation {session}, by {}",
                record.mux, record.command
            ));
        }
        facts.join("; ")
    }
}
