//! The service's chores: replacing dead watchdogs, and pruning old history.

use std::time::{Duration, Instant};

use selfcycle_cycle::Time;
use selfcycle_store::Store;
use selfcycle_system::config::Config;
use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessId;
use selfcycle_system::{Doing, clock, files, lock, log};
use std::path::Path;

use super::state::Service;
use crate::Result;
use crate::fleet::keeper;
use crate::run::{messages, queue, recovery};

/// The death of a watchdog writes nothing to the journal, so we have to look for it.
const RECOVER_EVERY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_hours(1);

/// A new shell or agent has read its files by then.
const STARTS_WITHIN_MS: i64 = 60_000;

pub struct Maintenance {
    recovery_due: Instant,
    pruning_due: Instant,
    last_event_id: Option<i64>,
    knows_journal_has_gone: bool,
}

impl Maintenance {
    pub fn new(paths: &Paths) -> Maintenance {
        // A config file that is missing for a moment may ask us to keep more history than the
        // default.
        let first_pruning = if paths.config.exists() {
            Duration::ZERO
        } else {
            PRUNE_EVERY
        };
        Maintenance {
            recovery_due: Instant::now(),
            pruning_due: Instant::now() + first_pruning,
            last_event_id: None,
            knows_journal_has_gone: false,
        }
    }

    /// Returns true if the journal has grown. The file watch says so sooner, but the system may
    /// refuse a file watch.
    pub async fn do_what_is_due(&mut self, service: &Service) -> bool {
        let Service {
            store,
            program,
            role,
            config,
            ..
        } = service;
        let now = Instant::now();
        let known_event_id = self.last_event_id;
        if now >= self.recovery_due {
            self.recovery_due = now + RECOVER_EVERY;
            if let Err(error) = recovery::recover(store, program).await {
                tracing::error!("{role} could not recover cycles: {error}");
            }
            self.last_event_id = store.journal.last_event_id().await.ok();
        }
        // While the file is broken we run on the defaults, which may keep less than the person
        // wants.
        if now >= self.pruning_due
            && Config::load(&store.paths.config).is_ok_and(|saved| saved == *config)
        {
            self.pruning_due = now + PRUNE_EVERY;
            if let Err(error) = prune(store, config).await {
                tracing::error!("{role} could not prune the history: {error}");
            }
            for host in &service.hosts.all {
                host.memory.forget_before(cutoff_of(config));
            }
        }
        self.last_event_id != known_event_id
    }

    /// True once, when the journal has been set aside or removed.
    pub fn journal_has_just_gone(&mut self, store: &Store) -> bool {
        let is_news = !self.knows_journal_has_gone && store.journal.still_in_place().is_err();
        self.knows_journal_has_gone |= is_news;
        is_news
    }
}

fn cutoff_of(config: &Config) -> Time {
    let kept_milliseconds = i64::try_from(config.history_kept().as_millis()).unwrap_or(i64::MAX);
    Time(clock::now().0.saturating_sub(kept_milliseconds))
}

/// Removes whatever is older than the config's `keep_days`.
pub async fn prune(store: &Store, config: &Config) -> Result<()> {
    let cutoff = cutoff_of(config);
    for agent in store.journal.remembered_agents().await? {
        // A lost agent stays on offer for as long as there is a conversation to bring back.
        let has_transcript = agent
            .record
            .as_ref()
            .is_some_and(|record| record.binding.transcript().is_some());
        if !agent.process.is_some_and(ProcessId::is_alive)
            && !has_transcript
            && agent.started_at < cutoff
        {
            store.journal.forget_record(&agent).await?;
        }
    }
    queue::forget_before(store, cutoff).await?;
    store.journal.forget_before(cutoff).await?;
    prune_files(store, cutoff).await?;
    messages::forget_before(store, cutoff).await?;
    log::forget_before(&store.paths.log(), cutoff).doing(|| "prune the text log".into())?;
    Ok(store.journal.erase_removed_text().await?)
}

async fn prune_files(store: &Store, cutoff: Time) -> Result<()> {
    let paths = &store.paths;
    let agents = store.journal.remembered_agents().await?;
    let flags: Vec<_> = agents
        .iter()
        .filter_map(|agent| agent.record.as_ref())
        .flat_map(|record| {
            let keeper = record.parking.as_ref().map(|parking| parking.keeper);
            let kept = keeper
                .and_then(keeper::agents_invocation)
                .unwrap_or_default();
            [record.binding.args.clone(), kept.args].concat()
        })
        .collect();
    let is_named_by_a_flag = |copy: &Path| {
        flags
            .iter()
            .any(|flag| flag.ends_with(&*copy.to_string_lossy()))
    };
    // Both may hold secrets, so they go as soon as no start can be waiting for them.
    let before_any_start = Time(clock::now().0 - STARTS_WITHIN_MS);
    files::remove_older(&paths.kept_files(), before_any_start, is_named_by_a_flag);
    files::remove_older(&paths.shells(), before_any_start, |_| false);
    let queue = store.journal.open_queue(None).await?;
    let is_queued = |file: &Path| {
        let mut ids = queue.iter().map(|prompt| prompt.id.as_str());
        ids.any(|id| file.file_stem().is_some_and(|stem| stem == id))
    };
    files::remove_older(&paths.queue(), before_any_start, is_queued);
    lock::remove_unused(&paths.locks, cutoff);
    for cache in selfcycle_agent::CACHE_FOLDERS {
        files::remove_older(&paths.locks.with_file_name(cache), cutoff, |_| false);
    }
    Ok(())
}
