//! Keeping pauses and resumes in the order in which they were asked for.

use std::time::{Duration, Instant};

use selfcycle_cycle::CycleMode;
use selfcycle_store::journal::{Journal, SweepKind};

use super::{order, sweep_report};
use crate::Result;
use crate::refusal::RefusalKind;

/// A sweeper arms about 30 pauses or 3 restores a second.
const ARMED_WITHIN: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

/// A resume can cancel only a pause that has been armed. So before a cycle of this `mode` is
/// armed, this waits until every sweep of the opposite mode has armed all its cycles. It waits for
/// a restore too, whose agents have no pane until then.
pub async fn wait_until_armed(journal: &Journal, mode: CycleMode) -> Result<()> {
    let Some(opposite) = order::opposite_of(mode) else {
        return Ok(());
    };
    let began = Instant::now();
    loop {
        let open = sweep_report::recent(journal, 0).await?;
        let Some(sweep) = open.iter().find(|sweep| {
            (sweep.kind.mode() == opposite || sweep.kind == SweepKind::Restore)
                && sweep.panes.iter().any(|pane| pane.state.is_none())
        }) else {
            return Ok(());
        };
        if began.elapsed() >= ARMED_WITHIN {
            let id = &sweep.id;
            return Err(RefusalKind::AlreadyRunning
                .because(format!("sweep {id} has not got to all its agents; wait for it, or run `selfcycle abort {id}`"))
                .into());
        }
        tokio::time::sleep(POLL).await;
    }
}
