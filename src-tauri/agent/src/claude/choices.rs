//! The model, effort and name chosen during a session, and other facts from the transcript's end.

use std::path::{Path, PathBuf};

use memchr::memmem;
use selfcycle_cycle::Time;

use super::digest::{self, Dated, Digest, ModelChoice};
use super::flags::{Flag, set, value_of};
use super::transcript::{self, Line};
use crate::binding::Binding;
use crate::lines;
use crate::words::listed;

/// How far back we look for a record that most transcripts lack.
pub const TAIL: u64 = 8 * 1024 * 1024;

const FAMILIES: [&str; 4] = ["opus", "sonnet", "haiku", "fable"];

pub const EFFORTS: &str = "low medium high xhigh max";

/// Changes the flags to the model and effort that the person has chosen since the process started.
pub fn follow(flags: &mut Vec<Flag>, transcript: &Path, binding: &Binding) {
    let digest = digest::of(binding).unwrap_or_default();
    let reply = last_reply(transcript).filter(|reply| reply.at() >= Some(binding.started_at));
    let reply_after = |choice: Option<Time>| reply.as_ref().filter(|reply| reply.at() >= choice);

    let choice = Dated::of_process(&digest.model, binding);
    let chosen = choice.and_then(|choice| match &choice.value {
        ModelChoice::Typed(model) => Some(model.clone()),
        ModelChoice::Picked(shown) => alias(shown),
    });
    // With neither a flag nor the variable, a resume restores the last reply's model by itself.
    let asked = chosen
        .as_ref()
        .or(value_of(flags, "--model"))
        .or(binding.env.get("ANTHROPIC_MODEL"));
    // A key can switch the model with no record, and so can a command before a `/clear`.
    let used = reply_after(choice.map(|choice| choice.at)).and_then(Line::replying_model);
    let contradiction = used.filter(|used| asked.is_some_and(|asked| model_changed(asked, used)));
    let exact = contradiction.map(|used| with_window(used, &digest));
    if let Some(model) = exact.or(chosen) {
        set(flags, "--model", Some(&model));
    }

    let choice = Dated::of_process(&digest.effort, binding);
    let used = reply_after(choice.map(|choice| choice.at))
        .and_then(|reply| reply.effort.as_ref()?.as_str());
    let effort = used.or(choice.map(|choice| choice.value.as_str()));
    if (choice.is_some() || value_of(flags, "--effort").is_some())
        && let Some(effort) = effort.filter(|effort| listed(EFFORTS, effort))
    {
        set(flags, "--effort", Some(effort));
    }
}

/// A reply names its model without any `[1m]`.
fn with_window(replying_model: &str, digest: &Digest) -> String {
    let exact = digest.model_id.clone();
    let exact = exact.filter(|id| replying_model.starts_with(id.trim_end_matches("[1m]")));
    exact.unwrap_or(replying_model.into())
}

/// The exact id of the model that wrote the last reply.
pub fn model_in_use(binding: &Binding) -> Option<String> {
    let reply = last_reply(&transcript::find(binding)?)?;
    Some(with_window(reply.replying_model()?, &*digest::of(binding)?))
}

pub fn last_reply(transcript: &Path) -> Option<Line> {
    last_with(transcript, "\"assistant\"", |line| {
        Some(line).filter(|line| line.replying_model().is_some())
    })
}

/// Whether the model has replied since the binding's process started.
pub fn has_replied_since_start(binding: &Binding) -> bool {
    let replied_at = transcript::find(binding).and_then(|file| last_reply(&file)?.at());
    replied_at > Some(binding.started_at)
}

/// Where the Bash tool was at the last record, if that was written since `started_at`.
pub fn shell_folder(transcript: &Path, started_at: Time) -> Option<PathBuf> {
    let last = last_with(transcript, "\"cwd\"", |line| {
        Some(line).filter(|line| line.cwd.is_some())
    })?;
    last.cwd.clone().filter(|_| last.at() >= Some(started_at))
}

/// The alias for a model's display name, which is all that the model picker records. The picker
/// offers the newest model of each family, and the family's name is an alias for that model.
fn alias(shown: &str) -> Option<String> {
    let shown = shown.to_lowercase();
    let family = FAMILIES.iter().find(|family| shown.contains(**family))?;
    Some(format!(
        "{family}{}",
        if shown.contains("1m") { "[1m]" } else { "" }
    ))
}

/// Whether a reply from the model `used` shows that the person left the model that was `asked` for.
/// A gateway's own model names prove nothing.
pub fn model_changed(asked: &str, used: &str) -> bool {
    let asked = asked.to_lowercase().replace("[1m]", "");
    let family = |name: &str| FAMILIES.into_iter().find(|family| name.contains(family));
    match (family(&asked), family(used)) {
        (_, Some("opus" | "sonnet")) if asked == "opusplan" => false,
        (Some(asked_family), Some(used_family)) => {
            asked_family != used_family || (asked.starts_with("claude-") && !used.contains(&asked))
        }
        _ => false,
    }
}

pub fn reloaded_at(transcript: &Path) -> Option<Time> {
    const COMMAND: &str = "<command-name>/reload-plugins<";
    lines::backward(transcript, TAIL, |line| {
        memmem::find(line, COMMAND.as_bytes())?;
        Line::parse(line)
            .filter(|line| line.text().starts_with(COMMAND))?
            .at()
    })
}

/// The conversation's latest name.
pub fn name(transcript: &Path) -> Option<String> {
    last_with(transcript, "\"customTitle\"", |line| line.custom_title)
}

/// The newest value that `pick` finds. Only lines that contain `key` are parsed, which saves time.
pub fn last_with<T>(transcript: &Path, key: &str, pick: impl Fn(Line) -> Option<T>) -> Option<T> {
    let key = memmem::Finder::new(key);
    lines::backward(transcript, u64::MAX, |line| {
        key.find(line)
            .and_then(|_| Line::parse(line))
            .and_then(&pick)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::claude::flags;

    fn reply(model: &str) -> Vec<Value> {
        vec![json!({"type": "assistant", "effort": "low", "message": {"model": model}})]
    }

    fn command(name: &str, args: &str, output: &str) -> Vec<Value> {
        let typed =
            format!("<command-name>/{name}</command-name>\n<command-args>{args}</command-args>");
        [
            typed,
            format!("<local-command-stdout>{output}</local-command-stdout>"),
        ]
        .map(|text| json!({"type": "user", "message": {"content": text}}))
        .into()
    }

    /// The flags after these records, for a process that started after the first `earlier` of them.
    fn followed(given: &str, earlier: usize, records: &[Vec<Value>]) -> String {
        let home = tempfile::tempdir().unwrap();
        let transcript = home.path().join(".claude/projects/p/s.jsonl");
        let mut text = String::new();
        for (index, mut record) in records.concat().into_iter().enumerate() {
            record["parentUuid"] = Value::Null;
            record["timestamp"] = format!("1970-01-01T00:00:{index:02}Z").into();
            text += &format!("{record}\n");
        }
        selfcycle_system::files::replace(&transcript, text.as_bytes(), None).unwrap();
        let binding = Binding {
            env: [("HOME".into(), home.path().display().to_string())].into(),
            started_at: Time(1000 * earlier as i64),
            ..Binding::new(crate::AgentKind::Claude, "s".into(), "/".into())
        };
        let mut flags = flags::all(&shlex::split(&format!("claude {given}")).unwrap());
        follow(&mut flags, &transcript, &binding);
        flags
            .into_iter()
            .flat_map(Flag::words)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn the_model_comes_back_as_it_was_last_chosen() {
        let typed = |model| command("model", model, "Set model to it");
        let picked = command(
            "model",
            "",
            "Set model to `Sonnet 5.6 (1M context)` for this session only",
        );
        let exact = vec![
            json!({"attachment": {"type": "model", "identity": {"modelId": "claude-opus-5[1m]"}}}),
        ];
        for (records, expected) in [
            (vec![reply("claude-haiku-5")], "haiku"),
            (
                vec![typed("claude-sonnet-4-5[1m]"), reply("claude-sonnet-4-5")],
                "claude-sonnet-4-5[1m]",
            ),
            (
                vec![typed("opusplan"), reply("claude-sonnet-5")],
                "opusplan",
            ),
            (
                vec![typed("opus"), reply("claude-opus-5"), picked],
                "sonnet[1m]",
            ),
            (
                vec![typed("sonnet"), exact, reply("claude-opus-5")],
                "claude-opus-5[1m]",
            ),
        ] {
            assert_eq!(
                followed("--model haiku", 0, &records),
                format!("--model {expected}")
            );
        }
    }

    #[test]
    fn what_an_earlier_process_chose_does_not_count() {
        let records = [
            command("model", "opus", "Set model to it"),
            reply("claude-opus-5"),
            command("effort", "high", "Set effort level to high (saved): more"),
        ];
        assert_eq!(
            followed("--model haiku", 3, &records),
            "--model haiku --effort high"
        );
    }

    #[test]
    fn a_choice_is_found_behind_any_amount_of_output() {
        let output = vec![json!({"type": "progress", "data": "x".repeat(1_000_000)}); 10];
        let records = [command("model", "opus", "Set model to it"), output];
        assert_eq!(followed("", 0, &records), "--model opus");
    }

    #[test]
    fn a_flag_stands_unless_a_reply_contradicts_it() {
        for (asked, used, changed) in [
            ("sonnet[1m]", "claude-sonnet-5-6", false),
            ("opusplan", "claude-sonnet-5-6", false),
            ("claude-haiku-4-5", "claude-haiku-4-5-20251001", false),
            ("team-alias", "claude-opus-5", false),
            ("opus", "other-vendor-9", false),
            ("sonnet", "claude-haiku-5-5", true),
            ("claude-opus-4-1", "claude-opus-5-6", true),
        ] {
            assert_eq!(model_changed(asked, used), changed, "{asked} then {used}");
        }
    }
}
