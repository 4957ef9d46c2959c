//! Looking after the agent once it runs: comparing it with the old agent, and starting it again if
//! it dies early.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use selfcycle_agent::Binding;
use selfcycle_cycle::{CycleState, Proof, Step, Time, Wait, launch};
use selfcycle_store::journal::{Cycle, Journal, Level, NewEvent};
use selfcycle_system::clock;
use selfcycle_system::process::ProcessId;

use super::comparison::{self, Widened};
use super::crashed::{self, CrashedAgent};
use super::start::{self, Starter};
use super::terminal;
use crate::Result;
use selfcycle_agent::exit_note::{self, EndedBy};

/// A multiplexer takes some milliseconds to draw what we print.
const SHOWN_WITHIN: Duration = Duration::from_millis(500);

const TRANSCRIPT_POLL: Duration = Duration::from_millis(50);

/// What follows one run of the agent.
#[derive(PartialEq)]
enum Next {
    StartAgain,
    /// The agent was meant to end, so the pane goes to its shell without a word.
    Leave,
    /// The agent is down, so the pane shows the command that resumes it.
    OfferResume,
}

struct Supervisor {
    starter: Starter,
    /// What we know of the agent's last crash. By then it may have had another conversation or mode
    /// than the plan has.
    crashed: Option<CrashedAgent>,
    /// When the latest process started. What was chosen in the session before that is in its flags.
    started_at: Time,
}

/// Returns when the agent has exited for good.
pub async fn supervise(starter: Starter) -> Result<()> {
    let mut supervisor = Supervisor {
        starter,
        crashed: None,
        started_at: clock::now(),
    };
    let outcome = loop {
        match supervisor.run_agent().await {
            Ok(Next::StartAgain) => {}
            outcome => break outcome,
        }
    };
    let starter = &mut supervisor.starter;
    if starter.plan.keeper.is_some()
        && starter.record.finished.is_some()
        && !starter.terminal.is_gone()
        && let Err(error) = starter.park_again().await
    {
        tracing::warn!("the agent could not be parked again: {error}");
    }
    if !supervisor.starter.terminal.is_gone()
        && let Err(error) = supervisor.starter.shell().prepare(false)
    {
        tracing::warn!("the pane's shell will lack its old variables: {error}");
    }
    if !matches!(outcome, Ok(Next::Leave)) {
        supervisor.offer_resume();
    }
    outcome.map(drop)
}

impl Supervisor {
    async fn run_agent(&mut self) -> Result<Next> {
        let began = Instant::now();
        self.started_at = clock::now();
        let status = match self.starter.start().await {
            Ok((child, launch)) => {
                match comparison::find_widening(child, &self.starter.plan.binding, &launch).await {
                    Some(widened) => return self.stop_widened(child, widened).await,
                    None => self.wait_for_exit(child),
                }
            }
            Err(error) => Err(error),
        };
        // Another respawn has taken the pane, and its launcher is now in charge.
        if self.starter.terminal.is_gone() {
            return Ok(Next::Leave);
        }
        if status
            .as_ref()
            .is_ok_and(|status| status.signal().is_some())
            && let Some(agent) = self.starter.record.agent
        {
            self.crashed = crashed::examine(&self.starter.paths, agent, true)
                .await
                .or(self.crashed.take());
            self.starter.terminal.reset();
        }
        let exit = launch::Exit {
            deliberate: status.as_ref().is_ok_and(|status| is_deliberate(*status)),
            ran_for: began.elapsed(),
            starts: self.starter.record.starts,
        };
        let was_signalled_to_end =
            exit.deliberate && !status.as_ref().is_ok_and(ExitStatus::success);
        let how = match status {
            Ok(status) => format!("the agent ended with {status}"),
            Err(error) => error.to_string(),
        };
        if !exit.deliberate {
            self.say_and_wait_until_shown(&format!("{how} (start {})", exit.starts))
                .await;
        }
        self.after_exit(&how, exit, was_signalled_to_end).await
    }

    fn wait_for_exit(&self, child: ProcessId) -> Result<ExitStatus> {
        let status = self
            .starter
            .terminal
            .wait_for_exit(child, &self.starter.shell())?;
        // An agent whose terminal has gone exits cleanly too. A second Ctrl-C can cut a clean exit short.
        let is_persons_choice = status.success() || ending_signal(status) == Some(libc::SIGINT);
        let ended_by = if !is_deliberate(status) {
            EndedBy::Crash
        } else if is_persons_choice && !self.starter.terminal.is_gone() {
            EndedBy::Person
        } else {
            EndedBy::Signal
        };
        exit_note::write(&self.starter.plan.binding.env, child.pid, ended_by);
        Ok(status)
    }

    /// Stops an agent that has more power than the old agent had. If its wrapper is to blame, it
    /// gets one more try.
    async fn stop_widened(&mut self, child: ProcessId, widened: Widened) -> Result<Next> {
        // Both at once, since a wrapper may wait for its agent, or start another.
        tokio::join!(child.stop(), widened.agent.stop());
        self.wait_for_exit(child)?;
        let tries_again = self.starter.unwrapped_program.is_none() && widened.unwrapped.is_some();
        self.starter.unwrapped_program = widened.unwrapped;
        let message = if tries_again {
            format!(
                "its wrapper started the agent {}, so it is started again without that",
                widened.how
            )
        } else {
            launch::stopped_for_widening(&widened.how)
        };
        terminal::say(&message);
        let journal = Journal::open(&self.starter.paths.journal()).await?;
        self.record_exit(&journal, &message, "", tries_again).await
    }

    /// Decides whether the agent gets another try.
    async fn after_exit(
        &mut self,
        how: &str,
        exit: launch::Exit,
        was_signalled_to_end: bool,
    ) -> Result<Next> {
        let if_cycle_is_over = if exit.deliberate {
            Next::Leave
        } else {
            Next::OfferResume
        };
        let journal = match Journal::open(&self.starter.paths.journal()).await {
            // We live as long as the agent does, and Selfcycle has been upgraded meanwhile.
            Err(error) if error.is_newer_journal() => return Ok(if_cycle_is_over),
            opened => opened?,
        };
        let Some(cycle) = journal.cycle(&self.starter.id).await? else {
            return Ok(if_cycle_is_over);
        };
        if !cycle.is_open() {
            // The watchdog stops an agent that came back with more power. No person meant that
            // exit.
            return Ok(if cycle.progress.widened.is_some() {
                Next::OfferResume
            } else {
                if_cycle_is_over
            });
        }

        let capture = cycle.address.handle().capture().await;
        let screen = capture
            .map(|capture| capture.screen.excerpt())
            .unwrap_or_default();
        let proof = self.settled_proof(&cycle).await?;
        // A slow start needs a person too, but there no person has chosen to exit.
        let was_persons_choice = match cycle.state {
            CycleState::NeedsPerson => {
                exit.deliberate || cycle.progress.waiting_for == Some(Wait::Dialog)
            }
            _ => exit.deliberate && cycle.progress.comparison.is_some(),
        };
        // Even a clean exit or a last try, since a flag or a release can make the program print and end.
        let failed_to_start = !was_persons_choice
            && exit.ran_for < cycle.spec.limits.box_wait
            && cycle.progress.widened.is_none();
        let why = last_words(&screen).unwrap_or(how.into());
        let reason_to_undo = cycle
            .progress
            .gave_up_on_handoff
            .as_ref()
            .or(failed_to_start.then_some(&why));
        let undoes_change =
            reason_to_undo.is_some() && !self.starter.change().is_empty() && proof == Proof::Absent;
        let tries_again =
            undoes_change || launch::relaunches(&cycle.spec, cycle.state, &proof, exit);
        let reason_to_roll_back = if cycle.progress.gave_up_on_program {
            Some("it never came up")
        } else {
            let has_failed_for_good = failed_to_start
                && !tries_again
                && !was_signalled_to_end
                && proof != Proof::Answered;
            has_failed_for_good.then_some(why.as_str())
        };
        if let Some(reason) = reason_to_roll_back
            && let Some(version) = self.starter.roll_back(reason).await
        {
            let message =
                format!("{how} during start-up; starting {version}, which it was running");
            return self.record_exit(&journal, &message, &screen, true).await;
        }
        let message = if undoes_change {
            self.starter.record.undone_change =
                reason_to_undo.map(|why| self.starter.redactor.redact(why));
            format!("{how} during start-up; starting it again without the change")
        } else if tries_again {
            format!("{how} during start-up; starting it again")
        } else if exit.starts >= launch::MAX_STARTS {
            format!("{how}, at the last of {} starts", exit.starts)
        } else {
            format!("{how}, and is not started again")
        };
        self.record_exit(&journal, &message, &screen, tries_again)
            .await
    }

    /// A daemon that has been handed the prompt goes on with it, although the pane's process has gone.
    async fn settled_proof(&self, cycle: &Cycle) -> Result<Proof> {
        let is_handed_over = cycle.progress.step == Step::Requesting && cycle.progress.enters > 0;
        let limit = self.starter.plan.binding.kind.timings().prompt_lost;
        let began = Instant::now();
        loop {
            let proof = self.starter.proof(cycle)?;
            if proof != Proof::Absent || !is_handed_over || began.elapsed() >= limit {
                return Ok(proof);
            }
            tokio::time::sleep(TRANSCRIPT_POLL).await;
        }
    }

    async fn record_exit(
        &mut self,
        journal: &Journal,
        message: &str,
        screen: &str,
        tries_again: bool,
    ) -> Result<Next> {
        let starter = &mut self.starter;
        if !tries_again {
            starter.record.finished = Some(starter.redactor.redact(message));
        }
        starter
            .save_record(
                journal,
                NewEvent::new(&starter.redactor, Level::Warn, message).excerpt(screen),
            )
            .await?;
        start::wait_for_start_lock(&starter.start_lock).await?;
        Ok(if tries_again {
            Next::StartAgain
        } else {
            Next::OfferResume
        })
    }

    /// Once the multiplexer shows our line, it also shows the agent's last words, which the log is
    /// about to quote.
    async fn say_and_wait_until_shown(&self, line: &str) {
        terminal::say(line);
        let Some(pane) = &self.starter.pane else {
            return;
        };
        let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
        let began = Instant::now();
        while began.elapsed() < SHOWN_WITHIN
            && let Ok(capture) = pane.handle().capture().await
            && !without_spaces(&capture.screen.excerpt()).contains(&without_spaces(line))
        {
            tokio::time::sleep(SHOWN_WITHIN / 20).await;
        }
    }

    fn offer_resume(self) {
        let change = self.starter.change();
        let mut binding = self
            .starter
            .binding_to_launch()
            .unwrap_or(self.starter.plan.binding);
        let mut record = self.starter.record;
        if !change.is_empty()
            && let Ok(launch) = change.launch(&binding, record.permission_mode.as_deref())
        {
            let mode = binding.kind.adapter().mode_at_start(&launch);
            record.permission_mode = mode.or(record.permission_mode);
            binding.args = launch.args;
            binding.started_at = self.started_at;
            binding.session_id = change.conversation.unwrap_or(binding.session_id);
        }
        match self.crashed {
            // The plan's binding has the flags whole, which a remembered binding may not.
            Some(crashed) => {
                let binding = Binding {
                    process: None,
                    session_id: crashed.binding.session_id,
                    ..binding
                };
                crashed::offer_resume(&binding, crashed.permission_mode.as_deref());
            }
            None => crashed::offer_resume(&binding, record.permission_mode.as_deref()),
        }
    }
}

/// What a program that would not start has said, from its first error on.
fn last_words(screen: &str) -> Option<String> {
    const MOST_LINES: usize = 3;
    let lines = screen.lines().map(str::trim);
    let own = lines.take_while(|line| !line.starts_with("selfcycle:"));
    let from_error = own.skip_while(|line| !line.to_lowercase().contains("error"));
    let said: Vec<_> = from_error
        .filter(|line| !line.is_empty())
        .take(MOST_LINES)
        .collect();
    (!said.is_empty()).then(|| said.join(" "))
}

/// A clean exit, or an exit on a signal that somebody sent to end the agent.
fn is_deliberate(status: ExitStatus) -> bool {
    let signal = ending_signal(status);
    status.success() || matches!(signal, Some(libc::SIGHUP | libc::SIGINT | libc::SIGTERM))
}

/// A wrapper script reports its child's signal as 128 plus the signal's number.
fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal().or(status.code().map(|code| code - 128))
}
