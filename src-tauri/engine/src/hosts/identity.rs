//! Telling that two names lead to one Selfcycle. A prompt for all agents would otherwise reach each agent twice.

use std::os::unix::fs::MetadataExt;

use selfcycle_system::paths::Paths;
use selfcycle_system::process::{self, login};

use super::digest::digest;

/// Differs even between two running copies of one disk image.
pub fn own(paths: &Paths) -> String {
    let boot = process::boot();
    let folder = paths
        .state
        .metadata()
        .ok()
        .map(|folder| (folder.dev(), folder.ino()));
    digest(&format!("{} {} {folder:?}", login::machine_name(), boot))
}
