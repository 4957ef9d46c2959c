//! The model, effort and name chosen during a session, and other facts from the transcript's end.

use std::path::Path;

use memchr::memmem;
use selfcycle_cycle::Time;

use super::transcript::Line;
use crate::lines;

/// How many bytes we read from the end. The wanted record is nearly always in the last few lines.
pub const TAIL: u64 = 8 * 1024 * 1024;

const FAMILIES: [&str; 4] = ["opus", "sonnet", "haiku", "fable"];

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// Set by a command that no reply has followed, so a resume would lose the choice.
    Pending(String),
    /// What the last reply used.
    InUse(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Choices {
    pub model: Option<Choice>,
    pub effort: Option<Choice>,
}

/// The model and effort that the transcript shows since the process started.
pub fn since(transcript: &Path, started_at: Time) -> Choices {
    let mut choices = Choices::default();
    // Going backwards, a command's output comes before the command.
    let mut awaits_model_command = false;
    lines::backward(transcript, TAIL, |line| {
        let line = Line::parse(line)
            .filter(|line| matches!(line.kind.as_str(), "user" | "assistant" | "system"))?;
        if line.at().is_some_and(|at| at < started_at) {
            return Some(());
        }
        if let Some(model) = line.replying_model() {
            choices.model.get_or_insert(Choice::InUse(model.into()));
            if let Some(effort) = line.effort.as_ref().and_then(|effort| effort.as_str()) {
                choices.effort.get_or_insert(Choice::InUse(effort.into()));
            }
            return Some(());
        }
        let text = line.text();
        if let Some(shown) = text.strip_prefix("<local-command-stdout>Set model to ") {
            awaits_model_command = choices.model.is_none();
            if choices.model.is_none() {
                choices.model = alias(shown).map(Choice::Pending);
            }
        } else if let Some(shown) = text.strip_prefix("<local-command-stdout>Set effort level to ")
        {
            let level = shown
                .split(|letter: char| !letter.is_ascii_lowercase())
                .next()?;
            choices.effort.get_or_insert(Choice::Pending(level.into()));
        } else if awaits_model_command && text.starts_with("<command-name>/model<") {
            awaits_model_command = false;
            let typed = text
                .split_once("<command-args>")?
                .1
                .split_once('<')?
                .0
                .trim();
            if !typed.is_empty() {
                choices.model = Some(Choice::Pending(typed.into()));
            }
        }
        None
    });
    choices
}

pub fn replied_since(transcript: &Path, time: Time) -> bool {
    let last_reply = |line: &[u8]| {
        Line::parse(line)
            .filter(|line| line.replying_model().is_some())?
            .at()
    };
    lines::backward(transcript, TAIL, last_reply) > Some(time)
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
        (None, Some(_)) => matches!(asked.as_str(), "default" | "best"),
        (_, None) => false,
    }
}

pub fn context_tokens(transcript: &Path) -> Option<u64> {
    // The key matches both `input_tokens` and `postTokens`.
    last_with(transcript, "okens\"", |line| line.context_tokens())
}

pub fn last_error(transcript: &Path) -> Option<String> {
    let is_message = |line: &Line| matches!(line.kind.as_str(), "user" | "assistant");
    let last = last_with(transcript, "\"role\"", |line| Some(line).filter(is_message))?;
    last.is_api_error_message.then(|| {
        last.text()
            .split_whitespace()
            .take(30)
            .collect::<Vec<_>>()
            .join(" ")
    })
}

pub fn reloaded_at(transcript: &Path) -> Option<Time> {
    const COMMAND: &str = "<command-name>/reload-plugins<";
    last_with(transcript, COMMAND, |line| {
        if line.text().starts_with(COMMAND) {
            line.at()
        } else {
            None
        }
    })
}

/// The conversation's latest name.
pub fn name(transcript: &Path) -> Option<String> {
    last_with(transcript, "\"customTitle\"", |line| line.custom_title)
}

/// The newest value that `pick` finds. Only lines that contain `key` are parsed, which saves time.
pub fn last_with<T>(transcript: &Path, key: &str, pick: impl Fn(Line) -> Option<T>) -> Option<T> {
    let key = memmem::Finder::new(key);
    lines::backward(transcript, TAIL, |line| {
        key.find(line)
            .and_then(|_| Line::parse(line))
            .and_then(&pick)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply(model: &str, timestamp: &str) -> Value {
        json!({"type": "assistant", "timestamp": timestamp, "effort": "low", "message": {"model": model}})
    }

    fn command(name: &str, args: &str, output: &str) -> [Value; 2] {
        let typed =
            format!("<command-name>/{name}</command-name>\n<command-args>{args}</command-args>");
        [
            typed,
            format!("<local-command-stdout>{output}</local-command-stdout>"),
        ]
        .map(|text| json!({"type": "user", "message": {"content": text}}))
    }

    fn chosen(commands: &[[Value; 2]], last_reply: Value) -> Choices {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = std::iter::once(&last_reply).chain(commands.iter().flatten());
        std::fs::write(
            file.path(),
            lines.map(|line| format!("{line}\n")).collect::<String>(),
        )
        .unwrap();
        since(file.path(), Time(1000))
    }

    #[test]
    fn the_latest_choice_wins() {
        let model = |commands: &[[Value; 2]]| {
            chosen(commands, reply("claude-opus-5", "2026-01-01T00:00:00Z")).model
        };
        let typed = command("model", "claude-haiku-4-5", "Set model to `Haiku 4.5`");
        let picked = command(
            "model",
            "",
            "Set model to `Sonnet 5.6 (1M context)` for this session only",
        );
        assert_eq!(model(&[]), Some(Choice::InUse("claude-opus-5".into())));
        assert_eq!(
            model(&[command("model", "haiku", "Kept model as Opus")]),
            model(&[])
        );
        assert_eq!(
            model(&[picked.clone(), typed.clone()]),
            Some(Choice::Pending("claude-haiku-4-5".into()))
        );
        assert_eq!(
            model(&[typed, picked]),
            Some(Choice::Pending("sonnet[1m]".into()))
        );
    }

    #[test]
    fn the_context_is_the_last_replys_or_what_a_compaction_left() {
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "output_tokens": 300});
        let real = json!({"type": "assistant", "message": {"model": "m", "usage": usage}});
        let error = json!({"type": "assistant", "message": {"model": "<synthetic>", "usage": {"input_tokens": 0}}});
        let compacted = json!({"type": "system", "compactMetadata": {"postTokens": 7}});
        for (last, expected) in [(error, 321), (compacted, 7)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), format!("{real}\n{last}\n")).unwrap();
            assert_eq!(context_tokens(file.path()), Some(expected));
        }
    }

    #[test]
    fn a_reply_to_an_earlier_process_does_not_count() {
        let effort = command("effort", "high", "Set effort level to high (saved): more");
        let choices = chosen(&[effort], reply("claude-opus-5", "1970-01-01T00:00:00Z"));
        assert_eq!(
            choices,
            Choices {
                model: None,
                effort: Some(Choice::Pending("high".into()))
            }
        );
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
