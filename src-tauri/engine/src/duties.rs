//! What the app and `watch` do in the background: heal cycles, prune history, and notice what asks
//! for a relaunch or an end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use selfcycle_store::journal::Level;
use selfcycle_system::Doing;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;

use crate::{Config, Engine, InstanceLock, IpcRequest, Result, Wake};

/// A watchdog's death writes nothing to the journal, so it has to be looked for.
const RECOVER_EVERY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_hours(1);
/// No watch covers every way to change a file, such as repointing a linked folder above it.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// An editor may empty or remove the file before it writes the new one, within some milliseconds.
const SAVE_SETTLES: Duration = Duration::from_millis(150);

#[derive(Debug)]
pub enum Happening {
    /// Some process has written to the journal, or the caller has been nudged.
    Journal,
    Config(ConfigNews),
    Asked(IpcRequest),
    /// Already logged. The process should exit with 0.
    Ended,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ConfigNews {
    /// The file has the values that we are running on.
    Same,
    Changed,
    /// With the line and the cause.
    Broken(String),
}

pub struct Maintenance<'a> {
    engine: &'a Engine,
    pub seat: InstanceLock,
    running: Config,
    /// The file as we last read it.
    saved: Result<Config, String>,
    last_event: Option<i64>,
    /// It was set aside, and only a new process opens the next.
    journal_gone: bool,
    wake: Wake,
    interrupt: Signal,
    terminate: Signal,
    recovery_due: Instant,
    pruning_due: Instant,
}

impl<'a> Maintenance<'a> {
    pub fn new(engine: &'a Engine, seat: InstanceLock, running: Config) -> Result<Maintenance<'a>> {
        let listen = |kind| signal(kind).doing(|| "listen for signals".into());
        let (mut wake, config) = (engine.changes(), &engine.paths.config);
        wake.watch(config);
        config
            .canonicalize()
            .iter()
            .for_each(|target| wake.watch(target));
        Ok(Maintenance {
            engine,
            seat,
            saved: Ok(running.clone()),
            last_event: None,
            journal_gone: false,
            running,
            wake,
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            recovery_due: Instant::now(),
            // A file that is missing for a moment may be asking us to keep more than the defaults do.
            pruning_due: Instant::now()
                + if config.exists() {
                    Duration::ZERO
                } else {
                    PRUNE_EVERY
                },
        })
    }

    /// Ringing it ends [`Maintenance::next`], which must not be cancelled in the middle of a duty.
    pub fn nudge(&self) -> Arc<Notify> {
        self.wake.journal_waker()
    }

    /// Does what is due until something happens that the caller should know of.
    pub async fn next(&mut self) -> Happening {
        loop {
            if self.engine.journal.still_in_place().is_err()
                && !std::mem::replace(&mut self.journal_gone, true)
            {
                return Happening::Asked(IpcRequest::Relaunch);
            }
            if self.do_chores().await {
                return Happening::Journal;
            }
            if let Some(news) = self.config_news().await {
                return Happening::Config(news);
            }
            let signal = tokio::select! {
                journal = self.wake.wait(LOOK_AGAIN) => if journal { return Happening::Journal } else { continue },
                ask = self.seat.next() => return Happening::Asked(ask),
                _ = self.interrupt.recv() => "SIGINT",
                _ = self.terminate.recv() => "SIGTERM",
            };
            self.note(Level::Info, &format!("is ending on {signal}"))
                .await;
            return Happening::Ended;
        }
    }

    /// Whether a signal has come since [`Maintenance::next`] returned. If so, it is logged.
    pub async fn has_ended(&mut self) -> bool {
        let signal = tokio::select! {
            biased;
            _ = self.interrupt.recv() => "SIGINT",
            _ = self.terminate.recv() => "SIGTERM",
            () = std::future::ready(()) => return false,
        };
        self.note(Level::Info, &format!("is ending on {signal}"))
            .await;
        true
    }

    /// Whether the next process could start on the file as it is now. If not, the log says why.
    pub async fn may_relaunch(&self) -> bool {
        let Err(error) = self.engine.config() else {
            return true;
        };
        self.note(Level::Error, &format!("is not relaunching: {error}"))
            .await;
        false
    }

    /// Logs a line about this process, whose name comes before `predicate`.
    pub async fn note(&self, level: Level, predicate: &str) {
        self.engine
            .note(level, &format!("{} {predicate}", self.seat.role()))
            .await;
    }

    /// True if the journal has grown since the last round, which a refused file watch would not tell us.
    async fn do_chores(&mut self) -> bool {
        let (now, known) = (Instant::now(), self.last_event);
        if now >= self.recovery_due {
            self.recovery_due = now + RECOVER_EVERY;
            if let Err(error) = self.engine.recover().await {
                tracing::error!("{} could not recover cycles: {error}", self.seat.role());
            }
            self.last_event = self.engine.last_event().await.ok();
        }
        // A broken file may be asking us to keep more than the defaults that stand in for it.
        if now >= self.pruning_due
            && self
                .engine
                .config()
                .is_ok_and(|saved| saved == self.running)
        {
            self.pruning_due = now + PRUNE_EVERY;
            if let Err(error) = self.engine.prune(&self.running).await {
                tracing::error!("{} could not prune the history: {error}", self.seat.role());
            }
        }
        self.last_event != known
    }

    async fn config_news(&mut self) -> Option<ConfigNews> {
        let read = || self.engine.config().map_err(|error| error.to_string());
        let mut saved = read();
        while saved != self.saved {
            tokio::time::sleep(SAVE_SETTLES).await;
            if std::mem::replace(&mut saved, read()) != saved {
                continue;
            }
            self.saved = saved;
            return Some(match &self.saved {
                Ok(saved) if *saved == self.running => ConfigNews::Same,
                Ok(_) => ConfigNews::Changed,
                Err(why) => {
                    self.note(Level::Error, &format!("keeps its old settings: {why}"))
                        .await;
                    ConfigNews::Broken(why.clone())
                }
            });
        }
        None
    }
}
