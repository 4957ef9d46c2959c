//! A conversation's unredacted messages, and the sign that tells its hook where they are.
//!
//! The sign is a link to the state folder, in a place that no variable moves: the hook may not have
//! the `SELFCYCLE_HOME` that the agent's shell had. With no sign, the hook opens nothing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{Doing, files};

pub struct Mailbox {
    folder: PathBuf,
    sign: PathBuf,
    /// Keeps a hook from taking the sign down as a new message puts it up.
    _lock: File,
}

fn sign(paths: &Paths, session: &str) -> PathBuf {
    paths.chains.join(session)
}

/// The state folder that holds this conversation's chain, if it has one.
pub fn state_of(paths: &Paths, session: &str) -> Option<PathBuf> {
    sign(paths, session).read_link().ok()
}

impl Mailbox {
    pub fn open(paths: &Paths, session: &str) -> selfcycle_system::Result<Mailbox> {
        let folder = paths.messages();
        paths::create_private(&folder)?;
        let lock = File::open(&folder).and_then(|folder| folder.lock().map(|()| folder));
        Ok(Mailbox {
            _lock: lock.doing(|| format!("lock {}", folder.display()))?,
            folder,
            sign: sign(paths, session),
        })
    }

    pub fn put(&self, paths: &Paths, id: &str, text: &str) -> selfcycle_system::Result<()> {
        let file = self.folder.join(id);
        files::replace(&file, text.as_bytes(), None)
            .doing(|| format!("write {}", file.display()))?;
        paths::create_private(&paths.chains)?;
        self.close();
        std::os::unix::fs::symlink(&paths.state, &self.sign)
            .doing(|| format!("create {}", self.sign.display()))
    }

    pub fn read(&self, id: &str) -> std::io::Result<String> {
        std::fs::read_to_string(self.folder.join(id))
    }

    pub fn discard(&self, id: &str) {
        let _ = std::fs::remove_file(self.folder.join(id));
    }

    pub fn close(&self) {
        let _ = std::fs::remove_file(&self.sign);
    }
}

/// Also what a process left behind by dying between a file and its row.
pub fn discard_older_than(paths: &Paths, age: Duration) {
    let is_old = |file: &Path| Some(file.metadata().ok()?.modified().ok()?.elapsed().ok()? > age);
    let files = std::fs::read_dir(paths.messages())
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path());
    files
        .filter(|file| is_old(file) == Some(true))
        .for_each(|file| _ = std::fs::remove_file(file));
}
