//! A conversation's unredacted messages, and the link that tells the agent's hook where they are.
//!
//! The link points to the state folder, from a place that no variable moves. The hook needs the
//! link because it may lack the `SELFCYCLE_HOME` that the agent's shell had. With no link, the hook
//! opens nothing. The links' folder exists only while it has a link, and without it the hook's script
//! does not even start our program.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_cycle::{MessageId, SessionId, Time};
use selfcycle_system::paths::{self, Paths};
use selfcycle_system::{Doing, clock, files, lock};

/// The holder of the lock only writes a small file and one transaction.
const LOCK_LIMIT: Duration = Duration::from_secs(10);

pub struct Mailbox {
    folder: PathBuf,
    link: PathBuf,
    /// Lets one process at a time change any chain. A hook then never removes the link just as a new
    /// message creates it.
    _lock: File,
}

fn link(paths: &Paths, session: &SessionId) -> PathBuf {
    paths.chains.join(session.as_str())
}

/// The state folder that holds this conversation's chain, if the conversation has a chain.
pub fn state_folder_of(paths: &Paths, session: &SessionId) -> Option<PathBuf> {
    link(paths, session).read_link().ok()
}

impl Mailbox {
    pub async fn open(paths: &Paths, session: &SessionId) -> selfcycle_system::Result<Mailbox> {
        let folder = paths.messages();
        paths::create_private(&folder)?;
        let locking = || format!("lock {}", folder.display());
        let lock = File::open(&folder).doing(locking)?;
        lock::wait_for(&lock, LOCK_LIMIT).await.doing(locking)?;
        Ok(Mailbox {
            folder,
            link: link(paths, session),
            _lock: lock,
        })
    }

    pub fn put(&self, paths: &Paths, id: &MessageId, text: &str) -> selfcycle_system::Result<()> {
        let file = self.folder.join(id.as_str());
        files::replace(&file, text.as_bytes(), None)
            .doing(|| format!("write {}", file.display()))?;
        self.create_link(paths)
    }

    /// From now on, the hook looks for this conversation's messages.
    pub fn create_link(&self, paths: &Paths) -> selfcycle_system::Result<()> {
        let _ = std::fs::remove_file(&self.link);
        loop {
            paths::create_private(&paths.chains)?;
            match std::os::unix::fs::symlink(&paths.state, &self.link) {
                // Another process has just removed the empty folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                linked => return linked.doing(|| format!("create {}", self.link.display())),
            }
        }
    }

    pub fn read(&self, id: &MessageId) -> io::Result<String> {
        std::fs::read_to_string(self.folder.join(id.as_str()))
    }

    pub fn discard(&self, id: &MessageId) {
        let _ = std::fs::remove_file(self.folder.join(id.as_str()));
    }

    /// From now on, the hook does nothing for this conversation.
    pub fn remove_link(&self) {
        let _ = std::fs::remove_file(&self.link);
        // Fails while another conversation has a link.
        let _ = self.link.parent().map(std::fs::remove_dir);
    }
}

/// An empty folder of links would have the hook start our program at every turn.
pub fn remove_links_folder_if_empty(paths: &Paths) {
    let _ = std::fs::remove_dir(&paths.chains);
}

/// Also removes the files of any process that died before it had journalled its message.
pub fn discard_before(paths: &Paths, time: Time) {
    for file in std::fs::read_dir(paths.messages())
        .into_iter()
        .flatten()
        .flatten()
    {
        if clock::modified(&file.path()).is_some_and(|written| written < time) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

/// Removes every message in this state folder, and returns their ids.
pub(crate) fn discard_all(state: &Path) -> Vec<String> {
    let files = std::fs::read_dir(state.join(paths::MESSAGES_FOLDER))
        .into_iter()
        .flatten()
        .flatten();
    files
        .filter(|file| std::fs::remove_file(file.path()).is_ok())
        .map(|file| file.file_name().to_string_lossy().into_owned())
        .collect()
}
