//! Finding a `tmux` that can talk to a server. A client that is older than the server may fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use selfcycle_system::process::{Environment, ProcessTable, os_text};

pub const MISSING: &str = "tmux is not on PATH; install it, or add its folder to PATH";

/// An app started from the desktop has a PATH without the package managers' folders.
const USUAL_FOLDERS: &str = "/opt/homebrew/bin:/usr/local/bin:/opt/local/bin:/usr/bin";

/// The program to start a server with: the `tmux` that the user's own shell would run.
pub fn of_login_shell(login: &Environment) -> Option<PathBuf> {
    let path = login.get("PATH").map(|path| os_text::decode(path));
    which::which_in("tmux", path, "/").ok().or_else(installed)
}

pub fn installed() -> Option<PathBuf> {
    which::which("tmux")
        .or_else(|_| which::which_in("tmux", Some(USUAL_FOLDERS), "/"))
        .ok()
}

/// The programs that this user's tmux servers and clients are running.
pub fn running() -> Vec<PathBuf> {
    let table = ProcessTable::read();
    let own = table
        .all()
        .filter(|process| process.name.starts_with("tmux") && process.is_ours());
    own.filter_map(|process| process.id.program()).collect()
}

/// The program that was found to work for this socket, where the installed `tmux` did not.
pub fn chosen_for(socket: &Path) -> Option<PathBuf> {
    chosen()
        .get(socket)
        .filter(|program| program.exists())
        .cloned()
}

pub fn choose(socket: &Path, program: PathBuf) {
    chosen().insert(socket.into(), program);
}

fn chosen() -> MutexGuard<'static, BTreeMap<PathBuf, PathBuf>> {
    static CHOSEN: Mutex<BTreeMap<PathBuf, PathBuf>> = Mutex::new(BTreeMap::new());
    CHOSEN.lock().unwrap_or_else(PoisonError::into_inner)
}
