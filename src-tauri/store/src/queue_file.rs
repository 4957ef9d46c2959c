//! The part of a queued prompt that may hold secrets. It lives in an owner-only file until the
//! prompt is sent or cancelled.

use std::io;
use std::path::PathBuf;

use selfcycle_cycle::CycleId;
use selfcycle_system::config::Config;
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::process::Environment;
use selfcycle_system::{Doing, files};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct QueueFile {
    /// As it was given, so that its cycle can say what was taken out.
    pub prompt: String,
    pub config: Config,
    /// What let the caller into the multiplexer.
    pub credentials: Environment,
    /// Secrets from the caller's environment that appear in the prompt.
    pub secrets: Vec<String>,
}

fn file(paths: &Paths, id: &CycleId) -> PathBuf {
    paths.queue().join(format!("{id}.json"))
}

impl QueueFile {
    pub fn load(paths: &Paths, id: &CycleId) -> selfcycle_system::Result<QueueFile> {
        let path = file(paths, id);
        let read =
            || -> io::Result<QueueFile> { Ok(serde_json::from_slice(&std::fs::read(&path)?)?) };
        read().doing(|| format!("read {}", path.display()))
    }

    pub fn save(&self, paths: &Paths, id: &CycleId) -> selfcycle_system::Result<()> {
        paths::create_private(&paths.queue())?;
        let path = file(paths, id);
        let write = || files::replace(&path, &serde_json::to_vec(self)?, None);
        write().doing(|| format!("write {}", path.display()))
    }

    /// Pruning tries again if this fails.
    pub fn discard(paths: &Paths, id: &CycleId) {
        let _ = std::fs::remove_file(file(paths, id));
    }
}
