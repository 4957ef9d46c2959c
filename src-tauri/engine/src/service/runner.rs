//! The background service, as the app and `selfcycle watch` both run it.
//!
//! It has four loops. The main loop does maintenance, and decides when to end or relaunch. The
//! fleet loop takes snapshots, applies the rules and sends alerts. The notifier turns
//! events into notifications. The hosts loop takes in the news of other machines.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use selfcycle_cycle::Time;
use selfcycle_store::journal::Level;
use selfcycle_store::locks::Role;
use selfcycle_system::config::Config;
use selfcycle_system::{Doing, clock};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;

use super::config_watch::{ConfigNews, ConfigWatch};
use super::fleet_watcher::FleetWatcher;
use super::frontend::{Frontend, Topic};
use super::instance::{InstanceLock, IpcRequest};
use super::maintenance::Maintenance;
use super::notifications::Notifier;
use super::relaunch::Relaunch;
use super::state::{RelaunchReason, Service, ServiceStatus};
use super::{alerts, host_follower, rules};
use crate::Result;
use crate::fleet::snapshot::FleetSnapshot;

/// How soon we see a change that sends no event, such as a new title or an upgrade.
const FLEET_POLL_WITH_WINDOW: Duration = Duration::from_secs(15);
const FLEET_POLL: Duration = Duration::from_secs(30);
/// The other of the app and `watch` is applying the rules, perhaps to an older snapshot.
const RULES_BUSY_POLL: Duration = Duration::from_secs(1);
/// A snapshot of 20 agents is over sooner.
const CATCH_UP_EVERY: Duration = Duration::from_millis(60);
/// No file watch covers every way to change the config, such as repointing a link to its folder.
const CONFIG_POLL: Duration = Duration::from_secs(1);

pub enum ServiceEnd {
    /// A signal or the person has ended the service.
    Quit,
    /// The caller must start its successor, or exit so that it is run again. The lock can be handed
    /// on.
    Relaunch(InstanceLock),
}

/// Runs the service until it ends. `quit` ends it as a signal does.
///
/// This future may block, so give it a thread of its own. Once it has returned, the process must
/// exit.
pub async fn run(
    service: Arc<Service>,
    frontend: impl Frontend,
    instance: InstanceLock,
    quit: impl Future<Output = ()>,
) -> Result<ServiceEnd> {
    let signals = Signals::listen()?;
    service
        .note(
            Level::Info,
            &format!("has started as pid {}", std::process::id()),
        )
        .await;
    // A snapshot can wait seconds for a login shell, and must not delay a signal or a notification.
    let runtime = tokio::runtime::Handle::current();
    let (fleet_service, fleet_frontend) = (service.clone(), frontend.clone());
    std::thread::spawn(move || runtime.block_on(fleet_loop(&fleet_service, fleet_frontend)));

    if !service.hosts.all.is_empty() {
        let runtime = tokio::runtime::Handle::current();
        let (service, frontend) = (service.clone(), frontend.clone());
        std::thread::spawn(move || runtime.block_on(hosts_loop(&service, frontend)));
    }

    let notifier = Notifier::new(&service, &frontend);
    let main_loop = MainLoop {
        service: &service,
        frontend: &frontend,
        notifier: &notifier,
        instance,
        signals,
        relaunch: Relaunch::default(),
        config: ConfigWatch::new(&service.store.paths, &service.config),
        maintenance: Maintenance::new(&service.store.paths),
    };
    let ending = tokio::select! {
        ending = main_loop.run(quit) => ending,
        never = notifier.run() => match never {},
    };
    Ok(ending)
}

async fn hosts_loop(service: &Service, frontend: impl Frontend) {
    let (has_news, has_journal_news) = (Notify::new(), Cell::new(false));
    let changed = |topic| {
        has_journal_news.set(has_journal_news.get() || topic == Topic::Journal);
        has_news.notify_one();
    };
    let show_news = async {
        loop {
            has_news.notified().await;
            let is_of_a_journal = has_journal_news.take();
            publish(service, &frontend).await;
            if is_of_a_journal {
                frontend.changed(Topic::Journal).await;
            }
            tokio::time::sleep(CATCH_UP_EVERY).await;
        }
    };
    let followers = service
        .hosts
        .all
        .iter()
        .map(|host| host_follower::follow(service, &frontend, host, &changed));
    tokio::join!(join_all(followers), show_news);
}

async fn fleet_loop(service: &Service, frontend: impl Frontend) {
    let watcher = FleetWatcher::new(&service.config);
    tokio::join!(
        watcher.follow_multiplexers(),
        take_snapshots(service, frontend, watcher)
    );
}

async fn take_snapshots(service: &Service, frontend: impl Frontend, mut watcher: FleetWatcher) {
    let mut previous = None;
    loop {
        let shown = previous.take().filter(|_| frontend.has_open_window());
        let snapshot = tokio::select! {
            biased;
            never = keep_showing(service, &frontend, shown.as_deref()) => match never {},
            snapshot = watcher.take_snapshot(&service.store) => snapshot,
        };
        if shown.is_some() {
            // An agent that was read early in the snapshot may have changed since.
            snapshot.catch_up().await;
        }
        *service
            .snapshot
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(snapshot.clone());
        publish(service, &frontend).await;
        let acting = service.begin_acting().await;
        let next_due = act_on(service, &snapshot).await.unwrap_or_else(|error| {
            tracing::error!("the alerts could not be sent: {error}");
            None
        });
        drop(acting);
        let poll_interval = if frontend.has_open_window() {
            FLEET_POLL_WITH_WINDOW
        } else {
            FLEET_POLL
        };
        let until_due = next_due.map_or(Duration::MAX, |at| at.since(clock::now()));
        // A cycle that comes to need a person changes no file of the agent's.
        let poll_interval = poll_interval
            .min(until_due)
            .min(service.config.alerts.after());
        tokio::select! {
            () = watcher.changed(&snapshot, poll_interval) => {}
            () = service.wake_fleet_loop.notified() => {}
        }
        previous = Some(snapshot);
    }
}

/// Keeps the window's statuses fresh while the next snapshot of a large fleet is being taken.
async fn keep_showing(
    service: &Service,
    frontend: &impl Frontend,
    shown: Option<&FleetSnapshot>,
) -> Infallible {
    let Some(snapshot) = shown else {
        return std::future::pending().await;
    };
    loop {
        snapshot.catch_up().await;
        publish(service, frontend).await;
        tokio::time::sleep(CATCH_UP_EVERY).await;
    }
}

/// Applies the rules, and sends the alerts. Returns when either next has something to do.
async fn act_on(service: &Service, snapshot: &FleetSnapshot) -> Result<Option<Time>> {
    let Service {
        store,
        program,
        config,
        ..
    } = service;
    store.journal.note_watching(clock::now()).await?;
    let applied = rules::apply(store, program, config, snapshot).await;
    // A rule that fails is one more reason to alert.
    let applied = applied.unwrap_or_else(|error| {
        tracing::error!("the rules could not be applied: {error}");
        Some(Vec::new())
    });
    let Some(tries) = applied else {
        return Ok(Some(clock::now() + RULES_BUSY_POLL));
    };
    let seeing_to: Vec<_> = tries.iter().map(|(agent, _)| agent).collect();
    let next_alert = alerts::send_due(store, config, snapshot, &seeing_to).await?;
    Ok(tries.iter().map(|(_, at)| *at).chain(next_alert).min())
}

/// Brings the shared state up to date with the journal and the latest snapshot.
async fn publish(service: &Service, frontend: &impl Frontend) {
    // A line in the log wakes the main loop, which would fail again. So a lasting failure is logged
    // once.
    static IS_FAILING: AtomicBool = AtomicBool::new(false);
    let updated = service.update_from_journal().await;
    let was_failing = IS_FAILING.swap(updated.is_err(), Ordering::Relaxed);
    match updated {
        Ok(true) => frontend.changed(Topic::Fleet).await,
        Err(error) if !was_failing => tracing::error!("{} shows old news: {error}", service.role),
        Ok(false) | Err(_) => {}
    }
}

struct MainLoop<'a, F> {
    service: &'a Service,
    frontend: &'a F,
    notifier: &'a Notifier<'a, F>,
    instance: InstanceLock,
    signals: Signals,
    relaunch: Relaunch,
    config: ConfigWatch,
    maintenance: Maintenance,
}

impl<F: Frontend> MainLoop<'_, F> {
    async fn run(mut self, quit: impl Future<Output = ()>) -> ServiceEnd {
        let service = self.service;
        let mut quit = std::pin::pin!(quit);
        let mut changes = service.store.changes();
        self.config.watch_with(&mut changes);
        let mut journal_changed = true;
        loop {
            journal_changed |= self.maintenance.do_what_is_due(service).await;
            if journal_changed {
                self.on_journal_change().await;
            }
            self.read_config_and_requests().await;
            if let Some(ending) = self.relaunch_if_due().await {
                return self.end(ending).await;
            }
            journal_changed = false;
            tokio::select! {
                was_journal = changes.wait(CONFIG_POLL) => journal_changed = was_journal,
                () = service.wake_main_loop.notified() => {}
                request = self.instance.next_request() => match request {
                    IpcRequest::Show => self.frontend.show_window(),
                    IpcRequest::Relaunch => self.relaunch.request(RelaunchReason::Requested),
                },
                name = self.signals.next() => return self.end(End::Signal(name)).await,
                () = &mut quit => return self.end(End::Quit).await,
            }
        }
    }

    async fn on_journal_change(&self) {
        publish(self.service, self.frontend).await;
        self.frontend.changed(Topic::Journal).await;
        self.service.wake_notifier.notify_one();
    }

    async fn read_config_and_requests(&mut self) {
        let requested = self.service.state().relaunch_requested.take();
        if let Some(reason) = requested {
            self.relaunch.request(reason);
        }
        // Only a new process can open the journal that has replaced ours.
        if self.maintenance.journal_has_just_gone(&self.service.store) {
            self.relaunch.request(RelaunchReason::Requested);
        }
        if let Some(news) = self.config.news().await {
            if let ConfigNews::Broken(why) = &news {
                self.service
                    .note(Level::Error, &format!("keeps its old settings: {why}"))
                    .await;
            }
            self.relaunch.config_changed(news);
        }
    }

    /// Returns how to end, once nothing stands in the way of a relaunch.
    async fn relaunch_if_due(&mut self) -> Option<End> {
        let service = self.service;
        let blocker = service.state().relaunch_blocker.clone();
        if let Some(reason) = self.relaunch.due(blocker.as_deref()) {
            // Nobody has asked for a relaunch that frees memory, so its failure is no news.
            let is_awaited = reason != RelaunchReason::FreesMemory;
            let (complaint, problem) = match Config::load(&service.store.paths.config) {
                Err(error) => (format!("is not relaunching: {error}"), None),
                Ok(_) => match self.prepare_relaunch(reason).await {
                    Ok(end) => return Some(end),
                    Err(problem) => (
                        format!("cannot relaunch, and stays as it is: {problem}"),
                        Some(problem),
                    ),
                },
            };
            if is_awaited {
                service.note(Level::Error, &complaint).await;
            }
            self.relaunch.give_up(problem.filter(|_| is_awaited));
        }
        self.publish_status(self.relaunch.status(blocker.as_deref()))
            .await;
        None
    }

    async fn prepare_relaunch(&mut self, reason: RelaunchReason) -> Result<End, String> {
        self.frontend.check_successor().await?;
        if reason == RelaunchReason::FreesMemory && self.frontend.has_open_window() {
            return Err("its window has been opened again".into());
        }
        let nothing_is_acting = self.service.acting.write().await;
        // A signal that came during those waits wins over the relaunch.
        if let Some(name) = self.signals.pending().await {
            return Ok(End::Signal(name));
        }
        self.frontend.save_for_successor()?;
        // Never released, so that nothing more is armed before this process exits.
        std::mem::forget(nothing_is_acting);
        Ok(End::Relaunch(reason))
    }

    async fn publish_status(&self, status: ServiceStatus) {
        let earlier = std::mem::replace(&mut self.service.state().status, status.clone());
        if earlier.relaunch_waits_for.is_none()
            && let Some(blocker) = &status.relaunch_waits_for
        {
            self.service
                .note(
                    Level::Info,
                    &format!("will relaunch, and is waiting for {blocker}"),
                )
                .await;
        }
        if status != earlier {
            self.frontend.changed(Topic::Status).await;
        }
    }

    async fn end(self, end: End) -> ServiceEnd {
        let service = self.service;
        let ending = match end {
            End::Relaunch(reason) => {
                let verb = match service.role {
                    Role::App => "is relaunching",
                    Role::Watch => "exits to be rerun",
                };
                service
                    .note(Level::Info, &format!("{verb}, because {reason}"))
                    .await;
                // The successor takes up any news that is still pending.
                self.notifier.stop().await;
                ServiceEnd::Relaunch(self.instance)
            }
            End::Signal(_) | End::Quit => {
                if let End::Signal(name) = end {
                    service
                        .note(Level::Info, &format!("is ending on {name}"))
                        .await;
                }
                // Waits for any arming to finish, and lets no other begin.
                std::mem::forget(service.acting.write().await);
                self.notifier.flush().await;
                ServiceEnd::Quit
            }
        };
        self.frontend.changed(Topic::Journal).await;
        ending
    }
}

enum End {
    Signal(&'static str),
    Quit,
    Relaunch(RelaunchReason),
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> Result<Signals> {
        let listen = |kind| signal(kind).doing(|| "listen for signals".into());
        Ok(Signals {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
        })
    }

    /// Waits for a signal, and returns its name.
    async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.interrupt.recv() => "SIGINT",
            _ = self.terminate.recv() => "SIGTERM",
        }
    }

    /// The name of a signal that has already come.
    async fn pending(&mut self) -> Option<&'static str> {
        tokio::select! {
            biased;
            name = self.next() => Some(name),
            () = std::future::ready(()) => None,
        }
    }
}
