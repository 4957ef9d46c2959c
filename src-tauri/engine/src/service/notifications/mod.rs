//! Telling the person what has happened. `wording.rs` decides what to say, and this file decides
//! when.

pub mod wording;

use selfcycle_cycle::CycleState;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use selfcycle_store::journal::{Event, Journal, LogFilter};
use selfcycle_store::locks::Role;

use super::frontend::Frontend;
use super::state::Service;
use crate::Result;
use crate::run::history::CycleSummary;

/// Cycles that were armed together end within this long of one another, and get one notification.
const BURST_GAP: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(5);

pub struct Notifier<'a, F> {
    service: &'a Service,
    frontend: &'a F,
    /// Held while notifications are on their way to the desktop.
    sending: tokio::sync::Mutex<()>,
}

impl<'a, F: Frontend> Notifier<'a, F> {
    pub fn new(service: &'a Service, frontend: &'a F) -> Notifier<'a, F> {
        Notifier {
            service,
            frontend,
            sending: Default::default(),
        }
    }

    pub async fn run(&self) -> Infallible {
        loop {
            self.service.wake_notifier.notified().await;
            if let Err(error) = self.notify_of_burst().await {
                tracing::error!("the app could not read what to notify of: {error}");
                // That line in the log wakes us, and we would fail again at once.
                tokio::time::sleep(LONGEST_BURST).await;
            }
        }
    }

    /// Sends what is pending now. After the app has quit, nobody would send it.
    pub async fn flush(&self) {
        let _ = self.notify_of_news().await;
    }

    /// Waits for any notification that is on its way, and lets no other begin.
    pub async fn stop(&self) {
        std::mem::forget(self.sending.lock().await);
    }

    async fn notify_of_burst(&self) -> Result<()> {
        // Only a cycle that is running could add to a burst, and a question must not wait for that.
        let open = self.service.store.journal.open_cycles().await?;
        let is_urgent = |event: &Event| event.state == Some(CycleState::NeedsPerson);
        if !open.iter().any(|cycle| cycle.state == CycleState::Running)
            || self.news().await?.iter().any(is_urgent)
        {
            return self.notify_of_news().await;
        }
        let count_news = || async { Ok(self.news().await?.len()) };
        if wait_out_burst(count_news, BURST_GAP, LONGEST_BURST).await? > 0 {
            self.notify_of_news().await?;
        }
        Ok(())
    }

    /// The events that are worth a notification, and have had none.
    async fn news(&self) -> Result<Vec<Event>> {
        // `watch` has no desktop. Without the app, watchdogs notify through the multiplexer.
        if self.service.role != Role::App {
            return Ok(Vec::new());
        }
        let journal = &self.service.store.journal;
        let notices = LogFilter {
            notices_only: true,
            ..LogFilter::default()
        };
        Ok(journal
            .events_after(&notices, journal.last_notified().await?, u32::MAX)
            .await?)
    }

    async fn notify_of_news(&self) -> Result<()> {
        let _sending = self.sending.lock().await;
        let journal = &self.service.store.journal;
        let events = self.news().await?;
        let Some(last) = events.last() else {
            return Ok(());
        };
        journal.set_last_notified(last.id).await?;
        let cycles = cycles_of(journal, &events).await;
        self.frontend
            .notify(&wording::notifications(
                &events,
                cycles,
                &self.service.config,
            ))
            .await;
        Ok(())
    }
}

/// The cycles that these events are about, as they stand now.
pub async fn cycles_of(journal: &Journal, events: &[Event]) -> Vec<CycleSummary> {
    let mut cycles = Vec::new();
    for id in BTreeSet::from_iter(events.iter().filter_map(|event| event.cycle.as_ref())) {
        if let Ok(Some(cycle)) = journal.cycle(id).await {
            cycles.push(CycleSummary::for_list(cycle));
        }
    }
    cycles
}

/// Waits until the count of events stays the same for a whole `gap`, and returns that count.
async fn wait_out_burst<Count: Future<Output = Result<usize>>>(
    count_events: impl Fn() -> Count,
    gap: Duration,
    longest: Duration,
) -> Result<usize> {
    let began = Instant::now();
    let mut earlier_count = 0;
    loop {
        let count = count_events().await?;
        if count == earlier_count || began.elapsed() >= longest {
            return Ok(count);
        }
        earlier_count = count;
        tokio::time::sleep(gap).await;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// The count at which the wait ends, if each look finds the next of `counts`.
    async fn burst(counts: &[usize], longest: Duration) -> usize {
        let counts = RefCell::new(counts.iter());
        let look = || async {
            Ok(*counts
                .borrow_mut()
                .next()
                .expect("it looked once too often"))
        };
        wait_out_burst(look, Duration::from_millis(1), longest)
            .await
            .unwrap()
    }

    #[tokio::test]
    async fn a_burst_lasts_until_a_gap_brings_nothing_new() {
        assert_eq!(burst(&[0], Duration::MAX).await, 0);
        assert_eq!(burst(&[1, 2, 3, 3, 4], Duration::MAX).await, 3);
    }

    #[tokio::test]
    async fn a_burst_that_never_pauses_is_cut_off() {
        assert_eq!(burst(&[1, 2, 3], Duration::ZERO).await, 1);
    }
}
