//! What the app and `watch` do unasked, if the config says so.

use std::time::Duration;

use selfcycle_cycle::{Activity, CycleMode};
use selfcycle_store::journal::{Cycle, Level, NewEvent, SweepKind};
use selfcycle_system::config::RulesTable;
use selfcycle_system::redact::Redactor;
use selfcycle_system::{clock, lock, process};

use crate::fleet::{self, FleetSnapshot, PaneEntry};
use crate::roster::Flag;
use crate::sweep::{SweepRequest, SweptPane};
use crate::{Config, CycleState, Engine, Error, Request, Result, outdated};

/// As the config and the history name them.
const OUTDATED: &str = "refresh_outdated";
const LARGE: &str = "refresh_large";
const REVIVE: &str = "revive";

/// The span in which a rule's acts on one conversation are counted.
const WINDOW: Duration = Duration::from_hours(1);
/// For a refresh that does not cure what it was for.
const MOST_REFRESHES: usize = 3;
const CYCLES_CONSULTED: u32 = 1000;

impl Engine {
    /// Keeps every rule away from a pane, or lets them back. Returns its id.
    pub async fn exempt(&self, pane: Option<&str>, exempt: bool) -> Result<String> {
        let pane = fleet::find(pane).await?.pane;
        if self.roster().set(Flag::Exempt(&pane.address), exempt) {
            self.note(
                Level::Info,
                &format!(
                    "{} is {}exempt from the rules",
                    pane.id,
                    if exempt { "" } else { "no longer " }
                ),
            )
            .await;
        }
        match self.roster().has(Flag::Exempt(&pane.address)) == exempt {
            true => Ok(pane.id),
            false => Err(std::io::Error::other("check that it is writable")).map_err(|source| {
                Error::Io {
                    doing: format!("write in {}", self.paths.state.display()),
                    source,
                }
            }),
        }
    }

    pub(crate) async fn apply_rules(&self, config: &Config, census: &FleetSnapshot) -> Result<()> {
        let rules = &config.rules;
        if !rules.any_is_on() {
            return Ok(());
        }
        // The journal is read under it, so that of the app and `watch`, the second sees the first's act.
        let Some(_lock) = lock::seat(&self.paths, "rules.lock")? else {
            return Ok(());
        };
        let cycles = self.journal.recent_cycles(CYCLES_CONSULTED).await?;
        let due = |rule: &'static str| {
            census
                .panes
                .iter()
                .filter(|seen| is_due(rule, rules, seen, &cycles))
                .collect::<Vec<_>>()
        };
        self.refresh_large(config, due(LARGE), &cycles).await;
        self.sweep_outdated(config, due(OUTDATED), &cycles).await?;
        if rules.revive {
            self.revive_crashed(config, census, &cycles).await?;
        }
        Ok(())
    }

    /// One at a time, and none since a restart left an agent down, so that a broken release costs one.
    async fn refresh_large(&self, config: &Config, due: Vec<&PaneEntry>, cycles: &[Cycle]) {
        let is_restarting = |cycle: &Cycle| {
            let is_open = cycle.spec.mode == CycleMode::Refresh && cycle.ended_at.is_none();
            is_open && (cycle.is_under_way() || cycle.progress.has_restarted())
        };
        if cycles.iter().any(is_restarting) {
            return;
        }
        let last = cycles
            .iter()
            .filter(|cycle| cycle.progress.has_restarted())
            .max_by_key(|it| it.ended_at);
        for seen in due {
            match last.filter(|last| last.left_agent_down()) {
                Some(failed) => self.tell_held_back(seen, failed).await,
                None if self.arm_by_rule(config, LARGE, seen).await => break,
                None => {}
            }
        }
    }

    async fn tell_held_back(&self, seen: &PaneEntry, failed: &Cycle) {
        let entry = seen
            .agent
            .as_ref()
            .and_then(|it| self.roster().entry(&it.binding.as_ref()?.session_id));
        if entry.is_some_and(|entry| self.roster().set(Flag::HeldBack(&entry), true)) {
            let line = format!(
                "the rule {LARGE} leaves {} alone until a refresh succeeds, since cycle {} left its agent down",
                seen.pane.id, failed.id
            );
            self.note(Level::Warn, &line).await;
        }
    }

    /// As a sweep, so that a broken release costs one agent.
    async fn sweep_outdated(
        &self,
        config: &Config,
        mut due: Vec<&PaneEntry>,
        cycles: &[Cycle],
    ) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        for sweep in self.sweeps(CYCLES_CONSULTED).await? {
            let is_open = sweep.ended_at.is_none();
            let is_trial = |cycle: &Cycle| {
                cycle.spec.sweep.as_ref() == Some(&sweep.id)
                    && cycle.admitted
                    && cycle.ended_at.is_none()
            };
            let is_trying = sweep.done == 0 && cycles.iter().any(is_trial);
            let trial = sweep
                .panes
                .iter()
                .find(|member| member.cycle.is_some() && member.cycle == sweep.stopped_by);
            due.retain(|seen| {
                let (cause, started) = (
                    seen.summary.outdated.join("; "),
                    seen.agent.as_ref().and_then(|agent| agent.binding.as_ref()),
                );
                let is_since_start =
                    started.is_some_and(|binding| sweep.armed_at > binding.started_at.0);
                // An abort or a failure stands until there is a new cause.
                let has_had = |member: &SweptPane| {
                    member.key == seen.summary.key
                        && (is_open || (is_since_start && member.why == cause))
                };
                let is_broken = trial.is_some_and(|member| {
                    outdated::first_cause(&member.why) == outdated::first_cause(&cause)
                });
                !is_trying && !is_broken && !sweep.panes.iter().any(has_had)
            });
        }
        if !due.is_empty() {
            let panes = Some(due.iter().map(|seen| seen.pane.id.clone()).collect());
            let request = SweepRequest {
                outdated: true,
                panes,
                rule: Some(OUTDATED.into()),
                ..SweepRequest::new(SweepKind::Refresh)
            };
            self.sweep(config, &request).await?;
        }
        Ok(())
    }

    async fn revive_crashed(
        &self,
        config: &Config,
        census: &FleetSnapshot,
        cycles: &[Cycle],
    ) -> Result<()> {
        for gone in census
            .gone
            .iter()
            .filter(|gone| gone.crashed && gone.pane_is_free)
        {
            let Some(seen) = census
                .panes
                .iter()
                .find(|seen| seen.pane.address == gone.entry.address)
            else {
                continue;
            };
            let (binding, most) = (&gone.entry.binding, config.rules.revive_limit());
            let own = || {
                cycles
                    .iter()
                    .filter(|cycle| cycle.binding.session_id == binding.session_id)
            };
            // One that ended after the census may have brought it back.
            let is_moot = own().any(|cycle| cycle.ended_at.is_none())
                || self
                    .roster()
                    .entry(&binding.session_id)
                    .is_none_or(|now| now.binding.process != binding.process);
            if seen.summary.exempt || is_moot || self.roster().has(Flag::GivenUp(&gone.entry)) {
                continue;
            }
            let why = if own().filter(|cycle| is_recent(cycle, REVIVE)).count() >= most {
                format!("it has been revived {most} times within an hour, which is the limit")
            } else if self.arm_by_rule(config, REVIVE, seen).await {
                continue;
            } else {
                "it was refused, as the log says".into()
            };
            self.roster().set(Flag::GivenUp(&gone.entry), true);
            let line = format!(
                "the rule {REVIVE} leaves {} down: {why}",
                binding.summary(None).folder_name()
            );
            let redactor = Redactor::default();
            self.journal
                .log(
                    None,
                    NewEvent::new(&redactor, Level::Error, &line)
                        .step(CycleState::NeedsPerson)
                        .notice(true),
                )
                .await?;
        }
        Ok(())
    }

    /// Arming logs a refusal.
    async fn arm_by_rule(&self, config: &Config, rule: &str, seen: &PaneEntry) -> bool {
        let request = Request {
            rule: Some(rule.into()),
            ..Request::new(CycleMode::Refresh, Some(seen.pane.id.clone()))
        };
        self.arm(config, &request).await.is_ok()
    }
}

fn is_recent(cycle: &Cycle, rule: &str) -> bool {
    cycle.spec.rule.as_deref() == Some(rule) && clock::now().since(cycle.spec.armed_at) < WINDOW
}

fn is_due(
    rule: &str,
    rules: &RulesTable,
    PaneEntry { agent, summary, .. }: &PaneEntry,
    cycles: &[Cycle],
) -> bool {
    let Some((agent, binding)) = agent
        .as_ref()
        .and_then(|agent| Some((agent, agent.binding.as_ref()?)))
    else {
        return false;
    };
    let applies = match rule {
        OUTDATED => {
            let idle = agent
                .activity_since
                .filter(|_| agent.activity == Activity::Idle)
                .map(|since| clock::now().since(since));
            rules.refresh_outdated && !summary.outdated.is_empty() && idle >= Some(rules.idle())
        }
        // One that has done nothing since its start would be as large again.
        _ => {
            rules.refresh_large
                && agent.activity == Activity::Idle
                && agent.kind.adapter().has_worked(binding)
                && process::resident_bytes(agent.process.id.pid) > Some(rules.memory_bytes())
        }
    };
    let own = || {
        cycles
            .iter()
            .filter(|cycle| cycle.binding.session_id == binding.session_id)
    };
    // Once for each process, so that an abort or a failure stands. A sweep has its own such rule.
    let tried = |cycle: &Cycle| {
        rule == LARGE
            && cycle.spec.rule.as_deref() == Some(rule)
            && cycle.spec.armed_at > binding.started_at
    };
    applies
        && !summary.exempt
        && summary.refusal.is_none()
        && !summary.outdated.iter().any(|why| why == outdated::BROKEN)
        && !own().any(|cycle| {
            tried(cycle) || (cycle.ended_at.is_none() && cycle.spec.mode == CycleMode::Refresh)
        })
        && own().filter(|cycle| is_recent(cycle, rule)).count() < MOST_REFRESHES
}
