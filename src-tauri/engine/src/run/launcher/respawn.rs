//! The command that a respawn gives the pane.

use std::path::{Path, PathBuf};

use selfcycle_agent::Binding;
use selfcycle_cycle::CycleId;
use selfcycle_store::RestartFiles;
use selfcycle_system::paths::Paths;

use super::shell::START_FILE;

/// The launcher's hidden subcommand, which takes the state folder and the cycle's id.
pub const COMMAND: &str = "launch";

/// A small script that runs the launcher, and then the user's shell so that the pane stays open.
///
/// Every path is an argument of the script, so the shell reads no path as code. The launcher always
/// exits with 0, so the loop starts another launcher only if the last was killed. The trap keeps an
/// early Ctrl-C from closing the pane.
pub fn command(program: &Path, paths: &Paths, id: &CycleId, binding: &Binding) -> Vec<String> {
    // The script's standard error is hidden, and the launcher's is not. If the launcher is killed,
    // the shell's "Killed" would otherwise land in the input box of the agent, which lives on.
    let launch = format!(r#"(exec "$0" {COMMAND} "$1" "$2" 2>&3 3>&-)"#);
    let launches =
        format!("{{ for _ in 1 2 3 4 5; do {launch} && break; done; }} 3>&2 2>/dev/null");
    let if_broken = format!(
        r#"{{ echo "selfcycle: $0 does not start. To resume the conversation, run:"; cat "$1/cycles/$2/{}"; }}"#,
        RestartFiles::RESUME_COMMAND
    );
    // The launcher writes the file for the shell as it exits.
    let to_shell = format!(r#"f="$1/shells/$2/{START_FILE}"; [ -r "$f" ] && . "$f"; exec "$4" -l"#);
    let script = format!(
        r#"trap : INT QUIT; {launches} || {if_broken}; cd -- "$3" 2>/dev/null; {to_shell}"#
    );
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let arguments = [
        text(program),
        text(&paths.state),
        id.to_string(),
        text(&binding.cwd),
        text(&shell(binding)),
    ];
    ["/bin/sh".into(), "-c".into(), script]
        .into_iter()
        .chain(arguments)
        .collect()
}

/// The agent's own shell, if that is still installed.
pub fn shell(binding: &Binding) -> PathBuf {
    binding
        .env
        .get("SHELL")
        .and_then(|shell| which::which(shell).ok())
        .unwrap_or_else(|| "/bin/sh".into())
}
