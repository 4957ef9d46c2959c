//! `selfcycle supervise`: running a command again whenever its exit code asks for that.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, kill_process, kill_process_group};
use rustix::termios::tcgetpgrp;
use selfcycle_system::Doing;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::Result;

/// The exit code that asks to be run again.
pub const RERUN: u8 = 255;

/// Set for the command, so that it knows that nothing starts it again after any other exit code.
pub const SUPERVISED_VARIABLE: &str = "SELFCYCLE_SUPERVISED";

/// After a run of this length, the command is run again with no pause.
const HEALTHY_RUN: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

const ENDING_SIGNALS: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
const OTHER_SIGNALS: [Signal; 2] = [Signal::USR1, Signal::USR2];

struct Supervisor {
    signals: mpsc::UnboundedReceiver<Signal>,
    /// A signal has told us to end, so nothing more is started.
    ending: bool,
    /// Our controlling terminal, if we have one.
    terminal: Option<File>,
}

/// The process group of a child.
#[derive(Clone, Copy)]
enum Group {
    Ours,
    Own,
}

/// Returns the code to exit with. `say` gets a line for the user before each pause.
pub async fn supervise(
    command: &[OsString],
    check: Option<&str>,
    say: impl Fn(&str),
) -> Result<u8> {
    let mut supervisor = Supervisor::new().doing(|| "listen for signals".into())?;
    let running = || format!("run {}", command[0].to_string_lossy());
    let mut pause = Duration::ZERO;
    loop {
        let began = Instant::now();
        let child = Command::new(&command[0])
            .args(&command[1..])
            .env(SUPERVISED_VARIABLE, "1")
            .spawn()
            .doing(running)?;
        let status = supervisor
            .wait_for_exit(child, Group::Ours)
            .await
            .doing(running)?;
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8;
        if code != RERUN {
            return Ok(code);
        }
        pause = if began.elapsed() >= HEALTHY_RUN {
            Duration::ZERO
        } else {
            doubled(pause)
        };
        say(&format!(
            "exit code {RERUN}; running it again in {:.1} s",
            pause.as_secs_f32()
        ));
        supervisor.sleep(pause).await;
        if let Some(check) = check {
            supervisor
                .run_until_passing(check, &say)
                .await
                .doing(|| "run the check".into())?;
        }
        if supervisor.ending {
            return Ok(0);
        }
    }
}

fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, `sigaction` only writes the current action. All zeros is valid too.
    unsafe {
        libc::sigaction(signal.as_raw(), std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

fn doubled(pause: Duration) -> Duration {
    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

impl Supervisor {
    fn new() -> io::Result<Supervisor> {
        let (received, signals) = mpsc::unbounded_channel();
        // A signal that is ignored, as under `nohup`, stays ignored for the child only if we leave it alone.
        for kind in ENDING_SIGNALS
            .into_iter()
            .chain(OTHER_SIGNALS)
            .filter(|kind| !is_ignored(*kind))
        {
            let (mut stream, received) = (
                signal(SignalKind::from_raw(kind.as_raw()))?,
                received.clone(),
            );
            tokio::spawn(async move {
                while stream.recv().await.is_some() && received.send(kind).is_ok() {}
            });
        }
        Ok(Supervisor {
            signals,
            ending: false,
            terminal: File::open("/dev/tty").ok(),
        })
    }

    /// The terminal signals our whole process group, so the child has such a signal already.
    fn came_from_terminal(&self, signal: Signal) -> bool {
        let Some(terminal) = &self.terminal else {
            return false;
        };
        let foreground = tcgetpgrp(terminal);
        match signal {
            Signal::INT | Signal::QUIT => foreground == Ok(getpgrp()),
            Signal::HUP => foreground.is_err(),
            _ => false,
        }
    }

    /// Waits for the child to exit, and forwards each signal to it meanwhile.
    async fn wait_for_exit(&mut self, mut child: Child, group: Group) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                biased;
                Some(signal) = self.signals.recv() => {
                    self.ending |= ENDING_SIGNALS.contains(&signal);
                    if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid as i32)) {
                        let _ = match group {
                            Group::Own => kill_process_group(pid, signal),
                            Group::Ours if self.came_from_terminal(signal) => Ok(()),
                            Group::Ours => kill_process(pid, signal),
                        };
                    }
                }
                status = child.wait() => return status,
            }
        }
    }

    /// Sleeps, unless a signal tells us to end.
    async fn sleep(&mut self, pause: Duration) {
        let until = tokio::time::Instant::now() + pause;
        while !self.ending {
            let Ok(Some(signal)) = tokio::time::timeout_at(until, self.signals.recv()).await else {
                return;
            };
            self.ending = ENDING_SIGNALS.contains(&signal);
        }
    }

    /// Runs the check until it passes, or we are told to end.
    async fn run_until_passing(&mut self, check: &str, say: impl Fn(&str)) -> io::Result<()> {
        let mut pause = 2 * FIRST_PAUSE;
        while !self.ending {
            // The check gets its own process group, so that a signal reaches a whole build and not
            // only its shell.
            let child = Command::new("/bin/sh")
                .args(["-c", check])
                .stdin(Stdio::null())
                .process_group(0)
                .spawn()?;
            let status = self.wait_for_exit(child, Group::Own).await?;
            if status.success() || self.ending {
                break;
            }
            pause = doubled(pause);
            say(&format!(
                "the check failed ({status}); trying it again in {:.1} s",
                pause.as_secs_f32()
            ));
            self.sleep(pause).await;
        }
        Ok(())
    }
}
