//! Starting a watchdog that outlives its caller.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::private_variables;

/// The hidden subcommand that detaches for the app. It takes the arguments of another subcommand.
pub const HELPER_COMMAND: &str = "detach";

type FindHelper = Box<dyn Fn() -> PathBuf + Send + Sync>;
static FIND_HELPER: OnceLock<FindHelper> = OnceLock::new();

/// Leaves every `fork` to the `selfcycle` command, which `find_helper` gives.
///
/// The app needs this. On macOS a `fork` runs the handlers of each framework, and they can crash.
pub fn never_fork(find_helper: impl Fn() -> PathBuf + Send + Sync + 'static) {
    let _ = FIND_HELPER.set(Box::new(find_helper));
}

pub(crate) fn helper() -> Option<PathBuf> {
    FIND_HELPER.get().map(|find| find())
}

/// The whole job of [`HELPER_COMMAND`]. Prints the new process's pid.
pub fn spawn_for_app(args: &[String]) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(args);
    print!("{}", spawn(command, take_standard_input()?)?);
    Ok(())
}

fn spawn_through_helper(helper: PathBuf, command: &Command, lock: File) -> io::Result<i32> {
    let mut helper = Command::new(helper);
    helper.arg(HELPER_COMMAND).args(command.get_args());
    private_variables::remove_from(&mut helper);
    let output = helper.stdin(lock).output()?;
    let pid = String::from_utf8_lossy(&output.stdout).parse();
    pid.map_err(|_| io::Error::other(String::from_utf8_lossy(&output.stderr).trim()))
}

/// Starts `command`, a subcommand of ours, as a grandchild in a session of its own. Returns its pid.
///
/// A stopping agent kills its whole process tree, new sessions included. Only a process that has
/// been reparented survives. The lock travels as standard input, so the lock is never free in
/// between.
pub fn spawn(mut command: Command, lock: File) -> io::Result<i32> {
    if let Some(helper) = helper() {
        return spawn_through_helper(helper, &command, lock);
    }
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
