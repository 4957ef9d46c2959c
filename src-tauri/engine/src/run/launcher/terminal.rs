//! The small part of a shell's job control that the launcher needs.
//!
//! The agent gets a foreground process group of its own. Then Ctrl-C reaches it alone, the
//! multiplexer names the window after it, and Ctrl-Z has a parent to come back to.

use std::io::{self, PipeReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};

use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, Termios};
use selfcycle_agent::{Launch, LiveAgent, PaneSigns};
use selfcycle_system::Doing;
use selfcycle_system::process::{ProcessId, ProcessTable};
use selfcycle_system::shell::shell_words;

use selfcycle_agent::surroundings::LAUNCHER_VARIABLE;

use super::shell::Shell;
use crate::Result;

const KEYBOARD_SIGNALS: [i32; 5] = [
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
];

/// Leaves the alternate screen, ends mouse, focus, paste and theme reports, and shows the cursor.
/// Each screen has a stack of keyboard modes, under which Ctrl-C would type a code, so both are emptied.
const RESET: &str = "\x1b[<99u\x1b[?1049l\x1b[<99u\
    \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2031l\
    \x1b[>4m\x1b[?25h\x1b[m";

/// We get no event when an agent that is not our child exits, so we poll.
const ORPHAN_POLL: Duration = Duration::from_millis(200);

pub struct Terminal {
    /// The terminal's settings from before any agent changed them.
    modes: Option<Termios>,
}

impl Terminal {
    pub fn take() -> Terminal {
        set_keyboard_signals(libc::SIG_IGN);
        Terminal {
            modes: termios::tcgetattr(stdin()).ok(),
        }
    }

    pub fn is_gone(&self) -> bool {
        termios::tcgetpgrp(stdin()).is_err()
    }

    /// The agent that a killed launcher left running on this terminal.
    pub fn orphan(&self) -> Option<ProcessId> {
        let group = termios::tcgetpgrp(stdin())
            .ok()
            .filter(|group| *group != process::getpgrp())?;
        ProcessId::of(group.as_raw_pid())
    }

    /// Keeps the pane's shell from starting, and fighting for the terminal, while an orphan has it.
    /// Returns the agent, which is the orphan's child if the orphan is a wrapper.
    pub fn wait_for_orphan(&self, orphan: ProcessId) -> Option<LiveAgent> {
        let find = || {
            selfcycle_agent::in_pane(
                &ProcessTable::read(),
                Some(orphan.pid),
                PaneSigns::default(),
            )
        };
        let mut agent = None;
        while orphan.is_alive() {
            agent = agent.or_else(find);
            std::thread::sleep(ORPHAN_POLL);
        }
        self.reclaim();
        agent
    }

    /// An agent that exits by itself switches this off again.
    pub fn is_raw(&self) -> bool {
        termios::tcgetattr(stdin())
            .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Restores the terminal after an agent that was killed, and moves the cursor below the agent's
    /// last output.
    pub fn reset(&self) {
        // A launcher that has come after its agent never saw the earlier settings.
        if self.is_raw()
            && let Ok(mut modes) = termios::tcgetattr(stdin())
        {
            modes.input_modes |= InputModes::ICRNL;
            modes.output_modes |= OutputModes::OPOST;
            modes.local_modes |=
                LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
            self.restore(Some(&modes));
        }
        let _ = writeln!(io::stdout(), "{RESET}\x1b[999B");
    }

    /// Starts the agent. If a `prompt` is its standard input, the agent opens the terminal by
    /// itself.
    pub fn start(&self, launch: &Launch, prompt: Option<PipeReader>) -> io::Result<ProcessId> {
        let mut command = launch.agent_command();
        if let Some(prompt) = prompt {
            command.stdin(prompt);
        }
        let limits = launch.limits.clone();
        // SAFETY: `apply` makes only async-signal-safe calls and does not allocate.
        unsafe { command.pre_exec(move || limits.apply()) };
        let pid = self.spawn_in_foreground(command)?.as_raw_pid();
        // A child that has already exited has no start time. We only wait for it, which needs just
        // the pid.
        Ok(ProcessId::of(pid).unwrap_or(ProcessId { pid, start: 0 }))
    }

    /// Waits for the agent to exit. If the agent is suspended, runs a shell, and resumes the agent
    /// when that shell exits.
    pub fn wait_for_exit(&self, agent: ProcessId, shell: &Shell) -> Result<ExitStatus> {
        let waiting = || "wait for the agent".into();
        let group = Pid::from_raw(agent.pid)
            .ok_or(io::ErrorKind::NotFound)
            .doing(waiting)?;
        loop {
            let status = self.wait(group).doing(waiting)?;
            if status.stopped_signal().is_none() {
                return Ok(status);
            }
            let agent_modes = termios::tcgetattr(stdin()).ok();
            self.restore(self.modes.as_ref());
            say("the agent is suspended. Type `fg` or `exit` to go back to it.");
            let mut command = Command::new("/bin/sh");
            command.env_remove(LAUNCHER_VARIABLE);
            match shell.prepare(true) {
                Ok(start_file) => command.arg(start_file),
                Err(_) => command.arg("-i"),
            };
            if let Ok(shell) = self.spawn_in_foreground(command) {
                while self
                    .wait(shell)
                    .is_ok_and(|status| status.stopped_signal().is_some())
                {
                    resume(shell);
                }
            }
            self.restore(agent_modes.as_ref());
            resume(group);
        }
    }

    fn spawn_in_foreground(&self, mut command: Command) -> io::Result<Pid> {
        let take_terminal = || {
            termios::tcsetpgrp(stdout(), process::getpid())?;
            set_keyboard_signals(libc::SIG_DFL);
            Ok(())
        };
        // SAFETY: the closure makes only async-signal-safe calls and does not allocate.
        let spawned = unsafe { command.process_group(0).pre_exec(take_terminal) }.spawn();
        spawned
            .map(|child| Pid::from_child(&child))
            .inspect_err(|_| self.reclaim())
    }

    /// Waits for a child to stop or exit, and takes the terminal back.
    fn wait(&self, child: Pid) -> io::Result<ExitStatus> {
        let waited =
            rustix::io::retry_on_intr(|| process::waitpid(Some(child), WaitOptions::UNTRACED))?;
        let status = ExitStatus::from_raw(waited.ok_or(io::ErrorKind::NotFound)?.1.as_raw());
        self.reclaim();
        if status.stopped_signal().is_none() {
            self.restore(self.modes.as_ref());
        }
        Ok(status)
    }

    fn reclaim(&self) {
        let _ = termios::tcsetpgrp(stdin(), process::getpgrp());
    }

    fn restore(&self, modes: Option<&Termios>) {
        if let Some(modes) = modes {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, modes);
        }
    }
}

fn resume(group: Pid) {
    let _ = termios::tcsetpgrp(stdin(), group);
    let _ = process::kill_process_group(group, Signal::CONT);
}

fn set_keyboard_signals(disposition: libc::sighandler_t) {
    for signal in KEYBOARD_SIGNALS {
        // SAFETY: ignoring a signal or restoring its default installs no handler.
        unsafe { libc::signal(signal, disposition) };
    }
}

/// Writes a line to the pane. The terminal may be gone, which `println!` would panic on.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "selfcycle: {line}");
}

pub fn offer_resume(folder: &str, command: &str) {
    say(&format!(
        "to resume the conversation, run:\n  cd {} && {command}",
        shell_words([folder])
    ));
}
