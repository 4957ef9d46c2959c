//! Starting a watchdog that outlives its caller.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Starts `command` as a grandchild in a session of its own, and returns the grandchild's pid.
///
/// A stopping agent kills its whole process tree, new sessions included. Only a process that has
/// been reparented survives. The lock travels as standard input, so the lock is never free in
/// between.
pub fn spawn(mut command: Command, lock: File) -> io::Result<i32> {
    let (mut reader, writer) = io::pipe()?;
    let pid_pipe = writer.as_raw_fd();
    command
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .current_dir("/");
    let fork_again = move || {
        rustix::process::setsid()?;
        // SAFETY: `fork`, `write` and `_exit` are async-signal-safe, and `pid_pipe` is open.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                pid => {
                    libc::write(
                        pid_pipe,
                        pid.to_ne_bytes().as_ptr().cast(),
                        size_of::<i32>(),
                    );
                    libc::_exit(0)
                }
            }
        }
    };
    // SAFETY: the closure makes only async-signal-safe calls and does not allocate.
    unsafe { command.pre_exec(fork_again) }.spawn()?.wait()?;
    drop(writer);
    let mut pid = [0; size_of::<i32>()];
    reader.read_exact(&mut pid)?;
    Ok(i32::from_ne_bytes(pid))
}

/// The other half of [`spawn`]: keeps the lock where no child inherits it, and closes every other
/// descriptor that the caller leaked. A process that reads a leaked pipe would wait until we exit.
///
/// Call this function before anything opens a file or starts a thread.
pub fn inherit_lock() -> io::Result<File> {
    let names = std::fs::read_dir("/dev/fd")?
        .flatten()
        .map(|entry| entry.file_name());
    let open: Vec<i32> = names
        .filter_map(|name| name.to_str()?.parse().ok())
        .collect();
    for leaked in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(leaked) };
    }
    take_standard_input()
}

/// Moves a lock that came as standard input to where no child inherits it.
pub fn take_standard_input() -> io::Result<File> {
    let lock = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(lock.into())
}
