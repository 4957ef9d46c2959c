//! Observing during a hold, which can last for hours and should cost next to nothing.

use std::future::ready;
use std::time::{Duration, Instant};

use selfcycle_cycle::{Activity, Machine, PaneView, Wait};
use selfcycle_mux::Capture;
use selfcycle_store::journal::Cycle;
use selfcycle_system::memory;
use selfcycle_system::process::ProcessId;
use selfcycle_system::terminal_output::TerminalOutput;

use super::{DetailedObservation, Observer};
use crate::Result;

/// The multiplexer has long since drawn what was written this long before a capture. Most holds are
/// shorter, and never watch the terminal.
const DRAWN_WITHIN: Duration = Duration::from_secs(1);
/// In case the system takes our watch, and then reports nothing.
const CAPTURE_AT_LEAST_EVERY: Duration = Duration::from_mins(5);

/// After this long with no change, the hold is likely to last.
const SLOW_DOWN_AFTER: Duration = Duration::from_secs(4);
/// The end of another cycle or of a job wakes nobody, so a long hold sees that this late at most.
const SLOW_POLL: Duration = Duration::from_secs(3);
const OUTPUT_POLL: Duration = Duration::from_millis(500);

/// What tells us whether the last capture still shows the pane.
#[derive(Default)]
pub(super) struct CaptureCache {
    pub last: Option<Capture>,
    /// When we asked the multiplexer for `last`.
    pub taken_at: Option<Instant>,
    watch: Option<(ProcessId, Option<TerminalOutput>)>,
    /// When we last learnt of a change in the pane.
    changed_at: Option<Instant>,
    /// The agent whose drawing would change the hold.
    drawing_agent: Option<ProcessId>,
}

impl CaptureCache {
    pub fn note_change(&mut self) {
        self.changed_at = Some(Instant::now());
    }

    /// The last capture, unless the `drawing_agent` has drawn since.
    fn current(&mut self, drawing_agent: Option<ProcessId>) -> Option<Capture> {
        if self.changed_at?.elapsed() < DRAWN_WITHIN {
            return None;
        }
        self.drawing_agent = drawing_agent;
        self.look_for_output();
        let taken_at = self.taken_at?;
        let is_current = taken_at >= self.changed_at? + DRAWN_WITHIN
            && taken_at.elapsed() < CAPTURE_AT_LEAST_EVERY;
        self.last.clone().filter(|_| is_current)
    }

    /// Returns whether the agent may have drawn something that changes the hold.
    fn look_for_output(&mut self) -> bool {
        let has_drawn = self
            .drawing_agent
            .is_some_and(|agent| self.may_have_drawn(agent));
        if has_drawn {
            self.note_change();
        }
        has_drawn
    }

    fn may_have_drawn(&mut self, agent: ProcessId) -> bool {
        match &self.watch {
            Some((watched, output)) if *watched == agent => {
                output.as_ref().is_none_or(TerminalOutput::has_more)
            }
            _ => {
                self.watch = Some((
                    agent,
                    agent.process().as_ref().and_then(TerminalOutput::watch),
                ));
                true
            }
        }
    }
}

impl Observer<'_> {
    /// Takes the full capture only if a cheaper look shows a change.
    pub async fn observe_during_hold(
        &mut self,
        earlier: &DetailedObservation,
        cycle: &Cycle,
        machine: &Machine,
    ) -> Result<DetailedObservation> {
        let cheap = match self.unchanged_capture(earlier, cycle) {
            Some(capture) => {
                let seen = self
                    .observe_with(ready(Ok(capture)), cycle, machine)
                    .await?;
                DetailedObservation {
                    is_from_cached_capture: true,
                    ..seen
                }
            }
            None => {
                self.observe_anew(cycle.address.handle().capture_viewport(), cycle, machine)
                    .await?
            }
        };
        if matches!(cheap.observation.pane, PaneView::Unreachable(_))
            || (cheap.shows_the_same_as(earlier, false)
                && !(cheap.is_from_cached_capture && cheap.has_rebound))
        {
            return Ok(cheap);
        }
        let mut full = self.observe(cycle, machine).await?;
        full.has_rebound |= cheap.has_rebound;
        Ok(full)
    }

    /// The wait after an observation that found the pane unchanged. Once that has lasted, the
    /// process shrinks and observes less often.
    pub async fn wait_while_unchanged(&mut self, cycle: &Cycle, usual: Duration) -> Result<()> {
        if self
            .captures
            .changed_at
            .is_none_or(|at| at.elapsed() < SLOW_DOWN_AFTER)
        {
            return self.wait(cycle, usual).await;
        }
        memory::release_code_pages();
        let began = Instant::now();
        loop {
            let poll_began = Instant::now();
            self.wait(cycle, OUTPUT_POLL).await?;
            let was_woken = poll_began.elapsed() < OUTPUT_POLL;
            if was_woken || self.captures.look_for_output() || began.elapsed() >= SLOW_POLL {
                return Ok(());
            }
        }
    }

    fn unchanged_capture(
        &mut self,
        earlier: &DetailedObservation,
        cycle: &Cycle,
    ) -> Option<Capture> {
        let agent = earlier.observation.agent()?;
        // Only the multiplexer can tell when these have ended.
        let waits_for_multiplexer =
            agent.has_recent_key || agent.person_is_scrolling || agent.input_is_off;
        if waits_for_multiplexer {
            return None;
        }
        // A working agent draws its spinner all the time. Its status file says when it stops or asks.
        let only_status_matters = earlier.has_status_file
            && agent.activity == Activity::Working
            && matches!(
                cycle.progress.waiting_for,
                Some(Wait::TurnEnd | Wait::EarlierCycle)
            );
        let drawing_agent = Some(earlier.agent?).filter(|_| !only_status_matters);
        self.captures.current(drawing_agent)
    }
}
