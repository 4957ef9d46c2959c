//! A host's side of the app: telling another machine's app or `watch` whatever changes here.
//!
//! This applies no rule. Those are for this machine's own app or `watch`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use selfcycle_cycle::{CycleState, Time};
use selfcycle_store::Store;
use selfcycle_store::journal::{Event, LogFilter};
use selfcycle_store::locks::Role;
use selfcycle_system::clock;
use selfcycle_system::config::Config;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::alerts::{self, Alert};
use super::fleet_watcher::FleetWatcher;
use super::notifications;
use crate::Result;
use crate::fleet::Fleet;
use crate::fleet::snapshot::FleetSnapshot;
use crate::hosts::ids::has_ids;
use crate::hosts::mirror::JournalLists;
use crate::run::history::{self, CycleSummary};
use crate::run::spawner::Program;
use crate::run::{chain, queue, recovery, sweep_report};

/// How soon we see a change that sends no event, such as a new title or an upgrade.
const FLEET_POLL: Duration = Duration::from_secs(30);
/// The death of a watchdog writes nothing to the journal, so we have to look for it.
const RECOVER_EVERY: Duration = Duration::from_secs(5);
/// A cycle writes several events at a time, which then cost one message.
const DEBOUNCE: Duration = Duration::from_millis(30);
/// While cycles run, a notice waits this long for others, so that they share one notification.
const BURST: Duration = Duration::from_secs(2);
const MOST_CYCLES: u32 = 20;
const MOST_SWEEPS: u32 = 5;
/// After a long time away, only the newest notices are sent. The log has them all.
const MOST_NOTICES: usize = 200;

/// Has only what has changed since the last news. The first news has everything.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    pub fleet: Option<Fleet>,
    pub lists: Option<JournalLists>,
    pub alerts: Option<Vec<Alert>>,
    /// The events that are worth a notification, and their cycles.
    pub notices: Vec<Event>,
    pub noticed_cycles: Vec<CycleSummary>,
    /// The follower has now been told of every notice up to this event.
    pub told_until: i64,
}

has_ids! {
    News { fleet, lists, alerts, notices, noticed_cycles }
}

/// Returns only with an error.
pub async fn broadcast(
    store: &Store,
    program: &Program,
    after_event: Option<i64>,
    alert_after: Duration,
    send: impl Fn(&News),
) -> Result<Infallible> {
    let watcher = FleetWatcher::new(&Config::default());
    let multiplexers = watcher.follow_multiplexers();
    let (snapshots, latest) = watch::channel(None);
    let wants_snapshot = Notify::new();
    tokio::select! {
        failure = take_snapshots(store, watcher, alert_after, &snapshots, &wants_snapshot) => failure,
        failure = tell_changes(store, program, after_event, latest, &wants_snapshot, send) => failure,
        never = async { multiplexers.await; std::future::pending().await } => never,
    }
}

async fn take_snapshots(
    store: &Store,
    mut watcher: FleetWatcher,
    alert_after: Duration,
    snapshots: &watch::Sender<Option<Arc<FleetSnapshot>>>,
    is_wanted: &Notify,
) -> Result<Infallible> {
    loop {
        let snapshot = watcher.take_snapshot(store).await;
        snapshots.send_replace(Some(snapshot.clone()));
        let next_alert = alert_in_place_of_service(store, &snapshot, alert_after).await?;
        let until_due = next_alert.map_or(Duration::MAX, |at| at.since(clock::now()));
        tokio::select! {
        () = watcher.changed(&snapshot, FLEET_POLL.min(until_due).min(alert_after)) => {}
        () = is_wanted.notified() => {} }
        // The statuses alone are quick to read, and need not wait for the next snapshot.
        snapshot.catch_up().await;
        snapshots.send_modify(|_| ());
    }
}

/// Returns when the next alert may be due.
async fn alert_in_place_of_service(
    store: &Store,
    snapshot: &FleetSnapshot,
    after: Duration,
) -> Result<Option<Time>> {
    // Only a service knows which agents its rules are about to see to.
    if Role::App.is_running(&store.paths) || Role::Watch.is_running(&store.paths) {
        return Ok(None);
    }
    store.journal.note_watching(clock::now()).await?;
    let mut config = Config::load(&store.paths.config).unwrap_or_default();
    config.alerts.set_after(after);
    alerts::send_due(store, &config, snapshot, &[]).await
}

async fn tell_changes(
    store: &Store,
    program: &Program,
    after_event: Option<i64>,
    mut snapshots: watch::Receiver<Option<Arc<FleetSnapshot>>>,
    wants_snapshot: &Notify,
    send: impl Fn(&News),
) -> Result<Infallible> {
    let journal = &store.journal;
    let changes = store.changes();
    // A journal that has been renewed counts from 1 again.
    let mut told_until = journal
        .last_event_id()
        .await?
        .min(after_event.unwrap_or(i64::MAX));
    let (mut told_fleet, mut told_lists, mut told_alerts) = (None, None::<JournalLists>, None);
    let mut burst_began: Option<Instant> = None;
    let mut recovery_ticks = tokio::time::interval(RECOVER_EVERY);
    recovery_ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let last_event = journal.last_event_id().await?;
        tokio::select! {
            _ = snapshots.changed() => {}
            _ = changes.wait(burst_began.map_or(Duration::MAX, |began| BURST.saturating_sub(began.elapsed()))) => tokio::time::sleep(DEBOUNCE).await,
            _ = recovery_ticks.tick() => {
                recovery::recover(store, program).await?;
                if told_lists.as_ref().is_some_and(|told| told.last_event == last_event) { continue; }
            }
        }
        let Some(snapshot) = snapshots.borrow_and_update().clone() else {
            continue;
        };

        let lists = read_lists(store, program).await?;
        let is_open = |cycle: &&CycleSummary| cycle.ended_at.is_none();
        let has_ended = |known: &CycleSummary| {
            lists
                .cycles
                .iter()
                .filter(is_open)
                .all(|open| open.id != known.id)
        };
        // A cycle that has ended has probably changed its agent.
        if told_lists
            .iter()
            .flat_map(|told| &told.cycles)
            .filter(is_open)
            .any(has_ended)
        {
            wants_snapshot.notify_one();
        }
        let fleet = snapshot.fleet(&journal.open_cycles().await?);
        let alerts = alerts::current(journal, &fleet).await?;
        let filter = LogFilter {
            notices_only: true,
            ..LogFilter::default()
        };
        let mut notices = Vec::new();
        if lists.last_event > told_until {
            notices = journal.events_after(&filter, told_until, u32::MAX).await?;
            notices.drain(..notices.len().saturating_sub(MOST_NOTICES));
        }
        let may_grow = lists
            .cycles
            .iter()
            .any(|cycle| cycle.state == CycleState::Running)
            && !notices.is_empty()
            && notices
                .iter()
                .all(|notice| notice.state != Some(CycleState::NeedsPerson));
        if may_grow && burst_began.get_or_insert_with(Instant::now).elapsed() < BURST {
            notices.clear();
        } else {
            burst_began = None;
            told_until = notices
                .last()
                .map_or(told_until, |last| last.id)
                .max(lists.last_event);
        }

        let news = News {
            fleet: if_changed(&mut told_fleet, fleet),
            lists: if_changed(&mut told_lists, lists),
            alerts: if_changed(&mut told_alerts, alerts),
            noticed_cycles: notifications::cycles_of(journal, &notices).await,
            notices,
            told_until,
        };
        if news.fleet.is_some()
            || news.lists.is_some()
            || news.alerts.is_some()
            || !news.notices.is_empty()
        {
            send(&news);
        }
    }
}

fn if_changed<Part: Clone + PartialEq>(told: &mut Option<Part>, now: Part) -> Option<Part> {
    (told.as_ref() != Some(&now)).then(|| told.insert(now).clone())
}

async fn read_lists(store: &Store, program: &Program) -> Result<JournalLists> {
    let journal = &store.journal;
    Ok(JournalLists {
        last_event: journal.last_event_id().await?,
        cycles: history::recent(journal, None, MOST_CYCLES).await?,
        sweeps: sweep_report::recent(journal, MOST_SWEEPS).await?,
        queue: queue::list(store, program, None).await?,
        chains: chain::report::all(journal).await?,
    })
}
