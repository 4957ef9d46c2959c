//! Writing a file so that a reader never sees half of it.

use std::fs::Permissions;
use std::io::{
    Write, {self},
};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes at the far end of any link, so that a file kept with dotfiles stays there. With no `mode`,
/// the file keeps the one that it had, and a new one is private.
pub fn replace(path: &Path, content: &[u8], mode: Option<u32>) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = target.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    if let Some(permissions) = mode
        .map(Permissions::from_mode)
        .or(target.metadata().ok().map(|old| old.permissions()))
    {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file().sync_all()?;
    file.persist(target).map(drop).map_err(io::Error::from)
}
