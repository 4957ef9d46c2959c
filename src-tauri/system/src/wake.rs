use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Each watched file or folder, and what its changes ring.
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

/// Wakes whoever watches the file, and leaves its content alone.
pub fn wake(file: &Path) {
    let _ = std::fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
}

impl Wake {
    /// `waker` changes after each write to the journal that matters to the caller.
    pub fn new(waker: &Path) -> Wake {
        let mut wake = Wake::for_files();
        wake.wake_on(waker, wake.journal.clone());
        wake
    }

    /// Deaf to the journal.
    pub fn for_files() -> Wake {
        let files = Arc::new(Mutex::new(Wakers::new()));
        let wanted = files.clone();
        let on_event =
            move |event: notify::Result<notify::Event>| {
                let Ok(event) = event else { return };
                for (file, waker) in wanted.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                    // By name, since macOS reports paths with their symlinks resolved.
                    if event.paths.iter().any(|path| {
                        path.file_name() == file.file_name() || path.parent() == Some(file)
                    }) {
                        waker.notify_one();
                    }
                }
            };
        // Without reads, of which a watched folder sees many.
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

    /// For any file in it. One that does not exist yet needs another call.
    pub fn watch_folder(&mut self, folder: &Path) {
        let (Ok(folder), waker) = (folder.canonicalize(), self.waker()) else {
            return;
        };
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if files.iter().all(|(watched, _)| *watched != folder) {
            files.push((folder.clone(), waker));
            // The watcher's thread needs the lock to answer us.
            drop(files);
            self.watcher
                .iter_mut()
                .for_each(|watcher| _ = watcher.watch(&folder, RecursiveMode::NonRecursive));
        }
    }

    /// Watches through the folder, so the file may be replaced or not exist yet.
    fn wake_on(&mut self, file: &Path, waker: Arc<Notify>) {
        let files = || self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if files().iter().any(|(watched, _)| watched == file) {
            return;
        }
        files().push((file.to_owned(), waker));
        if let (Some(watcher), Some(folder)) = (&mut self.watcher, file.parent()) {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }

    /// Stops waking for any file but the journal.
    pub fn forget(&mut self) {
        let forgotten = self
            .files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .split_off(1);
        // Agents share their folders, and each one's writes would still rouse the watcher's thread.
        for folder in forgotten.iter().filter_map(|(file, _)| file.parent()) {
            self.watcher
                .iter_mut()
                .for_each(|watcher| _ = watcher.unwatch(folder));
        }
        // With it goes any ring that is still pending.
        self.other = Arc::default();
    }

    pub fn waker(&self) -> Arc<Notify> {
        self.other.clone()
    }

    pub fn journal_waker(&self) -> Arc<Notify> {
        self.journal.clone()
    }

    /// True if it was the journal that ended the wait.
    pub async fn wait(&self, at_most: Duration) -> bool {
        tokio::select! {
            () = self.journal.notified() => true,
            () = self.other.notified() => false,
            () = tokio::time::sleep(at_most) => false,
        }
    }
}
