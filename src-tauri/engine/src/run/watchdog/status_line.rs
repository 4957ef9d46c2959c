//! Showing a cycle's current step in its multiplexer.

use selfcycle_cycle::CycleState;
use selfcycle_store::journal::Cycle;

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
