//! Starting a multiplexer's server for a restore.

use selfcycle_system::process::{Environment, own_environment};
use selfcycle_system::volume;

/// Variables that a desktop gives its terminals, and no start-up file sets.
const DESKTOP_VARIABLES: [&str; 5] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX_TMPDIR",
];

/// What the server would have if the person had started it in a new terminal.
pub fn environment(login: &Environment) -> Environment {
    let desktop = own_environment()
        .into_iter()
        .filter(|(name, _)| DESKTOP_VARIABLES.contains(&name.as_str()));
    desktop.chain(login.clone()).collect()
}

/// On macOS, a server's panes get the privacy grants and Keychain access of whoever started the
/// server.
pub fn may_start_here() -> bool {
    !cfg!(target_os = "macos") || is_local_terminal(&own_environment())
}

/// Whether a process with this environment was started from a terminal of this machine's desktop.
fn is_local_terminal(env: &Environment) -> bool {
    // `open` passes a terminal's variables on to our app, which still has privacy grants of its own.
    let is_our_app = env
        .get("__CFBundleIdentifier")
        .is_some_and(|id| id == volume::BUNDLE_ID);
    !is_our_app && env.contains_key("TERM") && !env.contains_key("SSH_CONNECTION")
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
            (&["TERM", "__CFBundleIdentifier"], false),
        ] {
            let env = names
                .iter()
                .map(|name| (name.to_string(), volume::BUNDLE_ID.to_owned()))
                .collect();
            assert_eq!(is_local_terminal(&env), expected, "{names:?}");
        }
    }
}
