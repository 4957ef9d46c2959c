//! How full a conversation's context is.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::choices::{self, TAIL};
use super::transcript::Line;
use super::{flags, overrides};
use crate::binding::Binding;

const SMALL_WINDOW: u64 = 200_000;
const LARGE_WINDOW: u64 = 1_000_000;
/// How much of a large window the agent uses, unless a person has chosen otherwise.
const AUTOMATIC_WINDOW: u64 = 400_000;

pub fn tokens(transcript: &Path) -> Option<u64> {
    // The key matches both `input_tokens` and `postTokens`.
    choices::last_with(transcript, "okens\"", |line| line.context_tokens())
}

pub fn tokens_at_start(transcript: &Path) -> Option<u64> {
    let start = BufReader::new(File::open(transcript).ok()?.take(TAIL));
    start
        .split(b'\n')
        .map_while(Result::ok)
        .find_map(|line| Line::parse(&line)?.context_tokens())
}

/// The size near which the agent compacts by itself. No file has that, so we work it out as the agent does.
pub fn window(binding: &Binding) -> Option<u64> {
    let model = choices::model_in_use(binding)?;
    let variable = |name: &str| size(binding.env.get(name)?);
    let is_known = model.contains("claude-");
    let is_capped = binding
        .env
        .get("CLAUDE_CODE_DISABLE_1M_CONTEXT")
        .is_some_and(|value| matches!(value.as_str(), "1" | "true"));
    let capacity = match variable("CLAUDE_CODE_MAX_CONTEXT_TOKENS") {
        Some(stated) if !is_known => stated,
        _ if is_capped => SMALL_WINDOW,
        _ => window_of(&model),
    };
    let plain_model = model.trim_end_matches("[1m]");
    let is_large_by_nature = is_known && window_of(plain_model) == LARGE_WINDOW;
    let chosen = variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW")
        .or_else(|| {
            size(flags::value_of(
                &flags::all(&binding.args),
                "--autocompact",
            )?)
        })
        .or_else(|| size_in_settings(binding, plain_model))
        .or(is_large_by_nature.then_some(AUTOMATIC_WINDOW));
    Some(capacity.min(chosen.unwrap_or(capacity)))
}

fn size_in_settings(binding: &Binding, model: &str) -> Option<u64> {
    const KEY: &str = "autoCompactWindow";
    let layers = overrides::settings_layers(binding);
    layers.iter().rev().find_map(|(_, settings)| {
        settings["modelSettings"][model][KEY]
            .as_u64()
            .or(settings[KEY].as_u64())
    })
}

/// As in `500000`, `500k` or `1m`.
fn size(text: &str) -> Option<u64> {
    let digits = text
        .to_lowercase()
        .replace('k', "000")
        .replace('m', "000000");
    digits.parse().ok().filter(|size| *size > 0)
}

fn window_of(model: &str) -> u64 {
    let Some((_, name)) = model
        .split_once("claude-")
        .filter(|_| !model.ends_with("[1m]"))
    else {
        return LARGE_WINDOW;
    };
    // A longer number is a date.
    let mut numbers = name
        .split(['-', '@'])
        .filter_map(|part| part.parse::<u8>().ok());
    let version = (
        numbers.next().unwrap_or(u8::MAX),
        numbers.next().unwrap_or(0),
    );
    let first_large = if name.contains("opus") {
        (4, 7)
    } else {
        (5, 0)
    };
    if version >= first_large {
        LARGE_WINDOW
    } else {
        SMALL_WINDOW
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_context_is_the_last_replys_or_what_a_compaction_left() {
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "output_tokens": 300});
        let real = json!({"type": "assistant", "message": {"model": "m", "usage": usage}});
        let error = json!({"type": "assistant", "message": {"model": "<synthetic>", "usage": {"input_tokens": 0}}});
        let compacted = json!({"type": "system", "compactMetadata": {"postTokens": 7}});
        for (last, expected) in [(error, 321), (compacted, 7)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), format!("{real}\n{last}\n")).unwrap();
            assert_eq!(tokens(file.path()), Some(expected));
        }
    }

    #[test]
    fn a_date_or_a_clouds_prefix_does_not_change_a_models_window() {
        for small in [
            "claude-opus-4-20250514",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-3-7-sonnet@20250219",
        ] {
            assert_eq!(window_of(small), SMALL_WINDOW, "{small}");
        }
        assert_eq!(window_of("us.anthropic.claude-opus-4-7"), LARGE_WINDOW);
    }
}
