//! File locks, which the kernel releases when their owner dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use selfcycle_cycle::Mode;

use crate::error::Doing;
use crate::mux::Address;
use crate::{Paths, Result, paths};

/// Held from arming to the end by whoever owns the pane's cycle of this mode.
pub fn owner(paths: &Paths, pane: &Address, mode: Mode) -> Result<Option<File>> {
    try_take(&paths.locks, &format!("{}.{mode}", pane.file_name()))
}

/// Held by the one cycle that is acting on the pane.
pub fn turn(paths: &Paths, pane: &Address) -> Result<Option<File>> {
    try_take(&paths.locks, &format!("{}.turn", pane.file_name()))
}

/// Held by the app, or by `watch`, while it runs.
pub fn seat(paths: &Paths, name: &str) -> Result<Option<File>> {
    try_take(&paths.state, name)
}

fn try_take(folder: &Path, name: &str) -> Result<Option<File>> {
    paths::create_private(folder)?;
    let path = folder.join(name);
    let locking = || format!("lock {}", path.display());
    let file = File::options().append(true).create(true).mode(0o600).open(&path).doing(locking)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing(locking),
    }
}
