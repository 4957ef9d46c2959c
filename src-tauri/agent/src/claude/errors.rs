//! The API error at the end of a transcript.

use std::path::Path;

use selfcycle_cycle::Time;

use super::choices;
use super::transcript::Line;
use crate::api_error::{AfterReset, ApiError, ErrorCause};

const MOST_WORDS: usize = 30;

/// `started_at` is when the agent's process started. A wait for a reset ends with its process.
pub fn last(transcript: &Path, started_at: Time) -> Option<ApiError> {
    let is_message = |line: &Line| matches!(line.kind.as_str(), "user" | "assistant");
    let last = choices::last_with(transcript, "\"role\"", |line| Some(line).filter(is_message))?;
    if !last.is_api_error_message {
        return None;
    }
    let at = last.at().unwrap_or_default();
    let cause = match last.quota_limits["resetsAt"].as_i64() {
        Some(seconds) if last.quota_limits["status"] == "rejected" => ErrorCause::UsageLimit {
            resets_at: Time(seconds.saturating_mul(1000)),
            after_reset: after_reset(transcript, started_at),
        },
        _ if is_passing(&last) => ErrorCause::Passing,
        _ => ErrorCause::Lasting,
    };
    let text = last.text();
    let words: Vec<_> = text.split_whitespace().take(MOST_WORDS).collect();
    Some(ApiError {
        text: words.join(" "),
        at,
        cause,
        last_reply_at: choices::last_reply(transcript).and_then(|reply| reply.at()),
    })
}

fn is_passing(error: &Line) -> bool {
    match error.api_error_status {
        Some(status) => matches!(status, 408 | 429 | 500..),
        None => error.error == "server_error",
    }
}

/// Goes by the last notice that follows the error.
fn after_reset(transcript: &Path, started_at: Time) -> AfterReset {
    let verdict = choices::last_with(transcript, "\"timestamp\"", |line| {
        let notice = if line.kind == "system" {
            line.text()
        } else {
            String::new()
        };
        if notice.starts_with("Automatic continue cancelled · /rate-limit-options") {
            Some(AfterReset::Cancelled)
        } else if notice.contains("continue automatically") && line.at() >= Some(started_at) {
            Some(AfterReset::Continues)
        } else {
            line.is_api_error_message.then_some(AfterReset::StaysIdle)
        }
    });
    verdict.unwrap_or(AfterReset::StaysIdle)
}
