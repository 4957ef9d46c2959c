//! Writing a file so that a reader never sees half of it.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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
