//! Keeping a cycle's step on show in its multiplexer, and taking it down at the end.

use std::time::{Duration, Instant};

use selfcycle_cycle::CycleState;
use selfcycle_store::journal::Cycle;

const TRY_AGAIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Status {
    shown: Option<(CycleState, String)>,
}

impl Status {
    /// `reason` must be redacted. A failure is not worth a log line, and the next change tries again.
    pub async fn show(&mut self, cycle: &Cycle, state: CycleState, reason: &str) {
        let text = format!("{}: {reason}", cycle.spec.mode);
        if self.shown.replace((state, text.clone())) != Some((state, text.clone())) {
            let _ = cycle
                .address
                .handle()
                .show_status(&cycle.id, state, &text)
                .await;
        }
    }
}

/// A cycle can end while its multiplexer is away, and the status would then stay for good.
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
        tokio::time::sleep(TRY_AGAIN).await;
    }
}
