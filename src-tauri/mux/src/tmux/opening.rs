//! Opening a pane, and the server for it if that has gone.

use std::path::Path;

use selfcycle_system::paths;
use selfcycle_system::process::{Environment, own_environment};

use super::version::Version;
use super::{Pane, client};
use crate::MuxError;

/// What a desktop gives its terminals, and no start-up file sets.
const OF_THE_DESKTOP: [&str; 5] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX_TMPDIR",
];

/// On macOS, a server's panes get the privacy grants and Keychain access of whoever started the server.
const NEEDS_A_TERMINAL: &str = "tmux is not running, and agents in a server that we start from here could not \
                                reach your Keychain or Documents; start tmux in a terminal on this Mac, then restore";

/// Nobody is attached to a new session yet, and the default size is too small to type a prompt into.
const SIZE: [&str; 4] = ["-x", "120", "-y", "40"];

pub async fn open_another(
    old: &Pane,
    session: &str,
    folder: &Path,
    login: &Environment,
) -> Result<Pane, MuxError> {
    let socket = &old.socket;
    let own = own_environment();
    let session_id = match find_session(socket, session).await {
        Ok(session_id) => session_id,
        Err(MuxError::Gone(_)) if cfg!(target_os = "macos") && !is_local_terminal(&own) => {
            return Err(MuxError::Gone(NEEDS_A_TERMINAL.into()));
        }
        // The command below starts the server, or says why it cannot.
        Err(_) => None,
    };
    // tmux reads a name and a folder as formats.
    let [name, folder] = [session, &folder.to_string_lossy()].map(|text| text.replace('#', "##"));
    let next_window = session_id.as_ref().map(|id| format!("{id}:"));
    let place = match &next_window {
        Some(target) => vec!["new-window", "-t", target],
        None => [&["new-session", "-s", &name][..], &SIZE].concat(),
    };
    // A shell that reads no start-up file, and so is at its prompt at once.
    let rest = [
        "-d",
        "-P",
        "-F",
        "#{version} #{pid} #{pane_id}",
        "-c",
        &folder,
        "--",
        "/bin/sh",
        "-i",
    ];
    // A reboot clears the folder too.
    let _ = socket.parent().map(paths::create_private);
    let desktop = own
        .into_iter()
        .filter(|(name, _)| OF_THE_DESKTOP.contains(&name.as_str()));
    let env = desktop.chain(login.clone()).collect();
    let answer = client::write_as(socket, &[&[&place[..], &rest].concat()], &env).await?;

    let unexpected =
        || MuxError::Unresponsive(format!("tmux described the new pane as {answer:?}"));
    let [version, server_pid, id] = answer.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(unexpected());
    };
    let server_pid = server_pid.parse().map_err(|_| unexpected())?;
    let pane = Pane {
        socket: socket.clone(),
        server_pid,
        id: id.into(),
    };
    if session_id.is_none() && Version::parse(version).ignores_size_of_new_session() {
        // A resize fixes the window's size. Unsetting the option lets it follow whoever attaches.
        let resize = [&["resize-window", "-t", id][..], &SIZE].concat();
        pane.run(&[&resize, &["set", "-wu", "-t", id, "window-size"]])
            .await?;
    }
    Ok(pane)
}

/// The id of the session with this name. As a target, a name such as `$work` would be read as an id.
async fn find_session(socket: &Path, name: &str) -> Result<Option<String>, MuxError> {
    let format = "#{version}\t#{session_id}\t#{session_name}";
    let sessions = client::read(socket, &[&["list-sessions", "-F", format]]).await?;
    Ok(sessions.lines().find_map(|line| {
        let [version, id, printed] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        (Version::parse(version).session_name(printed) == name).then(|| id.into())
    }))
}

/// Whether a process with this environment was started from a terminal of this machine's desktop.
fn is_local_terminal(env: &Environment) -> bool {
    env.contains_key("TERM") && !env.contains_key("SSH_CONNECTION")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_the_desktop_nor_ssh_is_a_local_terminal() {
        for (names, expected) in [
            (&["HOME", "TERM"][..], true),
            (&["HOME"], false),
            (&["TERM", "SSH_CONNECTION"], false),
        ] {
            let env = names
                .iter()
                .map(|name| (name.to_string(), "set".to_owned()))
                .collect();
            assert_eq!(is_local_terminal(&env), expected, "{names:?}");
        }
    }
}
