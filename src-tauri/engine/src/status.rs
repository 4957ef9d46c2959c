//! Reading the journal for people and programs.

use selfcycle_agent::{BindingSummary, Evidence};
use selfcycle_cycle::{CommitState, Compaction, CycleMode, CycleState, Submitter, Time};
use selfcycle_store::journal::{Cycle, Event, Level, NewEvent, Span};
use selfcycle_system::clock;
use selfcycle_system::redact::Redactor;
use serde::Serialize;
use ts_rs::TS;

use crate::{Config, Engine, Error, Result};

const PROMPT_PREVIEW: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(export)]
pub struct CycleSummary {
    pub id: String,
    pub mode: CycleMode,
    pub pane: String,
    /// The `key` of the pane in the list.
    pub pane_key: String,
    pub state: CycleState,
    pub reason: String,
    /// Null once the cycle has ended, and while an open cycle has no living watchdog.
    pub watchdog_pid: Option<i32>,
    pub binding: BindingSummary,
    /// Redacted, and only its start unless this one cycle was asked for.
    pub prompt: Option<String>,
    /// Set once the cycle has ended with its prompt in the transcript, and this one cycle was asked for.
    pub proof: Option<Evidence>,
    /// The context before and after, once the cycle has compacted it.
    pub compaction: Option<Compaction>,
    pub submitted_by: Option<Submitter>,
    /// The sweep that it is part of, and the rule that armed it.
    pub sweep: Option<String>,
    pub rule: Option<String>,
    pub can_abort: bool,
    pub can_proceed: bool,
    /// Milliseconds since the Unix epoch.
    pub armed_at: i64,
    pub ended_at: Option<i64>,
}

impl From<Cycle> for CycleSummary {
    fn from(cycle: Cycle) -> CycleSummary {
        let open = cycle.ended_at.is_none();
        CycleSummary {
            can_abort: open && cycle.commit_state == CommitState::Open,
            can_proceed: open && cycle.progress.can_be_hurried(&cycle.spec) && !cycle.proceed,
            watchdog_pid: cycle
                .watchdog
                .filter(|watchdog| open && watchdog.is_alive())
                .map(|watchdog| watchdog.pid),
            id: cycle.id,
            mode: cycle.spec.mode,
            pane: cycle.pane,
            pane_key: cycle.address.file_name(),
            state: cycle.state,
            reason: cycle.reason,
            binding: cycle.binding,
            prompt: cycle.prompt,
            proof: cycle.evidence,
            compaction: cycle.progress.compaction,
            submitted_by: cycle.progress.submitter,
            sweep: cycle.spec.sweep,
            rule: cycle.spec.rule,
            armed_at: cycle.spec.armed_at.0,
            ended_at: cycle.ended_at.map(|at| at.0),
        }
    }
}

impl Engine {
    /// The newest `most` cycles and every open one, newest first, of one pane or of all.
    pub async fn cycles(&self, pane: Option<&str>, most: u32) -> Result<Vec<CycleSummary>> {
        let recent = self
            .journal
            .recent_cycles(if pane.is_some() { u32::MAX } else { most })
            .await?;
        let of_pane = recent.into_iter().filter(|cycle| {
            pane.is_none_or(|pane| {
                cycle.address.answers_to(pane) || cycle.address.file_name() == pane
            })
        });
        let kept = of_pane
            .enumerate()
            .filter(|(rank, cycle)| *rank < most as usize || cycle.ended_at.is_none());
        let mut cycles: Vec<CycleSummary> = kept
            .map(|(_, cycle)| CycleSummary {
                proof: None,
                ..cycle.into()
            })
            .collect();
        for prompt in cycles.iter_mut().filter_map(|cycle| cycle.prompt.as_mut()) {
            if let Some((end, _)) = prompt.char_indices().nth(PROMPT_PREVIEW) {
                prompt.replace_range(end.., "…");
            }
        }
        Ok(cycles)
    }

    pub async fn cycle(&self, id: &str) -> Result<CycleSummary> {
        self.known(id).await.map(CycleSummary::from)
    }

    /// The last `most` events of the span, oldest first.
    pub async fn events(&self, span: &Span<'_>, most: u32) -> Result<Vec<Event>> {
        Ok(self.journal.events(span, most).await?)
    }

    /// The id of the newest event, or 0.
    pub async fn last_event(&self) -> Result<i64> {
        Ok(self
            .events(&Span::default(), 1)
            .await?
            .first()
            .map_or(0, |last| last.id))
    }

    /// Logs a line that belongs to no cycle. If the journal fails, the text log still gets it.
    pub async fn note(&self, level: Level, message: &str) {
        if let Err(error) = self
            .journal
            .log(None, NewEvent::new(&Redactor::default(), level, message))
            .await
        {
            tracing::error!("{message} ({error})");
        }
    }

    pub(crate) async fn prune(&self, config: &Config) -> Result<()> {
        let kept = i64::try_from(config.history_kept().as_millis()).unwrap_or(i64::MAX);
        let before = Time(clock::now().0.saturating_sub(kept));
        self.journal.forget_before(before).await?;
        self.roster().prune(config.history_kept());
        self.prune_messages(before, config.history_kept()).await
    }

    pub(crate) async fn known(&self, id: &str) -> Result<Cycle> {
        let unknown = || {
            Error::Usage(format!(
                "there is no cycle {id:?}; `selfcycle status` shows them"
            ))
        };
        self.journal.cycle(id).await?.ok_or_else(unknown)
    }
}
