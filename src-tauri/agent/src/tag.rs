//! The tag that starts each prompt of ours, so that we can find the prompt in a transcript.

/// Marks a prompt as ours.
pub const TAG_START: &str = "[selfcycle ";

pub fn untagged(prompt: &str) -> &str {
    prompt
        .strip_prefix(TAG_START)
        .and_then(|rest| rest.split_once(']'))
        .map_or(prompt, |(_, text)| text)
}
