//! Telling our own user's sockets from other files.

use std::path::PathBuf;

use rustix::fs::{FileTypeExt, MetadataExt};

/// The canonical path, if the file is a socket that this user owns.
pub fn own_socket(path: PathBuf) -> Option<PathBuf> {
    let metadata = path.metadata().ok()?;
    let user = rustix::process::getuid().as_raw();
    if !metadata.file_type().is_socket() || metadata.uid() != user {
        return None;
    }
    path.canonicalize().ok()
}
