//! Showing a cycle's current step in its multiplexer, and removing that line at the end.

use std::time::{Duration, Instant};

use selfcycle_cycle::CycleState;
use selfcycle_store::journal::Cycle;

const RETRY_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct StatusLine {
    shown: Option<(CycleState, String)>,
}

impl StatusLine {
    /// `reason` must be redacted. A failure is not worth a log line, and the next change tries
    /// again.
    pub async fn show(&mut self, cycle: &Cycle, state: CycleState, reason: &str) {
        let text = format!("{}: {reason}", cycle.spec.mode);
        let line = Some((state, text.clone()));
        if self.shown != line {
            self.shown = line;
            let _ = cycle
                .address
                .handle()
                .show_status(&cycle.id, state, &text)
                .await;
        }
    }
}

/// Keeps trying for a while. A cycle can end while its multiplexer is away, and the line would then
/// stay for good.
pub async fn clear(cycle: &Cycle) {
    let began = Instant::now();
    while cycle
        .address
        .handle()
        .clear_status(&cycle.id)
        .await
        .is_err()
        && began.elapsed() < cycle.spec.limits.box_wait
    {
        tokio::time::sleep(RETRY_EVERY).await;
    }
}
