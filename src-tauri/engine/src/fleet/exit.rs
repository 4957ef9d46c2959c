//! Whether an agent whose process has gone is lost. A pure function of the evidence.

use std::time::Duration;

use selfcycle_agent::Ending;
use selfcycle_cycle::Time;
use selfcycle_store::Parking;
use selfcycle_store::journal::LaunchRecord;

/// At a shutdown, an agent can end this long before its multiplexer does.
const SHUTDOWN_GAP: Duration = Duration::from_secs(30);

/// What we can still find out about an agent whose process has gone.
pub struct ExitEvidence {
    pub now: Time,
    pub ending: Ending,
    /// A cycle is open on the agent, a process that resumes its conversation is starting, or the
    /// conversation runs on with no pane.
    pub is_coming_back: bool,
    /// Another process has the conversation open.
    pub is_open_elsewhere: bool,
    /// The launcher's record, if a refresh stopped the agent in this pane and left none running.
    pub failed_launch: Option<LaunchRecord>,
    pub parking: Option<Parking>,
    pub pane: FormerPane,
    pub server_is_alive: bool,
    /// The server's multiplexer did not answer this list.
    pub server_is_silent: bool,
    /// The pane's first process is still alive.
    pub root_is_alive: bool,
    /// The multiplexer may kill a pane's processes on purpose.
    pub multiplexer_kills: bool,
    /// The agent itself was the pane's first process.
    pub was_root: bool,
    /// The transcript has grown since the record of the process was written.
    pub transcript_grew: bool,
    /// When an earlier list found that the process had gone.
    pub missed_at: Option<Time>,
    /// The permission mode that our launcher saw on screen when the process was killed.
    pub last_permission_mode: Option<String>,
}

/// The pane that the agent was in.
#[derive(Clone, Copy, PartialEq)]
pub enum FormerPane {
    NotListed,
    HasNoAgent,
    HasAnotherAgent,
}

#[derive(Debug, PartialEq)]
pub enum Exit {
    /// It is too early to say: the agent may be on its way back, or its multiplexer does not
    /// answer.
    Unknown,
    /// A person or the multiplexer meant the agent to end, or the agent is not wanted back.
    Intended,
    /// The exit counts as intended, unless the multiplexer soon ends too.
    Undecided { missed_at: Time },
    /// `permission_mode` is the mode that the agent had, if that is certain.
    Lost {
        cause: LossCause,
        permission_mode: Option<String>,
    },
}

/// Each sentence can follow the agent's name.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum LossCause {
    #[strum(to_string = "crashed or was killed")]
    Crashed,
    #[strum(to_string = "did not come back from its restart")]
    FailedRestart,
    #[strum(to_string = "ended with its multiplexer")]
    MultiplexerEnded,
    #[strum(to_string = "was ended by a signal")]
    Signalled,
    #[strum(to_string = "is parked")]
    Parked,
}

impl LossCause {
    /// Whether the agent went down by itself, and its multiplexer lived on.
    pub fn is_crash(self) -> bool {
        matches!(self, LossCause::Crashed | LossCause::FailedRestart)
    }
}

pub fn judge(evidence: ExitEvidence) -> Exit {
    let may_have_missed_pane =
        evidence.root_is_alive || (evidence.server_is_alive && evidence.server_is_silent);
    if evidence.is_coming_back || (evidence.pane == FormerPane::NotListed && may_have_missed_pane) {
        return Exit::Unknown;
    }
    if evidence.is_open_elsewhere {
        return Exit::Intended;
    }
    by_ending(evidence)
}

fn by_ending(evidence: ExitEvidence) -> Exit {
    let lost = |cause, permission_mode| Exit::Lost {
        cause,
        permission_mode,
    };
    if let Some(parking) = evidence.parking {
        return lost(LossCause::Parked, parking.permission_mode);
    }
    if let Some(launch) = evidence.failed_launch
        && evidence.pane != FormerPane::NotListed
    {
        return lost(LossCause::FailedRestart, launch.permission_mode);
    }
    let ended_at = match evidence.ending {
        Ending::Exited => return Exit::Intended,
        Ending::Stopped { mode, .. } if !evidence.server_is_alive => {
            // If the transcript has not grown, the recorded exit and its mode belong to an earlier
            // process.
            return lost(
                LossCause::MultiplexerEnded,
                if evidence.transcript_grew { mode } else { None },
            );
        }
        Ending::Killed { .. } if !evidence.server_is_alive => {
            return lost(LossCause::MultiplexerEnded, None);
        }
        Ending::Killed { .. }
            if evidence.was_root || evidence.root_is_alive || !evidence.multiplexer_kills =>
        {
            return lost(LossCause::Crashed, evidence.last_permission_mode);
        }
        // The pane's shell has gone too, so the pane was closed, respawned or hibernated.
        Ending::Killed { .. } => None,
        // At a shutdown, or when memory runs low. A closed pane would have taken its shell too.
        Ending::Stopped {
            by_signal: true,
            mode,
            ..
        } if evidence.root_is_alive && evidence.pane == FormerPane::HasNoAgent => {
            return lost(
                LossCause::Signalled,
                mode.filter(|_| evidence.transcript_grew),
            );
        }
        Ending::Stopped { at, .. } => at,
    };
    let missed_at = evidence.missed_at.or(ended_at).unwrap_or(evidence.now);
    if evidence.now.since(missed_at) < SHUTDOWN_GAP {
        Exit::Undecided { missed_at }
    } else {
        Exit::Intended
    }
}

#[cfg(test)]
mod tests {
    use super::LossCause::{Crashed, FailedRestart, MultiplexerEnded};
    use super::*;

    const NOW: Time = Time(100_000);

    /// An agent that was killed in a pane whose shell lives on.
    fn killed() -> ExitEvidence {
        ExitEvidence {
            now: NOW,
            ending: Ending::Killed {
                session_id: "one".into(),
            },
            is_coming_back: false,
            is_open_elsewhere: false,
            failed_launch: None,
            parking: None,
            pane: FormerPane::HasNoAgent,
            server_is_alive: true,
            server_is_silent: false,
            root_is_alive: true,
            was_root: false,
            multiplexer_kills: true,
            transcript_grew: true,
            missed_at: None,
            last_permission_mode: None,
        }
    }

    fn stopped(at: Time) -> ExitEvidence {
        ExitEvidence {
            ending: Ending::Stopped {
                at: Some(at),
                mode: Some("plan".into()),
                by_signal: false,
            },
            ..killed()
        }
    }

    fn pane_closed(evidence: ExitEvidence) -> ExitEvidence {
        ExitEvidence {
            pane: FormerPane::NotListed,
            root_is_alive: false,
            ..evidence
        }
    }

    fn rebooted(evidence: ExitEvidence) -> ExitEvidence {
        ExitEvidence {
            server_is_alive: false,
            ..pane_closed(evidence)
        }
    }

    fn lost(cause: LossCause, mode: Option<&str>) -> Exit {
        Exit::Lost {
            cause,
            permission_mode: mode.map(String::from),
        }
    }

    #[test]
    fn a_crash_a_failed_restart_and_a_reboot_lose_the_agent() {
        let failed_launch = Some(LaunchRecord {
            permission_mode: Some("auto".into()),
            ..LaunchRecord::default()
        });
        assert_eq!(judge(killed()), lost(Crashed, None));
        assert_eq!(
            judge(ExitEvidence {
                was_root: true,
                ..pane_closed(killed())
            }),
            lost(Crashed, None)
        );
        assert_eq!(
            judge(ExitEvidence {
                failed_launch,
                ..stopped(NOW)
            }),
            lost(FailedRestart, Some("auto"))
        );
        assert_eq!(judge(rebooted(killed())), lost(MultiplexerEnded, None));
        assert_eq!(
            judge(rebooted(stopped(NOW))),
            lost(MultiplexerEnded, Some("plan"))
        );
    }

    #[test]
    fn a_signal_or_a_kill_that_takes_the_shell_too_loses_the_agent() {
        let signalled = || ExitEvidence {
            ending: Ending::Stopped {
                at: Some(Time(0)),
                mode: None,
                by_signal: true,
            },
            ..killed()
        };
        assert_eq!(judge(signalled()), lost(LossCause::Signalled, None));
        assert_eq!(judge(pane_closed(signalled())), Exit::Intended);
        assert_eq!(
            judge(ExitEvidence {
                multiplexer_kills: false,
                ..pane_closed(killed())
            }),
            lost(Crashed, None)
        );
    }

    #[test]
    fn the_mode_that_an_earlier_process_recorded_is_not_trusted() {
        assert_eq!(
            judge(ExitEvidence {
                transcript_grew: false,
                ..rebooted(stopped(NOW))
            }),
            lost(MultiplexerEnded, None)
        );
    }

    #[test]
    fn an_agent_that_was_told_to_exit_reopened_or_replaced_is_forgotten() {
        for evidence in [
            ExitEvidence {
                ending: Ending::Exited,
                ..rebooted(killed())
            },
            ExitEvidence {
                is_open_elsewhere: true,
                ..killed()
            },
        ] {
            assert_eq!(judge(evidence), Exit::Intended);
        }
    }

    #[test]
    fn a_crashed_agent_stays_lost_when_another_agent_takes_its_pane() {
        assert_eq!(
            judge(ExitEvidence {
                pane: FormerPane::HasAnotherAgent,
                ..killed()
            }),
            judge(killed())
        );
    }

    #[test]
    fn an_agent_whose_pane_id_went_to_another_after_a_reboot_is_still_lost() {
        assert_eq!(
            judge(ExitEvidence {
                pane: FormerPane::HasAnotherAgent,
                ..rebooted(killed())
            }),
            lost(MultiplexerEnded, None)
        );
    }

    #[test]
    fn a_clean_stop_or_a_closed_pane_is_undecided_until_a_shutdown_is_ruled_out() {
        let long_ago = Time(NOW.0 - 30_000);
        assert_eq!(judge(stopped(NOW)), Exit::Undecided { missed_at: NOW });
        assert_eq!(judge(stopped(long_ago)), Exit::Intended);
        assert_eq!(
            judge(pane_closed(killed())),
            Exit::Undecided { missed_at: NOW }
        );
        assert_eq!(
            judge(ExitEvidence {
                missed_at: Some(long_ago),
                ..pane_closed(killed())
            }),
            Exit::Intended
        );
    }

    #[test]
    fn nothing_is_decided_while_the_agent_is_coming_back_or_its_pane_is_out_of_sight() {
        for evidence in [
            ExitEvidence {
                is_coming_back: true,
                ..killed()
            },
            ExitEvidence {
                pane: FormerPane::NotListed,
                ..killed()
            },
            ExitEvidence {
                server_is_silent: true,
                ..pane_closed(killed())
            },
        ] {
            assert_eq!(judge(evidence), Exit::Unknown);
        }
    }
}
