//! File locks, which the kernel releases when their owner dies.

use std::fs::{File, TryLockError};
use std::future::ready;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_cycle::Time;

use crate::error::{Doing, Error};
use crate::process::ProcessId;
use crate::{Result, clock, paths};

/// A process shows as dead some tens of milliseconds before its last thread has closed its files.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(10);
const WAIT_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Writes this process's id into a lock file that it holds, for [`signer_has_died`].
pub fn sign(lock: &File) -> io::Result<()> {
    lock.set_len(0)?;
    let own_id = ProcessId::of(std::process::id() as i32);
    Ok(serde_json::to_writer(lock, &own_id)?)
}

/// Undoes [`sign`], for a holder that ends by itself.
pub fn unsign(lock: &File) -> io::Result<()> {
    lock.set_len(0)
}

pub fn signer_has_died(lock: &Path) -> bool {
    let signer = serde_json::from_slice::<ProcessId>(&std::fs::read(lock).unwrap_or_default());
    signer.is_ok_and(|signer| !signer.is_alive())
}

/// Tries `take`, and keeps trying briefly if the holder has died. `None` if the lock is still held.
pub async fn take_over<E: From<Error>, Died: Future<Output = Result<bool, E>>>(
    take: impl Fn() -> Result<Option<File>>,
    holder_has_died: impl Fn() -> Died,
) -> Result<Option<File>, E> {
    retry(take, holder_has_died, RELEASE_TIMEOUT).await
}

async fn retry<E: From<Error>, Answer: Future<Output = Result<bool, E>>>(
    take: impl Fn() -> Result<Option<File>>,
    is_worth_retrying: impl Fn() -> Answer,
    limit: Duration,
) -> Result<Option<File>, E> {
    let started = Instant::now();
    loop {
        let lock = take()?;
        if lock.is_some() || !is_worth_retrying().await? || started.elapsed() >= limit {
            return Ok(lock);
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

/// Waits for an exclusive lock on the file, for `limit` at most.
///
/// The holder may be a stopped process, as after Ctrl-Z, so no wait for a lock may be endless.
pub async fn wait_for(file: &File, limit: Duration) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() >= limit => {
                let why = format!(
                    "another process has held the lock for {} s; if a selfcycle command is \
                     suspended, resume or end it",
                    limit.as_secs()
                );
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(WAIT_POLL_INTERVAL).await,
        }
    }
}

/// Whether a process has the exclusive lock on the file.
///
/// Tests with a shared lock, so that two processes that test at once do not take each other for the
/// holder.
pub fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Creates the lock file if needed. `None` if the lock is already held.
pub fn try_take(folder: &Path, name: &str) -> Result<Option<File>> {
    paths::create_private(folder)?;
    let path = folder.join(name);
    let locking = || format!("lock {}", path.display());
    loop {
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .doing(locking)?;
        match file.try_lock() {
            // `remove_unused` has taken the file away since we opened it.
            Ok(()) if file.metadata().doing(locking)?.nlink() == 0 => {}
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).doing(locking),
        }
    }
}

/// Waits until the lock of this name can be taken, for `limit` at most. `None` if it is still held.
pub async fn take_within(folder: &Path, name: &str, limit: Duration) -> Result<Option<File>> {
    retry(|| try_take(folder, name), || ready(Ok(true)), limit).await
}

/// Removes the lock files that were made before `cutoff`, unless they are held or signed.
/// Each pane and each conversation leaves some.
pub fn remove_unused(folder: &Path, cutoff: Time) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if clock::modified(&path).is_some_and(|at| at < cutoff)
            && let Ok(file) = File::open(&path)
            && file.try_lock().is_ok()
            && file
                .metadata()
                .is_ok_and(|file| file.len() == 0 && file.nlink() > 0)
        {
            let _ = std::fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn only_old_locks_that_nobody_holds_or_has_signed_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let take = |name| try_take(folder.path(), name).unwrap().unwrap();
        let _held = take("held");
        sign(&take("signed")).unwrap();
        File::create(folder.path().join("free")).unwrap();
        let left = || ["held", "signed", "free"].map(|name| folder.path().join(name).exists());

        remove_unused(folder.path(), Time(0));
        assert_eq!(left(), [true, true, true]);
        remove_unused(folder.path(), clock::now() + Duration::from_mins(1));
        assert_eq!(left(), [true, true, false]);
    }

    #[tokio::test]
    async fn a_wait_for_a_lock_ends_at_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let held = try_take(folder.path(), "lock").unwrap();
        let file = File::open(folder.path().join("lock")).unwrap();
        let error = wait_for(&file, Duration::ZERO).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        drop(held);
        wait_for(&file, Duration::from_secs(5)).await.unwrap();
    }

    #[test]
    fn a_process_that_only_tests_a_lock_is_not_taken_for_its_holder() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let other_tester = File::create(&path).unwrap();
        other_tester.lock_shared().unwrap();
        assert!(!is_held(&path));
        other_tester.lock().unwrap();
        assert!(is_held(&path));
    }

    #[tokio::test]
    async fn a_lock_is_waited_for_only_if_its_signer_has_died() {
        for dead in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("lock");
            let take = || try_take(folder.path(), "lock");
            let held = take().unwrap().unwrap();
            sign(&held).unwrap();
            if dead {
                std::fs::write(
                    &file,
                    format!(r#"{{"pid":{},"start":0}}"#, std::process::id()),
                )
                .unwrap();
            }
            let held = Cell::new(Some(held));
            let releases_late = || async {
                held.take();
                Ok::<_, Error>(signer_has_died(&file))
            };
            assert_eq!(
                take_over(take, releases_late).await.unwrap().is_some(),
                dead
            );
        }
    }
}
