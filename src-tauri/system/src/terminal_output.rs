//! Learning whether a process has written to its terminal, without asking the multiplexer.

use crate::process::Process;

/// Only Linux reports writes to a terminal.
pub struct TerminalOutput(#[cfg(target_os = "linux")] std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl TerminalOutput {
    /// `None` if the system refuses the watch.
    pub fn watch(process: &Process) -> Option<TerminalOutput> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        inotify::add_watch(&events, process.terminal()?, WatchFlags::MODIFY).ok()?;
        Some(TerminalOutput(events))
    }

    /// Whether anything was written since the last call. The kernel merges equal events, so a busy
    /// terminal costs nothing meanwhile.
    pub fn has_more(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 1024]) != Err(rustix::io::Errno::AGAIN)
    }
}

#[cfg(not(target_os = "linux"))]
impl TerminalOutput {
    pub fn watch(_: &Process) -> Option<TerminalOutput> {
        None
    }

    pub fn has_more(&self) -> bool {
        true
    }
}
