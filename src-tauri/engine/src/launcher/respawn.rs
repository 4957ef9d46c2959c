//! The command that a respawn gives the pane.

use std::path::{Path, PathBuf};

use selfcycle_agent::Binding;

use super::COMMAND;
use crate::Paths;

/// Every path is an argument, so the shell reads none of them as code.
///
/// The launcher always exits 0, so another runs only if the last was killed. The trap
/// keeps an early Ctrl-C from closing the pane, and the shell keeps it open whatever happens.
pub fn command(program: &Path, paths: &Paths, id: &str, binding: &Binding) -> Vec<String> {
    // The shell's own "Killed" would land in the input box of an agent that lives on.
    let launch = format!(r#"(exec "$0" {COMMAND} "$1" "$2" 2>&3 3>&-)"#);
    let launches =
        format!("{{ for _ in 1 2 3 4 5; do {launch} && break; done; }} 3>&2 2>/dev/null");
    let script = format!(r#"trap : INT QUIT; {launches}; cd -- "$3" 2>/dev/null; exec "$4" -il"#);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let arguments = [
        text(program),
        text(&paths.state),
        id.into(),
        text(&binding.cwd),
        text(&shell(binding)),
    ];
    ["/bin/sh".into(), "-c".into(), script]
        .into_iter()
        .chain(arguments)
        .collect()
}

pub fn shell(binding: &Binding) -> PathBuf {
    binding
        .env
        .get("SHELL")
        .and_then(|shell| which::which(shell).ok())
        .unwrap_or_else(|| "/bin/sh".into())
}
