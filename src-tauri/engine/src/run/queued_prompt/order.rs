//! Which of an agent's queued prompts goes next, and what becomes of a prompt whose time has come.
//! Pure functions.

use std::time::Duration;

use selfcycle_cycle::Time;
use selfcycle_store::journal::{QueueState, QueuedPrompt};
use selfcycle_system::clock;

use super::{IN_LINE, with_state};

/// A prompt that is later than this may no longer be wanted.
const LATEST: Duration = Duration::from_hours(1);

pub fn is_kept_for_later(prompt: &QueuedPrompt) -> bool {
    prompt.state == QueueState::Waiting
        && prompt.due_at.is_some()
        && !prompt.has_come_due
        && !prompt.goes_first
}

/// The new state of a prompt whose time has come since we last looked.
///
/// A dispatcher looks on time, whatever the agent is doing. So a long delay means that the machine
/// was asleep or off.
pub fn once_due(prompt: &QueuedPrompt, now: Time) -> Option<QueuedPrompt> {
    let due_at = prompt.due_at.filter(|due_at| *due_at <= now)?;
    if !is_kept_for_later(prompt) {
        return None;
    }
    let delay = now.since(due_at);
    if delay > LATEST {
        let why = format!(
            "its time passed {} earlier, while the machine was asleep or off",
            clock::span_in_words(delay)
        );
        return Some(with_state(prompt, QueueState::Stuck, &why));
    }
    Some(QueuedPrompt {
        has_come_due: true,
        ..with_state(prompt, QueueState::Waiting, "due, and waiting in the queue")
    })
}

/// The prompt to send at the agent's next turn. `failed_at` is when the agent's last turn ended, if
/// an error or a person ended it.
///
/// A prompt with no time of its own may build on all that came before it. So it waits behind a stuck
/// prompt, and after a failed turn that its author did not know of.
pub fn next(queue: &[QueuedPrompt], failed_at: Option<Time>) -> Option<&QueuedPrompt> {
    let mut is_blocked = false;
    for prompt in queue {
        if prompt.goes_first {
            return Some(prompt);
        }
        if prompt.due_at.is_none() {
            is_blocked |= prompt.state == QueueState::Stuck || failed_at > Some(prompt.queued_at);
            if !is_blocked {
                return Some(prompt);
            }
        } else if prompt.has_come_due && prompt.state != QueueState::Stuck {
            return Some(prompt);
        }
    }
    None
}

/// False if no prompt can go without a word from a person.
pub fn needs_dispatcher(queue: &[QueuedPrompt]) -> bool {
    let is_pending =
        |prompt: &QueuedPrompt| prompt.state == QueueState::Sending || is_kept_for_later(prompt);
    next(queue, None).is_some() || queue.iter().any(is_pending)
}

/// The stuck prompt that other prompts wait behind.
pub fn blocker(queue: &[QueuedPrompt]) -> Option<&QueuedPrompt> {
    queue
        .iter()
        .find(|prompt| prompt.state == QueueState::Stuck && prompt.due_at.is_none())
}

/// The dispatcher keeps only the reason of the next prompt up to date.
pub fn reason_to_show(prompt: &QueuedPrompt, queue: &[QueuedPrompt]) -> String {
    if is_kept_for_later(prompt) {
        return "waiting for its time".into();
    }
    match (next(queue, None), blocker(queue)) {
        _ if prompt.state == QueueState::Stuck => prompt.reason.clone(),
        (Some(next), _) if next.id == prompt.id => prompt.reason.clone(),
        (None, Some(stuck)) => format!("waiting behind the stuck prompt {}", stuck.id),
        _ => IN_LINE.into(),
    }
}

#[cfg(test)]
mod tests {
    use selfcycle_store::samples;

    use super::*;

    /// Each word is a prompt: `a` plain, `a!` stuck, `a^` first, `a@5` for the time 5, `a@5+` due.
    fn queue(words: &str) -> Vec<QueuedPrompt> {
        let prompt = |word: &str| {
            let mut prompt = samples::queued_prompt(&word[..1], "api");
            if word.contains('!') {
                prompt.state = QueueState::Stuck;
            }
            let digit = word.chars().find_map(|mark| mark.to_digit(10));
            prompt.due_at = digit.map(|digit| Time(digit.into()));
            prompt.has_come_due = word.contains('+');
            prompt.goes_first = word.contains('^');
            prompt
        };
        words.split(' ').map(prompt).collect()
    }

    #[test]
    fn prompts_go_in_order_and_a_timed_prompt_blocks_nothing() {
        // Each prompt was queued at the time 100.
        for (words, failed_at, expected) in [
            ("a b", None, Some("a")),
            ("a@5 b", None, Some("b")),
            ("a@5", None, None),
            ("a@5+ b", None, Some("a")),
            ("a b@5+", None, Some("a")),
            ("a@5! b", None, Some("b")),
            ("a! b", None, None),
            ("a! b c@5+", None, Some("c")),
            ("b^ a!", None, Some("b")),
            ("a@5^", None, Some("a")),
            ("a b", Some(101), None),
            ("a b", Some(99), Some("a")),
            ("a b@5+", Some(101), Some("b")),
            ("a^ b", Some(101), Some("a")),
        ] {
            let queue = queue(words);
            let next = next(&queue, failed_at.map(Time));
            assert_eq!(next.map(|prompt| prompt.id.as_str()), expected, "{words}");
        }
    }

    #[test]
    fn a_prompt_that_is_found_over_an_hour_late_is_not_sent() {
        let prompt = &queue("a@5")[0];
        let at = |now| once_due(prompt, now).map(|due| (due.state, due.has_come_due));
        assert_eq!(at(Time(4)), None);
        assert_eq!(at(Time(5)), Some((QueueState::Waiting, true)));
        assert_eq!(at(Time(5) + LATEST), Some((QueueState::Waiting, true)));
        assert_eq!(at(Time(6) + LATEST), Some((QueueState::Stuck, false)));
        // It came due on time, and has waited for its agent since.
        assert_eq!(once_due(&queue("a@5+")[0], Time(6) + LATEST), None);
    }
}
