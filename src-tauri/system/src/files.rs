//! Writing a file so that a reader never sees half of it.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use selfcycle_cycle::Time;

use crate::clock;

/// Replaces the file atomically. Follows symlinks, so that a link into a dotfiles folder stays a
/// link. With no `mode`, an existing file keeps its permissions, and a new file is private.
pub fn replace(path: &Path, content: &[u8], mode: Option<u32>) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = target.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    let old_permissions = target.metadata().ok().map(|old| old.permissions());
    if let Some(permissions) = mode.map(Permissions::from_mode).or(old_permissions) {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

/// Replaces a private file atomically, but does not wait for the disk. For a file that is of no use
/// after a power cut.
pub fn replace_unsynced(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().ok_or(io::ErrorKind::NotFound)?)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

/// Removes the folder's entries that were last changed before `cutoff`, except those that are needed.
pub fn remove_older(folder: &Path, cutoff: Time, is_needed: impl Fn(&Path) -> bool) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if clock::modified(&path).is_some_and(|at| at < cutoff) && !is_needed(&path) {
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        }
    }
}
