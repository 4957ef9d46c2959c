//! The tag that starts each prompt of ours, so that we can find the prompt in a transcript.

/// Marks a prompt as ours.
pub const TAG_START: &str = "[selfcycle ";
