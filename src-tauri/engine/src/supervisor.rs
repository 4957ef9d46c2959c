//! Running a command again each time that it asks for that by its exit code.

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

/// A run this long was no tight loop.
const HEALTHY_RUN: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

const ENDING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
const OTHERS: [Signal; 2] = [Signal::USR1, Signal::USR2];

struct Supervisor {
    signals: mpsc::UnboundedReceiver<Signal>,
    /// We were told to end, so nothing more is started.
    ending: bool,
}

/// Returns the code to exit with. `say` is told of each wait.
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
            .attend(child, kill_process)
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
            longer(pause)
        };
        say(&format!(
            "exit code {RERUN}; running it again in {:.1} s",
            pause.as_secs_f32()
        ));
        supervisor.rest(pause).await;
        if let Some(check) = check {
            supervisor
                .pass(check, &say)
                .await
                .doing(|| "run the check".into())?;
        }
        if supervisor.ending {
            return Ok(0);
        }
    }
}

fn longer(pause: Duration) -> Duration {
    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

impl Supervisor {
    fn new() -> io::Result<Supervisor> {
        let (received, signals) = mpsc::unbounded_channel();
        for kind in ENDING.into_iter().chain(OTHERS) {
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

    async fn attend(
        &mut self,
        mut child: Child,
        forward: fn(Pid, Signal) -> rustix::io::Result<()>,
    ) -> io::Result<ExitStatus> {
        loop {
            tokio::select! {
                biased;
                Some(signal) = self.signals.recv() => {
                    self.ending |= ENDING.contains(&signal);
                    if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid as i32)) {
                        let _ = forward(pid, signal);
                    }
                }
                status = child.wait() => return status,
            }
        }
    }

    async fn rest(&mut self, pause: Duration) {
        let until = tokio::time::Instant::now() + pause;
        while !self.ending {
            let Ok(Some(signal)) = tokio::time::timeout_at(until, self.signals.recv()).await else {
                return;
            };
            self.ending = ENDING.contains(&signal);
        }
    }

    /// Runs the check until it passes, or we are told to end.
    async fn pass(&mut self, check: &str, say: impl Fn(&str)) -> io::Result<()> {
        let mut pause = 2 * FIRST_PAUSE;
        while !self.ending {
            // A group of its own, so that a signal reaches the build and not only its shell.
            let child = Command::new("/bin/sh")
                .args(["-c", check])
                .stdin(Stdio::null())
                .process_group(0)
                .spawn()?;
            let status = self.attend(child, kill_process_group).await?;
            if status.success() || self.ending {
                break;
            }
            pause = longer(pause);
            say(&format!(
                "the check failed ({status}); trying it again in {:.1} s",
                pause.as_secs_f32()
            ));
            self.rest(pause).await;
        }
        Ok(())
    }
}
