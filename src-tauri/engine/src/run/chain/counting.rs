//! How a chain grows, and when it may not. Pure functions.

use selfcycle_cycle::Time;
use selfcycle_store::journal::Chain;

/// Why a chain takes no further link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Brake {
    Stopped,
    AtLimit,
}

/// What the hook knows when a turn ends with a message waiting.
#[derive(Clone, Copy, Debug)]
pub struct TurnEnd {
    /// A hook has kept the agent going since its last prompt.
    pub was_continued: bool,
    pub is_paused: bool,
    /// A refresh waits for this very moment.
    pub awaits_restart: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handover {
    NoMessage,
    KeepForResume,
    KeepForRestart,
    KeepAtLimit,
    HandOver,
}

/// Only what a person says after this time ends the chain.
pub fn last_change(chain: &Chain) -> Time {
    chain
        .linked_at
        .max(Time(chain.stopped_at.unwrap_or_default()))
}

/// Starts the count again, and lifts any stop.
pub fn person_spoke(chain: &mut Chain, at: Time) {
    chain.depth = 0;
    chain.has_cycles = false;
    chain.stopped_at = None;
    chain.began_at = at;
    chain.linked_at = at;
}

/// Whether there is anything to remember, besides any messages.
pub fn is_under_way(chain: &Chain) -> bool {
    chain.has_cycles || chain.stopped_at.is_some()
}

/// Counts a cycle or a sweep that the chain's agent arms.
pub fn add_cycle(chain: &mut Chain, now: Time) -> Result<(), Brake> {
    if chain.stopped_at.is_some() {
        return Err(Brake::Stopped);
    }
    if chain.depth >= chain.max_depth {
        return Err(Brake::AtLimit);
    }
    chain.depth += 1;
    chain.has_cycles = true;
    chain.linked_at = now;
    Ok(())
}

/// Carries the sender's count over to the agent that it prompts, so that agents which prompt each
/// other share one count.
pub fn pass_on(sender: &Chain, target: &mut Chain, now: Time) -> Result<(), Brake> {
    if target.stopped_at.is_some() {
        return Err(Brake::Stopped);
    }
    // A person has spoken to the sender since the target's count began, and so to both.
    if sender.began_at > target.began_at {
        target.depth = 0;
    }
    target.began_at = target.began_at.max(sender.began_at);
    target.depth = target.depth.max(sender.depth);
    target.has_cycles = true;
    target.linked_at = now;
    Ok(())
}

/// Decides what becomes of the next message, and counts the message if it is handed over.
pub fn end_turn(chain: &mut Chain, has_message: bool, turn: TurnEnd, now: Time) -> Handover {
    if !turn.was_continued && !chain.has_cycles {
        chain.depth = 0;
    }
    let handover = if !has_message {
        Handover::NoMessage
    } else if turn.is_paused {
        Handover::KeepForResume
    } else if chain.depth >= chain.max_depth {
        Handover::KeepAtLimit
    } else if turn.awaits_restart {
        Handover::KeepForRestart
    } else {
        Handover::HandOver
    };
    match handover {
        Handover::HandOver => {
            chain.depth += 1;
            chain.linked_at = now;
        }
        Handover::KeepForRestart => chain.has_cycles = true,
        // A chain of messages alone ends when the agent stops.
        _ if !chain.has_cycles => chain.depth = 0,
        _ => {}
    }
    handover
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRESH_TURN: TurnEnd = TurnEnd {
        was_continued: false,
        is_paused: false,
        awaits_restart: false,
    };
    const NOW: Time = Time(10);

    fn chain() -> Chain {
        Chain {
            max_depth: 4,
            ..Chain::default()
        }
    }

    #[test]
    fn messages_and_cycles_count_toward_one_limit() {
        let mut chain = chain();
        for _ in 0..2 {
            assert_eq!(add_cycle(&mut chain, NOW), Ok(()));
            assert_eq!(
                end_turn(&mut chain, false, FRESH_TURN, NOW),
                Handover::NoMessage
            );
            assert_eq!(
                end_turn(&mut chain, true, FRESH_TURN, NOW),
                Handover::HandOver
            );
        }
        assert_eq!(add_cycle(&mut chain, NOW), Err(Brake::AtLimit));
        assert_eq!(
            end_turn(&mut chain, true, FRESH_TURN, NOW),
            Handover::KeepAtLimit
        );
        person_spoke(&mut chain, NOW);
        assert_eq!(add_cycle(&mut chain, NOW), Ok(()));
    }

    /// How many prompts two agents give each other, starting with the first agent.
    fn rally(chains: &mut [Chain; 2]) -> usize {
        let mut prompts = 0;
        while add_cycle(&mut chains[prompts % 2], NOW).is_ok() {
            let sender = chains[prompts % 2].clone();
            if pass_on(&sender, &mut chains[(prompts + 1) % 2], NOW).is_err() {
                break;
            }
            prompts += 1;
        }
        prompts
    }

    #[test]
    fn two_agents_share_a_count_which_a_word_to_either_starts_again() {
        let mut chains = [chain(), chain()];
        assert_eq!(rally(&mut chains), 4);
        assert_eq!(rally(&mut chains), 0);
        person_spoke(&mut chains[0], NOW);
        assert_eq!(rally(&mut chains), 4);
    }

    #[test]
    fn a_stop_outlasts_the_turn_and_refuses_links_from_other_agents() {
        let mut chains = [
            chain(),
            Chain {
                stopped_at: Some(5),
                ..chain()
            },
        ];
        end_turn(&mut chains[1], false, FRESH_TURN, NOW);
        person_spoke(&mut chains[0], NOW);
        assert_eq!(rally(&mut chains), 0);
        assert_eq!(add_cycle(&mut chains[1], NOW), Err(Brake::Stopped));
    }
}
