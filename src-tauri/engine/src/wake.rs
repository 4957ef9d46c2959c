use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Ends a wait early when a watched file changes.
///
/// Only a shortcut: every wait also has a time limit, so a watch that the system refuses costs
/// latency and nothing else.
pub struct Wake {
    bell: Arc<Notify>,
    files: Arc<Mutex<Vec<PathBuf>>>,
    watcher: Option<RecommendedWatcher>,
}

impl Wake {
    pub(crate) fn new() -> Wake {
        let (bell, files) = (Arc::new(Notify::new()), Arc::new(Mutex::new(Vec::<PathBuf>::new())));
        let (ring, wanted) = (bell.clone(), files.clone());
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            let wanted = wanted.lock().unwrap_or_else(PoisonError::into_inner);
            // By name, since macOS reports paths with their symlinks resolved.
            let ours = |path: &PathBuf| wanted.iter().any(|file| file.file_name() == path.file_name());
            if !event.kind.is_access() && event.paths.iter().any(ours) {
                ring.notify_one();
            }
        });
        Wake { bell, files, watcher: watcher.ok() }
    }

    /// Watches through the folder, so the file may be replaced or not exist yet.
    pub(crate) fn watch(&mut self, file: &Path) {
        let files = || self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if files().iter().any(|watched| watched == file) {
            return;
        }
        files().push(file.to_owned());
        if let (Some(watcher), Some(folder)) = (&mut self.watcher, file.parent()) {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }

    pub(crate) fn bell(&self) -> Arc<Notify> {
        self.bell.clone()
    }

    pub async fn wait(&self, at_most: Duration) {
        let _ = tokio::time::timeout(at_most, self.bell.notified()).await;
    }
}
