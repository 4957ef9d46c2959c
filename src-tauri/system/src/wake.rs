//! Waking a waiting process when a file changes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Each watched file or folder, with the waker that a change to it notifies.
type Wakers = Vec<(PathBuf, Arc<Notify>)>;

/// Ends a wait early when the journal or a watched file changes.
///
/// Only a shortcut: every wait also has a time limit, so a watch that the system refuses costs
/// latency and nothing else.
pub struct Wake {
    journal: Arc<Notify>,
    other: Arc<Notify>,
    files: Arc<Mutex<Wakers>>,
    watcher: Option<RecommendedWatcher>,
}

fn lock(wakers: &Mutex<Wakers>) -> MutexGuard<'_, Wakers> {
    wakers.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes whoever watches the file, and leaves its content alone.
pub fn wake(file: &Path) {
    let _ = std::fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
}

impl Wake {
    /// `journal_signal` is a file that changes after each journal write that matters to the caller.
    pub fn new(journal_signal: &Path) -> Wake {
        let mut wake = Wake::for_files();
        wake.wake_on(journal_signal, wake.journal.clone());
        wake
    }

    /// Wakes only for the files that are watched later, and never for the journal.
    pub fn for_files() -> Wake {
        let files = Arc::new(Mutex::new(Wakers::new()));
        let watched = files.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            for (file, waker) in lock(&watched).iter() {
                // Compares file names, since macOS reports paths with their symlinks resolved.
                let concerns_file = |path: &PathBuf| {
                    path.file_name() == file.file_name() || path.parent() == Some(file)
                };
                if event.paths.iter().any(concerns_file) {
                    waker.notify_one();
                }
            }
        };
        // `CORE` leaves out read events, of which a watched folder has many.
        let watcher = RecommendedWatcher::new(
            on_event,
            Config::default().with_event_kinds(EventKindMask::CORE),
        );
        Wake {
            journal: Arc::default(),
            other: Arc::default(),
            files,
            watcher: watcher.ok(),
        }
    }

    pub fn watch(&mut self, file: &Path) {
        self.wake_on(file, self.waker());
    }

    /// Wakes for any file in the folder. If the folder does not exist yet, call again later.
    pub fn watch_folder(&mut self, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else {
            return;
        };
        if self.is_watched(&folder) {
            return;
        }
        lock(&self.files).push((folder.clone(), self.waker()));
        // The lock must be free by now: `watch` waits for the watcher's thread, which takes the
        // lock.
        if let Some(watcher) = &mut self.watcher {
            let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
        }
    }

    fn is_watched(&self, path: &Path) -> bool {
        lock(&self.files).iter().any(|(watched, _)| watched == path)
    }

    /// Watches through the folder, so the file may be replaced or not exist yet.
    fn wake_on(&mut self, file: &Path, waker: Arc<Notify>) {
        if self.is_watched(file) {
            return;
        }
        lock(&self.files).push((file.to_owned(), waker));
        if let (Some(watcher), Some(folder)) = (&mut self.watcher, file.parent()) {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }

    /// Stops waking for any file but the journal.
    pub fn forget(&mut self) {
        // The first entry is the journal's, from `new`.
        let forgotten = lock(&self.files).split_off(1);
        // Agents share their folders, so every agent's writes would still wake the watcher's
        // thread.
        if let Some(watcher) = &mut self.watcher {
            for folder in forgotten.iter().filter_map(|(file, _)| file.parent()) {
                let _ = watcher.unwatch(folder);
            }
        }
        // A new waker discards any wake-up that is still pending.
        self.other = Arc::default();
    }

    pub fn waker(&self) -> Arc<Notify> {
        self.other.clone()
    }

    /// True if a change to the journal ended the wait.
    pub async fn wait(&self, at_most: Duration) -> bool {
        tokio::select! {
            () = self.journal.notified() => true,
            () = self.other.notified() => false,
            () = tokio::time::sleep(at_most) => false,
        }
    }
}
