//! Whether the conversation on disk is the conversation that the agent has.

use std::time::Duration;

use selfcycle_cycle::{Activity, Time};
use selfcycle_mux::Screen;

use super::transcript::{self, Line};
use super::{choices, digest, flags, screen};
use crate::binding::Binding;
use crate::lines;
use crate::live::LiveAgent;
use crate::loss::Loss;
use crate::record::Record;
use crate::words::{is_uuid, listed};

/// A turn's end is recorded at most this long before the agent reports it.
const STATUS_LAG: Duration = Duration::from_millis(500);
/// An agent first reports idle this soon after its start, even on a loaded machine.
const FIRST_STATUS: Duration = Duration::from_secs(3);
/// How many letters of a text must be on screen for the text to count as shown.
const SAMPLE_LETTERS: usize = 16;
/// One turn is far shorter than this.
const LONGEST_TURN: u64 = 64 * 1024 * 1024;

pub fn loss(binding: &Binding) -> Option<Loss> {
    let Some(digest) = digest::of(binding) else {
        return unsaved_copy(binding);
    };
    digest.has_gap_since(binding.started_at).then(|| Loss::new(
        Loss::HISTORY,
        "some turns never reached the transcript, as when the disk is full, so a restart would lose them and all before them",
        "run `selfcycle compact` first, which saves what the agent remembers",
    ))
}

/// A conversation that began as a copy of another is saved only at its first prompt.
fn unsaved_copy(binding: &Binding) -> Option<Loss> {
    let flags = flags::all(&binding.args);
    flags
        .iter()
        .find(|flag| listed("--fork-session --from-pr --teleport", &flag.name))?;
    let source = fork_source(binding).map(|session_id| Binding {
        session_id: session_id.into(),
        ..binding.clone()
    });
    let last_in_source = source.as_ref().and_then(last_record_time);
    // A conversation can move to the background before its first prompt.
    let had_no_turns = binding.worker.is_some() && last_in_source.is_none();
    if had_no_turns || last_in_source.is_some_and(|at| at <= binding.started_at) {
        return None;
    }
    Some(Loss::new(
        Loss::HISTORY,
        "the conversation is a copy that has not been saved yet, and the same copy cannot be made again",
        "send the agent a prompt first, which saves it",
    ))
}

/// The conversation that this one was forked from, if the flags name it.
pub fn fork_source(binding: &Binding) -> Option<String> {
    let flags = flags::all(&binding.args);
    flags.iter().find(|flag| flag.name == "--fork-session")?;
    flags::value_of(&flags, "--resume")
        .filter(|id| is_uuid(id))
        .cloned()
}

/// When the last whole message was recorded.
pub fn last_record_time(binding: &Binding) -> Option<Time> {
    lines::backward(&transcript::find(binding)?, u64::MAX, |line| {
        Line::parse(line)
            .filter(|line| matches!(line.kind.as_str(), "user" | "assistant" | "system"))?
            .at()
    })
}

/// Whether what the binding's process has recorded descends from the last finished reply that the
/// transcript had before. Each record names its parent.
pub fn builds_on_earlier_turns(binding: &Binding) -> bool {
    let Some(transcript) = transcript::find(binding) else {
        return true;
    };
    // The next record of each chain: the new process's, and the one that the old process left.
    let (mut new_chain, mut old_chain) = (None, None);
    let verdict = lines::backward(&transcript, LONGEST_TURN, |line| {
        let line = Line::parse(line).filter(|line| line.uuid.is_some())?;
        let is_on_new_chain = *new_chain.get_or_insert(line.uuid.clone()) == line.uuid;
        let is_old = line.at()? < binding.started_at;
        let is_on_old_chain = is_old && *old_chain.get_or_insert(line.uuid.clone()) == line.uuid;
        if is_on_new_chain && (is_on_old_chain || line.is_compaction()) {
            return Some(true);
        }
        if is_on_old_chain && line.ends_turn() {
            return Some(false);
        }
        if is_on_new_chain {
            new_chain = Some(line.parent_uuid.clone());
        }
        if is_on_old_chain {
            old_chain = Some(line.parent_uuid);
        }
        None
    });
    verdict.unwrap_or(true)
}

/// A rewind leaves no record. Its signs are a dialog that has closed since the last record, and a
/// screen that ends earlier than the transcript.
pub fn seems_rewound(agent: &LiveAgent, screen: &Screen) -> bool {
    let Some((prompt, reply)) = last_exchange_before_dialog(agent) else {
        return false;
    };
    screen::conversation_rows(screen)
        .is_some_and(|rows| !shows_end(&rows, &prompt, reply.as_deref()))
}

/// The last prompt and the words that ended its turn, if the agent's status has changed since.
fn last_exchange_before_dialog(agent: &LiveAgent) -> Option<(String, Option<String>)> {
    let binding = agent.binding.as_ref()?;
    let idle_since = agent
        .activity_since
        .filter(|_| agent.activity == Activity::Idle)?;
    if !follows_dialog(binding, idle_since) {
        return None;
    }
    let (mut last_reply, mut was_taken_up) = (None, false);
    let last_prompt = lines::backward(&transcript::find(binding)?, LONGEST_TURN, |line| {
        match Line::parse(line)?.record()? {
            Record::Prompt { text, .. } => return Some(Some(text)),
            Record::Compacted(..) => return Some(None),
            Record::Reply(reply) if !was_taken_up && !reply.calls_tool => {
                last_reply = Some(reply.words)
            }
            Record::Reply(_) | Record::NoReply(_) => {}
            _ => return None,
        }
        was_taken_up = true;
        None
    })??;
    // Esc before any output takes the prompt back into the box, and that is no loss.
    was_taken_up.then_some((last_prompt, last_reply))
}

/// Whether the agent became idle at a time that neither its start nor a turn's end explains.
fn follows_dialog(binding: &Binding, idle_since: Time) -> bool {
    let is_first_status = idle_since.since(binding.started_at) < FIRST_STATUS
        && !choices::has_replied_since_start(binding);
    !is_first_status
        && last_record_time(binding).is_some_and(|at| idle_since.since(at) >= STATUS_LAG)
}

fn shows_end(rows: &[&str], last_prompt: &str, last_reply: Option<&str>) -> bool {
    let letters = |text: &str| {
        text.chars()
            .filter(|character| character.is_alphanumeric())
            .collect::<Vec<_>>()
    };
    let has = |whole: &[char], part: &[char]| {
        part.is_empty() || whole.windows(part.len()).any(|window| window == part)
    };
    let mut shown_prompts = rows
        .iter()
        .filter_map(|row| row.strip_prefix(screen::CHOICE_MARK));
    let last_shown = shown_prompts.rfind(|text| !text.starts_with(['/', '!']));
    let has_right_prompt = last_shown.is_none_or(|shown| {
        let start = letters(
            shown
                .split("[Pasted")
                .next()
                .unwrap_or_default()
                .split("[Image")
                .next()
                .unwrap_or_default(),
        );
        has(
            &letters(last_prompt),
            &start[..start.len().min(SAMPLE_LETTERS)],
        )
    });
    let on_screen = letters(&rows.concat());
    // Markdown hides some letters, such as a link's, so any of the last few samples will do.
    let has_reply = last_reply.map(letters).is_none_or(|reply| {
        reply.is_empty()
            || reply
                .rchunks(SAMPLE_LETTERS)
                .take(3)
                .any(|sample| has(&on_screen, sample))
    });
    has_right_prompt && has_reply
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::AgentKind;

    fn binding_with_transcript(home: &Path, records: &str, started_at: Time) -> Binding {
        let transcript = home.join(".claude/projects/p/s.jsonl");
        selfcycle_system::files::replace(&transcript, records.as_bytes(), None).unwrap();
        Binding {
            env: [("HOME".into(), home.display().to_string())].into(),
            started_at,
            ..Binding::new(AgentKind::Claude, "s".into(), "/".into())
        }
    }

    #[test]
    fn the_screen_must_end_as_the_transcript_does() {
        let reply = Some("All **twelve** tests pass now.");
        for (rows, expected) in [
            (
                &["❯ fix the tests", "● All twelve tests", "  pass now."][..],
                true,
            ),
            (&["  twelve tests pass now.", "❯ /config"], true),
            (&["❯ add a test", "● All twelve tests pass now."], false),
            (&["  an earlier, long reply"], false),
            (&[], false),
        ] {
            assert_eq!(
                shows_end(rows, "fix the tests", reply),
                expected,
                "{rows:?}"
            );
        }
    }

    #[test]
    fn only_an_idle_status_that_nothing_else_explains_follows_a_dialog() {
        let home = tempfile::tempdir().unwrap();
        let reply = json!({ "type": "assistant", "message": { "model": "opus" }, "timestamp": "1970-01-01T00:00:10Z" });
        for (name, started_at, idle_since, expected) in [
            ("the turn's end", 1_000, 10_100, false),
            ("a dialog after the turn", 1_000, 12_000, true),
            ("a dialog in the agent's first seconds", 9_500, 11_000, true),
            ("a resumed agent's start", 20_000, 21_000, false),
            ("a dialog in a resumed agent", 20_000, 30_000, true),
        ] {
            let binding =
                binding_with_transcript(home.path(), &format!("{reply}\n"), Time(started_at));
            assert_eq!(
                follows_dialog(&binding, Time(idle_since)),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn a_new_process_must_build_on_the_last_finished_reply() {
        for (parent_of_new, expected) in [
            ("unanswered", true),
            ("last", true),
            ("first", false),
            ("", false),
        ] {
            let home = tempfile::tempdir().unwrap();
            let record = |id: &str, parent: &str, kind: &str, year: u32| {
                let message = json!({ "stop_reason": "end_turn" });
                format!(
                    "{}\n",
                    json!({ "uuid": id, "parentUuid": parent, "type": kind, "message": message, "timestamp": format!("{year}-01-01T00:00:00Z") })
                )
            };
            let records = [
                record("first", "", "assistant", 1971),
                record("last", "first", "assistant", 1971),
                record("unanswered", "last", "user", 1971),
                record("new", parent_of_new, "user", 2026),
            ];
            let binding =
                binding_with_transcript(home.path(), &records.concat(), Time(1_000_000_000_000));
            assert_eq!(
                builds_on_earlier_turns(&binding),
                expected,
                "{parent_of_new}"
            );
        }
    }
}
