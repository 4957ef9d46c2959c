//! Notifying a person through the multiplexer, which works with no app running.

use selfcycle_cycle::CycleState;
use selfcycle_mux::Address;
use selfcycle_store::journal::Cycle;
use selfcycle_store::locks;
use selfcycle_system::paths::Paths;

/// Fails when nobody is attached to the multiplexer. The log is then the only record.
pub async fn send(paths: &Paths, pane: &Address, subject: &str, text: &str) {
    let _ = pane
        .handle()
        .notify(subject, text, locks::app_notifies(paths))
        .await;
}

/// `reason` must be redacted.
pub async fn send_for_cycle(paths: &Paths, cycle: &Cycle, state: CycleState, reason: &str) {
    send(
        paths,
        &cycle.address,
        &format!("{} {state}", cycle.spec.mode),
        reason,
    )
    .await;
}
