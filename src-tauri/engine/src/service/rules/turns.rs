//! Applying the two rules that spend an agent's turns, and so count toward its chain.

use std::time::Duration;

use selfcycle_agent::{Binding, ErrorCause, LiveAgent};
use selfcycle_cycle::{AgentId, CycleMode, CycleState, Rule, Time};
use selfcycle_store::journal::{Cycle, Level, NewEvent};
use selfcycle_store::{AgentFlag, OutdatedCause};
use selfcycle_system::config::FullContext;

use super::full_context::{self, Context, Verdict};
use super::{Rules, auto_continue};
use crate::fleet::AgentSummary;
use crate::fleet::snapshot::{FleetSnapshot, PaneEntry};
use crate::run::arm::ArmRequest;
use crate::run::chain::{Link, Recipient};
use crate::run::{control, prompt_text};
use crate::{Error, Result};

/// A try that fails without a turn changes no file of the agent's.
const TRY_POLL: Duration = Duration::from_secs(5);

/// A live agent that can take a cycle.
struct Subject<'a> {
    id: &'a AgentId,
    name: &'a str,
    entry: &'a PaneEntry,
    agent: &'a LiveAgent,
    binding: &'a Binding,
    summary: &'a AgentSummary,
}

fn subjects(snapshot: &FleetSnapshot) -> impl Iterator<Item = Subject<'_>> {
    let usable = snapshot
        .panes
        .iter()
        .filter(|entry| entry.unusable.is_none());
    usable.filter_map(|entry| {
        let agent = entry.agent.as_ref()?;
        Some(Subject {
            id: entry.summary.agent_id.as_ref()?,
            name: entry.summary.name.as_ref()?,
            entry,
            agent,
            binding: agent.binding.as_ref()?,
            summary: entry.summary.agent.as_ref()?,
        })
    })
}

impl Subject<'_> {
    fn is_left_alone(&self) -> bool {
        self.entry.summary.exempt || self.summary.paused
    }

    fn request(&self, mode: CycleMode) -> ArmRequest {
        ArmRequest {
            agent: Some(self.id.clone()),
            ..ArmRequest::new(mode, Some(self.entry.pane.id.clone()))
        }
    }
}

impl Rules<'_> {
    pub(super) async fn free_contexts(&self, snapshot: &FleetSnapshot) -> Result<()> {
        let rules = &self.config.rules;
        for subject in subjects(snapshot).filter(|_| rules.full_context != FullContext::Off) {
            let Some((tokens, window)) = subject
                .summary
                .context_tokens
                .zip(subject.summary.context_window)
            else {
                continue;
            };
            let context = Context {
                agent: subject.id.clone(),
                seen_at: snapshot.taken_at,
                tokens,
                window,
                activity_since: subject.agent.activity_since,
                is_left_alone: subject.is_left_alone() || subject.summary.stopped_on.is_some(),
                can_restart: subject.entry.summary.refusal.is_none()
                    && !subject
                        .entry
                        .outdated
                        .contains(&OutdatedCause::BrokenProgram),
            };
            let at_start = || {
                subject
                    .agent
                    .kind
                    .adapter()
                    .context_tokens_at_start(subject.binding)
            };
            match full_context::judge(&self.history, rules, &context, at_start) {
                Verdict::Leave => {}
                Verdict::Arm(mode) => {
                    if self.chain_has_room(Rule::FullContext, &subject).await? {
                        let _ = self
                            .arm_request(Rule::FullContext, &subject.request(mode))
                            .await;
                    }
                }
                Verdict::Abort(id) => {
                    if let Some(cycle) = self.store.journal.cycle(&id).await? {
                        let event = NewEvent::plain(Level::Info, "the context is no longer full");
                        self.store.journal.log(Some(&id), event).await?;
                        control::abort_cycle(self.store, &cycle).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Returns the agents that the rule is seeing to, each with the time of its next try.
    pub(super) async fn continue_agents(
        &self,
        snapshot: &FleetSnapshot,
    ) -> Result<Vec<(AgentId, Time)>> {
        let rules = &self.config.rules;
        let mut pending = Vec::new();
        for subject in
            subjects(snapshot).filter(|subject| rules.auto_continue && !subject.is_left_alone())
        {
            let Some(error) = subject.agent.stopped_on() else {
                continue;
            };
            if auto_continue::is_trying(&self.history, subject.id, snapshot.taken_at) {
                pending.push((subject.id.clone(), self.history.now + TRY_POLL));
                continue;
            }
            let Some(due_at) = auto_continue::due_at(&self.history, rules, subject.id, &error)
            else {
                continue;
            };
            // Any other prompt that is on its way will end the error, or meet it again.
            let has_prompt_coming = self.history.cycles_of(subject.id).any(|cycle: &Cycle| {
                cycle.is_open()
                    && cycle.spec.may_start_work()
                    && cycle.spec.rule != Some(Rule::FullContext)
            });
            if has_prompt_coming || !self.chain_has_room(Rule::AutoContinue, &subject).await? {
                continue;
            }
            if due_at <= self.history.now {
                let prompt = match error.cause {
                    ErrorCause::UsageLimit { .. } => prompt_text::AFTER_USAGE_LIMIT,
                    ErrorCause::Passing | ErrorCause::Lasting => prompt_text::AFTER_API_ERROR,
                };
                // The model would otherwise answer that request now, and so pause itself.
                let has_open_request = self.history.cycles_of(subject.id).any(|cycle| {
                    cycle.spec.needs_note()
                        && cycle.ended_at > error.last_reply_at
                        && !cycle.progress.has_not_begun()
                        && cycle.state == CycleState::Failed
                });
                let withdrawal = if has_open_request {
                    prompt_text::NO_NOTE_WANTED
                } else {
                    ""
                };
                let request = ArmRequest {
                    prompt: Some(format!("{withdrawal}{prompt}")),
                    ..subject.request(CycleMode::Send)
                };
                if self
                    .arm_request(Rule::AutoContinue, &request)
                    .await
                    .is_err()
                {
                    continue;
                }
            }
            let look_at = if due_at > self.history.now {
                due_at
            } else {
                self.history.now + TRY_POLL
            };
            pending.push((subject.id.clone(), look_at));
        }
        Ok(pending)
    }

    /// Tells the person once, where arming would be refused at every snapshot.
    async fn chain_has_room(&self, rule: Rule, subject: &Subject<'_>) -> Result<bool> {
        let Subject {
            id, name, binding, ..
        } = *subject;
        let refusal = match Link::count_for_rule(
            self.store,
            self.config,
            Recipient { name, binding },
        )
        .await
        {
            Err(Error::Refused(refusal)) => refusal,
            counted => return counted.map(|_| true),
        };
        if let Some(known) = self.store.journal.agent(id).await? {
            let message =
                format!("the rule {rule} leaves {name} alone until you speak to it: {refusal}");
            let notice = NewEvent::plain(Level::Warn, &message)
                .notice_of(CycleState::NeedsPerson)
                .about_agent(id);
            self.store
                .journal
                .flag_agent(&known, AgentFlag::HeldBackTold, &[notice])
                .await?;
        }
        Ok(false)
    }
}
