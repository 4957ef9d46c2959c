//! File locks, which the kernel releases when their owner dies.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::Result;
use crate::error::{Doing, Error};
use crate::paths::{self, Paths};
use crate::process::ProcessId;

/// A process shows as dead some tens of milliseconds before its last thread has closed its files.
const LETS_GO_WITHIN: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// Held by the app, or by `watch`, while it runs.
pub fn seat(paths: &Paths, name: &str) -> Result<Option<File>> {
    try_take(&paths.state, name)
}

/// Names this process in a lock that it holds, for [`signer_has_died`].
pub fn sign(lock: &File) -> io::Result<()> {
    lock.set_len(0)?;
    Ok(serde_json::to_writer(
        lock,
        &ProcessId::of(std::process::id() as i32),
    )?)
}

pub fn signer_has_died(lock: &Path) -> bool {
    let signer = serde_json::from_slice::<ProcessId>(&std::fs::read(lock).unwrap_or_default());
    signer.is_ok_and(|signer| !signer.is_alive())
}

/// The lock that `take` gives, unless a living process has it.
pub async fn take_over<E: From<Error>, Died: Future<Output = Result<bool, E>>>(
    take: impl Fn() -> Result<Option<File>>,
    holder_has_died: impl Fn() -> Died,
) -> Result<Option<File>, E> {
    let began = Instant::now();
    loop {
        let lock = take()?;
        if lock.is_some() || !holder_has_died().await? || began.elapsed() >= LETS_GO_WITHIN {
            return Ok(lock);
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

pub fn try_take(folder: &Path, name: &str) -> Result<Option<File>> {
    paths::create_private(folder)?;
    let path = folder.join(name);
    let locking = || format!("lock {}", path.display());
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(&path)
        .doing(locking)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing(locking),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_lock_is_waited_for_only_if_its_signer_has_died() {
        for dead in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let (file, take) = (folder.path().join("lock"), || {
                try_take(folder.path(), "lock")
            });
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
            let lets_go_late = || async {
                held.take();
                Ok::<_, Error>(signer_has_died(&file))
            };
            assert_eq!(take_over(take, lets_go_late).await.unwrap().is_some(), dead);
        }
    }
}
