//! `selfcycle supervise`: running a command again whenever its exit code asks for that.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use selfcycle_system::Doing;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::Result;

/// The exit code that asks to be run again.
pub const RERUN: u8 = 255;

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
            .spawn()
            .doing(running)?;
        let status = supervisor
            .wait_for_exit(child, kill_process)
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

fn doubled(pause: Duration) -> Duration {
    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

impl Supervisor {
    fn new() -> io::Result<Supervisor> {
        let (received, signals) = mpsc::unbounded_channel();
        for kind in ENDING_SIGNALS.into_iter().chain(OTHER_SIGNALS) {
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
        })
    }

    /// Waits for the child to exit, and forwards each signal to it meanwhile.
    async fn wait_for_exit(
        &mut self,
        mut child: Child,
        forward: fn(Pid, Signal) -> rustix::io::Result<()>,
    ) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                biased;
                Some(signal) = self.signals.recv() => {
                    self.ending |= ENDING_SIGNALS.contains(&signal);
                    if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid as i32)) {
                        let _ = forward(pid, signal);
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
            let status = self.wait_for_exit(child, kill_process_group).await?;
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
