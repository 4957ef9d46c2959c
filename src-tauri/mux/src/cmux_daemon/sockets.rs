//! Finding the sockets of the user's daemons. Each of cmux's sessions has a daemon of its own.

use std::collections::BTreeSet;
use std::env;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use selfcycle_system::paths;
use selfcycle_system::process::{Process, ProcessTable, login};

use crate::socket::own_socket;

const SOCKET_VARIABLE: &str = "CMUX_TUI_SOCKET";
/// How the names of the Mac app's sessions begin.
const APP_SESSION: &str = "cmux-app";

/// The socket in our own environment, and those in the folders that cmux uses by default.
pub fn in_usual_places() -> BTreeSet<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let mut bases: Vec<_> = ["XDG_RUNTIME_DIR", "TMPDIR"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .collect();
    let in_folder = |base: &PathBuf| base.join(format!("cmux-tui-{user}")).read_dir().ok();
    let mut shared = Vec::from_iter(paths::users_temporary_folder());
    shared.push("/tmp".into());
    // Under a scratch home we are in a sandbox or a test, and the user's own cmux is not ours.
    shared.retain(|base| in_folder(base).is_some() && login::has_accounts_home());
    bases.extend(shared);
    let files = bases.iter().filter_map(in_folder).flatten().flatten();
    files
        .map(|file| file.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "sock"))
        .chain(env::var_os(SOCKET_VARIABLE).map(PathBuf::from))
        .filter_map(own_socket)
        .collect()
}

/// The sockets that running terminals name. Such a socket may be missing, since terminals outlive
/// their daemon. A terminal with another `HOME` is a sandbox or a test, and not ours to list.
pub fn named_by_terminals(table: &ProcessTable) -> BTreeSet<PathBuf> {
    let home = env::var("HOME").ok();
    let socket_of = |host: &Process| {
        // Reads further in, since macOS may hide a shell's environment.
        let processes = table
            .children(host.id.pid)
            .flat_map(|root| table.on_terminal_of(root.id.pid));
        let socket = processes
            .filter_map(Process::invocation)
            .filter(|process| process.env.get("HOME") == home.as_ref())
            .find_map(|mut process| process.env.remove(SOCKET_VARIABLE))?;
        let socket = PathBuf::from(socket);
        if socket.exists() {
            own_socket(socket)
        } else {
            Some(socket)
        }
    };
    let hosts = table.all().filter(|process| is_terminal_host(process));
    hosts.filter_map(socket_of).collect()
}

pub fn all(table: &ProcessTable) -> BTreeSet<PathBuf> {
    &in_usual_places() | &named_by_terminals(table)
}

/// Each terminal is the child of a host process. On Linux that runs as `/proc/self/exe`.
pub fn is_terminal_host(process: &Process) -> bool {
    (process.name == "exe" || process.name.starts_with("cmux"))
        && process
            .invocation()
            .is_some_and(|host| host.args.iter().any(|arg| arg == "__terminal-host"))
}

pub fn session_name(socket: &Path) -> String {
    socket
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn belongs_to_app(socket: &Path) -> bool {
    session_name(socket).starts_with(APP_SESSION)
}

/// Whether the Mac app is cmux 1.0, which keeps its terminals in a daemon.
pub fn app_is_running_on_daemon(table: &ProcessTable) -> bool {
    let is_listening = |socket: &PathBuf| UnixStream::connect(socket).is_ok();
    all(table)
        .iter()
        .any(|socket| belongs_to_app(socket) && is_listening(socket))
}
