//! Aborting a cycle, and ending its hold.

use selfcycle_cycle::CycleState;
use selfcycle_store::journal::{Abort, Cycle};
use selfcycle_store::plan::Plan;
use selfcycle_system::process::ProcessId;
use serde::Serialize;
use ts_rs::TS;

use crate::{Engine, Error, Result, fleet};

const TAKING_BACK: &str = "aborted; we will not send the prompt, and take our text out of the input box. \
                           If any stays there, clear it before you press Enter";

pub enum Selection {
    Cycle(String),
    /// The open cycles of this pane.
    Pane(String),
    /// The open cycles of the calling agent's pane.
    Own,
}

#[derive(Clone, Debug, Serialize, TS)]
#[ts(export)]
pub struct Outcome {
    pub cycle: String,
    /// The request took effect.
    pub ok: bool,
    pub message: String,
}

impl Engine {
    /// A cycle's id may also be a sweep's.
    pub async fn abort(&self, selection: &Selection) -> Result<Vec<Outcome>> {
        let sweep = if let Selection::Cycle(id) = selection {
            self.abort_sweep(id).await?
        } else {
            None
        };
        let outcomes = if let Some(outcomes) = sweep {
            outcomes
        } else {
            self.abort_cycles(selection).await?
        };
        // Bringing an agent back, or erasing our text, takes a living watchdog.
        self.recover().await?;
        Ok(outcomes)
    }

    pub(crate) async fn abort_cycles(&self, selection: &Selection) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for cycle in self.select(selection).await? {
            let (ok, message) = match self.journal.abort(&cycle.id).await? {
                Some(Abort::Ended) => {
                    Plan::discard(&self.paths, &cycle.id);
                    if !cycle.watchdog.is_some_and(ProcessId::is_alive) {
                        let _ = cycle.address.handle().clear_status(&cycle.id).await;
                    }
                    (
                        true,
                        format!("aborted; {}", self.known(&cycle.id).await?.reason),
                    )
                }
                Some(Abort::Won) if cycle.progress.enters > 0 => (
                    true,
                    "aborted; the compaction or pause goes on, but nothing follows it".into(),
                ),
                Some(Abort::Won) if cycle.progress.by_typing => (true, TAKING_BACK.into()),
                Some(Abort::Won) if cycle.progress.marked => {
                    (true, "aborted; nothing was stopped".into())
                }
                Some(Abort::Won) => (
                    true,
                    "aborted; the agent comes back, and the prompt will not be sent".into(),
                ),
                Some(Abort::AlreadyOver(CycleState::Aborted)) => (true, "already aborted".into()),
                Some(Abort::AlreadyOver(state)) => {
                    (false, format!("too late to abort: it has ended as {state}"))
                }
                Some(Abort::Lost) | None => (
                    false,
                    "too late to abort: it has committed to deliver".into(),
                ),
            };
            Plan::wake(&self.paths, &cycle.id);
            self.ring_sweep_of(&cycle);
            outcomes.push(Outcome {
                cycle: cycle.id,
                ok,
                message,
            });
        }
        Ok(outcomes)
    }

    pub async fn proceed(&self, selection: &Selection) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for cycle in self.select(selection).await? {
            let ok = cycle.ended_at.is_none() && cycle.progress.can_be_hurried(&cycle.spec);
            if ok {
                self.journal.proceed(&cycle.id).await?;
                Plan::wake(&self.paths, &cycle.id);
            }
            let message = match (ok, cycle.progress.by_typing) {
                (true, false) => {
                    "no longer holding; the restart cuts off whatever is running".into()
                }
                (true, true) => {
                    "no longer waiting for the turn; it still never types over a draft or a dialog"
                        .into()
                }
                (false, _) => format!("not holding ({}: {})", cycle.state, cycle.reason),
            };
            outcomes.push(Outcome {
                cycle: cycle.id,
                ok,
                message,
            });
        }
        self.recover().await?;
        Ok(outcomes)
    }

    async fn select(&self, selection: &Selection) -> Result<Vec<Cycle>> {
        let mut cycles = self.journal.open_cycles().await?;
        match selection {
            Selection::Cycle(id) => return Ok(vec![self.known(id).await?]),
            // By the journal alone, so that it works while the multiplexer does not answer.
            Selection::Pane(id) => cycles.retain(|cycle| cycle.address.answers_to(id)),
            Selection::Own => {
                let own = fleet::find(None).await?.pane.address;
                cycles.retain(|cycle| cycle.address == own);
            }
        }
        // A cycle that was armed under a qualified id had a namesake then, and may still have.
        let vague = |cycle: &Cycle| match selection {
            Selection::Pane(id) => {
                cycle.address.is_pinned_by(&cycle.pane) && !cycle.address.is_pinned_by(id)
            }
            _ => false,
        };
        if cycles
            .iter()
            .any(|cycle| cycle.address != cycles[0].address || vague(cycle))
        {
            let why = "panes of several servers go by that id; name the cycle (`selfcycle status` shows them)";
            return Err(Error::Usage(why.into()));
        }
        Ok(cycles)
    }
}
