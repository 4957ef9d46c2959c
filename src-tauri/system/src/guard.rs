//! A shell that acts if this process dies. The shell waits on a pipe, and so costs no polling.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Dropping the guard sets it off, as our death does.
pub struct Guard(Child);

impl Guard {
    /// `script` runs with `args` as `$0`, `$1` and so on. The shell leads a process group of its own.
    pub fn start(script: &str, args: &[&OsStr]) -> io::Result<Guard> {
        Command::new("/bin/sh")
            .arg("-c")
            .arg(format!("read _ && exit; {script}"))
            .args(args)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Guard)
    }

    pub fn process_group(&self) -> i32 {
        self.0.id() as i32
    }

    /// Lets the shell exit without running its script.
    pub fn dismiss(mut self) {
        if let Some(pipe) = &mut self.0.stdin {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_runs_only_if_the_guard_was_not_dismissed() {
        let folder = tempfile::tempdir().unwrap();
        let mark = folder.path().join("mark");
        let start = || Guard::start(r#": >"$0""#, &[mark.as_os_str()]).unwrap();
        start().dismiss();
        assert!(!mark.exists());
        // Waiting closes the pipe first.
        start().0.wait().unwrap();
        assert!(mark.exists());
    }
}
