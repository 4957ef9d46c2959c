//! Finding the sockets of the user's cmux apps.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use selfcycle_system::process::login;

use super::terminals::Terminal;
use crate::socket::own_socket;

/// Every cmux socket of this user. The variables in `terminals` reveal sockets outside the usual
/// folders.
pub fn all(terminals: &[Terminal]) -> BTreeSet<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let named = ["CMUX_SOCKET_PATH", "CMUX_SOCKET"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let by_panes = terminals
        .iter()
        .filter_map(|terminal| terminal.claim.as_ref()?.socket.clone());
    let mut shared = in_shared_folder(Path::new("/tmp"));
    // Under a scratch home we are in a sandbox or a test, and the user's own cmux is not ours.
    shared.retain(|socket| socket.exists() && login::has_accounts_home());
    named
        .chain(by_panes)
        .chain(in_home(&home))
        .chain(shared)
        .filter_map(own_socket)
        .collect()
}

fn in_home(home: &Path) -> Vec<PathBuf> {
    let state = home.join(".local/state/cmux");
    let user = rustix::process::getuid().as_raw();
    let fixed = [
        state.join("cmux.sock"),
        state.join(format!("cmux-{user}.sock")),
        home.join("Library/Application Support/cmux/cmux.sock"),
    ];
    read_socket_path(&state.join("last-socket-path"))
        .into_iter()
        .chain(fixed)
        .collect()
}

fn in_shared_folder(folder: &Path) -> Vec<PathBuf> {
    let builds = ["cmux", "cmux-nightly", "cmux-staging", "cmux-debug"];
    let fixed = builds.map(|build| folder.join(format!("{build}.sock")));
    read_socket_path(&folder.join("cmux-last-socket-path"))
        .into_iter()
        .chain(fixed)
        .collect()
}

fn read_socket_path(file: &Path) -> Option<PathBuf> {
    if !file.is_file() {
        return None;
    }
    let path = std::fs::read_to_string(file).ok()?;
    Some(path.trim().into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn a_shared_folder_gives_its_sockets_and_the_one_that_its_marker_names() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let folder = folder.path().canonicalize().unwrap();
        let tagged = folder.join("cmux-debug-tag.sock");
        let nightly = folder.join("cmux-nightly.sock");
        let _listeners = [&tagged, &nightly].map(|socket| UnixListener::bind(socket).unwrap());
        std::fs::write(
            folder.join("cmux-last-socket-path"),
            format!("{}\n", tagged.display()),
        )
        .unwrap();
        std::fs::write(folder.join("cmux.sock"), "a file, and no socket").unwrap();
        let found: Vec<_> = in_shared_folder(&folder)
            .into_iter()
            .filter_map(own_socket)
            .collect();
        assert_eq!(found, [tagged, nightly]);
    }
}
